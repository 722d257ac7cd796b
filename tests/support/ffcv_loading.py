"""Small .beton files, and loaders over them."""

from betons import COUNT
from fastio_ffcv import DatasetWriter, Loader
from fastio_ffcv.reader import Reader


def write(path, fields, samples, **options):
    DatasetWriter(path, fields, 1 << 21).from_indexed_dataset(samples, **options)
    return path


def only(path, batch_size=COUNT, num_workers=2, **pipelines):
    disabled = dict.fromkeys(Reader(path).field_names)
    return Loader(path, batch_size, num_workers, pipelines=disabled | pipelines, drop_last=False)


def first(loader):
    return next(iter(loader))


def values(loader):
    return [int(value) for batch, *_ in loader for value in batch.reshape(-1)]
