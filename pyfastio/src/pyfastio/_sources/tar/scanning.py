"""Walking through a tar file: ustar, GNU, pax and V7."""

import posixpath
import re
import zlib
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from ..._base import limits
from ..._native import lib, pointer
from ..._storage.sidecar import DamagedFileError
from ..._storage.volume import Readable
from ..._system.listing import is_clutter

BLOCK = 512
MAX_MEMBER_SIZE = 4 << 30
_MAX_PADDING = 16 << 20  # tar pads to its record size, which is 10 KiB by default.
_WINDOW = 1 << 20  # It stays in the processor's cache between the read and the checksum.
_ZEROS = bytes(BLOCK)
_FILES, _SPARSE_FILE, _FOLDERS = b"0\x007", ord("S"), b"5D"
_HARD_LINK, _SYMBOLIC_LINK = b"12"
_WITHOUT_DATA = b"123456"
_LONG_NAMES = {ord("L"): b"path", ord("K"): b"linkpath"}
_PAX = b"xX"
_SPARSE_KEYS = (b"GNU.sparse.name", b"GNU.sparse.size", b"GNU.sparse.major")
_PAX_KEYS = (b"path", b"linkpath", b"size", *_SPARSE_KEYS)
_PAX_RECORD = re.compile(rb"([0-9]{1,12}) ([^=]*)=")
_MAX_LINK_DEPTH = 8

# Why a member has no data to read. Such a member's size is minus the place of its fault here.
FAULTS = (
    "",
    "is missing",
    "is a link to something that is not a file in this tar; make the tar with --dereference",
    "is stored as a sparse file; make the tar without --sparse",
    f"is larger than {MAX_MEMBER_SIZE >> 30} GiB",
)
MISSING, _DANGLING, _SPARSE, _TOO_LARGE = -1, -2, -3, -4


class Place(NamedTuple):
    offset: int
    size: int
    checksum: int


class Contents(NamedTuple):
    names: list[str]
    places: list[Place]
    folders: list[str]


class Header(NamedTuple):
    kind: int
    name: str
    target: str
    offset: int
    size: int

    @property
    def is_folder(self) -> bool:
        return self.kind in _FOLDERS or self.name.endswith("/")

    @property
    def is_file(self) -> bool:
        return self.kind in _FILES and not self.is_folder


class _Bytes(Protocol):
    size: int

    def at(self, offset: int, size: int) -> memoryview: ...


class _Piece:
    """A part of a tar that is in memory. It has `size` bytes, of which `data` are the first."""

    def __init__(self, data: bytes, size: int) -> None:
        self._data, self.size = memoryview(data), size

    def at(self, offset: int, size: int) -> memoryview:
        if offset + size > len(self._data):
            raise ValueError("a header lies beyond the piece")
        return self._data[offset : offset + size]


class _Window:
    """Serves small reads, in ascending order, out of large ones. Offsets count from `base`."""

    def __init__(self, file: Readable, base: int, size: int) -> None:
        self._file, self.base, self.size = file, base, size
        self._buffer = memoryview(bytearray(min(_WINDOW, self.size)))
        self._start = self._end = 0

    def at(self, offset: int, size: int) -> memoryview:
        """A view of `size` bytes from `offset`, which the next call may overwrite."""
        if offset + size > self._end or offset < self._start:
            if offset + size > self.size:
                raise ValueError(f"it is cut short: it has {self.size} of {offset + size} bytes")
            if size > len(self._buffer):
                self._buffer = memoryview(bytearray(size))
            room = self._buffer[: max(size, _WINDOW)]
            count = self._file.pread_into(room, self.base + offset)
            self._start, self._end = offset, offset + count
            if offset + size > self._end:
                raise ValueError("it was cut short while it was being read")
        return self._buffer[offset - self._start : offset - self._start + size]


