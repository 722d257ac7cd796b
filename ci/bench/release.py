"""Comparing a row with the release: its own trial, run in turns on both sets of packages."""

import dataclasses
import statistics

from .rows import Metric, Row

# A steady difference below this may be the luck of one process, such as where its memory lies.
MARGIN = 0.03
FEWEST_TIMED_ROUNDS = 3


def against_release(row: Row) -> Row | None:
    """The row with the release as its only rival, or None if the release cannot run its trial."""
    if row.subject.library != "fastio" or not row.compared_with_release:
        return None
    rival = row.subject.run_by("the release", "fastio_release")
    return dataclasses.replace(row, against=[rival], beside=[], charted=False, run="")


def judge(metric: Metric, today: list[float], release: list[float]) -> dict[str, str]:
    """Today's cost as a multiple of the release's, from the pair of figures in each round."""
    ratios = sorted(
        theirs / ours if metric is Metric.THROUGHPUT else ours / theirs
        for ours, theirs in zip(today, release, strict=True)
    )
    # One disturbed round must not hide a difference that all the others show.
    outliers = len(ratios) // 6
    low, high = ratios[outliers], ratios[-1 - outliers]
    timed = metric not in (Metric.PEAK_MEMORY, Metric.PADDING)
    verdict = "within the noise"
    if timed and len(ratios) < FEWEST_TIMED_ROUNDS:
        verdict = "too few rounds to judge"
    elif low > 1 + MARGIN:
        verdict = "slower" if timed else "larger"
    elif high < 1 - MARGIN:
        verdict = "faster" if timed else "smaller"
    return {
        "result": f"{statistics.median(ratios):.2f} ({low:.2f} to {high:.2f})",
        "target": "",
        "verdict": verdict,
    }
