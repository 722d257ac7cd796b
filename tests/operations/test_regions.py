"""Slices, flips and transposes against numpy and DALI, and how little of a file they read."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from dali_arrays_reference import ELEMENTS, PERM, counting
from loading import snapshot, transformed
from places import GOLDEN
from pyfastio._storage.local import LocalFiles
from stored import web_server

DALI = json.loads((GOLDEN / "dali-arrays.json").read_bytes())


def saved(folder, arrays):
    folder.mkdir(exist_ok=True)
    for number, array in enumerate(arrays):
        np.save(folder / f"{number}.npy", array)
    return folder


def batch_of(source, pipeline, **options):
    with fio.Loader(source, 64, pipeline=pipeline, **{"threads": 1, **options}) as loader:
        return loader.peek()


@pytest.mark.filterwarnings("ignore:fill_value=.* does not fit")
def test_windows_are_dalis():
    refused = 0
    for shape, dtype, options, expected in DALI["regions"]:
        try:
            result = batch_of([counting(shape, dtype)], [T.Slice(**options)], threads=0)["data"][0]
            result = [list(result.shape), result.reshape(-1).tolist()]
        except fio.DataError:
            result, refused = None, refused + 1
        assert result == expected, (shape, options)
    assert 0 < refused < len(DALI["regions"]) // 4


def test_elements_and_transposes_are_dalis():
    clips = [counting((4, 2, 3))]
    elements = batch_of(clips, [T.ElementExtract(ELEMENTS)])
    assert list(elements) == ["data_0", "data_1", "data_2", "data_3"]
    assert [element[0].tolist() for element in elements.values()] == DALI["elements"]
    assert batch_of(clips, [T.Transpose(PERM)])["data"][0].tolist() == DALI["transposed"]


def random_step(rng, shape):
    """An operation, and the same in numpy."""
    rank, kind = len(shape), rng.integers(7)
    if kind == 0:
        perm = rng.permutation(rank).tolist()
        return T.Transpose(perm), lambda array: array.transpose(perm)
    if kind == 1 and rank > 1 and shape[0]:
        element = int(rng.integers(shape[0]))
        return T.ElementExtract(element), lambda array: array[element]
    axes = rng.permutation(rank)[: rng.integers(1, rank + 1)].tolist()
    if kind <= 2:
        return T.RandomFlip(axes, p=1), lambda array: np.flip(array, axes)
    starts = [int(rng.integers(-3, shape[axis] // 2 + 1)) for axis in axes]
    ends = [int(rng.integers(shape[axis] // 2, shape[axis] + 4)) for axis in axes]
    policy, fill = str(rng.choice(["pad", "trim"])), int(rng.integers(1, 3))

    def sliced(array):
        for axis, start, end in zip(axes, starts, ends, strict=True):
            places = np.arange(start, end)
            inside = (places >= 0) & (places < array.shape[axis])
            margins = [(0, int(each == axis)) for each in range(rank)]
            array = np.pad(array, margins, constant_values=fill)
            chosen = np.where(inside, places, -1) if policy == "pad" else places[inside]
            array = array.take(chosen, axis)
        return array

    return T.Slice(start=starts, end=ends, axes=axes, out_of_bounds=policy, fill_value=fill), sliced


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((50000,), "i4"),
        ((9, 9000), "f4"),
        ((700, 90), "u2"),
        ((7, 30, 200), "f8"),
        ((3, 150, 160, 3), "u1"),
        ((4, 3, 5, 2, 6), "c16"),
    ],
)
def test_any_chain_equals_numpy_on_the_whole_array(tmp_path, shape, dtype):
    rng = np.random.default_rng(shape)
    small = [min(length, 8) for length in shape]  # too small for block checksums
    arrays = [rng.integers(3, 250, own).astype(dtype) for own in (shape, shape, small, shape)]
    swapped = arrays[3].astype(arrays[3].dtype.newbyteorder())
    folder = saved(tmp_path / "a", [arrays[0], np.asfortranarray(arrays[1]), arrays[2], swapped])
    fio.pack(folder, tmp_path / "a.fio")
    fio.pack(folder, tmp_path / "set", shard_size=3)
    ways = [(name, {}) for name in ("a", "a.fio", "set")]
    ways += [("a", {"threads": 0}), ("a", {"cache": "memory"}), ("set", {"cache": "memory"})]
    for _ in range(10):
        pipeline, expected = [], arrays
        for _ in range(rng.integers(1, 5)):
            op, in_numpy = random_step(rng, expected[0].shape)
            if not isinstance(op, T.ElementExtract) or op.element_map < len(expected[2]):
                pipeline, expected = [*pipeline, op], list(map(in_numpy, expected))
        for name, options in ways:
            options = {"threads": 1, "ragged": "data", "indices": [0, 1, 2, 3] * 2, **options}
            with fio.Loader(tmp_path / name, 4, pipeline=pipeline, **options) as loader:
                results = [snapshot(batch["data"]) == snapshot(expected) for batch in loader]
            assert results == [True, True], (name, options, pipeline)


def test_bounds_from_fields_differ_by_sample():
    array = counting((6, 10))
    samples = [{"x": array, "at": [n, 2 * n], "row": n, "share": n / 4} for n in range(3)]
    batch = batch_of(samples, [T.Slice(start="at", shape=(2, 3))], fields=["x"])
    assert batch["x"].tolist() == [array[n : n + 2, 2 * n : 2 * n + 3].tolist() for n in range(3)]
    step = T.Slice(start="row", rel_end="share", axes=1, on="x")
    assert batch_of(samples, [step], ragged="x")["x"].shapes.tolist() == [[6, 0], [6, 2], [6, 3]]
    for step, cause in [
        (T.Slice(start="at", shape=(2, 7)), r"sample 2.*\[2, 4\] to \[4, 11\] reaches outside"),
        (T.Slice(start="at", axes=0, on="x"), "start needs 1 values, not 2"),
        (T.Slice(start=1, end="row", axes=0, on="x"), r"sample 0.*from \[1.0\] to \[0.0\]"),
    ]:
        with pytest.raises(fio.DataError, match=cause):
            batch_of(samples, [step])


@pytest.mark.parametrize("bound", [np.nan, np.inf, 1e30, 1e12])
def test_a_wild_bound_in_the_data_is_a_data_error(bound):
    samples = [{"x": np.zeros((2, 2)), "end": [bound, bound]}]
    with pytest.raises(fio.DataError, match="sample 0.*Slice cannot"):
        batch_of(samples, [T.Slice(rel_end="end", out_of_bounds="pad")])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: T.Slice(start=1, rel_start=0.5), "not both"),
        (lambda: T.Slice(start=(1, 2), end=3), "one value for each axis"),
        (lambda: T.Slice(shape=-1), "negative"),
        (lambda: T.Slice(start=0.5), "integer"),
        (lambda: T.Slice(start=(1, 2)), "2 values, but 'x' has 3 axes"),
        (lambda: T.Slice(start=(1, 2), axes=(0, -3)), "twice"),
        (lambda: T.Slice(start=1, axes=3), "has 3 axes"),
        (lambda: T.Slice(start="share", axes=0), "needs an integer"),
        (lambda: T.Slice(start="nothing", axes=0), "names 'nothing'"),
        (lambda: T.Slice(start=1, axes=0, fill_value=np.nan), "can hold"),
        (lambda: T.RandomSlice(2), "add axes="),
        (lambda: T.RandomSlice((2, 2), fill_value={"y": 1}), "names 'y'"),
        (lambda: T.RandomFlip([]), "empty"),
        (lambda: T.Transpose((0, 0, 1)), "every axis once"),
        (lambda: T.ElementExtract([]), "must list"),
        (lambda: T.ElementExtract([-1]), "at least 0"),
        (lambda: T.ElementExtract([0], to="share"), "taken"),
        (lambda: T.Copy("share"), "taken"),
    ],
)
def test_what_cannot_work_is_refused_when_the_loader_is_built(make, cause):
    with pytest.raises(ValueError, match=cause):
        fio.Loader([{"x": counting((4, 4, 4)), "share": 0.5}], 1, pipeline=[make()])


def test_a_volume_and_its_labels_stay_aligned_and_every_window_is_drawn(tmp_path):
    labels = counting((5, 4, 6), "int16")
    saved(tmp_path, [np.float32([labels, -labels]), labels])
    source = fio.NumpyFiles(tmp_path, {"volume": ["0.npy"], "labels": ["1.npy"]})
    fio.pack(source, tmp_path / "a.fio")
    pipeline = [T.RandomSlice((3, 3, 5)), T.RandomFlip((-3, -1))]
    results = []
    for each, threads in [(source, 0), (source, 2), (tmp_path / "a.fio", 2)]:
        with fio.Loader(each, 600, pipeline=pipeline, indices=[0] * 600, threads=threads) as loader:
            results.append(snapshot(batch := loader.peek()))
    assert results[0] == results[1] == results[2]
    assert (batch["volume"] == batch["labels"][:, None] * [[[[1]]], [[[-1]]]]).all()
    windows = np.lib.stride_tricks.sliding_window_view(labels, (3, 3, 5)).reshape(-1, 3, 3, 5)
    possible = {np.flip(w, axes).tobytes() for w in windows for axes in [(), 0, 2, (0, 2)]}
    assert {window.tobytes() for window in batch["labels"]} == possible
    assert batch["labels"][:6, 0, 0, 0].tolist() == [8, 101, 73, 31, 104, 104]  # in every release


def test_a_random_window_that_is_too_long():
    samples = [{"x": np.float32([1, 2]), "y": np.uint8([1, 2])}] * 40
    batch = batch_of(samples, [T.RandomSlice(3, out_of_bounds="pad", fill_value={"y": 255})])
    assert set(map(tuple, np.hstack([batch["x"], batch["y"]]).tolist())) == {
        (0, 1, 2, 255, 1, 2),
        (1, 2, 0, 1, 2, 255),
    }
    assert (
        batch_of(samples, [T.RandomSlice(3, out_of_bounds="trim")])["y"].tolist() == [[1, 2]] * 40
    )
    with pytest.raises(fio.DataError, match="reaches outside"):
        batch_of(samples, [T.RandomSlice(3)])


@pytest.mark.parametrize("step", [T.RandomSlice((2, 2)), T.RandomFlip((0, 1))])
def test_fields_that_cannot_stay_aligned_are_an_error(step):
    with pytest.raises(fio.DataError, match="cannot keep its lengths"):
        batch_of([{"x": np.zeros((2, 4, 5)), "y": np.zeros((5, 4))}], [step])


def test_images_masks_and_sound_can_be_sliced():
    image, sound = counting((6, 7, 3), "uint8"), np.float32(range(9))
    sample = {"image": image, "mask": image[..., 0], "sound": sound}
    kinds = {"image": fio.fields.Image, "mask": fio.fields.Mask, "sound": fio.fields.Audio}
    steps = [
        T.Slice(start=(1, 2), axes=(0, 1)),
        T.RandomVerticalFlip(1),
        T.Slice(end=4, on="sound"),
    ]
    batch = transformed([sample], steps, kinds)
    expected = {"image": image[:0:-1, 2:], "mask": image[:0:-1, 2:, 0], "sound": sound[:4]}
    assert snapshot({name: column[0] for name, column in batch.items()}) == snapshot(expected)


def test_a_slice_inside_a_random_choice(tmp_path):
    rows = fio.NumpyRows(saved(tmp_path, [np.zeros((40, 5))]) / "0.npy")
    batch = batch_of(rows, [T.RandomApply([T.Slice(end=2)])], ragged="data")
    assert set(batch["data"].shapes[:, 0].tolist()) == {2, 5}


@pytest.fixture(scope="module")
def volume(tmp_path_factory):
    """The benchmark's planes, but a quarter as many."""
    array, folder = counting((64, 256, 256)), tmp_path_factory.mktemp("volume")
    fio.pack(saved(folder / "npy", [array]), folder / "a.fio")
    return array, folder


