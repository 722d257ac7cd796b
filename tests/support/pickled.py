"""An example of every public kind and operation, to be pickled by one release and loaded by all.

Run as a script with a release on the path, it writes that release's file in golden/.
"""

import base64
import json
import pickle
import sys

import numpy as np

import fastio_transforms as T
import pyfastio as fio
from fastio_ffcv import fields as ffcv_fields
from fastio_ffcv import transforms as ffcv
from fastio_ffcv.fields import decoders
from photos import photo

F = fio.fields


def invert(image, rng):
    return 255 - image


class Invert(fio.Op):
    def transform(self, sample, rng):
        return {"image": invert(sample["image"], rng)}


class Reverse(fio.Op):
    def transform_batch(self, batch, rng):
        return {"image": batch["image"][::-1]}


def scenes():
    boxes = np.array([[2, 3, 20, 18], [8, 1, 30, 22]], np.float32)
    samples = [
        {"image": photo(24, 32, seed=n), "boxes": boxes, "labels": [1, 2], "label": n % 3}
        for n in range(4)
    ]
    kinds = {"image": F.Image, "boxes": F.Boxes, "labels": F.Int(per="boxes"), "label": F.Int}
    return fio.open(samples, fields=kinds)


def pictures():
    return fio.open([{"image": photo(24, 32, seed=n), "label": n % 3} for n in range(4)])


def volumes():
    return fio.open([{"data": np.arange(120.0).reshape(4, 5, 6) * n} for n in range(4)])


def tones():
    samples = [{"audio": np.sin(np.arange(3000) / n).astype(np.float32)} for n in range(2, 6)]
    return fio.open(samples, fields={"audio": F.Audio(sample_rate=8000)})


def kinds():
    return [
        F.Array("int16", (None, 3)),
        F.Audio(sample_rate=8000, channels=2, resample=True),
        F.Boxes(),
        F.Bytes(),
        F.Float(per="boxes"),
        F.Image(channels=1, exif=False),
        F.Int(),
        F.Json(),
        F.Keypoints(shape=(None, 2, 3), flip_order=(1, 0)),
        F.Mask(dtype="int32"),
        F.Text(),
    ]


def pipelines():
    """Each is a source, and operations that it can go through."""
    crop, flip = T.RandomResizedCrop(16), T.RandomHorizontalFlip()
    for op in [
        T.BrightnessContrast(brightness=(0.8, 1.2)),
        T.CenterCrop(8),
        T.ColorJitter(0.4, 0.4, 0.4, 0.1),
        T.ColorTwist(hue=(-20, 20)),
        T.Convert("float32", on="image"),
        T.Copy("twin", on="image"),
        T.Crop(1, 2, 10, 12),
        T.CutMix(num_classes=3),
        T.Cutout(6, fill=(1, 2, 3)),
        T.GaussianBlur(3),
        T.Hsv(saturation=(0.5, 1.5)),
        T.Map(invert),
        T.Map(invert, jit=True),
        T.MapBatch(invert, returns=F.Image()),
        T.MixUp(num_classes=3),
        T.Normalize([0.5] * 3, [0.25] * 3),
        T.Pad(2, fill=7),
        T.RandAugment(),
        T.RandomAffine(10, (0.1, 0.1), (0.9, 1.1), 5),
        T.RandomApply([flip, Invert(on="image")]),
        T.RandomChoice([T.RandomVerticalFlip(), T.RandomGrayscale(0.5)], p=[1, 2]),
        T.RandomCrop(20, padding=2),
        T.RandomErasing(1.0, value=9),
        T.RandomRotation(30, "bilinear"),
        T.RandomSolarize(100),
        T.RandomTranslate(3),
        T.Resize(12, "bicubic"),
        T.TrivialAugmentWide(),
        T.Views({"first": [crop, flip], "second": [crop]}),
        Invert(on="image"),
    ]:
        yield pictures, [op]
    yield pictures, [flip, T.RandomVerticalFlip(), T.RandomGrayscale(0.5)]
    yield pictures, [T.RandomApply([Reverse(on="image")], 1.0), T.Views({"a": [Invert()]})]
    yield pictures, [T.RandomApply([T.MixUp(num_classes=3)]), T.RandomChoice([Reverse()])]
    yield scenes, [T.RandomIoUCrop(), crop]
    yield scenes, [T.RandomBoxCrop(), T.Resize((30, 30)), T.BoxEncoder(T.ssd300_anchors()[::400])]
    yield volumes, [T.RandomSlice((3, 4, 5)), T.RandomFlip([0, 2]), T.Transpose((2, 0, 1))]
    yield volumes, [T.Slice(rel_start=0.2, rel_end=0.8, axes=1), T.ElementExtract(1)]
    yield tones, [T.TrimSilence(), T.SpeedPerturb(), T.Resample(4000), T.ReflectPad(8)]
    features = [T.Preemphasis(), T.Spectrogram(64, 32), T.MelFilterBank(8), T.ToDecibels()]
    yield tones, [*features, T.SpliceFrames(2), T.NormalizeFeatures(), T.SpecAugment(freq_width=3)]


