"""A Hugging Face Dataset gives what it would as a Python dataset, but from its table."""

import datetime
import io
import pickle
import warnings

import numpy as np
import pytest
from PIL import Image

import fastio_transforms as T
import pyfastio as fio
from hugging import offline
from image_files import saved
from loading import Computed, snapshot
from photos import encode, photo
from sounds import encoded, voice

D, F = offline("datasets"), fio.fields
COUNT, CROP = 12, [T.RandomResizedCrop(16)]
JPEGS = [encode(photo(24 + i, 40 - i, seed=i)) for i in range(COUNT)]


def cells(files):
    return [{"bytes": data, "path": f"{place}.jpg"} for place, data in enumerate(files)]


def photos(files=JPEGS, feature=None):
    features = {"image": feature or D.Image(), "label": D.ClassLabel(names=["a", "b", "c"])}
    columns = {"image": cells(files), "label": [place % 3 for place in range(len(files))]}
    return D.Dataset.from_dict(columns, D.Features(features))


def batches(source, fields=None, **options):
    options = {"shuffle": True, "seed": 3, **options}
    source = fio.open(source, fields=fields)
    if "pipeline" not in options:
        shaped = (F.Image, F.Mask, F.Array)
        options["ragged"] = [n for n, kind in source.fields.items() if isinstance(kind, shaped)]
    with fio.Loader(source, 5, **options) as loader:
        return source.fields, snapshot(loader)


def check_same(dataset, fields=None, **options):
    by_samples = Computed(len(dataset), dataset.__getitem__)
    assert batches(dataset, fields, **options) == batches(by_samples, fields, **options)


@pytest.fixture
def asked(monkeypatch):
    """The samples that the library is asked for."""
    indices, original = [], D.Dataset.__getitem__
    spy = lambda self, index: indices.append(index) or original(self, index)  # noqa: E731
    monkeypatch.setattr(D.Dataset, "__getitem__", spy)
    return indices


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    dataset = photos().add_column("text", [f"é{i}" for i in range(COUNT)])
    dataset.add_column("tokens", [[i] * (i % 3 + 1) for i in range(COUNT)]).save_to_disk(
        folder, num_shards=3
    )
    return D.load_from_disk(folder)


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    """Cells with only a path, as `load_dataset("imagefolder")` makes them."""
    folder = tmp_path_factory.mktemp("named")
    for place, data in enumerate(JPEGS):
        (folder / f"{place}.jpg").write_bytes(data)
    paths = [str(folder / f"{place}.jpg") for place in range(COUNT)]
    return D.Dataset.from_dict({"image": paths, "label": [0] * COUNT}, photos().features)


VIEWS = {
    "whole": lambda d: d,
    "a run": lambda d: d.select(range(3, 10)),
    "select": lambda d: d.select([9, 2, 2, 11, 0, 5]),
    "shuffle": lambda d: d.shuffle(seed=1).select(range(1, 9)),
    "filter": lambda d: d.filter(lambda label: label != 1, input_columns="label"),
    "split": lambda d: d.train_test_split(0.3, seed=2)["train"],
    "shard": lambda d: d.shard(2, 1, contiguous=False),
    "concatenate": lambda d: D.concatenate_datasets([d.shuffle(seed=4), d.select([1, 7])]),
    "beside": lambda d: D.concatenate_datasets(
        [d, D.Dataset.from_dict({"score": np.linspace(0, 1, COUNT)})], axis=1
    ),
    "rename": lambda d: d.rename_column("image", "photo").remove_columns("text"),
    "cast": lambda d: d.cast_column("label", D.Value("float32")).shuffle(seed=5),
    "undecoded": lambda d: d.cast_column("image", D.Image(decode=False)),
    "numpy": lambda d: d.with_format("numpy"),
    "columns": lambda d: d.with_format(None, columns=["image", "tokens"]),
}


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_gives_its_samples_without_asking_the_library(mapped, view, asked):
    dataset = VIEWS[view](mapped)
    check_same(dataset)
    source = pickle.loads(pickle.dumps(fio.open(dataset)))
    asked.clear()
    delivered = batches(source)
    assert asked == []
    assert delivered == batches(dataset)


