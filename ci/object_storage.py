"""An S3 server and a web server on loopback, and a proxy that makes a server slow or faulty.

For the tests and the benchmarks. Nothing here reaches beyond 127.0.0.1.
"""

import contextlib
import json
import shutil
import socket
import socketserver
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
BUCKET = "data"
_KEY, _SECRET = "dummy-key", "dummy-secret"
_START_SECONDS = 90
_BUSY = b"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\n\r\n"


def s3_options(port: int) -> dict[str, Any]:
    """With keys and a region, so that the client looks for neither."""
    return {
        "key": _KEY,
        "secret": _SECRET,
        "endpoint_url": f"http://{HOST}:{port}",
        "client_kwargs": {"region_name": "us-east-1"},
        "config_kwargs": {"proxies": {}},
    }


def s3_filesystem(port: int) -> Any:
    import fsspec

    return fsspec.filesystem("s3", use_listings_cache=False, **s3_options(port))


def seaweedfs() -> str | None:
    return shutil.which("weed")


def _free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def _await_bucket(server: "subprocess.Popen[bytes]", port: int, log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            socket.create_connection((HOST, port), 1).close()
            filesystem = s3_filesystem(port)
            filesystem.makedirs(BUCKET, exist_ok=True)
            filesystem.pipe(f"{BUCKET}/ready", bytes(1 << 16))
            return
        time.sleep(0.1)
    raise RuntimeError(f"seaweedfs did not start:\n{log.read_text(errors='replace')[-3000:]}")


@contextlib.contextmanager
def s3_server(folder: Path) -> Iterator[int]:
    """Runs seaweedfs, with its data in `folder` and an empty BUCKET. Gives its port."""
    credentials = [{"accessKey": _KEY, "secretKey": _SECRET}]
    identity = {"name": "test", "credentials": credentials, "actions": ["Admin", "Read", "Write"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("s3", "master", "volume", "filer")
    names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    ports = dict(zip(names, _free_ports(len(names)), strict=True))
    command = [
        *(str(seaweedfs()), "server", "-dir=.", f"-ip={HOST}", f"-ip.bind={HOST}"),
        *("-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=4000"),
        *("-volume.max=32", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock"),
        *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    with open(folder / "log", "wb") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        _await_bucket(server, ports["s3.port"], folder / "log")
        yield ports["s3.port"]
    finally:
        server.kill()
        server.wait()


def nginx() -> str | None:
    return shutil.which("nginx")


@contextlib.contextmanager
def nginx_server(folder: Path, *sites: str) -> Iterator[list[int]]:
    """Runs nginx, serving `folder / "root"` on a port for each site. Gives the ports.

    A site is the directives of a `server` block, in which `@0` is the first site's address, and so
    on. Its requests are logged in `folder / "0.log"`, as JSON.
    """
    ports = _free_ports(len(sites))
    servers = "".join(
        f"server {{ listen {HOST}:{port}; access_log {number}.log heads; {site} }}\n"
        for number, (port, site) in enumerate(zip(ports, sites, strict=True))
    )
    for number, port in enumerate(ports):
        servers = servers.replace(f"@{number}", f"http://{HOST}:{port}")
    logged = "request", "status", "http_authorization", "http_cookie", "http_x_api_key"
    heads = json.dumps({name: f"${name}" for name in logged})
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    (folder / "root").mkdir(exist_ok=True)
    (folder / "nginx.conf").write_text(
        # Only root heeds `user`, whose default names a group that Debian lacks.
        "user root root; daemon off; master_process off; pid nginx.pid; events {}\n"
        f"http {{ root root; sendfile on; log_format heads escape=json '{heads}';\n"
        f"{''.join(f'{kind}_temp_path temp; ' for kind in kinds)}\n{servers}}}"
    )
    command = [str(nginx()), "-p", str(folder), "-c", "nginx.conf", "-e", "errors"]
    server = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not (folder / "nginx.pid").exists():  # It is written once the ports are open.
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"nginx did not start:\n{(folder / 'errors').read_text()}")
            time.sleep(0.01)
        yield ports
    finally:
        server.kill()
        server.wait()


class _Connection(socketserver.StreamRequestHandler):
    server: "Proxy"
    disable_nagle_algorithm = True
    _drop = False

    def _relay(self, upstream: socket.socket) -> None:
        buffer = memoryview(bytearray(1 << 18))
        with contextlib.suppress(OSError):
            while size := upstream.recv_into(buffer):
                self.server.count(size)
                self.request.sendall(buffer[: size - 1 if self._drop else size])
                if self._drop:
                    break
            self.request.shutdown(socket.SHUT_RDWR)

    def _read_head(self) -> bytes:
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            if not (line := self.rfile.readline()):
                return b""
            head += line
        return head

    def _serve(self, upstream: socket.socket) -> None:
        while head := self._read_head():
            fault = self.server.note(head.decode())
            time.sleep(self.server.delay)
            if fault == "busy":
                self.request.sendall(_BUSY)
            elif fault != "stall":
                self._drop = fault == "drop"
                upstream.sendall(head)

    def handle(self) -> None:
        with (
            contextlib.suppress(OSError),
            socket.create_connection(self.server.upstream) as upstream,
        ):
            relay = threading.Thread(target=self._relay, args=[upstream], daemon=True)
            relay.start()
            try:
                self._serve(upstream)
            finally:
                for end in (upstream, self.request):
                    with contextlib.suppress(OSError):
                        end.shutdown(socket.SHUT_RDWR)
                # Closing a socket that another thread is using damages Wine's server.
                relay.join()


class Proxy(socketserver.ThreadingTCPServer):
    """Passes on HTTP requests that have no body, each after `delay` seconds.

    `fault` gets a request's number, and may answer "busy" (status 503), "drop" (the connection
    ends within the reply) or "stall" (there is no reply).
    """

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, port: int, delay: float = 0.0) -> None:
        super().__init__((HOST, 0), _Connection)
        self.upstream = HOST, port
        self.port: int = self.server_address[1]
        self.delay = delay
        self.fault: Callable[[int], str | None] = lambda number: None
        self.requests: list[str] = []
        self.bytes_sent = 0
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def note(self, head: str) -> str | None:
        with self._lock:
            self.requests.append(head)
            return self.fault(len(self.requests))

    def count(self, size: int) -> None:
        with self._lock:
            self.bytes_sent += size

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()
