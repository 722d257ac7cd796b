"""What kind of image a file is, by its first bytes."""

import re
from typing import NamedTuple

from ..._base.errors import BadValueError


class ImageFormat(NamedTuple):
    name: str  # as Pillow has it
    extension: str
    signature: bytes


# Only these are ever opened. Pillow's other readers include EPS, which runs an outside program.
IMAGE_FORMATS = (
    ImageFormat("JPEG", ".jpg", rb"\xff\xd8\xff"),
    ImageFormat("PNG", ".png", rb"\x89PNG"),
    ImageFormat("WEBP", ".webp", rb"RIFF....WEBP"),
    ImageFormat("GIF", ".gif", rb"GIF8[79]a"),
    ImageFormat("BMP", ".bmp", rb"BM"),
    ImageFormat("TIFF", ".tif", rb"II[*+]\0|MM\0[*+]"),
    ImageFormat("PPM", ".pnm", rb"P[1-6f]\s"),
    ImageFormat("AVIF", ".avif", rb"....ftyp(avi[fs]|m[is]f1(....){1,6}avi[fs])"),
    ImageFormat("JPEG2000", ".jp2", rb"....jP  |\xff\x4f\xff\x51"),
)
# What turns up under the name of an image.
_IMPOSTORS = {
    rb"....ftyp(he[iv][cxms]|m[is]f1)": "HEIC is not supported; convert it to JPEG or PNG",
    rb"\xff\x0a|....JXL ": "JPEG XL is not supported; convert it to JPEG or PNG",
    rb"version https://git-lfs": "it is a Git LFS pointer, not the image; run `git lfs pull`",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html)": "it is a web page, not an image",
    rb"\Z": "the file is empty",
}


def image_format(data: bytes) -> ImageFormat:
    for known in IMAGE_FORMATS:
        if re.match(known.signature, data, re.DOTALL):
            return known
    for signature, cause in _IMPOSTORS.items():
        if re.match(signature, data, re.DOTALL):
            raise BadValueError(cause)
    raise BadValueError(
        f"not a known image format, or the header is damaged: it starts with {data[:12]!r}"
    )


IMAGE_EXTENSIONS = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".avif", ".jp2", ".j2k", ".apng", ".mpo"),
}