@pytest.mark.parametrize(
    "options",
    [{}, {"shuffle": "blocks"}, {"as_tuple": True}, {"threads": 0}],
    ids=str,
)
def test_a_seed_gives_the_crops_of_a_python_dataset(options):
    check_same(photos(), pipeline=CROP, **options)


@pytest.mark.parametrize("options", [{"cache": "memory"}, {"read_ahead": 1 << 20}], ids=str)
def test_layers_change_nothing(mapped, named, options, asked):
    mixed = D.concatenate_datasets([named, photos()]).shuffle(seed=0)
    for dataset in (mapped.shuffle(seed=0), named.select([5, 1, 1, 8]), mixed):
        check_same(dataset)
        source = fio.open(dataset)
        asked.clear()
        assert batches(source, **options) == batches(source, **options) == batches(source)
        assert asked == []


def test_worker_processes_read_the_same(mapped):
    dataset = D.concatenate_datasets([mapped.select_columns(["image", "label"]), photos()])
    dataset = dataset.shuffle(seed=0)
    assert batches(dataset, pipeline=CROP, processes=1) == batches(dataset, pipeline=CROP)


def test_a_mapped_dataset_pickles_without_its_files(mapped):
    assert JPEGS[0] not in pickle.dumps(fio.open(mapped))
    assert pickle.dumps(fio.open(photos())).count(JPEGS[0]) == pickle.dumps(photos()).count(
        JPEGS[0]
    )


def odd_files():
    picture, exif = Image.fromarray(photo(10, 14)), Image.Exif()
    exif[0x0112] = 6
    xmp = b'<x:xmpmeta><rdf:Description tiff:Orientation="8"/></x:xmpmeta>'
    deep = Image.fromarray(np.arange(140, dtype=np.uint16).reshape(10, 14) * 400)
    return [
        JPEGS[0],
        *(saved(picture.convert(mode), "JPEG") for mode in ("L", "CMYK")),
        *(saved(picture.convert(mode), "PNG") for mode in ("1", "L", "LA", "P", "RGB", "RGBA")),
        saved(picture.convert("P"), "PNG", transparency=3),
        saved(deep, "PNG"),
        *(saved(picture, format, exif=exif) for format in ("JPEG", "PNG", "WEBP", "TIFF")),
        *(saved(picture, format, xmp=xmp) for format in ("JPEG", "WEBP")),
        *(saved(picture, format) for format in ("GIF", "BMP", "TGA", "PCX")),
    ]


@pytest.mark.parametrize("mode", [None, "RGB", "L"])
@pytest.mark.parametrize(
    "kind", [None, F.Image(channels=1), F.Image(channels=4), F.Image(exif=False)], ids=str
)
def test_every_sort_of_image_has_the_librarys_pixels(mode, kind):
    check_same(photos(odd_files(), D.Image(mode=mode)), kind and {"image": kind})


def test_a_palette_that_became_an_array_keeps_its_numbers():
    palette = saved(Image.fromarray(photo(10, 14)).convert("P"), "PNG")
    check_same(photos([JPEGS[0], palette]).with_format("numpy"))


