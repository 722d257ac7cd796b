"""Shards that are damaged or missing, which `on_error` leaves out."""

import gzip
import os
import warnings

import pytest

import pyfastio as fio
from packs import fastio, link
from pyfastio._sources.tar import index as tar_index
from tars import jpeg, web_members, write_shards, write_tar

pytestmark = pytest.mark.usefixtures("user_cache")

PATTERN = "train-{000..002}.tar"
WITHOUT_THE_SECOND = [number * 7 for number in (0, 1, 2, 3, 8, 9, 10, 11)]
HARMS = {
    "is cut short": lambda path: os.truncate(path, 3000),
    "is damaged": lambda path: path.write_bytes(
        path.read_bytes().replace(b"0006.cls", b"0006.clx")
    ),
    "has only 0 bytes": lambda path: path.write_bytes(b""),
    "is not a tar": lambda path: path.write_bytes(b"<html>" * 200),
    "is missing": os.remove,
}


def labels(source):
    with fio.Loader(source, 100, fields=["cls"]) as loader:
        return loader.peek()["cls"].tolist()


@pytest.fixture
def data(tmp_path):
    """Three shards, of which the second is cut short."""
    os.truncate(write_shards(tmp_path / "data")[1], 3000)
    return tmp_path / "data"


@pytest.mark.parametrize("cause", HARMS)
def test_a_bad_shard_is_an_error_or_is_skipped(tmp_path, web, cause):
    HARMS[cause](write_shards(tmp_path / "data")[1])
    for pattern in (tmp_path / "data" / PATTERN, f"{web.put(tmp_path / 'data')}/{PATTERN}"):
        for _ in range(2):  # What was found is kept.
            with pytest.raises(fio.DataError, match=f"train-001.tar.*{cause}.*on_error='skip'"):
                fio.TarShards(pattern)
            with pytest.warns(
                UserWarning, match=f"skipped 1 of 3 .*train-001.tar.*{cause}"
            ) as said:
                source = fio.TarShards(pattern, on_error="skip")
            with source:
                assert labels(source) == WITHOUT_THE_SECOND
            assert [warning.filename for warning in said] == [__file__]


def test_a_damaged_shard_is_read_once_and_again_when_it_is_mended(data, monkeypatch):
    scanned, scan = [], tar_index.scan
    monkeypatch.setattr(tar_index, "scan", lambda *given: scanned.append(given[1]) or scan(*given))
    for _ in range(2):
        with pytest.warns(UserWarning, match="skipped"):
            assert len(fio.TarShards(data, on_error="skip")) == 8
    assert len(scanned) == 3
    write_tar(data / "train-001.tar", web_members(range(4, 8)))
    assert len(fio.TarShards(data, on_error="skip")) == 12


def test_a_state_knows_which_shard_was_skipped(data):
    with warnings.catch_warnings(action="ignore"):
        state = fio.Loader(fio.TarShards(data, on_error="skip"), 2).state_dict()
        fio.Loader(data / "train-{000,002}.tar", 2).load_state_dict(state)
        os.truncate(write_shards(data)[2], 3000)
        other = fio.Loader(fio.TarShards(data, on_error="skip"), 2)
    with pytest.raises(fio.UsageError, match="state"):
        other.load_state_dict(state)


def test_some_shard_must_be_intact(data):
    with pytest.raises(fio.DataError, match="train-001.tar: it is cut short"):
        fio.TarShards(data / "train-001.tar", on_error="skip")
    with pytest.raises(fio.DataError, match="x-0.tar is missing"):
        fio.TarShards(data / "x-{0..3}.tar", on_error="skip")
    with pytest.raises(fio.UsageError, match="on_error"):
        fio.TarShards(data, on_error="replace")


