"""A file for each kind of storage, which is imported when a URL needs it."""

import importlib
from collections.abc import Mapping
from typing import Any

from ...._base.urls import chain_of
from ..filesystems import filesystem_class, naming_the_extra
from ..service import Service

# For each protocol: the library whose file system it stands in for, its module and its class.
_OVER_HTTP = {
    **dict.fromkeys(("http", "https"), ("fsspec", "web", "Web")),
    **dict.fromkeys(("s3", "s3a"), ("s3fs", "s3", "S3")),
    **dict.fromkeys(("gs", "gcs"), ("gcsfs", "gcs", "Gcs")),
    "hf": ("huggingface_hub", "hub", "Hub"),
}
_ANY_OTHER = "", "other", "AnyFileSystem"


def service_for(url: str, options: Mapping[str, Any]) -> Service:
    protocol, *chained = chain_of(url)
    library, module, name = _OVER_HTTP.get(protocol, _ANY_OTHER)
    kinds = [filesystem_class(link) for link in (protocol, *chained)]
    # A class that the user has registered in the library's place may read in its own way.
    if chained or kinds[0].__module__.partition(".")[0] != library:
        _, module, name = _ANY_OTHER
    with naming_the_extra(protocol):
        service: Service = getattr(importlib.import_module(f"{__name__}.{module}"), name)(
            url, options
        )
    return service
