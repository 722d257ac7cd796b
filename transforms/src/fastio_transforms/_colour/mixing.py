"""MixUp and CutMix: each valid row of a batch is mixed with the valid row before it."""

import copy
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import (
    Chunk,
    ChunkOp,
    DeviceChunk,
    Draws,
    Motion,
    Reach,
    RowError,
    Tensors,
    check_float32_suffices,
    check_still_on_host,
    describe_fields,
    flat,
    from_flat,
    integer,
    is_planar,
    shapes_of,
)
from pyfastio.fields import Array, Boxes, Field, Image, Int, Keypoints, Mask

from .._on_device.mixing import blended, one_hot, pasted
from .._shared.settings import On, number, probability
from .._shared.sheets import BLENDABLE, as_floats, store_floats

_FIRST_GAMMA_DRAW = 2


def _log_gamma_variate(shape: float, draws: Draws, numbers: Iterable[int]) -> float:
    """The logarithm of a gamma variate, by Marsaglia and Tsang's method.

    It is a logarithm because a small shape gives tiny values.
    """
    d = shape + 2 / 3
    for attempt in numbers:
        radius, turn, test, boost = 1 - draws.uniforms(_FIRST_GAMMA_DRAW + 4 * attempt, 4)[:, 0]
        normal = math.sqrt(-2 * math.log(radius)) * math.cos(2 * math.pi * turn)
        cube = (1 + normal / math.sqrt(9 * d)) ** 3
        if cube > 0 and math.log(test) < normal**2 / 2 + d * (1 - cube + math.log(cube)):
            return math.log(d * cube) + math.log(boost) / shape
    raise AssertionError("the attempts never run out")


def _beta_variate(alpha: float, draws: Draws) -> float:
    """One Beta(alpha, alpha) variate for the batch, from the draws of its first row."""
    x, y = (_log_gamma_variate(alpha, draws, itertools.count(first, 2)) for first in (0, 1))
    return 0.5 + 0.5 * math.tanh((x - y) / 2)


def _check_one_shape(shapes: np.ndarray, name: str, operation: str) -> None:
    if (differs := (shapes != shapes[0]).any(axis=1)).any():
        cause = f"{operation} needs one shape in a batch; add a crop or a resize before it"
        raise RowError(int(differs.argmax()), cause, name)


def _dense(chunk: Chunk, name: str, operation: str) -> np.ndarray:
    """The batch's own array, to be changed in place."""
    column = chunk.arrays(name)
    if not isinstance(column, np.ndarray):
        _check_one_shape(shapes := shapes_of(column), name, operation)
        column = from_flat(flat(column), shapes)
    chunk.columns[name] = array = np.require(np.asarray(column), requirements=["C", "W"])
    return array


def _dense_tensor(chunk: DeviceChunk, name: str, operation: str) -> Any:
    tensors = chunk.tensors(name)
    _check_one_shape(tensors.shapes, name, operation)
    return tensors.dense()


