"""Regions of N-dimensional arrays. Only what is kept is read from a .npy or .fio file."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import (
    Chunk,
    Draws,
    carrier_dtype,
    check_still_on_host,
    choice,
    describe_fields,
    flat,
    integer,
    regions_of,
    shapes_of,
    warn_unless_held,
)
from pyfastio.fields import Array, Field, Float, Image, Int

from .._shared.settings import On, as_list, numbers, probability
from .base import (
    ArrayOp,
    Fill,
    axis_list,
    fill_element,
    lengths_along,
    require,
    reshaped,
    resolved_axes,
    shape_of,
)

_Lengths = int | Sequence[int] | str | None
_Shares = float | Sequence[float] | str | None
_Axes = int | Sequence[int] | None
# By field, where each row's window starts and ends along the chosen axes.
_Windows = dict[str, tuple[np.ndarray, np.ndarray]]
_STARTS, _ENDS = ("start", "rel_start"), ("end", "rel_end", "shape", "rel_shape")
_FARTHEST = 2.0**48


class _Cutting(ArrayOp):
    _narrows = True

    def __init__(self, axes: _Axes, out_of_bounds: str, fill_value: Fill, on: On) -> None:
        super().__init__(on=on)
        self.axes = None if axes is None else axis_list(axes)
        self.out_of_bounds = choice("out_of_bounds", out_of_bounds, ("error", "pad", "trim"))
        self.fill_value = fill_value

    def _axes_of(self, name: str, field: Field) -> list[int]:
        raise NotImplementedError

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        self._check(fields, names)
        if isinstance(self.fill_value, Mapping) and (others := self.fill_value.keys() - names):
            raise UsageError(f"fill_value names {min(others)!r}, but it acts on {list(names)}")
        self._axes = {name: self._axes_of(name, fields[name]) for name in names}
        self._fills = {name: fill_element(self.fill_value, name, fields[name]) for name in names}
        for name in names if self.out_of_bounds == "pad" else ():
            fill = self.fill_value
            value = fill.get(name, 0) if isinstance(fill, Mapping) else fill
            warn_unless_held("fill_value", value, self._fills[name].dtype.name, repr(name))
        outputs = dict(fields)
        for name, axes in self._axes.items():
            shape = [None if axis in axes else n for axis, n in enumerate(shape_of(fields[name]))]
            outputs[name] = reshaped(fields[name], shape)
        return outputs

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: _Windows) -> None:
        for name, (first, end) in parameters.items():
            regions, axes = regions_of(chunk, name), self._axes[name]
            shapes = regions.shapes
            lengths = shapes[:, axes]
            if self.out_of_bounds == "error":
                cause = "{} to {} reaches outside its shape {}; out_of_bounds can pad or trim"
                inside = (first >= 0) & (end <= lengths)
                require(inside, name, f"{self._title} from {cause}", first, end, shapes)
            elif self.out_of_bounds == "trim":
                first, end = first.clip(0, lengths), end.clip(0, lengths)
            starts = np.zeros_like(shapes)
            starts[:, axes], shapes[:, axes] = first, end - first
            valid = shapes.clip(1).prod(axis=1, dtype=np.float64) <= _FARTHEST
            if isinstance(chunk.fields[name], Image):
                valid &= shapes.all(axis=1)
            require(valid, name, f"{self._title} cannot give it the shape {{}}", shapes)
            if not (cropped := regions.cropped(starts, shapes, self._fills[name])):
                chunk.arrays(name)
                cropped = regions_of(chunk, name).cropped(starts, shapes, self._fills[name])
            assert cropped
            chunk.columns[name] = cropped


def _rounded(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.trunc(values + np.copysign(0.5, values)), np.int64)


def _share(shares: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Multiply lengths by shares in float32, as DALI does. A share of 1 keeps the exact length."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.where(shares == 1, lengths, shares * lengths.astype(np.float32))


def _ends(given: Mapping[str, np.ndarray], lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each window's start and end, unrounded. The caller rounds these, and never a length."""
    first = np.zeros(lengths.shape) + given.get("start", 0)
    if "rel_start" in given:
        first = _share(given["rel_start"], lengths)
    if "rel_end" in given:
        return first, _share(given["rel_end"], lengths)
    if "rel_shape" in given and "rel_start" in given:
        return first, (given["rel_start"].astype(np.float64) + given["rel_shape"]) * lengths
    if "rel_shape" in given:
        return first, first + _share(given["rel_shape"], lengths)
    if "shape" in given:
        return first, first + given["shape"]
    return first, np.zeros(lengths.shape) + given.get("end", lengths)


