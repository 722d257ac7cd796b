"""Globs with braces, as regular expressions that also tell what the wildcards matched."""

import fnmatch
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby

from ..._base.errors import UsageError
from ..._system.listing import composed
from ..._system.platform import unlimited
from ..finding import BRACES, expanded
from ..folder.pairing import stem_of

WILDCARD = re.compile(r"[*?]|\[[^/]+\]")
_TOKEN = re.compile(rf"(?<![^/])\*\*/|\*+|\[!?+[^/][^\]/]*\]|{BRACES.pattern}|.", re.DOTALL)


def _one_of(words: Iterable[str]) -> str:
    """Words that end alike share a branch, so a long range of numbers needs only a few."""
    endings, starts = defaultdict(list), defaultdict[str, str](str)
    for word in words:
        endings[word[:1]].append(word[1:])
    may_end = endings.pop("", None) is not None
    for start, rest in endings.items():
        starts[_one_of(rest)] += re.escape(start)
    branches = [f"[{some}]{rest}" for rest, some in starts.items()] + [""] * may_end
    return f"(?:{'|'.join(branches)})"


def _tokens(pattern: str) -> list[str]:
    return [match[0] for match in _TOKEN.finditer(pattern)]


def _is_plain(token: str) -> bool:
    return len(token) == 1 and token not in "*?"


def _regex(token: str) -> str:
    if token == "**/":
        return "(?:.*/)?"
    if token.startswith("*"):
        return "[^/]*"
    if _is_plain(token):
        return re.escape(token)
    if not token.startswith("{"):  # One character, which the library tests without moving on.
        return f"(?={fnmatch.translate(token + '*')})[^/]"
    if "," not in token:
        return _one_of(expanded(token))
    return f"(?:{'|'.join(''.join(map(_regex, _tokens(one))) for one in expanded(token))})"


def folder_matcher(pattern: str) -> re.Pattern[str]:
    """For the composed name of one folder."""
    return re.compile("".join(map(_regex, _tokens(composed(pattern)))), re.DOTALL)


class Glob:
    """A pattern for relative paths. An extension matches in any case, and an accent in any form."""

    def __init__(self, pattern: str) -> None:
        if BRACES.search(BRACES.sub("", pattern)):
            raise UsageError(f"{pattern!r} has braces inside braces; give a list of patterns")
        tokens = _tokens(composed(pattern) + "/*" * f"/{pattern}".endswith("/**"))
        last = max((n for n, token in enumerate(tokens) if "." in token or "/" in token), default=0)
        self._has_extension = "." in tokens[last].replace("..", "") and "/" not in tokens[last]
        dot = last if self._has_extension else len(tokens)
        runs = (
            (plain, "".join(map(_regex, run))) for plain, run in groupby(tokens[:dot], _is_plain)
        )
        stem = "".join(regex if plain else f"({regex})" for plain, regex in runs)
        self._regex = re.compile(f"{stem}(?i:{''.join(map(_regex, tokens[dot:]))})", re.DOTALL)

    def matching(self, names: Iterable[str]) -> list[str]:
        fits = self._regex.fullmatch
        return [name for name in names if fits(composed(name))]

    def core(self, name: str) -> str:
        """What the wildcards match in one of its files, up to the extension, joined by slashes."""
        match = self._regex.fullmatch(composed(name))
        assert match
        core = "/".join(filter(None, match.groups())).replace("//", "/")
        return core if self._has_extension else stem_of(core)


def is_pattern(text: str) -> bool:
    return bool(WILDCARD.search(text) or BRACES.search(text))


def existing_folder(path: str) -> str:
    """The leading folders that exist are no pattern, whatever brackets their names have."""
    folder = os.path.dirname(path)
    while not os.path.isdir(unlimited(folder)) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    return folder
