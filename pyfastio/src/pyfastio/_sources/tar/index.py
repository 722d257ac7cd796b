"""A tar's index, which is built once and kept in a file."""

import contextlib
import hashlib
import os
import random
import struct
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._base.errors import DataError, escaped
from ..._base.paths import unlimited
from ..._media.file_kinds import FILE_EXTENSIONS, extension_of
from ..._system.checksum import checksum
from ..._system.file import File
from ..._system.listing import is_clutter, is_litter
from ..._system.platform import cache_folder
from .scanning import FAULTS, scan

MEMBER = np.dtype(
    [("offset", "<i8"), ("size", "<i8"), ("checksum", "<u8"), ("key", "<i4"), ("extension", "<i4")]
)
FOLDER_VARIABLE = "FASTIO_TAR_INDEX_DIR"
# Its number must change with the layout, and with what `_build` passes over or groups.
_MAGIC = b"fiotar01"
_STAMP = struct.Struct("<QqQ")  # the tar's size, its date, and a checksum of its two ends
_COUNTS = struct.Struct("<QQQQ")  # members, and the bytes of names, extensions and folders
_END_SIZE = 16 << 10


class Index(NamedTuple):
    size: int  # of the tar
    members: np.ndarray  # `key` counts samples, and `extension` is a place in `extensions`
    names: bytes  # each ends with a NUL
    extensions: list[str]
    folders: list[str]


def _joined(names: Sequence[str]) -> bytes:
    return "\0".join([*names, ""]).encode(errors="surrogateescape")


def split_names(joined: bytes) -> list[str]:
    return joined.decode(errors="surrogateescape").split("\0")[:-1]


def split_key(name: str) -> tuple[str, str]:
    """WebDataset's rule: the extension starts at the first dot of the last component."""
    dot = name.find(".", start := name.rfind("/") + 1)
    return (name, "") if dot <= start else (name[:dot], name[dot + 1 :].lower())


def _visible(folder: str) -> bool:
    return not any(is_clutter(part) and part != ".." for part in folder.split("/"))


def _wanted(name: str) -> bool:
    """A hidden file that looks like data stays, to be counted among those passed over."""
    folder, _, last = name.rpartition("/")
    if last.startswith(".") and extension_of(last) not in FILE_EXTENSIONS:
        return False
    return bool(last) and not is_litter(last) and _visible(folder)


def _build(file: File, title: str) -> Index:
    contents = scan(file, title)
    names, rows, samples = [], [], 0
    extensions: dict[str, int] = {}
    latest: dict[str, int] = {}
    filled: set[tuple[int, int]] = set()
    for name, place in zip(contents.names, contents.places, strict=True):
        if not _wanted(name):
            continue
        key, extension = split_key(name)
        number = extensions.setdefault(extension, len(extensions))
        # A name that comes again starts another sample, as where two tars were joined.
        if key not in latest or (latest[key], number) in filled:
            latest[key], samples = samples, samples + 1
        filled.add((latest[key], number))
        names.append(name)
        rows.append((*place, latest[key], number))
    folders = [name for name in contents.folders if name and _visible(name)]
    return Index(file.size, np.array(rows, MEMBER), _joined(names), list(extensions), folders)


def _stamp(file: File) -> bytes:
    try:
        date = os.stat(unlimited(file.path)).st_mtime_ns
    except OSError as error:
        raise DataError(f"{file.path}: cannot open: {error.strerror}") from None
    size, ends = file.size, np.zeros((2, _END_SIZE), np.uint8)
    file.pread_into(ends[0], 0)
    file.pread_into(ends[1], max(size - _END_SIZE, 0))
    return _STAMP.pack(size, date, checksum(ends.reshape(-1)))


def _encode(index: Index, stamp: bytes) -> bytes:
    texts = [index.names, _joined(index.extensions), _joined(index.folders)]
    counts = _COUNTS.pack(len(index.members), *map(len, texts))
    body = b"".join([_MAGIC, stamp, counts, index.members.tobytes(), *texts])
    return body + checksum(body).to_bytes(8, "little")