def test_a_broken_link_counts_only_if_it_is_a_shard(tmp_path):
    paths = write_shards(tmp_path)
    link(tmp_path / "README", "nowhere")
    assert len(fio.TarShards(tmp_path)) == 12
    paths[1].unlink()
    link(paths[1], "nowhere")
    with pytest.warns(UserWarning, match="train-001.tar is missing"):
        assert labels(fio.TarShards(tmp_path, on_error="skip")) == WITHOUT_THE_SECOND


@pytest.mark.parametrize("cause", ["is cut short", "is missing"])
def test_the_other_classes_keep_their_labels(tmp_path, cause):
    names = [f"n0000000{number}" for number in range(3)]
    paths = [
        write_tar(tmp_path / f"{n}.tar", {f"{n}_{i}.JPEG": jpeg(i) for i in range(4)})
        for n in names
    ]
    HARMS[cause](paths[1])
    with warnings.catch_warnings(action="ignore"):
        source = fio.TarShards(paths, on_error="skip")
    assert (source.classes, [sample["label"] for sample in source]) == (names, [0] * 4 + [2] * 4)


def test_pack_and_the_loader_skip_when_they_are_told_to_go_on(data, tmp_path):
    with pytest.warns(UserWarning, match="skipped 1 of 3"):
        assert fio.pack(data / PATTERN, tmp_path / "a.fio", on_error="skip").samples == 8
    with pytest.warns(UserWarning, match="skipped 1 of 3"):
        loader = fio.Loader(data, 100, fields=["cls"], on_error="replace")
    with loader:
        assert loader.peek()["cls"].tolist() == labels(tmp_path / "a.fio") == WITHOUT_THE_SECOND
    assert "train-001.tar" in fastio("pack", data, tmp_path / "b.fio", "--on-error", "skip").err
    assert labels(tmp_path / "b.fio") == WITHOUT_THE_SECOND


def test_a_compressed_shard_that_is_cut(tmp_path):
    for number, path in enumerate(write_shards(tmp_path / "plain")):
        packed = gzip.compress(path.read_bytes())
        (tmp_path / f"{number}.tgz").write_bytes(packed[:500] if number == 1 else packed)
    with pytest.warns(UserWarning, match="1.tgz: it is cut short"):
        fio.pack(tmp_path / "*.tgz", tmp_path / "a.fio", on_error="skip")
    assert labels(tmp_path / "a.fio") == WITHOUT_THE_SECOND


@pytest.mark.parametrize("asked", [".tar HTTP", ".sidecar HTTP", ".idx HTTP", "bytes=0-20479"])
def test_a_server_that_fails_is_not_taken_for_damage(web, tmp_path, monkeypatch, asked):
    monkeypatch.setattr("pyfastio._storage.remote.client.FIRST_BACKOFF_SECONDS", 0.001)
    assert write_shards(tmp_path / "data")[1].stat().st_size == 20480
    url, heads = f"{web.put(tmp_path / 'data')}/{PATTERN}", web.proxy.requests
    web.proxy.fault = lambda _: "busy" if "train-001" in heads[-1] and asked in heads[-1] else None
    with pytest.raises(fio.DataError, match="train-001.*503"):
        fio.TarShards(url, on_error="skip")
    web.proxy.fault = lambda _: None
    with fio.TarShards(url, on_error="skip") as source:
        assert len(source) == 12


def test_a_header_that_is_damaged_on_its_way_is_fetched_again(web, tmp_path, monkeypatch):
    from pyfastio._storage.remote.client import Client

    read, harmed = Client.read, set()

    def harming_once(client, requests, into=None):
        found = read(client, requests, into)
        if found and (tar := requests[0].file).size == len(found[0]) and tar not in harmed:
            harmed.add(tar)
            return [b"?" + bytes(found[0])[1:]]
        return found

    monkeypatch.setattr(Client, "read", harming_once)
    write_shards(tmp_path / "data")
    with fio.TarShards(f"{web.put(tmp_path / 'data')}/{PATTERN}", on_error="skip") as source:
        assert (len(source), len(harmed)) == (12, 3)
