"""Measure fastio beside other loaders."""

import argparse
import dataclasses
import importlib
import os
import pkgutil
import sys
import tempfile
from pathlib import Path

from shell import BUILD, ROOT, JobError

from . import peers, report, suites
from .data import Data
from .measure import measure
from .rows import Row


def parse() -> argparse.Namespace:
    shared = os.environ.get("FASTIO_TEST_DATA")
    parser = argparse.ArgumentParser(prog="ci/run.py bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="suites, or rows as SUITE/ROW; default: all")
    add("--list", action="store_true", help="list the rows")
    add("--photos", type=Path, default=shared and Path(shared, "imagenet"), help="class folders")
    add("--coco", type=Path, default=shared and Path(shared, "coco"), help="COCO 2017's folder")
    add("--speech", type=Path, default=shared and Path(shared, "digits"), help="sound files")
    add("--peer", action="append", default=[], metavar="NAME=PYTHON", help="a peer's interpreter")
    add("--set-up-peers", action="store_true", help="install DALI and FFCV under .env/")
    add("--rounds", type=int, default=7)
    add("--seconds", type=float, default=1.0, help="the least that a round lasts")
    add("--json", type=Path, default=BUILD / "bench" / "results.json", help="where results go")
    add("--publish", action="store_true", help="rewrite the figures and the chart under docs/")
    add("--publish-from", type=Path, metavar="JSON", help="the same, from an earlier run's results")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not all("=" in peer for peer in options.peer):
        parser.error("--peer takes NAME=PYTHON")
    return options


def all_rows(data: Data) -> list[Row]:
    return [
        dataclasses.replace(row, name=f"{suite.name}/{row.name}")
        for suite in pkgutil.iter_modules(suites.__path__)
        for row in importlib.import_module(f"{suites.__name__}.{suite.name}").rows(data)
    ]


def choose(rows: list[Row], names: list[str]) -> list[Row]:
    aliases = [{row.name, row.name.split("/")[0]} for row in rows]
    if unknown := set(names).difference(*aliases):
        raise JobError(f"no suite or row is called {min(unknown)}; --list shows them")
    return [row for row, own in zip(rows, aliases, strict=True) if not names or own & set(names)]


def main(options: argparse.Namespace, scratch: Path) -> None:
    if options.set_up_peers:
        peers.set_up()
        return
    rows = all_rows(Data(options.photos, scratch, options.coco, options.speech))
    chosen = choose(rows, options.names)
    if options.list:
        print("\n".join(f"{row.name:24}{row.title}" for row in chosen))
        return
    order = [row.name for row in rows]
    if options.publish_from:
        report.publish(report.load(options.publish_from), order, ROOT / "docs")
        return
    interpreters = peers.Interpreters(dict(peer.split("=", 1) for peer in options.peer))
    results: report.Results = {"machine": report.describe_machine(), "rows": []}
    for row in chosen:
        if row.unavailable or not interpreters.find(row.subject.library):
            reason = row.unavailable or f"{row.subject.library} is absent"
            print(f"{row.name}: not measured, as {reason}", flush=True)
            continue
        measured = measure(row, interpreters, options.rounds, options.seconds)
        print(f"{row.name}: {measured['result']} ({measured['verdict']})", flush=True)
        results["rows"].append(measured)
        report.save(results, options.json)
    if not results["rows"]:
        raise JobError("none of these rows can be measured on this machine")
    print(f"\n{report.table(results['rows'])}\n\nEvery round is in {options.json}")
    if options.publish:
        report.publish(results, order, ROOT / "docs")
    elif reasons := report.reasons_not_to_publish(results):
        print("Take these figures as rough:", *reasons, sep="\n  ")


if __name__ == "__main__":
    try:
        with tempfile.TemporaryDirectory(prefix="fastio-bench-") as folder:
            main(parse(), Path(folder))
    except JobError as error:
        sys.exit(f"error: {error}")
