"""RandomApply, RandomChoice and Views, and what holds for whole recipes."""

import hashlib
import json
import runpy
import sys

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from loading import MEAN, STD, snapshot, transformed
from photos import photo, pillow_rgb
from places import ROOT
from pyfastio._media.image.column import Images
from pyfastio._native import lib

F = fio.fields
FLIP, INVERT = T.RandomHorizontalFlip(1), T.RandomSolarize(0, 1)


def images(pipeline, count=400, name="image", **options):
    samples = [{"image": photo(6, 8)}] * count
    return list(transformed(samples, pipeline, **options)[name])


def test_random_apply_runs_all_or_nothing():
    image = photo(6, 8)
    results = images([T.RandomApply([FLIP, INVERT], 0.25)])
    applied = sum(np.array_equal(result, 255 - image[:, ::-1]) for result in results)
    assert applied + sum(np.array_equal(result, image) for result in results) == 400
    assert 70 < applied < 130


def test_random_choice_follows_its_weights():
    choice = T.RandomChoice([T.CenterCrop(side) for side in (1, 2, 3, 4)], [1, 0, 6, 3])
    counts = np.bincount([len(result) for result in images([choice], 1000)])[1:]
    assert counts[1] == 0
    assert abs(counts - [100, 0, 600, 300]).max() < 50


def test_every_field_stays_with_its_sample():
    kinds = {"image": F.Image(), "boxes": F.Boxes(), "ids": F.Int(per="boxes"), "text": F.Text()}
    boxes = np.array([[0, 0, 2, 2], [5, 5, 7, 7]], np.float32)
    samples = [
        {"image": photo(8 + i, 8, i), "boxes": boxes, "ids": np.array([i, -i]), "text": str(i)}
        for i in range(20)
    ]
    batch = transformed(samples, [T.RandomApply([T.Crop(0, 0, 4, 4)])], kinds)
    assert {len(each) for each in batch["ids"]} == {1, 2}
    for sample, image, kept, ids, text in zip(samples, *batch.values(), strict=True):
        cropped = len(kept) == 1
        assert np.array_equal(image, sample["image"][:4, :4] if cropped else sample["image"])
        assert (list(ids), text) == (list(sample["ids"][: len(kept)]), sample["text"])


def test_an_error_in_a_branch_names_its_own_sample():
    samples = [{"image": photo(2 if i == 13 else 8, 8)} for i in range(16)]
    with pytest.raises(fio.DataError, match=r"sample 13\b"):
        transformed(samples, [T.RandomChoice([T.RandomCrop(4), T.RandomCrop(5)])])


def test_nested_operations_have_streams_of_their_own():
    coin, image = T.RandomHorizontalFlip(), photo(6, 8)
    for steps in ([coin, T.RandomApply([coin], 1)], [T.RandomApply([coin], 1)] * 2):
        assert 160 < sum(np.array_equal(result, image) for result in images(steps)) < 240
    views = [T.Views({"a": [coin], "b": [coin]})]
    a, b = (images(views, name=name, ragged=()) for name in "ab")
    assert 160 < sum(map(np.array_equal, a, b)) < 240


def test_adding_an_operation_leaves_the_draws_of_others_alone():
    steps = [T.RandomApply([T.Cutout(2)]), T.RandomChoice([FLIP, T.RandomTranslate(2)])]
    idle = [T.RandomApply([T.Pad(0)]), T.RandomChoice([T.ColorJitter()]), T.RandomGrayscale(0)]
    assert np.array_equal(images(steps, 50), images(idle + steps, 50))
    one, two = T.Views({"a": steps}), T.Views({"b": steps, "a": steps})
    assert np.array_equal(*(images([views], 50, "a", ragged=()) for views in (one, two)))


def test_size_can_change_between_epochs_at_any_depth(class_folder):
    outer, inner = T.RandomCrop(40, 2), T.RandomResizedCrop(8)
    steps = [outer, T.Views({"a": [], "b": [T.RandomApply([inner], 1)]})]
    with fio.Loader(class_folder, 8, pipeline=steps) as loader:
        for op, size, sides in [(inner, 8, (40, 8)), (inner, 12, (40, 12)), (outer, 30, (30, 12))]:
            op.size = size
            assert {(batch["a"].shape[1], batch["b"].shape[1]) for batch in loader} == {sides}


