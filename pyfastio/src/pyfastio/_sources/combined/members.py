"""Opening the members of a source that is made of sources."""

import os
from collections.abc import Hashable, Iterable, Mapping, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from ..._base.errors import UsageError
from ..._base.foreign_types import is_foreign
from ..._base.urls import is_url, split_url
from ..open import open_to_load
from ..python import own_classes
from ..source import Source, refuse_if_only_for_loaders

_URLS_AT_ONCE = 16


class Members(NamedTuple):
    distinct: list[Source]
    which: np.ndarray  # For each place in what was given, one of those.
    opened: list[Source]  # Those that were not open yet.


def _key(given: Any) -> Hashable:
    return os.fspath(given) if isinstance(given, str | bytes | os.PathLike) else id(given)


def _is_weighted(source: Any, weight: Any) -> bool:
    return isinstance(source, Source | str | os.PathLike) and isinstance(weight, int | float)


def _inside_subsets(dataset: Any) -> Any:
    """torch's Subset hides its dataset's classes, which are needed to match labels."""
    while is_foreign(dataset, "torch.utils.data", "Subset"):
        dataset = dataset.dataset
    return dataset


def listed_sources(sources: Any, name: str) -> list[Any]:
    if not isinstance(sources, Iterable) or isinstance(sources, str | bytes | Mapping | Set):
        raise UsageError(f"fio.{name} takes a list of sources, not {sources!r:.80}")
    if not (given := list(sources)):
        raise UsageError(f"fio.{name} needs at least one source")
    if any(type(each) is tuple and len(each) == 2 and _is_weighted(*each) for each in given):
        raise UsageError("sources must hold only sources; give a Mix its weights as a second list")
    return given


def open_members(given: list[Any], name: str, on_failure: ExitStack) -> Members:
    """A path or an object that is given many times is opened once."""
    numbers: dict[Hashable, int] = {}
    which = np.array([numbers.setdefault(_key(each), len(numbers)) for each in given], np.int64)
    items = [given[place] for place in np.unique(which, return_index=True)[1].tolist()]

    def opened(item: Any) -> Source:
        if (source := open_to_load(item, lenient=False)) is not item:
            on_failure.callback(source.close)
            if source.classes is None:
                source.classes = own_classes(_inside_subsets(item))
        refuse_if_only_for_loaders(source, f"be part of a fio.{name}")
        return source._with_own_kinds(source.fields)

    # Opening a pack at a URL is all waiting, while other sources may warn, or show progress.
    remote = [url for url in items if is_url(url) and split_url(url)[0].endswith(".fio")]
    with ThreadPoolExecutor(_URLS_AT_ONCE, "fastio-open") as pool:
        packs = dict(zip(remote, pool.map(opened, remote), strict=True))
    distinct = [packs[item] if is_url(item) and item in packs else opened(item) for item in items]
    own = [source for source, item in zip(distinct, items, strict=True) if source is not item]
    return Members(distinct, which, own)
