"""linux-aarch64, under qemu: the C tests, and the loader with NEON and without."""

from shell import JobError

from . import same_batches, tools
from .job import Job

DEBIAN_PACKAGES = ["gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross", "qemu-user"]
PYTHON = "3.12"
QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]


def download(job: Job) -> None:
    packages = [f"python={PYTHON}", *tools.LIBRARIES]
    tools.conda_packages(job, job.folder / "python", "linux-aarch64", packages)
    packages = ["cffi", "numpy", "pillow", "tqdm"]
    tools.wheels(job, job.folder / "wheels", packages, "aarch64-manylinux_2_28", PYTHON)


def check(job: Job) -> None:
    prefix = job.folder / "python"
    build = tools.build(
        job,
        prefix,
        CMAKE_SYSTEM_NAME="Linux",
        CMAKE_SYSTEM_PROCESSOR="aarch64",
        CMAKE_C_COMPILER="aarch64-linux-gnu-gcc",
        CMAKE_CROSSCOMPILING_EMULATOR=";".join(QEMU),
        FASTIO_LIBNUMA="OFF",  # so that this kind of build is run somewhere
    )
    tools.run_c_tests(job, build, {})

    python = [*QEMU, str(prefix / "bin" / f"python{PYTHON}")]
    variables = {
        "PYTHONPATH": ":".join(map(str, [job.folder / "wheels", *tools.SOURCES])),
        "FASTIO_LIBRARY": str(build / "libfastio.so"),
    }
    for wanted, expected in [("", "neon"), ("scalar", "scalar")]:
        used = same_batches.check(job, python, {**variables, "FASTIO_SIMD": wanted})
        if used != expected:
            raise JobError(f"the {used} kernels ran, not the {expected} ones")
