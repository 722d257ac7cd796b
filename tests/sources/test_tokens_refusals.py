"""What `fio.Tokens` refuses or warns of, so that nothing but tokens is served."""

import gzip
import io
import os
import struct

import numpy as np
import pytest

import pyfastio as fio
from token_files import (
    megatron_index,
    served,
    text,
    windows_of,
    write_flat,
    write_llm_c,
    write_megatron,
    write_npy,
)

pytestmark = pytest.mark.filterwarnings("error")
TEXT = text(100)
FLAT = np.array(TEXT, "<u2").tobytes()
INDEX = megatron_index([60, 40], [0, 1, 2])


def saved(array, save=np.save):
    save(file := io.BytesIO(), array)
    return file.getvalue()


def llm_c(*numbers):
    return struct.pack("<3i", *numbers).ljust(1024, b"\0")


def by_cause(value):
    return value if isinstance(value, str) else ""


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (FLAT[:-1], "199 bytes are no whole number of uint16"),
        (saved(np.array(TEXT, "u2"))[:-2], "326 bytes, but its header and 100 tokens .* 328"),
        (saved(np.array(TEXT, "u2")) * 2, "656 bytes, but its header and 100 tokens .* 328"),
        (saved(np.array(TEXT, "u2"))[:50], "cut short within its header"),
        (saved(np.zeros(100, "f2")), "float16, and tokens are integers"),
        (saved(np.zeros(100, bool)), "bool, and tokens are integers"),
        (saved(np.array([[1], None], object)), "Python objects"),
        (saved(np.zeros((2, 5, 10), "u2")), "one axis or two"),
        (saved(np.uint16(3)), "one axis or two"),
        (saved(np.zeros((10, 10), "u2", order="F")), "Fortran order"),
        (llm_c(20240520, 1, 101) + FLAT, "1,224 bytes, but its header and 101 tokens"),
        (llm_c(20240520, 1, 50) + FLAT, "1,224 bytes, but its header and 50 tokens"),
        (llm_c(20240801, 7, 100)[:200], "200 bytes, but its header and 100 tokens of uint32"),
        (llm_c(20240520, 2, 100) + FLAT, "like llm.c's, but .* with version 2"),
        (llm_c(20240522, 1, 100) + FLAT, "like llm.c's, but the number 20240522"),
        (gzip.compress(FLAT, mtime=0), "gzip"),
        (b"\x28\xb5\x2f\xfd" + FLAT, "zstd"),
        (saved(np.array(TEXT), np.savez), "zip archive"),
        (b"LITPKDS" + struct.pack("<QBQ", 1, 8, 100) + FLAT, "lit-gpt"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (INDEX, "give its .bin"),
    ],
    ids=by_cause,
)
def test_a_bad_file_is_refused_by_name(tmp_path, data, cause):
    write_flat(tmp_path / "a.bin", TEXT)
    (tmp_path / "b.bin").write_bytes(data)
    with pytest.raises(fio.DataError, match=rf"cannot open .*b\.bin: .*{cause}"):
        fio.Tokens(tmp_path, 10, dtype="uint16")


@pytest.mark.parametrize(
    ("data", "index", "cause"),
    [
        (FLAT[:-2], INDEX, r"198 bytes, but its index, .*a\.idx, describes 200"),
        (FLAT * 2, INDEX, r"400 bytes, but its index, .*a\.idx, describes 200"),
        (FLAT, megatron_index([], [0]), "describes 0"),
        (FLAT, megatron_index([60, 40], [0, 2], "int32"), "describes 400"),
        (FLAT, INDEX[:-1], "81 bytes, but 2 sequences and 3 document borders take 82"),
        (FLAT, INDEX + b"\0", "83 bytes, but 2 sequences"),
        (FLAT, INDEX[:18] + b"\xff" * 16 + INDEX[34:], "82 bytes, but 18,446,"),
        (FLAT, INDEX[:20], "cut short within its header"),
        (FLAT, b"", "cut short within its header"),
        (FLAT, INDEX[:9] + b"\2" + INDEX[10:], "unknown version 2"),
        (FLAT, INDEX[:17] + b"\7" + INDEX[18:], "floats"),
        (FLAT, INDEX[:17] + b"\x63" + INDEX[18:], "the dtype 99"),
        (FLAT, b"TNTIDX\0\0" + INDEX[8:], "no index in Megatron's mmap format"),
    ],
    ids=by_cause,
)
def test_a_pair_that_does_not_fit_is_refused(tmp_path, data, index, cause):
    (tmp_path / "a.bin").write_bytes(data)
    (tmp_path / "a.idx").write_bytes(index)
    with pytest.raises(fio.DataError, match=rf"cannot open .*a\.bin: .*{cause}"):
        fio.Tokens(tmp_path / "a", 10, dtype="uint16")


