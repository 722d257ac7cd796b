"""Samples of every kind, forged files with valid checksums, and the command run in-process."""

import contextlib
import io
import json
import struct
import tomllib
import wave
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import pyfastio as fio
from photos import encode, photo
from places import ROOT
from pyfastio import fields as F
from pyfastio._cli import main
from spec_reader import MAGIC, digest_of, row_struct, xxh3

EVERY_KIND = {
    "image": F.Image(),
    "mask": F.Mask(),
    "boxes": F.Boxes(),
    "labels": F.Int(per="boxes"),
    "points": F.Keypoints(shape=(None, 2, 3), per="boxes"),
    "audio": F.Audio(sample_rate=8000),
    "array": F.Array("int16", (None, 3)),
    "label": F.Int(),
    "weight": F.Float(),
    "text": F.Text(),
    "blob": F.Bytes(),
    "meta": F.Json(),
}


def ramp(shape, dtype, start=0):
    return ((np.arange(np.prod(shape, dtype=int)) + start) % 251).astype(dtype).reshape(shape)


def wav(samples, rate=8000):
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, 2, rate, 0, "NONE", ""))
        sound.writeframes(samples.astype("<i2").tobytes())
    return file.getvalue()


def computed_values(i, rows=2):
    """Sample `i` as it reads back, less its image. The golden file depends on these values."""
    return {
        "mask": ramp((3, 4 + i), "uint8", i),
        "boxes": ramp((i, 4), "float32"),
        "labels": ramp((i,), "int64", 7),
        "points": ramp((i, 2, 3), "float32"),
        "audio": ramp((9 + i,), "float32") / 32768,
        "array": ramp((rows, 3), "int16", i),
        "label": i - 1,
        "weight": i / 3,
        "text": "é猫\n" * i,
        "blob": bytes(range(5 * i)),
        "meta": {"id": i, "tags": [None, "x"]},
    }


def every_kind_samples(jpeg_side=16, rows=2):
    """Three samples, whose images are a JPEG, a PNG and raw pixels."""
    samples = [computed_values(0, rows), computed_values(1), computed_values(2)]
    samples[0]["image"] = encode(photo(jpeg_side, jpeg_side), quality=90)
    samples[1]["image"] = encode(ramp((4, 5, 3), "uint8"), "PNG")
    samples[1]["mask"] = encode(samples[1]["mask"], "PNG")
    samples[1]["audio"] = wav(samples[1]["audio"] * 32768)
    samples[2]["image"] = ramp((3, 2, 3), "uint8")
    return samples


def write(path, fields, samples, **options):
    with fio.Writer(path, fields, **options) as writer:
        for sample in samples:
            writer.add(sample)
    return path


def comparable(value):
    """Equal only for the same type, shape and bits."""
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.shape, value.tobytes()
    if isinstance(value, dict):
        return {key: comparable(item) for key, item in value.items()}
    return value.hex() if isinstance(value, float) else value


def read_all(path):
    with fio.open(path) as source:
        return [comparable(source[index]) for index in range(len(source))]


def rewrite(path, data):
    path.unlink(missing_ok=True)  # truncating instead makes ext4 write the file out at once
    path.write_bytes(data)


def put(root, files):
    """Create the files of a dict of names and bytes. None makes a folder."""
    for name, data in files.items():
        path = Path(root, name)
        (path if data is None else path.parent).mkdir(parents=True, exist_ok=True)
        if data is not None:
            path.write_bytes(data)
    return root


def link(path, target):
    try:
        path.symlink_to(target, target_is_directory=(path.parent / target).is_dir())
    except OSError as error:
        pytest.skip(f"needs symbolic links: {error}")
    if not path.is_symlink():
        pytest.skip("needs symbolic links, which this system only pretends to make")


def forged_ending(header, table_offset, schema, table, count=None):
    """A table, schema, summary and seal whose checksums are right, whatever they hold."""
    columns = table.columns
    bodies = [row_struct(columns).pack(*(row[name] for name, _ in columns)) for row in table.values]
    digest = digest_of(bodies)
    seals = (struct.pack("<Q", xxh3(body, (digest + i) % 2**64)) for i, body in enumerate(bodies))
    rows = b"".join(body + seal for body, seal in zip(bodies, seals, strict=True))
    text = schema if isinstance(schema, bytes) else json.dumps(schema).encode()
    count = len(bodies) if count is None else count
    text += struct.pack("<4Q", table_offset, count, len(text), digest)
    return rows + text + struct.pack("<Q8s", xxh3(header + text), MAGIC)


class Table(NamedTuple):
    columns: list
    values: list


def forge(path, spec, *, schema=None, table=None, header=None, extra=b"", count=None):
    """Write a changed copy of a `SpecFile`. `extra` goes after the parts."""
    header = header or spec.data[:16]
    front = header + spec.data[16 : spec.table_offset] + extra
    table = table or Table(spec.schema["columns"], spec.rows)
    schema = spec.schema if schema is None else schema
    rewrite(path, front + forged_ending(header, len(front), schema, table, count))
    return path


def forge_names(path, spec, names, classes=None):
    """A copy of a packed folder whose samples claim other names."""
    rows, extra = [dict(row) for row in spec.rows], b""
    for row, name in zip(rows, names, strict=True):
        data = name.encode(errors="surrogatepass")
        row["__name__/offset"], row["__name__/size"] = spec.table_offset + len(extra), len(data)
        row["__name__/checksum"] = xxh3(data)
        extra += data + bytes(-len(data) % 16)
    schema = {**spec.schema, "classes": classes or spec.schema["classes"]}
    return forge(path, spec, schema=schema, table=Table(schema["columns"], rows), extra=extra)


def declared_entry_points(folder):
    text = (ROOT / folder / "pyproject.toml").read_text(encoding="utf-8")
    return tomllib.loads(text)["project"]["entry-points"]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def fastio(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
    return Outcome(status, out.getvalue(), err.getvalue())


def tree(root):
    """Every file's bytes under `root`, and None for every folder."""
    return {
        path.relative_to(root).as_posix(): None if path.is_dir() else path.read_bytes()
        for path in Path(root).rglob("*")
    }
