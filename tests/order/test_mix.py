"""The order of a Mix, as properties over sizes, weights, ranks and the point of resuming."""

import hashlib
import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyfastio as fio
from loading import Computed, snapshot
from ranked import Draw, counted, drawn, ids_of, job, steps_of, stored_state
from systems import SPARSENESS

pytestmark = pytest.mark.filterwarnings("ignore:.*is never served", "ignore:.*do not split among")
SHUFFLES = st.sampled_from([False, True, "blocks"])
OWN = ["__index__", "__source__"]


def mixed(sizes, weights, length=None, batch_size=1 << 20, **options):
    mix = fio.Mix([counted(size) for size in sizes], weights, length=length)
    return fio.Loader(mix, batch_size, **{"fields": OWN, "threads": 0, **options})


def epoch_of(loader):
    """The ids and the sources of the next pass."""
    batches = list(loader)
    return (np.concatenate([batch[name] for batch in batches]) for name in OWN)


def weights_for(count):
    weight = st.sampled_from([0, 1, 1, 2, 7]) | st.floats(0.01, 5)
    return st.lists(weight, min_size=count, max_size=count).filter(any)


@st.composite
def mixtures(draw):
    sizes = draw(st.lists(st.integers(1, 60), min_size=1, max_size=6))
    return sizes, draw(weights_for(len(sizes))), draw(st.none() | st.integers(1, 200))


def check_cycles(ids, sizes, in_order=False):
    """Each source's ids are whole permutations, one after another, and then part of one."""
    ids = np.array(ids)
    for first, size in zip(np.cumsum(sizes) - sizes, sizes, strict=True):
        own = ids[(ids >= first) & (ids < first + size)] - first
        for start in range(0, len(own), size):
            assert len(set(cycle := own[start : start + size])) == len(cycle)
        if in_order:
            assert own.tolist() == [place % size for place in range(len(own))]