def test_a_mask_is_doubted_until_it_is_declared():
    masks = [saved(Image.fromarray(photo(20, 30, seed)[:, :, 0] // 100), "PNG") for seed in (0, 1)]
    features = D.Features(image=D.Image(), annotation=D.Image())
    dataset = D.Dataset.from_dict({"image": cells(JPEGS[:2]), "annotation": cells(masks)}, features)
    with pytest.warns(UserWarning, match="'annotation' seems to hold class numbers"):
        fio.open(dataset)
    check_same(dataset, {"image": F.Image, "annotation": F.Mask})


def varied():
    boxes = [[[0.1, 1, 5, 6]] * (i % 3) for i in range(1, 7)]
    columns = {
        "small": (D.Value("int8"), range(6)),
        "flag": (D.Value("bool"), [True, False] * 3),
        "single": (D.Value("float32"), np.linspace(0, 1, 6)),
        "double": (D.Value("float64"), np.linspace(0, 1, 6)),
        "text": (D.Value("large_string"), list("abcdef")),
        "raw": (D.Value("binary"), [JPEGS[0], b"", b"x"] * 2),
        "doubles": (D.Sequence(D.Value("float64")), [[0.1] * (i + 1) for i in range(6)]),
        "grid": (D.Array2D((2, 2), "uint8"), np.arange(24).reshape(6, 2, 2)),
        "words": (D.Sequence(D.Value("string")), [["a"], [], ["b", "c"]] * 2),
        "objects": (
            {"bbox": D.Sequence(D.Sequence(D.Value("float32"))), "id": D.Sequence(D.Value("int8"))},
            [{"bbox": each, "id": [7] * len(each)} for each in boxes],
        ),
    }
    features = D.Features({name: feature for name, (feature, _) in columns.items()})
    return D.Dataset.from_dict({name: list(each) for name, (_, each) in columns.items()}, features)


@pytest.mark.parametrize("format", [None, "numpy", "torch"])
def test_every_type_keeps_its_kind_and_values(format):
    if format:
        pytest.importorskip(format)
    check_same(varied().shuffle(seed=0).with_format(format))
    check_same(photos().with_format(format))


def test_declared_kinds_and_keys_of_a_struct():
    fields = {"bbox": F.Boxes, "id": F.Int(per="bbox"), "small": F.Float, "double": F.Json}
    check_same(varied(), fields | {"grid": F.Array("float32", (2, 2))})


def test_a_null_is_the_error_of_its_sample_alone():
    dataset = D.Dataset.from_dict(
        {"image": [*cells(JPEGS[:3]), None], "n": [1, None, 3, 4], "s": ["a", "b", None, "d"]},
        D.Features(image=D.Image(), n=D.Value("int64"), s=D.Value("string")),
    )
    source = fio.open(dataset)
    for index, name in enumerate(["n", "s", "image"], 1):
        with pytest.raises(fio.DataError, match=f"sample {index} .*'{name}'"):
            source[index]
    with warnings.catch_warnings(action="ignore"):
        check_same(dataset, on_error="replace")


def test_a_missing_file_is_named(named, tmp_path):
    gone = D.Dataset.from_dict(
        {"image": [str(tmp_path / "gone.jpg")], "label": [0]}, named.features
    )
    with pytest.raises(fio.DataError, match=f"sample {COUNT} .*gone.jpg"):
        batches(D.concatenate_datasets([named, gone]))


def test_times_are_text_in_json():
    dataset = D.Dataset.from_dict({"day": [datetime.date(2020, 2, 29)]})
    assert fio.open(dataset)[0] == {"day": "2020-02-29"}


def test_sounds_are_converted_to_the_features_rate(tmp_path):
    if int(D.__version__.partition(".")[0]) < 4:
        pytest.skip("this version decodes sounds to dicts")
    (path := tmp_path / "a.wav").write_bytes(data := encoded(voice(800), rate=8000))
    table = D.Dataset.from_dict({"audio": [{"bytes": None, "path": str(path)}, *cells([data])]})
    kind = F.Audio(sample_rate=16000, resample=True)
    expected = fio.open([{"audio": data}], fields={"audio": kind})[0]["audio"]
    for fields in (None, {"audio": F.Audio}):
        source = fio.open(table.cast_column("audio", D.Audio(sampling_rate=16000)), fields=fields)
        assert source.fields == {"audio": kind} and len(expected) == 1600
        assert snapshot([sample["audio"] for sample in source]) == snapshot([expected] * 2)


def test_classes_names_and_labels_come_from_the_table(mapped):
    source = fio.open(mapped.select([4, 2]))
    assert source.classes == ["a", "b", "c"]
    assert list(source.column("__name__")) == ["4.jpg", "2.jpg"]
    assert list(source.column("label")) == [1, 2]


def test_images_that_the_library_decodes_keep_their_names(mapped):
    source = fio.open(mapped.select([4, 2]), fields={"image": F.Image(exif=False)})
    assert list(source.column("__name__")) == ["4.jpg", "2.jpg"]


def test_a_pack_holds_the_original_files(mapped, named, tmp_path):
    for name, dataset in {"mapped": mapped.shuffle(seed=0), "named": named}.items():
        fio.pack(dataset, path := tmp_path / f"{name}.fio")
        assert all(data in path.read_bytes() for data in JPEGS)
        with fio.open(path) as packed:
            assert packed.classes == ["a", "b", "c"]
            assert batches(packed) == batches(dataset)


def test_it_can_be_appended_to_a_set_that_the_release_made_of_one(tmp_path):
    fio.pack(Computed(COUNT, photos().__getitem__), tmp_path, shard_size=COUNT)
    fio.pack(photos(), tmp_path, shard_size=COUNT, append=True)
    with fio.open(tmp_path) as packed:
        assert snapshot(list(packed)[:COUNT]) == snapshot(list(packed)[COUNT:])


def loader_of(dataset):
    return fio.Loader(dataset, 2, shuffle=True, seed=0, fields=["label"], threads=0)


def test_a_state_belongs_to_one_selection(mapped):
    loader = loader_of(mapped.select(range(COUNT)[::-1]))
    next(epoch := iter(loader))
    state, rest = loader.state_dict(), snapshot(list(epoch))
    (again := loader_of(mapped.select(range(COUNT)[::-1]))).load_state_dict(state)
    assert snapshot(again) == rest
    order = list(range(COUNT)[::-1])
    order[1], order[4] = order[4], order[1]  # The labels and the middle sample stay the same.
    with pytest.raises(fio.UsageError, match="datasets_fingerprint"):
        loader_of(mapped.select(order)).load_state_dict(state)


@pytest.mark.parametrize(("decode", "kind"), [(True, "Image"), (False, "Json")])
def test_a_state_of_the_release_loads(decode, kind):
    loader = loader_of(photos(feature=D.Image(decode=decode)))
    fields = f"'image' ({kind}), 'label' (Int)"
    state = loader.state_dict() | {"position": 4}
    state["dataset"] = {"samples": COUNT, "fields": fields, "type": "Dataset"}
    whole = snapshot(loader)
    loader.load_state_dict(state)
    assert snapshot(loader) == whole[2:]


def doubled(batch):
    return {**batch, "label": [2 * label for label in batch["label"]]}


def test_a_transform_or_a_subclass_is_obeyed():
    class Shifted(D.Dataset):
        def __getitem__(self, index):
            return super().__getitem__((index + 1) % COUNT)

    assert fio.open(photos().with_transform(doubled))[2]["label"] == 4
    assert fio.open(Shifted(photos().data))[0]["label"] == 1
    loader = fio.Loader(dataset := photos(), COUNT, fields=["label"])
    assert next(iter(loader))["label"].max() == 2
    dataset.set_transform(doubled)
    assert next(iter(loader))["label"].max() == 4


def test_pillows_leave_to_load_cut_files_is_kept(monkeypatch):
    monkeypatch.setattr("PIL.ImageFile.LOAD_TRUNCATED_IMAGES", True)
    cut = JPEGS[1][:-100]
    assert np.array_equal(fio.open(photos([cut]))[0]["image"], Image.open(io.BytesIO(cut)))


def test_splits_and_streams_are_told_what_to_do():
    with pytest.raises(fio.UsageError, match=r"\['train', 'test'\].*dataset\['train'\]"):
        fio.Loader(photos().train_test_split(0.5), 2)
    with pytest.raises(fio.UsageError, match="IterableDataset.*hf://"):
        fio.Loader(photos().to_iterable_dataset(), 2)


def test_a_stream_is_packed_with_its_files_if_they_are_left_undecoded(tmp_path):
    stream = photos().to_iterable_dataset().cast_column("image", D.Image(decode=False))
    fio.pack(stream, path := tmp_path / "a.fio")
    assert all(data in path.read_bytes() for data in JPEGS)
    with fio.open(path) as packed:
        assert batches(packed) == batches(photos())


def test_a_first_sample_with_no_image_fails_alone(tmp_path):
    dataset = D.Dataset.from_dict({"image": [None, *cells(JPEGS)]}, D.Features(image=D.Image()))
    with pytest.warns(UserWarning):
        assert fio.pack(dataset, tmp_path / "a.fio", on_error="skip").samples == COUNT
    with fio.open(tmp_path / "a.fio") as packed:
        assert np.array_equal(packed[0]["image"], dataset[1]["image"])
