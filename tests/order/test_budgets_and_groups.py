"""Budget and Grouped, as properties over lengths, ranks and the point of resuming."""

import hashlib
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyfastio as fio
from layered import AwaitReadAhead, wipe
from loading import Computed, snapshot
from ranked import Draw, counted, drawn, ids_of, job, real_ids, steps_of, stored_state
from sharding import MODES
from systems import SPARSENESS

pytestmark = pytest.mark.filterwarnings("ignore:last_batch=.drop", "ignore:.*do not split among")
SHUFFLES = st.sampled_from([False, True, "blocks"])
VALUES = st.lists(st.integers(0, 12), min_size=1, max_size=90).map(np.array)


def batched(way, count, **options):
    return fio.Loader(counted(count), way, **{"fields": "__index__", "threads": 0, **options})


@st.composite
def ways(draw):
    """Each sample's length or group, a way of batching by those, and its rule for a batch."""
    values = draw(VALUES)
    if draw(st.booleans()):
        total = draw(st.integers(12, 70))
        return values, fio.Budget(total, by=values), lambda own: len(own) * own.max() <= total
    size, values = draw(st.integers(1, 7)), values % draw(st.integers(1, 13))
    return values, fio.Grouped(size, by=values), lambda own: len(own) <= size and np.ptp(own) == 0


