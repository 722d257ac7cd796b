"""The fixed parts of a .fio file, and its schema."""

import json
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._base.errors import UsageError
from ..._base.json import parse_json
from ..._data.fields import (
    KINDS,
    NAME,
    Field,
    Numeric,
    Text,
    checked_fields,
    is_scalar,
    long_double_fields,
)
from ..._media.kinds import codec_of

MAGIC = b"\x89FIO\r\n\x1a\n"
VERSION = 1
STRETCHES = 1  # The feature bit of a file in which some field is cut.
COLOURS = 2  # That of a file in which some mask has a table of colours.
RECODED = 4  # That of a file that holds a recoded JPEG.
FEATURES = STRETCHES | COLOURS | RECODED
HEADER = struct.Struct("<8sII")  # magic, version, required features
SUMMARY = struct.Struct("<QQQQ")  # table offset, samples, schema size, digest
SEAL = struct.Struct("<Q8s")  # checksum of header, schema and summary; magic
ENDING_SIZE = SUMMARY.size + SEAL.size

_PART = ("offset", "size", "checksum")
_COLUMN_TYPES = ("<i8", "<u8", "<f8", "<i4", "|u1")


def _part_columns(prefix: str) -> list[tuple[str, str]]:
    return [(prefix + name, "<u8" if name == "checksum" else "<i8") for name in _PART]


def side_prefix(name: str, field: Field) -> str | None:
    """How the columns of a field's side data start, if it may have any."""
    side = None if is_scalar(field) else codec_of(field).side_data
    return side and f"{name}/{side}."


def required_columns(name: str, field: Field) -> list[tuple[str, str]]:
    if is_scalar(field):
        assert isinstance(field, Numeric)
        return [(f"{name}/value", np.dtype(field._dtype).str)]
    try:
        numbers = codec_of(field).table_columns()
    except ValueError as error:
        raise ValueError(f"field {name!r}: {error}") from None
    return [*_part_columns(f"{name}/"), *((f"{name}/{cell}", dtype) for cell, dtype in numbers)]


def _columns(name: str, field: Field, cut: bool) -> list[tuple[str, str]]:
    """All that the writer gives a field."""
    own, prefix = required_columns(name, field), side_prefix(name, field)
    side = _part_columns(prefix) if prefix else []
    if not cut:
        return own + side
    if not codec_of(field).cuts:
        raise ValueError(f"field {name!r} cannot be cut")
    times = [(f"{name}/start", "<f8"), (f"{name}/duration", "<f8")]
    return own[: len(_PART)] + side + own[len(_PART) :] + times


def _check_portable(fields: Mapping[str, Field]) -> None:
    if names := long_double_fields(fields):
        raise UsageError(
            f"field {names[0]!r} holds long doubles, which a .fio file does not, as their format "
            "differs between platforms; convert the data to float64 or complex128"
        )


def _key_endings(document: dict[str, Any]) -> tuple[str, ...] | None:
    if (stated := document.get("key_endings")) is None:
        return None
    if not all(isinstance(ending, str) and ending.startswith(".") for ending in stated):
        raise ValueError("the key endings are not a list of extensions")
    return tuple(stated)


def _labels(
    document: dict[str, Any], fields: Mapping[str, Field]
) -> tuple[str | None, dict[str, list[str]]]:
    label, others = document.get("label"), document.get("other_classes", {})
    if not {label, *others} <= {None, *fields}:
        raise ValueError("it has classes for a field that it lacks")
    if any(names != [str(name) for name in names] for names in others.values()):
        raise ValueError("the other classes are not lists of names")
    return label, others


class Schema(NamedTuple):
    fields: dict[str, Field]  # NAME among them, if samples have names
    row: np.dtype[np.void]
    classes: list[str] | None
    cut: frozenset[str] = frozenset()  # The fields whose values are stretches of shared files.
    origin: dict[str, Any] | None = None  # The identity of the source that was packed.
    key_endings: tuple[str, ...] | None = None  # Set if the names are WebDataset members'.
    recoded: bool = False  # Whether any image is.
    label: str | None = None  # The field that `classes` are of, unless its name says so.
    other_classes: Mapping[str, list[str]] = {}  # The names that other fields' values stand for.

    @classmethod
    def plan(
        cls,
        fields: Mapping[str, Field],
        classes: list[str] | None,
        cut: frozenset[str] = frozenset(),
    ) -> "Schema":
        _check_portable(fields)
        columns = [c for name, field in fields.items() for c in _columns(name, field, name in cut)]
        return cls(dict(fields), np.dtype([*columns, ("checksum", "<u8")]), classes, cut)

    @property
    def features(self) -> int:
        coloured = any("colors" in field._settings for field in self.fields.values())
        return STRETCHES * bool(self.cut) | COLOURS * coloured | RECODED * self.recoded

    def to_json(self) -> bytes:
        document = {
            "fields": [
                {"name": name, "kind": type(field).__name__, **field._settings}
                # Older readers of a set never see its files' feature bits, but refuse this.
                | ({"cut": True} if name in self.cut else {})
                for name, field in self.fields.items()
            ],
            "columns": self.row.descr[:-1],
            "classes": self.classes,
            **({"label": self.label} if self.label else {}),
            **({"other_classes": self.other_classes} if self.other_classes else {}),
            **({"origin": self.origin} if self.origin else {}),
            **({} if self.key_endings is None else {"key_endings": self.key_endings}),
            **({"recoded": True} if self.recoded else {}),
        }
        return json.dumps(document, separators=(",", ":")).encode()

    @classmethod
    def from_json(cls, text: bytes) -> "Schema":
        """Raises ValueError for anything that the writer would not have written."""
        try:
            return cls._from_document(parse_json(text))
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"{type(error).__name__}: {error}") from None

    @classmethod
    def _from_document(cls, document: dict[str, Any]) -> "Schema":
        fields, cut = {}, set()
        for settings in document["fields"]:
            name, kind = settings.pop("name"), settings.pop("kind")
            if kind not in KINDS:
                raise ValueError(f"the kind {kind!r:.40} is unknown; a later fastio may know it")
            if name in fields:
                raise ValueError(f"field {name!r} is there twice")
            if settings.pop("cut", False):
                cut.add(name)
            fields[name] = KINDS[kind](**settings)
        checked_fields({name: field for name, field in fields.items() if name != NAME})
        _check_portable(fields)
        if not isinstance(fields.get(NAME, Text()), Text):
            raise ValueError("sample names are not text")
        columns = [(name, dtype) for name, dtype in document["columns"]]
        if not all(isinstance(name, str) and dtype in _COLUMN_TYPES for name, dtype in columns):
            raise ValueError("a column has an unknown type")
        present = set(columns)
        for name, field in fields.items():
            wanted = set(required_columns(name, field))
            side = _part_columns(prefix) if (prefix := side_prefix(name, field)) else []
            if name in cut or {column for column, _ in side} & dict(columns).keys():
                wanted.update(_columns(name, field, name in cut))
            if missing := wanted - present:
                raise ValueError(f"column {min(missing)} is missing")
        classes = document.get("classes")
        if classes is not None and classes != [str(name) for name in classes]:
            raise ValueError("the classes are not a list of names")
        origin = document.get("origin")
        if origin is not None and not all(type(part) in (str, int) for part in origin.values()):
            raise ValueError("the origin is not made of digests")
        row = np.dtype([*columns, ("checksum", "<u8")])
        recoded = document.get("recoded") is True
        endings, labels = _key_endings(document), _labels(document, fields)
        return cls(fields, row, classes, frozenset(cut), origin, endings, recoded, *labels)