class Mixing(ChunkOp):
    _kinds = (Image,)
    _whole_batch = True
    label_smoothing = 0.0  # Released pickles lack it.

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        num_classes: int | None = None,
        labels_getter: str = "default",
        label_smoothing: float = 0.0,
        on: On = None,
    ) -> None:
        super().__init__(on=on)
        self.alpha = number("alpha", alpha)
        if self.alpha <= 0:
            raise UsageError(f"alpha must be positive, not {alpha!r}")
        self.num_classes = None if num_classes is None else integer("num_classes", num_classes, 1)
        if not isinstance(labels_getter, str):
            raise UsageError(f"labels_getter must be the labels' field name, not {labels_getter!r}")
        self.labels_getter = labels_getter
        self.label_smoothing = probability(label_smoothing, "label_smoothing")
        self._mixes = True

    def _skipped(self) -> Self:
        """A copy that mixes nothing, but still turns labels into smoothed probabilities."""
        idle = copy.copy(self)
        idle._mixes = False
        return idle

    def _label_names(self, fields: Mapping[str, Field]) -> list[str]:
        if self.labels_getter != "default":
            return [self.labels_getter]
        names = [name for name in fields if "label" in name.lower()]
        return [name for name in names if name.lower() in ("label", "labels")] or names

    def _reads(self, available: Mapping[str, Field]) -> Iterable[str]:
        return [*super()._reads(available), *self._label_names(available)]

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        for name, field in fields.items():
            if self.on is None and isinstance(field, Mask | Boxes | Keypoints):
                raise UsageError(f"it cannot mix {name!r}; leave that out, or name images with on=")
        found = self._label_names(fields)
        if len(found) != 1 or found[0] not in fields:
            raise UsageError(
                f"it cannot tell the labels among {describe_fields(fields)}; name them with "
                "labels_getter="
            )
        self._labels, field, classes = found[0], fields[found[0]], self.num_classes
        shape = field._shape if isinstance(field, Int | Array) and field.per is None else None
        if shape == () and "int" in str(getattr(field, "_dtype", "")):
            if classes is None:
                raise UsageError(f"pass num_classes, to turn {found[0]!r} into probabilities")
        elif shape and len(shape) == 1 and (classes is None or shape[0] in (classes, None)):
            classes = classes or shape[0]
        else:
            raise UsageError(
                f"{found[0]!r} must hold a class number, or {classes or 'the'} probabilities, for "
                f"each sample, but it is {field!r}"
            )
        self._smoothing = probability(self.label_smoothing, "label_smoothing")
        return {**fields, self._labels: Array("float32", (classes,))}

    def _motions(self, fields: Mapping[str, Field], names: Sequence[str]) -> Sequence[Motion]:
        return self._moving(fields, names, Reach.SHIFTS, blends=True) if self._mixes else ()

    def _plan(self, chunk: Chunk, names: Sequence[str], draws: Draws) -> Any:
        return _beta_variate(self.alpha, draws), draws.uniforms(0, _FIRST_GAMMA_DRAW)[:, 0]

    def _checked_classes(self, labels: np.ndarray) -> int:
        """The number of classes, which no label may reach."""
        assert self.num_classes is not None
        if (wrong := (labels < 0) | (labels >= self.num_classes)).any():
            row = int(wrong.argmax())
            cause = f"{type(self).__name__} has num_classes={self.num_classes}, so no {labels[row]}"
            raise RowError(row, cause, self._labels)
        return self.num_classes

    def _probabilities(self, labels: np.ndarray) -> np.ndarray:
        if labels.ndim == 2:
            return labels.astype(np.float32)
        result = np.zeros((len(labels), self._checked_classes(labels)), np.float32)
        result[np.arange(len(labels)), labels] = 1
        return result

    def _mix(self, images: np.ndarray, planar: bool, rows: np.ndarray, parameters: Any) -> float:
        """Mix `rows` in place, and give the share that each keeps of itself."""
        raise NotImplementedError

    def _smoothed(self, probabilities: Any) -> Any:
        """It takes an array or a tensor, and rounds both alike."""
        if not self._smoothing:
            return probabilities
        return probabilities * (1 - self._smoothing) + self._smoothing / probabilities.shape[1]

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: Any) -> None:
        chunk.columns[self._labels] = self._smoothed(self._mix_batch(chunk, names, parameters))

    def _mix_batch(self, chunk: Chunk, names: Sequence[str], parameters: Any) -> np.ndarray:
        """Mix the images, and give the labels that go with them."""
        title = type(self).__name__
        labels = _dense(chunk, self._labels, title)
        mixed, rows = self._probabilities(labels), np.flatnonzero(chunk.valid)
        if not self._mixes or len(rows) < 2:
            return mixed
        shares = [
            self._mix(_dense(chunk, name, title), is_planar(chunk.fields[name]), rows, parameters)
            for name in names
        ]
        own, rest = np.float32(shares[0]), np.float32(1 - shares[0])
        partners = rows[np.arange(-1, len(rows) - 1)]
        if labels.ndim == 2:
            mixed[rows] = mixed[rows] * own + mixed[partners] * rest
        else:  # The same sums, without those of zeros.
            mixed[rows, labels[rows]] = own
            mixed[rows, labels[partners]] += rest
        return mixed

    def _check_device(self, fields: Mapping[str, Field], names: Sequence[str]) -> None:
        for name in self._label_names(fields):
            if getattr(fields.get(name), "_shape", None) == ():  # class numbers, to be checked
                check_still_on_host(name)

    def _probabilities_on_device(self, chunk: DeviceChunk) -> Any:
        title = type(self).__name__
        if shapes_of(chunk._numeric(self._labels)).shape[1]:
            return _dense_tensor(chunk, self._labels, title).float()
        labels = _dense(chunk, self._labels, title)
        return one_hot(chunk.device, labels, self._checked_classes(labels))

    def _mixed_on_device(
        self, chunk: DeviceChunk, images: Any, planar: bool, partners: np.ndarray, parameters: Any
    ) -> tuple[Any, float]:
        """Each row mixed with its partner, and the share that it keeps of itself."""
        raise NotImplementedError

    def _apply_on_device(self, chunk: DeviceChunk, names: Sequence[str], parameters: Any) -> None:
        labels, rows = self._probabilities_on_device(chunk), np.flatnonzero(chunk.valid)
        if self._mixes and len(rows) >= 2:
            partners, shares = np.arange(len(chunk)), []
            partners[rows] = np.roll(rows, 1)
            for name in names:
                images = _dense_tensor(chunk, name, type(self).__name__)
                planar = is_planar(chunk.fields[name])
                images, share = self._mixed_on_device(chunk, images, planar, partners, parameters)
                chunk.columns[name] = Tensors.of_dense(images)
                shares.append(share)
            labels = blended(chunk.device, labels, partners, shares[0])
        chunk.columns[self._labels] = Tensors.of_dense(self._smoothed(labels))


