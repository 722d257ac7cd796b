"""Running the suite under Wine, once, with the heap of every process checked."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from shell import JobError

from . import tools
from .job import Job

HEAP_CHECK = Path(__file__).with_name("heap_check.py")
HEAP_VARIABLES = {"WINEDEBUG": "-all,warn+heap,err+heap"}
HEAP_ERROR = ":err:heap:"
PLANTED = {
    "an overrun": "c.memset(block + size, 1, 1); free(block)",
    "a write after free": "free(block); c.memset(block + 64, 1, 1)",
}
PLANTING = """
import ctypes as c
runtime, size = c.CDLL("ucrtbase"), 1000
runtime.malloc.restype, free = c.c_void_p, runtime.free
free.argtypes = [c.c_void_p]
block = runtime.malloc(size)
"""


def install_heap_check(site_packages: Path) -> None:
    shutil.copy(HEAP_CHECK, site_packages)
    (site_packages / "heap_check.pth").write_text(f"import {HEAP_CHECK.stem}\n", encoding="utf-8")


def run(job: Job, python: Sequence[str], variables: Mapping[str, str]) -> None:
    variables = {**variables, **HEAP_VARIABLES}
    _prove_heap_check(job, python, variables)
    workers = (os.cpu_count() or 1) + 1  # Each of them often waits for Wine's server.
    options = [f"--numprocesses={workers}", "--maxprocesses=8", "--max-worker-restart=0"]
    options += ["-p", "no:cacheprovider", "-p", HEAP_CHECK.stem]
    options += ["--verbose", "--tb=short", "--durations=15"]  # The log shows where a run stopped.
    job.say("running the suite")
    output = job.run(*python, "-m", "pytest", *options, variables=variables, timeout=2100)
    # Wine's messages come here even from a child process whose output a test has discarded.
    if damage := [line for line in output.splitlines() if HEAP_ERROR in line]:
        raise JobError("\n".join([*damage[:20], f"a heap was damaged; see {job.log}"]))
    job.say(tools.summary(output))


def _prove_heap_check(job: Job, python: Sequence[str], variables: Mapping[str, str]) -> None:
    """Damage must be seen even in a child process that nobody listens to."""
    parent = "import subprocess as s, sys; s.run([sys.executable, *sys.argv[1:]], stderr=s.PIPE)"
    for name, fault in PLANTED.items():
        output = job.run(*python, "-c", parent, "-c", PLANTING + fault, variables=variables)
        if HEAP_ERROR not in output:
            raise JobError(f"the check of the heap missed {name} that was planted")
    job.say(f"the check of the heap catches {' and '.join(PLANTED)}")
