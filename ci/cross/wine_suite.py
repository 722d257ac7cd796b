"""Running the suite under Wine, once, with the heap of every process checked."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from shell import JobError

from . import tools
from .job import Job

HEAP_CHECK = Path(__file__).with_name("heap_check.py")
PLANTING = """
import ctypes as c
runtime = c.CDLL("ucrtbase")
runtime.malloc.restype, free = c.c_void_p, runtime.free
free.argtypes = [c.c_void_p]
# Wine keeps blocks in another way once their size has become common.
rare, common = runtime.malloc(30_000), [runtime.malloc(100) for _ in range(1000)][-1]
"""
PLANTED = [
    "c.memset(rare + 30_000, 1, 1)",
    "c.memset(common + 100, 1, 1); free(common)",
    "free(rare); c.memset(rare + 64, 1, 1)",
    "free(common); c.memset(common + 64, 1, 1)",
]
# Each of these runs the code that it is given in a process that nobody listens to.
IN_A_CHILD = """
import subprocess, sys
subprocess.run([sys.executable, "-c", sys.argv[1]], stderr=subprocess.PIPE)
"""
IN_A_WORKER = """
import contextlib, os, sys, pyfastio as fio
parent = os.getpid()
class Planting:
    def __len__(self):
        return 1
    def __getitem__(self, index):
        if os.getpid() != parent:
            exec(sys.argv[1], {})
        return {"x": 1}
with contextlib.suppress(fio.FastioError):
    list(fio.Loader(Planting(), 1, processes=1))
"""


def install_heap_check(site_packages: Path) -> None:
    shutil.copy(HEAP_CHECK, site_packages)
    (site_packages / "heap_check.pth").write_text(f"import {HEAP_CHECK.stem}\n", encoding="utf-8")


def run(job: Job, python: Sequence[str], variables: Mapping[str, str]) -> None:
    _prove_heap_check(job, python, variables)
    workers = (os.cpu_count() or 1) + 1  # Each of them often waits for Wine's server.
    options = [f"--numprocesses={workers}", "--maxprocesses=8", "--max-worker-restart=0"]
    options += ["-p", "no:cacheprovider", "-p", HEAP_CHECK.stem]
    options += ["--verbose", "--tb=short", "--durations=15"]  # The log shows where a run stopped.
    job.say("running the suite")
    output, damage = _run_checked(job, [*python, "-m", "pytest", *options], variables)
    if damage:
        raise JobError("\n".join([*damage[:20], f"a heap was damaged; see {job.log}"]))
    job.say(tools.summary(output))


def _run_checked(
    job: Job, command: Sequence[str], variables: Mapping[str, str]
) -> tuple[str, list[str]]:
    """The command's output, and the damage that was found in it or in any process it started."""
    report = job.folder / "heap.txt"
    report.write_bytes(b"")
    checks = {
        "WINEDEBUG": "-all,warn+heap,err+heap",
        "FASTIO_HEAP_REPORT": tools.windows_path(report),
    }
    output = job.run(*command, variables={**variables, **checks}, timeout=2400)
    # Wine's messages arrive here even from a child whose output a test has discarded.
    messages = [line for line in output.splitlines() if ":err:heap:" in line]
    # Only heap_check.py can tell this one from a block that is being freed.
    certain = [line for line in messages if "free block overwritten" not in line]
    return output, [*report.read_text(encoding="utf-8").splitlines(), *certain]


def _prove_heap_check(job: Job, python: Sequence[str], variables: Mapping[str, str]) -> None:
    trials = [*((IN_A_CHILD, fault) for fault in PLANTED), (IN_A_WORKER, PLANTED[2])]
    for parent, fault in trials:
        _, damage = _run_checked(job, [*python, "-c", parent, PLANTING + fault], variables)
        if not damage:
            raise JobError(f"the check of the heap missed a planted fault: {fault}")
    job.say(f"the check of the heap caught {len(trials)} planted overruns and writes after free")