class MixUp(Mixing):
    """Blend each image with the one before it in the batch, and their labels by the same share.

    Integer images are rounded, so it can also go before `Normalize`.

    Labels become float32 probabilities of shape `(N, num_classes)`. The images must all have one
    shape. A row that `"__valid__"` marks as false is neither mixed nor mixed in. This step and
    those after it run on whole batches, so put it late.

    Args:
        alpha: The parameter of the Beta(alpha, alpha) distribution, from which one share is drawn
            for each batch.
        num_classes: The number of classes. It is needed if the labels are class numbers, and not if
            they are probabilities already.
        labels_getter: The name of the labels' field. `"default"` finds `label` or `labels`, or else
            the only name that contains "label".
        label_smoothing: The share of each label that is spread evenly over all classes, as in
            timm's `Mixup`. It also holds for a batch that a `RandomApply` leaves unmixed.
        on: The image field or fields to mix. By default every image, and then a mask, boxes or
            keypoints field is an error, as it cannot be mixed.

    Example:
        pipeline = [T.RandomResizedCrop(224), T.MixUp(alpha=0.2, num_classes=1000)]
    """

    def _mix(self, images: np.ndarray, planar: bool, rows: np.ndarray, parameters: Any) -> float:
        from .._kernels.blending import mix

        share: float = parameters[0]
        samples = images.reshape(len(images), -1)
        if samples.dtype in BLENDABLE:
            mix(samples, rows, share)
        else:
            mix(floats := as_floats(samples), rows, share)
            store_floats(floats, samples)
        return share

    def _check_device(self, fields: Mapping[str, Field], names: Sequence[str]) -> None:
        super()._check_device(fields, names)
        for name in names:
            check_float32_suffices(name, fields[name])

    def _mixed_on_device(
        self, chunk: DeviceChunk, images: Any, planar: bool, partners: np.ndarray, parameters: Any
    ) -> tuple[Any, float]:
        share: float = parameters[0]
        return blended(chunk.device, images, partners, share), share


def _patch(shape: Sequence[int], planar: bool, parameters: Any) -> tuple[tuple[Any, ...], float]:
    """The index of CutMix's rectangle in a batch of `shape`, and the share that lies outside it."""
    share, uniform = parameters
    size = np.array(shape[-2:] if planar else shape[-3:-1])
    centre = (uniform * size).astype(np.int64)
    reach = (0.5 * math.sqrt(1 - share) * size).astype(np.int64)
    low, high = np.maximum(centre - reach, 0), np.minimum(centre + reach, size)
    lines, columns = map(slice, low.tolist(), high.tolist())
    index = (..., lines, columns) if planar else (..., lines, columns, slice(None))
    return index, float(1 - (high - low).prod() / size.prod())


def _runs_of_bytes(
    sample: np.ndarray, planar: bool, lines: slice, columns: slice
) -> tuple[np.ndarray, int]:
    """Where each line of a rectangle starts in a sample, in any plane or frame, and its length."""
    height, width = sample.shape[-2:] if planar else sample.shape[-3:-1]
    pixel = sample.itemsize * (1 if planar else sample.shape[-1])
    starts = np.arange(0, sample.nbytes, width * pixel, dtype=np.int64).reshape(-1, height)[
        :, lines
    ]
    return starts.ravel() + columns.start * pixel, (columns.stop - columns.start) * pixel


class CutMix(Mixing):
    """Paste a rectangle into each image from the one before it, and mix the labels by area.

    Labels become float32 probabilities of shape `(N, num_classes)`. The images must all have one
    shape. A row that `"__valid__"` marks as false is neither mixed nor mixed in. This step and
    those after it run on whole batches, so put it late.

    Args:
        alpha: The parameter of the Beta(alpha, alpha) distribution, from which one share is drawn
            for each batch.
        num_classes: The number of classes. It is needed if the labels are class numbers, and not if
            they are probabilities already.
        labels_getter: The name of the labels' field. `"default"` finds `label` or `labels`, or else
            the only name that contains "label".
        label_smoothing: The share of each label that is spread evenly over all classes, as in
            timm's `Mixup`. It also holds for a batch that a `RandomApply` leaves unmixed.
        on: The image field or fields to mix. By default every image, and then a mask, boxes or
            keypoints field is an error, as it cannot be mixed.

    Example:
        pipeline = [T.RandomResizedCrop(224), T.CutMix(num_classes=1000)]
    """

    def _mix(self, images: np.ndarray, planar: bool, rows: np.ndarray, parameters: Any) -> float:
        from .._kernels.patches import pass_patch

        index, share = _patch(images.shape, planar, parameters)
        if images[index].size:
            samples = images.reshape(len(images), -1).view(np.uint8)
            pass_patch(samples, rows, *_runs_of_bytes(images[0], planar, *index[1:3]))
        return share

    def _mixed_on_device(
        self, chunk: DeviceChunk, images: Any, planar: bool, partners: np.ndarray, parameters: Any
    ) -> tuple[Any, float]:
        index, share = _patch(images.shape, planar, parameters)
        return pasted(chunk.device, images, partners, index), share
