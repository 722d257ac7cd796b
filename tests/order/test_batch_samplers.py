"""torch's batch samplers in place of a batch size, beside torch's own DataLoader."""

import itertools
import pickle
import warnings

import numpy as np
import pytest

import pyfastio as fio
from loading import Computed, snapshot
from ranked import Draw, counted, real_ids, steps_of, stored_state

torch = pytest.importorskip("torch")
data = torch.utils.data
COUNT = 37


def sampled(sampler, count=COUNT, **options):
    return fio.Loader(counted(count), sampler, **{"fields": "__index__", "threads": 2, **options})


def distributed(rank=1, world=3):
    return data.BatchSampler(data.DistributedSampler(range(COUNT), world, rank, seed=4), 4, False)


def by_torch(sampler, epoch):
    sampler.sampler.set_epoch(epoch)
    return [batch.tolist() for batch in data.DataLoader(range(COUNT), batch_sampler=sampler)]


def batches(loader):
    return list(map(real_ids, loader))


class Varied:
    """It has its own set_epoch, no length, and no attribute that shows its epoch."""

    def __init__(self, steps=None):
        self.steps, self.calls = steps, []

    def set_epoch(self, epoch):
        self.calls.append(epoch)

    def __iter__(self):
        for step in itertools.islice(itertools.count(), self.steps):
            yield [(step * 5 + row + self.calls[-1]) % COUNT for row in range(1 + step % 3)]


@pytest.mark.parametrize("workers", [{"threads": 0}, {"threads": 3}, {"processes": 2}])
def test_the_batches_are_torchs_and_are_not_sharded_again(tmp_path, workers):
    fio.pack(counted(COUNT), tmp_path / "a.fio")
    options = {"rank": 1, "world_size": 3, "read_ahead": 1 << 16, **workers}
    with fio.Loader(tmp_path / "a.fio", distributed(), **options) as loader:
        assert len(loader) == 4
        for epoch in range(3):
            assert [batch["x"].tolist() for batch in loader] == by_torch(distributed(), epoch)


def test_the_epoch_may_be_set_on_the_loader_or_on_the_sampler():
    loader = sampled(sampler := distributed())
    loader.set_epoch(7)
    assert batches(loader) == by_torch(distributed(), 7)
    sampler.sampler.set_epoch(3)
    assert batches(loader) == by_torch(distributed(), 3)
    assert batches(loader) == by_torch(distributed(), 4)
    loader = sampled(varied := Varied(3))
    loader.set_epoch(5)
    assert [batches(loader)[0], batches(loader)[0]] == [[5], [6]] and varied.calls == [5, 6]


def test_an_epoch_that_is_set_again_is_not_passed_over():
    loader = sampled(sampler := distributed())
    next(iter(loader))  # As one rank might, to log a batch.
    for epoch in (0, 1, 1):
        sampler.sampler.set_epoch(epoch)
        assert batches(loader) == by_torch(distributed(), epoch)
    loader.load_state_dict(steps_of([loader], 2)[1])
    sampler.sampler.set_epoch(3)
    assert batches(loader) == by_torch(distributed(), 3)
    sampler.sampler.set_epoch(9)
    loader.set_epoch(5)
    assert batches(loader) == by_torch(distributed(), 5)
    assert list(pickle.loads(pickle.dumps(sampler))) == by_torch(distributed(), 5)
    assert batches(sampled(sampler)) == by_torch(distributed(), 5)
    loader = sampled(varied := Varied(3))
    varied.set_epoch(7)
    assert [batches(loader)[0], batches(loader)[0]] == [[7], [8]]


def test_peeking_does_not_use_up_a_random_samplers_epoch():
    loader = sampled(data.BatchSampler(data.RandomSampler(range(COUNT)), 8, False))
    assert real_ids(loader.peek()) == real_ids(loader.peek()) == batches(loader)[0]


@pytest.mark.parametrize("given", [[[3, 1], [1]], np.array([[3, 1], [1, 0]]), torch.eye(2).long()])
def test_a_list_or_array_of_batches_will_do(given):
    assert batches(sampled(given)) == [[int(index) for index in batch] for batch in given]


def test_a_sampler_may_be_its_own_iterator():
    class Restarting(Varied):
        def __iter__(self):
            self.coming = super().__iter__()
            return self

        def __next__(self):
            return next(self.coming)

    loader = sampled(Restarting(2))
    assert [batches(loader), batches(loader)] == [[[0], [5, 6]], [[1], [6, 7]]]


def test_an_endless_sampler_is_drawn_from_in_parts_and_resumes_in_any():
    loader = sampled(Varied())
    with pytest.raises(TypeError):
        len(loader)
    (reference := Varied()).set_epoch(0)
    expected = list(itertools.islice(reference, 4200))
    assert batches(itertools.islice(loader, 4150)) == expected[:4150]
    (resumed := sampled(Varied())).load_state_dict(loader.state_dict())
    assert batches(itertools.islice(resumed, 50)) == expected[4150:]


@pytest.mark.parametrize("steps", [0, 4096, 4097])
def test_a_pass_ends_where_the_sampler_does(steps):
    loader = sampled([[step % COUNT] for step in range(steps)], threads=0)
    assert len(epoch := iter(loader)) == sum(1 for _ in epoch) == steps
    assert loader.state_dict()["epoch"] == 1


