"""Defaults that read as plain values in a signature, yet can be told from an argument."""

from typing import Any


class DefaultInt(int):
    pass


class DefaultFloat(float):
    pass


class DefaultStr(str):
    pass


NEAREST, BILINEAR = DefaultStr("nearest"), DefaultStr("bilinear")
_PLAIN_TYPES: dict[type, type] = {DefaultInt: int, DefaultFloat: float, DefaultStr: str}


def was_given(value: object) -> bool:
    return type(value) not in _PLAIN_TYPES


def plain(value: Any) -> Any:
    """`value`, without the mark of a default."""
    return value if was_given(value) else _PLAIN_TYPES[type(value)](value)