@settings(max_examples=300 // SPARSENESS)
@given(ways(), SHUFFLES, st.integers(1, 5), st.sampled_from(MODES))
def test_each_sample_is_served_once_in_equally_many_steps(way, shuffle, world, mode):
    values, way, fits = way
    count, grouped = len(values), isinstance(way, fio.Grouped)
    loaders = job(lambda **r: batched(way, count, shuffle=shuffle, last_batch=mode, **r), world)
    batches = len(batched(way, count))
    if mode == "partial" and -(-batches // world) * world > count:
        with pytest.raises(fio.UsageError, match="'pad' or 'drop', or 'uneven'"):
            iter(loaders[0])
        return
    lengths = [len(loader) for loader in loaders]
    assert mode == "uneven" or len(set(lengths)) == 1
    for _ in range(2):
        by_rank = [list(loader) for loader in loaders]
        assert [len(each) for each in by_rank] == lengths
        assert all(fits(values[batch["__index__"]]) for each in by_rank for batch in each)
        served = sorted(ids_of(by_rank))
        if mode == "drop":
            assert len(set(served)) == len(served) and sum(lengths) % world == 0
            assert grouped or sum(lengths) > batches - world
        else:
            assert served == list(range(count))
        if grouped and mode in ("drop", "pad"):
            sizes = {len(batch["__index__"]) for each in by_rank for batch in each}
            assert sizes <= {way._size}
        if grouped and mode == "drop":
            assert sum(lengths) > (np.bincount(values) // way._size).sum() - world


@settings(max_examples=200 // SPARSENESS)
@given(
    ways(), SHUFFLES, st.integers(1, 6), st.integers(1, 6), st.sampled_from(MODES[:3]), st.data()
)
def test_the_rest_is_the_same_on_any_number_of_ranks(way, shuffle, world, other, mode, data):
    values, way, fits = way
    if mode == "partial" and -(-len(batched(way, len(values))) // world) * world > len(values):
        mode = "pad"

    def make(**ranks):
        options = {"fields": ["__index__", "x", "draw"], "pipeline": [Draw()], "last_batch": mode}
        return batched(way, len(values), shuffle=shuffle, **options, **ranks)

    unbroken = job(make, world)
    whole, following = steps_of(unbroken)[0], steps_of(unbroken)[0]
    if len(whole) < 2:
        return
    cut = data.draw(st.integers(1, len(whole) - 1) | st.just(len(whole) - 1))
    state = steps_of(job(make, world), cut)[1]
    resumed = job(make, world, state)
    assert snapshot(steps_of(resumed)[0]) == snapshot(whole[cut:])
    assert snapshot(steps_of(resumed)[0]) == snapshot(following)
    rest = steps_of(job(make, other, state))[0]
    assert all(fits(values[batch["__index__"]]) for step in rest for batch in step)
    if mode == "drop":
        assert not set(ids_of(rest)) & set(ids_of(whole[:cut]))
    else:
        assert drawn(rest) == drawn(whole[cut:])


@settings(max_examples=100 // SPARSENESS)
@given(VALUES, st.booleans(), st.data())
def test_a_run_can_go_on_with_another_total_or_size(values, budget, data):
    seen, state = [], None
    for last in (False, False, False, True):
        amount = data.draw(st.integers(12, 15) if budget else st.integers(1, 4))
        way = fio.Budget(amount, by=values) if budget else fio.Grouped(amount, by=values % 3)

        def make(way=way, **ranks):
            return batched(way, len(values), shuffle=True, last_batch="pad", **ranks)

        loaders = job(make, data.draw(st.integers(1, 3)), state)
        steps, state = steps_of(loaders, None if last else data.draw(st.integers(0, 6)))
        for ids in (batch["__index__"] for step in steps for batch in step):
            assert len(ids) * (values[ids].max() if budget else 1) <= amount
        seen += ids_of(steps)
    epochs = np.reshape(seen, (-1, len(values)))
    assert (np.sort(epochs, axis=1) == np.arange(len(values))).all()


RANDOM = np.random.default_rng(0)
SPREADS = {
    "speech": (np.clip(RANDOM.normal(12, 4, 20_000), 1, 30), 200),
    "few clips": (RANDOM.uniform(1, 30, 400), 200),
    "small batches": (RANDOM.uniform(1, 30, 20_000), 90),
    "sentences": (np.ceil(RANDOM.lognormal(3, 0.8, 20_000)), 4096),
    "documents": (np.minimum(np.ceil(RANDOM.lognormal(6, 1.3, 20_000)), 8192), 32_768),
    "equal": (np.full(5000, 0.1), 3),
}


@pytest.mark.parametrize("world", [1, 8])
@pytest.mark.parametrize("name", SPREADS)
def test_batches_are_on_average_85_percent_full_without_their_padding(name, world):
    lengths, total = SPREADS[name]
    way = fio.Budget(total, by=lengths)
    steps = len(batched(way, len(lengths), shuffle=True, rank=0, world_size=world))
    assert lengths.sum() / (steps * world * total) >= (0.85 if steps > 8 else 0.7)
    for batch in batched(way, len(lengths), shuffle=True, rank=0, world_size=world):
        assert len(ids := batch["__index__"]) * lengths[ids].max() <= total


def test_batches_differ_from_epoch_to_epoch_and_lengths_are_mixed_through_each():
    lengths, total = SPREADS["speech"]
    loader = batched(fio.Budget(total, by=lengths), len(lengths), shuffle=True)
    first, second = ([frozenset(real_ids(batch)) for batch in loader] for _ in range(2))
    assert len(set(first) & set(second)) < len(first) / 100
    means = [lengths[list(batch)].mean() for batch in first]
    assert abs(np.corrcoef(means, range(len(means)))[0, 1]) < 0.1


def test_short_samples_do_not_gather_at_the_end_of_the_epoch():
    lengths = np.random.default_rng(0).gamma(3, 2.5, 28_000).clip(0.5, 30)
    loader = batched(fio.Budget(600, by=lengths), len(lengths), shuffle=True)
    epochs = [lengths[ids_of([loader])] for _ in range(8)]
    fifths = np.reshape(epochs, (8, 5, -1)).mean(axis=(0, 2))
    np.testing.assert_allclose(fifths, lengths.mean(), rtol=0.07)


def sequences(count=120):
    return [
        {"tokens": np.full(1 + i * 7 % 23, i), "lang": "abc"[i % 3], "speaker": i % 5}
        for i in range(count)
    ]


@pytest.mark.parametrize("workers", [{"threads": 3}, {"processes": 2}])
@pytest.mark.parametrize("way", [fio.Budget(60, by="tokens"), fio.Grouped(4, by="lang")])
def test_workers_packing_and_read_ahead_change_nothing(tmp_path, way, workers):
    def passes(source, **options):
        options |= {"shuffle": True, "ragged": "tokens", "rank": 1, "world_size": 2}
        with fio.Loader(source, way, **options) as loader:
            peeked = loader.peek()
            return snapshot([peeked, list(loader), list(loader)])

    fio.pack(sequences(600), tmp_path / "a.fio")
    expected = passes(sequences(600), threads=0)
    assert expected[0] == expected[1][0]
    assert passes(tmp_path / "a.fio", **workers) == expected
    assert passes(tmp_path / "a.fio", read_ahead=1 << 16, **workers) == expected


@pytest.mark.parametrize("processes", [0, 2])
@pytest.mark.parametrize("way", [fio.Budget(60, by="tokens"), [[7, 3], [90], [1, 2, 3], [5], [64]]])
def test_batches_come_from_what_was_read_ahead(tmp_path, way, processes):
    fio.pack(sequences(), path := tmp_path / "a.fio")
    options = {"fields": "tokens", "ragged": "tokens", "rank": 1, "world_size": 2}
    expected = snapshot(fio.Loader(path, way, threads=0, **options))
    options |= {"read_ahead": 1 << 24, "processes": processes, "pipeline": [AwaitReadAhead()]}
    with fio.Loader(path, way, threads=int(processes > 0), **options) as loader:
        batches = iter(loader)
        first = [next(batches), next(batches)]
        wipe(tmp_path)
        assert snapshot([*first, *batches]) == expected


def test_a_budget_of_audio_counts_samples(tmp_path):
    soundfile = pytest.importorskip("soundfile")
    (tmp_path / "a").mkdir()
    for number in range(30):
        suffix = ("wav", "flac")[number % 2]
        soundfile.write(tmp_path / "a" / f"{number}.{suffix}", np.zeros(400 + 100 * number), 8000)
    sizes = [
        b["audio"].padded()[0].size for b in fio.Loader(tmp_path, fio.Budget(9000, by="audio"))
    ]
    assert 8000 < max(sizes) <= 9000
    with pytest.raises(fio.UsageError, match=r"a/29.flac.* has the length 3300, and so exceeds"):
        fio.Loader(tmp_path, fio.Budget(3299, by="audio"))
    source = fio.open(tmp_path)
    lengths = source.lengths("audio")
    assert lengths.dtype == np.int64 and lengths.tolist() == [len(s["audio"]) for s in source]
    short = fio.Loader(fio.Subset(source, lengths <= 3299), fio.Budget(3299, by="audio"))
    assert sum(len(batch["audio"]) for batch in short) == 29
    with pytest.raises(fio.UsageError, match=r"lengths\(\) names 'sound'"):
        source.lengths("sound")


def test_only_the_samples_in_use_must_fit():
    way = fio.Budget(10, by=[3, 11, 4, 50])
    with pytest.raises(fio.UsageError, match=r"sample 1 of .* 11.*as do 1 more, of up to 50"):
        batched(way, 4)
    assert sorted(ids_of([batched(way, 4, indices=[0, 2, 2])])) == [0, 2, 2]


@pytest.mark.parametrize("by", ["lang", "speaker"])
def test_groups_by_a_field_are_those_by_its_column(by):
    source = fio.open(sequences())
    named, listed = (
        list(fio.Loader(source, fio.Grouped(7, by=each), fields=by, shuffle=True))
        for each in (by, source.column(by).tolist())
    )
    assert snapshot(named) == snapshot(listed)
    assert all(len(set(batch[by])) == 1 for batch in named)


def test_groups_by_source_keep_a_mixture_even():
    mix = fio.Mix([counted(50), counted(900)], [3, 1], length=800)
    loader = fio.Loader(mix, fio.Grouped(10, by="__source__"), fields="__source__", shuffle=True)
    sources = np.array([batch["__source__"] for batch in loader])
    assert (sources == sources[:, :1]).all()
    assert np.abs(sources[:, 0].cumsum() - np.arange(1, 81) / 4).max() <= 1


def test_the_length_follows_the_epoch_where_that_matters():
    lengths = 1 + np.arange(200) % 10
    loader = batched(fio.Budget(20, by=lengths), 200, weights=np.ones(200))
    counts = [(len(loader), sum(1 for _ in loader)) for _ in range(5)]
    assert all(told == found for told, found in counts) and len(set(counts)) > 1
    for _ in range(5):
        told = [len(loader) for _ in loader]
        assert told == [len(told)] * len(told)


@pytest.mark.parametrize("way", [fio.Budget(5, by="speaker"), fio.Grouped(4, by="speaker")])
def test_a_subset_of_torchs_may_change_between_epochs(way):
    subset = pytest.importorskip("torch").utils.data.Subset(fio.open(sequences()), range(40))
    loader = fio.Loader(subset, way, fields="speaker")
    list(loader)
    subset.indices = np.random.default_rng(0).permutation(120)[:40].tolist()
    fresh = fio.Loader(subset, way, fields="speaker")
    assert snapshot(loader) == snapshot(fresh)


@pytest.mark.filterwarnings("ignore:torch.distributed is")
@pytest.mark.parametrize(
    "way", [fio.Budget(9, by="speaker"), fio.Grouped(4, by="lang"), [[1, 2], [3], [4], [5, 6]]]
)
def test_torchs_distributed_checkpoint_holds_the_state(tmp_path, way):
    checkpoint = pytest.importorskip("torch.distributed.checkpoint", exc_type=ImportError)
    first, second = (fio.Loader(sequences(), way, fields="__index__") for _ in range(2))
    batches = iter(first)
    next(batches), next(batches)
    checkpoint.save({"loader": first}, checkpoint_id=tmp_path)
    checkpoint.load({"loader": second}, checkpoint_id=tmp_path)
    assert snapshot(second) == snapshot(list(batches))


@pytest.mark.parametrize("budget", [False, True])
def test_a_substitute_fits_its_batch(budget):
    values, bad = np.array([9, 9, 1, 2, 2, 2, 2, 2, 1, 1, 1, 1]), {0, 3, 8}

    def sample(index):
        if index in bad:
            raise fio.DataError("it is damaged")
        return {"x": index}

    way = fio.Budget(9, by=values) if budget else fio.Grouped(2, by=values)
    options = {"on_error": "replace", "fields": ["x", "__index__"], "shuffle": True}
    with fio.Loader(Computed(12, sample), way, **options) as loader:
        batches = list(loader)
        assert {error.index for error in loader.errors} == bad
    assert sorted(ids_of([batches])) == sorted(set(range(12)) - bad)
    for own in (values[batch["x"]] for batch in batches):
        assert len(own) * own.max() <= 9 if budget else np.ptp(own) == 0


def digest_of(loader):
    batches = [real_ids(batch) for _ in range(2) for batch in loader]
    return hashlib.sha256(str(batches).encode()).hexdigest()[:12]


def test_the_orders_are_pinned():
    values = 1 + np.arange(14) * 5 % 7
    budget, grouped = fio.Budget(12, by=values), fio.Grouped(3, by=values % 3)
    expected = [[8, 12], [6, 10, 3, 7], [4], [1, 5], [9, 2, 13], [0], [11]]
    assert list(map(real_ids, batched(budget, 14, shuffle=True, seed=5))) == expected
    expected = [[12, 10, 5], [7, 4, 9], [8, 1, 13], [0, 2, 11], [6], [3]]
    assert list(map(real_ids, batched(grouped, 14, shuffle=True, seed=5))) == expected
    values, options = 1 + np.arange(5000) ** 2 % 997, {"shuffle": True, "rank": 2, "world_size": 7}
    assert digest_of(batched(fio.Budget(20_000, by=values), 5000, **options)) == "0d5f2cecf8b6"
    assert digest_of(batched(fio.Grouped(32, by=values % 9), 5000, **options)) == "1712181cfe4c"
    mix = fio.Mix([counted(4000), counted(1000)], [1, 1])
    pooled = fio.Loader(mix, fio.Budget(4000, by=values), fields="__index__", **options)
    assert digest_of(pooled) == "6241a9cea7f6"


def test_a_stored_state_goes_on_with_another_total():
    loader = batched(fio.Budget(21, by=1 + np.arange(14) * 5 % 7), 14, shuffle=True, seed=5)
    loader.load_state_dict(stored_state("budget"))
    assert list(map(real_ids, loader)) == [[5, 9, 2, 13], [0], [4, 1, 11]]


def test_a_stored_state_goes_on_with_another_size():
    way = fio.Grouped(2, by=(1 + np.arange(14) * 5 % 7) % 3)
    (loader := batched(way, 14, shuffle=True, seed=5)).load_state_dict(stored_state("grouped"))
    assert list(map(real_ids, loader)) == [[8, 1], [0, 2], [13, 6], [11], [3]]


def test_a_state_changes_its_way_of_batching_only_between_epochs():
    values = 1 + np.arange(40) % 4
    makes = [4, fio.Budget(8, by=values), fio.Budget(8, by=values[::-1]), fio.Grouped(4, by=values)]
    for saver in makes:
        within, between = (steps_of([batched(saver, 40)], steps)[1] for steps in (2, None))
        for loader in (batched(way, 40) for way in makes if way is not saver):
            with pytest.raises(fio.UsageError, match=r"batched in another way.*set_epoch\(0\)"):
                loader.load_state_dict(within)
            loader.load_state_dict(between)
            assert sorted(ids_of([loader])) == list(range(40))


@pytest.mark.parametrize("amounts", [None, [], [[4, 1]], [[0, 0]], [[4, 0], [2, 99]], [["4", 0]]])
def test_a_damaged_state_is_refused(amounts):
    loader = batched(fio.Grouped(4, by=np.arange(40) % 4), 40)
    state = steps_of([loader], 2)[1]
    with pytest.raises(fio.UsageError, match="the state is damaged"):
        loader.load_state_dict(state | {"batching": state["batching"] | {"amounts": amounts}})


def test_dropping_everything_or_a_whole_group_is_warned_of():
    with pytest.warns(UserWarning, match="leaves no batch at all"):
        assert not list(batched(fio.Grouped(3, by=[0, 0, 1, 1]), 4, last_batch="drop"))
    with pytest.warns(UserWarning, match=r"nothing of 1 group\(s\).* that of sample 2 "):
        assert len(batched(fio.Grouped(2, by=[0, 0, 1, 0]), 4, last_batch="drop")) == 1
    with warnings.catch_warnings(action="error"):
        assert len(batched(fio.Grouped(2, by=[0, 0, 1, 1, 1]), 5, last_batch="drop")) == 2


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (lambda: fio.Budget(0, by="tokens"), {}, "positive number"),
        (lambda: fio.Budget("9", by="tokens"), {}, "positive number"),
        (lambda: fio.Budget(float("inf"), by="tokens"), {}, "positive number"),
        (lambda: fio.Budget(99, by="lang"), {}, "a Budget's by names 'lang'"),
        (lambda: fio.Budget(99, by=[1, 2]), {}, "each of the source's 3 samples"),
        (lambda: fio.Budget(99, by=[1, -2, 3]), {}, "sample 1 .* negative length"),
        (lambda: fio.Budget(99, by="tokens"), {"bucket_by": "tokens"}, "bucket_by needs a number"),
        (lambda: fio.Grouped(0, by="lang"), {}, "size must be at least 1"),
        (lambda: fio.Grouped(2, by="tokens"), {}, "no single number or text"),
        (lambda: fio.Grouped(2, by="__source__"), {}, "is for a fio.Concat or a fio.Mix"),
        (lambda: fio.Grouped(2, by=[1, 2]), {}, "each of the source's 3 samples"),
        (lambda: fio.Grouped(2, by=[1, None, "a"]), {}, "each of the source's 3 samples"),
        (lambda: fio.Grouped(2, by=Draw()), {}, "a Draw, which makes no groups"),
    ],
)
def test_bad_arguments(make, options, message):
    with pytest.raises(fio.UsageError, match=message):
        fio.Loader(sequences(3), make(), **options)
