"""on_error="replace": what stands in for a bad sample, what is recorded, and what still raises."""

import errno
import io
import itertools
import shutil

import numpy as np
import PIL.Image
import pytest

import fastio_transforms as T
import pyfastio as fio
from loading import Computed, ids, snapshot
from packs import fastio, put
from photos import encode, photo, spoiled_jpeg
from stored import Rows, check_epoch, flip_sample, web_server

BAD = {1: "is empty", 4: "truncated", 5: "No such file|not found|cannot find", 9: "", 14: ""}
COUNT = 20


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """The same photos twice, as open sources: clean, and with the samples of BAD spoiled."""
    root = tmp_path_factory.mktemp("replace")
    names = [f"{'ab'[i // 10]}/{i:02}.jpg" for i in range(COUNT)]
    files = {name: encode(photo(40 + i, 48)) for i, name in enumerate(names)}
    spoiled = {1: b"", 4: files[names[4]][:-99], 9: spoiled_jpeg(files[names[9]]), 14: b"<html>"}
    put(root / "clean", files)
    put(root / "dirty", files | {names[i]: data for i, data in spoiled.items()})
    sources = fio.open(root / "clean"), fio.open(root / "dirty")
    (root / "dirty" / names[5]).unlink()
    return sources


def replacing(source, batch_size=8, **options):
    source = fio.open(source)
    settings = {"fields": [*source.fields, "__index__"], "on_error": "replace", "threads": 2}
    return fio.Loader(source, batch_size, **settings | options)


def column(batches, name):
    return np.concatenate([batch[name] for batch in batches])


def failing(length, bad, error=OSError):
    def sample(index):
        if index in bad:
            raise error
        return {"x": index}

    return Computed(length, sample)


def test_sound_rows_are_untouched_and_the_rest_hold_whole_sound_samples(folders):
    clean, dirty = folders
    options = {"shuffle": True, "pipeline": [T.Resize((12, 12)), T.RandomHorizontalFlip()]}
    loader = replacing(dirty, **options)
    batches, expected = list(loader), list(replacing(clean, **options))
    valid, served = column(batches, "__valid__"), ids(batches)
    assert list(batches[0]) == ["image", "label", "__index__", "__valid__"]
    assert valid.tolist() == [index not in BAD for index in ids(expected)]
    assert np.array(served)[valid].tolist() == [i for i in ids(expected) if i not in BAD]
    # A loader that is told to serve those ids has the same draws at each position.
    told = list(replacing(clean, indices=served, pipeline=options["pipeline"]))
    for name in ("image", "label"):
        np.testing.assert_array_equal(column(batches, name), column(told, name))
    assert [error.index for error in loader.errors] == [i for i in ids(expected) if i in BAD]
    for error in loader.errors:
        with pytest.raises(fio.DataError, match=BAD[error.index] or "image") as raised:
            fio.Loader(dirty, 1, indices=[error.index], threads=0).peek()
        assert str(error) == error.cause == str(raised.value)
        assert f"{error.index:02}.jpg" in error.cause


@pytest.mark.parametrize(
    "options",
    [{"threads": 0}, {"threads": 3, "batch_size": 3}, {"processes": 1}, {"cache": "memory"}],
    ids=str,
)
def test_the_same_bytes_however_it_is_run(folders, options):
    def run(**options):
        # Only some of these crops reach the damage in sample 9.
        pipeline = [T.RandomResizedCrop(8, scale=(0.05, 0.3))]
        order = {"indices": [*range(COUNT), *[9] * 20], "shuffle": True, "max_errors": 1.0}
        with replacing(folders[1], pipeline=pipeline, **order, **options) as loader:
            batches = [*loader, *loader]
            return [snapshot(column(batches, name)) for name in batches[0]], loader.errors

    assert run(**options) == run()


