"""Field kinds: what each holds, and the checks on a set of them."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from .._base import arguments
from .._base.errors import UsageError
from .colour_tables import checked_class, checked_colours

INDEX = "__index__"
VALID = "__valid__"
NAME = "__name__"  # where a sample came from
SOURCE = "__source__"  # A sample's place among the sources of a Concat or a Mix.

Shape = tuple[int | None, ...]
_MAX_AXES = 31  # numpy 1 allows 32, and a batch adds one
_MAX_ELEMENTS = 1 << 48


@dataclass(frozen=True)
class Field:
    """The base of all kinds, for annotations and `isinstance`.

    A kind cannot be changed, and its arguments are also its attributes.

    Example:
        kinds: dict[str, fio.fields.Field] = fio.open("train.fio").fields
        assert kinds["image"].channels == 3
    """

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    @property
    def _settings(self) -> dict[str, Any]:
        """Its arguments, as a pack records them."""
        return dataclasses.asdict(self)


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
    """A picture: an `(H, W, C)` array, a Pillow image, or an image file's bytes or path.

    A batch is `(N, H, W, C)`.

    Args:
        per: It must be `None`, as an image cannot follow boxes.
        channels: 1 for grey, 3 for RGB or 4 for RGBA. Files are converted to it. Any other number
            is that of the bands of a TIFF or an array (docs/images.md#bands-and-deep-pixels).
        dtype: The dtype of its values. `"uint16"` keeps all the bits of a 16-bit PNG or TIFF. A
            TIFF of floats or signed values needs its own dtype.
        layout: `"HWC"` in a source. `"CHW"` and `"channels_last"` describe what an operation
            returns, as `T.Normalize` does.
        exif: Whether to turn files upright by their EXIF orientation.

    Example:
        grey = fio.fields.Image(channels=1, dtype="uint16")
        assert fio.open("photos/train", fields={"image": grey})[0]["image"].dtype == "uint16"
    """

    channels: int = 3
    dtype: Any = "uint8"
    layout: str = "HWC"
    exif: bool = True

    def __post_init__(self) -> None:
        self._set("channels", arguments.integer("channels", self.channels, 1))
        self._set("exif", bool(self.exif))
        arguments.choice("layout", self.layout, ("HWC", "CHW", "channels_last"))
        arguments.choice("per", self.per, (None,))
        _checked_shape(self._shape)
        self._set("dtype", arguments.dtype_name(self.dtype))

    @property
    def _shape(self) -> Shape:
        # "channels_last" is HWC in memory; its axes are swapped on delivery.
        return (self.channels, None, None) if self.layout == "CHW" else (None, None, self.channels)

    @property
    def _has_colours(self) -> bool:
        """Whether its channels can be grey, RGB or RGBA. Other bands are never converted."""
        return self.channels in (1, 3, 4)


@dataclass(frozen=True, kw_only=True)
class Mask(Numeric):
    """A label for each pixel: an `(H, W)` array, or the bytes or path of an image file.

    A batch is `(N, H, W)`. Operations move it with its image, by nearest neighbour.

    Args:
        per: The name of a `Boxes` field to follow. A sample is then `(K, H, W)`, a mask for each
            box.
        dtype: The dtype of its labels.
        colors: For files that show classes as colours, a table such as `{(128, 0, 0): 1}`, or a
            list of colours in the order of their classes. A colour is RGB, RGBA, `"#rrggbb"` or a
            grey level (docs/images.md#colour-masks). It is kept as sorted pairs. Without it, a file
            must have one band, whose numbers are the labels.
        default: The class of any colour that is not in `colors`. Without it, such a colour is a
            `fio.DataError`.

    Example:
        samples = [{"image": np.zeros((8, 8, 3), "uint8"), "mask": np.ones((8, 8), "uint8")}]
        source = fio.open(samples, fields={"image": fio.fields.Image, "mask": fio.fields.Mask})
    """

    dtype: Any = "uint8"
    colors: Any = None
    default: int | None = None

    def __post_init__(self) -> None:
        self._set("dtype", arguments.dtype_name(self.dtype))
        if self.colors is None:
            if self.default is not None:
                raise UsageError("default is the class of other colours, so it needs colors")
            # A plain mask is pickled, packed and shown as releases without these options know it.
            del vars(self)["colors"], vars(self)["default"]
            return
        if self.per is not None:
            raise UsageError("a mask for each box has no colours: give per or colors, not both")
        self._set("colors", checked_colours(self.colors))
        if self.default is not None:
            self._set("default", checked_class("default", self.default))

    @property
    def _settings(self) -> dict[str, Any]:
        return dict(vars(self))

    def __repr__(self) -> str:
        return f"Mask({', '.join(f'{name}={value!r}' for name, value in self._settings.items())})"

    @property
    def _shape(self) -> Shape:
        return (None, None) if self.per is None else (None, None, None)


@dataclass(frozen=True, kw_only=True)
class Boxes(Numeric):
    """Rectangles on a picture, as float32 `(K, 4)` pixels: x1, y1, x2, y2.

    A batch is a `fio.Ragged`. Operations move boxes with their picture, and drop those that leave
    it (docs/transforms.md#geometry).

    Args:
        per: The name of another `Boxes` field to follow. These boxes are then dropped only with
            those.

    Example:
        kinds = {"boxes": fio.fields.Boxes(), "labels": fio.fields.Int(per="boxes")}
        source = fio.open([{"boxes": [[4, 4, 40, 30]], "labels": [7]}], fields=kinds)
    """

    @property
    def _shape(self) -> Shape:
        return (None, 4)

    @property
    def _always_ragged(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class Keypoints(Numeric):
    """Points on a picture, in float32 pixels. The last axis is x, y or x, y, visibility.

    A batch is a `fio.Ragged`. Operations move the points with their picture.

    Args:
        per: The name of a `Boxes` field to follow, with a set of points for each box.
        shape: One sample's shape, `(..., points, 2 or 3)`, with `None` for an axis that varies. By
            default the first sample settles the rank and the last axis.
        flip_order: In a mirror image, point `i` becomes point `flip_order[i]`, so that a left eye
            is then a right one. It must swap points in pairs, and `shape` must state their number.

    Example:
        face = fio.fields.Keypoints(shape=(3, 2), flip_order=(0, 2, 1))  # the nose and two eyes
        source = fio.open([{"face": [[20, 30], [10, 15], [30, 15]]}], fields={"face": face})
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
    """A sound: a `(T,)` or `(T, channels)` array, or a sound file's bytes or path.

    A batch is a `fio.Ragged`. Only files are resampled and remixed, never arrays. A pack keeps the
    files as they are, and converts them on each read.

    Args:
        per: The name of a `Boxes` field that its first axis follows.
        sample_rate: The rate in Hz. By default the first sample settles it. If that is an array,
            the field takes no files.
        channels: The number of channels. With 1, a sample is `(T,)`.
        dtype: The dtype of its values. Files are decoded to floats from -1 to 1, or to the whole
            range of an integer dtype of up to 32 bits.
        resample: Whether a file of another rate is converted, rather than a `fio.DataError`. It
            needs `sample_rate`. soxr's high-quality filter gives `ceil(length * new / old)`
            samples.
        remix: Whether a file with another number of channels is converted, rather than a
            `fio.DataError`. Several are averaged to one, or one is repeated.

    Example:
        sound = fio.fields.Audio(sample_rate=8000, resample=True, remix=True)
        waveform = fio.open([{"audio": "speech/yes/0.wav"}], fields={"audio": sound})[0]["audio"]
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
    """Any array of numbers, or the bytes or path of a `.npy` file or a TIFF.

    A batch is `(N, ...)`.

    Args:
        dtype: The dtype of its values. By default the first sample's. Floats may be rounded to it,
            and any other value that it would change is a `fio.DataError`.
        shape: One sample's shape, with `None` for an axis that varies. By default the first sample
            settles the rank, and every axis may vary.
        per: The name of a `Boxes` field that its first axis follows.

    Example:
        features = fio.fields.Array("float32", (None, 80))
        source = fio.open([{"features": np.zeros((120, 80))}], fields={"features": features})
    """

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
    """A whole number. A batch is int64 `(N,)`.

    Args:
        per: The name of a `Boxes` field to follow. A sample is then `(K,)`, a number for each box.

    Example:
        source = fio.open([{"label": 3}], fields={"label": fio.fields.Int})
    """

    @property
    def _dtype(self) -> str:
        return "int64"


@dataclass(frozen=True)
class Float(Numeric):
    """A real number. A batch is float64 `(N,)`.

    Args:
        per: The name of a `Boxes` field to follow. A sample is then `(K,)`, a number for each box.

    Example:
        source = fio.open([{"score": 3}, {"score": 0.5}], fields={"score": fio.fields.Float})
    """

    @property
    def _dtype(self) -> str:
        return "float64"


@dataclass(frozen=True)
class Text(Field):
    """A `str`. A batch is a list.

    Example:
        source = fio.open([{"caption": "a cat"}], fields={"caption": fio.fields.Text})
    """


@dataclass(frozen=True)
class Bytes(Field):
    """A `bytes` object, which is never decoded. A batch is a list.

    Example:
        source = fio.open([{"record": b"anything"}], fields={"record": fio.fields.Bytes})
    """


@dataclass(frozen=True)
class Json(Field):
    """Anything that the `json` module can write. A batch is a list.

    Example:
        source = fio.open([{"tags": ["cat", "indoors"]}], fields={"tags": fio.fields.Json})
    """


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
