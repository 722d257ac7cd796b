"""S3 on SeaweedFS, and on scripted servers the habits of S3 and GCS that it does not have."""

import asyncio
import base64
import contextlib
import json
import re
import threading
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

import pyfastio as fio
from pyfastio._storage.remote import client
from pyfastio._storage.volume import Request
from scripted import ranged, scripted_server
from stored import Rows, check_epoch, needs_openssl, object_storage, self_signed

fsspec = pytest.importorskip("fsspec")

DATA = bytes(range(251)) * 40
NAMES = ["plain", "a b+c%20&é'*.x", "q?r#s", "empty", "sub/deep/x"]


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(client, "FIRST_BACKOFF_SECONDS", 0.002)


def connected(url, options):
    return contextlib.closing(client.Client(url, options))


def s3_at(server, **more):
    pytest.importorskip("s3fs")
    return {**object_storage.s3_options(0), "endpoint_url": server.url, **more}


def test_listings_looks_and_reads_agree(s3):
    contents = {name: b"" if name == "empty" else name.encode() * 9 for name in NAMES}
    for name, data in contents.items():
        s3.upload(name, data)
    urls = list(map(s3.url_of, NAMES))
    with connected(s3.url, s3.options) as reader:
        files = reader.entries(urls)
        assert sorted(reader.listing(s3.url, deep=True)) == sorted(files)
        assert sorted(reader.listing(s3.url + "/")) == sorted(files[:-1])
        assert (
            reader.entries([s3.url, s3.url_of("sub"), s3.url_of("sub/"), "s3://data"]) == [None] * 4
        )
        ranges = reader.read([Request(file, 0, file.size) for file in files])
        wholes = reader.read_whole(urls)
    assert list(map(bytes, ranges)) == [bytes(whole.data) for whole in wholes]
    assert list(map(bytes, ranges)) == list(contents.values())
    assert [whole.version for whole in wholes] == [file.version for file in files]
    assert all(file.version for file in files)


def test_an_upload_in_parts_has_one_version(s3, s3_port):
    with object_storage.s3_filesystem(s3_port).open(s3.url_of("a"), "wb", 5 << 20) as file:
        for _ in range(2):
            file.write(bytes(5 << 20))
    with connected(s3.url, s3.options) as reader:
        assert reader.listing(s3.url) == reader.entries([s3.url_of("a")])


@pytest.mark.parametrize("replacement", [DATA[::-1], DATA + b"x", DATA[:10], b""], ids=len)
def test_a_replaced_object_is_noticed_without_checksums(s3, replacement):
    s3.upload("a", DATA)
    with connected(s3.url, s3.options) as reader:
        (file,) = reader.listing(s3.url)
        into = bytearray(100)
        reader.read([Request(file, 100, 200)], [into])
        assert into == DATA[100:200]
        s3.upload("a", replacement)
        with pytest.raises(fio.DataError, match="/a has changed since it was opened"):
            reader.read([Request(file, 100, 200)])


def test_an_object_is_signed_once_and_again_when_that_is_refused():
    signed, valid = [], [1]

    def answer(request):
        if int(request.headers.get("X-Number", 0)) < valid[0]:
            return 400, {}, b"<Error><Code>ExpiredToken</Code></Error>"
        return ranged(request, DATA)

    def number(request, **event):
        signed.append(request)
        request.headers["X-Number"] = str(len(signed))

    session = pytest.importorskip("aiobotocore.session").AioSession()
    session.register("before-sign.s3.GetObject", number)
    with scripted_server(answer) as server:
        with connected("s3://b", s3_at(server, session=session)) as reader:
            (file,) = reader.entries(["s3://b/a"])
            for valid[0] in (1, 2):
                found = reader.read([Request(file, start, start + 1) for start in range(50)])
                assert (b"".join(found), len(signed)) == (DATA[:50], valid[0])
            valid[0] = 100
            with pytest.raises(fio.DataError, match=r"status 400 \(ExpiredToken\)"):
                reader.read([Request(file, 0, 1)])


