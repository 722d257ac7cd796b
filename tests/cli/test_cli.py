"""The `fastio` command."""

import os
import re
import subprocess
import sys
from importlib import metadata

import numpy as np
import pytest

import pyfastio as fio
from packs import (
    EVERY_KIND,
    declared_entry_points,
    every_kind_samples,
    fastio,
    forge_names,
    put,
    read_all,
    write,
)
from photos import encode, photo, pillow_rgb
from spec_reader import SpecFile

COMMAND = [sys.executable, "-m", "pyfastio"]


def test_both_ways_of_packaging_declare_the_pipeline():
    assert declared_entry_points(".") == declared_entry_points("transforms")


@pytest.fixture(scope="module")
def packed(class_folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("packed") / "a.fio"
    fio.pack(class_folder, path)
    return path


@pytest.fixture
def dirty(tmp_path):
    jpeg = encode(photo(64, 64))
    # The last has a valid header and ending, so only decoding finds the damage.
    files = {"a/0.jpg": jpeg, "a/1.jpg": b"", "a/2.jpg": jpeg[:-300] + jpeg[-2:]}
    return put(tmp_path / "dirty", files)


def test_pack(class_folder, packed, tmp_path):
    dest = tmp_path / "a.fio"
    outcome = fastio("pack", class_folder, dest, "--progress")
    assert outcome.status == 0 and "24 samples" in outcome.out and "24/24" in outcome.err
    assert dest.read_bytes() == packed.read_bytes()
    assert "--overwrite" in fastio("pack", class_folder, dest).err
    assert fastio("pack", class_folder, dest, "--overwrite", "--max-side", 20).err == ""
    assert {max(sample["image"][1]) for sample in read_all(dest)} == {20}


def test_pack_lists_what_it_skips(dirty, tmp_path):
    outcome = fastio("pack", dirty, tmp_path / "a.fio", "--on-error", "skip")
    assert outcome.status == 0 and "skipped 2" in outcome.out
    assert re.findall(r"a/\d\.jpg", outcome.err) == ["a/1.jpg", "a/2.jpg"]


def test_an_error_comes_after_the_progress_bar_on_a_line_of_its_own(dirty, tmp_path):
    lines = fastio("pack", dirty, tmp_path / "a.fio", "--progress").err.splitlines()
    assert lines[-1].startswith("fastio: sample 1 (a/1.jpg)")


def test_verify_lists_every_bad_sample(dirty, packed, class_folder):
    outcome = fastio("verify", dirty)
    assert outcome.status == 1 and "2 bad of 3" in outcome.out
    assert re.findall(r"a/\d\.jpg", outcome.out) == ["a/1.jpg", "a/2.jpg"]
    for source in (packed, class_folder):
        assert fastio("verify", source) == (0, f"{source}: 24 samples, all good\n", "")


def test_info_counts_the_routes_and_the_index(tmp_path):
    large = photo(200, 300)
    images = [encode(large, quality=95)] * 4 + [encode(large, progressive=True)] * 3
    images += [encode(large[:9, :7], "PNG")] * 2 + [large[:20, :20]]
    path = write(tmp_path / "a.fio", {"x": fio.fields.Image}, zip(images))
    out = fastio("info", path).out
    counts = re.findall(r"(fast path|libjpeg-turbo|other formats|raw pixels): (\d+) ", out)
    assert counts == [
        ("fast path", "4"),
        ("libjpeg-turbo", "3"),
        ("other formats", "2"),
        ("raw pixels", "1"),
    ]
    index = sum(row["x/jpeg_index.size"] for row in SpecFile(path).rows)
    assert re.search(r"JPEG index: .* \((.*)\)", out)[1] == f"{index / path.stat().st_size:.1%}"
    assert "7 to 300 wide, 9 to 200 high" in out


def test_info_names_samples_fields_and_classes(packed, class_folder):
    for source in (packed, class_folder):
        words = " ".join(fastio("info", source).out.split())
        assert "samples 24 fields image: Image() label: Int() classes 3: ant, bee, cat" in words


def test_preview_draws_each_sample_and_its_label(tmp_path):
    colours = {"red": (200, 0, 0), "green": (0, 200, 0), "blue": (0, 0, 200)}
    files = {
        f"{n}/1.png": encode(np.full((5, 9, 3), c, np.uint8), "PNG") for n, c in colours.items()
    }
    root, path = put(tmp_path / "in", files), tmp_path / "sheet.png"
    assert fastio("preview", root, "-o", path).status == 0
    sheet = pillow_rgb(path)
    assert all((sheet == colour).all(axis=2).sum() > 20_000 for colour in colours.values())
    (root / "red").rename(root / "rouge")
    fastio("preview", root, "-o", path)
    assert 0 < (pillow_rgb(path) != sheet).mean() < 0.01


def test_preview_can_augment(packed, tmp_path, transforms):
    def sheet(*options):
        assert fastio("preview", packed, "-o", tmp_path / "s.png", *options).status == 0
        return (tmp_path / "s.png").read_bytes()

    assert sheet("--augment") == sheet("--augment") != sheet()
    assert sheet("--augment", "--seed", 1) != sheet("--augment")


def test_bench_reports_speed_cpu_and_stages(packed, transforms):
    outcome = fastio("bench", packed, "--batch-size", 5, "--threads", 1, "--seconds", 0.1)
    assert (outcome.status, outcome.err) == (0, "")
    assert "RandomResizedCrop, RandomHorizontalFlip" in outcome.out
    assert "batches of 5, 1 thread," in outcome.out
    for figure in (r"(\S+) images a second", r"(\S+) ms per image", r"decode +(\S+) ms"):
        assert float(re.search(figure, outcome.out)[1].replace(",", "")) > 0


def test_without_the_transforms_package(packed, tmp_path, monkeypatch):
    monkeypatch.setattr(metadata, "entry_points", lambda **selection: [])
    outcome = fastio("bench", packed, "--seconds", 0)
    assert outcome.status == 0 and "fastio-transforms" in outcome.err
    outcome = fastio("preview", packed, "--augment", "-o", tmp_path / "s.png")
    assert outcome.status == 1 and "fastio-transforms" in outcome.err


@pytest.mark.parametrize("command", ["info", "verify", "preview", "bench"])
def test_commands_take_every_kind_of_field(tmp_path, monkeypatch, transforms, command):
    monkeypatch.chdir(tmp_path)
    write("a.fio", EVERY_KIND, every_kind_samples())
    outcome = fastio(command, "a.fio", *["--seconds=0"] * (command == "bench"))
    assert (outcome.status, outcome.err) == (0, "")


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("", 2, "required"),
        ("frobnicate", 2, "invalid choice"),
        ("pack a b --max-side 0", 2, "at least 1"),
        ("bench ints.fio --seconds inf", 2, "--seconds"),
        ("info absent", 1, "absent"),
        ("verify text", 1, "not a .fio file"),
        ("pack empty b.fio", 1, "no images"),
        ("unpack ints.fio text", 1, "cannot write text"),
        ("preview ints.fio", 1, "no Image field"),
        ("preview ints.fio -o ints.fio", 1, ".png"),
    ],
)
def test_an_error_is_one_line(tmp_path, monkeypatch, arguments, status, cause):
    monkeypatch.chdir(put(tmp_path, {"text": b"some text", "empty": None}))
    fio.pack([1], "ints.fio")
    outcome = fastio(*arguments.split())
    assert (outcome.status, outcome.out) == (status, "")
    assert re.fullmatch(r"fastio: .*\n", outcome.err) and cause in outcome.err


