"""Turning a mask's colours into classes, by its table.

A mask has long runs of one colour, so only the first pixel of each run is looked up.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from ..._base.errors import BadValueError
from ..._data.colour_tables import MOST_GREY, as_rgba
from ..._data.fields import Mask
from ..arrays import fitted

COLOURS_CURE = "if its colours are classes, give their table, as in fio.fields.Mask(colors=...)"
_PLACES = np.array([1 << 40, 1 << 24, 1 << 8, 1])  # Of red, green, blue and alpha in one number.
_GREY = int(_PLACES[:3].sum())


def _runs(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The value and the length of each run, from row to row."""
    flat = pixels.reshape(-1)
    is_first = np.ones(len(flat), bool)
    np.not_equal(flat[1:], flat[:-1], out=is_first[1:])
    starts = np.flatnonzero(is_first)
    return flat[starts], np.diff(starts, append=len(flat))


class ColourTable:
    def __init__(self, field: Mask) -> None:
        colours, classes = zip(*field.colors, strict=True)
        self._default = field.default
        self._has_alpha = any(not isinstance(each, int) and len(each) == 4 for each in colours)
        self._codes = np.array(list(map(as_rgba, colours)), np.int64) @ _PLACES  # They ascend.
        classes += () if field.default is None else (field.default,)
        try:
            self._classes = fitted(field, np.array([classes], np.int64))[0]
        except BadValueError:
            raise BadValueError(
                f"its classes run from {min(classes)} to {max(classes)}, which do not fit in "
                f"{field.dtype}; give the Mask a wider dtype"
            ) from None

    def _mapped(
        self, shape: tuple[int, ...], colours: np.ndarray, codes: np.ndarray, lengths: np.ndarray
    ) -> np.ndarray:
        """The classes of runs of these colours."""
        places = self._codes.searchsorted(codes)
        unknown = self._codes.take(places, mode="clip") != codes
        if self._default is None and unknown.any():
            run = int(unknown.argmax())
            row, column = divmod(int(lengths[:run].sum()), shape[1])
            colour = colours[run].tolist()
            what = f"colour {tuple(colour)}" if colours.ndim > 1 else f"grey level {colour}"
            raise BadValueError(
                f"the {what}, at row {row} and column {column}, is not in the mask's `colors`; "
                "add it, or give all other colours a class, as in Mask(colors=..., default=255)"
            )
        places[unknown] = -1
        classes: np.ndarray = self._classes[places].repeat(lengths).reshape(shape)
        return classes

    def of_grey(self, levels: np.ndarray) -> np.ndarray:
        greys, lengths = _runs(levels)
        whole = np.nan_to_num(greys).astype(np.float64).clip(0, MOST_GREY).astype(np.int64)
        codes = np.where(whole == greys, whole * _GREY + 255, -1)
        return self._mapped(levels.shape, greys, codes, lengths)

    def of_rgba(self, pixels: np.ndarray) -> np.ndarray:
        """`pixels` are contiguous uint8 `(H, W, 4)`."""
        packed, lengths = _runs(pixels.view(np.uint32))
        colours = packed.view(np.uint8).reshape(-1, 4)
        if not self._has_alpha:
            colours = colours[:, :3]
        codes = colours @ _PLACES[: colours.shape[1]] + (0 if self._has_alpha else 255)
        return self._mapped(pixels.shape[:2], colours, codes, lengths)

    def of_picture(self, picture: Any) -> np.ndarray:
        """The classes of one of Pillow's images. A palette counts by its colours."""
        plain_grey = picture.mode == "L" and "transparency" not in picture.info
        if plain_grey or picture.mode.startswith(("I", "F")):
            return self.of_grey(np.asarray(picture))
        try:
            rgba = picture if picture.mode == "RGBA" else picture.convert("RGBA")
        except ValueError as error:
            raise BadValueError(f"cannot find the colours of {picture.mode}: {error}") from None
        return self.of_rgba(np.asarray(rgba))

    def of_array(self, array: np.ndarray) -> np.ndarray:
        """An array of colours is looked up. One without channels holds classes already."""
        if array.ndim == 3 and array.shape[2] in (3, 4) and array.dtype == np.uint8:
            rgba = np.full((*array.shape[:2], 4), 255, np.uint8)
            rgba[:, :, : array.shape[2]] = array
            return self.of_rgba(rgba)
        if array.ndim == 2 and len(strays := np.setdiff1d(_runs(array)[0], self._classes)):
            raise BadValueError(
                f"an (H, W) array holds classes and not colours, but {strays[0]} is none of those "
                "in `colors`; give the mask as a file or Pillow's image, or declare a plain Mask"
            )
        return array


@lru_cache(64)
def table_of(field: Mask) -> ColourTable:
    return ColourTable(field)
