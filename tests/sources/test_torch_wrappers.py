"""The wrappers of torch around our sources: fast, and with the batches that they have had."""

import json

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from combining import class_source, row_packs
from layered import wipe
from loading import run_python, snapshot
from places import ROOT
from scenes import save, write_scenes
from stored import Rows, check_epoch, flip_sample

data = pytest.importorskip("torch.utils.data")

import wrapped  # noqa: E402

RELEASED = json.loads((ROOT / "tests/golden/torch-wrappers-f51f40a.json").read_bytes())


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return wrapped.cases(tmp_path_factory.mktemp("wrapped"))


def has_storage_layers(dataset, **options):
    try:
        fio.Loader(fio.open(dataset, **options), 1, read_ahead=1 << 20).close()
    except fio.UsageError as error:
        assert "is for stored bytes" in str(error)
        return False
    return True


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shuffle", wrapped.SHUFFLES)
@pytest.mark.parametrize("name", dict.fromkeys(key.partition(",")[0] for key in RELEASED))
def test_the_releases_batches_and_states(cases, name, shuffle):
    record = RELEASED[f"{name}, {shuffle}"]
    assert has_storage_layers(cases[name][0])
    with wrapped.loader(*cases[name], shuffle) as loader:
        assert wrapped.digest(loader) == record["epoch"]
        loader.load_state_dict(record["state"])
        assert wrapped.digest(loader) == record["rest"]


@pytest.mark.parametrize("options", [{"processes": 1}, {"cache": "memory"}], ids=str)
def test_they_have_workers_and_the_memory_cache(options, tmp_path):
    packs = list(map(fio.open, row_packs(tmp_path, [4, 5], salt=7)))
    with fio.Loader(data.Subset(data.ConcatDataset(packs), [8, 0, 4]), 2, **options) as loader:
        assert check_epoch(loader, Rows(0, salt=7)) == [8, 0, 4]
        if "cache" in options:
            wipe(tmp_path)
        assert check_epoch(loader, Rows(0, salt=7)) == [8, 0, 4]


def test_labels_stay_as_they_are(tmp_path):
    one, two = (
        fio.open(class_source("pack", tmp_path, c, 1, n)) for n, c in enumerate(["ab", "bc"])
    )
    both = fio.open(data.ConcatDataset([one, two, fio.Concat([one, two])]))
    assert (both.classes, both.column("label").tolist()) == (None, [0, 1, 0, 1, 0, 1, 1, 2])
    assert both.column("__source__").tolist() == [0, 0, 1, 1, 2, 2, 2, 2]
    matched = fio.Concat([one, data.Subset(two, [1, 0])])
    assert matched.column("label").tolist() == [0, 1, 2, 1]
    assert matched.column("__name__").tolist()[2:] == ["c/1-0.jpg", "b/1-0.jpg"]


def test_indices_may_change_between_epochs(tmp_path):
    some = data.Subset(fio.open(row_packs(tmp_path, [9])[0]), [0, 1, 2])
    with fio.Loader(some, 1, read_ahead=1 << 20) as loader:
        assert check_epoch(loader, Rows(0)) == [0, 1, 2]
        some.indices[1] = 7
        assert check_epoch(loader, Rows(0)) == [0, 7, 2]
        some.indices = np.array([8, 3, 3])
        assert check_epoch(loader, Rows(0)) == [8, 3, 3]
        for indices, message in [([0, 9, 1], "no sample 9 among 9"), ([0], "make a new Loader")]:
            some.indices = indices
            with pytest.raises(fio.UsageError, match=message):
                list(loader)


def test_a_state_of_another_split_is_refused(tmp_path):
    source = fio.open(row_packs(tmp_path, [10])[0])
    first, second = (fio.Loader(half, 2) for half in data.random_split(source, [5, 5]))
    with pytest.raises(fio.UsageError, match="layout"):
        second.load_state_dict(first.state_dict())


def test_an_error_names_the_real_file(tmp_path):
    packs = row_packs(tmp_path, [4, 5])
    flip_sample(packs[1], Rows(0), 6)
    both = data.ConcatDataset(list(map(fio.open, packs)))
    with pytest.raises(
        fio.DataError, match=r"sample 2 of \S*rows-1.fio, which is sample 1 of the S"
    ):
        list(fio.Loader(data.Subset(both, [0, 6]), 2))


def test_boxes_move_with_their_images(tmp_path):
    coco = fio.Coco(tmp_path / "images", save(write_scenes(tmp_path), tmp_path / "instances.json"))
    options = {"pipeline": [T.Resize((20, 20))], "fields": list(coco.fields)}
    some = fio.Loader(data.Subset(coco, [2, 0]), 2, **options)
    assert snapshot(some) == snapshot(fio.Loader(coco, 2, indices=[2, 0], **options))


def test_sounds_are_audio_when_that_is_needed_declared_or_inside_ours(cases, tmp_path):
    some = cases["sounds"][0]
    whole, pipeline = some.dataset, [T.Preemphasis()]
    expected = snapshot(fio.Loader(whole, 4, indices=some.indices, pipeline=pipeline))
    for source in (some, fio.open(some, fields=whole.fields), fio.Concat([some])):
        assert snapshot(fio.Loader(source, 4, pipeline=pipeline, read_ahead=1 << 20)) == expected
    fio.pack(some, tmp_path / "a.fio")
    assert snapshot(fio.Loader(tmp_path / "a.fio", 4)) == snapshot(fio.Loader(some, 4))


def test_anything_else_stays_a_python_dataset(tmp_path):
    class Doubling(data.Subset):
        def __getitem__(self, index):
            return {"id": 2 * super().__getitem__(index)["id"]}

        __getitems__ = None

    source = fio.open(row_packs(tmp_path, [4])[0])
    fio.pack([{**Rows(1)[0], "more": 1}], tmp_path / "more.fio")
    for dataset, ids, options in [
        (Doubling(source, [3, 1]), [6, 2], {}),
        (data.ConcatDataset([source, Rows(1, first=9)]), [0, 1, 2, 3, 9], {}),
        (data.ConcatDataset([source, fio.open(tmp_path / "more.fio")]), [0, 1, 2, 3, 0], {}),
        (data.Subset(source, [3]), [3], {"fields": {"id": fio.fields.Float}}),
    ]:
        assert not has_storage_layers(dataset, **options)
        assert fio.open(dataset, **options).column("id").tolist() == ids
    with pytest.raises(fio.DataError, match="sample 1 .*IndexError"):
        list(fio.Loader(data.Subset(source, [0, 4]), 2))


def test_a_mix_is_refused(tmp_path):
    mix = fio.Mix(row_packs(tmp_path, [2, 2]), [1, 1])
    for dataset in (data.Subset(mix, [0]), data.ConcatDataset([Rows(1), data.Subset(mix, [0])])):
        with pytest.raises(fio.UsageError, match="only a Loader"):
            fio.Loader(dataset, 1)


def test_our_own_import_no_torch():
    code = """
        import sys, pyfastio as fio
        fio.Loader(fio.Subset(fio.Concat([[1, 2], [3]]), [2, 0]), 2).peek()
        print("torch" in sys.modules)
    """
    assert run_python(code) == "False"
