"""Which server a URL leads to."""

import re

from .urls import protocol_of

# With these the options choose the server, and a URL chooses only a bucket on it.
BUCKETS = ("s3", "s3a", "gs", "gcs", "az")
_HOST = re.compile(r"://(?:[^/?#\\]*@)?([^/?#\\]*)")
_ARCHIVE = re.compile(r"(?:\w+::)*(?:zip|tar|libarchive)://.*?(::.+)")


def origin_of(url: str) -> str:
    """What tells one server from another. It is empty for a path of this machine."""
    if not (protocol := protocol_of(url)):
        return ""
    if inside := _ARCHIVE.fullmatch(url):
        return f"{protocol}://{inside[1]}"
    return f"{protocol}://{'' if protocol in BUCKETS else _HOST.findall(url)[0].lower()}"
