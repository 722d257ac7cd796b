"""The kernels compile for every GPU, and the stand-in notices faults that are planted in them."""

import re

import pytest
from decoding import assert_same_bytes, compiled_with, contents, on_gpu, on_host, planted, torch

import fastio_transforms as T
from pyfastio._engine.device.jpeg import compiler, driver

pytestmark = pytest.mark.usefixtures("cuda")

STEPS = [T.RandomResizedCrop(32)]


@pytest.mark.parametrize("capability", [75, 80, 86, 89, 90, 100, 103, 120])
def test_no_kernel_spills_or_uses_a_stack(standin, capability):
    architecture = compiler.architecture_for(*divmod(capability, 10))
    image, log = compiler.compile_kernels(architecture, options=["--ptxas-options=--verbose"])
    assert (architecture, image[:4]) == (f"sm_{capability}", b"\x7fELF")
    uses = re.findall(r"(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill", log)
    assert uses == [("0", "0", "0")] * 5
    assert "warning" not in log


def test_a_gpu_that_nvrtc_does_not_know_gets_ptx_unless_it_is_too_old():
    assert compiler.architecture_for(99, 0).startswith("compute_")
    with pytest.raises(compiler.KernelError, match="as old as sm_30"):
        compiler.architecture_for(3, 0)


@pytest.mark.parametrize("architecture", ["compute_75", "compute_90"])
def test_the_ptx_for_older_gpus_gives_the_same_bytes(class_folder, standin, architecture):
    """NVRTC makes it with another compiler than the newest PTX, which the other tests run."""
    with compiled_with(driver, "architecture_for", lambda *_: architecture):
        for steps in (STEPS, [T.Resize((50, 70), interpolation="bicubic"), T.Normalize(0.4, 0.2)]):
            assert assert_same_bytes(class_folder, steps) == (24, 0)


def fault_in_first_batch(source, standin):
    from standin import Fault

    with on_gpu(source, STEPS, threads=0) as loader, pytest.raises(Fault) as raised:
        loader.peek()
    standin.take_faults()
    return str(raised.value)


def test_an_overrun_of_the_result_is_caught(class_folder, standin):
    with planted("resize.cu", "3 * pixel + c", "3 * pixel + c + 1"):
        assert re.search(
            "store out of bounds.* in resize", fault_in_first_batch(class_folder, standin)
        )


def test_an_overrun_of_shared_memory_is_caught(class_folder, standin):
    with planted("decode_blocks.cu", "slot < 64; slot++) block", "slot < 65; slot++) block"):
        assert "in decode_blocks" in fault_in_first_batch(class_folder, standin)


def test_a_missing_barrier_is_caught(class_folder, standin):
    with planted("decode_blocks.cu", "__syncthreads();", ""):
        with pytest.raises(UserWarning, match="other pixels"):
            assert_same_bytes(class_folder, STEPS)


def batches_differ(source):
    """After the checked batch, which the host waits for as a whole."""
    steps = [*STEPS, T.RandomErasing(1)]
    with on_gpu(source, steps, threads=0) as ours, on_host(source, steps) as theirs:
        return list(map(contents, ours)) != list(map(contents, theirs))


def test_a_consumer_that_does_not_wait_for_the_event_is_caught(class_folder, standin, monkeypatch):
    assert not batches_differ(class_folder)
    monkeypatch.setattr(type(torch.cuda.current_stream()), "wait_event", lambda *_: None)
    assert batches_differ(class_folder)


def test_a_verdict_that_does_not_wait_for_the_event_is_caught(class_folder, standin, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(UserWarning, match="other pixels"):
        patch.setattr(type(torch.cuda.Event()), "synchronize", lambda _: None)
        assert_same_bytes(class_folder, STEPS, threads=0)


def test_a_launch_on_the_wrong_stream_is_caught(class_folder, standin, monkeypatch):
    launch = driver.Kernels.launch

    def on_default_stream(self, name, grid, threads, stream, *arguments):
        launch(self, name, grid, threads, 0 if name == "resize" else stream, *arguments)

    monkeypatch.setattr(driver.Kernels, "launch", on_default_stream)
    with pytest.raises(UserWarning, match="other pixels"):
        assert_same_bytes(class_folder, STEPS, threads=0)
    standin.take_faults()
