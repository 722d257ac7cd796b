"""The members of a source that is made of sources share its storage layers."""

import os
import threading

import numpy as np
import pytest

import pyfastio as fio
from combining import class_source, row_packs
from layered import AwaitReadAhead, wipe
from loading import run_python, snapshot
from packs import put
from remembering import first_epoch, scanned_jpegs
from stored import Rows, check_epoch, flip_sample


def loader(source, **options):
    ragged = source.fields.keys() & {"image"}
    return fio.Loader(source, 3, shuffle=True, ragged=ragged, **options)


@pytest.fixture
def mixed(tmp_path):
    """The seeds keep other tests, which may run at the same time, from sharing memory caches."""
    sorts = ["pack", "folder", "set", "tar", "parquet", "recoded"]
    first = int.from_bytes(os.urandom(3))
    members = [
        class_source(s, tmp_path, "abc"[n % 2 :], seed=first + n) for n, s in enumerate(sorts)
    ]
    with fio.Concat([fio.Subset(members[0], [4, 1, 1]), fio.Concat(members[1:])]) as source:
        yield source


@pytest.mark.parametrize("processes", [0, 2])
def test_every_member_is_read_ahead(mixed, processes, tmp_path):
    expected = snapshot(loader(mixed, threads=0))
    options = {"read_ahead": 1 << 24, "processes": processes, "pipeline": [AwaitReadAhead()]}
    with loader(mixed, threads=int(processes > 0), **options) as ahead:
        batches = iter(ahead)
        first = [next(batches), next(batches)]
        wipe(tmp_path)
        assert snapshot([*first, *batches]) == expected


@pytest.mark.parametrize("options", [{}, {"processes": 2}, {"read_ahead": 5000}], ids=str)
def test_every_member_is_in_the_memory_cache(mixed, options, tmp_path):
    plain = loader(mixed, threads=0)
    expected = [snapshot(plain) for _ in range(3)]
    with loader(mixed, cache="memory", **options) as cached:
        assert [snapshot(cached), snapshot(cached)] == expected[:2]
        wipe(tmp_path)
        assert snapshot(cached) == expected[2]


def test_no_budget_changes_a_batch(mixed):
    for budget, world_size in [(1, 1), (700, 2), (3000, 1), (20_000, 3)]:
        options = {"rank": world_size - 1, "world_size": world_size, "last_batch": "pad"}
        plain = loader(mixed, threads=0, **options)
        with loader(mixed, read_ahead=budget, **options) as ahead:
            assert [snapshot(ahead), snapshot(ahead)] == [snapshot(plain), snapshot(plain)]


def test_python_datasets_alone_have_nothing_to_cache():
    with pytest.raises(fio.UsageError, match="is for stored bytes"):
        fio.Loader(fio.Concat([Rows(2), Rows(3)]), 2, cache="memory")


def unlike_packs(remote, tmp_path, counts, width):
    """Each has other options, so they cannot be read as one."""
    packs = row_packs(tmp_path, counts, width)
    headers = ({"headers": {"X-Member": str(n)}} for n in range(len(packs)))
    return [fio.open(remote.put(p), storage_options=h) for p, h in zip(packs, headers, strict=True)]


def test_members_share_one_budget_and_one_set_of_threads(web, tmp_path):
    both = fio.Concat(unlike_packs(web, tmp_path, [40] * 12, width=5000))
    before, budget = set(threading.enumerate()), 1 << 20
    options = {"read_ahead": budget, "threads": 0, "pipeline": [AwaitReadAhead()]}
    with loader(both, **options) as ahead:
        batches, first = iter(ahead), []
        _, sent = web.cost(lambda: first.append(next(batches)))
        assert budget // 2 < sent < budget * 1.3
        assert sorted(check_epoch([*first, *batches], Rows(0, 5000))) == list(range(480))
        started = [thread.name for thread in set(threading.enumerate()) - before]
    readers = [name for name in started if name.startswith("fastio-read")]
    assert 0 < len(readers) == len(set(readers)) <= 32


