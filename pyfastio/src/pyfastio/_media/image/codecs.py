"""The codecs of images and masks."""

import re
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from ..._base.errors import among_rows, map_rows, require
from ..._base.foreign_types import is_foreign
from ..._data.columns import Column, resolve
from ..._data.contents import Contents
from ..._data.fields import Image, Mask
from ..._native import address, call_rows, ffi, lib, pointer
from ..codec import EncodedFile, Payloads
from ..encoded import EncodedCodec
from ..npy import MAGIC as NPY_MAGIC
from ..tv_tensors import is_tv
from .column import IMAGE, max_scans, probed
from .decoding import (
    check_jpeg_sizes,
    decode_picture,
    describe_image,
    fitted_image,
    image_column,
    probe_packed,
    runs_in_c,
)
from .mask_colours import table_of
from .mask_runs import MaskRuns, holds_runs, parse_runs
from .png_webp import png_webp_column
from .recoding import check_recoded_sizes, recoded, restored
from .signatures import IMAGE_EXTENSIONS, IMAGE_FORMATS

_MASK_NAME = re.compile(r"(?<![a-z])(masks?|seg|segmentation)(?![a-z])")
_SIGNATURES = {known.extension: known.signature for known in IMAGE_FORMATS}
# Decoding checks a JPEG's recorded size, but only once room has been made for it.
_TRUSTED_PIXELS = 1 << 25
_Picture = TypeVar("_Picture", Image, Mask)


def is_pillow_image(value: object) -> bool:
    return is_foreign(value, "PIL.Image", "Image")


def _without_pillow(value: Any, field: Image | Mask) -> Any:
    if not is_pillow_image(value):
        return value
    from . import pillow_arrays

    return pillow_arrays.pixels(value, field)


