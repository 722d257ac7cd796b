"""Writing .fio files."""

import contextlib
import hashlib
import os
import struct
import tempfile
import threading
from collections.abc import Hashable, Mapping
from typing import Any, NoReturn, Self

from .._base import limits
from .._base.errors import BadValueError, DataError, RowError, UsageError
from .._base.paths import absolute
from .._data.fields import Field, checked_fields
from .._media.values import by_name, canonical_sample, settle_fields
from .._native import lib, pointer
from .._sources.packed.layout import HEADER, MAGIC, SEAL, SUMMARY, VERSION, Schema
from .._storage.store import ALIGNMENT
from .._system.atomic_file import AtomicFile, writing_to
from .._system.checksum import checksum
from .encoding import Part, SharedFile, encode_sample

_STRUCT_CODES = {"<i8": "q", "<u8": "Q", "<f8": "d", "<i4": "i", "|u1": "B"}
_ROWS_AT_ONCE = 1 << 14


class FileBuilder:
    """Lays encoded samples into one file. Any failure discards it."""

    def __init__(self, dest: str | os.PathLike[str], overwrite: bool) -> None:
        self._out = AtomicFile(absolute(dest), overwrite)
        self.dest = self._out.dest
        self.check_owner = self._out.check_owner
        self.count = 0
        self._shared: dict[Hashable, list[int]] = {}  # The cells of each SharedFile, by its key.
        # The table waits on disk, so that memory does not grow with the dataset.
        self._new_rows = bytearray()
        self._rows = tempfile.SpooledTemporaryFile(8 << 20, dir=self._out.folder)
        self._digest = hashlib.blake2b(digest_size=8)

    def begin(self, schema: Schema, may_recode: bool = False) -> None:
        self._schema, self._may_recode = schema, may_recode
        try:
            longest = schema._replace(recoded=may_recode).to_json()
            limits.check("schema_bytes", len(longest), "the list of fields and classes")
        except ValueError as error:
            raise UsageError(f"cannot write {self.dest}: {error}") from None
        codes = (_STRUCT_CODES[str(column[1])] for column in schema.row.descr)
        self._row = struct.Struct("<" + "".join(codes))
        names = (schema.row.names or ()) if may_recode else ()
        self._encodings = [at for at, name in enumerate(names) if name.endswith("/encoding")]
        with writing_to(self.dest):
            if may_recode:  # Only the samples tell which features the header must state.
                self._out.seek(HEADER.size)
            else:
                self._out.write(self._header)
        self._offset = HEADER.size

    @property
    def recoded(self) -> bool:
        """Whether any sample so far holds a recoded JPEG."""
        return self._schema.recoded

    @property
    def _header(self) -> bytes:
        return HEADER.pack(MAGIC, VERSION, self._schema.features)

    def _write(self, data: Any) -> int:
        """Append at the next aligned offset, and return it."""
        start = self._offset + -self._offset % ALIGNMENT
        if start > self._offset:
            self._out.write(bytes(start - self._offset))
        self._out.write(data)
        self._offset = start + len(data)
        return start

    def _put_rows_aside(self) -> None:
        self._out.check_owner()
        self._digest.update(self._new_rows)
        self._rows.write(self._new_rows)
        self._rows.flush()  # A forked child would write whatever stayed in the buffer.
        self._new_rows.clear()

    def _place(self, part: Part) -> tuple[int, int, int]:
        size = len(part.data)
        return self._write(part.data) if size else self._offset, size, part.checksum

    def _place_once(self, shared: SharedFile) -> list[int]:
        if not self.holds(shared):
            self._shared[shared.file.key] = [n for part in shared.parts for n in self._place(part)]
            shared.parts = ()
        return self._shared[shared.file.key]

    def holds(self, shared: SharedFile) -> bool:
        """Whether the file is written. If not, it must be loaded before its sample is appended."""
        return shared.file.key in self._shared

    def append(self, cells: list[Any]) -> None:
        try:
            numbers: list[float] = []
            for cell in cells:
                if isinstance(cell, Part):
                    numbers += self._place(cell)
                elif isinstance(cell, SharedFile):
                    numbers += self._place_once(cell)
                else:
                    numbers.append(cell)
            self._new_rows += self._row.pack(*numbers, 0)
            if any(numbers[at] == lib.FASTIO_ENCODING_RECODED for at in self._encodings):
                self._schema = self._schema._replace(recoded=True)
            self.count += 1
            if self.count % _ROWS_AT_ONCE == 0:
                self._put_rows_aside()
        except BaseException:
            self.discard()
            with writing_to(self._out.dest):
                raise

    def finish(self) -> None:
        try:
            with writing_to(self._out.dest):
                self._finish()
        finally:
            self.discard()

    def _finish(self) -> None:
        self._put_rows_aside()
        if self._may_recode:
            self._out.seek(0)
            self._out.write(self._header)
            self._out.seek(self._offset)
        # Seeding each row's checksum with the digest and its id ties it to this file and place.
        digest = int.from_bytes(self._digest.digest(), "little")
        table_offset, seed = self._write(b""), digest
        self._rows.seek(0)
        read_back = hashlib.blake2b(digest_size=8)
        while rows := bytearray(self._rows.read(_ROWS_AT_ONCE * self._row.size)):
            read_back.update(rows)
            count = len(rows) // self._row.size
            lib.fastio_seal_rows(pointer(rows), self._row.size, seed, count)
            self._out.write(rows)
            seed = (seed + count) % 2**64
        if read_back.digest() != self._digest.digest():
            raise self._out.damaged()
        schema = self._schema.to_json()
        ending = schema + SUMMARY.pack(table_offset, self.count, len(schema), digest)
        self._out.publish(ending + SEAL.pack(checksum(self._header + ending), MAGIC))

    @property
    def open(self) -> bool:
        return bool(self._out.discard.alive)

    @property
    def inherited(self) -> bool:
        return self._out.inherited

    def discard(self) -> None:
        self._out.discard()
        with contextlib.suppress(OSError):  # closing flushes, and the disk may be full
            self._rows.close()


