"""Files at URLs on loopback: the fixtures `web`, `s3`, and `remote`, which is each in turn."""

import uuid
from urllib.parse import quote

import pytest

import pyfastio as fio
from stored import object_storage, web_server


class Remote:
    """An empty folder at `url`, to be read with `options` as the `storage_options`.

    Reads pass through `proxy`, which lists their heads in `requests`, counts `bytes_sent`, and can
    be given a `delay` and a `fault`. Uploads go around it.
    """

    def __init__(self, proxy, url, options, upload, remove):
        self.proxy, self.url, self.options = proxy, url, options
        self.upload, self.remove = upload, remove

    def url_of(self, name):
        """A web address escapes a name, and a bucket's does not."""
        return f"{self.url}/{quote(name) if self.url.startswith('http') else name}"

    def put(self, path, name=None):
        """Upload a file, or a folder with all that it holds. Returns its URL."""
        name = name or path.name
        if path.is_file():
            self.upload(name, path.read_bytes())
        for file in path.rglob("*"):
            if file.is_file():
                self.upload(f"{name}/{file.relative_to(path).as_posix()}", file.read_bytes())
        return self.url_of(name)

    def open(self, path, **options):
        return fio.open(self.put(path), storage_options=self.options, **options)

    def cost(self, work):
        """The number of requests that `work()` makes, and of bytes that it is sent."""
        requests, size = len(self.proxy.requests), self.proxy.bytes_sent
        work()
        return len(self.proxy.requests) - requests, self.proxy.bytes_sent - size


@pytest.fixture(scope="session")
def s3_port(tmp_path_factory):
    """SeaweedFS itself, which also takes requests with a body, unlike the proxy."""
    pytest.importorskip("s3fs")
    if not object_storage.seaweedfs():
        pytest.skip("needs an S3 server: conda-forge's seaweedfs, which exists for linux-64")
    with object_storage.s3_server(tmp_path_factory.mktemp("s3")) as port:
        yield port


@pytest.fixture
def s3(s3_port):
    folder = f"{object_storage.BUCKET}/{uuid.uuid4().hex}"
    filesystem = object_storage.s3_filesystem(s3_port)
    with object_storage.Proxy(s3_port) as proxy:
        yield Remote(
            proxy,
            f"s3://{folder}",
            object_storage.s3_options(proxy.port),
            lambda name, data: filesystem.pipe(f"{folder}/{name}", data),
            lambda name: filesystem.rm_file(f"{folder}/{name}"),
        )


@pytest.fixture
def web(tmp_path_factory):
    pytest.importorskip("fsspec")
    pytest.importorskip("aiohttp")
    root = tmp_path_factory.mktemp("web")

    def upload(name, data):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)

    with web_server(root) as server, object_storage.Proxy(server.server_address[1]) as proxy:
        url = f"http://{object_storage.HOST}:{proxy.port}"
        remote = Remote(proxy, url, {}, upload, lambda name: (root / name).unlink())
        remote.server = server
        yield remote


@pytest.fixture(params=["s3", "web"])
def remote(request):
    return request.getfixturevalue(request.param)
