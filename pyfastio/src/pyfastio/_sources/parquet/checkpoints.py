"""Finding the checkpoints of the JPEGs in one Parquet file."""

from collections.abc import Mapping
from functools import partial

from ..._base.urls import title_of
from ..._data.fields import Field
from ..._storage.sidecar import Indexing, Learnt, Reading
from ..._storage.volume import Entry
from .. import checkpoints
from ..finding import Found
from .table import Table


def _build(
    file: Entry, fields: Mapping[str, Field], rename: Mapping[str, str], reading: Reading
) -> Learnt:
    """The file is opened by itself, so that a task need not carry every other file's footer."""
    found = Found(title_of(file.path), reading.volume, [file], [])
    table = Table(found, False, fields=fields, rename=rename)
    read = partial(checkpoints.files_in_cells, table.plan.fields, table.cells, table.files.store)
    return checkpoints.learn(read, table.files.rows, reading)


def tasks_for(table: Table, rename: Mapping[str, str]) -> list[Indexing]:
    fields = {name: table.plan.fields[name] for name in checkpoints.image_fields(table.plan.fields)}
    rename = {name: column for name, column in rename.items() if name in fields}
    volume, tasks = table.files.volume, []
    for footer in table.files.footers:
        build = partial(_build, file := footer.file, fields, rename)
        tasks.append(checkpoints.task(volume, file.path, file.size, footer.digest, build))
    return tasks
