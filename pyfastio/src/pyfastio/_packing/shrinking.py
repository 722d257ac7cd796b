"""The one lossy option of `pack`: limiting the longer side of images."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._base.doubts import Doubts
from .._base.errors import UsageError
from .._data.columns import resolve
from .._data.fields import Array, Boxes, Field, Image, Json, Keypoints, Mask, Text
from .._data.moves import Resize
from .._media.codec import EncodedFile
from .._media.evidence import Evidence
from .._media.image.column import Images
from .._media.kinds import codec_of
from .._media.lookalikes import NO_SIGN, Reach, Sign, signs_in
from .._sources.source import Source


def check_shrinkable(fields: Mapping[str, Field]) -> None:
    for name, field in fields.items():
        if isinstance(field, Mask | Boxes | Keypoints):
            raise UsageError(f"max_side would leave {name!r} out of step with its image")
        if isinstance(field, Image) and field.dtype != "uint8":
            raise UsageError(f"max_side needs uint8 images, but {name!r} holds {field.dtype}")
        if isinstance(field, Image) and not field._has_colours:
            raise UsageError(
                f"max_side needs 1, 3 or 4 channels, but {name!r} has {field.channels}"
            )


def shrink(field: Field, value: Any, max_side: int) -> Any:
    """A JPEG stays one, other files become PNG, and what already fits is untouched."""
    if not isinstance(field, Image):
        return value
    image = codec_of(field).column([value])
    assert isinstance(image, Images)
    longer = int(max(image.sizes)[0])
    if longer <= max_side:
        return value
    height, width = (np.maximum((n * max_side + longer // 2) // longer, 1) for n in image.sizes)
    resized = image.moved(Resize(height, width, "bilinear"))
    assert resized is not None
    pixels = resolve(resized)[0]
    if not isinstance(value, EncodedFile):
        return pixels
    from .._media.image import pillow_arrays

    jpeg = value.data.startswith(b"\xff\xd8") and field.channels != 4
    return EncodedFile(pillow_arrays.encode(pixels, jpeg=jpeg))


class Strays:
    """Watches the first images that are shrunk, for undeclared targets that keep their size."""

    def __init__(self, source: Source, max_side: int) -> None:
        self._fields, self._max_side = source.fields, max_side
        self._image = next((n for n, kind in self._fields.items() if isinstance(kind, Image)), "")
        self._evidence = {
            name: Evidence()
            for name, kind in self._fields.items()
            if self._image and type(kind) in (Array, Json, Text)
            if name not in source._declared_fields
        }

    def look(self, values: Mapping[str, Any]) -> None:
        """`values` are a sample's canonical ones, before it is shrunk."""
        if not (names := [name for name, evidence in self._evidence.items() if evidence.wanted]):
            return
        image = codec_of(self._fields[self._image]).column([values[self._image]])
        assert isinstance(image, Images)
        size = int(image.sizes.height[0]), int(image.sizes.width[0])
        for name in names:
            signs: Iterable[tuple[str, Sign | None]] = [("", NO_SIGN)]
            if max(size) > self._max_side:
                signs = signs_in(name, codec_of(self._fields[name]).decoded(values[name]), size, {})
            self._evidence[name].add(signs)

    def doubts(self) -> Doubts:
        verdicts = {name: each.verdict(Reach.SCALES) for name, each in self._evidence.items()}
        return {
            name: f"max_side shrinks {self._image!r} but not {name!r}{verdict[0]}, which "
            f"{verdict[1].looks}. Pack without max_side, and declare it as {verdict[1].cure()}"
            for name, verdict in verdicts.items()
            if verdict
        }
