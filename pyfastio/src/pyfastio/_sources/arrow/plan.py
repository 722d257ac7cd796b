"""From a table's schema and the user's options to fields, their origins and the classes."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from ..._base import arguments
from ..._base.doubts import warn
from ..._base.errors import DataError, UsageError
from ..._data.fields import Field, checked_fields, is_field_name
from ..._media.kinds import codec_of, declared_fields
from ..._system.listing import checked_classes
from . import kinds, types
from .features import class_names, features_in
from .kinds import FirstRows
from .origin import Origin, column_origins

NO_LABEL = -1  # The Hub's test splits have it.


class Plan(NamedTuple):
    fields: dict[str, Field]
    origins: dict[str, Origin]
    classes: list[str] | None
    label: str | None  # The field whose values are places in `classes`.

    @property
    def other_classes(self) -> dict[str, list[str]]:
        return other_classes(self.origins, self.label)


class _Columns:
    def __init__(self, title: str, schema: Any) -> None:
        self._title, self._features = title, features_in(schema, title)
        self._repeated = {name for name, count in Counter(schema.names).items() if count > 1}
        self._columns = {each.column: each for each in column_origins(schema, self._features)}

    def named(self, name: str) -> Origin:
        """A column, or a part of one such as `objects.bbox` or `images.0`."""
        keys = name.split(".")
        for cut in range(len(keys), 0, -1):  # A column's own name may have dots.
            origin = self._columns.get(".".join(keys[:cut]))
            for key in keys[cut:]:
                origin = origin and origin.child(key, self._features)
            if origin and origin.column in self._repeated:
                raise DataError(f"{self._title} has several columns named {origin.column!r}")
            if origin:
                return origin
        parts = [part.title for each in self._columns.values() for part in self._parts(each)]
        known = list(dict.fromkeys([*self._columns, *parts]))
        raise UsageError(f"{self._title} has no column {name!r}; it has {known!r:.600}")

    def _parts(self, origin: Origin) -> Iterator[Origin]:
        struct = types.axes_and_item(origin.type)[1]
        if pa.types.is_struct(struct) and not types.is_file_struct(struct):
            yield from filter(None, (origin.child(key.name, self._features) for key in struct))

    def _split(self, origin: Origin) -> Iterator[Origin]:
        """A struct that holds files cannot be JSON, so each of its entries is a field."""
        parts = list(self._parts(origin)) if kinds.holds_bytes(origin) else []
        for part in parts:
            yield from self._split(part)
        if not parts:
            yield origin

    def all(self, rename: Mapping[str, str]) -> dict[str, Origin]:
        """Every column, in order. One that is renamed has only its new names."""
        renamed = {name: self.named(old) for name, old in rename.items()}
        origins = {}
        for column in self._columns:
            own = {name: each for name, each in renamed.items() if each.column == column}
            for origin in self._split(self.named(column)):
                # A list of files is of no use once one of its places has been chosen.
                whole = origin.holds_files or not kinds.holds_bytes(origin)
                if not any(
                    each.steps[: None if whole else len(origin.steps)] == origin.steps
                    for each in own.values()
                ):
                    if origin.title in renamed:
                        raise UsageError(
                            f"rename makes a field {origin.title!r}, but {self._title} has a "
                            "column of that name; rename that too, or choose with `fields`"
                        )
                    origins[origin.title] = origin
            origins.update(own)
        return origins


def label_field(origins: Mapping[str, Origin]) -> str | None:
    """The field whose classes are the source's: `label`, or else the first that has names."""
    named = [name for name, origin in origins.items() if class_names(origin.feature) is not None]
    return "label" if "label" in named else next(iter(named), None)


def classes_of(origins: Mapping[str, Origin]) -> list[str] | None:
    label = label_field(origins)
    return None if label is None else class_names(origins[label].feature)


def other_classes(origins: Mapping[str, Origin], label: str | None) -> dict[str, list[str]]:
    """The names of every `ClassLabel` but the field `label`."""
    named = {name: class_names(origin.feature) for name, origin in origins.items()}
    return {name: names for name, names in named.items() if names is not None and name != label}


