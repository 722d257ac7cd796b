"""Headers of .npy files that numpy alone would crash on, warn about or take long over."""

import warnings

import numpy as np
import pytest

import pyfastio as fio
from tars import write_tar


def npy(descr="'<i2'", shape="(2, 3)", version=2, padding=0):
    text = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}" + " " * padding
    length = len(text).to_bytes(2 if version == 1 else 4, "little")
    data = np.arange(6, dtype="<i2").tobytes()
    return b"\x93NUMPY" + bytes([version, 0]) + length + text.encode() + data


def read(folder, data):
    (folder / "a.npy").write_bytes(data)
    with warnings.catch_warnings(record=True, action="always") as warned:
        try:
            return fio.NumpyFiles(folder)[0]["data"].tolist()
        finally:
            assert not warned


@pytest.mark.parametrize("version", [1, 2, 3])
def test_python_2s_long_integers_load_without_a_warning(tmp_path, version):
    assert read(tmp_path, npy(shape="(2L, 3L)", version=version)) == [[0, 1, 2], [3, 4, 5]]


def test_padding_may_exceed_what_numpy_allows(tmp_path):
    assert read(tmp_path, npy(padding=100_000)) == [[0, 1, 2], [3, 4, 5]]


HOSTILE = {
    "a unit that divides by zero": ({"descr": "'<M8[s/0]'"}, "not booleans or numbers"),
    "a bad escape": ({"descr": r"'<i\d'"}, "damaged"),
    "a subarray": ({"descr": "('<i2', (2,))"}, "damaged"),
    "a large structure": ({"descr": str([(f"f{n}", "<i2") for n in range(2000)])}, "structured"),
    "deep nesting": ({"shape": "(" * 900 + ")" * 900}, "damaged"),
    "a long chain of signs": ({"shape": "(" + "-" * 1900 + "1,)"}, "damaged"),
    "a huge number": ({"shape": f"({'9' * 1900},)"}, r"2\*\*48"),
    "a number that Python will not read": ({"shape": f"({'9' * 9000},)"}, "damaged"),
    "millions of axes": ({"shape": "(" + "1," * 4_000_000 + ")"}, "damaged"),
    "a boolean length": ({"shape": "(True, 3)"}, "damaged"),
    "a length whose first digit is lost": ({"shape": "(00, 3)"}, "damaged"),
    "a keyword after a number": ({"shape": "(1if 1else 2,)"}, "damaged"),
    "a stray L": ({"shape": "(2 L, 3)"}, "damaged"),
}


@pytest.mark.parametrize("case", HOSTILE)
def test_a_hostile_header_is_a_data_error(tmp_path, case):
    parts, cause = HOSTILE[case]
    with pytest.raises(fio.DataError, match=rf"a\.npy.*{cause}"):
        read(tmp_path, npy(**parts))


def test_a_header_that_was_read_before_is_held_to_a_lowered_limit(tmp_path):
    with fio.TarShards(write_tar(tmp_path / "a.tar", {"0.npy": npy(padding=100)})) as source:
        assert source[0]["npy"].shape == (2, 3)
        fio.limits(header_bytes=100)
        with pytest.raises(fio.DataError, match="over the limit of 100"):
            source[0]
