"""Planted faults, to show that the stand-in fails where a GPU might."""

import numpy as np
import pytest
from small_kernels import launch

from on_devices import never_waiting

torch = pytest.importorskip("torch")

pytestmark = pytest.mark.usefixtures("standin")


def ints(count):
    return torch.empty(count, dtype=torch.int32, device="cuda")


def only_fault(standin):
    (fault,) = standin.take_faults()
    return str(fault)


SHARED = "__shared__ int s[32]; s[i] = i; __syncthreads();"
LOCAL = "int l[16]; for (int k = 0; k < 16; k++) l[k] = out[k];"
BAD_KERNELS = {
    "store out of bounds (byte 128 of an allocation of 128)": "out[i + 1] = 0;",
    "load out of bounds (byte -4 of an allocation of 128)": "out[i] = out[i - 1];",
    "store out of bounds (byte 40000 of": "out[i ? i : 10000] = 0;",
    "load out of bounds (byte 128 of the 128 of shared": f"{SHARED} out[i] = s[i + 1];",
    "load out of bounds (byte 64 of the 64 of local": f"{LOCAL} out[i] = l[i / 2 + 1];",
    "load out of bounds (byte 8 of the 8 of const": (
        "static __constant__ int c[2] = {1, 2}; out[i] = c[i % 3];"
    ),
    "misaligned": "*(int *)((char *)out + i % 3) = 0;",
    "outside the device's memory": "out[(long long)i << 40] = 0;",
    "endless loop": "while (*(volatile int *)out) {}",
    "different barriers": (
        'if (i % 2) asm volatile("bar.sync 0; // odd"); else asm volatile("bar.sync 0; // even");'
    ),
}


@pytest.mark.parametrize(("message", "body"), BAD_KERNELS.items(), ids=list(BAD_KERNELS))
def test_a_bad_kernel_is_an_error_for_whoever_waits(standin, message, body):
    out = ints(32)
    assert launch("int *out", body, out, threads=32) == 0
    with pytest.raises(RuntimeError, match="in test at line"):
        out.cpu()
    assert message in only_fault(standin)


def test_an_allocation_is_guarded_to_the_byte(standin):
    out = torch.empty(13, dtype=torch.uint8, device="cuda")
    launch("char *out", "out[i] = i;", out, threads=13)
    assert out.tolist() == list(range(13))
    launch("char *out", "out[i] = i;", out, threads=14)
    assert "byte 13 of an allocation of 13" in only_fault(standin)


def test_a_kernel_cannot_use_the_hosts_memory(standin):
    launch("int *out", "*out = 1;", torch.zeros(1, dtype=torch.int32))
    assert "outside the device's memory" in only_fault(standin)


def test_an_unknown_instruction_is_refused(standin):
    assert launch("int *out", "*out = __shfl_sync(~0u, i, 0);", ints(1)) != 0
    assert "does not know the instruction 'shfl.sync" in only_fault(standin)


@pytest.mark.parametrize(
    ("grid", "threads"), [((0, 1, 1), 1), ((1, 65536, 1), 1), ((1,) * 3, 1025)]
)
def test_a_launch_beyond_cudas_limits_is_refused(standin, grid, threads):
    status = launch("int *out", "*out = 0;", ints(1), grid=grid, threads=threads)
    assert status.name == "CUDA_ERROR_INVALID_VALUE"
    assert "cannot run as a grid" in only_fault(standin)


def test_memory_starts_as_junk():
    zeros = torch.zeros(64, dtype=torch.int32, device="cuda")
    assert not zeros.cpu().any()
    del zeros
    assert ints(64).cpu().all()
    assert torch.empty(64, dtype=torch.uint8, pin_memory=True).all()
    out = ints(4)
    body = "__shared__ volatile int s[1]; out[i] = s[0]; s[0] = 0;"
    launch("int *out", body, out, grid=(4, 1, 1))
    assert out.cpu().all()


@pytest.mark.parametrize("source", ["0", "63", "(i + 1) % 64", "(i + 63) % 64", "i ^ 32"])
@pytest.mark.parametrize("barrier", ["__syncthreads();", ""])
def test_a_missing_barrier_gives_wrong_values(source, barrier):
    out = ints(64)
    body = f"__shared__ volatile int s[64]; s[i] = i; {barrier} out[i] = s[{source}] - ({source});"
    launch("int *out", body, out, threads=64)
    assert bool(out.cpu().any()) == (not barrier)


