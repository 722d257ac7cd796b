"""Rows of an Arrow column as a field's canonical values, or as a chunk's column.

A null is None in a Json field. In any other it is an error for its sample.
"""

import datetime
import decimal
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..._base.errors import BadValueError, RowError, map_rows
from ..._data.columns import Column, from_flat
from ..._data.fields import Array, Boxes, Float, Int, Json, Keypoints, Numeric, Text
from ..._media.arrays import fitted
from ..._media.codec import Codec
from . import types
from .origin import Origin, lengths_of

_PLAIN_NUMBERS = (Array, Boxes, Float, Int, Keypoints)  # Their codecs only check and cast.
_AS_JSON = "declare the field as fio.fields.Json to get it as it is"
_NULL = f"the value is null, or holds one; {_AS_JSON}, with None, or leave it out of `fields`"


def no_file(row: int, path: str | None = None) -> RowError:
    """The error for a cell without bytes. `path` is what the cell has instead, if it is known."""
    if path:
        return RowError(
            row,
            f"the cell has no bytes, only the path {path!r:.200}; write the table with the files "
            "embedded, or load it with `datasets` and give fastio the Dataset",
        )
    return RowError(row, "the cell has no bytes: it is null, or has only a path")


def files_in(array: Any) -> list[bytes | None]:
    """The bytes of each of the values that `Origin.pick` gives."""
    cells = array.to_pylist()
    return [cell["bytes"] if isinstance(cell, dict) else cell for cell in cells]


def _files(array: Any) -> list[bytes]:
    files = files_in(array)
    if None in files:
        row = files.index(None)
        raise no_file(row, (array[row].as_py() or {}).get("path"))
    return files  # type: ignore[return-value]


def _refuse_nulls(array: Any, rows: np.ndarray | None = None) -> None:
    """`rows` has the row that each value belongs to."""
    if array.null_count:
        place = int(array.is_null().to_numpy(zero_copy_only=False).argmax())
        raise RowError(place if rows is None else int(rows[place]), _NULL)


def _objects(array: Any) -> list[Any]:
    """Parquet's readers do not check that text is UTF-8, or that a date is in Python's range."""
    try:
        return array.to_pylist()  # type: ignore[no-any-return]
    except (ValueError, OverflowError):
        return map_rows(_object, array)


def _object(scalar: Any) -> Any:
    try:
        return scalar.as_py()
    except (ValueError, OverflowError) as error:
        raise BadValueError(f"the value cannot be read: {error}") from None


def _texts(array: Any) -> list[str | None]:
    """Times are in ISO 8601, and those with a zone are in UTC."""
    if pa.types.is_timestamp(array.type):
        times = array.to_numpy(zero_copy_only=False)
        texts = np.datetime_as_string(times, timezone="UTC" if array.type.tz else "naive")
        return [None if text == "NaT" else text for text in texts.tolist()]
    return _objects(array if types.is_text(array.type) else array.cast(pa.string()))


def _for_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_for_json(item) for item in value]
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return str(value) if isinstance(value, decimal.Decimal | datetime.timedelta) else value


def is_written_out(type: Any) -> bool:
    """Whether neither numpy nor JSON has its values, which are therefore delivered as text."""
    tests = (pa.types.is_timestamp, pa.types.is_date, pa.types.is_time, pa.types.is_decimal)
    return any(test(type) for test in tests)


def is_json_text(origin: Origin) -> bool:
    named = getattr(origin.type, "extension_name", None) == "arrow.json"
    return types.is_text(types.plain(origin.type)) and (
        named or origin.feature.get("_type") == "Json"
    )


def _json_values(origin: Origin, codec: Codec[Any], array: Any) -> list[bytes]:
    if is_json_text(origin):
        return map_rows(lambda text: codec.from_text((text or "null").encode()), _objects(array))
    if is_written_out(array.type):
        return map_rows(codec.canonical, _texts(array))
    if pa.types.is_duration(array.type):
        array = array.cast(pa.int64())
    objects = _objects(array)
    if any(is_written_out(t) or pa.types.is_duration(t) for t in types.leaves(array.type)):
        objects = _for_json(objects)
    return map_rows(codec.canonical, objects)


def _relabelled(origin: Origin, items: Any, rows: np.ndarray) -> np.ndarray:
    assert origin.labels is not None
    given = _objects(items)
    labels = [origin.labels.get(each) for each in given]
    if None in labels:
        place, names = labels.index(None), origin.feature.get("names", ())
        name = names[given[place]] if given[place] in range(len(names)) else given[place]
        raise RowError(int(rows[place]), f"the label {name!r:.80} is not among `classes`")
    return np.array(labels, np.int64)


