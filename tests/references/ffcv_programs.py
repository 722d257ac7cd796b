"""Programs written for FFCV, which the tests run with only their imports changed.

    FFCV_PYTHON tests/references/ffcv_programs.py tests/golden/ffcv.npz [FOLDER]

records the files that real FFCV writes and what it gives for them. With FOLDER, it reads the files
there instead. Where draws are random, a program returns what every run has in common.
"""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from ffcv import DatasetWriter, Loader
from ffcv import fields as F
from ffcv import transforms as T
from ffcv.fields import decoders as D
from ffcv.fields.base import ARG_TYPE
from ffcv.fields.rgb_image import ResizedCropRGBImageDecoder
from ffcv.libffcv import memcpy
from ffcv.loader import OrderOption
from ffcv.pipeline import Compiler, PipelineSpec
from ffcv.pipeline.operation import AllocationQuery, Operation
from ffcv.reader import Reader

import betons

MEAN, STD = np.array([123.675, 116.28, 103.53]), np.array([58.395, 57.12, 57.375])
CPU = torch.device("cpu")


class Triple(F.NDArrayField):
    """A subclass is a custom field, with its parent's layout."""


class WordDecoder(Operation):
    def declare_state_and_memory(self, previous_state):
        shape, dtype = (int(self.metadata["length"].max()),), np.dtype("u1")
        state = replace(previous_state, jit_mode=True, shape=shape, dtype=dtype)
        return state, AllocationQuery(shape, dtype)

    def generate_code(self):
        read, copy, each = self.memory_read, Compiler.compile(memcpy), Compiler.get_iterator()

        def decode(ids, out, cells, storage):
            for row in each(len(ids)):
                out[row] = 32
                copy(read(cells[ids[row]]["ptr"], storage), out[row])
            return out

        return decode


class Word(F.Field):
    metadata_type = betons.WORD_CELL

    @staticmethod
    def from_binary(binary):
        return Word()

    def to_binary(self):
        return np.zeros(1, ARG_TYPE)[0]

    def encode(self, destination, word, malloc):
        destination["ptr"], place = malloc(len(word))
        destination["length"] = len(word)
        place[:] = np.frombuffer(word, np.uint8)

    def get_decoder_class(self):
        return WordDecoder


CUSTOM = {"triple": Triple, "word": Word}


def write_files(folder):
    def write(name, fields, samples):
        writer = DatasetWriter(str(folder / f"{name}.beton"), fields, 1 << 21, num_workers=2)
        writer.from_indexed_dataset(samples, chunksize=4)

    everything = {
        "jpg": F.RGBImageField("jpg"),
        "raw": F.RGBImageField(),
        "blob": F.BytesField(),
        "label": F.IntField(),
        "meta": F.JSONField(),
        "a_name_longer_than_16": F.FloatField(),
        "array": F.NDArrayField(np.dtype("float32"), (2, 3)),
        "tensor": F.TorchTensorField(torch.int16, (4,)),
    }
    rows = [betons.sample(i) for i in range(betons.COUNT)]
    for row in rows:
        row["blob"] = np.frombuffer(row["blob"], np.uint8)
        row["tensor"] = torch.from_numpy(row["tensor"])
    write("fields", everything, [tuple(row.values()) for row in rows])

    custom = {"word": Word(), "triple": Triple(np.dtype("u1"), (3,)), "label": F.IntField()}
    write("custom", custom, [(b"ab" * (i + 1), np.full(3, i, "u1"), i) for i in range(6)])
    write("scalars", {"x": F.IntField(), "y": F.FloatField()}, [(i, i / 2) for i in range(10)])

    shrunk = F.RGBImageField("smart", max_resolution=24, smart_threshold=1200)
    photos = {"image": F.RGBImageField(), "shrunk": shrunk, "label": F.IntField()}
    write("photos", photos, [(image, image, i) for i, image in enumerate(betons.photos())])

    y, x = np.mgrid[1:9, 1:9]
    grid = np.stack([20 * y, 20 * x, y + x], axis=2).astype(np.uint8)
    write("grid", {"image": F.RGBImageField(), "label": F.IntField()}, [(grid, 3)])

    x = np.arange(80, dtype=np.float32).reshape(16, 5) ** 2 % 11
    arrays = {"x": F.NDArrayField(x.dtype, (5,)), "y": F.NDArrayField(x.dtype, (1,))}
    write("regression", arrays, [(row, row[None] @ np.arange(5, dtype="f4")) for row in x])


