"""Sharded sets: writing, resuming, appending and reading them."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from places import GOLDEN
from pyfastio._cli import main
from stored import Rows, check_epoch, flip_sample, start_python

SET_INDEX = "fastio-set.json"


def shards(folder):
    return sorted(folder.glob("shard-*.fio"))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def small_set(tmp_path):
    fio.pack(Rows(100), tmp_path / "set", shard_size=30)
    return tmp_path / "set"


@pytest.mark.parametrize("options", [{}, {"threads": 0}, {"processes": 1}])
def test_a_set_gives_the_batches_of_its_folder(class_folder, tmp_path, options):
    assert fio.pack(class_folder, tmp_path / "set", shard_size=7).samples == 24
    settings = {"shuffle": True, "pipeline": [T.RandomResizedCrop(16)]}
    with fio.Loader(tmp_path / "set", 5, **settings, **options) as loader:
        for ours, theirs in zip(loader, fio.Loader(class_folder, 5, **settings), strict=True):
            np.testing.assert_array_equal(ours["image"], theirs["image"])
            np.testing.assert_array_equal(ours["label"], theirs["label"])
    assert fio.open(tmp_path / "set").classes == fio.open(class_folder).classes


def test_each_shard_is_an_ordinary_file_that_the_index_lists(small_set):
    listed = json.loads((small_set / SET_INDEX).read_text())["shards"]
    assert sorted(os.listdir(small_set)) == [SET_INDEX, *(entry["name"] for entry in listed)]
    assert [len(fio.open(path)) for path in shards(small_set)] == [30, 30, 30, 10]
    assert fio.open(shards(small_set)[2])[0]["id"] == 60
    assert pickle.loads(pickle.dumps(fio.open(small_set)))[-1]["id"] == 99


def test_a_missing_or_shortened_shard_is_an_error_at_open(small_set):
    victim = shards(small_set)[1]
    victim.write_bytes(victim.read_bytes()[:-1])
    with pytest.raises(fio.DataError, match=f"{victim.name} has .* bytes instead of"):
        fio.open(small_set)
    victim.unlink()
    with pytest.raises(fio.DataError, match=f"{victim.name} is missing"):
        fio.open(small_set)
    with pytest.raises(fio.DataError, match="is missing"):
        fio.pack(Rows(5), small_set, shard_size=5, append=True)


def test_a_shard_of_the_same_size_cannot_stand_in_for_another(small_set):
    first, second = shards(small_set)[:2]
    shutil.copy(first, second)
    with pytest.raises(fio.DataError, match=f"sample 30 .*{second.name}.*damaged"):
        list(fio.Loader(small_set, 10))


def test_damage_names_the_sample_and_its_shard(small_set):
    flip_sample(shards(small_set)[2], Rows(100), 71)
    with pytest.raises(fio.DataError, match="sample 71 .*shard-00002.*field 'x'"):
        list(fio.Loader(small_set, 50, shuffle=True))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"samples": 30', '"samples": 29', "checksum"),
        ('"version": 1', '"version": 99', "upgrade fastio"),
        ("}", "", "invalid"),
    ],
)
def test_a_damaged_set_index_is_refused(small_set, old, new, cause):
    index = small_set / SET_INDEX
    index.write_text(index.read_text().replace(old, new, 1))
    with pytest.raises(fio.DataError, match=cause):
        fio.open(small_set)


KILLED = """
import sys, time, pyfastio as fio, stored
class Stuck:
    def __contains__(self, index):
        if index == 75:
            print(flush=True)
            time.sleep(200)
