"""Reading a `data.yaml`. It is only parsed into nodes of text, so nothing in it can run."""

from typing import Any, NamedTuple

from ..._base import limits
from ..._base.errors import DataError
from ..._base.extras import missing_extra
from ..._system.text_file import LineError
from ..boxes.layout import check_size, lines_in
from ..folder.parts import names_a_split

_MOST_CLASSES, _MOST_KEYPOINTS = 1_000_000, 10_000
_MOST_ALIASES = 16
_NULLS = ("", "~", "null", "Null", "NULL")


class Config(NamedTuple):
    path: str | None
    splits: dict[str, list[str]]  # The folders, lists and images of each, as they are written.
    names: list[str] | None
    class_count: int | None
    keypoints: tuple[int, int] | None  # How many an object has, and the numbers in each.
    flip_order: list[int] | None


def _fault(node: Any, cause: str) -> LineError:
    """`node` may also be an event."""
    return LineError(node.start_mark.line + 1, cause)


def _check_events(yaml: Any, events: Any) -> None:
    depth, aliases, most = 0, 0, limits.limit("nesting")
    for event in events:
        if getattr(event, "tag", None):
            raise _fault(event, f"tags such as {event.tag!r:.80} are not read; write a plain value")
        # PyYAML writes one for a list that two splits share. Many, or deeper ones, multiply.
        if isinstance(event, yaml.AliasEvent):
            aliases += 1
            if depth > 1 or aliases > _MOST_ALIASES:
                raise _fault(event, "an alias here is not expanded; write its value out")
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > most:
            try:
                limits.check("nesting", depth, "the YAML")
            except limits.OverLimitError as error:
                raise _fault(event, str(error)) from None


def _top_nodes(text: str) -> dict[str, Any]:
    """The node of each key that has a value."""
    try:
        import yaml
    except ImportError as error:
        raise missing_extra("a YAML file", "yolo", error) from None
    loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
    try:
        _check_events(yaml, yaml.parse(text, loader))
        top = yaml.compose(text, loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = ", ".join(filter(None, [error.context, error.problem]))
        raise LineError(line, f"it is not valid YAML: {cause}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise LineError(line, f"it is not valid YAML: {error.reason}") from None
    if top is None or top.id != "mapping":
        raise LineError(1, "expected keys such as `train` and `names`")
    nodes = {key.value: node for key, node in top.value if key.id == "scalar"}
    if "<<" in nodes:
        raise _fault(nodes["<<"], "`<<` is not expanded; write the keys that it stands for")
    return {key: node for key, node in nodes.items() if not _is_null(node)}


def _is_null(node: Any) -> bool:
    return bool(node.id == "scalar" and not node.style and node.value in _NULLS)


def _text(node: Any) -> str:
    if node.id != "scalar":
        raise _fault(node, f"expected one value, not a {node.id}")
    return str(node.value).strip()


def _number(node: Any, most: int) -> int:
    text = _text(node)
    if not (text.isdecimal() and len(text) < 10 and int(text) <= most):
        raise _fault(node, f"expected a whole number from 0 to {most:,}, not {text!r:.60}")
    return int(text)


def _items(node: Any) -> list[Any]:
    return list(node.value) if node.id == "sequence" else [node]


def _names(node: Any) -> list[str]:
    if node.id == "scalar":
        raise _fault(node, "`names` must be a list, or a mapping from numbers to names")
    if node.id == "sequence":
        return list(map(_text, node.value))
    names: dict[int, str] = {}
    for key, name in node.value:
        if (number := _number(key, _MOST_CLASSES)) in names:
            raise _fault(key, f"class {number} is named twice")
        names[number] = _text(name)
    return [names.get(number, "") for number in range(max(names, default=-1) + 1)]


def _keypoint_shape(node: Any) -> tuple[int, int]:
    shape = [_number(item, _MOST_KEYPOINTS) for item in _items(node)]
    if len(shape) != 2 or not shape[0] or shape[1] not in (2, 3):
        raise _fault(node, "`kpt_shape` must be the number of keypoints, and then 2 or 3")
    return shape[0], shape[1]


def _config(nodes: dict[str, Any]) -> Config:
    names = _names(nodes["names"]) if "names" in nodes else None
    count = _number(nodes["nc"], _MOST_CLASSES) if "nc" in nodes else None
    if names is not None and count not in (None, len(names)):
        raise _fault(nodes["nc"], f"`nc` is {count}, but `names` has {len(names)}")
    splits = {
        key: list(map(_text, _items(node)))
        for key, node in nodes.items()
        if (names_a_split(key) or key == "minival") and node.id != "mapping" and node.value
    }
    flips = _items(nodes["flip_idx"]) if "flip_idx" in nodes else []
    return Config(
        _text(nodes["path"]) if "path" in nodes else None,
        splits,
        names,
        count if names is None else len(names),
        _keypoint_shape(nodes["kpt_shape"]) if "kpt_shape" in nodes else None,
        [_number(item, _MOST_KEYPOINTS) for item in flips] or None,
    )


def read_config(path: str) -> Config:
    check_size(path)
    try:
        return _config(_top_nodes("\n".join(lines_in(path))))
    except LineError as error:
        raise DataError(f"cannot use {path}: {error}") from None
