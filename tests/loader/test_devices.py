"""Loader(device=...). The CUDA tests need a GPU or the stand-in; the rest run anywhere."""

import time

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from loading import MEAN, STD, Computed
from on_devices import needs_cuda
from pretend_gpu import PretendGpu

torch = pytest.importorskip("torch")

LAYOUTS = [("CHW", "float32"), ("HWC", "float16"), ("channels_last", "float32")]


def planes(length, side):
    """Sample i is an image whose every pixel is i % 256."""
    return Computed(length, lambda i: (np.full((side, side, 3), i % 256, np.uint8), i))


@pytest.fixture
def pretend_gpu(monkeypatch):
    return PretendGpu(monkeypatch)


def check_matches_the_cpu(folder, layout, dtype, **options):
    pipeline = [T.RandomResizedCrop(64), T.Normalize(MEAN, STD, dtype=dtype, layout=layout)]
    with (
        fio.Loader(folder, 10, pipeline=pipeline, output="torch") as reference,
        fio.Loader(folder, 10, pipeline=pipeline, device="cuda", **options) as loader,
    ):
        batches = list(loader)
        for expected, batch in zip(reference, batches, strict=True):
            for name in ("image", "label"):
                torch.testing.assert_close(batch[name].cpu(), expected[name])
                assert batch[name].stride() == expected[name].stride()
    return batches


@pytest.mark.parametrize(("layout", "dtype"), LAYOUTS)
def test_uint8_is_sent_and_normalised_on_the_device(pretend_gpu, class_folder, layout, dtype):
    pretend_gpu.eager = True
    check_matches_the_cpu(class_folder, layout, dtype)
    assert {dtype for dtype, size in pretend_gpu.sent if size > 10} == {torch.uint8}


def test_a_buffer_is_not_reused_before_its_copy_has_finished(pretend_gpu):
    with fio.Loader(planes(120, 128), 4, device="cuda", threads=2, as_tuple=True) as loader:
        batches = list(loader)
        pretend_gpu.awaited.synchronize()
    for images, labels in batches:
        assert (images == labels[:, None, None, None]).all()
        assert {images.data_ptr(), labels.data_ptr()} <= pretend_gpu.recorded
    assert torch.cat([labels for _, labels in batches]).tolist() == list(range(120))


def test_copies_run_a_batch_ahead(pretend_gpu):
    pretend_gpu.eager = True
    with fio.Loader(planes(40, 8), 2, device="cuda", fields=["image"], threads=1) as loader:
        leads = set()
        for delivered, _ in enumerate(loader, 1):
            leads.add(len(pretend_gpu.sent) - delivered)
            time.sleep(0.01)
    assert max(leads) == 1


def test_other_devices_get_every_array_and_lists_stay():
    data = [
        {"image": np.zeros((4, 6, 3), np.uint8), "x": np.ones(i), "text": "a", "y": 0.5}
        for i in range(3)
    ]
    batch = fio.Loader(data, 3, device="meta", ragged=["x"], pipeline=[T.Normalize(0, 1)]).peek()
    assert (batch["image"].shape, batch["image"].dtype) == ((3, 3, 4, 6), torch.float32)
    tensors = [batch["image"], batch["y"], batch["x"][2], *batch["x"].padded()]
    assert {tensor.device.type for tensor in tensors} == {"meta"}
    assert batch["text"] == ["a"] * 3


@pytest.mark.parametrize(
    ("device", "message"), [("cuda:99", "CUDA device"), ("gpu", "not a torch")]
)
def test_a_missing_device_is_refused_at_once(device, message):
    with pytest.raises(fio.FastioError, match=message):
        fio.Loader([1], 1, device=device)


def test_missing_mps_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(fio.FastioError, match="no MPS device"):
        fio.Loader([1], 1, device="mps")


@needs_cuda
@pytest.mark.parametrize("workers", [{"threads": 0}, {"threads": 4}, {"processes": 2}])
@pytest.mark.parametrize(("layout", "dtype"), LAYOUTS)
def test_cuda_batches_match_the_cpu(class_folder, layout, dtype, workers):
    batches = check_matches_the_cpu(class_folder, layout, dtype, **workers)
    assert all(tensor.is_cuda for batch in batches for tensor in batch.values())


@needs_cuda
@pytest.mark.parametrize("own_stream", [False, True])
@pytest.mark.parametrize("workers", [{"threads": 8}, {"processes": 2}])
def test_cuda_batches_are_not_overwritten_while_the_gpu_lags(own_stream, workers):
    stream = torch.cuda.Stream() if own_stream else torch.cuda.current_stream()
    with (
        torch.cuda.stream(stream),
        fio.Loader(planes(4000, 256), 16, device="cuda", as_tuple=True, **workers) as loader,
    ):
        wrong = torch.zeros((), dtype=torch.int64, device="cuda")
        for step, (images, labels) in enumerate(loader):
            torch.cuda._sleep(20_000_000)  # the host runs far ahead, and drops each batch at once
            expected = torch.arange(16 * step, 16 * step + 16, device="cuda")
            wrong += (labels != expected).sum() + (
                images != expected[:, None, None, None] % 256
            ).sum()
        assert (step, wrong.item()) == (249, 0)
