"""Warnings of what is almost surely a mistake, and silence about its correct neighbours."""

import copy
import pickle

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


PICTURES = [{"image": np.zeros((4, 4, 3), np.uint8), "row": np.zeros(2), "label": 0}]


def test_kinds_given_to_a_loader_and_not_to_its_source(tmp_path):
    kinds = {"image": fio.fields.Image(dtype="uint16"), "label": fio.fields.Int}
    with pytest.warns(UserWarning, match=r"for 'image' is ignored.*fio.open\(path, fields="):
        assert fio.Loader(PICTURES, 1, fields=kinds).peek()["image"].dtype == np.uint8
    with pytest.warns(UserWarning, match="is ignored"), pytest.raises(fio.FastioError):
        fio.Loader(tmp_path, 1, fields=kinds)


def test_a_dict_that_agrees_with_the_source_chooses_its_keys():
    source = fio.open(PICTURES)
    loose = {"row": fio.fields.Array(), "image": fio.fields.Image, "__index__": None}
    for kinds in (source.fields, loose):
        assert list(fio.Loader(source, 1, fields=kinds).peek()) == list(kinds)


@pytest.mark.parametrize(
    ("op", "name", "settings"),
    [
        (T.RandomApply([T.MixUp(num_classes=2)]), "mixup_enabled", "transforms, p"),
        (T.Convert("float16"), "p", "dtype, on"),
        (T.Torchvision(abs), "transform", "on, pillow"),
    ],
)
def test_assigning_to_a_setting_that_an_operation_lacks(op, name, settings):
    with pytest.warns(UserWarning, match=f"'{name}' does nothing.*it has {settings}$") as caught:
        setattr(op, name, 0)
    assert caught[0].filename == __file__
    assert getattr(pickle.loads(pickle.dumps(copy.copy(op))), name) == 0


def test_settings_private_names_and_a_users_own_classes_are_no_slip():
    class Noted(T.CenterCrop):
        pass

    policy = T.RandAugment()
    policy.magnitude, policy.config, policy._note = 3, None, "mine"
    Noted(4).note = fio.Op().note = "mine"


def test_torchvisions_other_names_say_what_to_use():
    for name, advice in [("Compose", "list"), ("ToDtype", "Normalize"), ("Nothing", "'Nothing'$")]:
        assert not hasattr(T, name)
        with pytest.raises(AttributeError, match=advice):
            getattr(T, name)


def test_normalize_leaves_bfloat16_to_convert():
    with pytest.raises(fio.UsageError, match=r'T.Convert\("bfloat16"\) after'):
        T.Normalize(0, 1, dtype="bfloat16")
