"""Warnings for masks, boxes and keypoints that nobody declared, and none for other data."""

import io
import json
import re
import tarfile
import warnings

import numpy as np
import pytest
from PIL import Image

import fastio_transforms as T
import pyfastio as fio

F = fio.fields
RNG = np.random.default_rng(0)
PHOTO = RNG.integers(0, 256, (24, 32, 3), np.uint8)
MASK = np.uint8(np.arange(32) < 8)[None].repeat(24, axis=0) * np.uint8(7)
BOXES = [[2, 3, 12, 20], [20, 4, 31, 9]]
MIRRORED = [[20, 3, 30, 20], [1, 4, 12, 9]]
FLIP = T.RandomHorizontalFlip(1.0)


def warnings_of(source, *pipeline, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with fio.Loader(source, 4, pipeline=pipeline, **options) as loader:
            for _ in range(2):
                list(loader)
    return [str(each.message) for each in caught]


def advised(message):
    """The name and the kind that a warning says to declare."""
    name, kind = re.search(r"declare '(\w+)': (fio\.fields\.\w+\(.*?\))", message).groups()
    return {name: eval(kind)}


def samples(**fields):
    return [{"image": PHOTO, **fields}] * 4


@pytest.mark.parametrize(
    ("name", "value", "flipped"),
    [
        ("mask", MASK, MASK[:, ::-1]),
        ("y", MASK[None].astype("int64"), MASK[:, ::-1]),
        ("depth", MASK / np.float32(2), MASK[:, ::-1] / 2),
        ("normals", PHOTO / np.float32(2), PHOTO[:, ::-1] / 2),
        ("boxes", BOXES, MIRRORED),
        ("y", np.float32(BOXES), MIRRORED),
        ("y", BOXES[0], MIRRORED[:1]),
        ("landmarks", [[4, 6], [30, 9]], [[27, 6], [1, 9]]),
        ("y", [[4, 6, 2], [30, 9, 1]], [[27, 6, 2], [1, 9, 1]]),
    ],
)
def test_the_declaration_that_the_warning_gives_mends_it(name, value, flipped):
    dataset = samples(**{name: value})
    (message,) = warnings_of(dataset, FLIP, T.CenterCrop((24, 32)))
    assert message.startswith(f"RandomHorizontalFlip moves 'image' but not {name!r}")
    source = fio.open(dataset, fields={"image": F.Image, **advised(message)})
    assert not warnings_of(source, FLIP)
    assert np.array_equal(fio.Loader(source, 1, pipeline=[FLIP]).peek()[name][0], flipped)


@pytest.mark.parametrize(
    "pipeline",
    [
        [T.Resize(48)],
        [T.RandomResizedCrop(8)],
        [T.Pad(2)],
        [T.RandomRotation(10)],
        [T.RandomApply([T.RandomChoice([FLIP])])],
        [T.Views({"a": [FLIP]})],
        [T.RandomFlip(axes=1)],
    ],
    ids=lambda pipeline: type(pipeline[0]).__name__,
)
def test_every_geometric_operation_warns(pipeline):
    (message,) = warnings_of(samples(boxes=str(BOXES)), *pipeline)
    assert advised(message) == {"boxes": F.Boxes()}


def test_worker_processes_warn_in_the_callers_process():
    with pytest.warns(UserWarning, match="not 'mask'") as caught:
        with fio.Loader(samples(mask=MASK), 4, pipeline=[FLIP], processes=1) as loader:
            loader.peek()
    assert caught[0].filename == __file__


def test_steps_on_a_device_warn():
    pytest.importorskip("torch")
    dataset = samples(boxes=BOXES, y=np.dstack([MASK] * 3))
    found = warnings_of(dataset, T.ToDevice(), FLIP, T.Resize(48), device="cpu")
    assert sorted(name for message in found for name in advised(message)) == ["boxes", "y"]


def test_a_wrapped_transform_warns_only_if_it_moves_pixels():
    v2 = pytest.importorskip("torchvision.transforms.v2")
    colour, dataset = v2.RandomInvert(), samples(mask=MASK)
    assert not warnings_of(dataset, T.Torchvision(colour))
    moving = v2.Compose([colour, v2.RandomApply([v2.RandomHorizontalFlip()])])
    for transform in (moving, lambda image: image.flip(-1)):
        (message,) = warnings_of(dataset, T.Torchvision(transform))
        assert advised(message) == {"mask": F.Mask()}


@pytest.mark.parametrize("mask", [MASK[:, :, None], np.dstack([MASK * 30, MASK, 0 * MASK])])
def test_a_mask_that_is_taken_for_a_photo_warns_only_when_it_is_blended(mask):
    dataset = [(PHOTO, mask)] * 4
    assert not warnings_of(dataset, FLIP, T.Resize(48, "nearest"))
    (message,) = warnings_of(dataset, FLIP, T.Resize(48))
    assert message.startswith("Resize blends") and advised(message) == {"field1": F.Mask()}


def test_labels_are_named_only_when_their_boxes_may_be_dropped():
    class AddBoxes(fio.Op):
        def output_fields(self, fields):
            return {"boxes": F.Boxes}

        def transform(self, sample, rng):
            return {"boxes": BOXES}

    dataset = samples(labels=[3, 4])
    assert not warnings_of(dataset, AddBoxes(on="image"), FLIP, T.Resize(48), T.Pad(1))
    (message,) = warnings_of(dataset, AddBoxes(on="image"), T.CenterCrop(4))
    assert advised(message) == {"labels": F.Int(per="boxes")}


def test_fractions_survive_a_resize_but_not_a_flip():
    dataset = samples(bbox=[[0.5, 0.5, 0.25, 0.125]])
    assert not warnings_of(dataset, T.Resize(48))
    assert len(warnings_of(dataset, T.Resize(48), FLIP)) == 1


def test_a_field_that_user_code_adds_is_watched_too():
    class Edges(fio.Op):
        def transform(self, sample, rng):
            return {"edges": sample["image"][:, :, 0] > 99}

    assert not warnings_of(samples(), FLIP, Edges())
    (message,) = warnings_of(samples(), Edges(), FLIP)
    assert "not 'edges'" in message and "output_fields" in message


def test_boxes_that_only_later_samples_have_are_seen():
    dataset = [{"image": PHOTO, "objects": []}] * 40 + samples(objects=[{"bbox": BOXES[0]}])
    (message,) = warnings_of(dataset, FLIP)
    assert "not 'objects'[i]['bbox']" in message


def test_a_clips_boxes_are_named():
    (message,) = warnings_of([{"clip": np.stack([PHOTO] * 2), "boxes": BOXES}] * 4, FLIP)
    assert "moves 'clip' but not 'boxes'" in message


def test_a_choice_of_the_users_gets_no_warning():
    dataset = samples(mask=MASK, seg=MASK[:, :, None])
    kinds = {"image": F.Image, "mask": F.Array, "seg": F.Image(channels=1)}
    assert not warnings_of(fio.open(dataset, fields=kinds), T.Resize(48))
    assert not warnings_of(dataset, T.Resize(48, on=["image", "seg"]))
    assert not warnings_of(dataset, T.Resize(48), fields="image")
    assert not warnings_of(dataset, T.Normalize(0, 1, on="image"))


def test_ordinary_fields_get_no_warning():
    dataset = [
        {
            "image": PHOTO,
            "right": PHOTO[::-1],
            "target": np.dstack([PHOTO[:, :, 0]] * 3),
            "one_hot": np.eye(4)[index % 4],
            "measures": [5.1, 3.5, 1.4, 0.2],
            "quaternions": RNG.normal(size=(5, 4)),
            "probabilities": RNG.random((3, 4)),
            "tokens": RNG.integers(0, 30000, (2, 4)),
            "points": RNG.normal(size=(50, 3)),
            "size": [24, 32],
            "original": [[20, 23]],
            "image_sizes": [[20, 23], [16, 16]],
            "offset_mapping": [[0, 3], [4, 9], [10, 22]],
            "input_ids": [3, 4, 12, 20],
            "joints": [0.3, -2.1, 1.5, 0, -1.6, 3],
            "limits": [[np.inf, 1, -np.inf, np.inf]],
            "embedding": RNG.normal(size=64),
            "caption": "[a cat] in a box",
            "notes": {"width": 32, "height": 24, "tags": ["a", "b"], "gps": [51.5, 0.1]},
        }
        for index in range(8)
    ]
    assert not warnings_of(dataset, T.RandomResizedCrop(16), FLIP)


@pytest.fixture
def photo_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(PHOTO).save("a.png")
    return tmp_path / "a.png"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", json.dumps({"image": "a.png", "boxes": BOXES})),
        ("a.csv", f'image,boxes\na.png,"{BOXES}"'),
    ],
)
def test_a_manifests_lists(photo_file, name, text):
    photo_file.with_name(name).write_text(text + "\n")
    (message,) = warnings_of(name, FLIP)
    source = fio.Manifest(name, fields={"image": F.Image, **advised(message)})
    assert fio.Loader(source, 1, pipeline=[FLIP]).peek()["boxes"][0].tolist() == MIRRORED


