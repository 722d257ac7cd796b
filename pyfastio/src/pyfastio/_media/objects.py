"""The codecs of the kinds whose columns are lists of Python objects."""

import json
import os
from collections.abc import Sequence
from typing import Any

from .._base.errors import BadValueError, describe_exception, map_rows
from .._base.json import check_nesting, parse_json
from .._base.limits import OverLimitError
from .._data.columns import Column
from .._data.fields import Bytes, Json, Text
from .codec import BYTES, Codec
from .given_files import given_file, is_file_cell


class BytesCodec(Codec[Bytes]):
    takes_files = True

    def canonical(self, value: Any) -> bytes:
        if is_file_cell(value) and (file := given_file(value)):
            return file.data
        if not isinstance(value, BYTES):
            raise self._refusal(value)
        return bytes(value)

    def column(self, values: Sequence[bytes]) -> Column:
        return list(values)


def _decoded_text(data: bytes) -> str:
    try:
        return data.decode(errors="surrogatepass")
    except ValueError as error:
        raise BadValueError(describe_exception(error)) from None


class TextCodec(Codec[Text]):
    def canonical(self, value: Any) -> bytes:
        if not isinstance(value, str | os.PathLike):
            raise self._refusal(value)
        return os.fsdecode(value).encode(errors="surrogatepass")

    def column(self, values: Sequence[bytes]) -> Column:
        return map_rows(_decoded_text, values)


def json_value(data: bytes) -> Any:
    """What a sample's JSON text stands for."""
    try:
        return parse_json(data)
    except OverLimitError:
        raise
    except ValueError as error:
        raise BadValueError(describe_exception(error)) from None


def _json_default(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} cannot be written as JSON")


class JsonCodec(Codec[Json]):
    def canonical(self, value: Any) -> bytes:
        try:
            text = json.dumps(value, default=_json_default, separators=(",", ":")).encode()
        except (TypeError, ValueError, RecursionError) as error:
            raise BadValueError(describe_exception(error)) from None
        check_nesting(text)
        return text

    def column(self, values: Sequence[bytes]) -> Column:
        return map_rows(json_value, values)
