"""URLs of the file systems that fsspec has besides S3, GCS and the web."""

import contextlib
import os
import pickle
import shutil
import signal
import subprocess
import threading
import uuid
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import pyfastio as fio
from pyfastio._sources.finding import Access, find_files
from pyfastio._storage.remote import client
from pyfastio._storage.volume import Request
from stored import Rows, check_epoch, start_python

fsspec = pytest.importorskip("fsspec")
memory = pytest.importorskip("fsspec.implementations.memory")

ROWS = Rows(60)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    top = tmp_path_factory.mktemp("files")
    (folder := top / "data").mkdir()
    fio.pack(ROWS, folder / "rows.fio")
    fio.pack(ROWS, folder / "set", shard_size=20)
    for kind in ("zip", "tar"):
        shutil.make_archive(top / "data", kind, folder)
    return folder


@pytest.fixture
def in_memory(files):
    filesystem, folder = fsspec.filesystem("memory"), f"memory://{uuid.uuid4().hex}"
    for path in files.rglob("*.*"):
        filesystem.pipe(f"{folder}/{path.relative_to(files).as_posix()}", path.read_bytes())
    yield folder
    filesystem.rm(folder, recursive=True)


@pytest.fixture(params=["memory", "file", "zip", "zip at a path", "tar", "zip on the web", "cache"])
def template(request, files, tmp_path):
    """A URL with `{}` for a path in `files`, and its options."""
    place, kind = files.as_posix(), request.param
    if kind == "zip on the web":
        url = request.getfixturevalue("web").put(files.with_suffix(".zip"))
        return f"zip://{{}}::{url}?key=s3cret", {}
    if kind == "memory":
        return request.getfixturevalue("in_memory") + "/{}", {}
    cache = {"simplecache": {"cache_storage": str(tmp_path)}}
    return {
        "file": (f"file://{place}/{{}}", {}),
        "zip": (f"zip://{{}}::file://{place}.zip", {}),
        "zip at a path": (f"zip://{{}}::{place}.zip", {}),
        "tar": (f"tar://./{{}}::file://{place}.tar", {}),
        "cache": (f"simplecache::file://{place}/{{}}", cache),
    }[kind]


@pytest.mark.parametrize("name", ["rows.fio", "set"])
def test_packed_data_gives_the_batches_of_the_local_copy(template, files, name):
    url, options = template
    expected = check_epoch(fio.Loader(files / name, 16, shuffle=True), ROWS)
    with fio.open(url.format(name), storage_options=options) as source:
        assert "s3cret" not in repr(source)
        with pickle.loads(pickle.dumps(source)) as copy:
            for each in (source, copy):
                assert check_epoch(fio.Loader(each, 16, shuffle=True), ROWS) == expected
    with pytest.raises(fio.DataError, match="absent.fio: there is no such object"):
        fio.open(url.format("absent.fio"), storage_options=options)


@pytest.mark.parametrize(
    ("pattern", "local"), [("*.fio", "*.fio"), ("set", "set/*.fio"), ("**/*.fio", "**/*.fio")]
)
def test_globs_and_folders(template, files, pattern, local):
    url, options = template
    _, volume, found, _ = find_files(url.format(pattern), Access(options), (".fio",), "packs")
    with contextlib.closing(volume):
        assert volume.entries([file.path for file in found]) == found
        contents = volume.read([Request(file, 0, file.size) for file in found])
    assert list(map(bytes, contents)) == [path.read_bytes() for path in sorted(files.glob(local))]


@pytest.mark.parametrize("names", [["*/*.txt"], ["a/x.txt", "b/y.txt"], [""]], ids=str)
def test_files_in_an_archive(tmp_path, names):
    with zipfile.ZipFile(tmp_path / "texts.zip", "w") as archive:
        for name in ("a/x.txt", "b/y.txt"):
            archive.writestr(name, name.upper())
    with fio.Files([f"zip://{name}::{tmp_path.as_posix()}/texts.zip" for name in names]) as source:
        assert list(source.column("__name__")) == ["a/x.txt", "b/y.txt"]
        assert list(source[1].values()) == ["B/Y.TXT"]


def test_a_file_that_is_rewritten_is_noticed(tmp_path):
    (path := tmp_path / "a").write_bytes(b"before")
    with contextlib.closing(client.Client(url := f"file://{path.as_posix()}", {})) as reader:
        (file,) = reader.entries([url])
        path.write_bytes(b"after!")
        os.utime(path, (1, 1))
        with pytest.raises(fio.DataError, match="/a has changed since it was opened"):
            reader.read([Request(file, 0, 3)])


@pytest.fixture
def custom(in_memory):
    """A registered class that calls its `before(method, path)`, and a URL of it."""

    class Custom(memory.MemoryFileSystem):
        protocol, cachable = "custom", False
        before = staticmethod(lambda method, path: None)

        def __init__(self, key):
            super().__init__()

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix("custom://"))

        def cat_file(self, path, start=None, end=None):
            self.before("cat_file", path)
            return super().cat_file(path, start, end)

        def ls(self, path, detail=True):
            self.before("ls", path)
            return super().ls(path, detail)

    fsspec.register_implementation("custom", Custom, clobber=True)
    return Custom, in_memory.replace("memory", "custom")


def test_a_registered_class_gets_its_options_and_its_faults_are_retried(custom, monkeypatch):
    monkeypatch.setattr(client, "FIRST_BACKOFF_SECONDS", 0.002)
    (kind, url), seen = custom, set()

    def fail_once(*call):
        if call not in seen:
            seen.add(call)
            raise ConnectionError

    kind.before = staticmethod(fail_once)
    with fio.open(f"{url}/set", storage_options={"key": 1}) as source:
        assert check_epoch(fio.Loader(source, 16), ROWS) == list(range(60))
    with pytest.raises(fio.DataError, match="argument: 'key'"):
        fio.open(f"{url}/set")


def test_a_subfolder_that_cannot_be_listed_is_an_error(custom):
    def refuse(method, path):
        if path.endswith("set"):
            raise PermissionError("not for you")

    kind, url = custom
    kind.before = staticmethod(refuse)
    with contextlib.closing(client.Client(url, {"key": 1})) as reader:
        with pytest.raises(fio.DataError, match="not for you"):
            reader.listing(url, deep=True)


def test_close_ends_the_wait_for_a_call_that_is_stuck(custom):
    (kind, url), stuck, free = custom, threading.Event(), threading.Event()
    source = fio.open(f"{url}/rows.fio", storage_options={"key": 1})
    kind.before = staticmethod(lambda *call: (stuck.set(), free.wait()))
    with ThreadPoolExecutor(1) as pool, contextlib.ExitStack() as stack:
        stack.callback(free.set)
        reading = pool.submit(source.__getitem__, 0)
        stuck.wait()
        source.close()
        with pytest.raises(fio.UsageError, match="closed"):
            reading.result(20)


STUCK = """
import fsspec, signal, threading, pyfastio as fio
signal.signal(signal.SIGINT, signal.default_int_handler)
class Stuck(fsspec.AbstractFileSystem):
    def info(self, path):
        print("stuck", flush=True)
        threading.Event().wait()
fsspec.register_implementation("stuck", Stuck)
fio.open("stuck://a.fio")
"""


@pytest.mark.skipif(os.name == "nt", reason="needs to send Ctrl-C to one process")
def test_ctrl_c_ends_a_program_whose_call_is_stuck():
    with start_python(STUCK, stderr=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == "stuck\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=20)[1].endswith("KeyboardInterrupt\n")
        finally:
            process.kill()
