"""Warnings of what is almost surely a mistake, and silence about its correct neighbours."""

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio

pytestmark = pytest.mark.filterwarnings("error")


def test_a_rank_that_is_not_the_processs_own(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "4")
    monkeypatch.setenv("RANK", "3")
    with pytest.warns(UserWarning, match="rank=1 was given to the process whose rank is 3 of 4"):
        assert fio.Loader(range(8), 2, rank=1).peek()["label"].tolist() == [1, 5]
    assert fio.Loader(range(8), 2, rank=3).peek()["label"].tolist() == [3, 7]
    assert fio.Loader(range(8), 2, rank=1, world_size=4).peek()["label"].tolist() == [1, 5]


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("batch_size", 4, "batch_size="),
        ("shuffle", True, "shuffle="),
        ("pipeline", [], "pipeline="),
        ("num_workers", 8, "threads="),
        ("drop_last", True, "last_batch="),
        ("sampler", range(4), "indices="),
        ("epoch", 3, "set_epoch"),
    ],
)
def test_assigning_to_an_option(name, value, advice):
    loader = fio.Loader(range(8), 2)
    with pytest.warns(UserWarning, match=f"{name} does nothing.*{advice}") as caught:
        setattr(loader, name, value)
    assert caught[0].filename == __file__ and getattr(loader, name) is value
    assert loader.peek()["label"].tolist() == [0, 1]


def test_restating_an_option_or_adding_a_note_is_no_slip():
    class Subclass(fio.Loader):
        def __init__(self, source, batch_size):
            super().__init__(source, batch_size)
            self.source, self.batch_size = source, np.int64(batch_size)

    loader = Subclass(range(8), 2)
    loader.dataset, loader.drop_last, loader.sampler = range(8), False, loader
    assert len(loader) == 4


def window(fill, out_of_bounds="pad"):
    return T.Slice(start=1, shape=2, axes=0, out_of_bounds=out_of_bounds, fill_value=fill)


@pytest.mark.parametrize(
    ("dtype", "fill", "used"),
    [("uint8", -1, 0), ("int16", 0.5, 1), ("bool", 255, True), ("float16", -1e9, -np.inf)],
)
def test_a_fill_value_that_the_dtype_cannot_hold(dtype, fill, used):
    samples = [{"x": np.ones(2, dtype)}]
    with pytest.warns(UserWarning, match=f"fill_value={fill} does not fit the {dtype} of 'x'"):
        loader = fio.Loader(samples, 1, pipeline=[window(fill)])
    assert loader.peek()["x"].tolist() == [[1, used]]
    assert fio.Loader(samples, 1, pipeline=[window(fill, "trim")]).peek()["x"].tolist() == [[1]]


@pytest.mark.parametrize(
    ("dtype", "fill"),
    [("uint8", 255.0), ("uint64", 2**64 - 1), ("float16", 0.1), ("float32", -np.inf)],
)
def test_a_fill_value_that_fits(dtype, fill):
    batch = fio.Loader([{"x": np.ones(2, dtype)}], 1, pipeline=[window(fill)]).peek()
    assert batch["x"][0, 1] == np.array(fill, dtype)


@pytest.mark.filterwarnings("ignore:overflow")
def test_other_fills_that_the_dtype_cannot_hold():
    flags = fio.Loader([{"x": np.ones(n, bool)} for n in (1, 2)], 2, ragged="x").peek()["x"]
    assert flags.padded(False)[0].tolist() == [[True, False], [True, True]]
    with pytest.warns(UserWarning, match="fill=-100 does not fit the bool"):
        flags.padded(-100)
    pipeline = [T.Normalize(0, 1, dtype="float16"), T.Pad(1, fill=1e5)]
    with pytest.warns(UserWarning, match="fill=100000.0 does not fit the float16 of 'image'"):
        fio.Loader([{"image": np.zeros((4, 4, 3), "uint8")}], 1, pipeline=pipeline)


def test_a_subclass_may_have_attributes_of_its_own():
    class Counting(fio.Loader):
        def __iter__(self):
            self.epoch, self.transform = 1, abs
            return super().__iter__()

    loader = Counting(range(4), 2)
    assert len(list(loader)) == 2
    with pytest.warns(UserWarning, match="batch_size does nothing"):
        loader.batch_size = 4
