"""Damage is an error that names the file, wherever the crop lies. Harmless oddities load."""

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from damaged_jpegs import (
    BASELINE,
    DAMAGED,
    HARMLESS,
    RESTARTS,
    resized_header,
)
from jpegs import folder_and_pack, images, upright, write_folder


@pytest.mark.parametrize("case", DAMAGED)
def test_damage_is_an_error(tmp_path, case):
    file, cause = DAMAGED[case]
    folder = write_folder(tmp_path, [BASELINE, file])
    with pytest.raises(fio.DataError, match=rf"0001\.jpg.*{cause}"):
        list(images(folder, [T.Crop(0, 0, 8, 8)]))
    with pytest.raises(fio.DataError, match=rf"0001\.jpg.*{cause}"):
        fio.pack(folder, tmp_path / "photos.fio")


def test_a_restart_out_of_order_is_an_error(tmp_path):
    folder = write_folder(tmp_path, [RESTARTS.replace(b"\xff\xd3", b"\xff\xd5")])
    with pytest.raises(fio.DataError, match="instead of RST3"):
        list(images(folder, [T.Crop(0, 0, 8, 8)]))


@pytest.mark.parametrize("case", HARMLESS)
def test_harmless_bytes_change_nothing(tmp_path, case):
    for source in folder_and_pack(tmp_path, [HARMLESS[case]]):
        assert np.array_equal(next(images(source)), upright(BASELINE))


def test_rows_beyond_the_stated_height_are_ignored(tmp_path):
    file = resized_header(BASELINE, 0xC0, 80, 160)
    for source in folder_and_pack(tmp_path, [file]):
        assert np.array_equal(next(images(source)), upright(file))
