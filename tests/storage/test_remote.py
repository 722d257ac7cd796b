"""URLs, against a real S3 server and a web server on loopback, through a faulty proxy."""

import json
import shutil
import ssl
import threading
import time

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from pyfastio._cli import main
from pyfastio._storage.remote import client
from stored import (
    Rows,
    check_epoch,
    flip_sample,
    needs_openssl,
    object_storage,
    self_signed,
    start_python,
    web_server,
)

pytest.importorskip("fsspec")
pytest.importorskip("aiohttp")

ROWS = Rows(600, 1024)
LARGE = Rows(12_000, 256)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    fio.pack(ROWS, folder / "rows.fio")
    fio.pack(ROWS, folder / "set", shard_size=250)
    fio.pack(LARGE, folder / "large.fio")
    return folder


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(client, "FIRST_BACKOFF_SECONDS", 0.002)


@pytest.mark.parametrize("name", ["rows.fio", "set"])
def test_the_batches_and_the_state_are_those_of_the_local_copy(remote, files, name):
    remote.proxy.delay = 0.01
    with remote.open(files / name) as source:
        assert source[-1]["id"] == 599
        loader, local = (fio.Loader(data, 64, shuffle=True) for data in (source, files / name))
        assert check_epoch(loader, ROWS) == check_epoch(local, ROWS)
        assert loader.state_dict() == local.state_dict()
    assert len(remote.proxy.requests) < 40


@pytest.mark.parametrize(("name_length", "reads"), [(1, 2), (50_000, 3)])
def test_a_schema_takes_a_request_of_its_own_only_if_it_is_long(web, tmp_path, name_length, reads):
    name = "x" * name_length
    fio.pack([{name: np.full(100_000, 7, np.uint8)}] * 2, tmp_path / "a.fio")
    with web.open(tmp_path / "a.fio") as source:
        assert len(web.proxy.requests) == 1 + reads  # the first asks for the size
        assert (source[1][name] == 7).all()


def test_photos_in_worker_processes(s3, class_folder, tmp_path):
    fio.pack(class_folder, tmp_path / "photos", shard_size=10)
    options = {"shuffle": True, "pipeline": [T.RandomResizedCrop(16)]}
    with fio.Loader(s3.open(tmp_path / "photos"), 8, processes=1, **options) as loader:
        for ours, theirs in zip(loader, fio.Loader(class_folder, 8, **options), strict=True):
            np.testing.assert_array_equal(ours["image"], theirs["image"])


def test_eight_ranks_read_little_more_than_the_dataset_in_large_pieces(web, files):
    url, served = web.put(files / "large.fio"), []
    for rank in range(8):
        with fio.Loader(url, 100, shuffle="blocks", rank=rank, world_size=8) as loader:
            served += check_epoch(loader, LARGE)
    assert sorted(served) == list(range(len(LARGE)))
    assert web.proxy.bytes_sent <= 1.2 * (files / "large.fio").stat().st_size
    assert len(web.proxy.requests) < len(LARGE) / 6


@pytest.mark.parametrize("fault", ["busy", "drop", "stall"])
def test_passing_faults_are_retried(remote, files, monkeypatch, fault):
    if fault == "stall":
        monkeypatch.setattr(client, "TIMEOUT_SECONDS", 0.3)
        monkeypatch.setattr(client, "ATTEMPTS", 100)  # a busy machine also causes time-outs
    period = 6 if fault == "stall" else 3
    remote.proxy.fault = lambda number: fault if number % period == 1 else None
    with remote.open(files / "set") as source:
        assert check_epoch(fio.Loader(source, 64), ROWS) == list(range(600))
    assert len(remote.proxy.requests) > period


@pytest.mark.parametrize(
    ("fault", "cause"), [("busy", "status 503"), ("drop", ""), ("stall", "did not answer in time")]
)
def test_lasting_faults_end_in_an_error(remote, files, monkeypatch, fault, cause):
    with remote.open(files / "rows.fio") as source:
        remote.proxy.fault = lambda number: fault
        monkeypatch.setattr(client, "ATTEMPTS", 3)
        if fault == "stall":
            monkeypatch.setattr(client, "TIMEOUT_SECONDS", 0.05)
        batches = iter(fio.Loader(source, 300))
        with pytest.raises(fio.DataError, match=f"rows.fio in 3 attempts: .*{cause}"):
            next(batches)


