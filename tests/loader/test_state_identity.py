"""A state is taken without reading, and passes only between a dataset and its own packs."""

import json
import shutil

import numpy as np
import pytest

import pyfastio as fio
from packs import put
from photos import encode, photo
from pyfastio._sources.source import Source
from pyfastio._sources.stored import StoredSource
from stored import web_server
from tars import write_tar

FILES = {f"{'ab'[i // 6]}/{i:02}.jpg": encode(photo(8 + i, 8)) for i in range(12)}


def renamed(old, new):
    return {name.replace(old, new): data for name, data in FILES.items()}


# None of the changes touches the first, the middle or the last sample.
def folder(path, changed):
    return put(path, renamed("a/02", "a/04x") if changed else FILES)


def class_names(path, changed):
    return put(path, renamed("b/", "c/") if changed else FILES)


def tar_of_folders(path, changed):
    return write_tar(path.with_suffix(".tar"), renamed("a/02", "a/04x") if changed else FILES)


def tar_of_keys(path, changed):
    members = {f"{i:02}.cls": b"%d" % (i + (changed and i == 2)) for i in range(12)}
    return write_tar(path.with_suffix(".tar"), members)


def manifest(path, changed):
    rows = [f"{name},{'a cat' if changed and i == 2 else 'a dog'}" for i, name in enumerate(FILES)]
    return put(path, {**FILES, "a.csv": "\n".join(["image,text", *rows]).encode()}) / "a.csv"


def manifest_classes(path, changed):
    put(path, {"a.csv": b"x,label\n" + b"1,cat\n" * 12})
    return fio.Manifest(path / "a.csv", classes=["cat", "fox" if changed else "dog"])


def coco(path, changed):
    images = [{"id": i, "file_name": name} for i, name in enumerate(FILES)]
    box = {"id": 1, "image_id": 2, "category_id": 1, "bbox": [1, 1, 2 + changed, 2]}
    document = {"images": images, "annotations": [box], "categories": [{"id": 1, "name": "cat"}]}
    put(path, {**FILES, "a.json": json.dumps(document).encode()})
    return fio.Coco(path, path / "a.json")


def npy_files(path, changed):
    path.mkdir()
    for i in range(12):
        np.save(path / ("04x" if changed and i == 2 else f"{i:02}"), np.full(3, i))
    return path


def npy_rows(path, changed):
    np.save(path.with_suffix(".npy"), np.arange(36).reshape(12, 3))
    return path.with_suffix(".npy")


def python_list(path, changed):
    return list(range(12))


PACKABLE = [
    *(folder, class_names, tar_of_folders, tar_of_keys),
    *(manifest, manifest_classes, coco, npy_files),
]


def state_of(source):
    with fio.Loader(source, 1, shuffle=True, threads=0) as loader:
        next(iter(loader))
    return json.loads(json.dumps(loader.state_dict()))


def resumes(source, state):
    with fio.Loader(source, 1, shuffle=True, threads=0) as loader:
        try:
            loader.load_state_dict(state)
        except fio.UsageError as error:
            assert "another dataset" in str(error)
            return False
        return len(list(loader)) == 11


@pytest.mark.parametrize("make", [*PACKABLE, npy_rows, python_list])
@pytest.mark.parametrize("packing", [None, {}, {"shard_size": 5}], ids=str)
def test_a_state_reads_nothing(tmp_path, monkeypatch, make, packing):
    source = make(tmp_path / "data", False)
    if packing is not None:
        fio.pack(source, source := tmp_path / "packed", **packing)
    expected = state_of(source)
    with fio.Loader(source, 1, shuffle=True, threads=0) as loader:
        next(iter(loader))
    for kind in (Source, StoredSource, type(loader._source)):
        for method in ("_values", "_read"):
            monkeypatch.setattr(kind, method, None)
    shutil.rmtree(tmp_path, ignore_errors=True)
    assert loader.state_dict() == expected


@pytest.mark.parametrize("make", PACKABLE)
@pytest.mark.parametrize("packing", [{}, {"shard_size": 5}], ids=str)
def test_a_state_passes_only_between_a_source_and_its_own_pack(tmp_path, make, packing):
    ours, other = make(tmp_path / "ours", False), make(tmp_path / "other", True)
    fio.pack(ours, pack := tmp_path / "pack", **packing)
    assert resumes(pack, state_of(ours)) and resumes(ours, state_of(pack))
    assert not resumes(pack, state_of(other)) and not resumes(other, state_of(pack))
    assert not resumes(other, state_of(ours))


def test_a_pack_without_an_origin_is_judged_by_its_labels_and_classes(tmp_path, monkeypatch):
    ours = put(tmp_path / "ours", FILES)
    # The same three samples are compared, but one more file is in the second class.
    moved = put(tmp_path / "moved", renamed("a/05", "b/05"))
    monkeypatch.setattr("pyfastio._packing.pack.origin_of", lambda source, lossless: None)
    fio.pack(ours, pack := tmp_path / "a.fio")
    monkeypatch.setattr("pyfastio._sources.identity._ROWS_AT_ONCE", 5)
    assert resumes(pack, state_of(ours)) and resumes(ours, state_of(pack))
    assert not resumes(pack, state_of(moved))
    assert not resumes(pack, state_of(class_names(tmp_path / "renamed", True)))


def test_a_pack_that_skipped_a_file_takes_the_state_of_the_mended_folder(tmp_path):
    put(tmp_path / "bad", {**FILES, "a/03x.jpg": b"junk"})
    with pytest.warns(UserWarning, match="leaves out 1"):
        fio.pack(tmp_path / "bad", tmp_path / "a.fio", on_error="skip")
    assert resumes(tmp_path / "a.fio", state_of(put(tmp_path / "mended", FILES)))


def test_a_shrunk_pack_is_other_data(tmp_path):
    fio.pack(ours := put(tmp_path / "ours", FILES), tmp_path / "a.fio", max_side=8)
    assert not resumes(tmp_path / "a.fio", state_of(ours))


@pytest.mark.parametrize("packing", [{}, {"shard_size": 5}], ids=str)
def test_a_url_has_its_state_with_no_request(tmp_path, monkeypatch, packing):
    pytest.importorskip("fsspec")
    pytest.importorskip("aiohttp")
    ours, other = folder(tmp_path / "ours", False), folder(tmp_path / "other", True)
    fio.pack(ours, tmp_path / "pack", **packing)
    with web_server(tmp_path) as server:
        source = fio.open(f"http://127.0.0.1:{server.server_address[1]}/pack")
    with source:
        monkeypatch.setattr(type(source._store), "read", None)
        loader = fio.Loader(source, 1, shuffle=True)
        assert loader.state_dict() == fio.Loader(tmp_path / "pack", 1, shuffle=True).state_dict()
        loader.load_state_dict(state_of(ours))
        with pytest.raises(fio.UsageError, match="names"):
            loader.load_state_dict(state_of(other))


def test_the_state_of_a_writers_file_does_not_pass_for_other_data_in_silence(tmp_path):
    with fio.Writer(tmp_path / "a.fio", {"x": fio.fields.Int}) as writer:
        for x in range(6):
            writer.add({"x": x})
    with fio.Loader(tmp_path / "a.fio", 2) as loader:
        state = loader.state_dict()
    with pytest.warns(UserWarning, match="only its length and fields"):
        fio.Loader([{"x": -x} for x in range(6)], 2).load_state_dict(state)
