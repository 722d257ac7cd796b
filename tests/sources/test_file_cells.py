"""Hugging Face's `{"bytes": ..., "path": ...}` cells in a Python dataset."""

import io

import numpy as np
import pytest
import soundfile
from PIL import Image

import pyfastio as fio

F = fio.fields
PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
CLASSES = PIXELS[:, :, 0] % 3
WAVE = np.random.default_rng(0).integers(-999, 999, (50, 2), np.int16)


def png(array):
    Image.fromarray(array).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.fixture
def files():
    soundfile.write(sound := io.BytesIO(), WAVE, 8000, format="WAV")
    return {"image": png(PIXELS), "mask": png(CLASSES), "audio": sound.getvalue(), "blob": b"abc"}


def check(sample):
    assert np.array_equal(sample["image"], PIXELS)
    assert np.array_equal(sample["mask"], CLASSES)
    assert np.array_equal(sample["audio"], WAVE / 32768)
    assert sample["blob"] == b"abc"


def test_a_declared_cell_gives_its_bytes_or_else_its_path(files, tmp_path):
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    samples = [
        {name: {"bytes": None, "path": str(tmp_path / name)} for name in files},
        {name: {"bytes": data, "path": "gone.bin"} for name, data in files.items()},
    ]
    kinds = {"image": F.Image, "mask": F.Mask, "audio": F.Audio(channels=2), "blob": F.Bytes}
    with fio.Writer(tmp_path / "a.fio", kinds) as writer:
        for sample in samples:
            writer.add(sample)
    with fio.open(tmp_path / "a.fio") as packed:
        for sample in [*fio.open(samples, fields=kinds), *packed]:
            check(sample)


def test_an_undeclared_cell_gets_the_kind_of_its_bytes(files):
    source = fio.open([{name: {"bytes": data, "path": None} for name, data in files.items()}])
    assert source.fields["audio"] == F.Audio(sample_rate=8000, channels=2)
    check(source[0])


def test_a_cell_may_hold_an_arrays_file():
    np.save(file := io.BytesIO(), WAVE)
    source = fio.open([{"x": {"bytes": file.getvalue(), "path": None}}], fields={"x": F.Array})
    assert np.array_equal(source[0]["x"], WAVE)


def test_an_undeclared_cell_with_only_a_path_stays_json():
    cell = {"bytes": None, "path": "a.png"}
    assert fio.open([{"image": cell}])[0]["image"] == cell


@pytest.mark.parametrize(("path", "cause"), [(None, "neither"), ("gone.png", "cannot read gone")])
def test_a_cell_without_a_file_is_named(path, cause):
    source = fio.open([{"image": {"bytes": None, "path": path}}], fields={"image": F.Image})
    with pytest.raises(fio.DataError, match=f"sample 0 .*'image'.*{cause}"):
        source[0]