def test_retries_are_counted_and_spaced_out(remote, files, monkeypatch):
    monkeypatch.setattr(client, "FIRST_BACKOFF_SECONDS", 0.02)
    monkeypatch.setattr(client, "ATTEMPTS", 5)
    times = []
    remote.proxy.fault = lambda number: times.append(time.monotonic()) or "busy"
    with pytest.raises(fio.DataError, match="503"):
        remote.open(files / "rows.fio")
    assert len(times) == 5
    assert times[4] - times[3] >= 0.07


def test_close_does_not_wait_for_a_stalled_server(web, files):
    before = set(threading.enumerate())
    loader = fio.Loader(web.put(files / "rows.fio"), 64)
    web.proxy.fault, seen = lambda number: "stall", len(web.proxy.requests)
    batches = iter(loader)
    while len(web.proxy.requests) == seen:
        time.sleep(0.01)
    loader.close()
    for thread in set(threading.enumerate()) - before:
        if thread.name.startswith("fastio"):
            thread.join(10)  # a request would take 30 s to time out
            assert not thread.is_alive()
    with pytest.raises(fio.FastioError, match="closed"):
        next(batches)


@pytest.mark.parametrize("replacement", [Rows(600, 1024, salt=1), Rows(10, 1024)])
def test_an_object_that_changes_mid_epoch_is_an_error(remote, files, tmp_path, replacement):
    fio.pack(replacement, tmp_path / "rows.fio")
    with remote.open(files / "rows.fio") as source:
        batches = iter(fio.Loader(source, 10, read_ahead=200_000))
        next(batches)
        remote.put(tmp_path / "rows.fio")
        with pytest.raises(fio.DataError, match="rows.fio has changed since it was opened"):
            check_epoch(batches, ROWS)


def test_a_change_is_noticed_even_where_no_sample_that_is_read_differs(web, files, tmp_path):
    fio.pack([*map(ROWS.__getitem__, range(599)), ROWS[4]], tmp_path / "rows.fio")
    loader = fio.Loader(web.put(files / "rows.fio"), 10, indices=range(20))
    check_epoch(loader, ROWS)
    web.put(tmp_path / "rows.fio")
    with pytest.raises(fio.DataError, match="has changed"):
        list(loader)


def test_damage_is_told_from_a_change(remote, files, tmp_path):
    flip_sample(shutil.copy(files / "rows.fio", tmp_path), ROWS, 77)
    with pytest.raises(fio.DataError, match="sample 77 of .*rows.fio, field 'x'.*damaged"):
        list(fio.Loader(remote.open(tmp_path / "rows.fio"), 64))


def test_a_missing_object_or_shard_is_an_error(remote, files):
    with pytest.raises(fio.DataError, match="absent.fio: there is no such object"):
        fio.open(f"{remote.url}/absent.fio", storage_options=remote.options)
    url, victim = remote.put(files / "set"), sorted((files / "set").glob("*.fio"))[1].name
    remote.remove(f"set/{victim}")
    with pytest.raises(fio.DataError, match=victim):
        list(fio.Loader(fio.open(url, storage_options=remote.options), 64))


def test_a_wrong_key_is_not_retried(s3, files):
    with pytest.raises(fio.DataError, match="403"):
        fio.open(s3.put(files / "rows.fio"), storage_options={**s3.options, "secret": "wrong"})
    assert len(s3.proxy.requests) <= 4


def test_a_signed_query_reaches_the_server_and_no_message(web, files):
    source = fio.open(web.put(files / "set") + "?signature=s3cret")
    assert source[300]["id"] == 300
    assert all("?signature=s3cret " in head for head in web.proxy.requests)
    web.proxy.fault = lambda number: "busy"
    with pytest.raises(fio.DataError) as caught:
        source[1]
    assert "s3cret" not in f"{caught.value} {source!r}"


def test_a_server_without_ranges_is_refused(files):
    with web_server(files) as server:
        server.ranges = False
        with pytest.raises(fio.DataError, match="does not support range requests"):
            fio.open("http://{}:{}/rows.fio".format(*server.server_address))


@needs_openssl
def test_https(files, tmp_path):
    tls, certificate = self_signed(tmp_path)
    with web_server(files, tls) as server:
        url = f"https://{object_storage.HOST}:{server.server_address[1]}/rows.fio"
        with pytest.raises(fio.DataError, match="certificate"):
            fio.open(url)
        trusting = {"ssl": ssl.create_default_context(cafile=certificate)}
        loader = fio.Loader(fio.open(url, storage_options=trusting), 64)
        assert check_epoch(loader, ROWS) == list(range(600))


