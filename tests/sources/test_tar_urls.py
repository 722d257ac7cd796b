"""Tars at URLs: with no index, with ours or with DALI's, they are the local tars."""

import gzip
import os
import random
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import numpy as np
import pytest

import pyfastio as fio
from tars import jpeg, member, tar_bytes, web_members, write_shards, write_tar

pytestmark = pytest.mark.usefixtures("user_cache")

PATTERN = "train-{000..002}.tar"


def bulky(number, size=40_000):
    return {
        f"{number:04}.bin": random.Random(number).randbytes(size),
        f"{number:04}.cls": b"%d" % number,
    }


def write_bulky(folder, each=16, size=40_000):
    """Shards that are much larger than their indexes and their two ends."""
    for shard in range(3):
        numbers = range(shard * each, (shard + 1) * each)
        members = [item for number in numbers for item in bulky(number, size).items()]
        write_tar(folder / f"train-{shard:03}.tar", members)
    return sum(path.stat().st_size for path in folder.glob("*.tar"))


def write_idx(path, version="v1.2"):
    """The index that DALI's wds2idx writes, by way of tarfile."""
    with tarfile.open(path) as tar:
        files = [info for info in tar if info.isreg() and os.path.basename(info.name)[0] != "."]

    def split(info):
        dot = info.name.index(".", info.name.rfind("/") + 1)
        return info.name[:dot], info.name[dot + 1 :]

    def words(info):
        named = [info.name] if version == "v1.2" else []
        return " ".join([split(info)[1], str(info.offset_data), str(info.size), *named])

    lines = [" ".join(map(words, group)) for _, group in groupby(files, lambda i: split(i)[0])]
    path.with_suffix(".idx").write_text("\n".join([f"{version} {len(lines)}", *lines, ""]))


def give_indexes(folder, kind):
    for number, path in enumerate(sorted(folder.glob("*.tar"))):
        own = ("ours", "v1.2", "v1.1")[number % 3] if kind == "mixed" else kind
        if own == "ours":
            fio.TarShards(path, layout="keys").close()
        elif own:
            write_idx(path, own)


def epoch(source, **options):
    options = {"shuffle": True, "seed": 3, "fields": [*source.fields, "__name__"], **options}
    with fio.Loader(source, 5, **options) as loader:
        return [
            {name: [np.asarray(row).tolist() for row in rows] for name, rows in batch.items()}
            for batch in loader
        ]


def at(remote, pattern=f"data/{PATTERN}", **options):
    return fio.TarShards(f"{remote.url}/{pattern}", storage_options=remote.options, **options)


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


def everywhere(on_the_web, on_s3):
    """A request to S3 costs more time, so it gets fewer of the cases."""
    cases = [("web", index) for index in on_the_web] + [("s3", index) for index in on_s3]
    return pytest.mark.parametrize(("remote", "index"), cases, indirect=["remote"])


@everywhere([None, "ours", "v1.2", "v1.1"], ["mixed"])
def test_batches_names_and_states_are_the_local_tars(remote, data, index):
    write_shards(data)
    give_indexes(data, index)
    remote.put(data)
    with at(remote) as far, fio.TarShards(data) as near:
        assert (far.fields, far[7]["cls"], far[7]["json"]) == (near.fields, 49, {"number": 7})
        assert list(far.column("__name__")) == [f"{number:04}" for number in range(12)]
        for options in ({}, {"shuffle": "blocks"}, {"cache": "memory"}, {"threads": 0}):
            assert epoch(far, **options) == epoch(near, **options)
        if index in (None, "ours"):
            assert fio.Loader(far, 4).state_dict() == fio.Loader(near, 4).state_dict()
        for first, second in ((far, near), (near, far)):
            with (
                fio.Loader(first, 4, shuffle=True) as one,
                fio.Loader(second, 4, shuffle=True) as two,
            ):
                next(batches := iter(one))
                two.load_state_dict(one.state_dict())
                assert [b["cls"].tolist() for b in two] == [b["cls"].tolist() for b in batches]


@pytest.mark.parametrize("index", ["ours", "v1.2"])
def test_a_state_of_other_tars_is_refused(web, tmp_path, index):
    for name, start in (("a", 0), ("b", 4)):
        write_tar(tmp_path / name / "0.tar", web_members(range(start, start + 4)))
        give_indexes(tmp_path / name, index)
        web.put(tmp_path / name)
    with at(web, "a/0.tar") as one, at(web, "b/0.tar") as other:
        state = fio.Loader(one, 2).state_dict()
        with pytest.raises(fio.UsageError, match="state"):
            fio.Loader(other, 2).load_state_dict(state)


def test_worker_processes_and_packs(web, data, tmp_path):
    write_shards(data)
    give_indexes(data, "mixed")
    web.put(data)
    with at(web) as far, fio.TarShards(data) as near:
        expected = epoch(near)
        assert epoch(far, processes=1) == expected
        fio.pack(far, tmp_path / "a.fio")
    with fio.open(tmp_path / "a.fio") as packed:
        assert epoch(packed) == expected


