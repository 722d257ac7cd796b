"""The benchmark harness's arithmetic and its guards. Nothing here is timed."""

import ast
import importlib
import io
import json
import os
import shutil
import subprocess
import sys
import types

import numpy as np
import pytest
from PIL import Image

import pyfastio as fio
from places import ROOT

CI = ROOT / "ci"

needs_linux_and_a_compiler = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which(os.environ.get("CC", "cc")),
    reason="needs Linux and a C compiler",
)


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


@pytest.mark.parametrize(
    ("metric", "target", "ours", "result", "worded_target"),
    [
        ("PEAK_MEMORY", {"at_most_more": 100}, 99.99, "0.0 MB more", "at most 100 MB more"),
        ("PEAK_MEMORY", {"at_most_more": 100}, 98, "2.0 MB less", "at most 100 MB more"),
        ("PEAK_MEMORY", {"at_most_more": 100}, 102, "2.0 MB more", "at most 100 MB more"),
        ("CPU_TIME", {"times_faster": 1}, 50, "2.00 times as fast as a", "at least as fast"),
        ("CPU_TIME", {"times_faster": 1.5}, 50, "2.00 times as fast as a", "1.5 times"),
        ("CPU_TIME", {"percent_dearer": 10}, 99, "1.0% cheaper than a", "at most 10% dearer"),
        ("CPU_TIME", {"percent_dearer": 10}, 99.99, "0.0% dearer than a", "at most 10% dearer"),
        ("FIRST_BATCH", {"at_most": 1}, 0.5, "0.500 seconds", "at most 1 second"),
        ("FIRST_BATCH", {"at_most": 1.5}, 0.5, "0.500 seconds", "at most 1.5 seconds"),
    ],
)
def test_results_and_targets_read_as_english(load, metric, target, ours, result, worded_target):
    rows = load("bench.rows")
    us, rival = (rows.Contender(label, "any.trial") for label in ("us", "a"))
    row = rows.Row(
        name="", title="", metric=rows.Metric[metric], subject=us, against=[rival], **target
    )
    judgement = row.judge({"us": ours, "a": 100})
    assert (judgement["result"], judgement["target"]) == (result, worded_target)


@pytest.mark.parametrize(
    ("metric", "today", "result", "verdict"),
    [
        ("CPU_TIME", [11, 12, 13], "1.20 (1.10 to 1.30)", "slower"),
        ("CPU_TIME", [10, 12, 13], "1.20 (1.00 to 1.30)", "within the noise"),
        ("CPU_TIME", [10.2] * 3, "1.02 (1.02 to 1.02)", "within the noise"),
        ("CPU_TIME", [5, 12, 12, 12, 12, 13, 30], "1.20 (1.20 to 1.30)", "slower"),
        ("CPU_TIME", [5, 9, 12, 12, 12, 13, 30], "1.20 (0.90 to 1.30)", "within the noise"),
        ("CPU_TIME", [12, 12], "1.20 (1.20 to 1.20)", "too few rounds to judge"),
        ("FIRST_BATCH", [7, 8, 9], "0.80 (0.70 to 0.90)", "faster"),
        ("THROUGHPUT", [20, 25, 40], "0.40 (0.25 to 0.50)", "faster"),
        ("THROUGHPUT", [5, 5, 8], "2.00 (1.25 to 2.00)", "slower"),
        ("PEAK_MEMORY", [12, 12], "1.20 (1.20 to 1.20)", "larger"),
    ],
)
def test_today_is_judged_against_the_release(load, metric, today, result, verdict):
    judge, metric = load("bench.release").judge, load("bench.rows").Metric[metric]
    judgement = judge(metric, today, [10] * len(today))
    assert (judgement["result"], judgement["verdict"]) == (result, verdict)
    # A drift of the machine that slows both sides of a round changes nothing.
    drift = [2**number for number in range(len(today))]
    drifted = [value * factor for value, factor in zip(today, drift, strict=True)]
    assert judge(metric, drifted, [10 * factor for factor in drift]) == judgement


def test_a_rate_leaves_out_what_was_made_ahead(load, monkeypatch):
    def epoch():
        nonlocal now, ready
        ready -= 1
        if ready < 0:
            now += 0.25
        yield range(100)

    child, now, ready = load("bench.child"), 0, 3
    monkeypatch.setattr(child, "time", types.SimpleNamespace(perf_counter=lambda: now))
    done = child.run_round(epoch, seconds=1, epochs=1, lead_in=True, busy=False)
    assert done["samples"] / done["seconds"] == 400


