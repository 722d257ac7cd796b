"""A streaming `datasets.IterableDataset`, with its images and sounds left as their files."""

import datetime
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

import datasets
import pyarrow as pa

from ..._base.errors import BadValueError, RowError, describe_exception
from ..._base.urls import is_url, title_of
from ..._data.fields import NAME, Field
from ..._media.given_files import given_file, is_file_cell
from ..._media.image.codecs import is_pillow_image
from ..._storage.remote.failures import MissingError
from ..arrow import kinds
from ..arrow.origin import Origin, column_origins
from ..arrow.plan import classes_of
from ..arrow.values import is_written_out
from ..finding import Access
from ..roots import hosts_of
from .members import KEY

if TYPE_CHECKING:
    from ..._storage.remote.hosts import Hosts


class Streaming:
    """It gives a RowError in the place of a sample whose file cannot be had.

    The features are applied here, and not to files. Where a step has decoded an image, the library
    would compress it again, with loss.
    """

    def __init__(self, dataset: Any) -> None:
        features = dataset.features or datasets.Features()  # `map` forgets them.
        origins = column_origins(features.arrow_schema, features.to_dict())
        self._origins = {origin.column: origin for origin in origins}
        others = (origin.column for origin in origins if not origin.holds_files)
        self._others = datasets.Features({column: features[column] for column in others})
        self._dataset = dataset.with_format(None).cast(datasets.Features())
        self._dataset.set_epoch(dataset.epoch)
        self.classes = classes_of(self._origins)
        self.doubts: dict[str, str] = {}

    def __iter__(self) -> Iterator[Any]:
        with closing(_Downloads()) as downloads:
            for sample in self._dataset:
                try:
                    yield self._plain(self._typed(sample), downloads)
                except RowError as error:
                    yield error

    def _typed(self, sample: Mapping[str, Any]) -> dict[str, Any]:
        typed = {**dict.fromkeys(self._origins), **sample}
        try:
            encoded = self._others.encode_example(
                {column: typed[column] for column in self._others}
            )
            typed.update(self._others.decode_example(encoded))
        except (ValueError, TypeError) as error:
            raise BadValueError(describe_exception(error)) from error
        for column in self._origins.keys() - self._others.keys():
            if isinstance(typed[column], str | os.PathLike):
                typed[column] = {"bytes": None, "path": os.fspath(typed[column])}
            elif isinstance(cell := typed[column], Mapping) and cell.keys() < {"bytes", "path"}:
                typed[column] = {"bytes": None, "path": None, **cell}
        return typed

    def _plain(self, sample: Mapping[str, Any], downloads: "_Downloads") -> dict[str, Any]:
        plain = dict(sample)
        for column, value in sample.items():
            if is_file_cell(value):
                if KEY not in plain:
                    plain.setdefault(NAME, value["path"] and title_of(value["path"]))
                plain[column] = downloads.bytes_of(value)
            elif isinstance(value, datetime.date | datetime.time):
                plain[column] = str(value)
            elif is_pillow_image(value) and value.format:  # It is a file's, and is unchanged.
                self.doubts[f"decoded {column!r}"] = (
                    f"a step of the IterableDataset has decoded {column!r}, so its pixels are "
                    "stored, which takes several times the room of its files. To keep those, call "
                    ".decode(False) before `filter`, `map`, `rename_column` or `remove_columns`"
                )
        return plain

    def kind_of(self, column: str, values: Sequence[Any]) -> Field | None:
        """What the features say of a column that starts with these values, if anything."""
        if not (origin := self._origins.get(column)) or is_written_out(origin.type):
            return None

        def first_rows(origin: Origin) -> Any:
            return pa.array(values, pa.binary() if origin.holds_files else origin.type)

        try:
            return kinds.kind_of(column, origin, first_rows, exif=True)
        except pa.ArrowException:  # The library has made other objects of the values.
            return None


class _Downloads:
    """Fetches the files that cells only name, as those of a folder on the Hub do."""

    def __init__(self) -> None:
        self._hosts: Hosts | None = None

    def bytes_of(self, cell: Mapping[str, Any]) -> bytes | None:
        if cell["bytes"] is not None or not is_url(url := cell["path"]):
            return (file := given_file(cell)) and file.data
        self._hosts = self._hosts or hosts_of([url], Access())
        try:
            return self._hosts.contents(url)
        except MissingError as error:
            if error.refused:
                raise
            raise BadValueError(str(error)) from None

    def close(self) -> None:
        if self._hosts:
            self._hosts.close()
