"""Telling whether an object is still the one that was opened."""

from ..volume import Entry

_FROM = " from "


def of_etag(etag: str) -> str:
    """Servers mark the same tag as weak or not, and listings quote it or not."""
    return etag.strip().removeprefix("W/").strip('"')


def on_mirror(version: str, host: str) -> str:
    """A version that only this host can confirm, since each mirror makes up its own."""
    return version and version + _FROM + host


def settled(file: Entry) -> Entry:
    """A server refuses every range of an empty object, and so never tells its version."""
    return file if file.size else file._replace(version="empty")


def has_changed(file: Entry, size: int | None, version: str) -> bool:
    if size not in (None, file.size):
        return True
    (old, _, old_host), (new, _, host) = file.version.partition(_FROM), version.partition(_FROM)
    return bool(old and new) and old_host == host and old != new
