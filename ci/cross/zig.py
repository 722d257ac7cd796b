"""zig's clang, which brings the headers and the C runtimes of other systems."""

import shlex
from pathlib import Path

from . import tools
from .job import CACHE, Job

FOLDER = CACHE / "zig"
LIBRARY = FOLDER / "ziglang" / "lib"


def download(job: Job) -> None:
    tools.program(job, FOLDER, "ziglang==0.17.*")


def for_macos(job: Job) -> dict[str, str | Path]:
    """CMake's settings for macOS on arm64."""
    return {
        "CMAKE_SYSTEM_NAME": "Darwin",
        "CMAKE_SYSTEM_PROCESSOR": "arm64",
        "CMAKE_C_COMPILER": script(job, "cc", "-target", "aarch64-macos.11.0"),
        "CMAKE_INSTALL_NAME_TOOL": "true",  # CMake insists on one, though nothing is installed.
    }


def for_windows(job: Job) -> dict[str, str | Path]:
    """CMake's settings for Windows on x86-64. The C runtime is UCRT, as it is with MSVC."""
    return {
        "CMAKE_SYSTEM_NAME": "Windows",
        "CMAKE_SYSTEM_PROCESSOR": "AMD64",
        "CMAKE_C_COMPILER": script(job, "cc", "-target", "x86_64-windows-gnu"),
        "CMAKE_RC_COMPILER": script(job, "rc"),
    }


def script(job: Job, tool: str, *options: str) -> Path:
    """One of zig's tools with some options, as a single program, which is what CMake wants."""
    cache = shlex.quote(str(CACHE / "zig-cache"))
    command = shlex.join([str(FOLDER / "ziglang" / "zig"), tool, *options])
    path = job.folder / tool
    path.write_text(
        f"#!/bin/sh\nexport ZIG_GLOBAL_CACHE_DIR={cache} ZIG_LOCAL_CACHE_DIR={cache}\n"
        f'exec {command} "$@"\n'
    )
    path.chmod(0o755)
    return path
