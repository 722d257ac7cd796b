"""The `fastio` command. Each subcommand's module has `add_arguments` and `run`."""

import argparse
import contextlib
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from .._base.errors import FastioError, describe_exception
from .._sources.options import UnknownOptionError
from .._version import __version__
from . import bench, doctor, index, info, pack, preview, unpack, verify
from .source import refusal
from .terminal import ClosedPipe, complain, show_warning

_COMMANDS = (pack, unpack, index, info, verify, preview, bench, doctor)
# As a shell reports death by SIGINT and SIGPIPE.
_INTERRUPTED, _PIPE_CLOSED = 130, 141
# Job schedulers send one, and a terminal that closes the other. Windows has only the first.
_ENDING_SIGNALS = [known for known in signal.Signals if known.name in ("SIGTERM", "SIGHUP")]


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


def _exit(number: int, frame: object) -> None:
    # These signals often come in pairs, and the second must not cut the cleaning up short.
    if not isinstance(sys.exception(), SystemExit):
        sys.exit(128 + number)


@contextlib.contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """By default they would leave unfinished files behind."""
    with contextlib.ExitStack() as restore:
        for number in _ENDING_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # as it is under nohup
                restore.callback(signal.signal, number, signal.signal(number, _exit))
        yield


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        with _exiting_on_signals(), warnings.catch_warnings():
            warnings.showwarning = show_warning
            return int(options.run(options))
    except KeyboardInterrupt:
        return _INTERRUPTED
    except ClosedPipe:
        return _PIPE_CLOSED
    except UnknownOptionError as error:
        complain(refusal(error))
    except FastioError as error:
        complain(str(error))
    except (OSError, MemoryError, ImportError) as error:
        complain(describe_exception(error))
    return 1
