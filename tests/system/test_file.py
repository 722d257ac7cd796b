"""fio.File and fio.memcpy."""

import array
import ctypes
import gc
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import pyfastio as fio
from places import ROOT
from pyfastio import _native

CONTENTS = np.random.default_rng(0).bytes(1 << 20)
WINDOWS = sys.platform == "win32"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "data").write_bytes(CONTENTS)
    return tmp_path / "data"


def read(file, size, offset):
    buffer = bytearray(size)
    return bytes(buffer[: file.pread_into(buffer, offset)])


def test_reads_honour_the_offset_and_stop_at_the_end(path):
    with fio.File(path) as file:
        assert (file.size, file.path) == (len(CONTENTS), str(path))
        for size, offset in [(9, 5000), (9, 0), (0, 3), (9, file.size - 4), (9, file.size + 1)]:
            assert read(file, size, offset) == CONTENTS[offset : offset + size]


@pytest.mark.parametrize(
    "buffer",
    [
        np.empty((3, 2), "f4"),
        np.empty(3, "datetime64[s]"),
        memoryview(np.empty(3, [("Offset", "i8")])),
        array.array("h", range(12)),
    ],
    ids=["matrix", "dates", "records", "array"],
)
def test_any_contiguous_buffer_is_filled(path, buffer):
    assert fio.File(path).pread_into(buffer, np.int64(7)) == 24
    assert buffer.tobytes() == CONTENTS[7:31]


def test_many_threads_share_one_handle(path):
    def count_wrong_reads(seed):
        draws = np.random.default_rng(seed).integers(0, [30_000, len(CONTENTS)], (200, 2))
        return sum(read(file, size, at) != CONTENTS[at : at + size] for size, at in draws)

    with fio.File(path) as file, ThreadPoolExecutor(8) as threads:
        assert list(threads.map(count_wrong_reads, range(8))) == [0] * 8


def test_closing_during_reads_never_serves_another_file(path, tmp_path):
    (tmp_path / "other").write_bytes(bytes(len(CONTENTS)))

    def read_until_closed(file, reading):
        with pytest.raises(fio.FastioError, match="data is closed"):
            while True:
                reading.set()
                assert read(file, len(CONTENTS), 0) == CONTENTS

    with ThreadPoolExecutor(3) as threads:
        for _ in range(10):
            file, reading = fio.File(path), threading.Event()
            readers = [threads.submit(read_until_closed, file, reading) for _ in range(3)]
            reading.wait()
            file.close()
            with fio.File(tmp_path / "other"):  # would reuse a descriptor closed too soon
                for reader in readers:
                    reader.result()


@pytest.mark.parametrize("name", ["with spaces", "café naïve", "数据集", "🙂"])
@pytest.mark.parametrize("kind", [str, Path, os.fsencode])
def test_unusual_names(tmp_path, name, kind):
    (tmp_path / name).write_bytes(b"hello")
    with fio.File(kind(tmp_path / name)) as file:
        assert read(file, 9, 1) == b"ello"
        assert file.path == str(tmp_path / name)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has names that are not Unicode")
