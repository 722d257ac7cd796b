"""Parquet files that are missing, cut, changed or damaged."""

import contextlib
import os

import numpy as np
import pytest

import pyfastio as fio
from pyfastio import fields as F
from tables import LAYOUTS, PLAIN, blobs, epoch, file_table, pa, pq, write

FIELDS = {"file": F.Bytes, "label": F.Int}


def _with_footer(footer):
    return b"PAR1" + footer + len(footer).to_bytes(4, "little") + b"PAR1"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: b"", "cut short"),
        (lambda data: data[:-100], "cut short"),
        (lambda data: data[:4] + data[5000:], "places a column outside it"),
        (lambda data: data[:-8] + b"\xff\xff\xff\x7fPAR1", "more than the file has"),
        (lambda data: data[:-4] + b"PARE", "encrypted"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (lambda data: _with_footer(b"\x1c" * 100_000), "footer is damaged"),
        (lambda data: _with_footer(b"\x29\xfc\xff\xff\xff\xff\x0f"), "footer is damaged"),
    ],
)
def test_a_bad_file_is_named_at_opening(tmp_path, spoil, cause):
    for name in "ab":
        path = write(tmp_path / f"{name}.parquet", file_table(blobs(9)))
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(fio.DataError, match=rf"b\.parquet: .*{cause}"):
        fio.open(tmp_path)


def test_a_missing_file_is_named_at_opening(tmp_path):
    write(tmp_path / "0.parquet", file_table([b"a"]))
    with pytest.raises(fio.DataError, match=r"1\.parquet is missing"):
        fio.open(tmp_path / "{0..1}.parquet")


def test_bad_files_can_be_skipped(tmp_path):
    for n in (0, 1, 2, 4):
        write(tmp_path / f"part={n}/a.parquet", pa.table({"n": [n]}))
    for n in (0, 2):
        os.truncate(tmp_path / f"part={n}/a.parquet", 100)
    with pytest.warns(UserWarning, match="skipped 3 of 5 files: .*part=3.* is missing.*cut short"):
        source = fio.Parquet(tmp_path / "part={0..4}/a.parquet", on_error="skip")
    assert list(source) == [{"n": 1, "part": 1}, {"n": 4, "part": 4}]


@pytest.mark.parametrize(("limit", "value"), [("header_bytes", 100), ("nesting", 5)])
def test_a_footer_has_limits(tmp_path, monkeypatch, limit, value):
    path = write(tmp_path / "a.parquet", pa.table({"deep": [[[[1]]]]}))
    monkeypatch.setenv(f"FASTIO_MAX_{limit.upper()}", str(value))
    with pytest.raises(fio.DataError, match=rf"a\.parquet: .*fio\.limits\({limit}="):
        fio.open(path)


@pytest.mark.parametrize("layout", ["hub", "old hub", "zstd"])
@pytest.mark.parametrize("seen", [False, True])
@pytest.mark.parametrize("change", ["deleted", "cut", "rewritten"])
def test_a_file_that_changes_is_named(tmp_path, layout, seen, change):
    files = [np.random.default_rng(n).bytes(500) for n in range(4)]
    write(tmp_path / "a.parquet", file_table(files), layout)
    path = write(tmp_path / "b.parquet", file_table(files), layout)
    source = fio.Parquet(tmp_path, fields={"file": F.Bytes})
    if seen:
        assert source[5]["file"] == files[1]
    if change == "deleted":
        path.unlink()
    elif change == "cut":
        os.truncate(path, 100)
    else:
        write(path, file_table(files[::-1]), layout)
        os.utime(path, (1, 1))  # A clock may be too coarse to show it.
    assert source[1]["file"] == files[1]
    if seen and layout == "zstd":  # The cache has the page as it was.
        assert source[5]["file"] == files[1]
    else:
        with pytest.raises(fio.DataError, match=r"sample 5 .*b\.parquet"):
            source[5]