def test_the_options_of_s3fs_reach_the_server():
    key = {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": "k" * 32}
    more = {"requester_pays": True, "version_aware": True, "token": "dummy-token"}
    with scripted_server(lambda request: ranged(request, DATA, Content_Encoding="gzip")) as server:
        for options in ({**more, "s3_additional_kwargs": key}, {"anon": True}):
            with connected("s3://b", s3_at(server, **options)) as reader:
                assert bytes(reader.read_whole(["s3://b/a?versionId=7"])[0].data) == DATA
    (path, headers), (_, anonymous) = server.requests
    assert path == "/b/a?versionId=7"
    assert headers["x-amz-request-payer"] == "requester"
    assert headers["x-amz-security-token"] == "dummy-token"
    assert base64.b64decode(headers["x-amz-server-side-encryption-customer-key"]) == b"k" * 32
    assert "Authorization" not in anonymous


def test_closing_hangs_up():
    ended = threading.Event()

    def answer(request):
        request.finish = ended.set  # The handler calls it once its connection has ended.
        return ranged(request, DATA)

    with scripted_server(answer) as server, connected("s3://b", s3_at(server)) as reader:
        reader.size("s3://b/a")
        reader.close()
        assert ended.wait(10)


def test_each_source_has_its_own_profile(tmp_path, monkeypatch):
    profile = "[{0}]\naws_access_key_id = {0}\naws_secret_access_key = dummy\n"
    (tmp_path / "keys").write_text(profile.format("one") + profile.format("two"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    with scripted_server(lambda request: ranged(request, DATA)) as server:
        for name in ("one", "two"):
            with connected("s3://b", s3_at(server, key=None, secret=None, profile=name)) as reader:
                reader.size("s3://b/a")
            assert f"Credential={name}/" in server.requests[-1][1]["Authorization"]


def test_a_missing_profile_is_not_tried_again():
    with scripted_server(None) as server:
        with pytest.raises(fio.DataError, match=r"a.fio: The config profile \(no-such\)"):
            fio.open("s3://b/a.fio", storage_options=s3_at(server, profile="no-such"))


def test_the_proxies_of_s3fs():
    with scripted_server(None) as server, scripted_server(lambda r: ranged(r, DATA)) as proxy:
        options = s3_at(server, config_kwargs={"proxies": {"http": proxy.url}})
        with connected("s3://b", options) as reader:
            assert reader.size("s3://b/a") == len(DATA)
    assert [path for path, _ in proxy.requests] == [f"{server.url}/b/a"]


@needs_openssl
@pytest.mark.parametrize("way", ["verify", "no check", "AWS_CA_BUNDLE", "none"])
def test_the_certificates_that_s3fs_trusts(tmp_path, monkeypatch, way):
    tls, certificate = self_signed(tmp_path)
    verify = {"verify": str(certificate), "no check": False}.get(way)
    if way == "AWS_CA_BUNDLE":
        monkeypatch.setenv(way, str(certificate))
    with scripted_server(lambda request: ranged(request, DATA), tls) as server:
        options = s3_at(server, client_kwargs={"region_name": "us-east-1", "verify": verify})
        refused = pytest.raises(fio.DataError, match="certificate")
        with connected("s3://b", options) as reader:
            with refused if way == "none" else contextlib.nullcontext():
                assert reader.size("s3://b/a") == len(DATA)


def test_an_express_bucket_is_signed_with_its_session():
    def answer(request):
        if request.path.endswith("?session"):
            keys = {"SessionToken": "t", "SecretAccessKey": "s", "AccessKeyId": "express"}
            keys["Expiration"] = "2999-01-01T00:00:00Z"
            inner = "".join(f"<{name}>{value}</{name}>" for name, value in keys.items())
            return 200, {}, f"<Result><Credentials>{inner}</Credentials></Result>".encode()
        return ranged(request, DATA)

    with scripted_server(answer) as server, connected("s3://b", s3_at(server)) as reader:
        assert reader.size("s3://data--use1-az4--x-s3/a") == len(DATA)
    _, headers = server.requests[-1]
    assert re.search(r"Credential=express/\d+/us-east-1/s3express/", headers["Authorization"])
    assert headers["x-amz-s3session-token"] == "t"


def test_a_request_names_the_host_of_its_region():
    """It is signed, and never sent."""
    pytest.importorskip("s3fs")
    from pyfastio._storage.remote.services.s3 import S3

    options = {"key": "dummy", "secret": "dummy", "client_kwargs": {"region_name": "eu-west-2"}}
    service = S3("s3://data", options)

    async def sign():
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(service.close)
            return await service.address("s3://data/a")

    address = asyncio.run_coroutine_threadsafe(sign(), fsspec.asyn.get_loop()).result()
    assert str(address.url) == "https://data.s3.eu-west-2.amazonaws.com/a"


@pytest.mark.parametrize("status", [301, 400])
def test_a_bucket_in_another_region_is_found(status):
    def answer(request):
        if "/eu-west-2/" in request.headers["Authorization"]:
            return ranged(request, DATA)
        return status, {"x-amz-bucket-region": "eu-west-2"}, b""

    with scripted_server(answer) as server, connected("s3://b", s3_at(server)) as reader:
        files = reader.entries([f"s3://b/{number}" for number in range(5)])
    assert [file.size for file in files] == [len(DATA)] * 5


@pytest.mark.parametrize("status", [200, 403, 404, 500])
def test_a_listing_that_fails_midway_is_not_a_short_one(status):
    def answer(request):
        later = "continuation-token" in request.path
        if later and status != 200:
            return status, {}, b"<Error><Code>Failed</Code></Error>"
        more = "<IsTruncated>true</IsTruncated><NextContinuationToken>1</NextContinuationToken>"
        item = f"<Contents><Key>f/{later}</Key><Size>1</Size></Contents>"
        marker = "<Contents><Key>f/</Key><Size>0</Size></Contents>"
        return 200, {}, f"<Result>{item}{'' if later else marker + more}</Result>".encode()

    with scripted_server(answer) as server, connected("s3://b", s3_at(server)) as reader:
        with pytest.raises(fio.DataError) if status != 200 else contextlib.nullcontext():
            paths = [file.path for file in reader.listing("s3://b/f", deep=True)]
            assert paths == ["s3://b/f/False", "s3://b/f/True"]


def test_a_wrong_key_is_not_taken_for_a_missing_object(s3):
    s3.upload("a", DATA)
    with connected(s3.url, {**s3.options, "secret": "wrong"}) as reader:
        with pytest.raises(fio.DataError, match=r"status 403 \(SignatureDoesNotMatch"):
            reader.entries([s3.url_of("a")])


def test_an_s3fs_that_is_too_old_is_named(monkeypatch):
    old = type("S3FileSystem", (fsspec.AbstractFileSystem,), {"__module__": "s3fs.core"})
    monkeypatch.setattr(fsspec, "get_filesystem_class", lambda protocol: old)
    with pytest.raises(fio.UsageError, match="extra 's3'.*s3fs .* too old"):
        fio.open("s3://data/a.fio")


class Bucket:
    """Google Cloud Storage's JSON interface, with one object on each page of a listing."""

    def __init__(self, objects, listable=True):
        self.objects, self.listable, self.generation = objects, listable, 7

    def __call__(self, request):
        url = urlsplit(request.path)
        name, query = unquote(url.path.partition("/o/")[2]), parse_qs(url.query)
        if name in self.objects:
            return ranged(request, self.objects[name], x_goog_generation=self.generation, ETag="x")
        if not self.listable:
            return 403, {}, b'{"error": {"code": 403, "message": "No storage.objects.list"}}'
        if name:
            return 404, {}, b""
        names = [name for name in self.objects if name.startswith(query["prefix"][0])]
        at = int(query.get("pageToken", [0])[0])
        about = {"name": names[at], "size": str(len(self.objects[names[at]]))}
        page = {"items": [about | {"generation": str(self.generation)}]}
        more = {"nextPageToken": str(at + 1)} if names[at + 1 :] else {}
        return 200, {}, json.dumps(page | more).encode()


def test_a_gcs_bucket_that_may_not_be_listed(gcs_at, tmp_path):
    fio.pack(rows := Rows(30), tmp_path / "set", shard_size=10)
    objects = {f"set/{path.name}": path.read_bytes() for path in (tmp_path / "set").iterdir()}
    with scripted_server(Bucket(objects, listable=False)) as server:
        with fio.open("gs://data/set", storage_options=gcs_at(server.url)) as source:
            assert check_epoch(fio.Loader(source, 10), rows) == list(range(30))
        assert sum("prefix=" in path for path, _ in server.requests) == 1
        with pytest.raises(fio.DataError, match=r"a.fio: HTTP status 403 \(No storage.objects"):
            fio.open("gs://data/a.fio", storage_options=gcs_at(server.url))


def test_gcs_generations_tokens_and_payers(gcs_at):
    bucket = Bucket({f"f/{name}": DATA for name in NAMES})
    with scripted_server(bucket) as server:
        options = gcs_at(server.url) | {"requester_pays": "payer"}
        options["token"] = pytest.importorskip("google.oauth2.credentials").Credentials("dummy")
        with connected("gs://data", options) as reader:
            files = reader.listing("gs://data/f", deep=True)
            assert files == reader.entries([f"gs://data/f/{name}" for name in NAMES])
            assert bytes(reader.read([Request(files[1], 5, 9)])[0]) == DATA[5:9]
            bucket.generation += 1
            with pytest.raises(fio.DataError, match="has changed"):
                reader.read([Request(files[1], 5, 9)])
    for path, headers in server.requests:
        assert ("userProject=payer" in path, headers["Authorization"]) == (True, "Bearer dummy")
