"""The Hugging Face Hub on loopback, as far as its documented API serves datasets.

A second server is its CDN, whose links are signed and can expire. No other host is involved.
"""

import hashlib
import json
import re
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, unquote, urlsplit

_API = re.compile(r"/api/datasets/([^/]+/[^/]+)(?:/(revision|tree)/([^/]+)(?:/(.+))?)?")
_RESOLVE = re.compile(r"/(?:api/resolve-cache/)?datasets/([^/]+/[^/]+)/(?:resolve/)?([^/]+)/(.+)")


def _refusal(status, code, message=""):
    return status, {"X-Error-Code": code, "X-Error-Message": message}, b"{}"


def _json(value, headers=None):
    return 200, {"Content-Type": "application/json", **(headers or {})}, json.dumps(value).encode()


def _blob_id(data):
    return hashlib.sha1(b"blob %d\0%s" % (len(data), data)).hexdigest()


def _in_lfs(path):
    return not path.endswith((".md", ".json", ".csv"))


def _ranged(request, data, headers):
    if not (wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", ""))):
        return 200, headers, data
    start, end = int(wanted[1]), min(int(wanted[2] or len(data)) + 1, len(data))
    if start >= len(data):
        return 416, {"Content-Range": f"bytes */{len(data)}"}, b""
    span = {"Content-Range": f"bytes {start}-{end - 1}/{len(data)}"}
    return 206, headers | span, data[start:end]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        status, headers, body = self.server.answer(self)
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


class ImitationHub(ExitStack):
    """`requests` and `cdn_requests` list each one's path and Authorization header."""

    TOKEN = "hf_dummy"

    def __init__(self):
        super().__init__()
        self.requests, self.cdn_requests = [], []
        self.page_size, self.signature = 3, "a%2Fb"
        self.fault = lambda path: None  # It may give a reply in the place of the right one.
        self._commits, self._revisions, self._access, self._objects = {}, {}, {}, {}
        self.endpoint = self._serve(self._answer)
        # The Hub's client tells a CDN by the name of its host.
        self._cdn = self._serve(self._answer_as_cdn).replace("127.0.0.1", "localhost")

    def _serve(self, answer):
        server = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Handler))
        server.answer, server.handle_error = answer, lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_address[1]}"

    def push(self, name, files, revision="main", access="public"):
        """Make a commit that has just these files. `access` may be "private" or "gated"."""
        commit = hashlib.sha1(repr((name, len(self._commits))).encode()).hexdigest()
        self._commits[commit], self._access[name] = dict(files), access
        self._revisions[name, revision] = self._revisions[name, commit] = commit
        self._objects |= {hashlib.sha256(data).hexdigest(): data for data in files.values()}
        return commit

    def _answer(self, request):
        url, given = urlsplit(request.path), request.headers.get("Authorization")
        self.requests.append((url.path, given))
        if reply := self.fault(url.path):
            return reply
        if given not in (None, f"Bearer {self.TOKEN}"):
            return 401, {"X-Error-Message": "Invalid credentials in Authorization header"}, b""
        if api := _API.fullmatch(url.path):
            name, what, revision, path = api.groups()
        elif file := _RESOLVE.fullmatch(url.path):
            (name, revision, path), what = file.groups(), "resolve"
        else:
            return 404, {}, b""
        if name not in self._access or (self._access[name] == "private" and not given):
            return _refusal(404 if given else 401, "RepoNotFound")
        if what == "resolve" and self._access[name] == "gated" and not given:
            return _refusal(401, "GatedRepo", "Access to this dataset is restricted.")
        if not (commit := self._revisions.get((name, unquote(revision or "main")))):
            return _refusal(404, "RevisionNotFound")
        if what == "resolve":
            return self._resolve(request, name, commit, unquote(path))
        if what == "tree":
            return self._tree(url, self._commits[commit], unquote(path or ""))
        return _json({"_id": "0", "id": name, "sha": commit})

    def _resolve(self, request, name, commit, path):
        if (data := self._commits[commit].get(path)) is None:
            return _refusal(404, "EntryNotFound")
        oid = hashlib.sha256(data).hexdigest() if _in_lfs(path) else _blob_id(data)
        headers = {"X-Repo-Commit": commit, "X-Linked-Etag": f'"{oid}"'}
        if _in_lfs(path):
            location = f"{self._cdn}/{oid}?Signature={self.signature}"
            return 302, headers | {"X-Linked-Size": len(data), "Location": location}, b""
        if "resolve-cache" in request.path:
            return _ranged(request, data, {"X-Repo-Commit": commit, "ETag": f'"{oid}"'})
        location = f"/api/resolve-cache/datasets/{name}/{commit}/{quote(path)}"
        return 307, headers | {"Location": location}, b""

    def _tree(self, url, files, folder):
        query, entries = parse_qs(url.query), {}
        deep, prefix = query.get("recursive", [""])[0].lower() == "true", folder and f"{folder}/"
        for path, data in sorted(files.items()):
            if not path.startswith(prefix):
                continue
            names = path.removeprefix(prefix).split("/")
            for depth in range(1, len(names) if deep else min(len(names), 2)):
                entries[prefix + "/".join(names[:depth])] = {"type": "directory", "oid": "0" * 40}
            if deep or len(names) == 1:
                entries[path] = {"type": "file", "oid": _blob_id(data), "size": len(data)}
                if _in_lfs(path):
                    oid = hashlib.sha256(data).hexdigest()
                    entries[path]["lfs"] = {"oid": oid, "size": len(data), "pointerSize": 130}
        if not entries:
            return _refusal(404, "EntryNotFound")
        end = (start := int(query.get("cursor", [0])[0])) + self.page_size
        link = f'<{self.endpoint}{url.path}?recursive={deep}&cursor={end}>; rel="next"'
        listed = [{"path": path, **entry} for path, entry in entries.items()]
        return _json(listed[start:end], {"Link": link} if end < len(listed) else {})

    def _answer_as_cdn(self, request):
        url = urlsplit(request.path)
        self.cdn_requests.append((url.path, request.headers.get("Authorization")))
        if url.query != f"Signature={self.signature}":
            return 403, {}, b""
        return _ranged(request, self._objects[url.path[1:]], {"ETag": f'"cdn-{url.path[1:9]}"'})