def test_the_release_runs_the_same_trial_and_no_peer_does(load):
    rows, against_release = load("bench.rows"), load("bench.release").against_release

    def row(trial, **more):
        us, peer = (
            rows.Contender("us", trial, busy=True, size=3),
            rows.Contender("p", "dali.images"),
        )
        contenders = {"subject": us, "against": [peer], "beside": [peer]}
        return rows.Row(name="", title="", metric=rows.Metric.CPU_TIME, **contenders, **more)

    compared = against_release(row("fastio.images")).contenders
    assert [(each.library, each.function, each.busy, each.arguments()) for each in compared] == [
        ("fastio", "images", True, {"size": 3}),
        ("fastio_release", "images", True, {"size": 3}),
    ]
    assert against_release(row("fastio_cuda.images")) is None
    assert against_release(row("fastio.images", compared_with_release=False)) is None


def test_trials_import_no_private_module_as_the_release_has_other_ones():
    imported = set()
    for path in (CI / "bench" / "trials").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                parent = f"{node.module}." if getattr(node, "module", None) else ""
                imported |= {(path.name, parent + alias.name) for alias in node.names}
    assert "pyfastio" in {name for _, name in imported}
    private = {(file, name) for file, name in imported if "fastio" in name and "._" in name}
    # The release has no GPU stage, so it never runs the stand-in's trial.
    assert private == {("with_fastio_standin.py", "pyfastio._engine.device.jpeg.decoder")}


def test_the_generated_manifest_has_the_stated_size_and_opens(load, tmp_path):
    tables = load("bench.tables")
    tables.write_manifest(path := tmp_path / "train.csv", 1000)
    assert path.stat().st_size == tables.manifest_bytes(1000)
    with fio.Manifest(path) as manifest:
        assert len(manifest) == 1000
        assert manifest[1]["image"].shape == (480, 640, 3) and manifest[1]["label"] == 107


def test_the_generated_annotations_have_the_stated_counts_and_open(load, tmp_path):
    load("bench.tables").write_coco(path := tmp_path / "instances.json", 10, 70)
    document = json.loads(path.read_text())
    assert (len(document["images"]), len(document["annotations"])) == (10, 70)
    with fio.Coco(tmp_path, path) as coco:
        assert sum(len(coco[index]["boxes"]) for index in range(len(coco))) == 70


def test_rows_of_one_run_agree_in_how_they_are_measured(load, tmp_path):
    rows = load("bench.__main__").all_rows(load("bench.data").Data(None, tmp_path))
    assert len({row.name for row in rows}) == len(rows)
    runs = load("bench.measure").runs(rows)
    assert len(runs) < len(rows) == sum(map(len, runs))
    for run in runs:
        assert len({(row.metric, row.most_rounds, row.cold) for row in run}) == 1, run[0].name


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_a_first_epoch_has_new_bytes_in_every_file_and_the_same_pixels(load, tmp_path, format):
    (photo := tmp_path / "photos" / "class" / f"0.{format.lower()}").parent.mkdir(parents=True)
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8)).save(photo)
    data, files = load("bench.data").Data(None, tmp_path), {photo.read_bytes()}
    for name in "ab":
        folder = load("bench.unseen").source(data, name, "folder", lambda: photo.parents[1], 3)
        files |= {path.read_bytes() for path in folder.glob("*/*")}
        with fio.open(folder) as source, Image.open(photo) as original:
            assert all(np.array_equal(source[index]["image"], original) for index in range(3))
    assert len(files) == 7


def test_jpegs_are_stamped_within_a_container_without_moving(load):
    Image.new("RGB", (8, 8), "red").save(file := io.BytesIO(), "JPEG")
    jpeg = file.getvalue()
    container = bytearray(b"head" + 2 * jpeg)
    assert load("bench.stamps").stamp_within(container) == 2
    stamped = [bytes(container[4 : 4 + len(jpeg)]), bytes(container[4 + len(jpeg) :])]
    assert len({jpeg, *stamped}) == 3
    assert len({Image.open(io.BytesIO(each)).tobytes() for each in (jpeg, *stamped)}) == 1


def results(name, *, machine="one machine", rounds=5, background=0.0):
    row = {
        **dict.fromkeys(["title", "unit", "result", "target", "verdict"], ""),
        "name": name,
        "charted": False,
        "machine": machine,
        "versions": {"fastio": "1"},
        "background_cores": background,
        "contenders": [
            {"label": "us", "median": 1.5, "rounds": [1.5] * rounds},
            {"label": "peer", "median": None, "rounds": []},
        ],
    }
    return {"rows": [row]}


@pytest.fixture
def page(tmp_path):
    path = tmp_path / "benchmarks.md"
    path.write_text("before\n<!-- results -->\nstale\n<!-- end of results -->\nafter\n")
    return path


