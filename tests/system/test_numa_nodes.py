"""Placement as the kernel reports it, on two nodes. `ci/run.py cross numa` provides them."""

import ctypes
import mmap
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import pyfastio as fio
from pyfastio._engine import numa_policy
from pyfastio._system import cpus, numa

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or min(numa.cpu_count(0), numa.cpu_count(1)) < 2,
    reason="needs Linux and two NUMA nodes",
)
PAGE = mmap.PAGESIZE


def cpus_of(node):
    folders = Path(f"/sys/devices/system/node/node{node}").glob("cpu[0-9]*")
    return {int(folder.name[3:]) for folder in folders} & os.sched_getaffinity(os.getpid())


def page_nodes(array):
    """The node of each page, asked without libfastio."""
    start = array.ctypes.data
    pages = np.arange(start - start % PAGE, start + array.nbytes, PAGE, dtype=np.uintp)
    nodes = np.empty(len(pages), np.intc)
    query = ctypes.CDLL("libnuma.so.1").move_pages
    assert query(0, ctypes.c_ulong(len(pages)), pages.ctypes, None, nodes.ctypes, 0) == 0
    return nodes.tolist()


def in_a_thread(function):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function).result()


@pytest.fixture
def restore_affinity():
    before = os.sched_getaffinity(os.getpid())
    yield
    os.sched_setaffinity(os.getpid(), before)


@pytest.mark.parametrize("node", [0, 1])
def test_a_bound_thread_runs_and_allocates_on_its_node(node):
    def bind_and_look():
        fio.numa.bind(1 - node)
        fio.numa.bind(node)
        fresh = np.frombuffer(mmap.mmap(-1, 8 * PAGE), "u1")
        fresh[:] = 1
        return os.sched_getaffinity(0), fio.numa.current_node(), set(page_nodes(fresh))

    before = os.sched_getaffinity(0)
    assert in_a_thread(bind_and_look) == (cpus_of(node), node, {node})
    assert os.sched_getaffinity(0) == before


def test_binding_stays_within_the_cpus_of_the_process(restore_affinity):
    kept = max(cpus_of(1))
    os.sched_setaffinity(os.getpid(), cpus_of(0) | {kept})
    assert in_a_thread(lambda: fio.numa.bind(1) or os.sched_getaffinity(0)) == {kept}
    assert cpus.default_threads(1) == 1 < cpus.default_threads()


@pytest.mark.parametrize("node", [0, 1])
def test_empty_is_on_its_node_whoever_touches_it(node):
    array = fio.numa.empty(20 * PAGE, "u1", node=node)
    assert fio.numa.node_of(array) == node
    in_a_thread(lambda: fio.numa.bind(1 - node) or array.fill(1))
    assert page_nodes(array) == [node] * 20


@pytest.mark.parametrize("step", [1, -1, 3])
def test_exactly_the_pages_that_a_view_spans_move(step):
    array = fio.numa.empty(6 * PAGE, "u1", node=0)
    array[:] = contents = np.random.default_rng(0).integers(0, 256, len(array), "u1")
    view = array[2 * PAGE - 1 : 4 * PAGE + 3][::step]
    fio.numa.move(view, 1)
    assert page_nodes(array) == [0, 1, 1, 1, 1, 0]
    assert (fio.numa.node_of(array), fio.numa.node_of(view)) == (0, 1)
    assert np.array_equal(array, contents)


def test_an_ordinary_array_moves_there_and_back():
    array = np.ones(100_001)[1:]
    for node in (1, 0):
        fio.numa.move(array, node)
        assert set(page_nodes(array)) == {node}


def test_ranks_spread_and_a_lone_job_stays_free(monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "1")
    assert numa_policy.resolve_node("auto", None) is None
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(fio.numa.node_count()))
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert numa_policy.resolve_node("auto", None) == 1


@pytest.mark.parametrize("node", [0, 1])
def test_a_loader_binds_its_threads_and_buffers(node):
    affinities = []

    class Samples:
        def __len__(self):
            return 8

        def __getitem__(self, index):
            if threading.current_thread() is not caller:
                affinities.append(os.sched_getaffinity(0))
            return {"data": np.full(100_000, index, "f4")}

    caller, before = threading.current_thread(), os.sched_getaffinity(0)
    with fio.Loader(Samples(), 4, threads=2, numa=node) as loader:
        assert [set(page_nodes(batch["data"])) for batch in loader] == [{node}] * 2
    assert affinities and all(affinity == cpus_of(node) for affinity in affinities)
    assert os.sched_getaffinity(0) == before
