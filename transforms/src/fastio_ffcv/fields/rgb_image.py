"""RGB images, raw or as JPEG, and their decoders."""

import io
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pyfastio import UsageError
from pyfastio._ffcv import JPEG, RAW, TypeId
from pyfastio._ops import Crop, RowError, Sizes, is_foreign, resolve

from .._builtin import Decoder, decoded_state, moved
from .._crops import random_crop, resized
from .._functions import Function
from .._stored import Rows, StoredField
from ..pipeline.operation import AllocationQuery, State
from .base import Field, Malloc, _BuiltInField, _store

__all__ = [
    "CenterCropRGBImageDecoder",
    "RGBImageField",
    "RandomResizedCropRGBImageDecoder",
    "ResizedCropRGBImageDecoder",
    "SimpleRGBImageDecoder",
]

_UINT8 = np.dtype(np.uint8)
_WRITE_MODES = ("raw", "jpg", "smart", "proportion")
_LONGEST_SIDE = (1 << 16) - 1


class SimpleRGBImageDecoder(Decoder):
    """Gives whole images as uint8 `(B, H, W, 3)`. All in the file must have one size.

    Example:
        from fastio_ffcv.fields.decoders import SimpleRGBImageDecoder
        from fastio_ffcv.transforms import RandomHorizontalFlip, ToTensor

        pipelines = {"image": [SimpleRGBImageDecoder(), RandomHorizontalFlip(), ToTensor()]}
    """

    def _largest(self) -> tuple[int, int]:
        height, width = (int(self.metadata[side].max(initial=0)) for side in ("height", "width"))
        return height, width

    def declare_state_and_memory(self, previous_state: State) -> tuple[State, Any]:
        height, width = self._largest()
        if (self.metadata["height"] != height).any() or (self.metadata["width"] != width).any():
            raise TypeError(
                "SimpleRGBImageDecoder needs images of one size, and these differ; begin the "
                "pipeline with RandomResizedCropRGBImageDecoder or CenterCropRGBImageDecoder"
            )
        return decoded_state(previous_state, (height, width, 3), _UINT8)

    def _decode(self, stored: StoredField, rows: Rows) -> Any:
        return stored.images(rows)


class ResizedCropRGBImageDecoder(SimpleRGBImageDecoder):
    """The base of decoders that crop each image, and resize the crop by area averaging.

    A subclass has a property `get_crop_generator`, which gives a function from
    `(height, width, scale, ratio)` to the crop's `(top, left, height, width)`. `scale` and `ratio`
    are the decoder's attributes.

    Args:
        output_size: The result's `(height, width)` in pixels. It may be assigned between epochs.

    Example:
        from fastio_ffcv.fields.rgb_image import ResizedCropRGBImageDecoder

        class WholeImageDecoder(ResizedCropRGBImageDecoder):
            @property
            def get_crop_generator(self):
                return lambda height, width, scale, ratio: (0, 0, height, width)

        pipelines = {"image": [WholeImageDecoder((224, 224))]}
    """

    scale: Any = None
    ratio: Any = None
    _generator: Function | None = None

    def __init__(self, output_size: Any) -> None:
        self.output_size = output_size

    def declare_state_and_memory(self, previous_state: State) -> tuple[State, Any]:
        if np.shape(self.output_size) != (2,) or min(self.output_size) < 1:
            raise UsageError(f"output_size must be (height, width), not {self.output_size!r}")
        self._size = tuple(map(int, self.output_size))
        self.max_height, self.max_width = self._largest()
        generator: Callable[..., Any] | None = getattr(self, "get_crop_generator", None)
        if generator is not None and self._generator is None:
            self._generator = Function(generator, type(self).__name__, compiled=True)
        state, output = decoded_state(previous_state, (*self._size, 3), _UINT8)
        # Only a subclass with code of its own is given these buffers.
        return state, (output, AllocationQuery((self.max_height * self.max_width * 3,), _UINT8))

    def _crop(self, sizes: Sizes, rows: Rows) -> Crop:
        raise UsageError("a ResizedCropRGBImageDecoder needs a get_crop_generator property")

    def _generated_crop(self, generator: Function, sizes: Sizes) -> Crop:
        settings = [np.array(v) if isinstance(v, tuple) else v for v in (self.scale, self.ratio)]
        pairs = np.stack(sizes, axis=1).tolist()
        crop = Crop(*np.array([generator(*pair, *settings) for pair in pairs]).astype(np.int64).T)
        if (bad := crop.outside(sizes) | (crop.height < 1) | (crop.width < 1)).any():
            raise RowError(int(bad.argmax()), "get_crop_generator's crop is empty or sticks out")
        return crop

    def _decode(self, stored: StoredField, rows: Rows) -> Any:
        images = stored.images(rows)
        if self._generator is None:
            crop = self._crop(images.sizes, rows)
        else:
            crop = self._generated_crop(self._generator, images.sizes)
        return resized(moved(images, crop), *self._size)


class RandomResizedCropRGBImageDecoder(ResizedCropRGBImageDecoder):
    """Decodes a crop of random area and aspect ratio, and resizes it by area averaging.

    Args:
        output_size: The result's `(height, width)` in pixels. It may be assigned between epochs.
        scale: The range of the crop's area, as a share of the image's.
        ratio: The range of its width divided by its height.

    Example:
        from fastio_ffcv.fields.decoders import RandomResizedCropRGBImageDecoder

        pipelines = {"image": [RandomResizedCropRGBImageDecoder((224, 224))]}
    """

    def __init__(
        self, output_size: Any, scale: Any = (0.08, 1.0), ratio: Any = (0.75, 4 / 3)
    ) -> None:
        super().__init__(output_size)
        self.scale = scale
        self.ratio = ratio

    def _crop(self, sizes: Sizes, rows: Rows) -> Crop:
        return random_crop(sizes, self.scale, self.ratio, rows)


