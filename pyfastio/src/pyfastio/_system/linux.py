"""What Linux does in its own way. unix.py has what it shares with macOS."""

import ctypes
import math
import os
import sys
from pathlib import Path

import numpy as np

from .._native import lib, pointer
from .cgroups import available_memory as available_memory
from .cgroups import cpu_quota as cpu_quota
from .cgroups import memory_limit as memory_limit

assert sys.platform != "win32" and sys.platform != "darwin"

NAMES_IGNORE_CASE = False  # On the system's usual file systems.
PCI_DEVICES = Path("/sys/bus/pci/devices")


def usable_cpus() -> int:
    """The CPUs that affinity and any container's quota leave to this process."""
    # Not 0, which would ask about a thread that may be bound.
    allowed = len(os.sched_getaffinity(os.getpid()))
    return min(allowed, math.ceil(cpu_quota() or allowed))


def _started_with(process: int, name: str) -> bool:
    try:
        return f"\0{name}=".encode() in b"\0" + Path(f"/proc/{process}/environ").read_bytes()
    except OSError:  # Another user's process, or one outside the container, is not of this job.
        return False


def launchers_cpus(mark: str) -> int | None:
    """The launcher's CPUs, if it gave this rank fewer. It is the first ancestor without `mark`."""
    process = os.getpid()
    try:
        while _started_with(process, mark):
            status = Path(f"/proc/{process}/stat").read_bytes()
            process = int(status.rpartition(b")")[2].split()[1])
        theirs = os.sched_getaffinity(process)
    except OSError:
        return None
    return len(theirs) if theirs > os.sched_getaffinity(os.getpid()) else None


def gpu_node(device_index: int) -> int | None:
    """The NUMA node that a CUDA device is attached to, if the system says."""
    address = pci_address(device_index)
    if address is None:
        return None
    try:
        node = int((PCI_DEVICES / address / "numa_node").read_text())
    except (OSError, ValueError):
        return None
    return node if node >= 0 else None


def pci_address(device_index: int) -> str | None:
    """Asks the driver, which alone knows how CUDA has numbered and hidden the devices."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    device, address = ctypes.c_int(), ctypes.create_string_buffer(32)
    failed = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), device_index)
        or driver.cuDeviceGetPCIBusId(address, len(address), device)
    )
    return None if failed else address.value.decode().lower()


def use_huge_pages(memory: np.ndarray) -> None:
    """Make scattered reads of shared memory cheaper, for as long as the system has such pages."""
    step = 64 << 20  # between steps, Ctrl-C is noticed
    for start in range(0, len(memory), step):
        part = memory[start : start + step]
        if not lib.fastio_linux_use_huge_pages(pointer(part), len(part)):
            break


def mapped_files() -> list[tuple[int, int, str]]:
    """The address, inode and present path of each mapping, in order, if the system lists them."""
    try:
        with open("/proc/self/maps", "rb") as listing:
            rows = [line.rstrip(b"\n").split(maxsplit=5) for line in listing]
    except OSError:
        return []
    return [(int(r[0].split(b"-")[0], 16), int(r[4]), os.fsdecode(b"".join(r[5:]))) for r in rows]


def cache_folder() -> str:
    """Where this user's files go that can be made again. It may start with `~`, and not exist."""
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "fastio")


def sync_file(descriptor: int) -> None:
    """Wait until what was written would survive a power cut."""
    os.fsync(descriptor)
