"""Worker threads reuse the memory of a chunk's intermediate arrays, but never while it is seen."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from pyfastio._system.buffers import reuse_scratch, scratch


def test_scratch_is_reused_only_after_its_last_view_dies():
    def work():
        byte = np.dtype("uint8")
        view = scratch(1 << 20, byte)[5:]
        block = view.base.base.block
        assert not np.shares_memory(scratch(1 << 20, byte), view)
        del view
        assert np.shares_memory(scratch(1 << 20, byte), block)

    with ThreadPoolExecutor(1, initializer=reuse_scratch) as thread:
        thread.submit(work).result()
