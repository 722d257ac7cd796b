"""A kill, a full disk or Ctrl-C at every step; storage that fails mid-epoch; a long run."""

import errno
import gc
import inspect
import os
import shutil
import sys
import threading
import types

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from faults import each_step, watching
from loading import ids
from packs import fastio, put, tree, write
from photos import encode, photo
from pyfastio import fields as F
from pyfastio._base.random import stream_key
from stored import Rows, check_epoch, flip_sample
from systems import SPARSENESS, UNDER_WINE

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /proc")


# How to pack over a destination of samples 0 to 3, if any; and its samples before and after.
PACKS = {
    "new file": ({}, None, range(4, 8)),
    "file": ({"overwrite": True}, range(4), range(4, 8)),
    "new set": ({"shard_size": 2}, None, range(4, 8)),
    "overwritten set": ({"shard_size": 2, "overwrite": True}, range(4), range(4, 8)),
    "appended set": ({"shard_size": 2, "append": True}, range(4), range(8)),
}


class Packing:
    def __init__(self, name, root):
        self.options, self.before, self.after = PACKS[name]
        self._start, self.folder = root / "start", root / "work"
        self.dest = self.folder / "data"
        self._start.mkdir()
        if self.before:
            fio.pack(Rows(4, 2), self._start / "data", shard_size=self.options.get("shard_size"))

    def reset(self, files=None):
        shutil.rmtree(self.folder, ignore_errors=True)
        put(self.folder, files) if files else shutil.copytree(self._start, self.folder)

    def run(self):
        return fio.pack(Rows(4, 2, first=4), self.dest, **self.options)

    def samples(self):
        try:
            loader = fio.Loader(self.dest, 8, threads=0)
        except fio.DataError:
            return None
        with loader:
            served = check_epoch(loader, Rows(8, 2))
        assert served == list(range(served[0], served[-1] + 1))
        return range(served[0], served[-1] + 1)

    def check_whole_and_resumable(self):
        assert (found := self.samples()) in (self.before, self.after)
        if found == self.before or self.before:  # else it would be refused, as a set that exists
            assert self.run().samples == 4
            assert self.samples() == self.after

    def files(self):
        """What a kill would leave. Windows does not let a held lock be read."""
        return {
            path.relative_to(self.folder): None
            if path.is_dir()
            else (b"" if path.name == "lock" else path.read_bytes())
            for path in self.folder.rglob("*")
        }