def test_folders_globs_braces_and_lists(s3, data):
    write_shards(data)
    give_indexes(data, "mixed")
    url = s3.put(data)
    listed = [f"{url}/train-{n:03}.tar" for n in range(3)]
    for pattern in (url, f"{url}/", f"{url}/*", f"{url}/train-00[0-2].tar", listed):
        with fio.TarShards(pattern, storage_options=s3.options) as source:
            assert source.column("cls").tolist() == list(range(0, 84, 7))


@everywhere([None, "ours", "v1.2", "v1.1"], [None, "ours"])
def test_what_opening_costs(remote, data, index):
    size = write_bulky(data)
    give_indexes(data, index)
    remote.put(data)
    requests, first = remote.cost(lambda: at(remote).close())
    assert (size < first < 1.2 * size) if index is None else (first < size / 10)
    again, second = remote.cost(lambda: at(remote).close())
    # This web server tells no version, so each tar is known by its two ends.
    each, ends = (3, 3 * 32768) if remote.url.startswith("http") else (1, 0)
    assert again <= 3 * each < requests <= 40
    assert second < ends + 10_000


def test_ranks_that_open_together_stream_each_tar_once(web, data):
    size = write_bulky(data)
    web.put(data)

    def rank(_):
        with at(web) as source:
            return len(source)

    with ThreadPoolExecutor(3) as ranks:
        assert list(ranks.map(rank, range(3))) == [48] * 3
    assert web.proxy.bytes_sent < 1.3 * size


def test_the_disk_cache_keeps_what_was_streamed(s3, data, tmp_path):
    size = write_bulky(data)
    s3.put(data)
    with at(s3, disk_cache=tmp_path / "cache", disk_cache_size=8 << 20) as source:
        assert s3.cost(lambda: epoch(source, fields=["bin"]))[1] < size / 100


@pytest.mark.parametrize("index", ["ours", "v1.2"])
def test_blocks_merge_the_members(web, data, index):
    size = write_bulky(data, each=400, size=3000)
    give_indexes(data, index)
    web.put(data)
    with at(web) as source, fio.Loader(source, 64, shuffle="blocks") as loader:
        requests, sent = web.cost(lambda: list(loader))
    assert requests < 60
    assert sent < 2.1 * size  # The next epoch is begun.


def test_a_signed_url_leaves_no_secret(web, data, user_cache):
    write_shards(data)
    url = f"{web.put(data)}/{PATTERN}?token=hush"
    with fio.TarShards(url) as source:
        assert source[11]["cls"] == 77
        assert "hush" not in repr(source) + str(fio.Loader(source, 2).state_dict())
    kept = list(user_cache.rglob("*.sidecar"))
    assert len(kept) == 3
    assert not any(b"hush" in path.read_bytes() for path in kept)


@everywhere([None, "ours", "v1.2"], ["ours"])
def test_a_tar_that_was_replaced_is_indexed_again(remote, data, index):
    write_shards(data)
    give_indexes(data, index)
    remote.put(data)
    at(remote).close()
    remote.upload("data/train-001.tar", tar_bytes(web_members(range(20, 29))))
    with at(remote) as source:
        assert source.column("cls").tolist()[4:-4] == list(range(140, 203, 7))


@everywhere(["ours", "v1.2"], ["ours"])
@pytest.mark.parametrize("harm", ["replaced", "cut", "missing"])
def test_a_tar_that_changes_once_it_is_open(remote, data, index, harm):
    paths = write_shards(data)
    give_indexes(data, index)
    remote.put(data)
    with at(remote) as source:
        if harm == "missing":
            remote.remove("data/train-001.tar")
        else:
            intact = paths[1].read_bytes()
            other = tar_bytes(web_members(range(20, 24))).ljust(len(intact), b"\0")
            remote.upload("data/train-001.tar", intact[:2000] if harm == "cut" else other)
        with pytest.raises(fio.DataError, match="train-001.tar"):
            source[6]


def test_a_tar_that_is_cut_or_missing_at_the_opening(web, data):
    paths = write_shards(data)
    give_indexes(data, "v1.2")
    web.put(data)
    web.upload("data/train-001.tar", paths[1].read_bytes()[:5000])
    with pytest.raises(fio.DataError, match="train-001.tar: it is cut short.*on_error='skip'"):
        at(web)
    web.remove("data/train-002.tar")
    with pytest.raises(fio.DataError, match="train-002.tar is missing"):
        at(web)


LINK = member("0002.cls", tarfile.LNKTYPE, linkname="0001.cls")
TEXTS = [(f"{number:04}.{end}", b"%d" % number) for number in range(6) for end in ("cls", "txt")]
STALE = {
    "appended": lambda tar: write_tar(tar, [*TEXTS, ("9.cls", b"9"), ("9.txt", b"9")]),
    "shortened": lambda tar: write_tar(tar, TEXTS[:-2]),
    "reversed": lambda tar: write_tar(tar, TEXTS[::-1]),
    "linked": lambda tar: write_idx(write_tar(tar, [*TEXTS[:4], (LINK, b""), *TEXTS[5:]])),
    "spaces": lambda tar: write_idx(write_tar(tar, [(f"a b {n}", v) for n, v in TEXTS])),
    "junk": lambda tar: tar.with_suffix(".idx").write_bytes(bytes(range(256))),
    "blank": lambda tar: tar.with_suffix(".idx").write_text("\n"),
    "a line less": lambda tar: (idx := tar.with_suffix(".idx")).write_text(
        "".join(
            line
            for line in idx.read_text().replace(" 6\n", " 5\n").splitlines(True)
            if "0003" not in line
        )
    ),
}


