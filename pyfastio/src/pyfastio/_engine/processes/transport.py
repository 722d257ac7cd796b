"""Pickling a batch so that its large arrays travel as references to shared memory."""

import io
import itertools
import pickle
import pkgutil
import sys
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from ..._native import address
from ..._system.buffers import Allocate, Lease, Notice
from ..._system.shared_memory import SharedArray

# A shared block costs its worker a file descriptor, so a user who keeps many batches gets copies.
_MOST_BORROWED = 64
_WORTH_A_BLOCK = 1 << 18  # An array that `collate` has made would otherwise go through the pipe.

_T = TypeVar("_T")


def _drain(items: deque[_T]) -> list[_T]:
    return [items.popleft() for _ in range(len(items))]


def _lease_of(array: np.ndarray) -> Lease | None:
    base: object = array
    while isinstance(base, np.ndarray):
        base = base.base
    return base if isinstance(base, Lease) else None


def _is_plain(array: np.ndarray) -> bool:
    return array.flags.c_contiguous and array.dtype.kind in "biufc"


def _is_plain_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    if torch is None or type(value) is not torch.Tensor or value.layout != torch.strided:
        return False
    special = value.requires_grad or value.is_quantized or value.is_conj() or value.is_nested
    return not special and value.is_cpu and value.is_contiguous() and value.nbytes >= _WORTH_A_BLOCK


def _tensor_from(data: np.ndarray, dtype: Any, shape: tuple[int, ...]) -> Any:
    return sys.modules["torch"].from_numpy(data).view(dtype).view(shape)


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, refer: Callable[[object], object]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._refer = refer

    def persistent_id(self, value: object) -> object:
        return self._refer(value)

    def reducer_override(self, value: Any) -> Any:
        if _is_plain_tensor(value):  # As bytes, since numpy lacks some of torch's dtypes.
            data = value.view(-1).view(sys.modules["torch"].uint8).numpy()
            return _tensor_from, (data, value.dtype, tuple(value.shape))
        # The user's script is not this process's `__main__`, but it is that of the parent.
        if isinstance(value, type) and value.__module__ == "__main__":
            if "<" not in value.__qualname__:
                return pkgutil.resolve_name, (f"__main__:{value.__qualname__}",)
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, follow: Callable[[Any], np.ndarray]) -> None:
        super().__init__(file)
        self._follow = follow

    def persistent_load(self, reference: Any) -> np.ndarray:
        return self._follow(reference)


class Lender:
    """The worker's side. A block returns to its pool once the parent releases it."""

    allocate: Allocate  # That of the pool which takes its blocks from `new_block`.

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._known: dict[int, tuple[int, SharedArray]] = {}
        self._lent: dict[int, Lease] = {}
        self._dropped: deque[int] = deque()

    def new_block(self, size: int) -> np.ndarray:
        shared = SharedArray((size,), np.uint8)
        block, number = shared.array[:], next(self._numbers)
        self._known[address(block)] = number, shared
        weakref.finalize(block, self._forget, address(block))
        return block

    def _forget(self, start: int) -> None:
        self._dropped.append(self._known.pop(start)[0])

    def release(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            del self._lent[number]

    def _reference(self, value: Any) -> object:
        if type(value) is not np.ndarray:  # A subclass would arrive as a plain array.
            return None
        if value.nbytes >= _WORTH_A_BLOCK and _lease_of(value) is None and _is_plain(value):
            original, value = value, self.allocate(value.shape, value.dtype)
            np.copyto(value, original)
        if (lease := _lease_of(value)) is None:
            return None
        number, shared = self._known[address(lease.block)]
        plain = value.flags.c_contiguous and value.ctypes.data == address(lease.block)
        if number in self._lent or not plain:
            return None
        self._lent[number] = lease
        return number, pickle.dumps(shared), value.shape, value.dtype

    def dumps(self, outcome: object) -> bytes:
        file = io.BytesIO()
        dropped, lent = _drain(self._dropped), dict(self._lent)
        try:
            _Pickler(file, self._reference).dump((dropped, outcome))
        except BaseException:
            self._lent = lent
            self._dropped.extend(dropped)
            raise
        return file.getvalue()


class Borrower:
    """The parent's side, which maps the workers' blocks and tells them when each is free."""

    def __init__(self) -> None:
        self._blocks: dict[int, np.ndarray] = {}
        self._borrowed: set[int] = set()
        self._ended: deque[Notice] = deque()

    def released(self) -> list[int]:
        """The blocks that have been let go since the last call."""
        numbers = [notice.subject for notice in _drain(self._ended)]
        self._borrowed.difference_update(numbers)
        return numbers

    def _array(self, reference: tuple[int, bytes, tuple[int, ...], np.dtype[Any]]) -> np.ndarray:
        number, shared, shape, dtype = reference
        if number not in self._blocks:
            self._blocks[number] = pickle.loads(shared).array
        self._borrowed.add(number)
        array = Lease(self._blocks[number], self._ended, number).array(shape, dtype)
        return array.copy() if len(self._borrowed) - len(self._ended) > _MOST_BORROWED else array

    def loads(self, message: bytes) -> Any:
        dropped, outcome = _Unpickler(io.BytesIO(message), self._array).load()
        for number in dropped:
            self._blocks.pop(number, None)
        return outcome

    def close(self) -> None:
        self._blocks = {}
