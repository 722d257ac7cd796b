"""The benchmark harness's arithmetic and its guards. Nothing here is timed."""

import importlib
import json
import os
import shutil
import subprocess
import sys

import pytest

from places import ROOT

CI = ROOT / "ci"


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(CI)
    return importlib.import_module


@pytest.mark.parametrize(
    ("metric", "target", "medians", "verdict"),
    [
        ("CPU_TIME", {"times_faster": 3}, {"us": 1, "a": 3, "b": 9}, "met"),
        ("CPU_TIME", {"times_faster": 3}, {"us": 1, "a": 9, "b": 2.9}, "short"),
        ("CPU_TIME", {"times_faster": 3}, {"us": 1, "a": 3, "b": 9, "shown": 1}, "met"),
        ("CPU_TIME", {"times_faster": 3}, {"us": 1, "b": 9}, "met, with a peer absent"),
        ("CPU_TIME", {"times_faster": 3}, {"us": 1}, "not judged"),
        ("THROUGHPUT", {"times_faster": 2}, {"us": 200, "a": 100, "b": 10}, "met"),
        ("THROUGHPUT", {"times_faster": 2}, {"us": 200, "a": 10, "b": 101}, "short"),
        ("CPU_TIME", {"percent_dearer": 10}, {"us": 1.09, "a": 1, "b": 2}, "met"),
        ("CPU_TIME", {"percent_dearer": 10}, {"us": 1.11, "a": 1, "b": 2}, "short"),
        ("PEAK_MEMORY", {"at_most": 200}, {"us": 200}, "met"),
        ("PEAK_MEMORY", {"at_most": 200}, {"us": 201}, "short"),
        ("THROUGHPUT", {"at_least": 50}, {"us": 50}, "met"),
        ("THROUGHPUT", {"at_least": 50}, {"us": 49}, "short"),
        ("THROUGHPUT", {}, {"us": 1, "a": 1, "b": 1}, "no target"),
    ],
)
def test_a_row_is_judged_against_its_best_rival(load, metric, target, medians, verdict):
    rows = load("bench.rows")
    us, a, b, shown = (rows.Contender(label, "any.trial") for label in ("us", "a", "b", "shown"))
    contenders = {"subject": us, "against": [a, b], "beside": [shown]}
    row = rows.Row(name="", title="", metric=rows.Metric[metric], **contenders, **target)
    assert row.judge(medians)["verdict"] == verdict


def results(name, *, machine="one machine", rounds=5, background=0.0):
    row = {
        **dict.fromkeys(["title", "unit", "result", "target", "verdict"], ""),
        "name": name,
        "charted": False,
        "versions": {},
        "background_cores": background,
        "contenders": [
            {"label": "us", "median": 1.5, "rounds": [1.5] * rounds},
            {"label": "peer", "median": None, "rounds": []},
        ],
    }
    return {"machine": machine, "rows": [row]}


@pytest.fixture
def page(tmp_path):
    path = tmp_path / "benchmarks.md"
    path.write_text("before\n<!-- results -->\nstale\n<!-- end of results -->\nafter\n")
    return path


def test_publishing_keeps_other_rows_of_the_same_machine_only(load, page):
    def publish(name, **options):
        load("bench.report").publish(results(name, **options), ["a", "b"], page.parent)
        return [row["name"] for row in json.loads(page.with_suffix(".json").read_text())["rows"]]

    assert publish("b") == ["b"]
    assert publish("a") == ["a", "b"]
    assert publish("a", machine="another") == ["a"]
    text = page.read_text()
    assert text.startswith("before\n") and text.endswith("\nafter\n")
    assert "us 1.50, peer absent" in text
    assert "stale" not in text and "`b`" not in text


def test_a_suite_with_its_own_section_leaves_the_others_to_their_machine(load, page):
    page.write_text(page.read_text() + "<!-- results of cuda -->\nnone\n<!-- end of results -->\n")
    publish = load("bench.report").publish
    publish(results("packed/a"), ["packed/a", "cuda/a"], page.parent)
    first, second, _ = page.read_text().split("<!-- end of results -->")
    assert "none" in second
    publish(results("cuda/a", machine="a GPU"), ["packed/a", "cuda/a"], page.parent)
    kept, second, _ = page.read_text().split("<!-- end of results -->")
    assert kept == first and "a GPU" in second and "`cuda/a`" in second
    assert json.loads(page.with_suffix(".json").read_text())["machine"] == "one machine"


@pytest.mark.parametrize(
    ("flaw", "reason"), [({"rounds": 4}, "fewer than"), ({"background": 0.5}, "other programs")]
)
def test_rough_figures_are_not_published(load, page, flaw, reason):
    with pytest.raises(load("shell").JobError, match=reason):
        load("bench.report").publish(results("a", **flaw), ["a"], page.parent)
    assert "stale" in page.read_text()


COUNT_WAITS = """
import ctypes, os, sys
import pyfastio as fio

waits = ctypes.CDLL(None).waits_so_far
for folder in sys.argv[1:]:
    before = waits()
    file = os.open("file", os.O_RDONLY, dir_fd=os.open(folder, os.O_RDONLY))
    assert os.read(file, 2) == b"ab" and os.pread(file, 2, 1) == b"bc"
    by_python = waits() - before
    with fio.File(folder + "/file") as file:
        file.pread_into(bytearray(3), 0)
    print(by_python, waits() - before - by_python)
"""


@pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which(os.environ.get("CC", "cc")),
    reason="needs LD_PRELOAD and a C compiler",
)
def test_each_open_and_read_waits_under_the_slow_folder_only(load, tmp_path):
    folders = [tmp_path / "slow", tmp_path / "slow-not"]
    for folder in folders:
        folder.mkdir()
        (folder / "file").write_bytes(b"abc")
    variables = load("bench.waiting").variables(folders[0])
    # A sanitizer's library must stay first.
    preloaded = f"{os.environ.get('LD_PRELOAD', '')} {variables['LD_PRELOAD']}"
    output = subprocess.check_output(
        [sys.executable, "-c", COUNT_WAITS, *folders],
        env={**os.environ, "LD_PRELOAD": preloaded},
        text=True,
    )
    assert output.splitlines() == ["3 2", "0 0"]
