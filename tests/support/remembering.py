"""JPEGs that are large enough to be scanned, and what a loader remembers of them."""

from functools import cache

import fastio_transforms as T
import pyfastio as fio
from loading import snapshot
from photos import encode, photo

COUNT = 6
CROP = (T.RandomResizedCrop(24),)


@cache
def scanned_jpegs():
    """Of each sampling, grey, with restart markers, and too small for an index in a pack."""
    files = [encode(photo(150, 200, n), quality=90, subsampling=n) for n in range(3)]
    files.append(encode(photo(150, 200, channels=1), quality=90))
    files.append(encode(photo(150, 200, 4), quality=90, restart_marker_blocks=5))
    return [*files, encode(photo(64, 64), quality=85)]


def loader_of(source, **options):
    """Without threads nothing is prefetched, so the counts are those of the batches that were seen.

    `on_error` makes it fuse the crop all the same.
    """
    options = {"pipeline": CROP, "fields": "image", "threads": 0, "on_error": "replace", **options}
    return fio.Loader(source, 4, **options)


def counted(loader):
    """One epoch's batches, and how many files it scanned."""
    before = loader.stats()["checkpoints"]["scans"]
    return snapshot(loader), loader.stats()["checkpoints"]["scans"] - before


def first_epoch(source, **options):
    with loader_of(source, **options) as loader:
        return counted(loader)
