"""The short cut for large range reads takes the one reply that it asked for, and no other."""

import contextlib
import socket
import threading
import time

import pytest

from pyfastio._storage.remote.direct import DirectReader
from stored import needs_openssl, object_storage, self_signed, web_server

HEAD = b"HTTP/1.1 206 Partial Content\r\nContent-Range: bytes 5-8/20\r\nContent-Length: 4\r\n\r\n"
BODY = b"\r\n\r\n"  # which must not pass for the end of a head


@contextlib.contextmanager
def answering(reply):
    """A server whose `reply()` gives the pieces to send. Yields its URL and what it was asked."""
    connections = []

    def serve():
        with contextlib.suppress(OSError):
            while True:
                with server.accept()[0] as connection, contextlib.suppress(OSError):
                    if finished.is_set():
                        return
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    connections.append(requests := [])
                    while request := connection.recv(4096):
                        requests.append(request)
                        for piece in reply():
                            connection.sendall(piece) if piece else connection.close()
                            time.sleep(0.002)

    finished = threading.Event()
    with socket.create_server((object_storage.HOST, 0)) as server:
        (thread := threading.Thread(target=serve, daemon=True)).start()
        try:
            yield "http://{}:{}/a%20b?key=1".format(*server.getsockname()), connections
        finally:
            finished.set()
            socket.create_connection(server.getsockname()).close()
            thread.join(30)


@pytest.mark.parametrize(
    ("pieces", "requests"),
    [
        ([HEAD + BODY], [2]),
        ([HEAD[:3], HEAD[3:-1], HEAD[-1:] + BODY[:1], BODY[1:]], [2]),
        ([HEAD.lower().replace(b": ", b":").replace(b" partial content", b""), BODY], [2]),
        ([HEAD.replace(b"1.1", b"1.0"), BODY], [1, 1]),
        ([HEAD.replace(b"\r\n", b"\r\nConnection: Close\r\n", 1), BODY], [1, 1]),
    ],
    ids=["whole", "in pieces", "terse", "HTTP 1.0", "closing"],
)
def test_a_range_is_read_and_its_connection_kept_if_it_may_be(pieces, requests):
    with answering(lambda: pieces) as (url, asked), contextlib.closing(DirectReader()) as reader:
        assert [reader.read(url, 5, 9, 30).tobytes() for _ in range(2)] == [BODY, BODY]
    assert list(map(len, asked)) == requests
    first, *headers = asked[0][0].decode().split("\r\n")
    assert first == "GET /a%20b?key=1 HTTP/1.1"
    assert {f"Host: {url.split('/')[2]}", "Range: bytes=5-8"} <= set(headers)


WRONG = {
    "the whole object": HEAD.replace(b"206", b"200") + BODY,
    "a busy server": HEAD.replace(b"206", b"503") + BODY,
    "another range": HEAD.replace(b"5-8", b"6-9") + BODY,
    "two ranges": HEAD.replace(b"\r\n", b"\r\nContent-Range: bytes 6-9/20\r\n", 1) + BODY,
    "another length": HEAD.replace(b"h: 4", b"h: 5") + BODY,
    "no length": HEAD.replace(b"Content-Length", b"Other") + BODY,
    "chunks": HEAD.replace(b"\r\n", b"\r\nTransfer-Encoding: chunked\r\n", 1) + BODY,
    "too few bytes": HEAD + BODY[:3],
    "a cut head": HEAD[:30],
    "an endless head": HEAD[:30] + b"x" * 20_000,
    "not HTTP": HEAD.replace(b"HTTP/1.1", b"other") + BODY,
    "noise": b"\xff\0" + BODY,
    "no status": b"HTTP/1.1 fine" + BODY,
}


@pytest.mark.parametrize("case", WRONG)
def test_any_other_reply_is_left_to_fsspec(case):
    with answering(lambda: [WRONG[case], None]) as (url, asked):
        assert DirectReader().read(url, 5, 9, 30) is None
    assert len(asked) == 1


@pytest.mark.parametrize(
    "change", [("%20", " "), ("%20", "\0"), ("//", "//user:secret@"), ("http", "other")]
)
def test_a_url_that_needs_more_than_a_plain_request_is_not_tried(change):
    with answering(lambda: [HEAD + BODY, None]) as (url, asked):
        assert DirectReader().read(url.replace(*change), 5, 9, 30) is None
    assert not asked


@pytest.mark.parametrize("ending", ["deadline", "close"])
def test_a_reply_that_trickles_is_not_waited_for(ending):
    reader, size, sent = DirectReader(), 2000, []

    def trickle():
        yield HEAD.replace(b"5-8/20", b"0-1999/2000").replace(b"h: 4", b"h: 2000")
        for number in range(size):
            sent.append(number)
            yield b"x"
            if (ending, number) == ("close", 10):
                reader.close()

    with answering(trickle) as (url, _):
        assert reader.read(url, 0, size, 0.5 if ending == "deadline" else 60) is None
    assert len(sent) < size


def test_a_long_reply_that_pauses_leaves_its_connection_fit_for_a_short_one():
    body = bytes(range(250)) * 4000

    def long_reply():
        yield HEAD.replace(b"5-8/20", b"0-999999/1000000").replace(b"h: 4", b"h: 1000000")
        yield body[:300_000]
        time.sleep(0.3)
        yield from (body[300_000:-1], body[-1:])

    replies = iter([long_reply(), [HEAD, BODY]])
    with answering(replies.__next__) as (url, asked), contextlib.closing(DirectReader()) as reader:
        assert reader.read(url, 0, len(body), 10).tobytes() == body
        assert reader.read(url, 5, 9, 10).tobytes() == BODY
    assert list(map(len, asked)) == [2]


@needs_openssl
def test_tls_with_a_certificate_that_is_trusted_and_one_that_is_not(tmp_path):
    data = bytes(range(251)) * 1000
    (tmp_path / "a").write_bytes(data)
    tls, certificate = self_signed(tmp_path)
    with web_server(tmp_path, tls) as server:
        url = f"https://{object_storage.HOST}:{server.server_address[1]}/a"
        with contextlib.closing(DirectReader(ca_bundle=str(certificate))) as reader:
            for start in (7, 100_000):
                assert reader.read(url, start, 250_000, 30).tobytes() == data[start:250_000]
        assert DirectReader().read(url, 7, 250_000, 30) is None
