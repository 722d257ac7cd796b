"""Keys that the first sample of a Python dataset lacks."""

import multiprocessing
import warnings
from collections import namedtuple
from concurrent.futures import ProcessPoolExecutor

import pytest

import pyfastio as fio

SAMPLES = [{"x": index, **({"extra": 1} if index >= 30 else {})} for index in range(40)]
DROPPED = r"sample 3\d of the list dataset has the key 'extra', which is dropped"


@pytest.mark.parametrize("workers", [{"threads": 0}, {"threads": 2}, {"processes": 1}])
def test_a_loader_warns_once(workers):
    with pytest.warns(UserWarning, match=DROPPED) as caught:
        with fio.Loader(SAMPLES, 8, **workers) as loader:
            assert len([*loader, *loader]) == 10
    assert len(caught) == 1


def test_packing_warns_once(tmp_path):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        sharded = {"shard_size": 8}
        for number, options in enumerate([{}, sharded, {**sharded, "executor": pool}]):
            with pytest.warns(UserWarning, match=DROPPED) as caught:
                fio.pack(SAMPLES, tmp_path / str(number), **options)
            assert len(caught) == 1


def test_a_lone_sample_warns():
    wider = namedtuple("Wider", "x extra")
    with pytest.warns(UserWarning, match="sample 1 .* 'extra'"):
        assert fio.open([{"x": 0}, wider(1, 2)])[1] == {"x": 1}


def test_keys_that_were_chosen_get_no_warning(tmp_path):
    declared = fio.open(SAMPLES, fields={"x": fio.fields.Int})
    with warnings.catch_warnings(action="error"):
        assert len([*fio.Loader(SAMPLES, 8, fields="x"), *fio.Loader(declared, 8)]) == 10
        fio.pack(declared, tmp_path / "a.fio")


def test_an_inner_dict_keeps_its_keys_or_warns():
    assert fio.open([(0, {"a": 1}), (1, {"a": 1, "b": 2})])[1]["field1"] == {"a": 1, "b": 2}
    tv = pytest.importorskip("torchvision.tv_tensors")
    target = {"mask": tv.Mask([[1]])}
    with pytest.warns(UserWarning, match="sample 1 .* 'b'"):
        fio.Loader([(0, target), (1, {**target, "b": 2})], 2).peek()


def test_a_longer_tuple_is_an_error():
    with pytest.raises(fio.DataError, match="sample 1 .*3 values for the 2 fields"):
        fio.Loader([(0, 1), (0, 1, 2)], 2).peek()
