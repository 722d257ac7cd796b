"""Creating environments with micromamba, mamba, conda or venv, and running commands in them."""

from __future__ import annotations

import importlib.util
import json
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lock import locked
from shell import ROOT, WINDOWS, JobError, run, step

CONDA_TOOLS = ("micromamba", "mamba", "conda")
OLDEST_PYTHON = (3, 11)
RECORD = "fastio-installed.txt"  # Written into an environment once it is complete.
LOCK = ROOT / ".env" / "lock"  # Jobs that start together take turns.


@dataclass
class Environment:
    prefix: Path
    variables: dict[str, str]

    @property
    def is_conda(self) -> bool:
        return (self.prefix / "conda-meta").is_dir()

    def find(self, program: str) -> str | None:
        return shutil.which(program, path=self.variables["PATH"])

    def keep_on_path(self, *roots: Path) -> None:
        """Drop from PATH every folder that lies under none of `roots`."""
        folders = self.variables["PATH"].split(os.pathsep)
        kept = [folder for folder in folders if any(map(Path(folder).is_relative_to, roots))]
        self.variables["PATH"] = os.pathsep.join(kept)

    def run(
        self,
        program: str,
        *arguments: str | Path,
        cwd: Path = ROOT,
        quiet: bool = False,
        variables: dict[str, str] | None = None,
    ) -> str:
        # Windows would search the parent's PATH, not the child's.
        path = self.find(program)
        if path is None:
            raise JobError(f"{program} is not in {self.prefix}; delete that folder to renew it")
        merged = {**self.variables, **(variables or {})}
        return run([path, *arguments], variables=merged, cwd=cwd, quiet=quiet)


def conda_tool() -> str | None:
    """The installer to use, or None for venv and pip. FASTIO_INSTALLER overrides the search."""
    wanted = os.environ.get("FASTIO_INSTALLER")
    if wanted == "venv":
        return None
    if wanted and wanted not in CONDA_TOOLS:
        raise JobError(f"FASTIO_INSTALLER is {wanted!r}, not {', '.join(CONDA_TOOLS)} or venv")
    # Often these tools are shell functions, and only a variable says where the program is.
    hooked = [Path(os.environ[name]) for name in ("MAMBA_EXE", "CONDA_EXE") if name in os.environ]
    for name in [wanted] if wanted else CONDA_TOOLS:
        for candidate in [name, *(str(path) for path in hooked if path.stem == name)]:
            if found := shutil.which(candidate):
                return os.path.abspath(found)  # Windows looks in the current folder first.
    if wanted:
        raise JobError(f"FASTIO_INSTALLER is {wanted}, which is not on PATH")
    return None


def require_conda_tool(purpose: str) -> str:
    tool = conda_tool()
    if tool is None:
        raise JobError(f"{purpose} needs micromamba, mamba or conda on PATH")
    return tool


@contextmanager
def conda_request(packages: Sequence[str], channels: Sequence[str] = ()) -> Iterator[list[str]]:
    """The installer's arguments for `packages`, from `channels` and conda-forge alone."""
    sources = [word for channel in (*channels, "conda-forge") for word in ("-c", channel)]
    with tempfile.TemporaryDirectory() as folder:
        # In a file, because conda.bat would read the > of a version as a redirection.
        listing = Path(folder, "packages.txt")
        listing.write_text("".join(f"{package}\n" for package in packages), encoding="utf-8")
        yield ["--override-channels", *sources, "--file", str(listing)]


def install_conda(
    tool: str, prefix: Path, packages: Sequence[str], channels: Sequence[str] = ()
) -> Environment:
    """Create a conda environment, or add to it."""
    verb = "install" if (prefix / "conda-meta").is_dir() else "create"
    with conda_request(packages, channels) as request:
        run([tool, verb, "--prefix", prefix, "--yes", "--quiet", *request], quiet=True)
    return activate_conda(tool, prefix)


def tool_environment(tool: str, name: str, packages: Sequence[str]) -> Environment:
    """The conda environment .env/`name`, which is made anew whenever `packages` change."""
    prefix, wanted = ROOT / ".env" / name, "\n".join(packages)
    prefix.parent.mkdir(exist_ok=True)
    with locked(LOCK):
        if _recorded(prefix) == wanted:
            return activate_conda(tool, prefix)
        with step(f"Installing {name} into {prefix}"):
            if prefix.exists():
                shutil.rmtree(prefix)
            environment = install_conda(tool, prefix, packages)
        (prefix / RECORD).write_text(wanted, encoding="utf-8")
        return environment


def _recorded(prefix: Path) -> str:
    record = prefix / RECORD
    return record.read_text(encoding="utf-8") if record.exists() else ""


def activate_conda(tool: str, prefix: Path) -> Environment:
    python = prefix / ("python.exe" if WINDOWS else "bin/python")
    return Environment(prefix, _isolated(_activated(tool, "--prefix", prefix, python)))


def named_prefix(tool: str, name: str) -> Path | None:
    """The folder of the conda environment `name`, if there is one."""
    listed = json.loads(run([tool, "env", "list", "--json"], quiet=True))["envs"]
    if name != "base" and all(Path(prefix).name != name for prefix in listed):
        return None
    return Path(_activated(tool, "--name", name, sys.executable)["CONDA_PREFIX"])


