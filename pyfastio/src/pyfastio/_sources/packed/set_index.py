"""The file that makes a folder of .fio files a set. docs/storage.md specifies it."""

import json
import re
from typing import Any, NamedTuple

from ..._base import limits
from ..._base.errors import DataError
from ..._base.json import parse_json
from ..._system.checksum import checksum
from .layout import COLOURS, HEADER, Schema

SET_INDEX = "fastio-set.json"
UNFINISHED = "fastio-unfinished"  # a folder that holds the state of a pack that is under way
# A set takes the lowest version that it can, since earlier releases refuse the others.
_VERSIONS = _PLAIN, _WITH_COLOURS, _WITH_RECODED = 1, 2, 3


class Shard(NamedTuple):
    name: str
    size: int
    samples: int
    table_offset: int
    digest: int

    def to_document(self) -> dict[str, Any]:
        return {**self._asdict(), "digest": f"{self.digest:016x}"}

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "Shard":
        numbers = [document[key] for key in ("size", "samples", "table_offset")]
        if not all(type(number) is int and 0 <= number < 1 << 48 for number in numbers):
            raise ValueError(f"the sizes of {document['name']!r} are impossible")
        if not re.fullmatch(r"\w[\w.-]*", document["name"]):
            raise ValueError(f"{document['name']!r} is not the name of a file in its folder")
        size, samples, table_offset = numbers
        return cls(
            document["name"], size, samples, table_offset, int(document["digest"], 16) % 2**64
        )


def _checksum_of(document: dict[str, Any]) -> str:
    text = json.dumps(document, sort_keys=True, separators=(",", ":"))
    return f"{checksum(text.encode()):016x}"


def check_index_size(size: int, title: str) -> None:
    try:
        limits.check("schema_bytes", size, f"its {SET_INDEX}")
    except ValueError as error:
        raise DataError(f"cannot open {title}: {error}") from None


class SetIndex(NamedTuple):
    schema: Schema
    shards: list[Shard]

    @property
    def digest(self) -> int:
        return checksum(b"".join(shard.digest.to_bytes(8, "little") for shard in self.shards))

    def to_json(self) -> bytes:
        version = _WITH_COLOURS if self.schema.features & COLOURS else _PLAIN
        document = {
            "version": _WITH_RECODED if self.schema.recoded else version,
            "schema": json.loads(self.schema.to_json()),
            "shards": [shard.to_document() for shard in self.shards],
        }
        return json.dumps({**document, "checksum": _checksum_of(document)}).encode() + b"\n"

    @classmethod
    def from_json(cls, text: bytes, title: str) -> "SetIndex":
        try:
            return cls._from_document(parse_json(text))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise DataError(f"cannot open {title}: its {SET_INDEX} is invalid: {cause}") from None

    @classmethod
    def _from_document(cls, document: dict[str, Any]) -> "SetIndex":
        if document["version"] not in _VERSIONS:
            raise ValueError(f"it has version {document['version']!r}; upgrade fastio")
        if document.pop("checksum") != _checksum_of(document):
            raise ValueError("its checksum does not match")
        schema = Schema.from_json(json.dumps(document["schema"]).encode())
        shards = [Shard.from_document(entry) for entry in document["shards"]]
        for shard in shards:
            table_end = shard.table_offset + shard.samples * schema.row.itemsize
            if not (shard.samples and HEADER.size <= shard.table_offset and table_end < shard.size):
                raise ValueError(f"the table of {shard.name} does not fit in that file")
        if not shards or sum(shard.size for shard in shards) >= 1 << 62:
            raise ValueError("its list of shards is empty, or impossibly large")
        return cls(schema, shards)
