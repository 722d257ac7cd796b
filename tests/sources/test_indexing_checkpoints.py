"""`fio.index` keeps JPEGs' checkpoints, so that even a first epoch scans nothing."""

import json
import multiprocessing
import os
import shutil
import struct
from concurrent.futures import Executor, ProcessPoolExecutor

import numpy as np
import pytest

import pyfastio as fio
from jpegs import write_folder
from packs import fastio, put, tree
from photos import encode, photo
from remembering import COUNT, counted, first_epoch, loader_of, scanned_jpegs
from sidecars import sealed_sidecar, sidecar_parts
from spec_reader import xxh3
from tars import tar_bytes, write_tar

pytestmark = pytest.mark.usefixtures("own_checkpoints", "user_cache")


def named(folder="", ending="jpg"):
    return {f"{folder}{n}.{ending}": data for n, data in enumerate(scanned_jpegs())}


def folder(root):
    put(root, named("ant/"))
    return lambda place, **options: fio.ImageFolder(place, **options)


def files(root):
    put(root, named())
    return lambda place, **options: fio.Files({"image": f"{place}/*.jpg"}, **options)


def manifest(root):
    put(root, {**named("a/"), "rows.csv": "\n".join(["image", *named("a/")]).encode()})
    return lambda place, **options: fio.Manifest(f"{place}/rows.csv", **options)


def coco(root):
    images = [{"id": n, "file_name": name} for n, name in enumerate(named())]
    boxes = [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [1, 1, 4, 4]}]
    document = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "a"}]}
    put(root, {**named(), "coco.json": json.dumps(document).encode()})
    return lambda place: fio.Coco(place, f"{place}/coco.json", skip_empty=False)


def tars(root):
    members = list(named().items())
    for n in range(2):
        write_tar(root / f"{n}.tar", dict(members[3 * n :][:3]))
    options = {"fields": {"image": fio.fields.Image}, "rename": {"image": "jpg"}}
    return lambda place, **more: fio.TarShards(f"{place}/{{0..1}}.tar", **options, **more)


def nested_tars(root):
    members = list(named(ending="JPEG").items())
    inner = {f"n0000000{n}.tar": tar_bytes(dict(members[3 * n :][:3])) for n in range(2)}
    write_tar(root / "train.tar", inner)
    return lambda place: fio.open(f"{place}/train.tar")


def parquet(root):
    import tables

    for n, layout in enumerate(["old hub", "zstd"]):
        table = tables.file_table(scanned_jpegs()[3 * n :][:3], 3 * n, "img")
        tables.write(root / f"{n}.parquet", table, layout)
    options = {"rename": {"image": "img"}}
    return lambda place, **more: fio.Parquet(f"{place}/{{0..1}}.parquet", **options, **more)


def beton(root):
    pytest.importorskip("torch")
    from fastio_ffcv.fields import RGBImageField
    from ffcv_loading import write

    root.mkdir()
    samples = [(photo(90, 120, n),) for n in range(COUNT)]
    write(root / "a.beton", {"image": RGBImageField("jpg")}, samples)
    return lambda place: fio.open(f"{place}/a.beton")


def checkpoint_sidecars(root):
    return sorted(root.rglob("*.checkpoints-v1.sidecar"))


@pytest.mark.parametrize("make", [folder, files, manifest, coco, tars, nested_tars, parquet, beton])
def test_every_source_remembers_and_keeps_them_only_when_asked(make, tmp_path, user_cache):
    opened = make(root := tmp_path / "data")
    with opened(root) as source:
        with loader_of(source) as loader:
            expected, scans = counted(loader)
            assert (scans, counted(loader)[1]) == (COUNT, 0)
        assert checkpoint_sidecars(tmp_path) == checkpoint_sidecars(user_cache) == []
        paths = fio.index(source)
        assert set(paths) >= set(map(str, checkpoint_sidecars(root))) != set()
        assert fio.index(source, executor=Executor()) == paths  # Nothing is left to submit.
    shutil.copytree(root, tmp_path / "copy")
    with opened(tmp_path / "copy") as source:
        assert first_epoch(source) == (expected, 0)


@pytest.mark.parametrize("make", [folder, manifest, tars, parquet])
def test_at_a_url_they_are_kept_here_or_uploaded(make, s3, tmp_path, monkeypatch):
    opened = make(root := tmp_path / "data")
    url = s3.put(root)
    with opened(url, storage_options=s3.options) as source:
        expected, scans = first_epoch(source)
        fio.index(source, tmp_path / "up")
        assert (scans, first_epoch(source)) == (COUNT, (expected, 0))
    s3.put(tmp_path / "up", "data")
    monkeypatch.setenv("FASTIO_SIDECAR_DIR", str(tmp_path / "another machine"))
    with opened(url, storage_options=s3.options) as source:
        assert first_epoch(source) == (expected, 0)
    assert not [p for p in (tmp_path / "another machine").glob("*") if "checkpoints" in p.name]


