"""The array operations after T.ToDevice(), which must give exactly the host's results."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastio_transforms as T
import pyfastio as fio
from both_ways import assert_agrees
from device_batches import calls, layout, on_device, on_host, values
from on_devices import on_each_device

F = fio.fields
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = ["bool", *INTEGERS, "float16", "float32", "float64", "complex64", "complex128"]
MANY = 40  # rows that are gathered together, where a few would be copied one by one


def skip_if_lacking(device, *dtypes):
    if device == "mps" and {"float64", "complex128"} & set(dtypes):
        pytest.skip("MPS has no doubles")


def noise(shape, dtype, seed):
    """Any bits at all, so NaNs of every kind too."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    size = int(np.prod(shape)) * dtype.itemsize
    data = rng.integers(0, 2 if dtype.kind == "b" else 256, size, np.uint8)
    return data.view(dtype).reshape(shape)


def arrays(shapes, dtype="int16"):
    samples = [{"x": noise(shape, dtype, row), "label": row} for row, shape in enumerate(shapes)]
    return fio.open(samples, fields={"x": F.Array(dtype, [None] * len(shapes[0])), "label": F.Int})


def volumes(rows, uneven, dtype="int16"):
    growth = np.random.default_rng(rows).integers(0, 4, (rows, 3)) * uneven
    return arrays((growth + (4, 5, 6)).tolist(), dtype)


def assert_same(device, source, pipeline, size=None, marker=0, **options):
    wanted = on_host(source, pipeline, size, **options)
    got = on_device(device, source, pipeline, size, marker=marker, **options)
    assert layout(got) == layout(wanted)
    for name, value in got[0].items():
        if not isinstance(value, list):
            assert value[0].device.type == device
            assert device == "meta" or values(got, name).tobytes() == values(wanted, name).tobytes()
    return got


PADDING = {"out_of_bounds": "pad", "fill_value": -3}
PIPELINES = {
    "slice": [T.Slice(start=(1, 0, 2), shape=(2, 4, 3))],
    "shares": [T.Slice(rel_start=0.3, rel_end=0.9, axes=-1)],
    "no bounds": [T.Slice()],
    "padded": [T.Slice(start=(-2, 3), end=(3, 11), axes=(0, 2), **PADDING)],
    "padded on its own": [T.Slice(rel_start=(-0.5, 0.5), rel_end=(1, 1.5), axes=(1, 2), **PADDING)],
    "all padding": [T.Slice(start=50, shape=2, axes=1, **PADDING)],
    "some all padding": [T.Slice(start=6, shape=2, axes=1, **PADDING)],
    "trimmed to nothing": [T.Slice(start=6, shape=2, axes=1, out_of_bounds="trim")],
    "random": [T.RandomSlice((3, 2, 4))],
    "random and padded": [T.RandomSlice((7, 3, 8), **PADDING)],
    "flip": [T.RandomFlip((0, 1, 2))],
    "flip all": [T.RandomFlip((0, 2), p=1)],
    "transpose": [T.Transpose((2, 0, 1))],
    "element": [T.ElementExtract(2)],
    "elements": [T.ElementExtract([3, 0, 3], to=["x", "y", "z"])],
    "copy": [T.Copy("y"), T.RandomFlip(1, on="y")],
    "nested": [T.RandomChoice([T.RandomFlip((0, 2)), T.RandomFlip(1)])],
    "chain": [
        T.Slice(start=-1, shape=9, axes=0, **PADDING),
        T.RandomFlip((0, 1, 2)),
        T.Transpose((1, 2, 0)),
        T.RandomSlice((6, 11), out_of_bounds="pad", fill_value=1),
        T.ElementExtract(1),
    ],
}


def check_pipeline(device, name, rows, uneven):
    ragged = {"elements": ["x", "y", "z"], "copy": ["x", "y"]}.get(name, ["x"]) if uneven else []
    assert_same(device, volumes(rows, uneven), PIPELINES[name], ragged=ragged)


@on_each_device
@pytest.mark.parametrize("name", PIPELINES)
def test_each_operation_gives_the_hosts_bytes(device, name):
    for rows, uneven in [(1, False), (5, False), (5, True), (MANY, False), (MANY, True)]:
        check_pipeline(device, name, rows, uneven)