def test_a_pack_is_no_file_of_tokens(tmp_path):
    fio.pack([{"tokens": np.array(TEXT)}], tmp_path / "a.fio")
    with pytest.raises(fio.DataError, match="it is a packed file"):
        fio.Tokens(tmp_path / "a.fio", 10, dtype="uint8")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("none", "none is missing. Nor is it the prefix"),
        ("flat", "flat is missing. Nor is it the prefix"),
        ("lone", r"lone\.bin: there is no such file"),
        ("*.npy", "found no token file"),
    ],
)
def test_what_is_missing_is_named(tmp_path, name, cause):
    write_flat(tmp_path / "flat.bin", TEXT)
    (tmp_path / "lone.idx").write_bytes(INDEX)
    with pytest.raises(fio.DataError, match=cause):
        fio.Tokens(tmp_path / name, 10, dtype="uint16")


@pytest.mark.parametrize("name", ["a.bin", "a.npy"])
def test_the_dtype_of_a_flat_file_is_not_guessed(tmp_path, name):
    with pytest.raises(fio.UsageError, match=rf"{name} has no header.*dtype='uint16'"):
        fio.Tokens(write_flat(tmp_path / name, TEXT), 10)


def test_a_dtype_must_agree_with_a_header_or_an_index(tmp_path):
    files = {
        write_npy(tmp_path / "a.npy", TEXT): "header",
        write_llm_c(tmp_path / "b.bin", TEXT): "header",
        write_megatron(tmp_path / "c.bin", [[TEXT]]): "index",
    }
    for path, part in files.items():
        assert served(fio.Tokens(path, 100, dtype=np.uint16)) == [TEXT]
        with pytest.raises(fio.UsageError, match=f"int64, but the {part} of .* says uint16"):
            fio.Tokens(path, 10, dtype="int64")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"length": 0}, "length must be at least 1"),
        ({"length": 2.0}, "length must be an integer"),
        ({"stride": 0}, "stride must be at least 1"),
        ({"dtype": "float32"}, "dtype must be a type of integers"),
        ({"dtype": "short int"}, "dtype must be a type of integers"),
        ({"eos": -1}, "eos must be at least 0"),
        ({"eos": "<|endoftext|>"}, "eos must be an integer"),
        ({"eos": 65536}, r"cannot occur among the uint16 tokens of .*a\.npy"),
        ({"storage_options": {}}, "are for URLs"),
        ({"files": []}, "give a path"),
    ],
)
def test_bad_arguments(tmp_path, options, message):
    with pytest.raises(fio.UsageError, match=message):
        fio.Tokens(**{"files": write_npy(tmp_path / "a.npy", TEXT), "length": 10, **options})


@pytest.mark.parametrize(
    ("written", "read", "sign"),
    [("uint32", "uint16", "wider"), ("int64", "int32", "wider"), ("uint16", "uint32", "narrower")],
)
def test_a_flat_file_of_another_width_gets_a_warning(tmp_path, written, read, sign):
    path = write_flat(
        tmp_path / "a.bin", text(1000, 0, 65536 if sign == "narrower" else 200000), written
    )
    with pytest.warns(UserWarning, match=rf"`dtype` of .*a\.bin: as {read}.*{sign}") as caught:
        fio.Tokens(path, 10, dtype=read)
    assert [each.filename for each in caught] == [__file__]


