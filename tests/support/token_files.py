"""Files of tokens in each format, written from its description, and their windows by loops."""

import itertools
import struct

import numpy as np

import pyfastio as fio

FIELDS = ["tokens", "positions", "documents"]
_MEGATRON_CODES = {"uint8": 1, "int8": 2, "int16": 3, "int32": 4, "int64": 5, "uint16": 8}


def text(count, seed=0, vocabulary=50000):
    """Tokens, none of which is 0."""
    return np.random.default_rng(seed).integers(1, vocabulary, count).tolist()


def write_flat(path, tokens, dtype="uint16"):
    path.write_bytes(np.array(tokens, dtype).tobytes())
    return path


def write_npy(path, tokens, dtype="uint16"):
    np.save(path, np.array(tokens, dtype))
    return path


def write_llm_c(path, tokens, dtype="uint16"):
    marks = {"uint16": (20240520, 1), "uint32": (20240801, 7)}[dtype]
    header = struct.pack("<3i", *marks, len(tokens)).ljust(1024, b"\0")
    path.write_bytes(header + np.array(tokens, dtype).tobytes())
    return path


def megatron_index(lengths, borders, dtype="uint16", multimodal=False):
    """The bytes of an .idx, from the sequences' lengths and each document's first sequence."""
    ends = itertools.accumulate(length * np.dtype(dtype).itemsize for length in lengths)
    offsets = [0, *ends][:-1]
    counts = len(lengths), len(borders)
    data = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, _MEGATRON_CODES[dtype], *counts)
    data += struct.pack(f"<{counts[0]}i{sum(counts)}q", *lengths, *offsets, *borders)
    return data + b"\1" * (len(lengths) * multimodal)


def write_megatron(path, documents, dtype="uint16", multimodal=False):
    """Each document is a list of sequences, and each of those a list of tokens."""
    sequences = [sequence for document in documents for sequence in document]
    borders = [0, *itertools.accumulate(map(len, documents))]
    index = megatron_index(list(map(len, sequences)), borders, dtype, multimodal)
    path.with_suffix(".idx").write_bytes(index)
    return write_flat(path, [token for sequence in sequences for token in sequence], dtype)


def windows_of(runs, length, stride=None):
    return [
        run[start : start + length]
        for run in runs
        for start in range(0, len(run) - length + 1, stride or length)
    ]


def expected(files, length, stride=None):
    """All three fields, for files that are each a list of documents, which are lists of tokens."""
    runs = [[(n, token) for n, tokens in enumerate(file) for token in tokens] for file in files]
    found = {name: [] for name in FIELDS}
    for window in windows_of(runs, length, stride):
        sizes = [len(list(group)) for _, group in itertools.groupby(window, lambda t: t[0])]
        found["tokens"].append([token for _, token in window])
        found["positions"].append([place for size in sizes for place in range(size)])
        found["documents"].append([n for n, size in enumerate(sizes) for _ in range(size)])
    return found


def delivered(source, fields=("tokens",), batch_size=7, **options):
    """Each field's rows in the order of their ids, from an epoch that has each window once."""
    with fio.Loader(source, batch_size, fields=[*fields, "__index__"], **options) as loader:
        batches = list(loader)
    ids = np.concatenate([batch["__index__"] for batch in batches])
    assert sorted(ids) == list(range(len(source)))
    columns = {name: np.concatenate([batch[name] for batch in batches]) for name in fields}
    return {name: column[ids.argsort()].tolist() for name, column in columns.items()}


def served(source, **options):
    return delivered(source, **options)["tokens"]