def test_views_replace_the_image_and_equal_pillows_crops(class_folder):
    views = T.Views({"a": [T.Crop(9, 17, 20, 10)], "b": [T.Crop(30, 20, 15, 25), FLIP]})
    with fio.Loader(class_folder, 24, pipeline=[views], as_tuple=True) as loader:
        a, b, labels = loader.peek()
    pixels = np.array([pillow_rgb(path)[:48, :48] for path in sorted(class_folder.glob("*/*"))])
    assert np.array_equal(a, pixels[:, 9:29, 17:27])
    assert np.array_equal(b, pixels[:, 30:45, 20:45][:, :, ::-1])
    assert labels.shape == (24,)
    with fio.Loader(class_folder, 24, pipeline=[views], fields="b") as loader:
        assert snapshot(loader.peek()) == snapshot({"b": b})


@pytest.mark.parametrize(
    ("second", "region"),
    [([T.Crop(30, 20, 15, 25)], (36, 28)), ([FLIP, T.Resize((9, 9))], None), ([T.Pad(1)], None)],
)
def test_views_decode_a_file_once_and_no_more_than_they_show(
    class_folder, monkeypatch, second, region
):
    decoded, write = [], Images.write

    def spy(self, out):
        if (self._images["encoding"] == lib.FASTIO_ENCODING_JPEG).any():
            decoded.extend(zip(self._crop.height, self._crop.width, strict=True))
        write(self, out)

    monkeypatch.setattr(Images, "write", spy)
    steps = [T.Views({"a": [T.Crop(9, 17, 20, 10)], "b": second})]
    with fio.Loader(
        class_folder, 24, pipeline=steps, ragged="b", approximate=True, threads=0
    ) as it:
        it.peek()
    whole = [pillow_rgb(path).shape[:2] for path in sorted(class_folder.glob("*/*"))]
    assert decoded == ([region] * 24 if region else whole)


def test_each_view_has_its_own_targets():
    kinds = {"boxes": F.Boxes(), "image": F.Image(), "ids": F.Int(per="boxes"), "n": F.Int()}
    boxes = np.array([[0, 0, 2, 2], [5, 5, 7, 7]], np.float32)
    sample = {"boxes": boxes, "image": photo(8, 8), "ids": np.array([3, 4]), "n": 1}
    steps = [T.Views({"a": [T.Crop(4, 4, 4, 4)], "b": []}), T.Crop(0, 0, 3, 3, on=["b", "b_boxes"])]
    batch = transformed([sample], steps, kinds, ragged=())
    assert list(batch) == ["a", "a_boxes", "a_ids", "b", "b_boxes", "b_ids", "n"]
    assert batch["a_boxes"][0].tolist() == [[1, 1, 3, 3]]
    assert (batch["a_ids"][0].tolist(), batch["b_ids"][0].tolist()) == ([4], [3])


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (lambda: FLIP, [5, 0, 10, 5]),
        (lambda: T.RandomHorizontalFlip(1, on="b_boxes"), [5, 0, 10, 5]),
        (lambda: T.Resize((40, 40)), [0, 0, 20, 20]),
        (lambda: T.BoxEncoder([[0, 0, 0.5, 0.5]], on="b_boxes"), [0.25, 0.25, 0.5, 0.5]),
    ],
)
def test_after_views_of_two_sizes_boxes_lie_on_their_own_view(step, expected):
    kinds = {"image": F.Image(), "boxes": F.Boxes()}
    sample = {"image": photo(20, 20), "boxes": np.array([[0, 0, 10, 10]], np.float32)}
    steps = [T.Views({"a": [], "b": [T.Resize((10, 10))]}), step()]
    assert transformed([sample], steps, kinds, ragged=())["b_boxes"][0].tolist() == [expected]


def test_encoded_boxes_are_not_left_behind_by_a_view():
    sample = {"image": photo(8, 8), "boxes": np.array([[0, 0, 4, 4]], np.float32)}
    steps = [T.BoxEncoder([[0, 0, 0.5, 0.5]]), T.Views({"a": [FLIP]})]
    with pytest.raises(ValueError, match="'boxes' cannot move once encoded"):
        transformed([sample], steps, {"image": F.Image(), "boxes": F.Boxes()}, ragged=())


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (lambda: [T.RandomApply([])], "at least one"),
        (lambda: [T.RandomApply([T.Normalize(0, 1)])], "RandomApply.*'image' would be"),
        (lambda: [T.RandomChoice([FLIP], [1, 2])], "1 weights"),
        (lambda: [T.RandomChoice([FLIP, T.Pad(1, -1)])], "RandomChoice.*Pad.*does not fit"),
        (lambda: [T.Views([FLIP])], "takes a dict"),
        (lambda: [T.Views({"label": []})], "already a field 'label'"),
        (lambda: [T.Views({"a": [T.Convert("float32"), INVERT]})], "view 'a', RandomSolarize"),
        (lambda: [T.Views({"a": [T.Pad(1, on="label")]})], "view 'a', Pad.*no field 'label'"),
        (lambda: [T.Views({"a": [T.MixUp(num_classes=2)]})], "view 'a'.*MixUp.*after Views"),
    ],
)
def test_what_cannot_work_fails_before_any_batch(steps, message):
    with pytest.raises(ValueError, match=message):
        fio.Loader([{"image": photo(8, 8), "label": 0}], 1, pipeline=steps())


