"""A bucket on loopback, behind a proxy that delays each request."""

import atexit
import os
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

import object_storage
from shell import JobError

from .data import Data
from .trials.cores import off_the_loaders_core

DELAY_SECONDS = 0.03


class Bucket:
    def __init__(self, folder: Path) -> None:
        if not object_storage.seaweedfs():
            raise JobError("the rows that read from S3 need conda-forge's seaweedfs")
        servers = ExitStack()
        atexit.register(servers.close)
        folder.mkdir()
        with off_the_loaders_core():
            self.port = servers.enter_context(object_storage.s3_server(folder))
            self._proxy = servers.enter_context(object_storage.Proxy(self.port, DELAY_SECONDS))

    @staticmethod
    @cache
    def of(data: Data) -> "Bucket":
        return Bucket(data.scratch / "s3")

    def upload(self, path: Path) -> str:
        """Put a file or a folder in the bucket, and return its URL."""
        key = f"{object_storage.BUCKET}/{path.name}"
        object_storage.s3_filesystem(self.port).put(str(path), key, recursive=True, batch_size=4)
        os.sync()  # Otherwise the system would be writing it during the rounds.
        return f"s3://{key}"

    @staticmethod
    def options_for(data: Data) -> dict[str, Any]:
        return object_storage.s3_options(Bucket.of(data)._proxy.port)
