"""DALI's colour operations, each of which is a matrix for every sample."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import Chain, Chunk, ChunkOp, DeviceChunk, Draws, Unfinished, choice, dtype_name
from pyfastio.fields import Field, Image

from .._on_device.colour import twisted
from .._shared.linking import linked
from .._shared.settings import On, between, fixed_or_interval, number

Amount = float | tuple[float, float]

_TOPS = {"uint8": 255, "uint16": 65535, "float32": 0}
_CENTRES = {"uint8": 128.0, "uint16": 32768.0, "float32": 0.5}
_TO_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.321], [0.211, -0.523, 0.311]])
# A turn of the chroma plane is a sum of these three: its luma, cosine and sine parts.
_LUMA, _COSINE, _SINE = (
    (np.linalg.inv(_TO_YIQ) @ np.array(part) @ _TO_YIQ).round(12)
    for part in (np.diag([1, 0, 0]), np.diag([0, 1, 1]), [[0, 0, 0], [0, 0, 1], [0, -1, 0]])
)


def _turned(hue: np.ndarray, saturation: np.ndarray) -> np.ndarray:
    angle = np.radians(hue)
    return np.asarray(_LUMA + saturation * (np.cos(angle) * _COSINE + np.sin(angle) * _SINE))


class _Twisted(Unfinished):
    """Pixels with pending matrices, so that floats between two steps never reach memory."""

    def __init__(self, source: Chain, matrices: np.ndarray, dtype: str) -> None:
        self.source, self.matrices, self._dtype = source, matrices, dtype

    @property
    def shapes(self) -> np.ndarray:
        return self.source.shapes

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._dtype)

    def chain(self) -> Chain:
        from .._kernels.detection import twist

        top = np.array([_TOPS[self._dtype]], np.float32)
        return linked(self.source, twist, self.matrices, top, self.shapes, dtype=self.dtype)


class _Twist(ChunkOp):
    """The base of operations that put every pixel through a matrix drawn for its sample."""

    _kinds = (Image,)
    _amounts: tuple[str, ...]

    def __init__(self, dtype: Any, on: On, **amounts: Amount) -> None:
        super().__init__(on=on)
        self._amounts = tuple(amounts)
        for name, amount in amounts.items():
            fixed_or_interval(name, amount)
            setattr(self, name, amount)
        self.dtype = None if dtype is None else choice("dtype", dtype_name(dtype), tuple(_TOPS))

    def _affine(self, field: Image, *amounts: np.ndarray) -> tuple[Any, Any]:
        """The matrix and the offset, from amounts of the shape `(rows, 1, 1)`."""
        raise NotImplementedError

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        self._ranges = np.array(
            [fixed_or_interval(name, getattr(self, name)) for name in self._amounts]
        )
        outputs = dict(fields)
        for name in names:
            field = fields[name]
            assert isinstance(field, Image)
            if field.layout == "CHW":
                raise UsageError(f"{name!r} is already CHW; put this step before Normalize")
            if field.channels != 3 or field.dtype not in _TOPS:
                raise UsageError(
                    f"it takes RGB images of {', '.join(_TOPS)}, but {name!r} has "
                    f"{field.channels} channel(s) of {field.dtype}"
                )
            outputs[name] = dataclasses.replace(field, dtype=self.dtype or field.dtype)
        return outputs

    def _plan(self, chunk: Chunk, names: Sequence[str], draws: Draws) -> np.ndarray:
        amounts = between(draws.uniforms(0, len(self._ranges)), self._ranges.T[:, :, None])
        return np.asarray(amounts[:, :, None, None])

    def _matrices(self, field: Image, amounts: np.ndarray) -> np.ndarray:
        """`(rows, 3, 4)`, with the offset in the last column."""
        matrices = np.empty((amounts.shape[1], 3, 4), np.float32)
        matrices[:, :, :3], matrices[:, :, 3:] = self._affine(field, *amounts)
        return matrices

    def _only_chains(self, fields: Mapping[str, Field], names: Sequence[str]) -> bool:
        return True

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: np.ndarray) -> None:
        for name in names:
            field, column = chunk.fields[name], chunk.columns[name]
            assert isinstance(field, Image)
            matrices = self._matrices(field, parameters).reshape(-1, 1, 3, 4)
            if isinstance(column, _Twisted) and field.dtype == "float32":
                source, matrices = column.source, np.concatenate([column.matrices, matrices], 1)
            else:
                source = chunk.chain(name)
            chunk.columns[name] = _Twisted(source, matrices, self.dtype or field.dtype)

    def _check_device(self, fields: Mapping[str, Field], names: Sequence[str]) -> None:
        """A device takes every image that the host does."""

    def _apply_on_device(
        self, chunk: DeviceChunk, names: Sequence[str], parameters: np.ndarray
    ) -> None:
        for name in names:
            field = chunk.fields[name]
            assert isinstance(field, Image)
            matrices = self._matrices(field, parameters)
            chunk.columns[name] = twisted(chunk.sheets(name), matrices, self.dtype or field.dtype)


class Hsv(_Twist):
    """Turn the hue, and scale the saturation and the value, in YIQ space, as DALI's `hsv` does.

    Each amount is a number, or `(low, high)` to draw from for every sample. It takes RGB images of
    uint8, uint16 or float32 that are not CHW, so it goes before `Normalize`.

    Args:
        hue: The angle by which the chroma turns, in degrees.
        saturation: The factor for the chroma.
        value: The factor for every channel.
        dtype: The result's dtype: `"uint8"`, `"uint16"` or `"float32"`. `None` keeps the input's.
            Values are not rescaled.
        on: The field or fields to change. By default every image.

    Example:
        pipeline = [T.Resize((300, 300)), T.Hsv(hue=(-18, 18), saturation=(0.5, 1.5))]
    """

    def __init__(
        self,
        *,
        hue: Amount = 0.0,
        saturation: Amount = 1.0,
        value: Amount = 1.0,
        dtype: Any = None,
        on: On = None,
    ) -> None:
        super().__init__(dtype, on, hue=hue, saturation=saturation, value=value)

    def _affine(self, field: Image, *amounts: np.ndarray) -> tuple[Any, Any]:
        hue, saturation, value = amounts
        return value * _turned(hue, saturation), 0


class ColorTwist(_Twist):
    """Change hue and saturation, then contrast, then brightness, as DALI's `color_twist` does.

    Each amount is a number, or `(low, high)` to draw from for every sample. It takes RGB images of
    uint8, uint16 or float32 that are not CHW, so it goes before `Normalize`.

    Args:
        hue: The angle by which the chroma turns in YIQ space, in degrees.
        saturation: The factor for the chroma.
        contrast: The factor for each value's distance from mid-grey, which is 128 for uint8, 32768
            for uint16 and 0.5 for floats.
        brightness: The factor for every value.
        dtype: The result's dtype: `"uint8"`, `"uint16"` or `"float32"`. `None` keeps the input's.
            Values are not rescaled.
        on: The field or fields to change. By default every image.

    Example:
        pipeline = [T.Resize((300, 300)), T.ColorTwist(hue=(-18, 18), contrast=(0.5, 1.5))]
    """

    def __init__(
        self,
        *,
        hue: Amount = 0.0,
        saturation: Amount = 1.0,
        contrast: Amount = 1.0,
        brightness: Amount = 1.0,
        dtype: Any = None,
        on: On = None,
    ) -> None:
        super().__init__(
            dtype, on, hue=hue, saturation=saturation, contrast=contrast, brightness=brightness
        )

    def _affine(self, field: Image, *amounts: np.ndarray) -> tuple[Any, Any]:
        hue, saturation, contrast, brightness = amounts
        offset = brightness * (1 - contrast) * _CENTRES[field.dtype]
        return brightness * contrast * _turned(hue, saturation), offset


class BrightnessContrast(_Twist):
    """Compute `brightness * (centre + contrast * (x - centre))` plus a shift, as DALI does.

    Each amount is a number, or `(low, high)` to draw from for every sample. It takes RGB images of
    uint8, uint16 or float32 that are not CHW, so it goes before `Normalize`.

    Args:
        brightness: The factor for every value.
        brightness_shift: What to add, as a share of the result's maximum, which is 1 for floats.
        contrast: The factor for each value's distance from the centre.
        contrast_center: The centre, as one number. `None` is 128 for uint8, 32768 for uint16 and
            0.5 for floats, so floats from 0 to 255 need 128 here.
        dtype: The result's dtype: `"uint8"`, `"uint16"` or `"float32"`. `None` keeps the input's.
            Values are not rescaled.
        on: The field or fields to change. By default every image.

    Example:
        pipeline = [T.Resize((300, 300)), T.BrightnessContrast(brightness=(0.875, 1.125))]
    """

    def __init__(
        self,
        *,
        brightness: Amount = 1.0,
        brightness_shift: Amount = 0.0,
        contrast: Amount = 1.0,
        contrast_center: float | None = None,
        dtype: Any = None,
        on: On = None,
    ) -> None:
        super().__init__(
            dtype, on, brightness=brightness, brightness_shift=brightness_shift, contrast=contrast
        )
        given = contrast_center is not None
        self.contrast_center = number("contrast_center", contrast_center) if given else None

    def _affine(self, field: Image, *amounts: np.ndarray) -> tuple[Any, Any]:
        brightness, shift, contrast = amounts
        centre = _CENTRES[field.dtype] if self.contrast_center is None else self.contrast_center
        top = _TOPS[self.dtype or field.dtype] or 1
        return brightness * contrast * np.eye(3), brightness * (1 - contrast) * centre + shift * top