def test_a_tables_columns_of_corners(photo_file):
    photo_file.with_name("a.csv").write_text("image,xmin,ymin,xmax,ymax\na.png,2,3,12,20\n")
    (message,) = warnings_of("a.csv", FLIP)
    assert "not 'xmin', 'ymin', 'xmax', 'ymax'" in message


def test_a_tars_members_and_its_pack(photo_file):
    np.save(mask := io.BytesIO(), MASK)
    notes = json.dumps({"objects": {"bbox": BOXES}}).encode()
    members = {"png": photo_file.read_bytes(), "npy": mask.getvalue(), "json": notes}
    with tarfile.open("a.tar", "w") as tar:
        for extension, data in members.items():
            info = tarfile.TarInfo(f"0.{extension}")
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    fio.pack("a.tar", "a.fio")
    for source in ("a.tar", "a.fio"):
        found = " ".join(warnings_of(source, FLIP))
        assert "declare 'npy': fio.fields.Mask" in found and "'json'['objects']['bbox']" in found
    assert not warnings_of(fio.TarShards("a.tar", fields={"png": F.Image, "npy": F.Array}), FLIP)


@pytest.mark.parametrize("rows", [True, False])
def test_npy_files_take_the_declarations(photo_file, rows):
    arrays = {"image": PHOTO, "boxes": BOXES, "labels": np.uint8([3, 4]), "points": [[4, 6]] * 2}
    for name, array in arrays.items():
        np.save(f"{name}.npy", [array] if rows else array)
    files = {name: [f"{name}.npy"] for name in arrays}

    def opened(**kinds):
        kinds["image"] = F.Image
        return (
            fio.NumpyRows(files, fields=kinds) if rows else fio.NumpyFiles(".", files, fields=kinds)
        )

    kinds = {}
    for message in warnings_of(opened(), FLIP):
        kinds |= advised(message)
    assert kinds == {"boxes": F.Boxes(), "points": F.Keypoints()}
    assert fio.Loader(opened(**kinds), 1, pipeline=[FLIP]).peek()["boxes"][0].tolist() == MIRRORED
    (message,) = warnings_of(opened(**kinds), crop := T.Crop(0, 1, 24, 16))
    fio.pack(source := opened(**kinds, **advised(message)), "a.fio")
    for each in (source, "a.fio"):
        batch = fio.Loader(each, 1, pipeline=[crop]).peek()
        assert batch["boxes"][0].tolist() == [[1, 3, 11, 20]] and batch["labels"][0].tolist() == [3]
        assert batch["points"][0].tolist() == [[3, 6]] * 2