def _decode(data: bytes, stamp: bytes) -> Index | None:
    """None for an index that is stale, damaged or of another version."""
    body, start = data[:-8], len(_MAGIC + stamp) + _COUNTS.size
    if len(body) < start or not body.startswith(_MAGIC + stamp):
        return None
    count, *sizes = _COUNTS.unpack_from(body, start - _COUNTS.size)
    whole = start + count * MEMBER.itemsize + sum(sizes) == len(body)
    if not whole or checksum(body) != int.from_bytes(data[-8:], "little"):
        return None
    members, texts = np.frombuffer(body, MEMBER, count, start).copy(), []
    start += members.nbytes
    for size in sizes:
        texts.append(body[start : start + size])
        start += size
    index = Index(_STAMP.unpack(stamp)[0], members, texts[0], *map(split_names, texts[1:]))
    return index if _is_sound(index) else None


def _is_sound(index: Index) -> bool:
    """Checks what a valid checksum does not: that the writer was sane."""
    members = index.members
    inside = (members["offset"] >= 0) & (members["size"] <= index.size - members["offset"])
    known = (members["extension"] >= 0) & (members["extension"] < len(index.extensions))
    known &= (members["key"] >= 0) & (members["key"] <= np.arange(len(members)))
    named = index.names.count(0) == len(members) and index.names[-1:] in (b"", b"\0")
    return named and bool((inside & known & (members["size"] > -len(FAULTS))).all())


def index_paths(tar: str) -> list[str]:
    """Where its index may be kept, best first."""
    folder, name = os.path.split(tar)
    chosen = os.environ.get(FOLDER_VARIABLE)
    digest = hashlib.sha256(os.fsencode(tar)).hexdigest()[:32]
    elsewhere = os.path.join(
        os.path.expanduser(chosen or os.path.join(cache_folder(), "tar")), digest + ".index"
    )
    return [elsewhere] if chosen else [os.path.join(folder, ".fastio", name + ".index"), elsewhere]


def _load(tar: str, stamp: bytes) -> Index | None:
    # A name is stored twice at most, as an extension too, so a longer file is no index.
    limit = 3 * _STAMP.unpack(stamp)[0] + 1024
    for path in index_paths(tar):
        with contextlib.suppress(DataError), File(path) as file:
            data = bytearray(min(file.size, limit))
            file.pread_into(data, 0)
            if index := _decode(bytes(data), stamp):
                return index
    return None


def _save(tar: str, data: bytes) -> bool:
    # Not synced: a torn index fails its checksum, and is built again.
    for path in map(unlimited, index_paths(tar)):
        temporary = os.path.join(os.path.dirname(path), f"{os.urandom(8).hex()}.partial")
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(temporary, "xb") as file:
                file.write(data)
            os.replace(temporary, path)
            return True
        except OSError:
            continue
        finally:
            with contextlib.suppress(OSError):
                os.unlink(temporary)
    return False


def _cached(tar: str) -> Index | None:
    with File(tar) as file:
        return _load(tar, _stamp(file))


def _fresh(tar: str, title: str) -> tuple[Index, bytes]:
    with File(tar) as file:
        stamp = _stamp(file)
        index = _build(file, title)
        if _stamp(file) != stamp:
            raise DataError(f"cannot open {title}: it changed while it was being read")
    return index, stamp


def indexes_of(tars: Sequence[str], originals: Sequence[str]) -> list[Index]:
    """A tar that is not its original is a passing copy, whose index is not worth saving."""
    original = dict(zip(tars, originals, strict=True))
    found = {tar: index for tar in tars if (index := _cached(tar))}
    lacking = [tar for tar in dict.fromkeys(tars) if tar not in found]
    if not lacking:
        return [found[tar] for tar in tars]
    from tqdm import tqdm

    # Ranks that start together then share the work, with no lock: each finds the others' files.
    random.Random().shuffle(lacking)
    unsaved = []
    with tqdm(lacking, "indexing", unit=" tars", delay=2, leave=False, disable=None) as progress:
        for tar in progress:
            if not (index := _cached(tar)):
                index, stamp = _fresh(tar, original[tar])
                if tar == original[tar] and not _save(tar, _encode(index, stamp)):
                    unsaved.append(tar)
            found[tar] = index
    if unsaved:
        places = escaped(f"{min(unsaved)} as {' or '.join(index_paths(min(unsaved)))}")
        warnings.warn(
            f"cannot save the index of {places}, "
            f"so every run will build it again; set {FOLDER_VARIABLE} to a writable folder",
            stacklevel=3,
        )
    return [found[tar] for tar in tars]
