"""The one sidecar: what it holds, when it is stale, where it lives, and who builds it."""

import os
import random
import shutil
import struct
import subprocess
import sys
import threading
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import pyfastio as fio
from places import GOLDEN
from pyfastio._data.strings import Strings
from pyfastio._storage.local_volume import LOCAL
from pyfastio._storage.sidecar import Learnt, Sidecar, by_path, turns
from pyfastio._system import locks
from sidecars import sealed_sidecar, sidecar_parts
from spec_reader import xxh3

pytestmark = pytest.mark.usefixtures("user_cache")

LINES = Sidecar("lines", 1)
ROW = np.dtype([("offset", "<i8"), ("box", "<f4", (2, 2)), ("inner", [("flag", "?")])])
ARRAYS = {
    "plain": np.arange(6, dtype="<i4").reshape(2, 3),
    "strided": np.arange(12.0).reshape(3, 4).T[::2],
    "rows": np.array([(7, [[1, 2], [3, 4]], (True,))], ROW),
    "text": np.array(["é", "longer"]),
    "scalar": np.array(2.5, ">f4"),
    "empty": np.zeros((0, 4), np.float32),
    "strings": Strings.of([b"", b"a\0b", b"\xff"]),
    "no strings": Strings.of([]),
}
NOTES = {"classes": ["caf\udce9", "猫"], "large": 2**70, "none": None}


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data.txt").write_bytes(b"one\ntwo")
    return tmp_path / "data.txt"


class Reader:
    """Splits a file into lines, and counts how often it had to."""

    def __init__(self, during=lambda path, warn: None):
        self.built, self.during = [], during

    def build(self, path, warn):
        self.built.append(path)
        lines = Strings.of(Path(path).read_bytes().split(b"\n"))
        self.during(path, warn)
        return Learnt({"lines": lines})

    def __call__(self, path, sidecar=LINES):
        lines = sidecar.get(str(path), self.build).arrays["lines"]
        return lines.take(np.arange(lines.length))


def everything(path, warn):
    warn(f"{path} is odd")
    return Learnt(ARRAYS, NOTES)


def never(path, warn):
    pytest.fail(f"{path} was read again")


def kept(folder):
    return sorted(path.name for path in folder.rglob("*.*") if path.is_file())


def assert_everything(learnt):
    assert (list(learnt.arrays), learnt.notes) == (list(ARRAYS), NOTES)
    for name, expected in ARRAYS.items():
        found = learnt.arrays[name]
        assert type(found) is type(expected)
        pairs = zip(found, expected, strict=True) if "strings" in name else [(found, expected)]
        for one, other in pairs:
            assert (one.dtype, one.shape) == (other.dtype, other.shape)
            assert one.tobytes() == other.tobytes()


def test_arrays_notes_and_warnings_come_back(data):
    for build in (everything, never):
        with pytest.warns(UserWarning) as given:
            assert_everything(LINES.get(str(data), build))
        assert [(str(each.message), each.filename) for each in given] == [
            (f"{data} is odd", __file__)
        ]
    assert kept(data.parent / ".fastio") == ["data.txt.lines-v1.sidecar"]


def test_the_golden_sidecar_is_read_and_written_alike_wherever_its_data_is(data):
    golden, own = GOLDEN / "sidecar-v1.sidecar", Path(LINES.paths(str(data))[0])
    with pytest.warns(UserWarning):
        LINES.get(str(data), everything)
    assert own.read_bytes() == golden.read_bytes()
    shutil.copy(golden, own)
    with pytest.warns(UserWarning) as given:
        assert_everything(LINES.get(str(data), never))
    assert str(given[0].message) == f"{data} is odd"
    header, body = sidecar_parts(golden.read_bytes())
    name, (entry,) = header["arrays"][0]
    assert (name, entry["dtype"], entry["shape"]) == ("plain", "<i4", [2, 3])
    assert body[:24] == struct.pack("<6i", *range(6))
    assert int(entry["checksum"], 16) == xxh3(body[:24], 0)
    whole = xxh3(struct.pack("<Q", xxh3(data.read_bytes(), 0)), 0)
    assert header["data"] == {"size": 7, "checksum": f"{whole:016x}"}


def test_the_first_opening_sees_the_notes_as_later_ones_do(data):
    for build in (lambda *_: Learnt({}, {1: (2, 3)}), never):
        assert LINES.get(str(data), build).notes == {"1": [2, 3]}


def test_python_objects_are_not_stored(data):
    with pytest.raises(TypeError, match="cannot hold"):
        LINES.get(str(data), lambda *_: Learnt({"bad": np.array([{}])}))
    assert kept(data.parent / ".fastio") == []


