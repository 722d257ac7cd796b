"""A text file as people save it, read a block at a time."""

import codecs
import io
import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING

from .._base.errors import DataError, UsageError
from .file import File

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

BYTE_ORDER_MARK = "\ufeff"
_BLOCK_BYTES = 1 << 20
_LINE_END = re.compile(r"[\r\n]+")
_LINE = re.compile(r"[^\r\n]*+(?:\r*+\n|\r++)|[^\r\n]++")
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# Nearly any bytes are valid in these, but a table that is written in them holds zero bytes.
_WITHOUT_MARK = ["utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
# Two last bytes that may lie inside a character of UTF-8, or a surrogate pair of UTF-16.
_UNFINISHED = re.compile(rb".[\x80-\xff]|[\xd8-\xdb].", re.DOTALL)
# Nearly any bytes are valid Windows-1252 too, but western text has no byte-order mark of UTF-8,
# none of its accents, and no long run of other letters.
_NOT_WESTERN = re.compile(rb"\xef\xbb\xbf|[\xc3-\xc5][\x80-\xbf]|[\x80-\xff]{4}")
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip file; save its table as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save its table as CSV",
    b"\x1f\x8b": "compressed; decompress it",
    b"PAR1": "a Parquet file; save its table as CSV",
}
_CURE = "save it as UTF-8, or pass encoding="


class LineError(Exception):
    """A fault on one line. Whoever knows the file turns this into a DataError."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


def _pieces(source: str | bytes, size: int, offset: int = 0) -> Iterator[bytearray]:
    """`source` is a file's path or its contents."""
    if isinstance(source, bytes):
        yield from (bytearray(source[at : at + size]) for at in range(offset, len(source), size))
        return
    with File(source) as file:
        while count := file.pread_into(piece := bytearray(size), offset):
            del piece[count:]
            yield piece
            offset += count


def _sample(source: str | bytes) -> bytes:
    """The first block that is not all ASCII, or else the last, with its last character whole."""
    sample, end = bytearray(), 0
    for sample in _pieces(source, _BLOCK_BYTES):
        end += len(sample)
        if not sample.isascii():
            break
    more = _pieces(source, 64, end)
    while _UNFINISHED.fullmatch(sample[-2:]) and (piece := next(more, None)):
        sample += piece
    return bytes(sample)


def _merit(reading: "CharsetMatch") -> tuple[bool, float, bool]:
    """Paths, numbers and delimiters are ASCII, so the right reading has the largest share of it."""
    text = str(reading)
    plain = len(text.encode("ascii", "ignore")) - 4 * text.count("\0")  # but NUL is never text
    return reading.bom, plain / max(len(text), 1), reading.encoding == "utf_8"


def _detected_encoding(sample: bytes) -> str:
    from charset_normalizer import from_bytes

    # The library's own ranking is made for prose. It takes some short tables in UTF-8 for
    # Windows-1252 or UTF-16, so it is asked for every valid reading, however messy.
    readings = from_bytes(
        sample,
        cp_isolation=_ENCODINGS + _WITHOUT_MARK * (b"\0" in sample),
        threshold=math.inf,
        language_threshold=math.inf,
        preemptive_behaviour=False,
    )
    return max(readings, key=_merit).encoding if readings else "utf_8"


def _stated_encoding(encoding: str, start: bytes) -> str:
    try:
        mark = "".encode(encoding)
    except LookupError:
        raise UsageError(f"encoding {encoding!r} is not one that Python knows") from None
    name = codecs.lookup(encoding).name
    # In blocks, Python decodes these only after a byte-order mark.
    if name in ("utf-16", "utf-32") and not start.startswith((mark, mark[::-1])):
        return f"{name}-le"
    return encoding


