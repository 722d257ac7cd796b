"""A state of a source that is made of sources fits the same samples, and no others."""

import json
import shutil

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from combining import class_source, row_packs
from loading import snapshot


def loader(source):
    pipeline = [T.RandomResizedCrop(8)] if "image" in fio.open(source).fields else []
    return fio.Loader(source, 2, shuffle=True, pipeline=pipeline)


def midway(source):
    """A state after one batch, and the rest of that epoch."""
    next(batches := iter(first := loader(source)))
    return json.loads(json.dumps(first.state_dict())), snapshot(list(batches))


def rest(source, state):
    (second := loader(source)).load_state_dict(state)
    return snapshot(second)


@pytest.mark.filterwarnings("error")
def test_members_may_be_packed_or_moved_between_runs(tmp_path, web):
    folders = [
        class_source("folder", tmp_path, names, seed=n) for n, names in enumerate(["ab", "bc"])
    ]
    packs = [tmp_path / f"{n}.fio" for n in range(2)]
    for folder, pack in zip(folders, packs, strict=True):
        fio.pack(folder, pack)
    moved = shutil.copytree(folders[1], tmp_path / "moved")
    ways = [folders, packs, [packs[0], moved], [web.put(packs[0]), folders[1]]]
    sources = [fio.Subset(fio.Concat(members), [9, 1, 4, 7, 7, 0]) for members in ways]
    fio.pack(sources[0], tmp_path / "whole.fio")
    sources.append(tmp_path / "whole.fio")
    for saved in sources:
        state, expected = midway(saved)
        assert [rest(source, state) for source in sources] == [expected] * len(sources)


@pytest.mark.parametrize("sort", ["folder", "pack", "set", "tar", "parquet"])
def test_other_members_or_ids_are_refused(sort, tmp_path):
    a, b, c = (class_source(sort, tmp_path, "xy", seed=seed) for seed in range(3))
    sources = [
        fio.Concat([a, b]),
        fio.Concat([b, a]),
        fio.Concat([a, c]),
        fio.Concat([a, a]),
        fio.Subset(fio.Concat([a, b]), [0, 2, 1, *range(3, 12)]),
        fio.Subset(fio.Concat([a, b]), [0, 1, 3, 2, *range(4, 12)]),
        fio.Subset(a, [0, 2, 1, 3, 4, 5]),
        fio.Subset(b, [0, 2, 1, 3, 4, 5]),
        a,
    ]
    for saved in sources:
        state, expected = midway(saved)
        assert rest(saved, state) == expected
        for other in sources:
            if other is not saved:
                with pytest.raises(fio.UsageError, match="from another dataset"):
                    rest(other, state)


def test_the_refusal_says_which_member_differs(tmp_path):
    a, b, c = row_packs(tmp_path, [4, 4, 4])
    with pytest.raises(fio.UsageError, match="source 1 contents") as refusal:
        rest(fio.Concat([a, c]), midway(fio.Concat([a, b]))[0])
    assert "source 0" not in str(refusal.value)


def test_it_does_not_matter_how_the_same_ids_are_given(tmp_path):
    (pack,) = row_packs(tmp_path, [12])
    state, expected = midway(fio.Subset(pack, range(0, 11, 3)))
    for ids in ([0, 3, 6, 9], range(0, 12, 3), np.arange(12) % 3 == 0):
        assert rest(fio.Subset(pack, ids), state) == expected


def test_a_state_takes_no_read(tmp_path):
    members = [
        class_source(sort, tmp_path, "ab", seed=n) for n, sort in enumerate(["folder", "pack"])
    ]
    expected = loader(fio.Concat(members)).state_dict()
    with fio.Concat(members) as both:
        unused = loader(both)
    shutil.rmtree(members[0])
    assert unused.state_dict() == expected


@pytest.mark.parametrize("sort", ["folder", "pack"])
def test_it_does_not_matter_how_often_a_member_was_opened(sort, tmp_path):
    path = class_source(sort, tmp_path, "ab")
    once, twice = fio.Concat([path, path]), fio.Concat([fio.open(path), fio.open(path)])
    for saved, other in [(once, twice), (twice, once)]:
        state, expected = midway(saved)
        assert rest(other, state) == expected