@pytest.fixture(params=PACKS)
def packing(request, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", os.fstat)  # it takes most of the time, and changes no name
    return Packing(request.param, tmp_path)


def calls_of(*names, moment="c_call"):
    def matches(event, frame, function):
        named = event == moment and function.__name__ in names
        return named and not isinstance(function.__self__, str | bytes)  # they have a replace too

    return matches


def test_a_kill_at_any_point_while_packing(packing):
    """A kill leaves what the system has been given so far, so copies of that stand in for it."""
    changes = calls_of(
        *"open write flush mkdir link rename replace unlink rmdir".split(), moment="c_return"
    )
    states = []

    def record(*event):
        if changes(*event) and (files := packing.files()) and files not in states:
            states.append(files)

    packing.reset()
    with watching(record):
        packing.run()
    assert packing.samples() == packing.after
    states.remove(packing.files())  # by then it has finished
    assert len(states) >= 3
    for files in states[::-SPARSENESS]:
        packing.reset(files)
        packing.check_whole_and_resumable()


def test_a_full_disk_at_any_point_while_packing(packing):
    def full():
        return OSError(errno.ENOSPC, "No space left on device")

    writes = calls_of("mkdir", "write", "flush", "fstat", "link", "rename", "replace")

    def needs_room(event, frame, function):
        # fstat stands in for fsync here, but shutil's is the real one.
        if not writes(event, frame, function) or frame.f_code.co_filename == shutil.__file__:
            return False
        # A file's first bytes go no further than its buffer, and Python writes bytecode itself.
        importing = "importlib" in frame.f_code.co_filename
        return not importing and (function.__name__ != "write" or function.__self__.tell() > 0)

    failures = 0
    stride = 7 * (SPARSENESS if "shard_size" in packing.options else 1)
    for fault in each_step(full, needs_room, stride):
        packing.reset()
        try:
            with watching(fault):
                packing.run()
        except fio.FastioError as error:
            failures += 1
            assert "data" in str(error) and "No space left" in str(error)
            assert not list(packing.folder.rglob("*.partial"))
            packing.check_whole_and_resumable()
        else:
            assert packing.samples() == packing.after
    assert failures


@pytest.mark.parametrize("command", ["pack", "unpack"])
def test_a_file_that_appears_at_the_last_moment_is_kept(tmp_path, command):
    def appear(event, frame, function):
        if calls_of("link", "rename", "replace")(event, frame, function):
            theirs.write_bytes(b"theirs")

    put(tmp_path, {"in/a.jpg": encode(photo(9, 9))})
    fio.pack(tmp_path / "in", tmp_path / "in.fio")
    out = tmp_path / "out"
    theirs = out / ("a.fio" if command == "pack" else "a.jpg")
    arguments = [command, tmp_path / "in.fio", theirs if command == "pack" else out]
    with watching(appear):
        outcome = fastio(*arguments)
    assert outcome.status == 1 and f"{theirs.name} exists" in outcome.err
    assert tree(out) == {theirs.name: b"theirs"}


def test_a_file_system_without_hard_links(tmp_path, monkeypatch):
    def refuse(old, new):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    packed, out = tmp_path / "a.fio", tmp_path / "out"
    fio.pack(put(tmp_path / "in", {"a.jpg": encode(photo(9, 9))}), packed)
    assert fastio("unpack", packed, out).status == 0
    assert tree(out) == tree(tmp_path / "in")
    assert sorted(os.listdir(tmp_path)) == ["a.fio", "in", "out"]


def test_a_finished_append_can_be_repeated(tmp_path):
    for _ in range(3):
        fio.pack(Rows(2), tmp_path / "set", shard_size=2, append=True)
    assert check_epoch(fio.Loader(tmp_path / "set", 6), Rows(2)) == [0, 1] * 3


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fcntl")
@pytest.mark.parametrize("refusal", [None, errno.ENOTSUP, errno.EIO])
def test_the_drives_cache_is_flushed_as_on_macos(tmp_path, monkeypatch, refusal):
    sizes = []

    def fcntl(descriptor, command):
        assert command == 51
        sizes.append(os.fstat(descriptor).st_size)
        if refusal:
            raise OSError(refusal, os.strerror(refusal))

    from pyfastio._system import macos

    monkeypatch.setattr(macos, "fcntl", types.SimpleNamespace(F_FULLFSYNC=51, fcntl=fcntl))
    monkeypatch.setattr("pyfastio._system.atomic_file.sync_file", macos.sync_file)
    if refusal == errno.EIO:
        with pytest.raises(fio.FastioError, match="cannot write"):
            fio.pack([1], tmp_path / "a.fio")
    else:
        fio.pack([1], tmp_path / "a.fio")
        assert (tmp_path / "a.fio").stat().st_size in sizes


def takes_signals(event, frame, function):
    """Python looks for them as a function starts and after a call into C, but not in a `with`."""
    if not frame.f_globals.get("__name__", "").startswith("pyfastio"):
        return False
    if event == "call":  # dropping a generator is reported as one, though none of its code runs
        return not frame.f_code.co_flags & inspect.CO_GENERATOR
    return event == "c_return" and function.__name__ != "__enter__"


@pytest.mark.usefixtures("no_collector")
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    ("options", "stride"), [({"threads": 0}, 11), ({}, 1), ({"read_ahead": 1 << 20}, 5)], ids=str
)
def test_ctrl_c_at_any_point_loses_no_batch_and_is_never_swallowed(tmp_path, options, stride):
    rows = Rows(4, 20_000)  # large enough for a batch's memory to be pooled
    fio.pack(rows, tmp_path / "a.fio")
    flip_sample(tmp_path / "a.fio", rows, 2)
    settings = {"threads": 1, "fields": ["x", "__index__"], "on_error": "replace", "max_errors": 1}
    with fio.Loader(tmp_path / "a.fio", 2, **settings | options) as loader:
        expected = ids(loader)
        for fault in each_step(KeyboardInterrupt, takes_signals, stride * SPARSENESS):
            loader.set_epoch(0)
            epoch, served, interrupted = iter(loader), [], False
            try:
                with watching(fault):
                    for batch in epoch:
                        served += [*batch["__index__"]]
            except KeyboardInterrupt:
                interrupted = True
                state = loader.state_dict()
                assert 4 * state["epoch"] + state["position"] == len(served)
            assert interrupted == fault.raised
            assert served + ids(epoch) == expected


def descriptors_of(path):
    links = {int(name): f"/proc/self/fd/{name}" for name in os.listdir("/proc/self/fd")}
    return [number for number, link in links.items() if os.path.realpath(link) == str(path)]