class Slice(_Cutting):
    """Cut a window out of an array, as DALI's numpy reader does.

    It takes at most one start, and at most one end or shape. Each has a value for each of `axes`,
    or is the name of a field that holds each sample's own. Without any, it keeps the whole array.
    Shares are multiplied in float32, and both ends are rounded with halves away from zero. A window
    may be empty, but an end before its start is an error.

    Args:
        start: The first index. A negative one lies before the array, not back from its end.
        rel_start: The start, as a share of the axis.
        end: The index after the last.
        rel_end: The end, as a share of the axis.
        shape: The window's length.
        rel_shape: Its length, as a share of the axis.
        axes: The axes of one sample to cut along, where negative ones count from the end. `None` or
            an empty list means all of them.
        out_of_bounds: What becomes of a window that reaches outside the array. `"error"` raises
            `fio.DataError`, `"pad"` keeps its shape, and `"trim"` loses what is outside, which may
            be all of it.
        fill_value: What `"pad"` puts outside the array: a number, or a dict from fields to numbers.
            An integer dtype takes the nearest value that it holds, with a warning.
        on: The field or fields to act on. By default every array, image, mask and sound, but not
            scalars or per-box fields, nor vectors if several axes are needed. Those that differ in
            kind or rank must then be equally long along `axes`.

    Example:
        volumes = [{"data": np.zeros((40, 48, 48), "float32")}]
        pipeline = [T.Slice(rel_start=0.25, shape=16, axes=0)]
        batch = fio.Loader(volumes, 1, pipeline=pipeline).peek()  # (1, 16, 48, 48)
    """

    def __init__(
        self,
        *,
        start: _Lengths = None,
        rel_start: _Shares = None,
        end: _Lengths = None,
        rel_end: _Shares = None,
        shape: _Lengths = None,
        rel_shape: _Shares = None,
        axes: _Axes = None,
        out_of_bounds: str = "error",
        fill_value: Fill = 0,
        on: On = None,
    ) -> None:
        super().__init__(axes, out_of_bounds, fill_value, on)
        self.start, self.rel_start = start, rel_start
        self.end, self.rel_end, self.shape, self.rel_shape = end, rel_end, shape, rel_shape
        self._axis_count()

    def _bounds(self) -> dict[str, Any]:
        """The bounds that were given, each as a field's name or as one row of numbers."""
        bounds: dict[str, Any] = {}
        for key in (*_STARTS, *_ENDS):
            if isinstance(value := getattr(self, key), str):
                bounds[key] = value
            elif value is not None and (items := as_list(value)):
                if key.startswith("rel_"):
                    bounds[key] = np.array([numbers(key, items)], np.float32)
                else:
                    bounds[key] = np.array([[integer(key, item) for item in items]], np.float64)
                if key.endswith("shape") and bounds[key].min() < 0:
                    raise UsageError(f"{key} cannot be negative, as {value!r} is")
        for group in (_STARTS, _ENDS):
            if len(both := [key for key in group if key in bounds]) > 1:
                raise UsageError(f"pass {both[0]} or {both[1]}, not both")
        return bounds

    def _axis_count(self) -> int:
        counts = {key: row.size for key, row in self._bounds().items() if not isinstance(row, str)}
        if axes := axis_list(self.axes):
            counts["axes"] = len(axes)
        if len(set(counts.values())) > 1:
            raise UsageError(f"each argument needs one value for each axis, but they have {counts}")
        return max(counts.values(), default=1)

    def _named(self) -> list[str]:
        return [value for value in self._bounds().values() if isinstance(value, str)]

    def _reads(self, available: Mapping[str, Field]) -> Iterable[str]:
        return [*super()._reads(available), *self._named()]

    def _select(self, fields: Mapping[str, Field]) -> Sequence[str]:
        named = () if self.on else self._named()
        return super()._select({name: kind for name, kind in fields.items() if name not in named})

    def _axes_of(self, name: str, field: Field) -> list[int]:
        rank = len(shape_of(field))
        axes = resolved_axes(axis_list(self.axes) or range(rank), name, field)
        for key, value in self._given.items():
            if not isinstance(value, str) and value.size != len(axes):
                raise UsageError(
                    f"{key} has {value.size} values, but {name!r} has {rank} axes; say which "
                    "with axes=, or choose other fields with on="
                )
        return axes if self._given else []

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        self._given = self._bounds()
        forms = {(type(fields[name]), len(shape_of(fields[name]))) for name in names}
        self._unlike = self.on is None and len(forms) > 1
        for key, name in self._given.items():
            if not isinstance(name, str):
                continue
            if name not in fields:
                raise UsageError(f"{key} names {name!r}, but there are {describe_fields(fields)}")
            field, wanted = fields[name], "iuf" if key.startswith("rel_") else "iu"
            if not (
                isinstance(field, Array | Int | Float)
                and len(shape_of(field)) <= 1
                and carrier_dtype(str(field._dtype)).kind in wanted
            ):
                what = "a number" if "f" in wanted else "an integer"
                raise UsageError(f"{key} needs {what} for each axis, but {name!r} is {field}")
        return super()._declare(fields, names)

    def _check_device(self, fields: Mapping[str, Field], names: Sequence[str]) -> None:
        super()._check_device(fields, names)
        for name in self._named():
            check_still_on_host(name)

    def _per_sample(self, chunk: Chunk, key: str, name: str, count: int) -> np.ndarray:
        column = chunk.arrays(name)
        sizes = shapes_of(column).prod(axis=1)
        require(sizes == count, name, f"Slice's {key} needs {count} values, not {{}}", sizes)
        values = flat(column).reshape(len(chunk), count)
        with np.errstate(over="ignore"):
            return values.astype(np.float32 if key.startswith("rel_") else np.float64)

    def _plan(self, chunk: Chunk, names: Sequence[str], draws: Draws) -> _Windows:
        windows = {}
        for name in names if self._given else ():
            lengths = lengths_along(chunk, name, self._axes[name])
            given = {
                key: self._per_sample(chunk, key, value, lengths.shape[1])
                if isinstance(value, str)
                else value
                for key, value in self._given.items()
            }
            with np.errstate(invalid="ignore"):
                first, end = _ends(given, lengths)
            valid = (-_FARTHEST <= first) & (first <= end) & (end <= _FARTHEST)
            require(valid, name, "Slice cannot go from {} to {}", first, end)
            windows[name] = _rounded(first), _rounded(end)
        if windows and self._unlike:  # so that a transcript is not cut like its sound
            _check_aligned(chunk, self._title, self._axes)
        return windows


