"""torchvision's masks, boxes and keypoints in a Python dataset, against its own transforms."""

import json

import numpy as np
import pytest
from PIL import Image

import fastio_transforms as T
import pyfastio as fio

torch = pytest.importorskip("torch")
torchvision = pytest.importorskip("torchvision")
tv = pytest.importorskip("torchvision.tv_tensors")
v2 = pytest.importorskip("torchvision.transforms.v2")
F = fio.fields
SIZE = (24, 32)
PIXELS = np.random.default_rng(0).integers(0, 256, (*SIZE, 3), np.uint8)
CORNERS = [[1, 2, 8, 11], [20, 4, 31, 23], [3, 3, 5, 6]]
FLIP = [T.RandomHorizontalFlip(1.0)]


def boxes_in(format, count=3):
    corners = torch.tensor(CORNERS[:count], dtype=torch.float32).reshape(-1, 4)
    boxes = tv.BoundingBoxes(corners, format="XYXY", canvas_size=SIZE)
    return v2.ConvertBoundingBoxFormat(format)(boxes)


def target(count, format="XYWH"):
    masks = torch.zeros((count, *SIZE), dtype=torch.bool)
    for mask, (x1, y1, x2, y2) in zip(masks, CORNERS, strict=False):
        mask[y1:y2, x1:x2] = True
    return {
        "boxes": boxes_in(format, count),
        "labels": torch.tensor([5, 6, 7][:count]),
        "masks": tv.Mask(masks),
        "weights": np.float32([0.5, 1, 2][:count]),
        "size": torch.tensor(SIZE),
    }


def mirrored(corners):
    return [[SIZE[1] - x2, y1, SIZE[1] - x1, y2] for x1, y1, x2, y2 in corners]


@pytest.mark.parametrize("format", ["XYXY", "XYWH", "CXCYWH"])
@pytest.mark.parametrize("declared", [None, {"image": F.Image, "boxes": F.Boxes}])
def test_boxes_of_any_format_become_corners(format, declared):
    source = fio.open([{"image": PIXELS, "boxes": boxes_in(format)}], fields=declared)
    assert fio.Loader(source, 1, pipeline=FLIP).peek()["boxes"][0].tolist() == mirrored(CORNERS)


def test_integer_boxes_are_not_rounded():
    boxes = tv.BoundingBoxes([[5, 5, 3, 3]], format="CXCYWH", canvas_size=SIZE)
    assert fio.open([{"boxes": boxes}])[0]["boxes"].tolist() == [[3.5, 3.5, 6.5, 6.5]]


def test_a_declaration_keeps_plain_arrays_and_whole_dicts():
    boxes = boxes_in("XYWH")
    assert fio.open([(boxes,)], fields={"boxes": F.Array})[0]["boxes"].tolist() == boxes.tolist()
    source = fio.open([(PIXELS, {"boxes": boxes})], fields={"image": F.Image, "target": F.Json})
    assert source[0]["target"] == {"boxes": boxes.tolist()}


def test_masks_and_keypoints_move_as_torchvision_moves_them():
    pytest.importorskip("torchvision", "0.23")  # For keypoints.
    mask = tv.Mask(Image.fromarray(PIXELS[:, :, 0] % 5))  # which is (1, H, W)
    points = tv.KeyPoints([[4.0, 6.0], [20.0, 9.0]], canvas_size=SIZE)
    loader = fio.Loader([(PIXELS, mask, points)], 1, pipeline=[T.Resize((48, 96))], as_tuple=True)
    _, got_mask, got_points = loader.peek()
    want_mask, want_points = v2.Resize((48, 96))(mask, points)
    assert np.array_equal(got_mask[0], want_mask[0])
    assert got_points[0].tolist() == want_points.tolist()


