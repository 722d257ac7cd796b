"""`fio.show`: what it draws, and that a loader does not notice."""

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from loading import MEAN, STD, snapshot
from photos import photo
from pyfastio import fields

GAP, SIDE = 6, 224  # A picture of this size is drawn pixel for pixel.
PHOTOS = [photo(SIDE, SIDE, seed) for seed in range(3)]


class Labelled(list):
    classes = ["ant", "bee", "cat"]


SAMPLES = Labelled({"image": image, "label": label} for label, image in enumerate(PHOTOS))


def cell(sheet, column=0):
    left = GAP + column * (SIDE + GAP)
    return np.asarray(sheet)[GAP : GAP + SIDE, left : left + SIDE]


def shown(pipeline=(), source=SAMPLES, batch_size=3, **options):
    with fio.Loader(source, batch_size, pipeline=pipeline, **options) as loader:
        return fio.show(loader)


def assert_shows_the_photos(sheet):
    for column, expected in enumerate(PHOTOS):
        np.testing.assert_array_equal(cell(sheet, column), expected)


@pytest.fixture
def words(monkeypatch):
    """All that is written on sheets."""
    from PIL import ImageDraw

    written, text = [], ImageDraw.ImageDraw.text

    def noting(pen, place, line, *args, **options):
        written.append(line.strip())
        text(pen, place, line, *args, **options)

    monkeypatch.setattr(ImageDraw.ImageDraw, "text", noting)
    return written


@pytest.mark.parametrize("ragged", [(), "image"])
@pytest.mark.parametrize(
    "pipeline",
    [
        [],
        [T.Normalize(MEAN, STD)],
        [T.Normalize(MEAN, STD, dtype="float16", layout="HWC")],
        [T.Normalize(MEAN, STD, layout="channels_last")],
        [T.Convert("float32"), T.Normalize((120, 110, 100), 60, max_value=1)],
        [T.Normalize(MEAN, STD), T.Normalize(0.5, (1, 2, 3), max_value=2)],
        [T.Map(lambda image, rng: image / np.float32(255)), T.Normalize(MEAN, STD, max_value=1)],
        [T.Normalize(MEAN, STD), T.Map(lambda image, rng: image)],
        [T.RandomChoice([T.Normalize(MEAN, STD), T.Normalize(MEAN, STD)])],
    ],
    ids=repr,
)
def test_normalize_is_undone_exactly(pipeline, ragged):
    assert_shows_the_photos(shown(pipeline, ragged=ragged))


def test_values_that_erasing_puts_out_of_range_do_not_dim_the_rest():
    erase = T.RandomErasing(1, scale=(0.2, 0.3), value="random")
    same = (cell(shown([T.Normalize(MEAN, STD), erase])) == PHOTOS[0]).all(axis=2)
    assert 0.65 < same.mean() < 0.85


def test_tensors_and_steps_on_a_device():
    pytest.importorskip("torch")
    normalize = T.Normalize(MEAN, STD, layout="channels_last")
    assert_shows_the_photos(shown([normalize, T.Convert("bfloat16")], output="torch"))
    on_device = [T.ToDevice(), normalize, T.MapBatch(lambda images, rng: images.clone())]
    assert_shows_the_photos(shown(on_device, device="cpu", collate=len))


def test_torchvisions_normalize_is_undone_too():
    torch, v2 = pytest.importorskip("torch"), pytest.importorskip("torchvision.transforms.v2")
    theirs = v2.Compose([v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)])
    assert_shows_the_photos(shown([T.Torchvision(theirs)]))


@pytest.mark.parametrize(
    "options",
    [
        {"as_tuple": True},
        {"collate": lambda batch: 1 / 0},
        {"rename": {"pixel_values": "image", "labels": "label"}},
        {"threads": 0},
        {"processes": 1},
        {"batch_size": 8, "last_batch": "pad"},
        {"batch_size": [[0, 1, 2]]},
    ],
    ids=lambda options: "-".join(options),
)
def test_the_loaders_form_makes_no_difference(options):
    pipeline = [T.Normalize(MEAN, STD)]
    assert shown(pipeline, **options) == shown(pipeline)


def test_it_draws_the_next_batch_and_leaves_the_loader_as_it_was(class_folder):
    def new():
        return fio.Loader(class_folder, 3, shuffle=True, pipeline=[T.RandomResizedCrop(SIDE)])

    with new() as loader, new() as untouched:
        for _ in range(2):
            state, sheet = loader.state_dict(), fio.show(loader)
            assert loader.state_dict() == state
            np.testing.assert_array_equal(cell(sheet, 2), untouched.peek()["image"][2])
            epoch = iter(loader)
            first = next(epoch)
            state, stats = loader.state_dict(), loader.stats()
            fio.show(loader)
            assert loader.state_dict() == state
            assert {**loader.stats(), "checkpoints": 0} == {**stats, "checkpoints": 0}
            assert snapshot([first, *epoch]) == snapshot(untouched)


def test_a_substitute_is_neither_drawn_nor_logged(words):
    samples = [*SAMPLES[:2], {"image": None, "label": 2}]
    with fio.Loader(samples, 3, on_error="replace") as loader:
        fio.show(loader)
        assert words == ["0", "#0", "1", "#1"] and loader.errors == []