def test_a_slow_sampler_is_drawn_from_in_smaller_parts(monkeypatch):
    monkeypatch.setattr("pyfastio._loader.batching.sampled._SECONDS_AT_ONCE", -1)
    drawn, expected = [], [[step % COUNT, 1] for step in range(200)]

    class Watched(list):
        def __iter__(self):
            return (drawn.append(batch) or batch for batch in super().__iter__())

    epoch = iter(sampled(Watched(expected)))
    assert len(drawn) < 70 and batches(epoch) == expected


@pytest.mark.parametrize("count", [COUNT, 10_000])
def test_a_sampler_that_does_not_shard_is_warned_of(count):
    def begin(sampler):
        iter(sampled(data.BatchSampler(sampler, 1, False), count, rank=0, world_size=2))

    with pytest.warns(UserWarning, match="all 2 ranks may get the same"):
        begin(data.RandomSampler(range(count)))
    with warnings.catch_warnings(action="error"):
        begin(data.DistributedSampler(range(count), 2, 0))


def test_a_sampler_that_fails_once_loses_no_batch():
    class Failing(list):
        failed = False

        def __iter__(self):
            for step, batch in enumerate(super().__iter__()):
                if step == 4100 and not self.failed:
                    self.failed = True
                    raise KeyboardInterrupt
                yield batch

    expected = [[step % COUNT] for step in range(4110)]
    epoch = iter(sampled(Failing(expected), threads=0))
    first = []
    with pytest.raises(KeyboardInterrupt):
        first.extend(map(real_ids, epoch))
    assert first + batches(epoch) == expected


@pytest.mark.parametrize("cut", [1, 3, 4])
def test_resuming_gives_the_same_bytes_and_loads_no_skipped_sample(cut):
    def make():
        source = Computed(COUNT, lambda index: asked.append(index) or {"x": index})
        return fio.Loader(source, distributed(), pipeline=[Draw()], threads=0)

    asked = []
    unbroken, stopped, resumed = make(), make(), make()
    expected = [*unbroken, *unbroken][cut : 4 if cut < 4 else None]
    resumed.load_state_dict(steps_of([stopped], cut)[1])
    asked.clear()
    assert snapshot(list(resumed)) == snapshot(expected)
    assert asked == [x for batch in expected for x in batch["x"].tolist()]


def test_each_rank_has_its_own_draws_and_takes_the_first_ranks_state():
    def make(rank):
        options = {"fields": "draw", "pipeline": [Draw()], "rank": rank, "world_size": 3}
        return sampled(distributed(rank), **options)

    whole = [list(make(rank)) for rank in range(3)]
    draws = np.concatenate([batch["draw"] for each in whole for batch in each])
    assert len(set(draws)) == len(draws)
    (resumed := make(2)).load_state_dict(steps_of([make(0)], 2)[1])
    assert snapshot(list(resumed)) == snapshot(whole[2][2:])


def test_a_stored_state_goes_on():
    (loader := sampled([[5, 1], [2], [7, 7]])).load_state_dict(stored_state("sampler"))
    assert batches(loader) == [[2], [7, 7]]


def test_what_cannot_be_resumed_says_so():
    state = steps_of([sampled(distributed(), rank=1, world_size=3)], 2)[1]
    (loader := sampled(distributed(1, 2), rank=1, world_size=2)).load_state_dict(state)
    with pytest.raises(fio.UsageError, match=r"on 3 rank\(s\), and a batch sampler cannot"):
        iter(loader)
    with pytest.raises(fio.UsageError, match="batched in another way, by a batch sampler"):
        sampled(4).load_state_dict(state)
    loader = sampled(data.BatchSampler(data.RandomSampler(range(COUNT)), 12, False))
    loader.load_state_dict(steps_of([loader], 2)[1])
    with pytest.warns(UserWarning, match="repeats some samples and misses others"):
        assert len(list(loader)) == 2


def test_a_substitute_is_one_of_the_samplers_own():
    def sample(index):
        if index % 2:
            raise fio.DataError("it is damaged")
        return {"x": index}

    loader = fio.Loader(Computed(COUNT, sample), [[10, 12], [1, 4], [3]], on_error="replace")
    assert [batch["x"].tolist() for batch in loader] == [[10, 12], [4, 4], [10]]


@pytest.mark.parametrize(
    ("sampler", "options", "message"),
    [
        (data.SequentialSampler(range(9)), {}, "single ids in torch's BatchSampler"),
        ([[1], []], {}, "non-empty lists"),
        ([[0.5]], {}, "lists of sample ids"),
        ([[0, COUNT]], {}, "gave 37, but the ids are 0 to 36"),
        ([[-1]], {}, "gave -1"),
        (iter([[1]]), {}, "only one epoch"),
        ([[1]], {"shuffle": True}, "shuffle cannot go with one"),
        ([[1]], {"indices": [1]}, "indices cannot go with one"),
        ([[1]], {"last_batch": "drop"}, "last_batch cannot go with one"),
    ],
)
def test_bad_samplers(sampler, options, message):
    with pytest.raises(fio.UsageError, match=message):
        iter(sampled(sampler, **options))