def load(folder, name, batch_size, only=None, **options):
    """With `only`, the other fields are disabled."""
    path = str(folder / f"{name}.beton")
    if only is not None:
        options["pipelines"] = {**dict.fromkeys(Reader(path, CUSTOM).field_names), **only}
    return Loader(path, batch_size, 1, custom_fields=CUSTOM, **{"drop_last": False, **options})


def epoch(loader, *names):
    """Each output joined over an epoch, and the types and layouts of the first batch."""
    batches, forms = [], []
    for batch in loader:
        assert type(batch) is tuple
        forms = forms or [
            f"{type(x).__name__} {x.dtype} {tuple(x.shape)} {torch.as_tensor(x).is_contiguous()}"
            for x in batch
        ]
        batches.append([np.array(x.numpy() if torch.is_tensor(x) else x) for x in batch])
    joined = map(np.concatenate, zip(*batches, strict=True))
    return {**dict(zip(names, joined, strict=True)), f"form of {names[0]}": np.array(forms)}


def every_field(folder):
    loader = load(folder, "fields", 4)
    got = epoch(loader, *loader.reader.field_names)
    lengths = loader.reader.metadata["f2"]["size"]
    got["blob"] *= np.arange(got["blob"].shape[1]) < lengths[:, None]
    got["meta"] = np.array(repr(F.JSONField.unpack(torch.from_numpy(got["meta"]))))
    reader = loader.reader
    got["reader"] = np.array([reader.num_samples, reader.num_fields, reader.page_size], "i8")
    got["tables"] = np.array(f"{reader.metadata.dtype} {reader.alloc_table.dtype}")
    got["descriptors"] = np.frombuffer(reader.field_descriptors.tobytes(), np.uint8)
    got["allocated"] = np.sort(reader.alloc_table["sample_id"])
    return got


def orders(folder):
    got = {}
    for name, options in {
        "random": {"order": OrderOption.RANDOM, "seed": 5, "drop_last": True},
        "subset": {"order": OrderOption.RANDOM, "seed": 1, "indices": [7, 2, 2, 9, 0]},
        "given": {"indices": np.array([7, 2, 9])},
        "unseeded": {"order": OrderOption.RANDOM},
    }.items():
        np.random.seed(3)
        loader = load(folder, "scalars", 4, {"x": []}, **options)
        first = epoch(loader, "x")["x"]
        loader.next_epoch += 5
        got[name] = np.array([first, epoch(loader, "x")["x"]])
        got[f"length of {name}"] = np.array([len(loader), loader.next_epoch])
    odd = Loader(str(folder / "scalars.beton"), 2, 1).filter("x", lambda x: x % 2 == 1)
    return {**got, **epoch(odd, "odd", "half")}


def label_pipeline():
    return [D.IntDecoder(), T.ToTensor(), T.ToDevice(CPU), T.Squeeze()]


def cifar(folder):
    """The usual recipe, on one image whose pixels tell where they came from."""
    steps = [D.SimpleRGBImageDecoder(), T.RandomHorizontalFlip()]
    steps += [T.RandomTranslate(padding=1, fill=(1, 2, 3)), T.Cutout(7, (4.5, 5, 6)), T.ToTensor()]
    steps += [T.ToDevice(CPU, non_blocking=True), T.ToTorchImage(), T.Convert(torch.float16)]
    steps += [torch.nn.Hardtanh(2, 150)]
    pipelines = {"image": steps, "label": label_pipeline()}
    got = epoch(load(folder, "grid", 500, pipelines, indices=[0] * 2000), "outcomes", "label")
    return {**got, "outcomes": np.unique(got["outcomes"], axis=0)}


