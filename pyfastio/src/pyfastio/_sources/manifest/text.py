"""A manifest's bytes as text, and what its readers make of that."""

import codecs
import re
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..._base.errors import DataError, UsageError
from ..._system.file import File

# UTF-32's come first, since one of them starts as UTF-16's does.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip file; save its table as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save its table as CSV",
    b"\x1f\x8b": "compressed; decompress it",
    b"PAR1": "a Parquet file; save its table as CSV",
}


class Table(NamedTuple):
    names: list[str] | None  # None without a header
    columns: list[Sequence[Any]]
    lines: Sequence[int]  # where each row starts, from 1
    delimiter: str | None  # None for JSON, whose values have types already
    header_line: int = 1
    passed_over: Sequence[tuple[int, str]] = ()  # lines that are no samples, and what they are


class LineError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


def column_name(text: str) -> str:
    """Equal for the ways in which people spell one name."""
    return "_".join(text.replace("\u200b", "").lower().split())


def loose_name(text: str) -> str:
    return re.sub(r"[\s_-]", "", column_name(text))


def _evident_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    even, odd = data[:400:2].count(0), data[1:400:2].count(0)
    if max(even, odd) > len(data[:400]) // 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _line_of(error: UnicodeDecodeError, encoding: str) -> int:
    before = error.object[: error.start].decode(encoding, errors="replace")
    return len(re.findall(r"\r\n?|\n", before)) + 1


def _decode(data: bytes, encoding: str | None, path: str) -> str:
    chosen = encoding or _evident_encoding(data)
    try:
        return data.decode(chosen or "utf-8")
    except LookupError:
        raise UsageError(f"encoding {encoding!r} is not one that Python knows") from None
    except UnicodeDecodeError as error:
        line = _line_of(error, chosen or "utf-8")
        cause = f"the text is not {chosen or 'UTF-8'}; save it as UTF-8, or pass encoding="
    # What Excel writes in western languages: accents stand alone, where CJK comes in runs.
    western = not re.search(rb"[\x81\x8d\x8f\x90\x9d]|[\x80-\xff]{4}", data)
    if chosen or not western or re.search(rb"[\xc3-\xc5][\x80-\xbf]", data):
        raise LineError(line, cause)
    warnings.warn(f"{path}: read as Windows-1252, since on line {line} {cause}", stacklevel=5)
    return data.decode("cp1252")


def read_text(path: str, encoding: str | None) -> str:
    """With every line ending as a line feed."""
    with File(path) as file:
        data = bytearray(file.size)
        del data[file.pread_into(data, 0) :]
    for signature, what in _NOT_TEXT.items():
        if data.startswith(signature):
            raise DataError(f"cannot open {path}: it is {what}")
    text = _decode(bytes(data), encoding, path)
    # A mark also turns up where files were joined, and DOS ended a file with Ctrl-Z.
    text = re.sub(r"\r+\n|\r", "\n", text.replace("\ufeff", "").rstrip("\x1a"))
    if text.lstrip().startswith("```"):  # copied from a page with its fence
        text = re.sub(r"^```\w* *$", "", text, flags=re.MULTILINE)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise LineError(line, "it holds a NUL character, so the file is damaged or is not text")
    return text
