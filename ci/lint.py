"""The static checks. All of them run, whichever fail."""

from __future__ import annotations

from environment import Environment
from shell import BUILD, JobError


def _mypy_as_on(platform: str) -> list[str]:
    """Only the standard library differs by platform. The others would take most of the time."""
    without_libraries = ["--config-file=", "--no-site-packages", "--ignore-missing-imports"]
    without_libraries += ["--disable-error-code=import-untyped", "--disable-error-code=arg-type"]
    cache = f"--cache-dir={BUILD / 'mypy' / platform}"
    return ["mypy", f"--platform={platform}", *without_libraries, cache, "pyfastio/src/pyfastio"]


def lint(environment: Environment) -> None:
    checks = [["ruff", "check", "."], ["ruff", "format", "--check", "."], ["mypy"]]
    checks += map(_mypy_as_on, ("win32", "darwin"))
    if environment.is_conda or environment.find("actionlint"):
        checks.append(["actionlint"])
    else:
        print("The workflow is not checked: actionlint is not on PATH, and pip does not have it.")
    failed = []
    for program, *arguments in checks:
        try:
            environment.run(program, *arguments)
        except JobError:
            failed.append(" ".join([program, *arguments]))
    if failed:
        raise JobError(f"these checks failed: {'; '.join(failed)}")
