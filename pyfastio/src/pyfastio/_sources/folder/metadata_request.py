"""What a folder's metadata is to be read with. The rest is imported only once it is asked for."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ..._data.fields import Field

METADATA_FILES = ("metadata.csv", "metadata.jsonl")


class Request(NamedTuple):
    name: str  # The field of `file_name`.
    kind: Field  # That of the folder's own files.
    classes: Iterable[str] | None
    unpaired: str
    fields: Mapping[str, Field] = {}
