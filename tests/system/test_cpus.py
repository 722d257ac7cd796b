"""The default thread count, and what it rests on."""

import os
import subprocess
import sys

import pytest

from pyfastio import _native
from pyfastio._cli import diagnosis
from pyfastio._system import cgroups, cpus

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has control groups")


@pytest.fixture(autouse=True)
def no_launcher(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("LOCAL_", "SLURM_", "OMPI_")):
            monkeypatch.delenv(name)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Lays out /proc and a mounted hierarchy, of which `root` is the visible part."""

    def lay_out(version, files, root="/"):
        membership, kind = {
            1: ("4:cpuset:/other\n3:cpu,memory:/pod/job\n0::/", "cgroup cgroup rw,cpu,memory"),
            2: ("0::/pod/job", "cgroup2 cgroup2 rw"),
        }[version]
        mount = f"30 20 0:25 {root} {tmp_path}/the\\040groups rw shared:4 - {kind}"
        contents = {f"the groups/{name}": text for name, text in files.items()}
        contents["self/cgroup"] = membership
        contents["self/mountinfo"] = f"20 1 8:1 / / rw - ext4 /dev/sda1 rw\n{mount}"
        contents["meminfo"] = "MemTotal: 90 kB\nMemAvailable:   8 kB\nSwapFree: 2 kB"
        for name, text in contents.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        monkeypatch.setattr(cgroups, "PROC", tmp_path)

    return lay_out


@linux_only
@pytest.mark.parametrize(
    ("version", "files", "root", "expected"),
    [
        (2, {"pod/job/cpu.max": "max 100000"}, "/", 64),
        (2, {"pod/job/cpu.max": "250000 100000"}, "/", 3),
        (2, {"pod/job/cpu.max": "800000 100000", "pod/cpu.max": "200000 50000"}, "/", 4),
        (2, {"cpu.max": "10000 100000"}, "/pod/job", 1),
        (2, {"cpu.max": "10000 100000"}, "/elsewhere", 64),
        (2, {"cpu.max": "9900000 100000"}, "/", 64),
        (1, {"pod/cpu.cfs_quota_us": -1, "pod/cpu.cfs_period_us": 100000}, "/", 64),
        (1, {"cpu.cfs_quota_us": 600000, "cpu.cfs_period_us": 100000}, "/pod", 6),
    ],
)
def test_quotas_limit_the_cpus(machine, monkeypatch, version, files, root, expected):
    machine(version, files, root)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(64)))
    assert cpus.usable_cpus() == expected


@linux_only
@pytest.mark.parametrize(
    ("version", "files", "expected"),
    [
        (2, {"max": "max", "current": 900}, 10240),
        (2, {"max": 1000, "current": 900, "stat": "anon 5\ninactive_file 300"}, 400),
        (1, {"limit_in_bytes": 1000, "usage_in_bytes": 900, "stat": "total_active_file 50"}, 150),
    ],
)
def test_cache_counts_as_available_memory(machine, version, files, expected):
    machine(version, {f"pod/memory.{name}": text for name, text in files.items()})
    assert cgroups.available_memory() == expected


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no affinity")
def test_affinity_limits_the_threads():
    program = """if True:
        import psutil
        from pyfastio._system import cpus
        psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:1])
        print(cpus.default_threads())
    """
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"1"


SRUN = "SLURM_STEP_TASKS_PER_NODE=4(x2),3 SLURM_LOCALID=2"


@pytest.mark.parametrize(
    ("variables", "rank", "threads"),
    [
        ("", 0, 24),
        ("LOCAL_RANK=3 LOCAL_WORLD_SIZE=4", 3, 6),
        ("LOCAL_RANK=3 LOCAL_WORLD_SIZE=32", 3, 1),
        ("LOCAL_RANK=x LOCAL_WORLD_SIZE=0", 0, 24),
        ("OMPI_COMM_WORLD_LOCAL_RANK=1 OMPI_COMM_WORLD_LOCAL_SIZE=2", 1, 12),
        (f"{SRUN} SLURM_NODEID=1", 2, 6),
        (f"{SRUN} SLURM_NODEID=2", 2, 8),
        (f"{SRUN} SLURM_CPUS_ON_NODE=96", 2, 24),  # srun has already given each its share
        (f"{SRUN} LOCAL_RANK=1 LOCAL_WORLD_SIZE=2", 1, 12),
        ("SLURM_TASKS_PER_NODE=8 SLURM_LOCALID=0", 0, 24),  # a batch script, without srun
        ("SLURM_NTASKS_PER_NODE=8 SLURM_LOCALID=0 SLURM_STEP_ID=4294967290", 0, 24),  # salloc
        ("SLURM_STEP_TASKS_PER_NODE=8 SLURM_LOCALID=0 SLURM_PTY_PORT=4040", 0, 24),  # srun --pty
        ("SLURM_NTASKS_PER_NODE=8 SLURM_LOCALID=0 SLURM_STEP_ID=0 SLURM_NODEID=3", 0, 3),
        ("MPI_LOCALRANKID=2 MPI_LOCALNRANKS=3 SLURM_STEP_TASKS_PER_NODE=1", 2, 8),
        ("MV2_COMM_WORLD_LOCAL_RANK=1 MV2_COMM_WORLD_LOCAL_SIZE=6", 1, 4),
        (f"{SRUN} LOCAL_RANK=2 WORLD_SIZE=11", 2, 6),  # a script has set them for torch
        ("LOCAL_RANK=1 WORLD_SIZE=4 NODE_RANK=0", 1, 6),  # Lightning
        ("LOCAL_RANK=1 WORLD_SIZE=4 SLURM_STEP_TASKS_PER_NODE=1", 1, 6),
        ("LOCAL_RANK=1 WORLD_SIZE=8 NODE_RANK=1", 1, 6),
        ("LOCAL_RANK=1 WORLD_SIZE=16 NODE_RANK=2 RANK=5", 1, 12),
        ("WORLD_SIZE=3 RANK=2 MASTER_ADDR=localhost", 2, 8),
        ("WORLD_SIZE=8 RANK=5 MASTER_ADDR=trainer-0", 0, 24),  # one container for each rank
    ],
)
def test_local_ranks_share_the_cpus(monkeypatch, variables, rank, threads):
    monkeypatch.setattr(cpus, "usable_cpus", lambda: 24)
    monkeypatch.setattr(cpus, "cpu_quota", lambda: None)
    monkeypatch.delitem(sys.modules, "torch", raising=False)  # whose GPUs would count
    for name in ("MASTER_ADDR", "NODE_RANK"):
        monkeypatch.delenv(name, raising=False)
    for setting in variables.split():
        monkeypatch.setenv(*setting.split("="))
    assert (cpus.local_ranks().rank, cpus.default_threads()) == (rank, threads)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_cpus_that_the_launcher_has_dealt_out_are_not_divided_again():
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    program = """if True:
        import os
        from pyfastio._system import cpus, linux
        print(cpus.local_ranks().cpus)
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(cpus.local_ranks().cpus)
        cpus.cpu_quota = linux.cpu_quota = lambda: None
        os.sched_getaffinity = lambda process: set(range(8 if process == os.getpid() else 32))
        print(cpus.default_threads())
        os.environ["MPI_LOCALNRANKS"] = "16"  # Four ranks share each socket.
        print(cpus.default_threads())
    """
    variables = {**os.environ, "MPI_LOCALNRANKS": "4", "MPI_LOCALRANKID": "1"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=variables, text=True)
    assert printed.split() == ["None", str(len(os.sched_getaffinity(0))), "8", "2"]


def test_the_doctor_reports_the_machine():
    rows = {line[:16].strip(): line[16:].strip() for line in diagnosis.report().splitlines()}
    assert rows["numpy"] == sys.modules["numpy"].__version__
    assert rows["SIMD"].startswith(_native.SIMD_NAMES[_native.simd_level()])
    assert 1 <= int(rows["usable CPUs"].split()[0]) <= os.cpu_count()
    assert int(rows["NUMA nodes"].split()[0]) >= 1
    assert rows["shared memory"] == "works"
