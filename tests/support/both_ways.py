"""Running a pipeline on the host and after T.ToDevice(), and comparing the batches."""

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from on_devices import DEVICES, never_waiting, torch

# The meta device holds no values, so a step that reads one back fails there.
on_each_device_and_meta = pytest.mark.parametrize("device", [*DEVICES, "meta"])

# On tensors this small, torch's threads only wait for each other.
torch.set_num_threads(1)


def loader_of(source, pipeline, device, batch_size=None, **options):
    options = {"threads": 1, **options}
    size = batch_size or len(options.get("indices", source))
    return fio.Loader(source, size, pipeline=pipeline, device=device, **options)


def batches_of(source, pipeline, device, **options):
    with never_waiting(device), loader_of(source, pipeline, device, **options) as loader:
        return list(loader)


def after_marker(steps):
    """On CUDA, a marker that came first would leave the first steps to the JPEG kernels."""
    return [T.RandomVerticalFlip(0), T.ToDevice(), *steps]


def on_host(steps):
    return [step for step in after_marker(steps) if not isinstance(step, T.ToDevice)]


def _assert_close(name, ours, theirs, device, limit):
    assert (ours.device.type, ours.shape, ours.dtype) == (device, theirs.shape, theirs.dtype), name
    if device != "meta":
        ours, theirs = (each.cpu().double().numpy() for each in (ours, theirs))
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=limit, err_msg=name)


def assert_same_batches(ours, theirs, device, limits):
    """`limits` has the greatest difference for each field that need not be exact."""
    assert [list(batch) for batch in ours] == [list(batch) for batch in theirs]
    for batch, expected in zip(ours, theirs, strict=True):
        for name, value in batch.items():
            assert isinstance(value, type(expected[name])), name
            if isinstance(value, list):
                assert value == expected[name]
            elif isinstance(value, fio.Ragged):
                for pair in zip(value, expected[name], strict=True):
                    _assert_close(name, *pair, device, limits.get(name, 0))
            else:
                _assert_close(name, value, expected[name], device, limits.get(name, 0))


def assert_agrees(source, steps, device, limits=None, **options):
    """Gives the device's batches."""
    theirs = batches_of(source, on_host(steps), "cpu", **options)
    ours = batches_of(source, after_marker(steps), device, **options)
    assert_same_batches(ours, theirs, device, limits or {})
    return ours