@pytest.mark.parametrize("name", ["rows.fio", "set"])
def test_gs_urls(web, files, gcs_at, name):
    web.put(files / name)
    options = gcs_at(web.url)
    with fio.open(f"gs://data/{name}", storage_options=options) as source:
        assert len(set(check_epoch(fio.Loader(source, 64, shuffle=True), ROWS))) == 600
    with pytest.raises(fio.DataError, match="no such object"):
        fio.open("gs://data/absent.fio", storage_options=options)


def test_the_memory_cache_ends_the_downloads(remote, files):
    with fio.Loader(remote.open(files / "set"), 64, shuffle="blocks", cache="memory") as loader:
        check_epoch(loader, ROWS)
        remote.proxy.fault = lambda number: "busy"
        assert len(check_epoch(loader, ROWS)) == 600


RANK = """
import json, sys, pyfastio as fio, stored
source = fio.open(sys.argv[1], **json.loads(sys.argv[2]))
loader = fio.Loader(source, 50, shuffle="blocks", rank=int(sys.argv[3]), world_size=2)
print(len(stored.check_epoch(loader, stored.Rows(600, 1024))))
"""


def test_ranks_share_the_disk_cache(web, files, tmp_path):
    url, cache = web.put(files / "set"), {"disk_cache": str(tmp_path), "disk_cache_size": 1 << 22}
    with start_python(RANK, url, json.dumps(cache), 0) as first:
        with start_python(RANK, url, json.dumps(cache), 1) as second:
            assert first.stdout.read() == second.stdout.read() == "300\n"
    source = fio.open(url, **cache)
    web.proxy.fault = lambda number: "busy"
    assert len(check_epoch(fio.Loader(source, 64, shuffle=True), ROWS)) == 600


def downloaded(remote, path, rows, **options):
    """The share of a file that one epoch fetches."""
    before = remote.proxy.bytes_sent
    with remote.open(path, **options) as source:
        assert check_epoch(fio.Loader(source, 200), rows) == list(range(len(rows)))
    return (remote.proxy.bytes_sent - before) / path.stat().st_size


def test_the_disk_cache_keeps_to_its_limit_and_makes_way_for_new_data(web, files, tmp_path):
    for limit in (8 << 20, 4 << 20):
        cache = {"disk_cache": tmp_path, "disk_cache_size": limit}
        downloaded(web, files / "large.fio", LARGE, **cache)
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= limit
        share = limit / (files / "large.fio").stat().st_size
        assert downloaded(web, files / "large.fio", LARGE, **cache) < 1.15 - share
    assert downloaded(web, files / "rows.fio", ROWS, **cache) > 0.95
    assert downloaded(web, files / "rows.fio", ROWS, **cache) < 0.05


def test_the_disk_cache_heals(web, files, tmp_path):
    cache = {"disk_cache": tmp_path / "cache", "disk_cache_size": 1 << 22}
    flip_sample(shutil.copy(files / "rows.fio", tmp_path), ROWS, 77)
    with pytest.raises(fio.DataError, match="sample 77"):
        downloaded(web, tmp_path / "rows.fio", ROWS, **cache)
    downloaded(web, files / "rows.fio", ROWS, **cache)
    flip_sample(tmp_path / "cache" / "fastio-pages-0", ROWS, 300)
    assert 0.05 < downloaded(web, files / "rows.fio", ROWS, **cache) < 0.15


def test_the_commands_take_urls(web, class_folder, tmp_path, capsys):
    fio.pack(class_folder, tmp_path / "photos", shard_size=12)
    url = web.put(tmp_path / "photos")
    assert main(["info", url]) == main(["verify", url]) == 0
    output = capsys.readouterr().out
    assert "in 2 files" in output
    assert "24 samples, all good" in output
    assert main(["unpack", url, str(tmp_path / "out")]) == 0
    for photo in class_folder.glob("*/*"):
        assert (
            tmp_path / "out" / photo.relative_to(class_folder)
        ).read_bytes() == photo.read_bytes()
    assert len(web.proxy.requests) < 50


def test_options_that_cannot_work(files, tmp_path):
    for source, options, cause in [
        ("nonsense://data.fio", {}, "cannot read nonsense://"),
        ("nonsense://data.fio", {"disk_cache": tmp_path}, "go together"),
        (files / "rows.fio", {"disk_cache": tmp_path}, "are for URLs"),
    ]:
        with pytest.raises(fio.FastioError, match=cause):
            fio.open(source, **options)
