"""The wrappers of torch around our sources: fast, and with the batches that they have had."""

import json
import tracemalloc

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from combining import class_source, row_packs
from layered import wipe
from loading import Computed, run_python, snapshot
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


@pytest.mark.filterwarnings("error", "ignore:.*Resize")
@pytest.mark.parametrize("shuffle", wrapped.SHUFFLES)
@pytest.mark.parametrize("name", dict.fromkeys(key.partition(",")[0] for key in RELEASED))
def test_the_releases_batches_and_states(cases, name, shuffle):
    record = RELEASED[f"{name}, {shuffle}"]
    assert has_storage_layers(cases[name][0])
    with wrapped.loader(*cases[name], shuffle) as loader:
        assert wrapped.digest(loader) == record["epoch"]
        assert loader.state_dict()["dataset"] == record["state"]["dataset"]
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
        for indices, message in [([0, 9, 1], "no sample 9 among"), ([0], "make a new Loader")]:
            some.indices = indices
            with pytest.raises(fio.FastioError, match=message):
                list(loader)


def test_a_state_fits_after_the_indices_have_changed(tmp_path):
    source = fio.open(row_packs(tmp_path, [10])[0])
    first = fio.Loader(some := data.Subset(source, [0, 1, 2, 3]), 2)
    list(first)
    some.indices = [9, 8, 7, 6]
    next(iter(first))
    second = fio.Loader(data.Subset(source, [9, 8, 7, 6]), 2)
    second.load_state_dict(first.state_dict())
    assert check_epoch(second, Rows(0)) == [7, 6]


@pytest.mark.parametrize("options", [{}, {"processes": 1, "cache": "memory"}], ids=str)
def test_the_dataset_may_be_replaced_between_epochs(options, tmp_path):
    one, two, three = map(fio.open, row_packs(tmp_path, [4, 4, 4]))
    both = data.ConcatDataset([some := data.Subset(one, [3, 0]), data.Subset(two, [1])])
    with fio.Loader(both, 3, **options) as loader:
        assert check_epoch(loader, Rows(0)) == [3, 0, 5]
        for some.dataset, first in [(three, 8), (Rows(4, first=20), 20), (two, 4)]:
            if "processes" not in options:  # Workers keep the copy that they were sent.
                assert check_epoch(loader, Rows(0)) == [first + 3, first, 5]
    some.dataset = three
    assert fio.Concat([fio.open(both)]).column("id").tolist() == [11, 8, 5]


def test_a_wrapper_that_is_open_stays_live_inside_another(tmp_path):
    inner = data.Subset(fio.open(row_packs(tmp_path, [9])[0]), [0, 1, 2])
    outer = fio.open(data.Subset(fio.open(inner), [2, 0]))
    inner.indices = [8, 7, 6]
    assert outer.column("id").tolist() == [6, 8]


def test_aspect_buckets_follow_the_indices():
    shapes = [(8, 16, 3)] * 4 + [(16, 8, 3)] * 4
    source = fio.open([{"image": np.zeros(shape, np.uint8)} for shape in shapes])
    opened = fio.open(some := data.Subset(source, [0, 1, 4, 5]))
    for some.indices in ([0, 1, 4, 5], [0, 4, 1, 5]):
        buckets = T.AspectBuckets([(4, 8), (8, 4)])
        loader = fio.Loader(opened, fio.Grouped(2, by=buckets), pipeline=[buckets])
        assert sorted(batch["image"].shape for batch in loader) == [(2, 4, 8, 3), (2, 8, 4, 3)]


@pytest.mark.parametrize("subset", [data.Subset, fio.Subset])
@pytest.mark.parametrize("concat", [data.ConcatDataset, fio.Concat])
@pytest.mark.parametrize("inner", [data.Subset, fio.Subset])
def test_small_parts_of_one_large_parent_take_little_memory(subset, concat, inner, tmp_path):
    np.save(tmp_path / "a.npy", np.arange(count := 200_000).reshape(-1, 1))
    order = np.random.default_rng(0).permutation(count)
    parent = inner(fio.open(tmp_path / "a.npy"), order)
    fio.open(concat([subset(parent, range(2))])).column("data")  # This imports what is needed.
    tracemalloc.start()
    try:
        parts = [subset(parent, range(start, start + 10)) for start in range(0, 200, 10)]
        found = fio.open(concat(parts)).column("data")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert np.ravel(list(found)).tolist() == order[:200].tolist() and peak < 5 * count


def test_long_ranges_stay_ranges_inside_ours():
    huge = fio.open(Computed(10**12, lambda index: {"id": index}))
    both = data.ConcatDataset([huge, data.Subset(huge, range(10**12 - 1, 0, -2))])
    ours = fio.Concat([data.Subset(both, range(10**12 + 3, 0, -3))])
    assert [ours[index]["id"] for index in range(3)] == [10**12 - 7, 10**12 - 1, 10**12 - 3]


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


def test_targets_have_their_kinds_only_where_a_step_would_leave_them_behind(cases):
    some = cases["targets"][0]
    crop = [T.RandomApply([T.Crop(4, 4, 8, 8)], p=1)]
    expected = snapshot(fio.Loader(some.dataset, 3, indices=some.indices, pipeline=crop))
    assert snapshot(fio.Loader(some, 3, pipeline=crop, read_ahead=1 << 20)) == expected
    views = T.Views({"small": [T.CenterCrop(4)]}, on="image")
    assert type(fio.Loader(some, 3, pipeline=[views]).peek()["boxes"]) is np.ndarray
    by_hand = T.Map(lambda boxes, rng: boxes, on="boxes")
    with pytest.warns(UserWarning) as caught:
        list(fio.Loader(some, 3, pipeline=[T.CenterCrop(8), by_hand]))
    assert any("'boxes'" in str(each.message) for each in caught)


class Plain:
    """A wrapper as the Python dataset that earlier releases took it for."""

    def __init__(self, wrapper):
        self.wrapper = wrapper

    def __len__(self):
        return len(self.wrapper)

    def __getitem__(self, index):
        return self.wrapper[index]


@pytest.mark.parametrize("sort", ["scenes", "coco", "no exif"])
def test_it_loads_and_is_appended_as_a_python_dataset(sort, cases, tmp_path):
    if sort == "coco":
        annotations = save(write_scenes(tmp_path), tmp_path / "instances.json")
        source = fio.Coco(tmp_path / "images", annotations, masks=True)
    elif sort == "no exif":
        source = fio.ImageFolder(class_source("folder", tmp_path, "ab"), exif=False)
    else:
        source = cases["targets"][0].dataset
    some = data.Subset(source, [2, 0, 1])
    fields = fio.open(Plain(some)).fields
    assert has_storage_layers(some) and fio.open(some).fields == fields
    arrays = [name for name, kind in fields.items() if isinstance(kind, fio.fields.Array)]
    for name in [None, *arrays]:
        options = {"ragged": [*arrays, "image"], "bucket_by": name, "shuffle": True}
        found, expected = (snapshot(fio.Loader(each, 2, **options)) for each in (some, Plain(some)))
        assert found == expected
    fio.pack(Plain(some), tmp_path / "set", shard_size=2)
    fio.pack(some, tmp_path / "set", shard_size=2, append=True)
    with fio.open(tmp_path / "set") as both:
        assert [snapshot(both[n]) for n in range(3)] == [snapshot(both[n]) for n in range(3, 6)]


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