@pytest.mark.parametrize(
    ("route", "counts"),
    [("threads", (2, 3, 0)), ("processes", (0, 1, 3)), ("pack", (0, 2, 3)), ("writer", (1, 0, 3))],
)
def test_a_target_dict_gives_fields_that_follow_its_boxes(route, counts, tmp_path):
    source = samples = [(PIXELS, target(count)) for count in counts]
    kinds = fio.open(samples).fields
    assert list(kinds) == ["image", "boxes", "labels", "masks", "size", "weights"]
    if route == "pack":
        fio.pack(samples, source := tmp_path / "a.fio")
    elif route == "writer":
        with fio.Writer(source := tmp_path / "a.fio", kinds) as writer:
            for sample in samples:
                writer.add(sample)
    processes = int(route == "processes")
    with fio.Loader(source, 3, pipeline=[T.Crop(0, 0, 24, 16)], processes=processes) as loader:
        batch = loader.peek()
    assert batch["size"].tolist() == [list(SIZE)] * 3
    for row, count in enumerate(counts):
        kept = [place for place in (0, 2) if place < count]
        assert batch["boxes"][row].tolist() == [CORNERS[place] for place in kept]
        for name in ("labels", "weights"):
            assert batch[name][row].tolist() == samples[row][1][name][kept].tolist()
        assert np.array_equal(batch["masks"][row], samples[row][1]["masks"][kept][:, :, :16])


def test_a_dict_in_a_dict_keeps_both_of_two_equal_keys():
    sample = {"image": PIXELS, "id": 1, "target": {"id": 2, **target(1)}, "notes": {"by": "me"}}
    got = fio.open([sample])[0]
    assert (got["id"], got["target_id"], got["notes"]) == (1, 2, {"by": "me"})
    assert got["boxes"].tolist() == CORNERS[:1] and got["labels"].tolist() == [5]


def test_declared_fields_reach_into_a_plain_target_dict():
    samples = [(PIXELS, {"boxes": CORNERS, "labels": [1, 2, 3]}), (PIXELS, {"image_id": 3})]
    source = fio.open(samples, fields={"image": F.Image, "boxes": F.Boxes})
    boxes = fio.Loader(source, 2, pipeline=FLIP).peek()["boxes"]
    assert [each.tolist() for each in boxes] == [mirrored(CORNERS), []]
    with pytest.raises(fio.DataError, match="field 'bbox': expected numbers|dicts have"):
        fio.open(samples, fields={"image": F.Image, "bbox": F.Boxes})[0]


@pytest.mark.filterwarnings("error::UserWarning")
def test_an_image_without_objects_may_have_an_id_that_the_others_lack():
    samples = [(PIXELS, {"boxes": boxes_in("XYXY")}), (PIXELS, {"image_id": 3})]
    assert list(fio.Loader(samples, 2).peek()) == ["image", "boxes"]


def test_polygons_may_differ_in_length():
    polygons = [[[[0, 0, 4, 0, 4, 4]]], [[[0, 0, 4, 0, 4, 4]], [[0, 0, 4, 0, 4, 4, 0, 4]]]]
    samples = [
        (PIXELS, {"boxes": boxes_in("XYXY", len(each)), "segmentation": each}) for each in polygons
    ]
    batch = fio.Loader([*samples, (PIXELS, {"image_id": 3})], 3).peek()
    assert batch["segmentation"] == [*polygons, []]


@pytest.mark.parametrize(
    ("name", "one", "kind"),
    [
        ("masks", np.ones(SIZE, "uint8"), 'Mask(dtype="uint8", per="boxes")'),
        ("keypoints", [[4.0, 6, 1], [20, 9, 1]], 'Keypoints(per="boxes")'),
    ],
)
def test_plain_targets_beside_typed_boxes_are_not_left_behind_in_silence(name, one, kind):
    samples = [(PIXELS, {**target(count), name: np.array([one] * count)}) for count in (1, 2)]
    with pytest.warns(UserWarning, match=f"not '{name}'") as caught:
        fio.Loader(samples, 2, pipeline=[T.Crop(0, 2, 24, 16)]).peek()
    assert len(caught) == 1 and kind in str(caught[0].message)