def test_names_stay_text_on_any_console(packed, tmp_path):
    name = "\x1b[2J\n\u202e猫\udcff"
    path = forge_names(tmp_path / "a.fio", SpecFile(packed), [name] * 24, classes=[name, "b", "c"])
    path.write_bytes(path.read_bytes().replace(b"JFIF", b"jfif", 1))
    assert r"(\x1b[2J\n\u202e猫\udcff)" in fastio("verify", path).out
    variables = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    child = subprocess.run([*COMMAND, "info", path], env=variables, capture_output=True)
    assert child.returncode == 0 and rb"\x1b[2J\n\u202e\u732b\udcff, b, c" in child.stdout


def test_doctor():
    outcome = fastio("doctor")
    assert outcome.status == 0 and re.search(f"libfastio +{fio.__version__}", outcome.out)


@pytest.mark.parametrize(
    ("budget", "said"), [("3MB", "in up to 3.0 MB"), ("0", "not remembered"), ("lots", "a size")]
)
def test_the_doctor_reports_the_memory_for_checkpoints(monkeypatch, budget, said):
    monkeypatch.setenv("FASTIO_CHECKPOINT_MEMORY", budget)
    assert re.search(f"checkpoints .*{said}", fastio("doctor").out)


def test_a_closed_pipe_is_quiet(packed):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        child = subprocess.run([*COMMAND, "info", packed], stdout=pipe, stderr=subprocess.PIPE)
    assert (child.returncode, child.stderr) == (141, b"")


SIGNALLED_COMMAND = """
import os, signal, sys
from pyfastio._cli import main

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
os.fsync = lambda descriptor: signal.raise_signal(getattr(signal, sys.argv[1]))
sys.exit(main(sys.argv[2:]))
"""


@pytest.mark.parametrize(("signal", "status"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_an_interrupted_pack_is_quiet_and_leaves_nothing(class_folder, tmp_path, signal, status):
    arguments = [signal, "pack", class_folder, tmp_path / "a.fio"]
    child = subprocess.run(
        [sys.executable, "-c", SIGNALLED_COMMAND, *arguments], capture_output=True
    )
    assert (child.returncode, child.stderr, os.listdir(tmp_path)) == (status, b"", [])
