"""What the program around a fastio_ffcv loader may do, and what it is told that it cannot."""

import signal

import numpy as np
import pytest

import pyfastio as fio
from fastio_ffcv import Loader
from fastio_ffcv import fields as F
from fastio_ffcv import transforms as T
from fastio_ffcv.memory_managers import OSCacheManager
from fastio_ffcv.pipeline import Compiler, PipelineSpec
from fastio_ffcv.reader import Reader
from ffcv_loading import first, write

torch = pytest.importorskip("torch")

from pretend_gpu import PretendGpu  # noqa: E402

CUDA, COUNT, SIZE = torch.device("cuda:0"), 48, 1 << 16


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    """Both fields of sample i are full of i, and large enough for their batches to be pooled."""
    fields = {name: F.NDArrayField(np.dtype("uint8"), (SIZE,)) for name in "ab"}
    samples = [(np.full(SIZE, i, np.uint8),) * 2 for i in range(COUNT)]
    return write(tmp_path_factory.mktemp("ffcv") / "rows.beton", fields, samples)


class PinningGpu(PretendGpu):
    """As with CUDA, only a copy from pinned memory goes on after its call."""

    def __init__(self, monkeypatch):
        super().__init__(monkeypatch)
        self.blocks, self.direct = [], 0
        empty, to = torch.empty, torch.Tensor.to

        def recording_empty(*arguments, pin_memory=False, **options):
            made = empty(*arguments, **options)
            self.blocks += [made] * pin_memory
            return made

        def late_if_pinned(tensor, target, **options):
            self.eager = not any(
                0 <= tensor.data_ptr() - b.data_ptr() < len(b) for b in self.blocks
            )
            self.direct += not self.eager
            return to(tensor, target, **options)

        monkeypatch.setattr(torch, "empty", recording_empty)
        monkeypatch.setattr(torch.Tensor, "to", late_if_pinned)

    def finish(self, but=()):
        for item in [self.queue.pop(0) for _ in range(len(self.queue))]:
            if isinstance(item, tuple) and any(item[0] is result for result in but):
                self.queue.append(item)
            else:
                self.run(item)


class OwnCopy(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.copies = []

    def forward(self, batch):
        self.copies.append(batch.to(CUDA, non_blocking=True))
        return batch


@pytest.mark.parametrize("where", ["in the loop", "in a branch", "in a module"])
def test_a_users_own_copy_keeps_its_values(rows, monkeypatch, where):
    gpu, own, fork = PinningGpu(monkeypatch), OwnCopy(), T.ToTensor()
    others = {
        "in the loop": {"b": [T.ToTensor()]},
        "in a branch": {"b": [fork], "c": PipelineSpec(fork, transforms=[T.ToDevice(CUDA)])},
        "in a module": {"b": [T.ToTensor(), own, T.ToDevice(CUDA)]},
    }
    pipelines = {"a": [T.ToTensor(), T.ToDevice(CUDA)], **others[where]}
    sent = []
    for a, b, *_ in Loader(rows, 1, 1, pipelines=pipelines):
        sent.append(a)
        if where != "in a module":
            own(b)
        gpu.finish(but=own.copies)  # The user's copies lag behind the loader's.
    gpu.finish()
    for batches in (sent, own.copies):
        assert [batch.unique().tolist() for batch in batches] == [[i] for i in range(COUNT)]
    assert gpu.direct == COUNT  # The field that only ToDevice sees is still made in pinned memory.


def test_a_batch_asked_for_in_inference_mode_can_be_trained_on(rows, monkeypatch):
    PretendGpu(monkeypatch).eager = True
    steps = [T.ToTensor(), T.ToDevice(CUDA), T.Convert(torch.float32)]
    with torch.inference_mode():
        (batch,) = first(Loader(rows, 2, pipelines={"a": steps, "b": None}))
    weight = torch.ones((), requires_grad=True)
    (batch * weight).sum().backward()
    assert weight.grad == SIZE


def test_a_signal_during_the_steps_on_a_gpu_loses_no_batch(rows, monkeypatch, ctrl_c):
    class Interrupted(torch.nn.Module):
        armed = False

        def forward(self, batch):
            if Interrupted.armed:
                Interrupted.armed = False
                signal.raise_signal(signal.SIGINT)
            return batch

    PretendGpu(monkeypatch).eager = True
    steps = [T.ToTensor(), T.ToDevice(CUDA), Interrupted()]
    batches = iter(Loader(rows, 1, pipelines={"a": steps, "b": None}))
    Interrupted.armed = True
    with pytest.raises(KeyboardInterrupt):
        next(batches)
    assert [int(batch[0, 0]) for (batch,) in batches] == [*range(COUNT)]


def test_ffcvs_internals_are_said_to_be_absent(rows):
    loader = Loader(rows, 2)
    for name in ("code", "graph", "memory_manager"):
        with pytest.raises(AttributeError, match=f"'{name}', which is one of FFCV's internals"):
            getattr(loader, name)
    with pytest.raises(AttributeError, match="has no attribute 'other'"):
        _ = loader.other


@pytest.mark.parametrize("field", [F.RGBImageField, F.IntField, F.BytesField])
def test_a_decoder_outside_a_loader_says_what_to_use(rows, field):
    reader, decoder = Reader(rows), field().get_decoder_class()()
    decoder.accept_globals(reader.metadata["f0"], OSCacheManager(reader).compile_reader())
    decode = Compiler.compile(decoder.generate_code())
    with pytest.raises(fio.UsageError, match=r"can only run in a Loader.*pyfastio\.open"):
        decode(np.array([0]), np.zeros(SIZE, np.uint8), reader.metadata["f0"], None)
