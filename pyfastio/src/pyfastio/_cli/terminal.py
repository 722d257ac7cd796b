"""Output that a dataset's names cannot disturb."""

import contextlib
import errno
import os
import sys
from collections.abc import Iterable
from typing import Any, TextIO

from .._base.errors import printable


class ClosedPipe(Exception):
    """Whoever was reading the output has gone."""


def _write_line(stream: TextIO | None, text: str) -> None:
    if stream is None:  # the process was started without it
        return
    try:
        print(printable(text, stream.encoding or "utf-8"), file=stream, flush=True)
    except OSError as error:
        # Or Python would try the buffered text again at exit, and report that too.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        if error.errno in (errno.EPIPE, errno.EINVAL):  # Windows gives the second
            raise ClosedPipe from None
        raise


def say(line: str) -> None:
    _write_line(sys.stdout, line)


def say_table(rows: Iterable[tuple[str, str]]) -> None:
    rows = list(rows)
    width = min(max(len(name) for name, _ in rows), 24)
    for name, value in rows:
        say(f"{name:<{width}}  {value}".rstrip())


def complain(line: str) -> None:
    with contextlib.suppress(ClosedPipe, OSError):
        _write_line(sys.stderr, f"fastio: {line}")


def show_warning(message: Warning | str, *details: object, **named_details: object) -> None:
    complain(f"warning: {message}")


def progress_bar(action: str, total: int, wanted: bool) -> Any:
    from tqdm import tqdm

    return tqdm(total=total, desc=action, unit=" samples", disable=not wanted, leave=False)


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size_of(size: float) -> str:
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size:.0f} B"
