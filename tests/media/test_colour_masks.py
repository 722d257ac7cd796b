"""Masks that show their classes as colours."""

import io
import json
import pickle
import struct

import numpy as np
import PIL.Image
import pytest

import fastio_transforms as T
import pyfastio as fio
from packs import fastio
from places import GOLDEN

Mask = fio.fields.Mask
COLOURS = np.array([(0, 0, 0), (128, 64, 128), (64, 128, 64), (255, 255, 255)], np.uint8)
CLASSES = np.random.default_rng(0).integers(0, 4, (6, 5)).repeat(2, axis=1).astype(np.uint8)


def saved(picture, format="PNG", **options):
    file = io.BytesIO()
    picture = PIL.Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    picture.save(file, format, **options)
    return file.getvalue()


def with_palette():
    """Its indices run against the classes."""
    picture = PIL.Image.fromarray(3 - CLASSES)
    picture.putpalette(COLOURS[::-1].tobytes())
    return picture


def read(value, kind):
    return fio.open([{"mask": value}], fields={"mask": kind})[0]["mask"]


RGB = COLOURS[CLASSES]
RGBA = np.dstack([RGB, np.arange(60, dtype=np.uint8).reshape(6, 10)])
VALUES = {
    **{format: saved(RGB, format) for format in ("PNG", "BMP", "TIFF", "PPM")},
    "WebP": saved(RGB, "WEBP", lossless=True),
    "RGBA": saved(RGBA),
    "palette": saved(with_palette()),
    "clear palette": saved(with_palette(), transparency=1),
    "GIF": saved(with_palette(), "GIF"),
    "Pillow": PIL.Image.fromarray(RGB),
    "array": RGB,
    "array with alpha": RGBA,
    "classes": CLASSES,
}


@pytest.mark.parametrize("name", VALUES)
def test_colours_become_classes(name):
    mask = read(VALUES[name], Mask(colors=COLOURS))
    assert mask.dtype == np.uint8
    np.testing.assert_array_equal(mask, CLASSES)


def test_every_spelling_of_a_table_is_one_kind():
    listed = COLOURS.tolist()
    tables = [
        listed,
        {tuple(colour): n for n, colour in reversed(list(enumerate(COLOURS)))},
        [f"#{bytes(colour).hex()}" for colour in listed],
        Mask(colors=listed).colors,
    ]
    assert len({Mask(colors=table) for table in tables}) == 1


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB"])
def test_black_and_white_is_the_same_in_any_mode(mode):
    picture = PIL.Image.fromarray((CLASSES > 1) * np.uint8(255)).convert(mode)
    for colors in ({0: 0, 255: 1}, [(0, 0, 0), (255, 255, 255)]):
        np.testing.assert_array_equal(read(saved(picture), Mask(colors=colors)), CLASSES > 1)


def test_deep_grey_and_wide_classes():
    levels = np.array([0, 100, 7100, 65535], np.uint16)[CLASSES]
    kind = Mask(colors={0: -1, 100: 300, 7100: 2, 65535: 2}, dtype="int16")
    np.testing.assert_array_equal(read(saved(levels), kind), np.array([-1, 300, 2, 2])[CLASSES])
    with pytest.raises(fio.DataError, match="-1 to 300, which do not fit in uint8"):
        read(saved(levels), Mask(colors=kind.colors))


def test_alpha_counts_once_the_table_has_it():
    pixels = np.array([[(0, 0, 0, 0), (0, 0, 0, 255), (9, 9, 9, 255)]], np.uint8)
    kind = Mask(colors={(0, 0, 0, 0): 7, (0, 0, 0): 1, 9: 2})
    assert read(saved(pixels), kind).tolist() == [[7, 1, 2]]