def jpeg_index(data: bytes) -> bytes:
    index = np.empty(len(data) // 8 + 64, np.uint8)
    size = ffi.new("size_t *")
    source, dest = pointer(data, "uint8_t"), pointer(index, "uint8_t")
    call_rows(lib.fastio_jpeg_index, source, len(data), max_scans(), dest, len(index), size)
    return index[: size[0]].tobytes()


class _PictureCodec(EncodedCodec[_Picture]):
    """Decodes a chunk of PNG or WebP files in one call, and any other chunk row by row."""

    signatures = _SIGNATURES

    def column(self, values: Sequence[Any]) -> Column:
        column = None
        if all(isinstance(value, EncodedFile) for value in values):
            column = png_webp_column(self.field, Contents.of_bytes([v.data for v in values]))
        return super().column(values) if column is None else column

    def files_column(self, files: Contents) -> Column:
        column = png_webp_column(self.field, files)
        return super().files_column(files) if column is None else column

    def packed_column(self, payloads: Payloads) -> Column:
        if self._is_raw(payloads).any():
            return super().packed_column(payloads)
        self._packed_shapes(payloads, np.False_)  # This refuses a table that makes no sense.
        return self.files_column(payloads.contents())


class ImageCodec(_PictureCodec[Image]):
    """Columns of uint8 images stay undecoded, so that operations can be fused into the decoder."""

    extensions = IMAGE_EXTENSIONS
    axis_dtype = "<i4"
    shortest_axis = 1
    needs_side_data = True

    def canonical(self, value: Any) -> Any:
        if is_tv(value, "Image") and self.field.layout == "HWC" and value.ndim == 3:
            # Some programs wrap pixels whose channels are last already.
            if len(value) in (1, self.field.channels) and value.shape[2] != self.field.channels:
                value = value.movedim(0, 2)
        return super().canonical(_without_pillow(value, self.field))

    def from_array(self, array: np.ndarray) -> np.ndarray:
        return fitted_image(self.field, array)

    def decode(self, data: bytes) -> np.ndarray:
        return self.from_array(decode_picture(self.field, data))

    def column(self, values: Sequence[Any]) -> Column:
        if not runs_in_c(self.field):
            return super().column(values)
        images = np.zeros(len(values), IMAGE)
        for row, image in enumerate(map_rows(describe_image, values)):
            images[row] = image[0]
        return image_column(self.field, images, list(values))

    def files_column(self, files: Contents) -> Column:
        if runs_in_c(self.field):
            images = probed(files)
            others = (images["encoding"] == lib.FASTIO_ENCODING_OTHER).nonzero()[0]
            if not (len(others) and (files.of(others).heads(1) == NPY_MAGIC[0]).any()):
                return image_column(self.field, images, list(files.owners))
        return super().files_column(files)

    def table_columns(self) -> list[tuple[str, str]]:
        encoding, *axes = super().table_columns()
        return [encoding, ("orientation", "|u1"), *axes]

    @property
    def side_data(self) -> str:
        return "jpeg_index"

    def packed(self, value: Any) -> list[Any]:
        if isinstance(value, np.ndarray):
            return [value, lib.FASTIO_ENCODING_RAW, 1, *value.shape[:2], b""]
        if runs_in_c(self.field) and self.field.channels == 3:
            image = describe_image(value)[0]
            if image["encoding"] == lib.FASTIO_ENCODING_JPEG:
                cells = [
                    int(image[name]) for name in ("encoding", "orientation", "height", "width")
                ]
                return [value.data, *cells, jpeg_index(value.data)]
        payload, encoding, *rest = super().packed(value)
        return [payload, encoding, 1, *rest]

    def packed_recoded(self, value: Any) -> list[Any]:
        plain = self.packed(value)  # This refuses a damaged file.
        if not (isinstance(value, EncodedFile) and runs_in_c(self.field)):
            return plain
        image = describe_image(value)[0]
        if image["encoding"] != lib.FASTIO_ENCODING_JPEG or not (data := recoded(value.data)):
            return plain
        cells = (int(image[name]) for name in ("orientation", "height", "width"))
        return [data, lib.FASTIO_ENCODING_RECODED, *cells, b""]

    def packed_values(self, payloads: Payloads) -> list[Any]:
        values = super().packed_values(payloads)
        for row in (payloads.cell("encoding") == lib.FASTIO_ENCODING_RECODED).nonzero()[0].tolist():
            image, data = np.zeros(1, IMAGE), values[row].data
            image["data"], image["size"] = address(data), len(data)
            image["height"], image["width"] = (payloads.cell(f"axis{n}")[row] for n in (0, 1))
            image["encoding"] = lib.FASTIO_ENCODING_RECODED
            with among_rows([row]):
                values[row] = EncodedFile(restored(image))
        return values

    def packed_column(self, payloads: Payloads) -> Column:
        if not runs_in_c(self.field):
            return super().packed_column(payloads)
        shapes = self._packed_shapes(payloads, self._is_raw(payloads))
        images = np.zeros(len(shapes), IMAGE)
        images["height"], images["width"] = shapes[:, 0], shapes[:, 1]
        images["encoding"] = encoding = payloads.cell("encoding")
        images["orientation"] = orientation = payloads.cell("orientation")
        known = (encoding <= lib.FASTIO_ENCODING_RECODED) & (orientation - 1 < 8)
        require(known, "the table holds an unknown encoding")
        files, indexes = payloads.with_side_data()
        images["data"], images["size"] = files.addresses, files.sizes
        if indexes:
            images["index"], images["index_size"] = indexes.addresses, indexes.sizes
        if (shapes[:, 0] * shapes[:, 1]).max() > _TRUSTED_PIXELS:
            check_jpeg_sizes(images)
            check_recoded_sizes(images)
        probe_packed(images)
        return image_column(self.field, images, list(files.owners))


class MaskCodec(_PictureCodec[Mask]):
    """A file is an image without loss or, where there is a mask for each box, run lengths."""

    extensions = {name for name in IMAGE_EXTENSIONS if not name.startswith((".jp", ".jf"))}

    @classmethod
    def suits(cls, field_name: str, extension: str) -> bool:
        return extension in cls.extensions and bool(_MASK_NAME.search(field_name.lower()))

    def canonical(self, value: Any) -> Any:
        return super().canonical(_without_pillow(value, self.field))

    def from_array(self, array: np.ndarray) -> np.ndarray:
        """A lone mask may have an axis for its one channel, as torchvision's do."""
        coloured = self.field.colors and array.shape[2:] in ((3,), (4,))
        if self.field.per is None and array.ndim == 3 and 1 in array.shape[::2] and not coloured:
            array = array[0] if len(array) == 1 else array[:, :, 0]
        if self.field.colors:
            array = table_of(self.field).of_array(array)
        return super().from_array(array)

    def _holds_runs(self, value: Any) -> bool:
        return isinstance(value, EncodedFile) and holds_runs(self.field, value.data)

    def decode(self, data: bytes) -> np.ndarray:
        if holds_runs(self.field, data):
            return self.from_array(resolve(MaskRuns([data], self.field._dtype))[0])
        return super().from_array(decode_picture(self.field, data))

    def shape_of(self, value: Any) -> tuple[int, ...]:
        return parse_runs(value.data)[0] if self._holds_runs(value) else super().shape_of(value)

    def exported(self, value: Any) -> Any:
        return self.decode(value.data) if self._holds_runs(value) else value

    def column(self, values: Sequence[Any]) -> Column:
        if all(map(self._holds_runs, values)):
            return MaskRuns([value.data for value in values], self.field._dtype)
        return super().column(values)
