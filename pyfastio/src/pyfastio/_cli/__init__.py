"""The `fastio` command. Each subcommand's module has `add_arguments` and `run`."""

import argparse
import contextlib
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from .._base.errors import FastioError, describe_exception
from .._version import __version__
from . import bench, doctor, info, pack, preview, unpack, verify
from .terminal import ClosedPipe, complain, show_warning

_COMMANDS = (pack, unpack, info, verify, preview, bench, doctor)
# As a shell reports death by SIGINT and SIGPIPE.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # A script that abbreviated an option would break when a similar one is added.
        super().__init__(allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        complain(f"{message} (see {self.prog} --help)")
        self.exit(2)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="fastio", description="Pack, inspect and time training data.")
    parser.add_argument("--version", action="version", version=f"fastio {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in _COMMANDS:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(run=module.run)
        module.add_arguments(command)
    return parser


@contextlib.contextmanager
def _exiting_on_sigterm() -> Iterator[None]:
    """Job schedulers send it, and by default it would leave unfinished files behind."""
    before = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        with _exiting_on_sigterm(), warnings.catch_warnings():
            warnings.showwarning = show_warning
            return int(options.run(options))
    except KeyboardInterrupt:
        return _INTERRUPTED
    except ClosedPipe:
        return _PIPE_CLOSED
    except FastioError as error:
        complain(str(error))
    except (OSError, MemoryError, ImportError) as error:
        complain(describe_exception(error))
    return 1