def test_an_unknown_colour_is_named_unless_the_rest_have_a_class():
    pixels = RGB.copy()
    pixels[4, 7] = 1, 2, 3
    with pytest.raises(fio.DataError, match=r"sample 0.*colour \(1, 2, 3\), at row 4 and column 7"):
        read(saved(pixels), Mask(colors=COLOURS))
    expected = CLASSES.copy()
    expected[4, 7] = 255
    np.testing.assert_array_equal(read(saved(pixels), Mask(colors=COLOURS, default=255)), expected)
    with pytest.raises(fio.DataError, match="grey level 254"):
        read(saved(np.uint8([[0, 254]])), Mask(colors=[0, 255]))
    with pytest.raises(fio.DataError, match="holds classes and not colours, but 255"):
        read(np.uint8([[0, 255]]), Mask(colors=[0, 255]))


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_a_colour_mask_without_a_table_names_the_option(format):
    with pytest.raises(fio.DataError, match=r"Mask\(colors="):
        read(VALUES[format], Mask)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colors": {}}, "empty"),
        ({"colors": "camvid"}, "must map colours"),
        ({"colors": {(0, 0, 256): 1}}, "no colour"),
        ({"colors": {"sky": 1}}, "no colour"),
        ({"colors": {1: (128, 0, 0)}}, "class of the colour 1 must be an integer"),
        ({"colors": [(0.5, 0.5, 0.5)]}, "must be an integer"),
        ({"colors": [(9, 9, 9), 9]}, "two classes"),
        ({"colors": [0], "per": "boxes"}, "not both"),
        ({"default": 0}, "needs colors"),
    ],
)
def test_bad_tables_are_refused(options, message):
    with pytest.raises(fio.UsageError, match=message):
        Mask(**options)


def test_steps_may_add_classes():
    def ignore_one(sample, rng):
        return {"mask": np.where(sample["mask"] == 1, np.uint8(200), sample["mask"])}

    class IgnoreOne(fio.Op):
        transform = staticmethod(ignore_one)

    source = fio.open([{"mask": VALUES["PNG"]}], fields={"mask": Mask(colors=COLOURS)})
    batch = fio.Loader(source, 1, pipeline=[T.RandomHorizontalFlip(1), IgnoreOne()]).peek()
    np.testing.assert_array_equal(batch["mask"][0], np.where(CLASSES == 1, 200, CLASSES)[:, ::-1])


def test_a_pack_keeps_the_files_and_the_table(tmp_path):
    kind = Mask(colors={**dict(Mask(colors=COLOURS[1:]).colors), 7: 1}, default=9)
    assert pickle.loads(pickle.dumps(kind)) == kind
    samples = [{"mask": VALUES[name], "n": 1} for name in ("PNG", "palette", "array", "Pillow")]
    fio.pack(fio.open(samples, fields={"mask": kind, "n": fio.fields.Int}), tmp_path / "a.fio")
    with fio.open(tmp_path / "a.fio") as packed, fio.Loader(packed, 4) as loader:
        assert packed.fields["mask"] == kind
        assert (loader.peek()["mask"] == np.array([9, 0, 1, 2])[CLASSES]).all()
    # This bit makes releases that would not apply the table refuse the file.
    assert struct.unpack_from("<I", (tmp_path / "a.fio").read_bytes(), 12) == (2,)
    fastio("unpack", tmp_path / "a.fio", tmp_path / "out")
    assert (tmp_path / "out/mask/0.png").read_bytes() == VALUES["PNG"]
    settings = json.loads((tmp_path / "out/fields.json").read_text())["fields"]["mask"]
    assert settings.pop("kind") == "Mask"
    assert Mask(**settings) == kind


def test_the_golden_pack_with_colours():
    """It was packed from a PNG file of one row, with the four `COLOURS`."""
    with fio.open(GOLDEN / "colours-v1.fio") as packed:
        table = {(128, 64, 128): 1, (64, 128, 64): 2, 255: 3}
        assert packed.fields == {"mask": Mask(colors=table, default=9)}
        assert packed[0]["mask"].tolist() == [[9, 1, 2, 3]]
    assert struct.unpack_from("<I", (GOLDEN / "colours-v1.fio").read_bytes(), 12) == (2,)


@pytest.mark.parametrize(("kind", "version"), [(Mask(), 1), (Mask(colors=COLOURS), 2)])
def test_only_a_set_with_colours_asks_for_a_later_release(tmp_path, kind, version):
    source = fio.open([{"mask": CLASSES}], fields={"mask": kind})
    for append in (False, True):
        fio.pack(source, tmp_path / "set", shard_size=1, append=append)
    assert json.loads((tmp_path / "set/fastio-set.json").read_text())["version"] == version
    with fio.open(tmp_path / "set") as packed:
        assert (packed[1]["mask"] == CLASSES).all()


def test_a_plain_mask_shows_no_trace_of_the_option(tmp_path):
    assert repr(Mask()) == "Mask(per=None, dtype='uint8')"
    assert b"colors" not in pickle.dumps(Mask())
    fio.pack(fio.open([{"mask": CLASSES}], fields={"mask": Mask}), tmp_path / "a.fio")
    data = (tmp_path / "a.fio").read_bytes()
    assert b'"kind":"Mask","per":null,"dtype":"uint8"}' in data
    assert struct.unpack_from("<I", data, 12) == (0,)
