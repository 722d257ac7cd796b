"""Web servers as they really are: nginx where it can show the habit, and a script elsewhere."""

import asyncio
import contextlib
import importlib.util
import json
import os
import random
import shutil
import socket
import ssl
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

import pyfastio as fio
from photos import encode, photo
from pyfastio._storage.remote import client, retries
from pyfastio._storage.remote.failures import RefusedError
from pyfastio._storage.volume import Request
from scripted import ranged, scripted_server
from stored import Rows, check_epoch, needs_openssl, object_storage, self_signed, start_python

fsspec = pytest.importorskip("fsspec")
pytest.importorskip("fsspec.asyn")
aiohttp = pytest.importorskip("aiohttp")

ROWS = Rows(300, 256)
DATA = bytes(range(251)) * 40
ALL = list(range(len(ROWS)))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    fio.pack(ROWS, folder / "rows.fio")
    fio.pack(ROWS, folder / "set", shard_size=100)
    return folder


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(client, "FIRST_BACKOFF_SECONDS", 0.002)


@pytest.fixture
def nginx(files, tmp_path):
    """Starts sites that serve a copy of `files` from `tmp_path / "root"`. Gives their URLs."""
    if not object_storage.nginx():
        pytest.skip("needs nginx, which conda-forge has for Linux and macOS")
    shutil.copytree(files, tmp_path / "root")
    with contextlib.ExitStack() as stack:

        def start(*sites):
            ports = stack.enter_context(object_storage.nginx_server(tmp_path, *sites))
            return [f"http://{object_storage.HOST}:{port}" for port in ports]

        yield start


def logged(folder, site):
    return [json.loads(line) for line in (folder / f"{site}.log").read_text().splitlines()]


def ids_at(url, **options):
    with fio.open(url, storage_options=options) as source:
        return check_epoch(fio.Loader(source, 100), ROWS)


def connected(url, **options):
    return contextlib.closing(client.Client(url, options))


def read(reader, file, start=0, end=100):
    return bytes(reader.read([Request(file, start, end)])[0])


@pytest.fixture
def clock(monkeypatch):
    """The waits between attempts take no time, but move this clock on, and call its `then`."""
    clock = types.SimpleNamespace(now=1000.0, then=lambda: None)

    async def sleep(seconds):
        clock.now += seconds
        clock.then()

    monkeypatch.setattr(client, "FIRST_BACKOFF_SECONDS", 0.2)
    # A source that an earlier test left open may still be retrying, and must not move the clock.
    # So only new connections get it, through a copy of the module.
    own = importlib.util.module_from_spec(retries.__spec__)
    retries.__spec__.loader.exec_module(own)
    own.time = types.SimpleNamespace(monotonic=lambda: clock.now)
    own.asyncio = types.SimpleNamespace(sleep=sleep, Semaphore=asyncio.Semaphore)
    monkeypatch.setattr(client, "Retries", own.Retries)
    return clock


def test_retry_after_is_obeyed(nginx, tmp_path, clock):
    (busy := tmp_path / "root" / "busy").touch()
    (url,) = nginx("add_header Retry-After 60 always; if (-f $document_root/busy) { return 429; }")
    clock.then = lambda: clock.now >= 1100 and busy.unlink(missing_ok=True)
    assert ids_at(f"{url}/rows.fio") == ALL
    assert [line["status"] for line in logged(tmp_path, 0)].count("429") == 2
    assert clock.now == pytest.approx(1120)


@pytest.mark.parametrize(
    ("headers", "waited", "cause"),
    [
        ({}, 180, "status 429"),
        ({"Retry-After": "soon"}, 180, "status 429"),
        ({"Retry-After": 1}, 180, "status 429"),
        ({"Retry-After": 3600}, 0, "asks for a wait of 3600 s"),
        (
            {"Retry-After": "Mon, 01 Jan 2001 00:01:40 GMT", "Date": "Mon, 01 Jan 2001 00:00 GMT"},
            100,
            "in 2 attempts.*asks for a wait of 100 s",
        ),
    ],
)
def test_a_limit_on_the_rate_is_sat_out_for_three_minutes(clock, headers, waited, cause):
    with scripted_server(lambda request: (429, headers, b"")) as server:
        with pytest.raises(fio.DataError, match=cause):
            fio.open(f"{server.url}/a.fio")
    assert clock.now - 1000 == pytest.approx(waited, abs=1.5)
    assert len(server.requests) < 25


