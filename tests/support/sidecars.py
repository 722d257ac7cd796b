"""Sidecars taken apart and put together without fastio."""

import json
import struct

from spec_reader import xxh3


def sidecar_parts(sidecar):
    """A sidecar's header and what follows it, read as docs/storage.md says."""
    magic, size, digest = struct.unpack_from("<8sQQ", sidecar)
    assert (magic, digest) == (b"fioside1", xxh3(sidecar[24 : 24 + size], 0))
    return json.loads(sidecar[24 : 24 + size]), sidecar[24 + size :]


def sealed_sidecar(header, body):
    text = json.dumps(header).encode()
    return struct.pack("<8sQQ", b"fioside1", len(text), xxh3(text, 0)) + text + body