def _with_line_feeds(text: str) -> str:
    if "\r\r" in text:  # as Python's csv module writes a file in text mode on Windows
        text = re.sub(r"(?<!\r)\r+\n", "\n", text)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _lines(block: str) -> Iterator[str]:
    if "\r\r\n" not in block:
        return io.StringIO(block, newline="")
    return iter(_LINE.findall(block))


def lines_of(blocks: Iterable[str]) -> Iterator[str]:
    """Each line with its end as it is written, from blocks of whole lines."""
    return chain.from_iterable(map(_lines, blocks))


class TextFile:
    """Reading raises LineError. If the `contents` are given, `path` is only for messages."""

    def __init__(self, path: str, encoding: str | None, contents: bytes | None = None) -> None:
        self.path, self._stated = path, encoding
        self._source = source = path if contents is None else contents
        start = bytes(next(_pieces(source, 4), b""))
        for signature, what in _NOT_TEXT.items():
            if start.startswith(signature):
                raise DataError(f"cannot open {path}: it is {what}")
        self._encoding = (
            _stated_encoding(encoding, start) if encoding else _detected_encoding(_sample(source))
        )
        if self._guessed_western and any(map(_NOT_WESTERN.search, _pieces(source, _BLOCK_BYTES))):
            self._encoding = "utf_8"  # Reading then fails at the first line that is not UTF-8.

    @property
    def _guessed_western(self) -> bool:
        return not self._stated and self._encoding == "cp1252"

    def doubt(self) -> str | None:
        """What to warn of. Text in most other encodings is valid Windows-1252 too."""
        if not self._guessed_western:
            return None
        number, line = next(pair for pair in enumerate(self.lines(), 1) if not pair[1].isascii())
        return (
            f"read as Windows-1252, since on line {number} the text is not UTF-8; if "
            f"{line.strip()!r:.200} is not what that line says, {_CURE}"
        )

    def _decoded(self) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder(self._encoding)()
        held, line = "", 1
        for piece in chain(_pieces(self._source, _BLOCK_BYTES), [bytearray()]):
            try:
                text = held + decoder.decode(piece, final=not piece)
            except UnicodeDecodeError as error:
                decoder.errors, unread = "ignore", len(error.object) - error.start
                line += _with_line_feeds(held + decoder.decode(piece[:-unread])).count("\n")
                name = self._stated or self._encoding.upper().replace("_", "-")
                raise LineError(line, f"the text is not {name}; {_CURE}") from None
            # A line feed may follow in the next block, and DOS ended a file with Ctrl-Z.
            end = len(text.rstrip("\r\x1a" if piece else "\x1a"))
            text, held = text[:end], text[end:]
            if "\0" in text:
                raise LineError(
                    line + _with_line_feeds(text[: text.index("\0")]).count("\n"),
                    "it holds a NUL character, so the file is damaged or is not text",
                )
            line += _with_line_feeds(text).count("\n")
            if text:
                yield text

    def _as_written(self) -> Iterator[str]:
        blocks = self._decoded()
        first = next(blocks, "").lstrip(BYTE_ORDER_MARK)
        if first.lstrip().startswith("```"):  # copied from a page with its fence
            first = re.sub(r"(?<![^\r\n])```\w* *(?![^\r\n])", "", first + "".join(blocks))
        return chain(filter(None, [first]), blocks)

    def blocks(self) -> Iterator[str]:
        """The text, cut anywhere, with a line feed for each line's end. No block is empty."""
        return map(_with_line_feeds, self._as_written())

    def whole_lines(self) -> Iterator[str]:
        """The text as it is written, cut only between lines. A small file comes in one piece."""
        held: list[str] = []
        for block in self._as_written():
            if end := match.end() if held and (match := _LINE_END.search(block)) else 0:
                yield "".join([*held, block[:end]])
                held = []
            held.append(block[end:])
        yield "".join(held)

    def lines(self) -> Iterator[str]:
        """Each line, without the byte-order mark that starts one where files were joined."""
        return (line.lstrip(BYTE_ORDER_MARK) for line in lines_of(self.whole_lines()))
