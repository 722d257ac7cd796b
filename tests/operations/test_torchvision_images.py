"""A tv_tensors.Image beside its targets."""

import pytest
from numpy.testing import assert_array_equal

import fastio_transforms as T
import pyfastio as fio

torch = pytest.importorskip("torch")
tv_tensors = pytest.importorskip("torchvision.tv_tensors")


@pytest.mark.parametrize("targets", [["mask"], ["boxes"], ["mask", "boxes"]])
def test_targets_do_not_move_without_an_undeclared_image(targets):
    pixels = torch.arange(3 * 4 * 6, dtype=torch.uint8).reshape(3, 4, 6)
    boxes = tv_tensors.BoundingBoxes([[0, 0, 2, 4]], format="XYXY", canvas_size=(4, 6))
    values = {"image": tv_tensors.Image(pixels), "mask": tv_tensors.Mask(pixels[0]), "boxes": boxes}
    dataset, flip = [{n: values[n] for n in ["image", *targets]}], [T.RandomHorizontalFlip(1.0)]
    assert_array_equal(fio.Loader(dataset, 1).peek()["image"][0], pixels)
    with pytest.raises(fio.UsageError, match="declare.* as an Image"):
        fio.Loader(dataset, 1, pipeline=flip)
    source = fio.open(dataset, fields=fio.open(dataset).fields | {"image": fio.fields.Image})
    batch = fio.Loader(source, 1, pipeline=flip).peek()
    assert_array_equal(batch["image"][0], pixels.flip(2).permute(1, 2, 0))
    if "boxes" in targets:
        assert batch["boxes"][0].tolist() == [[4, 0, 6, 4]]


def test_the_refusal_gives_the_call_that_works():
    pixels = torch.arange(4 * 6, dtype=torch.float32).reshape(1, 4, 6)
    dataset = [{"image": tv_tensors.Image(pixels), "mask": tv_tensors.Mask(pixels[0].byte())}]
    flip = [T.RandomHorizontalFlip(1.0)]
    with pytest.raises(fio.UsageError) as refusal:
        fio.Loader(dataset, 1, pipeline=flip)
    source = eval(str(refusal.value).partition(": use ")[2])
    assert_array_equal(
        fio.Loader(source, 1, pipeline=flip).peek()["image"][0, ..., 0], pixels[0].flip(1)
    )
