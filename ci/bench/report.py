"""Results as a table, and their place in the manual."""

import functools
import json
import os
import platform
import re
from pathlib import Path
from typing import Any

from gpu import cards
from shell import JobError

from .rows import Metric, figure

Results = dict[str, Any]  # "rows", and whether they are "against_release"
Measured = dict[str, Any]  # one of those rows, as `measure` returns it

MOST_BACKGROUND_CORES = 0.2
FEWEST_ROUNDS = 5
UNTIMED = {
    metric.value
    for metric in (Metric.BYTES_FETCHED, Metric.BYTES_SENT, Metric.PEAK_MEMORY, Metric.SIZE)
}
SECTION = re.compile(
    r"(?P<start><!-- results(?: of (?P<name>\w+))? -->\n).*?(?=<!-- end of results -->)", re.DOTALL
)


@functools.cache
def describe_machine() -> str:
    """A virtual machine may hide its processor's generation from the name, but not its family."""
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    facts = dict(re.findall(r"^(model name|cpu family|model)\s*: (.+)", text, re.MULTILINE))
    model = facts.get("model name") or platform.processor() or platform.machine()
    if "cpu family" in facts and "model" in facts:
        model += f" (family {facts['cpu family']}, model {facts['model']})"
    return ", ".join([model, f"{os.cpu_count()} cores", *cards.names()[:1], platform.system()])


def table(results: Results) -> str:
    """The rows in Markdown, under their machines. Rows from several machines name theirs."""
    rows = results["rows"]
    cells = list(map(_release_cells if results.get("against_release") else _cells, rows))
    machines = _machines(rows)
    legend = [f"{machine}; {_versions(rows, machine)}." for machine in machines]
    if len(machines) > 1:
        legend = [f"- Machine {number}: {line}" for number, line in enumerate(legend, start=1)]
        for row, line in zip(rows, cells, strict=True):
            line["Machine"] = str(machines.index(row["machine"]) + 1)
    lines = [f"| {' | '.join(line)} |" for line in (cells[0], *(each.values() for each in cells))]
    lines.insert(1, "|---" * len(cells[0]) + "|")
    return "\n".join([*legend, "", *lines])


def _machines(rows: list[Measured]) -> list[str]:
    return list(dict.fromkeys(row["machine"] for row in rows))


def _versions(rows: list[Measured], machine: str) -> str:
    used = (row["versions"].items() for row in rows if row["machine"] == machine)
    return ", ".join(sorted({" ".join(item) for items in used for item in items}))


def _cells(row: Measured) -> dict[str, str]:
    figures = ", ".join(
        f"{each['label']} {'absent' if each['median'] is None else figure(each['median'])}"
        for each in row["contenders"]
    )
    return {
        "Row": f"{row['title']} (`{row['name']}`)",
        "Measured": f"{row['unit']}: {figures}",
        "Result": row["result"],
        "Target": row["target"],
        "Verdict": row["verdict"],
    }


def _release_cells(row: Measured) -> dict[str, str]:
    today, release = (figure(each["median"]) for each in row["contenders"])
    return {
        "Row": f"`{row['name']}`",
        "Unit": row["unit"],
        "Today": today,
        "Release": release,
        "Cost ratio (spread)": row["result"],
        "Verdict": row["verdict"],
    }


def reasons_not_to_publish(rows: list[Measured]) -> list[str]:
    reasons = []
    for row in rows:
        timed = row["unit"] not in UNTIMED
        if timed and (load := row["background_cores"]) > MOST_BACKGROUND_CORES:
            reasons.append(f"{row['name']}: other programs were using {load:.1f} cores")
        fewest = row.get("most_rounds") or FEWEST_ROUNDS
        if len(row["contenders"][0]["rounds"]) < fewest:
            reasons.append(f"{row['name']}: fewer than {fewest} rounds")
    return reasons


def save(results: Results, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")


def load(path: Path) -> Results:
    try:
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except (OSError, ValueError) as error:
        raise JobError(f"cannot read the results in {path}: {error}") from None


def publish(results: Results, order: list[str], docs: Path) -> None:
    """Rewrite the manual's figures, in those sections that have a row among the results.

    Each section has a JSON record of its own. Rough rows are left out, and then raise an error.
    """
    fit = [row for row in results["rows"] if not reasons_not_to_publish([row])]
    page = docs / "benchmarks.md"
    text = page.read_text(encoding="utf-8")
    sections = {match["name"] for match in SECTION.finditer(text)}

    def section_of(row: Measured) -> str | None:
        if results.get("against_release"):
            return "release"
        suite: str = row["name"].split("/")[0]
        return suite if suite in sections else None

    def rewrite(match: re.Match[str]) -> str:
        if not (rows := [row for row in fit if section_of(row) == match["name"]]):
            return match[0]
        record = docs / (f"benchmarks-{match['name']}.json" if match["name"] else "benchmarks.json")
        merged = {**results, "rows": _merged(rows, order, record)}
        save(merged, record)
        return match["start"] + _section(merged, record.with_suffix(".svg"))

    page.write_text(SECTION.sub(rewrite, text), encoding="utf-8")
    if reasons := reasons_not_to_publish(results["rows"]):
        raise JobError("these rows are not published:\n  " + "\n  ".join(reasons))


def _merged(rows: list[Measured], order: list[str], record: Path) -> list[Measured]:
    """The new rows, with those of the record that were not measured again."""
    kept = load(record)["rows"] if record.exists() else []
    by_name = {row["name"]: row for row in [*kept, *rows]}
    return [by_name[name] for name in order if name in by_name]


def _section(results: Results, chart: Path) -> str:
    section = f"{table(results)}\n"
    if charted := [row for row in results["rows"] if row["charted"]]:
        from .chart import draw  # Late: matplotlib takes a second to import.

        draw(charted, "; ".join(_machines(charted)), chart)
        section += f"\n![CPU time per image, beside other loaders]({chart.name})\n"
    return section
