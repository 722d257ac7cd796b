"""The workers' share: cutting out of each file the bytes that its crop needs."""

from typing import Any, NamedTuple

import numpy as np

from .._base.errors import BlameField, RowError
from .._data.columns import Deferred
from .._media.image.column import Images
from .._native import call_rows, ffi, lib, pointer, struct_dtype
from .._order.schedule import Ways
from .._pipeline.chunk import Chunk
from .._system.buffers import Allocate
from .assembly import ShapeClash

# The most device memory that the kernels work in. An image that needs more is decoded on the host.
WORKSPACE_LIMIT = 256 << 20

_TASK = struct_dtype("fastio_gpu_task")
_BYTE = np.dtype(np.uint8)


def are_jpegs(tasks: np.ndarray) -> np.ndarray:
    """Which tasks the kernels decode. For the others they are sent pixels."""
    return np.asarray(tasks["jpeg"]["components"] != 0)


def ways_of(tasks: np.ndarray) -> Ways:
    """The ways in which the kernels decode these tasks, and those in which they resize them."""
    jpeg, y, x = tasks["jpeg"], tasks["y"], tasks["x"]
    sampling = jpeg["components"], jpeg["blocks_x"], jpeg["blocks_y"]
    decoding = np.stack([*sampling, jpeg["segments"] > 0, jpeg["restart_interval"] > 0], axis=1)
    resized = (y["crop_length"] != y["resized_length"]) | (x["crop_length"] != x["resized_length"])
    resizing = np.stack([resized, tasks["quick"]], axis=1)
    return frozenset(map(tuple, decoding.tolist() + resizing.tolist()))


class Parcel(NamedTuple):
    """The bytes to send for some consecutive rows."""

    rows: slice
    payload: np.ndarray
    expected: np.ndarray | None  # the host's own pixels, if the kernels are to be checked


class Staged(Deferred):
    """A batch's images, which the kernels have yet to decode. There is a task for each row."""

    def __init__(self, tasks: np.ndarray, parcels: list[Parcel]) -> None:
        self.tasks = tasks
        self.parcels = parcels

    @property
    def checked(self) -> list[Parcel]:
        """The parcels that have the host's pixels too."""
        return [parcel for parcel in self.parcels if parcel.expected is not None]

    @property
    def shapes(self) -> np.ndarray:
        shapes = np.full((len(self.tasks), 3), 3, np.int64)
        shapes[:, 0] = self.tasks["y"]["window_length"]
        shapes[:, 1] = self.tasks["x"]["window_length"]
        return shapes

    @property
    def dtype(self) -> np.dtype[Any]:
        return _BYTE

    @property
    def nbytes(self) -> int:
        return self.tasks.nbytes + sum(parcel.payload.nbytes for parcel in self.parcels)

    def write(self, out: np.ndarray) -> None:
        raise AssertionError("only the kernels can decode staged images")


class StagedOutput:
    """Each chunk makes a parcel of its own, so that no byte is copied twice on the host."""

    def __init__(self, name: str, rows: int, allocate: Allocate, trusted: Ways) -> None:
        self._name = name
        self._allocate = allocate
        self._trusted = trusted
        self._tasks = np.zeros(rows, _TASK)
        self._parcels: dict[int, Parcel] = {}

    def put(self, start: int, chunk: Chunk) -> None:
        images = chunk.columns[self._name]
        if not isinstance(images, Images):
            images = Images.from_pixels(chunk.arrays(self._name))
        rows, expected = slice(start, start + len(chunk)), None
        with BlameField(self._name):
            try:
                payload = self._stage(images, self._tasks[rows])
            except RowError as error:
                if not images.declined(error):
                    raise
                images = Images.from_pixels(chunk.arrays(self._name))
                payload = self._stage(images, self._tasks[rows])
            if not ways_of(self._tasks[rows]) <= self._trusted:
                expected = np.empty(images.shapes.prod(axis=1).sum(), _BYTE)
                images.write(expected)
        self._parcels[start] = Parcel(rows, payload, expected)
        chunk.stopwatch.lap(images.stage)

    def _stage(self, images: Images, tasks: np.ndarray) -> np.ndarray:
        jobs, count = pointer(images.jobs(), "fastio_image_job"), len(tasks)
        payload = self._allocate((lib.fastio_gpu_room(jobs, count),), _BYTE)
        used = ffi.new("uint64_t *")
        request = jobs, count, images.options(), WORKSPACE_LIMIT
        results = pointer(tasks, "fastio_gpu_task"), pointer(payload, "uint8_t"), len(payload), used
        call_rows(lib.fastio_gpu_stage, *request, *results)
        return payload[: used[0]]

    def finish(self, clash: ShapeClash) -> Staged:
        return Staged(self._tasks, [self._parcels[start] for start in sorted(self._parcels)])
