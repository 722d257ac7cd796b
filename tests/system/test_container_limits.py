"""Real limits, which only a throwaway machine lets us set: `ci/run.py cross numa` boots one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import pyfastio as fio
from pyfastio._system import cpus

pytestmark = pytest.mark.skipif(
    not os.environ.get("FASTIO_TEST_GUEST"), reason="changes control groups, so needs the guest"
)
GROUPS = Path("/sys/fs/cgroup")


@pytest.fixture
def container(request):
    """The parent of the group that this process is in."""
    (GROUPS / "cgroup.subtree_control").write_text("+cpu +memory +cpuset")
    inner = GROUPS / request.node.name / "inner"
    inner.mkdir(parents=True)
    (inner / "cgroup.procs").write_text(str(os.getpid()))
    yield inner.parent
    (GROUPS / "cgroup.procs").write_text(str(os.getpid()))


def test_a_cpu_quota_limits_the_threads(container):
    assert cpus.default_threads() == 4
    (container / "cpu.max").write_text("250000 100000")
    assert cpus.default_threads() == 3


def test_a_memory_limit_is_an_error_and_not_a_kill(container):
    (container / "memory.max").write_text(str(64 << 20))
    with pytest.raises(MemoryError, match="bytes of memory are available"):
        fio.SharedArray(100 << 20, "u1")
    shared = fio.SharedArray(32 << 20, "u1")  # and twice the size of /dev/shm
    shared.array[::4096] = 1
    assert shared.array[::4096].all()


def test_a_small_dev_shm_is_an_error_and_not_sigbus(monkeypatch):
    monkeypatch.setenv("FASTIO_SHARED_MEMORY", "posix")
    with pytest.raises(MemoryError, match="No space left"):
        fio.SharedArray(32 << 20, "u1")
    assert os.listdir("/dev/shm") == []


def test_a_node_outside_the_container_is_an_error(container):
    (container / "cpuset.cpus").write_text("0-1")
    (container / "cpuset.mems").write_text("0")
    with pytest.raises(ValueError, match="node 1 has no memory that this process may use"):
        fio.numa.move(fio.numa.empty(1, "u1"), 1)
    program = "import pyfastio; pyfastio.numa.bind(1)"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "node 1 has no CPU that this process may use" in result.stderr


def test_a_container_that_forbids_the_numa_calls_is_one_node():
    program = """if True:
        import ctypes, struct

        # A seccomp filter like Docker's: EPERM for mbind, set_mempolicy and get_mempolicy.
        load, at_least, above, give = 0x20, 0x35, 0x25, 0x06
        steps = [(load, 0, 0, 0), (at_least, 0, 2, 237), (above, 1, 0, 239)]
        steps += [(give, 0, 0, 0x00050001), (give, 0, 0, 0x7FFF0000)]
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
        seccomp_filter = struct.pack("HP", len(steps), ctypes.addressof(code))
        assert ctypes.CDLL(None).prctl(22, 2, seccomp_filter) == 0  # PR_SET_SECCOMP

        from pyfastio import numa

        array = numa.empty(10, "u1", node=0)
        numa.bind(0)
        numa.move(array, 0)
        print(numa.available(), numa.node_count(), numa.current_node(), numa.node_of(array))
    """
    assert subprocess.check_output([sys.executable, "-c", program]) == b"False 1 0 0\n"
