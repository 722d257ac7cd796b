"""`.npy` files at URLs, against numpy and their local copies."""

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from loading import snapshot
from pyfastio._storage import strided


def save(folder, **arrays):
    folder.mkdir(exist_ok=True)
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    return folder


def counting(*shape, dtype="int32"):
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


def epoch(source, size=4, **options):
    with fio.Loader(source, size, fields=[*source.fields, "__name__"], **options) as loader:
        return [snapshot(batch) for batch in loader], loader.state_dict()


def test_rows_are_like_those_of_the_local_copy(remote, tmp_path):
    first, second = counting(60, 5, 3), np.asfortranarray(-counting(40, 5, 3)).astype(">i4")
    url = remote.put(save(tmp_path, x0=first, x1=second, y=counting(100)))
    local = fio.NumpyRows({"x": tmp_path / "x*.npy", "y": tmp_path / "y.npy"})
    files = {"x": url + "/x{0..1}.npy", "y": f"{url}/y.npy"}
    with fio.NumpyRows(files, storage_options=remote.options) as source:
        np.testing.assert_array_equal(source[70]["x"], second[10])
        for options in ({"shuffle": "blocks"}, {"threads": 0}, {"cache": "memory"}):
            remote.proxy.requests.clear()
            assert epoch(source, 25, **options) == epoch(local, 25, **options)
            assert len(remote.proxy.requests) < 30


def test_rows_through_both_caches_and_a_change(s3, tmp_path):
    cache = {"disk_cache": tmp_path / "cache", "disk_cache_size": 1 << 22}
    loaders = []
    for rows in (counting(100, 500), -counting(100, 500)):
        url = s3.put(save(tmp_path / "data", a=rows) / "a.npy")
        source = fio.open(url, storage_options=s3.options, **cache)
        loaders.append(fio.Loader(source, 100, cache="memory"))
        np.testing.assert_array_equal(loaders[-1].peek()["data"], rows)
    with fio.open(url, storage_options=s3.options, **cache) as source:
        assert s3.cost(fio.Loader(source, 100).peek)[1] < 2000


def test_rows_with_no_version_do_not_share_the_memory_cache(web, tmp_path):
    loaders = []
    for name, rows in {"a": counting(4, 2000), "b": -counting(4, 2000)}.items():
        url = web.put(save(tmp_path, **{name: rows}) / f"{name}.npy")
        loaders.append(fio.Loader(url, 4, cache="memory"))
        np.testing.assert_array_equal(loaders[-1].peek()["data"], rows)


def test_a_cut_changed_or_missing_file_is_named(web, tmp_path):
    web.server.versions = True
    url = web.put(path := save(tmp_path, a=counting(50, 100)) / "a.npy")
    with fio.open(url) as source:
        web.put(save(tmp_path, a=-counting(50, 100)) / "a.npy")
        with pytest.raises(fio.DataError, match="a.npy has changed"):
            list(fio.Loader(source, 10))
    for size in (0, 5000):
        web.upload("a.npy", path.read_bytes()[:size])
        with pytest.raises(fio.DataError, match="cannot open .*a.npy"):
            fio.open(url)
    with pytest.raises(fio.DataError, match="b.npy is missing"):
        fio.NumpyRows([url, web.url_of("b.npy")])


@pytest.mark.parametrize("kind", ["rows", "files"])
def test_a_region_takes_few_requests_and_few_bytes(web, tmp_path, kind):
    volumes = counting(2, 64, 128, 128)  # Each is 4 MB.
    save(tmp_path, **({"a": volumes} if kind == "rows" else {"a": volumes[0], "b": volumes[1]}))
    url = web.put(tmp_path)
    if kind == "rows":
        source, local = fio.open(f"{url}/a.npy"), fio.open(tmp_path / "a.npy")
    else:
        source, local = fio.open(url + "/{a,b}.npy"), fio.open(tmp_path)
    options = {"pipeline": [T.RandomSlice((8, 16, 16))]}
    with fio.Loader(source, 2, **options) as loader:
        requests, size = web.cost(lambda: list(loader))
    assert requests <= 8
    assert size < volumes.nbytes / 6
    assert epoch(source, 2, **options) == epoch(local, 2, **options)
    source.close()


@pytest.mark.parametrize(
    ("order", "gap", "run"), [("C", 0, 64), ("C", 100, 500), ("F", 100, 500), ("F", 600, 1 << 20)]
)
def test_regions_are_right_however_they_are_cut(web, tmp_path, monkeypatch, order, gap, run):
    for name, value in {"_LARGEST_GAP": gap, "_LARGEST_RUN": run, "_BYTES_AT_ONCE": 9000}.items():
        monkeypatch.setattr(strided, name, value)
    path = save(tmp_path, a=counting(5, 9, 10, 11).copy(order)) / "a.npy"
    pipeline = [T.RandomSlice((4, 12, 5), out_of_bounds="pad"), T.RandomFlip(axes=(0, 1, 2))]
    with fio.open(web.put(path)) as source:
        options = {"pipeline": pipeline, "read_ahead": 0, "shuffle": True}
        assert epoch(source, **options) == epoch(fio.open(path), **options)


def test_files_by_folder_glob_list_and_dict(s3, tmp_path):
    folder = save(tmp_path / "x", **{f"n {n}#": counting(3, 2) + n for n in range(5)})
    save(folder / "deeper", a=counting(3, 2))
    url, local = s3.put(folder), fio.open(folder)
    names, options = list(local.column("__name__")), {"storage_options": s3.options}
    s3.upload("x/list.txt", "\n".join(names).encode())
    urls, expected = [f"{url}/{name}" for name in names], epoch(local, shuffle=True)[0]
    for source in [
        fio.open(url, **options),
        fio.NumpyFiles(files=urls, **options),
        fio.NumpyFiles(url, names, **options),
        fio.NumpyFiles(file_list=f"{url}/list.txt", **options),
    ]:
        with source:
            assert epoch(source, shuffle=True)[0] == expected
    with fio.open(f"{url}/*.npy", **options) as source:
        assert epoch(source)[0] == epoch(fio.open(folder / "*.npy"))[0]
        assert list(source.column("__name__")) == names[:5]
    with fio.NumpyFiles(files={"x": urls, "y": urls[::-1]}, **options) as source:
        np.testing.assert_array_equal(fio.Loader(source, 6).peek()["y"][1], counting(3, 2) + 4)
        s3.upload(f"x/{names[2]}", (folder / names[2]).read_bytes()[:-4])
        with pytest.raises(fio.DataError, match="n 2#.npy"):
            fio.Loader(source, 6).peek()


def test_files_that_each_have_their_own_signature(web, tmp_path):
    url = web.put(save(tmp_path, a=counting(3), b=-counting(3)))
    with fio.NumpyFiles(files=[f"{url}/{name}.npy?sig=s3cret{name}" for name in "ab"]) as source:
        assert epoch(source)[0] == epoch(fio.open(tmp_path))[0]
        assert "s3cret" not in repr(source)
    assert all(f"{head.split('.npy')[0][-1]} HTTP" in head for head in web.proxy.requests)