def test_each_view_has_its_own_scale_and_targets(words):
    kinds = {"image": fields.Image, "boxes": fields.Boxes, "labels": fields.Int(per="boxes")}
    sample = {"image": PHOTOS[0], "boxes": [[10, 20, 100, 50]], "labels": [1]}
    views = {"a": [T.Normalize(MEAN, STD)], "a_b": [T.RandomHorizontalFlip(1), T.Normalize(0, 2)]}
    sheet = shown([T.Views(views)], fio.open(Labelled([sample]), fields=kinds))
    for column, pixels, left in ((0, PHOTOS[0], 10), (1, PHOTOS[0][:, ::-1], 124)):
        ys, xs = (cell(sheet, column) != pixels).any(axis=2).nonzero()
        assert (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1) == (left, 20, left + 90, 50)
    assert words == ["bee", "a", "#0", "bee", "a_b"]


def test_labels_probabilities_and_captions(words):
    shown(batch_size=2)
    assert words == ["0: ant", "#0", "1: bee", "#1"]
    words.clear()
    with fio.Loader(SAMPLES, 2, pipeline=[T.MixUp(alpha=9, num_classes=3)]) as loader:
        ant, bee, _ = loader.peek()["label"][0]
        fio.show(loader, count=1)
    assert words == [*sorted([f"{ant:.2f} ant", f"{bee:.2f} bee"], reverse=True), "#0"]
    words.clear()
    smoothed = np.array([0.1, 0.8, 0.1])
    fio.show(Labelled([{"image": PHOTOS[0], "label": smoothed, "caption": "one\nbee"}]))
    assert words == ["0.80 bee", "one bee", "#0"]


def test_deep_images_are_stretched_over_their_own_range():
    image = PHOTOS[0].copy()
    image[0, 0], image[0, 1] = 0, 255
    deep = image.astype(np.uint16) * 16 + 100
    for pixels, expected in ((deep, image), (deep[:, :, :1], image[:, :, [0, 0, 0]])):
        kind = fields.Image(channels=pixels.shape[2], dtype="uint16")
        source = fio.open([{"image": pixels}], fields={"image": kind})
        for pipeline in ([], [T.Normalize(MEAN[: kind.channels], STD[: kind.channels])]):
            np.testing.assert_array_equal(cell(shown(pipeline, source)), expected)


def test_of_many_bands_the_first_three_are_drawn():
    kind = fields.Image(channels=6)
    source = fio.open([{"image": np.dstack(PHOTOS[:2])}], fields={"image": kind})
    sheet = shown([T.Normalize(MEAN + STD, STD + MEAN)], source)
    np.testing.assert_array_equal(cell(sheet), PHOTOS[0])


def test_a_clip_is_drawn_as_some_of_its_frames():
    clip = np.stack([PHOTOS[0], PHOTOS[2], PHOTOS[1], *[PHOTOS[2]] * 4])
    assert_shows_the_photos(shown([T.Normalize(MEAN, STD)], [{"clip": clip}]))


def test_a_source_or_its_path_gives_samples_of_any_size(class_folder, words):
    with fio.open(class_folder) as source:
        assert fio.show(source, count=5) == fio.show(class_folder, count=5)
        assert len(words) == 20 and len({line for line in words if ": " in line}) > 1
        assert fio.show(fio.Mix([source, source], [1, 2]), count=2).width == 2 * SIDE + 3 * GAP
        assert source[0]["label"] == 0  # It is still open.


def test_what_cannot_be_drawn_is_refused(class_folder):
    with pytest.raises(fio.UsageError, match=r"no Image field to draw, only 'x' \(Array\)"):
        fio.show([{"x": np.zeros((3, 8, 8))}])
    with pytest.raises(fio.UsageError, match="Loader .* no Image field"):
        shown(fields="label")
    with pytest.raises(fio.UsageError, match="give it the loader"):
        fio.show(SAMPLES[0])
    with pytest.raises(fio.UsageError, match="count"):
        fio.show(class_folder, count=0)


@pytest.mark.parametrize("rows", [1, 150])
def test_a_mark_for_no_data_does_not_wash_out_the_rest(rows):
    image = PHOTOS[0].copy()
    image[-1, 0], image[-1, 1], image[:rows] = 0, 255, 0
    tile = image.astype(np.int16) * 30 - 1000
    tile[:rows] = -32768
    source = fio.open([{"image": tile}], fields={"image": fields.Image(dtype="int16")})
    np.testing.assert_array_equal(cell(fio.show(source)), image)


def test_ignored_classes_are_white():
    mask = np.zeros((SIDE, SIDE), np.int16)
    mask[0, :3] = 255, -1, 1
    kinds = {"image": fields.Image, "mask": fields.Mask(dtype="int16")}
    source = fio.open([(np.zeros_like(PHOTOS[0]), mask)], fields=kinds)
    drawn = cell(fio.show(source))[0, :3]
    assert drawn.any(axis=1).all() and (np.ptp(drawn, axis=1) == 0).tolist() == [True, True, False]
