"""fio.numa and the choice of a node, on any machine. test_numa_nodes.py needs several nodes."""

import gc
import mmap
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pyfastio as fio
from pyfastio._engine import numa_policy
from pyfastio._system import cpus as _cpus
from pyfastio._system import numa


def test_the_current_node_works_with_or_without_numa():
    def use_the_current_node():
        node = fio.numa.current_node()
        assert 0 <= node < fio.numa.node_count()
        fio.numa.bind(node)
        assert fio.numa.node_of(fio.numa.empty(10, "u1")) == fio.numa.current_node() == node

    assert fio.numa.available() or fio.numa.node_count() == 1
    with ThreadPoolExecutor(1) as thread:
        thread.submit(use_the_current_node).result()


@pytest.mark.parametrize("shape", [(300, 50), 7, (), (0, 2)])
def test_empty_gives_an_aligned_array_that_its_views_keep_alive(shape):
    array = fio.numa.empty(shape, "f4", node=0)
    assert (array.shape, array.dtype) == (np.empty(shape).shape, np.float32)
    assert array.ctypes.data % mmap.PAGESIZE == 0
    view = array.reshape(-1)[::2]
    del array
    gc.collect()
    view[:] = 2
    assert view.sum() == 2 * len(view)


def test_moving_keeps_the_contents():
    if fio.numa.node_count() > 1 and not hasattr(mmap, "MAP_SHARED"):
        pytest.skip("Windows cannot move pages between nodes")
    values = np.arange(50_000, dtype="u2")
    for part in (values[1:-3], values[::-7], values[:0], bytearray(5)):
        fio.numa.move(part, fio.numa.current_node())
    assert values.tolist() == list(range(50_000))


@pytest.mark.parametrize(
    "use",
    [
        fio.numa.bind,
        lambda node: fio.numa.move(np.ones(1), node),
        lambda node: fio.numa.empty(1, "u1", node=node),
        lambda node: numa_policy.resolve_node(node, None),
    ],
    ids=["bind", "move", "empty", "loader"],
)
def test_an_unknown_node_is_an_error(use):
    for node in (fio.numa.node_count(), -1, 1 << 70):
        with pytest.raises(ValueError, match=f"no NUMA node {node}: this machine has"):
            use(node)
    for node in (True, 0.0, "0"):
        with pytest.raises(fio.FastioError, match=f"not {node!r}"):
            use(node)


def test_unfit_arrays():
    with pytest.raises(fio.FastioError, match="not list"):
        fio.numa.move([1, 2], 0)
    with pytest.raises(fio.FastioError, match="without elements"):
        fio.numa.node_of(np.empty(0))
    with pytest.raises(MemoryError, match="bytes on NUMA node 0"):
        fio.numa.empty(1 << 60, "u1", node=0)


@pytest.mark.parametrize(
    ("cpus", "ranks", "gpu_node", "expected"),
    [
        ([8, 8], 1, None, [None]),
        ([8, 8], 1, "1", [1]),
        ([8, 8], 1, "-1", [None]),
        ([8, 8], 4, None, [0, 0, 1, 1]),
        ([8, 8], 4, "1", [1, 1, 1, 1]),
        ([8, 8], 2, "-1", [0, 1]),
        ([8, 0, 8], 3, None, [0, 0, 2]),
        ([8, 0, 8], 2, "1", [0, 2]),
        ([0, 8], 2, "0", [None, None]),
        ([8, 8, 8, 8], 2, None, [None, None]),
        ([8], 2, "0", [None, None]),
    ],
)
def test_the_automatic_node(monkeypatch, tmp_path, cpus, ranks, gpu_node, expected):
    monkeypatch.setattr(numa, "node_count", lambda: len(cpus))
    monkeypatch.setattr(numa, "cpu_count", cpus.__getitem__)
    monkeypatch.setattr(numa, "bind", lambda node: None)
    if sys.platform == "linux":
        monkeypatch.setattr("pyfastio._system.linux.PCI_DEVICES", tmp_path)
        monkeypatch.setattr("pyfastio._system.linux.pci_address", "gpu{}".format)
    elif gpu_node is not None:
        pytest.skip("only Linux says which node a GPU is on")
    (tmp_path / "gpu3").mkdir()
    (tmp_path / "gpu3" / "numa_node").write_text(f"{gpu_node}\n")
    device = None if gpu_node is None else 3
    for rank, node in enumerate(expected):
        monkeypatch.setattr(_cpus, "local_ranks", lambda rank=rank: _cpus.LocalRanks(rank, ranks))
        assert numa_policy.resolve_node("auto", device) == node
        assert numa_policy.resolve_node(None, device) is None


def test_a_gpu_that_is_not_there_has_no_node():
    assert numa_policy.gpu_node(10_000) is None
