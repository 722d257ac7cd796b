"""win-64: the DLL built against UCRT, then every test on Windows CPython, under Wine."""

import os
from pathlib import Path

from . import same_batches, tools, wine, wine_suite, zig
from .job import Job
from .tools import windows_path

DEBIAN_PACKAGES: list[str] = []
PYTHON = "3.13"  # on 3.12, spawned processes die under Wine
TORCH = ["torch==2.14.1", "torchvision==0.29.1"]  # known to load under Wine
# Under another name, dill would not take these for installed, and `datasets` would fail.
WHEELS = "site-packages"


def download(job: Job) -> None:
    wine.download(job)
    zig.download(job)
    tools.conda_packages(
        job, job.folder / "python", "win-64", [f"python={PYTHON}", *tools.LIBRARIES]
    )
    # The installer writes the folder's path into this binary, which breaks if the path is long.
    (job.folder / "python" / "DLLs" / "_tkinter.pyd").unlink(missing_ok=True)
    # Lightning would import transformers in every process, and tests here pin the features' bytes.
    # timm and JAX serve only as references, and in examples that need gloo.
    left_out = ("transformers", "timm", "jax")
    packages = [each for each in tools.requirements("test") if not each.startswith(left_out)]
    packages += TORCH
    tools.wheels(job, job.folder / WHEELS, packages, "x86_64-pc-windows-msvc", PYTHON)


def check(job: Job) -> None:
    prefix = job.folder / "python"
    settings = {**zig.for_windows(job), "CMAKE_CROSSCOMPILING_EMULATOR": wine.PROGRAM}
    build = tools.build(job, prefix / "Library", **settings)
    job.run("cmake", "--install", build)
    folders = [job.folder / WHEELS, *tools.SOURCES]
    startup = "\n".join([*map(windows_path, folders), ""])
    site_packages = prefix / "Lib" / "site-packages"
    (site_packages / "fastio.pth").write_text(startup, encoding="utf-8")
    wine_suite.install_heap_check(site_packages)

    python = [str(wine.PROGRAM), str(prefix / "python.exe")]
    with wine.running(job, [prefix, prefix / "Library" / "bin"]) as variables:
        variables.update(_variables_for_tests(job))
        tools.run_c_tests(job, build, variables)
        same_batches.check(job, python, variables, windows_path)
        wine_suite.run(job, python, variables)


def _variables_for_tests(job: Job) -> dict[str, str]:
    variables = {
        "FASTIO_BENCH_DALI": "",  # These name Linux programs, which tests would start.
        "FASTIO_TEST_FFCV": "",
        "NUMBA_CACHE_DIR": windows_path(job.folder / "numba"),
    }
    if data := os.environ.get("FASTIO_TEST_DATA"):
        variables["FASTIO_TEST_DATA"] = windows_path(Path(data).resolve())
    return variables
