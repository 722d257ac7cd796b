"""Parquet at URLs: the same values, from few requests and few bytes."""

import numpy as np
import pytest

import pyfastio as fio
from pyfastio import fields as F
from scripted import ranged, scripted_server
from tables import blobs, epoch, file_table, pa, write

FIELDS = {"file": F.Bytes, "label": F.Int}


@pytest.fixture(autouse=True)
def _own_sidecars(tmp_path, monkeypatch):
    monkeypatch.setenv("FASTIO_SIDECAR_DIR", str(tmp_path / "sidecars"))


def _photo_sized(count):
    return [np.random.default_rng(n).bytes(20_000 + n) for n in range(count)]


def _size(folder):
    return sum(path.stat().st_size for path in folder.glob("*.parquet"))


@pytest.mark.parametrize(
    ("remote", "layout"),
    [("s3", "old hub"), ("web", "hub"), ("web", "dictionary, then plain"), ("web", "zstd")],
    indirect=["remote"],
)
def test_values_and_states_are_those_of_the_local_files(remote, tmp_path, layout):
    files = blobs(130)
    path = write(tmp_path / "a.parquet", file_table(files), layout)
    with fio.Parquet(remote.put(path), storage_options=remote.options) as source:
        assert source[100] == {"file": files[100], "label": 100}
        assert epoch(source, "file") == epoch(source, "file", shuffle="blocks") == files
        loaders = [fio.Loader(each, 8, shuffle="blocks", seed=0) for each in (source, path)]
        assert loaders[0].state_dict() == loaders[1].state_dict()
        assert loaders[0].peek()["file"] == loaders[1].peek()["file"]


def test_opening_takes_one_read_of_most_files(s3, tmp_path):
    for n in range(20):
        write(
            tmp_path / f"d/{n}.parquet", file_table(_photo_sized(8)), "hub", write_statistics=False
        )
    url = s3.put(tmp_path / "d")
    requests, size = s3.cost(lambda: fio.Parquet(url, fields=FIELDS, storage_options=s3.options))
    assert requests <= 20 + 4
    assert size < 0.03 * _size(tmp_path / "d")


@pytest.mark.parametrize("layout", ["hub", "old hub"])
def test_ranks_together_fetch_little_more_than_the_data(web, tmp_path, layout):
    options = {"row_group_size": 10} if layout == "old hub" else {"data_page_size": 100_000}
    table = file_table(files := _photo_sized(1200))
    path = write(tmp_path / "a.parquet", table, layout, write_statistics=False, **options)
    url, seen = web.put(path), []

    def run():
        for rank in range(4):
            with fio.Parquet(url, fields=FIELDS) as source:
                found = epoch(source, "file", shuffle="blocks", rank=rank, world_size=4)
            seen.extend(file for file in found if file)

    assert web.cost(run)[1] < 1.3 * path.stat().st_size
    assert sorted(seen) == sorted(files)


def test_a_loader_fetches_only_its_fields(web, tmp_path):
    url = web.put(write(tmp_path / "a.parquet", file_table(_photo_sized(200))))
    with fio.Parquet(url, fields=FIELDS) as source:
        assert web.cost(lambda: epoch(source, "label"))[1] < 10_000


def test_opening_reads_one_page_of_a_large_column(web, tmp_path):
    table = pa.table({"file": _photo_sized(300)})
    url = web.put(write(tmp_path / "a.parquet", table, "no index"))
    assert web.cost(lambda: fio.Parquet(url).close())[1] < 400_000


@pytest.mark.parametrize("layout", ["hub", "old hub"])
def test_an_index_lets_a_full_shuffle_fetch_cells(web, tmp_path, layout):
    files = _photo_sized(200)
    path = write(tmp_path / "d/a.parquet", file_table(files), layout)
    fio.index(path, tmp_path / "upload")
    web.put(tmp_path / "upload", "d")
    with fio.Parquet(web.put(path, "d/a.parquet"), fields={"file": F.Bytes}) as source:
        assert source[0]["file"] == files[0]
        found = []
        requests, size = web.cost(lambda: found.extend(source[n]["file"] for n in (70, 120, 199)))
    assert found == [files[70], files[120], files[199]]
    assert requests == 3
    assert size < 3 * (21_000 + 2**16)


def test_packing_downloads_a_file_about_once(web, tmp_path):
    files = _photo_sized(300)
    path = write(tmp_path / "a.parquet", file_table(files), row_group_size=20)
    with fio.Parquet(web.put(path), fields=FIELDS) as source:
        requests, size = web.cost(lambda: fio.pack(source, tmp_path / "a.fio"))
    assert requests < 30
    assert size < 1.5 * path.stat().st_size
    assert epoch(fio.open(tmp_path / "a.fio"), "file") == files


@pytest.mark.parametrize("change", ["deleted", "rewritten"])
def test_a_file_that_changes_is_named(s3, tmp_path, change):
    files = _photo_sized(4)
    path = write(tmp_path / "a.parquet", file_table(files), "hub")
    with fio.Parquet(s3.put(path), fields=FIELDS, storage_options=s3.options) as source:
        if change == "deleted":
            s3.remove(path.name)
        else:
            s3.put(write(path, file_table([files[0][::-1], *files[1:]]), "hub"))
        with pytest.raises(fio.DataError, match=r"a\.parquet"):
            source[1]


def test_names_are_read_ahead(web, tmp_path):
    """Then neighbouring row groups share their requests."""
    table = file_table([b"x"] * 400)
    with fio.Parquet(web.put(write(tmp_path / "a.parquet", table, row_group_size=4))) as source:
        names = []
        requests, _ = web.cost(lambda: names.extend(epoch(source, "__name__", shuffle="blocks")))
    assert names == [f"{n}.bin" for n in range(400)]
    assert requests <= 3


@pytest.mark.parametrize("cached", [False, True])
def test_a_page_that_is_damaged_on_its_way_is_downloaded_again(tmp_path, cached):
    files = _photo_sized(60)
    data = write(tmp_path / "a.parquet", file_table(files), "checksums").read_bytes()
    at = data.index(files[40][5000:5100])
    faults = [data[:at] + b"damage" + data[at + 6 :]] * 2

    def answer(request):
        if not request.path.endswith("a.parquet"):
            return 404, {}, b""
        first, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
        sent = faults.pop() if faults and first <= at <= last else data
        return ranged(request, sent, ETag='"1"')

    options = {"disk_cache": tmp_path / "cache", "disk_cache_size": 1 << 24} if cached else {}
    with scripted_server(answer) as server:
        for _ in range(2):
            with fio.Parquet(f"{server.url}/a.parquet", fields=FIELDS, **options) as source:
                assert epoch(source, "file") == files
    assert not faults
