"""Decoded pixels equal Pillow's exactly, from a folder and from a pack, whatever the crop."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import fastio_transforms as T
import pyfastio as fio
from jpegs import exif, folder_and_pack, images, indexed_count, upright
from photos import encode, photo
from places import GOLDEN

# The budget for an index is a share of the file, so this gets one for a small image.
PADDING = bytes(20_000)


def assert_crops_equal(sources, expected, top, left, height, width):
    for source in sources:
        (image,) = images(source, [T.Crop(top, left, height, width)])
        assert np.array_equal(image, expected[top : top + height, left : left + width])


@pytest.mark.parametrize("sampling", ["4:4:4", "4:2:2", "4:2:0", "grey"])
@given(
    data=st.data(),
    size=st.tuples(st.integers(1, 150), st.integers(5, 150)),
    quality=st.sampled_from([5, 60, 90, 100]),
    restart=st.sampled_from([0, 0, 1, 5]),
    orientation=st.integers(1, 8),
    optimize=st.booleans(),
)
def test_any_crop_equals_pillow(
    tmp_path_factory, sampling, data, size, quality, restart, orientation, optimize
):
    file = encode(
        photo(*size, channels=1 if sampling == "grey" else 3),
        subsampling="4:4:4" if sampling == "grey" else sampling,
        quality=quality,
        restart_marker_blocks=restart,
        exif=exif(orientation),
        optimize=optimize and quality < 100,  # Pillow's buffer is too small for both
    )
    sources = folder_and_pack(tmp_path_factory.mktemp("crop"), [file + PADDING])
    assert indexed_count(sources[1]) == 1
    expected = upright(file)
    height, width = expected.shape[:2]
    top, left = data.draw(st.integers(0, height - 1)), data.draw(st.integers(0, width - 1))
    extent = data.draw(st.integers(1, height - top)), data.draw(st.integers(1, width - left))
    assert_crops_equal(sources, expected, top, left, *extent)


@pytest.mark.parametrize("progressive", [False, True])
def test_every_position_in_an_mcu(tmp_path, progressive):
    file = encode(photo(51, 51), quality=95, subsampling="4:2:0", progressive=progressive)
    sources, expected = folder_and_pack(tmp_path, [file + PADDING]), upright(file)
    for start in range(35):
        assert_crops_equal(sources, expected, start, 34 - start, 17, 17)


@pytest.mark.parametrize("name", ["bilinear", "bicubic", "nearest"])
def test_a_resize_sees_the_upright_image(tmp_path, name):
    files = [encode(photo(90, 125), quality=90, exif=exif(number)) for number in range(1, 9)]
    pipeline = [T.RandomResizedCrop(40, interpolation=name), T.CenterCrop(31)]
    decoded = fio.open(
        [{"image": upright(file)} for file in files], fields={"image": fio.fields.Image()}
    )
    expected = np.stack(list(images(decoded, pipeline)))
    for source in folder_and_pack(tmp_path, files):
        assert np.array_equal(list(images(source, pipeline)), expected)


@pytest.mark.parametrize(
    ("mode", "size", "options"),
    [
        ("CMYK", (60, 70), {}),
        ("RGB", (60, 70), {"keep_rgb": True}),
        ("RGB", (60, 70), {"progressive": True}),
        ("RGB", (60, 3), {"subsampling": "4:2:0"}),
    ],
)
def test_what_has_no_index_equals_pillow_too(tmp_path, mode, size, options):
    file = io.BytesIO()
    pixels = photo(*size, channels=len(mode))
    Image.frombytes(mode, size[::-1], pixels.tobytes()).save(file, "JPEG", **options)
    sources = folder_and_pack(tmp_path, [file.getvalue() + PADDING])
    assert indexed_count(sources[1]) == 0
    assert_crops_equal(sources, upright(file.getvalue()), 9, 1, 40, size[1] - 1)


def test_an_index_of_the_first_version_is_read_for_good():
    path = GOLDEN / "jpeg-index-v1.fio"
    files = [b"\xff\xd8\xff" + rest for rest in path.read_bytes().split(b"\xff\xd8\xff")[1:]]
    assert indexed_count(path) == len(files) == 2
    for image, file in zip(images(path, [T.Crop(20, 50, 30, 70)]), files, strict=True):
        assert np.array_equal(image, upright(file)[20:50, 50:120])


def test_real_photos_are_indexed_cheaply_and_equal_pillow(real_data, tmp_path):
    folder, pack = real_data / "imagenet", tmp_path / "photos.fio"
    paths = sorted(folder.glob("*/*"))
    fio.pack(folder, pack)
    assert indexed_count(pack) >= 0.95 * len(paths)
    assert pack.stat().st_size <= 1.04 * sum(path.stat().st_size for path in paths)
    crop = [T.RandomResizedCrop(224)]
    streams = images(pack), images(pack, crop), images(folder, crop)
    for path, whole, packed, unpacked in zip(paths, *streams, strict=True):
        assert np.array_equal(whole, upright(path.read_bytes())), path.name
        assert np.array_equal(packed, unpacked), path.name


def test_every_variant_equals_pillow_or_is_refused_with_its_cause(real_data, tmp_path_factory):
    causes = {"x12_": "12-bit", "orig12": "12-bit", "_dnl": "DNL"}
    accepted = []
    for path in sorted((real_data / "formats").rglob("*.jpg")):
        if cause := next((text for part, text in causes.items() if part in path.name), None):
            with pytest.raises(fio.DataError, match=cause):
                folder_and_pack(tmp_path_factory.mktemp("refused"), [path.read_bytes()])
        else:
            accepted.append(path)
    assert len(accepted) > 150
    files = [path.read_bytes() + PADDING for path in accepted]
    for source in folder_and_pack(tmp_path_factory.mktemp("accepted"), files):
        streams = images(source), images(source, [T.CenterCrop(1)])
        for path, whole, centre in zip(accepted, *streams, strict=True):
            expected = upright(path.read_bytes())
            top, left = (round((side - 1) / 2) for side in expected.shape[:2])
            assert np.array_equal(whole, expected), path
            assert np.array_equal(centre[0, 0], expected[top, left]), path
