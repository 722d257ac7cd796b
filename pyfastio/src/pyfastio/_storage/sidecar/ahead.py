"""Building sidecars ahead of time, here or on an executor, and writing them out for upload."""

import os
import pickle
import random
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import unquote

from ..._base.errors import DataError, FastioError, escaped
from ..._base.urls import is_url, title_of
from . import places
from .cache import Indexing
from .container import InMemory
from .data_files import DataFile, data_file
from .opening import Opening
from .progress import Advance, Share, progress
from .shelf import Found
from .side_by_side import side_by_side

_AT_ONCE = 8  # At URLs.


class Outcome(NamedTuple):
    path: str  # Where the sidecar lies. It is empty for a damaged file.
    damage: str = ""


def _data(task: Indexing) -> DataFile:
    return data_file(task.volume, task.file, task.sidecar.ends_only)


def _run(task: Indexing, lenient: bool, advance: Advance = lambda count: None) -> Found:
    opening = Opening(task.sidecar, task.volume, [task.file], lenient=lenient)
    opening.learn(task.build, lambda total: nullcontext(lambda size: advance))
    return opening.found[task.file.path]


def _run_elsewhere(pickled: bytes, lenient: bool) -> bytes:
    """The task comes as bytes so that its volume is always a copy, which can be closed."""
    task: Indexing = pickle.loads(pickled)
    try:
        return task.sidecar.as_bytes(title_of(task.file.path), _run(task, lenient))
    finally:
        task.volume.close()


def _parts(path: str) -> list[str]:
    if not is_url(path):
        return path.split(os.sep)
    parts = title_of(path).split("/")
    return list(map(unquote, parts)) if path.lower().startswith("http") else parts


def places_in(dest: str, paths: Sequence[str]) -> dict[str, str]:
    """Where each file would lie, if `dest` were the deepest folder that holds them all."""
    parts = {path: _parts(path) for path in paths}
    depth = len(os.path.commonprefix([each[:-1] for each in parts.values()]))
    for path, each in parts.items():
        if any(part == ".." or os.path.basename(part) != part for part in each[depth:]):
            raise DataError(f"{title_of(path)} can have no place in {dest}, because of its name")
    return {path: os.path.join(dest, *each[depth:]) for path, each in parts.items()}


class Ahead:
    """Runs tasks. Each data file's sidecars are also written beside its path in `copies`."""

    def __init__(
        self, executor: Executor | None, copies: dict[str, str], lenient: bool, shown: bool | None
    ) -> None:
        self._executor, self._copies, self._lenient, self._shown = executor, copies, lenient, shown

    def run(self, tasks: Sequence[Indexing]) -> list[Outcome]:
        # Processes that are given the same tasks then share them, rather than wait for each other.
        order = random.Random().sample(range(len(tasks)), len(tasks))
        shuffled = [tasks[number] for number in order]
        with progress(sum(task.file.size for task in tasks), self._shown) as share:
            if self._executor is not None:
                done = dict(self._on(self._executor, tasks, share))
            else:
                here = side_by_side(tasks[0].volume, partial(self._here, share), shuffled, _AT_ONCE)
                done = dict(zip(order, here, strict=True))
        return [done[number] for number in range(len(tasks))]

    def _here(self, share: Share, task: Indexing) -> Outcome:
        found = _run(task, self._lenient, advance := share(task.file.size))
        advance(task.file.size)
        return self._kept(task, found)

    def _on(
        self, executor: Executor, tasks: Sequence[Indexing], share: Share
    ) -> Iterator[tuple[int, Outcome]]:
        pending: dict[Future[bytes], int] = {}
        try:
            for number, task in enumerate(tasks):
                if (found := task.sidecar.load(_data(task))) and not found.damage:
                    share(task.file.size)(task.file.size)
                    yield number, self._kept(task, found)
                else:
                    future = executor.submit(_run_elsewhere, pickle.dumps(task), self._lenient)
                    pending[future] = number
            while pending:  # On Windows, a wait without a timeout ignores Ctrl-C.
                for future in wait(pending, 0.5, FIRST_COMPLETED).done:
                    task = tasks[number := pending.pop(future)]
                    share(task.file.size)(task.file.size)
                    yield number, self._received(task, future.result())
        finally:
            for future in pending:
                future.cancel()

    def _received(self, task: Indexing, sidecar: bytes) -> Outcome:
        data = _data(task)
        if not (found := task.sidecar.read(InMemory(sidecar), data.title, data.has_contents)):
            raise DataError(f"cannot index {data.title}: a worker saw another file under that name")
        # The worker may have kept it on a disk that this machine does not see.
        task.sidecar.save(data, found := found._replace(about=data.about()))
        return self._kept(task, found)

    def _kept(self, task: Indexing, found: Found) -> Outcome:
        sidecar, data = task.sidecar, _data(task)
        path = sidecar.slot_of(data) or sidecar.save(data, found)
        if found.damage:
            return Outcome("", found.damage)
        if copy := self._copies.get(task.file.path):
            stem = places.stem_beside(copy)
            try:
                path = sidecar.save_at(stem, data.title, found, partial(_same_contents, found))
            except OSError as error:
                raise FastioError(
                    f"cannot write {sidecar.slots(stem)[0]}: {error.strerror}"
                ) from None
        if not path:
            raise FastioError(escaped(sidecar.not_saved(data)))
        return Outcome(path)


def _same_contents(found: Found, about: Mapping[str, Any]) -> bool:
    return all(about[key] == found.about[key] for key in ("size", "checksum"))
