"""Packing to a URL: SeaweedFS, fsspec's other file systems, and one with faults of our choosing."""

import _thread
import asyncio
import os
import tempfile
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import pyfastio as fio
from packs import fastio, put, tree
from stored import Rows, check_epoch, object_storage
from tars import jpeg
from writable_gcs import writable_gcs

fsspec = pytest.importorskip("fsspec")

from fsspec.asyn import AsyncFileSystem  # noqa: E402

from pyfastio._storage.remote import client  # noqa: E402


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """The temporary folder, which every test must leave empty."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr(client, "FIRST_BACKOFF_SECONDS", 0.001)
    yield folder
    assert not list(folder.glob("fastio-*"))


def files_in(folder):
    return {name: data for name, data in tree(folder).items() if data is not None}


class Place:
    def __init__(self, url, options=None):
        self.url, self.options = url, options
        self.filesystem, self.path = fsspec.core.url_to_fs(url, **options or {})

    def pack(self, source, name, **options):
        return fio.pack(source, f"{self.url}/{name}", storage_options=self.options, **options)

    def files(self):
        self.filesystem.invalidate_cache()
        paths = self.filesystem.find(self.path)
        return {path[len(self.path) + 1 :]: self.filesystem.cat_file(path) for path in paths}

    def served(self, name):
        with fio.open(f"{self.url}/{name}", storage_options=self.options) as source:
            return check_epoch(fio.Loader(source, 4, threads=0), Rows(100))


@pytest.fixture
def bucket(s3_port):
    url = f"s3://{object_storage.BUCKET}/{uuid.uuid4().hex}"
    return Place(url, object_storage.s3_options(s3_port))


@pytest.fixture
def gcs(gcs_at):
    with writable_gcs() as endpoint:
        yield Place("gs://data/in", gcs_at(endpoint))


@pytest.fixture(params=["bucket", "gcs", "memory", "file"])
def place(request, tmp_path):
    if request.param in ("bucket", "gcs"):
        return request.getfixturevalue(request.param)
    if request.param == "file":
        return Place(f"file://{(tmp_path / 'there').as_posix()}")
    return Place(f"memory://{uuid.uuid4().hex}")


def test_each_call_leaves_the_bytes_that_it_does_on_a_disk(place, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        calls = [
            (lambda: Rows(5), "a/one.fio", {}),
            (lambda: Rows(3), "a/one.fio", {"overwrite": True}),
            (lambda: Rows(9), "set", {"shard_size": 4}),
            (lambda: Rows(3), "set", {"shard_size": 2, "overwrite": True}),
            (lambda: Rows(3, first=3), "set", {"shard_size": 2, "append": True, "executor": pool}),
            (lambda: (Rows(8)[n] for n in (6, 7)), "set", {"shard_size": 1, "append": True}),
        ]
        for source, name, options in calls:
            report = fio.pack(source(), tmp_path / "here" / name, **options)
            assert place.pack(source(), name, **options) == report
            assert place.files() == files_in(tmp_path / "here")
    assert place.served("set") == list(range(8)) and place.served("a/one.fio") == [0, 1, 2]


def test_what_is_in_the_way_is_refused(place):
    place.pack(Rows(2), "folder/inner/a.fio")
    place.pack(Rows(2), "set", shard_size=1)
    before = place.files()
    for name, options, message in [
        ("folder/inner/a.fio", {}, "exists; to replace it"),
        ("folder/inner/a.fio", {"shard_size": 1}, "is a file"),
        ("folder", {"shard_size": 1}, "holds other files"),
        ("set", {"shard_size": 1}, "holds a set"),
        ("set", {"overwrite": True}, "is a folder"),
        ("a.tar", {}, "is named like another format"),
    ]:
        with pytest.raises(fio.FastioError, match=message):
            place.pack(Rows(3), name, **options)
    assert place.files() == before


def test_refusals_of_the_server_come_before_any_sample_is_read(bucket):
    samples = (pytest.fail("a sample was read") for _ in "a")
    wrong = {**bucket.options, "secret": "dummy-wrong-secret"}
    for options in ({}, {"shard_size": 1}):
        with pytest.raises(fio.FastioError, match=r"cannot write s3://data/.*403") as raised:
            fio.pack(samples, f"{bucket.url}/a", storage_options=wrong, **options)
        assert "dummy-wrong" not in str(raised.value)


def test_botocore_hardly_multiplies_the_attempts(s3, monkeypatch):
    monkeypatch.setattr(client, "ATTEMPTS", 1)
    s3.proxy.fault = lambda number: "busy"
    with pytest.raises(fio.FastioError, match=r"cannot write s3://.*503"):
        fio.pack(Rows(1), s3.url_of("a.fio"), storage_options=s3.options)
    assert len(s3.proxy.requests) == 2


def test_wrong_arguments(tmp_path):
    with pytest.raises(fio.UsageError, match=r"cannot write http://127.0.0.1/a.fio: name its"):
        fio.pack(Rows(1), "http://user:secret@127.0.0.1/a.fio?token=1")
    with pytest.raises(fio.UsageError, match="storage_options are for URLs"):
        fio.pack(Rows(1), tmp_path / "a.fio", storage_options={})


def test_the_options_serve_the_source_too(bucket, tmp_path):
    bucket.pack(Rows(5), "a.fio")
    bucket.pack(f"{bucket.url}/a.fio", "set", shard_size=3)
    fio.pack(f"{bucket.url}/set", tmp_path / "back.fio", storage_options=bucket.options)
    assert check_epoch(fio.Loader(tmp_path / "back.fio", 4), Rows(5)) == list(range(5))


def test_the_command(tmp_path):
    place = Place(f"memory://{uuid.uuid4().hex}")
    folder = put(tmp_path / "photos", {f"{n}.jpg": jpeg(n) for n in range(3)})
    assert fastio("pack", folder, f"{place.url}/set", "--shard-size", 2).status == 0
    fio.pack(folder, tmp_path / "here" / "set", shard_size=2)
    assert place.files() == files_in(tmp_path / "here")


class Store(AsyncFileSystem):
    """An object store in a dict. `before_change` is awaited with each path that is to change."""

    protocol, cachable = "store", False
    objects, before_change = {}, None

    async def _change(self, path, data):
        if Store.before_change:
            await Store.before_change(path)
        self.objects.pop(path, None) if data is None else self.objects.update({path: data})

    async def _pipe_file(self, path, value):
        await self._change(path, value)

    async def _put_file(self, lpath, rpath, callback):
        with open(lpath, "rb") as file:
            data = file.read()
        await self._change(rpath, data)

    async def _rm_file(self, path):
        await self._change(path, None)

    async def _cat_file(self, path, start=None, end=None, **options):
        if path not in self.objects:
            raise FileNotFoundError(path)
        return self.objects[path][start:end]

    async def _info(self, path, **options):
        if path in self.objects:
            return {"name": path, "type": "file", "size": len(self.objects[path])}
        await self._ls(path)
        return {"name": path, "type": "directory", "size": 0}

    async def _ls(self, path, detail=True, **options):
        inside = (name[len(path) + 1 :] for name in self.objects if name.startswith(f"{path}/"))
        if not (names := {name.partition("/")[0] for name in inside}):
            raise FileNotFoundError(path)
        return [await self._info(f"{path}/{name}") for name in names]


@pytest.fixture
def store(monkeypatch):
    fsspec.register_implementation("store", Store, clobber=True)
    monkeypatch.setattr(Store, "objects", {})
    monkeypatch.setattr(Store, "before_change", None)
    monkeypatch.setattr(os, "fsync", os.fstat)  # It takes most of the time.
    return Place("store://bucket")


def served_or_none(place):
    try:
        return place.served("data")
    except fio.DataError:
        return None


@pytest.mark.parametrize("stream", [False, True], ids=["dataset", "stream"])
@pytest.mark.parametrize(
    ("options", "before", "after"),
    [
        ({"overwrite": True}, [0, 1], [2, 3, 4]),
        ({"shard_size": 2}, None, [2, 3, 4]),
        ({"shard_size": 2, "overwrite": True}, [0, 1], [2, 3, 4]),
        ({"shard_size": 2, "append": True}, [0, 1], [0, 1, 2, 3, 4]),
    ],
    ids=["file", "new", "overwritten", "appended"],
)
def test_a_kill_at_any_point(store, options, before, after, stream):
    """A kill leaves what the store has been given so far, so copies of that stand in for it."""

    async def record(path):
        states.append(dict(Store.objects))

    def run():
        rows = Rows(3, first=2)
        return store.pack((rows[n] for n in range(3)) if stream else rows, "data", **options)

    if before:
        store.pack(Rows(2), "data", shard_size=options.get("shard_size"))
    states, Store.before_change = [], record
    run()
    Store.before_change = None
    assert len(states) >= 3
    for Store.objects in states:
        assert (found := served_or_none(store)) in (before, after)
        if found == before or before:  # Else it is refused, as a set that exists.
            assert run().samples == 3 and served_or_none(store) == after
            assert not any("fastio-un" in name or "appending" in name for name in Store.objects)


def test_a_lost_call_to_wake_the_event_loop_only_costs_time(store, monkeypatch):
    loop, lost = fsspec.asyn.get_loop(), []
    wake = loop._write_to_self
    monkeypatch.setattr(loop, "_write_to_self", lambda: lost.pop() if lost else wake())
    lost += "ab"  # A writer wakes it twice for each request.
    store.pack(Rows(3), "data")
    with closing(client.Client("store://bucket", {})) as reader:
        size = reader.size("store://bucket/data")
        lost += "a"
        assert reader.size("store://bucket/data") == size and not lost


def test_finished_shards_are_not_sent_again_and_only_one_waits_on_disk(store, scratch):
    async def watch(path):
        if path.endswith(".fio"):
            assert len(list(scratch.rglob("*.fio*"))) == 1
            sent.append(path.split("-")[1])

    sent, Store.before_change = [], watch
    with pytest.raises(fio.DataError, match="sample 5"):
        store.pack(Rows(8, bad=[5]), "data", shard_size=2)
    with pytest.raises(fio.DataError, match="data: the set is unfinished"):
        store.served("data")
    del Store.objects[min(name for name in Store.objects if name.endswith(".fio"))]
    store.pack(Rows(8), "data", shard_size=2)
    assert sent == ["00000", "00001", "00000", "00002", "00003"]
    assert store.served("data") == list(range(8))


def test_faults_that_pass_are_retried_and_others_end_the_pack(store, monkeypatch):
    async def flaky(path):
        seen.append(path)
        if len(seen) % 3 == 1:
            raise ConnectionResetError
        if len(seen) == 5:
            await asyncio.sleep(3600)

    async def down(path):
        if path.endswith("fastio-set.json"):
            raise ConnectionResetError

    monkeypatch.setattr(client, "TIMEOUT_SECONDS", 0.5)
    seen, Store.before_change = [], flaky
    store.pack(Rows(3), "data", shard_size=2)
    assert store.served("data") == [0, 1, 2] and len(Store.objects) == 3
    Store.before_change = down
    with pytest.raises(fio.FastioError, match="cannot write store://bucket/data in 8 attempts"):
        store.pack(Rows(2, first=3), "data", shard_size=2, append=True)
    assert store.served("data") == [0, 1, 2]


@pytest.mark.parametrize("layout", [{}, {"shard_size": 2}], ids=["file", "set"])
def test_ctrl_c_ends_the_upload_that_is_under_way(store, layout, ctrl_c):
    async def interrupted(path):
        if path.endswith(("/data", "fastio-set.json")):
            _thread.interrupt_main()
            try:
                await asyncio.sleep(3600)
            finally:
                ended.set()

    store.pack(Rows(2), "data", **layout)
    ended, Store.before_change = threading.Event(), interrupted
    with pytest.raises(KeyboardInterrupt):
        store.pack(Rows(3, first=2), "data", overwrite=True, **layout)
    assert ended.wait(20) and store.served("data") == [0, 1]


def test_of_two_writers_the_later_one_wins(store):
    def overtaken():
        for n in range(40):
            if n == 20:
                store.pack(Rows(2, first=50), "data", shard_size=2)
            yield Rows(40)[n]

    with pytest.raises(fio.FastioError, match="another process has begun to pack"):
        store.pack(overtaken(), "data", shard_size=2)
    assert store.served("data") == [50, 51] and len(Store.objects) == 2


def test_an_executor_leaves_no_pickle_in_the_bucket(store):
    async def record(path):
        written.add(path.rpartition("/")[2].partition("-")[0])

    written, Store.before_change = set(), record
    with ThreadPoolExecutor(2) as pool:
        store.pack(Rows(4), "data", shard_size=2, executor=pool)
    assert written == {"owner", "shard", "fastio"}
