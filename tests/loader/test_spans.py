"""Batches are made several at a time, and rows by several threads, which nobody can tell.

The pace is given here, since the one that a loader chooses depends on the machine.
"""

import itertools
import threading

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from loading import MEAN, STD, Computed, snapshot
from photos import encode, photo, spoiled_jpeg
from pyfastio._engine import threads
from pyfastio._engine.pacing import Pace, Room
from pyfastio._engine.recipe import BatchBuilder
from pyfastio._engine.spans import make_span
from sounds import RATE, encoded, voice
from stored import Rows, check_epoch, flip_sample

ROWS = Rows(503, 4)
SPAN = 5
CROP = [T.RandomResizedCrop(64), T.RandomHorizontalFlip()]
PIPELINES = {
    "fused": [*CROP, T.Normalize(MEAN, STD, layout="channels_last")],
    "put off": [*CROP, T.ColorJitter(0.4, 0.4, 0.4), T.RandomErasing(0.5)],
    "whole batches": [*CROP, T.MixUp(num_classes=3), T.RandomVerticalFlip()],
    "views": [T.Views({"a": CROP, "b": [T.CenterCrop(8)]})],
}


@pytest.fixture
def is_own_thread():
    """False on the threads of earlier tests' loaders, which may still be prefetching."""
    earlier = set(threading.enumerate()) - {threading.current_thread()}
    return lambda: threading.current_thread() not in earlier


@pytest.fixture
def made(monkeypatch, is_own_thread):
    """Makes spans of five. It lists the epoch and first position of each batch that one made."""
    places = []

    def recording(recipe, specs, *more):
        batches = make_span(recipe, specs, *more)
        if is_own_thread():
            places.extend((spec.epoch, spec.first) for spec in specs)
        return batches

    monkeypatch.setattr(threads, "make_span", recording)
    monkeypatch.setattr(threads, "choose_pace", lambda *_: Pace(2 * SPAN, SPAN, pieces=3))
    return places


@pytest.fixture
def packed(tmp_path):
    fio.pack(ROWS, tmp_path / "rows.fio")
    return tmp_path / "rows.fio"


def check_same(made, source, batch_size, **options):
    """Two epochs equal those that are made one step at a time, and spans made their start."""
    results = []
    for count in (0, 3):
        with fio.Loader(source, batch_size, threads=count, shuffle=True, **options) as loader:
            results.append(snapshot([list(loader), list(loader)]))
    assert results[0] == results[1]
    assert {(0, step * batch_size) for step in range(SPAN)} <= set(made)


@pytest.mark.parametrize("last_batch", ["partial", "drop", "pad", "uneven"])
@pytest.mark.parametrize(("rank", "world_size"), [(0, 1), (2, 3)])
def test_spans_keep_to_the_schedule(made, packed, last_batch, rank, world_size):
    options = {"shuffle": True, "last_batch": last_batch, "rank": rank, "world_size": world_size}
    spanned, plain = (fio.Loader(packed, 10, threads=n, **options) for n in (2, 0))
    for epoch in range(3):
        np.testing.assert_equal(list(spanned), list(plain))
        assert sum(number == epoch for number, _ in made) >= 2 * SPAN


@pytest.mark.parametrize("name", PIPELINES)
def test_spans_of_photos(made, class_folder, name):
    check_same(made, class_folder, 3, pipeline=PIPELINES[name])


def test_spans_of_ragged_photos_with_names_and_ids(made, class_folder):
    fields = ["__name__", "image", "__index__"]
    check_same(made, class_folder, 3, pipeline=[T.Resize(90)], ragged="image", fields=fields)


def test_spans_before_steps_on_a_device(made, class_folder):
    pytest.importorskip("torch", reason="needs PyTorch")
    pipeline = [T.Resize(80), T.ToDevice(), T.CenterCrop(70)]
    check_same(made, class_folder, 3, pipeline=pipeline, device="cpu")


def test_spans_of_sounds(made, tmp_path):
    sounds = [(encoded(voice(2000 + 150 * seed, seed)),) for seed in range(23)]
    source = fio.open(sounds, fields={"audio": fio.fields.Audio(sample_rate=RATE)})
    fio.pack(source, tmp_path / "sounds.fio")
    check_same(made, tmp_path / "sounds.fio", 4, pipeline=[T.Spectrogram(400, 160)])


@pytest.mark.parametrize("side", [50, 70], ids=["inside", "padded"])
def test_spans_of_regions(made, tmp_path, side):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((21, 60, 60)))
    cut = T.RandomSlice([side, side], out_of_bounds="pad")
    check_same(made, tmp_path / "x.npy", 4, pipeline=[cut])


@pytest.mark.parametrize("side", [170, 300], ids=["shared arrays", "own arrays"])
def test_spans_of_several_arrays(made, class_folder, side):
    check_same(made, class_folder, 3, pipeline=[T.Resize(side)], ragged="image")


@pytest.mark.parametrize("side", [100, 200, 400])
def test_a_batch_that_is_held_keeps_only_itself_or_a_mebibyte(made, class_folder, side):
    batches = list(fio.Loader(class_folder, 3, pipeline=[T.Resize((side, side))], threads=1))
    assert (0, 3) in made
    for image in (batch["image"] for batch in batches):
        assert image.base.nbytes <= max(image.nbytes, 1 << 20)


