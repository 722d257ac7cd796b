"""How much a file may ask for. Parsers check here before they allocate."""

import os

from . import arguments
from .errors import BadValueError, UsageError

_DEFAULTS = {
    "pixels": 500_000_000,  # the largest camera sensors give 400 million
    "jpeg_scans": 256,  # each passes over the whole image; encoders write about ten
    "audio_samples": 500_000_000,  # 2 GB of floats, from a FLAC file of 2 MB if it is silent
    "header_bytes": 16 << 20,
    "schema_bytes": 64 << 20,
    "nesting": 200,
}
_chosen: dict[str, int] = {}


class OverLimitError(BadValueError, ValueError):
    """Raised both for one sample and for a whole file, whose parsers report a ValueError."""

    def __str__(self) -> str:
        return self.cause


def _variable(name: str) -> str:
    return f"FASTIO_MAX_{name.upper()}"


def limit(name: str) -> int:
    if name in _chosen:
        return _chosen[name]
    if not (text := os.environ.get(_variable(name), "").strip()):
        return _DEFAULTS[name]
    try:
        return arguments.integer(name, int(text), 1)
    except ValueError:
        raise UsageError(
            f"{_variable(name)} must be a whole number above 0, in digits, not {text!r}"
        ) from None


def check(name: str, amount: int, subject: str) -> None:
    """`subject` says what has that `amount`, as in "the header"."""
    if amount > limit(name):
        unit = {"nesting": "levels"}.get(name, name.rpartition("_")[2])
        raise OverLimitError(
            f"{subject} has {amount:,} {unit}, over the limit of {limit(name):,}; if it is valid, "
            f"raise fio.limits({name}=...) or {_variable(name)}"
        )


def check_pixels(height: int, width: int, what: str = "image") -> None:
    check("pixels", height * width, f"the {width}x{height} {what}")


def limits(
    *,
    pixels: int | None = None,
    jpeg_scans: int | None = None,
    audio_samples: int | None = None,
    header_bytes: int | None = None,
    schema_bytes: int | None = None,
    nesting: int | None = None,
) -> dict[str, int]:
    """Set how much a file may ask for, and return a dict of all the limits in force.

    A few bytes of a damaged file can claim gigabytes. What passes a limit is a `fio.DataError`,
    raised before any memory is set aside for it, whose message says which limit to raise.

    The limits hold for this process, its loaders' worker processes and `fio.pack`'s executor.
    `None` leaves one as it is. One that was never set comes from its environment variable, which is
    the way to set it for the `fastio` command.

    Args:
        pixels: Height times width of an encoded image or mask. Pillow's `MAX_IMAGE_PIXELS` plays no
            part. Also of what `T.Letterbox` and the operations that draw a size may make. It starts
            as `FASTIO_MAX_PIXELS`, or 500,000,000.
        jpeg_scans: The scans of one JPEG. A progressive file usually has ten. It starts as
            `FASTIO_MAX_JPEG_SCANS`, or 256.
        audio_samples: Length times channels of a sound file, before and after conversion. A file
            that states no length is decoded up to the limit. It starts as
            `FASTIO_MAX_AUDIO_SAMPLES`, or 500,000,000: over 8 hours of 16 kHz mono.
        header_bytes: The header of a `.npy` or `.beton` file, a Parquet file's footer, and a tar's
            pax header or long name. Also the whole of a YAML, XML or label file of `fio.Yolo` and
            `fio.Voc`. It starts as `FASTIO_MAX_HEADER_BYTES`, or 16 MiB.
        schema_bytes: A packed file's fields and class names, and a set's list of shards. It starts
            as `FASTIO_MAX_SCHEMA_BYTES`, or 64 MiB.
        nesting: Levels of lists and objects in JSON: values, schemas, manifests and annotations.
            Also those of YAML and XML. It starts as `FASTIO_MAX_NESTING`, or 200.

    Example:
        saved = fio.limits()
        fio.limits(pixels=2_000_000_000)
        sample = fio.open("train.fio")[0]
        fio.limits(**saved)
    """
    values = pixels, jpeg_scans, audio_samples, header_bytes, schema_bytes, nesting
    given = zip(_DEFAULTS, values, strict=True)
    _chosen.update({name: arguments.integer(name, n, 1) for name, n in given if n is not None})
    return {name: limit(name) for name in _DEFAULTS}