def test_as_tuple_keeps_an_image_and_its_target_a_pair():
    samples = [(PIXELS, {"boxes": boxes_in("XYXY", count)}) for count in (1, 2)]
    images, targets = fio.Loader(samples, 2, as_tuple=True).peek()
    assert np.array_equal(images[1], PIXELS)
    assert targets == [{"boxes": CORNERS[:1]}, {"boxes": CORNERS[:2]}]
    with pytest.warns(UserWarning, match=r"not 'field1'\['boxes'\]"):
        fio.Loader(samples, 2, pipeline=FLIP, as_tuple=True).peek()
    loader = fio.Loader(samples, 2, pipeline=FLIP, fields=["image", "boxes"], as_tuple=True)
    assert loader.peek()[1][1].tolist() == mirrored(CORNERS[:2])


def test_a_state_does_not_depend_on_the_order_of_a_targets_keys():
    forwards, backwards = target(3), dict(reversed(target(3).items()))
    states = [fio.Loader([(PIXELS, each)], 1).state_dict() for each in (forwards, backwards)]
    assert states[0] == states[1]


def test_a_state_from_when_targets_were_plain_values_still_loads():
    samples = [(PIXELS, target(count)) for count in (1, 2, 3)]
    plain = fio.Loader(fio.open(samples, fields={"image": F.Image, "field1": F.Json}), 1)
    next(iter(plain))
    loader = fio.Loader(samples, 1)
    loader.load_state_dict(plain.state_dict())
    assert [batch["labels"][0].tolist() for batch in loader] == [[5, 6], [5, 6, 7]]
    with pytest.raises(fio.UsageError, match="another dataset"):
        fio.Loader(samples[:2], 1).load_state_dict(plain.state_dict())


def test_coco_as_torchvision_wraps_it_with_a_first_image_that_has_no_objects(tmp_path):
    pytest.importorskip("pycocotools")
    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    images = [{"id": n, "file_name": "a.png", "height": 24, "width": 32} for n in (1, 2)]
    objects = [
        {"id": n, "image_id": 2, "category_id": n + 3, "bbox": box}
        for n, box in enumerate(boxes_in("XYWH").tolist())
    ]
    (tmp_path / "a.json").write_text(json.dumps({"images": images, "annotations": objects}))
    coco = torchvision.datasets.CocoDetection(tmp_path, tmp_path / "a.json")
    wrapped = torchvision.datasets.wrap_dataset_for_transforms_v2(coco)
    batch = fio.Loader(wrapped, 2, pipeline=FLIP).peek()
    assert batch["image_id"].tolist() == [1, 2]
    assert [each.tolist() for each in batch["boxes"]] == [[], mirrored(CORNERS)]
    assert [each.tolist() for each in batch["labels"]] == [[], [3, 4, 5]]


def test_rotated_boxes_stay_as_they_are_unless_upright_ones_are_asked_for():
    pytest.importorskip("torchvision", "0.23")  # For rotated boxes.
    samples = [
        {"boxes": tv.BoundingBoxes([[10.0, 8, 6, 2, 90]], format="CXCYWHR", canvas_size=SIZE)}
    ]
    with pytest.warns(UserWarning, match="'boxes'.*rotated boxes.*Array.*Boxes"):
        assert fio.open(samples)[0]["boxes"].tolist() == [[10, 8, 6, 2, 90]]
    upright = fio.open(samples, fields={"boxes": F.Boxes})[0]["boxes"]
    assert np.allclose(upright, [[9, 5, 11, 11]], atol=1e-5)


def test_torchvisions_image_stays_an_array_unless_it_is_declared():
    samples = [{"image": v2.functional.to_image(PIXELS)}]
    assert fio.open(samples)[0]["image"].shape == (3, *SIZE)
    assert np.array_equal(fio.open(samples, fields={"image": F.Image})[0]["image"], PIXELS)
