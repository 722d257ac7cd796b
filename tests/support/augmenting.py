"""Running operations on arrays, and comparing them with torchvision's."""

import importlib.util

import numpy as np
import pytest

import pyfastio as fio
from photos import photo

F = fio.fields


class _Absent:
    """Stands for a module, and skips only those tests that use it."""

    def __getattr__(self, name):
        if name.startswith("_"):  # pytest asks for these as it collects.
            raise AttributeError(name)
        pytest.skip("needs torchvision")


if importlib.util.find_spec("torchvision"):
    import torch
    from torchvision import tv_tensors
    from torchvision.transforms import v2

    torch.set_num_threads(1)  # On tensors this small, its threads only wait for each other.
else:
    torch = tv_tensors = v2 = _Absent()


def augmented(images, pipeline, repeats=1, **options):
    """HWC `images`, each `repeats` times, through `pipeline` as one batch."""
    kind = F.Image(channels=images[0].shape[2], dtype=images[0].dtype)
    source = fio.open([{"image": image} for image in images], fields={"image": kind})
    indices = np.arange(len(images)).repeat(repeats)
    options = {"ragged": "image", "indices": indices, "threads": 1, **options}
    with fio.Loader(source, len(indices), pipeline=pipeline, **options) as loader:
        return list(loader.peek()["image"])


def photos(channels=3):
    return [photo(*size, channels=channels) for size in ((40, 56), (33, 21), (30, 30))]


def reference(function, image):
    """A torchvision transform's result for an HWC array."""
    return function(torch.from_numpy(image.copy()).permute(2, 0, 1)).permute(1, 2, 0).numpy()


def difference(ours, theirs):
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    return abs(ours.astype(np.float64) - theirs)


def assert_same_distribution(ours, theirs):
    """Kolmogorov and Smirnov's test on each column, at a level of one in ten thousand."""
    ours, theirs = (np.reshape(values, (len(values), -1)).T for values in (ours, theirs))
    assert len(ours) == len(theirs)
    for column, pair in enumerate(zip(np.sort(ours), np.sort(theirs), strict=True)):
        points = np.concatenate(pair)
        a, b = (values.searchsorted(points, "right") / len(values) for values in pair)
        limit = 2.23 * np.sqrt(1 / len(pair[0]) + 1 / len(pair[1]))
        assert abs(a - b).max() < limit, f"column {column}"


def bounds(marked):
    """Top, left, height and width of what is true in a 2-D array, or zeros."""
    ys, xs = np.nonzero(marked)
    return (ys.min(), xs.min(), np.ptp(ys) + 1, np.ptp(xs) + 1) if len(ys) else (0, 0, 0, 0)
