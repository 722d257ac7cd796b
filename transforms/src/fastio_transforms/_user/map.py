"""Operations made from a function or a torch module."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import Chunk, NewRng, UserStep, is_foreign
from pyfastio.fields import Field

from .._shared.settings import On, name_of


def _is_module(value: object) -> bool:
    return is_foreign(value, "torch.nn", "Module")


class _Function(UserStep):
    def __init__(self, fn: Callable[..., Any], *, on: On = "image", returns: Any = None) -> None:
        if not callable(fn):
            raise UsageError(f"{type(self).__name__} takes a function, not {fn!r}")
        if on is None:
            raise UsageError(f"{type(self).__name__} needs on= to name a field")
        super().__init__(on=on)
        self.fn, self.returns = fn, returns

    def __repr__(self) -> str:
        return f"{type(self).__name__}({name_of(self.fn)})"

    def _declared(self, fields: Mapping[str, Field]) -> Mapping[str, Field] | None:
        if len(fields) < len(self.on or ()):
            raise UsageError(
                "only a subclass of fio.Op can receive '__index__' or '__valid__', or '__name__'"
            )
        return None if self.returns is None else dict.fromkeys(fields, self.returns)

    def _call(self, values: dict[str, Any], new_rng: NewRng) -> Mapping[str, Any]:
        return {name: self.fn(value, new_rng()) for name, value in values.items()}


class Map(_Function):
    """Call `fn(value, rng)` on each sample, and put its result in the value's place.

    `value` is a copy that `fn` may change. `rng` is a `numpy.random.Generator` that follows from
    the loader's seed. `fn` runs on several threads at once.

    Args:
        fn: A function or another callable. It returns an array, a tensor, a Pillow image, a number
            or a list, which may have another shape and dtype.
        on: The field or fields to change. `fn` gets each in turn, with the same random numbers.
        jit: Whether numba compiles `fn`, which then runs without the GIL. It must be a plain
            function or a lambda that returns an array or a number.
        returns: The result's kind, from `fio.fields`. With `None`, the loader finds it by trying
            `fn` on one sample as it is built.

    Example:
        def add_noise(image, rng):
            return image / np.float32(255) + rng.normal(0, 0.02, image.shape).astype("float32")

        pipeline = [T.RandomResizedCrop(224), T.Map(add_noise)]
    """

    def __init__(
        self, fn: Callable[..., Any], *, on: On = "image", jit: bool = False, returns: Any = None
    ) -> None:
        if _is_module(fn):
            raise UsageError(f"{name_of(fn)} is a torch module: use T.Torchvision or T.MapBatch")
        super().__init__(fn, on=on, returns=returns)
        self.jit = jit

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        if self.jit:
            from .jit import Compiled

            chosen = [name for name in names if name in fields]
            self._compiled = {name: Compiled(self.fn, name, fields[name]) for name in chosen}
        return super()._declare(fields, names)

    def _results(self, chunk: Chunk, names: Sequence[str], states: np.ndarray) -> dict[str, Any]:
        if not self.jit:
            return super()._results(chunk, names, states)
        return {name: self._compiled[name](chunk.arrays(name), states, self) for name in names}


class MapBatch(_Function):
    """Call `fn(batch, rng)`, or a torch module, on each whole batch of a field.

    This step and those after it run on one thread for each batch, so put it late. After
    `T.ToDevice()` the batch is a tensor on the device, where a module's parameters must be too.

    Args:
        fn: A callable that returns one entry per sample. A torch module is called as `fn(tensor)`,
            without gradients, and with images as `(N, C, H, W)`.
        on: The field or fields to change. `fn` gets each in turn, with the same random numbers.
        returns: The kind of one sample of the result, from `fio.fields`. With `None`, the loader
            finds it by trying `fn` as it is built.

    Example:
        pipeline = [T.CenterCrop(224), T.MapBatch(lambda images, rng: 255 - images)]
    """

    _whole_batch = True

    def _check_device(self, fields: Mapping[str, Field], names: Sequence[str]) -> None:
        """Accept every field. On a device, the function is given tensors."""

    def _replaces_on_device(self, names: Sequence[str]) -> Iterable[str]:
        return names

    def _call(self, values: dict[str, Any], new_rng: NewRng) -> Mapping[str, Any]:
        if not _is_module(self.fn):
            return super()._call(values, new_rng)
        from . import torch as _torch

        results = {}
        for name, value in values.items():
            with _torch.drawing_from(new_rng()):
                result = self.fn(_torch.as_tensor(value, self._inputs[name]))
            results[name] = _torch.restored(result, self._inputs[name])
        return results
