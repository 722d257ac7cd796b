"""`fio.apply` gives one sample what a loader would."""

import copy
import gc
import io
import pickle
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import fastio_transforms as T
import pyfastio as fio
from loading import MEAN, STD, snapshot
from packs import put
from photos import encode, photo, spoiled_jpeg
from pyfastio import fields
from sounds import encoded, voice

EVALUATE = [T.Resize(36), T.CenterCrop(32), T.Normalize(MEAN, STD)]
PHOTO = photo(50, 70)
JPEG = encode(PHOTO)
KINDS = {
    "image": fields.Image(),
    "mask": fields.Mask(),
    "boxes": fields.Boxes(),
    "labels": fields.Int(per="boxes"),
}
SAMPLE = {
    "image": PHOTO,
    "mask": PHOTO[:, :, 0] // 64,
    "boxes": np.array([[0, 0, 4, 4], [20, 10, 50, 40]], np.float32),
    "labels": np.array([3, 4]),
}


def first(source, pipeline, **options):
    with fio.Loader(source, 1, pipeline=pipeline, **options) as loader:
        return {name: rows[0] for name, rows in loader.peek().items()}


def saved(picture, format, orientation=None):
    file, exif = io.BytesIO(), Image.Exif()
    exif[0x112] = orientation
    picture.save(file, format, **({"exif": exif} if orientation else {}))
    return file.getvalue()


@pytest.mark.parametrize(
    ("mode", "format", "orientation"),
    [
        ("RGB", "jpeg", None),
        ("RGB", "jpeg", 6),
        ("L", "jpeg", 3),
        ("CMYK", "jpeg", None),
        ("RGBA", "png", 5),
        ("LA", "png", None),
        ("P", "png", None),
        ("P", "gif", None),
        ("RGBA", "webp", 8),
        ("RGB", "tiff", 6),
    ],
)
def test_a_file_in_any_form_gives_a_folders_bytes(tmp_path, mode, format, orientation):
    data = saved(Image.fromarray(photo(50, 70, channels=4)).convert(mode), format, orientation)
    path = put(tmp_path, {f"a.{format}": data}) / f"a.{format}"
    source = fio.ImageFolder(tmp_path, fields={"image": fields.Image})
    expected = snapshot(first(source, EVALUATE)["image"])
    with path.open("rb") as file, Image.open(io.BytesIO(data)) as picture:
        files = [path, str(path), data, memoryview(data), file, io.BytesIO(data)]
        for sample in [*files, picture, {"bytes": data, "path": None}, source[0]["image"]]:
            assert snapshot(fio.apply(EVALUATE, sample)) == expected, type(sample)
    assert snapshot(fio.apply(EVALUATE, {"image": str(path)})["image"]) == expected


def test_declared_kinds_settle_how_a_file_is_read():
    data, kinds = (
        saved(Image.fromarray(PHOTO), "png", 6),
        {"x": fields.Image(channels=1, exif=False)},
    )
    for sample in (data, Image.open(io.BytesIO(data))):
        assert fio.apply([T.Crop(0, 0, 50, 70, on="x")], sample, fields=kinds).shape == (50, 70, 1)
        assert fio.apply([], sample).shape == (70, 50, 3)


def test_arrays_keep_their_dtype_and_are_not_changed_or_shared():
    deep = PHOTO.astype(np.uint16) * 200
    np.testing.assert_array_equal(fio.apply([T.RandomHorizontalFlip(1)], deep), deep[:, ::-1])
    assert fio.apply(EVALUATE, PHOTO[:, :, 0]).shape == (3, 32, 32)
    assert not np.shares_memory(fio.apply([], PHOTO), PHOTO)


@pytest.mark.parametrize("seed", [0, 5])
def test_a_dict_gets_the_draws_of_a_loaders_first_sample(seed):
    pipeline = [T.RandomResizedCrop(24), T.RandomHorizontalFlip(), T.ColorJitter(0.5)]
    sample, kinds = SAMPLE | {"id": 7, "note": "hm"}, {"id": fields.Int, "note": fields.Text}
    expected = first(fio.open([sample], fields=KINDS | kinds), pipeline, seed=seed)
    result = fio.apply(pipeline, sample | {"__name__": "a"}, fields=KINDS, seed=seed)
    assert snapshot(result) == snapshot(expected | {"__name__": "a"})


