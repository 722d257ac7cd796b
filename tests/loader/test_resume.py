"""state_dict and load_state_dict."""

import itertools
import json
import pickle
import shutil
import subprocess
import sys
import time
import warnings

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import fastio_transforms as T
import pyfastio as fio
from places import GOLDEN
from sharding import MODES, check_rules, numbers, served, splittable
from systems import SPARSENESS

PIPELINE = [T.RandomResizedCrop(24), T.RandomHorizontalFlip()]
SIZES = st.tuples(st.integers(1, 5), st.integers(1, 5))


def photos(source, **options):
    return fio.Loader(source, 5, pipeline=PIPELINE, shuffle=True, seed=2, **options)


def pixels(batches):
    return [batch["image"].tobytes() for batch in batches]


@pytest.mark.parametrize("steps", range(6))
def test_resumed_batches_are_byte_identical(class_folder, steps):
    with photos(class_folder, threads=2) as loader, photos(class_folder, threads=0) as resumed:
        list(loader)
        batches = iter(loader)
        list(itertools.islice(batches, steps))
        time.sleep(0.05)  # lets prefetching run ahead of what was consumed
        text = json.dumps(loader.state_dict())
        assert len(text) < 500
        resumed.load_state_dict(json.loads(text))
        assert resumed.state_dict() == json.loads(text)
        expected = [pixels(batches)] if steps < 5 else []
        expected += [pixels(loader), pixels(loader)]
        assert pixels([resumed.peek()]) == expected[0][:1]
        assert [pixels(resumed) for _ in expected] == expected


def test_a_new_process_resumes_from_the_packed_copy(class_folder, tmp_path):
    fio.pack(class_folder, tmp_path / "photos.fio")
    with photos(class_folder) as loader:
        batches = iter(loader)
        next(batches)
        state, expected = json.dumps(loader.state_dict()), b"".join(pixels(batches))
    program = """
import json, pathlib, sys, fastio_transforms as T, pyfastio as fio
pipeline = [T.RandomResizedCrop(24), T.RandomHorizontalFlip()]
loader = fio.Loader("photos.fio", 5, pipeline=pipeline, shuffle=True, seed=2, threads=8)
loader.load_state_dict(json.load(sys.stdin))
pathlib.Path("out").write_bytes(b"".join(batch["image"].tobytes() for batch in loader))
"""
    subprocess.run([sys.executable, "-c", program], input=state.encode(), cwd=tmp_path, check=True)
    assert (tmp_path / "out").read_bytes() == expected


