"""Adapters for the trainers that know only torch's `DataLoader` (docs/trainers.md).

Each is a subclass of its library's class of the same name, and imports that library on first use.
"""

import importlib as _importlib
import typing as _typing

if _typing.TYPE_CHECKING:
    from ._accelerate import Accelerator
    from ._transformers import Seq2SeqTrainer, Trainer

_HOMES = {
    "Accelerator": "._accelerate",
    "Seq2SeqTrainer": "._transformers",
    "Trainer": "._transformers",
}

__all__ = ["Accelerator", "Seq2SeqTrainer", "Trainer"]


if not _typing.TYPE_CHECKING:  # A type checker would otherwise accept any name.

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(_importlib.import_module(_HOMES[name], __name__), name)
