"""The system's packages."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from shell import JobError

from .job import Job

KEYS = "/usr/share/keyrings/debian-archive-keyring.gpg"


def check_installable(packages: Sequence[str]) -> None:
    """Fail before anything long has started."""
    if packages and not shutil.which("dpkg-query"):
        raise JobError(f"these checks need Debian, for its packages {' '.join(packages)}")
    if (missing := _missing(packages)) and os.geteuid() != 0:
        raise JobError(f"run: sudo apt-get install --no-install-recommends {' '.join(missing)}")


def install(job: Job, packages: Sequence[str]) -> None:
    if missing := _missing(packages):
        job.say(f"installing {' '.join(missing)}")
        job.run("apt-get", "update")
        options = ["--yes", "--no-install-recommends", "-o", "DPkg::Lock::Timeout=300"]
        quiet = {"DEBIAN_FRONTEND": "noninteractive"}
        job.run("apt-get", "install", *options, *missing, variables=quiet)


def download(job: Job, package: str, folder: Path, *, dependency: bool = False) -> Path:
    """Fetch a package, or the one that it stands for, without installing it."""

    def fetch() -> Path:
        name = package
        if dependency:
            listing = job.run("apt-cache", "depends", package, variables={"LC_ALL": "C"})
            name = re.findall(r"Depends: (\S+)", listing)[0]
        job.run("apt-get", "download", name, cwd=folder)
        return next(folder.glob(f"{name}_*.deb"))

    try:
        return fetch()
    except JobError:  # the lists are absent, or name a version that has been replaced
        if os.geteuid() != 0:
            raise JobError(f"cannot download {package}; run: sudo apt-get update") from None
    job.run("apt-get", "update")
    return fetch()


def unpack_from_release(job: Job, release: str, packages: Sequence[str], folder: Path) -> None:
    """Unpack packages of another Debian release, from this system's mirror, and install nothing."""
    ask = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    mirrors = [uri for uri in job.run(*ask).split() if uri.rstrip("/").endswith("/debian")]
    if not mirrors:
        raise JobError(f"apt knows no mirror of Debian, from which to get {' '.join(packages)}")
    with tempfile.TemporaryDirectory() as name:
        state = Path(name)
        (state / "lists" / "partial").mkdir(parents=True)
        (state / "sources.list").write_text(f"deb [signed-by={KEYS}] {mirrors[0]} {release} main\n")
        settings = {
            "Dir::Etc::SourceList": state / "sources.list",
            "Dir::Etc::SourceParts": "-",
            "Dir::State::Lists": state / "lists",
            "Dir::State::Status": os.devnull,
            "Dir::Cache": state,
            "Acquire::Languages": "none",
        }
        apt = ["apt-get", *(f"--option={key}={value}" for key, value in settings.items())]
        job.run(*apt, "update", "--error-on=any")
        job.run(*apt, "download", *packages, cwd=state)
        for package in state.glob("*.deb"):
            job.run("dpkg-deb", "--extract", package, folder)


def _missing(packages: Sequence[str]) -> list[str]:
    def is_installed(package: str) -> bool:
        query = ["dpkg-query", "--show", "--showformat=${Status}", package]
        return b"ok installed" in subprocess.run(query, capture_output=True).stdout

    return [package for package in packages if not is_installed(package)]
