"""A loader's `collate`: the user's last function of a whole batch."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._base.errors import FastioError, describe_exception
from .._device.devices import choose_device
from .._device.modes import outside_callers_modes
from .._system.blame import pass_on_interruption
from .form import Form

COLLATED = "__collated__"  # The only value of a batch that a worker has collated.
_SAMPLES_NAMED = 8
_NOT_A_LIST = ". Unlike torch's collate_fn, it gets a whole batch and not a list of samples"


class Collated(NamedTuple):
    value: Any
    nbytes: int  # Of what it was made from, since its own size cannot be known.


class Collation(NamedTuple):
    function: Callable[[Any], Any]
    form: Form

    def of(self, values: Mapping[str, Any], ids: np.ndarray) -> Any:
        """`values` are already arrays or tensors, as the user asked."""
        try:
            with outside_callers_modes():
                return self.function(self.form.packed(values))
        # A StopIteration, above all, must not reach the caller as it is: it would end the epoch.
        except Exception as error:
            pass_on_interruption(error)
            named = ", ".join(map(str, ids[:_SAMPLES_NAMED].tolist()))
            more = f" and {len(ids) - _SAMPLES_NAMED} more" if len(ids) > _SAMPLES_NAMED else ""
            hint = _NOT_A_LIST if isinstance(error, TypeError | KeyError | AttributeError) else ""
            raise FastioError(
                f"collate failed on the batch of samples {named}{more}: "
                f"{describe_exception(error)}{hint}"
            ) from error

    def on_host(self, values: Mapping[str, Any], ids: np.ndarray, nbytes: int) -> Any:
        host = choose_device("torch" if self.form.tensors else "numpy", None)
        with outside_callers_modes():
            converted = self.form.converted(values, host)
        return Collated(self.of(converted, ids), nbytes)
