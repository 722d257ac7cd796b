"""An iterable of samples, as a source that shows one of them at a time."""

import contextlib
import copy
import itertools
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..._base.doubts import Doubts
from ..._base.errors import BadValueError, BlameField, DataError, RowError, describe_exception
from ..._data.fields import NAME, Field, checked_fields, describe_fields
from ..._media.kinds import codec_of
from ..._media.values import by_name, infer_field
from ..._system.blame import pass_on_interruption
from ..python import PythonDataset, own_classes, own_declaration
from . import members
from .recognising import (
    is_streaming_dataset,
    refuse_if_paths,
    refuse_unless_samples,
    warn_if_only_paths,
)

_HEAD = 8  # So many samples are looked at to find the fields.
_NAMES_KEPT = 1 << 16  # That is more than the samples that a pack has under way.


def _snapshot(sample: Any) -> Any:
    """A generator may fill the same array again for its next sample."""
    try:
        return copy.deepcopy(sample)
    except Exception as error:
        pass_on_interruption(error)
        return sample


class Stream(PythonDataset):
    """A sample can be read only until `ids` gives the next. Its `len` is that of its head."""

    def __init__(self, iterable: Any, fields: Mapping[str, Any] | None) -> None:
        refuse_unless_samples(iterable)
        self._type, self._taken = type(iterable).__name__, 0
        self._streaming = None
        if is_streaming_dataset(iterable):
            from .hugging_face import Streaming

            iterable = self._streaming = Streaming(iterable)
        self.expected: int | None = None  # How many samples it says that it has.
        with contextlib.suppress(Exception):
            self.expected = operator.length_hint(iterable) or None
        self._rest = self._samples_of(iterable)
        head = list(map(_snapshot, itertools.islice(self._rest, _HEAD)))
        if (fields := own_declaration(iterable) if fields is None else fields) is None:
            refuse_if_paths(self._title, head)
        # Whether bytes are a file's contents, whatever their field's kind.
        self._has_files = bool(self._streaming) or members.are_members(iterable, head)
        pairs = list(map(members.name_and_rest, head))
        self._named = any(name is not None for name, _ in pairs)
        self._first_lost_name: int | None = None
        self._recent_names = {index: name for index, (name, _) in enumerate(pairs)}
        self._window = {index: sample for index, (_, sample) in enumerate(pairs)}
        samples = list(self._window.values())
        declared = None if fields is None else checked_fields(fields)
        kinds = self._kinds_with_files(samples, declared) if self._has_files else declared
        self._known = kinds or {}
        super().__init__(range(len(head)), kinds or None)
        if fields is None and kinds:
            self._other_keys, self._declared_fields = {}, ()
        if fields is None and samples:
            with contextlib.suppress(RowError, BadValueError):  # Packing reports a bad sample.
                warn_if_only_paths(self._title, self.fields, by_name(samples[0], self.fields))
        self.classes = own_classes(iterable)

    def _samples_of(self, iterable: Any) -> Iterator[Any]:
        """Once an iterator has raised there is no going on, so that is never a skipped sample."""
        try:
            for sample in iterable:
                self._taken += 1
                yield sample
        except Exception as error:
            pass_on_interruption(error)
            cause = describe_exception(error)
            raise DataError(f"{self._title} failed after {self._taken} samples: {cause}") from error

    def _kinds_with_files(
        self, samples: Sequence[Any], declared: dict[str, Field] | None
    ) -> dict[str, Field]:
        usual = members.usual_values(samples)
        kinds = declared or {name: self._guess(name, values) for name, values in usual.items()}
        for name in kinds.keys() & usual.keys():
            files = [value for value in usual[name] if isinstance(value, bytes)]
            kinds[name] = members.settled_by_files(kinds[name], files, declared is not None)
        return kinds

    def _guess(self, name: str, values: Sequence[Any]) -> Field:
        if self._streaming and (stated := self._streaming.kind_of(name, values)):
            return stated
        if files := [value for value in values if isinstance(value, bytes)]:
            return members.kind_of_files(name, files)
        return infer_field(next((value for value in values if value is not None), None), name)

    def ids(self) -> Iterator[int]:
        """Each sample's id, as it arrives."""
        yield from range(len(self))
        for index, sample in enumerate(self._rest, len(self)):
            self._window = {}
            self._recent_names[index], self._window[index] = members.name_and_rest(sample)
            if self._recent_names[index] and not self._named:
                self._first_lost_name = self._first_lost_name or index
            self._recent_names.pop(index - _NAMES_KEPT, None)
            yield index

    @property
    def _title(self) -> str:
        return f"the {self._type}"

    def _identity(self) -> dict[str, Any]:
        return {"fields": describe_fields(self.fields)}

    @property
    def _repeatable(self) -> bool:
        return False

    def _doubts(self) -> Doubts:
        doubts = dict(self._streaming.doubts) if self._streaming else {}
        if self._first_lost_name is not None:
            doubts["late names"] = (
                f"sample {self._first_lost_name} of {self._title} has a name, but the first "
                f"{_HEAD} have none, so no names are stored. To keep them, give the first sample "
                f"the key {NAME!r}, which may be None"
            )
        return doubts

    def _name(self, index: int) -> str | None:
        return (self._recent_names.get(index) or "") if self._named else None

    def _sample(self, index: int) -> Any:
        if isinstance(sample := self._window[index], RowError):
            raise sample
        return by_name(sample, self._known) if self._known else sample

    def _values(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        if not self._has_files:
            return super()._values(index, names)
        sample, values = by_name(self._sample(index), self.fields), {}
        for name in names:
            if isinstance(sample[name], bytes):
                with BlameField(name):
                    values[name] = members.value_of_file(codec_of(self.fields[name]), sample[name])
        return values | super()._values(index, [name for name in names if name not in values])

    def close(self) -> None:
        self._rest.close()  # type: ignore[attr-defined]
