"""Damaged, changing and numerous tars, and their cached index: the right data or a DataError."""

import hashlib
import os
import pickle
import random
import shutil
import sys
import tarfile
import tracemalloc
import warnings

import pytest

import pyfastio as fio
from packs import fastio
from places import GOLDEN
from pyfastio._sources.tar import index as tar_index
from pyfastio._system.platform import cache_folder
from sidecars import sealed_sidecar, sidecar_parts
from spec_reader import xxh3
from tars import member, tar_bytes, web_members, write_shards, write_tar

pytestmark = pytest.mark.usefixtures("user_cache")

TEXTS = {f"{'long/' * 30 * (n % 2)}{n}.txt": b"text %d" % n * (1 + 40 * n) for n in range(4)}


@pytest.fixture
def scans(monkeypatch):
    """The tars that were read through."""
    scanned, scan = [], tar_index.scan
    monkeypatch.setattr(tar_index, "scan", lambda *given: scanned.append(given[1]) or scan(*given))
    return scanned


def texts(path):
    return [sample["txt"].encode() for sample in fio.open(path)]


def resealed(data, offset, start, field):
    """With `field` written into the header at `offset`, whose checksum is then made right."""
    header = bytearray(data[offset : offset + 512])
    header[start : start + len(field)] = field
    header[148:156] = b" " * 8
    header[148:156] = b"%06o\0 " % sum(header)
    return data[:offset] + bytes(header) + data[offset + 512 :]


def test_the_index_is_built_once_and_again_when_it_is_stale(tmp_path, scans):
    paths = write_shards(tmp_path)
    assert len(fio.open(tmp_path)) == len(fio.open(tmp_path / "*")) == 12
    assert sorted(scans) == list(map(str, paths))
    about = paths[1].stat()
    write_tar(paths[1], web_members(range(4, 8)) | {"0004.cls": b"99"})
    os.utime(paths[1], ns=(about.st_atime_ns, about.st_mtime_ns))
    assert paths[1].stat().st_size == about.st_size
    assert fio.open(tmp_path)[4]["cls"] == 99
    assert scans[3:] == [str(paths[1])]


def test_a_change_in_the_middle_is_seen_by_its_date_or_else_by_its_checksum(tmp_path):
    def write(middle, date):
        members = {"0.txt": b"a" * 40_000, "1.txt": middle, "2.txt": b"c" * 40_000}
        os.utime(write_tar(tmp_path / "a.tar", members), (date, date))
        return tmp_path / "a.tar"

    assert texts(write(b"first", 10**9))[1] == b"first"
    assert texts(write(b"other", 10**9 + 4))[1] == b"other"
    with pytest.raises(fio.DataError, match=r"1.txt.*replaced or damaged.*delete .*a.tar.*sidecar"):
        texts(write(b"third", 10**9 + 4))
    assert "1 bad of 3" in fastio("verify", tmp_path / "a.tar").out


def test_the_index_goes_elsewhere_if_it_must(tmp_path, user_cache, scans, monkeypatch):
    # A file in the folder's place stops even root, whom permissions do not.
    path = write_tar(tmp_path / "a.tar", TEXTS)
    (tmp_path / ".fastio").touch()
    assert texts(path) == texts(path) == list(TEXTS.values())
    assert len(scans) == len(list(user_cache.rglob("*.sidecar"))) == 1
    monkeypatch.setenv("FASTIO_TAR_INDEX_DIR", str(tmp_path / "chosen"))
    assert texts(path) == texts(path)
    assert (len(scans), len(os.listdir(tmp_path / "chosen"))) == (2, 1)
    monkeypatch.setenv("FASTIO_TAR_INDEX_DIR", str(tmp_path / ".fastio"))
    with pytest.warns(UserWarning, match="cannot save the sidecar.*FASTIO_TAR_INDEX_DIR"):
        assert texts(path) == list(TEXTS.values())


