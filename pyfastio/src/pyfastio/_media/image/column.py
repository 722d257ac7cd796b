"""uint8 images on their way through libfastio, gathering the steps that one call can do."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ..._base.errors import RowError, among_rows, map_rows
from ..._base.limits import check_pixels, limit
from ..._data.chains import Chain, Chainable, Link
from ..._data.columns import Arrays, borders_of, flat, places_in, resolve, shapes_of
from ..._data.contents import Contents
from ..._data.move_pixels import move_pixels
from ..._data.moves import Crop, Flip, Move, Resize, Scale, Sizes
from ..._native import address, call_rows, ffi, lib, pointer, simd_level, struct_dtype
from ..._system.sharing import in_pieces
from .checkpoints import with_memo
from .declined import decode_declined, may_be_declined, was_declined

IMAGE = struct_dtype("fastio_image")
_JOB = struct_dtype("fastio_image_job")
_FILTERS = {
    "bilinear": lib.FASTIO_FILTER_BILINEAR,
    "bicubic": lib.FASTIO_FILTER_BICUBIC,
    "lanczos": lib.FASTIO_FILTER_LANCZOS,
    "nearest": lib.FASTIO_FILTER_NEAREST,
    "area": lib.FASTIO_FILTER_AREA,
}
_LONGEST_SIDE = 2**31 - 1  # A job holds its lengths as int32.
_DTYPES = {"float32": lib.FASTIO_DTYPE_FLOAT32, "float16": lib.FASTIO_DTYPE_FLOAT16}


def max_scans() -> int:
    return min(limit("jpeg_scans"), 2**31 - 1)


def check_pixel_limit(images: np.ndarray) -> None:
    """Raw pixels are free of the limit, as they take no more room than their file."""
    pixels = images["height"].astype(np.int64) * images["width"]
    if pixels.max(initial=0) > limit("pixels"):
        encoded = images["encoding"] != lib.FASTIO_ENCODING_RAW
        sizes = np.stack([images["height"], images["width"]], axis=1) * encoded[:, None]
        map_rows(lambda size: check_pixels(*size), sizes.tolist())


def _check_sides(resize: Resize) -> None:
    if (too_long := np.maximum(resize.height, resize.width) > _LONGEST_SIDE).any():
        row = int(too_long.argmax())
        raise RowError(
            row,
            f"it cannot be resized to {resize.height[row]}x{resize.width[row]}; choose a size with "
            f"sides of at most {_LONGEST_SIDE:,} pixels",
        )


def probed(files: Contents) -> np.ndarray:
    """A `fastio_image` for each file, with what its header says."""
    images = np.zeros(len(files.sizes), IMAGE)
    images["data"], images["size"] = files.addresses, files.sizes
    call_rows(lib.fastio_image_probe, pointer(images, "fastio_image"), len(images))
    check_pixel_limit(images)
    return images


def can_fuse(scale: Scale) -> bool:
    return scale.dtype in _DTYPES


def can_follow(pending: Scale | None, scale: Scale) -> bool:
    """Whether the store can apply `scale` after `pending`, which it can if that only casts."""
    return can_fuse(scale) and not (pending and (pending.bias.any() or (pending.scale != 1).any()))


def store_options(scale: Scale | None) -> Any:
    """A `fastio_image_options` that says only in which form the pixels are stored."""
    options = ffi.new("fastio_image_options *")
    if scale:
        options.dtype = _DTYPES[scale.dtype]
        options.planar = scale.planar
        options.scale = scale.scale.tolist()
        options.bias = scale.bias.tolist()
    return options


def _upright_sizes(images: np.ndarray) -> Sizes:
    turned = images["orientation"] > 4
    height = np.where(turned, images["width"], images["height"]).astype(np.int64)
    width = np.where(turned, images["height"], images["width"]).astype(np.int64)
    return Sizes(height, width)


def _run(jobs: np.ndarray, options: Any) -> None:
    """Run the jobs in order, going on from any that libfastio declines once Pillow has its file."""
    first = 0
    while True:
        try:
            rest = pointer(jobs[first:], "fastio_image_job")
            return call_rows(lib.fastio_image_run, rest, len(rest), options)
        except RowError as error:
            first = error.row = first + error.row
            if not was_declined(jobs["image"], error):
                raise
        # The name keeps the pixels alive until their job has run.
        _pixels = decode_declined(jobs["image"], first, options)


class Images(Chainable):
    """Image files or raw pixels, with a pending crop, resize, window, flip and scale.

    Immutable: each step gives a new object, or None if doing it in the same call could change
    the result.
    """

    stage = "decode"
    approximate = False
    # Whether a resize may join a pending flip. The pixels are the same, but less is decoded.
    # That could hide damage which earlier releases replaced, so none of their pipelines asks.
    resizes_flipped = False
    _owners: Sequence[object] = ()
    _samples: int = lib.FASTIO_SAMPLES_COLOURS
    _from_steps = False  # Whether the pixels are the work of earlier steps.
    _resize: Resize | None = None
    _window: Crop | None = None
    _flip: Flip | None = None
    _scale: Scale | None = None

    def __init__(
        self,
        images: np.ndarray,
        channels: int,
        owners: Sequence[object],
        samples: int = lib.FASTIO_SAMPLES_COLOURS,
    ) -> None:
        """`images` holds `fastio_image` structs that point into `owners`."""
        check_pixel_limit(images)
        self._hold(images, channels, _upright_sizes(images))
        self._owners, self._samples = owners, samples

    def _hold(self, images: np.ndarray, channels: int, sizes: Sizes) -> None:
        self._images, self._channels = images, channels
        origin = np.zeros(len(images), np.int64)
        self._crop = Crop(origin, origin, *sizes)

    @classmethod
    def from_pixels(cls, column: Arrays) -> "Images":
        data, shapes = np.ascontiguousarray(flat(column)), shapes_of(column)
        result, borders = cls.of_shapes(shapes), borders_of(shapes, 1, address(data))
        result._images["data"], result._images["size"] = borders[:-1], borders[1:] - borders[:-1]
        result._owners = [data]
        return result

    @classmethod
    def of_shapes(cls, shapes: np.ndarray) -> "Images":
        """Images without pixels, for a `link` that gets those from its chain."""
        images, sizes = np.zeros(len(shapes), IMAGE), Sizes(shapes[:, 0], shapes[:, 1])
        images["height"], images["width"], images["orientation"] = *sizes, 1
        result = object.__new__(cls)  # Raw, upright pixels need none of the usual work.
        result._hold(images, int(shapes[0, 2]), sizes)
        result._from_steps = True
        return result

    @property
    def sizes(self) -> Sizes:
        last = self._window or self._resize or self._crop
        return Sizes(last.height, last.width)

    @property
    def shapes(self) -> np.ndarray:
        shapes = np.empty((len(self._images), 3), np.int64)
        first = 1 if self._scale and self._scale.planar else 0
        shapes[:, first], shapes[:, first + 1] = self.sizes
        shapes[:, 0 if first else 2] = self._channels
        return shapes

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._scale.dtype if self._scale else "uint8")

    def _with(self, **changes: object) -> "Images":
        changed = object.__new__(Images)  # copy.copy takes several times as long.
        vars(changed).update(vars(self), **changes)
        return changed

    def gathered(self, pieces: Sequence[tuple[Any, np.ndarray]], order: np.ndarray) -> Self | None:
        def only_cropped(column: Any) -> bool:
            return (
                isinstance(column, Images)
                and (column._channels, column.approximate) == (self._channels, self.approximate)
                and column._samples == self._samples
                and not (column._resize or column._flip or column._scale)
            )

        if not all(only_cropped(column) for column, _ in pieces):
            return None
        result = copy.copy(self)
        result._images = np.concatenate([c._images[rows] for c, rows in pieces], dtype=IMAGE)[order]
        result._crop = Crop(
            *np.hstack([np.stack(c._crop)[:, rows] for c, rows in pieces])[:, order]
        )
        result._owners = [column._owners for column, _ in pieces]
        result._from_steps = all(column._from_steps for column, _ in pieces)
        return result

    def moved(self, move: Move) -> "Images | None":
        if isinstance(move, Crop):
            outside = move.outside(self.sizes).nonzero()[0]
            if not len(outside):
                return self._cropped(move)
            busy = self._resize or self._flip or self._scale
            return None if busy else self._padded(move, outside)
        if isinstance(move, Flip):
            flip = Flip(move.x ^ self._flip.x, move.y ^ self._flip.y) if self._flip else move
            return self._with(_flip=flip)
        if self._resize or self._scale or (self._flip and not self.resizes_flipped):
            return None
        _check_sides(move)
        return (self._turned_by(self._flip) if self._flip else self)._with(_resize=move)

    def resizing_flipped(self) -> "Images":
        return self._with(resizes_flipped=True)

    def _turned_by(self, flip: Flip) -> "Images":
        """The same pictures, with their pending flip as part of each one's orientation.

        Rounding makes a resize differ from its mirror image, so the flip must stay ahead of it.
        """
        images = self._images.copy()
        crop = self._crop.mirrored(flip, _upright_sizes(images))
        # Counted from 0, EXIF's mirror images differ in the lowest bit, or in the lowest two.
        mirrored = np.where(flip.x, 0b01, 0) ^ np.where(flip.y, 0b11, 0)
        images["orientation"] = ((images["orientation"] - 1) ^ mirrored) + 1
        return self._with(_images=images, _crop=crop, _flip=None)

    def _cropped(self, crop: Crop) -> "Images":
        if self._flip:
            crop = crop.mirrored(self._flip, self.sizes)
        top, left = crop.top, crop.left
        if outer := self._window if self._resize else self._crop:
            top, left = top + outer.top, left + outer.left
        inner = Crop(top, left, crop.height, crop.width)
        return self._with(_window=inner) if self._resize else self._with(_crop=inner)

    def _padded(self, crop: Crop, rows: np.ndarray) -> "Images":
        """Decodes only the `rows` that need zeros, so that no other row depends on its chunk."""

        def of_rows(whole: Crop) -> Crop:
            return Crop(*(values[rows] for values in whole))

        with among_rows(rows):
            pixels = resolve(self._with(_images=self._images[rows], _crop=of_rows(self._crop)))
        padded = Images.from_pixels(move_pixels(pixels, of_rows(crop), 0))
        result = self._cropped(crop)._with(
            _images=self._images.copy(), _owners=[self._owners, padded]
        )
        result._images[rows] = padded._images
        result._crop.top[rows] = result._crop.left[rows] = 0
        return result

    def decoded_within(self, region: Crop) -> "Images":
        """The same pictures with only `region` decoded. The next move must be a crop inside it."""
        decoded = Images.from_pixels(resolve(self._cropped(region)))
        return decoded._with(_crop=Crop(-region.top, -region.left, *self.sizes))

    def scaled(self, scale: Scale) -> "Images | None":
        return self._with(_scale=scale) if can_follow(self._scale, scale) else None

    def _byte_sizes(self) -> np.ndarray:
        height, width = self.sizes
        return np.asarray(height * width * (self._channels * self.dtype.itemsize))

    def write(self, out: np.ndarray) -> None:
        assert out.itemsize == self.dtype.itemsize
        self.scatter(places_in(out, self.shapes))

    def scatter(self, dests: np.ndarray) -> None:
        jobs, options = self.jobs(), self.options()
        jobs["dest"], jobs["dest_size"] = dests, self._byte_sizes()
        in_pieces(len(jobs), lambda start, stop: _run(jobs[start:stop], options))

    def prepared(self) -> "Arrays | Images":
        """Floats are made from the bytes later, which costs less than a copy of them."""
        if not self._scale:
            return resolve(self)
        return Images.from_pixels(resolve(self._with(_scale=None)))._with(_scale=self._scale)

    @property
    def may_be_declined(self) -> bool:
        """Whether any file is of a format that libfastio may leave to `write`."""
        return may_be_declined(self._images)

    def declined(self, error: RowError) -> bool:
        """Whether libfastio failed on one of the `jobs` only to leave its file to `write`."""
        return was_declined(self._images, error)

    def link(self) -> Link:
        arguments = self.jobs(), ffi.buffer(self.options()), self.shapes, self.dtype
        return Link(lib.fastio_image_kernel, *arguments, owners=self._owners)

    def chain(self) -> Chain | None:
        """Files get a call of their own, in which the decoder sees all of them at once."""
        return Chain.starting(self.link()) if self._from_steps else None

    def jobs(self) -> np.ndarray:
        """A `fastio_image_job` for each row, with no destination yet."""
        jobs = np.zeros(len(self._images), _JOB)
        jobs["image"] = self._images
        for name, values in zip(Crop._fields, self._crop, strict=True):
            jobs["crop_" + name] = values
        resized = self._resize or self._crop
        jobs["resized_height"], jobs["resized_width"] = resized.height, resized.width
        if self._resize:
            jobs["filter"] = _FILTERS[self._resize.filter]
            if self._resize.bicubic is not None:
                jobs["filter"][self._resize.bicubic] = _FILTERS["bicubic"]
        if self._window:
            jobs["window_top"], jobs["window_left"] = self._window.top, self._window.left
        jobs["window_height"], jobs["window_width"] = self.sizes
        if self._flip:
            jobs["flip_x"], jobs["flip_y"] = self._flip
        return jobs

    def options(self) -> Any:
        options = store_options(self._scale)
        options.simd = simd_level()
        options.channels = self._channels
        options.samples = self._samples
        options.approximate = self.approximate
        if self._from_steps:
            return options
        options.max_scans = max_scans()
        return with_memo(options)
