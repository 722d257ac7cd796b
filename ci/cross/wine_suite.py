"""Running the suite under Wine, which now and then crashes or freezes a process."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from shell import JobError

from . import journal, tools
from .job import BreakdownError, Job

RUNS = 3
START_SECONDS = 500
TEST_SECONDS = 200
# A test that hangs is failed by its timeout. Only a process that cannot even do that is silent.
SILENT_SECONDS = TEST_SECONDS + 20


def run(job: Job, python: Sequence[str], variables: dict[str, str]) -> None:
    """After a breakdown the tests that are left run anew. See "Wine" in docs/platforms.md."""
    log = job.folder / "journal.txt"
    log.write_text("")
    workers = (os.cpu_count() or 1) + 1  # each often waits for Wine's server
    options = [f"--numprocesses={workers}", "--maxprocesses=8", "-p", "no:cacheprovider"]
    options += ["-p", "ci.cross.journal", f"--journal={tools.windows_path(log)}"]
    options += ["--max-worker-restart=0"]  # a replacement would collect fewer tests
    options += [f"--timeout={TEST_SECONDS}", "-q", "--tb=short", "--durations=15"]
    command = [*python, "-m", "pytest", *options]

    job.say("running the suite")
    for runs_left in reversed(range(RUNS)):
        start = time.time()
        watch = partial(_breakdown, log, start)
        try:
            job.say(
                tools.summary(job.run(*command, variables=variables, timeout=1900, watch=watch))
            )
            return
        except BreakdownError as error:
            frozen = {entry.worker for entry in journal.silent_workers(log, start, SILENT_SECONDS)}
            _end_programs(variables["WINEPREFIX"])
            failures = journal.failures(log, start)
            story = "\n".join([str(error), *(f"{f.test} failed:\n{f.failure}" for f in failures)])
            # A frozen worker's heap may have been corrupt for a while, so its failures run again.
            if not runs_left or any(failure.worker not in frozen for failure in failures):
                raise JobError(story) from None
            job.say(f"{story}\nrunning the tests that are left")


def _breakdown(log: Path, start: float, output: str) -> str:
    if "wineserver crashed" in output:
        return "lost Wine's server"
    if log.stat().st_mtime <= start < time.time() - START_SECONDS:
        return "froze before its first test"
    return "; ".join(
        f"froze after the {entry.stage} of {entry.test}"
        for entry in journal.silent_workers(log, start, SILENT_SECONDS)
    )


def _end_programs(wine_prefix: str) -> None:
    """Frozen, or without their server, the programs of this prefix would wait for ever."""
    programs = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("WINEPREFIX") == wine_prefix:
                process.kill()
                programs.append(process)
    psutil.wait_procs(programs, timeout=10)
