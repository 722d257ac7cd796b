"""fio.Repeated: repeated augmentation."""

import collections
import tracemalloc

import numpy as np
import pytest

import pyfastio as fio
from hugging import offline
from loading import Computed, snapshot
from ranked import Draw, counted, drawn, ids_of, job, real_ids, steps_of

MODES = ["partial", "drop", "pad", "uneven"]


def repeated(count, size, repeats=3, source=None, **options):
    options = {"shuffle": True, "threads": 0, "fields": ["__index__", "draw"], **options}
    way = fio.Repeated(size, repeats=repeats)
    source = counted(count) if source is None else source
    return lambda **more: fio.Loader(source, way, pipeline=[Draw(on="x")], **options, **more)


def assert_copies_stay_together(batches, repeats=3):
    """Each batch is a tiling of as few samples as will fill it, and they are in no other."""
    seen = set()
    for ids in filter(None, map(real_ids, batches)):
        distinct = -(-len(ids) // repeats)
        assert len(set(ids)) == distinct
        assert ids == (ids[:distinct] * repeats)[: len(ids)]
        assert seen.isdisjoint(ids)
        seen.update(ids)


def test_an_epoch_keeps_its_length_and_sees_a_new_third_of_the_samples():
    loader = repeated(600, 12)()
    epochs = [list(loader) for _ in range(30)]
    for batches in epochs:
        assert len(batches) == len(loader) == 50
        assert set(collections.Counter(ids_of([batches])).values()) == {3}
        assert len({draw for batch in batches for draw in batch["draw"]}) == 600
    first, second = (set(ids_of([batches])) for batches in epochs[:2])
    assert 40 < len(first & second) < 95
    assert len(set(ids_of(epochs))) == 600


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("world", [1, 2, 5])
@pytest.mark.parametrize(("size", "repeats"), [(12, 3), (8, 3), (5, 4), (4, 1)])
def test_copies_stay_in_one_batch(size, repeats, world, mode):
    count = 103
    ranks = [list(each) for each in job(repeated(count, size, repeats, last_batch=mode), world)]
    batches = [batch for rank in ranks for batch in rank]
    assert_copies_stay_together(batches, repeats)
    left_out = count % (size * world) if mode == "drop" else 0
    assert len(ids_of(ranks)) == count - left_out
    assert np.ptp(list(map(len, ranks))) <= (mode == "uneven")
    if mode in ("drop", "pad"):
        assert {len(batch["draw"]) for batch in batches} == {size}


def test_the_batches_do_not_depend_on_the_ranks():
    make = repeated(96, 8)
    alone, together = (steps_of(job(make, world))[0] for world in (1, 4))
    assert [snapshot(b) for step in alone for b in step] == [
        snapshot(b) for step in together for b in step
    ]


@pytest.mark.parametrize("mode", ["partial", "drop", "pad"])
@pytest.mark.parametrize("stop", [1, 3, 4])
def test_resuming_gives_the_same_batches(stop, mode):
    make = repeated(103, 8, last_batch=mode)
    whole = steps_of(job(make, 3))[0]
    before, state = steps_of(job(make, 3), stop)
    after = [] if state["between_epochs"] else steps_of(job(make, 3, state))[0]
    assert [drawn([step]) for step in before + after] == [drawn([step]) for step in whole]


@pytest.mark.parametrize(("world", "size"), [(1, 8), (5, 8), (2, 7), (3, 20)])
def test_resuming_on_other_ranks_or_with_another_size_completes_the_epoch(world, size):
    first, state = steps_of(job(repeated(203, 8), 3), 2)
    second, state = steps_of(job(repeated(203, size), world, state), 1)
    assert {len(batch["draw"]) for batch in second[0]} == {size}
    third, state = steps_of(job(repeated(203, size), 2, state))
    steps = first + second + third
    assert_copies_stay_together([batch for step in steps for batch in step])
    assert len(ids_of(steps)) == 203 and state["between_epochs"]


def test_a_state_of_other_batches_is_refused():
    _, state = steps_of([fio.Loader(counted(60), 6, shuffle=True)], 1)
    with pytest.raises(fio.UsageError, match="batched in another way"):
        repeated(60, 6)().load_state_dict(state)


@pytest.mark.parametrize("options", [{"threads": 2}, {"threads": None, "processes": 1}])
def test_workers_change_no_byte(options):
    with repeated(100, 8, **options)() as loader:
        assert list(map(snapshot, loader)) == list(map(snapshot, repeated(100, 8)()))


def test_other_orders_are_repeated_too():
    chosen = list(repeated(100, 6, indices=range(40, 70), shuffle="blocks")())
    assert_copies_stay_together(chosen)
    assert set(ids_of([chosen])) < set(range(40, 70))
    weighted = repeated(100, 6, shuffle=False, weights=np.arange(100) < 10)()
    assert set(ids_of([weighted])) <= set(range(10))
    mix = fio.Mix([counted(900), counted(900)], [3, 1], length=1200)
    mixed = list(repeated(0, 12, source=mix)())
    assert_copies_stay_together(mixed)
    assert 0.7 < np.mean(np.array(ids_of([mixed])) < 900) < 0.8


def test_all_copies_of_a_bad_sample_get_the_same_substitute():
    bad = real_ids(repeated(60, 9)().peek())[1]

    def sample(index):
        if index == bad:
            raise OSError("damaged")
        return {"x": index}

    source = Computed(60, sample)
    batch = next(iter(repeated(60, 9, source=source, on_error="replace")()))
    ids = batch["__index__"].reshape(3, 3)
    assert (ids == ids[0]).all() and bad not in ids


def test_a_huge_epoch_needs_little_memory():
    loader = repeated(14_000_000, 256)()
    tracemalloc.start()
    try:
        assert len(loader) == 54_688
        assert_copies_stay_together([next(iter(loader))])
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fio.Repeated(2), "3 repeats do not fit into a batch of 2"),
        (lambda: fio.Repeated(8, repeats=0), "repeats must be at least 1"),
        (lambda: fio.Repeated(8, repeats=2.5), "repeats must be an integer"),
        (repeated(30, 6, shuffle=False), "never serve the others; pass shuffle=True"),
        (repeated(30, 6, bucket_by="x"), "bucket_by needs a number"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(fio.UsageError, match=message):
        make()


def test_timms_own_sampler_works_in_a_batch_sampler():
    samplers = offline("timm.data.distributed_sampler")
    from torch.utils.data import BatchSampler

    def batches(rank):
        sampler = samplers.RepeatAugSampler(range(300), 2, rank)
        return BatchSampler(sampler, 16, drop_last=True)

    for rank in range(2):
        loader, theirs = (
            fio.Loader(counted(300), batches(rank), rank=rank, world_size=2),
            batches(rank),
        )
        for epoch in range(2):
            theirs.sampler.set_epoch(epoch)
            assert [batch["x"].tolist() for batch in loader] == list(theirs)
