"""Any Python object with `__len__` and `__getitem__`, as a source."""

import contextlib
import copy
import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from .._base.doubts import Doubts, warn_once
from .._base.errors import (
    BadValueError,
    DataError,
    RowError,
    UsageError,
    describe_exception,
)
from .._base.spread import spread_over
from .._data.fields import Field, checked_fields
from .._media.given_files import given_file
from .._media.kinds import codec_of
from .._media.sample_kinds import infer_fields, plain_fields
from .._media.tv_tensors import is_rotated, is_tv
from .._media.values import (
    by_name,
    canonical_sample,
    settle_fields,
    warn_of_doubtful_kinds,
)
from .._system.blame import pass_on_interruption
from .live_indices import version_of
from .source import Source

_MOST_OTHER_KEYS = 8  # that get a warning, as each sample may have keys of its own


def _optional(kind: Field) -> bool:
    """Whether a field has open settings that it can do without, such as a sound's rate."""
    codec = codec_of(kind)
    return codec.unsettled and codec.usable


class PythonDataset(Source):
    _runs_user_code = True
    # By each key that is no field, the first sample seen with it. None if the user chose the keys.
    _other_keys: dict[Any, int] | None = None

    def __init__(self, dataset: Any, fields: Mapping[str, Any] | None) -> None:
        self._dataset = dataset
        self._length = len(dataset)
        if not self._length:
            raise DataError(f"{self._title} has no samples")
        if fields is None:
            fields = own_declaration(dataset)
        self.classes = own_classes(dataset)
        samples = self._readable_samples()
        index, first = next(samples)
        try:
            later = (sample for _, sample in samples)
            declared = checked_fields(infer_fields(first, later) if fields is None else fields)
            others = {n: kind for n, kind in declared.items() if not _optional(kind)}
            self.fields = {**declared, **settle_fields(others, by_name(first, declared))}
        except RowError as error:
            raise self._data_error(index, error)  # noqa: B904
        for name in declared.keys() - others.keys():
            self._try_to_settle(name, index, first)
        if fields is not None:
            self._declared_fields = set(fields)
        else:
            self._other_keys, self._told = {}, set[str]()
            if (plain := plain_fields(first)) != declared:
                self._plain_fields = plain
            sample = by_name(first, self.fields)
            self._images_as_arrays = {
                name: sample[name].shape[-3] for name in self.fields if is_tv(sample[name], "Image")
            }
            self._warn_of_rotated_boxes(sample)
            warn_of_doubtful_kinds(
                self._title, self.fields, lambda name: [given_file(sample[name]) or sample[name]]
            )

    def _warn_of_rotated_boxes(self, sample: Mapping[str, Any]) -> None:
        for name in self.fields:
            if is_rotated(sample[name]):
                warnings.warn(
                    f"{self._title}: {name!r} holds rotated boxes, which no operation moves. In "
                    "the source's `fields`, declare fio.fields.Array to get them as they are, or "
                    "fio.fields.Boxes for the upright box around each",
                    stacklevel=3,
                )

    def _for_tuples(self) -> Source:
        """`(image, target)` stays a pair, since a loop unpacks it as one."""
        if not self._plain_fields or self._plain_fields.keys() == self.fields.keys():
            return self
        whole = copy.copy(self)
        whole.fields, whole._other_keys = self._plain_fields, {}
        return whole

    def _try_to_settle(self, name: str, first_index: int, first: Any) -> None:
        """Use the first sample that is valid. The others fail when they are read."""
        for index in dict.fromkeys([first_index, *spread_over(self._length)]):
            with contextlib.suppress(RowError):
                sample = by_name(
                    first if index == first_index else self._sample(index), self.fields
                )
                self.fields[name] = codec_of(self.fields[name]).settled(sample[name])
                return

    def _readable_samples(self) -> Iterator[tuple[int, Any]]:
        """A bad sample at the start fails when it is read, where it can be skipped."""
        failures, places = [], spread_over(self._length)
        for index in places:
            try:
                yield index, self._sample(index)
            except RowError as error:
                failures.append(error)
        if len(failures) == len(places):
            raise self._data_error(0, failures[0])

    def __len__(self) -> int:
        return self._length

    @property
    def _title(self) -> str:
        return f"the {type(self._dataset).__name__} dataset"

    def _identity(self) -> dict[str, Any]:
        return {**super()._identity(), "type": type(self._dataset).__name__}

    def _version(self) -> Hashable:
        return version_of(self._dataset)

    @property
    def _repeatable(self) -> bool:
        return type(self._dataset) in (list, tuple)

    def _sample(self, index: int) -> Any:
        try:
            return self._dataset[index]
        except Exception as error:
            pass_on_interruption(error)
            raise BadValueError(describe_exception(error)) from error

    def _values(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        if len(self._dataset) != self._length:
            raise UsageError(
                f"{self._title} changed from {self._length} to {len(self._dataset)} samples; "
                "make a new Loader"
            )
        sample = by_name(self._sample(index), self.fields)
        if self._other_keys is not None and len(sample) > len(self.fields):
            for key in sample:
                if key not in self.fields and len(self._other_keys) < _MOST_OTHER_KEYS:
                    self._other_keys.setdefault(key, index)
        return canonical_sample({name: self.fields[name] for name in names}, sample)

    def _dropped_keys(self) -> Doubts:
        return {
            f"the key {key!r}": f"{self._describe(index)} has the key {key!r}, which is dropped: "
            f"the fields {list(self.fields)} were taken from the first sample. To keep it, give "
            "every sample that key. To drop it in silence, choose the others with `fields`"
            for key, index in dict(self._other_keys or {}).items()
        }

    def __getitem__(self, index: int) -> dict[str, Any]:
        sample = super().__getitem__(index)
        if self._other_keys:
            warn_once(self._dropped_keys(), self._told)
        return sample


def own_classes(dataset: Any) -> list[str] | None:
    classes = getattr(dataset, "classes", None)
    if isinstance(classes, list | tuple) and all(isinstance(name, str) for name in classes):
        return list(classes)
    return None


def own_declaration(dataset: Any) -> Mapping[str, Any] | None:
    """The dataset's `fields`, unless that attribute means something else to it."""
    fields = getattr(dataset, "fields", None)
    if not isinstance(fields, Mapping):
        return None
    kinds = (kind if isinstance(kind, type) else type(kind) for kind in fields.values())
    return fields if any(issubclass(kind, Field) for kind in kinds) else None
