"""The functions of `pyfastio.numa`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _native
from .._base.errors import UsageError
from .._native import NativeError, ffi, lib
from . import memory as _memory


def available() -> bool:
    """Whether this system places threads and memory on request, even if it has only one node."""
    return bool(lib.fastio_numa_available())


def node_count() -> int:
    """How many nodes there are. They are numbered from 0."""
    return int(lib.fastio_numa_node_count())


def current_node() -> int:
    """The node that the calling thread is running on."""
    return int(lib.fastio_numa_current_node())


def node_of(array: NDArray[Any]) -> int:
    """The node that holds the array's first element, or that will if it is still untouched."""
    array = _as_array(array)
    if array.nbytes == 0:
        raise UsageError("an array without elements is on no node")
    node = ffi.new("int32_t *")
    _call(lib.fastio_numa_node_of, ffi.cast("void *", array.ctypes.data), node)
    return int(node[0])


def bind(node: int) -> None:
    """Keep the calling thread on the node's CPUs, and take its new memory from that node.

    Only CPUs that the process may use are taken. When the node is full, another one serves.
    """
    _call(lib.fastio_numa_bind, check_node(node))


def move(array: NDArray[Any], node: int) -> None:
    """Move every page that the array spans to `node`. Its address and contents stay the same."""
    array = _as_array(array)
    node = check_node(node)
    if array.nbytes == 0:
        return
    reaches = [(n - 1) * stride for n, stride in zip(array.shape, array.strides, strict=True)]
    start = array.ctypes.data + sum(reach for reach in reaches if reach < 0)
    size = sum(map(abs, reaches)) + array.itemsize
    _call(lib.fastio_numa_move, ffi.cast("void *", start), size, node)


def empty(
    shape: _memory.Shape, dtype: DTypeLike = "float64", *, node: int | None = None
) -> NDArray[Any]:
    """A page-aligned array whose memory comes from `node`, by default the current one."""
    shape, dtype, size = _memory.layout(shape, dtype)
    node = current_node() if node is None else check_node(node)
    memory = ffi.new("void **")
    try:
        _native.call(lib.fastio_numa_allocate, size, node, memory)
    except NativeError as error:
        raise _memory.AllocationError(f"{size} bytes on NUMA node {node}: {error}") from None
    release = partial(lib.fastio_numa_free, memory[0], size)
    return np.ndarray(shape, dtype, buffer=_memory.owned_buffer(memory[0], size, release))


def check_node(node: object) -> int:
    if isinstance(node, bool) or not isinstance(node, int | np.integer):
        raise UsageError(f"a NUMA node is an integer, not {node!r}")
    count = node_count()
    if not 0 <= node < count:
        nodes = "only node 0" if count == 1 else f"nodes 0 to {count - 1}"
        raise UsageError(f"there is no NUMA node {node}: this machine has {nodes}")
    return int(node)


def cpu_count(node: int) -> int:
    """How many of the node's CPUs the process's affinity includes; 0 without NUMA."""
    return int(lib.fastio_numa_cpu_count(node))


def _as_array(array: Any) -> NDArray[Any]:
    """A view of the same memory. np.asarray would quietly copy a list."""
    if isinstance(array, np.ndarray):
        return array
    try:
        return np.asarray(memoryview(array))
    except TypeError:
        raise UsageError(f"expected a numpy array, not {type(array).__name__}") from None


def _call(function: Callable[..., int], *arguments: Any) -> None:
    try:
        _native.call(function, *arguments)
    except NativeError as error:
        if error.status == lib.FASTIO_ERROR_ARGUMENT:
            raise UsageError(str(error)) from None
        raise
