"""Each option and method of the Loader, and the errors for arguments that cannot work."""

import time

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from loading import MEAN, STD, Computed, ids, snapshot
from photos import photo, pillow_rgb

NUMBERS = [{"x": np.full(3, i, np.float32), "y": i, "name": f"n{i}"} for i in range(10)]
UNEVEN = [{"x": np.arange(2 * n, dtype=np.int16).reshape(n, 2)} for n in (2, 2, 0, 3)]


@pytest.fixture(params=[0, 3])
def threads(request):
    return request.param


def shuffled(**options):
    return fio.Loader(NUMBERS, 4, shuffle=True, fields="__index__", **options)


def test_a_batch_is_a_plain_dict_in_the_sources_order(threads):
    batch = next(iter(fio.Loader(NUMBERS, 2, threads=threads)))
    assert type(batch) is dict
    x = np.array([[0, 0, 0], [1, 1, 1]], np.float32)
    expected = {"x": x, "y": np.array([0, 1], np.int64), "name": ["n0", "n1"]}
    assert snapshot(batch) == snapshot(expected)


def test_a_folder_gives_rgb_images_and_labels(class_folder, threads):
    (batch,) = fio.Loader(class_folder, 100, ragged="image", threads=threads)
    expected = [pillow_rgb(path) for path in sorted(class_folder.rglob("*.jpg"))]
    assert snapshot(batch["image"]) == snapshot(expected)
    assert batch["label"].tolist() == [0] * 8 + [1] * 8 + [2] * 8


@pytest.mark.parametrize(
    ("mode", "size", "expected"),
    [
        ("partial", 4, [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]),
        ("uneven", 4, [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]),
        ("drop", 4, [[0, 1, 2, 3], [4, 5, 6, 7]]),
        ("pad", 4, [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 9, 9]]),
        ("drop", 5, [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]),
        ("pad", 5, [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]),
        ("pad", 11, [[*range(10), 9]]),
        ("partial", 11, [[*range(10)]]),
    ],
)
def test_last_batch(mode, size, expected, threads):
    loader = fio.Loader(NUMBERS, size, last_batch=mode, threads=threads)
    assert len(loader) == len(expected)
    assert [batch["y"].tolist() for batch in loader] == expected


def test_dropping_the_only_batch_gives_a_warning():
    with pytest.warns(UserWarning, match="leaves no batch"):
        assert list(fio.Loader(NUMBERS, 11, last_batch="drop")) == []


def test_padding_is_marked_in_the_last_field_of_every_batch():
    batches = list(fio.Loader(NUMBERS, 4, last_batch="pad", fields=["__valid__", "y"]))
    assert [list(batch) for batch in batches] == [["y", "__valid__"]] * 3
    valid = np.concatenate([batch["__valid__"] for batch in batches])
    assert snapshot(valid) == snapshot(np.arange(12) < 10)


def test_fields_sets_the_order_of_a_tuple(threads):
    loader = fio.Loader(NUMBERS, 2, fields=["name", "__index__"], as_tuple=True, threads=threads)
    batch = loader.peek()
    assert type(batch) is tuple
    assert snapshot(batch) == snapshot([["n0", "n1"], np.array([0, 1], np.int64)])


def test_other_fields_are_not_read(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "broken.jpg").write_bytes(b"not an image")
    assert fio.Loader(tmp_path, 1, fields="label").peek()["label"].tolist() == [0]
    with pytest.raises(fio.DataError, match="broken.jpg"):
        fio.Loader(tmp_path, 1).peek()


@pytest.mark.parametrize("kind", [list, tuple, iter, np.array, np.uint8])
def test_indices_choose_a_subset_with_repeats(kind):
    loader = fio.Loader(NUMBERS, 2, indices=kind([7, 1, 7]), fields=["y", "__index__"])
    assert len(loader) == 2
    assert ids(loader) == [int(y) for batch in loader for y in batch["y"]] == [7, 1, 7]


def test_indices_are_copied_and_shuffled_among_themselves():
    chosen = np.array([1, 3, 3, 5, 7, 9, 9, 9])
    loader = shuffled(indices=chosen)
    chosen[:] = 0
    order = ids(loader)
    assert order != sorted(order) == [1, 3, 3, 5, 7, 9, 9, 9]


