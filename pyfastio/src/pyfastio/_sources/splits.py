"""What the paths of a dataset's files say of its splits and configurations."""

import os
import re
from collections.abc import Sequence

from .._base.doubts import warn
from .finding import Found, parts_of

_SPLIT = re.compile(r"(?<![a-z])(train|training|validation|valid|val|dev|test|testing)(?![a-z])")
_HUB_SHARD = re.compile(r"(.+)-\d{5}-of-\d{5}")  # It starts with its split's name.


def _split_of(parts: Sequence[str]) -> tuple[str, str] | None:
    """A file's split, and a pattern for the files of that split which lie beside it."""
    *folders, name = parts
    if match := _HUB_SHARD.match(name) or _SPLIT.search(name):
        return match[1], "/".join(
            [*folders, f"{name[: match.end(1)]}{'-' * (match.re is _HUB_SHARD)}*"]
        )
    named = (match[1] for match in map(_SPLIT.search, reversed(folders)) if match)
    return (split, "/".join([*folders, "*"])) if (split := next(named, None)) else None


def _doubt_about_mixing(found: Found) -> str | None:
    """For the files of one folder or glob, a warning if they seem to be several datasets."""
    paths = [parts_of(file.path) for file in found.files]
    depth = len(os.path.commonprefix([parts[:-1] for parts in paths]))
    splits: dict[str, str] = {}
    homes = set()
    for parts in paths:
        if own := _split_of(parts[depth:]):
            splits.setdefault(*own)
            # Numbered folders and partitions only cut one dataset into pieces.
            homes.add(tuple(re.sub(r"\d+|=.*", "", folder) for folder in parts[depth:-1]))
    if len(splits) > 1:
        what = f"the splits {', '.join(splits):.200}"
    elif len(homes) > 1 and "*" not in found.title:
        what = f"the configurations {', '.join(sorted('/'.join(home) for home in homes)):.200}"
    else:
        return None
    pattern = "/".join([*paths[0][:depth], splits.get("train") or next(iter(splits.values()))])
    return (
        f"{found.title} seems to hold {what}, which are read as one dataset. For one of them, give "
        f"a pattern such as {pattern!r}; to take them all without this warning, give a list"
    )


def warn_of_mixing(patterns: object, found: Found) -> None:
    """A list or braces name each part that is wanted, so they get no warning."""
    if isinstance(patterns, str | bytes | os.PathLike) and "{" not in os.fsdecode(patterns):
        if found.files and (doubt := _doubt_about_mixing(found)):
            warn(doubt)
