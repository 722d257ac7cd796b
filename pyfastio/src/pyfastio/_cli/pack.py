"""Pack a source into a .fio file."""

import argparse
import time
import warnings

from .._packing.pack import pack
from .options import add_progress, at_least
from .source import add_source, source_of
from .terminal import complain, count_of, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("dest", metavar="DEST", help="the path or URL to write, such as train.fio")
    parser.add_argument("--overwrite", action="store_true", help="replace DEST if it exists")
    parser.add_argument(
        "--max-side", type=at_least(1), metavar="N", help="shrink larger images to fit (lossy)"
    )
    parser.add_argument(
        "--recode",
        action="store_true",
        help="store JPEGs in a larger form that decodes faster, to the same pixels",
    )
    parser.add_argument(
        "--on-error",
        choices=("raise", "skip"),
        default="raise",
        help="stop at a bad sample (the default), or leave it out and list it",
    )
    parser.add_argument(
        "--shard-size",
        type=at_least(1),
        metavar="N",
        help="make DEST a folder of files of N samples each; run it again to resume",
    )
    parser.add_argument("--append", action="store_true", help="add to the sharded set at DEST")
    add_progress(parser)


def run(options: argparse.Namespace) -> int:
    started = time.perf_counter()
    warnings.filterwarnings("ignore", r"(?s).* leaves out \d+ bad sample")  # each is listed below
    report = pack(
        source_of(options),
        options.dest,
        on_error=options.on_error,
        max_side=options.max_side,
        recode=options.recode,
        shard_size=options.shard_size,
        append=options.append,
        overwrite=options.overwrite,
        progress=options.progress,
    )
    for cause in report.skipped.values():
        complain(f"skipped {cause}")
    skipped = f", and skipped {len(report.skipped):,}" if report.skipped else ""
    seconds = time.perf_counter() - started
    say(
        f"packed {count_of(report.samples, 'sample')} into {options.dest} "
        f"in {seconds:.1f} s{skipped}"
    )
    return 0