def test_each_iter_starts_the_next_epoch_even_after_a_break(threads):
    reference, loader = shuffled(threads=0), shuffled(threads=threads)
    epochs = [ids(reference) for _ in range(3)]
    assert len(set(map(tuple, epochs))) == 3
    assert ids([next(iter(loader))]) == epochs[0][:4]
    assert [ids(loader), ids(loader)] == epochs[1:]


def test_set_epoch_overrides_what_was_read_ahead(class_folder, threads):
    loader = fio.Loader(class_folder, 5, shuffle=True, fields="__index__", threads=threads)
    epochs = [ids(loader) for _ in range(4)]
    loader.set_epoch(1)
    assert [ids(loader), ids(loader)] == epochs[1:3]


def test_peek_does_not_start_an_epoch(threads):
    reference, loader = shuffled(), shuffled(threads=threads)
    for _ in range(2):
        expected = ids(reference)
        assert ids([loader.peek(), loader.peek()]) == expected[:4] * 2
        assert ids(loader) == expected


def test_a_changed_operation_takes_effect_at_the_next_epoch(class_folder, threads):
    crop = T.RandomResizedCrop(16)
    loader = fio.Loader(class_folder, 4, pipeline=[crop], threads=threads)
    for size in (16, 24, 32):
        for batch in loader:
            crop.size = size + 8
            assert batch["image"].shape == (4, size, size, 3)


def test_ragged_fields(threads):
    column = fio.Loader(UNEVEN, 4, ragged="x", threads=threads).peek()["x"]
    assert isinstance(column, fio.Ragged)
    assert (len(column), column.dtype) == (4, np.int16)
    assert column.shapes.tolist() == [[2, 2], [2, 2], [0, 2], [3, 2]]
    assert snapshot(column) == snapshot([sample["x"] for sample in UNEVEN])
    assert snapshot(column[-1]) == snapshot(UNEVEN[3]["x"])
    with pytest.raises(IndexError):
        column[4]
    padded, lengths = column.padded(-1)
    assert lengths.tolist() == [2, 2, 0, 3]
    assert padded[:, :, 0].tolist() == [[0, 2, -1], [0, 2, -1], [-1, -1, -1], [0, 2, 4]]


@pytest.mark.parametrize("fill", [0.5, float("nan"), 1 << 15])
def test_padding_must_fit_the_dtype(fill):
    with pytest.raises(fio.FastioError, match="fill.*int16"):
        fio.Loader(UNEVEN, 4, ragged="x").peek()["x"].padded(fill)


def test_a_ragged_field_stays_ragged_when_shapes_happen_to_agree():
    assert isinstance(fio.Loader(UNEVEN, 2, ragged=["x"]).peek()["x"], fio.Ragged)


@pytest.mark.parametrize("threads", [0, 1, 4])
def test_unequal_shapes_name_both_samples_and_the_cure(class_folder, threads):
    with pytest.raises(fio.DataError, match=r"\(2, 2\) in sample 0.*\(0, 2\) in sample 2.*ragged"):
        fio.Loader(UNEVEN, 4, threads=threads).peek()
    with pytest.raises(fio.DataError, match=r"000\.jpg.*001\.jpg.*crop or a resize"):
        fio.Loader(class_folder, 8, threads=threads).peek()


def test_torch_output_holds_the_same_values(threads):
    torch = pytest.importorskip("torch", reason="needs PyTorch")
    samples = [{**NUMBERS[i], **UNEVEN[i], "image": photo(8, 9, i)} for i in range(4)]
    options = {"ragged": "x", "last_batch": "pad", "threads": threads}
    batch = fio.Loader(samples, 5, output="torch", **options).peek()
    assert snapshot(batch) == snapshot(fio.Loader(samples, 5, **options).peek())
    padded, lengths = batch["x"].padded(7)
    for value in (batch["image"], batch["y"], batch["__valid__"], batch["x"][0], padded, lengths):
        assert isinstance(value, torch.Tensor)
    assert padded[2].tolist() == [[7, 7]] * 3


def test_stats_count_what_was_delivered(class_folder, threads):
    loader = fio.Loader(class_folder, 10, pipeline=[T.Resize((8, 8))], threads=threads)
    loader.peek()
    assert (loader.stats()["batches"], loader.stats()["bottleneck"]) == (0, None)
    list(loader)
    stats = loader.stats()
    assert (stats["batches"], stats["samples"]) == (3, 24)
    assert list(stats["stage_seconds"]) == ["read", "decode", "transform", "assemble"]
    assert min(stats["samples_per_second"], *stats["stage_seconds"].values()) > 0


