"""Wine 10, unpacked from Debian 13's packages so that it runs on an older system too."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from . import debian, tools
from .job import CACHE, Job

RELEASE = "trixie"
PACKAGES = ["wine64", "libwine", "libc6", "libunwind8", "libz-mingw-w64"]
FOLDER = CACHE / "wine"
PROGRAM = FOLDER / "usr" / "lib" / "wine" / "wine64"
SERVER = PROGRAM.with_name("wineserver")
# The server then crashes at once if a test provokes the fault that wine_fault.py shows.
POISONED_MEMORY = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165"}
ZLIB = FOLDER / "usr" / "x86_64-w64-mingw32" / "lib"  # Wine's user32.dll needs zlib1.dll.
# With Wine's own C++ runtime, each exception that torch throws writes to memory that it has freed.
_MICROSOFTS_RUNTIME = "ucrtbase,vcruntime140,vcruntime140_1,msvcp140=n,b"


def download(job: Job) -> None:
    tools.cached(FOLDER, (RELEASE, PACKAGES), lambda: _unpack(job))


def _unpack(job: Job) -> None:
    job.say("downloading Wine")
    debian.unpack_from_release(job, RELEASE, PACKAGES, FOLDER)
    libraries = FOLDER / "usr" / "lib" / "x86_64-linux-gnu"
    # Debian's script of this name would start the system's own server.
    PROGRAM.with_name("wineserver64").replace(SERVER)
    # The server looks for its character tables one folder deeper, and then in the system's Wine.
    (FOLDER / "usr" / "share" / "wine" / "wine").symlink_to(".")
    # The two programs need the C library that was unpacked with them.
    tools.program(job, CACHE / "patchelf", "patchelf")
    options = ["--set-interpreter", str(libraries / "ld-linux-x86-64.so.2")]
    options += ["--force-rpath", "--set-rpath", str(libraries)]
    job.run(CACHE / "patchelf" / "bin" / "patchelf", *options, PROGRAM, SERVER)


@contextmanager
def running(job: Job, search_path: Sequence[Path]) -> Iterator[dict[str, str]]:
    """Gives the variables with which `PROGRAM` runs in the job's own Windows, and then ends it.

    `search_path` is Windows' PATH. One of its folders must hold Microsoft's ucrtbase.dll, as
    conda's Python does, unless the program's own folder does.
    """
    variables = {
        "WINEPREFIX": str(job.folder / "windows"),
        "WINEDEBUG": "-all",
        "WINEPATH": ";".join(map(tools.windows_path, [*search_path, ZLIB])),
        # Wine's WMI and C runtime lack what Python and numpy call; its debugger would wait.
        # Its mount manager, asked for a volume's serial number, doubles the cost of every stat.
        "WINEDLLOVERRIDES": "wbemprox=d;winedbg.exe=d;mountmgr.sys=d;" + _MICROSOFTS_RUNTIME,
        "KMP_AFFINITY": "disabled",  # torch's OpenMP asks what Wine cannot answer.
        "LC_ALL": "C.UTF-8",  # Otherwise Wine cannot store file names beyond ASCII.
        "PYTHONPATH": "",
    }
    try:
        tools.cached(Path(variables["WINEPREFIX"]), RELEASE, lambda: _set_up(job, variables))
        # A server that stays spares each program the start of Wine's services.
        job.run(SERVER, "--persistent", variables={**variables, **POISONED_MEMORY})
        job.run(PROGRAM, "wineboot", variables=variables)
        yield variables
    finally:
        # This ends the programs of this prefix alone. An interrupt has disabled job.run.
        subprocess.run([SERVER, "--kill"], env={**os.environ, **variables}, check=False)


def _set_up(job: Job, variables: dict[str, str]) -> None:
    variables = {**variables, "WINEDLLOVERRIDES": "mscoree=d;mshtml=d"}
    job.run(PROGRAM, "wineboot", "--init", variables=variables)
    job.run(SERVER, "--wait", variables=variables)  # The registry is written as the server ends.
    # Or cmd.exe could not start in a test that sets its own PATH.
    shutil.copy(ZLIB / "zlib1.dll", Path(variables["WINEPREFIX"], "drive_c/windows/system32"))