@settings(max_examples=150 // SPARSENESS)
@given(mixtures(), SHUFFLES, st.integers(0, 9))
def test_shares_are_exact_and_even_and_nothing_repeats_early(mixture, shuffle, seed):
    sizes, weights, length = mixture
    loader, seen = mixed(*mixture, shuffle=shuffle, seed=seed), []
    shares = np.array(weights) / sum(weights)
    for _ in range(4):
        ids, sources = epoch_of(loader)
        assert len(ids) == (length or sum(sizes))
        assert sources.tolist() == np.repeat(range(len(sizes)), sizes)[ids].tolist()
        so_far = (sources[:, None] == np.arange(len(sizes))).cumsum(axis=0)
        errors = np.abs(so_far - np.arange(1, len(ids) + 1)[:, None] * shares)
        assert errors[-1].max() < 1 and errors.max() < 3
        seen += ids.tolist()
    check_cycles(seen, sizes, in_order=not shuffle)


@pytest.mark.parametrize("shuffle", [True, "blocks"])
def test_sources_too_large_to_sort_are_permuted_anew_in_each_cycle(shuffle):
    sizes = [1500, 5000, 9000]
    loader = mixed(sizes, [5, 2, 2], shuffle=shuffle)
    ids = np.concatenate([next(epoch_of(loader)) for _ in range(3)])
    check_cycles(ids, sizes)
    small = ids[ids < 1500]
    assert np.mean(small[:1500] == small[1500:3000]) < 0.01


def test_many_small_sources_do_not_come_in_a_lump():
    _, sources = epoch_of(mixed([50] * 200, [199] + [1] * 199, 3980, shuffle=True))
    assert np.abs((sources == 0).cumsum() - np.arange(1, 3981) / 2).max() <= 1


@pytest.mark.parametrize("shuffle", [False, True, "blocks"])
@pytest.mark.parametrize("world", [2, 4])
def test_every_rank_sees_every_source(shuffle, world):
    for rank in range(world):
        loader = mixed([400] * 4, [1] * 4, shuffle=shuffle, rank=rank, world_size=world)
        _, sources = epoch_of(loader)
        np.testing.assert_allclose(np.bincount(sources) / len(sources), 0.25, atol=0.07)


def test_under_blocks_each_rank_reads_long_runs_of_neighbours():
    for rank in range(4):
        loader = mixed([9001, 20_000, 7003], [2, 5, 1.3], shuffle="blocks", rank=rank, world_size=4)
        ids = np.unique(next(epoch_of(loader)))
        assert len(ids) / (np.diff(ids) > 1).sum() > 8


@settings(max_examples=120 // SPARSENESS)
@given(mixtures(), SHUFFLES, st.integers(1, 4), st.integers(1, 5), st.integers(0, 2), st.data())
def test_the_rest_is_the_same_on_any_number_of_ranks(mixture, shuffle, world, other, epoch, data):
    def make(**ranks):
        options = {"fields": [*OWN, "x", "draw"], "pipeline": [Draw()], "last_batch": "pad"}
        return mixed(*mixture, batch_size=7, shuffle=shuffle, **options, **ranks)

    def begun():
        loaders = job(make, world)
        for loader in loaders:
            loader.set_epoch(epoch)
        return loaders

    unbroken = begun()
    whole, following = steps_of(unbroken)[0], steps_of(unbroken)[0]
    cut = data.draw(st.integers(0, len(whole) - 1))
    state = steps_of(begun(), cut)[1]
    resumed = job(make, world, state)
    assert snapshot(steps_of(resumed)[0]) == snapshot(whole[cut:])
    assert snapshot(steps_of(resumed)[0]) == snapshot(following)
    elsewhere = job(make, other, state)
    rest = steps_of(elsewhere)[0]
    assert sorted(ids_of(rest)) == sorted(ids_of(whole[cut:]))
    if cut or shuffle != "blocks":  # Under "blocks", an epoch that has yet to begin is dealt anew.
        assert drawn(rest) == drawn(whole[cut:])
    assert sorted(ids_of(steps_of(elsewhere)[0])) == sorted(ids_of(following))


def ways(sizes):
    lengths = 1 + np.arange(sum(sizes)) * 7 % 10
    return [
        {"batch_size": 5},
        {"batch_size": 3, "bucket_by": lengths, "bucket_steps": 2},
        {"batch_size": fio.Budget(20, by=lengths)},
        {"batch_size": fio.Grouped(4, by="__source__")},
    ]


@settings(max_examples=200 // SPARSENESS)
@given(mixtures(), SHUFFLES, st.integers(0, 3), st.data())
def test_with_other_weights_each_source_goes_on_where_it_was(mixture, shuffle, way, data):
    sizes, weights, length = mixture
    seen, state = [], None
    for last in (False, False, False, True):

        def make(weights=weights, **ranks):
            options = ways(sizes)[way] | {"shuffle": shuffle, "last_batch": "pad"}
            return mixed(sizes, weights, length, **options, **ranks)

        loaders = job(make, data.draw(st.integers(1, 3)), state)
        steps, state = steps_of(loaders, None if last else data.draw(st.integers(0, 12)))
        seen += ids_of(steps)
        weights = data.draw(st.just(weights) | weights_for(len(sizes)))
    assert len(seen) % (length or sum(sizes)) == 0
    # What was served is the start of each source's series, which no weights change.
    sources = np.repeat(range(len(sizes)), sizes)
    for source in set(sources[seen]):
        own = [index for index in seen if sources[index] == source]
        alone = mixed(sizes, np.eye(len(sizes))[source], len(own), shuffle=shuffle)
        assert sorted(own) == sorted(next(epoch_of(alone)).tolist())


@pytest.mark.parametrize("way", range(4))
def test_other_weights_take_effect_at_once_and_stay(way):
    sizes = [700, 700]
    first, second = (
        mixed(sizes, w, 4000, shuffle=True, **ways(sizes)[way]) for w in ([1, 1], [9, 1])
    )
    steps, state = steps_of([first], 50)
    second.load_state_dict(state)
    _, rest = epoch_of(second)
    assert len(rest) == 4000 - len(ids_of(steps))
    assert abs(np.mean(rest == 0) - 0.9) < [0.0003, 0.005, 0.02, 0.005][way]
    assert np.bincount(list(epoch_of(second))[1]).tolist() == [3600, 400]


def test_under_a_budget_a_source_of_short_samples_is_spread_too():
    rng = np.random.default_rng(0)
    lengths = np.concatenate([rng.lognormal(6.5, 0.6, 45_000), rng.lognormal(3.7, 0.6, 5000)])
    way = fio.Budget(16_384, by=lengths.clip(5, 4096))
    batches = list(mixed([45_000, 5000], [9, 1], batch_size=way, shuffle=True))
    short = np.cumsum([batch["__source__"].sum() for batch in batches]) / 5000
    assert np.abs(short - np.linspace(0, 1, len(batches))).max() < 0.05
    assert lengths.clip(5, 4096).sum() / len(batches) > 0.85 * 16_384


def test_a_budget_may_follow_a_fixed_size_with_other_weights_under_blocks():
    sizes, options = [90, 70], {"shuffle": "blocks", "last_batch": "pad"}
    fixed = job(lambda **ranks: mixed(sizes, [1, 1], batch_size=5, **options, **ranks), 8)
    between = steps_of(fixed)[1]

    def budgeted(state):
        return job(lambda **ranks: mixed(sizes, [1, 3], **ways(sizes)[2], **options), 1, state)

    whole = steps_of(budgeted(between))[0]
    for cut in range(1, len(whole), 5):
        rest = steps_of(budgeted(steps_of(budgeted(between), cut)[1]))[0]
        assert snapshot(rest) == snapshot(whole[cut:])


def test_a_source_of_no_weight_is_neither_measured_against_a_budget_nor_a_substitute():
    def sample(index):
        if index == 2:
            raise fio.DataError("it is damaged")
        return {"x": index}

    mix = fio.Mix([counted(3), Computed(4, sample)], [0, 1], length=4)
    way = fio.Budget(10, by=[1, 1, 99, 6, 7, 8, 9])
    batches = fio.Loader(mix, way, fields="__source__", on_error="replace")
    assert [batch["__source__"].tolist() for batch in batches] == [[1]] * 4


def test_an_epoch_too_long_to_plan_is_refused():
    with pytest.raises(fio.UsageError, match="make epochs shorter"):
        iter(mixed([3, 4], [1, 1], 10**14, fio.Grouped(4, by="__source__")))


def test_a_state_is_small_and_needs_no_memory_for_each_sample():
    sources = [counted(size) for size in (7 * 10**11, 3 * 10**11, 5)]
    tracemalloc.start()
    mix = fio.Mix(sources, [5, 3, 2], length=10**14)
    loader = fio.Loader(mix, 1000, shuffle=True, fields=OWN, threads=0)
    loader.load_state_dict(loader.state_dict() | {"position": 10**14 - 1000})
    batch = loader.peek()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 << 20 and len(str(loader.state_dict())) < 1000
    assert np.abs(np.bincount(batch["__source__"]) - [500, 300, 200]).max() <= 1
    assert len(set(batch["__index__"][batch["__source__"] < 2])) == (batch["__source__"] < 2).sum()


@pytest.mark.parametrize("workers", [{"threads": 3}, {"processes": 2}])
def test_workers_do_not_change_the_order(tmp_path, workers):
    paths = [tmp_path / f"{number}.fio" for number in range(3)]
    for number, path in enumerate(paths):
        fio.pack([{"x": np.full(3, number * 1000 + i)} for i in range(100 + number)], path)

    def passes(**options):
        options |= {"shuffle": True, "fields": ["x", *OWN], "read_ahead": 1 << 20}
        with fio.Loader(fio.Mix(paths, [1, 2, 3]), 8, **options) as before:
            state = steps_of([before], 5)[1]
        with fio.Loader(fio.Mix(paths, [3, 0, 1]), 8, **options) as loader:
            loader.load_state_dict(state)
            return [list(loader), list(loader)]

    expected = passes(threads=0)
    assert snapshot(passes(**workers)) == snapshot(expected)
    assert all((batch["x"][:, 0] // 1000 == batch["__source__"]).all() for batch in expected[0])


def digest_of(loader):
    ids = np.concatenate([next(epoch_of(loader)) for _ in range(2)])
    return hashlib.sha256(ids.astype("<i8").tobytes()).hexdigest()[:12]


def test_the_order_is_pinned():
    small = [4, 6, 3], [3, 2, 1]
    assert next(epoch_of(mixed(*small))).tolist() == [0, 4, 1, 10, 2, 3, 5, 11, 0, 1, 6, 2, 7]
    assert next(epoch_of(mixed(*small, shuffle=True, seed=5))).tolist() == [
        0,
        10,
        1,
        8,
        3,
        2,
        6,
        0,
        4,
        2,
        11,
        1,
        7,
    ]
    large = [300, 2000, 70_000], [1, 2.5, 4], 9000
    assert digest_of(mixed(*large, shuffle=True, seed=5)) == "0a0d17986ed0"
    assert digest_of(mixed(*large, shuffle="blocks", seed=5)) == "6a024b0f869f"
    assert (
        digest_of(mixed(*large, shuffle="blocks", seed=5, rank=1, world_size=3)) == "de5255ed8ad4"
    )


def test_a_stored_state_goes_on_with_other_weights():
    loader = mixed([4, 6, 3], [0, 1, 1], shuffle=True, seed=5)
    loader.load_state_dict(stored_state("mix"))
    assert next(epoch_of(loader)).tolist() == [5, 12, 9, 4, 10, 6, 11, 12, 8]


@pytest.mark.parametrize(
    ("weights", "length", "message"),
    [
        ([1], None, "one weight for each of its 2 sources"),
        ({0: 1, 1: 2}, None, "one weight for each"),
        (["1", "2"], None, "one weight for each"),
        (None, None, "one weight for each"),
        ([1, -1], None, "not negative"),
        ([0, 0], None, "not all zero"),
        ([1, np.nan], None, "finite"),
        ([1, 1], 0, "length must be at least 1"),
        ([1, 1], 1e6, "length must be an integer"),
        ([1, 1], 1 << 60, "may be at most"),
    ],
)
def test_bad_arguments(weights, length, message):
    with pytest.raises(fio.UsageError, match=message):
        fio.Mix([counted(3), counted(4)], weights, length=length)


def test_a_source_that_would_never_be_served_is_warned_of():
    with pytest.warns(UserWarning, match="never served: its weight of 0.001"):
        fio.Mix([counted(3), counted(4)], [1, 0.001])
    with warnings.catch_warnings(action="error"):
        fio.Mix([counted(3), counted(4)], [1, 0])


def test_what_would_pass_over_the_weights_is_refused(tmp_path):
    mix = fio.Mix([counted(3), counted(4)], [1, 1])
    for options in ({"indices": [1]}, {"weights": np.ones(7)}):
        with pytest.raises(fio.UsageError, match="mix a fio.Subset"):
            fio.Loader(mix, 2, **options)
    with pytest.raises(fio.UsageError, match="give it a fio.Concat"):
        fio.Loader(mix, [[0, 1]])
    for use in (lambda: fio.pack(mix, tmp_path / "a.fio"), lambda: fio.Mix([mix], [1])):
        with pytest.raises(fio.UsageError, match="only a Loader follows"):
            use()
    with pytest.raises(fio.UsageError, match="fields names '__source__'"):
        fio.Loader(counted(3), 2, fields="__source__")


def test_a_state_of_another_mixture_is_refused():
    state = steps_of([mixed([5, 9], [1, 1], batch_size=2)], 2)[1]
    joined = fio.Loader(fio.Concat([counted(5), counted(9)]), 2)
    for loader in (mixed([9, 5], [1, 1]), mixed([5, 9], [1, 1], 15), joined):
        with pytest.raises(fio.UsageError, match="another dataset or order"):
            loader.load_state_dict(state)
    with pytest.raises(fio.UsageError, match="another dataset or order"):
        mixed([5, 9], [1, 1]).load_state_dict(joined.state_dict())


@pytest.mark.parametrize(
    "damage",
    [
        {"phases": []},
        {"phases": [[0, [0], [14]]]},
        {"phases": [[0, [0, -1], [7, 7]]]},
        {"phases": [[0, [0, 0], [7, 8]]]},
        {"phases": [[2, [0, 0], [6, 6]]]},
        {"phases": None},
        {"shares": [7.0, 7]},
        {"ranks": 0},
    ],
)
def test_a_damaged_state_is_refused(damage):
    loader = mixed([5, 9], [1, 1], batch_size=2)
    state = steps_of([loader], 2)[1]
    with pytest.raises(fio.UsageError, match="the state is damaged"):
        loader.load_state_dict(state | {"mix": state["mix"] | damage})
    assert loader.state_dict() == state


def test_a_mixture_of_tokens_has_documents_if_all_its_sources_do(tmp_path):
    for number in (1, 2):
        np.tile([number, number, 0], 40).astype("uint16").tofile(tmp_path / f"{number}.bin")

    def mixture(*ends):
        paths = zip(sorted(tmp_path.iterdir()), ends, strict=True)
        return fio.Mix(
            [fio.Tokens(path, 6, dtype="uint16", eos=eos) for path, eos in paths], [1, 3]
        )

    assert list(fio.Loader(mixture(0, 0), 8).peek()) == ["tokens"]
    batch = fio.Loader(mixture(0, 0), 8, fields=["tokens", "positions", "__source__"]).peek()
    assert (batch["tokens"][:, 0] == batch["__source__"] + 1).all()
    assert (batch["positions"] == [0, 1, 2, 0, 1, 2]).all()
    for ends in ((0, None), (None, 0)):
        assert list(mixture(*ends).fields) == list(mixture(*ends)[0]) == ["tokens"]
        assert len(list(fio.Loader(mixture(*ends), 8))) == 5


def test_weights_cannot_be_assigned_or_given_in_pairs():
    with pytest.raises(fio.UsageError, match="make a new Mix"):
        fio.Mix([counted(3), counted(4)], [1, 1]).weights = [0, 1]
    with pytest.raises(fio.UsageError, match="weights as a second list"):
        fio.Mix([(fio.open(counted(3)), 1), (fio.open(counted(4)), 0.5)], [1, 1])
