"""JSON from files, whose depth is checked before the recursive parser sees it."""

import json
from typing import Any

import numpy as np

from . import limits

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
_BLOCK = 1 << 20


def _depth(data: bytes) -> int:
    if (encoding := json.detect_encoding(data)) not in ("utf-8", "utf-8-sig"):
        data = data.decode(encoding, "replace").encode()
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
    steps = _STEPS[marks[~np.logical_xor.accumulate(marks == ord('"'))]]
    depth = deepest = 0
    for start in range(0, len(steps), _BLOCK):
        depths = depth + steps[start : start + _BLOCK].cumsum(dtype=np.int64)
        depth, deepest = int(depths[-1]), max(deepest, int(depths.max()))
    return deepest


def check_nesting(data: bytes) -> None:
    most = limits.limit("nesting")
    if len(data) > most and data.count(b"[") + data.count(b"{") > most:
        limits.check("nesting", _depth(data), "the JSON")


def parse_json(data: bytes, **options: Any) -> Any:
    """Parse as `json.loads` does, except that every fault is a ValueError."""
    check_nesting(data)
    try:
        return json.loads(data, **options)
    except RecursionError:
        raise ValueError("it is nested more deeply than Python can follow") from None
