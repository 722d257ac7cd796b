"""`rename`, and bfloat16 without torch."""

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio

SAMPLES = [{"tokens": np.arange(n + 1), "label": n, "text": f"row {n}"} for n in range(5)]
EXECUTORS = [{"threads": 0}, {"threads": 2}, {"processes": 1}]


@pytest.mark.parametrize("executor", EXECUTORS, ids=str)
def test_other_options_use_the_old_names_and_collate_the_new(executor):
    options = {"fields": ["label", "tokens", "__index__"], "ragged": "tokens", **executor}
    options["pipeline"] = [T.Convert("int16", on="label")]
    rename = {"ids": "__index__", "labels": "label"}
    for collate in (None, dict):
        with fio.Loader(SAMPLES, 3, rename=rename, collate=collate, **options) as loader:
            batch = loader.peek()
        assert list(batch) == ["labels", "tokens", "ids"]
        assert batch["labels"].dtype == np.int16 and batch["ids"].tolist() == [0, 1, 2]


def test_names_can_be_swapped():
    rename = {"text": "label", "label": "text"}
    batch = fio.Loader(SAMPLES, 2, fields=["label", "text"], rename=rename).peek()
    assert (batch["text"].tolist(), batch["label"]) == ([0, 1], ["row 0", "row 1"])


@pytest.mark.parametrize("output", ["numpy", "torch"])
def test_a_field_with_two_names_is_two_values(output):
    pytest.importorskip(output)
    rename = {"input_ids": "tokens", "labels": "tokens", "a": "label", "b": "label"}
    batch = fio.Loader(SAMPLES, 3, ragged="tokens", rename=rename, output=output).peek()
    batch["labels"][2][:] = batch["a"][:] = -100
    assert batch["input_ids"][2].tolist() == batch["b"].tolist() == [0, 1, 2]


def test_a_state_does_not_depend_on_the_names():
    plain = fio.Loader(SAMPLES, 2, fields="label")
    next(iter(plain))
    renamed = fio.Loader(SAMPLES, 2, fields="label", rename={"y": "label"})
    renamed.load_state_dict(plain.state_dict())
    assert [batch["y"].tolist() for batch in renamed] == [[2, 3], [4]]


@pytest.mark.parametrize("executor", EXECUTORS, ids=str)
@pytest.mark.parametrize("layout", ["HWC", "channels_last"])
def test_bfloat16_arrays_are_those_of_ml_dtypes(class_folder, layout, executor):
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    steps = [T.CenterCrop(32), T.Normalize(0.45, 0.225, layout=layout)]
    expected = fio.Loader(class_folder, 5, pipeline=steps).peek()["image"].astype(bfloat16)
    for collate in (None, dict):
        options = {"pipeline": [*steps, T.Convert(bfloat16)], "collate": collate, **executor}
        with fio.Loader(class_folder, 5, **options) as loader:
            images = loader.peek()["image"]
        assert images.dtype == bfloat16
        assert collate or images.strides == expected.strides
        np.testing.assert_array_equal(images.view(np.uint16), expected.view(np.uint16))


def test_ragged_bfloat16_can_be_padded():
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    loader = fio.Loader(SAMPLES, 2, ragged="tokens", pipeline=[T.Convert("bfloat16")])
    padded, _ = loader.peek()["tokens"].padded(-1)
    assert padded.dtype == bfloat16 and padded.tolist() == [[0, -1], [0, 1]]


@pytest.mark.parametrize("output", ["numpy", "torch"])
@pytest.mark.parametrize("later", [[], [T.Transpose((1, 0))]], ids=["last", "not last"])
def test_every_kind_of_float_is_rounded_as_ml_dtypes_does(output, later):
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    pytest.importorskip(output)
    upper = np.arange(1 << 16, dtype=np.uint32)[:, None] << 16
    floats = (upper | np.uint32([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF])).view(np.float32)
    kept = floats.copy()
    loader = fio.Loader([{"x": floats}], 1, pipeline=[T.Convert("bfloat16"), *later], output=output)
    result = loader.peek()["x"][0]
    assert "bfloat16" in str(result.dtype)
    result = result.astype(np.float32) if output == "numpy" else result.float().numpy()
    with np.errstate(invalid="ignore"):
        expected = floats.astype(bfloat16).astype(np.float32)
    np.testing.assert_array_equal(result.T if later else result, expected)
    assert floats.tobytes() == kept.tobytes()
