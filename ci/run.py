"""Set up, build, test and measure fastio. Each job installs what it needs under .env/."""

from __future__ import annotations

import argparse
import re
import sys
from pathlib import Path

import demo
import gpu.job
import lint
import native
import oldest
import packages
import suite
from environment import OLDEST_PYTHON, development, require_conda_tool
from packages.channel import NEWEST_PYTHON
from shell import ROOT, JobError

# These jobs hand their arguments to another program.
FORWARDING = {
    "test": "run the C tests and the suite; arguments go to pytest",
    "oldest": "run the suite on the oldest libraries accepted; arguments go to pytest",
    "cross": "check Windows, MSVC's mode, ARM, macOS and NUMA from Linux; arguments name checks",
    "gpu": "test the GPU stage, on a GPU or on a stand-in for one; see gpu --help",
    "bench": "measure speed beside other loaders; see bench --help",
}
# The dependency groups of pyproject.toml that a job needs where there is no conda.
GROUPS = {
    "demo": ["demo"],
    "test": ["test"],
    "lint": ["test", "bench", "lint"],
    "bench": ["test", "bench"],
}


def python_version(text: str) -> str:
    """Checked here, because the installer would refuse it only after the packages are built."""
    match = re.fullmatch(r"(\d+)\.(\d+)(\.\d+)?t?", text)
    if not match or (int(match[1]), int(match[2])) < OLDEST_PYTHON:
        raise argparse.ArgumentTypeError(f"{text!r} is not 3.11 or later, such as 3.12 or 3.14t")
    return text


def parse(words: list[str]) -> argparse.Namespace:
    if words and words[0] in FORWARDING:
        return argparse.Namespace(job=words[0], arguments=words[1:])
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = parser.add_subparsers(dest="job", required=True)
    job = jobs.add_parser("demo", help="pack and load photos, and draw a contact sheet")
    job.add_argument("folder", nargs="?", type=Path, help="default: scikit-learn's photos")
    install = jobs.add_parser(
        "install",
        help="build the conda packages or a wheel, and install that",
        usage="%(prog)s (name [--python PYTHON] | --wheel)",
    )
    into = install.add_mutually_exclusive_group(required=True)
    into.add_argument("name", nargs="?", help="a conda environment, which is created if need be")
    into.add_argument("--wheel", action="store_true", help="into the Python that runs this")
    install.add_argument(
        "--python",
        type=python_version,
        help=f"such as 3.14t; by default, a new environment gets {NEWEST_PYTHON} and an old one "
        "keeps its own",
    )
    jobs.add_parser("build", help="build libfastio and its binding into the source tree")
    jobs.add_parser("docs", help="write the API pages from the docstrings")
    jobs.add_parser("lint", help="run ruff, mypy and actionlint")
    job = jobs.add_parser("packages", help="build the packages, install them and try them")
    job.add_argument("parts", nargs="*", help=f"any of {', '.join(packages.PARTS)}; default: all")
    job.add_argument(
        "--python", type=python_version, default=NEWEST_PYTHON, help="for conda, such as 3.14t"
    )
    job.add_argument("--suite", action="store_true", help="run the suite on the conda packages")
    job.add_argument("--native", action="store_true", help="on Linux, build no Windows wheel")
    job = jobs.add_parser("fuzz", help="fuzz images and Parquet; needs clang with libFuzzer")
    job.add_argument("--seconds", type=int, default=30)
    jobs.add_parser("sanitize", help="run the C tests under ASan, UBSan and TSan; needs clang")
    for name, summary in FORWARDING.items():
        jobs.add_parser(name, help=summary)
    options = parser.parse_args(words)
    if options.job == "demo" and options.folder and not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")
    if options.job == "install" and options.wheel and options.python:
        install.error("--wheel installs into the Python that runs it, so it takes no --python")
    if options.job == "packages" and not set(options.parts).issubset(packages.PARTS):
        parser.error(f"the parts of packages are {', '.join(packages.PARTS)}")
    return options


def main(options: argparse.Namespace) -> None:
    if options.job == "gpu":
        gpu.job.main(options.arguments)  # It chooses its own environment.
        return
    if options.job == "install":
        if options.wheel:
            packages.wheels.install()
        else:
            packages.channel.install(options.name, options.python)
        return
    if options.job == "packages":  # It sets up only what its parts need.
        parts = options.parts or list(packages.PARTS)
        packages.check(parts, options.python, options.suite, options.native)
        return
    if options.job == "cross":
        require_conda_tool("cross")
    environment = development(*GROUPS.get(options.job, []))
    if options.job not in ("lint", "sanitize", "fuzz"):
        native.build(environment)
    if options.job == "demo":
        demo.demo(environment, options.folder and options.folder.resolve())
    elif options.job == "test":
        suite.run_c_tests(environment)
        suite.run_python_tests(environment, options.arguments)
    elif options.job == "oldest":
        oldest.check(options.arguments)
    elif options.job == "docs":
        environment.run("python", "ci/api_pages.py")
    elif options.job == "lint":
        lint.lint(environment)
    elif options.job == "fuzz":
        environment.run("python", "ci/fuzz.py", "--seconds", str(options.seconds))
    elif options.job == "sanitize":
        environment.run("python", "ci/sanitize.py")
    elif options.job in ("cross", "bench"):
        search = {"PYTHONPATH": str(ROOT / "ci")}
        folder = Path.cwd()  # Arguments may be relative paths.
        environment.run(
            "python", "-m", options.job, *options.arguments, variables=search, cwd=folder
        )


if __name__ == "__main__":
    try:
        main(parse(sys.argv[1:]))
    except JobError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
