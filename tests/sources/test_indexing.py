"""`fio.index` and `fastio index`: sidecars built ahead of time, and made ready to upload."""

import json
import multiprocessing
import os
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import pyfastio as fio
from packs import fastio
from pyfastio._sources.tar import index as tar_index
from tars import jpeg, tar_bytes, web_members, write_shards, write_tar

pytestmark = pytest.mark.usefixtures("user_cache")

NAMES = [f".fastio/train-{n:03}.tar.members-v1.sidecar" for n in range(3)]


def files_in(folder):
    return sorted(
        path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()
    )


@pytest.fixture
def data(tmp_path):
    write_shards(tmp_path / "data")
    return tmp_path / "data"


@pytest.fixture
def scans(monkeypatch):
    """The tars that this process has read through."""
    scanned, scan = [], tar_index.scan
    monkeypatch.setattr(tar_index, "scan", lambda *given: scanned.append(given[1]) or scan(*given))
    return scanned


def test_each_tar_is_read_once_and_never_again(data, scans):
    assert fio.index(data) == fio.index(data / "*.tar") == [str(data / name) for name in NAMES]
    with fio.open(data) as source:
        assert fio.index(source) == fio.index(data)
        assert source[11]["cls"] == 77
    assert len(scans) == 3


@pytest.mark.parametrize("far", [False, True])
def test_what_is_uploaded_spares_other_machines_the_download(
    remote, data, tmp_path, scans, monkeypatch, far
):
    url = f"{remote.put(data)}/train-{{000..002}}.tar"
    given = {"source": url, "storage_options": remote.options} if far else {"source": data}
    assert fio.index(dest=tmp_path / "up", **given) == [str(tmp_path / "up" / n) for n in NAMES]
    assert files_in(tmp_path / "up") == NAMES
    remote.put(tmp_path / "up", "data")
    monkeypatch.setenv("FASTIO_SIDECAR_DIR", str(tmp_path / "another machine"))
    with fio.TarShards(url, storage_options=remote.options) as source:
        assert source.column("cls").tolist() == list(range(0, 84, 7))
    assert len(scans) == 3


def test_dest_has_the_datas_folders_and_names(web, tmp_path):
    for number, name in enumerate(["a b/0.tar", "c/d/0.tar"]):
        write_tar(tmp_path / "data" / name, web_members([number]))
    url = web.put(tmp_path / "data")
    fio.index([f"{url}/a%20b/0.tar", f"{url}/c/d/0.tar"], tmp_path / "far")
    fio.index(tmp_path / "data" / "**" / "*.tar", tmp_path / "near")
    expected = [f"{folder}/.fastio/0.tar.members-v1.sidecar" for folder in ("a b", "c/d")]
    assert files_in(tmp_path / "far") == files_in(tmp_path / "near") == expected


def test_an_executor_does_the_reading_and_the_caller_keeps_the_result(
    web, data, tmp_path, scans, monkeypatch
):
    url = f"{web.put(data)}/train-{{000..002}}.tar"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        monkeypatch.setenv("FASTIO_SIDECAR_DIR", str(tmp_path / "worker"))
        assert executor.submit(os.getpid).result() != os.getpid()
        monkeypatch.setenv("FASTIO_SIDECAR_DIR", str(tmp_path / "caller"))
        for source in (url, data):
            assert len(fio.index(source, tmp_path / "up", executor=executor)) == 3
            with fio.open(source) as opened:
                assert opened[11]["cls"] == 77
            assert len(fio.index(source, executor=Executor())) == 3  # Nothing is left to submit.
    assert (scans, files_in(tmp_path / "up")) == ([], NAMES)


def test_the_tars_inside_a_tar(tmp_path, scans):
    inner = {f"n0000000{n}.tar": tar_bytes({f"{n}.JPEG": jpeg(n)}) for n in range(2)}
    assert len(fio.index(path := write_tar(tmp_path / "train.tar", inner))) == len(scans) == 2
    assert fio.index(source := fio.open(path), tmp_path / "up") != []
    assert (len(source), len(scans), len(files_in(tmp_path / "up"))) == (2, 2, 2)


@pytest.mark.parametrize("threads", [False, True])
def test_damaged_and_missing_tars(data, tmp_path, scans, threads):
    os.truncate(data / "train-001.tar", 3000)
    with ThreadPoolExecutor(2) as pool:
        executor = pool if threads else None
        with pytest.raises(fio.DataError, match="train-001.tar: it is cut short.*--on-error skip"):
            fio.index(data, executor=executor)
        with pytest.warns(
            UserWarning, match="skipped 2 of 4 .*003.tar is missing.*001.tar: it is cut"
        ):
            fio.index(
                data / "train-{000..003}.tar", tmp_path / "up", executor=executor, on_error="skip"
            )
    assert files_in(tmp_path / "up") == NAMES[::2]
    scans.clear()
    with pytest.warns(UserWarning, match="skipped 1 of 3"):
        assert (len(fio.TarShards(data, on_error="skip")), scans) == (8, [])


def test_a_large_manifest_and_a_large_coco_file(tmp_path, monkeypatch):
    monkeypatch.setattr("pyfastio._sources.manifest.parsing._SIDECAR_FROM_BYTES", 0)
    monkeypatch.setattr("pyfastio._sources.coco.annotations._LARGE_FILE", 0)
    (tmp_path / "a.jpg").write_bytes(jpeg(0))
    (tmp_path / "rows.csv").write_text("image,label\na.jpg,3\n")
    image = {"id": 1, "file_name": "a.jpg", "height": 16, "width": 24}
    box = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [1, 1, 4, 4]}
    document = {"images": [image], "annotations": [box], "categories": [{"id": 1, "name": "a"}]}
    (tmp_path / "coco.json").write_text(json.dumps(document))
    with ThreadPoolExecutor(1) as executor:
        for source in (tmp_path / "rows.csv", fio.Coco(tmp_path, tmp_path / "coco.json")):
            fio.index(source, tmp_path / "up", executor=executor)
    names = files_in(tmp_path / "up")
    assert [name.split(".")[2] for name in names] == ["json", "csv"]
    assert all((tmp_path / "up" / n).read_bytes() == (tmp_path / n).read_bytes() for n in names)


def test_a_source_with_nothing_to_index_says_so(class_folder, tmp_path):
    fio.pack(class_folder, packed := tmp_path / "a.fio")
    with pytest.warns(UserWarning, match="has nothing to index"):
        assert fio.index(packed, tmp_path / "up") == []
    result = fastio("index", packed)
    assert ("has nothing to index" in result.out, result.err) == (True, "")


def test_wrong_arguments(data):
    with pytest.raises(fio.UsageError, match="not a URL"):
        fio.index(data, "s3://bucket/data")
    with pytest.raises(fio.UsageError, match="train-001.tar is a file"):
        fio.index(data / "train-000.tar", data / "train-001.tar")
    with pytest.raises(fio.UsageError, match="concurrent.futures.Executor"):
        fio.index(data, executor=4)


def test_the_command(data, tmp_path):
    assert fastio("index", data).out.startswith("kept 3 sidecars")
    result = fastio("index", data / "*.tar", tmp_path / "up", "--progress")
    assert result.out.startswith("wrote 3 sidecars")
    assert "indexing: 100%" in result.err
    assert files_in(tmp_path / "up") == NAMES
