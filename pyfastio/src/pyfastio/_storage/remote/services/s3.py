"""S3. botocore signs a request for each object, which then serves for all its ranges."""

import asyncio
import os
import re
import ssl
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any, NoReturn, TypeVar

import aiohttp
from aiobotocore.session import AioSession
from botocore.exceptions import ClientError, ParamValidationError, ProfileNotFound
from botocore.httpsession import get_cert_path
from botocore.loaders import create_loader
from yarl import URL

from ...._base.errors import DataError
from ...._base.urls import chain_of
from ...volume import Entry
from .. import versions
from ..failures import StatusError
from ..filesystems import configured, private_filesystem
from ..http_service import HttpService
from ..service import Fetched, Page, Room
from ..transport import Address, Transport
from ..waiting import in_thread

_T = TypeVar("_T")

_WRONG_REGION = 301, 307, 400
_shared_loader = cache(create_loader)


class _Signed(BaseException):
    """Carries a request out of botocore, past the handlers that would take it for a failure."""

    def __init__(self, address: Address) -> None:
        self.address = address


def _intercept(request: Any, **event: Any) -> NoReturn:
    headers = {name: os.fsdecode(value) for name, value in request.headers.items()}
    raise _Signed(Address(URL(request.url, encoded=True), headers))


def _new_session(options: Mapping[str, Any]) -> AioSession:
    """As s3fs would make it, but it shares botocore's models, which are slow to load and large."""
    session = AioSession(**options)
    loader = _shared_loader(session.get_config_variable("data_path"))
    session.register_component("data_loader", loader)
    return session


def _tls(verify: bool | str, config: Any) -> ssl.SSLContext:
    """What botocore would trust and present."""
    trusted = get_cert_path(verify or True)
    place = "capath" if os.path.isdir(trusted) else "cafile"
    context = ssl.create_default_context(**{place: trusted})
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13 sets it, and botocore does not.
    for_proxy = config.proxies_config or {}
    if bundle := for_proxy.get("proxy_ca_bundle"):
        context.load_verify_locations(bundle)
    if files := config.client_cert or for_proxy.get("proxy_client_cert"):
        context.load_cert_chain(*[files] if isinstance(files, str) else files)
    return context


class S3(HttpService):
    lifetime = 240  # S3 takes a signature for 15 minutes, and an Express session lasts for 5.

    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        super().__init__(url, options)
        settings = configured(protocol := chain_of(url)[0], options)
        # botocore's retries would multiply ours.
        config = {"retries": {"total_max_attempts": 1}, **(settings.get("config_kwargs") or {})}
        self._s3fs = private_filesystem(protocol, {**settings, "config_kwargs": config})
        self._clients: set[Any] = set()  # With `cache_regions` there is one for each region.
        self._located: set[str] = set()
        self._locating = asyncio.Lock()

    def _adopt(self, client: Any) -> None:
        if client not in self._clients:
            self._clients.add(client)
            client.meta.events.register_last("before-send.s3.GetObject", _intercept)

    async def transport(self) -> Transport:
        try:
            self._s3fs.session = self._s3fs.session or _new_session(self._s3fs.kwargs)
            self._adopt(client := await self._s3fs.set_session())
        except ProfileNotFound as error:
            raise DataError(str(error)) from None
        config, verify = client.meta.config, self._s3fs.client_kwargs.get("verify")
        if verify is None:
            bundle = self._s3fs.session.get_config_variable("ca_bundle")
            verify = bundle or os.environ.get("REQUESTS_CA_BUNDLE") or True
        plain = client.meta.endpoint_url.startswith("http:") and verify is True
        tls = plain or await in_thread(_tls, verify, config)
        connecting = {"ssl": tls, **(self._s3fs.config_kwargs.get("connector_args") or {})}
        connecting["ssl"] = connecting.pop("ssl_context", connecting["ssl"])
        connecting.pop("verify_ssl", None)
        if connecting.get("force_close"):
            connecting.pop("keepalive_timeout", None)
        silence = self._s3fs.config_kwargs.get("read_timeout")
        timeout = aiohttp.ClientTimeout(sock_connect=config.connect_timeout, sock_read=silence)
        connector = aiohttp.TCPConnector(**connecting)
        session = {"connector": connector, "connector_owner": True, "timeout": timeout}
        return Transport({**session, "auto_decompress": False}, {}, proxies=config.proxies)

    async def _call(self, method: str, bucket: str, **parameters: Any) -> Any:
        """One of botocore's operations, with all that the options add to it."""
        await self._connected()
        try:
            self._adopt(client := await self._s3fs.get_s3(bucket))
            operation = client.meta.method_to_api_mapping[method]
            taken = client.meta.service_model.operation_model(operation).input_shape.members
            options = {**self._s3fs.s3_additional_kwargs, **self._s3fs.req_kw}
            options = {name: value for name, value in options.items() if name in taken}
            return await getattr(client, method)(**options | parameters | {"Bucket": bucket})
        except ParamValidationError as error:
            raise ValueError(error) from None
        except ClientError as error:
            about, said = error.response["ResponseMetadata"], error.response.get("Error", {})
            reason = ": ".join(filter(None, map(said.get, ("Code", "Message"))))
            raise StatusError(about["HTTPStatusCode"], about["HTTPHeaders"], reason) from None

    async def address(self, url: str) -> Address:
        bucket, key, version = self._s3fs.split_path(url)
        if not key or key.endswith("/"):
            raise IsADirectoryError
        try:
            await self._call(
                "get_object", bucket, Key=key, **{"VersionId": version} if version else {}
            )
        except _Signed as signed:
            return signed.address
        raise RuntimeError("a handler of botocore's events answered in the server's place")

    def reason(self, body: bytes) -> str:
        return b": ".join(re.findall(rb"<(?:Code|Message)>([^<]*)<", body)).decode(errors="replace")

    async def _in_its_region(self, url: str, request: Callable[[], Awaitable[_T]]) -> _T:
        """botocore learns a bucket's region only from a request that it sends itself."""
        bucket, key, _ = self._s3fs.split_path(url)
        located = bucket in self._located
        try:
            return await request()
        except StatusError as error:
            if located or error.status not in _WRONG_REGION:
                raise
        async with self._locating:
            if bucket not in self._located:
                with suppress(StatusError):
                    await self._call("head_object", bucket, Key=key)
                self._located.add(bucket)
        return await request()

    async def look(self, url: str) -> Entry:
        return await self._in_its_region(url, partial(super().look, url))

    async def fetch(self, url: str, span: range | None, room: Room) -> Fetched:
        return await self._in_its_region(url, partial(super().fetch, url, span, room))

    async def page(self, url: str, deep: bool, token: Any) -> Page:
        bucket, key, _ = self._s3fs.split_path(url.rstrip("/"))
        asked = {"Prefix": key and f"{key}/"} | ({} if deep else {"Delimiter": "/"})
        found = await self._call(
            "list_objects_v2", bucket, **asked, **{"ContinuationToken": token} if token else {}
        )
        files = [
            Entry(
                about["Key"].removeprefix(asked["Prefix"]),
                about["Size"],
                versions.of_etag(about.get("ETag", "")),
            )
            for about in found.get("Contents", ())
        ]
        return Page(files, found["NextContinuationToken"] if found.get("IsTruncated") else None)

    async def close(self) -> None:
        await super().close()
        for client in self._clients:
            await client.close()
