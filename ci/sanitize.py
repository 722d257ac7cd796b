"""Run the C tests under ASan and UBSan, and the one that has threads under TSan.

The first run also tests the AVX-512 kernels through SIMDe, so that they are checked on a CPU that
lacks them. Needs clang with its runtime libraries and SIMDe (Debian: clang, libclang-rt-dev and
libsimde-dev), and CMake, Ninja, libjpeg-turbo, libdeflate, libwebp and xxHash from this Python's
environment or from the system.
"""

from __future__ import annotations

import os
import platform
import shutil
import sys

from shell import BUILD, JobError, run, step


def check(sanitizers: str, optimisation: str, test: str | None = None) -> None:
    clang = shutil.which("clang")
    if not clang:
        raise JobError("there is no clang: sudo apt-get install clang libclang-rt-dev")
    folder = BUILD / "sanitize" / sanitizers.replace(",", "-")
    settings = {
        "CMAKE_C_COMPILER": clang,
        "CMAKE_BUILD_TYPE": "Debug",
        "CMAKE_C_FLAGS_DEBUG": f"{optimisation} -gline-tables-only",
        "CMAKE_C_FLAGS": f"-fsanitize={sanitizers} -fno-sanitize-recover=all",
        "CMAKE_PREFIX_PATH": sys.prefix,
        "FASTIO_TESTS": "ON",
        "FASTIO_EMULATED_TESTS": "OFF" if test else "ON",
    }
    # conda's compiler packages set these for their own gcc.
    variables = {k: v for k, v in os.environ.items() if k not in ("CFLAGS", "CPPFLAGS", "LDFLAGS")}
    options = [f"-D{name}={value}" for name, value in settings.items()]
    with step(f"Building with -fsanitize={sanitizers}"):
        configure = ["cmake", "-S", "libfastio", "-B", str(folder), "-G", "Ninja", *options]
        run(configure, variables=variables, quiet=True)
        run(["cmake", "--build", folder, "--target", f"test_{test}" if test else "all"], quiet=True)
    command = ["ctest", "--test-dir", str(folder), "--output-on-failure", "--no-tests=error"]
    command += ["--timeout", "300", "--parallel", str(os.cpu_count() or 1)]
    with step("Testing"):
        run([*_fixed_addresses(), *command, *(["-R", test] if test else [])])


def _fixed_addresses() -> list[str]:
    """Before clang 18, the sanitizers crash at random where Linux spreads addresses widely."""
    prefix = ["setarch", platform.machine(), "--addr-no-randomize"]
    try:
        run([*prefix, "true"], quiet=True)
    except (OSError, JobError):
        return []
    return prefix


if __name__ == "__main__":
    try:
        check("address,undefined", "-O1")
        check("thread", "-O0", "threads")  # one short test does not repay optimising
    except JobError as error:
        sys.exit(str(error))
