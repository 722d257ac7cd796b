"""The logic of ci/run.py, on whichever system runs the suite. Nothing is downloaded."""

import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from places import ROOT

CI = ROOT / "ci"
WINDOWS = sys.platform == "win32"


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(CI)
    return importlib.import_module


def python(code, *arguments, **variables):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    variables = {**os.environ, "PYTHONPATH": str(CI), **variables}
    return subprocess.Popen([sys.executable, "-c", code, *arguments], env=variables, **pipes)


def write_script(folder, name, on_unix, on_windows):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / (f"{name}.bat" if WINDOWS else name)
    path.write_text(f"@{on_windows}\n" if WINDOWS else f"#!/bin/sh\n{on_unix}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["packages", "rpm"], 2, "the parts of packages are"),
        (["install"], 2, "one of the arguments name --wheel is required"),
        (["install", "train", "--wheel"], 2, "not allowed with argument"),
        (["install", "--wheel", "--python", "3.11"], 2, "takes no --python"),
        (["install", "train", "--python", "3.9"], 2, "'3.9' is not 3.11 or later"),
        (["packages", "--python", "banana"], 2, "'banana' is not 3.11 or later"),
        (["install", "train"], 1, "error: install needs micromamba, mamba or conda"),
    ],
)
def test_it_runs_from_any_folder_on_the_standard_library_alone(tmp_path, words, status, message):
    variables = {**os.environ, "FASTIO_INSTALLER": "venv"}
    command = [sys.executable, "-S", CI / "run.py", *words]
    result = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert result.returncode == status and message in result.stderr, result.stderr


def test_it_starts_without_the_module_that_pythons_before_3_11_lack():
    code = "import sys; sys.modules['tomllib'] = None; import run; run.parse(['--help'])"
    printed, errors = python(code).communicate()
    assert b"install" in printed, errors


HOLDER = """
import lock, sys
print("waiting", flush=True)
with lock.locked(sys.argv[1]):
    print("holding", flush=True)
    sys.stdin.read()
"""


def test_the_lock_is_waited_for_and_is_freed_by_a_kill(tmp_path):
    with python(HOLDER, tmp_path / "lock") as first:
        assert [first.stdout.readline().strip() for _ in range(2)] == [b"waiting", b"holding"]
        with python(HOLDER, tmp_path / "lock") as second:
            second.stdin.close()
            assert second.stdout.readline().strip() == b"waiting"
            with pytest.raises(subprocess.TimeoutExpired):
                second.wait(0.5)
            first.kill()
            assert (second.stdout.read().strip(), second.wait()) == (b"holding", 0)


def test_a_failure_is_shown_whatever_the_terminal_can_print():
    failing = r"import sys; sys.stdout.buffer.write(b'\xe2\x9c\x94\x81 the reason'); sys.exit(3)"
    code = "import shell, sys; shell.run([sys.executable, '-c', sys.argv[1]], quiet=True)"
    printed, errors = python(code, failing, PYTHONIOENCODING="cp1252").communicate()
    assert b"the reason" in printed and b"failed with status 3" in errors


def test_the_installer_is_found_on_path_or_through_its_shell_hook(load, tmp_path, monkeypatch):
    environment = load("environment")
    conda = write_script(tmp_path / "on path", "conda", "", "")
    hooked = write_script(tmp_path / "elsewhere", "micromamba", "", "")
    for name in ("FASTIO_INSTALLER", "MAMBA_EXE", "CONDA_EXE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(conda.parent))
    assert Path(environment.conda_tool()) == conda
    monkeypatch.setenv("MAMBA_EXE", str(hooked))
    assert Path(environment.conda_tool()) == hooked
    monkeypatch.setenv("FASTIO_INSTALLER", "mamba")
    with pytest.raises(environment.JobError, match="mamba, which is not on PATH"):
        environment.conda_tool()


def test_an_environment_runs_its_own_programs_and_can_shed_the_others(load, tmp_path):
    module, prefix = load("environment"), tmp_path / "the prefix"
    write_script(prefix / "bin", "own", 'echo "$WORD"', "echo %WORD%")
    write_script(tmp_path / "the prefix 2", "other", "echo other", "echo other")
    path = os.pathsep.join([str(tmp_path / "the prefix 2"), "", str(prefix / "bin")])
    environment = module.Environment(prefix, {**os.environ, "PATH": path})
    assert environment.run("other", quiet=True).strip() == "other"
    environment.keep_on_path(prefix)
    assert environment.run("own", quiet=True, variables={"WORD": "own"}).strip() == "own"
    with pytest.raises(module.JobError, match="other is not in"):
        environment.run("other")


def test_a_wheel_is_not_built_for_an_environment_that_has_the_conda_packages(
    load, tmp_path, monkeypatch
):
    wheels = load("packages.wheels")
    monkeypatch.setattr(wheels, "build_native", lambda: pytest.fail("it began to build"))
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    (tmp_path / "conda-meta").mkdir()
    (tmp_path / "conda-meta" / "pyfastio-0.1.0-py_7.json").touch()
    with pytest.raises(wheels.JobError, match="has fastio's conda packages"):
        wheels.install()


@pytest.mark.parametrize("folder", ["lib/python3.14t/site-packages", "Lib/site-packages"])
def test_the_conda_packages_are_not_put_over_a_copy_from_pip(load, tmp_path, folder):
    channel = load("packages.channel")
    for own in ("pyfastio", "fastio_transforms"):
        (tmp_path / folder / f"{own}-0.1.0.dist-info").mkdir(parents=True)
    channel.refuse_copy_from_pip(tmp_path)
    (tmp_path / folder / "fastio-0.1.0.dist-info").mkdir()
    with pytest.raises(channel.JobError, match="pip uninstall fastio"):
        channel.refuse_copy_from_pip(tmp_path)


def test_the_suite_gets_on_the_conda_packages_what_it_gets_in_development(load):
    channel, text = load("packages.channel"), (ROOT / "environment.yml").read_text("utf-8")
    testing = re.findall(r"- (\S+)", re.search(r"# Testing.*?\n(.*?)  #", text, re.DOTALL)[1])
    assert {*channel.SUITE_NEEDS, "pycocotools"} == {*testing, "pip"}