def test_declared_fields_may_lie_in_an_inner_dict():
    crop, target = [T.CenterCrop(20)], {name: SAMPLE[name] for name in ("mask", "boxes", "labels")}
    result = fio.apply(crop, {"image": PHOTO, "target": target}, fields=KINDS)
    assert result["labels"].tolist() == [4]
    assert snapshot(result) == snapshot(fio.apply(crop, SAMPLE, fields=KINDS))


def test_views_give_a_dict():
    views = T.Views({"small": [T.Resize((4, 4))], "large": [T.Resize((8, 8))]})
    shapes = {name: view.shape for name, view in fio.apply([views], JPEG).items()}
    assert shapes == {"small": (4, 4, 3), "large": (8, 8, 3)}


def test_nothing_is_left_behind_in_silence(tmp_path):
    crop, path = (
        [T.CenterCrop(20)],
        put(tmp_path, {"m.png": encode(SAMPLE["mask"], "PNG")}) / "m.png",
    )
    for name in ("mask", "boxes"):
        with pytest.warns(UserWarning, match=f"CenterCrop moves 'image' but not '{name}'"):
            fio.apply(crop, {"image": PHOTO, name: SAMPLE[name]})
    for file in (str(path), path.read_bytes()):
        with pytest.warns(UserWarning, match="returns 'mask' as it is.*fields.Mask"):
            fio.apply(crop, {"image": PHOTO, "mask": file})
    for mask in (path, Image.fromarray(SAMPLE["mask"])):
        result = fio.apply(crop, {"image": JPEG, "mask": mask})
        np.testing.assert_array_equal(result["mask"], SAMPLE["mask"][15:35, 25:45])


def test_tensors_and_the_marker_of_a_device():
    torch = pytest.importorskip("torch")
    pipeline = [T.CenterCrop(32), T.Normalize(MEAN, STD, layout="channels_last")]
    expected = fio.apply(pipeline, JPEG)
    assert expected.shape == (3, 32, 32)
    assert snapshot(fio.apply([T.ToDevice(), *pipeline], JPEG)) == snapshot(expected)
    assert torch.equal(fio.apply(pipeline, JPEG, output="torch"), torch.from_numpy(expected))
    pipeline += [T.ToDevice(), T.MapBatch(lambda images, rng: images.neg())]
    np.testing.assert_array_equal(fio.apply(pipeline, JPEG), -expected, strict=True)
    assert torch.equal(fio.apply(pipeline, JPEG, output="torch"), torch.from_numpy(-expected))


def test_sounds(tmp_path):
    whisper, data = [T.WhisperFeatures()], encoded(voice(3000), "FLAC")
    path = put(tmp_path / "a", {"a.flac": data}) / "a.flac"
    expected = snapshot(first(path.parent, whisper)["audio"])
    assert snapshot(fio.apply(whisper, path)) == snapshot(fio.apply(whisper, data)) == expected
    np.testing.assert_array_equal(fio.apply([], data), voice(3000))
    at_16k = {"audio": fields.Audio(sample_rate=16_000, resample=True, remix=True)}
    assert snapshot(fio.apply(whisper, voice(3000), fields=at_16k)) == expected
    stereo = encoded(np.stack([voice(3000), voice(3000, 1)], axis=1), rate=22_050)
    for sample in (stereo, voice(3000)):
        with pytest.raises(fio.UsageError, match="declare the sound"):
            fio.apply(whisper, sample)
    source = fio.AudioFolder(put(tmp_path / "b", {"b.wav": stereo}), sample_rate=16_000, channels=1)
    expected = snapshot(first(source, whisper)["audio"])
    assert snapshot(fio.apply(whisper, stereo, fields=at_16k)) == expected
    with pytest.raises(fio.DataError):
        fio.apply(whisper, JPEG)


@pytest.mark.parametrize(
    "data", [b"", b"text", JPEG[:900], spoiled_jpeg(JPEG), b"RIFF0000WAVE", None], ids=range(6)
)
@pytest.mark.parametrize("pipeline", [[T.Resize(8)], [T.Resize(8), T.Map(lambda x, rng: x)]])
def test_a_bad_file_is_a_data_error_that_names_it(tmp_path, data, pipeline):
    path = tmp_path / "bad.jpg"
    if data is not None:
        path.write_bytes(data)
        with path.open("rb") as file, pytest.raises(fio.DataError, match="bad.jpg"):
            fio.apply(pipeline, file)
    for sample in (path, {"image": path}):
        with pytest.raises(fio.DataError, match="bad.jpg"):
            fio.apply(pipeline, sample)