def _number(field: bytes) -> int:
    """A header's number, in octal or in GNU's base 256. Gives -1 if it is in neither."""
    if field[0] == 0x80:
        return int.from_bytes(field[1:], "big")
    digits = field.partition(b"\0")[0].strip()
    return -1 if digits.strip(b"01234567") else int(digits or b"0", 8)


def is_header(block: bytes) -> bool:
    if len(block) != BLOCK:
        return False
    # Adler-32's low half is one more than the sum of the bytes, and cannot wrap within 256.
    halves = (zlib.adler32(block[:256]) & 0xFFFF) + (zlib.adler32(block[256:]) & 0xFFFF) - 2
    total, stated = halves - sum(block[148:156]) + 8 * ord(" "), _number(block[148:156])
    # Some old programs summed signed bytes.
    return stated == total or stated == total - 256 * sum(byte > 127 for byte in block)


def _pax_records(data: bytes, offset: int) -> dict[bytes, bytes]:
    records, start = {}, 0
    while start < len(data) and data[start]:
        match = _PAX_RECORD.match(data, start)
        end = start + int(match[1]) if match else 0
        if not match or end <= match.end() or data[end - 1 : end] != b"\n":
            raise ValueError(f"the pax header at byte {offset} is damaged")
        if match[2] in _PAX_KEYS:
            records[match[2]] = data[match.end() : end - 1]
        start = end
    if not re.fullmatch(rb"[0-9]{0,20}", records.get(b"size", b"")):
        raise ValueError(f"the pax header at byte {offset} holds an impossible size")
    return records


def _extension(window: _Bytes, kind: int, offset: int, size: int) -> dict[bytes, bytes]:
    """What the entry at `offset` says about the one that follows it."""
    what = "pax header" if kind in _PAX else "name"
    limits.check("header_bytes", size, f"the {what} at byte {offset}")
    data = bytes(window.at(offset + BLOCK, size))
    return _pax_records(data, offset) if kind in _PAX else {_LONG_NAMES[kind]: data}


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="surrogateescape")


def _after_padding(window: _Bytes, offset: int) -> int | None:
    """Where the next tar begins, if several were joined with `cat`. None at the file's end."""
    for start in range(offset, window.size, BLOCK):
        if any_data := bytes(window.at(start, min(BLOCK, window.size - start))).strip(b"\0"):
            if start - offset < 2 * BLOCK:
                raise ValueError(f"the header at byte {offset} is blank, before {any_data[:8]!r}")
            return start
        if start - offset > _MAX_PADDING:
            raise ValueError(f"it holds only zeros after byte {offset}; is a download unfinished?")
    return None


def _header(window: _Bytes, offset: int) -> bytes:
    if offset + BLOCK > window.size:
        raise ValueError(
            "it is cut short or unfinished: it lacks a tar's ending"
            if offset
            else f"it is not a tar file: it has only {window.size} bytes"
        )
    header = bytes(window.at(offset, BLOCK))
    if header == _ZEROS or is_header(header):
        return header
    raise ValueError(
        f"the header at byte {offset} is damaged"
        if offset
        else f"it is not a tar file, or is damaged: it starts with {header[:8]!r}"
    )


def _entries(window: _Bytes) -> Iterator[Header]:
    offset: int | None = 0
    extended: dict[bytes, bytes] = {}
    while offset is not None:
        header = _header(window, offset)
        if header == _ZEROS:
            if extended:
                raise ValueError(f"the header at byte {offset} is blank")
            offset = _after_padding(window, offset)
            continue
        kind, size, start = header[156], _number(header[124:136]), offset + BLOCK
        if size < 0:
            raise ValueError(f"the header at byte {offset} holds an impossible size")
        if kind in _PAX or kind in _LONG_NAMES:
            extended |= _extension(window, kind, offset, size)
        elif kind == ord("M"):
            raise ValueError("it is a later volume of a multi-volume tar")
        elif kind != ord("g"):
            name = _text(extended.get(b"path") or header[:100])
            if header[345] and header[257:263] == b"ustar\0" and not extended.get(b"path"):
                name = f"{_text(header[345:500])}/{name}"
            size = 0 if kind in _WITHOUT_DATA else int(extended.get(b"size") or size)
            more = kind == _SPARSE_FILE and header[482]
            while more:  # Further blocks list the sparse file's holes.
                more, start = window.at(start, BLOCK)[504], start + BLOCK
            if extended and any(key in extended for key in _SPARSE_KEYS):
                kind, name = _SPARSE_FILE, _text(extended.get(b"GNU.sparse.name", b"")) or name
            if start + size > window.size:
                raise ValueError(f"it is cut short, in its member {name!r:.200}")
            target = "" if kind in _FILES else _text(extended.get(b"linkpath") or header[157:257])
            yield Header(kind, name, target, start, size)
            extended = {}
        offset = start + size + -size % BLOCK


