"""Putting files at a URL through fsspec, with the patience and the retries that reading has."""

import asyncio
import concurrent.futures
import os
import posixpath
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from ..._base.errors import DataError, FastioError, UsageError
from ..._base.urls import WEB, chain_of, title_of
from . import client
from .failures import StatusError, explained
from .filesystems import configured, event_loop, filesystem_of
from .retries import Retries, Rules
from .waiting import in_thread, nudge, side_by_side

_T = TypeVar("_T")

# An upload counts as stalled if it tells of no progress in the time that these bytes may take.
_BETWEEN_SIGNS = 128 << 20
_REMOVALS_AT_ONCE = 16


def _as_refusal(error: Exception) -> Exception:
    """The libraries' errors, in terms that show whether another attempt may help."""
    if isinstance(error, NotImplementedError):
        return ValueError("its file system cannot be written to")
    if isinstance(response := getattr(error.__cause__, "response", None), dict):  # From botocore.
        about, said = response.get("ResponseMetadata", {}), response.get("Error", {})
        if said.get("Code") == "NoSuchBucket":
            return ValueError("there is no such bucket")
        if (status := about.get("HTTPStatusCode", 0)) > 400 and status != 404:
            return StatusError(status, about.get("HTTPHeaders", {}), str(error))
    if type(error) is OSError and str(error).startswith("Forbidden"):  # From gcsfs.
        return PermissionError(str(error))
    return error


def _for_writing(error: FastioError) -> FastioError:
    """Failures are worded for reading, and as the fault of some data."""
    return FastioError(str(error).replace("cannot read", "cannot write", 1))


