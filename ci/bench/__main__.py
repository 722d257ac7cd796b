"""Measure fastio beside other loaders."""

import argparse
import dataclasses
import importlib
import os
import pkgutil
import shutil
import sys
import tempfile
import time
from pathlib import Path

from shell import BUILD, ROOT, JobError

from . import peers, report, suites
from .data import Data
from .measure import measure, runs
from .release import against_release
from .rows import Row


def parse() -> argparse.Namespace:
    shared = os.environ.get("FASTIO_TEST_DATA")
    parser = argparse.ArgumentParser(prog="ci/run.py bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="suites, or rows as SUITE/ROW; default: all")
    add("--list", action="store_true", help="list the rows")
    add("--photos", type=Path, default=shared and Path(shared, "imagenet"), help="class folders")
    add("--coco", type=Path, default=shared and Path(shared, "coco"), help="COCO 2017's folder")
    add("--speech", type=Path, default=shared and Path(shared, "digits"), help="audio files")
    add("--peer", action="append", default=[], metavar="NAME=PYTHON", help="a peer's interpreter")
    add("--set-up-peers", action="store_true", help="install DALI and FFCV under .env/")
    add("--against-release", action="store_true", help="compare with the release, and no peer")
    add("--alone", action="store_true", help="measure each row's first contender only, for tuning")
    add("--rounds", type=int, default=7)
    add("--seconds", type=float, help="the least that a round lasts: 1, or 0.3 against the release")
    add("--json", type=Path, default=BUILD / "bench" / "results.json", help="where results go")
    add("--publish", action="store_true", help="rewrite the figures and the chart under docs/")
    add("--publish-from", type=Path, metavar="JSON", help="the same, from an earlier run's results")
    options = parser.parse_args()
    if options.seconds is None:
        options.seconds = 0.3 if options.against_release else 1.0
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.alone and (options.publish or options.against_release):
        parser.error("--alone goes with neither --publish nor --against-release")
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


def measure_all(
    rows: list[Row], data: Data, options: argparse.Namespace
) -> tuple[report.Results, list[str]]:
    """The results, and the names of the rows that failed. A failure does not end a long run."""
    interpreters = peers.Interpreters(dict(peer.split("=", 1) for peer in options.peer))
    with_release = options.against_release
    if with_release and not interpreters.find("fastio_release"):
        raise JobError("there is no release to compare with")
    results: report.Results = {"against_release": with_release, "rows": []}
    failed, available = [], []
    for row in rows:
        if row.unavailable or not interpreters.find(row.subject.library):
            reason = row.unavailable or f"{row.subject.library} is absent"
            print(f"{row.name}: not measured, as {reason}", flush=True)
        else:
            available.append(row)
    for run in runs(available):
        start, names = time.monotonic(), [row.name for row in run]
        try:
            measured = measure(
                run, interpreters, options.rounds, options.seconds, with_release=with_release
            )
        except JobError as error:
            print(f"{', '.join(names)}: {error}", flush=True)
            failed += names
            continue
        finally:
            shutil.rmtree(data.unseen)
        lines = (f"{row['name']}: {row['result']}, {row['verdict']}" for row in measured)
        print("\n".join(lines), f"[{time.monotonic() - start:.0f} s]", flush=True)
        results["rows"] += measured
        report.save(results, options.json)
    return results, failed


def main(options: argparse.Namespace, scratch: Path) -> None:
    if options.set_up_peers:
        peers.set_up()
        return
    data = Data(options.photos, scratch, options.coco, options.speech)
    rows = all_rows(data)
    chosen = choose(rows, options.names)
    if options.against_release:
        compared = {row.name: against_release(row) for row in chosen}
        if left_out := [name for name, row in compared.items() if not row]:
            print(f"Not compared with the release: {', '.join(left_out)}", flush=True)
        chosen = [row for row in compared.values() if row]
    if options.alone:
        chosen = [dataclasses.replace(row, against=[], beside=[]) for row in chosen]
    if options.list:
        print("\n".join(f"{row.name:32}{row.title}" for row in chosen))
        return
    order = [row.name for row in rows]
    if options.publish_from:
        report.publish(report.load(options.publish_from), order, ROOT / "docs")
        return
    results, failed = measure_all(chosen, data, options)
    if not results["rows"]:
        raise JobError("none of these rows could be measured")
    print(f"\n{report.table(results)}\n\nEvery round is in {options.json}")
    if options.publish:
        report.publish(results, order, ROOT / "docs")
    elif reasons := report.reasons_not_to_publish(results["rows"]):
        print("Take these figures as rough:", *reasons, sep="\n  ")
    if failed:
        raise JobError(f"these rows failed: {', '.join(failed)}")


if __name__ == "__main__":
    try:
        with tempfile.TemporaryDirectory(prefix="fastio-bench-") as folder:
            main(parse(), Path(folder))
    except JobError as error:
        sys.exit(f"error: {error}")
