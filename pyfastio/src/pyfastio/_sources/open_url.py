"""Picking the source for a URL: by its name, or else as packed data, or else by a listing."""

from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import ExitStack, suppress

from .._base.errors import DataError, FastioError
from .._base.urls import HUB, protocol_of, split_url, title_of
from .._media.kinds import FILE_EXTENSIONS, extension_of
from .._storage.remote.failures import MissingError, UnavailableError
from .finding import Access, find_files, is_pattern
from .folder.advice import advice_for_files
from .formats import (
    ADVICE,
    PARQUET,
    TARS,
    Format,
    format_named,
    open_loose_files,
    refuse_fields,
)
from .options import Options
from .packed.set import unfinished
from .packed.set_index import UNFINISHED
from .packed.url import open_url as open_packed
from .roots import root_at
from .source import Source

_MOST_FIGURES = 32


def _open_packed(url: str, options: Options, access: Access) -> Source:
    try:
        source = open_packed(url, access)
    except DataError as error:
        if type(error) is DataError and (advice := ADVICE.get(extension_of(title_of(url)))):
            raise DataError(f"{error}. {advice}") from None
        raise
    with ExitStack() as on_failure:
        on_failure.callback(source.close)
        refuse_fields(title_of(url), options)
        options.check("packed data")
        on_failure.pop_all()
    return source


def _commonest_format(names: Iterable[str]) -> Format | None:
    """Tars come before Parquet files, since img2dataset writes one of those beside each tar."""
    formats = Counter(format for format in map(format_named, names) if format and format.many)
    if formats[TARS]:
        del formats[PARQUET]
    return formats.most_common(1)[0][0] if formats else None


def _open_matches(pattern: str, options: Options, access: Access) -> Source:
    """The pattern leaves the extension open, as `shards/*` does."""
    found = find_files(pattern, access, (), "file")
    found.volume.close()
    found.check_present()
    if not ((format := _commonest_format(file.path for file in found.files)) and format.many):
        raise DataError(
            f"cannot tell what {found.title} matches, such as {title_of(found.files[0].path)}; "
            "call the source for those files, such as fio.TarShards or fio.Files"
        )
    return format.many(pattern, options, access)


def _are_the_hubs_shards(url: str, names: Iterable[str], media_files: int) -> bool:
    """A README's figures do not make a repository a folder of images, but metadata does."""
    has_metadata = any(name.rpartition("/")[2] == "metadata.parquet" for name in names)
    return protocol_of(url) == HUB and media_files <= _MOST_FIGURES and not has_metadata


def _open_folder(url: str, options: Options, access: Access, missing: MissingError) -> Source:
    if (query := split_url(url)[1]) and "=" not in query and format_named(query):
        raise DataError(f"{missing}. In a URL, ? begins the query; to match a digit, write [0-9]")
    root = root_at(url, access)
    with ExitStack() as unless_it_is_used:
        unless_it_is_used.callback(root.close)
        if not root.can_list():
            raise DataError(
                f"{missing}. If it is a folder, it cannot be listed: name its files in a list, "
                "with braces as in {000..127}.tar, or in a table for fio.Manifest"
            )
        if not (names := root.visible_files()):
            raise DataError(str(missing))
        if any(name.startswith(f"{UNFINISHED}/") for name in names):
            raise unfinished(root.title)
        loose = Counter(e for e in map(extension_of, names) if e in FILE_EXTENSIONS)
        shards = [name for name in names if (own := format_named(name)) and own.is_sharded]
        if (format := _commonest_format(shards)) and format.many:
            # As on this machine, tars count only in a folder that has no other data or folders.
            flat = not any("/" in name for name in names)
            outweigh = (flat and not loose) if format is TARS else len(shards) > loose.total()
            if outweigh or _are_the_hubs_shards(url, names, loose.total()):
                return format.many(url, options, access)
        if not loose:
            cause = advice_for_files(root.title, names)
            raise DataError(cause or f"{missing}, and the folder holds nothing that fastio reads")

        def mostly(extensions: Collection[str]) -> bool:
            return 2 * sum(loose[e] for e in loose if e in extensions) > loose.total()

        source = open_loose_files(root, mostly, options)
        unless_it_is_used.pop_all()
    return source


def open_url(url: str, options: Options, access: Access) -> Source:
    if (format := format_named(url)) and (opener := format.opener(url) or format.one):
        try:
            return opener(url, options, access)
        except UnavailableError:
            raise
        except FastioError:
            with suppress(DataError):  # Packed data may have any name.
                return _open_packed(url, options, access)
            raise
    try:
        return _open_packed(url, options, access)
    except MissingError as error:
        missing = error
    if is_pattern(url):
        return _open_matches(url, options, access)
    return _open_folder(url, options, access, missing)