@pytest.mark.parametrize("options", [{}, {"processes": 2}, {"threads": 0}], ids=str)
def test_members_may_be_local_and_remote(remote, options, tmp_path):
    packs = row_packs(tmp_path, [30, 20, 25, 25], width=2000)
    both = fio.Concat([packs[0], remote.open(packs[1]), packs[2], remote.open(packs[3])])
    served = []
    with loader(both, **options) as mixed:
        _, sent = remote.cost(lambda: served.extend(check_epoch(mixed, Rows(0, 2000))))
    assert served == check_epoch(loader(fio.Concat(packs)), Rows(0, 2000))
    assert 45 * 8000 < sent < 3 * 45 * 8000 + (2 << 20) * bool(options)


def test_urls_are_opened_and_a_bad_one_is_named(web, tmp_path):
    packs = row_packs(tmp_path, [4, 4, 4])
    flip_sample(packs[2], Rows(0), 9)
    urls = list(map(web.put, packs))
    with fio.Concat([*urls, urls[0]]) as both:
        assert both.column("id").tolist() == [*range(12), *range(4)]
        with pytest.raises(fio.DataError, match=r"sample 1 of http\S*/rows-2\.fio, .*checksum"):
            list(loader(both))
    with pytest.raises(fio.DataError, match=r"missing\.fio"):
        fio.Concat([*urls, web.url_of("missing.fio")])


def test_a_later_run_finds_every_member_in_the_disk_cache(web, tmp_path):
    urls = list(map(web.put, row_packs(tmp_path, [20] * 6, width=5000)))
    cache = {"disk_cache": tmp_path / "cache", "disk_cache_size": 4 << 20}

    def epoch():
        with loader(fio.Concat([fio.open(url, **cache) for url in urls])) as cached:
            return web.cost(lambda: check_epoch(cached, Rows(0, 5000)))[1]

    assert epoch() > 120 * 20_000
    assert epoch() < 20_000


def test_packing_remote_members_takes_few_requests(web, tmp_path):
    both = fio.Concat(unlike_packs(web, tmp_path, [50] * 6, width=64))
    requests, _ = web.cost(lambda: fio.pack(both, tmp_path / "all.fio"))
    assert requests < 40
    assert check_epoch(fio.Loader(tmp_path / "all.fio", 50), Rows(0)) == list(range(300))


def test_every_members_checkpoints_are_loaded(tmp_path):
    for name, files in (("one", scanned_jpegs()[:3]), ("two", scanned_jpegs()[3:])):
        put(tmp_path / name, {f"a/{n}.jpg": data for n, data in enumerate(files)})
    both = fio.Concat([tmp_path / "one", tmp_path / "two"])
    expected, scans = first_epoch(both)
    assert scans == len(both)
    assert len(fio.index(both)) == 2
    assert first_epoch(both) == (expected, 0)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no limit of open files")
@pytest.mark.parametrize("processes", [0, 1])
def test_the_memory_cache_keeps_no_file_open_for_each_member(processes, tmp_path):
    for number in range(300):
        np.save(tmp_path / f"{number:03}.npy", np.full((2, 5), number))
    code = """
        import pathlib, resource, sys, pyfastio as fio
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        paths = sorted(pathlib.Path(sys.argv[1]).iterdir())
        source = fio.Concat([*paths, fio.open(paths[7])])
        expected = [[n] * 5 for n in [*range(300), 7] for _ in range(2)]
        with fio.Loader(source, 64, cache="memory", processes=int(sys.argv[2])) as loader:
            for _ in range(2):
                print([row for batch in loader for row in batch["data"].tolist()] == expected)
                for path in paths:
                    path.write_bytes(bytes(path.stat().st_size))
    """
    assert run_python(code, tmp_path, processes).split() == ["True", "True"]
