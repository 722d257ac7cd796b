"""Reading an annotation file, and the values in it, as labelling tools write them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..._base.json import parse_json
from ..._base.limits import OverLimitError
from ..._system.platform import unlimited

_T = TypeVar("_T")
Id = int | str


class AnnotationError(Exception):
    """What is wrong with the file. Whoever knows its path turns this into a DataError."""


class Table:
    """One of the file's lists of objects, read by column."""

    def __init__(self, kind: str, records: Any) -> None:
        if not isinstance(records, list) or not all(isinstance(each, dict) for each in records):
            raise AnnotationError(f"the {kind} entries must be a list of objects")
        self._kind = kind
        self.records: list[dict[str, Any]] = records

    def __len__(self) -> int:
        return len(self.records)

    def describe(self, place: int) -> str:
        if (own := self.records[place].get("id")) is None:
            return f"the {self._kind} at position {place}"
        return f"{self._kind} {own!r}"

    def column(self, key: str, convert: Callable[[Any], _T], default: Any = None) -> list[_T]:
        values: list[_T] = []
        try:
            for record in self.records:
                value = record.get(key)
                values.append(convert(default if value is None or value == "" else value))
        except (TypeError, ValueError, OverflowError) as error:
            problem = f"{key} {value!r:.60}: {error}"
            if value is None:
                problem = f"no {key!r}, only {', '.join(map(repr, record)):.200}"
            raise AnnotationError(f"{self.describe(len(values))} has {problem}") from None
        return values

    def require(self, valid: np.ndarray, key: str, cause: str) -> None:
        if not valid.all():
            place = int(valid.argmin())
            value = self.records[place].get(key)
            raise AnnotationError(f"{self.describe(place)} has {key} {value!r:.60}: {cause}")

    def places(self, ids: Sequence[Id]) -> dict[Id, int]:
        places = {own: place for place, own in enumerate(ids)}
        unique = np.array([places[own] == place for place, own in enumerate(ids)], bool)
        self.require(unique, "id", f"another {self._kind} has it too")
        return places


def whole_number(value: Any) -> int:
    """An integer, whether the file spells it 7, 7.0 or "7"."""
    number = int(value) if isinstance(value, str) and value.isdigit() else value
    if not isinstance(number, int):
        number = float(number)
    if number != int(number) or abs(number) >= 1 << 63:
        raise ValueError("expected a whole number")
    return int(number)


def identifier(value: Any) -> Id:
    """An id as a number if it spells one, and otherwise as text."""
    if type(value) is int and abs(value) < 1 << 63:
        return value
    if not isinstance(value, str):
        return whole_number(value)
    plain = value.isascii() and value.strip().removeprefix("-").isdigit() and len(value) < 19
    return int(value) if plain else value


def flag(value: Any) -> bool:
    words = {"true": 1, "false": 0}
    return bool(whole_number(words.get(value.lower(), value) if isinstance(value, str) else value))


def numbers(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise ValueError("expected a list of numbers")
    return [float(number) for number in value]


def read_tables(path: str, keep: Callable[[Any], int] | None) -> tuple[Table, Table, Table]:
    """The images, the annotations and the categories.

    Each segmentation is replaced by what `keep` returns for it, or dropped if `keep` is None.
    """

    def shrunk(record: dict[str, Any]) -> dict[str, Any]:
        if (segmentation := record.pop("segmentation", None)) and keep:
            record["segmentation"] = keep(segmentation)
        return record

    try:
        document = parse_json(Path(unlimited(path)).read_bytes(), object_hook=shrunk)
    except OSError as error:
        raise AnnotationError(f"cannot read it: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise AnnotationError(f"line {line} is not UTF-8 text; save the file as UTF-8") from None
    except OverLimitError as error:
        raise AnnotationError(str(error)) from None
    except ValueError as error:
        raise AnnotationError(f"it is not valid JSON: {error}") from None
    if not isinstance(document, dict) or not document.get("images"):
        raise AnnotationError(
            "it lists no images. COCO's format is an object with 'images', 'annotations' and "
            "'categories'"
        )
    # A test set has no annotations, but a misspelt key must not pass for one.
    for key in document.keys() - {"annotations"} if "annotations" not in document else ():
        if key.strip().lower().startswith("annotation"):
            raise AnnotationError(f"it has {key!r} where COCO's format has 'annotations'")
    return (
        Table("image", document["images"]),
        Table("annotation", document.get("annotations") or []),
        Table("category", document.get("categories") or []),
    )