def imagenet(folder):
    def run(name, decoder, dtype, *more):
        steps = [decoder, *more, T.NormalizeImage(MEAN, STD, dtype), T.ToTensor(), T.ToDevice(CPU)]
        steps.append(T.ToTorchImage(channels_last=dtype == np.float16))
        loader = load(folder, "photos", 3, {"image": steps, "label": label_pipeline()})
        got = epoch(loader, name, "label")
        decoder.output_size = (5, 7)
        return {**got, **epoch(loader, f"{name} resized", "label")}

    # No crop of twice the area fits, so the decoder takes the largest centred one.
    crop = D.RandomResizedCropRGBImageDecoder((20, 16), scale=(2, 2))
    return {
        **run("normalised train", crop, np.float16, T.RandomHorizontalFlip(1.0)),
        **run("normalised val", D.CenterCropRGBImageDecoder((16, 16), 224 / 256), np.float32),
    }


class Whole(ResizedCropRGBImageDecoder):
    scale = ratio = (1.0, 1.0)

    @property
    def get_crop_generator(self):
        return lambda height, width, scale, ratio: (1, 0, height - 1, width)


def areas(folder):
    """Shrinking, enlarging, and one of each."""
    sizes = {"area down": (9, 10), "area up": (40, 48), "area mixed": (11, 40)}
    outputs = {name: PipelineSpec("image", Whole(size)) for name, size in sizes.items()}
    again = [T.RandomResizedCrop((2.0, 2.0), (1.0, 1.0), 13)]
    outputs["area twice"] = PipelineSpec("image", D.CenterCropRGBImageDecoder((20, 30), 1), again)
    outputs["jpg or raw"] = PipelineSpec("shrunk", D.CenterCropRGBImageDecoder((12, 12), 1))
    loader = load(folder, "photos", 6, outputs)
    cells = loader.reader.metadata["f1"]
    shrunk = np.stack([cells["mode"], cells["height"], cells["width"]])
    return {**epoch(loader, *outputs), "shrunk": shrunk}


def random_crops(folder):
    steps = [D.RandomResizedCropRGBImageDecoder((8, 8))]
    images = epoch(load(folder, "grid", 500, {"image": steps}, indices=[0] * 4000), "x")["x"]
    corners = images[:, [0, -1], [0, -1], :2].reshape(-1, 4) / 20
    return {"statistics": np.array([corners.mean(axis=0), corners.std(axis=0)])}


def colours(folder):
    """The factor is random: whether one explains each result to the last level, and their range."""
    source = epoch(load(folder, "grid", 1, {"image": []}), "x")["x"][0].astype(float)
    grey = np.floor(source @ [0.2989, 0.587, 0.114])[..., None]
    others = {T.RandomBrightness: 0, T.RandomContrast: grey.mean(), T.RandomSaturation: grey}
    outputs = {kind.__name__: PipelineSpec("image", None, [kind(0.4, 0.75)]) for kind in others}
    made, got = epoch(load(folder, "grid", 500, outputs, indices=[0] * 2000), *outputs), {}
    for kind, other in others.items():
        images = made[kind.__name__].astype(float)
        telling = (abs(source - other) > 1) & (images.min(axis=0) > 0)
        levels = np.array([images - other, images + 1 - other])[:, :, telling]
        bounds = levels / (source - other)[telling]
        least, most = bounds.min(axis=0).max(axis=1), bounds.max(axis=0).min(axis=1)
        got[f"{kind.__name__} fits"] = np.array((least <= most + 1e-9).all())
        unchanged = (images == source).all(axis=(1, 2, 3)).mean()
        got[f"statistics of {kind.__name__}"] = 4 * np.array([least.min(), most.max(), unchanged])
    return got