@linux_only
@pytest.mark.parametrize("options", [{}, {"read_ahead": 2000}, {"on_error": "replace"}], ids=str)
def test_a_disk_that_returns_eio_mid_epoch(tmp_path, options):
    rows, path = Rows(2000), tmp_path.resolve() / "a.fio"
    fio.pack(rows, path)
    # The start of this process's own memory is not mapped, so reading it gives a real EIO.
    with open("/proc/self/mem", "rb") as broken, open(path, "rb") as intact:
        with fio.Loader(path, 4, threads=2, **options) as loader:
            epoch = iter(loader)
            batches = [next(epoch)]
            (descriptor,) = set(descriptors_of(path)) - {intact.fileno()}
            os.dup2(broken.fileno(), descriptor)
            with pytest.raises(fio.DataError, match=r"sample \d+ of .*a\.fio.*Input/output error"):
                for batch in epoch:
                    batches.append(batch)
            check_epoch(batches, rows)
            os.dup2(intact.fileno(), descriptor)
            assert check_epoch(loader, rows) == list(range(2000))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not replace an open file")
def test_files_that_are_replaced_mid_epoch_never_give_the_new_data(tmp_path, monkeypatch):
    monkeypatch.setattr("pyfastio._storage.open_files.allowance", lambda files: 1)
    old, new = Rows(20), Rows(20, salt=1)
    for name, rows in (("old", old), ("new", new)):
        fio.pack(rows, tmp_path / name, shard_size=10)
    with fio.Loader(tmp_path / "old", 5, threads=0) as loader:
        epoch = iter(loader)
        assert check_epoch([next(epoch)], old) == [0, 1, 2, 3, 4]
        for theirs in tmp_path.glob("new/*.fio"):
            theirs.replace(*tmp_path.glob(f"old/{theirs.name[:11]}*"))
        assert check_epoch([next(epoch)], old) == [5, 6, 7, 8, 9]
        with pytest.raises(fio.DataError, match="sample 10 .*shard-00001.*damaged"):
            next(epoch)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such limit")
def test_running_out_of_handles_is_not_blamed_on_the_samples(class_folder):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    loader = fio.Loader(class_folder, 2, ragged="image", on_error="replace", threads=0)
    epoch = iter(loader)
    next(epoch)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        with pytest.raises(fio.DataError, match="sample 2 .*Too many open files$"):
            next(epoch)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert all(batch["__valid__"].all() for batch in epoch) and not loader.errors


@pytest.mark.usefixtures("no_collector")  # as in some training scripts: cycles must not pile up
def test_memory_handles_and_threads_stay_flat_over_a_million_samples(tmp_path):
    process = pytest.importorskip("psutil", reason="needs psutil").Process()
    images = np.random.default_rng(0).integers(0, 256, (500, 6, 6, 3), np.uint8)
    samples = [(image, index) for index, image in enumerate(images)]
    samples[7] = encode(photo(8, 8)), 7
    path = write(tmp_path / "a.fio", {"image": F.Image, "label": F.Int}, samples)
    path.write_bytes(path.read_bytes().replace(images[3].tobytes(), bytes(images[3].nbytes)))

    def usage_after(epochs):
        assert sum(len(batch["label"]) for _ in range(epochs) for batch in loader) == epochs * 10**4
        handles = process.num_handles() if sys.platform == "win32" else process.num_fds()
        stream_key.cache_clear()  # It is bounded, but would take half of the allowance to fill.
        size, cycles = process.memory_info().rss, gc.collect()  # which also empties free lists
        memory = size, cycles + sys.getallocatedblocks()
        return np.array([*memory, handles, threading.active_count()])

    options = {"indices": [*range(500), *np.arange(9500) % 496 + 4], "on_error": "replace"}
    pipeline = [T.RandomCrop(5), T.RandomHorizontalFlip()]
    options["shuffle"], epochs = (False, 10) if UNDER_WINE else (True, 100)
    with fio.Loader(path, 1000, pipeline=pipeline, threads=2, **options) as loader:
        gc.collect()
        before = usage_after(5)
        growth = usage_after(epochs) - before
    # A leak of one object a batch, or of eight bytes a sample, would show. On Windows a read in
    # progress holds a handle.
    assert (growth <= [6 << 20, 900, 4, 0]).all(), growth
    assert (loader.stats()["replaced"], len(loader.errors)) == (5 + epochs, 1)