HUB = """set $key old; if (-f $document_root/later) { set $key new; } return 302 @1$uri?key=$key;"""
CDN = """set $key old; if (-f $document_root/later) { set $key new; }
    if ($arg_key != $key) { return 403; }"""


def test_a_redirection_is_followed_once_by_all_and_again_when_it_expires(nginx, tmp_path):
    url, _ = nginx(HUB, CDN)
    with fio.open(f"{url}/set") as source, ThreadPoolExecutor(16) as pool:
        for renewals in (1, 2):
            assert [sample["id"] for sample in pool.map(source.__getitem__, ALL[::5])] == ALL[::5]
            assert sum(".fio" in line["request"] for line in logged(tmp_path, 0)) == 3 * renewals
            (tmp_path / "root" / "later").touch()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("way", ["headers", "session", "auth", "get_client", "url"])
def test_credentials_stay_with_the_first_host(nginx, tmp_path, way):
    url, _ = nginx(f"location /moved {{ return 307 /rows.fio; }} location / {{ {HUB} }}", CDN)
    secrets = {"Authorization": "Bearer dummy", "Cookie": "a=dummy"}

    async def get_client(**options):
        return aiohttp.ClientSession(headers=secrets, **options)

    options = {
        "headers": {"headers": secrets},
        "session": {"client_kwargs": {"headers": secrets}},
        "auth": {"auth": aiohttp.BasicAuth("user", "dummy"), "cookies": {"b": "dummy"}},
        "get_client": {"get_client": get_client},
        "url": {},
    }
    url = url.replace("//", "//user:dummy@") if way == "url" else url
    assert ids_at(f"{url}/moved.fio", **options[way]) == ALL
    assert [bool(line["http_authorization"]) for line in logged(tmp_path, 0)[:2]] == [True] * 2
    seen = {line[name] for line in logged(tmp_path, 1) for name in line if name.startswith("http")}
    assert seen == {""}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("way", ["headers", "session", "login", "get_client"])
def test_another_host_gets_what_fsspec_would_send_it(way):
    headers = {"Authorization": "Bearer dummy", "X-Api-Key": "dummy"}

    async def get_client(**options):
        return aiohttp.ClientSession(headers=headers, cookies={"a": "b"}, **options)

    options = {
        "headers": {"headers": headers},
        "session": {"client_kwargs": {"headers": headers, "cookies": {"a": "b"}}},
        "login": {"client_kwargs": {"auth": aiohttp.BasicAuth("user", "dummy")}},
        "get_client": {"get_client": get_client},
    }[way]
    with scripted_server(lambda request: ranged(request, DATA)) as cdn:
        with scripted_server(lambda request: (302, {"Location": cdn.url}, b"")) as server:
            fsspec.filesystem("http", skip_instance_cache=True, **options).cat_file(server.url)
            with connected(server.url, **options) as reader:
                read(reader, *reader.entries([f"{server.url}/a"]))
    theirs, *ours = [[sent[name] for name in (*headers, "Cookie")] for _, sent in cdn.requests]
    assert any(theirs)
    assert ours == [theirs] * 2


def test_sources_may_share_a_connector(web, files):
    async def connect():
        return aiohttp.TCPConnector(force_close=True)

    connector = fsspec.asyn.sync(fsspec.asyn.get_loop(), connect)
    url = web.put(files / "rows.fio")
    for _ in range(2):
        assert ids_at(url, client_kwargs={"connector": connector}) == ALL


