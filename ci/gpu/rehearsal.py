"""Running the bundle as a GPU's machine would, so that it works on the day that one is at hand."""

from __future__ import annotations

import os
from pathlib import Path

from environment import Environment
from shell import run, scratch_folder, step

from . import bundle, standin

# With what these need, that machine has nothing but NVIDIA's packages.
MACHINES_PACKAGES = ["torch", "torchvision", "numba"]


def rehearse(environment: Environment) -> None:
    """Write a bundle and run its tests, in a bare Python whose GPU is the stand-in."""
    ask = "import sysconfig; print(sysconfig.get_python_version())"
    version = environment.run("python", "-c", ask, quiet=True).strip()
    with scratch_folder() as scratch:
        folder, machine = scratch / "bundle", scratch / "machine"
        bundle.write(environment, version, folder)
        with step("Rehearsing the bundle on the stand-in for CUDA"):
            environment.run("python", "-m", "venv", "--without-pip", machine, quiet=True)
            site = machine / "lib" / f"python{version}" / "site-packages"
            lender = Path(__file__).with_name("lend_packages.py")
            environment.run("python", lender, site, *MACHINES_PACKAGES, quiet=True)
            (site / "sitecustomize.py").write_text("import standin\n\nstandin.install()\n", "utf-8")
            variables = {**environment.variables, **standin.variables(environment)}
            search = [standin.FOLDER, folder / "tests" / "gpu"]
            variables["PYTHONPATH"] = os.pathsep.join(map(str, search))
            variables.pop("FASTIO_TEST_DATA")  # The bundle has its own.
            # The test that is left out is slow on the stand-in, and needs no package of its own.
            tests = ["--only", "tests", "-k", "not while_the_gpu_lags"]
            command: list[str | Path] = [machine / "bin" / "python", folder / "run.py", *tests]
            run(command, variables=variables, cwd=scratch)
