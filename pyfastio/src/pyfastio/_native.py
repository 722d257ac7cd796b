"""The one binding to libfastio."""

import ctypes
import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ._base.errors import FastioError, RowError, UsageError, out_of_memory
from ._base.platform import LIBRARY_NAME
from ._ffi import ffi
from ._version import __version__

__all__ = ["NativeError", "address", "call", "call_rows", "ffi", "lib", "pointer", "struct_dtype"]


def _find_library() -> Path:
    if override := os.environ.get("FASTIO_LIBRARY"):
        return Path(override)
    folders = [Path(__file__).parent]
    for prefix in dict.fromkeys([sys.prefix, sys.base_prefix]):
        folders += [Path(prefix, "lib"), Path(prefix, "Library", "bin")]
    for folder in folders:
        if (folder / LIBRARY_NAME).exists():
            return folder / LIBRARY_NAME
    raise ImportError(
        f"{LIBRARY_NAME} is in none of {', '.join(map(str, folders))}. "
        "Install the libfastio package, or set FASTIO_LIBRARY to the library's path."
    )


def _load(path: Path) -> Any:
    try:
        library = ffi.dlopen(str(path))
    except OSError as error:
        raise ImportError(f"cannot load {path}: {error}") from error
    version = ffi.string(library.fastio_version()).decode()
    if version != __version__:
        raise ImportError(
            f"{path} is libfastio {version}, but pyfastio is {__version__}. "
            "Install the same version of both."
        )
    return library


LIBRARY_PATH = _find_library()
lib = _load(LIBRARY_PATH)

SIMD_NAMES = {
    lib.FASTIO_SIMD_SCALAR: "scalar",
    lib.FASTIO_SIMD_AVX2: "avx2",
    lib.FASTIO_SIMD_AVX512: "avx512",
    lib.FASTIO_SIMD_NEON: "neon",
}


def simd_levels() -> dict[str, int]:
    """The kernels that this CPU runs, by name, with the best last."""
    best: int = lib.fastio_simd_detect()
    between = [lib.FASTIO_SIMD_AVX2] if best == lib.FASTIO_SIMD_AVX512 else []
    return {SIMD_NAMES[level]: level for level in (lib.FASTIO_SIMD_SCALAR, *between, best)}


@cache
def simd_level() -> int:
    """The kernels to run: the best that the CPU has, unless FASTIO_SIMD says otherwise."""
    usable = simd_levels()
    wanted = os.environ.get("FASTIO_SIMD", "").strip().lower() or [*usable][-1]
    if wanted not in usable:
        raise UsageError(f"FASTIO_SIMD is {wanted!r}, but this CPU runs {' or '.join(usable)}")
    return usable[wanted]


class NativeError(FastioError):
    """A failure that libfastio reported."""

    def __init__(self, message: str, status: int = 0, item: int = 0, system_code: int = 0) -> None:
        super().__init__(message)
        self.status = status
        self.item = item
        self.system_code = system_code


def call(function: Callable[..., int], *arguments: Any) -> None:
    """Call a function whose last parameter is a `fastio_error *`, and raise its failure."""
    error = ffi.new("fastio_error *")
    if status := function(*arguments, error):
        message = ffi.string(error.message).decode(errors="replace")
        raise NativeError(message, status, error.item, error.system_code)


def call_rows(function: Callable[..., int], *arguments: Any) -> None:
    """`call` for a function over one element per row, blaming the row that failed."""
    try:
        call(function, *arguments)
    except NativeError as error:
        if error.status == lib.FASTIO_ERROR_ARGUMENT:
            raise
        if error.status == lib.FASTIO_ERROR_MEMORY:
            raise out_of_memory(error.item, MemoryError(str(error)))  # noqa: B904
        raise RowError(error.item, str(error)) from None


def brief(function: Any) -> Callable[..., None]:
    """A function of unsigned integers and addresses that gives nothing, to be called with the GIL.

    It is for work of microseconds. cffi always lets go of the GIL, which a busy training loop may
    then keep for 5 ms.
    """
    unsigned = {4: ctypes.c_uint32, 8: ctypes.c_uint64}
    parameters = [unsigned[ffi.sizeof(each)] for each in ffi.typeof(function).args]
    return ctypes.PYFUNCTYPE(None, *parameters)(int(ffi.cast("uintptr_t", function)))


def pointer(array: Any, element: str = "char") -> Any:
    """A C array over a contiguous buffer, which it keeps alive."""
    return ffi.from_buffer(element + "[]", array)


def struct(name: str, *members: Any) -> Any:
    """A new C struct. Unlike `ffi.new`, it keeps alive the arrays that its members point to."""
    # The destructor only holds them. One in Python would swallow a Ctrl-C that arrived in it.
    return ffi.gc(ffi.new(name + " *", members), {None: members}.get)


def address(array: Any) -> int:
    """Where a contiguous buffer starts. The caller keeps it alive."""
    return int(ffi.cast("uintptr_t", ffi.from_buffer(array)))


@cache
def struct_dtype(name: str) -> np.dtype[np.void]:
    """The numpy layout of a struct of integers and pointers, so arrays of it fill by column."""
    members = ffi.typeof(name).fields
    return np.dtype(
        {
            "names": [member_name for member_name, _ in members],
            "formats": [_member_dtype(member.type) for _, member in members],
            "offsets": [member.offset for _, member in members],
            "itemsize": ffi.sizeof(name),
        }
    )


def _member_dtype(ctype: Any) -> np.dtype[Any]:
    if ctype.kind == "struct":
        return struct_dtype(ctype.cname)
    # Always signed: numpy turns a sum of int64 and uint64 into floats.
    return np.dtype(f"i{ffi.sizeof(ctype)}")
