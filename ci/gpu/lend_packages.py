"""Link some of this Python's packages, and all that they need, into another's site-packages.

Usage: python lend_packages.py FOLDER PACKAGE...
"""

import sys
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement


def with_needs(names: list[str]) -> dict[str, metadata.Distribution]:
    found: dict[str, metadata.Distribution] = {}
    while names:
        package = metadata.distribution(names.pop())
        if package.name not in found:
            found[package.name] = package
            needs = map(Requirement, package.requires or [])
            names += [need.name for need in needs if not need.marker or need.marker.evaluate()]
    return found


def lend(folder: Path, names: list[str]) -> None:
    for package in with_needs(names).values():
        for top in {file.parts[0] for file in package.files or []} - {"..", "__pycache__"}:
            if not (folder / top).is_symlink():
                (folder / top).symlink_to(str(package.locate_file(top)))


if __name__ == "__main__":
    lend(Path(sys.argv[1]), sys.argv[2:])
