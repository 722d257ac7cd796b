"""Deciding whether what the kernels made may be delivered."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from ..._columns import flat, from_flat, resolve, starts_of
from ..._devices import CudaDevice
from ..._geometry import Scale
from ..._images import Images
from ..columns import Tensors
from .compiler import KernelError
from .launching import Launcher
from .staging import Staged


class Decoding(NamedTuple):
    """One field of a batch, under way on the GPU. Its copies are on the host once `done`."""

    staged: Staged
    scale: Scale | None
    images: Tensors
    declined: Any
    copy: Any  # of the images, if they are to be compared with the host's
    done: Any


def _differing_rows(decoding: Decoding) -> np.ndarray:
    staged, scale = decoding.staged, decoding.scale
    parts = [parcel.expected for parcel in staged.parcels if parcel.expected is not None]
    expected = np.concatenate(parts)
    if scale:
        scaled = Images.from_pixels(from_flat(expected, staged.shapes)).scaled(scale)
        assert scaled is not None
        expected = flat(resolve(scaled))
    starts = starts_of(staged.shapes.prod(axis=1))
    return np.logical_or.reduceat(expected != decoding.copy.numpy(), starts)


class GpuDecoder:
    """A loader's use of the kernels, which it trusts only once they have given the host's bytes."""

    def __init__(self, device: CudaDevice) -> None:
        self.decode_on = "both"  # what the workers are told, as in a BatchSpec
        self._device = device
        self._launcher = Launcher(device)
        self._images = self._decoded = self._bytes_sent = 0

    def start(self, staged: Staged, scale: Scale | None) -> Decoding | None:
        """On the device's stream. Gives None if the host must decode instead."""
        if self.decode_on == "host":
            return None
        try:
            images, declined = self._launcher.launch(staged, scale)
        except KernelError as error:
            self._give_up(f"its kernels cannot be used: {error}")
            return None
        self._bytes_sent += staged.nbytes
        download, checked = self._device.download, staged.parcels[0].expected is not None
        copies = download(declined), download(images.flat()) if checked else None
        done = self._device.torch.cuda.Event(blocking=True)  # The host sleeps, and does not spin.
        done.record()
        return Decoding(staged, scale, images, *copies, done)

    def accepts(self, decoding: Decoding) -> bool:
        """Waits for the kernels, since only they can tell whether the data was whole."""
        decoding.done.synchronize()
        declined = decoding.declined.numpy() != 0
        if decoding.copy is not None and self.decode_on != "host":
            # The host has decoded these rows, so to decline every one is no better than to differ.
            if declined.all() or (_differing_rows(decoding) & ~declined).any():
                name = self._device.torch.cuda.get_device_name(self._device.cuda_index)
                self._give_up(f"{name} gave other pixels than the host for the first batch")
            else:
                self.decode_on = "device"
        return self.decode_on != "host" and not declined.any()

    def _give_up(self, reason: str) -> None:
        self.decode_on = "host"
        self._launcher.close()
        warnings.warn(f"JPEGs will be decoded on the host, not the GPU, as {reason}", stacklevel=2)

    def count(self, images: int, accepted: list[Decoding]) -> None:
        self._images += images
        for decoding in accepted:
            self._decoded += int(np.count_nonzero(decoding.staged.tasks["jpeg"]["components"]))

    def report(self) -> dict[str, int]:
        return {
            "decoded_on_gpu": self._decoded,
            "decoded_on_host": self._images - self._decoded,
            "bytes_sent": self._bytes_sent,
            "memory_bytes": self._launcher.peak_bytes,
        }

    def close(self) -> None:
        self._launcher.close()
