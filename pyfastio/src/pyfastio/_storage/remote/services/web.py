"""Web servers, with the options of fsspec's HTTP file system."""

import asyncio
from collections.abc import Mapping
from functools import partial
from typing import Any

from yarl import URL

from ...._base.urls import chain_of
from ..filesystems import private_filesystem
from ..http_service import HttpService
from ..transport import Address, Transport, exact_url


class Web(HttpService):
    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        super().__init__(url, options)
        self._settings = private_filesystem(chain_of(url)[0], options)

    async def transport(self) -> Transport:
        make_session = partial(self._settings.get_client, loop=asyncio.get_running_loop())
        session = self._settings.client_kwargs
        if session.get("connector"):  # It stays open, as other sources may be using it.
            session = {"connector_owner": False, **session}
        return Transport(session, self._settings.kwargs, make_session)

    async def address(self, url: str) -> Address:
        return Address(URL(url, encoded=True) if self._settings.encoded else exact_url(url))
