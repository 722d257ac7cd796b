"""The call to suggest for a table that was found beside a folder of files."""

import os
from contextlib import suppress

from ..._base.errors import DataError
from ..roots import Root
from .locating import Locator
from .options import Options
from .parsing import parsed


def call_that_reads(path: str, root: str | None) -> str:
    """It declares the fields if the table names its files by ids, which are otherwise text."""
    options = Options()
    locator = Locator(path, Root(root or os.path.dirname(path)), root is not None, options)
    with suppress(DataError):  # The plain call will say what is wrong with the table.
        table = parsed(path, locator.root, options)
        for warning in locator.review(table.fields, table.values, table.clues).warnings:
            # Such a warning ends with the call.
            if (start := warning.find("fio.Manifest(")) >= 0:
                return warning[start:]
    return options.call(path, root)
