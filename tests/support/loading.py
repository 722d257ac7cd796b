"""Small datasets for a Loader, and ways to compare what it gives."""

import os
import subprocess
import sys
import textwrap

import numpy as np

import pyfastio as fio

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Computed:
    """A map-style dataset whose sample `i` is `function(i)`."""

    def __init__(self, length, function):
        self.length, self.function = length, function

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return self.function(index)


def snapshot(value):
    """A copy of batches, or of any part of one, that `==` compares byte for byte."""
    if isinstance(value, dict):
        return [(name, snapshot(item)) for name, item in value.items()]
    if isinstance(value, list | tuple | fio.Ragged | fio.Loader):
        return [snapshot(item) for item in value]
    if hasattr(value, "shape"):
        array = np.asarray(value)
        return array.dtype.name, array.shape, array.tobytes()
    return value


def ids(batches):
    return [int(index) for batch in batches for index in batch["__index__"]]


def transformed(samples, pipeline, kinds=None, **options):
    """All of `samples` as one batch, in which images and masks may differ in size."""
    source = fio.open(samples, fields=kinds)
    pictures = fio.fields.Image | fio.fields.Mask
    options.setdefault("ragged", [n for n, k in source.fields.items() if isinstance(k, pictures)])
    with fio.Loader(source, len(source), pipeline=pipeline, **options) as loader:
        return loader.peek()


def run_python(code, *arguments, **variables):
    """What `code` prints in a new process, which must end by itself and without complaint."""
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **variables},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.strip()
