"""Fetch the C libraries of a self-contained wheel, and put them and their licences inside it.

`ci/run.py packages wheel` and cibuildwheel both run this, before and after they build. It needs
the packages in wheel_tools.txt, and no conda installer.
"""

import argparse
import asyncio
import json
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import rattler

LIBRARIES = ["libjpeg-turbo", "libdeflate", "libwebp-base"]
GLIBC = "2.17"
# The oldest system that the packages must run on, as the solver names it.
SYSTEMS = {
    "linux": {"__unix": "0", "__glibc": GLIBC},
    "osx": {"__unix": "0", "__osx": "11.0"},
    "win": {"__win": "10"},
}
# Beside the libraries: a folder of texts for each, with an ABOUT that has its licence's name.
LICENCES = "licences"
ABOUT = "ABOUT.txt"


def fetch(folder: Path, subdir: str) -> None:
    libraries, compiler = LIBRARIES, []
    if subdir.startswith("linux"):
        libraries = [*LIBRARIES, "libnuma"]
        compiler = [f"gcc_impl_{subdir} 15.*", f"sysroot_{subdir} {GLIBC}.*"]
    asyncio.run(_install(folder, subdir, [*libraries, *compiler]))
    # Only xxHash's header is used, so this machine's package serves every platform.
    asyncio.run(_install(folder / "xxhash", str(rattler.Subdir.current()), ["xxhash"]))
    shutil.rmtree(folder / LICENCES, ignore_errors=True)
    for path in [*folder.glob("conda-meta/*.json"), *folder.glob("xxhash/conda-meta/*.json")]:
        record = json.loads(path.read_text(encoding="utf-8"))
        if record["name"] in (*libraries, "xxhash"):
            _collect_licence(folder, record)


async def _install(prefix: Path, subdir: str, packages: list[str]) -> None:
    target, system = rattler.Subdir(subdir), SYSTEMS[subdir.split("-")[0]]
    records = await rattler.solve(
        ["conda-forge"],
        packages,
        platforms=[target, rattler.Subdir("noarch")],
        virtual_packages=[_virtual_package(name, version) for name, version in system.items()],
    )
    await rattler.install(records, prefix, platform=target, show_progress=False)


def _virtual_package(name: str, version: str) -> rattler.GenericVirtualPackage:
    parts = rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
    return rattler.GenericVirtualPackage(*parts)


def _collect_licence(folder: Path, record: dict[str, str]) -> None:
    info, texts = Path(record["extracted_package_dir"], "info"), folder / LICENCES / record["name"]
    shutil.copytree(info / "licenses", texts)
    # libjpeg-turbo's licence refers to this file for the terms of the IJG.
    for name in record["files"]:
        if name.endswith("/README.ijg"):
            shutil.copy(folder / name, texts)
    about = json.loads((info / "about.json").read_text(encoding="utf-8"))
    (texts / ABOUT).write_text(
        f"Package: {record['fn']}, from conda-forge\n"
        f"Source: {about.get('dev_url') or about['home']}\n"
        f"Licence: {record['license']}\n",
        encoding="utf-8",
    )


def repair(folder: Path, wheel: Path, destination: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        _run("wheel", "unpack", "--dest", scratch, wheel)
        [contents] = scratch.iterdir()
        [dist_info] = contents.glob("*.dist-info")
        _add_licences(folder / LICENCES, dist_info)
        _run("wheel", "pack", "--dest-dir", scratch, contents)
        [licensed] = scratch.glob("*.whl")
        _run(*_bundler(folder, wheel.name), "--wheel-dir", destination, licensed)


def _add_licences(licences: Path, dist_info: Path) -> None:
    shutil.copytree(licences, dist_info / "licenses", dirs_exist_ok=True)
    path = dist_info / "METADATA"
    metadata = path.read_text(encoding="utf-8")
    [own] = re.findall(r"^License-Expression: (.+)$", metadata, re.MULTILINE)
    terms = own.split(" AND ")
    for about in sorted(licences.glob(f"*/{ABOUT}")):
        [expression] = re.findall(r"Licence: (.+)", about.read_text(encoding="utf-8"))
        terms += [f"({expression})"] if " OR " in expression else expression.split(" AND ")
    files = sorted(each.relative_to(licences) for each in licences.rglob("*") if each.is_file())
    lines = [f"License-Expression: {' AND '.join(dict.fromkeys(terms))}"]
    lines += [f"License-File: {file.as_posix()}" for file in files]
    metadata = metadata.replace(f"License-Expression: {own}", "\n".join(lines))
    path.write_text(metadata, encoding="utf-8", newline="\n")


def _bundler(folder: Path, wheel: str) -> list[str | Path]:
    """The platform's own tool, which ties libfastio to these copies and not to Pillow's."""
    if "-win_" in wheel:
        # Every Python for Windows brings vcruntime140.dll.
        options = ["--analyze-existing", "--exclude", "vcruntime140.dll"]
        return ["delvewheel", "repair", *options, "--add-path", folder / "Library" / "bin"]
    if "-macosx_" in wheel:  # delocate follows the library's own run path.
        return ["delocate.cmd.delocate_wheel", "--require-archs", platform.machine()]
    policy = f"manylinux_{GLIBC.replace('.', '_')}_{platform.machine()}"
    return ["auditwheel", "repair", "--plat", policy, "--ldpaths", folder / "lib"]


def _run(module: str | Path, *arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", module, *arguments], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    verbs = parser.add_subparsers(dest="verb", required=True)
    verb = verbs.add_parser("fetch", help="fill a folder, to be given to CMake as FASTIO_BUNDLE")
    verb.add_argument("folder", type=Path)
    verb.add_argument("--subdir", default=str(rattler.Subdir.current()), help="such as win-64")
    verb = verbs.add_parser("repair", help="complete a wheel that was built on that folder")
    for name in ("folder", "wheel", "destination"):
        verb.add_argument(name, type=Path)
    options = parser.parse_args()
    if options.verb == "fetch":
        fetch(options.folder.resolve(), options.subdir)
    else:
        repair(options.folder.resolve(), options.wheel, options.destination)


if __name__ == "__main__":
    main()
