"""`approximate=True` keeps every crop above 35 dB PSNR of the exact one."""

import numpy as np
import pytest

import fastio_transforms as T
from jpegs import exif, folder_and_pack, images, upright
from photos import encode, photo


def psnrs(source, size, repeats, count):
    """Of random resized crops. Infinite where the pixels are exact."""
    options = {"indices": list(range(count)) * repeats}
    pipeline = [T.RandomResizedCrop(size)]
    exact = np.stack(list(images(source, pipeline, **options))).astype(float)
    rough = np.stack(list(images(source, pipeline, approximate=True, **options)))
    with np.errstate(divide="ignore"):
        return 10 * np.log10(255**2 / ((exact - rough) ** 2).mean(axis=(1, 2, 3)))


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("sampling", ["4:4:4", "4:2:2", "4:2:0"])
def test_every_scale_and_orientation(tmp_path, sampling, progressive):
    options = {"quality": 90, "subsampling": sampling, "progressive": progressive}
    pixels = photo(515, 643)
    files = [encode(pixels, exif=exif(number), **options) for number in range(1, 9)]
    for source in folder_and_pack(tmp_path, files):
        values = psnrs(source, 16, 4, len(files))
        assert values.min() > 35
        assert np.isfinite(values).all()


def test_a_small_shrink_is_exact(tmp_path):
    for source in folder_and_pack(tmp_path, [encode(photo(150, 150))]):
        assert np.isinf(psnrs(source, 40, 8, 1)).all()


@pytest.mark.parametrize("size", [16, 64])
def test_real_photos(real_data, size):
    values = psnrs(real_data / "imagenet", size, 1, 200)
    assert values.min() > 35
    assert np.isfinite(values).sum() > 50


def test_a_12_megapixel_mosaic_of_real_photos(real_data, tmp_path):
    photos = (upright(path.read_bytes()) for path in sorted(real_data.glob("imagenet/*/*")))
    tiles = (pixels[:375, :500] for pixels in photos if pixels[:375, :500].size == 375 * 500 * 3)
    mosaic = np.vstack([np.hstack([next(tiles) for _ in range(8)]) for _ in range(8)])
    _, pack = folder_and_pack(tmp_path, [encode(mosaic, quality=90)])
    values = psnrs(pack, 224, 24, 1)
    assert values.min() > 35
    assert np.isfinite(values).all()
