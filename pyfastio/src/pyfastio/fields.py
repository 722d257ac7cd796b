"""The kinds of value that a sample can hold.

A declaration is a dict from field names to kinds, in which a class stands for its default instance.
`fio.open`, `fio.Writer` and several sources take one as `fields`.

A field with `per` follows a `Boxes` field: its first axis has one entry per box, it loses the
entries of boxes that an operation drops, and it arrives as a `fio.Ragged`.
"""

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
