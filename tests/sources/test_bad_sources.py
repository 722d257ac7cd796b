"""In every kind of source, replacing, skipping and verifying find the same bad samples."""

import io
import os
import re

import numpy as np
import pytest

import pyfastio as fio
from betons import golden_file
from loading import ids, snapshot
from packs import fastio, put, wav
from photos import encode, photo, spoiled_jpeg
from tars import web_members, write_tar

COUNT = 6
pytestmark = pytest.mark.filterwarnings("ignore:.*have no member")


def jpeg(number):
    return encode(photo(32, 32, seed=number))


def photos(root):
    files = {f"a/{i}.jpg": jpeg(i) for i in range(COUNT)}
    png = encode(photo(32, 32), "PNG")
    put(root, files | {"a/0.jpg": b"", "a/2.jpg": spoiled_jpeg(jpeg(2)), "a/5.jpg": png[:-60]})
    return root, {0, 2, 5}


def manifest(root):
    names = [*(f"a/{i}.jpg" for i in range(COUNT)), "a/absent.jpg"]
    text = "image,label\n" + "".join(f"{name},{i}\n" for i, name in enumerate(names))
    bad = photos(root)[1] | {COUNT}
    return put(root, {"list.csv": text.encode()}) / "list.csv", bad


def tars(root):
    members = web_members(range(COUNT))
    members |= {"0000.jpg": b"", "0002.cls": b"cat", "0003.json": b"{"}
    del members["0005.jpg"]
    return write_tar(root / "a.tar", members), {0, 2, 3, 5}


def arrays(root):
    files = {}
    for i in range(COUNT):
        np.save(file := io.BytesIO(), np.full((3, 4), i, np.float32))
        files[f"{i}.npy"] = file.getvalue()
    return put(root, files | {"0.npy": b"", "2.npy": files["2.npy"][:-1], "3.npy": b"?"}), {0, 2, 3}


def sounds(root):
    files = {f"a/{i}.wav": wav(np.arange(300 + i)) for i in range(COUNT)}
    files |= {"a/0.wav": b"", "a/2.wav": files["a/2.wav"][:-50], "a/3.wav": b"RIFF"}
    return put(root, files), {0, 2, 3}


def beton(root):
    path = golden_file("fields", root)
    data = bytearray(path.read_bytes())
    starts = [found.start() for found in re.finditer(b"\xff\xd8\xff", data)]
    assert len(starts) == COUNT
    data[starts[0]] = 0
    end = data.index(b"\xff\xd9", starts[3]) + 2
    data[starts[3] : end] = spoiled_jpeg(data[starts[3] : end])
    path.write_bytes(data)
    return path, {4, 1}  # FFCV wrote the page of samples 4 and 5 first


@pytest.mark.parametrize("make", [photos, manifest, tars, arrays, sounds, beton])
def test_every_way_finds_the_bad_samples_and_keeps_the_rest(make, tmp_path):
    (tmp_path / "in").mkdir()
    path, bad = make(tmp_path / "in")

    verified = fastio("verify", path)
    assert verified.status == 1
    assert {int(n) for n in re.findall(r"^sample (\d+)", verified.out, re.MULTILINE)} == bad

    with pytest.warns(UserWarning, match=f"leaves out {len(bad)} "):
        assert set(fio.pack(path, tmp_path / "a.fio", on_error="skip").skipped) == bad
    assert fastio("verify", tmp_path / "a.fio").status == 0

    with fio.open(path) as source, fio.open(tmp_path / "a.fio") as packed:
        good = sorted(set(range(len(source))) - bad)
        options = {"fields": [*source.fields, "__index__"], "on_error": "replace"}
        loader = fio.Loader(source, 4, threads=2, **options)
        batches = list(loader)
        assert snapshot(batches) == snapshot(fio.Loader(source, 4, threads=0, **options))
        valid = np.concatenate([batch["__valid__"] for batch in batches])
        assert np.flatnonzero(valid).tolist() == good
        assert [error.cause for error in loader.errors] == verified.out.splitlines()[:-1]
        # The samples that were packed, in the order in which the loader has served them.
        kept = fio.Loader(packed, 4, indices=[good.index(i) for i in ids(batches)], threads=0)
        served = [{name: batch[name] for name in source.fields} for batch in batches]
        assert snapshot(served) == snapshot(kept)
        loader.close()


def test_bucketing_by_length_goes_with_replacing(tmp_path):
    path, bad = sounds(tmp_path)
    with fio.Loader(path, 2, bucket_by="audio", on_error="replace") as loader:
        assert sum(batch["__valid__"].sum() for batch in loader) == COUNT - len(bad)
        assert {error.index for error in loader.errors} == bad


@pytest.mark.parametrize("make", [photos, manifest, tars, arrays, sounds, beton])
def test_files_that_are_cut_mid_epoch(make, tmp_path):
    path, bad = make(tmp_path)
    good = sorted(set(range(COUNT)) - bad)
    with fio.Loader(path, 1, indices=good, threads=0) as loader:
        epoch = iter(loader)
        next(epoch)
        for file in [*tmp_path.glob("[!.]*.*"), *tmp_path.glob("a/*")]:
            os.truncate(file, 50)
        with pytest.raises(fio.DataError, match=rf"sample {good[1]} .*{tmp_path.name}"):
            next(epoch)