def test_a_target_that_serves_once_or_has_died_is_replaced():
    unused, healthy = set(), [True]

    def answer(request):
        if request.path == "/a":
            unused.add(target := f"/{'up' * healthy[0] or 'spare'}/{len(server.requests)}")
            return 302, {"Location": target}, b""
        if request.path.startswith("/up") and not healthy[0]:
            return 503, {}, b""
        if request.path not in unused:
            return 410, {}, b""
        unused.remove(request.path)
        return ranged(request, DATA)

    with scripted_server(answer) as server, connected(server.url) as reader:
        (file,) = reader.entries([f"{server.url}/a"])
        healthy[0] = False
        assert read(reader, file) == DATA[:100]


def test_a_circle_of_redirections_ends(nginx):
    (url,) = nginx("return 302 $uri;")
    with pytest.raises(fio.DataError, match="a.fio: it is redirected over 10 times"):
        fio.open(f"{url}/a.fio")


def test_a_server_that_compresses_json(nginx):
    (url,) = nginx("types { application/json json; } gzip on; gzip_types *; gzip_min_length 1;")
    assert ids_at(f"{url}/set") == ids_at(f"{url}/set", headers={"accept-encoding": "gzip"}) == ALL


@pytest.mark.parametrize("redirected", [False, True])
def test_a_signed_url_is_sent_byte_for_byte(nginx, tmp_path, redirected):
    shutil.copy(tmp_path / "root" / "rows.fio", tmp_path / "root" / "it's.fio")
    signed = "/it%27s.fio?name=UTF-8%27%27a%2Ab%2Fc%7e+d&Signature=x~y_%3D"
    urls = nginx(f'if ($request_uri != "{signed}") {{ return 403; }}', f'return 302 "@0{signed}";')
    assert ids_at(f"{urls[1]}/a.fio" if redirected else urls[0] + signed) == ALL


def test_a_url_is_escaped_where_it_must_be_unless_it_is_said_to_be_encoded():
    with scripted_server(lambda request: ranged(request, DATA)) as server:
        for options, path in [({}, "/x/../é 5%.a?b c#d"), ({"encoded": True}, "/x/../5%.a")]:
            with connected(server.url, **options) as reader:
                assert reader.size(server.url + path) == len(DATA)
    assert [path for path, _ in server.requests] == ["/%C3%A9%205%25.a?b%20c", "/x/../5%.a"]