def test_those_made_on_a_disk_serve_at_a_web_address(web, tmp_path):
    opened = tars(root := tmp_path / "data")
    assert fastio("index", root).out.startswith("kept 4 sidecars")
    with opened(web.put(root)) as source:
        assert first_epoch(source)[1] == 0


def test_an_executor_finds_them(tmp_path):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        for make in (folder, tars, parquet):
            with make(root := tmp_path / make.__name__)(root) as source:
                fio.index(source, executor=executor)
                assert first_epoch(source)[1] == 0


def test_ffcvs_loader_remembers_and_loads_them(tmp_path):
    beton(tmp_path / "data")
    from fastio_ffcv.fields.decoders import RandomResizedCropRGBImageDecoder
    from ffcv_loading import only

    def scans_in_two_epochs():
        loader = only(path, image=[RandomResizedCropRGBImageDecoder((16, 16))])
        assert [len(list(loader)), len(list(loader))] == [1, 1]
        loader._checkpoints.release()
        return loader._checkpoints.report()["scans"]

    path = tmp_path / "data" / "a.beton"
    assert scans_in_two_epochs() == COUNT
    fio.index(path)
    assert scans_in_two_epochs() == 0


def test_the_bytes_are_as_documented_and_a_folder_gains_no_class(tmp_path):
    folder(tmp_path)
    (path,) = fio.index(tmp_path)
    assert [entry.name for entry in os.scandir(tmp_path) if entry.is_dir()] == ["ant"]
    with open(path, "rb") as file:
        _, body = sidecar_parts(file.read())
    for data in scanned_jpegs():
        seal, digest, size, length = struct.unpack_from("<4Q", body)
        assert (seal, digest, size) == (xxh3(body[8 : 32 + length], 0), xxh3(data, 0), len(data))
        body = body[32 + length + -length % 8 :]
    assert body == b""


def test_a_stale_sidecar_serves_the_files_that_are_unchanged(tmp_path):
    root = write_folder(tmp_path, scanned_jpegs())
    fio.index(root)
    put(root, {"0001.jpg": encode(photo(150, 200, 9)), "new.jpg": encode(photo(150, 200, 10))})
    batches, scans = first_epoch(root)
    os.remove(*fio.index(root, tmp_path / "up"))
    assert (scans, first_epoch(root)) == (2, (batches, 0))
    os.remove(*checkpoint_sidecars(root))
    assert first_epoch(root) == (batches, COUNT + 1)


def test_a_damaged_sidecar_changes_no_batch_and_is_built_again(tmp_path):
    root = write_folder(tmp_path, scanned_jpegs())
    expected, random = first_epoch(root)[0], np.random.default_rng(0)
    fio.index(root)
    (path,) = checkpoint_sidecars(root)
    header, body = sidecar_parts(intact := path.read_bytes())
    ((name, (array,)),) = header["arrays"]

    def flipped(data):
        at = random.integers(len(data) - 8)
        return data[:at] + bytes([data[at] ^ 1 << random.integers(8)]) + data[at + 1 :]

    def resealed(body, **changes):
        entry = {**array, "checksum": f"{xxh3(body, 0):016x}", **changes}
        return sealed_sidecar({**header, "arrays": [[name, [entry]]]}, body)

    forged = [resealed(flipped(body)) for _ in range(15)]
    forged += [resealed(body, shape=shape) for shape in ([-1], [1 << 62], [], [0.5])]
    for damaged in [*forged, b"", intact[:-9], *(flipped(intact) for _ in range(15))]:
        path.write_bytes(damaged)
        assert first_epoch(root)[0] == expected
    assert first_epoch(root)[1] == COUNT
    fio.index(root)
    assert path.read_bytes() == intact


def test_bad_files_and_other_formats_are_passed_over(tmp_path):
    files = scanned_jpegs()
    others = [files[0][:-500], encode(photo(90, 90), progressive=True), encode(photo(9, 9), "PNG")]
    root = write_folder(tmp_path, [*files, *others, b"", files[0]])
    with fio.open(root) as source:
        (root / "0010.jpg").unlink()
        fio.index(source)
    with loader_of(root) as loader:
        assert loader.stats()["checkpoints"]["files"] == COUNT


def test_a_pack_and_a_folder_without_jpegs_have_nothing_to_index(tmp_path):
    fio.pack(write_folder(tmp_path, scanned_jpegs()), tmp_path / "a.fio")
    put(tmp_path / "pngs", {"a.png": encode(photo(90, 90), "PNG")})
    before = tree(tmp_path)
    for source in (tmp_path / "a.fio", tmp_path / "pngs"):
        with pytest.warns(UserWarning, match="has nothing to index"):
            assert fio.index(source) == []
    assert tree(tmp_path) == before