def ffcv_objects():
    """Those that can be made without torch."""
    return [
        ffcv_fields.BytesField(),
        ffcv_fields.FloatField(),
        ffcv_fields.IntField(),
        ffcv_fields.JSONField(),
        ffcv_fields.NDArrayField(np.dtype("float32"), (2, 3)),
        ffcv_fields.RGBImageField(write_mode="jpg", max_resolution=64),
        decoders.BytesDecoder(),
        decoders.CenterCropRGBImageDecoder((8, 8), 0.875),
        decoders.FloatDecoder(),
        decoders.IntDecoder(),
        decoders.NDArrayDecoder(),
        decoders.RandomResizedCropRGBImageDecoder((8, 8)),
        decoders.SimpleRGBImageDecoder(),
        ffcv.Cutout(4, (1, 2, 3)),
        ffcv.ImageMixup(0.5, True),
        ffcv.LabelMixup(0.5, True),
        ffcv.MixupToOneHot(10),
        ffcv.NormalizeImage(np.full(3, 100.0), np.full(3, 50.0), np.float32),
        ffcv.Poison(np.ones((4, 4, 3)), np.ones((4, 4)), [1, 2]),
        ffcv.RandomBrightness(0.3),
        ffcv.RandomContrast(0.3),
        ffcv.RandomHorizontalFlip(0.4),
        ffcv.RandomResizedCrop((0.5, 1.0), (0.75, 1.25), 8),
        ffcv.RandomSaturation(0.3),
        ffcv.RandomTranslate(2),
        ffcv.ReplaceLabel([1, 2], 0),
        ffcv.Squeeze(1),
        ffcv.ToTensor(),
        ffcv.ToTorchImage(),
    ]


def torch_objects():
    """A pipeline for `pictures`, and then FFCV's objects that hold something of torch's."""
    import torch
    from torchvision.transforms import v2

    return [T.Torchvision(v2.RandomHorizontalFlip())], [
        ffcv_fields.TorchTensorField(torch.float32, (2,)),
        ffcv.Convert(torch.float16),
        ffcv.ModuleWrapper(torch.nn.Identity()),
        ffcv.ToDevice(torch.device("cpu")),
        ffcv.View(torch.int8),
    ]


def used_pipelines():
    """As they are after a loader has run them, which is when a checkpoint is written."""
    for source, pipeline in pipelines():
        with fio.Loader(source(), 4, pipeline=pipeline) as loader:
            loader.peek()
        yield pipeline


def write(path):
    groups = {
        "kinds": kinds(),
        "pipelines": list(used_pipelines()),
        "ffcv": ffcv_objects(),
        "torch": torch_objects(),
        "others": [
            fio.DataError("damaged"),
            fio.FastioError("failed"),
            _refusal(),
            fio.Ragged(np.arange(3), np.array([[1], [2]])),
        ],
    }
    texts = {
        name: base64.b64encode(pickle.dumps(held, 4)).decode() for name, held in groups.items()
    }
    with open(path, "w", newline="\n") as file:
        file.write(json.dumps(texts, indent=1) + "\n")


def _refusal():
    try:
        T.CenterCrop(0)
    except ValueError as error:
        return error


if __name__ == "__main__":
    import pickled  # So that the pickles name this module, and not __main__.

    pickled.write(sys.argv[1])