fio.pack(stored.Rows(100, bad=Stuck()), sys.argv[1], shard_size=30)
"""


def test_a_killed_pack_resumes_and_ends_as_if_it_had_not_been(small_set, tmp_path):
    dest = tmp_path / "killed"
    with start_python(KILLED, dest) as child:
        try:
            assert child.stdout.readline() == "\n"
            with pytest.raises(fio.FastioError, match="another process is packing"):
                fio.pack(Rows(100), dest, shard_size=30)
        finally:
            child.kill()
    with pytest.raises(fio.DataError, match="unfinished"):
        fio.open(dest)
    assert len(shards(dest)) == 2
    # Reading inside a finished shard again would fail.
    assert fio.pack(Rows(100, bad={15, 45}), dest, shard_size=30).samples == 100
    assert contents(dest) == contents(small_set)


def test_resuming_with_other_data_keeps_none_of_the_old(tmp_path):
    with pytest.raises(fio.DataError, match="sample 75"):
        fio.pack(Rows(100, bad={75}), tmp_path / "set", shard_size=30)
    other = Rows(100, salt=1)
    fio.pack(other, tmp_path / "set", shard_size=30)
    assert check_epoch(fio.Loader(tmp_path / "set", 16), other) == list(range(100))


def test_skipped_samples_may_empty_a_shard(tmp_path):
    bad = {3, *range(10, 20)}
    with pytest.warns(UserWarning, match="leaves out 11"):
        report = fio.pack(Rows(25, bad=bad), tmp_path / "set", shard_size=10, on_error="skip")
    assert (report.samples, set(report.skipped)) == (14, bad)
    assert check_epoch(fio.Loader(tmp_path / "set", 4), Rows(25)) == sorted(set(range(25)) - bad)


def test_append_leaves_the_old_shards_and_open_readers_alone(small_set):
    before, reader = contents(small_set), fio.Loader(small_set, 16)
    with pytest.raises(fio.DataError):
        fio.pack(Rows(50, bad={45}, first=100), small_set, shard_size=20, append=True)
    assert len(fio.open(small_set)) == 100
    assert fio.pack(Rows(50, first=100), small_set, shard_size=20, append=True).samples == 50
    del before[SET_INDEX]
    assert before.items() <= contents(small_set).items()
    assert check_epoch(fio.Loader(small_set, 16), Rows(150)) == list(range(150))
    assert check_epoch(reader, Rows(100)) == list(range(100))
    with pytest.raises(fio.FastioError, match="another dataset"):
        fio.Loader(small_set, 16).load_state_dict(reader.state_dict())


def test_append_refuses_other_fields_and_other_classes(small_set, class_folder, tmp_path):
    with pytest.raises(fio.FastioError, match="cannot append"):
        fio.pack([{"y": 1}], small_set, shard_size=5, append=True)
    photos, classes = tmp_path / "photos", fio.open(class_folder).classes
    fio.pack(class_folder, photos, shard_size=50, append=True)
    shutil.copytree(class_folder / classes[2], tmp_path / "more" / classes[2])
    with pytest.raises(fio.FastioError, match="classes differ"):
        fio.pack(tmp_path / "more", photos, shard_size=50, append=True)
    fio.pack(
        fio.ImageFolder(tmp_path / "more", classes=classes), photos, shard_size=50, append=True
    )
    assert fio.open(photos)[-1]["label"] == 2


def test_overwrite_keeps_the_old_set_until_the_new_one_is_whole(small_set):
    with pytest.raises(FileExistsError, match="append=True"):
        fio.pack(Rows(100), small_set, shard_size=30)
    with pytest.raises(fio.DataError):
        fio.pack(Rows(100, bad={75}, salt=1), small_set, shard_size=30, overwrite=True)
    assert len(check_epoch(fio.Loader(small_set, 16), Rows(100))) == 100
    (small_set / "notes.txt").write_text("mine")
    fio.pack(Rows(40, salt=2), small_set, shard_size=30, overwrite=True)
    assert len(check_epoch(fio.Loader(small_set, 16), Rows(40, salt=2))) == 40
    assert len(shards(small_set)) == 2
    assert (small_set / "notes.txt").exists()


def test_what_cannot_become_a_set(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    for dest, options, cause in [
        (tmp_path, {"shard_size": 5, "overwrite": True}, "holds other files"),
        (tmp_path / "mine.txt", {"shard_size": 5}, "is a file"),
        (tmp_path / "a", {"shard_size": 0}, "at least 1"),
        (tmp_path / "a", {"append": True}, "pass shard_size"),
        (tmp_path / "a", {"shard_size": 5, "executor": object()}, "get_executor"),
        ("http://127.0.0.1/a", {}, "name its bucket|needs the extra"),
    ]:
        with pytest.raises(fio.FastioError, match=cause):
            fio.pack(Rows(10), dest, **options)
    assert os.listdir(tmp_path) == ["mine.txt"]


# Packing syncs every shard, so most of these are copies of the first hundred.
FEW_FILES = """
import pathlib, resource, shutil, sys, pyfastio as fio, stored
from pyfastio._cli import main
from pyfastio._sources.packed.set import read_index
resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))
rows, folder = stored.Rows(100, 4), pathlib.Path(sys.argv[1])
fio.pack(rows, folder, shard_size=1)
index = read_index(sys.argv[1])
for number, shard in enumerate(index.shards * 19):
    shutil.copyfile(folder / shard.name, folder / f"copy-{number}.fio")
    index.shards.append(shard._replace(name=f"copy-{number}.fio"))
