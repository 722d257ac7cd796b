"""The Lightning Trainer on whose behalf this thread is running."""

import inspect
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any


def _callers() -> Iterator[tuple[str, FrameType]]:
    """The frames outside fastio, innermost first, each with the name of its package."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package != "pyfastio":
            yield package, frame


def _is_lightning(package: str) -> bool:
    return package in ("lightning", "lightning_fabric", "pytorch_lightning")


def called_by_lightning() -> bool:
    """Whether Lightning itself called into fastio, as opposed to a user's hook."""
    return next((_is_lightning(package) for package, _ in _callers()), False)


def calling_trainer() -> Any:
    """The Trainer among the callers, or None.

    Lightning hands a loader neither its Trainer nor the facts that only the Trainer has.
    """
    modules = filter(None, map(sys.modules.get, ("lightning.pytorch", "pytorch_lightning")))
    if trainers := tuple(module.Trainer for module in modules):
        for package, frame in _callers():
            for value in frame.f_locals.values() if _is_lightning(package) else ():
                if isinstance(value, trainers):
                    return value
    return None


def unloaded_states(trainer: Any) -> list[Any]:
    """The loaders' states in a checkpoint of an epoch's end, which Lightning keeps and never loads.

    It has no public way to them, so a test holds this name.
    """
    return list(getattr(trainer.fit_loop, "_combined_loader_states_to_load", ()))
