"""The kinds of value that a sample can hold."""

from ._data.fields import (
    Array,
    Audio,
    Boxes,
    Bytes,
    Field,
    Float,
    Image,
    Int,
    Json,
    Keypoints,
    Mask,
    Text,
)

__all__ = [
    "Array",
    "Audio",
    "Boxes",
    "Bytes",
    "Field",
    "Float",
    "Image",
    "Int",
    "Json",
    "Keypoints",
    "Mask",
    "Text",
]
