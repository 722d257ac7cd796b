"""Google Cloud Storage's JSON interface, with the credentials and the options of gcsfs."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode

from yarl import URL

from ...._base.urls import chain_of
from ...volume import Entry
from ..failures import BadReplyError
from ..filesystems import private_filesystem
from ..http_service import HttpService
from ..service import Page
from ..transport import Address, Transport
from ..waiting import in_thread


class Gcs(HttpService):
    lifetime = 180  # A token is renewed when it has less than 225 s left.

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        super().__init__(url, options)
        self._gcsfs = private_filesystem(chain_of(url)[0], options)

    async def transport(self) -> Transport:
        timeout = self._gcsfs.requests_timeout
        session = {**self._gcsfs.session_kwargs, "auto_decompress": False}
        return Transport(session, {"timeout": timeout} if timeout else {})

    async def _authorised(self, url: str, query: Mapping[str, str]) -> Address:
        if payer := self._gcsfs.requester_pays:
            query = {**query, "userProject": payer if payer is not True else self._gcsfs.project}
        if query:
            url += ("&" if "?" in url else "?") + urlencode(query, quote_via=quote)
        headers: dict[str, str] = {}
        await in_thread(self._gcsfs.credentials.apply, headers)  # It may have to renew a token.
        return Address(URL(url, encoded=True), headers)

    async def address(self, url: str) -> Address:
        if not self._gcsfs.split_path(url)[1] or url.endswith("/"):
            raise IsADirectoryError
        return await self._authorised(self._gcsfs.url(url), {})

    def version(self, headers: Mapping[str, str]) -> str:
        return headers.get("x-goog-generation", "")

    def reason(self, body: bytes) -> str:
        try:
            return str(json.loads(body)["error"]["message"])
        except (ValueError, LookupError, TypeError):
            return "" if b"<" in body else body[:300].decode(errors="replace")

    async def page(self, url: str, deep: bool, token: Any) -> Page:
        bucket, key, _ = self._gcsfs.split_path(url.rstrip("/"))
        query = {"prefix": key and f"{key}/"} | ({} if deep else {"delimiter": "/"})
        query |= {"pageToken": token} if token else {}
        address = await self._authorised(f"{self._gcsfs.base}b/{quote(bucket)}/o", query)
        try:
            found = json.loads(await self.document(address))
        except (json.JSONDecodeError, UnicodeDecodeError):
            raise BadReplyError("its listing is not JSON") from None
        files = [
            Entry(
                about["name"].removeprefix(query["prefix"]),
                int(about["size"]),
                str(about.get("generation", "")),
            )
            for about in found.get("items", ())
        ]
        return Page(files, found.get("nextPageToken"))
