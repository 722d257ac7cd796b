"""Image operations on clips, which must do to each frame what they do to a lone image."""

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from loading import MEAN, STD, snapshot

FIELDS = fio.fields


def clips(channels=3, lengths=(3, 3, 3, 3, 3)):
    rng = np.random.default_rng(0)
    shapes = [(length, 20 + n, 30 - n, channels) for n, length in enumerate(lengths)]
    return [rng.integers(0, 256, shape, np.uint8) for shape in shapes]


def batch_of(samples, pipeline, kinds=None, **options):
    with fio.Loader(fio.open(samples, fields=kinds), 8, pipeline=pipeline, **options) as loader:
        return loader.peek()


@pytest.mark.parametrize(
    "pipeline",
    [
        [T.RandomResizedCrop(12), T.RandomHorizontalFlip(), T.Normalize(MEAN, STD)],
        [T.Normalize(MEAN, STD), T.RandomVerticalFlip(), T.Convert("float16"), T.CenterCrop(9)],
        [T.RandomCrop(16), T.RandomApply([T.RandomVerticalFlip(1)]), T.Resize(9)],
        [T.Resize((8, 9)), T.Cutout(4), T.Cutout(2)],
        [T.CenterCrop(12), T.CutMix(num_classes=5)],
        [T.CenterCrop(12), T.Normalize(MEAN, STD), T.CutMix(num_classes=5)],
    ],
    ids=["fused", "planar", "nested", "kernels", "mixed", "planar-mixed"],
)
def test_each_frame_gets_the_draw_of_its_clip(pipeline):
    samples = list(zip(clips(), range(5), strict=True))
    frames = [batch_of([(clip[k], n) for clip, n in samples], pipeline) for k in range(3)]
    expected = np.stack([frame["image"] for frame in frames], axis=1)
    for threads in (0, 2):
        batch = batch_of(samples, pipeline, threads=threads)
        assert snapshot(batch) == snapshot({"data": expected, "label": frames[0]["label"]})


def test_grey_clips_of_different_lengths_from_files(tmp_path):
    arrays = clips(1, (1, 4, 2))
    for number, clip in enumerate(arrays):
        np.save(tmp_path / f"{number}.npy", clip)
    pipeline = [T.Crop(1, 2, 5, 6), T.RandomHorizontalFlip(1), T.Transpose((3, 0, 1, 2))]
    batch = batch_of(tmp_path, pipeline, ragged="data")
    expected = [clip[:, 1:6, 7:1:-1].transpose(3, 0, 1, 2) for clip in arrays]
    assert snapshot(batch["data"]) == snapshot(expected)


def test_targets_of_the_whole_clip_and_masks_of_each_frame_move_along():
    boxes = np.float32([[0, 0, 4, 4], [5, 5, 25, 19]])
    samples = [
        {"x": clip, "masks": clip[..., 0], "mask": clip[0, ..., 1], "boxes": boxes, "ids": [7, 8]}
        for clip in clips()
    ]
    kinds = {"mask": FIELDS.Mask, "boxes": FIELDS.Boxes, "ids": FIELDS.Int(per="boxes")}
    on = ["x", "masks", "mask", "boxes"]
    pipeline = [T.RandomCrop(10, on=on), T.RandomHorizontalFlip(on=on)]
    batch = batch_of(samples, pipeline, {"x": FIELDS.Array, "masks": FIELDS.Array, **kinds})
    assert (batch.pop("masks") == batch["x"][..., 0]).all()
    stills = [{**sample, "x": sample["x"][0]} for sample in samples]
    pipeline = [T.RandomCrop(10), T.RandomHorizontalFlip()]
    expected = batch_of(stills, pipeline, {"x": FIELDS.Image, **kinds})
    assert snapshot({**batch, "x": batch["x"][:, 0]}) == snapshot(expected)


