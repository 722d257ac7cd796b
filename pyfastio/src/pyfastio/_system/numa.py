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
    """Return whether this system places threads and memory on request, even with only one node.

    Example:
        print("NUMA" if fio.numa.available() else "no NUMA")
    """
    return bool(lib.fastio_numa_available())


def node_count() -> int:
    """Return how many nodes there are. They are numbered from 0, as the system numbers them.

    Example:
        nodes = range(fio.numa.node_count())
    """
    return int(lib.fastio_numa_node_count())


def current_node() -> int:
    """Return the node that the calling thread is running on.

    Example:
        assert 0 <= fio.numa.current_node() < fio.numa.node_count()
    """
    return int(lib.fastio_numa_current_node())


def node_of(array: NDArray[Any]) -> int:
    """Return the node that holds an array's first element, or that will if it is still untouched.

    Args:
        array: A numpy array or another buffer, with at least one element.

    Example:
        node = fio.numa.node_of(np.ones(1000))
    """
    array = _as_array(array)
    if array.nbytes == 0:
        raise UsageError("an array without elements is on no node")
    node = ffi.new("int32_t *")
    _call(lib.fastio_numa_node_of, ffi.cast("void *", array.ctypes.data), node)
    return int(node[0])


def bind(node: int) -> None:
    """Keep the calling thread on a node's CPUs, and take its new memory from that node.

    Args:
        node: The node's number. Only CPUs that the process may use are taken, and it is an error if
            the node has none.

    Example:
        from concurrent.futures import ThreadPoolExecutor

        node = fio.numa.current_node()
        with ThreadPoolExecutor(2, initializer=fio.numa.bind, initargs=[node]) as pool:
            assert pool.submit(fio.numa.current_node).result() == node
    """
    _call(lib.fastio_numa_bind, check_node(node))


def move(array: NDArray[Any], node: int) -> None:
    """Move every page that an array spans to a node. Its address and contents stay the same.

    Pages that another process has mapped stay where they are.

    Args:
        array: A numpy array or another buffer, of any alignment and strides.
        node: The node's number. It is an error if it has no memory that the process may use.

    Example:
        table = np.ones(1_000_000)
        fio.numa.move(table, fio.numa.current_node())
    """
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
    """Return a new page-aligned array whose memory comes from a node.

    Args:
        shape: The array's shape, or one length.
        dtype: Any numpy dtype that holds no Python objects.
        node: The node's number. By default the one that the calling thread is running on.

    Example:
        images = fio.numa.empty((8, 224, 224, 3), "uint8", node=0)
    """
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
