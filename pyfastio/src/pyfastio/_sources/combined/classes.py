"""Matching several sources' classes by name, and giving labels their new numbers."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..._base.doubts import warn
from ..._base.errors import RowError, UsageError
from ..._data.columns import Arrays, flat, from_flat, shapes_of, starts_of
from ..._data.fields import Array, Field, Int, Mask
from ..._system.listing import composed
from ..source import Source
from .routes import Leaf

_LABEL_NAMES = ("label", "labels")
_LIKE_A_LABEL = re.compile(r"label|class|categor|target|(?<![a-z])cls", re.IGNORECASE)
_NO_CLASS = -1  # The new number of a place in `classes` that has no name.
_TO_SETTLE = (
    "Open the sources with the same `classes`; or, to keep all numbers as they are, set each "
    "source's `classes` attribute to None"
)


class Matched(NamedTuple):
    classes: list[str] | None
    label_field: str | None
    labels: list[list[int] | None]  # Each source's new numbers, unless its labels stay.


def _whole_numbers(fields: Mapping[str, Field]) -> list[str]:
    """The fields that could hold class numbers."""
    return [
        name
        for name, kind in fields.items()
        if isinstance(kind, Int | Mask)
        or (isinstance(kind, Array) and str(kind.dtype).startswith(("int", "uint")))
    ]


def _label_fields(sources: Sequence[Source], fields: Mapping[str, Field]) -> list[str]:
    """The fields that any source's classes are of. One that does not say goes by their names."""
    stated = {each._label_field for each in sources if each._label_field in fields}
    if any(each.classes is not None and each._label_field not in fields for each in sources):
        # Its classes are of a field with a usual name, if it has one, whatever the others say.
        usual = {name for name in _LABEL_NAMES if name in fields}
        stated |= usual if stated.isdisjoint(usual) else set()
    return [name for name in _whole_numbers(fields) if name in (stated or _LABEL_NAMES)]


def unusual_label_field(source: Source) -> str | None:
    """The field that its classes are of, unless the fields' names would lead to that one."""
    label, usual = source._label_field, [name for name in _LABEL_NAMES if name in source.fields]
    known = source.classes is not None and label in source.fields
    return label if known and usual != [label] else None


def other_classes(sources: Sequence[Source], label: str | None) -> dict[str, list[str]]:
    """The names that fields other than `label` have. These are not renumbered, so must agree."""
    longest: dict[str, tuple[list[str], Source]] = {}
    for source in (each for each in sources if each.classes is not None):
        own = {**source._other_classes, source._label_field or "": source.classes}
        for field, names in own.items():
            if field == label or field not in _whole_numbers(source.fields) or names is None:
                continue
            known, owner = longest.setdefault(field, (names, source))
            pairs = zip(map(composed, known), map(composed, names), strict=False)
            if any(ours and theirs and ours != theirs for ours, theirs in pairs):
                raise UsageError(
                    f"the classes of {field!r} are {known!r:.100} in {owner._title} and "
                    f"{names!r:.100} in {source._title}, and only the field that `classes` are of "
                    f"can be renumbered. Leave {field!r} out with `fields`; or, to keep all "
                    "numbers as they are, set each source's `classes` attribute to None"
                )
            if len(names) > len(known):
                longest[field] = names, source
    return {field: names for field, (names, _) in longest.items()}


def _is_like_a_label(name: str, kind: Field) -> bool:
    """A mask for each box only says which pixels are the object's."""
    return kind.per is None if isinstance(kind, Mask) else bool(_LIKE_A_LABEL.search(name))


def _numbers_in(classes: list[str], own: Sequence[str], title: str) -> list[int] | None:
    """Add the names that `classes` lack, and return the place there of each of `own`."""
    known, names = list(map(composed, classes)), list(map(composed, own))
    if all(ours == theirs for ours, theirs in zip(known, names, strict=False)):
        classes += own[len(classes) :]
        return None
    places, counts = {name: n for n, name in enumerate(known)}, Counter(known) | Counter(names)
    if twice := [name for name in names if name and counts[name] > 1]:
        raise UsageError(
            f"the classes of {title} cannot be matched by name, since one list has {twice[0]!r} "
            f"twice. {_TO_SETTLE}"
        )
    for name, written in zip(names, own, strict=True):
        if name and name not in places:
            places[name] = len(classes)
            classes.append(written)
    numbers = [places[name] if name else _NO_CLASS for name in names]
    return None if all(new in (old, _NO_CLASS) for old, new in enumerate(numbers)) else numbers


def match_classes(sources: Sequence[Source], fields: Mapping[str, Field]) -> Matched:
    """The first source's classes keep their numbers, and the others' new names follow them."""
    named = [source for source in sources if source.classes is not None]
    classes: list[str] = []
    labels = [
        None
        if each.classes in (None, classes)
        else _numbers_in(classes, each.classes or [], each._title)
        for each in sources
    ]
    found = _label_fields(sources, fields)
    label = found[0] if len(found) == 1 else None
    if not named or not _whole_numbers(fields):
        return Matched(classes if named else None, None, [None] * len(sources))
    moved = next((each for each, own in zip(sources, labels, strict=True) if own), None)
    bare = next((source for source in sources if source.classes is None), None)
    if bare is not None:
        problem = f"{named[0]._title} has classes and {bare._title} has none"
        cure = "set the `classes` attribute of every source: to its names, or to None for them all"
        if moved is not None:
            raise UsageError(f"{problem}, so their labels cannot be matched by name; {cure}")
        warn(f"{problem}, so labels keep their numbers, and there are no classes. Else {cure}")
        return Matched(None, None, labels)
    if moved is not None:
        problem = f"the classes of {moved._title} have other numbers than in {named[0]._title}"
        if label is None or not isinstance(fields[label], Int):
            raise UsageError(
                f"{problem}, and it is not known which of {_whole_numbers(fields)} to renumber: "
                f"that takes one Int field named 'label' or 'labels'. {_TO_SETTLE}"
            )
        others = [
            n for n in _whole_numbers(fields) if n != label and _is_like_a_label(n, fields[n])
        ]
        if others:
            warn(f"{problem}. {label!r} is renumbered, but not {others}. {_TO_SETTLE}")
    return Matched(classes, label, labels)


class Renumbering:
    """Gives the labels of any leaves their new numbers, in one look-up."""

    def __init__(self, leaves: Sequence[Leaf]) -> None:
        self._counts = np.array([len(leaf.labels or ()) for leaf in leaves], np.int64)
        self._starts = starts_of(self._counts)
        self._numbers = np.array([n for leaf in leaves for n in leaf.labels or ()], np.int64)

    def __call__(self, column: Arrays, leaves: np.ndarray) -> Arrays:
        """A negative label stands for none, and stays as it is."""
        labels, shapes = flat(column).copy(), shapes_of(column)
        rows = np.arange(len(leaves)).repeat(shapes.prod(axis=1))
        places = np.flatnonzero((self._counts[leaves[rows]] > 0) & (labels >= 0))
        old, owners = labels[places], leaves[rows[places]]
        known = old < self._counts[owners]
        new = self._numbers[self._starts[owners] + old * known]
        if (bad := ~known | (new == _NO_CLASS)).any():
            first = int(bad.argmax())
            cause = f"its label {old[first]} has no name in `classes`, so it has no new number"
            raise RowError(int(rows[places[first]]), cause)
        labels[places] = new
        return from_flat(labels, shapes)
