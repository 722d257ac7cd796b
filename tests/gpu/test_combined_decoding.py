"""The JPEGs of a source that is made of sources reach the GPU undecoded."""

import pytest
from decoding import assert_same_bytes

import fastio_transforms as T
import pyfastio as fio
from combining import class_source

pytestmark = pytest.mark.usefixtures("cuda")


def test_the_kernels_decode_what_they_would_of_each_member(tmp_path):
    sorts, crop = ["pack", "recoded", "folder", "python"], [T.RandomResizedCrop(16)]
    members = [class_source(sort, tmp_path, "ab", seed=n) for n, sort in enumerate(sorts)]
    alone = sum(assert_same_bytes(member, crop)[0] for member in members)
    assert assert_same_bytes(fio.Concat(members), crop, shuffle=True)[0] == alone > 0