@pytest.mark.parametrize("name", PIPELINES)
def test_no_operation_reads_a_value_back(name):
    for rows, uneven in [(3, True), (MANY, False), (MANY, True)]:
        check_pipeline("meta", name, rows, uneven)


@on_each_device
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_is_moved_bit_for_bit(device, dtype):
    skip_if_lacking(device, dtype)
    window = T.RandomSlice((5, 9, 3), out_of_bounds="pad", fill_value=2**64 - 1)
    for rows in (3, MANY):
        assert_same(device, volumes(rows, True, dtype), [window, *PIPELINES["chain"], T.Copy("y")])


@on_each_device
def test_the_marker_can_stand_anywhere(device):
    pipeline = [T.Convert("bfloat16"), *PIPELINES["chain"], T.Convert("float32")]
    for marker in range(len(pipeline) + 1):
        assert_same(device, volumes(25, True), pipeline, 20, marker=marker, shuffle=True)


@on_each_device
def test_empty_arrays_stay_empty_or_are_padded(device):
    some = arrays([(row % 3, row % 4) for row in range(MANY)])
    for source in (some, arrays([(0, 3)] * MANY), arrays([(0, 3), (2, 0), (2, 2)])):
        assert_same(device, source, [T.RandomFlip((0, 1)), T.Transpose((1, 0))], ragged="x")
        assert_same(device, source, [T.RandomSlice((2, 2), **PADDING)])


@on_each_device
def test_a_batch_of_several_blocks(device):
    shapes = [(300 + row, 400) for row in range(70)]
    shapes[30] = (2100, 2100)
    pipeline = [T.RandomFlip((0, 1)), T.RandomSlice((320, 300), **PADDING)]
    assert_same(device, arrays(shapes, "uint8"), pipeline)


@on_each_device
def test_images_and_masks_stay_aligned(device):
    samples = [
        {
            "image": noise((9 + row % 3, 8, 3), "uint8", row),
            "mask": noise((9 + row % 3, 8), "u1", 1),
        }
        for row in range(MANY)
    ]
    source = fio.open(samples, fields={"image": F.Image, "mask": F.Mask})
    steps = [T.RandomSlice((6, 5), axes=(0, 1)), T.RandomFlip((0, 1)), T.Convert("float16")]
    assert_agrees(source, steps, device)


BY_LABEL = T.Slice(start="label", shape=2, axes=0)


def windowed():
    samples = [{"x": noise((9, 4), "int16", row), "at": np.array([row % 7])} for row in range(MANY)]
    return fio.open(samples, fields={"x": F.Array("int16"), "at": F.Array("int64")})


@on_each_device
def test_a_field_can_hold_each_samples_bounds(device):
    pipeline = [T.RandomApply([T.RandomFlip(0, on="x")]), T.Slice(start="at", shape=3, axes=0)]
    assert_same(device, windowed(), pipeline)
    assert_same(device, volumes(3, False), [T.Convert("int8", on="label"), BY_LABEL])
    assert_same(device, windowed(), [T.Convert("int32"), *pipeline], marker=1)


@pytest.mark.parametrize(
    ("step", "bounds"), [(T.Convert("int32"), "at"), (T.Copy("new", on="at"), "new")], ids=str
)
def test_bounds_that_the_device_makes_are_refused(step, bounds):
    pipeline = [T.ToDevice(), step, T.Slice(start=bounds, shape=3, axes=0, on="x")]
    message = f"Slice .* read '{bounds}' on the host.* after {type(step).__name__}"
    with pytest.raises(ValueError, match=message):
        fio.Loader(windowed(), 4, pipeline=pipeline, device="cpu")


@on_each_device
@pytest.mark.parametrize("step", [T.RandomSlice((5, 2)), T.ElementExtract(4)], ids=str)
def test_a_misfit_is_the_same_error_and_gets_the_same_substitute(device, step):
    source = arrays([(3 if row == 7 else 6, 4) for row in range(20)])
    with pytest.raises(fio.DataError, match="sample 7") as wanted:
        on_host(source, [step])
    with pytest.raises(fio.DataError) as got:
        on_device(device, source, [step])
    assert str(got.value) == str(wanted.value)
    (batch,) = assert_same(device, source, [T.RandomFlip(0), step], on_error="replace")
    assert batch["__valid__"].tolist() == [row != 7 for row in range(20)]


