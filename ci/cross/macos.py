"""osx-arm64: compiled and linked with zig, which rejects what macOS lacks. Nothing is run."""

import shlex

from shell import JobError

from . import tools
from .job import Job

DEBIAN_PACKAGES: list[str] = []
# A 64-bit Mach-O file for arm64.
MACH_O_ARM64 = bytes.fromhex("cffaedfe0c000001")


def download(job: Job) -> None:
    tools.conda_packages(job, job.folder / "libraries", "osx-arm64", tools.LIBRARIES)
    tools.program(job, job.folder / "zig", "ziglang==0.17.*")


def check(job: Job) -> None:
    zig = shlex.quote(str(job.folder / "zig" / "ziglang" / "zig"))
    cache = shlex.quote(str(job.folder / "zig-cache"))
    compiler = job.folder / "cc"
    compiler.write_text(
        f"#!/bin/sh\nexport ZIG_GLOBAL_CACHE_DIR={cache} ZIG_LOCAL_CACHE_DIR={cache}\n"
        f'exec {zig} cc -target aarch64-macos.11.0 "$@"\n'
    )
    compiler.chmod(0o755)
    build = tools.build(
        job,
        job.folder / "libraries",
        CMAKE_SYSTEM_NAME="Darwin",
        CMAKE_SYSTEM_PROCESSOR="arm64",
        CMAKE_C_COMPILER=compiler,
        CMAKE_INSTALL_NAME_TOOL="true",  # CMake insists on one, though nothing is installed
    )
    if not (build / "libfastio.dylib").read_bytes().startswith(MACH_O_ARM64):
        raise JobError("libfastio.dylib is not a library for macOS on arm64")
    job.say("libfastio.dylib and its C tests compile and link")
