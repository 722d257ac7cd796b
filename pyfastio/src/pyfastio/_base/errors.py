"""The exceptions that fastio raises."""

import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

_In = TypeVar("_In")
_Out = TypeVar("_Out")


def escaped(text: str) -> str:
    """The text, with escapes for the characters that a terminal or a log would act on."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def printable(text: str, encoding: str) -> str:
    """The text, with escapes for control characters, and for whatever `encoding` lacks."""
    return escaped(text).encode(encoding, "backslashreplace").decode(encoding)


class FastioError(Exception):
    """The base of fastio's errors.

    One for a destination that exists is also a `FileExistsError`, and one for too little memory
    also a `MemoryError`. Control characters in a dataset's names and text are shown as escapes, in
    messages, warnings and reports alike.

    Example:
        try:
            fio.pack("photos/train", "train.fio")
        except fio.FastioError as error:
            print(error)
    """

    def __str__(self) -> str:
        return "\n".join(map(escaped, super().__str__().split("\n")))


class DataError(FastioError):
    """A file or sample is missing, damaged or not what its field declares.

    The message names the sample and the field. A dataset's own exception is its `__cause__`, or
    with `processes` that exception's traceback. Raise one in your own operation to mark a sample as
    bad (docs/bad-data.md).

    Example:
        try:
            fio.open("missing.fio")
        except fio.DataError as error:
            print(error)
    """

    def __str__(self) -> str:
        """One line, whatever names and text it quotes from the data."""
        return escaped(super().__str__())


class UsageError(FastioError, ValueError):
    """An argument, or a combination of them, cannot work. It is also a `ValueError`.

    Example:
        try:
            fio.Loader("train.fio", batch_size=0)
        except fio.UsageError as error:
            print(error)
    """


class ExistsError(FastioError, FileExistsError):
    """Writing would replace something that the user did not ask to replace."""


class SampleMemoryError(DataError, MemoryError):
    """Memory ran out while a sample was being read. The sample may be intact."""


class RowError(Exception):
    """One row of a chunk is bad. Whoever knows the row's sample turns this into a DataError."""

    def __init__(self, row: int, cause: str, field: str | None = None) -> None:
        super().__init__(row, cause, field)
        self.row = row
        self.cause = cause
        self.field = field


class BadValueError(RowError):
    """A RowError from code that sees a single value. `map_rows` fills in the row."""

    def __init__(self, cause: str, field: str | None = None) -> None:
        super().__init__(0, cause, field)


class UserCodeError(RowError):
    """The user's transform failed on a row, which says nothing against the sample."""


def out_of_memory(row: int, error: MemoryError, work: str = "it") -> RowError:
    """Names the row that was being worked on. Its cause keeps it from passing for a bad sample."""
    traceback.clear_frames(error.__traceback__)  # What they hold would starve other samples.
    failure = RowError(row, f"there is too little memory for {work} ({describe_exception(error)})")
    failure.__cause__ = error
    return failure


def map_rows(function: Callable[[_In], _Out], values: Iterable[_In]) -> list[_Out]:
    """Apply `function` to one value per row, blaming the row on which it fails."""
    results: list[_Out] = []
    try:
        for value in values:
            results.append(function(value))
    except RowError as error:
        error.row = len(results)
        raise
    except MemoryError as error:
        raise out_of_memory(len(results), error) from error
    return results


@contextmanager
def among_rows(rows: Any) -> Iterator[None]:
    """Renumber a RowError from work whose row `i` is the chunk's row `rows[i]`."""
    try:
        yield
    except RowError as error:
        error.row = int(rows[error.row])
        raise


class BlameField:
    """Names `field` in any RowError that passes through."""

    def __init__(self, field: str) -> None:
        self._field = field

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, RowError) and error.field is None:
            error.field = self._field


def describe_exception(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def require(valid: Any, cause: str) -> None:
    """Blame the first row for which the boolean array `valid` is false."""
    if not valid.all():
        raise RowError(int(valid.argmin()), cause)