def _activated(tool: str, flag: str, target: str | Path, python: str | Path) -> dict[str, str]:
    """Ask the installer what activation sets: compilers need more than PATH."""
    output = run([tool, "run", flag, target, python, __file__], quiet=True)
    return dict(json.loads(next(line for line in output.splitlines() if line.startswith('{"'))))


def create_venv(prefix: Path) -> Environment:
    if sys.version_info < OLDEST_PYTHON:
        raise JobError("without micromamba, mamba or conda, run this with Python 3.11 or later")
    if importlib.util.find_spec("ensurepip") is None:
        raise JobError("this Python cannot create a venv: sudo apt-get install python3-venv")
    scripts = prefix / ("Scripts" if WINDOWS else "bin")
    if not shutil.which("pip", path=scripts):
        run([sys.executable, "-m", "venv", prefix], quiet=True)
    path = os.pathsep.join([str(scripts), os.environ.get("PATH", os.defpath)])
    return Environment(prefix, _isolated({**os.environ, "PATH": path, "VIRTUAL_ENV": str(prefix)}))


def _isolated(variables: dict[str, str]) -> dict[str, str]:
    """Drop the variables through which another copy of fastio could be imported or loaded."""
    for name in ("PYTHONPATH", "PYTHONHOME", "FASTIO_LIBRARY"):
        variables.pop(name, None)
    # Or every process that a test or a benchmark starts would compile its imports again.
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    return {**variables, "PYTHONNOUSERSITE": "1"}


def _platform_packages() -> list[str]:
    """The conda packages that only some platforms have, which environment.yml cannot express."""
    if sys.platform != "linux":
        return []
    # The bound is repeated, or the solver would take an old `datasets` to have the newest s3fs.
    storage_tests = ["seaweedfs", "nginx", "s3fs", "distributed", "datasets>=4.6"]
    return ["libnuma", *(storage_tests if platform.machine() == "x86_64" else [])]


def _add_gcsfs(environment: Environment) -> None:
    """From PyPI, because conda-forge's build would hold torch back by several releases."""
    ask = "import fsspec; print(fsspec.__version__)"
    fsspec = environment.run("python", "-c", ask, quiet=True).strip()
    environment.run("python", "-m", "pip", "install", "gcsfs", f"fsspec=={fsspec}", quiet=True)


def _pip_packages(groups: Sequence[str]) -> list[str]:
    import tomllib  # Late: an older Python may run this file, to set up a conda environment.

    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    extra = [package for group in groups for package in settings["dependency-groups"][group]]
    return [*settings["project"]["dependencies"], *extra]


def development(*groups: str, conda: bool = True) -> Environment:
    """The environment under .env/, brought up to date. A venv gets only the named groups."""
    (ROOT / ".env").mkdir(exist_ok=True)
    tool = conda_tool() if conda else None
    with locked(LOCK):
        return _update_conda(tool) if tool else _update_venv(groups)


def _update_conda(tool: str) -> Environment:
    prefix, file = ROOT / ".env" / "conda", ROOT / "environment.yml"
    record, extras = prefix / RECORD, _platform_packages()
    wanted = file.read_text(encoding="utf-8") + "\n".join(extras)
    if _recorded(prefix) == wanted:
        return activate_conda(tool, prefix)
    with step(f"Installing environment.yml into {prefix}"):
        if not record.exists():
            if prefix.exists():
                shutil.rmtree(prefix)  # An interrupted set-up left it.
            # Empty at first, because conda 26's `env create` takes nodefaults for a channel.
            channel = ["--override-channels", "-c", "conda-forge"]
            run([tool, "create", "--yes", "--prefix", prefix, *channel], quiet=True)
        run(
            [tool, "env", "update", "--quiet", "--prefix", prefix, "--file", file],
            variables={**os.environ, "MAMBA_ALWAYS_YES": "true"},  # conda refuses --yes here.
            quiet=True,
        )
        environment = (
            install_conda(tool, prefix, extras) if extras else activate_conda(tool, prefix)
        )
        if "s3fs" in extras:
            _add_gcsfs(environment)
    install_editable(environment)
    record.write_text(wanted, encoding="utf-8")
    return environment


def _update_venv(groups: Sequence[str]) -> Environment:
    environment = create_venv(ROOT / ".env" / "venv")
    record, packages = environment.prefix / RECORD, _pip_packages(["build", *groups])
    installed = set(_recorded(environment.prefix).split())
    if not installed.issuperset(packages):
        with step(f"Installing with pip into {environment.prefix}"):
            environment.run("python", "-m", "pip", "install", "--quiet", *packages)
        install_editable(environment)
        record.write_text("\n".join(sorted(installed.union(packages))), encoding="utf-8")
    return environment


def install_editable(environment: Environment) -> None:
    editable = ["--no-deps", "--no-build-isolation", "-e", "./pyfastio", "-e", "./transforms"]
    environment.run("python", "-m", "pip", "install", *editable, quiet=True)


if __name__ == "__main__":
    print(json.dumps(dict(os.environ)))
