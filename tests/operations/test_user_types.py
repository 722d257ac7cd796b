"""The types that user code is given in its trial, and boxes that it returns in other formats."""

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio

F = fio.fields
ROWS = [
    {
        "ids": np.arange(length, dtype="int16"),
        "image": np.ones((length, 2, 3), "uint8"),
        "text": "a",
    }
    for length in (1, 2, 3, 3, 4)
]
FLIP = T.RandomHorizontalFlip(1.0)


class Spy(fio.Op):
    def __init__(self):
        super().__init__()
        self.seen = set()

    def transform_batch(self, batch, rng):
        self.seen |= {(name, type(v), str(getattr(v, "dtype", ""))) for name, v in batch.items()}
        return {}


@pytest.mark.parametrize("nested", [False, True])
def test_ragged_fields_are_ragged_in_the_trial_and_in_batches_of_one_shape(nested):
    spy = Spy()
    steps = [T.MapBatch(lambda ids, rng: ids, on="ids"), FLIP, spy]
    pipeline = [T.RandomApply(steps, 1.0)] if nested else steps
    assert len(list(fio.Loader(ROWS, 2, pipeline=pipeline, ragged=["ids", "image"]))) == 3
    assert spy.seen == {
        ("ids", fio.Ragged, "int16"),
        ("image", fio.Ragged, "uint8"),
        ("text", list, ""),
    }


@pytest.mark.parametrize("device", [None, "cpu"])
@pytest.mark.parametrize("returns", [None, F.Array("int16", (None,))])
def test_a_field_is_one_array_once_it_has_been_padded(device, returns):
    if device:
        pytest.importorskip("torch")
    pad = T.MapBatch(lambda ids, rng: ids.padded(-1)[0], on="ids", returns=returns)
    pipeline = [*[T.ToDevice()] * bool(device), pad, T.MapBatch(lambda ids, rng: ids * 2, on="ids")]
    loader = fio.Loader(ROWS, 2, pipeline=pipeline, fields="ids", ragged="ids", device=device)
    got = [row.tolist() for batch in loader for row in batch["ids"]]
    assert got == [[0, -2], [0, 2], [0, 2, 4], [0, 2, 4], [0, 2, 4, 6]]


def test_on_a_device_unequal_shapes_are_ragged_without_being_named():
    pytest.importorskip("torch")
    pipeline = [T.ToDevice(), T.MapBatch(lambda ids, rng: ids.padded(-1)[0], on="ids")]
    loader = fio.Loader(ROWS, 2, pipeline=pipeline, fields="ids", device="cpu")
    got = [batch["ids"].tolist() for batch in loader]
    assert got == [[[0, -1], [0, 1]], [[0, 1, 2]] * 2, [[0, 1, 2, 3]]]


@pytest.mark.parametrize(
    "before",
    [
        [Spy(), T.Resize((2, 2))],
        [T.Resize((2, 2)), Spy()],
        [T.Resize((2, 2)), T.MapBatch(lambda images, rng: list(images), on="image")],
    ],
)
def test_samples_that_a_batch_step_leaves_with_one_shape_are_one_array(before):
    def trim(images, rng):
        return [image[: place + 1] for place, image in enumerate(images * 2)]

    pipeline = [*before, T.MapBatch(trim, on="image")]
    batch = fio.Loader(ROWS, 2, pipeline=pipeline, fields="image", ragged="image").peek()
    assert batch["image"].shapes.tolist() == [[1, 2, 3], [2, 2, 3]]
    assert (batch["image"].values == 2).all()


@pytest.fixture
def v2():
    return pytest.importorskip("torchvision.transforms.v2")


def boxes_after(*pipeline, **options):
    sample = {"image": np.zeros((24, 32, 3), "uint8"), "boxes": [[20, 4, 31, 9]]}
    source = fio.open([sample], fields={"image": F.Image, "boxes": F.Boxes})
    return fio.Loader(source, 1, pipeline=pipeline, **options).peek()["boxes"][0].tolist()


def converting(v2, format):
    from torchvision.tv_tensors import BoundingBoxes

    def convert(boxes, rng):
        typed = BoundingBoxes(boxes, format="XYXY", canvas_size=(24, 32))
        return v2.ConvertBoundingBoxFormat(format)(typed)

    return convert


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", ["XYWH", "CXCYWH"])
def test_boxes_in_another_format_are_converted_back(v2, format):
    convert = converting(v2, format)

    class Convert(fio.Op):
        def transform(self, sample, rng):
            return {"boxes": convert(sample["boxes"], rng)}

    for op in (
        T.Torchvision(v2.ConvertBoundingBoxFormat(format)),
        T.Map(convert, on="boxes"),
        T.Map(convert, on="boxes", returns=F.Boxes),
        T.MapBatch(lambda batch, rng: [convert(boxes, rng) for boxes in batch], on="boxes"),
        Convert(),
    ):
        assert boxes_after(op, FLIP) == [[1, 4, 12, 9]]


def test_a_last_conversion_is_undone_with_a_warning_unless_an_array_is_declared(v2):
    with pytest.warns(UserWarning, match="'boxes' as XYWH.*returns=fio.fields.Array"):
        assert boxes_after(T.Torchvision(v2.ConvertBoundingBoxFormat("XYWH"))) == [[20, 4, 31, 9]]
    last = T.Map(converting(v2, "XYWH"), on="boxes", returns=F.Array)
    assert boxes_after(last, ragged="boxes") == [[20, 4, 11, 5]]


@pytest.mark.filterwarnings("error")
def test_plain_numbers_in_another_format_warn_only_if_they_are_moved():
    sizes = T.Map(lambda b, rng: np.hstack([b[:, :2], b[:, 2:] - b[:, :2]]), on="boxes")
    assert boxes_after(FLIP, sizes) == [[1, 4, 11, 5]]
    with pytest.warns(UserWarning, match="after Map some end before they begin"):
        boxes_after(sizes, FLIP)