(folder / "fastio-set.json").write_bytes(index.to_json())
for shuffle in (True, "blocks"):
    print(sum(stored.check_epoch(fio.Loader(folder, 256, shuffle=shuffle), rows)) // 4950)
main(["info", sys.argv[1]])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such limit")
def test_thousands_of_shards_under_a_low_open_file_limit(tmp_path):
    with start_python(FEW_FILES, tmp_path / "set", stderr=subprocess.STDOUT) as child:
        output = child.stdout.read()
    assert output.startswith("20\n20\n"), output
    assert "in 2,000 files" in output


def test_a_failure_on_an_executor_is_raised_and_can_be_resumed(small_set, tmp_path):
    dest = tmp_path / "pooled"
    with ThreadPoolExecutor(2) as pool, pytest.raises(fio.DataError, match="sample 75"):
        fio.pack(Rows(100, bad={75}), dest, shard_size=30, executor=pool)
    with ThreadPoolExecutor(2) as pool:
        fio.pack(Rows(100, bad={15}), dest, shard_size=30, executor=pool)
    assert contents(dest) == contents(small_set)


ON_DASK = """
import sys, dask, distributed, pyfastio as fio
if __name__ == "__main__":
    dask.config.set({"distributed.worker.profile.enabled": False})
    settings = dict(host="127.0.0.1", dashboard_address=None, worker_dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, local_directory=sys.argv[3])
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster:
        with distributed.Client(cluster) as client:
            fio.pack(sys.argv[1], sys.argv[2], shard_size=5, executor=client.get_executor())
            print(sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()))
"""


def test_dask_workers_write_the_same_set(class_folder, tmp_path):
    pytest.importorskip("distributed")
    with start_python(ON_DASK, class_folder, tmp_path / "dask", tmp_path / "scratch") as child:
        assert child.stdout.read() == "5\n"
    fio.pack(class_folder, tmp_path / "here", shard_size=5)
    assert contents(tmp_path / "dask") == contents(tmp_path / "here")


def test_the_command_packs_appends_verifies_and_unpacks(class_folder, tmp_path, capsys):
    dest = str(tmp_path / "set")
    assert main(["pack", str(class_folder), dest, "--shard-size", "10"]) == 0
    assert main(["unpack", dest, str(tmp_path / "out")]) == 0
    for photo in class_folder.glob("*/*"):
        assert (
            tmp_path / "out" / photo.relative_to(class_folder)
        ).read_bytes() == photo.read_bytes()
    assert main(["pack", str(class_folder), dest, "--shard-size", "24", "--append"]) == 0
    assert main(["verify", dest]) == 0
    assert "48 samples, all good" in capsys.readouterr().out
    victim = shards(tmp_path / "set")[1]
    with victim.open("r+b") as file:
        file.seek(100)
        file.write(b"oops")
    assert main(["verify", dest]) == 1
    assert victim.name in capsys.readouterr().out


def test_the_golden_set_opens_whole_and_can_be_added_to(tmp_path):
    folder = shutil.copytree(GOLDEN / "set-v1", tmp_path / "set")
    fio.pack(Rows(3, 2, first=12), folder, shard_size=7, append=True)
    assert check_epoch(fio.Loader(GOLDEN / "set-v1", 5), Rows(12, 2)) == list(range(12))
    assert check_epoch(fio.Loader(folder, 5), Rows(15, 2)) == list(range(15))


@pytest.mark.parametrize("case", json.loads((GOLDEN / "set-v1-states.json").read_bytes()))
def test_the_golden_states_of_every_order_resume(case):
    with fio.Loader(GOLDEN / "set-v1", 2, seed=3, **case["options"]) as loader:
        loader.load_state_dict(case["state"])
        assert check_epoch(loader, Rows(12, 2)) == case["rest"]
