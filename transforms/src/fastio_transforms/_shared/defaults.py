"""Defaults that read as plain values in a signature, yet can be told from an argument."""


class DefaultInt(int):
    pass


class DefaultFloat(float):
    pass


class DefaultStr(str):
    pass


def was_given(value: object) -> bool:
    return not isinstance(value, DefaultInt | DefaultFloat | DefaultStr)
