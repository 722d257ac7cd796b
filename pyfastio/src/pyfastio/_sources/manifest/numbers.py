"""Numbers as text, with a decimal point or a decimal comma."""

import re
from collections.abc import Iterable, Sequence

from .text import LineError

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
    """Whether it is safe to take as one without being told to."""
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
    name: str, cells: Sequence[str], lines: Sequence[int], elsewhere: set[str], delimiter: str
) -> str:
    """A column's. `elsewhere` holds the marks that the file's columns of numbers show."""
    distinct = dict.fromkeys(cells)
    shown = marks_shown(distinct)
    if len(shown) == 2:
        first, second = shown.values()
        raise LineError(
            lines[cells.index(second)],
            f"column {name!r} has {second!r} here, but {first!r} on line "
            f"{lines[cells.index(first)]}; use one decimal mark, or declare the column as Text",
        )
    if len(marks := set(shown) or elsewhere) == 1:
        return min(marks)
    # Where the delimiter is a semicolon, a point is as likely to group thousands.
    doubtful = ",." if delimiter == ";" else ","
    for text in distinct:
        if any(mark in text for mark in doubtful) and is_number(text):
            raise LineError(
                lines[cells.index(text)],
                f"{text!r} in column {name!r} is {parse(text, '.')} with a decimal point, and "
                f"{parse(text, ',')} with a decimal comma; pass decimal='.' or decimal=','",
            )
    return "."