@on_each_device
@pytest.mark.parametrize("rows", [1, 3])
def test_no_two_fields_share_memory(device, rows):
    pipeline = [T.Copy("y"), T.Copy("tag", on="label"), T.ElementExtract([1, 1], on="y")]
    pipeline += [T.Copy("z", on="x"), T.Convert("int16")]
    (batch,) = assert_same(device, volumes(rows, False), pipeline)
    names = ["x", "y_0", "y_1", "z", "label", "tag"]
    for number, name in enumerate(names):
        batch[name].fill_(number)
    assert [batch[name].cpu().unique().tolist() for name in names] == [[n] for n in range(6)]


@on_each_device
def test_text_can_be_copied(device):
    source = fio.open([{"text": "a"}, {"text": "b"}])
    assert on_device(device, source, [T.Copy("again", on="text")])[0]["again"] == ["a", "b"]


def awkward(dtype, target):
    """Values that are hard to round, and for which the cast to `target` is defined."""
    if np.dtype(dtype).kind in "biu":
        return np.concatenate([noise(200, dtype, 0), np.arange(2040, 2060).astype(dtype)])
    numbers = [0, -0.0, 0.5, 0.999, 1.5, 2.5, 127.9, 200.2, 300, 40_000]
    if target not in ("uint32", "uint64"):
        numbers += [-0.5, -1.5, -200]
    if target not in INTEGERS:
        ties = [1 + 2.0**-11, 1 + 3 * 2.0**-11, 1 + 2.0**-8, 2.0**-25, 65_520]
        numbers += [tie * (1 + nudge) for tie in ties for nudge in (0, 2.0**-40, -(2.0**-40))]
        numbers += [np.inf, -np.inf, np.nan, 1e300, -1e-30]
    result = np.array(numbers).astype(dtype)
    if result.dtype.kind == "c":
        result.imag = 2
    return result


@on_each_device
@pytest.mark.parametrize("target", [*DTYPES, "bfloat16"])
@pytest.mark.filterwarnings("ignore:overflow", "ignore:Casting complex")
def test_convert_rounds_as_the_host_does(device, target):
    skip_if_lacking(device, target)
    dtypes = [dtype for dtype in DTYPES if (device, dtype) != ("mps", "complex128")]
    source = fio.open([{dtype: awkward(dtype, target) for dtype in dtypes}] * 2)
    wanted = on_host(source, [T.Convert(target)])
    got = on_device(device, source, [T.Convert(target)])
    assert layout(got) == layout(wanted) == layout(on_device("meta", source, [T.Convert(target)]))
    for dtype in dtypes:
        assert_array_equal(values(got, dtype), values(wanted, dtype), dtype)


@on_each_device
def test_a_label_is_converted_before_it_is_sent(device):
    source, pipeline = volumes(4, False), [T.Convert("float16", on="label")]
    assert_same(device, source, pipeline)
    sent = [result.dtype for _, result in calls(source, pipeline)]
    assert sorted(map(str, sent)) == ["torch.float16", "torch.int16"]


@pytest.mark.skipif(np.dtype(np.longdouble).itemsize == 8, reason="long doubles are doubles here")
def test_long_doubles_must_be_narrowed_first():
    source = fio.open([{"x": np.arange(4, dtype=np.longdouble) / 3}] * 2)
    assert_same("cpu", source, [T.Convert("float32"), T.RandomFlip(0)])
    with pytest.raises(ValueError, match="RandomFlip .* long doubles.* T.Convert"):
        on_device("cpu", source, [T.RandomFlip(0), T.Convert("float32")])


@pytest.mark.parametrize("uneven", [False, True])
def test_more_rows_take_no_more_launches(uneven):
    few, many = (calls(volumes(rows, uneven), PIPELINES["chain"]) for rows in (MANY, 10 * MANY))
    assert len(many) == len(few)


def test_indices_take_bounded_memory():
    source = arrays([(400, 400)] * 100, "uint8")
    results = [result for _, result in calls(source, [T.RandomFlip((0, 1))])]
    assert 16 << 20 < max(result.nbytes for result in results) <= 32 << 20
