"""Keeping the modes that torch has for the caller's thread out of a loader's work."""

import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def outside_callers_modes(kinds: Iterable[str] = ("cpu", "cuda")) -> Iterator[None]:
    """Turn off inference mode, and autocast for these kinds of device, as on a new thread.

    Under either, user code would give other values, or keep tensors that cannot be trained on.
    Whether gradients are recorded stays as it is.
    """
    with ExitStack() as modes:
        if sys.modules.get("torch"):  # Otherwise the caller can have no mode.
            import torch

            if torch.is_inference_mode_enabled():
                modes.enter_context(torch.inference_mode(False))
                modes.enter_context(torch.no_grad())
            # Before 2.4, torch cannot say which devices have autocast.
            casts = getattr(torch.amp, "is_autocast_available", ("cpu", "cuda").__contains__)
            for kind in filter(casts, kinds):
                modes.enter_context(torch.autocast(kind, enabled=False))
        yield


def records_gradients() -> bool | None:
    """None if the program has not imported torch."""
    ask = getattr(sys.modules.get("torch"), "is_grad_enabled", None)
    return bool(ask()) if ask else None


def restore_gradients(recording: bool | None, interruption: BaseException) -> None:
    """An interruption on the way into or out of `no_grad` would leave the caller in it."""
    if recording is not None and records_gradients() != recording:
        traceback.clear_frames(interruption.__traceback__)  # This ends the blocks that they hold.
        sys.modules["torch"].set_grad_enabled(recording)