def test_misuse_is_explained():
    for sample, options, message in [
        ([JPEG, JPEG], {}, "For many samples"),
        (None, {}, "one path, file"),
        (io.StringIO(), {}, "'rb'"),
        (np.zeros((3, 40, 50), np.uint8), {}, "channels first"),
        (PHOTO, {"fields": KINDS}, "must be a dict"),
        (PHOTO, {"output": "jax"}, "output"),
        ({}, {}, "no values"),
    ]:
        with pytest.raises(fio.UsageError, match=message):
            fio.apply(EVALUATE, sample, **options)
    with pytest.raises(fio.DataError, match="'mask' is missing"):
        fio.apply(EVALUATE, {"image": PHOTO}, fields=KINDS)
    with pytest.raises(fio.UsageError, match="list of operations"):
        fio.apply(T.Resize(8), PHOTO)


class Counting(fio.Op):
    calls = 0

    def transform(self, sample, rng):
        self.calls += 1
        return {"image": sample["image"]}


def test_a_pipeline_is_tried_once_and_sees_new_settings():
    crop, counting = T.CenterCrop(8), Counting(on="image")
    for _ in range(5):
        assert fio.apply([crop, counting], JPEG).shape == (8, 8, 3)
    assert counting.calls == 5 + 1
    crop.size = (9, 9)
    assert fio.apply([crop, counting], JPEG).shape == (9, 9, 3)


def test_an_operation_gets_each_samples_own_name(tmp_path):
    class Naming(fio.Op):
        def transform(self, sample, rng):
            return {"name": sample["__name__"]}

    pipeline = [Naming(on="__name__")]
    for path in put(tmp_path, {"a.jpg": JPEG, "b.jpg": JPEG}).iterdir():
        assert fio.apply(pipeline, path)["name"] == str(path)


def test_nothing_outlives_the_call_but_its_result():
    def function(image, rng):
        return image

    pipeline, threads = [T.Map(function), Counting()], threading.enumerate()
    result = fio.apply(pipeline, JPEG)
    assert set(threading.enumerate()) <= set(threads)
    references = [weakref.ref(each) for each in (function, *pipeline, result.base)]
    del function, pipeline, result
    gc.collect()
    assert [reference() for reference in references] == [None] * 4


def test_many_threads_may_call_it_at_once(class_folder):
    paths = sorted(class_folder.glob("*/*")) * 4
    noise = T.Map(lambda image, rng: image + rng.random())
    pipeline = [T.RandomResizedCrop(16), T.ColorJitter(0.4), noise]

    def one(number):
        return snapshot(fio.apply(pipeline, paths[number], seed=number))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(one, range(len(paths)))) == list(map(one, range(len(paths))))


def test_swapped_arguments_are_explained():
    with pytest.raises(fio.UsageError, match="the pipeline first"):
        fio.apply("photo.jpg", EVALUATE)


def test_a_lone_value_takes_the_only_picture_among_a_sources_kinds():
    kinds = {"label": fields.Int(), "photo": fields.Image(channels=1), "boxes": fields.Boxes()}
    assert fio.apply([T.CenterCrop(8)], JPEG, fields=kinds).shape == (8, 8, 1)


class Giving(fio.Op):
    def transform(self, sample, rng):
        return self.values


class Stating(Giving):
    def output_fields(self, _):
        return {name: fields.Array(np.asarray(v).dtype, ()) for name, v in self.values.items()}


@pytest.mark.parametrize("kind", [Giving, Stating])
def test_a_result_does_not_depend_on_earlier_calls(kind):
    kept = kind()
    for values in ({"a": 0}, {"a": 0.5}, {"a": 1}, {"a": 1, "b": 2}, {"b": np.uint8(2)}):
        new = kind()
        kept.values = new.values = values
        assert snapshot(fio.apply([kept], PHOTO)) == snapshot(fio.apply([new], PHOTO))


class Server:
    def __init__(self):
        self.pipeline = [*EVALUATE, T.RandomApply([T.Map(self.step)]), T.Map(self.step)]

    def step(self, image, rng):
        return image


def test_the_owner_of_a_pipeline_can_be_pickled_copied_and_collected():
    server = Server()
    pickled, expected = pickle.dumps(server), fio.apply(server.pipeline, JPEG)
    assert pickle.dumps(server) == pickled
    np.testing.assert_array_equal(fio.apply(copy.deepcopy(server).pipeline, JPEG), expected)
    reference = weakref.ref(server)
    del server
    gc.collect()
    assert reference() is None
