"""Warning of assignments to a loader that look like settings, and do nothing."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

# The attributes of torch's DataLoader that people assign, and the option for each.
_TORCH_NAMES = {
    "batch_sampler": "batch_size",
    "collate_fn": "collate",
    "drop_last": "last_batch",
    "num_workers": "threads",
    "sampler": "indices",
    "transform": "pipeline",
}


def _token(value: Any) -> object:
    """Tells whether a value is the one given before, without keeping a large one alive."""
    value = value.item() if getattr(value, "shape", None) == () else value
    return value if isinstance(value, int | float | str | None) else ("object", id(value))


class FixedOptions:
    def __init__(self, given: Mapping[str, Any]) -> None:
        self._tokens = {name: _token(value) for name, value in given.items() if name != "self"}
        self._tokens |= {
            "drop_last": given["last_batch"] == "drop",
            "num_workers": given["processes"] or given["threads"],
        }

    def warn_of(self, name: str, value: Any) -> None:
        """Restating an option is no slip: some tools read `batch_size` from a loader."""
        if name == "epoch":
            advice = "call set_epoch()"
        elif name in self._tokens or name in _TORCH_NAMES:
            if _token(value) == self._tokens.get(name):
                return
            if name.endswith("sampler") and not isinstance(value, Iterable):
                return
            advice = f"make a new Loader with {_TORCH_NAMES.get(name, name)}="
        else:
            return
        warnings.warn(f"assigning to a Loader's {name} does nothing; {advice}", stacklevel=3)
