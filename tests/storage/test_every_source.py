"""Every source of stored bytes has read-ahead and the memory cache, in worker processes too."""

import os
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from betons import golden_file
from hub_files import write_photo_table
from labelled import write_voc, write_yolo
from layered import AwaitReadAhead, wipe
from loading import run_python, snapshot
from packs import put
from photos import encode, photo, write_streets
from places import ROOT
from scenes import save, write_scenes
from sounds import encoded, voice
from stored import Rows, check_epoch, web_server
from tars import write_shards

COUNT = 24


def photos(root):
    return put(root, {f"{n % 3}/{n}.jpg": encode(photo(16, 24, seed=n)) for n in range(COUNT)})


def folder(root):
    photos(root)
    return fio.ImageFolder(root)


def sound_folder(root):
    put(root, {f"{n % 2}/{n}.wav": encoded(voice(500 + n, n)) for n in range(COUNT)})
    return fio.AudioFolder(root)


def tars(root):
    return fio.TarShards(write_shards(root, each=COUNT // 3))


def parquet(root):
    photos(root)
    return fio.Parquet(write_photo_table(root, root / "a.parquet"))


def manifest(root):
    photos(root)
    put(root, {f"{n}.png": encode(photo(5, 7, seed=n), "PNG") for n in range(COUNT)})
    rows = "".join(f"{n % 3}/{n}.jpg,{root / f'{n}.png'},{n}\n" for n in range(COUNT))
    (root / "list.csv").write_bytes(f"image,depth,label\n{rows}".encode())
    return fio.Manifest(root / "list.csv")


def paired_files(root):
    write_streets(root, COUNT)
    patterns = {"image": "images", "mask": "masks/*_mask.png", "caption": "images/*.txt"}
    return fio.Files({name: root / pattern for name, pattern in patterns.items()})


def coco(root):
    return fio.Coco(root / "images", save(write_scenes(root, COUNT), root / "instances.json"))


def yolo(root):
    write_yolo(root, COUNT).unlink()
    return fio.Yolo(root)


def voc(root):
    return fio.Voc(write_voc(root, COUNT), split="trainval")


def npy_files(root):
    names = {field: [root / f"{field}{n}.npy" for n in range(COUNT)] for field in "xy"}
    for n in range(COUNT):
        np.save(names["x"][n], np.arange(15, dtype=">i2").reshape(3, 5) + n)
        np.save(names["y"][n], np.asfortranarray(np.arange(6.0).reshape(2, 3) * n))
    return fio.NumpyFiles(files=names)


def npy_rows(root):
    """Rows of 21 bytes start anywhere in the cache's grains, and Fortran's are scattered."""
    rng = np.random.default_rng(0)
    odd = rng.integers(1, 256, (COUNT, 3, 7), np.uint8)
    np.save(root / "a.npy", odd[:10])
    np.save(root / "b.npy", odd[10:])
    np.save(root / "c.npy", np.asfortranarray(rng.normal(size=(COUNT, 4, 5))))
    np.save(root / "d.npy", np.arange(1, COUNT + 1))
    files = {"odd": [root / "a.npy", root / "b.npy"], "columns": root / "c.npy"}
    return fio.NumpyRows({**files, "label": root / "d.npy"}, fields={"label": fio.fields.Int})


def beton(root):
    return fio.open(golden_file("fields", root))


def pack(root):
    # The salt keeps other tests, which may run at the same time, from sharing its memory cache.
    salt = os.urandom(4)
    fio.pack([(photo(16, 24, seed=n), n, salt) for n in range(COUNT)], root / "set", shard_size=9)
    return fio.open(root / "set")


SOURCES = [folder, sound_folder, tars, manifest, coco, yolo, voc, npy_files, npy_rows, beton, pack]
SOURCES += [parquet, paired_files]
each_source = pytest.mark.parametrize("make", SOURCES)


def loader(source, **options):
    images = [name for name, kind in source.fields.items() if isinstance(kind, fio.fields.Image)]
    return fio.Loader(source, 2, shuffle=True, ragged=images, **options)


@each_source
@pytest.mark.parametrize("processes", [0, 2])
def test_batches_come_from_what_was_read_ahead(make, processes, tmp_path):
    with make(tmp_path) as source:
        expected = snapshot(loader(source, threads=0))
        options = {"read_ahead": 1 << 24, "processes": processes, "pipeline": [AwaitReadAhead()]}
        with loader(source, threads=int(processes > 0), **options) as ahead:
            batches = iter(ahead)
            first = [next(batches), next(batches)]
            wipe(tmp_path)
            assert snapshot([*first, *batches]) == expected
        with pytest.raises(fio.DataError):
            list(loader(source, threads=0))


@each_source
@pytest.mark.parametrize("options", [{}, {"processes": 2}, {"read_ahead": 5000}], ids=str)
def test_later_epochs_come_from_the_memory_cache(make, options, tmp_path):
    with make(tmp_path) as source:
        plain = loader(source, threads=0)
        expected = [snapshot(plain) for _ in range(4)]
        with loader(source, cache="memory", **options) as cached:
            assert [snapshot(cached), snapshot(cached)] == expected[:2]
            wipe(tmp_path)
            assert [snapshot(cached), snapshot(cached)] == expected[2:]


@each_source
def test_no_budget_changes_a_batch(make, tmp_path):
    with make(tmp_path) as source:
        for budget, world_size in [(1, 1), (700, 2), (3000, 1), (20_000, 3)]:
            options = {"rank": world_size - 1, "world_size": world_size, "last_batch": "pad"}
            plain = loader(source, threads=0, **options)
            with loader(source, read_ahead=budget, **options) as ahead:
                assert [snapshot(ahead), snapshot(ahead)] == [snapshot(plain), snapshot(plain)]


@pytest.mark.parametrize("options", [{"read_ahead": 1 << 20}, {"cache": "memory"}], ids=str)
@pytest.mark.parametrize(("make", "victim"), [(folder, "1/7.jpg"), (manifest, "7.png")])
def test_a_missing_file_fails_only_its_own_sample(make, victim, options, tmp_path):
    source = make(tmp_path)
    (tmp_path / victim).unlink()
    plain, layered = (loader(source, on_error="replace", **own) for own in ({}, options))
    assert [snapshot(layered), snapshot(layered)] == [snapshot(plain), snapshot(plain)]
    assert [error.cause for error in layered.errors] == [error.cause for error in plain.errors]
    assert [victim in error.cause for error in layered.errors] == [True]


@pytest.mark.parametrize("options", [{"read_ahead": 1 << 20}, {"cache": "memory"}], ids=str)
def test_rows_of_a_replaced_npy_file_are_never_served(options, tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((8, 6), np.int32))
    source = fio.open(tmp_path / "a.npy")
    np.save(tmp_path / "a.npy", np.ones((8, 6), np.float32))
    with pytest.raises(fio.DataError, match="sample 0 .*a.npy.*replaced"):
        fio.Loader(source, 4, **options).peek()


def test_a_cache_of_a_newer_npy_file_is_not_read_by_the_old_header(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((8, 6), np.float32))
    old = fio.open(tmp_path / "a.npy")
    np.save(tmp_path / "a.npy", np.ones((8, 6), np.int32))
    with fio.Loader(tmp_path / "a.npy", 8, cache="memory") as new:
        assert new.peek()["data"].all()
        with pytest.raises(fio.DataError, match="replaced"):
            fio.Loader(old, 8, cache="memory").peek()


def test_an_empty_file_does_not_keep_its_neighbours_out_of_the_cache(tmp_path):
    contents = [b"one", b"", b"three"]
    put(tmp_path / "files", {f"{n}.bin": data for n, data in enumerate(contents)})
    (tmp_path / "a.csv").write_bytes(b"blob\nfiles/0.bin\nfiles/1.bin\nfiles/2.bin\n")
    source = fio.Manifest(tmp_path / "a.csv", fields={"blob": fio.fields.Bytes})
    with fio.Loader(source, 3, cache="memory", threads=1) as cached:
        for _ in range(2):
            assert [batch["blob"] for batch in cached] == [contents]
            wipe(tmp_path / "files")


@pytest.mark.parametrize("iterators", [1, 2])
def test_worker_processes_download_about_what_they_deliver(iterators, tmp_path, monkeypatch):
    pytest.importorskip("fsspec")
    pytest.importorskip("aiohttp")
    rows, sent, send_header = Rows(600, 5000), [], BaseHTTPRequestHandler.send_header

    def counting(handler, name, value):
        sent.append(int(value) if name == "Content-Length" else 0)
        send_header(handler, name, value)

    monkeypatch.setattr(BaseHTTPRequestHandler, "send_header", counting)
    fio.pack(rows, tmp_path / "a.fio")
    with web_server(tmp_path) as server:
        url = "http://{}:{}/a.fio".format(*server.server_address)
        with fio.Loader(url, 10, processes=2) as remote:
            steps = zip(*[remote] * iterators, strict=True)
            served = check_epoch((batch for step in steps for batch in step), rows)
    assert served == np.arange(600).reshape(-1, 10).repeat(iterators, axis=0).reshape(-1).tolist()
    assert 0.9 < sum(sent) / (tmp_path / "a.fio").stat().st_size / iterators < 1.3


@pytest.mark.parametrize("last_batch", ["partial", "pad", "drop"])
def test_worker_processes_resume_on_a_rank(last_batch, tmp_path):
    source, options = folder(tmp_path), {"rank": 1, "world_size": 5, "last_batch": last_batch}
    first = loader(source, threads=0)
    next(iter(first))
    plain = loader(source, threads=0, **options)
    with loader(source, processes=3, read_ahead=1 << 20, **options) as ahead:
        for each in (plain, ahead):
            each.load_state_dict(first.state_dict())
        assert [snapshot(ahead) for _ in range(3)] == [snapshot(plain) for _ in range(3)]


@pytest.mark.parametrize("order", "CF")
def test_regions_of_rows_that_are_cached_in_pieces(order, tmp_path, monkeypatch):
    monkeypatch.setattr("pyfastio._storage.memory_cache._LARGEST_FETCH", 256)
    array = np.arange(1, 1 + 5 * 9 * 11, dtype=np.float32).reshape(5, 9, 11)
    np.save(tmp_path / "a.npy", np.asarray(array, order=order))
    window = [T.Slice(start=(2, 3), shape=(4, 5))]
    with fio.Loader(tmp_path / "a.npy", 5, pipeline=window, cache="memory", threads=0) as cached:
        for _ in range(2):
            np.testing.assert_array_equal(cached.peek()["data"], array[:, 2:6, 3:8])
            wipe(tmp_path)


WAITING = """
import sys, threading, pyfastio as fio

class Readers(fio.Op):
    def transform(self, sample, rng):
        return {"label": sum(t.name.startswith("fastio-read") for t in threading.enumerate())}

for processes in (0, 1):
    options = {"processes": processes, "threads": 1, "pipeline": [Readers()]}
    with fio.Loader(sys.argv[1], 4, indices=list(range(24)) * 8, **options) as loader:
        print(list(loader)[-1]["label"].min() > 0)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs LD_PRELOAD")
@pytest.mark.skipif(not shutil.which(os.environ.get("CC", "cc")), reason="needs a C compiler")
def test_read_ahead_starts_by_itself_where_reads_wait(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "ci")
    from bench import waiting

    photos(root := tmp_path / "slow")
    assert run_python(WAITING, root, **waiting.variables(root)).split() == ["True", "True"]


@pytest.mark.parametrize("prompt_storage", [None])  # This turns that fixture off.
def test_it_stops_once_reads_are_prompt_again(tmp_path, prompt_storage):
    earlier = set(threading.enumerate())

    def readers():
        return [t for t in {*threading.enumerate()} - earlier if t.name.startswith("fastio-read")]

    source = folder(tmp_path)
    with loader(source, threads=1) as watched:
        source._store.pace.slow += 1000
        batches = iter(watched)
        assert (started := readers())
        source._store.pace.prompt += 1_000_000
        list(batches)
        for thread in started:
            thread.join(30)
        assert not any(thread.is_alive() for thread in started)


MANY_SETS = """
import resource, sys, pyfastio as fio

resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
for _ in range(2):
    sources = [fio.open(path) for path in sys.argv[1:] * 100]
    print(sum(sample["label"] for source in sources for sample in source))
    print(sum(len(source._store._open[2]) for source in sources))
    for source in sources:
        source.close()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such limit")
def test_open_files_have_one_budget_and_closing_gives_it_back(tmp_path):
    fio.pack(list(range(20)), tmp_path / "set", shard_size=2)
    fio.pack(list(range(20)), tmp_path / "a.fio")
    assert (
        run_python(MANY_SETS, tmp_path / "set", tmp_path / "a.fio").split() == ["38000", "32"] * 2
    )