def _check_aligned(chunk: Chunk, title: str, axes: Mapping[str, Sequence[int]]) -> np.ndarray:
    """The lengths along `axes`, which every field must share."""
    first, *others = axes
    lengths = lengths_along(chunk, first, axes[first])
    for name in others:
        own = lengths_along(chunk, name, axes[name])
        cause = f"{title} cannot keep its lengths {{}} aligned with another field's {{}}"
        require(own == lengths, name, f"{cause}; check axes=, or choose with on=", own, lengths)
    return lengths


class RandomSlice(_Cutting):
    """Cut a window of `shape` out of an array at a random place, the same in every field.

    Args:
        shape: The window's length along each of `axes`. With `axes`, one number stands for all of
            them.
        axes: The axes of one sample to cut along, where negative ones count from the end. `None`
            means the last ones, so that `(C, D, H, W)` stays aligned with `(D, H, W)`.
        out_of_bounds: What becomes of a window that reaches outside the array. `"error"` raises
            `fio.DataError`, `"pad"` keeps its shape, and `"trim"` loses what is outside, which may
            be all of it.
        fill_value: What `"pad"` puts outside the array: a number, or a dict from fields to numbers.
            An integer dtype takes the nearest value that it holds, with a warning.
        on: The field or fields to act on. By default every array, image, mask and sound, but not
            scalars or per-box fields, nor vectors if several axes are needed.

    Example:
        volumes = [{"data": np.zeros((2, 40, 48, 48), "float32")}]
        pipeline = [T.RandomSlice((16, 32, 32))]
        batch = fio.Loader(volumes, 1, pipeline=pipeline).peek()  # (1, 2, 16, 32, 32)
    """

    def __init__(
        self,
        shape: int | Sequence[int],
        *,
        axes: _Axes = None,
        out_of_bounds: str = "error",
        fill_value: Fill = 0,
        on: On = None,
    ) -> None:
        super().__init__(axes, out_of_bounds, fill_value, on)
        self.shape = shape
        self._axis_count()

    def _lengths(self) -> list[int]:
        lengths = [integer("shape", length, 0) for length in as_list(self.shape)]
        count = len(axis_list(self.axes)) or len(lengths)
        if not lengths or len(lengths) not in (1, count) or max(lengths) > _FARTHEST:
            raise UsageError(f"shape must have a length for each axis, not {self.shape!r}")
        return lengths * (count // len(lengths))

    def _axis_count(self) -> int:
        return len(self._lengths())

    def _axes_of(self, name: str, field: Field) -> list[int]:
        axes = axis_list(self.axes)
        if not axes and np.ndim(self.shape) == 0 and len(shape_of(field)) > 1:
            raise UsageError(f"shape={self.shape} does not say which axes of {name!r}; add axes=")
        return resolved_axes(axes or range(-self._axis_count(), 0), name, field)

    def _plan(self, chunk: Chunk, names: Sequence[str], draws: Draws) -> _Windows:
        shape = np.array(self._lengths())
        slack = _check_aligned(chunk, self._title, self._axes) - shape
        # A window that is longer than the array holds all of it, anywhere.
        places = (draws.uniforms(0, len(shape)).T * (abs(slack) + 1)).astype(np.int64)
        first = places + np.minimum(slack, 0)
        return dict.fromkeys(names, (first, first + shape))


class RandomFlip(ArrayOp):
    """Reverse each of `axes` with probability `p`, the same ones in every field.

    Args:
        axes: The axis or axes of one sample that may be reversed. Negative ones count from the end.
        p: The probability for each axis.
        on: The field or fields to act on. By default every array, image, mask and sound, but not
            scalars or per-box fields, nor vectors if several axes are needed.

    Example:
        pipeline = [T.RandomSlice((16, 32, 32)), T.RandomFlip(axes=(-3, -2, -1))]
    """

    def __init__(self, axes: int | Sequence[int], p: float = 0.5, *, on: On = None) -> None:
        super().__init__(on=on)
        self.axes, self.p = axis_list(axes), probability(p)
        if not self.axes:
            raise UsageError("axes is empty; name those that may be reversed")

    def _axis_count(self) -> int:
        return max(len(axes := axis_list(self.axes)), *(max(axis + 1, -axis) for axis in axes))

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        self._check(fields, names)
        axes = axis_list(self.axes)
        self._axes = {name: resolved_axes(axes, name, fields[name]) for name in names}
        # Fields of one rank may well differ in resolution.
        self._ranks_differ = len({len(shape_of(fields[name])) for name in names}) > 1
        return fields

    def _plan(self, chunk: Chunk, names: Sequence[str], draws: Draws) -> np.ndarray:
        if self._ranks_differ:
            _check_aligned(chunk, self._title, self._axes)
        return np.asarray(draws.uniforms(0, len(self._axes[names[0]])).T < self.p)

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: np.ndarray) -> None:
        for name in names:
            regions = regions_of(chunk, name)
            reversed_axes = np.zeros(regions.lengths.shape, bool)
            reversed_axes[:, self._axes[name]] = parameters
            chunk.columns[name] = regions.flipped(reversed_axes)
