"""Random damage to .fio files and to a set's index. FASTIO_FUZZ_SEED picks other cases."""

import copy
import json
import os
import random

import pytest

import pyfastio as fio
from faults import mutate, scramble
from loading import snapshot
from packs import EVERY_KIND, Table, every_kind_samples, fastio, forge, ramp, rewrite, write
from photos import encode, photo
from pyfastio import fields as F
from spec_reader import SpecFile, xxh3
from stored import Rows, check_epoch
from systems import UNDER_WINE

SET_INDEX = "fastio-set.json"


@pytest.fixture
def rng():
    return random.Random(os.environ.get("FASTIO_FUZZ_SEED", "0"))


def whole(path):
    """All of a file as one batch, or None if a DataError names the file."""
    try:
        with fio.open(path) as source:
            shapes = {name: getattr(kind, "_shape", ()) for name, kind in source.fields.items()}
            ragged = [name for name, shape in shapes.items() if None in shape]
            with fio.Loader(source, len(source), ragged=ragged, threads=0) as loader:
                return snapshot(loader.peek())
    except fio.DataError as error:
        assert path.name in str(error)
        return None


def test_ten_thousand_flips_and_cuts(tmp_path, rng):
    fields = {"image": F.Image, "array": F.Array("int16", (None,)), "text": F.Text, "n": F.Int}
    images = encode(photo(8, 8), optimize=True), ramp((2, 3, 3), "uint8")
    samples = [(image, ramp((3 + n,), "int16"), "é" * 5, n) for n, image in enumerate(images)]
    path = write(tmp_path / "a.fio", fields, samples)
    data, truth, served = path.read_bytes(), whole(path), 0
    assert truth
    with open(path, "r+b", buffering=0) as file:
        for _ in range(1000 if UNDER_WINE else 10_000):
            while (damaged := scramble(data, rng)) == data:
                pass
            file.seek(0)
            file.truncate(file.write(damaged))
            batch = whole(path)
            assert batch in (None, truth)
            served += batch is not None
    assert 0 < served < 500  # only padding goes unread


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    path = tmp_path_factory.mktemp("fuzz") / "a.fio"
    return SpecFile(write(path, EVERY_KIND, every_kind_samples(jpeg_side=192)))


def with_other_bytes(path, spec, rng):
    rows = copy.deepcopy(spec.rows)
    row = rng.choice(rows)
    prefix = rng.choice([name[:-4] for name in row if name.endswith("size") and row[name]])
    data = scramble(spec.part(row, prefix), rng)
    row[prefix + "offset"], row[prefix + "size"] = spec.table_offset, len(data)
    row[prefix + "checksum"] = xxh3(data)
    table = Table(spec.schema["columns"], rows)
    return forge(path, spec, table=table, extra=data + bytes(-len(data) % 16))


def with_other_cells(path, spec, rng):
    rows = copy.deepcopy(spec.rows)
    row, (name, code) = rng.choice(rows), rng.choice(spec.schema["columns"])
    if name.endswith(("offset", "size", "checksum")):  # another part, whole and valid
        other = rng.choice(rows)
        theirs = rng.choice([name[:-4] for name in other if name.endswith("size")])
        for cell in ("offset", "size", "checksum"):
            row[
                name.removesuffix("offset").removesuffix("size").removesuffix("checksum") + cell
            ] = other[theirs + cell]
    elif code != "<f8":
        row[name] ^= 1 << rng.randrange(8 * int(code[2]) - 1)
    return forge(path, spec, table=Table(spec.schema["columns"], rows))


def with_another_schema(path, spec, rng):
    return forge(path, spec, schema={**spec.schema, "fields": mutate(spec.schema["fields"], rng)})


@pytest.mark.parametrize("forged", [with_other_bytes, with_other_cells, with_another_schema])
def test_damage_under_valid_checksums_is_at_worst_a_data_error(spec, tmp_path, rng, forged):
    outcomes = [whole(forged(tmp_path / "b.fio", spec, rng)) is None for _ in range(120)]
    assert set(outcomes) == {True, False}


@pytest.fixture
def small_set(tmp_path):
    fio.pack(Rows(9, 4), tmp_path / "set", shard_size=3)
    return tmp_path / "set"


def test_flips_and_cuts_in_a_set_index(small_set, rng):
    text, truth = (small_set / SET_INDEX).read_bytes(), whole(small_set)
    for _ in range(500):
        rewrite(small_set / SET_INDEX, scramble(text, rng))
        assert whole(small_set) in (None, truth)


def test_a_set_index_that_is_wrong_under_a_valid_checksum(small_set, rng):
    document = json.loads((small_set / SET_INDEX).read_bytes())
    del document["checksum"]
    refused = 0
    for attempt in range(200):
        part = ("shards", "schema")[attempt % 2]
        changed = {**document, part: mutate(document[part], rng)}
        text = json.dumps(changed, sort_keys=True, separators=(",", ":")).encode()
        sealed = {**changed, "checksum": f"{xxh3(text):016x}"}
        rewrite(small_set / SET_INDEX, json.dumps(sealed).encode())
        if whole(small_set) is None:
            refused += 1
            assert attempt % 5 or fastio("verify", small_set).status == 1
        elif part == "shards":  # it lists fewer samples, but no wrong one
            check_epoch(fio.Loader(small_set, 9, threads=0), Rows(9, 4))
    assert 0 < refused < 200
