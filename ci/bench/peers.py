"""The interpreter that runs each library. Peers' dependencies conflict, so each has its own."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from environment import Environment, create_venv, install_conda, require_conda_tool
from gpu import standin
from shell import ROOT, JobError, step

from .trials import RELEASE

MODULES = {
    "dali": "nvidia.dali",
    **{name: name for name in ("torch", "torchvision", "ffcv", "datasets", "webdataset")},
    **{name: name for name in ("timm", "transformers")},
}
FFCV_NEEDS = [
    *("python=3.11", "pip", "setuptools", "cxx-compiler", "pkg-config", "libjpeg-turbo"),
    *("libopencv=4", "py-opencv=4", "numba", "pytorch-cpu", "torchvision", "pillow", "psutil"),
]


def set_up() -> None:
    if sys.platform != "linux":
        raise JobError("DALI and FFCV can be set up on Linux only")
    with step("Installing DALI"):
        dali = create_venv(ROOT / ".env" / "dali")
        dali.run("python", "-m", "pip", "install", "-q", "nvidia-dali-cuda120==2.4.*", "numpy")
    with step("Installing FFCV"):
        ffcv = install_conda(require_conda_tool("FFCV"), ROOT / ".env" / "ffcv", FFCV_NEEDS)
        search = {"PKG_CONFIG_PATH": str(ffcv.prefix / "lib" / "pkgconfig")}
        ffcv.run("python", "-m", "pip", "install", "-q", "ffcv==1.0.2", variables=search)


@dataclass(frozen=True)
class Interpreter:
    path: str = sys.executable
    variables: Mapping[str, str] = field(default_factory=dict)

    def with_variables(self, more: Mapping[str, str]) -> "Interpreter":
        return Interpreter(self.path, {**self.variables, **more})

    def environment(self) -> dict[str, str]:
        """The variables of its process. Another Python is not given our search path."""
        ours = os.environ.get("PYTHONPATH") if self.path == sys.executable else None
        search = [self.variables.get("PYTHONPATH"), str(ROOT / "ci"), ours]
        variables = {**os.environ, **self.variables}
        # An installed peer has its bytecode, so a checkout must not compile at every start.
        variables.pop("PYTHONDONTWRITEBYTECODE", None)
        return {**variables, "PYTHONPATH": os.pathsep.join(filter(None, search))}


class Interpreters:
    def __init__(self, chosen: dict[str, str]) -> None:
        if unknown := chosen.keys() - MODULES.keys():
            raise JobError(f"no peer is called {min(unknown)}; the peers are {', '.join(MODULES)}")
        self._found = {library: _of_peer(library, chosen.get(library)) for library in MODULES}
        # These are slow to find, so that waits until a row needs one.
        self._finders: dict[str, Callable[[], Interpreter | None]] = {
            "fastio": Interpreter,
            "fastio_in_place": Interpreter,
            "fastio_mixtures": Interpreter,
            "fastio_orders": Interpreter,
            "fastio_targets": Interpreter,
            "fastio_timm": Interpreter,
            "torchvision_targets": lambda: self.find("torchvision"),
            "fastio_tokens": lambda: Interpreter() if _has(sys.executable, "torch") else None,
            "nanogpt": lambda: self.find("torch"),
            "numpy": Interpreter,
            "soundfile": Interpreter,
            "bare": lambda: None if sys.platform == "win32" else Interpreter(),  # it calls pread
            "fastio_release": _with_release,
            "fastio_standin": _with_standin,
            "fastio_cuda": lambda: _if_it_sees_a_gpu(Interpreter()),
            "torchvision_cuda": lambda: _if_it_sees_a_gpu(self.find("torchvision")),
        }

    def find(self, library: str) -> Interpreter | None:
        """The interpreter that has the library, or None if the library is absent."""
        if library not in self._found:
            try:
                self._found[library] = self._finders[library]()
            except JobError as error:
                print(f"{library} is absent: {error}", flush=True)
                self._found[library] = None
        return self._found[library]


def _of_peer(library: str, chosen: str | None) -> Interpreter | None:
    module = MODULES[library]
    python = chosen or os.environ.get(f"FASTIO_BENCH_{library.upper()}")
    if python and not _has(python, module):
        raise JobError(f"{python} is not a Python that has {module}")
    usual = [str(ROOT / ".env" / library / "bin" / "python"), sys.executable]
    python = python or next((each for each in usual if _has(each, module)), None)
    return Interpreter(python) if python else None


def _this_environment() -> Environment:
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    return Environment(Path(sys.prefix), {**os.environ, "PATH": path})


def _with_release() -> Interpreter:
    # It is linked with this environment's libjpeg-turbo, so each environment has its own.
    folder = ROOT / ".env" / f"releases-{Path(sys.prefix).name}" / f"fastio-{RELEASE}"
    if not folder.exists():
        partial = folder.with_suffix(".tmp")
        shutil.rmtree(partial, ignore_errors=True)
        install = ["-m", "pip", "install", "--no-deps", f"--target={partial}"]
        source = f"git+{ROOT.as_uri()}@{RELEASE}"
        search = {"CMAKE_PREFIX_PATH": sys.prefix}
        with step(f"Installing release {RELEASE} into {folder}"):
            _this_environment().run("python", *install, source, variables=search, quiet=True)
        partial.rename(folder)
    return Interpreter(variables={"PYTHONPATH": str(folder)})


def _with_standin() -> Interpreter:
    return Interpreter(variables=standin.variables(_this_environment()))


def _if_it_sees_a_gpu(python: Interpreter | None) -> Interpreter | None:
    probe = "import torch; assert torch.cuda.is_available()"
    return python if python and sys.platform == "linux" and _runs(python.path, probe) else None


def _has(python: str, module: str) -> bool:
    return _runs(python, f"import importlib.util as u; assert u.find_spec({module!r})")


def _runs(python: str, probe: str) -> bool:
    if not shutil.which(python):
        return False
    return subprocess.run([python, "-c", probe], capture_output=True).returncode == 0