def test_stats_blame_a_slow_loader():
    loader = fio.Loader(Computed(8, lambda i: time.sleep(0.02) or i), 1, threads=1)
    list(loader)
    assert loader.stats()["bottleneck"] == "loader"
    assert loader.stats()["stage_seconds"]["read"] > 0.1


def test_stats_blame_a_slow_consumer():
    loader = fio.Loader(NUMBERS, 4, threads=1)
    for _ in loader:
        time.sleep(0.3)
    assert loader.stats()["bottleneck"] == "consumer"
    assert loader.stats()["consumer_seconds"] > 0.5


def test_stats_count_the_time_spent_on_an_epochs_last_batch():
    loader = fio.Loader(NUMBERS, len(NUMBERS), threads=1)
    for _ in loader:
        time.sleep(0.1)
    assert loader.stats()["consumer_seconds"] > 0.05


def test_a_set_of_fields_is_delivered_in_sorted_order():
    sample = dict.fromkeys("fedcba", 0)
    assert list(fio.Loader([sample], 1, fields=set(sample)).peek()) == list("abcdef")


def test_a_closed_loader_says_so(threads):
    with fio.Loader(NUMBERS, 2, threads=threads) as loader:
        epoch = iter(loader)
        batch = next(epoch)
    loader.close()
    assert batch["y"].tolist() == [0, 1]
    for use in (loader.peek, loader.__iter__, epoch.__next__):
        with pytest.raises(fio.FastioError, match="closed"):
            use()


def test_a_source_that_was_passed_in_stays_open(tmp_path):
    fio.pack(NUMBERS, tmp_path / "numbers.fio")
    with fio.open(tmp_path / "numbers.fio") as source:
        fio.Loader(source, 2).close()
        assert source[3]["y"] == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch_size must be at least 1"),
        ({"batch_size": 2.0}, "batch_size must be an integer"),
        ({"last_batch": "keep"}, "last_batch must be one of"),
        ({"seed": None}, "seed must be an integer"),
        ({"shuffle": "yes"}, "shuffle must be one of"),
        ({"threads": -1}, "threads must be at least 0"),
        ({"output": "jax"}, "output must be one of"),
        ({"fields": []}, "fields is empty"),
        ({"fields": ["picture"]}, "'picture'.*'image'"),
        ({"fields": ["label", "label"]}, "distinct"),
        ({"ragged": "picture"}, "ragged names 'picture'"),
        ({"ragged": "label"}, "ragged names 'label'"),
        ({"indices": []}, "non-empty"),
        ({"indices": 3}, "indices must be"),
        ({"indices": [24]}, "holds 24.*0 to 23"),
        ({"indices": [-1]}, "holds -1"),
        ({"indices": [True, False]}, "flatnonzero"),
        ({"pipeline": T.Resize(8)}, "list of operations"),
        ({"pipeline": {"image": [T.Resize(8)]}}, "list of operations"),
        ({"pipeline": {T.Resize(8), T.CenterCrop(4)}}, "list of operations"),
        ({"pipeline": [T.RandomHorizontalFlip]}, "not an operation: call it"),
        ({"pipeline": [abs]}, "not an operation"),
        ({"pipeline": [T.Resize(8, on="picture")]}, "Resize .step 1.*no field 'picture'"),
        ({"pipeline": [T.Resize(8, on="label")]}, "'label' is Int"),
        ({"pipeline": [T.Resize(8)], "fields": "label"}, "nothing to act on"),
        ({"pipeline": [T.Normalize([0, 0], [1, 1])]}, "1 or 3 values"),
        ({"pipeline": [T.Normalize([124, 116, 104], 58)]}, "divide mean and std by 255"),
        ({"pipeline": [T.Convert("float32"), T.Normalize(MEAN, STD)]}, "step 2.*max_value=255"),
        ({"rename": {"image": "pixels"}}, "new name comes first, as in {'pixels': 'image'}"),
        ({"rename": {"x": "label"}, "fields": "image"}, "delivers only 'image'"),
        ({"rename": {"label": "image"}}, "a field has it already"),
        ({"rename": ["image"]}, "must map new names to old"),
        ({"rename": {"x": "image"}, "as_tuple": True}, "a tuple has no names"),
    ],
)
def test_arguments_that_cannot_work_fail_at_once(class_folder, options, message):
    with pytest.raises(fio.FastioError, match=message) as caught:
        fio.Loader(class_folder, **{"batch_size": 4, **options})
    assert isinstance(caught.value, ValueError)
