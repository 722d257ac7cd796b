"""What the `datasets` library notes about each column, in a schema's `huggingface` metadata."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from ..._base.errors import DataError
from ..._base.json import parse_json

Feature: TypeAlias = Mapping[str, Any]  # Its "_type" is a name such as "Image" or "ClassLabel".

_LISTS = ("Sequence", "List", "LargeList")


def features_in(schema: Any, title: str) -> Any:
    """The tree of features, for `feature_at`."""
    text = (schema.metadata or {}).get(b"huggingface")
    try:
        notes = parse_json(text) if text else None
    except ValueError as error:
        raise DataError(f"{title}: its `huggingface` metadata cannot be read: {error}") from None
    return _entry(_entry(notes, "info"), "features")


def _entry(tree: Any, key: str) -> Any:
    return tree.get(key) if isinstance(tree, dict) else None


def _inside_lists(tree: Any) -> Any:
    """Before `datasets` 4, a list was also written as `[feature]`."""
    if isinstance(tree, list) and tree:
        return _inside_lists(tree[0])
    return _inside_lists(tree.get("feature")) if _entry(tree, "_type") in _LISTS else tree


def feature_at(tree: Any, keys: Iterable[str]) -> Feature:
    """The feature of the innermost values, or an empty one.

    Lists are passed through, as an old `Sequence` of a dict is stored as a struct of lists.
    """
    for key in keys:
        tree = _inside_lists(_entry(tree, key))
    return tree if isinstance(_entry(tree, "_type"), str) else {}


def class_names(feature: Feature) -> list[str] | None:
    names = feature.get("names") if feature.get("_type") == "ClassLabel" else None
    return [str(name) for name in names] if isinstance(names, list) else None
