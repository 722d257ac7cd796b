"""Building libfastio and its binding into the source tree."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

from environment import Environment
from shell import BUILD, ROOT, WINDOWS, JobError, step

LIBRARY_NAME = {"win32": "fastio.dll", "darwin": "libfastio.dylib"}.get(
    sys.platform, "libfastio.so"
)
COMPILER_CURE = {
    "win32": "install Visual Studio 2022 or its Build Tools, with the C++ workload",
    "darwin": "xcode-select --install",
}.get(sys.platform, "sudo apt-get install build-essential, or sudo dnf install gcc")


def build_folder(environment: Environment) -> Path:
    return BUILD / f"libfastio-{environment.prefix.name}"


def build(environment: Environment) -> None:
    folder = build_folder(environment)
    with step("Building libfastio"):
        _configure(environment, folder)
        environment.run("cmake", "--build", folder, "--config", "Release")
        built = next(path for path in folder.rglob(LIBRARY_NAME))
        # A new file, not new contents: a running process may have the old one mapped.
        os.replace(
            shutil.copy(built, folder / "library.tmp"),
            ROOT / "pyfastio" / "src" / "pyfastio" / LIBRARY_NAME,
        )
        environment.run("python", "pyfastio/generate_binding.py", quiet=True)


def _configure(environment: Environment, folder: Path) -> None:
    # A user's compiler may be newer than ours, and its new warnings must not stop them.
    # The warnings of MSVC, and of clang with Apple's own SDK, have never been seen.
    strict = "ON" if os.environ.get("CI") and sys.platform == "linux" else "OFF"
    options = ["-DCMAKE_BUILD_TYPE=Release", "-DFASTIO_TESTS=ON", f"-DFASTIO_WERROR={strict}"]
    if environment.is_conda:
        libraries = environment.prefix / "Library" if WINDOWS else environment.prefix
        options.append(f"-DCMAKE_PREFIX_PATH={libraries}")
    else:
        options.append(f"-DCMAKE_PROJECT_INCLUDE={ROOT}/recipes/pip/system_packages.cmake")
    compilers = ["cl"] if WINDOWS else ["cc", "gcc", "clang"]
    has_compiler = "CC" in environment.variables or any(map(environment.find, compilers))
    if has_compiler:
        options += ["-G", "Ninja"]
    elif not WINDOWS:  # There CMake's default generator finds Visual Studio by itself.
        raise JobError(f"there is no C compiler: {COMPILER_CURE}")
    try:
        environment.run("cmake", "-S", "libfastio", "-B", folder, *options, quiet=True)
    except JobError:
        shutil.rmtree(folder, ignore_errors=True)  # CMake would remember what it did not find.
        raise JobError(
            "libfastio could not be configured, for the reason above. "
            f"If that is the compiler: {COMPILER_CURE}"
        ) from None
