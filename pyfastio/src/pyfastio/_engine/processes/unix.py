"""Starting and ending workers on Linux and macOS."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence


def spawn(
    command: Sequence[str], descriptors: Sequence[int], environment: Mapping[str, str]
) -> subprocess.Popen[bytes]:
    """Run `command` with a token for each descriptor appended, which `adopt` turns back."""
    return subprocess.Popen(
        [*command, *map(str, descriptors)],
        stdin=subprocess.DEVNULL,
        pass_fds=descriptors,
        env=environment,
    )


def adopt(token: str) -> int:
    os.set_inheritable(int(token), False)
    return int(token)


def exit_with_parent(parent: int) -> None:
    """The pipe's closing is not enough, since a fork of the parent holds it open."""

    def watch() -> None:
        while True:
            time.sleep(0.5)
            if os.getppid() != parent:
                os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with status {code}"
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    return f"was killed by {name}" + (", often for lack of memory" if name == "SIGKILL" else "")
