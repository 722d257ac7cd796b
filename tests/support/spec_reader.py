"""A reader of .fio files that follows docs/format.md and shares no code with fastio."""

import hashlib
import json
import math
import struct
from pathlib import Path

from xxhash import xxh3_64_intdigest as xxh3

MAGIC = bytes.fromhex("89 46 49 4F 0D 0A 1A 0A")
COLUMN_CODES = {"<i8": "q", "<u8": "Q", "<i4": "i", "<f8": "d", "|u1": "B"}
FIXED_TYPES = {"Boxes": "float32", "Keypoints": "float32", "Int": "int64", "Float": "float64"}


def row_struct(columns):
    return struct.Struct("<" + "".join(COLUMN_CODES[code] for _, code in columns))


def digest_of(row_bodies):
    table = b"".join(body + bytes(8) for body in row_bodies)
    return int.from_bytes(hashlib.blake2b(table, digest_size=8).digest(), "little")


def declared_shape(field):
    kind, channels, per_box = field["kind"], field.get("channels"), [None] * bool(field["per"])
    return {
        "Image": [None, None, channels],
        "Mask": [*per_box, None, None],
        "Boxes": [None, 4],
        "Audio": [None] if channels == 1 else [None, channels],
        "Int": per_box,
        "Float": per_box,
    }.get(kind, field.get("shape"))


class SpecFile:
    """Asserts all that the specification says. `samples` holds arrays as (dtype, shape, bytes)."""

    def __init__(self, path):
        self.data = data = Path(path).read_bytes()
        self.table_offset, count, schema_size, digest = struct.unpack("<4Q", data[-48:-16])
        schema_offset = len(data) - 48 - schema_size
        assert struct.unpack("<Q8s", data[-16:]) == (
            xxh3(data[:16] + data[schema_offset:-16]),
            MAGIC,
        )
        self.schema = json.loads(data[schema_offset:-48].decode())
        self.cut = {field["name"] for field in self.schema["fields"] if field.get("cut")}
        recoded = self.schema.get("recoded", False)
        assert struct.unpack("<8sII", data[:16]) == (MAGIC, 1, bool(self.cut) | 4 * recoded)
        names, row = (
            [name for name, _ in self.schema["columns"]],
            row_struct(self.schema["columns"]),
        )
        starts = range(self.table_offset, schema_offset, row.size + 8)
        assert self.table_offset + count * starts.step == schema_offset
        bodies = [data[start : start + row.size] for start in starts]
        assert digest == digest_of(bodies)
        for i, (start, body) in enumerate(zip(starts, bodies, strict=True)):
            assert struct.unpack_from("<Q", data, start + row.size) == (
                xxh3(body, (digest + i) % 2**64),
            )
        self.rows = [dict(zip(names, row.unpack(body), strict=True)) for body in bodies]
        encodings = {row[name] for row in self.rows for name in names if name.endswith("/encoding")}
        assert recoded == (3 in encodings)
        self._check_parts_fill_the_file()
        self.samples = [
            {field["name"]: self._value(row, field) for field in self.schema["fields"]}
            for row in self.rows
        ]

    def part(self, row, prefix):
        offset, size = row[prefix + "offset"], row[prefix + "size"]
        assert 0 <= offset <= offset + size <= self.table_offset
        assert xxh3(self.data[offset : offset + size]) == row[prefix + "checksum"]
        return self.data[offset : offset + size]

    def _check_parts_fill_the_file(self):
        expected, shared = bytearray(self.data[:16]), set()
        for row in self.rows:
            for prefix in (name[:-6] for name in row if name.endswith("offset")):
                if row[prefix + "offset"] in shared:
                    continue
                if part := self.part(row, prefix):
                    if prefix.rpartition("/")[0] in self.cut:
                        shared.add(len(expected))
                    assert row[prefix + "offset"] == len(expected)
                    expected += part + bytes(-len(part) % 16)
        assert expected == self.data[: self.table_offset]

    def _check_blocks(self, row, prefix, payload):
        blocks = [payload[at : at + (16 << 10)] for at in range(0, len(payload), 16 << 10)]
        hashes = b"".join(struct.pack("<Q", xxh3(block, b)) for b, block in enumerate(blocks))
        assert self.part(row, prefix + "blocks.") == hashes

    def _value(self, row, field):
        prefix, kind = field["name"] + "/", field["kind"]
        if kind in ("Int", "Float") and field["per"] is None:
            return row[prefix + "value"]
        payload = self.part(row, prefix)
        if kind == "Text":
            return payload.decode(errors="surrogatepass")
        if kind == "Json":
            return json.loads(payload.decode())
        if field["name"] in self.cut:
            self._check_blocks(row, prefix, payload)
        if kind == "Bytes" or row.get(prefix + "encoding", 0) != 0:
            return payload
        axes = enumerate(declared_shape(field))
        shape = tuple(row[f"{prefix}axis{i}"] if n is None else n for i, n in axes)
        dtype = FIXED_TYPES.get(kind) or field["dtype"]
        bits = 8 if dtype == "bool" else int("".join(filter(str.isdigit, dtype)))
        assert len(payload) == math.prod(shape) * bits // 8
        if kind != "Image" and len(payload) > 64 << 10:
            self._check_blocks(row, prefix, payload)
        return dtype, shape, payload