def test_a_damaged_sample_fails_its_own_batch_alone(made, packed):
    flip_sample(packed, ROWS, 123)
    batches = iter(fio.Loader(packed, 10, threads=2))
    assert check_epoch((next(batches) for _ in range(12)), ROWS) == list(range(120))
    with pytest.raises(fio.DataError, match="sample 123 "):
        next(batches)
    assert check_epoch(batches, ROWS) == list(range(130, 503))


def test_damage_that_only_decoding_finds_is_blamed_and_replaced(made, tmp_path):
    for index in range(40):
        file = encode(photo(64, 64, index))
        (tmp_path / f"{index:02}.jpg").write_bytes(spoiled_jpeg(file) if index in (6, 7) else file)
    source = fio.Files(str(tmp_path / "*.jpg"))
    batches = iter(fio.Loader(source, 4, threads=3))
    next(batches)
    with pytest.raises(fio.DataError, match=r"06\.jpg"):
        next(batches)
    assert len(list(batches)) == 8
    loaders = [fio.Loader(source, 4, threads=n, on_error="replace") for n in (0, 3)]
    assert snapshot(loaders[0]) == snapshot(loaders[1])
    assert [bad.index for bad in loaders[1].errors] == [6, 7]


def test_shapes_may_differ_from_batch_to_batch_but_not_within_one(made, tmp_path):
    with fio.Writer(tmp_path / "steps.fio", {"x": fio.fields.Array("int8", (None,))}) as writer:
        for index in range(40):
            writer.add({"x": np.zeros(1 + index // 4 + (index == 37), np.int8)})
    batches = iter(fio.Loader(tmp_path / "steps.fio", 4, threads=1))
    assert [next(batches)["x"].shape for _ in range(9)] == [(4, n) for n in range(1, 10)]
    assert (0, 4) in made
    with pytest.raises(fio.DataError, match=r"\(10,\) in sample 36 .* but \(11,\) in sample 37"):
        next(batches)


def test_rows_that_prove_too_large_wait_for_their_turn(made, monkeypatch, is_own_thread, packed):
    def recording(recipe, spec, allocate):
        if is_own_thread():
            begun.append(spec.first)
        return BatchBuilder(recipe, spec, allocate)

    begun = []
    monkeypatch.setattr(threads, "BatchBuilder", recording)
    monkeypatch.setattr(threads, "span_ceiling", lambda costs, rows: 300)
    batches = iter(fio.Loader(packed, 10, threads=1))
    assert check_epoch(itertools.islice(batches, 3), ROWS) == list(range(30))
    assert 20 in begun and 30 not in begun
    assert check_epoch(batches, ROWS) == list(range(30, 503))
    assert not [place for place in made if place[1] < 500]


@pytest.fixture
def rooms(monkeypatch):
    """What iterators allow, each time that they ask for a pace. Batches are made one at a time."""
    asked: list[Room] = []
    monkeypatch.setattr(threads, "choose_pace", lambda *given: asked.append(given[-1]) or Pace(2))
    return asked


@pytest.mark.parametrize(("count", "most"), [(1, 1020), (2, 510)])
def test_the_room_grows_from_nothing_to_an_epoch_or_two(rooms, packed, count, most):
    loader = fio.Loader(packed, 10, threads=count)
    list(loader)
    assert [room.rows for room in rooms[:51]] == [min(20 * step, most) for step in range(51)]
    list(loader)
    assert rooms[-1].rows == most


def test_the_end_of_an_epoch_shortens_no_span_of_the_next(monkeypatch, made, is_own_thread, packed):
    spans, making = set(), threads.make_span

    def recording(recipe, specs, *more):
        if is_own_thread():
            spans.add((specs[0].epoch, specs[0].first, len(specs)))
        return making(recipe, specs, *more)

    monkeypatch.setattr(threads, "make_span", recording)
    with fio.Loader(packed, 10, threads=1, indices=range(70)) as loader:
        list(loader), list(loader)
    assert sorted(spans)[:4] == [(0, 0, 5), (0, 50, 2), (1, 0, 5), (1, 50, 2)]


def test_the_room_shrinks_after_a_bad_sample(rooms, packed):
    flip_sample(packed, ROWS, 35)
    list(fio.Loader(packed, 10, threads=1, on_error="replace"))
    assert [room.rows for room in rooms[:7]] == [0, 20, 40, 60, 0, 20, 40]


def test_workers_stay_behind_read_ahead(rooms, tmp_path):
    fio.pack(Rows(200, 1024), tmp_path / "wide.fio")
    list(fio.Loader(tmp_path / "wide.fio", 4, threads=1, read_ahead=400 << 10))
    assert 0 < max(room.rows for room in rooms) <= 50


def test_user_code_gets_no_room(rooms, packed):
    list(fio.Loader(Computed(100, int), 10, threads=1))
    list(fio.Loader(packed, 10, threads=1, pipeline=[T.Map(lambda x, rng: x, on="x")]))
    assert {room.rows for room in rooms} == {0}
