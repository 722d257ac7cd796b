"""What `fastio doctor` prints."""

import platform
import sys
from importlib import metadata

from .. import _native
from .._base.errors import FastioError
from .._media.image.checkpoints import Hold, chosen_budget
from .._native import ffi, lib
from .._system import cpus, numa
from .._system.platform import cpu_quota
from .._system.shared_memory import SharedArray
from .._version import __version__
from .terminal import count_of, size_of

PACKAGES = ("numpy", "cffi", "pillow", "numba", "soundfile", "soxr", "torch", "cuda-bindings")
_LEFT_TO_PILLOW = "not in this build, so Pillow decodes {}, more slowly"


def report() -> str:
    """The facts that a bug report or a slow loader calls for, one to a line."""
    ranks = cpus.local_ranks()
    rows = {
        "platform": platform.platform(),
        "python": f"{platform.python_version()} ({sys.executable})",
        "pyfastio": __version__,
        "libfastio": f"{_text(lib.fastio_version())} ({_native.LIBRARY_PATH})",
        "libjpeg-turbo": _text(lib.fastio_jpeg_library_version()),
        "libdeflate": _libdeflate(),
        "libwebp": _libwebp(),
        **{name: _installed_version(name) for name in PACKAGES},
        "SIMD": _simd(),
        "NUMA nodes": _nodes(),
        "usable CPUs": _usable_cpus(),
        "local rank": f"{ranks.rank} of {ranks.count}",
        "default threads": str(cpus.default_threads()),
        "shared memory": _shared_memory(),
        "checkpoints": _checkpoints(),
    }
    width = max(map(len, rows)) + 2
    return "\n".join(f"{name:<{width}}{value}" for name, value in rows.items())


def _text(string: object) -> str:
    return str(ffi.string(string).decode())


def _libdeflate() -> str:
    version = lib.fastio_png_library_version()
    return _text(version) if version else _LEFT_TO_PILLOW.format("PNG")


def _libwebp() -> str:
    version: int = lib.fastio_webp_library_version()
    return ".".join(map(str, version.to_bytes(3))) if version else _LEFT_TO_PILLOW.format("WebP")


def _installed_version(package: str) -> str:
    try:
        return metadata.version(package)  # importing torch would take seconds
    except metadata.PackageNotFoundError:
        return "not installed"


def _simd() -> str:
    try:
        level = _native.simd_level()
    except FastioError as error:
        return str(error)
    name, best = _native.SIMD_NAMES[level], [*_native.simd_levels()][-1]
    return name if name == best else f"{name} (set by FASTIO_SIMD; the CPU has {best})"


def _nodes() -> str:
    if not numa.available():
        return "1 (this system or build has no NUMA support)"
    counts = [str(numa.cpu_count(node)) for node in range(numa.node_count())]
    return f"{len(counts)} (usable CPUs on each: {', '.join(counts)})"


def _usable_cpus() -> str:
    quota = cpu_quota()
    return str(cpus.usable_cpus()) + (f" (the quota is {quota:g})" if quota else "")


def _shared_memory() -> str:
    try:
        SharedArray(1, "uint8")
    except FastioError as error:
        return str(error)
    return "works"


def _checkpoints() -> str:
    try:
        held = Hold(chosen_budget()).report()
    except FastioError as error:
        return str(error)
    if not held["budget"]:
        return "not remembered: FASTIO_CHECKPOINT_MEMORY is too small, or the system refuses it"
    return f"{count_of(held['files'], 'file')} remembered, in up to {size_of(held['budget'])}"