def test_a_name_that_is_not_utf8(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9")
    path.write_bytes(b"hello")
    assert read(fio.File(path), 5, 0) == b"hello"


def test_paths_longer_than_260_characters(tmp_path, monkeypatch):
    relative = Path(*["é" + "x" * 70] * 5, "data")
    # Unless the machine has opted in, Python itself needs the prefix.
    extended = Path(("\\\\?\\" if WINDOWS else "") + str(tmp_path / relative))
    extended.parent.mkdir(parents=True)
    extended.write_bytes(b"far")
    monkeypatch.chdir(tmp_path)
    roundabout = f"./{relative.parts[0]}/../{relative.as_posix()}"
    for spelling in (tmp_path / relative, extended, relative, roundabout):
        assert read(fio.File(spelling), 3, 0) == b"far"


def test_offsets_past_4_gib(tmp_path):
    path, far = tmp_path / "sparse", (4 << 30) + 5
    path.write_bytes(b"the start")
    if WINDOWS and not hasattr(ctypes.WinDLL("ntdll"), "wine_get_version"):
        subprocess.run(["fsutil", "sparse", "setflag", path], check=True)
    with path.open("r+b") as writer:
        writer.seek(far - 10)
        writer.write(b"0123456789the end")
    with fio.File(path) as file:
        assert file.size == far + 7
        assert read(file, 100, far) == b"the end"
        assert read(file, 12, far - 12) == b"\0\0" + b"0123456789"
    path.unlink()


def test_a_closed_file_can_be_replaced_and_deleted(path, tmp_path):
    file = fio.File(path)
    file.close()
    file.close()
    (tmp_path / "new").write_bytes(b"new")
    os.replace(tmp_path / "new", path)
    with fio.File(path) as file:
        assert read(file, 9, 0) == b"new"
    path.unlink()
    assert list(tmp_path.iterdir()) == []


def test_a_packed_file_can_be_replaced_and_deleted_once_its_loader_is_closed(tmp_path):
    packed = tmp_path / "set.fio"
    for number in (1, 2):
        fio.pack([{"number": number}] * 9, packed, overwrite=True)
        with fio.Loader(packed, 2) as loader:
            assert next(iter(loader))["number"].tolist() == [number] * 2
    packed.unlink()
    assert list(tmp_path.iterdir()) == []


def test_an_open_file_can_be_renamed_and_deleted(path, tmp_path):
    with fio.File(path) as file:
        path.rename(tmp_path / "old").unlink()
        assert read(file, 9, 3) == CONTENTS[3:12]


@pytest.mark.skipif(sys.platform != "linux", reason="looks at /proc")
def test_the_descriptor_is_released_and_never_inherited(path):
    def descriptors():
        return [int(fd.name) for fd in Path("/proc/self/fd").iterdir() if fd.resolve() == path]

    file = fio.File(path)
    assert [os.get_inheritable(fd) for fd in descriptors()] == [False]
    with pytest.raises(fio.FastioError) as kept:
        file._call(_native.lib.fastio_file_size, _native.ffi.NULL)
    file.close()
    assert kept.tb and descriptors() == []
    fio.File(path)
    gc.collect()
    assert descriptors() == []


def test_what_cannot_be_opened_is_named(tmp_path):
    with pytest.raises(fio.DataError, match="absent: cannot open: .*(No such|not f|cannot f)"):
        fio.File(tmp_path / "absent")
    with pytest.raises(fio.DataError, match="is a directory"):
        fio.File(tmp_path)
    with pytest.raises(fio.DataError, match="cannot open"):
        fio.File("")
    with pytest.raises(fio.DataError, match="not a regular file"):
        fio.File(os.devnull)
    with pytest.raises(ValueError, match="NUL"):
        fio.File(f"{__file__}\0.txt")


@pytest.mark.skipif(WINDOWS, reason="Windows has no FIFOs")
def test_a_fifo_is_refused_without_waiting_for_a_writer(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with pytest.raises(fio.DataError, match="not a regular file"):
        fio.File(tmp_path / "fifo")


@pytest.mark.parametrize("offset", [-1, 1 << 63])
def test_impossible_offsets(path, offset):
    with pytest.raises(ValueError, match="offset must be"):
        fio.File(path).pread_into(bytearray(1), offset)


@pytest.mark.parametrize(
    ("buffer", "cause"),
    [
        (b"frozen", "read-only"),
        (np.frombuffer(b"frozen", "u1"), "read-only"),
        (np.zeros(8)[::2], "not C-contiguous"),
        (np.zeros((2, 3), order="F"), "not C-contiguous"),
        (memoryview(bytearray(8))[::2], "not C-contiguous"),
        (np.zeros(2, object), "Python objects"),
        (memoryview(np.zeros(2, [("a", "i8"), ("b", object)])), "Python objects"),
        ([0, 0], "not list"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_unfit_buffers_are_refused(path, buffer, cause):
    with pytest.raises(fio.FastioError, match=cause):
        fio.File(path).pread_into(buffer, 0)
    with pytest.raises(fio.FastioError, match=f"dst .*{cause}"):
        fio.memcpy(buffer, b"x")
    if cause != "read-only":
        with pytest.raises(fio.FastioError, match=f"src .*{cause}"):
            fio.memcpy(bytearray(100), buffer)


def test_memcpy_checks_sizes_and_allows_overlap():
    values = np.arange(6, dtype="i2")
    with pytest.raises(ValueError, match="src has 13 bytes, but dst holds only 12"):
        fio.memcpy(values, bytes(13))
    fio.memcpy(values[1:], values[:4])
    fio.memcpy(bytearray(), b"")
    assert values.tolist() == [0, 0, 1, 2, 3, 5]


def test_the_bare_cffi_example():
    example = ROOT / "libfastio" / "examples" / "read_range.py"
    variables = {**os.environ, "FASTIO_LIBRARY": str(_native.LIBRARY_PATH)}
    assert b"read b'two'" in subprocess.check_output([sys.executable, example], env=variables)
