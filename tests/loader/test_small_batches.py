"""Cheap batches are made several at a time, which nobody must be able to tell."""

import numpy as np
import pytest

import pyfastio as fio
from pyfastio._engine.executor import ThreadExecutor
from stored import Rows, check_epoch, flip_sample

ROWS = Rows(503, 4)


@pytest.fixture
def packed(tmp_path, monkeypatch):
    monkeypatch.setattr(ThreadExecutor, "group_size", lambda self, batch_size: 5)
    fio.pack(ROWS, tmp_path / "rows.fio")
    return tmp_path / "rows.fio"


@pytest.mark.parametrize("last_batch", ["partial", "drop", "pad", "uneven"])
@pytest.mark.parametrize(("rank", "world_size"), [(0, 1), (2, 3)])
def test_groups_give_the_same_batches(packed, last_batch, rank, world_size):
    options = {"shuffle": True, "last_batch": last_batch, "rank": rank, "world_size": world_size}
    grouped, plain = (fio.Loader(packed, 10, threads=n, **options) for n in (2, 0))
    for _ in range(3):
        batches = list(grouped)
        assert batches[1]["id"].base is batches[2]["id"].base is not None
        np.testing.assert_equal(batches, list(plain))


def test_a_damaged_sample_fails_its_own_batch_alone(packed):
    flip_sample(packed, ROWS, 123)
    batches = iter(fio.Loader(packed, 10, threads=2))
    assert check_epoch((next(batches) for _ in range(12)), ROWS) == list(range(120))
    with pytest.raises(fio.DataError, match="sample 123 "):
        next(batches)
    assert check_epoch(batches, ROWS) == list(range(130, 503))


def test_shapes_may_differ_from_batch_to_batch(packed, tmp_path):
    with fio.Writer(tmp_path / "steps.fio", {"x": fio.fields.Array("int8", (None,))}) as writer:
        for index in range(40):
            writer.add({"x": np.zeros(1 + index // 4, np.int8)})
    shapes = [batch["x"].shape for batch in fio.Loader(tmp_path / "steps.fio", 4, threads=1)]
    assert shapes == [(4, length) for length in range(1, 11)]
