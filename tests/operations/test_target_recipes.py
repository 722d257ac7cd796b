"""Recipes for detection and segmentation make only what they keep, and give the same bytes."""

import numpy as np
import pytest
from PIL import Image

import fastio_transforms as T
import pyfastio as fio
from loading import snapshot
from photos import encode, photo, spoiled_jpeg
from scenes import save, write_scenes

F = fio.fields
GREY, COLOUR = {"image": 114, F.Mask: 1}, (9, 99, 199)
SIZERS = [
    T.ScaleJitter(64),
    T.RandomResize(20, 120, "random"),
    T.RandomShortestSize([30, 100], 110, "nearest"),
    T.RandomZoomOut(GREY, (1, 2)),
    T.Letterbox((50, 64), GREY),
]
MOVES = [
    *SIZERS,
    T.RandomHorizontalFlip(),
    T.RandomVerticalFlip(),
    T.RandomCrop((40, 56), pad_if_needed=True, fill=GREY),
    T.RandomCrop(12, padding=30, fill=GREY),
    T.RandomCrop(70, pad_if_needed=True, fill=COLOUR),
    T.Pad((3, 0, 20, 9), GREY),
    T.Pad(5, padding_mode="symmetric"),
    T.CenterCrop(45),
    T.RandomTranslate(9),
    T.RandomResizedCrop(32),
    T.RandomApply([T.RandomZoomOut(COLOUR, (1, 1.5))]),
    T.RandomApply([T.ColorJitter(0.4)]),
]
ENDINGS = [
    [],
    [T.Normalize(0.4, (0.2, 0.3, 0.4))],
    [T.Normalize(0, 1, dtype="float16", layout="HWC"), T.RandomHorizontalFlip(), T.Pad(2, 3)],
    [T.Convert("float32"), T.RandomVerticalFlip(), T.Normalize(0.4, 0.2, 255)],
    [T.Convert("float16"), T.CenterCrop(30)],
]


def pipelines(count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        steps = [MOVES[n] for n in rng.integers(len(MOVES), size=rng.integers(1, 5))]
        steps.insert(rng.integers(2), SIZERS[rng.integers(len(SIZERS))])
        yield [*steps, *ENDINGS[rng.integers(len(ENDINGS))]]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("recipes")


@pytest.fixture(scope="module")
def runs(root):
    pytest.importorskip("pycocotools")
    annotations = save(write_scenes(root), root / "scenes.json")
    return fio.Coco(root / "images", annotations, masks=True, keypoints=True, crowds="flag")


@pytest.fixture(scope="module")
def arrays(runs):
    kinds = {**runs.fields, "masks": F.Mask(per="boxes", dtype="int16")}
    return fio.open([runs[index] for index in range(len(runs))], fields=kinds)


@pytest.fixture(scope="module")
def files(root):
    """The last photo is an animated PNG, which only Pillow decodes."""
    for folder in ("photos", "masks"):
        (root / folder).mkdir()
    for n in range(6):
        size = 40 + 9 * n, 90 - 7 * n
        data = encode(photo(*size, n), "PNG" if n > 3 else "JPEG")
        (root / "photos" / f"{n}.{'png' if n > 3 else 'jpg'}").write_bytes(data)
        (root / "masks" / f"{n}.png").write_bytes(encode(photo(*size, n, 1), "PNG"))
    frame = Image.fromarray(photo(*size))
    frame.save(root / "photos" / "5.png", save_all=True, append_images=[frame.rotate(180)])
    return fio.Files({"image": root / "photos", "mask": root / "masks"})


def batches(source, pipeline, size=4, **options):
    ragged = [name for name in ("image", "mask") if name in source.fields]
    with fio.Loader(source, size, pipeline=pipeline, ragged=ragged, **options) as loader:
        return list(loader)


@pytest.mark.filterwarnings("ignore:.*frames")
@pytest.mark.parametrize("name", ["runs", "arrays", "files"])
def test_fused_steps_give_the_bytes_of_separate_ones(name, request):
    source = request.getfixturevalue(name)
    labels = T.Convert("int64", on="mask" if name == "files" else "masks")
    for number, steps in enumerate(pipelines(60)):
        steps = [*steps[:-1], *[labels] * (number % 2), steps[-1]]
        separate = snapshot(batches(source, steps, threads=0))
        assert snapshot(batches(source, steps, threads=1 + number % 3)) == separate, steps


def test_large_results_give_them_too(runs):
    """These bypass the processor's cache."""
    steps = [
        T.ScaleJitter(512),
        T.RandomCrop(512, pad_if_needed=True, fill=GREY),
        T.Normalize(0, 1),
    ]
    assert snapshot(batches(runs, steps, threads=2)) == snapshot(batches(runs, steps, threads=0))


def test_a_pack_and_a_concatenation_give_them_too(runs, tmp_path):
    fio.pack(runs, tmp_path / "runs.fio")
    with fio.open(tmp_path / "runs.fio") as packed:
        joined = fio.Concat([fio.Subset(packed, range(3)), fio.Subset(runs, range(3, len(runs)))])
        for steps in pipelines(5):
            expected = snapshot(batches(runs, steps, threads=0, shuffle=True))
            for source in (packed, joined):
                assert snapshot(batches(source, steps, shuffle=True)) == expected, steps


@pytest.mark.parametrize("step", SIZERS, ids=lambda step: type(step).__name__)
def test_views_give_them_too(files, step):
    crop = T.RandomCrop(48, pad_if_needed=True)
    views = [T.Views({"a": [step, crop], "b": [T.RandomResizedCrop(16), step, crop]})]

    def loaded(threads):
        with fio.Loader(files, 3, pipeline=views, threads=threads) as loader:
            return snapshot(loader)

    assert loaded(2) == loaded(0)


def test_only_what_the_crop_keeps_is_decoded(tmp_path):
    """A CMYK file is checked only as far as it is decoded, so damage shows how far that is."""
    Image.fromarray(photo(256, 256)).convert("CMYK").save(path := tmp_path / "0.jpg", quality=95)
    data = path.read_bytes()
    path.write_bytes(data[:-4000] + data[-2:])
    source, flip = fio.Files(tmp_path / "*.jpg"), T.RandomHorizontalFlip(1)
    top = [T.Pad(8, 114), T.Crop(0, 0, 64, 64), T.Normalize(0, 1)]
    for start in ([flip, T.RandomResize(300, 400)], [T.Letterbox((300, 400)), flip]):
        assert batches(source, [*start, *top], threads=1)[0]["image"][0].shape == (3, 64, 64)
    # Pipelines that a release could run still meet the damage that they met then.
    with pytest.raises(fio.DataError, match="0.jpg"):
        batches(source, [T.Resize(300), *top], threads=1)


def test_a_damaged_file_is_named_or_replaced(tmp_path):
    for n in range(6):
        data = encode(photo(64, 96, n), quality=95)
        (tmp_path / f"{n}.jpg").write_bytes(spoiled_jpeg(data) if n == 2 else data)
    source, steps = fio.Files(tmp_path / "*.jpg"), [T.Letterbox(32), T.Normalize(0, 1)]
    with pytest.raises(fio.DataError, match=r"2\.jpg"):
        batches(source, steps, 6)
    results = [batches(source, steps, 6, on_error="replace", threads=n) for n in (0, 1, 3)]
    assert results[0][0]["__valid__"].tolist() == [n != 2 for n in range(6)]
    assert snapshot(results[0]) == snapshot(results[1]) == snapshot(results[2])