def test_each_published_row_shows_its_own_machine(load, page):
    def publish(name, **options):
        load("bench.report").publish(results(name, **options), ["a", "b"], page.parent)
        rows = json.loads(page.with_suffix(".json").read_text())["rows"]
        return [(row["name"], row["machine"]) for row in rows]

    assert publish("b") == [("b", "one machine")]
    assert publish("a") == [("a", "one machine"), ("b", "one machine")]
    assert "\none machine; fastio 1.\n" in page.read_text()
    assert publish("b", machine="another") == [("a", "one machine"), ("b", "another")]
    assert page.read_text().splitlines() == [
        "before",
        "<!-- results -->",
        "- Machine 1: one machine; fastio 1.",
        "- Machine 2: another; fastio 1.",
        "",
        "| Row | Measured | Result | Target | Verdict | Machine |",
        "|---|---|---|---|---|---|",
        "|  (`a`) | : us 1.50, peer absent |  |  |  | 1 |",
        "|  (`b`) | : us 1.50, peer absent |  |  |  | 2 |",
        "<!-- end of results -->",
        "after",
    ]


def test_the_comparison_with_the_release_rewrites_only_its_own_table(load, page):
    page.write_text(page.read_text() + "<!-- results of release -->\n<!-- end of results -->\n")
    compared = {**results("a"), "against_release": True}
    compared["rows"][0].update(unit="MB", result="0.50 (0.40 to 0.60)", verdict="smaller")
    compared["rows"][0]["contenders"][1]["median"] = 3
    load("bench.report").publish(compared, ["a"], page.parent)
    first, second, _ = page.read_text().split("<!-- end of results -->")
    assert "stale" in first and not page.with_suffix(".json").exists()
    assert "| `a` | MB | 1.50 | 3.00 | 0.50 (0.40 to 0.60) | smaller |" in second


def test_the_page_shows_the_stored_results(load):
    report, page = load("bench.report"), (ROOT / "docs/benchmarks.md").read_text(encoding="utf-8")
    records = sorted(ROOT.glob("docs/benchmarks*.json"))
    assert records
    for record in records:
        assert report.table(report.load(record)) in page


def test_a_suite_with_its_own_section_leaves_the_others_to_their_machine(load, page):
    page.write_text(page.read_text() + "<!-- results of cuda -->\nnone\n<!-- end of results -->\n")
    publish = load("bench.report").publish
    publish(results("packed/a"), ["packed/a", "cuda/a"], page.parent)
    first, second, _ = page.read_text().split("<!-- end of results -->")
    assert "none" in second
    publish(results("cuda/a", machine="a GPU"), ["packed/a", "cuda/a"], page.parent)
    kept, second, _ = page.read_text().split("<!-- end of results -->")
    assert kept == first and "a GPU" in second and "`cuda/a`" in second
    assert json.loads(page.with_suffix(".json").read_text())["rows"][0]["machine"] == "one machine"


@pytest.mark.parametrize(
    ("flaw", "reason"), [({"rounds": 4}, "fewer than"), ({"background": 0.5}, "other programs")]
)
def test_rough_figures_are_not_published(load, page, flaw, reason):
    with pytest.raises(load("shell").JobError, match=reason):
        load("bench.report").publish(results("a", **flaw), ["a"], page.parent)
    assert "stale" in page.read_text()


def test_a_rough_row_does_not_hold_back_the_others(load, page):
    mixed = {"rows": [*results("a", rounds=1)["rows"], *results("b")["rows"]]}
    with pytest.raises(load("shell").JobError, match="a: fewer than"):
        load("bench.report").publish(mixed, ["a", "b"], page.parent)
    assert "`b`" in page.read_text() and "`a`" not in page.read_text()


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


@needs_linux_and_a_compiler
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


SAMPLE_THE_GIL = """
import ctypes, signal, sys
sys.path.insert(0, sys.argv[1])
from bench.trials.gil import Sampler

def samples_and_time_without_the_gil():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPROF, signal.SIGTRAP])
    now = sampler.counters()
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    return now["gil_samples"], now["sampled_nanoseconds"] - now["gil_nanoseconds"]

sampler, block = Sampler(), ctypes.create_string_buffer(1 << 24)
for library in ctypes.PyDLL(None), ctypes.CDLL(None):  # Only the first keeps the GIL in a call.
    before = now = samples_and_time_without_the_gil()
    while now[0] < before[0] + 50:
        library.memset(block, 1, ctypes.c_size_t(len(block)))
        now = samples_and_time_without_the_gil()
    print(now[1] > before[1])
"""


@needs_linux_and_a_compiler
def test_the_sampler_tells_a_call_that_holds_the_gil_from_one_that_does_not():
    output = subprocess.check_output([sys.executable, "-c", SAMPLE_THE_GIL, CI], text=True)
    assert output.split() == ["False", "True"]
