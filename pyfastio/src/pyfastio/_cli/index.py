"""Build a source's sidecars, such as a tar's index and JPEGs' checkpoints, ahead of training."""

import argparse
import time
import warnings

from .._base.urls import title_of
from .._sources.indexing import NOTHING_TO_INDEX, index
from .options import add_progress
from .source import add_source, source_of
from .terminal import count_of, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument(
        "dest", metavar="DEST", nargs="?", help="a folder to write them to as well, for upload"
    )
    parser.add_argument(
        "--on-error",
        choices=("raise", "skip"),
        default="raise",
        help="stop at a damaged or missing file (the default), or go on and list it",
    )
    add_progress(parser)


def run(options: argparse.Namespace) -> int:
    started = time.perf_counter()
    warnings.filterwarnings("ignore", r"(?s).* has nothing to index")  # It is said below.
    source, dest = source_of(options), options.dest
    if not (sidecars := index(source, dest, on_error=options.on_error, progress=options.progress)):
        say(f"{title_of(options.source)} {NOTHING_TO_INDEX}")
        return 0
    done = f"wrote {count_of(len(sidecars), 'sidecar')} to {dest}"
    if dest is None:
        done = f"kept {count_of(len(sidecars), 'sidecar')}"
    say(f"{done} in {time.perf_counter() - started:.1f} s")
    return 0
