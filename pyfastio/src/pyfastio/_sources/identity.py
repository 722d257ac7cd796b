"""What tells one dataset from another, in a loader's state and in a pack that was made of it.

An identity is a dict for JSON. Two are compared on the keys that both have. A source that is made
of sources has each leaf's keys too, so that any of those may be packed or moved between two runs.
torch's wrappers have only what a Python dataset has, since what they hold may change at any time.
"""

import hashlib
import json
import unicodedata
import weakref
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._base.errors import RowError, UsageError
from .._data.fields import NAME, describe_fields, is_scalar
from .._data.stretches import Stretch
from .._media.codec import EncodedFile
from .._system.blame import pass_on_interruption
from .cells import TableCells
from .combined.base import Combined
from .combined.torch_wrappers import TorchWrapper
from .packed.file import PackedFile
from .source import Source
from .stored import StoredSource

# Up to this size, reading three samples adds little to the opening of a local source.
_SMALL_SAMPLE_BYTES = 8 << 20
_ROWS_AT_ONCE = 1 << 14
_OF_SAMPLES = ("fingerprint", "stretches")
# So that further loaders of a source read nothing.
_already_read: "weakref.WeakKeyDictionary[Source, dict[str, Any]]" = weakref.WeakKeyDictionary()


def _digest(pieces: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()[:16]


def _labels_digest(columns: Iterable[Any]) -> str:
    return _digest(np.ascontiguousarray(column, "<f8") for column in columns)


def _recorded(source: Source) -> dict[str, Any]:
    """What a pack says of its source, unless samples were skipped or appended."""
    origin = source._schema.origin if isinstance(source, PackedFile) else None
    return origin if origin and origin.get("samples") == len(source) else {}


def _leaves(source: Source) -> list[Source]:
    return source._known_as[1] if isinstance(source, Combined) else []


def _of_leaf(number: int, identity: Mapping[str, Any]) -> dict[str, Any]:
    """A pack that was made of sources has keys for those too, which would only swell a state."""
    own = _by_leaf(identity)[0]
    return {f"source {number} {key}": value for key, value in own.items() if key != "fields"}


def _by_leaf(identity: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """An identity's own keys, and those of each leaf by its number."""
    own, leaves = {}, defaultdict[str, dict[str, Any]](dict)
    for key, value in identity.items():
        match key.split(" ", 2):
            case "source", number, rest:
                leaves[number][rest] = value
            case _:
                own[key] = value
    return own, leaves


def known_identity(source: Source) -> dict[str, Any]:
    """The part that takes no read, so that it is there after `close()` and in an outage."""
    identity = _recorded(source) | source._identity()
    if isinstance(source, TorchWrapper):
        return identity
    if source.classes is not None:
        names = [unicodedata.normalize("NFC", name) for name in source.classes]
        identity["classes"] = _digest([json.dumps(names).encode()])
    if isinstance(source, StoredSource) and "label" in source.fields:
        cells, field = source._cells["label"], source.fields["label"]
        if isinstance(cells, TableCells) and is_scalar(field):
            identity["labels"] = _labels_digest([cells.table])
    for number, leaf in enumerate(_leaves(source)):
        identity |= _of_leaf(number, known_identity(leaf))
    return identity


def _bytes_of(value: Any) -> Any:
    if isinstance(value, Stretch):  # Its recording may last for hours.
        value = np.array([value.offset, value.duration], "<f8")
    data = value.data if isinstance(value, EncodedFile) else value
    return data.tobytes() if isinstance(data, np.ndarray) else data


def _three_samples(source: Source) -> str:
    """A digest that is the same whether they are packed or not."""
    ids = 0, len(source) // 2, len(source) - 1
    samples = (source._values(index, list(source.fields)) for index in ids)
    return _digest(_bytes_of(value) for sample in samples for value in sample.values())


def _fingerprint(source: Source) -> str | None:
    return _three_samples(source) if source._repeatable and not source._cut else None


def _stretches(source: Source) -> str | None:
    """It has a key of its own, as an older state's fingerprint is that of whole recordings."""
    return _three_samples(source) if source._cut else None


def _packed_labels(source: Source) -> str | None:
    """For a pack that does not record its source's."""
    field = source.fields.get("label")
    if not (isinstance(source, PackedFile) and field and is_scalar(field)) or source._store.remote:
        return None
    starts = range(0, len(source), _ROWS_AT_ONCE)
    chunks = (np.arange(start, min(start + _ROWS_AT_ONCE, len(source))) for start in starts)
    return _labels_digest(source._read(ids, ["label"])["label"] for ids in chunks)


_READERS = {"fingerprint": _fingerprint, "stretches": _stretches, "labels": _packed_labels}


def _read_identity(source: Source, keys: Iterable[str]) -> dict[str, Any]:
    """Those of `keys` that reading the source can give."""
    found = {}
    for key in _READERS.keys() & keys:
        try:
            found[key] = _READERS[key](source)
        except RowError as error:  # The damage is reported when a batch meets it.
            pass_on_interruption(error)
    return {key: value for key, value in sorted(found.items()) if value}


def cheaply_read_identity(source: Source) -> dict[str, Any]:
    """The digest of three samples, if it is not recorded and can be read without delay."""
    if isinstance(source, TorchWrapper):
        return {}
    if isinstance(source, Combined):
        # A pack has a digest of its contents, and reading it would bring its table into memory.
        loose = ((n, s) for n, s in enumerate(_leaves(source)) if not isinstance(s, PackedFile))
        read = (_of_leaf(number, cheaply_read_identity(leaf)) for number, leaf in loose)
        return {key: value for identity in read for key, value in identity.items()}
    if (
        isinstance(source, StoredSource)
        and source._store.remote
        and not source._fingerprinted_at_urls
    ):
        return {}
    if isinstance(source, PackedFile) and NAME not in source._schema.fields:
        return {}  # It was not made of files, and has one state whether it is local or remote.
    if not source._known_by_samples or source._sample_bytes() > _SMALL_SAMPLE_BYTES:
        return {}
    if source not in _already_read:
        _already_read[source] = _read_identity(source, {*_OF_SAMPLES} - _recorded(source).keys())
    return _already_read[source]


def _refuse_other_makes(theirs: Mapping[str, Any], source: Source, ours: Mapping[str, Any]) -> None:
    """Identities of which only one has a layout share too few keys to be compared."""
    if isinstance(source, Combined) and "layout" in ours:
        differs = "layout" not in theirs
    else:
        differs = "layout" in theirs and "layout" not in ours and "contents" not in theirs
    if differs:
        raise UsageError(
            f"the state is from another dataset than {source._title}: only one of them is made of "
            "sources"
        )


def comparable_with(
    theirs: Mapping[str, Any], source: Source, ours: dict[str, Any]
) -> dict[str, Any]:
    """The source's identity `ours`, with what else must be read to judge `theirs`."""
    _refuse_other_makes(theirs, source, ours)
    if isinstance(source, TorchWrapper):
        return ours
    if not isinstance(source, Combined):
        return _comparable(theirs, source, ours)
    (their_own, their_leaves), (our_own, our_leaves) = _by_leaf(theirs), _by_leaf(ours)
    identity = _comparable(their_own, source, our_own)
    if their_own.get("layout") == our_own["layout"]:
        for number, leaf in enumerate(_leaves(source)):
            pair = their_leaves[str(number)], our_leaves[str(number)]
            identity |= _of_leaf(number, _comparable(pair[0], leaf, pair[1]))
    return identity


def _comparable(theirs: Mapping[str, Any], source: Source, ours: dict[str, Any]) -> dict[str, Any]:
    if "contents" in theirs and "contents" in ours:  # Equal packs may have different origins.
        return {key: ours[key] for key in ours if key == "samples" or key not in _recorded(source)}
    if source._plain_fields and theirs.get("fields") == describe_fields(source._plain_fields):
        # Earlier releases gave the same dataset these fields, and so other values.
        return {key: ours[key] for key in ours if key not in ("fields", "fingerprint")}
    return ours | _read_identity(source, theirs.keys() - ours.keys())


def cannot_tell(theirs: Mapping[str, Any], ours: Mapping[str, Any]) -> bool:
    """Whether `theirs` is of a pack, and says nothing that our own samples could be held to."""
    their_leaves, our_leaves = _by_leaf(theirs)[1], _by_leaf(ours)[1]
    if any(cannot_tell(their_leaves[number], leaf) for number, leaf in our_leaves.items()):
        return True
    shared = theirs.keys() & ours.keys()
    return (
        "contents" in theirs
        and "fingerprint" in ours
        and shared <= {"samples", "fields", "classes"}
    )


def origin_of(source: Source, lossless: bool) -> dict[str, Any] | None:
    """What a pack records, so that it takes the states of this source and of no other."""
    if not source._repeatable or isinstance(source, TorchWrapper):
        return None
    if isinstance(source, PackedFile):
        origin = dict(_recorded(source))
    else:
        origin = _read_identity(source, _OF_SAMPLES) | known_identity(source)
    if isinstance(source, Combined):
        origin |= cheaply_read_identity(source)
    dropped = {"fields", "classes", "contents", "type"}  # A pack has its own, or none.
    if "names" in origin:  # Class folders pack to the same bytes, whether in a tar or not.
        dropped.add("members")
    if not lossless:
        dropped.add("fingerprint")
    return {key: origin[key] for key in sorted(origin.keys() - dropped)} or None
