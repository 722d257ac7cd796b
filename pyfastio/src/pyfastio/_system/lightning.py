"""The Lightning Trainer on whose behalf this thread is running."""

import inspect
import sys
from typing import Any

_PACKAGES = ("lightning.pytorch", "pytorch_lightning")


def calling_trainer(directly: bool = False) -> Any:
    """The Trainer among the callers, or None. With `directly`, no user's hook lies in between.

    Lightning hands a loader neither its Trainer nor the facts that only the Trainer has.
    """
    trainers = tuple(sys.modules[name].Trainer for name in _PACKAGES if name in sys.modules)
    frame = inspect.currentframe() if trainers else None
    while frame is not None:
        module = frame.f_globals.get("__name__", "")
        if module.startswith(("lightning", "pytorch_lightning")):
            for value in frame.f_locals.values():
                if isinstance(value, trainers):
                    return value
        elif directly and not module.startswith("pyfastio"):
            return None
        frame = frame.f_back
    return None