@pytest.mark.parametrize("shard_size", [None, 2])
def test_packing_with_max_side(tmp_path, shard_size):
    with pytest.warns(UserWarning, match="max_side shrinks 'image' but not 'boxes'") as caught:
        fio.pack(samples(boxes=BOXES), tmp_path / "a", max_side=16, shard_size=shard_size)
    assert len(caught) == 1
    with warnings.catch_warnings(action="error"):
        fio.pack(samples(boxes=BOXES), tmp_path / "b", max_side=32, shard_size=shard_size)


@pytest.mark.parametrize(
    ("rows", "warns"),
    [
        ([[*box, 3] for box in BOXES], True),
        ([[3, *box] for box in BOXES], True),
        ([[3, 0.25, 0.5, 0.2, 0.4], [0, 0.7, 0.1, 0.1, 0.2]], True),
        ([[0, 1, 0, 0, 1], [1, 1, 0, 1, 0]], False),
        ([[0.1, 0.2, 0.3, 0.2, 0.2], [0.5, 0.1, 0.1, 0.2, 0.1]], False),
    ],
)
def test_boxes_with_their_class_in_a_fifth_column(rows, warns):
    messages = warnings_of(samples(target=np.float32(rows)), FLIP)
    assert ["classes in a field of their own" in message for message in messages] == [True] * warns
