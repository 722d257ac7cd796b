"""Numbers as text, with a decimal point or a decimal comma."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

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
_LIST = re.compile(r"-?(?:0|[1-9][0-9]*)(?:, ?-?(?:0|[1-9][0-9]*))+")
# Codes that a number would not give back: 007, or 2E5.
_CODE = re.compile(r"[-+]?0[0-9].*|[0-9]+[eE][0-9]+|[-+]?[0-9]{19,}")


def _narrow(text: str) -> str:
    """East Asian keyboards type full-width digits, and quotes may keep a number's padding."""
    return (text if text.isascii() else text.translate(_NARROW)).strip()


def is_special(text: str) -> bool:
    return _SPECIAL.fullmatch(text.strip()) is not None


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
            fitting = [mark for mark, form in _NOTATIONS.items() if form.fullmatch(text.strip())]
            if len(fitting) == 1:
                shown.setdefault(fitting[0], text)
    return shown


def is_list(text: str) -> bool:
    """Whether it reads as whole numbers with commas between them."""
    return "," in text and _LIST.fullmatch(text.strip()) is not None


def doubtful_commas(cells: RawColumn, any_fraction: bool) -> str | None:
    """A cell of a column of numbers whose comma may divide two, as in `2,10`.

    Without `any_fraction`, only a last zero that the column's format does not explain is doubted.
    That of `2,0` is explained, since it is how Python and pandas write a whole number.
    """

    def with_commas() -> Iterator[str]:
        return (text.strip() for text in cells.texts() if "," in text)

    if not all(map(is_list, with_commas())):
        return None  # such as 0,05 or 1.234,5
    if any_fraction:
        return marks_shown(with_commas()).get(",")
    if len({len(text.partition(",")[2].strip()) for text in cells.texts()}) == 1:
        return None
    padded = (text for text in with_commas() if re.search(r"\d0\Z", text))
    return marks_shown(padded).get(",")


def rising_pair(cells: RawColumn) -> str | None:
    """A cell such as `2,11`, if the column is like sorted classes: lone ones, and rising pairs."""
    pairs = (text.strip() for text in cells.texts() if "," in text)
    first, lengths = None, set()
    for text in pairs:
        low, _, high = text.partition(",")
        if not (is_list(text) and low.isdecimal() and high.isdecimal() and int(low) < int(high)):
            return None
        first = first or text
        lengths.add(len(high))
    return first if len(lengths) > 1 and any(map(str.isdecimal, cells.texts())) else None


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
