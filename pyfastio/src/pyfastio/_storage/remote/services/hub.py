"""Datasets on the Hugging Face Hub. Its own client lists them, and ours reads their files."""

import asyncio
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, unquote

import huggingface_hub
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError, OfflineModeIsEnabled
from huggingface_hub.hf_api import RepoFile, RepoFolder
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined, unused-ignore]

from ...._base.errors import UsageError
from ...._base.urls import title_of
from ...volume import Entry
from ..failures import RefusedError, StatusError
from ..http_service import HttpService
from ..service import Fetched, Page, Room
from ..transport import Address, exact_url
from ..waiting import in_thread

_T = TypeVar("_T")

_URL = re.compile(
    r"(?i:hf)://datasets/(?P<name>[^/@?*]+/[^/@?*]+)"
    r"(?:@(?P<revision>refs/(?:convert|pr)/[^/]+|[^/]+))?(?:/(?P<path>.*))?",
    re.DOTALL,
)
_OPTIONS = "token", "endpoint"
_COMMITS = "_commits"  # Among the options, so that a worker process reads the same ones.
_PAGE = 1000  # entries, as in one reply of the Hub
_MISSES_BEFORE_LISTING = 8
_RESET = re.compile(r"r\s*=\s*0\s*;\s*t\s*=\s*([0-9]+)")  # in the RateLimit header
_SIGN_IN = "run `hf auth login`, set HF_TOKEN, or pass storage_options={'token': ...}"


class _Place(NamedTuple):
    name: str
    revision: str
    path: str

    @classmethod
    def of(cls, url: str) -> "_Place":
        if not (found := _URL.fullmatch(url)):
            raise UsageError(
                f"{title_of(url)} is not of the form hf://datasets/OWNER/NAME[@REVISION][/PATH]"
            )
        revision = unquote(found["revision"] or "main")
        if revision == "~parquet":  # So DuckDB and Polars call the Hub's own conversion.
            revision = "refs/convert/parquet"
        return cls(found["name"], revision, (found["path"] or "").strip("/"))

    @property
    def folder(self) -> "_Place":
        return self._replace(path=self.path.rpartition("/")[0])


async def _from_the_library(call: Callable[[], _T]) -> _T:
    try:
        return await in_thread(call)
    except HfHubHTTPError as error:
        raise StatusError(error.response.status_code, error.response.headers) from None
    except OfflineModeIsEnabled:
        raise RefusedError("HF_HUB_OFFLINE is set, which forbids asking the Hub") from None


def _explained(error: StatusError, place: _Place) -> Exception:
    """The Hub says in headers why it refuses, and for how long."""
    code, name = error.headers.get("x-error-code"), place.name
    if code == "GatedRepo":
        cure = f"ask for access on its page of the Hub, and then {_SIGN_IN}"
        return RefusedError(f"the dataset {name} is gated; {cure}")
    if code == "RevisionNotFound":
        return RefusedError(f"the dataset {name} has no revision {place.revision!r}")
    if error.headers.get("x-error-message", "").startswith("Invalid credentials"):
        return RefusedError(f"the Hub does not accept the token; {_SIGN_IN}")
    if code == "RepoNotFound" or error.status == 401:
        return RefusedError(f"the Hub has no dataset {name}, or it is private; if so, {_SIGN_IN}")
    if error.status == 429 and (reset := _RESET.search(error.headers.get("ratelimit", ""))):
        error.headers.setdefault("retry-after", reset[1])
    return error


def _version(file: RepoFile) -> str:
    return str(file.lfs.sha256 if file.lfs else file.blob_id)


class Hub(HttpService):
    """A revision stands for the commit that it named when it was first used."""

    def __init__(self, url: str, options: MutableMapping[str, Any]) -> None:
        super().__init__(url, options)
        _Place.of(url)
        if unknown := sorted(options.keys() - {*_OPTIONS, _COMMITS}):
            raise UsageError(f"hf:// takes the storage_options {_OPTIONS}, and not {unknown}")
        endpoint = options.get("endpoint") or os.environ.get("HF_ENDPOINT")
        self._api = huggingface_hub.HfApi(
            endpoint=endpoint and endpoint.rstrip("/"), token=options.get("token")
        )
        options["endpoint"] = self._api.endpoint
        self._commits: dict[tuple[str, str], str] = options.setdefault(_COMMITS, {})
        self._turn = asyncio.Lock()
        self._misses = Counter[_Place]()  # By folder.
        self._paths: dict[_Place, set[str]] = {}
        self._headers = build_hf_headers(token=options.get("token"), library_name="fastio")

    async def _commit(self, place: _Place) -> str:
        name, revision, _ = place
        async with self._turn:
            if (name, revision) not in self._commits:
                about = await _from_the_library(
                    lambda: self._api.dataset_info(name, revision=revision, expand=["sha"])
                )
                self._commits[name, revision] = about.sha or revision
        return self._commits[name, revision]

    def _tree(self, place: _Place, commit: str, deep: bool) -> Iterator[RepoFile | RepoFolder]:
        """It waits for the Hub. A folder that is missing is empty."""
        with suppress(EntryNotFoundError):
            yield from self._api.list_repo_tree(
                place.name, place.path, recursive=deep, revision=commit, repo_type="dataset"
            )

    async def _may_exist(self, place: _Place) -> bool:
        """Sources look for an index beside each file, which would use up the rate limit."""
        if self._misses[folder := place.folder] < _MISSES_BEFORE_LISTING:
            return True
        commit = await self._commit(place)
        async with self._turn:
            if folder not in self._paths:
                self._paths[folder] = await _from_the_library(
                    lambda: {item.path for item in self._tree(folder, commit, deep=False)}
                )
        return place.path in self._paths[folder]

    async def address(self, url: str) -> Address:
        commit = await self._commit(place := _Place.of(url))
        if not place.path or url.endswith("/"):
            raise IsADirectoryError
        if not await self._may_exist(place):
            raise FileNotFoundError
        path = quote(f"{place.name}/resolve/{commit}/{place.path}")
        return Address(exact_url(f"{self._api.endpoint}/datasets/{path}"), self._headers)

    @contextmanager
    def _asking(self, url: str) -> Iterator[_Place]:
        place = _Place.of(url)
        try:
            yield place
        except StatusError as error:
            self._misses[place.folder] += error.status == 404
            raise _explained(error, place) from None

    async def look(self, url: str) -> Entry:
        with self._asking(url):
            return await super().look(url)

    async def fetch(self, url: str, span: range | None, room: Room) -> Fetched:
        with self._asking(url):
            fetched = await super().fetch(url, span, room)
        # A commit's files never change, and a mirror may tag them in its own way.
        return fetched._replace(version="") if span else fetched

    async def page(self, url: str, deep: bool, token: Any) -> Page:
        with self._asking(url) as place:
            commit = await self._commit(place)
            # An attempt takes the listing for itself, so one that follows a failure starts anew.
            done, spare = token or (0, [])
            listing = spare.pop() if spare else islice(self._tree(place, commit, deep), done, None)
            items = await _from_the_library(lambda: list(islice(listing, _PAGE)))
        folder = place.path and f"{place.path}/"
        files = [
            Entry(item.path.removeprefix(folder), item.size, _version(item))
            for item in items
            if isinstance(item, RepoFile) and item.path.startswith(folder)
        ]
        return Page(files, (done + _PAGE, [listing]) if len(items) == _PAGE else None)
