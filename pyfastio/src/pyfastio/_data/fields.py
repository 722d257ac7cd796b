"""Field kinds: what each holds, and the checks on a set of them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from .._base import arguments
from .._base.errors import UsageError

INDEX = "__index__"
VALID = "__valid__"
NAME = "__name__"  # where a sample came from; packed, but never delivered

Shape = tuple[int | None, ...]
_MAX_AXES = 31  # numpy 1 allows 32, and a batch adds one
_MAX_ELEMENTS = 1 << 48


@dataclass(frozen=True)
class Field:
    """The base of all kinds."""

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)


@dataclass(frozen=True)
class Numeric(Field):
    """A kind whose values are arrays. `per` names the Boxes field that its first axis follows."""

    _: KW_ONLY
    per: str | None = None

    @property
    def _dtype(self) -> str | None:
        """The name of the dtype, or None until a first value settles it."""
        dtype: str | None = getattr(self, "dtype", "float32")
        return dtype

    @property
    def _shape(self) -> Shape | None:
        """One sample's shape, with None for an axis that varies. None until a value settles it."""
        return () if self.per is None else (None,)

    @property
    def _always_ragged(self) -> bool:
        return self.per is not None


@dataclass(frozen=True, kw_only=True)
class Image(Numeric):
    """A picture: an `(H, W, C)` array, a Pillow image, or an image file's bytes or path."""

    channels: int = 3
    dtype: Any = "uint8"
    layout: str = "HWC"
    exif: bool = True

    def __post_init__(self) -> None:
        self._set("channels", arguments.integer("channels", self.channels))
        self._set("exif", bool(self.exif))
        arguments.choice("channels", self.channels, (1, 3, 4))
        arguments.choice("layout", self.layout, ("HWC", "CHW", "channels_last"))
        arguments.choice("per", self.per, (None,))
        self._set("dtype", arguments.dtype_name(self.dtype))

    @property
    def _shape(self) -> Shape:
        # "channels_last" is HWC in memory; its axes are swapped on delivery.
        return (self.channels, None, None) if self.layout == "CHW" else (None, None, self.channels)


@dataclass(frozen=True, kw_only=True)
class Mask(Numeric):
    """A label per pixel: `(H, W)`, or `(K, H, W)` with `per`. Also a file's bytes or path."""

    dtype: Any = "uint8"

    def __post_init__(self) -> None:
        self._set("dtype", arguments.dtype_name(self.dtype))

    @property
    def _shape(self) -> Shape:
        return (None, None) if self.per is None else (None, None, None)


