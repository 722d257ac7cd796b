"""`fastio preview` and `pack` with boxes, masks and keypoints."""

import numpy as np
import pytest

import pyfastio as fio
from packs import fastio, write
from photos import pillow_rgb
from pyfastio import fields
from scenes import save, write_scenes

GAP = 6  # around each picture on the sheet


def drawn(tmp_path, kinds, sample, *options):
    path = write(tmp_path / f"{len(list(tmp_path.iterdir()))}.fio", kinds, [sample])
    assert fastio("preview", path, "-o", tmp_path / "s.png", *options).status == 0
    return pillow_rgb(tmp_path / "s.png")[GAP : GAP + 224, GAP : GAP + 224]


def extent(marked):
    ys, xs = marked.nonzero()
    return [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]


def test_each_target_is_drawn_where_it_lies(tmp_path):
    def marked(kind, value):
        kinds = {"image": fields.Image(), "target": kind}
        return drawn(tmp_path, kinds, {"image": np.zeros((448, 448, 3), np.uint8), "target": value})

    outline = marked(fields.Boxes(), [[20, 40, 200, 100]]).any(axis=2)
    assert extent(outline) == [10, 20, 100, 50] and not outline[21:49, 11:99].any()
    mask = np.zeros((448, 448), np.uint8)
    mask[40:100, 20:200], mask[40:100, 100:200] = 1, 2
    tinted = marked(fields.Mask(), mask)
    assert extent(tinted.any(axis=2)) == [10, 20, 100, 50]
    assert len(np.unique(tinted.reshape(-1, 3), axis=0)) == 3
    kind = fields.Keypoints(shape=(3, 3), flip_order=(1, 0, 2))
    points = marked(kind, [[20, 40, 2], [200, 100, 1], [400, 400, 0]])
    assert (points[20, 10].tolist(), points[50, 100].tolist()) == ([0, 255, 0], [255, 0, 0])
    assert not points[190:].any()
    assert marked(fields.Boxes(), [[np.nan, 9, 1e30, np.inf]]).any()


def test_targets_follow_an_augmented_picture(tmp_path, transforms):
    image = np.zeros((224, 224, 3), np.uint8)
    image[:, 100:130] = 255
    plain = drawn(tmp_path, {"image": fields.Image()}, {"image": image}, "--augment")
    kinds = {"image": fields.Image(), "mask": fields.Mask()}
    tinted = drawn(tmp_path, kinds, {"image": image, "mask": image[:, :, 0]}, "--augment")
    bright = plain[:, :, 0] > 127
    assert bright.any() and ((tinted != plain).any(axis=2) == bright).mean() > 0.99


def test_coco_from_the_command_line(tmp_path):
    pytest.importorskip("pycocotools")
    images, path = tmp_path / "images", save(write_scenes(tmp_path), tmp_path / "a.json")
    options, sheet = ["--annotations", path, "--masks", "--keypoints"], tmp_path / "s.png"
    assert fastio("pack", images, tmp_path / "a.fio", *options).status == 0
    with fio.open(tmp_path / "a.fio") as packed:
        assert list(packed.fields)[-2:] == ["masks", "keypoints"]
    assert fastio("verify", tmp_path / "a.fio").status == 0
    assert fastio("unpack", tmp_path / "a.fio", tmp_path / "out").status == 0
    sheets = []
    for source in ([tmp_path / "a.fio"], [images, *options], [images, *options[:2]]):
        assert fastio("preview", *source, "-o", sheet).status == 0
        sheets.append(sheet.read_bytes())
    assert sheets[0] == sheets[1] != sheets[2]
    assert "need --annotations" in fastio("preview", images, "--masks", "-o", sheet).err
