"""Map-style Python datasets as sources."""

import sys
import threading
import types
from collections import namedtuple

import numpy as np
import pytest
from PIL import Image

import fastio_transforms as T
import pyfastio as fio
from loading import Computed, snapshot
from photos import encode, photo, pillow_rgb

PHOTOS = np.stack([photo(12, 16, seed) for seed in range(4)])
LABELS = np.arange(4, dtype=np.int64)


def whole(dataset, **options):
    return fio.Loader(dataset, len(dataset), **options).peek()


@pytest.mark.parametrize("picture", [np.asarray, Image.fromarray, np.asfortranarray])
@pytest.mark.parametrize(
    "sample",
    [
        lambda image, label: (image, label),
        lambda image, label: [image, label],
        lambda image, label: {"image": image, "label": label},
        namedtuple("Sample", ["image", "label"]),
    ],
)
def test_images_and_labels_in_any_container(picture, sample):
    dataset = Computed(4, lambda i: sample(picture(PHOTOS[i]), i))
    batch = whole(dataset, pipeline=[T.RandomHorizontalFlip(1)])
    assert snapshot(batch) == snapshot({"image": PHOTOS[:, :, ::-1], "label": LABELS})


def test_pillow_images_of_any_mode_become_rgb():
    pictures = [Image.fromarray(PHOTOS[0]).convert(mode) for mode in ("L", "RGB", "P", "RGBA")]
    expected = np.stack([picture.convert("RGB") for picture in pictures])
    assert snapshot(whole(pictures)["image"]) == snapshot(expected)


def test_a_torch_dataset():
    torch = pytest.importorskip("torch", reason="needs PyTorch")
    values = torch.arange(24.0, requires_grad=True).reshape(4, 3, 2).transpose(1, 2)
    batch = whole(torch.utils.data.TensorDataset(values, torch.arange(4)), output="torch")
    assert snapshot(batch) == snapshot({"data": values.detach(), "label": LABELS})


def test_an_array_is_a_dataset():
    array = np.arange(12, dtype=np.float16).reshape(4, 3)
    assert snapshot(whole(array)) == snapshot({"data": array})


def test_every_other_kind_of_value():
    samples = [{"f": i / 2, "t": f"é{i}", "b": b"\0" * i, "j": {"k": [i, None]}} for i in range(3)]
    expected = {name: [sample[name] for sample in samples] for name in samples[0]}
    assert snapshot(whole(samples)) == snapshot({**expected, "f": np.array([0, 0.5, 1])})


def test_declared_image_fields_take_files_and_paths(tmp_path):
    jpeg = encode(PHOTOS[0])
    (tmp_path / "a.png").write_bytes(encode(PHOTOS[1], "PNG"))
    dataset = Computed(3, [(jpeg, 0), (tmp_path / "a.png", 1), (PHOTOS[2], 2)].__getitem__)
    kinds = {"x": fio.fields.Image(), "y": fio.fields.Float()}
    images = np.stack([pillow_rgb(jpeg), PHOTOS[1], PHOTOS[2]])
    expected = snapshot({"x": images, "y": np.array([0.0, 1.0, 2.0])})
    assert snapshot(whole(fio.open(dataset, fields=kinds))) == expected
    dataset.fields = kinds
    assert snapshot(whole(dataset)) == expected


def test_a_dataset_may_reuse_its_array():
    shared = np.zeros((4, 4, 3), np.uint8)
    dataset = Computed(6, lambda i: shared.fill(i) or shared)
    assert whole(dataset, threads=1)["image"][:, 0, 0, 0].tolist() == list(range(6))


def test_a_change_between_epochs_is_seen():
    state = {"epoch": 0}
    loader = fio.Loader(Computed(6, lambda i: state["epoch"]), 2, threads=2)
    for state["epoch"] in range(5):
        assert {int(n) for batch in loader for n in batch["label"]} == {state["epoch"]}


def test_a_change_of_length_is_an_error():
    dataset = [1, 2, 3]
    loader = fio.Loader(dataset, 2)
    dataset.append(4)
    with pytest.raises(fio.FastioError, match="from 3 to 4 samples"):
        list(loader)


def test_no_threads_means_the_calling_thread():
    names = whole(Computed(4, lambda i: {"by": threading.current_thread().name}), threads=0)["by"]
    assert names == [threading.current_thread().name] * 4


def test_threads_call_the_dataset_at_the_same_time():
    meeting = threading.Barrier(3, timeout=30)
    dataset = Computed(4, lambda i: meeting.wait() if i else 0)
    assert sorted(fio.Loader(dataset, 3, indices=[1, 2, 3], threads=3).peek()["label"]) == [0, 1, 2]


@pytest.mark.parametrize("threads", [0, 1, 8])
@pytest.mark.parametrize("kind", [KeyError, IndexError, StopIteration])
def test_an_exception_reaches_the_caller_at_its_turn_with_the_samples_id(kind, threads):
    def sample(index):
        if index == 13:
            raise kind("no such luck")
        return index

    loader = fio.Loader(Computed(20, sample), 4, indices=range(19, -1, -1), threads=threads)
    epoch = iter(loader)
    assert next(epoch)["label"].tolist() == [19, 18, 17, 16]
    with pytest.raises(fio.DataError, match=f"sample 13 .*{kind.__name__}.*no such luck") as caught:
        next(epoch)
    assert type(caught.value.__cause__) is kind
    assert next(epoch)["label"].tolist() == [11, 10, 9, 8]


@pytest.mark.parametrize(
    ("first", "odd", "message"),
    [
        ({"a": 1}, {"b": 1}, "'a' is missing"),
        ((1, 2), (1, 2, 3), "3 values"),
        ({"a": 1}, {"a": 1.5}, "'a'.*1.5 does not fit"),
        ({"a": 1}, {"a": None}, "'a'.*None"),
        ({"a": "text"}, {"a": 1}, "expected Text"),
        (np.zeros(3), np.zeros((3, 1)), "shape"),
        (PHOTOS[0], PHOTOS[0] / 255, "float64"),
    ],
)
def test_a_sample_unlike_the_first_is_named(first, odd, message):
    with pytest.raises(fio.DataError, match=f"sample 2 .*{message}"):
        whole([first, first, odd, first])


@pytest.mark.parametrize("pipeline", [[], [T.CenterCrop(14)], [T.Resize(8), T.Convert("float32")]])
def test_a_damaged_image_is_named(pipeline):
    good, small = encode(photo(64, 64)), encode(photo(12, 64), quality=95)
    damaged = small[: len(small) - 300] + small[-2:]
    source = fio.open([(good,), (small,), (damaged,), (good,)], fields={"x": fio.fields.Image()})
    with pytest.raises(fio.DataError, match="sample 2 .*field 'x'"):
        whole(source, pipeline=pipeline, ragged="x", threads=1)


@pytest.mark.parametrize(("source", "message"), [([], "no samples"), (iter([1]), "__getitem__")])
def test_what_is_no_dataset(source, message):
    with pytest.raises(fio.FastioError, match=message):
        fio.Loader(source, 1)


def test_samples_load_while_another_thread_is_importing_pillow(monkeypatch):
    """Its module is then known to Python, but has no classes yet."""
    monkeypatch.setitem(sys.modules, "PIL.Image", types.ModuleType("PIL.Image"))
    source = fio.open(
        [{"image": pixels} for pixels in PHOTOS], fields={"image": fio.fields.Image()}
    )
    np.testing.assert_array_equal(whole(source)["image"], PHOTOS)