def test_a_build_that_fails_still_gives_its_warnings_and_leaves_nothing(data):
    with pytest.warns(UserWarning, match="first"), pytest.raises(ZeroDivisionError):
        Reader(lambda path, warn: (warn("first"), 1 / 0))(data)
    assert kept(data.parent / ".fastio") == []


def test_small_and_missing_files_go_straight_to_the_builder(data):
    read, large = Reader(), Sidecar("lines", 1, min_size=8)
    assert read(data, large) == read(data, large) == [b"one", b"two"]
    with pytest.raises(FileNotFoundError):
        read(data.with_name("missing"))
    assert (len(read.built), os.listdir(data.parent)) == (3, ["data.txt"])


def test_any_edit_is_seen_and_a_new_date_is_not_one(data):
    read, ends = Reader(), b"-" * (3 << 19)
    for middle, date in [(b"first", 10**9), (b"other", 10**9), (b"other", 10**9 + 60)]:
        data.write_bytes(b"\n".join([ends, middle, ends]))
        os.utime(data, (date, date))
        assert read(data)[1] == middle
    assert len(read.built) == 2


def test_another_builder_version_or_option_is_not_served(data):
    read = Reader()
    kinds = [LINES, Sidecar("other", 1), Sidecar("lines", 2), Sidecar("lines", 1, options={"a": 1})]
    kinds += [Sidecar("lines", 1, options={"a": value}) for value in (True, "1", None)]
    for sidecar in kinds * 2:
        read(data, sidecar)
    assert len(read.built) == len(kinds)


def test_a_file_that_changes_during_the_build(data):
    def edit(path, warn):
        before = data.stat()
        data.write_bytes(b"two\none")
        os.utime(data, ns=(before.st_atime_ns, before.st_mtime_ns))

    with pytest.raises(fio.DataError, match="data.txt: it changed while it was being read"):
        Reader(edit)(data)
    assert Reader()(data) == [b"two", b"one"]


def test_sidecars_for_many_options_neither_pile_up_nor_always_evict_each_other(data):
    read, kinds = Reader(), [Sidecar("lines", 1, options={"n": n}) for n in range(9)]
    for sidecar in kinds[:8] * 2:
        read(data, sidecar)
    assert len(read.built) == 8
    for sidecar in kinds * 10:
        read(data, sidecar)
    assert len(read.built) < 8 + 60
    assert len(kept(data.parent / ".fastio")) == 8
    data.write_bytes(b"new")
    assert read(data, kinds[3]) == [b"new"]
    assert len(kept(data.parent / ".fastio")) == 1


def test_damage_only_costs_a_new_build(data):
    read, rng = Reader(), random.Random(0)
    read(data)
    intact = (own := Path(LINES.paths(str(data))[0])).read_bytes()
    damaged = [intact + b"\0", *(intact[:size] for size in range(0, len(intact), 23))]
    for place in range(0, len(intact), 3):
        damaged.append(bytearray(intact))
        damaged[-1][place] ^= 1 << rng.randrange(8)
    for wrong in damaged:
        own.write_bytes(wrong)
        assert read(data) == [b"one", b"two"]
        assert own.read_bytes() == intact


def bounds(*values):
    block = struct.pack("<3q", *values)
    return {"checksum": f"{xxh3(block, 0):016x}"}, block


@pytest.mark.parametrize(
    ("changes", "block"),
    [
        *(
            ({"shape": shape}, None)
            for shape in ([1 << 60], [-1], [3.0], "3", [0, 1 << 70], [3, 1])
        ),
        *(({"dtype": dtype}, None) for dtype in ("|O", [["a", "|O"]], "<f8", "?!", "|V0", 5, [[]])),
        ({"checksum": 5}, None),
        ({"more": 1}, None),
        *(bounds(0, 3, 7), bounds(-1, 3, 6), bounds(0, 7, 6)),
    ],
)
def test_an_impossible_array_under_right_checksums(data, changes, block):
    read = Reader()
    read(data)
    header, body = sidecar_parts((own := Path(LINES.paths(str(data))[0])).read_bytes())
    own.write_bytes(sealed_sidecar(header, body))
    assert read(data) == [b"one", b"two"] and len(read.built) == 1
    header["arrays"][0][1][1].update(changes)
    own.write_bytes(sealed_sidecar(header, body[:6] + (block or body[6:])))
    assert read(data) == [b"one", b"two"] and len(read.built) == 2


@pytest.mark.parametrize("is_valid", [lambda *_: False, lambda learnt, _: learnt.arrays["absent"]])
def test_the_builder_may_refuse_what_was_loaded(data, is_valid):
    read = Reader()
    assert read(data) == read(data, Sidecar("lines", 1, is_valid=is_valid))
    assert len(read.built) == 2


