"""Results as a table, and their place in the manual."""

import json
import os
import platform
import re
from pathlib import Path
from typing import Any

from gpu import cards
from shell import JobError

from .rows import figure

Results = dict[str, Any]

MOST_BACKGROUND_CORES = 0.2
FEWEST_ROUNDS = 5
SECTION = re.compile(
    r"(?P<start><!-- results(?: of (?P<suite>\w+))? -->\n).*?(?=<!-- end of results -->)", re.DOTALL
)


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else []
    model = models[0] if models else platform.processor() or platform.machine()
    return ", ".join([model, f"{os.cpu_count()} cores", *cards.names()[:1], platform.system()])


def table(rows: list[dict[str, Any]]) -> str:
    lines = ["| Row | Measured | Result | Target | Verdict |", "|---|---|---|---|---|"]
    for row in rows:
        figures = ", ".join(
            f"{each['label']} {'absent' if each['median'] is None else figure(each['median'])}"
            for each in row["contenders"]
        )
        cells = [f"{row['title']} (`{row['name']}`)", f"{row['unit']}: {figures}"]
        cells += [row["result"], row["target"], row["verdict"]]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def reasons_not_to_publish(results: Results) -> list[str]:
    reasons = []
    for row in results["rows"]:
        if (load := row["background_cores"]) > MOST_BACKGROUND_CORES:
            reasons.append(f"{row['name']}: other programs were using {load:.1f} cores")
        if len(row["contenders"][0]["rounds"]) < (
            fewest := row.get("most_rounds") or FEWEST_ROUNDS
        ):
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

    A suite that the page gives a section of its own has its own record too, and so its own machine.
    """
    if reasons := reasons_not_to_publish(results):
        raise JobError("not published:\n  " + "\n  ".join(reasons))
    page = docs / "benchmarks.md"
    text = page.read_text(encoding="utf-8")
    apart = {match["suite"] for match in SECTION.finditer(text)}

    def section_of(row: dict[str, Any]) -> str | None:
        suite: str = row["name"].split("/")[0]
        return suite if suite in apart else None

    def rewrite(match: re.Match[str]) -> str:
        if not (rows := [row for row in results["rows"] if section_of(row) == match["suite"]]):
            return match[0]
        record = docs / (
            f"benchmarks-{match['suite']}.json" if match["suite"] else "benchmarks.json"
        )
        merged = _merged({**results, "rows": rows}, order, record)
        save(merged, record)
        return match["start"] + _section(merged, record.with_suffix(".svg"))

    page.write_text(SECTION.sub(rewrite, text), encoding="utf-8")


def _merged(results: Results, order: list[str], record: Path) -> Results:
    """The record's rows that were not measured again are kept, if the machine is the same."""
    earlier = load(record) if record.exists() else results
    kept = earlier["rows"] if earlier["machine"] == results["machine"] else []
    by_name = {row["name"]: row for row in [*kept, *results["rows"]]}
    return {**results, "rows": [by_name[name] for name in order if name in by_name]}


def _section(results: Results, chart: Path) -> str:
    rows = results["rows"]
    versions = sorted({" ".join(item) for row in rows for item in row["versions"].items()})
    section = f"{results['machine']}; {', '.join(versions)}.\n\n{table(rows)}\n"
    if charted := [row for row in rows if row["charted"]]:
        from .chart import draw  # Late: matplotlib takes a second to import.

        draw(charted, results["machine"], chart)
        section += f"\n![CPU time per image, beside other loaders]({chart.name})\n"
    return section