def _as_numbers(items: Any) -> np.ndarray:
    if pa.types.is_decimal(items.type):
        items = items.cast(pa.float64())
    elif pa.types.is_temporal(items.type):
        items = items.view(pa.int64() if items.type.bit_width == 64 else pa.int32())
    elif pa.types.is_null(items.type):  # It is the type of lists that are all empty.
        items = items.cast(pa.int64())
    if items.type == pa.bool_() or not len(items):
        return np.asarray(items.to_numpy(zero_copy_only=False))
    # `to_numpy` imports pandas, which takes half a second in every process.
    dtype, end = types.dtype_name(items.type), items.offset + len(items)
    return np.frombuffer(items.buffers()[1], dtype, end)[items.offset :]


def flat_numbers(origin: Origin, array: Any) -> tuple[np.ndarray, np.ndarray]:
    """The numbers in nested lists, back to back, and each row's shape."""
    rows, axes = np.arange(len(array)), types.axes_and_item(array.type)[0]
    shapes = np.tile(np.array([length or 0 for length in axes], np.int64), (len(array), 1))
    for axis in range(len(axes)):
        _refuse_nulls(array, rows)
        lengths = lengths_of(array)
        shapes[rows, axis] = lengths
        if (uneven := shapes[rows, axis] != lengths).any():
            cause = f"its lists differ in length, so they make no array; {_AS_JSON}"
            raise RowError(int(rows[uneven.argmax()]), cause)
        array = types.plain_array(array.flatten())
        if axis + 1 < len(axes) or array.null_count or origin.labels is not None:
            rows = rows.repeat(lengths)
    _refuse_nulls(array, rows)
    numbers = _as_numbers(array) if origin.labels is None else _relabelled(origin, array, rows)
    if isinstance(origin.type, pa.FixedShapeTensorType):
        tensors = numbers.reshape(len(shapes), *origin.type.shape)
        tensors = tensors.transpose(0, *(axis + 1 for axis in _axis_order(origin.type)))
        return tensors.reshape(-1), np.tile(tensors.shape[1:], (len(shapes), 1))
    return numbers, shapes


def _axis_order(tensor: Any) -> Sequence[int]:
    """A tensor may be stored with its axes in another order, as one that was transposed is."""
    return tensor.permutation or range(len(tensor.shape))


def stated_shape(origin: Origin) -> tuple[int | None, ...] | None:
    """The shape of one of Arrow's tensors, or of one of the Hub's `Array2D` to `Array5D`."""
    if isinstance(origin.type, pa.FixedShapeTensorType):
        return tuple(origin.type.shape[axis] for axis in _axis_order(origin.type))
    axes, shape = types.axes_and_item(origin.type)[0], origin.feature.get("shape")
    if not isinstance(shape, list) or not 0 < len(shape) <= len(axes):
        return None
    return (*axes[: -len(shape)], *shape)


def _arrays(origin: Origin, field: Numeric, array: Any) -> list[np.ndarray]:
    numbers, shapes = flat_numbers(origin, array)
    pieces = np.split(numbers, shapes.prod(axis=1).cumsum()[:-1])
    # An empty list does not show the lengths of its inner axes, and `fitted` fills those in.
    open_ended = (field._shape or ())[:1] == (None,)
    return [
        piece if open_ended and shape[:1] == [0] else piece.reshape(shape)
        for piece, shape in zip(pieces, shapes.tolist(), strict=True)
    ]


def values_of(origin: Origin, codec: Codec[Any], column: Any) -> list[Any]:
    """The canonical value for each row of `column`, which is what `Origin.pick` takes."""
    array = origin.pick(column)
    if origin.holds_files:
        return map_rows(codec.from_file, _files(array))
    if isinstance(codec.field, Json):
        return _json_values(origin, codec, array)
    if isinstance(codec.field, Numeric) and not (types.is_text(array.type) and not origin.labels):
        return map_rows(codec.canonical, _arrays(origin, codec.field, array))
    _refuse_nulls(array)
    return map_rows(lambda text: codec.from_text(text.encode()), _texts(array))  # type: ignore[union-attr]


def _whole_chunk(origin: Origin, field: Numeric, array: Any) -> Column | None:
    """None if some row needs a closer look."""
    numbers, shapes = flat_numbers(origin, array)
    if field._shape is None or shapes.shape[1] != len(field._shape):
        return None
    for axis, length in enumerate(field._shape):
        if length is not None:
            if axis and field._shape[0] is None:
                shapes[shapes[:, 0] == 0, axis] = length
            if (shapes[:, axis] != length).any():
                return None
    try:
        return from_flat(fitted(Array(field._dtype, (None,)), numbers), shapes)
    except BadValueError:
        return None


def column_of(origin: Origin, codec: Codec[Any], column: Any) -> Column:
    """`codec.column(values_of(...))`, with no Python for each row of numbers or text."""
    field, type = codec.field, types.plain(origin.type)
    if isinstance(field, Text) and types.is_text(type):
        _refuse_nulls(array := origin.pick(column))
        return _objects(array)
    if isinstance(field, _PLAIN_NUMBERS) and types.is_number(types.axes_and_item(type)[1]):
        if (whole := _whole_chunk(origin, field, origin.pick(column))) is not None:
            return whole
    return codec.column(values_of(origin, codec, column))