def _with_few_retries(url: str, options: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
    """botocore's retries multiply ours. One is kept, as ours begin a large upload again."""
    if (protocol := chain_of(url)[0]) not in ("s3", "s3a"):
        return options
    settings = configured(protocol, options or {})
    config = {"retries": {"total_max_attempts": 2}, **(settings.get("config_kwargs") or {})}
    return {**settings, "config_kwargs": config}


class RemoteWriter:
    """A file or folder at a URL. Each `name` is a path from there, and "" is the URL itself."""

    def __init__(self, url: str, options: Mapping[str, Any] | None) -> None:
        if chain_of(url)[-1] in WEB:
            raise UsageError(f"cannot write {title_of(url)}: name its bucket, as in s3://bucket/a")
        self._url, self._options = url, options
        try:
            self._filesystem, path = filesystem_of(url, _with_few_retries(url, options))
        except FastioError:
            raise
        except Exception as error:  # Some connect as they are made.
            raise _for_writing(explained(url, error, 1)) from None
        self._path = path.rstrip("/")
        # fsspec's asynchronous file systems are object stores, where an upload appears whole.
        self._is_object_store = bool(self._filesystem.async_impl)
        self.attempts = client.ATTEMPTS

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._url, self._options)

    def _path_of(self, name: str) -> str:
        return f"{self._path}/{name}" if name else self._path

    async def _call(self, method: str, *given: Any, **options: Any) -> Any:
        """A blocking call cannot be cancelled, so a coroutine is used where there is one."""
        try:
            if self._is_object_store:
                return await getattr(self._filesystem, f"_{method}")(*given, **options)
            return await in_thread(lambda: getattr(self._filesystem, method)(*given, **options))
        except Exception as error:
            raise _as_refusal(error) from None

    async def _patiently(
        self, size: int, request: Callable[[asyncio.Timeout], Awaitable[_T]]
    ) -> _T:
        async def attempt() -> _T:
            self._filesystem.invalidate_cache()  # Other processes write here too.
            async with asyncio.timeout(client.patience(size)) as limit:
                return await request(limit)

        seconds = client.GIVE_UP_SECONDS + client.patience(size) - client.patience(0)
        rules = Rules(self.attempts, client.FIRST_BACKOFF_SECONDS, seconds)
        return await Retries(1).run(self._url, attempt, rules)

    def _wait(self, work: Awaitable[_T]) -> _T:
        async def once_cancellable() -> _T:
            """Were Ctrl-C to come as the work is handed over, nothing would ever stop it."""
            await asyncio.wrap_future(cancellable)
            return await work

        cancellable: concurrent.futures.Future[None] = concurrent.futures.Future()
        future = asyncio.run_coroutine_threadsafe(once_cancellable(), event_loop())
        try:
            cancellable.set_result(None)
            while not future.done():  # On Windows, an endless wait ignores Ctrl-C.
                if not concurrent.futures.wait([future], 0.5).done:
                    nudge(event_loop())
            return future.result()
        except DataError as error:
            raise _for_writing(error) from None
        finally:
            future.cancel()

    async def _if_present(self, method: str, name: str, size: int = 0, **options: Any) -> Any:
        async def request(_: object) -> Any:
            with suppress(FileNotFoundError):
                return await self._call(method, self._path_of(name), **options)

        return await self._patiently(size, request)

    def kind(self) -> str | None:
        """What the URL names: "file", "directory" or, if nothing, None."""
        about = self._wait(self._if_present("info", ""))
        return about and str(about["type"])

    def size(self, name: str) -> int | None:
        """A file's length, or None if it is missing."""
        about = self._wait(self._if_present("info", name))
        return about and int(about["size"])

    def sizes(self, folder: str = "") -> dict[str, int]:
        """All that lies directly in a folder, by name."""
        found = self._wait(self._if_present("ls", folder, _BETWEEN_SIGNS // 8, detail=True)) or ()
        own = self._path_of(folder).strip("/")
        paths = {about["name"].strip("/"): about.get("size") or 0 for about in found}
        return {posixpath.basename(path): size for path, size in paths.items() if path != own}

    def read(self, name: str, **span: int) -> bytes | None:
        """A small file, or the part from `start` to `end`. None if it is missing."""
        data: bytes | None = self._wait(self._if_present("cat_file", name, **span))
        return data

    async def _make_folder_for(self, path: str) -> None:
        if not self._is_object_store:
            await self._call("makedirs", posixpath.dirname(path), exist_ok=True)

    def write(self, name: str, data: bytes) -> None:
        """A small file, which a kill may leave cut short."""

        async def request(_: object) -> None:
            await self._make_folder_for(self._path_of(name))
            await self._call("pipe_file", self._path_of(name), data)

        self._wait(self._patiently(len(data), request))

    def upload(self, local: str, name: str) -> None:
        """Copy a file of this machine. It appears whole, in the place of any other."""
        from fsspec.callbacks import Callback

        size, path = os.path.getsize(local), self._path_of(name)
        partial = f".{os.urandom(4).hex()}.partial"

        async def at_once(limit: asyncio.Timeout) -> None:
            def allow_more(*_: object, **__: object) -> None:
                with suppress(RuntimeError):  # The attempt has ended.
                    limit.reschedule(loop.time() + client.patience(min(size, _BETWEEN_SIGNS)))

            loop = asyncio.get_running_loop()
            allow_more()
            await self._call("put_file", local, path, callback=Callback(hooks={"": allow_more}))

        async def by_renaming(_: object) -> None:
            await self._make_folder_for(path)
            await self._call("put_file", local, path + partial)
            if (arrived := (await self._call("info", path + partial))["size"]) != size:
                raise OSError(f"only {arrived} of {size} bytes arrived")
            await self._call("mv", path + partial, path)

        self._wait(self._patiently(size, at_once if self._is_object_store else by_renaming))

    def try_out(self) -> None:
        """Fail now, if a file could not be written at the URL."""
        trial = RemoteWriter(self._url, self._options)
        trial._path += f".{os.urandom(4).hex()}.partial"
        trial.write("", b"")
        with suppress(FastioError):  # There may be no right to delete.
            trial.remove([""])

    def remove(self, names: Sequence[str]) -> None:
        width = _REMOVALS_AT_ONCE if self._is_object_store else 1
        self._wait(side_by_side(lambda name: self._if_present("rm_file", name), names, width))

    def remove_folder(self, name: str) -> None:
        """It must be empty. In an object store it has then gone already."""
        if not self._is_object_store:
            self._wait(self._if_present("rmdir", name))
