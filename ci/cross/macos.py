"""osx-arm64: compiled and linked with zig, which rejects what macOS lacks. Nothing is run."""

from shell import JobError

from . import tools, zig
from .job import Job

DEBIAN_PACKAGES: list[str] = []
# A 64-bit Mach-O file for arm64.
MACH_O_ARM64 = bytes.fromhex("cffaedfe0c000001")


def download(job: Job) -> None:
    tools.conda_packages(job, job.folder / "libraries", "osx-arm64", tools.LIBRARIES)
    zig.download(job)


def check(job: Job) -> None:
    build = tools.build(job, job.folder / "libraries", **zig.for_macos(job))
    if not (build / "libfastio.dylib").read_bytes().startswith(MACH_O_ARM64):
        raise JobError("libfastio.dylib is not a library for macOS on arm64")
    job.say("libfastio.dylib and its C tests compile and link")
