"""Deciding whether what the kernels made may be delivered."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from ...._data.columns import flat, from_flat, resolve, starts_of
from ...._data.moves import Scale
from ...._device.columns import Tensors
from ...._device.devices import CudaDevice
from ...._media.image.column import Images
from ...._order.schedule import Ways
from ...staging import Staged, are_jpegs, ways_of
from .compiler import KernelError
from .launching import Launcher

# Of the images that the host decodes, the kernels decline only those whose blocks overflow. Those
# are so rare that more than this many, among the few that are compared, show a fault.
_MOST_DECLINED = 3


class Decoding(NamedTuple):
    """One field of a batch, under way on the GPU. Its copies are on the host once `done`."""

    staged: Staged
    scale: Scale | None
    images: Tensors
    declined: Any
    copy: Any  # of the images, if they are to be compared with the host's
    done: Any


def _differing_rows(decoding: Decoding) -> np.ndarray:
    """For each row, whether the GPU's pixels differ from the host's, if the host has any."""
    shapes, made = decoding.staged.shapes, decoding.copy.numpy()
    starts, differing = starts_of(shapes.prod(axis=1)), np.zeros(len(shapes), bool)
    for rows, _, expected in decoding.staged.checked:
        assert expected is not None
        if decoding.scale:
            scaled = Images.from_pixels(from_flat(expected, shapes[rows])).scaled(decoding.scale)
            assert scaled is not None
            expected = flat(resolve(scaled))
        first = starts[rows.start]
        unequal = expected != made[first : first + len(expected)]
        differing[rows] = np.logical_or.reduceat(unequal, starts[rows] - first)
    return differing


class GpuDecoder:
    """A loader's use of the kernels.

    It trusts a way through them only once that has given the host's bytes.
    """

    def __init__(self, device: CudaDevice) -> None:
        self.trusted: Ways | None = frozenset()  # It is None once the host has taken over.
        self._device = device
        self._launcher = Launcher(device)
        self._warning = ""
        self._images = self._decoded = self._bytes_sent = self._wrongly_declined = 0

    def check_again(self) -> None:
        """Compare with the host again, as a new pipeline may take new paths through the kernels."""
        if self.trusted is not None:
            self.trusted, self._wrongly_declined = frozenset(), 0

    def start(self, staged: Staged, scale: Scale | None) -> Decoding | None:
        """Start decoding on the device's stream. Return None if the host must decode instead."""
        if self.trusted is None:
            return None
        try:
            images, declined = self._launcher.launch(staged, scale)
        except KernelError as error:
            self._give_up(f"its kernels cannot be used: {error}")
            return None
        download = self._device.download
        copies = download(declined), download(images.flat()) if staged.checked else None
        done = self._device.torch.cuda.Event(blocking=True)  # The host sleeps, and does not spin.
        done.record()
        return Decoding(staged, scale, images, *copies, done)

    def accepts(self, decoding: Decoding) -> bool:
        """Whether the images may be delivered. It waits for the kernels, which find any damage."""
        decoding.done.synchronize()
        declined = decoding.declined.numpy() != 0
        if decoding.staged.checked and self.trusted is not None:
            self._compare(decoding, declined, self.trusted)
        return self.trusted is not None and not declined.any()

    def _compare(self, decoding: Decoding, declined: np.ndarray, trusted: Ways) -> None:
        compared = np.zeros_like(declined)
        for parcel in decoding.staged.checked:
            compared[parcel.rows] = True
        self._wrongly_declined += int(declined[compared].sum())
        differs = (_differing_rows(decoding) & ~declined).any()
        if differs or self._wrongly_declined > _MOST_DECLINED:
            name = self._device.torch.cuda.get_device_name(self._device.cuda_index)
            self._give_up(f"{name} gave other pixels than the host when the two were compared")
        elif not declined.any():
            self.trusted = trusted | ways_of(decoding.staged.tasks[compared])

    def _give_up(self, reason: str) -> None:
        self.trusted = None
        self._launcher.close()
        self._warning = f"JPEGs will be decoded on the host, not the GPU, as {reason}"

    def warn_if_given_up(self) -> None:
        """Warn once that the host has taken over.

        It is called on delivery, because what is raised while a batch is sent ahead is dropped.
        """
        message, self._warning = self._warning, ""
        if message:
            warnings.warn(message, stacklevel=2)

    def count(self, images: int, accepted: list[Decoding]) -> None:
        self._images += images
        for decoding in accepted:
            self._decoded += int(are_jpegs(decoding.staged.tasks).sum())
            self._bytes_sent += decoding.staged.nbytes

    def report(self) -> dict[str, int]:
        return {
            "decoded_on_gpu": self._decoded,
            "decoded_on_host": self._images - self._decoded,
            "bytes_sent": self._bytes_sent,
            "memory_bytes": self._launcher.peak_bytes,
        }

    def close(self) -> None:
        self._launcher.close()