def test_ranks_stay_in_step_and_a_resumed_run_is_the_same():
    def loader(batch_size, **options):
        return replacing(failing(64, {3, 7, 11, 40}), batch_size, shuffle=True, **options)

    whole = snapshot(batches := list(loader(8)))
    ranks = [list(loader(2, rank=rank, world_size=4)) for rank in range(4)]
    assert [len(steps) for steps in ranks] == [8] * 4
    for name in ("x", "__valid__"):
        interleaved = np.stack([column(steps, name) for steps in ranks], axis=1).ravel()
        np.testing.assert_array_equal(interleaved, column(batches, name))
    first, second = loader(8), loader(8)
    next(iter(first))
    second.load_state_dict(first.state_dict())
    assert snapshot(second) == whole[1:]


def test_substitutes_are_pinned_and_come_from_the_epochs_own_samples():
    loader = replacing(failing(1000, {0, 2, 4}), 5, seed=7, indices=[*range(5), *range(900, 1000)])
    assert [ids([next(iter(loader))]) for _ in range(2)] == [
        [901, 1, 955, 3, 964],
        [910, 1, 914, 3, 991],
    ]
    weighted = replacing(failing(30, {0}), weights=[5, 5] + [0] * 28, max_errors=30)
    assert ids(weighted) == [1] * 30


def test_one_sound_sample_is_enough_and_none_is_an_error():
    assert ids(replacing(failing(8, set(range(8)) - {3}))) == [3] * 8
    with pytest.raises(fio.DataError, match="sample 1 .*cannot be replaced: none of the 2 other"):
        list(replacing(failing(4, {1, 2, 3}), indices=[1, 2, 3]))


def test_a_run_of_bad_samples_at_the_start_does_not_stop_it_being_built():
    pipeline = [T.Map(lambda x, rng: x + 1, on="x")]
    batches = list(replacing(failing(80, range(9)), pipeline=pipeline))
    assert column(batches, "x").tolist() == [index + 1 for index in ids(batches)]
    assert column(batches, "__valid__").sum() == 71


def test_padding_repeats_the_substitute_and_is_not_counted():
    loader = replacing(failing(6, {5}), 4, last_batch="pad", as_tuple=True, fields="x")
    (_, (x, valid)) = loader
    assert valid.tolist() == [True, False, False, False]
    assert x[1] == x[2] == x[3] != 5
    assert loader.stats()["replaced"] == 1


@pytest.mark.parametrize("mixing", [T.MixUp, T.CutMix])
def test_a_substitute_is_never_mixed_into_a_valid_row(mixing):
    def sample(index):
        return np.full((8, 8, 3), 0 if index < 8 else 200, np.uint8), 1 // (index != 2) * index

    # Every sample of the first batch is black, so anything else in it came from a substitute.
    loader = replacing(Computed(200, sample), pipeline=[mixing(alpha=50, num_classes=200)])
    batch = loader.peek()
    valid = batch["__valid__"]
    assert valid.sum() == 7 and (batch["image"][2] == 200).all()
    assert not batch["image"][valid].any()
    assert batch["label"][2, batch["__index__"][2]] == 1
    assert (batch["label"][valid] > 0).sum() == 14 and not batch["label"][valid, 8:].any()


def test_a_sample_that_an_operation_cannot_plan_for_is_replaced():
    samples = [{"image": photo(4 if index == 2 else 9, 9)} for index in range(6)]
    loader = replacing(samples, pipeline=[T.RandomCrop(8)])
    assert column(loader, "__valid__").tolist() == [index != 2 for index in range(6)]
    assert "RandomCrop" in loader.errors[0].cause


@pytest.mark.parametrize("threads", [0, 1, 4])
@pytest.mark.parametrize("odd", [0, 2])
def test_a_bad_sample_does_not_set_the_shape_of_its_batch(tmp_path, threads, odd):
    files = {f"{i}.jpg": encode(photo(32, 32)) for i in range(4)}
    put(tmp_path, files | {f"{odd}.jpg": spoiled_jpeg(encode(photo(48, 40)))})
    batch = replacing(tmp_path, threads=threads).peek()
    assert batch["__valid__"].tolist() == [index != odd for index in range(4)]
    np.testing.assert_array_equal(batch["image"], [fio.open(tmp_path)[1]["image"]] * 4)
    put(tmp_path, {f"{odd}.jpg": encode(photo(48, 40))})
    with pytest.raises(fio.DataError, match="ragged="):
        replacing(tmp_path, threads=threads).peek()


