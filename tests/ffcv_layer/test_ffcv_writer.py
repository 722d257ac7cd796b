"""fastio_ffcv's DatasetWriter: pages, workers and bad input."""

import os
import threading
from types import SimpleNamespace

import numpy as np
import pytest

import fastio_ffcv
import pyfastio as fio
from fastio_ffcv import DatasetWriter, Loader
from fastio_ffcv import fields as F
from fastio_ffcv.reader import Reader
from ffcv_loading import first, only, values, write
from photos import photo

pytest.importorskip("torch")


def test_the_writer_follows_indices_and_crosses_pages(tmp_path):
    fields = {"id": F.IntField(), "a": F.BytesField(), "b": F.BytesField()}
    samples = [(i, bytes([i]) * 400_000, bytes([i + 9]) * 400_000, "extra") for i in range(7)]
    indices = [6, 0, 0, 3, 5]
    np.random.seed(0)
    path = write(tmp_path / "x.beton", fields, samples, indices=indices, shuffle_indices=True)
    with fio.open(path) as source:
        stored = [tuple(row.values()) for row in source]
    assert sorted(stored) == [samples[i][:3] for i in sorted(indices)]
    assert [row[0] for row in stored] != indices == [6, 0, 0, 3, 5]
    table = Reader(path).alloc_table
    assert (table["ptr"] >> 21).tolist() == [1, 1, 1, 1, 2, 2, 2, 2, 3, 3]


def test_proportion_mixes_both_modes(tmp_path):
    np.random.seed(0)
    field = F.RGBImageField("proportion", compress_probability=0.25)
    path = write(tmp_path / "x.beton", {"image": field}, [(photo(8, 8),)] * 100)
    assert 10 < (Reader(path).metadata["f0"]["mode"] == 0).sum() < 40


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        (F.RGBImageField(), (np.zeros((4, 4), np.uint8),), "field 'x': .*convert"),
        (F.NDArrayField(np.float32, (3,)), (np.zeros(3),), "does not fill float32"),
        (F.BytesField(), (np.array([300]),), "0 to 255"),
        (F.BytesField(), (bytes(3 << 20),), "raise page_size"),
        (F.JSONField(), ({1},), "not JSON serializable"),
        (F.IntField(), (), "0 values for 1 fields"),
    ],
)
def test_a_bad_sample_is_named_and_the_old_file_stays(tmp_path, field, value, message):
    (path := tmp_path / "x.beton").write_bytes(b"old")
    with pytest.raises(fio.DataError, match=f"sample 3 of the dict dataset.*{message}"):
        write(path, {"x": field}, {3: value}, indices=[3])
    assert (os.listdir(tmp_path), path.read_bytes()) == (["x.beton"], b"old")


def test_the_writer_refuses_what_ffcv_could_not_read(tmp_path):
    alike = dict.fromkeys(["a_very_long_name_1", "a_very_long_name_2"], F.IntField())
    for fields, page_size, message in [
        (alike, 1 << 21, "cuts both"),
        ({"é": F.IntField()}, 1 << 21, "ASCII"),
        ({"x": F.NDArrayField("f4", ())}, 1 << 21, "shape"),
        ({"x": F.IntField()}, 3 << 20, "power of two"),
    ]:
        with pytest.raises(ValueError, match=message):
            DatasetWriter(tmp_path / "x.beton", fields, page_size)


def test_a_slow_dataset_goes_to_worker_processes(tmp_path, monkeypatch):
    class Slow:
        def __len__(self):
            return 12

        def __getitem__(self, index):
            return np.full((2, 2, 3), index, np.uint8), os.getpid()

    clock = SimpleNamespace(perf_counter=iter(range(0, 1000, 2)).__next__)
    monkeypatch.setattr(fastio_ffcv.writer, "time", clock)
    fields = {"image": F.RGBImageField(), "process": F.IntField()}
    DatasetWriter(path := tmp_path / "x.beton", fields, 1 << 21, 2).from_indexed_dataset(Slow())
    images, processes = first(Loader(path, 12))
    assert images[:, 0, 0, 0].tolist() == list(range(12))
    assert processes[0] == os.getpid() != processes[-1]
    (unpicklable := Slow()).lock = threading.Lock()
    with pytest.warns(UserWarning, match="written by one process"):
        DatasetWriter(tmp_path / "y.beton", fields, 1 << 21, 2).from_indexed_dataset(unpicklable)
    assert values(only(tmp_path / "y.beton", process=[])) == [os.getpid()] * 12


def test_from_webdataset(tmp_path):
    webdataset = pytest.importorskip("webdataset")
    shards = [tmp_path / f"{number}.tar" for number in range(2)]
    for number, shard in enumerate(shards):
        with open(shard, "wb") as file, webdataset.TarWriter(file) as tar:
            for i in range(3):
                tar.write({"__key__": str(i), "cls": 3 * number + i})
    writer = DatasetWriter(tmp_path / "x.beton", {"label": F.IntField()})
    urls = [f"file:{shard.as_posix()}" for shard in shards]  # webdataset drops backslashes.
    writer.from_webdataset(urls, lambda shard: shard.decode().to_tuple("cls"))
    assert values(Loader(tmp_path / "x.beton", 2)) == list(range(6))
