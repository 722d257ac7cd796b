"""The values that stand for a file in a Python dataset: bytes, a path, or a cell with either."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._base.errors import BadValueError
from .._system.platform import unlimited
from .codec import BYTES, EncodedFile


def _read_file(path: str) -> bytes:
    try:
        return Path(unlimited(path)).read_bytes()
    except OSError as error:
        raise BadValueError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise BadValueError(f"{path!r:.80} is not a path: {error}") from None


def is_file_cell(value: Any) -> bool:
    """Whether it is a file as Hugging Face's datasets give one that they have not decoded."""
    return isinstance(value, Mapping) and value.keys() == {"bytes", "path"}


def given_file(value: Any) -> EncodedFile | None:
    """The file that a user's value holds or names, if any."""
    if isinstance(value, BYTES):
        return EncodedFile(bytes(value))
    if isinstance(value, str | os.PathLike):
        return EncodedFile(_read_file(os.fsdecode(value)))
    if not is_file_cell(value):
        return None
    # Beside bytes, the path is only the name that the file once had.
    file = given_file(value["path"] if value["bytes"] is None else value["bytes"])
    if file is None:
        raise BadValueError(f"the cell {value!r:.60} holds neither a file's bytes nor its path")
    return file