@pytest.mark.parametrize("waits", [True, False])
def test_a_missing_wait_for_an_event_gives_wrong_values(waits):
    side, done = torch.cuda.Stream(), torch.cuda.Event()
    with torch.cuda.stream(side):
        out = ints(8)
        launch("int *out", "out[i] = i;", out, threads=8)
        done.record()
    assert not done.query()
    if waits:
        torch.cuda.current_stream().wait_event(done)
    assert ((out + 1).tolist() == list(range(1, 9))) == waits


@pytest.mark.parametrize("waits", [True, False])
def test_reading_a_download_too_early_gives_wrong_values(waits):
    pinned, done = torch.empty(8, dtype=torch.int64, pin_memory=True), torch.cuda.Event()
    pinned.copy_(torch.arange(8, device="cuda"), non_blocking=True)
    done.record()
    while waits and not done.query():
        pass
    assert (pinned.tolist() == list(range(8))) == waits


@pytest.mark.parametrize("early", [None, "overwritten", "freed"])
def test_reusing_pinned_memory_too_early_gives_wrong_values(early):
    array = torch.arange(8).pin_memory().numpy()
    sent = torch.from_numpy(array).to("cuda", non_blocking=True)
    if early == "overwritten":
        array[:] = 0
    elif early == "freed":
        del array
    assert (sent.tolist() == list(range(8))) == (early is None)


def test_what_cuda_and_torch_protect_may_be_dropped_at_once():
    pageable = np.arange(8)
    first = torch.from_numpy(pageable).to("cuda", non_blocking=True)
    second = torch.from_numpy(pageable).pin_memory().to("cuda", non_blocking=True)
    total = first + second
    pageable[:] = 0
    del first, second
    assert total.tolist() == list(range(0, 16, 2))


@pytest.mark.parametrize("recorded", [True, False])
def test_reusing_device_memory_too_early_gives_wrong_values(recorded):
    side, consumer = torch.cuda.Stream(), torch.cuda.current_stream()
    with torch.cuda.stream(side):
        made = torch.arange(8, device="cuda")
    consumer.wait_stream(side)
    if recorded:
        made.record_stream(consumer)
    doubled = made * 2
    del made
    assert (doubled.tolist() == list(range(0, 16, 2))) == recorded


def test_a_kernel_cannot_use_freed_memory(standin):
    out = ints(8)
    dangling = out.contents
    del out
    launch("int *out", "*out = 0;", dangling)
    assert "of a freed allocation" in only_fault(standin)


def test_tensors_of_the_host_and_of_the_device_do_not_mix():
    with pytest.raises(RuntimeError, match="same device"):
        ints(2) + torch.ones(2)
    with pytest.raises(TypeError, match="cuda"):
        ints(2).numpy()


WAITS = {
    "a value": lambda values: values[0].item(),
    "a download": lambda values: values.cpu(),
    "an upload": lambda values: torch.ones(()).to("cuda"),
    "a tensor from a list": lambda values: torch.tensor([1], device="cuda"),
    "a shape that depends on values": lambda values: values.nonzero(),
    "indices on the host": lambda values: values[torch.arange(2)],
    "a mask": lambda values: values.index_put((values > 1,), values[0]),
    "a stream": lambda values: torch.cuda.current_stream().synchronize(),
}


@pytest.mark.parametrize("name", WAITS)
def test_torchs_debug_mode_makes_a_wait_an_error(name):
    with never_waiting("cuda"):
        values = torch.arange(4, device="cuda")
        values = values[values] * 2
        with pytest.raises(RuntimeError, match="synchronizing"):
            WAITS[name](values)
    WAITS[name](values)


def test_an_idle_gpu_does_nothing_and_sends_back_zeros(standin, monkeypatch):
    out = torch.ones(8, dtype=torch.int32, device="cuda")
    with monkeypatch.context() as patch:
        patch.setattr(standin, "idle", True)
        launch("int *out", "out[i] = i;", out, threads=8)
        assert out.tolist() == [0] * 8
    assert (standin.launches, out.tolist()) == (["test"], [1] * 8)
