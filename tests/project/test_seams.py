"""A new source and a new kind each take a few lines, and get everything else for nothing.

docs/architecture.md walks through the two in this file.
"""

import struct
import zlib
from dataclasses import dataclass

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from loading import ids, snapshot
from packs import fastio, put
from photos import encode, photo
from pyfastio._base.errors import BadValueError
from pyfastio._data.columns import Deferred, resolve
from pyfastio._data.fields import Numeric
from pyfastio._data.gather import Piece, gather
from pyfastio._media.encoded import EncodedCodec
from pyfastio._media.kinds import register
from pyfastio._sources.cells import FileCells, TableCells
from pyfastio._sources.stored import StoredSource
from pyfastio._storage.local import LocalFile
from pyfastio._storage.store import Parts
from sounds import encoded, voice
from tars import write_tar


@dataclass(frozen=True)
class Trace(Numeric):
    """A toy kind: float32 readings of any length. A .trace file holds them deflated."""

    _shape = (None,)
    _always_ragged = True


class TraceCodec(EncodedCodec):
    extensions = (".trace",)
    signatures = {".trace": rb"\x78"}
    has_lengths = True

    def decode(self, data):
        try:
            return np.frombuffer(zlib.decompress(data), "<f4")
        except zlib.error as error:
            raise BadValueError(f"the trace is damaged: {error}") from None

    def length(self, value):
        return len(self.decoded(value))


register(Trace, TraceCodec)


class Records(FileCells):
    def __init__(self, parts):
        self.all = parts

    def locate(self, rows):
        return self.all.of(rows)


class Logbook(StoredSource):
    """A toy source: a count, a table of labels and sizes, and then each sample's two files."""

    def __init__(self, path):
        self._store = store = LocalFile(str(path))
        store.checksummed = False
        (count,) = struct.unpack("<q", store.read_bytes(0, 8))
        table = store.read_bytes(8, 24 * count).view("<i8").reshape(count, 3)
        sizes = table[:, 1:]
        offsets = 8 + table.nbytes + sizes.cumsum().reshape(count, 2) - sizes
        self.fields = {"image": fio.fields.Image(), "trace": Trace(), "label": fio.fields.Int()}
        self._cells = {
            "image": Records(Parts(offsets[:, 0], sizes[:, 0])),
            "trace": Records(Parts(offsets[:, 1], sizes[:, 1])),
            "label": TableCells(table[:, 0]),
        }

    def __len__(self):
        return len(self._cells["label"].table)

    @property
    def _title(self):
        return self._store.name


COUNT = 12
READINGS = [np.arange(3 + n * 5 % COUNT, dtype="<f4") * n for n in range(COUNT)]
TRACES = [zlib.compress(readings.tobytes()) for readings in READINGS]
JPEGS = [encode(photo(20, 30, seed=n)) for n in range(COUNT)]
TRAINING = {"shuffle": True, "pipeline": [T.RandomResizedCrop(8)]}


@pytest.fixture
def book(tmp_path):
    table = [(7 * n, len(JPEGS[n]), len(TRACES[n])) for n in range(COUNT)]
    files = b"".join(jpeg + trace for jpeg, trace in zip(JPEGS, TRACES, strict=True))
    path = tmp_path / "a.log"
    path.write_bytes(struct.pack("<q", COUNT) + np.array(table, "<i8").tobytes() + files)
    with Logbook(path) as source:
        yield source


def test_the_values_are_those_that_were_written(book, tmp_path):
    put(tmp_path / "photos", {f"{n:02}.jpg": jpeg for n, jpeg in enumerate(JPEGS)})
    batch, folder = (fio.Loader(source, COUNT).peek() for source in (book, tmp_path / "photos"))
    assert snapshot(batch["trace"]) == snapshot(READINGS)
    assert batch["label"].tolist() == list(range(0, 7 * COUNT, 7))
    np.testing.assert_array_equal(batch["image"], folder["image"])


@pytest.mark.parametrize(
    "options", [{"cache": "memory"}, {"cache": "memory", "read_ahead": 4000, "processes": 1}]
)
def test_it_caches(book, options):
    plain = fio.Loader(book, 5, threads=0, **TRAINING)
    expected = [snapshot(plain), snapshot(plain)]
    with fio.Loader(book, 5, **options, **TRAINING) as cached:
        assert snapshot(cached) == expected[0]
        with open(book._title, "r+b") as file:
            file.write(bytes(book._store.size))
        assert snapshot(cached) == expected[1]


def test_it_packs_and_resumes_in_the_pack(book, tmp_path):
    fio.pack(book, tmp_path / "a.fio")
    assert all(trace in (tmp_path / "a.fio").read_bytes() for trace in TRACES)
    first = fio.Loader(book, 5, **TRAINING)
    batches = iter(first)
    next(batches)
    with fio.Loader(tmp_path / "a.fio", 5, **TRAINING) as second:
        second.load_state_dict(first.state_dict())
        assert snapshot(second) == snapshot(list(batches)) != []


def test_it_is_bucketed_by_length(book):
    order = ids(fio.Loader(book, 4, bucket_by="trace", fields=["__index__"]))
    assert [len(READINGS[index]) for index in order] == list(range(3, 3 + COUNT))


def test_other_sources_hold_the_kind_and_name_a_damaged_value(tmp_path):
    files = {f"{n}.trace": trace for n, trace in enumerate([*TRACES[:3], b"xx"])}
    put(tmp_path, {**files, "list.csv": "\n".join(["trace", *files]).encode()})
    for path in (tmp_path / "list.csv", write_tar(tmp_path / "a.tar", files)):
        source = fio.open(path)
        assert source.fields == {"trace": Trace()}
        assert snapshot([source[n]["trace"] for n in range(3)]) == snapshot(READINGS[:3])
        with pytest.raises(fio.DataError, match=r"sample 3 \(3.trace\).*the trace is damaged"):
            source[3]


def test_it_unpacks_under_its_own_extension(book, tmp_path):
    fio.pack(book, tmp_path / "a.fio")
    assert fastio("unpack", tmp_path / "a.fio", tmp_path / "out").status == 0
    assert (tmp_path / "out" / "trace" / "03.trace").read_bytes() == TRACES[3]


@pytest.mark.parametrize("name", ["image", "audio"])
def test_columns_of_two_sources_are_gathered_without_being_decoded(name, tmp_path):
    sounds = {f"{n}.wav": encoded(voice(100 + n, n)) for n in range(4)}
    images = {f"{n}.jpg": encode(photo(10 + n, 20, seed=n)) for n in range(4)}
    put(tmp_path / "files", images if name == "image" else sounds)
    fio.pack(tmp_path / "files", tmp_path / "a.fio")
    with fio.open(tmp_path / "files") as files, fio.open(tmp_path / "a.fio") as packed:
        first, second = (source._read(np.arange(4), [name])[name] for source in (files, packed))
        pieces = [
            Piece(first, np.array([3, 0]), np.array([0, 2])),
            Piece(second, np.array([1]), np.array([1])),
        ]
        expected = snapshot([files[n][name] for n in (3, 1, 0)])
        assert isinstance(gathered := gather(pieces), Deferred)
        assert snapshot(resolve(gathered)) == expected
        mixed = [pieces[0], pieces[1]._replace(column=resolve(second))]
        assert snapshot(gather(mixed)) == expected