def everything():
    strong = [
        T.RandomResizedCrop(24, interpolation="bicubic"),
        T.RandomApply([T.ColorJitter(0.4, 0.4, 0.4, 0.1), T.GaussianBlur(5)], 0.7),
        T.RandomChoice([T.RandAugment(), T.TrivialAugmentWide(), T.RandomAffine(20, (0.1, 0.1))]),
        T.Normalize(MEAN, STD),
        T.RandomErasing(value="random"),
    ]
    weak = [T.CenterCrop(60), T.RandomCrop(50, 3), T.Resize(16), T.RandomTranslate(2), T.Cutout(3)]
    mixes = [op(num_classes=3, on="strong") for op in (T.MixUp, T.CutMix)]
    return [T.Views({"strong": strong, "weak": weak}), T.RandomChoice(mixes)]


@pytest.mark.parametrize("approximate", [False, True])
def test_the_same_bytes_however_the_work_is_shared(class_folder, tmp_path, approximate):
    def run(source=class_folder, **options):
        options.update(pipeline=everything(), shuffle=True, approximate=approximate)
        with fio.Loader(source, 20, last_batch="pad", **options) as loader:
            return snapshot([loader, loader])

    expected = run(threads=0)
    assert run(threads=1) == expected
    assert run(threads=7) == expected
    if not approximate:
        fio.pack(class_folder, tmp_path / "photos.fio")
        assert run(tmp_path / "photos.fio", processes=1) == expected


PINNED = {
    "RandomCrop": [T.RandomCrop(9, 3)],
    "RandomTranslate": [T.RandomTranslate(3)],
    "RandomAffine": [T.RandomAffine(30, (0.1, 0.2), (0.8, 1.2), (-5, 5, -9, 9))],
    "RandomRotation": [T.RandomRotation(90)],
    "ColorJitter": [T.ColorJitter(0.4, 0.4, 0.4, 0.1)],
    "RandomGrayscale": [T.RandomGrayscale(0.5)],
    "RandomSolarize": [T.RandomSolarize(128)],
    "GaussianBlur": [T.GaussianBlur(7)],
    "RandAugment": [T.RandAugment()],
    "TrivialAugmentWide": [T.TrivialAugmentWide()],
    "RandomErasing": [T.Convert("float16"), T.RandomErasing(value="random")],
    "Cutout": [T.Cutout(3)],
    "MixUp": [T.MixUp(num_classes=2)],
    "CutMix": [T.CutMix(num_classes=2)],
    "RandomApply": [T.RandomApply([T.Cutout(3)])],
    "RandomChoice": [T.RandomChoice([T.Cutout(3), FLIP])],
    "Views": [T.Views({"a": [T.Cutout(3)], "b": [T.Cutout(3)]})],
}


def digest(pipeline):
    ramp = np.arange(12 * 14 * 3).reshape(12, 14, 3)
    samples = [{"image": (ramp**2 // i % 251).astype("B"), "label": i % 2} for i in range(1, 33)]
    with fio.Loader(samples, 16, pipeline=pipeline, seed=7) as loader:
        data = b"".join(array.tobytes() for batch in loader for array in batch.values())
    return hashlib.sha256(data).hexdigest()[:16]


def test_draws_are_those_of_earlier_releases():
    golden = json.loads((ROOT / "tests" / "golden" / "augmentations.json").read_text())
    assert {name: digest(pipeline) for name, pipeline in PINNED.items()} == golden


@pytest.mark.parametrize(
    ("example", "shown"),
    [
        ("simclr", "b (24, 3, 224, 224)"),
        ("dino", "global (48, 3, 224, 224), local (192, 3, 96, 96)"),
    ],
)
def test_examples(example, shown, class_folder, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [example, str(class_folder)])
    runpy.run_path(str(ROOT / "docs" / "examples" / f"{example}.py"), run_name="__main__")
    assert shown in capsys.readouterr().out
