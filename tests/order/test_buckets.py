"""`bucket_by`: less padding, from an order that is still fixed, sharded and resumable."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyfastio as fio
from loading import ids, snapshot
from packs import put
from sounds import encoded, voice

LENGTHS = np.random.RandomState(0).randint(10, 1000, 1003)


def loader(batch_size, count=1003, **options):
    options = {"bucket_by": LENGTHS[:count], "shuffle": True, "threads": 0, **options}
    return fio.Loader(range(count), batch_size, fields="__index__", **options)


def padding(batches):
    lengths = [LENGTHS[batch["__index__"]] for batch in batches]
    return 1 - sum(map(sum, lengths)) / sum(len(row) * row.max() for row in lengths)


def test_padding_falls_and_every_sample_still_comes_once():
    bucketed = loader(16)
    first, second = list(bucketed), list(bucketed)
    assert sorted(ids(first)) == sorted(ids(second)) == list(range(1003))
    assert padding(first) < 0.05 and padding(loader(16, bucket_by=None)) > 0.4
    members = [{frozenset(ids([batch])) for batch in epoch} for epoch in (first, second)]
    assert not members[0] & members[1]
    longest = [LENGTHS[batch["__index__"]].max() for batch in first]
    assert 0.3 < np.mean(np.diff(longest) > 0) < 0.7  # not from short to long
    assert ids(loader(16, threads=3)) == ids(first) != ids(loader(16, seed=1))


def test_the_order_is_pinned():
    assert ids(loader(2, 13, bucket_steps=4, seed=7)) == [0, 6, 9, 11, 5, 4, 8, 10, 3, 1, 2, 12, 7]


def test_without_shuffling_each_pool_is_sorted():
    lengths = [5, 3, 4, 3, 9, 7, 1]
    unshuffled = loader(2, 7, bucket_by=lengths, bucket_steps=2, shuffle=False)
    assert ids(unshuffled) == ids(unshuffled) == [1, 3, 2, 0, 5, 4, 6]


@pytest.mark.parametrize(
    "options",
    [
        {"last_batch": "drop"},
        {"shuffle": "blocks"},
        {"indices": [*range(300, 0, -1)] * 3},
        {"weights": np.arange(1003) % 3},
    ],
)
def test_it_only_rearranges_what_the_other_options_choose(options):
    batches = list(loader(16, **options))
    assert sorted(ids(batches)) == sorted(ids(loader(16, bucket_by=None, **options)))
    assert padding(batches) < 0.08


def test_reading_ahead_follows_the_buckets(tmp_path):
    fio.pack([np.full(LENGTHS[n], n) for n in range(200)], tmp_path / "a.fio")
    options = {"bucket_by": "data", "shuffle": "blocks", "bucket_steps": 4, "ragged": "data"}
    with fio.Loader(tmp_path / "a.fio", 8, read_ahead=1 << 18, **options) as ahead:
        with fio.Loader(tmp_path / "a.fio", 8, threads=0, **options) as plain:
            assert [snapshot(ahead), snapshot(ahead)] == [snapshot(plain), snapshot(plain)]


def test_ranks_share_out_each_bucket():
    ranks = [list(loader(4, rank=rank, world_size=4, last_batch="uneven")) for rank in range(4)]
    steps = [sorted(ids(step)) for step in zip(*ranks, strict=True)]
    assert steps == [sorted(ids([batch])) for batch in loader(16)]


shapes = st.tuples(st.integers(1, 5), st.integers(1, 3))


@settings(max_examples=15)
@given(before=shapes, after=shapes, steps=st.integers(0, 4), pool=st.integers(1, 30))
def test_resuming_serves_the_rest_at_any_batch_size_and_world_size(before, after, steps, pool):
    def job(batch_size, world):
        options = {"world_size": world, "last_batch": "uneven", "bucket_steps": pool}
        return [loader(batch_size, 61, rank=rank, **options) for rank in range(world)]

    stopped = job(*before)
    passes = [iter(rank) for rank in stopped]
    seen = ids(next(batches) for batches in passes for _ in range(steps))
    state = json.loads(json.dumps(stopped[0].state_dict()))
    rest = [ids(batches) for batches in passes]
    for shape in (before, after):
        resumed = job(*shape)
        for rank in resumed:
            rank.load_state_dict(state)
            next(iter(rank), None)
            rank.load_state_dict(state)
            rank.load_state_dict(rank.state_dict())
        served = [ids(rank) for rank in resumed]
        assert sorted(sum(served, seen)) == list(range(61))
        assert served == rest or shape != before
        fresh = job(*shape)[0]
        fresh.set_epoch(1)
        assert ids(resumed[0]) == ids(fresh)


@pytest.mark.parametrize(
    "other", [{"bucket_by": None}, {"bucket_by": LENGTHS[::-1]}, {"bucket_steps": 5}]
)
def test_a_state_from_other_buckets_is_refused(other):
    for one, two in [(loader(4), loader(4, **other)), (loader(4, **other), loader(4))]:
        with pytest.raises(ValueError, match="bucket"):
            one.load_state_dict(two.state_dict())


def test_a_fields_lengths_are_the_same_in_every_source(tmp_path):
    formats = ["WAV", "FLAC", "OGG", "MP3"]
    files = {
        f"{n:02}.{formats[n % 4].lower()}": encoded(
            voice(LENGTHS[n] + 2000), formats[n % 4], rate=(8000, 16_000, 22_050)[n % 3]
        )
        for n in range(12)
    }
    folder = fio.AudioFolder(put(tmp_path / "in", files), sample_rate=16_000)
    sounds = [folder[index]["audio"] for index in range(12)]
    fio.pack(folder, tmp_path / "a.fio")
    fio.pack(folder, tmp_path / "set", shard_size=5)
    arrays = fio.open(sounds, fields={"audio": fio.fields.Array})
    expected = loader(3, 12, bucket_by=[len(sound) for sound in sounds])
    encoded_files = fio.open(list(files.values()), fields=folder.fields)
    for source in (folder, tmp_path / "a.fio", tmp_path / "set", arrays, encoded_files):
        with fio.Loader(source, 3, bucket_by="audio", shuffle=True, fields="__index__") as named:
            assert named.state_dict()["order"] == expected.state_dict()["order"]


@pytest.mark.parametrize("wrong", ["sound", True, [1, 2], [1, np.nan, 2], [[1], 2, 3]])
def test_lengths_that_cannot_work_are_refused(wrong):
    with pytest.raises(ValueError, match="bucket_by"):
        loader(1, 3, bucket_by=wrong)


def order_by(source, name):
    with fio.Loader(source, 3, bucket_by=name, shuffle=True, fields="__index__") as named:
        return named.state_dict()["order"]


def test_a_column_of_numbers_gives_lengths(tmp_path):
    rows = [{"duration": length / 100} for length in LENGTHS[:12].tolist()]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    fio.pack(rows, tmp_path / "a.fio")
    for source in (rows, tmp_path / "a.jsonl", tmp_path / "a.fio"):
        assert order_by(source, "duration") == order_by(rows, LENGTHS[:12] / 100)


def test_a_bad_sample_counts_as_empty_until_its_turn(tmp_path):
    lengths, folder, packed = LENGTHS[:12].copy(), tmp_path / "in", tmp_path / "a.fio"
    folder.mkdir()
    for number, length in enumerate(lengths):
        np.save(folder / f"{number:02}.npy", np.zeros((length, 2), np.int8))
    fio.pack(folder, packed)
    (folder / "11.npy").write_bytes(b"junk")
    data = bytearray(packed.read_bytes())
    data[data.index(b'{"fields"') - 1] ^= 1  # in the table's last row
    packed.write_bytes(data)
    lengths[11] = 0
    assert order_by(folder, "data") == order_by(packed, "data") == order_by(range(12), lengths)


class Wavering:
    """`change` gives a length, from the index and the number of reads so far."""

    def __init__(self, change):
        self.change, self.calls = change, 0

    def __len__(self):
        return 12

    def __getitem__(self, index):
        self.calls += 1
        return {"x": np.zeros(self.change(index, self.calls))}


def test_lengths_on_which_ranks_would_disagree_are_an_error():
    def outage(index, calls):
        if index == 9:
            raise TimeoutError("the server is busy")
        return index

    with pytest.raises(fio.DataError, match="sample 9 .*the server is busy"):
        order_by(Wavering(outage), "x")
    with pytest.raises(ValueError, match="lengths that stay the same.*sample 0"):
        order_by(Wavering(lambda index, calls: calls), "x")
