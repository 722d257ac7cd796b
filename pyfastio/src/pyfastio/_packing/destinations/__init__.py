"""Where a pack goes: to this machine's file systems, or to a URL."""

import os
from collections.abc import Mapping
from typing import Any

from ..._base.urls import is_url
from .base import Destination
from .local import OnDisk

__all__ = ["Destination", "destination_of"]


def destination_of(
    dest: str | os.PathLike[str], storage_options: Mapping[str, Any] | None
) -> Destination:
    if not is_url(dest):
        return OnDisk(dest)
    from .remote import AtUrl

    return AtUrl(dest, storage_options)