def _with_classes(title: str, origins: dict[str, Origin], classes: list[str]) -> None:
    """Make the labels places in `classes`."""
    name = "label" if "label" in origins else label_field(origins)
    if name is None:
        raise UsageError(
            f"`classes` is for the field 'label', and {title} has only {list(origins)}; name its "
            "column with rename={'label': ...}"
        )
    origin, places = origins[name], {each: place for place, each in enumerate(classes)}
    item, own = types.axes_and_item(origin.type)[1], class_names(origin.feature)
    labels: dict[Any, int]
    if types.is_text(item):
        labels = dict(places)
    elif not pa.types.is_integer(item):
        raise UsageError(f"`classes` needs names or whole numbers, but {name!r} has {item}")
    elif own is None or own == classes:
        labels = {label: label for label in range(NO_LABEL, len(classes))}
    elif places.keys().isdisjoint(own):
        raise UsageError(f"`classes` has none of the names of {name!r} in {title}: {own!r:.200}")
    else:
        labels = {label: places[each] for label, each in enumerate(own) if each in places}
        labels[NO_LABEL] = NO_LABEL
    origins[name] = dataclasses.replace(origin, labels=labels)


def _advice(origin: Origin) -> str:
    if types.is_list(types.plain(origin.type)) and kinds.holds_bytes(origin):
        return f"take one place of the list, as in rename={{'image': '{origin.title}.0'}}"
    return f"take a part of it, as in rename={{'name': '{origin.title}.KEY'}}"


def _guessed(
    title: str, origins: Mapping[str, Origin], first_rows: FirstRows, exif: bool
) -> dict[str, Field]:
    fields = {}
    for name, origin in origins.items():
        if not is_field_name(name):
            cause = f"no field can have its name; rename it, as in rename={{'name': {name!r}}}"
        elif kind := kinds.kind_of(name, origin, first_rows, exif):
            fields[name] = kind
            continue
        else:
            cause = f"no kind holds {origin.type!s:.200}; {_advice(origin)}"
        message = f"{title}: the column {origin.title!r} is left out, as {cause}"
        warn(f"{message}, or choose the others with `fields`")
    if not fields:
        raise DataError(f"{title} has no column that can be a field")
    return fields


def _fitted(title: str, name: str, kind: Field, origin: Origin, first_rows: FirstRows) -> Field:
    subject = f"{title}: the field {name!r}"
    if not kinds.can_hold(kind, origin):
        nested = kinds.holds_bytes(origin) or types.axes_and_item(origin.type)[1].num_fields
        advice = f"; {_advice(origin)}" if nested and not origin.holds_files else ""
        raise UsageError(
            f"{subject} is declared as {type(kind).__name__}, but its column holds "
            f"{origin.type!s:.200}{advice}"
        )
    kind = kinds.settled(kind, origin, first_rows)
    if not codec_of(kind).usable:
        raise DataError(f"{subject} has no first value that settles {kind}; declare it in full")
    return kind


def plan_fields(
    title: str,
    schema: Any,
    first_rows: FirstRows,
    *,
    fields: Mapping[str, Any] | None = None,
    rename: Mapping[str, str] | None = None,
    classes: Iterable[str] | None = None,
    exif: bool = True,
) -> Plan:
    """The options are as the user gave them. `first_rows` is called if a type says too little."""
    declared = declared_fields(fields, exif)
    rename = arguments.renaming(rename, "{'image': 'img'}")
    columns = _Columns(title, schema)
    if declared is None:
        origins = columns.all(rename)
    elif unused := [name for name in rename if name not in declared]:
        raise UsageError(f"rename makes a field {unused[0]!r}, which `fields` does not have")
    else:
        origins = {name: columns.named(rename.get(name, name)) for name in declared}
    label = "label" if classes is not None and "label" in origins else label_field(origins)
    if classes is not None:
        _with_classes(title, origins, classes := checked_classes(classes))
    else:
        classes = classes_of(origins)
    if declared is None:
        try:
            found = _guessed(title, origins, first_rows, exif)
        except UsageError as error:
            raise DataError(f"{title}: its schema or metadata is not valid: {error}") from None
    else:
        found = {n: _fitted(title, n, kind, origins[n], first_rows) for n, kind in declared.items()}
    return Plan(checked_fields(found), {name: origins[name] for name in found}, classes, label)
