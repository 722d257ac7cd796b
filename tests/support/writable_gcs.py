"""As much of Google Cloud Storage's JSON interface as small uploads need, on loopback."""

import contextlib
import json
import re
import socketserver
import threading
import zlib
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, unquote, urlsplit


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def _reply(self, status, body=b"", **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**headers, "Content_Length": len(body)}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def _about(self, name):
        data = self.server.objects[name]
        about = {"bucket": "data", "name": name, "size": str(len(data))}
        return {**about, "generation": str(zlib.crc32(data))}

    def _listing(self, prefix, delimiter):
        names = sorted(name for name in self.server.objects if name.startswith(prefix))
        deeper = {name for name in names if delimiter and "/" in name[len(prefix) :]}
        folders = {name[: name.index("/", len(prefix)) + 1] for name in deeper}
        items = [self._about(name) for name in names if name not in deeper]
        return {"kind": "storage#objects", "items": items, "prefixes": sorted(folders)}

    def _send(self, name):
        data, version = self.server.objects[name], self._about(name)["generation"]
        if not (span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))):
            return self._reply(200, data, x_goog_generation=version)
        part = data[(start := int(span[1])) : int(span[2]) + 1 if span[2] else None]
        where = f"bytes {start}-{start + len(part) - 1}/{len(data)}"
        return self._reply(206, part, Content_Range=where, x_goog_generation=version)

    def do_GET(self):
        url = urlsplit(self.path)
        query, name = dict(parse_qsl(url.query)), unquote(url.path.partition("/o/")[2])
        if not name:
            self._reply(200, self._listing(query.get("prefix", ""), query.get("delimiter")))
        elif name not in self.server.objects:
            self._reply(404, {"error": {"code": 404, "message": "No such object"}})
        elif self.command == "DELETE":
            del self.server.objects[name]
            self._reply(204)
        elif query.get("alt") == "media":
            self._send(name)
        else:
            self._reply(200, self._about(name))

    def do_DELETE(self):
        self.do_GET()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        boundary = b"\n--" + re.search(r'boundary="(.*)"', self.headers["Content-Type"])[1].encode()
        about, data = (part.partition(b"\n\n")[2] for part in (b"\n" + body).split(boundary)[1:3])
        self.server.objects[name := json.loads(about)["name"]] = data
        self._reply(200, self._about(name))


@contextlib.contextmanager
def writable_gcs():
    """Gives the endpoint of an empty bucket, `data`."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Handler) as server:
        server.objects = {}
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