def mixing(folder):
    got = {}
    for alpha, same in (0.4, True), (2.0, False):
        images = [T.ImageMixup(alpha, same)]
        labels = [T.ReplaceLabel([1, 4], 9), T.LabelMixup(alpha, same)]
        outputs = {"raw": images, "label": labels}
        got |= epoch(load(folder, "fields", 3, outputs), f"mixed {same}", f"lambda {same}")
    opacity = np.linspace(0, 1, 24).reshape(4, 6)
    poison = T.Poison(np.full((4, 6, 3), 200.0), opacity, [4, 0], (10, 180))
    soft = [T.LabelMixup(1.0, False), T.ToTensor(), T.MixupToOneHot(6)]
    bits = [T.NormalizeImage(MEAN, STD, np.float16), T.ToTensor(), T.View(torch.float16)]
    outputs = {"raw": [poison], "bits": PipelineSpec("raw", None, bits)}
    got |= epoch(load(folder, "fields", 3, outputs), "poisoned", "normalised bits")
    return got | epoch(load(folder, "photos", 3, {"label": soft}), "lambda soft")


def regression(folder):
    pipelines = {
        "x": [D.NDArrayDecoder(), T.ToTensor(), T.ToDevice(CPU)],
        "y": [D.NDArrayDecoder(), T.ToTensor(), T.Squeeze(), T.ToDevice(CPU)],
    }
    loader = load(folder, "regression", 4, pipelines, order=OrderOption.RANDOM, seed=0)
    weights = torch.zeros(5)
    for _ in range(5):
        for x, y in loader:
            weights -= 1e-3 * x.T @ (x @ weights - y)
    return {"weights": weights.numpy(), **epoch(loader, "x", "y")}


class AddIds(Operation):
    def declare_state_and_memory(self, previous_state):
        query = AllocationQuery(previous_state.shape, previous_state.dtype)
        return replace(previous_state, jit_mode=True), query

    def generate_code(self):
        each = Compiler.get_iterator()

        def add(labels, out, ids):
            for row in each(len(ids)):
                out[row, 0] = labels[row, 0] + 100 * ids[row]
            return out

        add.with_indices = add.is_parallel = True
        return add


class SharedDraw(Operation):
    def declare_state_and_memory(self, previous_state):
        return previous_state, None

    def declare_shared_memory(self, previous_state):
        return AllocationQuery((1,), np.dtype("int64"))

    def generate_code_for_shared_state(self):
        def draw(shared):
            for row in range(len(shared)):
                shared[row, 0] = np.random.randint(1, 1 << 40)

        return draw

    def generate_code(self):
        def overwrite(labels, out, shared):
            for row in range(len(labels)):
                labels[row, 0] = shared[row, 0]
            return labels

        return overwrite


def custom_code(folder):
    adding, drawing = AddIds(), SharedDraw()
    pipelines = {
        "label": [adding],
        "branch": PipelineSpec(adding, None, [T.ToTensor(), T.Convert(torch.float32)]),
        "a": PipelineSpec("label", None, [drawing]),
        "b": PipelineSpec("label", None, [drawing]),
    }
    loader = load(folder, "custom", 4, pipelines=pipelines, indices=[5, 0, 3, 3, 1])
    got = epoch(loader, "word", "triple", *pipelines)
    a, b = got.pop("a"), got.pop("b")
    return {**got, "shared": np.array([(a == b).all(), len(np.unique(a))])}


PROGRAMS = [every_field, orders, cifar, imagenet, areas, random_crops, colours, mixing]
PROGRAMS += [regression, custom_code]


def record(dest, folder=None):
    with tempfile.TemporaryDirectory() as scratch:
        if folder is None:
            write_files(folder := Path(scratch))
        found = {path.name: np.fromfile(path, np.uint8) for path in Path(folder).glob("*.beton")}
        for program in PROGRAMS:
            found |= {f"{program.__name__}/{k}": v for k, v in program(Path(folder)).items()}
            print(program.__name__, flush=True)
    np.savez_compressed(dest, **found)


if __name__ == "__main__":
    record(*sys.argv[1:])
    os._exit(0)  # FFCV can hang at exit
