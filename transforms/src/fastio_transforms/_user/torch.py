"""Calling torch code from a pipeline. Imported on first use."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from pyfastio import Ragged
from pyfastio._ops import is_tv
from pyfastio.fields import Boxes, Field, Image, Mask

from .._geometry.base import view_of

_HOST = torch.device("cpu")
_FUNCTIONS = ("rand", "randn", "randint", "randperm", "normal", "bernoulli", "multinomial")
_FUNCTIONS_OF_DISTRIBUTIONS = ("poisson", "binomial", "_standard_gamma", "_sample_dirichlet")
_METHODS = ("uniform_", "normal_", "random_", "bernoulli_", "exponential_", "geometric_")
_IN_PLACE = {getattr(torch.Tensor, name) for name in (*_METHODS, "cauchy_", "log_normal_")}
_TAKE_A_GENERATOR = {
    *(getattr(torch, name) for name in (*_FUNCTIONS, *_FUNCTIONS_OF_DISTRIBUTIONS)),
    *_IN_PLACE,
    *(torch.Tensor.bernoulli, torch.Tensor.multinomial),
}
_FILLED_BY: dict[Any, Any] = {
    torch.rand_like: torch.Tensor.uniform_,
    torch.randn_like: torch.Tensor.normal_,
}


def _on_device(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and not value.is_cpu


def _filled(target: torch.Tensor, drawn: torch.Tensor) -> torch.Tensor:
    if target.is_cuda:  # the host would wait for a copy from memory that is not pinned
        return target.copy_(drawn.pin_memory(), non_blocking=True)
    return target.copy_(drawn)


class _OwnGenerator(TorchFunctionMode):
    """Gives torch's random functions a generator of their own, on this thread alone."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._generators: dict[torch.device, torch.Generator] = {}

    def _generator(self, device: torch.device) -> torch.Generator:
        if device not in self._generators:
            own = torch.Generator("cpu" if device.type == "meta" else device)
            self._generators[device] = own.manual_seed(self._seed)
        return self._generators[device]

    def _drawn(self, func: Any, args: Any, kwargs: Mapping[str, Any]) -> Any:
        """Numbers are drawn on the host, and so are the same for every device.

        Only those whose distribution is given by a tensor on a device have to be drawn there.
        """
        target = args[0] if func in _IN_PLACE else None
        given = [*args[target is not None :], *kwargs.values()]
        if sent := [value for value in given if _on_device(value)]:
            return func(*args, **{**kwargs, "generator": self._generator(sent[0].device)})
        kwargs = {**kwargs, "generator": self._generator(_HOST)}
        if target is not None and _on_device(target):
            # The order in which torch fills a tensor depends on its strides.
            blank = torch.empty_strided(target.shape, target.stride(), dtype=target.dtype)
            return _filled(target, func(blank, *args[1:], **kwargs))
        if torch.device(device := kwargs.get("device") or _HOST).type != "cpu":
            drawn = func(*args, **{**kwargs, "device": _HOST})
            return _filled(torch.empty_like(drawn, device=device), drawn)
        return func(*args, **kwargs)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if kwargs.get("generator") is None:
            if func in _FILLED_BY:
                return self._drawn(_FILLED_BY[func], [torch.empty_like(*args, **kwargs)], {})
            if func in _TAKE_A_GENERATOR:
                return self._drawn(func, args, kwargs)
        return func(*args, **kwargs)


@contextmanager
def drawing_from(rng: np.random.Generator) -> Iterator[None]:
    with torch.no_grad(), _OwnGenerator(int(rng.integers(1 << 63))):
        yield


def _interleaved(field: Field) -> bool:
    return isinstance(field, Image) and field.layout == "HWC"


def as_tensor(value: Any, field: Field) -> torch.Tensor:
    """A sample or a batch, with an image's channels before its rows."""
    if isinstance(value, Ragged | list):
        raise TypeError(
            "a module needs samples that are arrays of one shape, but sound, boxes and images of "
            "unequal sizes come as a fio.Ragged; crop the images, or call it from a function"
        )
    tensor = value if isinstance(value, torch.Tensor) else torch.from_numpy(np.asarray(value))
    if getattr(field, "dtype", None) == "bfloat16":
        tensor = tensor.bfloat16()
    return tensor.movedim(-1, -3) if _interleaved(field) else tensor


def restored(result: Any, field: Field) -> Any:
    """Put a uint8 image back in HWC if it came so, as the fast operations want. Others stay CHW."""
    if not isinstance(result, torch.Tensor) or is_tv(result, "BoundingBoxes"):  # with a format
        return result
    if type(result) is not torch.Tensor:  # Under a dispatch mode, an older torch refuses those.
        result = result.as_subclass(torch.Tensor)
    picture = result.dtype == torch.uint8 and result.ndim >= 3 and result.shape[-3] in (1, 3, 4)
    return result.movedim(-3, -1) if picture and _interleaved(field) else result


def as_tv_tensors(values: Mapping[str, Any], fields: Mapping[str, Field]) -> dict[str, Any]:
    from torchvision import tv_tensors

    tensors: dict[str, Any] = {name: as_tensor(each, fields[name]) for name, each in values.items()}
    canvas = next(each for name, each in tensors.items() if isinstance(fields[name], Image | Mask))
    for name, tensor in tensors.items():
        if isinstance(fields[name], Boxes):
            size = tuple(tensors.get(view_of(fields, name) or "", canvas).shape[-2:])
            tensors[name] = tv_tensors.BoundingBoxes(tensor, format="XYXY", canvas_size=size)
        elif isinstance(fields[name], Mask):
            tensors[name] = tv_tensors.Mask(tensor)
        elif isinstance(fields[name], Image):
            tensors[name] = tv_tensors.Image(tensor)
    return tensors
