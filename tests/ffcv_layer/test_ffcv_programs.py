"""The same programs under FFCV and fastio_ffcv, on the files that either of them wrote."""

import os
import re
import subprocess
import sys
import types

import numpy as np
import pytest

from betons import GOLDEN_FILE, golden_file
from places import ROOT

pytest.importorskip("torch")

SCRIPT = ROOT / "tests" / "references" / "ffcv_programs.py"
PROGRAMS = "every_field orders cifar imagenet areas random_crops colours mixing regression".split()
PROGRAMS += ["custom_code"]
# By how a result's name starts. Everything else is equal.
TOLERANCES = {
    "jpg": 8,  # FFCV decodes with the fast DCT
    "area twice": 2,
    "area": 1,
    "normalised bits": 0.002,  # float16's last place
    "normalised": 1.15 / 57,  # one level, and float16's rounding
    "statistics": 0.2,
    "lambda": 1e-6,
    "weights": 1e-4,
}


@pytest.fixture(scope="module")
def programs():
    text = re.sub(r"(?m)^from ffcv\b", "from fastio_ffcv", SCRIPT.read_text(encoding="utf-8"))
    sys.modules["ported"] = module = types.ModuleType("ported")
    exec(compile(text, SCRIPT, "exec"), vars(module))
    assert [program.__name__ for program in module.PROGRAMS] == PROGRAMS
    yield module
    del sys.modules["ported"]


@pytest.fixture(scope="module")
def golden():
    with np.load(GOLDEN_FILE) as file:
        return {name: file[name] for name in file if "/" in name}


@pytest.fixture(scope="module")
def their_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("by_ffcv")
    with np.load(GOLDEN_FILE) as file:
        for name in (name for name in file if name.endswith(".beton")):
            golden_file(name.removesuffix(".beton"), folder)
    return folder


@pytest.fixture(scope="module")
def our_files(tmp_path_factory, programs):
    programs.write_files(folder := tmp_path_factory.mktemp("by_fastio"))
    return folder


def results_of(program, recorded):
    prefix = f"{program}/"
    return {name[len(prefix) :]: recorded[name] for name in recorded if name.startswith(prefix)}


def assert_alike(got, wanted):
    assert wanted and got.keys() == wanted.keys()
    for name, value in wanted.items():
        assert (got[name].dtype, got[name].shape) == (value.dtype, value.shape), name
        tolerance = next((t for start, t in TOLERANCES.items() if name.startswith(start)), None)
        if tolerance is None:
            np.testing.assert_array_equal(got[name], value, name)
        else:
            np.testing.assert_allclose(got[name], value.astype(float), 0, tolerance, err_msg=name)


@pytest.mark.filterwarnings("error:numba cannot compile")
@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program_gives_what_it_gave_under_ffcv(program, programs, golden, their_files):
    assert_alike(getattr(programs, program)(their_files), results_of(program, golden))


@pytest.mark.parametrize("program", ["every_field", "orders", "areas", "regression"])
def test_it_does_on_the_files_that_we_write_too(program, programs, golden, our_files):
    assert_alike(getattr(programs, program)(our_files), results_of(program, golden))


@pytest.mark.timeout(900)
def test_real_ffcv_reads_our_files_and_agrees(programs, our_files, tmp_path):
    python = os.environ.get("FASTIO_TEST_FFCV")
    if not python:
        pytest.skip("needs real FFCV: set FASTIO_TEST_FFCV to an interpreter that has it")
    command = [python, SCRIPT, tmp_path / "results.npz", our_files]
    subprocess.run(command, stdin=subprocess.DEVNULL, check=True, timeout=800)
    with np.load(tmp_path / "results.npz") as recorded:
        for program in PROGRAMS:
            assert_alike(getattr(programs, program)(our_files), results_of(program, recorded))
