"""A pipeline's batches from the host and from a device, and what torch is asked to do for them."""

import numpy as np

import fastio_transforms as T
import pyfastio as fio
from on_devices import never_waiting, torch


def on_host(source, pipeline, size=None, **options):
    options = {"output": "torch", "seed": 5, **options}
    with fio.Loader(source, size or len(source), pipeline=pipeline, **options) as loader:
        return list(loader)


def on_device(device, source, pipeline, size=None, *, marker=0, **options):
    pipeline = [*pipeline[:marker], T.ToDevice(), *pipeline[marker:]]
    with never_waiting(device):
        return on_host(source, pipeline, size, device=device, **options)


def layout(batches):
    """All but the values, which the "meta" device does not have."""

    def described(value):
        shapes = value.shapes.tolist() if isinstance(value, fio.Ragged) else value.shape
        return isinstance(value, fio.Ragged), value.dtype, shapes

    return [
        [(name, v if isinstance(v, list) else described(v)) for name, v in batch.items()]
        for batch in batches
    ]


def values(batches, name):
    """A field's samples end to end, in numpy."""
    samples = [sample.cpu() for batch in batches for sample in batch[name]]
    samples = [each.float() if each.dtype == torch.bfloat16 else each for each in samples]
    return np.concatenate([sample.numpy().reshape(-1) for sample in samples])


class Watch(torch.utils._python_dispatch.TorchDispatchMode):
    """Records the name and the result of each operation that makes or changes a tensor."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and not function.is_view:
            self.calls.append((function.overloadpacket.__name__, result))
        return result


def calls(source, pipeline, size=None, **options):
    with Watch() as watch:
        on_device("meta", source, pipeline, size, **options)
    assert watch.calls
    return watch.calls
