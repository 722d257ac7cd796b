"""What users stored with a release still loads. Packs, sets and states have tests of their own."""

import base64
import inspect
import json
import os
import pickle
import shutil

import pytest

import fastio_transforms as T
import pickled
import pyfastio as fio
from fastio_ffcv import fields as ffcv_fields
from fastio_ffcv import transforms as ffcv
from fastio_ffcv.fields import decoders
from loading import run_python, snapshot
from places import GOLDEN
from pyfastio._sources.tar import index as tar_index

PICKLES = json.loads((GOLDEN / "pickles-f51f40a.json").read_bytes())
PIPELINES = list(pickled.pipelines())
# Made public after the release.
LATER = {T.AspectBuckets, T.KaldiFbank, T.ToDevice, T.WhisperFeatures, T.AugMix, T.AutoAugment}
LATER |= {T.Letterbox, T.RandomPhotometricDistort, T.RandomResize, T.RandomShortestSize}
LATER |= {T.RandomZoomOut, T.ScaleJitter}


def stored(group):
    return pickle.loads(base64.b64decode(PICKLES[group]))


def first_batch(source, pipeline):
    with fio.Loader(source(), 4, pipeline=pipeline, seed=3) as loader:
        return snapshot(loader.peek())


def settings(thing):
    return type(thing), repr(vars(thing))


def test_kinds():
    assert stored("kinds") == pickled.kinds()


@pytest.mark.parametrize("number", range(len(PIPELINES)))
def test_operations_give_the_same_batches_as_new_ones(number):
    source, pipeline = PIPELINES[number]
    old = stored("pipelines")[number]
    assert list(map(type, old)) == list(map(type, pipeline))
    assert first_batch(source, old) == first_batch(source, pipeline)


def test_ffcvs_fields_and_operations():
    assert list(map(settings, stored("ffcv"))) == list(map(settings, pickled.ffcv_objects()))


def test_what_holds_objects_of_torch():
    pytest.importorskip("torchvision")
    (old, old_ffcv), (new, new_ffcv) = stored("torch"), pickled.torch_objects()
    assert first_batch(pickled.pictures, old) == first_batch(pickled.pictures, new)
    assert list(map(settings, old_ffcv)) == list(map(settings, new_ffcv))


def test_errors_and_ragged_arrays():
    damaged, failed, refused, ragged = stored("others")
    assert (type(damaged), type(failed)) == (fio.DataError, fio.FastioError)
    assert isinstance(refused, fio.FastioError) and isinstance(refused, ValueError)
    assert [sample.tolist() for sample in ragged] == [[0], [1, 2]]


@pytest.mark.parametrize("group", ["kinds", "pipelines", "ffcv"])
def test_a_pickle_loads_before_anything_is_imported(group, tmp_path):
    (tmp_path / "old").write_bytes(base64.b64decode(PICKLES[group]))
    code = "import pickle, sys; print(len(pickle.loads(open(sys.argv[1], 'rb').read())))"
    assert run_python(code, tmp_path / "old") == str(len(stored(group)))


def test_every_public_kind_and_operation_is_among_the_examples():
    pytest.importorskip("torchvision")
    groups = [stored("kinds"), *stored("pipelines"), stored("ffcv"), *stored("torch")]
    held = {type(thing) for group in groups for thing in group}
    modules = fio.fields, T, ffcv, ffcv_fields, decoders
    public = {getattr(module, name) for module in modules for name in module.__all__}
    bases = {ffcv_fields.Field, getattr(fio.fields, "Field", None)}
    assert set(filter(inspect.isclass, public)) - held - bases == LATER


def test_a_tar_is_not_read_through_again_for_want_of_its_index(tmp_path, monkeypatch):
    monkeypatch.delenv("FASTIO_TAR_INDEX_DIR", raising=False)
    monkeypatch.delenv("FASTIO_SIDECAR_DIR", raising=False)
    (tmp_path / ".fastio").mkdir()
    tar = shutil.copy(GOLDEN / "tar-index-v1" / "shard.tar", tmp_path)
    shutil.copy(GOLDEN / "tar-index-v1" / "shard.tar.index", tmp_path / ".fastio")
    os.utime(tar, (1_700_000_000, 1_700_000_000))
    monkeypatch.setattr(tar_index, "scan", lambda *_: pytest.fail("the tar was read through"))
    assert list(fio.open(tar)) == [{"cls": 7 * n, "txt": f"sample {n}"} for n in range(3)]
