"""The caller's inference mode and autocast do not reach into a batch."""

import time

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio

torch = pytest.importorskip("torch")

from pretend_gpu import PretendGpu  # noqa: E402

ROWS = [
    {"image": np.full((4, 4, 3), i, np.uint8), "x": np.full(i + 1, i, np.float32), "label": i % 2}
    for i in range(8)
]


def train_on(batch):
    """Autograd refuses to save a tensor that was made in inference mode."""
    weight = torch.ones(2, requires_grad=True)
    for inputs in (batch["image"], batch["x"][0]):
        assert not inputs.is_inference()
        (inputs * weight[0]).sum().backward()
    torch.nn.functional.cross_entropy(weight.expand(2, 2), batch["label"]).backward()


@pytest.mark.parametrize("steps", [[], [T.Normalize(0, 1)]], ids=["copied", "normalised"])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_batches_asked_for_in_inference_mode_can_be_trained_on(monkeypatch, device, steps):
    if device == "cuda":
        gpu = PretendGpu(monkeypatch)
        gpu.eager = True
    with fio.Loader(ROWS, 2, pipeline=steps, device=device, ragged=["x"], threads=2) as loader:
        epoch = iter(loader)
        time.sleep(0.1)  # The second batch is ready, so it is sent along with the first.
        with torch.inference_mode():
            batches = [next(epoch)]
        batches += epoch
    assert [batch["x"][1][0] for batch in batches] == [1, 3, 5, 7]
    for batch in batches:
        train_on(batch)


class Projection:
    """It makes its matrix at first use, and keeps it."""

    matrix = None

    def __call__(self, rows, rng):
        if self.matrix is None:
            self.matrix = torch.full((1, 1), 1.001)
        return torch.as_tensor(rows) @ self.matrix


@pytest.mark.parametrize("threads", [0, 2])
@pytest.mark.parametrize("marker", [[], [T.ToDevice()]], ids=["host", "device"])
def test_an_operation_sees_neither_mode(threads, marker):
    projection, data = Projection(), np.arange(8, dtype=np.float32)[:, None]
    pipeline = [*marker, T.MapBatch(projection, on="data")]
    with torch.inference_mode(), torch.autocast("cpu"):
        with fio.Loader(data, 8, pipeline=pipeline, device="cpu", threads=threads) as loader:
            (batch,) = loader
        assert torch.is_inference_mode_enabled() and not torch.is_grad_enabled()
    assert batch["data"].dtype == torch.float32
    np.testing.assert_allclose(batch["data"], data * 1.001, rtol=1e-6)
    assert not projection.matrix.is_inference()
