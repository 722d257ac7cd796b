"""Loading and launching the kernels. Memory, streams and events are torch's."""

import sys
from functools import cache
from typing import Any

from ...._base.extras import EXTRAS, needs_extra
from ...._native import ffi
from .compiler import KernelError, architecture_for, compile_kernels

_NAMES = ("decode_blocks", "decode_groups", "make_rgb", "make_taps", "resize")
_OLDEST_CUDA = 12


def _checked(result: tuple[Any, ...]) -> Any:
    """The value that follows the status in what a call of the driver returns."""
    if result[0]:
        raise KernelError(f"the CUDA driver gave {result[0].name}")
    return result[-1]


class Kernels:
    """The loaded kernels. They belong to no context, so they serve every GPU of an architecture."""

    def __init__(self, image: bytes) -> None:
        from cuda.bindings import driver

        self._driver = driver
        library = _checked(driver.cuLibraryLoadData(image, [], [], 0, [], [], 0))
        self._kernels = {
            name: _checked(driver.cuLibraryGetKernel(library, name.encode())) for name in _NAMES
        }

    def launch(
        self, name: str, grid: tuple[int, int], threads: int, stream: int, *arguments: Any
    ) -> None:
        """Each argument is an address on the device, or a pointer to a struct to pass by value."""
        values = [ffi.new("uint64_t *", a) if isinstance(a, int) else a for a in arguments]
        pointers = ffi.new("void *[]", values)
        table = int(ffi.cast("uintptr_t", pointers))
        sizes = (*grid, 1, threads, 1, 1)
        _checked(self._driver.cuLaunchKernel(self._kernels[name], *sizes, 0, stream, table, 0))


def _how_to_get_bindings() -> str:
    """The bindings must be for torch's major version of CUDA."""
    _, bindings = EXTRAS["cuda"]
    if version := sys.modules["torch"].version.cuda:
        major = int(version.partition(".")[0])
        if major < _OLDEST_CUDA:
            return f"decoding on a GPU needs torch for CUDA {_OLDEST_CUDA} or later, not {version}"
        bindings += f",<{major + 1}"
    return needs_extra("decoding on a GPU", "cuda", [bindings])


@cache
def load_kernels(major: int, minor: int) -> Kernels:
    """Compile and load the kernels for a compute capability, once for each process."""
    try:
        return Kernels(compile_kernels(architecture_for(major, minor)).image)
    except (ImportError, OSError, RuntimeError) as error:  # a package or a library is missing
        raise KernelError(f"{error}; {_how_to_get_bindings()}") from error
