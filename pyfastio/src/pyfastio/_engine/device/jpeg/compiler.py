"""Compiling the kernels with NVRTC, which needs neither a driver nor a compiler of the user's."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...._native import ffi, lib

DECODING_THREADS = 64  # in a block of either decoding kernel; it sizes `decode_blocks`' memory

# Each comes after those that it holds.
_STRUCTS = (
    "fastio_image_options",
    "fastio_gpu_code",
    "fastio_gpu_tables",
    "fastio_gpu_checkpoint",
    "fastio_gpu_groups",
    "fastio_gpu_jpeg",
    "fastio_gpu_axis",
    "fastio_gpu_task",
)
_INTEGERS = {8: "char", 16: "short", 32: "int", 64: "long long"}


class KernelError(Exception):
    """The kernels cannot be compiled, loaded or launched."""


class Compiled(NamedTuple):
    image: bytes
    log: str


def _shared_header() -> str:
    """libfastio's structs as the binding has them, so that the two sides cannot drift apart."""
    lines = ["#pragma once", f"#define DECODING_THREADS {DECODING_THREADS}"]
    for bits, name in _INTEGERS.items():
        lines.append(f"typedef signed {name} int{bits}_t; typedef unsigned {name} uint{bits}_t;")
    for name in dir(lib):
        if name.isupper():
            lines.append(f"#define {name} {getattr(lib, name)}")
    for struct in _STRUCTS:
        members = (ffi.getctype(member.type, name) for name, member in ffi.typeof(struct).fields)
        lines.append(f"struct {struct} {{ {'; '.join(members)}; }};")
        lines.append(f'static_assert(sizeof({struct}) == {ffi.sizeof(struct)}, "{struct}");')
    return "\n".join(lines)


def kernel_sources() -> dict[str, str]:
    """The text of each file, by name."""
    from importlib import resources  # It is slow to import, and only a GPU needs it.

    files = resources.files(__package__).joinpath("kernels").iterdir()
    texts = {file.name: file.read_text(encoding="utf-8") for file in files}
    return {"libfastio.h": _shared_header(), **dict(sorted(texts.items()))}


def _checked(result: tuple[Any, ...]) -> Any:
    """The value that follows the status in what an NVRTC call returns."""
    if result[0]:
        raise KernelError(f"NVRTC gave {result[0].name}")
    return result[-1]


def _output(program: Any, get_size: Any, get: Any) -> bytes:
    buffer = bytes(_checked(get_size(program)))
    _checked(get(program, buffer))
    return buffer


def architecture_for(major: int, minor: int) -> str:
    """The architecture to compile for, given a GPU's compute capability.

    It is machine code if NVRTC knows the GPU, since a driver refuses PTX that is newer than itself.
    """
    from cuda.bindings import nvrtc

    known, wanted = _checked(nvrtc.nvrtcGetSupportedArchs()), 10 * major + minor
    if wanted < min(known):
        raise KernelError(f"this NVRTC does not compile for a GPU as old as sm_{wanted}")
    return f"sm_{wanted}" if wanted in known else f"compute_{max(n for n in known if n < wanted)}"


def compile_kernels(
    architecture: str, sources: Mapping[str, str] | None = None, options: Sequence[str] = ()
) -> Compiled:
    """A cubin for an architecture such as "sm_90", or PTX for one such as "compute_90"."""
    from cuda.bindings import nvrtc

    sources = kernel_sources() if sources is None else sources
    whole = "".join(f'#include "{name}"\n' for name in sources if name.endswith(".cu")).encode()
    names, texts = [name.encode() for name in sources], [text.encode() for text in sources.values()]
    program = _checked(nvrtc.nvrtcCreateProgram(whole, b"fastio.cu", len(names), texts, names))
    # A fused multiply-add rounds differently from the host's two steps.
    flags = [f"--gpu-architecture={architecture}", "--std=c++17", "--fmad=false", *options]
    try:
        [failure] = nvrtc.nvrtcCompileProgram(program, len(flags), [f.encode() for f in flags])
        log = _output(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
        text = log.rstrip(b"\0").decode(errors="replace")
        if failure:
            raise KernelError(f"NVRTC gave {failure.name}: {text}")
        if architecture.startswith("sm_"):
            return Compiled(_output(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN), text)
        return Compiled(_output(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX), text)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
