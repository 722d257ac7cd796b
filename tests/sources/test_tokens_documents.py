"""The fields `positions` and `documents`, from an `eos` or from Megatron's index."""

import itertools
import struct
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyfastio as fio
from token_files import (
    FIELDS,
    delivered,
    expected,
    megatron_index,
    served,
    text,
    write_flat,
    write_megatron,
    write_npy,
)

pytestmark = pytest.mark.filterwarnings("error")
SEQUENCES = st.lists(st.integers(1, 120), max_size=9)
SHAPES = {"length": st.integers(1, 12), "stride": st.none() | st.integers(1, 15)}


def joined(lists):
    return list(itertools.chain(*lists))


@given(files=st.lists(st.lists(SEQUENCES, max_size=8), min_size=1, max_size=3), **SHAPES)
def test_a_document_ends_with_its_eos(tmp_path_factory, files, length, stride):
    root = tmp_path_factory.mktemp("tokens")
    # The last document of each file has no end.
    files = [[*([*tokens, 0] for tokens in file), text(length)] for file in files]
    paths = [write_npy(root / f"{n}.npy", joined(file)) for n, file in enumerate(files)]
    with fio.Tokens(paths, length, stride=stride, eos=0) as source:
        assert delivered(source, FIELDS, shuffle=True) == expected(files, length, stride)


@given(
    files=st.lists(st.lists(st.lists(SEQUENCES, max_size=3), max_size=6), min_size=1, max_size=3),
    dtype=st.sampled_from(["uint8", "int8", "int16", "uint16", "int32", "int64"]),
    multimodal=st.booleans(),
    **SHAPES,
)
def test_a_document_of_an_index_is_several_sequences(
    tmp_path_factory, files, dtype, multimodal, length, stride
):
    root = tmp_path_factory.mktemp("tokens")
    files = [[*file, [text(length, 0, 120)], *file[:1]] for file in files]
    for number, file in enumerate(files):
        write_megatron(root / f"{number}.bin", file, dtype, multimodal)
    wanted = expected([list(map(joined, file)) for file in files], length, stride)
    with fio.Tokens(root, length, stride=stride) as source:
        assert delivered(source, FIELDS, shuffle=True) == wanted
        assert {n: v.tolist() for n, v in source[-1].items()} == {n: wanted[n][-1] for n in FIELDS}


@pytest.mark.parametrize("length", [255, 256, 257, 65535, 65536, 65537])
def test_long_windows_count_to_their_end(tmp_path, length):
    source = fio.Tokens(write_npy(tmp_path / "a.npy", [[1] * length, [0] * length]), length, eos=0)
    counting, zeros = list(range(length)), [0] * length
    found = delivered(source, FIELDS[1:])
    assert found == {"positions": [counting, zeros], "documents": [zeros, counting]}


def test_an_index_of_over_a_million_documents(tmp_path):
    lengths = np.random.default_rng(0).integers(1, 4, 1_100_000)
    path = write_flat(tmp_path / "a.bin", np.ones(lengths.sum()))
    path.with_suffix(".idx").write_bytes(megatron_index(lengths.tolist(), range(len(lengths) + 1)))
    source = fio.Tokens(path, int(lengths.sum()))
    assert np.array_equal(np.bincount(source[0]["documents"]), lengths)


def test_they_come_only_on_request(tmp_path):
    source = fio.Tokens(write_npy(tmp_path / "a.npy", [4, 0, 5]), 3, eos=0)
    assert list(fio.Loader(source, 1).peek()) == ["tokens"]
    assert len(fio.Loader(source, 1, as_tuple=True).peek()) == 1
    documents, positions = fio.Loader(source, 1, fields=FIELDS[:0:-1], as_tuple=True).peek()
    assert (documents.dtype, documents.tolist()) == (np.int32, [[0, 0, 1]])
    assert (positions.dtype, positions.tolist()) == (np.int64, [[0, 1, 0]])


def test_they_need_an_eos_or_an_index_for_every_file(tmp_path):
    files = [write_megatron(tmp_path / "a.bin", [[[1, 2]]]), write_npy(tmp_path / "b.npy", [1, 2])]
    with pytest.raises(fio.UsageError, match="fields names 'positions'"):
        fio.Loader(fio.Tokens(files, 2), 1, fields=["tokens", "positions"])


def test_an_eos_goes_before_the_index(tmp_path):
    path = write_megatron(tmp_path / "a.bin", [[[1]], [[2, 0, 3]]])
    assert fio.Tokens(path, 4)[0]["documents"].tolist() == [0, 1, 1, 1]
    assert fio.Tokens(path, 4, eos=0)[0]["documents"].tolist() == [0, 0, 0, 1]


def test_a_large_index_is_read_only_for_documents_and_only_once(tmp_path, web):
    path = write_flat(tmp_path / "a.bin", text(100_000))
    path.with_suffix(".idx").write_bytes(index := megatron_index([1] * 100_000, range(100_001)))
    web.put(path.with_suffix(".idx"))
    with fio.Tokens(web.put(path), 1000) as source:
        served(source)
        assert web.proxy.bytes_sent < len(index) / 2
        first, second = (web.cost(lambda: delivered(source, ["positions"]))[1] for _ in range(2))
    assert len(index) - 100 < first < 1.1 * len(index)
    assert second < len(index) / 10


def with_offset(index, sequence, offset):
    place = 34 + 4 * 3 + 8 * sequence
    return index[:place] + struct.pack("<q", offset) + index[place + 8 :]


@pytest.mark.parametrize(
    ("index", "fault"),
    [
        (with_offset(megatron_index([2, 2, 2], [0, 3]), 1, 6), "sequence 1 does not follow"),
        (megatron_index([5, -1, 2], [0, 3]), "sequence 1 does not follow"),
        (megatron_index([2, 2, 2], [0, 2, 1, 3]), "document 2 is out of order"),
        (megatron_index([2, 2, 2], [0, 4]), "document 1 is out of order"),
        (megatron_index([2, 2, 2], [-1, 3]), "document 0 is out of order"),
        (megatron_index([2, 2, 2], [0]), "they do not cover its 3 sequences"),
        (megatron_index([2, 2, 2], [1, 3]), "they do not cover its 3 sequences"),
        (megatron_index([2, 2, 2], []), "they do not cover its 3 sequences"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_within_an_index_is_found_when_documents_are_asked_for(tmp_path, index, fault):
    path = write_flat(tmp_path / "a.bin", range(6))
    path.with_suffix(".idx").write_bytes(index)
    assert served(source := fio.Tokens(path, 6)) == [list(range(6))]
    with pytest.raises(fio.DataError, match=rf"documents in .*a\.idx: {fault}.*pass `eos`"):
        delivered(source, FIELDS, on_error="replace")


@pytest.mark.parametrize(("eos", "warnings_given"), [(0, 1), (2, 0)])
def test_an_eos_that_is_never_met_gets_one_warning(tmp_path, eos, warnings_given):
    path = write_npy(tmp_path / "a.npy", [2, *[1] * ((1 << 16) + 300)])
    loader = fio.Loader(fio.Tokens(path, 1 << 16, stride=1, eos=eos), 8, fields="documents")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert sum(len(batch["documents"]) for batch in loader) == 302
    assert ["check `eos`" in str(each.message) for each in caught] == [True] * warnings_given
