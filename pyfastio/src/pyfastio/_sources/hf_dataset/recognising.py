"""Telling the objects of the `datasets` library from others, and which can be read directly."""

from typing import Any

from ..._base.errors import UsageError

_FORMATS = (None, "numpy", "torch")  # Those whose effect on each value is known.


def _is(value: Any, module: str, name: str) -> bool:
    """A subclass does not count, as it may give other samples."""
    return (type(value).__module__, type(value).__name__) == (f"datasets.{module}", name)


def refuse_unless_one_table(value: Any) -> None:
    if any(_is(value, "dataset_dict", name) for name in ("DatasetDict", "IterableDatasetDict")):
        splits = list(map(str, value))
        raise UsageError(
            f"a {type(value).__name__} holds the splits {splits}; give one of them, as in "
            f"dataset[{(splits or ['train'])[0]!r}]"
        )
    if _is(value, "iterable_dataset", "IterableDataset"):
        raise UsageError(
            "an IterableDataset can only be read in order. To train without downloading, give "
            "its files as 'hf://datasets/NAME/...'; or load it without streaming=True; or "
            "store it with fio.pack"
        )


def is_plain_dataset(value: Any) -> bool:
    """Whether it is a Dataset that runs no code of the user's."""
    if not _is(value, "arrow_dataset", "Dataset"):
        return False
    format = value.format
    alike = not format["output_all_columns"] or format["type"] is None  # for all its columns
    known = hasattr(value, "_indices") and hasattr(value, "_fingerprint")
    return known and alike and format["type"] in _FORMATS and not format["format_kwargs"]