@pytest.mark.parametrize(
    ("vocabulary", "dtype"), [(5, "uint8"), (65, "uint16"), (256, "uint8"), (262144, "int32")]
)
def test_vocabularies_of_any_size_get_none(tmp_path, vocabulary, dtype):
    tokens = text(1000, 0, vocabulary)
    source = fio.Tokens(write_flat(tmp_path / "a.bin", tokens, dtype), 1000, dtype=dtype)
    assert served(source) == [tokens]


def test_files_that_are_shorter_than_a_window(tmp_path):
    files = [write_npy(tmp_path / f"{count}.npy", TEXT[:count]) for count in (0, 100, 9)]
    with pytest.warns(UserWarning, match=r"9\.npy has 9 tokens.*so have 1 more of the 3 files"):
        assert served(fio.Tokens(files, 10)) == windows_of([TEXT], 10)
    for length in (101, 10**30):
        with pytest.raises(fio.DataError, match=r"100\.npy has 100 tokens.*pass a smaller length"):
            fio.Tokens(files, length)
    with pytest.raises(fio.DataError, match="has 0 tokens"):
        fio.Tokens(write_npy(tmp_path / "no_rows.npy", np.zeros((0, 50))), 10)


def test_rows_that_fit_the_windows_badly(tmp_path):
    path = write_npy(tmp_path / "a.npy", np.ones((100, 16)))
    with pytest.raises(fio.DataError, match="has rows of 16 tokens, too few for a window of 17"):
        fio.Tokens(path, 17, stride=16)
    with pytest.warns(UserWarning, match="44% of the tokens are never served"):
        assert len(fio.Tokens(path, 9, stride=8)) == 100


def test_a_folder_of_two_splits_gets_a_warning(tmp_path):
    for split in ("train", "val"):
        write_flat(tmp_path / f"{split}.bin", TEXT)
    with pytest.warns(UserWarning, match="seems to hold the splits train, val"):
        fio.Tokens(tmp_path, 10, dtype="uint16")


def test_a_token_beyond_int64_is_a_bad_sample(tmp_path):
    files = [write_npy(tmp_path / "a.npy", [1]), write_npy(tmp_path / "b.npy", [2, 2**63], "u8")]
    with pytest.raises(fio.DataError, match=r"sample 2 \(b\.npy@1\).*too large for int64"):
        served(fio.Tokens(files, 1))


def test_a_file_that_is_cut_short_later_blames_its_windows(tmp_path):
    source = fio.Tokens(path := write_flat(tmp_path / "a.bin", TEXT), 10, dtype="uint16")
    os.truncate(path, 190)
    with pytest.raises(fio.DataError, match=r"sample 9 \(a\.bin@90\).*'tokens'.*cut short"):
        served(source)
    batch = fio.Loader(source, 10, on_error="replace").peek()
    assert batch["__valid__"].tolist() == [True] * 9 + [False]


def test_a_closed_source_is_not_read(tmp_path):
    with fio.Tokens(write_npy(tmp_path / "a.npy", TEXT), 10) as source:
        assert source[0]["tokens"].tolist() == TEXT[:10]
    with pytest.raises(fio.UsageError, match="is closed"):
        source[0]


@pytest.mark.parametrize("suffix", [".bin", ".idx"])
def test_open_points_to_tokens(tmp_path, suffix):
    path = write_megatron(tmp_path / "a.bin", [[TEXT]])
    with pytest.raises(fio.DataError, match=r"call fio\.Tokens\(path, length\)"):
        fio.open(path.with_suffix(suffix))


def test_unsigned_tokens_that_are_read_as_signed_are_warned_of(tmp_path):
    tokens = np.arange(1000, 50_000, 97, dtype=np.uint16)
    tokens.tofile(tmp_path / "a.bin")
    with pytest.warns(UserWarning, match="are negative, as if they were unsigned"):
        fio.Tokens(tmp_path / "a.bin", 2, dtype="int16")
