"""What a source is to be opened with, before it is known which source that is."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._base.errors import UsageError
from .source import Source


class UnknownOptionError(UsageError):
    """The source that was picked does not take an option."""

    def __init__(self, option: str, reader: str) -> None:
        super().__init__(option, reader)
        self.option, self.reader = option, reader

    def __str__(self) -> str:
        return f"{self.reader} takes no `{self.option}`"


@dataclass(frozen=True)
class Options:
    """What `fio.open`, `fio.pack` or the command was given besides the source."""

    fields: Mapping[str, Any] | None = None
    scratch: str | None = None  # A folder for plain copies of compressed tars.
    extra: Mapping[str, Any] = field(default_factory=dict)  # Such as `root`, from the command.
    lenient: bool = False  # Whether a source that can skip damaged files is to do so.

    def check(self, reader: str, known: Collection[str] = ()) -> None:
        """Refuse the extra options that the `reader`, as messages call it, does not know."""
        for option in self.extra:
            if option not in known:
                raise UnknownOptionError(option, reader)

    def arguments(
        self, kind: Callable[..., Source], given: Sequence[Any], own: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The keyword arguments for a source's public class: its `own`, and the extra options."""
        known = list(inspect.signature(kind).parameters)[len(given) :]
        self.check(f"fio.{kind.__name__}", known)
        skipping = {"on_error": "skip"} if self.lenient and "on_error" in known else {}
        return {**own, **skipping, **self.extra}

    def open(self, kind: Callable[..., Source], *given: Any, **own: Any) -> Source:
        return kind(*given, **self.arguments(kind, given, own))


@dataclass(frozen=True)
class Unopened:
    """A path or a URL with extra options, which `fio.open` and `fio.pack` take in its place."""

    path: str
    extra: Mapping[str, Any]
