"""Questions about Arrow's types, of which several spell the same thing."""

from typing import Any

import pyarrow as pa


def plain(type: Any) -> Any:
    """The type of the values, without an extension's wrapping or a dictionary's encoding."""
    if isinstance(type, pa.BaseExtensionType):
        return plain(type.storage_type)
    return plain(type.value_type) if pa.types.is_dictionary(type) else type


def plain_array(array: Any) -> Any:
    """The values as one array of a `plain` type."""
    if isinstance(array, pa.ChunkedArray):
        return plain_array(array.chunk(0) if array.num_chunks == 1 else array.combine_chunks())
    if isinstance(array, pa.ExtensionArray):
        return plain_array(array.storage)
    if isinstance(array, pa.DictionaryArray):
        return plain_array(array.dictionary_decode())
    return array


def is_list(type: Any) -> bool:
    lists = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
    views = (pa.ListViewType, pa.LargeListViewType)
    return isinstance(type, lists + views) and not pa.types.is_map(type)


def is_binary(type: Any) -> bool:
    sized = pa.types.is_fixed_size_binary(type)
    return sized or type in (pa.binary(), pa.large_binary(), pa.binary_view())


def is_text(type: Any) -> bool:
    return type in (pa.string(), pa.large_string(), pa.string_view())


def is_number(type: Any) -> bool:
    return bool(pa.types.is_integer(type) or pa.types.is_floating(type) or type == pa.bool_())


def is_file_struct(type: Any) -> bool:
    """Whether it is the Hub's `{bytes, path}`."""
    if not pa.types.is_struct(type):
        return False
    names = sorted(child.name for child in type)
    return names in (["bytes", "path"], ["bytes"]) and is_binary(plain(type.field("bytes").type))


def leaves(type: Any) -> list[Any]:
    """The plain types that hold no others, depth first. Parquet has a column for each."""
    type = plain(type)
    children = [type.field(place).type for place in range(type.num_fields)]
    return [leaf for child in children for leaf in leaves(child)] if children else [type]


def axes_and_item(type: Any) -> tuple[tuple[int | None, ...], Any]:
    """The length of each level of lists, which is None if it may vary, and what they hold."""
    type = plain(type)
    if not is_list(type):
        return (), type
    axes, item = axes_and_item(type.value_type)
    return (getattr(type, "list_size", None), *axes), item


def dtype_name(type: Any) -> str:
    """numpy's name for a type of numbers."""
    return f"float{type.bit_width}" if pa.types.is_floating(type) else str(type)