@pytest.mark.filterwarnings("ignore:last_batch='drop' leaves no batch")
@settings(max_examples=300 // SPARSENESS)
@given(st.integers(1, 50), SIZES, SIZES, st.sampled_from(MODES), st.integers(0, 12))
def test_any_world_and_batch_size_serve_the_rest_once(count, before, after, mode, steps):
    assume(mode != "partial" or (splittable(count, *before) and splittable(count, *after)))

    def ranks(world, batch_size):
        options = {"shuffle": True, "last_batch": mode, "world_size": world}
        return [numbers(count, batch_size, rank=rank, **options) for rank in range(world)]

    old = ranks(*before)
    steps %= min(map(len, old)) + 1
    assume(steps < max(map(len, old)))
    passes = [iter(loader) for loader in old]
    consumed = {x for batches in passes for x in served(itertools.islice(batches, steps))}
    state = old[0].state_dict()
    assert all(loader.state_dict() == state for loader in old)

    for loader, batches in zip(ranks(*before), passes, strict=True):
        loader.load_state_dict(state)
        assert [b["x"].tolist() for b in loader] == [b["x"].tolist() for b in batches]

    reference = numbers(count, count, shuffle=True)
    rest = [x for x in served(reference) if x not in consumed]
    new = ranks(*after)
    for loader in new:
        loader.load_state_dict(state)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        by_rank = [list(loader) for loader in new]
    padded = mode == "partial" and not splittable(len(rest), *after)
    assert any("padding" in str(warning.message) for warning in caught) == padded
    check_rules(by_rank, rest, *((1, "pad") if padded else (after[1], mode)))
    following = [list(loader) for loader in new]
    check_rules(following, served(reference), after[1], mode)
    assert all(("__valid__" in b) == (mode == "pad") for batches in following for b in batches)


def test_set_epoch_keeps_the_place_only_in_the_loaded_epoch():
    loader = numbers(6, 2)
    next(iter(loader))
    state = loader.state_dict()
    for epoch, expected in [(0, [2, 3, 4, 5]), (1, [0, 1, 2, 3, 4, 5])]:
        loader.load_state_dict(state)
        loader.set_epoch(epoch)
        assert served(loader) == expected


def test_a_finished_epoch_is_not_served_again():
    loader = numbers(6, 2)
    list(loader)
    state = loader.state_dict()
    assert (state["epoch"], state["position"]) == (1, 0)
    loader.load_state_dict(state)
    loader.set_epoch(0)
    assert [len(served(loader)), len(served(loader))] == [0, 6]


def test_a_failed_batch_is_not_counted_as_consumed():
    loader = fio.Loader([{"x": 0}, {"x": 1}, {"x": "bad"}, {"x": 3}], 2)
    with pytest.raises(fio.DataError):
        list(loader)
    assert loader.state_dict()["position"] == 2


@pytest.mark.parametrize(
    ("count", "options", "difference"),
    [
        (7, {}, "samples: 6 in the state, 7 here"),
        (6, {"seed": 1}, "seed: 0 in the state, 1 here"),
        (6, {"shuffle": True}, "shuffle: False in the state, True here"),
        (6, {"indices": [5, 4, 3, 2, 1, 0]}, "indices: None in the state"),
        (6, {"weights": np.ones(6)}, "weights: None in the state"),
    ],
)
def test_another_dataset_or_order_is_refused(count, options, difference):
    with pytest.raises(fio.FastioError, match=difference):
        numbers(count, 2, **options).load_state_dict(numbers(6, 2).state_dict())


def test_another_python_dataset_of_the_same_shape_is_refused():
    state = numbers(6, 2).state_dict()
    with pytest.raises(fio.FastioError, match="fingerprint"):
        fio.Loader([{"x": -i} for i in range(6)], 2).load_state_dict(state)
    with pytest.raises(fio.FastioError, match="type: 'list' in the state, 'dict' here"):
        fio.Loader({i: {"x": i} for i in range(6)}, 2).load_state_dict(state)


def test_pickling_a_loader_says_what_to_do_instead():
    with pytest.raises(fio.FastioError, match="make one in each process"):
        pickle.dumps(numbers(6, 2))


def test_other_contents_under_the_same_names_are_refused(class_folder, tmp_path):
    shutil.copytree(class_folder, tmp_path / "copy")
    state = photos(class_folder).state_dict()
    photos(tmp_path / "copy").load_state_dict(state)
    files = sorted((tmp_path / "copy").glob("*/*"))
    shutil.copy(files[1], files[0])
    with pytest.raises(fio.FastioError, match="fingerprint"):
        photos(tmp_path / "copy").load_state_dict(state)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "upgrade fastio"),
        ({"position": 6}, "damaged"),
        ({"epoch": "1"}, "damaged"),
        ({"dataset": None}, "not what Loader.state_dict"),
    ],
)
def test_a_bad_state_is_refused(change, message):
    loader = numbers(6, 2)
    with pytest.raises(fio.FastioError, match=message):
        loader.load_state_dict({**loader.state_dict(), **change})


def test_the_golden_state_resumes(tmp_path):
    fio.pack([{"x": i} for i in range(10)], tmp_path / "ten.fio")
    with fio.Loader(tmp_path / "ten.fio", 3, shuffle=True, seed=7) as loader:
        loader.load_state_dict(json.loads(GOLDEN.joinpath("state-v1.json").read_text()))
        assert served(loader) == [5, 9, 2, 4, 8, 0, 6]


def test_numpy_arguments_leave_the_state_fit_for_json():
    state = fio.Loader([1, 2], 1, shuffle=np.True_, seed=np.int64(3)).state_dict()
    assert json.loads(json.dumps(state)) == state
