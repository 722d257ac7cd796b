"""Which of a sample's fields are pictures, and what is drawn on each."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import PIL.Image

from .._base.errors import UsageError
from .._data.fields import Array, Boxes, Field, Image, Keypoints, Mask, PlanarClip, describe_fields
from .._pipeline.levels import LevelsByField
from .._sources.source import Source
from . import sheet
from .captions import Captions
from .overlay import Target
from .pixels import for_a_screen

_FRAMES = 4  # So many of a clip's are drawn.


def _may_be_clip(field: Field) -> bool:
    if not (isinstance(field, Array) and field.per is None and len(field.shape or ()) == 4):
        return False
    return isinstance(field, PlanarClip) or (field.shape or ())[-1] in (None, 1, 3, 4)


class Drawing:
    """Draws samples that have these fields."""

    def __init__(self, fields: Mapping[str, Field], source: Source, title: str) -> None:
        self._fields, self._title = fields, title
        self._captions = Captions(fields, source)
        images = [name for name, field in fields.items() if isinstance(field, Image)]
        self.pictures = images or [name for name, field in fields.items() if _may_be_clip(field)]
        if not self.pictures:
            raise self._nothing_to_draw()
        targets = (n for n, field in fields.items() if isinstance(field, Mask | Boxes | Keypoints))
        self._owners = {name: self._owner(name) for name in targets}

    def _nothing_to_draw(self) -> UsageError:
        return UsageError(
            f"{self._title} has no Image field to draw, only {describe_fields(self._fields)}. If "
            "one holds pictures, declare it as fio.fields.Image in the source's `fields`"
        )

    def _owner(self, target: str) -> str:
        """The picture that it is named after, as Views does it, or else the main one."""
        named = [picture for picture in self.pictures if target.startswith(f"{picture}_")]
        return max(named, key=len, default=self.pictures[0])

    def targets_of(self, picture: str) -> list[str]:
        return [name for name, owner in self._owners.items() if owner == picture]

    def needs(self) -> list[str]:
        """The fields that it reads."""
        return [*self.pictures, *self._owners, *self._captions.needs()]

    def _frames(self, name: str, value: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """An image, or some frames of a clip, each as a title and `(H, W, C)` values."""
        field, title = self._fields[name], name if len(self.pictures) > 1 else ""
        if isinstance(field, PlanarClip) or getattr(field, "layout", "HWC") != "HWC":
            value = np.moveaxis(value, -3, -1)
        if isinstance(field, Image):
            yield title, value
            return
        if value.shape[-1] not in (1, 3, 4) or not value.size:
            raise self._nothing_to_draw()
        for frame in np.unique(np.linspace(0, len(value) - 1, _FRAMES).round().astype(int)):
            yield f"{title} frame {frame}".strip(), value[frame]

    def cells(self, sample: Mapping[str, Any], levels: LevelsByField) -> list[PIL.Image.Image]:
        """A cell for each picture. The first has the sample's captions."""
        cells, captions = [], self._captions.under(sample)
        for name in self.pictures:
            targets = [
                Target(
                    self._fields[target], sample[target], self._captions.on_boxes(target, sample)
                )
                for target in self.targets_of(name)
            ]
            for title, values in self._frames(name, sample[name]):
                lines, captions = [title, *captions] if title else captions, []
                cells.append(sheet.cell(for_a_screen(values, levels[name]), targets, lines))
        return cells
