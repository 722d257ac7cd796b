"""Starting and ending workers on Windows. unix.py describes the functions."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence

assert sys.platform == "win32"

import msvcrt  # noqa: E402


def spawn(
    command: Sequence[str], descriptors: Sequence[int], environment: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    handles = [msvcrt.get_osfhandle(descriptor) for descriptor in descriptors]
    for handle in handles:
        os.set_handle_inheritable(handle, True)
    try:
        return subprocess.Popen(
            [*command, *map(str, handles)],
            stdin=subprocess.DEVNULL,
            startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles}),
            creationflags=subprocess.CREATE_NEW_PROCESS_GROUP,  # Ctrl-C is the parent's business
            env=environment,
        )
    finally:
        for handle in handles:
            os.set_handle_inheritable(handle, False)


def adopt(token: str) -> int:
    return msvcrt.open_osfhandle(int(token), os.O_NOINHERIT)


def exit_with_parent(parent: int) -> None:
    """Nothing to do: no other process holds the parent's end of the pipe."""


def describe_exit(code: int) -> str:
    return f"exited with status {code if code < 256 else hex(code)}"
