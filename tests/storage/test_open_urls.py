"""Which source `fio.open` picks for a URL."""

import subprocess
import sys

import numpy as np
import pytest

import pyfastio as fio
from packs import put
from photos import encode, photo
from stored import Rows
from tars import write_shards


def write_tars(folder):
    return [path.name for path in write_shards(folder, shards=2, each=2)], "cls"


def write_parquet(folder):
    pq, pa = pytest.importorskip("pyarrow.parquet"), pytest.importorskip("pyarrow")
    for n in range(2):
        pq.write_table(pa.table({"n": [2 * n, 2 * n + 1]}), folder / f"part{n}.parquet")
    return ["part0.parquet", "part1.parquet"], "n"


@pytest.mark.parametrize("write", [write_tars, write_parquet])
def test_shards_by_list_pattern_and_folder(remote, tmp_path, user_cache, write):
    names, field = write(tmp_path)
    url, local = remote.put(put(tmp_path, {"README.md": b"notes"})), fio.open(tmp_path)
    query = "" if remote.options else "?sig=a.csv"
    sources = [f"{url}/{{{','.join(names)}}}{query}"]
    if write is write_tars:
        sources.append([f"{url}/{name}{query}" for name in names])
    for source in sources + [url, f"{url}/*"] * bool(remote.options):
        with fio.open(source, storage_options=remote.options) as opened:
            assert type(opened) is type(local)
            assert list(opened.column(field)) == list(local.column(field))


def test_tars_with_a_parquet_file_beside_each_are_tars(s3, tmp_path, user_cache):
    for tar in write_shards(tmp_path, shards=2, each=2):
        put(tmp_path, {f"{tar.stem}.parquet": b"PAR1", f"{tar.stem}_stats.json": b"{}"})
    url = s3.put(tmp_path)
    for source in (url, f"{url}/*"):
        with fio.open(source, storage_options=s3.options) as opened:
            assert (type(opened), len(opened)) == (fio.TarShards, 4)


@pytest.mark.parametrize("name", ["rows.parquet", "rows.yaml", "rows.jpg", "wav.scp", "text"])
def test_a_pack_on_a_disk_may_have_any_name(tmp_path, name):
    fio.pack(Rows(5), tmp_path / name)
    with fio.open(tmp_path / name) as source:
        assert source[4]["id"] == 4


def test_packed_data_is_found_under_any_name(remote, tmp_path, user_cache):
    fio.pack(Rows(5), tmp_path / "rows.fio")
    fio.pack(Rows(5), tmp_path / "set", shard_size=2)
    names = ["rows", "rows[1].fio", *(f"a.{end}" for end in "jpg parquet yaml csv npy tar".split())]
    urls = [remote.put(tmp_path / "rows.fio", name) for name in names]
    for url in [remote.put(tmp_path / "set", "set.parquet"), *urls]:
        with fio.open(url, storage_options=remote.options) as source:
            assert source[4]["id"] == 4
    with pytest.raises(fio.UsageError, match="has its own fields"):
        fio.open(url, fields={"id": fio.fields.Int}, storage_options=remote.options)


def test_a_question_mark_is_a_wildcard_only_on_a_disk(web, tmp_path):
    for n in range(3):
        np.save(tmp_path / f"{n}.npy", np.zeros(2))
    assert [len(fio.open(tmp_path / pattern)) for pattern in ("?.npy", "[01].npy")] == [3, 2]
    with pytest.raises(fio.DataError, match="begins the query"):
        fio.open(f"{web.url}/train-??.tar")


def test_a_list_of_arrays_is_a_dataset_of_text():
    urls = ["nonsense://host/a.npy"]
    assert list(fio.open(urls)[0].values()) == urls
    with pytest.raises(fio.UsageError, match="give it to .*fio.NumpyFiles"):
        fio.open(urls, storage_options={"anon": True})


@pytest.mark.parametrize("path", ["a.parquet", "nonsense://host/a.parquet?sig=s3cret"])
def test_a_list_of_parquet_files_is_a_dataset_of_text(path):
    with pytest.warns(UserWarning, match=r"a\.parquet'.*fio\.Parquet\(list\)") as caught:
        assert list(fio.open([path])[0].values()) == [path]
    assert caught[0].filename == __file__


def test_a_bad_parquet_file_among_others_names_on_error(tmp_path):
    write_parquet(tmp_path)
    advice = "other files, pass on_error='skip' to fio.Parquet"
    with pytest.raises(fio.DataError, match=f"part2.parquet is missing.*{advice}"):
        fio.open(tmp_path / "part{0..2}.parquet")
    put(tmp_path, {"part2.parquet": b"PAR1"})
    with pytest.raises(fio.DataError, match=f"part2.parquet.*{advice}"):
        fio.open(tmp_path)


def test_a_list_of_parquet_files_can_be_indexed(tmp_path):
    pq, pa = pytest.importorskip("pyarrow.parquet"), pytest.importorskip("pyarrow")
    paths = [tmp_path / "a.parquet", tmp_path / "b.parquet"]
    for path in paths:
        pq.write_table(pa.table({"image": [encode(photo(4, 6), "PNG")]}), path)
    assert len(fio.index(paths)) == 2


def test_a_table_and_its_files_in_gcs(web, gcs_at):
    web.upload("set/a #1.png", encode(pixels := photo(4, 6), "PNG"))
    web.upload("set/t.csv", b"image,label\na #1.png,3\n")
    options = gcs_at(web.url)
    with fio.open("gs://data/set/t.csv", storage_options=options) as source:
        assert (source[0]["image"] == pixels).all()


def test_a_closed_source_leaves_no_connection_to_s3_open(s3, tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((2, 2)))
    code = f"""if True:
        import gc, time, pyfastio as fio
        fio.open({s3.put(tmp_path / "a.npy")!r}, storage_options={s3.options!r}).close()
        time.sleep(0.3)  # Its event loop does the closing.
        gc.collect()
    """
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stderr == b""
    )
