"""Finding files in a bucket or on the web. One that a list names is trusted until it is read."""

import os
import re
from collections.abc import Sequence

from ..._base.errors import UsageError
from ..._base.urls import folder_of, plain_path, split_url, title_of
from ..._storage.remote.files import RemoteFiles
from ..._storage.volume import Entry
from ..._storage.whole_files import FileList, ListedStore
from ..._system.listing import is_clutter
from ..finding import Access, spellings
from ..roots import RemoteRoot, hosts_of
from .finding import Finder, Item, Matched, globbed, whole_folder

# The folders before the first with a wildcard or braces, the rest of the path, and the query.
_PATTERN = re.compile(r"([^/]*//[^/?]*(?:/[^/?*\[{]*)*)/([^?]*[*\[{][^?]*)(.*)", re.DOTALL)
_IN_ARCHIVE = re.compile(r"([^*\[{]*/)(.*?[*\[{].*?)(::.*)", re.DOTALL)  # It has no host.


def _parts(url: str) -> re.Match[str] | None:
    return (_IN_ARCHIVE if split_url(url)[1].startswith("::") else _PATTERN).fullmatch(url)


def _is_glob(url: str) -> bool:
    return bool((match := _parts(url)) and re.search(r"[*\[]", match[2]))


def _item(url: str) -> Item:
    """A name with an extension is a file's, and any other a folder's, such as `v1.0`."""
    name = "" if split_url(url)[0].endswith("/") else plain_path(url).rpartition("/")[2]
    return (folder_of(url), name) if re.search(r"\.[a-zA-Z]\w*\Z", name) else url


class AtUrls(Finder):
    def __init__(self, named: Sequence[str], access: Access) -> None:
        self._hosts = hosts_of(named, access)
        self._roots: dict[str, RemoteRoot] = {}
        self._listed: list[Entry] = []

    def title(self, text: str) -> str:
        return title_of(text)

    def items(self, texts: Sequence[str]) -> list[Item]:
        items: list[Item] = []
        for text in texts:
            items += [text] if _is_glob(text) else map(_item, spellings(text))
        return items

    def _root(self, url: str) -> RemoteRoot:
        """Fields that share a folder share its listing."""
        return self._roots.setdefault(url, RemoteRoot(url, self._hosts))

    def _all_files(self, root: RemoteRoot) -> list[str]:
        names = root.visible_files()
        self._listed += root.entries or ()
        return names

    def many_files(self, text: str) -> Matched | None:
        if not (match := _parts(text)):
            return whole_folder(title_of(text), text, self._all_files(self._root(text)))
        root, pattern = self._root(match[1] + match[3]), match[2]
        flat = [] if "/" in pattern or "**" in pattern else root.names_in("")
        names = [name for name in flat if not is_clutter(name)] or self._all_files(root)
        return globbed(title_of(text), root.path, pattern, names)

    def one_root(self, folders: set[str]) -> tuple[str, dict[str, str]]:
        paths = {folder: plain_path(folder).rstrip("/") + "/" for folder in folders}
        depth = os.path.commonprefix(list(paths.values())).count("/")
        if depth < 3 or len({split_url(folder)[1] for folder in folders}) > 1:
            raise UsageError(
                "a field's URLs must share their host or bucket, and any query; list others in a "
                "table, for fio.Manifest"
            )
        path, query = split_url(first := min(folders))
        parts = path.rstrip("/").split("/")
        kept = len(parts) - (paths[first].count("/") - depth)
        root = "/".join(parts[:kept] + [""] * (3 - kept)) + query
        return root, {folder: path.split("/", depth)[depth] for folder, path in paths.items()}

    def store(self, name: str, lists: Sequence[FileList]) -> ListedStore:
        return RemoteFiles(name, lists, self._hosts, self._listed)

    def close(self) -> None:
        self._hosts.close()