def test_loading_takes_one_copy_of_the_arrays(data):
    LINES.get(str(data), lambda *_: Learnt({"large": np.zeros(32 << 20, np.uint8)}))
    tracemalloc.start()
    try:
        assert len(LINES.get(str(data), never).arrays["large"]) == 32 << 20
        assert tracemalloc.get_traced_memory()[1] < 34 << 20
    finally:
        tracemalloc.stop()


def test_where_it_goes_if_not_beside_the_data(data, user_cache, monkeypatch):
    # A file in the folder's place stops even root, whom permissions do not.
    read, blocked = Reader(), data.parent / ".fastio"
    blocked.touch()
    assert read(data) == read(data)
    assert len(read.built) == len(kept(user_cache)) == 1
    for count, variable in enumerate(["FASTIO_TAR_INDEX_DIR", "FASTIO_SIDECAR_DIR"], 2):
        monkeypatch.setenv(variable, str(data.parent / variable))
        assert read(data) == read(data)
        assert (len(read.built), len(kept(data.parent / variable))) == (count, 1)
    monkeypatch.setenv("FASTIO_SIDECAR_DIR", str(blocked))
    with pytest.warns(
        UserWarning, match="cannot save the sidecar of .*data.txt.*FASTIO_SIDECAR_DIR"
    ):
        assert read(data) == [b"one", b"two"]


@pytest.fixture
def refused(monkeypatch):
    """Is set once somebody has found a lock held."""
    event, try_lock = threading.Event(), locks.try_lock
    monkeypatch.setattr(locks, "try_lock", lambda file: try_lock(file) or event.set())
    return event


def test_one_builds_and_the_others_wait_for_it(data, refused):
    read = Reader(lambda *_: refused.wait(60))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, [data] * 4)) == [[b"one", b"two"]] * 4
    assert refused.is_set() and len(read.built) == 1


def test_many_files_are_shared_out(tmp_path):
    paths = [str(tmp_path / f"{number}.txt") for number in range(6)]
    for path in paths:
        Path(path).write_text(Path(path).stem)
    # No build can end unless the other rank is building too.
    together = threading.Barrier(2)
    read = Reader(lambda *_: together.wait(60))
    with ThreadPoolExecutor(2) as pool:
        files, build = LOCAL.entries([*paths, paths[0]]), partial(by_path, read.build)
        for found in pool.map(lambda _: LINES.learn(LOCAL, files, build), range(2)):
            assert b"".join(each.arrays["lines"].at(0) for each in found) == b"0123450"
    assert sorted(read.built) == paths


STUCK_BUILDER = """
import sys
from functools import partial
from pyfastio._storage.local_volume import LOCAL
from pyfastio._storage.sidecar import by_path, Sidecar
Sidecar("lines", 1).get(sys.argv[1], lambda *_: (print(flush=True), sys.stdin.read()))
"""


@pytest.fixture
def stuck_builder(data):
    command, pipe = [sys.executable, "-c", STUCK_BUILDER, data], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as child:
        assert child.stdout.readline()
        yield child
        child.kill()


def test_a_builder_that_dies_is_replaced(data, stuck_builder, refused, monkeypatch):
    monkeypatch.setattr(turns, "_SHORTEST_WAIT", 600)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(Reader(), data)
        assert refused.wait(60)
        stuck_builder.kill()
        assert waiting.result(60) == [b"one", b"two"]


def test_a_builder_that_never_ends_is_given_up_on(data, stuck_builder, refused, monkeypatch):
    monkeypatch.setattr(turns, "_SHORTEST_WAIT", 0.1)
    read = Reader()
    assert read(data) == read(data) == [b"one", b"two"]
    assert refused.is_set() and len(read.built) == 1


def test_nobody_waits_for_a_build_with_other_options(data, stuck_builder, refused):
    assert Reader()(data, Sidecar("lines", 1, options={"a": 1})) == [b"one", b"two"]
    assert not refused.is_set()


def test_without_locks_everybody_builds_and_nobody_is_wrong(data, monkeypatch):
    monkeypatch.setattr(locks, "try_lock", lambda file: True)
    monkeypatch.setattr(locks, "unlock", lambda file: None)
    together = threading.Barrier(3)
    read = Reader(lambda *_: together.wait(60))
    with warnings.catch_warnings(action="error"), ThreadPoolExecutor(3) as pool:
        assert list(pool.map(read, [data] * 3)) == [[b"one", b"two"]] * 3
    assert LINES.get(str(data), never).arrays["lines"].at(1) == b"two"
