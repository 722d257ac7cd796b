"""Parquet files that are damaged or missing, which `on_error` leaves out."""

import os

import pytest

import pyfastio as fio

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
pytestmark = pytest.mark.usefixtures("user_cache")


@pytest.fixture
def data(tmp_path):
    """Five files of two rows. The first is cut short, the third empty and the fourth missing."""
    (folder := tmp_path / "data").mkdir()
    for number in (0, 1, 2, 4):
        table = pa.table({"n": [2 * number, 2 * number + 1], "blob": [bytes([number]) * 500] * 2})
        pq.write_table(table, folder / f"{number}.parquet", compression="none")
    os.truncate(folder / "0.parquet", 300)
    os.truncate(folder / "2.parquet", 0)
    return folder


def test_bad_files_are_skipped_on_request(data, web):
    for pattern in (data / "{0..4}.parquet", f"{web.put(data)}/{{0..4}}.parquet"):
        with pytest.raises(fio.DataError, match="3.parquet is missing"):
            fio.Parquet(pattern)
        with pytest.warns(UserWarning, match="skipped 3 of 5 .*3.parquet.*0.parquet.*2.parquet"):
            source = fio.Parquet(pattern, on_error="skip")
        with source:
            assert source.column("n").tolist() == [2, 3, 8, 9]
    with pytest.raises(fio.DataError, match="0.parquet: it does not end with PAR1"):
        fio.Parquet(data / "{0,2}.parquet", on_error="skip")


def test_the_loader_and_indexing_skip_when_they_are_told_to_go_on(data, tmp_path):
    with pytest.warns(UserWarning, match="skipped 2 of 4"):
        loader = fio.Loader(data, 8, on_error="replace")
    with loader:
        assert loader.peek()["n"].tolist() == [2, 3, 8, 9]
    with pytest.warns(UserWarning, match="skipped 2 of 4"):
        written = fio.index(data, tmp_path / "up", on_error="skip")
    assert [os.path.basename(path).split(".")[0] for path in written] == ["1", "4"]
    assert all(map(os.path.isfile, written))