WINDOW = np.s_[20:28, 101:165, 77:141]
REGION = [T.RandomFlip(0, p=0), T.Slice(start=(20, 101, 77), shape=(8, 64, 64))]


@pytest.mark.skipif(
    sys.platform != "linux" or not Path("/proc/self/io").exists(),
    reason="only Linux counts the bytes read",
)
@pytest.mark.parametrize("name", ["npy", "a.fio"])
def test_a_region_costs_few_bytes_and_few_reads(volume, name):
    def counts():
        words = Path("/proc/self/io").read_text(encoding="ascii").split()
        return np.array([int(words[words.index(key) + 1]) for key in ("rchar:", "syscr:")])

    array, folder = volume
    batch_of(folder / name, REGION)  # for whatever is imported on first use
    before = counts()
    batch = batch_of(folder / name, REGION, indices=[0])
    size, reads = counts() - before
    assert (batch["data"][0] == array[WINDOW]).all()
    assert size < array.nbytes / 8 and reads < 100


def test_a_remote_region_is_not_downloaded_whole(volume, monkeypatch):
    pytest.importorskip("fsspec")
    pytest.importorskip("aiohttp")
    from pyfastio._storage.remote.client import Client

    (array, folder), sizes, read = volume, [], Client.read

    def counted(client, requests, into=None):
        sizes.extend(end - start for _, start, end in requests)
        return read(client, requests, into)

    monkeypatch.setattr(Client, "read", counted)
    with web_server(folder) as server:
        for cache in (None, "memory"):
            sizes.clear()
            batch = batch_of(
                f"http://127.0.0.1:{server.server_address[1]}/a.fio", REGION, cache=cache
            )
            assert (batch["data"][0] == array[WINDOW]).all()
            assert 0 < sum(sizes) < array.nbytes / 8