def headers_in(piece: bytes, beyond: int = 0) -> Iterator[Header]:
    """The entries of a piece that starts with a header, and that `beyond` more bytes follow.

    Their offsets count from the piece's start. It raises ValueError.
    """
    return _entries(_Piece(piece, len(piece) + beyond))


def plain_name(name: str) -> str:
    """A member's name without `./` or a leading slash, as tar extracts it. `..` is kept."""
    if name.startswith(("/", ".")) or "/." in name or "//" in name or name.endswith("/"):
        return "/".join(part for part in name.split("/") if part not in ("", "."))
    return name


def _place(window: _Window, entry: Header) -> Place:
    if entry.kind == _SPARSE_FILE or entry.size > MAX_MEMBER_SIZE:
        return Place(0, _SPARSE if entry.kind == _SPARSE_FILE else _TOO_LARGE, 0)
    data = pointer(window.at(entry.offset, entry.size))
    return Place(window.base + entry.offset, entry.size, lib.fastio_checksum(data, entry.size, 0))


def _contents(window: _Window) -> Contents:
    names, places, folders = contents = Contents([], [], [])
    latest: dict[str, int] = {}
    links: dict[int, str] = {}
    for entry in _entries(window):
        name = plain_name(entry.name)
        if entry.is_folder:
            folders.append(name)
            continue
        if entry.kind in _FILES or entry.kind == _SPARSE_FILE:
            places.append(_place(window, entry))
        elif entry.kind == _HARD_LINK:
            target = latest.get(plain_name(entry.target))
            places.append(Place(0, _DANGLING, 0) if target is None else places[target])
        elif entry.kind == _SYMBOLIC_LINK:
            path = posixpath.join(posixpath.dirname(name), entry.target)
            links[len(places)] = posixpath.normpath(path)
            places.append(Place(0, _DANGLING, 0))
        else:
            continue
        latest[name] = len(names)
        names.append(name)
    for _ in range(_MAX_LINK_DEPTH):
        for member, path in links.items():
            places[member] = places[latest.get(path, member)]
    return contents


def _nested_contents(file: Readable) -> Contents:
    names, places, folders = contents = Contents([], [], [])
    for entry in _entries(_Window(file, 0, file.size)):
        name = plain_name(entry.name)
        if not name.lower().endswith(".tar") or is_clutter(posixpath.basename(name)):
            continue
        try:
            inner = _contents(_Window(file, entry.offset, entry.size))
        except ValueError as error:
            raise ValueError(f"its member {name!r:.200}: {error}") from None
        folders.append(folder := name[: -len(".tar")])
        names += [f"{folder}/{each}" for each in inner.names]
        places += inner.places
    return contents


def scan(file: Readable, title: str, nested: bool) -> Contents:
    """Every file's name, place and checksum. Links take those of the member that they name.

    If `nested`, they are the files of the tars inside, as if each were extracted to its own folder.
    """
    try:
        return _nested_contents(file) if nested else _contents(_Window(file, 0, file.size))
    except ValueError as error:
        raise DamagedFileError(f"cannot open {title}: {error}") from None
