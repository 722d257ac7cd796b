"""Choosing and keeping a loader's executor."""

from functools import partial

import numpy as np

from .._base import arguments
from .._device.devices import Device
from .._engine.executor import Executor, InlineExecutor
from .._engine.numa_policy import bind_thread, resolve_node
from .._engine.threads import ThreadExecutor
from .._system import numa
from .._system.buffers import BufferPool
from .._system.cpus import default_threads

_SPARE_BLOCKS_PER_FIELD = 4


def _buffer_pool(spare: int, node: int | None, device: Device | None) -> BufferPool:
    if device is not None and device.new_block is not None:
        return BufferPool(spare, device.new_block)
    if node is None:
        return BufferPool(spare)
    return BufferPool(spare, lambda size: numa.empty((size,), np.uint8, node=node))


class Workers:
    """Starts the executor at first use, and again if it was lost to a fork or a crash."""

    def __init__(
        self, threads: int | None, processes: int, node: int | str | None, device: Device | None
    ) -> None:
        self._processes = arguments.integer("processes", processes, 0)
        self._threads = None if threads is None else arguments.integer("threads", threads, 0)
        resolve_node(node, None)  # refuses an unknown node now; the GPU's is looked up at first use
        self._numa = node
        self._device = device
        self._executor: Executor | None = None
        self._stopped = False

    @property
    def inline(self) -> bool:
        return self._threads == 0

    def fill_for(self, device: Device) -> None:
        """Before first use: make batches in memory that suits a copy which the caller does."""
        self._device = device

    def executor(self, field_count: int) -> Executor:
        if self._executor is None or self._executor.closed or self._executor.forked:
            self._executor = self._start(_SPARE_BLOCKS_PER_FIELD * max(field_count, 1))
            if self._stopped:  # meanwhile, by another thread or a signal handler
                self._executor.close()
                self._executor.check()
        return self._executor

    def _start(self, spare: int) -> Executor:
        node = resolve_node(self._numa, self._device.cuda_index if self._device else None)
        if self._processes:
            from .._engine.processes.parent import ProcessExecutor

            # Processes are for Python-heavy work, which a second thread would not speed up.
            return ProcessExecutor(self._processes, self._threads or 1, node, spare)
        threads = default_threads(node) if self._threads is None else self._threads
        pool = _buffer_pool(spare, node, self._device)
        if self.inline:
            return InlineExecutor(pool)
        return ThreadExecutor(threads, pool, partial(bind_thread, node))

    def stop(self) -> None:
        self._stopped = True
        if self._executor is not None:
            self._executor.close()
