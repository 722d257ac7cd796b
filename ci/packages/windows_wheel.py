"""The wheel for Windows, built on Linux with zig and tried under Wine.

Usage: python -m packages.windows_wheel SDIST
"""

import shutil
import sys
from pathlib import Path

from cross import tools, wine, zig
from cross.job import Job
from cross.tools import windows_path
from shell import JobError, scratch_folder, step

from . import wheels

PYTHON = "3.13"
# zig links parts of these into every DLL. Each has its licence's name and text.
RUNTIMES = {
    "mingw-w64": ("ZPL-2.1", zig.LIBRARY / "libc" / "mingw" / "COPYING"),
    "zig": ("MIT", zig.LIBRARY.parent / "LICENSE"),
}


def build(job: Job, sdist: Path) -> Path:
    zig.download(job)
    libraries = wheels.fetch_libraries("win-64")
    for name, (licence, text) in RUNTIMES.items():
        folder = libraries / "licences" / name
        folder.mkdir()
        shutil.copy(text, folder)
        about = f"Package: the runtime of {name}, from zig\nLicence: {licence}\n"
        (folder / "ABOUT.txt").write_text(about, encoding="utf-8")
    settings = {f"cmake.define.{name}": value for name, value in zig.for_windows(job).items()}
    return wheels.build(sdist, libraries, {**settings, "wheel.tags": "py3-none-win_amd64"})


def check(job: Job, wheel: Path) -> None:
    """On a Python that has none of the wheel's libraries, and with nothing on PATH."""
    prefix, dependencies = job.folder / "python", job.folder / "site-packages"
    wine.download(job)
    tools.conda_packages(job, prefix, "win-64", [f"python={PYTHON}", "pip"])
    needs = [*tools.requirements(), "dllist"]
    tools.wheels(job, dependencies, needs, "x86_64-pc-windows-msvc", PYTHON)
    startup = prefix / "Lib" / "site-packages" / "dependencies.pth"
    startup.write_text(windows_path(dependencies) + "\n", encoding="utf-8")
    python = [wine.PROGRAM, prefix / "python.exe"]
    install = ["-m", "pip", "install", "--no-index", "--no-deps", "--force-reinstall"]
    with wine.running(job, []) as variables, scratch_folder() as scratch:
        job.run(*python, *install, "--no-compile", windows_path(wheel), variables=variables)
        job.say(job.run(*python, windows_path(wheels.WHEEL_JOB), variables=variables, cwd=scratch))


def main(sdist: Path) -> None:
    job = Job("windows-wheel")
    with step("Building the wheel for Windows"):
        wheel = build(job, sdist)
    with step(f"Installing {wheel.name} under Wine"):
        check(job, wheel)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except JobError as error:
        sys.exit(str(error))
