"""URLs as text."""

import posixpath
import re
from typing import TypeGuard
from urllib.parse import quote, unquote

WEB = ("http", "https")
HUB = "hf"  # The protocol of the Hugging Face Hub.

# fsspec chains URLs. Layers come before one, as in `simplecache::s3://bucket/a`, and the archive
# that holds it comes after it, as in `zip://a::s3://bucket/b.zip` or `zip://a::/data/b.zip`.
_START = r"(?:\w+::)*[a-zA-Z][\w+.-]+://"
_URL = re.compile(_START)
_IN_ARCHIVE = re.compile(
    rf"((?:\w+::)*(?:zip|tar|libarchive)://.*?)(::.+)|((?!https?:/){_START}[^?]*?)(::{_START}.*)"
)


def is_url(source: object) -> TypeGuard[str]:
    return isinstance(source, str) and _URL.match(source) is not None


def protocol_of(path: str) -> str:
    """It is empty for a path of this machine."""
    return path.partition("://")[0].lower() if is_url(path) else ""


def split_url(url: str) -> tuple[str, str]:
    """The part that ends with the file's name, and the rest: `?` and a query, or `::` and a URL."""
    if "::" in url and (match := _IN_ARCHIVE.fullmatch(url)):
        return match[1] or match[3], match[2] or match[4]
    place, mark, query = url.partition("?")
    return place, mark + query


def chain_of(url: str) -> list[str]:
    """All the protocols that a URL goes through, from the first."""
    if not is_url(url):
        return []
    rest = split_url(url)[1]
    return protocol_of(url).split("::") + (chain_of(rest[2:]) if rest.startswith("::") else [])


def title_of(path: str) -> str:
    """A path, or a URL without what may be secret: a password, or the signature in a query.

    A file in an archive is shown as if the archive were a folder.
    """
    if not is_url(path):
        return path
    place, rest = split_url(path)
    if rest.startswith("::"):
        return f"{title_of(rest[2:])}/{place.partition('://')[2].lstrip('/')}".rstrip("/")
    return re.sub(r"(?<=://)[^/]*@", "", place)


def joined(url: str, name: str) -> str:
    """The URL of `name` in a folder, with the folder's query."""
    folder, rest = split_url(url)
    return f"{folder if folder.endswith('://') else folder.rstrip('/') + '/'}{name}{rest}"


def url_in(folder: str, name: str) -> str:
    """The URL of the file that has this path from a folder. Only on the web are names escaped."""
    if protocol_of(folder) in WEB:
        name = quote(name, errors="surrogateescape")
    if name.startswith(("/", ".")) or "/." in name or "//" in name:
        top, path, query = _split(folder)
        return top + posixpath.normpath(f"/{path}/{name}".replace("//", "/")) + query
    return joined(folder, name)


def _split(url: str) -> tuple[str, str, str]:
    """What comes before the path, the path without its first slash, and what comes after it."""
    place, rest = split_url(url)
    protocol, _, path = place.partition("://")
    host, _, path = ("", "", path) if rest.startswith("::") else path.partition("/")
    return f"{protocol}://{host}", path.lstrip("/"), rest


def folder_of(url: str) -> str:
    """The URL of a file's folder, with the file's query."""
    top, path, query = _split(url)
    folder = posixpath.dirname(path)
    return (f"{top}/{folder}" if folder else top) + query


def plain_path(url: str) -> str:
    """The protocol, host and path of a file, with no escapes and no secrets."""
    if protocol_of(url) in WEB:
        return unquote(title_of(url).partition("#")[0], errors="surrogateescape")
    if split_url(url)[1].startswith("::"):
        return title_of(url)
    return re.sub(r"(?<=://)[^/]*@", "", url, count=1)
