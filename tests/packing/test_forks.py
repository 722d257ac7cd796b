"""What is being written belongs to one process, and is checked before it gets its name."""

import os
import pickle
import subprocess
import sys
import textwrap

import pytest

import pyfastio as fio
from pyfastio import fields as F

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")

_START = """
import os, sys, pyfastio as fio

def in_child(action):
    if (child := os.fork()) == 0:
        action()
        sys.exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
"""


def run(program, folder):
    command = [sys.executable, "-c", _START + textwrap.dedent(program)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done


def texts(path):
    with fio.open(path) as source:
        return [sample["text"] for sample in source]


@forks
def test_a_writer_outlives_its_children(tmp_path):
    program = """
    def write():
        with fio.Writer("a.fio", {"text": fio.fields.Text}) as writer:
            endings = {
                10: lambda: None,
                20: lambda: 1 / 0,
                30: lambda: writer.add(("x" * 3_000_000,)),
                40: writer.close,
            }
            for i in range(100):
                writer.add((str(i),))
                if i in endings:
                    print(in_child(endings[i]), flush=True)
                if i == 50:
                    if (child := os.fork()) == 0:
                        return  # It leaves the block as if all were done.
                    print(os.waitpid(child, 0)[1], flush=True)
            assert not os.path.exists("a.fio")
    write()
    """
    done = run(program, tmp_path)
    assert done.stdout.split() == ["0", "1", "1", "1", "0"]
    assert done.stderr.count("a.fio can be written only by process") == 2
    assert texts(tmp_path / "a.fio") == [str(i) for i in range(100)]
    assert os.listdir(tmp_path) == ["a.fio"]


@forks
def test_a_table_that_waits_on_disk_outlives_a_child(tmp_path):
    program = """
    import pyfastio._packing.writer as module
    builder = module.FileBuilder("a.fio", False)
    builder.begin(module.Schema.plan({f"n{k}": fio.fields.Int() for k in range(64)}, None))
    for i in range(17_000):  # Over 8 MiB of rows.
        builder.append([i] * 64)
        if i in (16_383, 16_900):
            in_child(lambda: None)
    builder.finish()
    """
    run(program, tmp_path)
    with fio.Loader(tmp_path / "a.fio", 17_000, fields=["n63"]) as loader:
        assert loader.peek()["n63"].tolist() == list(range(17_000))


_FORKING = """
class Forking:
    def __len__(self):
        return 40

    def __getitem__(self, index):
        if index == 33:
            in_child(lambda: None)
            afterwards()
        return {"text": str(index)}
"""


@forks
def test_a_dataset_may_fork_while_it_is_packed(tmp_path):
    program = """
def afterwards():
    pass
fio.pack(Forking(), "a.fio")

def afterwards():
    try:
        fio.pack([{"text": "another"}], "set", shard_size=35)
    except fio.FastioError as error:
        print(error, flush=True)
fio.pack(Forking(), "set", shard_size=35)
"""
    assert "another process is packing" in run(_FORKING + program, tmp_path).stdout
    assert texts(tmp_path / "a.fio") == texts(tmp_path / "set") == [str(i) for i in range(40)]


@forks
def test_a_dataset_may_fork_while_it_is_written_as_a_beton(tmp_path):
    program = """
    import numpy as np
    from fastio_ffcv.fields import NDArrayField
    from fastio_ffcv.writer import DatasetWriter

    class Forking:
        def __len__(self):
            return 9

        def __getitem__(self, index):
            if index == 5:
                in_child(lambda: None)
            return (np.full(800_000, index, "uint8"),)

    fields = {"x": NDArrayField(np.dtype("uint8"), (800_000,))}
    DatasetWriter("a.beton", fields, 1 << 21, 1).from_indexed_dataset(Forking())
    """
    run(program, tmp_path)
    with fio.open(tmp_path / "a.beton") as source:
        assert [(s["x"].min(), s["x"].max()) for s in source] == [(i, i) for i in range(9)]


def test_a_writer_cannot_be_sent_to_another_process(tmp_path):
    with fio.Writer(tmp_path / "a.fio", {"x": F.Int}) as writer:
        writer.add((1,))
        with pytest.raises(TypeError, match="only the process that made it"):
            pickle.dumps(writer)


def _overwrite(file):
    file.seek(1_500_000)
    file.write(b"!")


def _extend(file):
    file.seek(5_000_000)
    file.write(b"!")


@pytest.mark.parametrize("harm", [_overwrite, _extend, lambda file: file.truncate(100)])
def test_a_file_that_was_changed_meanwhile_is_not_published(tmp_path, harm):
    (tmp_path / "a.fio").write_bytes(b"the old one")
    writer = fio.Writer(tmp_path / "a.fio", {"x": F.Bytes}, overwrite=True)
    writer.add((b"x" * 3_000_000,))
    (unfinished,) = tmp_path.glob("*.partial")
    with open(unfinished, "r+b") as file:
        harm(file)
    with pytest.raises(fio.FastioError, match=r"a\.fio was not written: its unfinished file"):
        writer.close()
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"the old one"]


@pytest.mark.parametrize("block", [0, 4, 8])
def test_a_large_file_is_checked_at_evenly_spread_places(tmp_path, monkeypatch, block):
    monkeypatch.setattr("pyfastio._system.atomic_file._READ_BACK", 3 << 20)
    writer = fio.Writer(tmp_path / "a.fio", {"x": F.Bytes})
    writer.add((b"x" * (10 << 20),))
    with open(next(tmp_path.glob("*.partial")), "r+b") as file:
        file.seek((block << 20) + 5000)
        file.write(b"!")
    with pytest.raises(fio.FastioError, match="was not written"):
        writer.close()