def test_a_cached_region_is_not_read_again(volume, monkeypatch):
    array, folder = volume
    with fio.Loader(folder / "a.fio", 1, pipeline=REGION, cache="memory", threads=1) as loader:
        loader.peek()
        monkeypatch.setattr(LocalFiles, "read", None)
        assert all((batch["data"][0] == array[WINDOW]).all() for _ in "abc" for batch in loader)


@pytest.mark.parametrize("options", [{}, {"cache": "memory"}, {"read_ahead": 1 << 20}])
def test_damage_in_a_packed_region_is_found_and_damage_elsewhere_is_not_read(tmp_path, options):
    arrays = [counting((40, 4096)) + n * 10**6 for n in range(3)]
    fio.pack(arrays, path := tmp_path / "a.fio")
    whole = path.read_bytes()
    start, end = whole.index(arrays[1][0].tobytes()), whole.index(arrays[2][0].tobytes())
    step = T.Slice(start=(10, 5), shape=(3, 4))
    for place, harmless in [(start + 12 * 16384 + 20, False), (start, True), (end - 9, False)]:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        if harmless:
            batch = batch_of(path, [step], **options)
            assert batch["data"].tolist() == [array[10:13, 5:9].tolist() for array in arrays]
        else:
            with pytest.raises(fio.DataError, match="sample 1 of .*'data'.*damaged"):
                batch_of(path, [step], **options)


def test_a_transcript_is_not_cut_like_its_sound():
    kinds = {"audio": fio.fields.Audio, "tokens": fio.fields.Array}
    source = fio.open([{"audio": np.ones(100), "tokens": np.arange(7)}], fields=kinds)

    def tokens(on):
        step = T.Slice(shape=5, on=on)
        return fio.Loader(source, 1, pipeline=[step], threads=0).peek()["tokens"][0].tolist()

    with pytest.raises(fio.DataError, match=r"'tokens'.*\[7\].*\[100\].*on="):
        tokens(None)
    assert tokens("audio") == [*range(7)] and tokens(["audio", "tokens"]) == [*range(5)]