def test_whether_a_padded_crop_meets_damage_does_not_depend_on_its_chunk(tmp_path):
    def cmyk(width):
        file = io.BytesIO()
        PIL.Image.fromarray(photo(400, width)).convert("CMYK").save(file, "JPEG", quality=95)
        return file.getvalue()

    # The crop is larger than the narrow picture, and smaller than the others.
    narrow, files = cmyk(64), {f"a/{number}.jpg": cmyk(400) for number in range(1, 4)}
    source = fio.ImageFolder(put(tmp_path, {"a/0.jpg": narrow[:-1000] + narrow[-2:], **files}))
    options = {"pipeline": [T.RandomCrop(200, pad_if_needed=True)], "on_error": "replace"}
    for seed, size in itertools.product(range(4), (1, 4)):
        with fio.Loader(source, size, seed=seed, threads=0, **options) as loader:
            assert not loader.peek()["__valid__"][0]


def test_ragged_fields_and_lists_follow_the_substitute():
    def sample(index):
        return {"v": np.arange(index + 0 // (index % 4 != 1)), "t": str(index)}

    for batch in replacing(Computed(12, sample), 5, ragged="v"):
        assert [len(v) for v in batch["v"]] == ids([batch]) == [int(t) for t in batch["t"]]


@pytest.fixture(scope="module")
def damaged(tmp_path_factory):
    """A file and a set of 600 cheap rows, of which a few fail their checksum."""
    root, rows, bad = tmp_path_factory.mktemp("damaged"), Rows(600, 8), [0, 1, 243, 247, 599]
    fio.pack(rows, root / "a.fio")
    fio.pack(root / "a.fio", root / "set", shard_size=200)
    for index in bad:
        flip_sample(root / "a.fio", rows, index)
        flip_sample(sorted(root.glob("set/*.fio"))[index // 200], rows, index)
    return root, rows, bad


@pytest.mark.parametrize("name", ["a.fio", "set"])
@pytest.mark.parametrize("options", [{}, {"cache": "memory"}, {"read_ahead": 10_000}], ids=str)
def test_packed_data_in_grouped_batches(damaged, name, options):
    root, rows, bad = damaged
    expected = ids(replacing(failing(600, bad), 600, threads=0))
    with fio.Loader(root / name, 4, on_error="replace", threads=2, **options) as loader:
        batches = []
        for batch in loader:
            batches.append(batch)
            assert [error.index for error in loader.errors] == [
                index for index in bad if index < 4 * len(batches)
            ]
        assert check_epoch(batches, rows) == expected
        assert np.flatnonzero(~column(batches, "__valid__")).tolist() == bad
        assert (~column(loader, "__valid__")).sum() == len(bad) == len(loader.errors)
        assert loader.stats()["replaced"] == 2 * len(bad)
    assert all("checksum" in error.cause and error.epoch == 0 for error in loader.errors)


def test_damage_on_a_server_is_replaced_but_a_lost_object_is_raised(damaged, tmp_path):
    pytest.importorskip("aiohttp", reason="needs aiohttp")
    root, rows, bad = damaged
    shutil.copy(root / "a.fio", tmp_path)
    with web_server(tmp_path) as server:
        url = "http://{}:{}/a.fio".format(*server.server_address)
        with fio.Loader(url, 500, on_error="replace", threads=0) as loader:
            assert len(check_epoch(loader, rows)) == 600
            (tmp_path / "a.fio").unlink()
            with pytest.raises(fio.DataError, match="no such object"):
                list(loader)
            assert [error.index for error in loader.errors] == bad


def test_peeking_records_nothing():
    loader = replacing(failing(9, {1}))
    assert not loader.peek()["__valid__"][1]
    assert loader.errors == []


@pytest.mark.parametrize(
    ("length", "options", "allowed"),
    [
        (100, {}, 10),
        (2000, {}, 20),
        (100, {"max_errors": 0}, 0),
        (100, {"max_errors": 25}, 25),
        (100, {"max_errors": 0.29}, 29),
        (200, {"max_errors": 0.05, "rank": 0, "world_size": 2}, 5),
    ],
)
def test_the_budget_is_for_each_pass(length, options, allowed):
    bad = set(range(2, 2 + 2 * allowed, 2))
    loader = replacing(failing(length, bad), 50, **options)
    assert len([*loader, *loader]) == 2 * len(loader)
    bad.add(90)
    with pytest.raises(fio.DataError, match=rf"budget of {allowed}\..*max_errors.*sample 90 "):
        list(loader)
    assert len(loader.errors) == allowed + 1


@pytest.mark.parametrize("options", [{"max_errors": 0}, {"on_error": "raise"}], ids=str)
def test_a_run_that_an_error_ended_resumes_with_the_batch_that_it_did_not_get(options):
    stopped, mended = replacing(failing(40, {9}), 4, **options), replacing(failing(40, ()), 4)
    with pytest.raises(fio.DataError, match="sample 9 "):
        list(stopped)
    mended.load_state_dict(stopped.state_dict())
    assert ids(mended) == list(range(8, 40))


@pytest.mark.parametrize(
    "options",
    [{"on_error": "skip"}, {"on_error": "raise", "max_errors": 3}]
    + [{"max_errors": value} for value in (-1, 1.5, float("nan"), True, "3")],
    ids=str,
)
def test_options_that_cannot_work(options):
    with pytest.raises(ValueError, match="on_error|max_errors"):
        replacing([1], **options)


def wrapped(cause):
    error = RuntimeError("the client gave up")
    error.__context__ = cause
    return error


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        ImportError("no decoder"),
        OSError(errno.EMFILE, "Too many open files"),
        TimeoutError(),
        wrapped(ConnectionRefusedError()),
    ],
    ids=repr,
)
def test_a_failure_of_the_machine_is_neither_replaced_nor_skipped(error, tmp_path):
    dataset = failing(9, {5}, error)
    with pytest.raises(fio.DataError, match=f"sample 5 .*{type(error).__name__}"):
        list(replacing(dataset))
    with pytest.raises(fio.DataError, match="sample 5 "):
        fio.pack(dataset, tmp_path / "a.fio", on_error="skip")


def test_an_exception_that_the_caller_is_handling_does_not_count(tmp_path):
    try:
        raise ConnectionError
    except ConnectionError:
        assert column(replacing(failing(9, {5}), threads=0), "__valid__").sum() == 8
        with pytest.warns(UserWarning, match="leaves out 1 "):
            fio.pack(failing(9, {5}), tmp_path / "a.fio", on_error="skip")


@pytest.mark.parametrize("result", [KeyError("typo"), None, "text"], ids=repr)
def test_a_bug_in_a_transform_is_raised_but_a_transform_can_refuse_a_sample(result):
    def loader(outcome):
        def transform(x, rng):
            if x == 5 and isinstance(outcome, Exception):
                raise outcome
            return outcome if x == 5 else x

        return replacing(failing(9, ()), pipeline=[T.Map(transform, on="x")])

    with pytest.raises(fio.DataError, match=r"sample 5 .*Map\(transform\)"):
        list(loader(result))
    refusing = loader(fio.DataError("too dark"))
    assert column(refusing, "__valid__").sum() == 8
    assert "too dark" in refusing.errors[0].cause


def test_a_sound_dataset_is_read_once_and_a_bad_one_not_much_more():
    def reads(bad):
        calls = []
        dataset = Computed(512, lambda index: calls.append(index) or 1 // (index not in bad))
        loader = replacing(dataset, 512, max_errors=1.0, threads=0)
        calls.clear()
        list(loader)
        return len(calls)

    assert reads(()) == 512
    assert reads(range(7, 512, 8)) < 3 * 512


def test_verify_goes_on_past_a_shard_that_does_not_open(damaged, tmp_path):
    shutil.copytree(damaged[0] / "set", tmp_path / "set")
    first = sorted(tmp_path.glob("set/*.fio"))[0]
    first.write_bytes(first.read_bytes()[:-1] + b"?")
    outcome = fastio("verify", tmp_path / "set")
    lines = outcome.out.splitlines()
    assert outcome.status == 1 and f"{first.name}: its ending is missing" in lines[0]
    assert [line.split()[1] for line in lines[1:-1]] == ["243", "247", "599"]
    assert "203 bad of 600" in lines[-1]