INTACT = tar_bytes({"0.txt": b"a" * 600, "1.txt": b"b"}, tarfile.USTAR_FORMAT)
LONG_NAME = {"n" * 200 + ".txt": b"a"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a tar file: it has only 0 bytes"),
        (b"<html>" * 200, "not a tar file.*<html>"),
        (bytes(10240), "has no files"),
        (tar_bytes({"n01.tar": INTACT}), "holds only other tars"),
        (INTACT[:1000], "cut short, in its member '0.txt'"),
        (INTACT[:1536], "cut short or unfinished"),
        (INTACT[:1536] + b"?" + INTACT[1537:], "header at byte 1536 is damaged"),
        (INTACT[:1536] + bytes(512) + INTACT[2048:], "header at byte 1536 is blank"),
        (INTACT + b"junk" * 128, "header at byte 10240 is damaged"),
        (resealed(INTACT, 0, 124, b"\xff" * 12), "impossible size"),
        (resealed(INTACT, 0, 124, b"\x80" + b"\x7f" * 11), "cut short"),
        (resealed(INTACT, 0, 156, b"M"), "multi-volume"),
        (tar_bytes([(member("0.txt", pax_headers={"size": "-1"}), b"")]), "impossible size"),
        (b"\x28\xb5\x2f\xfd" + bytes(600), "zstd; decompress it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_tar_is_refused_with_its_cause(tmp_path, data, cause):
    (tmp_path / "a.tar").write_bytes(data)
    with pytest.raises(fio.DataError, match=f"a.tar.*{cause}"):
        fio.open(tmp_path / "a.tar")


def test_a_download_that_has_only_reserved_its_room(tmp_path):
    with open(tmp_path / "a.tar", "wb") as file:
        file.write(INTACT[:700])
        file.truncate(20 << 20)
    with pytest.raises(fio.DataError, match="only zeros after byte 1536"):
        fio.open(tmp_path / "a.tar")


@pytest.mark.parametrize("format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_huge_name_or_pax_header_is_refused_before_it_is_read(tmp_path, format):
    with open(tmp_path / "a.tar", "wb") as file:
        file.write(resealed(tar_bytes(LONG_NAME, format), 0, 124, b"%011o" % (30 << 20)))
        file.truncate(32 << 20)
    tracemalloc.start()
    try:
        with pytest.raises(fio.DataError, match="at byte 0 has .* bytes.* limit"):
            fio.open(tmp_path / "a.tar")
        assert tracemalloc.get_traced_memory()[1] < 16 << 20
    finally:
        tracemalloc.stop()


def test_sizes_in_base_256_or_pax_and_sparse_members(tmp_path):
    (tmp_path / "a.tar").write_bytes(resealed(INTACT, 0, 124, b"\x80" + (600).to_bytes(11, "big")))
    assert texts(tmp_path / "a.tar") == [b"a" * 600, b"b"]
    sized = tar_bytes([(member("0.txt", pax_headers={"size": "3"}), b"abc")])
    (tmp_path / "b.tar").write_bytes(resealed(sized, 1024, 124, b"0" * 11))
    assert texts(tmp_path / "b.tar") == [b"abc"]
    (tmp_path / "c.tar").write_bytes(resealed(INTACT, 0, 156, b"S"))
    source = fio.open(tmp_path / "c.tar")
    assert source[1]["txt"] == "b"
    with pytest.raises(fio.DataError, match="0.txt.*sparse"):
        source[0]


def flipped(data, places, rng):
    changed = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        changed[rng.choice(places)] ^= 1 << rng.randrange(8)
    return bytes(changed)


@pytest.mark.parametrize("format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_fuzzed_tars(tmp_path, format):
    """A tar has no checksum of its members, so the damage goes into everything else."""
    rng, intact, path = random.Random(format), tar_bytes(TEXTS, format), tmp_path / "a.tar"
    path.write_bytes(intact)
    with tarfile.open(path) as tar:
        spans = [(info.offset, info.offset_data) for info in tar]
    places = [place for start, end in spans for place in range(start, end)]
    headers = sorted({block for start, end in spans for block in (start, end - 512)})
    outcomes = set()
    for trial in range(240):
        if forged := trial % 3 == 2:
            start = rng.choice([0, 124, 130, 133, 156, 157, 257, 345, 482])
            field = bytes(rng.choices(b"01257LKxgS/.\0\x80\xff", k=rng.randint(1, 3)))
            data = resealed(intact, rng.choice(headers), start, field)
        else:
            data = (
                flipped(intact, places, rng) if trial % 3 else intact[: rng.randrange(len(intact))]
            )
        (path := tmp_path / f"{trial}.tar").write_bytes(data)
        try:
            with warnings.catch_warnings(action="ignore"):
                samples = list(fio.open(path))
        except fio.DataError:
            outcomes.add("refused")
            continue
        outcomes.add("read")
        values = [v.encode() if isinstance(v, str) else v for s in samples for v in s.values()]
        if forged:  # which makes it another tar
            assert all(value in data for value in values)
        else:  # a long name has no checksum either, and may come out as that of no sample
            named = [value for name, value in TEXTS.items() if name[100:].encode() in data]
            assert set(named) <= set(values) <= set(TEXTS.values())
            assert len(values) == 4 or trial % 3
    assert outcomes == {"refused", "read"}


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_fuzzed_index(tmp_path):
    path, rng = write_tar(tmp_path / "a.tar", TEXTS), random.Random(0)
    expected, index = texts(path), tmp_path / ".fastio" / "a.tar.members-v1.sidecar"
    intact = index.read_bytes()
    damaged = [pickle.dumps(Trap(str(tmp_path / "ran"))), b"", intact + b"more"]
    damaged += [flipped(intact, range(len(intact)), rng) for _ in range(40)]
    for data in damaged + [intact[: rng.randrange(len(intact))] for _ in range(10)]:
        index.write_bytes(data)
        assert texts(path) == expected
        assert index.read_bytes() == intact
    assert not (tmp_path / "ran").exists()
    refused, (header, body), size = 0, sidecar_parts(intact), 32 * len(TEXTS)
    for _ in range(150):  # Damage under a right checksum, as from a faulty writer.
        wrong = flipped(body, range(size), rng)
        header["arrays"][0][1][0]["checksum"] = f"{xxh3(wrong[:size], 0):016x}"
        index.write_bytes(sealed_sidecar(header, wrong))
        try:
            assert texts(path) == expected
        except fio.DataError:
            refused += 1
    assert 0 < refused < 150


RELEASED_INDEX = GOLDEN / "tar-index-v1" / "shard.tar.index"
RELEASED_TEXTS = [b"sample %d" % n for n in range(3)]


@pytest.fixture
def released_tar(tmp_path):
    """The tar that RELEASED_INDEX was made for."""
    os.utime(tar := shutil.copy(RELEASED_INDEX.with_suffix(""), tmp_path), (1_700_000_000,) * 2)
    return tar


@pytest.mark.parametrize("variable", [None, "FASTIO_TAR_INDEX_DIR", "FASTIO_SIDECAR_DIR"])
def test_the_releases_index_is_found_in_other_folders(
    released_tar, tmp_path, scans, monkeypatch, variable
):
    folder = os.path.join(os.path.expanduser(cache_folder()), "tar")
    if variable:
        monkeypatch.setenv(variable, folder := str(tmp_path / "chosen"))
    os.makedirs(folder)
    name = hashlib.sha256(os.fsencode(released_tar)).hexdigest()[:32] + ".index"
    shutil.copy(RELEASED_INDEX, os.path.join(folder, name))
    assert (texts(released_tar), scans) == (RELEASED_TEXTS, [])


def test_a_stale_or_damaged_index_of_the_release_is_passed_over_and_left_alone(
    released_tar, tmp_path, scans
):
    intact = RELEASED_INDEX.read_bytes()
    damaged = [b"", intact[:70], intact + b"more"]
    damaged += [flipped(intact, [place], random.Random(1)) for place in range(0, len(intact), 9)]
    for place in (0, 8, 16, 24, 32, 40, 71):  # The stamp, counts and an offset, checksummed anew.
        body = intact[:place] + bytes([intact[place] ^ 128]) + intact[place + 1 : -8]
        damaged.append(body + xxh3(body, 0).to_bytes(8, "little"))
    for count, data in enumerate(damaged, 1):
        (tmp_path / ".fastio").mkdir()
        (index := tmp_path / ".fastio" / "shard.tar.index").write_bytes(data)
        assert texts(released_tar) == texts(released_tar) == RELEASED_TEXTS
        assert (len(scans), index.read_bytes()) == (count, data)
        shutil.rmtree(tmp_path / ".fastio")


def truncate(path):
    os.truncate(path, 100)


def replace(path):
    members = {
        name.replace("001", "000"): data for name, data in web_members(range(12, 16)).items()
    }
    os.replace(write_tar(path.with_name("new"), members), path)


@pytest.mark.parametrize(
    ("harm", "cause"),
    [(truncate, "cut short"), (replace, "replaced or damaged"), (os.remove, "cannot open")],
)
def test_a_shard_that_changes_in_the_middle_of_an_epoch(tmp_path, harm, cause):
    paths = write_shards(tmp_path)
    batches = iter(fio.Loader(tmp_path, 2, threads=0))
    assert [next(batches)["cls"][0] for _ in range(3)] == [0, 14, 28]
    harm(paths[1])
    with pytest.raises(fio.DataError, match=f"sample 6 .*train-001.tar.*{cause}"):
        next(batches)
    assert next(batches)["cls"].tolist() == [56, 63]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such limit")
def test_thousands_of_shards_under_a_low_open_file_limit(tmp_path):
    import resource

    model = tar_bytes({"0.cls": b"here"}, tarfile.USTAR_FORMAT)[:2048]
    for number in range(2000):
        (tmp_path / f"{number}.tar").write_bytes(model.replace(b"here", b"%04d" % number))
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 32, before[1]))
    try:
        with fio.Loader(tmp_path / "{0..1999}.tar", 256, shuffle=True, threads=2) as loader:
            labels = [label for batch in loader for label in batch["cls"].tolist()]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)
    assert sorted(labels) == list(range(2000)) != labels
