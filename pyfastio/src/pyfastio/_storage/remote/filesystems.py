"""fsspec's file systems, set up with the user's `storage_options`."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

from ..._base.errors import UsageError
from ..._base.extras import missing_extra
from ..._base.urls import chain_of
from ..._system.platform import call_in_forked_children

_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs", "hf": "hf"}
_OURS = "http", "https", *_EXTRAS


@contextmanager
def naming_the_extra(protocol: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        if protocol not in _OURS and error.name != "fsspec":
            raise UsageError(f"cannot read {protocol}:// URLs: {error}") from None
        raise missing_extra(f"{protocol}://", _EXTRAS.get(protocol, "remote"), error) from None


def filesystem_class(protocol: str) -> Any:
    with naming_the_extra(protocol):
        import fsspec

        try:
            kind = fsspec.get_filesystem_class(protocol)
        except ValueError:
            raise UsageError(f"cannot read {protocol}:// URLs: fsspec knows of none") from None
        # Beside boto3, pip may go back to s3fs 0.4.2, the last that does not pin botocore.
        if kind.__module__ == "s3fs.core" and not kind.async_impl:
            raise ImportError("the s3fs that is installed is too old")
    return kind


def filesystem_of(url: str, options: Mapping[str, Any] | None) -> tuple[Any, str]:
    """The file system of a URL, which may be a chained one, and the URL's path in it."""
    for protocol in chain_of(url):
        filesystem_class(protocol)
    import fsspec

    filesystem, path = fsspec.core.url_to_fs(url, **options or {})
    return filesystem, path


@cache
def _renew_the_loop_at_forks() -> None:
    """Older releases of fsspec leave a child with the loop whose thread stayed in the parent."""
    import fsspec.asyn

    call_in_forked_children(fsspec.asyn.reset_lock)


def event_loop() -> asyncio.AbstractEventLoop:
    """fsspec's, since a session or a connector among the user's options belongs to that."""
    import fsspec.asyn

    _renew_the_loop_at_forks()
    loop: asyncio.AbstractEventLoop = fsspec.asyn.get_loop()
    return loop


def private_filesystem(protocol: str, options: Mapping[str, Any]) -> Any:
    """One that is ours alone, and that we close: its own finalizer would stall a forked child."""
    ours = {"skip_instance_cache": True, "asynchronous": True, "loop": event_loop()}
    return filesystem_class(protocol)(**{**configured(protocol, options), **ours})


def configured(protocol: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options, over those in fsspec's configuration."""
    import fsspec

    return {**fsspec.config.conf.get(protocol, {}), **options}
