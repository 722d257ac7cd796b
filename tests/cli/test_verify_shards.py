"""`fastio verify` goes on past tars and Parquet files that do not open."""

import os

import pytest

from hub_files import write_photo_table
from packs import fastio
from tars import write_shards

pytestmark = pytest.mark.usefixtures("user_cache")


def test_every_bad_tar_is_listed(tmp_path):
    shards = write_shards(tmp_path / "data")
    os.truncate(shards[0], 3000)
    os.remove(shards[2])
    for _ in range(2):
        outcome = fastio("verify", tmp_path / "data" / "train-{000..002}.tar")
        missing, cut, summary = outcome.out.splitlines()
        assert outcome.status == 1
        assert "train-002.tar is missing" in missing
        assert "train-000.tar: it is cut short" in cut
        assert summary.endswith("0 bad of 4 samples, and 2 files that did not open")


def test_every_bad_parquet_file_is_listed(tmp_path, class_folder):
    good = write_photo_table(class_folder, tmp_path / "tables" / "good.parquet")
    for number in range(25):  # That is more than a warning lists.
        good.with_name(f"cut{number}.parquet").write_bytes(good.read_bytes()[:100])
    outcome = fastio("verify", good.parent)
    assert outcome.status == 1
    assert all(f"cut{number}.parquet" in outcome.out for number in range(25))
    assert "0 bad of 24 samples, and 25 files that did not open" in outcome.out
