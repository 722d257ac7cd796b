"""win-64: the DLL built with MinGW, then every test on Windows CPython, under Wine."""

import os
import subprocess
from pathlib import Path

from . import same_batches, tools, wine_suite
from .job import Job
from .tools import windows_path

DEBIAN_PACKAGES = ["wine", "wine64", "gcc-mingw-w64-x86-64-win32"]
PYTHON = "3.13"  # on 3.12, spawned processes die under Wine
TORCH = ["torch==2.14.1", "torchvision==0.29.1"]  # known to load under Wine
# Under another name, dill would not take these for installed, and `datasets` would fail.
WHEELS = "site-packages"
# Wine 8 aborts in CopyFile2. Without it, shutil copies as it does elsewhere.
WITHOUT_COPYFILE2 = "import _winapi; vars(_winapi).pop('CopyFile2', None)"


def download(job: Job) -> None:
    tools.conda_packages(
        job, job.folder / "python", "win-64", [f"python={PYTHON}", *tools.LIBRARIES]
    )
    # The installer writes the folder's path into this binary, which breaks if the path is long.
    (job.folder / "python" / "DLLs" / "_tkinter.pyd").unlink(missing_ok=True)
    packages = [*tools.requirements("test"), *TORCH]
    # They bring Rust extensions, which need bcryptprimitives.dll, and this Wine lacks it.
    packages = [name for name in packages if name not in ("kornia", "accelerate")]
    tools.wheels(job, job.folder / WHEELS, packages, "x86_64-pc-windows-msvc", PYTHON)


def check(job: Job) -> None:
    prefix = job.folder / "python"
    build = tools.build(
        job,
        prefix / "Library",
        CMAKE_SYSTEM_NAME="Windows",
        CMAKE_SYSTEM_PROCESSOR="AMD64",
        CMAKE_C_COMPILER="x86_64-w64-mingw32-gcc-win32",
        CMAKE_CROSSCOMPILING_EMULATOR="wine",
    )
    job.run("cmake", "--install", build)
    folders = [job.folder / WHEELS, *tools.SOURCES]
    startup = "\n".join([*map(windows_path, folders), WITHOUT_COPYFILE2, ""])
    (prefix / "Lib" / "site-packages" / "fastio.pth").write_text(startup, encoding="utf-8")

    variables = wine_variables(job)
    python = ["wine", str(prefix / "python.exe")]
    try:
        tools.cached(job.folder / "wine", "win10", lambda: create_wine_prefix(job))
        tools.run_c_tests(job, build, variables)
        same_batches.check(job, python, variables, windows_path)
        wine_suite.run(job, python, variables)
    finally:
        # Ends the programs of this prefix alone. Not job.run, which an interrupt has disabled.
        subprocess.run(["wineserver", "--kill"], env={**os.environ, **variables}, check=False)


def wine_variables(job: Job) -> dict[str, str]:
    prefix = job.folder / "python"
    variables = {
        "WINEPREFIX": str(job.folder / "wine"),
        "WINEDEBUG": "-all",
        "WINEPATH": ";".join(map(windows_path, [prefix, prefix / "Library" / "bin"])),
        # Wine's WMI and C runtime lack what Python and numpy call; its debugger would wait.
        # Its mount manager, asked for a volume's serial number, doubles the cost of every stat.
        "WINEDLLOVERRIDES": "wbemprox=d;winedbg.exe=d;mountmgr.sys=d;ucrtbase=n,b",
        "KMP_AFFINITY": "disabled",  # torch's OpenMP asks what Wine cannot answer
        "LC_ALL": "C.UTF-8",  # or Wine cannot store file names beyond ASCII
        "PYTHONPATH": "",
        "FASTIO_BENCH_DALI": "",  # Linux programs, which tests would start
        "FASTIO_TEST_FFCV": "",
        "NUMBA_CACHE_DIR": windows_path(job.folder / "numba"),
    }
    if data := os.environ.get("FASTIO_TEST_DATA"):
        variables["FASTIO_TEST_DATA"] = windows_path(Path(data).resolve())
    return variables


def create_wine_prefix(job: Job) -> None:
    variables = {**wine_variables(job), "WINEDLLOVERRIDES": "mscoree=d;mshtml=d"}
    job.run("wineboot", "--init", variables=variables)
    job.run("wine", "winecfg", "-v", "win10", variables=variables)
    job.run("wineserver", "--wait", variables=variables)  # until the registry is written
