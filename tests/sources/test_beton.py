"""Opening FFCV's files: those that it wrote, odd ones built from the format's rules, and damage."""

import os
import pickle
import struct
import tracemalloc

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from betons import COUNT, WORD_CELL, golden_file, sample
from photos import encode, photo, pillow_rgb
from pyfastio._cli import main

K = fio.fields
PAGE = 1 << 21
LAYOUTS = {"word": WORD_CELL, "triple": K.Array}
ROWS_AT, ROW_SIZE = 24 + 8 * 1041, 96  # in fields.beton


@pytest.fixture
def path(tmp_path):
    return golden_file("fields", tmp_path)


def stored_jpegs(path):
    data = path.read_bytes()
    (table,) = struct.unpack_from("<Q", data, 16)
    sizes = {pointer: size for _, pointer, size in struct.iter_unpack("<3Q", data[table:])}
    pointers = [struct.unpack_from("<Q", data, ROWS_AT + i * ROW_SIZE + 5)[0] for i in range(COUNT)]
    return [data[pointer : pointer + sizes[pointer]] for pointer in pointers]


def expected(path):
    return [{**sample(i), "jpg": pillow_rgb(jpeg)} for i, jpeg in enumerate(stored_jpegs(path))]


def patch(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


def build(path, type_id, cell, payloads, arguments=b"", name=b"x"):
    """A file of one field. `cell` makes a sample's cell from its payload's pointer and size."""
    pointers = np.cumsum([PAGE, *map(len, payloads)]).tolist()
    entries = [(i, pointers[i], len(payload)) for i, payload in enumerate(payloads)]
    head = struct.pack(
        "<HHIQQB16s1024s", 2, 1, PAGE, len(payloads), 2 * PAGE, type_id, name, arguments
    )
    head += b"".join(cell(pointer, size) for _, pointer, size in entries)
    table = b"".join(struct.pack("<3Q", *entry) for entry in entries)
    path.write_bytes(head.ljust(PAGE, b"\0") + b"".join(payloads).ljust(PAGE, b"\0") + table)
    return path


def build_arrays(path, text, shape, payloads):
    arguments = struct.pack("<33Q", *shape, *[0] * (32 - len(shape)), len(text)) + text.encode()
    return build(path, 4, lambda pointer, _: struct.pack("<Q", pointer), payloads, arguments)


def test_every_field_type_is_read(path):
    with fio.open(path) as source:
        assert source.fields == {
            "jpg": K.Image(exif=False),
            "raw": K.Image(exif=False),
            "blob": K.Bytes(),
            "label": K.Int(),
            "meta": K.Json(),
            "a_name_longer_th": K.Float(),
            "array": K.Array("float32", (2, 3)),
            "tensor": K.Array("int16", (4,)),
        }
        np.testing.assert_equal(list(source), expected(path))


@pytest.mark.parametrize("threads", [0, 2])
def test_batches_hold_the_samples(path, threads):
    wanted = expected(path)
    with fio.Loader(path, 4, shuffle=True, fields=[*wanted[0], "__index__"], threads=threads) as it:
        batches = list(it)
    assert sorted(np.concatenate([batch["__index__"] for batch in batches])) == [*range(COUNT)]
    for batch in batches:
        for row, index in enumerate(batch.pop("__index__")):
            np.testing.assert_equal({name: batch[name][row] for name in batch}, wanted[index])


def test_content_decides_the_format(path, tmp_path):
    with fio.open(path.rename(tmp_path / "train.dat")) as source:
        fio.pack(source, tmp_path / "packed.beton")
    with fio.open(tmp_path / "packed.beton") as packed:
        assert packed[2]["label"] == -1


def test_a_file_without_pages(tmp_path):
    with fio.open(golden_file("scalars", tmp_path)) as source:
        assert list(source) == [{"x": i, "y": i / 2} for i in range(10)]


def test_custom_fields_need_their_layout(tmp_path):
    path = golden_file("custom", tmp_path)
    with pytest.raises(ValueError, match="layout of its custom field 'word'"):
        fio.open(path)
    with pytest.raises(ValueError, match="has no field 'wrod'"):
        fio.open(path, fields={"wrod": WORD_CELL})
    for wrong in (K.Boxes, object, None, "nonsense", K.Image(channels=1)):
        with pytest.raises(ValueError, match="is no layout"):
            fio.open(path, fields={**LAYOUTS, "word": wrong})
    with fio.open(path, fields={**LAYOUTS, "word": "<u8"}) as source:
        with pytest.raises(fio.DataError, match="is the custom fields' layout right"):
            source[1]
    wanted = {"word.length": 6, "word.ptr": b"ababab", "triple": [2, 2, 2], "label": 2}
    for triple in (K.Array, K.Array("uint8", (3,))):
        with fio.open(path, fields={**LAYOUTS, "triple": triple}) as source:
            np.testing.assert_equal(source[2], wanted)
            fio.pack(source, tmp_path / "custom.fio", overwrite=True)
    with fio.open(tmp_path / "custom.fio") as packed:
        np.testing.assert_equal(packed[2], wanted)


def test_the_payload_after_an_empty_one(tmp_path):
    values = [b"", b"\1\1\1", b"", b"\2\2", b""]
    path = build(tmp_path / "x.beton", 3, struct.Struct("<2Q").pack, values)
    with fio.Loader(path, 5) as loader:
        assert loader.peek()["x"] == values


@pytest.mark.parametrize(
    ("text", "shape", "payload", "value"),
    [
        ('[["", ">i2"]]', (2,), b"\1\0\0\2", [256, 2]),
        ('[["", "|b1"]]', (1, 2), b"\1\0", [[True, False]]),
        ('[["", "<f2"]]', (), b"\0\x3c", 1.0),
        ('[["", "|S2"]]', (2,), b"abcd", b"abcd"),
        ('[["a", "|u1"], ["b", "<i2"]]', (1,), b"xyz", b"xyz"),
    ],
)
def test_unusual_arrays(tmp_path, text, shape, payload, value):
    with fio.Loader(build_arrays(tmp_path / "x.beton", text, shape, [payload] * 2), 2) as loader:
        np.testing.assert_equal(list(loader.peek()["x"]), [value] * 2)


@pytest.mark.parametrize("text", ['[["", "|O"]]', '[["a", "|O8"]]', "__import__('os').abort()"])
def test_a_dtype_is_never_an_object_or_code(tmp_path, text):
    with pytest.raises(fio.DataError, match="field 'x': it"):
        fio.open(build_arrays(tmp_path / "x.beton", text, (1,), [bytes(8)]))


def test_names_that_were_cut_alike_stay_apart(tmp_path):
    path = golden_file("scalars", tmp_path)
    for place in range(2):
        patch(path, 25 + 1041 * place, b"a_name_longer_th")
    with fio.open(path) as source:
        assert source[3] == {"a_name_longer_th": 3, "a_name_longer_th_1": 1.5}


def test_packing_keeps_each_jpeg_and_indexes_it(tmp_path, capsys):
    jpegs = [encode(photo(200, 300, seed), quality=90) for seed in range(3)]
    path = build(
        tmp_path / "x.beton", 2, lambda at, _: struct.pack("<BHHQ", 0, 300, 200, at), jpegs
    )
    packed = tmp_path / "x.fio"
    for command in ("pack", path, packed), ("verify", packed), ("verify", path), ("info", packed):
        assert main(list(map(str, command))) == 0
    assert "indexed fast path: 3 " in capsys.readouterr().out
    assert all(jpeg in packed.read_bytes() for jpeg in jpegs)
    steps, batches = [T.RandomResizedCrop(32), T.RandomHorizontalFlip()], []
    for source in (path, packed):
        with fio.Loader(source, 3, pipeline=steps, shuffle=True) as loader:
            batches.append(loader.peek())
    np.testing.assert_equal(*batches)


def test_an_unfinished_file_is_refused(path):
    patch(path, 16, bytes(8))
    with pytest.raises(fio.DataError, match="fields.beton: it is unfinished"):
        fio.open(path)


@pytest.mark.parametrize("name", ["fields", "custom", "scalars"])
def test_a_truncated_file_is_refused(tmp_path, name):
    path = golden_file(name, tmp_path)
    size, layouts = path.stat().st_size, LAYOUTS if name == "custom" else None
    for length in (size - 1, size - 24, size - 48, size // 2, 2000, 24, 23, 5, 0):
        os.truncate(path, length)
        with pytest.raises(
            fio.DataError, match=f"{name}.beton.*(cut short|empty|allocation table)"
        ):
            # Only reading shows how many payloads a custom field has.
            with fio.open(path, fields=layouts) as source:
                assert layouts
                list(source)


def test_a_file_truncated_mid_epoch_is_a_data_error(path):
    with fio.Loader(path, 1, indices=[*range(COUNT)] * 200, threads=1) as loader:
        batches = iter(loader)
        next(batches)
        os.truncate(path, PAGE)
        with pytest.raises(fio.DataError, match=r"sample \d of .*fields.beton, field .* cut short"):
            list(batches)


def test_a_damaged_jpeg_is_a_data_error(path):
    jpeg = stored_jpegs(path)[4]
    patch(path, path.read_bytes().index(jpeg) + len(jpeg) - 100, bytes(100))
    with fio.Loader(path, 6) as loader, pytest.raises(fio.DataError, match="sample 4 .*'jpg'"):
        loader.peek()


def test_another_process_notices_a_replaced_file(path):
    with fio.open(path) as source:
        sent = pickle.dumps(source)
    with pickle.loads(sent) as again:
        assert again[1]["label"] == -2
    patch(path, ROWS_AT + 48, b"\7")
    with pytest.raises(fio.DataError, match="was replaced"):
        pickle.loads(sent)


def test_the_memory_cache_is_shared_but_not_with_a_changed_file(path):
    def check(batches, wanted):
        (batch,) = batches
        np.testing.assert_equal([{n: batch[n][i] for n in batch} for i in range(COUNT)], wanted)

    wanted, raw = expected(path), path.read_bytes().index(sample(0)["raw"].tobytes())
    with fio.open(path) as source, fio.Loader(source, COUNT, cache="memory") as loader:
        check(loader, wanted)
        sent = pickle.dumps(loader._source)  # as a worker process gets it
        about = path.stat()
        patch(path, raw, bytes(72))
        os.utime(path, ns=(about.st_atime_ns, about.st_mtime_ns))
        check(loader, wanted)
        with pickle.loads(sent) as worker:
            np.testing.assert_equal(worker[0], wanted[0])
        os.utime(path, (0, 0))
        wanted[0]["raw"][:] = 0
        with fio.open(path) as changed, fio.Loader(changed, COUNT, cache="memory") as other:
            check(other, wanted)


def test_fuzzing_gives_the_right_data_or_a_data_error(path):
    """Numbers, names, types and payloads have no redundancy, so there any values will do."""
    data, wanted = path.read_bytes(), expected(path)
    wanted = {name: [row[name] for row in wanted] for name in wanted[0]}
    numbers = [*range(48, 56), *range(72, 80)]
    cells = [
        at
        for at in range(ROWS_AT, ROWS_AT + COUNT * ROW_SIZE)
        if (at - ROWS_AT) % ROW_SIZE not in numbers
    ]
    table = range(struct.unpack_from("<Q", data, 16)[0], len(data))
    shapes = [24 + 1041 * field + 17 + at for field in (6, 7) for at in range(24)]
    kinds = [24 + 1041 * field + at for field in range(8) for at in (0, 1, 273, *range(281, 294))]
    regions = [range(24), cells, table, shapes, kinds, range(PAGE, PAGE + 3000)]
    rng, refused = np.random.default_rng(0), 0
    tracemalloc.start()
    try:
        for attempt in range(360):
            region = regions[attempt % len(regions)]
            at = region[rng.integers(len(region))]
            byte = rng.choice([data[at] ^ 1 << rng.integers(8), 0, 254, rng.integers(255)])
            patch(path, at, bytes([byte]))
            try:
                with fio.open(path) as source:
                    source[attempt % len(source)]
                    with fio.Loader(source, COUNT, threads=0) as loader:
                        batch = loader.peek()
            except fio.DataError:
                refused += 1
            else:
                if region in regions[:3]:
                    np.testing.assert_equal({name: list(batch[name]) for name in batch}, wanted)
            patch(path, at, data[at : at + 1])
        assert tracemalloc.get_traced_memory()[1] < 4 * len(data)
    finally:
        tracemalloc.stop()
    assert 100 < refused < 330


def test_the_sample_files(real_data):
    with fio.open(real_data / "beton" / "empty_bytes.beton") as source:
        assert [row["b"] for row in source] == [b"", b"\1\1\1", b"", b"\2\2"]
    with fio.open(real_data / "beton" / "all_fields.beton", fields={"cust": K.Array}) as source:
        assert len(source) == 24
        for i, row in enumerate(source):
            assert row["jpg"].shape == row["raw"].shape == (20 + i, 30 + 2 * i, 3)
            assert (row["raw"] == [200, 100, 10 + i]).all()
            assert abs(row["jpg"].astype(int) - row["raw"]).max() <= 2
            assert (row["blob"], row["label"]) == (bytes(range(i % 5)), i - 3)
            assert (row["meta"], row["a_name_longer_th"]) == ({"k": i, "é": "ü"}, i / 4)
            assert all((row[name] == i).all() for name in ("arr", "ten", "cust"))
            assert bytes(row["big"]) == bytes([i]) * 300_000