@pytest.mark.parametrize("compression", ["none", "snappy", "zstd"])
def test_a_page_is_held_to_its_crc(tmp_path, compression):
    files = [np.random.default_rng(n).bytes(500) for n in range(6)]
    options = {"write_page_checksum": True, "row_group_size": 2, "compression": compression}
    path = write(tmp_path / "a.parquet", file_table(files), write_statistics=False, **options)
    path.write_bytes(path.read_bytes().replace(files[3][200:210], bytes(10)))
    source = fio.Parquet(path)
    with pytest.raises(fio.DataError, match=r"sample 3 .*a\.parquet.*CRC"):
        source[3]
    assert epoch(source, "file", on_error="replace") == [*files[:2], None, None, *files[4:]]


def test_columns_that_are_not_asked_for_are_not_read(tmp_path):
    path = write(tmp_path / "a.parquet", file_table(blobs(20)))
    data, chunk = bytearray(path.read_bytes()), pq.read_metadata(path).row_group(0).column(0)
    data[4 : 4 + chunk.total_compressed_size] = bytes(chunk.total_compressed_size)
    path.write_bytes(data)
    assert fio.Parquet(path, fields={"label": F.Int})[3] == {"label": 3}
    assert epoch(fio.Parquet(path, fields=FIELDS), "label") == list(range(20))


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


@pytest.mark.parametrize("copy_crosses", [False, True])
def test_snappy_that_does_not_restart_gives_the_right_values(tmp_path, copy_crosses):
    """Its blocks are a habit of the usual encoder. Here a literal or a copy crosses a border."""
    files = [np.random.default_rng(n).bytes(40_000) for n in (0, 1, 2)]
    files[2] = files[2][:-64] + files[0][:64]
    table = pa.table({"file": files}, pa.schema([pa.field("file", pa.binary(), nullable=False)]))
    options = {**PLAIN, "compression": "snappy", "write_statistics": False}
    path = write(tmp_path / "a.parquet", table, **options)
    body = b"".join(len(file).to_bytes(4, "little") + file for file in files)
    usual = pa.compress(body, "snappy", asbytes=True)

    def literal(data):
        return b"\xf8" + (len(data) - 1).to_bytes(3, "little") + data

    stream = _varint(len(body))
    if copy_crosses:
        stream += literal(body[:65536]) + literal(body[65536:-64])
        stream += b"\xff" + (len(body) - 68).to_bytes(4, "little")
    else:
        stream += literal(body)
    data = path.read_bytes()
    header = data[: data.index(usual)].replace(_varint(2 * len(usual)), _varint(2 * len(stream)))
    path.write_bytes(header + stream.ljust(len(usual), b"\0") + data[len(header) + len(usual) :])
    assert pq.read_table(path)["file"].to_pylist() == files
    assert epoch(fio.Parquet(path), "file") == files


@pytest.mark.parametrize("layout", ["hub", "dictionary, then plain", "snappy v2"])
def test_any_damage_gives_pyarrows_values_or_a_data_error(tmp_path, monkeypatch, layout):
    monkeypatch.setattr("pyfastio._sources.parquet.footer.LARGE_CHUNK", 300)
    monkeypatch.setattr("pyfastio._sources.parquet.leaf.LARGE_CHUNK", 300)
    files = [bytes([n]) * (n % 7) + b"the same words" * (n % 3) for n in range(40)]
    options = {**LAYOUTS[layout], "data_page_size": 100, "dictionary_pagesize_limit": 100}
    pq.write_table(pa.table({"file": files}), path := tmp_path / "a.parquet", **options)
    whole, random = np.fromfile(path, np.uint8), np.random.default_rng(0)
    compared = 0
    for _ in range(80):
        data = whole.copy()
        data[random.integers(len(data), size=2)] = random.choice([0, 1, 127, 128, 255], 2)
        data.tofile(path)
        try:
            with fio.Parquet(path, fields={"file": F.Bytes}) as source:
                found = epoch(source, "file", 40, threads=0)
        except (fio.DataError, fio.UsageError):  # A column's name may be damaged too.
            continue
        with contextlib.suppress(pa.ArrowException, OSError, ValueError):
            assert found == pq.read_table(pa.BufferReader(data))["file"].to_pylist()
            compared += 1
    assert compared > 3
