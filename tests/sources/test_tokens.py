"""Which windows `fio.Tokens` gives, of which files, and what a loader can do with them."""

import json
import pickle
import sys
import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyfastio as fio
from loading import ids, snapshot
from token_files import (
    FIELDS,
    delivered,
    expected,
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


@given(
    counts=st.lists(st.integers(0, 60), max_size=4),
    length=st.integers(1, 20),
    stride=st.none() | st.integers(1, 30),
    threads=st.sampled_from([0, 2]),
)
def test_windows_are_slices_of_each_file(tmp_path_factory, counts, length, stride, threads):
    root = tmp_path_factory.mktemp("tokens")
    runs = [text(count, seed) for seed, count in enumerate([*counts, length, *counts[:1]])]
    files = [write_flat(root / f"{n}.bin", run) for n, run in enumerate(runs)]
    with warnings.catch_warnings(action="ignore"):  # Some files are shorter than a window.
        source = fio.Tokens(files, length, stride=stride, dtype="uint16")
    with source:
        wanted = windows_of(runs, length, stride)
        assert served(source, shuffle=True, threads=threads) == wanted
        assert source[-1]["tokens"].tolist() == wanted[-1]


@pytest.mark.parametrize("dtype", ["u1", "i1", "<u2", ">u2", "<i2", "<u4", ">i4", "<i8", "<u8"])
def test_every_integer_dtype_comes_as_int64(tmp_path, dtype):
    limits = np.iinfo(dtype)
    tokens = [limits.min, 1, 2, min(limits.max, 2**63 - 1)]
    flat = fio.Tokens(write_flat(tmp_path / "a.bin", tokens, dtype), 4, dtype=dtype)
    for source in (flat, fio.Tokens(write_npy(tmp_path / "a.npy", tokens, dtype), 4)):
        batch = fio.Loader(source, 1).peek()["tokens"]
        assert (batch.dtype, batch.tolist()) == (np.int64, [tokens])
        assert source[0]["tokens"].dtype == np.int64


def test_a_batch_goes_into_an_embedding_and_a_loss(tmp_path):
    torch = pytest.importorskip("torch")
    source = fio.Tokens(write_flat(tmp_path / "a.bin", TEXT, "int32"), 5, dtype=torch.int32)
    tokens = fio.Loader(source, 2, output="torch").peek()["tokens"]
    assert torch.nn.Embedding(50000, 3)(tokens).shape == (2, 5, 3)
    loss = torch.nn.functional.cross_entropy(torch.zeros(10, 50000), tokens.view(-1))
    assert loss.item() == pytest.approx(np.log(50000))


def test_files_of_every_format_and_width_go_together(tmp_path):
    runs = [text(30 + n, n, 50000 if n % 2 else 200000) for n in range(6)]
    files = [
        write_llm_c(tmp_path / "llama.bin", runs[0], "uint32"),
        write_llm_c(tmp_path / "gpt2.bin", runs[1]),
        write_npy(tmp_path / "wide.npy", runs[2], ">i8"),
        write_npy(tmp_path / "narrow.npy", runs[3]),
        write_megatron(tmp_path / "m32.bin", [[runs[4]]], "int32"),
        write_megatron(tmp_path / "m16.bin", [[runs[5]]], multimodal=True),
    ]
    assert served(fio.Tokens(files, 8, stride=5), shuffle=True) == windows_of(runs, 8, 5)


def test_contents_decide_the_format_and_not_the_name(tmp_path):
    headerless = write_flat(tmp_path / "part-0.npy", TEXT, "uint32")
    renamed = write_npy(tmp_path / "a.npy", TEXT, "uint32").rename(tmp_path / "a.bin")
    source = fio.Tokens([headerless, renamed], 10, dtype="uint32")
    assert served(source) == windows_of([TEXT, TEXT], 10)


def test_a_long_npy_header_is_passed_over(tmp_path):
    header = b"{'descr': '<u2', 'fortran_order': False, 'shape': (100,)}".ljust(8179) + b"\n"
    start = b"\x93NUMPY\2\0" + len(header).to_bytes(4, "little") + header
    (tmp_path / "a.npy").write_bytes(start + np.array(TEXT, "<u2").tobytes())
    assert served(fio.Tokens(tmp_path / "a.npy", 50)) == windows_of([TEXT], 50)


@pytest.mark.parametrize(("length", "stride"), [(10, None), (4, 3), (3, 10**30)])
def test_no_window_spans_two_rows_of_an_array(tmp_path, length, stride):
    rows = windows_of([TEXT], 10)
    source = fio.Tokens(write_npy(tmp_path / "a.npy", rows), length, stride=stride)
    assert served(source) == windows_of(rows, length, stride)


@pytest.mark.parametrize(
    "names",
    [
        "",
        "*",
        "*.bin",
        "*.idx",
        "v1.{1..2}",
        "v1.{1,2}.bin",
        ["v1.1", "v1.2.idx"],
        ["v1.1.bin", "v1.2"],
        ["v1.1.bin", "v1.1.idx", "v1.2.bin", "v1.2.idx"],
    ],
)
def test_megatrons_pairs_can_be_named_in_any_way(tmp_path, monkeypatch, names):
    runs = [text(20, 9), text(30, 10)]
    for number, run in enumerate(runs, 1):
        write_megatron(tmp_path / f"v1.{number}.bin", [[run]])
    monkeypatch.chdir(tmp_path)
    source = fio.Tokens(names or tmp_path, 10)
    assert list(source.fields) == FIELDS
    assert served(source) == windows_of(runs, 10)


def test_a_window_is_named_by_its_file_and_first_token(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        write_npy(tmp_path / folder / "x.npy", TEXT)
    source = fio.Tokens(tmp_path / "*" / "x.npy", 50, stride=40)
    assert source.column("__name__").tolist() == [
        f"{folder}/x.npy@{first}" for folder in "ab" for first in (0, 40)
    ]


@pytest.fixture
def corpus(tmp_path):
    """Two pairs of Megatron's, and what their windows of 33 tokens, one every 32, hold."""
    sizes = np.random.default_rng(0).integers(0, 90, (2, 400)).tolist()
    files = [[[*text(size, n), 0] for n, size in enumerate(own)] for own in sizes]
    (root := tmp_path / "corpus").mkdir()
    for number, documents in enumerate(files):
        write_megatron(root / f"{number}.bin", [[tokens] for tokens in documents])
    return root, expected(files, 33, 32)


@pytest.mark.parametrize("eos", [None, 0])
@pytest.mark.parametrize(
    "options",
    [
        {"cache": "memory"},
        {"read_ahead": 1 << 20},
        {"read_ahead": 1 << 12, "shuffle": "blocks", "cache": "memory"},
        {"processes": 1, "cache": "memory", "batch_size": 100},
    ],
    ids=str,
)
def test_every_way_of_reading_gives_the_same(corpus, eos, options):
    root, wanted = corpus
    with fio.Tokens(root, 33, stride=32, eos=eos) as source:
        assert delivered(source, FIELDS, **{"shuffle": True, **options}) == wanted


def test_a_batch_of_many_megabytes_is_right(tmp_path):
    tokens = np.random.default_rng(0).integers(50000, size=1 << 22)
    source = fio.Tokens(write_npy(tmp_path / "a.npy", tokens), 1 << 16)
    for batch in fio.Loader(source, 20, fields=["tokens", "__index__"], shuffle=True):
        assert np.array_equal(batch["tokens"], tokens.reshape(64, -1)[batch["__index__"]])


def test_the_memory_cache_outlasts_the_contents_of_the_file(tmp_path):
    path = write_flat(tmp_path / "a.bin", TEXT)
    loader = fio.Loader(fio.Tokens(path, 7, stride=3, dtype="uint16"), 4, cache="memory")
    first = snapshot(loader)
    with path.open("r+b") as file:
        file.write(bytes(200))
    assert snapshot(loader) == first


@pytest.mark.parametrize("shuffle", [True, "blocks"])
def test_urls_give_the_same_and_take_the_same_state(corpus, remote, tmp_path, shuffle):
    root, wanted = corpus
    cache = {"disk_cache": tmp_path / "cache", "disk_cache_size": 1 << 28}
    url = f"{remote.put(root)}/{{0..1}}"
    with fio.Tokens(url, 33, stride=32, storage_options=remote.options, **cache) as source:
        assert delivered(source, FIELDS, shuffle=shuffle) == wanted
        local = fio.Loader(fio.Tokens(root, 33, stride=32), 5, shuffle=shuffle)
        next(batches := iter(local))
        with fio.Loader(source, 5, shuffle=shuffle) as resumed:
            resumed.load_state_dict(local.state_dict())
            assert snapshot(resumed.peek()) == snapshot(next(batches))


def test_a_worker_process_reads_an_index_at_a_url(corpus, web):
    root, wanted = corpus
    with fio.Tokens(f"{web.put(root)}/{{0,1}}.idx", 33, stride=32) as source:
        assert delivered(source, FIELDS, batch_size=200, processes=1) == wanted


def test_a_flat_file_at_a_url_is_read_in_few_requests(tmp_path, web):
    tokens = text(200_000)
    url = web.put(write_flat(tmp_path / "a.bin", tokens))
    with fio.Tokens(f"{url}?signature=1", 101, stride=100, dtype="uint16") as source:
        found = []
        requests, size = web.cost(lambda: found.extend(served(source, shuffle="blocks")))
    assert found == windows_of([tokens], 101, 100)
    assert requests < 20
    assert size < 1_000_000


def test_a_pack_has_every_field_and_takes_the_sources_state(corpus, tmp_path):
    root, wanted = corpus
    source = fio.Tokens(root, 33, stride=32)
    fio.pack(source, tmp_path / "a.fio")
    assert delivered(packed := fio.open(tmp_path / "a.fio"), FIELDS) == wanted
    loader, resumed = (
        fio.Loader(each, 5, fields="tokens", shuffle=True) for each in (source, packed)
    )
    next(batches := iter(loader))
    resumed.load_state_dict(loader.state_dict())
    assert snapshot(resumed) == snapshot(list(batches))


def test_a_pickle_gives_the_same_and_leaves_the_documents_behind(corpus):
    root, wanted = corpus
    source = fio.Tokens(root, 33, stride=32)
    fresh = pickle.dumps(source)
    delivered(source, FIELDS)
    assert len(pickle.dumps(source)) == len(fresh)
    assert delivered(pickle.loads(fresh), FIELDS) == wanted


def test_a_state_goes_on_with_moved_files_on_other_ranks(tmp_path):
    paths = [write_npy(tmp_path / f"{name}.npy", TEXT) for name in "ab"]
    options = {"fields": "__index__", "shuffle": True}
    loader = fio.Loader(fio.Tokens(paths[0], 4), 5, **options)
    seen = ids([next(iter(loader))])
    for rank in range(2):
        resumed = fio.Loader(fio.Tokens(paths[1], 4), 3, rank=rank, world_size=2, **options)
        resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
        seen += ids(resumed)
    assert sorted(seen) == list(range(25))


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ({"length": 999}, "length"),
        ({"stride": 999}, "stride"),
        ({"eos": 1}, "eos"),
        ({"files": ["b.npy", "a.npy"]}, "files"),
        ({"files": ["a.npy", "other_end.npy"]}, "files"),
    ],
)
def test_a_state_of_as_many_other_windows_is_refused(tmp_path, monkeypatch, change, key):
    monkeypatch.chdir(tmp_path)
    write_npy("a.npy", text(5000, 1))
    write_npy("b.npy", text(5000, 2))
    write_npy("other_end.npy", [*text(5000, 2)[:-1], 0])
    settings = {"files": ["a.npy", "b.npy"], "length": 1000, "stride": 1000, "eos": 0}
    first, second = fio.Tokens(**settings), fio.Tokens(**settings | change)
    assert len(first) == len(second)
    with pytest.raises(fio.UsageError, match=f"{key}: .* in the state"):
        fio.Loader(second, 2).load_state_dict(fio.Loader(first, 2).state_dict())


@pytest.mark.skipif(sys.platform == "win32", reason="files are not sparse there unless asked")
@pytest.mark.parametrize("shuffle", [True, "blocks"])
def test_billions_of_windows_take_no_memory(tmp_path, shuffle):
    count, path = 5_000_000_000, tmp_path / "a.bin"
    with path.open("wb") as file:
        file.seek(2 * count - 6)
        file.write(np.array([7, 8, 9], "<u2").tobytes())
    index = megatron_index([2_000_000_000, 2_000_000_000, 999_999_998, 2], range(5))
    path.with_suffix(".idx").write_bytes(index)
    tracemalloc.start()
    try:
        source = fio.Tokens(path, 4, stride=1)
        with fio.Loader(source, 8, fields=FIELDS, shuffle=shuffle) as loader:
            assert loader.peek()["positions"].tolist() == [[0, 1, 2, 3]] * 8
        assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()
    assert len(source) == count - 3
    last = {name: values.tolist() for name, values in source[-1].items()}
    assert last == {"tokens": [0, 7, 8, 9], "positions": [0, 1, 0, 1], "documents": [0, 0, 1, 1]}