@dataclass(frozen=True, kw_only=True)
class Boxes(Numeric):
    """`(K, 4)` float32 pixel coordinates: x1, y1, x2, y2."""

    @property
    def _shape(self) -> Shape:
        return (None, 4)

    @property
    def _always_ragged(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class Keypoints(Numeric):
    """float32 points whose last axis is x, y or x, y, visibility.

    In a mirror image, point `i` becomes point `flip_order[i]`: a left eye is then a right one.
    """

    shape: Shape | None = None
    flip_order: Sequence[int] | None = None

    def __post_init__(self) -> None:
        self._set("shape", _checked_shape(self.shape))
        if self.flip_order is not None:
            self._set("flip_order", _checked_flip_order(self.flip_order, self.shape))
        if self.shape is not None and (len(self.shape) < 2 or self.shape[-1] not in (2, 3)):
            raise UsageError(f"keypoints need a shape (..., points, 2 or 3), not {self.shape}")

    @property
    def _shape(self) -> Shape | None:
        return self.shape

    @property
    def _always_ragged(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class Audio(Numeric):
    """Sound: float32 `(T,)`, or `(T, channels)`. Also a sound file's bytes or path.

    A file of another rate or number of channels is an error, unless `resample` or `remix` asks for
    it to be converted. Without `sample_rate`, the first file settles it.
    """

    sample_rate: int | None = None
    channels: int = 1
    dtype: Any = "float32"
    resample: bool = False
    remix: bool = False

    def __post_init__(self) -> None:
        if self.sample_rate is not None:
            self._set("sample_rate", arguments.integer("sample_rate", self.sample_rate, 1))
        self._set("channels", arguments.integer("channels", self.channels, 1))
        self._set("resample", bool(self.resample))
        self._set("remix", bool(self.remix))
        if self.resample and self.sample_rate is None:
            raise UsageError("resample=True needs the sample_rate to convert to")
        _checked_shape(self._shape)
        self._set("dtype", arguments.dtype_name(self.dtype))

    @property
    def _shape(self) -> Shape:
        return (None,) if self.channels == 1 else (None, self.channels)

    @property
    def _always_ragged(self) -> bool:
        return True


@dataclass(frozen=True)
class Array(Numeric):
    """A numeric array. None in `shape` lets an axis vary; the first sample fills in the rest."""

    dtype: Any = None
    shape: Shape | None = None

    def __post_init__(self) -> None:
        if self.dtype is not None:
            self._set("dtype", arguments.dtype_name(self.dtype, long_doubles=True))
        self._set("shape", _checked_shape(self.shape))

    @property
    def _shape(self) -> Shape | None:
        return self.shape


@dataclass(frozen=True)
class EncodedBoxes(Array):
    """Boxes tied to anchors, which can no longer move with their picture. Never in a source."""


@dataclass(frozen=True, kw_only=True)
class Features(Array):
    """A sound as `(frames, features)`. Never in a source.

    `nfft` is set while the features are the bins of a spectrum.
    """

    sample_rate: int | None = None
    nfft: int | None = None

    @property
    def _always_ragged(self) -> bool:
        return True


@dataclass(frozen=True)
class PlanarClip(Array):
    """`(frames, C, H, W)`, as Normalize leaves a clip. Never in a source."""


@dataclass(frozen=True)
class Int(Numeric):
    """An int64, or one per box."""

    @property
    def _dtype(self) -> str:
        return "int64"


@dataclass(frozen=True)
class Float(Numeric):
    """A float64, or one per box."""

    @property
    def _dtype(self) -> str:
        return "float64"


@dataclass(frozen=True)
class Text(Field):
    """A `str`."""


@dataclass(frozen=True)
class Bytes(Field):
    """A `bytes` object."""


@dataclass(frozen=True)
class Json(Field):
    """Anything that the `json` module can write."""


# The kinds that a source can hold, by name. `_media.kinds` fills it in.
KINDS: dict[str, type[Field]] = {}


def _checked_shape(shape: Any) -> Shape | None:
    if shape is None:
        return None
    axes = shape if isinstance(shape, tuple | list) else (shape,)
    axes = tuple(None if n is None else arguments.integer("an axis of shape", n, 0) for n in axes)
    if len(axes) > _MAX_AXES or math.prod(n or 1 for n in axes) > _MAX_ELEMENTS:
        raise UsageError(f"shape {axes!r:.80} has over {_MAX_AXES} axes or 2**48 elements")
    return axes


def _checked_flip_order(order: Any, shape: Shape | None) -> tuple[int, ...]:
    items = order if isinstance(order, Iterable) else [order]
    places = tuple(arguments.integer("each place in flip_order", place, 0) for place in items)
    if shape is None or shape[-2:-1] != (len(places),):
        raise UsageError(f"this flip_order needs shape=(..., {len(places)}, 2 or 3), not {shape}")
    if any(other >= len(places) or places[other] != place for place, other in enumerate(places)):
        raise UsageError(f"flip_order must swap points in pairs, which {places} does not")
    return places


def is_scalar(field: Field) -> bool:
    """Whether each sample has one number, which a table can hold."""
    return isinstance(field, Int | Float) and field.per is None


def is_planar(field: Field) -> bool:
    """Whether a picture has an axis before its rows: its channels, or one mask for each box."""
    return field.layout == "CHW" if isinstance(field, Image) else bool(getattr(field, "per", None))


def is_field_name(name: object) -> bool:
    return isinstance(name, str) and name not in ("", INDEX, VALID, NAME)


def checked_fields(fields: Any) -> dict[str, Field]:
    """A user's declaration of a source's fields. A class stands for its default instance."""
    if not isinstance(fields, Mapping) or not fields:
        raise UsageError(
            f"fields must map names to kinds, as in {{'x': fio.fields.Int()}}, not {fields!r}"
        )
    checked: dict[str, Field] = {}
    for name, kind in fields.items():
        if not is_field_name(name):
            raise UsageError(f"{name!r} cannot be a field name")
        field = kind() if isinstance(kind, type) and issubclass(kind, Field) else kind
        if type(field) not in KINDS.values():
            raise UsageError(f"field {name!r} is {kind!r}, which is not a kind from fio.fields")
        if isinstance(field, Image) and field.layout != "HWC":
            raise UsageError(f"field {name!r}: a source holds HWC images; Normalize changes layout")
        if getattr(field, "dtype", None) == "bfloat16":
            raise UsageError(f"field {name!r}: a source cannot hold bfloat16; use float32")
        checked[name] = field
    for name, field in checked.items():
        per = getattr(field, "per", None)
        if per is not None and not (isinstance(per, str) and isinstance(checked.get(per), Boxes)):
            raise UsageError(f"field {name!r} has per={per!r}, which is not a Boxes field")
    return checked


def long_double_fields(fields: Mapping[str, Field]) -> list[str]:
    dtypes = {name: getattr(field, "dtype", None) for name, field in fields.items()}
    return [name for name, dtype in dtypes.items() if arguments.is_long_double(dtype)]


def describe_fields(fields: Mapping[str, Field]) -> str:
    return ", ".join(f"{name!r} ({type(field).__name__})" for name, field in fields.items())
