"""A web server whose replies a test writes, for what no real server can be made to do."""

import contextlib
import re
import threading
from http.server import BaseHTTPRequestHandler

from stored import _Server, object_storage


def ranged(request, data, **headers):
    """The reply of a server that holds `data`. Underscores in names stand for hyphens."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    if not (wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers["Range"] or "")):
        return 200, headers, data
    start, part = int(wanted[1]), data[int(wanted[1]) : int(wanted[2]) + 1]
    if not part:
        return 416, {}, b""
    return (
        206,
        headers | {"Content-Range": f"bytes {start}-{start + len(part) - 1}/{len(data)}"},
        part,
    )


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        status, headers, body = self.server.answer(self)
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_HEAD(self):
        self.do_GET()


@contextlib.contextmanager
def scripted_server(answer, tls=None):
    """`answer(request)` gives a status, headers and a body. `requests` has paths and headers."""
    with _Server((object_storage.HOST, 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.answer, server.requests = answer, []
        server.url = "{}://{}:{}".format("https" if tls else "http", *server.server_address)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
