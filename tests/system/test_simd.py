"""Which kernels are chosen, and how FASTIO_SIMD changes that."""

import platform
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import pyfastio as fio
from pyfastio import _native
from pyfastio._cli import diagnosis

LEVELS = {name: level for level, name in _native.SIMD_NAMES.items()}


@pytest.fixture
def pretend(monkeypatch):
    """Sets the CPU's best level and FASTIO_SIMD, with no change to what this process has chosen."""

    def settle(best, wanted):
        constants = {f"FASTIO_SIMD_{name.upper()}": level for name, level in LEVELS.items()}
        library = SimpleNamespace(**constants, fastio_simd_detect=lambda: LEVELS[best])
        monkeypatch.setattr(_native, "lib", library)
        monkeypatch.setattr(_native, "simd_level", _native.simd_level.__wrapped__)
        monkeypatch.setenv("FASTIO_SIMD", wanted)

    return settle


@pytest.mark.parametrize(
    ("best", "wanted", "shown"),
    [
        ("avx512", "", "avx512"),
        ("avx512", " AVX512", "avx512"),
        ("avx512", "avx2", "avx2 (set by FASTIO_SIMD; the CPU has avx512)"),
        ("avx512", "scalar", "scalar (set by FASTIO_SIMD; the CPU has avx512)"),
        ("avx2", "", "avx2"),
        ("neon", "", "neon"),
        ("scalar", "", "scalar"),
    ],
)
def test_any_level_up_to_the_best_can_be_chosen(pretend, best, wanted, shown):
    pretend(best, wanted)
    assert _native.simd_level() == LEVELS[shown.split()[0]]
    assert diagnosis._simd() == shown


@pytest.mark.parametrize(
    ("best", "wanted", "runs"),
    [
        ("avx2", "avx512", "scalar or avx2"),
        ("neon", "avx2", "scalar or neon"),
        ("avx512", "neon", "scalar or avx2 or avx512"),
        ("scalar", "sse", "scalar"),
    ],
)
def test_a_level_that_the_cpu_lacks_is_refused(pretend, best, wanted, runs):
    pretend(best, wanted)
    with pytest.raises(fio.FastioError, match=f"is '{wanted}', but this CPU runs {runs}$"):
        _native.simd_level()


@pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="reads /proc/cpuinfo"
)
def test_detection_agrees_with_linux():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    avx2 = {"avx2", "bmi1", "bmi2", "f16c", "movbe"}
    avx512 = avx2 | {"avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512vbmi", "avx512_vnni"}
    needs = {"scalar": set(), "avx2": avx2, "avx512": avx512}
    assert list(_native.simd_levels()) == [name for name in needs if needs[name] <= flags]
