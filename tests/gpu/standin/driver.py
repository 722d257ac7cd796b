"""The functions of libcuda.so.1 that the product calls."""

import ctypes
import enum
import os
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_uint, c_void_p

from . import ptx, toolchain
from .errors import Fault
from .kernel import Kernel

_Out = POINTER(c_void_p)
_SIGNATURES = {
    "cuGetErrorName": [c_int, POINTER(c_char_p)],
    "cuLibraryLoadData": [_Out, c_char_p, c_void_p, c_void_p, c_uint, c_void_p, c_void_p, c_uint],
    "cuLibraryGetKernel": [_Out, c_void_p, c_char_p],
    "cuLaunchKernel": [c_void_p, *[c_uint] * 7, c_void_p, POINTER(c_void_p), c_void_p],
}


class Status(enum.IntEnum):
    CUDA_SUCCESS = 0
    CUDA_ERROR_INVALID_VALUE = 1
    CUDA_ERROR_NO_BINARY_FOR_GPU = 209
    CUDA_ERROR_NOT_FOUND = 500
    CUDA_ERROR_UNKNOWN = 999


_NAMES = {status.value: status.name.encode() for status in Status}


class Driver:
    """It must be made before NVIDIA's bindings first call the driver, and be kept for good."""

    def __init__(self, gpu):
        self._gpu = gpu
        self._handles = [None]
        self._libraries = {}
        self._functions = {
            name.encode(): CFUNCTYPE(c_int, *arguments)(self._guarded(getattr(self, name)))
            for name, arguments in _SIGNATURES.items()
        }
        self._finder = CFUNCTYPE(c_void_p, c_char_p)(self._find)
        # NVRTC's cache uses the driver's private tables, and crashes without them.
        os.environ["CUDA_CACHE_DISABLE"] = "1"
        # Whoever asks for libcuda.so.1 now gets the library that is already loaded by that name.
        source = (toolchain.HERE / "libcuda.c").read_text(encoding="utf-8")
        library = toolchain.load("libcuda", source, ["-Wl,-soname,libcuda.so.1"])
        library.standin_set_finder(self._finder)

    def cuGetErrorName(self, status, name):
        name[0] = _NAMES.get(status)
        return Status.CUDA_SUCCESS if status in _NAMES else Status.CUDA_ERROR_INVALID_VALUE

    def cuLibraryLoadData(self, library, image, *options):
        if image.startswith(b"\x7fELF"):
            return Status.CUDA_ERROR_NO_BINARY_FOR_GPU
        if image not in self._libraries:
            entries = ptx.parse(image.decode())
            kernels = {entry.name: Kernel(entry, self._gpu.memory) for entry in entries}
            self._libraries[image] = self._handle(kernels)
        library[0] = self._libraries[image]
        return Status.CUDA_SUCCESS

    def cuLibraryGetKernel(self, kernel, library, name):
        if not (found := self._handles[library].get(name.decode())):
            return Status.CUDA_ERROR_NOT_FOUND
        kernel[0] = self._handle(found)
        return Status.CUDA_SUCCESS

    def cuLaunchKernel(self, handle, *arguments):
        grid, block, (shared, stream, pointers, extra) = (
            arguments[:3],
            arguments[3:6],
            arguments[6:],
        )
        gpu, kernel = self._gpu, self._handles[handle]
        if shared or extra:
            raise Fault("the stand-in has no dynamic shared memory, and takes no `extra`")
        if not kernel.accepts(grid, block):
            gpu.report(Fault(f"{kernel.name} cannot run as a grid {grid} of blocks {block}"))
            return Status.CUDA_ERROR_INVALID_VALUE
        sizes = kernel.parameter_sizes
        values = [ctypes.string_at(pointers[i], size) for i, size in enumerate(sizes)]
        gpu.launches.append(kernel.name)
        used = self._allocations(values)
        gpu.submit(lambda: kernel.run(grid, block, values), used, gpu.streams[stream or 0])
        return Status.CUDA_SUCCESS

    def _allocations(self, values):
        """Those that the parameters point into, from a pointer or from a structure's member."""
        words = [value[i : i + 8] for value in values for i in range(0, len(value), 8)]
        found = [self._gpu.allocator.find(int.from_bytes(word, "little")) for word in words]
        return [allocation for allocation in found if allocation]

    def _handle(self, value):
        self._handles.append(value)
        return len(self._handles) - 1

    def _find(self, name):
        return ctypes.cast(self._functions.get(name), c_void_p).value

    def _guarded(self, function):
        """ctypes would print an exception, and then return whatever was in a register."""

        def call(*arguments):
            try:
                return function(*arguments)
            except BaseException as error:
                self._gpu.report(error)
                return Status.CUDA_ERROR_UNKNOWN

        return call
