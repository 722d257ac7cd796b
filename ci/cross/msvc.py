"""As near to MSVC as Linux gets: clang in MSVC's mode, with Wine's headers for Microsoft's."""

import json
import shlex
from pathlib import Path

from . import debian, tools, wine, zig
from .job import Job

DEBIAN_PACKAGES: list[str] = []
SDK = ["libwine-dev"]
# clang accepts these even in this mode, and MSVC does not.
EXTENSIONS = ["vla", "pointer-arith", "gnu", "c23-extensions", "zero-length-array"]
RUNTIME = ["ucrtbase", "kernel32", "winecrt0", "compiler-rt", "ntdll"]


def download(job: Job) -> None:
    tools.conda_packages(job, job.folder / "libraries", "win-64", [*tools.LIBRARIES, "ucrt"])
    sdk = job.folder / "sdk"
    tools.cached(sdk, SDK, lambda: debian.unpack_from_release(job, wine.RELEASE, SDK, sdk))
    wine.download(job)
    zig.download(job)


def check(job: Job) -> None:
    libraries = job.folder / "libraries"
    build = tools.build(job, libraries / "Library", **_settings(job))
    _parse_as_microsofts_compiler(job, build)
    with wine.running(job, [libraries, libraries / "Library" / "bin"]) as variables:
        tools.run_c_tests(job, build, variables)


def _parse_as_microsofts_compiler(job: Job, build: Path) -> None:
    """This reaches the branches that clang skips. MSVC takes any intrinsic in any function."""
    options = ["/Zs", "-Qunused-arguments", "-U__clang__", "/clang:-march=icelake-server"]
    steps = json.loads((build / "compile_commands.json").read_text(encoding="utf-8"))
    for step in steps:
        compiler, *arguments = shlex.split(step["command"])
        job.run(compiler, *options, *arguments, cwd=build)
    job.say(f"{len(steps)} files compile in MSVC's mode, with clang's branches and with MSVC's")


def _settings(job: Job) -> dict[str, str | Path]:
    sdk = job.folder / "sdk" / "usr"
    headers = [
        zig.LIBRARY / "include",
        *(sdk / "include/wine/wine" / n for n in ("msvcrt", "windows")),
    ]
    archives = sdk / "lib" / "x86_64-linux-gnu" / "wine" / "x86_64-windows"
    options = ["--driver-mode=cl", "--target=x86_64-pc-windows-msvc", "/X", "/D_UCRT"]
    options += ["/GS-", "/Zl"]  # Microsoft's own libraries are not here.
    options += [f"/imsvc{folder}" for folder in headers]
    options += [f"/FI{Path(__file__).with_suffix('.h')}"]
    options += [f"-Werror={name}" for name in EXTENSIONS]
    return {
        "CMAKE_SYSTEM_NAME": "Windows",
        "CMAKE_SYSTEM_PROCESSOR": "AMD64",
        "CMAKE_C_COMPILER": zig.script(job, "clang", *options),
        "CMAKE_LINKER": zig.script(job, "lld-link", "/manifest:no"),
        "CMAKE_AR": zig.script(job, "lib"),
        "CMAKE_RC_COMPILER": zig.script(job, "rc"),
        "CMAKE_C_STANDARD_LIBRARIES": " ".join(str(archives / f"lib{n}.a") for n in RUNTIME),
        "CMAKE_TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
        "CMAKE_EXE_LINKER_FLAGS": "/manifest:no",
        "CMAKE_SHARED_LINKER_FLAGS": "/manifest:no /entry:DllMainCRTStartup",
        "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
        "CMAKE_CROSSCOMPILING_EMULATOR": wine.PROGRAM,
    }
