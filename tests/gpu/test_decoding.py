"""The kernels give the host's bytes, which are Pillow's."""

import io
import itertools

import numpy as np
import pytest
from decoding import PADDING, assert_decodes_to, assert_same_bytes, format_variants, on_gpu
from PIL import Image

import fastio_transforms as T
import pyfastio as fio
from jpegs import exif, folder_and_pack, upright
from loading import MEAN, STD
from photos import encode, photo

pytestmark = pytest.mark.usefixtures("cuda")

SAMPLINGS = ["4:4:4", "4:2:2", "4:2:0", "grey"]


def jpeg(height, width, sampling="4:2:0", seed=0, **options):
    grey = sampling == "grey"
    pixels = photo(height, width, seed, channels=1 if grey else 3)
    return encode(pixels, subsampling="4:4:4" if grey else sampling, **options)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """A folder and a pack of 16 JPEGs, with each sampling and orientation, some with restarts."""
    rng = np.random.default_rng(0)
    files = [
        jpeg(
            *rng.integers(70, 130, 2),
            SAMPLINGS[number // 4],
            quality=95,
            exif=exif(number % 8 + 1),
            restart_marker_blocks=number % 3,
        )
        for number in range(16)
    ]
    return folder_and_pack(tmp_path_factory.mktemp("jpegs"), [file + PADDING for file in files])


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_whole_images_equal_pillow(tmp_path, sampling):
    rng = np.random.default_rng(SAMPLINGS.index(sampling))
    files = [
        jpeg(
            int(rng.integers(1, 120)),
            int(rng.integers(5, 120)),
            sampling,
            quality=quality,
            restart_marker_blocks=restart,
            exif=exif(int(rng.integers(1, 9))),
            optimize=quality == 60,
        )
        for quality, restart in itertools.product([5, 60, 90, 100], [0, 0, 1, 5, 40])
    ]
    for source in folder_and_pack(tmp_path, [file + PADDING for file in files]):
        assert assert_decodes_to(source, map(upright, files)) == len(files)


def test_a_crop_may_start_anywhere_in_an_mcu(tmp_path):
    files = [jpeg(51, 51, sampling, quality=95) for sampling in SAMPLINGS]
    sources = folder_and_pack(tmp_path, [file + PADDING for file in files])
    for start in range(35):
        expected = [upright(file)[start:, 34 - start :][:17, :17] for file in files]
        crop = T.Crop(start, 34 - start, 17, 17)
        assert assert_decodes_to(sources[start % 2], expected, [crop]) == len(files)


PIPELINES = {
    "training": [T.RandomResizedCrop(40), T.RandomHorizontalFlip(), T.RandomVerticalFlip()],
    "bicubic": [T.RandomResizedCrop((33, 57), interpolation="bicubic")],
    "random": [T.RandomResizedCrop((33, 57), interpolation="random")],
    "nearest": [T.RandomResizedCrop(40, interpolation="nearest")],
    "enlarging": [T.RandomCrop(9), T.Resize(50), T.RandomHorizontalFlip()],
    "much smaller": [T.Resize((3, 5))],
    "one axis": [T.RandomCrop((40, 60)), T.Resize((40, 21))],
    "validation": [T.Resize(48), T.CenterCrop(40)],
    "a flip first": [T.RandomHorizontalFlip(), T.RandomCrop(40)],
    "flips before the resize": [
        T.RandomVerticalFlip(),
        T.RandomCrop(60),
        T.RandomHorizontalFlip(),
        T.RandomResizedCrop(40),
        T.RandomHorizontalFlip(),
    ],
    "float32": [T.RandomResizedCrop(40), T.Normalize(MEAN, STD)],
    "float16": [T.RandomResizedCrop(40), T.Normalize(MEAN, STD, dtype="float16", layout="HWC")],
    "bfloat16": [T.RandomResizedCrop(40), T.Normalize(MEAN, STD), T.Convert("bfloat16")],
    "channels last": [T.RandomCrop(40), T.Normalize(MEAN, STD, layout="channels_last")],
    "steps after": [T.RandomCrop(40), T.Normalize(MEAN, STD), T.RandomErasing(1)],
    "steps between": [T.RandomCrop(40), T.RandomErasing(1), T.Normalize(MEAN, STD)],
}


@pytest.mark.parametrize("name", PIPELINES)
def test_a_pipeline_gives_the_hosts_bytes(sources, name):
    for source in sources:
        assert assert_same_bytes(source, PIPELINES[name], shuffle=True) == (16, 0)


def test_lanczos_is_left_to_the_host(sources):
    steps = [T.RandomResizedCrop(40, interpolation="lanczos"), T.Normalize(MEAN, STD)]
    assert assert_same_bytes(sources[1], steps) == (0, 16)


@pytest.mark.parametrize("layout", ["CHW", "HWC", "channels_last"])
def test_images_may_keep_their_sizes(sources, layout):
    steps = [T.Resize(30), T.Normalize(MEAN, STD, layout=layout)]
    assert assert_same_bytes(sources[1], steps, ragged="image") == (16, 0)


def test_images_of_different_sizes_are_an_error_unless_ragged(sources):
    with on_gpu(sources[1]) as loader, pytest.raises(fio.DataError, match=r"ragged=\['image'\]"):
        loader.peek()


@pytest.mark.parametrize(
    "options",
    [
        {"threads": 0},
        {"threads": 3},
        {"processes": 2},
        {"cache": "memory"},
        {"read_ahead": 1 << 20, "shuffle": "blocks"},
        {"last_batch": "pad", "batch_size": 6, "indices": list(range(14, 0, -1))},
        {"batch_size": 1},
    ],
    ids=str,
)
def test_the_loaders_options_change_nothing(sources, options):
    assert assert_same_bytes(sources[1], PIPELINES["float32"], **options)[1] == 0


def test_the_kernels_never_approximate(sources):
    batches = [
        on_gpu(sources[1], [T.Resize((9, 9))], approximate=approximate).peek()["image"].cpu()
        for approximate in (False, True)
    ]
    assert batches[0].equal(batches[1])


def test_what_the_kernels_do_not_cover_joins_the_batch(tmp_path):
    cmyk = io.BytesIO()
    Image.frombytes("CMYK", (70, 60), photo(60, 70, channels=4).tobytes()).save(cmyk, "JPEG")
    others = [
        jpeg(60, 70, progressive=True),
        encode(photo(60, 70), keep_rgb=True),
        encode(photo(60, 70), "PNG"),
        cmyk.getvalue(),
    ]
    files = [file for other in others for file in (jpeg(64, 80) + PADDING, other)]
    for source in folder_and_pack(tmp_path, files):
        assert assert_decodes_to(source, map(upright, files)) == 4
        assert assert_same_bytes(source, PIPELINES["training"]) == (4, 4)


def test_a_png_that_only_pillow_decodes_joins_the_batch(tmp_path):
    data = encode(photo(60, 70), "PNG")
    wrong_crc = data[:-13] + bytes([data[-13] ^ 1]) + data[-12:]
    for source in folder_and_pack(tmp_path, [jpeg(64, 80), wrong_crc, data]):
        assert_decodes_to(source, map(upright, [jpeg(64, 80), data, data]))


@pytest.mark.parametrize(
    "steps",
    [
        [T.CenterCrop(140)],
        [T.Resize(30), T.CenterCrop(36)],
    ],
    ids=["padding", "padding after a resize"],
)
def test_moves_that_the_kernels_lack_are_left_to_the_host(sources, steps):
    assert assert_same_bytes(sources[1], steps)[1] > 0


def test_a_pixel_made_from_a_whole_photo_is_left_to_the_host(tmp_path):
    folder, _ = folder_and_pack(tmp_path, [jpeg(300, 300)])
    assert assert_same_bytes(folder, [T.Resize((1, 1))]) == (0, 1)


def test_arrays_and_two_image_fields_are_resized_too():
    samples = [{"left": photo(30, 40, n), "right": jpeg(30, 40, seed=n), "n": n} for n in range(6)]
    source = fio.open(samples, fields={"left": fio.fields.Image(), "right": fio.fields.Image()})
    steps = [T.RandomResizedCrop(24), T.Normalize(MEAN, STD, on="right")]
    assert sum(assert_same_bytes(source, steps)) == 12


def test_boxes_and_masks_follow_their_image(real_data):
    folder = real_data / "coco"
    [annotations] = folder.rglob("instances*.json")
    images = next(folder.rglob("*.jpg")).parent
    steps = [T.RandomResizedCrop(64), T.RandomHorizontalFlip()]
    with fio.Coco(images, annotations, masks=True) as source:
        assert assert_same_bytes(source, steps, indices=range(12)) == (12, 0)


def test_real_photos_give_the_hosts_bytes(real_data, tmp_path):
    folder, pack = real_data / "imagenet", tmp_path / "photos.fio"
    fio.pack(folder, pack)
    steps = [T.RandomResizedCrop(224), T.RandomHorizontalFlip()]
    by_gpu, by_host = assert_same_bytes(pack, steps, batch_size=32)
    assert by_gpu >= 0.98 * (by_gpu + by_host)
    some = range(0, by_gpu, 8)
    assert assert_same_bytes(folder, [T.Resize(256), T.CenterCrop(224)], indices=some)[0]


def test_every_variant_of_the_format_equals_pillow(real_data, tmp_path):
    files = format_variants(real_data)
    for source in folder_and_pack(tmp_path, [file + PADDING for file in files]):
        assert assert_decodes_to(source, map(upright, files)) >= 40