def test_an_array_beside_an_image_is_a_clip_only_if_it_is_named():
    samples = [{"image": clip[0], "clip": clip} for clip in clips()[:1]]
    assert (batch_of(samples, [T.RandomVerticalFlip(1)])["clip"] == samples[0]["clip"]).all()
    batch = batch_of(samples, [T.RandomResizedCrop(8, on=["image", "clip"])])
    assert snapshot(batch["clip"][:, 0]) == snapshot(batch["image"])


def test_a_normalised_clip_keeps_its_layout_through_a_function():
    pipeline = [T.Normalize(MEAN, STD), T.Map(lambda x, rng: x[::2], on="data"), T.CenterCrop(4)]
    assert batch_of(clips(), pipeline)["data"].shape == (5, 2, 3, 4, 4)


def test_a_changed_attribute_reaches_clips():
    crop = T.CenterCrop(4)
    with fio.Loader(clips(), 5, pipeline=[crop]) as loader:
        assert next(iter(loader))["data"].shape == (5, 3, 4, 4, 3)
        crop.size = 6
        assert next(iter(loader))["data"].shape == (5, 3, 6, 6, 3)


def test_what_is_no_clip_is_refused():
    with pytest.raises(ValueError, match="no clip of .* Transpose"):
        batch_of(clips(5), [T.CenterCrop(4)])
    with pytest.raises(ValueError, match="channels_last"):
        batch_of(clips(), [T.Normalize(MEAN, STD, layout="channels_last")])
    for bad in (clips(1)[0], clips()[0][:0]):
        with pytest.raises(fio.DataError, match="sample 5 .*cannot take a clip of shape"):
            batch_of([*clips(), bad], [T.CenterCrop(4)], threads=0)


def test_extracted_frames_are_images():
    arrays = clips(3, (3, 5))
    pipeline = [T.ElementExtract([2, 0], to=["late", "early"]), T.Crop(0, 0, 4, 5)]
    batch = batch_of(arrays, pipeline, fields=["early", "late"])
    assert [frames.tolist() for frames in batch.values()] == [
        [clip[k, :4, :5].tolist() for clip in arrays] for k in (0, 2)
    ]
    with pytest.raises(fio.DataError, match=r"sample 0 .*needs element 3, but its shape is \[3,"):
        batch_of(arrays, [T.ElementExtract(3)])


def test_a_copy_is_left_alone_by_what_changes_its_original(tmp_path):
    def blank(value, rng):
        if isinstance(value, dict):
            value["a"].clear()
        else:
            value[...] = 0
        return value

    samples = [{"x": np.arange(1, 5), "notes": {"a": [1]}}] * 2
    fio.pack(samples, tmp_path / "a.fio")
    pipeline = [T.Copy("y"), T.Copy("kept", on="notes"), T.Map(blank, on=["x", "notes"])]
    for source in (samples, tmp_path / "a.fio"):
        batch = batch_of(source, pipeline)
        assert (batch["x"].tolist(), batch["y"].tolist()) == ([[0] * 4] * 2, [[1, 2, 3, 4]] * 2)
        assert (batch["notes"], batch["kept"]) == ([{"a": []}] * 2, [{"a": [1]}] * 2)
    pipeline = [T.Copy("y"), T.Slice(end=2, on="y")]
    assert batch_of(tmp_path / "a.fio", pipeline, fields="y")["y"].tolist() == [[1, 2]] * 2


def test_masks_of_each_frame_are_not_left_behind_unasked():
    def flipped(labels, on=None):
        samples = [{"clip": np.zeros((2, 4, 5, 3), np.uint8), "labels": labels}]
        pipeline = [T.RandomHorizontalFlip(p=1, on=on)]
        return fio.Loader(samples, 1, pipeline=pipeline, threads=0).peek()["labels"][0]

    labels = np.arange(40).reshape(2, 4, 5)
    with pytest.raises(ValueError, match=r"leave 'labels' behind.*on=\['clip', 'labels'\]"):
        flipped(labels)
    assert np.array_equal(flipped(labels, "clip"), labels)
    assert np.array_equal(flipped(labels[:, :2]), labels[:, :2])
