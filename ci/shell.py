"""Running commands, for every job."""

from __future__ import annotations

import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
WINDOWS = sys.platform == "win32"


class JobError(Exception):
    """A failure that needs its message and no traceback."""


def run(
    command: Sequence[str | Path],
    *,
    variables: Mapping[str, str] | None = None,
    cwd: Path = ROOT,
    quiet: bool = False,
) -> str:
    """Run a command. If `quiet`, its output is returned, and shown only when it fails."""
    words = [str(word) for word in command]
    if not quiet:
        print("+", _printable(shlex.join(words)), flush=True)
    result = subprocess.run(
        words, env=variables, cwd=cwd, capture_output=quiet, text=True, errors="replace"
    )
    if result.returncode:
        if quiet:
            print(_printable(result.stdout + result.stderr), flush=True)
        raise JobError(f"{shlex.join(words)} failed with status {result.returncode}")
    return result.stdout or ""


def _printable(text: str) -> str:
    """On Windows a pipe takes only the characters of one code page."""
    return text.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder outside the checkout."""
    # On Windows, MSVC's helper programs outlive a build and keep its files open.
    with tempfile.TemporaryDirectory(prefix="fastio-", ignore_cleanup_errors=True) as name:
        yield Path(name).resolve()


@contextmanager
def step(title: str) -> Iterator[None]:
    print(f"== {title}", flush=True)
    start = time.monotonic()
    yield
    print(f"== {title}: {time.monotonic() - start:.0f} s", flush=True)