class Writer:
    """Writes a packed file from samples that arrive one by one.

    The file appears at `close()`, or when a `with` block ends without an exception. Only the
    process that made the writer can add to it or close it. A forked child leaves it alone, however
    that child ends.

    Args:
        dest: The path to write.
        fields: Kinds from `fio.fields`, by name. The first sample settles what they leave open.
        overwrite: Whether to replace `dest`, once the new file is complete.

    Example:
        with fio.Writer("notes.fio", {"text": fio.fields.Text, "label": fio.fields.Int}) as writer:
            writer.add({"text": "a cat", "label": 0})
            writer.add(("a dog", 1))
    """

    def __init__(
        self, dest: str | os.PathLike[str], fields: Mapping[str, Any], *, overwrite: bool = False
    ) -> None:
        self._fields: dict[str, Field] = checked_fields(fields)
        self._builder = FileBuilder(dest, overwrite)
        self._lock = threading.Lock()
        self._closed = False

    def add(self, sample: Mapping[str, Any] | tuple[Any, ...]) -> None:
        """Append a sample. One that it refuses leaves no trace, and the writer can go on.

        Args:
            sample: A dict with a value for every field, or a tuple in the order of the fields.
        """
        self._builder.check_owner()  # A forked child's copy of the lock may be held for good.
        with self._lock:
            self._check_open()
            builder = self._builder
            try:
                values = by_name(sample, self._fields)
                if len(values) != len(self._fields):
                    extra = next(name for name in values if name not in self._fields)
                    raise BadValueError(f"{extra!r} is not among the fields {list(self._fields)}")
                fields = self._fields if builder.count else settle_fields(self._fields, values)
                cells = encode_sample(fields, canonical_sample(fields, values))
            except RowError as error:
                field = f", field {error.field!r}" if error.field else ""
                where = f"sample {builder.count} for {builder.dest}{field}"
                raise DataError(f"{where}: {error.cause}") from None
            if not builder.count:
                builder.begin(Schema.plan(fields, None))
                self._fields = fields
            builder.append(cells)

    def _check_open(self) -> None:
        if not self._builder.open:
            raise UsageError(f"the Writer for {self._builder.dest} is closed, or a write failed")

    def close(self) -> None:
        """Finish the file, check it, and give it its name. It needs at least one sample."""
        if not self._closed:
            self._builder.check_owner()
        with self._lock:
            if self._closed:
                return
            self._check_open()
            if not self._builder.count:
                self._builder.discard()
                raise DataError(f"{self._builder.dest} was not written: no sample was added")
            self._builder.finish()
            self._closed = True

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"the Writer for {self._builder.dest} cannot be pickled, as only the process that made "
            "it can add to it"
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is None and not self._builder.inherited:
            self.close()
        else:
            self._builder.discard()
