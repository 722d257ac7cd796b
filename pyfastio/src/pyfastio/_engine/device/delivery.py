"""Handing a finished batch over in the form that the user asked for."""

from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any

from ..._base.doubts import Doubts, warn_once
from ..._data.fields import INDEX
from ..._device.devices import Device, Transfer, Work
from ..._device.nests import map_tensors
from ..._order.schedule import BatchSpec, Ways
from ..collating import COLLATED, Collation
from ..form import Form
from ..recipe import Recipe
from .stage import DeviceStage


class Delivery:
    """Converts batches and sends them to the device.

    `send` may run a batch ahead of `receive`. Either may raise Remake.
    """

    def __init__(
        self,
        form: Form,
        device: Device | None,
        stage: DeviceStage | None,
        collation: Collation | None,
    ) -> None:
        self._form = form
        self._device = device
        self._stage = stage
        self._collation = collation
        self._told: set[str] = set()

    def send(self, recipe: Recipe, spec: BatchSpec, values: Mapping[str, Any]) -> Transfer:
        if self._stage is not None:
            transfer = self._stage.send(recipe, spec, values)
            if self._collation:  # It comes last, so the workers have had to leave it.
                return transfer._replace(finish=partial(self._collation.of, ids=values[INDEX]))
            return transfer
        if self._collation:
            return self._send_collated(values[COLLATED].value)
        if (device := self._device) is not None:
            return self._send(device, values, partial(self._form.converted, values, device))
        return Transfer(self._form.converted(values, None))

    @staticmethod
    def _send(device: Device, sources: object, work: Work) -> Transfer:
        # A batch that is sent ahead under inference mode may be trained on outside it.
        with device.working() if device.torch.is_inference_mode_enabled() else nullcontext():
            return device.send(sources, work)

    def _send_collated(self, value: Any) -> Transfer:
        if (device := self._device) is None or device.device.type == "cpu":
            return Transfer({}, finish=lambda _: value)
        tensor_type, found = device.torch.Tensor, dict[str, Any]()
        map_tensors(value, lambda tensor: found.setdefault(str(id(tensor)), tensor), tensor_type)

        def rebuilt(moved: dict[str, Any]) -> Any:
            return map_tensors(value, lambda tensor: moved[str(id(tensor))], tensor_type)

        transfer = self._send(device, value, lambda: {k: device.move(t) for k, t in found.items()})
        return transfer._replace(finish=rebuilt)

    def receive(self, transfer: Transfer) -> Any:
        if transfer.check:
            transfer.check()
        values = transfer.values if self._device is None else self._device.receive(transfer)
        return (transfer.finish or self._form.packed)(values)

    def warn(self, doubts: Doubts) -> None:
        """Give the workers' warnings, and the device's, on the thread that takes the batches."""
        if self._stage:
            doubts = {**self._stage.doubts(), **doubts}
        warn_once(doubts, self._told)

    @property
    def trusted_on_gpu(self) -> Ways | None:
        return self._stage.trusted_on_gpu if self._stage else None

    @property
    def sends_ahead(self) -> bool:
        return self._device is not None and self._device.cuda_index is not None