@pytest.mark.parametrize("way", ["environment", "option", "session", "exempt", "distrusted"])
def test_a_proxy(nginx, tmp_path, monkeypatch, way):
    proxy, direct = nginx("", "")  # Asked for a whole URL, nginx serves its path.
    for name in ("http_proxy", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    if way in ("environment", "exempt", "distrusted"):
        monkeypatch.setenv("HTTP_PROXY", proxy)
    if way == "exempt":
        monkeypatch.setenv("NO_PROXY", object_storage.HOST)
    options = {
        "option": {"proxy": proxy},
        "session": {"client_kwargs": {"trust_env": False}, "proxy": proxy},
        "distrusted": {"client_kwargs": {"trust_env": False}},
    }
    assert ids_at(f"{direct}/rows.fio", **options.get(way, {})) == ALL
    assert bool(logged(tmp_path, 1)) == (way in ("exempt", "distrusted"))
    assert bool(logged(tmp_path, 0)) != bool(logged(tmp_path, 1))


@pytest.mark.parametrize(
    "site",
    [
        "",
        "autoindex on;",
        "index page.txt;",
        "try_files $uri /set/index.html;",
        "location = /set { return 200 'Hello'; }",
    ],
)
def test_a_page_for_the_folder_of_a_set(nginx, tmp_path, site):
    if "autoindex" not in site:
        for name in ("index.html", "page.txt"):
            (tmp_path / "root" / "set" / name).write_text("<html>Our data</html>" * 10)
    (url,) = nginx(site)
    for ending in ("set", "set/", "set/fastio-set.json", "set/fastio-set.json?a=b"):
        assert ids_at(f"{url}/{ending}") == ALL


@pytest.mark.parametrize("name", ["rows.fio", "set"])
@pytest.mark.parametrize("cached", [False, True])
def test_damage_in_transit_is_fetched_again(files, tmp_path, name, cached):
    """One reply in 20 is damaged, and so is the first of each kind, however small."""
    draw, seen = random.Random(0), set()

    def answer(request):
        if not (path := files / request.path[1:]).is_file():
            return 404, {}, b""
        status, headers, body = ranged(request, path.read_bytes())
        kind = request.path, len(body)
        if kind not in seen or draw.random() < 0.05:
            seen.add(kind)
            at = max(len(body) - 20, 0)  # In a file's ending, this is its digest.
            body = body[:at] + bytes([body[at] ^ 1]) + body[at + 1 :]
        return status, headers, body

    cache = {"disk_cache": tmp_path, "disk_cache_size": 1 << 22} if cached else {}
    with scripted_server(answer) as server, fio.open(f"{server.url}/{name}", **cache) as source:
        for options in ({}, {"read_ahead": 0}):
            with fio.Loader(source, 100, shuffle=True, **options) as loader:
                assert sorted(check_epoch(loader, ROWS)) == ALL
        assert [source[index]["id"] for index in ALL[::7]] == ALL[::7]


@pytest.mark.parametrize(
    "fault",
    [
        {"ETag": '"other"'},
        {"Content-Range": "bytes 0-99/5000"},
        {"Content-Range": "bytes 1-100/10040"},
        {"Content-Range": "nonsense"},
        {"Content-Length": 50, "Connection": "close"},
    ],
)
def test_one_wrong_head_is_neither_believed_nor_fatal(fault):
    def answer(request):
        status, headers, body = ranged(request, DATA, ETag='"a"')
        if len(server.requests) == 2:
            return status, headers | fault, bytes(100)
        return status, headers, body

    with scripted_server(answer) as server, connected(server.url) as reader:
        assert read(reader, reader.entries([f"{server.url}/a"])[0]) == DATA[:100]


@pytest.mark.parametrize(
    ("before", "after", "changed"),
    [
        ({"ETag": '"a"'}, {"ETag": '"b"'}, True),
        ({"ETag": 'W/"a"'}, {"ETag": 'W/"b"'}, True),
        ({"ETag": 'W/"a"'}, {"ETag": '"a"'}, False),
        ({"Last_Modified": "Monday"}, {"Last_Modified": "Tuesday"}, True),
        ({"ETag": "a", "Last_Modified": "Monday"}, {"ETag": "a", "Last_Modified": "Friday"}, False),
    ],
)
def test_what_counts_as_a_change(before, after, changed):
    with scripted_server(lambda request: ranged(request, DATA, **before)) as server:
        with connected(server.url) as reader:
            (file,) = reader.entries([f"{server.url}/a"])
            server.answer = lambda request: ranged(request, DATA, **after)
            error = pytest.raises(fio.DataError, match="/a has changed since it was opened")
            with error if changed else contextlib.nullcontext():
                assert read(reader, file) == DATA[:100]


@pytest.mark.parametrize("linked", [False, True])
def test_mirrors_may_have_tags_of_their_own_and_still_show_a_change(linked):
    state = {"mirror": 0, "version": 1}

    def mirror(number):
        def answer(request):
            if number != state["mirror"]:
                return 403, {}, b""
            return ranged(request, DATA, ETag=f"{number}-{state['version']}")

        return scripted_server(answer)

    def first_host(request):
        headers = {"Location": f"{mirrors[state['mirror']].url}/a", "ETag": random.random()}
        return 302, headers | ({"X-Linked-Etag": f'"{state["version"]}"'} if linked else {}), b""

    with mirror(0) as one, mirror(1) as two, scripted_server(first_host) as server:
        mirrors = one, two
        with connected(server.url) as reader:
            (file,) = reader.entries([f"{server.url}/a"])
            for state["mirror"] in (1, 0):
                assert read(reader, file) == DATA[:100]
            state["version"] = 2
            with pytest.raises(fio.DataError, match="has changed"):
                read(reader, file)


def test_each_refusal_has_its_own_cause(nginx, tmp_path):
    (tmp_path / "root" / "empty").touch()
    (url,) = nginx(
        "autoindex on; location /secret { return 403; } location /rows { max_ranges 0; }"
    )
    with connected(url) as reader:
        absent, folder, empty = reader.entries([f"{url}/{n}" for n in ("absent", "set", "empty")])
        assert (absent, folder, empty.size, read(reader, empty, 0, 0)) == (None, None, 0, b"")
        for name, cause in [("secret", "status 403"), ("rows.fio", "does not support range")]:
            with pytest.raises(RefusedError, match=f"{name}: .*{cause}"):
                reader.entries([f"{url}/{name}"])
        whole, secret = reader.read_whole([f"{url}/rows.fio", f"{url}/secret"])
    assert bytes(whole.data) == (tmp_path / "root" / "rows.fio").read_bytes()
    assert secret.refused


def test_a_table_of_photos_needs_no_ranges(nginx, tmp_path):
    (url,) = nginx("max_ranges 0;")
    (tmp_path / "root" / "a.png").write_bytes(encode(pixels := photo(20, 30), "PNG"))
    (tmp_path / "root" / "table.csv").write_text("image,label\na.png,3\n")
    with fio.open(f"{url}/table.csv") as source:
        assert (source[0]["image"] == pixels).all() and source[0]["label"] == 3


def test_params_cookies_and_timeouts_reach_aiohttp(monkeypatch):
    with scripted_server(lambda request: ranged(request, DATA)) as server:
        with connected(server.url, params={"a": "b"}, cookies={"c": "d"}) as reader:
            reader.size(f"{server.url}/x")
    assert [(path, headers["Cookie"]) for path, headers in server.requests] == [("/x?a=b", "c=d")]
    monkeypatch.setattr(client, "TIMEOUT_SECONDS", 1e6)
    hasty = {"client_kwargs": {"timeout": aiohttp.ClientTimeout(total=0.01)}}
    with socket.create_server((object_storage.HOST, 0)) as mute:
        url = "http://user:s3cret@{}:{}/a.fio?key=s3cret".format(*mute.getsockname())
        with pytest.raises(fio.DataError, match="did not answer in time") as caught:
            fio.open(url, storage_options=hasty)
    assert "s3cret" not in str(caught.value)


@needs_openssl
def test_the_settings_for_tls_hold_after_a_redirection(tmp_path):
    tls, certificate = self_signed(tmp_path)
    trust = ssl.create_default_context(cafile=certificate)

    async def get_client(**options):
        return aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=trust), **options)

    with scripted_server(lambda request: ranged(request, DATA), tls) as cdn:
        with scripted_server(lambda request: (302, {"Location": cdn.url}, b"")) as server:
            for options in ({"ssl": trust}, {"get_client": get_client}):
                with connected(server.url, **options) as reader:
                    assert reader.size(f"{server.url}/a") == len(DATA)


FORK = """
import json, os, signal, sys, threading, warnings, pyfastio as fio
warnings.simplefilter("ignore", DeprecationWarning)
os.environ["no_proxy"] = "*"  # Or urllib asks macOS for its proxies, which a forked child must not.
sources = [fio.open(sys.argv[1], storage_options=json.loads(sys.argv[2])) for _ in range(3)]
if not os.fork():
    signal.alarm(60)
    assert sources[0][1]["id"] == 1
    sources.pop().close()
    threading.Event.wait = lambda *arguments: print("waited")  # It is how fsspec awaits its loop.
    sys.exit()
print(os.wait()[1], [source[2]["id"] for source in sources])
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_exits_at_once_and_leaves_its_parent_connected(remote, files, capfd):
    with start_python(FORK, remote.put(files / "rows.fio"), json.dumps(remote.options)) as process:
        assert process.stdout.read() == "0 [2, 2, 2]\n"
    assert capfd.readouterr().err == ""
    asked = [head.split("Range: ")[1].split()[0] for head in remote.proxy.requests]
    assert asked.count(asked[-1]) == 3, "a request was lost, and made again"