@pytest.mark.parametrize("fault", STALE)
def test_an_idx_file_that_does_not_fit_is_passed_over(web, data, fault):
    write_idx(tar := write_tar(data / "a.tar", TEXTS))
    STALE[fault](tar)
    web.put(data)
    with at(web, "data/a.tar") as far, fio.TarShards(tar) as near:
        assert epoch(far) == epoch(near)


@pytest.mark.parametrize("version", ["v1.1", "v1.2"])
def test_an_idx_file_that_is_wrong_only_in_the_middle_is_caught_there(web, data, version):
    write_idx(tar := write_tar(data / "a.tar", TEXTS), version)
    write_tar(tar, [*TEXTS[:4], TEXTS[5], TEXTS[4], *TEXTS[6:]])
    url = f"{web.put(data)}/a.tar"
    with fio.TarShards(url) as source:
        assert source[1] == {"cls": 1, "txt": "1"}
        with pytest.raises(fio.DataError, match=r"sample 2 .*a.tar.*\.idx file.*fio.index"):
            list(fio.Loader(source, 6))
    fio.index(url)
    with fio.TarShards(url) as source:
        assert source[2] == {"cls": 2, "txt": "2"}


@pytest.mark.parametrize("version", ["v1.1", "v1.2"])
@pytest.mark.parametrize("format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_class_folders_with_an_idx_file_keep_their_labels(web, data, version, format):
    long = "n" * 120
    members = {"./": None, "./dog/": None, "./dog/2.jpg": jpeg(2), f"./dog/{long}.jpg": jpeg(1)}
    members |= {"./bee/": None, "./cat/": None, "./cat/._3.jpg": b"?", "./cat/3.jpg": jpeg(3)}
    write_idx(tar := write_tar(data / "a.tar", members, format=format), version)
    web.put(data)
    with at(web, "data/a.tar") as far, fio.TarShards(tar) as near:
        assert far.classes == near.classes == ["bee", "cat", "dog"]
        assert epoch(far) == epoch(near)


def test_compressed_tars_are_refused_or_copied(web, data, tmp_path):
    paths = write_shards(data)
    url = web.put(data)
    web.upload("data/b.tar.gz", packed := gzip.compress(paths[1].read_bytes()))
    web.upload("data/c.tar", packed)
    urls = [f"{url}/train-000.tar", f"{url}/b.tar.gz"]
    with pytest.raises(fio.DataError, match="b.tar.gz is compressed with gzip.*fastio pack"):
        fio.TarShards(urls)
    with pytest.raises(fio.DataError, match="c.tar is compressed with gzip.*decompress it"):
        fio.TarShards(f"{url}/c.tar")
    with fio.TarShards(urls, decompress_to=tmp_path / "plain") as source:
        assert source.column("cls").tolist() == list(range(0, 56, 7))
    assert not os.listdir(tmp_path / "plain")
    assert fio.pack(urls[1], tmp_path / "b.fio").samples == 4


def test_an_uploaded_sidecar_that_is_damaged_is_passed_over(web, data):
    write_shards(data)
    give_indexes(data, "ours")
    first, second, third = sorted((data / ".fastio").iterdir())
    shutil.copy(first, second)
    third.write_bytes(third.read_bytes()[:-9])
    web.put(data)
    with at(web) as source:
        assert source.column("cls").tolist() == list(range(0, 84, 7))


def test_the_memory_cache_tells_tars_of_one_size_apart(web, data):
    for name in "ab":
        write_idx(write_tar(data / f"{name}.tar", {"0.txt": name.encode(), "0.cls": b"1"}))
    web.put(data)
    with at(web, "data/a.tar") as a, at(web, "data/b.tar") as b:
        with fio.Loader(a, 1, cache="memory") as one, fio.Loader(b, 1, cache="memory") as other:
            assert [loader.peek()["txt"][0] for loader in (one, other)] == ["a", "b"]


def test_members_that_span_many_requests_are_streamed_once(web, data, monkeypatch):
    monkeypatch.setattr("pyfastio._storage.streamed._PIECE", 1 << 16)
    sizes = [300_000, 1, 0, 1_500_000, 700_000, 1_200_000]
    members = {f"{n}.bin": random.Random(n).randbytes(size) for n, size in enumerate(sizes)}
    write_tar(data / "a.tar", members)
    web.put(data)
    with at(web, "data/a.tar") as source:
        assert web.proxy.bytes_sent < 1.05 * sum(sizes)
        assert [sample["bin"] for sample in source] == list(members.values())
