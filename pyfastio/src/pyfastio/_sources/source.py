"""What every source of samples provides."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from .._base.doubts import Doubts
from .._base.errors import (
    BlameField,
    DataError,
    RowError,
    SampleMemoryError,
    UsageError,
    escaped,
    map_rows,
    out_of_memory,
)
from .._data.columns import Column
from .._data.fields import NAME, SOURCE, Field, describe_fields, is_scalar
from .._data.names import or_ids
from .._media import whole_columns
from .._media.kinds import codec_of
from .._order.order import Order
from .._system.blame import lacked_memory, pass_on_interruption
from .lengths import lengths_of

if TYPE_CHECKING:
    from .._storage.sidecar import Indexing
    from .checkpoints import Homes


def describe_sample(index: int, name: str | None, title: str) -> str:
    return f"sample {index}{f' ({escaped(name)})' if name else ''} of {title}"


class Share(NamedTuple):
    """Those of some samples that one of a source's `_readers` has."""

    reader: int
    rows: np.ndarray  # Their places among the ids that were asked for, in ascending order.
    ids: np.ndarray  # Their ids in that reader.


class Source(ABC):
    """Samples by id: the type of every source, for annotations and `isinstance`.

    `len(source)` counts the samples, and `source[i]` is a dict of one sample's decoded values. A
    `with` block closes it. It is not for subclassing: for data of your own, give `fio.open` any
    object with `__len__` and `__getitem__`.

    Attributes:
        fields: A dict of each field's kind, by name.
        classes: The list of class names, in which a label is a place; or `None`.

    Example:
        source: fio.Source = fio.open("train.fio")
        print(len(source), source.fields, source[0]["label"])
    """

    fields: dict[str, Field]
    classes: list[str] | None = None
    # User code may answer differently once an epoch ends, so it is not read ahead of that.
    _runs_user_code = False
    _known_by_samples = True  # Whether a state needs a digest of some samples to know the data.
    _declared_fields: Collection[str] = ()  # Those whose kinds the user chose.
    _skipped_files: Sequence[str] = ()  # Why each file that `on_error` left out is bad.
    # Those that are known to be images but are left as they come, with the channels of each.
    _images_as_arrays: Mapping[str, int] = {}
    # The fields that it would have, if they differ, were torchvision's targets plain tensors.
    _plain_fields: dict[str, Field] | None = None
    _joins_sets_without_classes = False  # Whether it may be appended to one, though it has some.
    _cut: frozenset[str] = frozenset()  # The fields whose values are each a Stretch.
    # Set if `_name` gives a WebDataset member, and `_names` its key by `keys_of` with these.
    _key_endings: tuple[str, ...] | None = None
    _only_for_loaders = False  # Whether it has an order of its own, which only a loader follows.
    _on_request: Collection[str] = ()  # The fields that a loader delivers only if asked to.
    _label_field: str | None = None  # The one whose values are places in `classes`, if it is known.
    # The names that the values of other fields stand for, as a second `ClassLabel` column has them.
    _other_classes: Mapping[str, list[str]] = {}
    # Boxes, masks and the like that it gives as arrays, only because earlier releases have.
    _targets_as_arrays: Collection[str] = ()
    _member_count = 0  # How many places `_places_of` can give.

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def _title(self) -> str:
        """The source as messages name it."""

    @abstractmethod
    def _values(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        """One sample's canonical values, with files still encoded."""

    def _name(self, index: int) -> str | None:
        """The relative path of the file that a sample came from."""
        return None

    def _names(self, ids: np.ndarray) -> Sequence[str | None]:
        """What `"__name__"` delivers: paths with forward slashes, or keys.

        A sample without one goes by its id. Sources override this to avoid Python per sample.
        """
        return map_rows(self._name, ids.tolist())

    def _delivered_names(self, ids: np.ndarray) -> list[str]:
        return or_ids(self._names(ids), ids)

    def _places_of(self, ids: np.ndarray) -> np.ndarray | None:
        """Each sample's place in `sources`, as int64, if this source is made of sources."""
        return None

    def _readers(self) -> Sequence["Source"]:
        """The sources that do its reading, none of which is made of sources."""
        return [self]

    def _shares(self, ids: np.ndarray) -> list[Share]:
        """A share for each of `_readers` that has any of these samples."""
        return [Share(0, np.arange(len(ids)), ids)]

    def _read_by(self, readers: Sequence["Source"]) -> "Source":
        """The same data, read by views of its `_readers`, such as those with storage layers."""
        return readers[0]

    def _identity(self) -> dict[str, Any]:
        """What tells this data from another set, as JSON."""
        return {"samples": len(self), "fields": describe_fields(self.fields)}

    def _version(self) -> Hashable:
        """What changes when its ids come to mean other samples. It is asked for once a pass."""
        return None

    @property
    def _repeatable(self) -> bool:
        """Whether reading a sample twice is sure to give the same values."""
        return True

    def _read(self, ids: np.ndarray, names: Sequence[str]) -> dict[str, Column]:
        """Columns for a chunk. Sources override this to avoid Python per sample."""
        samples = map_rows(lambda index: self._values(index, names), ids.tolist())
        columns = {}
        for name in names:
            with BlameField(name):
                columns[name] = codec_of(self.fields[name]).column([each[name] for each in samples])
        return columns

    def _for_tuples(self) -> "Source":
        """The source of a loader that delivers all the fields as a tuple."""
        return self

    def _for_sounds(self) -> "Source":
        """The source with Audio fields, where earlier releases have had its sounds as arrays."""
        return self

    def _with_own_kinds(self, names: Collection[str]) -> "Source":
        """The source with these fields' real kinds, where earlier releases have guessed others."""
        return self

    def _dropped_keys(self) -> Doubts:
        """A warning for each key that the samples read so far had, and that is no field."""
        return {}

    def _doubts(self) -> Doubts:
        """What the values that were read so far give cause to warn of."""
        return {}

    def _stated_lengths(self, ids: np.ndarray, name: str) -> np.ndarray | None:
        """The lengths of a field's values, if they cost less than those. An unknown one is -1."""
        return None

    def _indexing(self) -> list["Indexing"]:
        """What `fio.index` does ahead of time: a task for each file that has a sidecar."""
        return []

    def _checkpointing(self) -> list["Indexing"]:
        """What it does next: the tasks that keep JPEGs' checkpoints."""
        return []

    def _checkpoint_homes(self) -> "Homes | None":
        """The paths that those tasks are for. This must not read."""
        return None

    def _for_scanning(self) -> Self:
        """A view that suits reading every sample in order."""
        return self

    def _for_columns(self) -> Self:
        """A view that suits reading a small value of every sample, in order."""
        return self

    def _sample_bytes(self) -> int:
        """About how much storage a sample takes. A photo's size, unless the source knows."""
        return 128 << 10

    def _block_borders(self) -> np.ndarray | None:
        """If samples can only be fetched in groups, the ascending ids at which those begin.

        They settle the order of `"blocks"`, so they must depend on nothing but the data.
        """
        return None

    def _order(self, shuffle: Any, seed: int, indices: Any, weights: Any) -> Order:
        """The order of a loader that has these options."""
        borders = self._block_borders() if shuffle == "blocks" else None
        return Order(len(self), shuffle, seed, indices, weights, self._sample_bytes(), borders)

    def _describe(self, index: int) -> str:
        try:
            name = self._name(index)
        except RowError:  # the name may be as damaged as the sample
            name = None
        return describe_sample(index, name, self._title)

    def _data_error(self, index: int, error: RowError) -> DataError:
        """The error that names the sample. What a signal's handler raised is raised instead."""
        pass_on_interruption(error)
        field = f", field {error.field!r}" if error.field else ""
        kind = SampleMemoryError if lacked_memory(error) else DataError
        failure = kind(f"{self._describe(index)}{field}: {error.cause}")
        failure.__cause__, failure.__suppress_context__ = error.__cause__, True
        return failure

    def __getitem__(self, index: int) -> dict[str, Any]:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"no sample {index} among the {len(self)} of {self._title}")
        index = operator.index(index) % len(self)
        try:
            return self._decoded(index, list(self.fields))
        except RowError as error:
            raise self._data_error(index, error)  # noqa: B904
        except MemoryError as error:
            raise self._data_error(index, out_of_memory(0, error)) from error

    def _decoded(self, index: int, names: Sequence[str]) -> dict[str, Any]:
        values, sample = self._values(index, names), {}
        for name in names:
            with BlameField(name):
                sample[name] = codec_of(self.fields[name]).decoded(values[name])
        return sample

    def column(self, name: str) -> Any:
        """Return one field's values for all the samples, in the order of their ids.

        It reads no media, though a Python dataset is asked for each of its samples, and YOLO's
        boxes need their images' sizes. Numbers come as a numpy array, and text, names and JSON as a
        numpy array of objects. Boxes, what follows them, and lists of differing lengths come as a
        `fio.Ragged`.

        Args:
            name: `"__name__"`, or a field that is not an image, a mask, a sound, bytes or an array
                of several axes (docs/guide.md#names-and-columns). For a source that is made of
                sources, `"__source__"` gives each sample's place in those.

        Example:
            source = fio.open("photos/train")
            first_class = np.flatnonzero(source.column("label") == 0)
            print(source.column("__name__")[first_class])
        """
        if self._member_count and name == SOURCE and name not in self.fields:
            return self._places_of(np.arange(len(self)))
        field = whole_columns.column_kind(self._title, self.fields, name)
        view, pieces = self._for_columns(), []
        for start in range(0, len(self), whole_columns.IDS_AT_ONCE):
            ids = np.arange(start, min(start + whole_columns.IDS_AT_ONCE, len(self)))
            try:
                with BlameField(name):
                    read = (
                        view._delivered_names(ids)
                        if name == NAME
                        else view._read(ids, [name])[name]
                    )
                    pieces.append(whole_columns.in_memory(read))
            except RowError as error:
                raise self._data_error(start + error.row, error)  # noqa: B904
        return whole_columns.joined(field, pieces)

    def lengths(self, name: str) -> np.ndarray:
        """Return each sample's length in one field, as a `fio.Budget` and `bucket_by` take it.

        The lengths come from a table or from headers where the source allows
        (docs/speech.md#bucketing-by-length). A damaged sample's is 0.

        Args:
            name: An audio field, whose lengths count samples; an array field whose first axis
                varies; or an `Int` or `Float` field, whose values are taken as lengths.

        Example:
            source = fio.open([{"tokens": np.arange(length)} for length in (2, 50, 3)])
            assert len(fio.Subset(source, source.lengths("tokens") <= 30)) == 2
        """
        lengths = lengths_of(self, name)
        return lengths if is_scalar(self.fields[name]) else lengths.astype(np.int64)

    def __repr__(self) -> str:
        return f"<{self._title}: {len(self)} samples of {describe_fields(self.fields)}>"

    def close(self) -> None:  # noqa: B027
        """Release any open files."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def refuse_if_only_for_loaders(source: Source, use: str) -> None:
    if source._only_for_loaders:
        raise UsageError(
            f"{source._title} cannot {use}, as its shares are an order that only a Loader follows. "
            "Give it straight to a Loader, and use its sources, or a fio.Concat of them, here"
        )
