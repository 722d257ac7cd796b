"""The last function of a whole batch."""

import dataclasses
import os
import threading
from collections import UserDict, namedtuple

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from loading import MEAN, STD, run_python, snapshot
from on_devices import on_each_device, torch
from ranked import counted

WORKERS = [{"threads": 0}, {"threads": 2}, {"processes": 1}]
Pair = namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True)
class Frozen:
    images: object


@pytest.mark.parametrize("workers", WORKERS)
@pytest.mark.parametrize("form", [{}, {"as_tuple": True, "output": "torch", "last_batch": "pad"}])
def test_it_gets_what_the_user_would_have_got(class_folder, form, workers):
    options = {"pipeline": [T.RandomResizedCrop(16), T.Normalize(MEAN, STD)], **form, **workers}
    options["fields"] = ["image", "__name__"]
    plain = list(fio.Loader(class_folder, 7, **options))
    with fio.Loader(class_folder, 7, collate=lambda batch: Pair(batch, None), **options) as loader:
        collated = list(loader)
    assert snapshot([pair.first for pair in collated]) == snapshot(plain)
    first, expected = (
        next(iter(getattr(b, "values", lambda b=b: b)())) for b in (collated[0][0], plain[0])
    )
    assert type(collated[0].first) is type(plain[0]) and type(first) is type(expected)


def test_it_runs_on_the_workers_once_for_each_batch():
    calls = []

    def where(batch):
        calls.append(batch["x"][0])
        return os.getpid(), threading.current_thread().name

    with fio.Loader(counted(400), 2, collate=where, threads=2) as loader:
        assert {name[:7] for _, name in loader} == {"fastio-"}
    assert sorted(calls) == list(range(0, 400, 2))
    with fio.Loader(counted(4), 2, collate=where, processes=1) as loader:
        assert os.getpid() not in {process for process, _ in loader}


@pytest.mark.parametrize("workers", WORKERS)
@pytest.mark.parametrize("error", [KeyError, StopIteration])
def test_its_failure_is_raised_at_its_turn_and_the_pass_goes_on(error, workers):
    def failing(batch):
        if batch["x"][0] == 2:
            raise error("no")
        return int(batch["x"][0]) or None

    with fio.Loader(counted(6), 2, collate=failing, **workers) as loader:
        assert next(epoch := iter(loader)) is None
        with pytest.raises(fio.FastioError, match=f"collate failed .* 2, 3: {error.__name__}"):
            next(epoch)
        assert list(epoch) == [4]


def test_a_worker_process_returns_the_scripts_own_classes():
    code = """
        import dataclasses
        import pyfastio as fio

        @dataclasses.dataclass
        class Batch:
            total: int

        def collate(batch):
            return Batch(int(batch["x"].sum()))

        with fio.Loader([{"x": 1}, {"x": 2}], 2, collate=collate, processes=1) as loader:
            print(list(loader) == [Batch(3)])
    """
    assert run_python(code) == "True"


def test_large_and_unusual_values_come_whole_from_a_worker_process():
    def collate(batch):
        values = batch["x"]
        tensor = torch.from_numpy(values)
        tensors = [tensor, tensor * 2, tensor.bfloat16(), tensor.T, tensor > 5, tensor[1:]]
        return np.ma.masked_equal(values, 0, copy=False), values + 1, tensors

    samples = [{"x": np.arange(300_000, dtype=np.float32) % (7 + n)} for n in range(8)]
    expected = list(fio.Loader(samples, 2, collate=collate))
    with fio.Loader(samples, 2, collate=collate, processes=1) as loader:
        for (masked, array, tensors), theirs in zip(list(loader), expected, strict=True):
            assert masked.count() == theirs[0].count() and (array == theirs[1]).all()
            torch.testing.assert_close(tensors, theirs[2], rtol=0, atol=0)


def test_a_packed_sequence_keeps_its_sizes_on_the_host():
    def collate(batch):
        return torch.nn.utils.rnn.pack_sequence([batch["x"], batch["x"][:1]])

    packed = fio.Loader(counted(2), 2, collate=collate, device="meta").peek()
    assert packed.data.is_meta and packed.batch_sizes.tolist() == [2, 1]


def test_what_a_worker_process_cannot_send_is_an_error():
    def collate(batch):
        return [batch, threading.Lock() if batch["x"][0] == 0 else None]

    with fio.Loader(counted(4), 2, collate=collate, processes=1) as loader:
        with pytest.raises(fio.UsageError, match="cannot send what collate returned"):
            next(epoch := iter(loader))
        assert next(epoch)[0]["x"].tolist() == [2, 3]


@on_each_device
@pytest.mark.parametrize("marker", [[], [T.ToDevice()]])
def test_the_tensors_that_it_returns_arrive_on_the_device(class_folder, marker, device):
    def collate(batch):
        images = batch["image"]
        where = images.device.type
        return UserDict(nested=[Pair(images, "text"), Frozen(images[:1])], where=where)

    options = {"pipeline": [T.CenterCrop(16), *marker, T.Normalize(MEAN, STD)], "device": device}
    plain = list(fio.Loader(class_folder, 8, **options))
    collated = list(fio.Loader(class_folder, 8, collate=collate, **options))
    for batch, result in zip(plain, collated, strict=True):
        pair, frozen = result["nested"]
        assert type(result) is UserDict and pair.second == "text"
        assert result["where"] == (device if marker else "cpu")
        assert pair.first.device.type == frozen.images.device.type == device
        torch.testing.assert_close(pair.first.cpu(), batch["image"].cpu())
        torch.testing.assert_close(frozen.images.cpu(), batch["image"].cpu()[:1])


def test_it_pads_a_budgets_batches():
    def collate(batch):
        return batch["tokens"].padded(-1, multiple=8)[0], batch["tokens"].mask(multiple=8)

    samples = [{"tokens": np.arange(1 + number % 30)} for number in range(90)]
    loader = fio.Loader(samples, fio.Budget(64, by="tokens"), ragged="tokens", collate=collate)
    batches = list(loader)
    assert all(((ids >= 0) == mask).all() and ids.shape[1] % 8 == 0 for ids, mask in batches)
    assert sum(mask.sum() for _, mask in batches) == sum(len(each["tokens"]) for each in samples)


def test_it_must_be_a_function():
    with pytest.raises(fio.UsageError, match="collate must be a function"):
        fio.Loader(counted(2), 2, collate="pad")
