"""Where pages go in the disk cache. A dataset's slots follow from a hash, which no option sets."""

import numpy as np
import pytest

from pyfastio._storage.remote.disk_cache import PAGE_SIZE, DiskCache, Page


@pytest.mark.parametrize("slots", [7, 8, 10, 15, 17])
def test_a_dataset_that_just_fits_is_kept_whole_whatever_was_there(slots, tmp_path):
    rng = np.random.default_rng(slots)
    for trial in range(20):
        cache = DiskCache(tmp_path / str(trial), (slots + 1) * PAGE_SIZE)
        assert cache.slots == slots
        old, new = (
            [Page(dataset, 1, place, 1, place) for place in rng.permutation(slots).tolist()]
            for dataset in rng.integers(1, 2**62, 2).tolist()
        )
        for page in old[: slots // 2] + new:
            cache.save(page, b"x")
        assert all(map(cache.find, new))
