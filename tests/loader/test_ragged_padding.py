"""Padding a Ragged to a size or a multiple, and its mask."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyfastio as fio


def ragged(arrays, **options):
    kinds = {"x": fio.fields.Array(arrays[0].dtype, (None,) * arrays[0].ndim)}
    source = fio.open([{"x": array} for array in arrays], fields=kinds)
    with fio.Loader(source, len(arrays), ragged="x", threads=0, **options) as loader:
        return loader.peek()["x"]


def counting(*shapes):
    return [np.arange(1, np.prod(shape) + 1, dtype=np.int64).reshape(shape) for shape in shapes]


def reference(arrays, shape, fill):
    margins = ([(0, n - own) for n, own in zip(shape, a.shape, strict=True)] for a in arrays)
    pairs = zip(arrays, margins, strict=True)
    return np.stack([np.pad(array, margin, constant_values=fill) for array, margin in pairs])


@given(st.data(), st.integers(1, 3))
def test_any_axes_are_padded_as_numpy_pads_them(data, rank):
    shapes = data.draw(st.lists(st.tuples(*[st.integers(0, 6)] * rank), min_size=1, max_size=4))
    size, multiple, expected = [None] * rank, [None] * rank, np.max(shapes, axis=0).tolist()
    for axis in range(rank):
        way, number = data.draw(st.sampled_from("sm-")), data.draw(st.integers(1, 5))
        if way == "s":
            size[axis] = expected[axis] = expected[axis] + number - 1
        elif way == "m":
            multiple[axis] = number
            expected[axis] = next(n for n in range(0, 99, number) if n >= expected[axis])
    arrays = counting(*shapes)
    column = ragged(arrays)
    padded, lengths = column.padded(-1, size=size, multiple=multiple)
    mask = column.mask(size=size, multiple=multiple)
    np.testing.assert_array_equal(padded, reference(arrays, expected, -1), strict=True)
    np.testing.assert_array_equal(mask, padded != -1, strict=True)
    assert padded[mask].tolist() == column.values.tolist()
    assert lengths.tolist() == [shape[0] for shape in shapes]


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({}, (5, 4)),
        ({"size": 9}, (9, 4)),
        ({"size": np.int64(5)}, (5, 4)),
        ({"multiple": 3}, (6, 4)),
        ({"multiple": 5}, (5, 4)),
        ({"size": 16, "multiple": 8}, (16, 4)),
        ({"size": 7, "multiple": (None, 3)}, (7, 6)),
        ({"size": np.array([6, 6])}, (6, 6)),
    ],
)
def test_one_number_is_for_the_first_axis(options, shape):
    column = ragged(counting((2, 4), (5, 4)))
    assert column.padded(**options)[0].shape == column.mask(**options).shape == (2, *shape)


@pytest.mark.parametrize("method", ["padded", "mask"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 4}, r"row 1 of the batch has shape \(5, 3\), which exceeds size=4 on axis 0"),
        ({"size": (None, 3)}, r"row 0 .* \(2, 4\), .* on axis 1; padding never cuts"),
        ({"size": (8,)}, "an entry for each of the samples' axes, which number 2"),
        ({"multiple": (8, 8, 8)}, "an entry for each"),
        ({"size": 12, "multiple": 8}, "disagree on axis 0"),
        ({"multiple": 0}, "multiple must be"),
        ({"size": -1}, "size must be"),
        ({"size": 7.5}, "size must be"),
        ({"size": "longest"}, "size must be"),
    ],
)
def test_what_cannot_be_padded_so_is_refused(method, options, message):
    with pytest.raises(fio.UsageError, match=message):
        getattr(ragged(counting((2, 4), (5, 3))), method)(**options)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_tensors_are_padded_as_torch_pads_them(device):
    torch = pytest.importorskip("torch")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    arrays = counting((3, 2), (0, 2), (6, 2))
    column = ragged(arrays, device=device)
    tight = torch.nn.utils.rnn.pad_sequence(list(map(torch.from_numpy, arrays)), True, -1)
    expected = torch.nn.functional.pad(tight, (0, 0, 0, 2), value=-1).to(device)
    assert torch.equal(column.padded(-1, multiple=4)[0], expected)
    assert torch.equal(column.padded(-1, size=8)[0], expected)
    assert column.mask().dtype == torch.bool
    assert torch.equal(column.mask(multiple=4), expected != -1)


def test_the_mask_is_made_on_the_samples_device():
    pytest.importorskip("torch")
    column = ragged(counting((3,), (1,)), output="torch").to("meta")
    for tensor in (column.mask(size=4), column.padded(size=4)[0]):
        assert (tensor.device.type, tensor.shape) == ("meta", (2, 4))
