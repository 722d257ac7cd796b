"""Only the platform files ask which operating system this is."""

import ast

import pytest

from places import ROOT

PLATFORM_FILES = {
    "_base/platform.py",
    *(f"_system/{name}.py" for name in ("platform", "unix", "linux", "macos", "win")),
    *(f"_engine/processes/{name}.py" for name in ("system", "win")),
}
QUESTIONS = {"sys.platform", "os.name", "os.uname", "platform.system"}
# Whether one of these modules has a name depends on the system.
SYSTEM_MODULES = {"os", "signal", "errno", "stat", "mmap", "select", "socket", "time", "ctypes"}
ONE_FAMILY_ONLY = {"fcntl", "resource", "msvcrt", "winreg", "_winapi"}


def asks(node):
    if isinstance(node, ast.Attribute):
        return isinstance(node.value, ast.Name) and f"{node.value.id}.{node.attr}" in QUESTIONS
    if isinstance(node, ast.Import):
        return any(alias.name in ONE_FAMILY_ONLY for alias in node.names)
    if isinstance(node, ast.ImportFrom) and not node.level:
        names = {f"{node.module}.{alias.name}" for alias in node.names}
        return node.module in ONE_FAMILY_ONLY or bool(names & QUESTIONS)
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("hasattr", "getattr"):
        return getattr(node.args[0], "id", "") in SYSTEM_MODULES
    return False


def asks_anywhere(source):
    return any(map(asks, ast.walk(ast.parse(source))))


@pytest.mark.parametrize(
    "source", ["from sys import platform", "os.name", "import fcntl", "hasattr(os, 'fork')"]
)
def test_each_way_of_asking_is_noticed(source):
    assert asks_anywhere(source)


def test_no_other_file_asks():
    asking = {
        path.relative_to(source).as_posix().removeprefix("pyfastio/")
        for source in ROOT.glob("*/src")
        for path in source.rglob("*.py")
        if asks_anywhere(path.read_bytes())
    }
    assert asking == PLATFORM_FILES
