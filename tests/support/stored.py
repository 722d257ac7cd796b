"""Datasets whose every byte follows from the sample's id, and a web server for them."""

import contextlib
import json
import os
import re
import shutil
import ssl
import subprocess
import sys
import threading
import zlib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np
import pytest

from places import ROOT

sys.path.append(str(ROOT / "ci"))

import object_storage

__all__ = ["Rows", "check_epoch", "flip_sample", "object_storage", "start_python", "web_server"]


class Rows:
    def __init__(self, count, width=64, first=0, salt=0, bad=()):
        self.bad = bad
        self.count, self.width, self.first, self.salt = count, width, first, salt

    def __len__(self):
        return self.count

    def values(self, ids):
        ids = np.asarray(ids, np.int32)[..., None]
        return ids * 100_003 + np.arange(self.width, dtype=np.int32) + self.salt

    def __getitem__(self, index):
        if index in self.bad:
            raise OSError("unreadable")
        index += self.first
        return {"x": self.values(index), "id": index, "note": "n" * (index % 5)}


def check_epoch(batches, rows):
    """The ids in the order served, having compared every value with what it should be."""
    ids = []
    for batch in batches:
        np.testing.assert_array_equal(batch["x"], rows.values(batch["id"]))
        assert batch["note"] == ["n" * (index % 5) for index in batch["id"]]
        ids += batch["id"].tolist()
    return ids


def flip_sample(path, rows, index):
    """Damage one sample in place."""
    with open(path, "r+b") as file:
        file.seek(file.read().index(rows.values(index).tobytes()) + 5)
        file.write(b"\xff\xfe")


def start_python(script, *arguments, **options):
    """Start a script that can import what the tests can."""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.Popen(command, env=environment, text=True, stdout=subprocess.PIPE, **options)


class _Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def end_headers(self):
        if self.server.versions and (path := Path(self.translate_path(self.path))).is_file():
            self.send_header("ETag", f'"{zlib.crc32(path.read_bytes()):x}"')
        super().end_headers()

    def _describe_objects(self):
        """As much of Google Cloud Storage's JSON interface as reading takes."""
        root, url = Path(self.directory), urlsplit(self.path)
        name = unquote(url.path.partition("/o")[2]).strip("/")
        folder = root / parse_qs(url.query).get("prefix", [""])[0]
        paths = [root / name] if name else sorted(folder.glob("*"))
        items = [
            {"bucket": "data", "name": path.relative_to(root).as_posix(), "kind": "storage#object"}
            | {"size": str(path.stat().st_size)}
            for path in paths
            if path.is_file()
        ]
        if name and not items:
            return self.send_error(404)
        body = json.dumps(items[0] if name else {"kind": "storage#objects", "items": items})
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self):
        if self.path.startswith("/storage/v1/b/data/o"):
            return self._describe_objects()
        self.path = self.path.removeprefix("/download/storage/v1/b/data/o")
        path = Path(self.translate_path(self.path))
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        if not (wanted and path.is_file() and self.server.ranges):
            return super().do_GET()
        start, size = int(wanted[1]), path.stat().st_size
        with path.open("rb") as file:
            file.seek(start)
            data = file.read(int(wanted[2]) + 1 - start)
        self.send_response(206 if data else 416)
        self.send_header("Content-Range", f"bytes {start}-{start + len(data) - 1}/{size}")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


class _Server(ThreadingHTTPServer):
    request_queue_size = 256
    ranges = True
    versions = False  # Whether it sends an ETag, which costs a read of the whole file.

    def server_bind(self):  # without HTTPServer's look-up of the host's name
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def handle_error(self, request, address):  # clients hang up on purpose
        pass


needs_openssl = pytest.mark.skipif(
    not shutil.which("openssl"), reason="needs openssl to make a certificate"
)


def self_signed(folder):
    """A server's TLS settings, and the certificate that a client must trust."""
    key, certificate, host = folder / "key", folder / "certificate", object_storage.HOST
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    more = ["-addext", f"subjectAltName=IP:{host}", "-keyout", key, "-out", certificate]
    (folder / "settings").write_text("[req]\ndistinguished_name = name\n[name]\n")
    more += ["-config", folder / "settings"]  # conda's openssl for Windows finds none
    subprocess.run([*command.split(), *more], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    return tls, certificate


@contextlib.contextmanager
def web_server(folder, tls=None):
    with _Server((object_storage.HOST, 0), partial(_Handler, directory=str(folder))) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
