"""Which NUMA node a loader binds to."""

from concurrent.futures import ThreadPoolExecutor

from .._base.errors import FastioError, UsageError
from .._system import cpus
from .._system import numa as _numa
from .._system.platform import gpu_node


def resolve_node(numa: int | str | None, device_index: int | None) -> int | None:
    """The node for a loader's `numa` option, or None not to bind. Threads can bind to the result.

    `device_index` is the CUDA device that receives the batches, if one does.
    """
    if numa is None:
        return None
    if not isinstance(numa, str):
        chosen = _numa.check_node(numa)
        _try_binding(chosen)
        return chosen
    if numa != "auto":
        raise UsageError(f'numa must be "auto", a node or None, not {numa!r}')
    node = _automatic_node(device_index)
    if node is not None:
        try:
            _try_binding(node)
        except FastioError:
            return None
    return node


def _automatic_node(device_index: int | None) -> int | None:
    nodes = [node for node in range(_numa.node_count()) if _numa.cpu_count(node)]
    if len(nodes) < 2:  # which includes a process that its launcher has already placed
        return None
    if device_index is not None and (node := gpu_node(device_index)) in nodes:
        return node
    ranks = cpus.local_ranks()
    if ranks.count < len(nodes):  # binding would leave whole nodes idle
        return None
    if ranks.cpus and ranks.cpus > cpus.usable_cpus():
        return None  # These nodes are the share that the launcher gave this rank.
    # Neighbouring ranks share a node, as neighbouring GPUs do.
    return nodes[ranks.rank * len(nodes) // ranks.count]


def _try_binding(node: int) -> None:
    """Raise here what each worker would, without binding the caller."""
    if _numa.node_count() > 1:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(_numa.bind, node).result()


def bind_thread(node: int | None) -> None:
    if node is not None:
        _numa.bind(node)
