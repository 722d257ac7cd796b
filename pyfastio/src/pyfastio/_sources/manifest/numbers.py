"""Numbers as text, with a decimal point or a decimal comma."""

import re
from collections.abc import Callable, Iterable, Sequence

from ..._system.text_file import LineError
from .table import RawColumn

_GAPS = "'’ \u00a0\u202f\u2009"
_SIGN = "[-+\u2212]?"
_SPECIAL = re.compile(r"[-+]?(?:nan|inf|infinity)", re.IGNORECASE)


def _notation(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}([{grouping}{_GAPS}])[0-9]{{3}}(?:\1[0-9]{{3}})*"
    fraction = rf"[{mark}][0-9]"
    return re.compile(rf"{_SIGN}(?:(?:{whole})(?:{fraction}*)?|{fraction}+)(?:[eE][-+]?[0-9]+)?")


_NOTATIONS = {".": _notation(".", ","), ",": _notation(",", ".")}
_PLAIN = {
    mark: str.maketrans({"\u2212": "-", **dict.fromkeys(other + _GAPS), mark: "."})
    for mark, other in (".,", ",.")
}
_NARROW = {code + 0xFEE0: code for code in b"+-.0123456789"}
_SIMPLE = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(\.[0-9]+)?")
_INTEGER = re.compile(r"[-+]?[0-9]{1,30}")
# Codes that a number would not give back: 007, or 2E5.
_CODE = re.compile(r"[-+]?0[0-9].*|[0-9]+[eE][0-9]+|[-+]?[0-9]{19,}")


def _narrow(text: str) -> str:
    """East Asian keyboards type full-width digits."""
    return text if text.isascii() else text.translate(_NARROW)


def is_special(text: str) -> bool:
    return _SPECIAL.fullmatch(text) is not None


def parse(text: str, mark: str) -> int | float | None:
    if (simple := _SIMPLE.fullmatch(text)) and (mark == "." or not simple[1]):
        return float(text) if simple[1] else int(text)
    text = _narrow(text)
    if _NOTATIONS[mark].fullmatch(text):
        plain = text.translate(_PLAIN[mark])
        return int(plain) if _INTEGER.fullmatch(plain) else float(plain)
    return float(text) if is_special(text) else None


def is_number(text: str) -> bool:
    """Whether it is safe to take for a number without being told to."""
    if _SIMPLE.fullmatch(text):
        return True
    text = _narrow(text)
    written = _NOTATIONS["."].fullmatch(text) or _NOTATIONS[","].fullmatch(text)
    return bool(written) and not _CODE.fullmatch(text)


def marks_shown(texts: Iterable[str]) -> dict[str, str]:
    """Each decimal mark that some number can only be read with, and that number."""
    shown: dict[str, str] = {}
    for text in texts:
        if "," in text or ("." in text and "." not in shown):
            fitting = [mark for mark, notation in _NOTATIONS.items() if notation.fullmatch(text)]
            if len(fitting) == 1:
                shown.setdefault(fitting[0], text)
    return shown


def decimal_mark(
    name: str,
    cells: RawColumn,
    lines: Sequence[int],
    elsewhere: Callable[[], set[str]],
    delimiter: str | None,
) -> str:
    """The mark that a column is written with. `elsewhere` gives those that the whole file shows."""
    if not any("." in text or "," in text for text in cells.texts()):
        return "."
    shown = marks_shown(cells.texts())
    if len(shown) == 2:
        first, second = shown.values()
        raise LineError(
            lines[cells.row_of(second)],
            f"column {name!r} has {second!r} here, but {first!r} on line "
            f"{lines[cells.row_of(first)]}; use one decimal mark, or declare the column as Text",
        )
    if len(marks := set(shown) or elsewhere()) == 1:
        return min(marks)
    # Where the delimiter is a semicolon, a point is as likely to group thousands.
    doubtful = ",." if delimiter == ";" else ","
    for text in cells.texts():
        if any(mark in text for mark in doubtful) and is_number(text):
            raise LineError(
                lines[cells.row_of(text)],
                f"{text!r} in column {name!r} is {parse(text, '.')} with a decimal point, and "
                f"{parse(text, ',')} with a decimal comma; pass decimal='.' or decimal=','",
            )
    return "."


def fits(value: object, whole: bool) -> bool:
    """Whether it is a number that an int64 holds exactly or, unless `whole`, any float."""
    if isinstance(value, int):
        return -(2**63) <= value < 2**63
    return isinstance(value, float) and (not whole or (value.is_integer() and abs(value) <= 2**53))
