"""A view of this Linux system that lacks the development files of all libraries but libjpeg."""

from __future__ import annotations

import sys
from pathlib import Path

from shell import JobError, run

HEADERS = ("xxhash.h", "libdeflate.h", "numa.h", "numaif.h", "webp/decode.h")
LIBRARIES = ("xxhash", "deflate", "numa", "webp*")


def without_headers(folder: Path) -> dict[str, str]:
    """Make the view in `folder`, and return the variables that confine a CMake build to it."""
    patterns = [f"include/{header}" for header in HEADERS]
    patterns += [
        f"{place}/lib{name}.{suffix}"
        for place in ("lib*", "lib/*-linux-*")
        for name in LIBRARIES
        for suffix in ("so", "a")
    ]
    prefixes = (Path("/usr"), Path("/usr/local"))
    hidden = {path for prefix in prefixes for each in patterns for path in prefix.glob(each)}
    # CMake searches Python's prefix too, and would pair conda's jpeglib.h with another libjpeg.
    if Path(sys.base_prefix, "conda-meta").is_dir():
        hidden.add(Path(sys.base_prefix).resolve())
    _mirror(Path("/"), folder, hidden)
    _check_hidden(folder)
    toolchain = folder.with_suffix(".cmake")
    toolchain.write_text(
        f'set(CMAKE_SYSROOT "{folder}")\n'
        "set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)\n"
        "set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)\n"
        "set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)\n",
        encoding="utf-8",
    )
    # An active conda environment would offer its own compiler and libraries.
    unset = dict.fromkeys(("CFLAGS", "LDFLAGS", "CMAKE_ARGS", "CMAKE_PREFIX_PATH"), "")
    return {**unset, "CC": "/usr/bin/cc", "CMAKE_TOOLCHAIN_FILE": str(toolchain)}


def _mirror(source: Path, view: Path, hidden: set[Path]) -> None:
    view.mkdir()
    for path in set(source.iterdir()) - hidden:
        if path.is_symlink():  # /lib must lead to the view's /usr/lib.
            (view / path.name).symlink_to(path.readlink())
        elif any(path in each.parents for each in hidden):
            _mirror(path, view / path.name, hidden)
        else:
            (view / path.name).symlink_to(path)


def _check_hidden(view: Path) -> None:
    probe = view.with_suffix(".c")
    probe.write_text(
        "".join(f'#if __has_include(<{header}>)\n"{header}"\n#endif\n' for header in HEADERS),
        encoding="utf-8",
    )
    if found := run(["/usr/bin/cc", f"--sysroot={view}", "-E", "-P", probe], quiet=True).split():
        raise JobError(f"the compiler can still find {', '.join(found)}")