class CenterCropRGBImageDecoder(ResizedCropRGBImageDecoder):
    """Decodes a square from the middle of each image, and resizes it by area averaging.

    Args:
        output_size: The result's `(height, width)` in pixels. It may be assigned between epochs.
        ratio: The square's side as a share of the image's shorter side, above 0 and at most 1.

    Example:
        from fastio_ffcv.fields.decoders import CenterCropRGBImageDecoder

        pipelines = {"image": [CenterCropRGBImageDecoder((224, 224), ratio=224 / 256)]}
    """

    def __init__(self, output_size: Any, ratio: float) -> None:
        super().__init__(output_size)
        self.ratio = ratio

    def _crop(self, sizes: Sizes, rows: Rows) -> Crop:
        if not 0 < self.ratio <= 1:
            raise UsageError(f"ratio must be above 0 and at most 1, not {self.ratio}")
        side = np.maximum((self.ratio * np.minimum(*sizes)).astype(np.int64), 1)
        return Crop((sizes.height - side) // 2, (sizes.width - side) // 2, side, side)


class _Prepared(NamedTuple):
    mode: int
    height: int
    width: int
    data: np.ndarray


def _checked_pixels(image: Any) -> np.ndarray:
    if is_foreign(image, "PIL.Image", "Image"):
        image = np.asarray(image)
    if not isinstance(image, np.ndarray):
        raise TypeError(f"an image is a Pillow image or an array, not a {type(image).__name__}")
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise ValueError(
            f"an image is uint8 (height, width, 3), not {image.dtype} {image.shape}; "
            "for a Pillow image, call convert('RGB')"
        )
    return image


class RGBImageField(_BuiltInField):
    """Stores an RGB image for each sample, as raw pixels or as a JPEG.

    Args:
        write_mode: Which images become JPEGs: none with `"raw"`, all with `"jpg"`, the large ones
            with `"smart"`, or a random share with `"proportion"`.
        max_resolution: The longest side to store, in pixels. Larger images are shrunk to it.
        smart_threshold: With `"smart"`, the number of raw bytes above which an image becomes a
            JPEG. With `None`, none does.
        jpeg_quality: The quality of the JPEGs, up to 100.
        compress_probability: With `"proportion"`, the probability that an image becomes a JPEG.

    Example:
        from fastio_ffcv.fields import IntField, RGBImageField

        fields = {"image": RGBImageField("jpg", max_resolution=500), "label": IntField()}
    """

    _type_id = TypeId.IMAGE
    _decoder = SimpleRGBImageDecoder

    def __init__(
        self,
        write_mode: str = "raw",
        max_resolution: int | None = None,
        smart_threshold: int | None = None,
        jpeg_quality: int = 90,
        compress_probability: float = 0.5,
    ) -> None:
        if write_mode not in _WRITE_MODES:
            raise UsageError(f"write_mode must be one of {_WRITE_MODES}, not {write_mode!r}")
        self.write_mode = write_mode
        self.max_resolution = max_resolution
        self.smart_threshold = smart_threshold
        self.jpeg_quality = int(jpeg_quality)
        self.proportion = compress_probability

    @staticmethod
    def from_binary(binary: np.ndarray) -> Field:
        return RGBImageField()

    def _compresses(self, pixels: np.ndarray) -> bool:
        if self.write_mode == "smart":
            return self.smart_threshold is not None and pixels.nbytes > self.smart_threshold
        if self.write_mode == "proportion":
            return bool(np.random.random() < self.proportion)
        return self.write_mode == "jpg"

    def _prepare(self, image: Any) -> _Prepared:
        """The costly part of `encode`, which needs no place in the file and so can run anywhere."""
        pixels = _checked_pixels(image)
        if self.max_resolution is not None and self.max_resolution < max(pixels.shape[:2]):
            ratio = self.max_resolution / max(pixels.shape[:2])
            height, width = (max(int(ratio * side), 1) for side in pixels.shape[:2])
            pixels = resolve(resized(pixels[None], height, width))[0]
        height, width = pixels.shape[:2]
        if max(height, width) > _LONGEST_SIDE:
            raise ValueError(f"a .beton file cannot hold {width}x{height}; set max_resolution")
        if not self._compresses(pixels):
            return _Prepared(RAW, height, width, pixels)
        from PIL import Image

        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "JPEG", quality=self.jpeg_quality, subsampling="4:2:0")
        return _Prepared(JPEG, height, width, np.frombuffer(file.getvalue(), np.uint8))

    def encode(self, destination: np.ndarray, image: Any, malloc: Malloc) -> None:
        """Store one image.

        Args:
            destination: An array that holds the sample's one cell, to be filled.
            image: An RGB Pillow image, or a uint8 array of `(height, width, 3)`.
            malloc: A function from a size in bytes to a new payload: its pointer, and a uint8 array
                to fill.
        """
        mode, height, width, data = image if isinstance(image, _Prepared) else self._prepare(image)
        destination[0] = mode, width, height, _store(data, malloc)
