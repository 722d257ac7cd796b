"""Sending staged images to the GPU, and running the kernels over them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...._data.columns import starts_of
from ...._data.moves import Scale
from ...._device.columns import Tensors
from ...._device.devices import CudaDevice
from ...._media.image.column import store_options
from ...staging import WORKSPACE_LIMIT, Staged
from .compiler import DECODING_THREADS
from .driver import load_kernels

_PIXEL_THREADS = 256
_GROUP_BLOCKS = 8  # of a recoded JPEG; each gets a thread
# Enough to fill any GPU. Beyond it, each thread takes several of its image's items.
_MOST_BLOCKS = 1 << 14


class Launched(NamedTuple):
    images: Tensors
    declined: Any  # on the device: whether each row has damage, or a block that overflows


def _waves(sizes: np.ndarray) -> Iterator[slice]:
    """Runs of rows whose workspaces, of these sizes, fit the limit together."""
    ends, start = sizes.cumsum(), 0
    while start < len(sizes):
        fitting = int(ends.searchsorted(ends[start] - sizes[start] + WORKSPACE_LIMIT, "right"))
        stop = min(max(fitting, start + 1), start + _MOST_BLOCKS)
        yield slice(start, stop)
        start = stop


def _groups_in(tasks: np.ndarray) -> np.ndarray:
    """How many groups each task has. Only a recoded JPEG's has any."""
    luma, chroma = tasks["jpeg"]["luma_groups"], tasks["jpeg"]["chroma_groups"]
    return np.asarray(luma["rows"] * luma["columns"] + 2 * chroma["rows"] * chroma["columns"])


class Launcher:
    """Launches the kernels. It must always be on the same stream, as waves share a workspace."""

    def __init__(self, device: CudaDevice) -> None:
        self._device = device
        self._workspace: Any = ()
        self.peak_bytes = 0  # of the workspace, and one batch's staged bytes and decoded images

    def launch(self, staged: Staged, scale: Scale | None) -> Launched:
        torch, device = self._device.torch, self._device.device
        tasks, shapes = staged.tasks.copy(), staged.shapes
        lengths, dtype = shapes.prod(axis=1), getattr(torch, scale.dtype if scale else "uint8")
        result = torch.empty(int(lengths.sum()), dtype=dtype, device=device)
        declined = torch.zeros(len(tasks), dtype=torch.int32, device=device)
        tasks["dest"] = result.data_ptr() + starts_of(lengths) * dtype.itemsize

        payloads = [self._device.upload(parcel.payload) for parcel in staged.parcels]
        for parcel, payload in zip(staged.parcels, payloads, strict=True):
            tasks["payload"][parcel.rows] += payload.data_ptr()
        sizes = tasks["workspace_size"]
        waves = list(_waves(sizes))
        workspace = self._workspace_of(max(int(sizes[wave].sum()) for wave in waves))
        for wave in waves:
            tasks["workspace"][wave] = workspace.data_ptr() + starts_of(sizes[wave])
        self.peak_bytes = max(self.peak_bytes, len(workspace) + staged.nbytes + result.nbytes)

        for wave in waves:
            self._run(tasks[wave], declined.data_ptr() + wave.start * declined.itemsize, scale)
        planar = scale and scale.planar
        return Launched(Tensors(result, np.roll(shapes, 1, axis=1) if planar else shapes), declined)

    def _workspace_of(self, size: int) -> Any:
        """A workspace of at least `size` bytes.

        It grows by doubling and is kept, since ever new sizes would fragment torch's cache.
        """
        if len(self._workspace) < size:
            torch, size = self._device.torch, 1 << (size - 1).bit_length()
            self._workspace = ()
            self._workspace = torch.empty(size, dtype=torch.uint8, device=self._device.device)
        return self._workspace

    def _run(self, tasks: np.ndarray, declined: int, scale: Scale | None) -> None:
        cuda = self._device.torch.cuda
        kernels = load_kernels(*cuda.get_device_capability())
        stream, sent = cuda.current_stream().cuda_stream, self._device.upload(tasks.view(np.uint8))

        def run(name: str, items: np.ndarray, threads: int, *arguments: Any) -> None:
            if blocks := min(-(-int(items.max()) // threads), _MOST_BLOCKS // len(tasks)):
                grid = blocks, len(tasks)
                kernels.launch(name, grid, threads, stream, sent.data_ptr(), *arguments)

        jpeg = tasks["jpeg"]
        height, width = tasks["y"]["window_length"], tasks["x"]["window_length"]
        run("decode_blocks", jpeg["rows"] * jpeg["segments"], DECODING_THREADS, declined)
        run("decode_groups", _GROUP_BLOCKS * _groups_in(tasks), DECODING_THREADS, declined)
        run("make_rgb", jpeg["height"] * jpeg["width"], _PIXEL_THREADS)
        run("make_taps", height + width, _PIXEL_THREADS)
        run("resize", height.astype(np.int64) * width, _PIXEL_THREADS, store_options(scale))

    def close(self) -> None:
        self._workspace = ()
