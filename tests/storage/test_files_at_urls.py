"""Folders and tables whose files lie at URLs."""

import io
import pickle
import shutil
import warnings

import numpy as np
import pytest
import soundfile
from PIL import Image

import fastio_transforms as T
import pyfastio as fio
from loading import snapshot
from packs import put
from photos import encode, photo
from pyfastio._cli import main
from pyfastio._storage.remote import client
from sounds import RATE, encoded, voice
from stored import object_storage, web_server

ODD_NAMES = ["a b", "c#d", "e%20f", "g+h&i", "übung 猫", "j'k[1]"]
IMAGE_AND_LABEL = {"image": fio.fields.Image, "label": fio.fields.Int}


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(client, "FIRST_BACKOFF_SECONDS", 0.001)


def picture(seed):
    return encode(photo(12, 16, seed=seed), "PNG")


def table(rows, header="image,label"):
    return "".join(f"{row}\n" for row in [header, *rows]).encode()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Forty pictures in two class folders, and a table of them."""
    names = [f"{'ab'[n % 2]}/{stem}.png" for n, stem in enumerate([*ODD_NAMES, *range(34)])]
    root = tmp_path_factory.mktemp("urls") / "data"
    put(root, {f"pictures/{name}": picture(n) for n, name in enumerate(names)})
    put(root, {"t.csv": table(f"pictures/{name},{n}" for n, name in enumerate(names))})
    return root


def epoch(source, **options):
    """The batches with their names, and the state after them."""
    fields = [*source.fields, "__name__"]
    with fio.Loader(source, 8, shuffle=True, fields=fields, **options) as loader:
        return [snapshot(batch) for batch in loader], loader.state_dict()


def assert_like(source, local, **options):
    (batches, state), (expected, local_state) = epoch(source, **options), epoch(local, **options)
    assert batches == expected
    assert state == local_state


def test_a_table_at_a_url_is_like_its_local_copy(remote, data):
    with fio.open(f"{remote.put(data)}/t.csv", storage_options=remote.options) as source:
        assert isinstance(source, fio.Manifest)
        for options in ({}, {"threads": 0}, {"cache": "memory"}):
            assert_like(source, fio.open(data / "t.csv"), **options)


def test_a_local_table_with_a_url_for_its_root_in_worker_processes(web, data):
    with fio.Manifest(data / "t.csv", root=web.put(data)) as source:
        assert epoch(source, processes=1)[0] == epoch(fio.open(data / "t.csv"))[0]


def test_names_that_windows_forbids_and_paths_that_go_up(remote):
    names = ["what?.png", "a?b=c#d.png", "star*.png"]
    for n, name in enumerate(names):
        try:
            remote.upload(f"files/{name}", picture(n))
        except OSError:
            pytest.skip("this file system has no such names")
    remote.upload("lists/t.csv", table(f"../files/{name},0" for name in names))
    with fio.Manifest(remote.url_of("lists/t.csv"), storage_options=remote.options) as source:
        for n in range(3):
            np.testing.assert_array_equal(source[n]["image"], photo(12, 16, seed=n))


def test_a_signed_query_goes_with_every_file_and_into_no_message(web, data):
    url = web.put(data)
    web.remove("data/pictures/a/0.png")
    with fio.open(f"{url}/t.csv?sig=s3cret") as source:
        with pytest.raises(fio.DataError, match="a/0.png") as caught:
            list(fio.Loader(source, 8))
        assert "s3cret" not in f"{caught.value} {source!r} {source.column('__name__')}"
    assert all("?sig=s3cret " in head for head in web.proxy.requests)


def test_a_missing_file_is_replaced_and_an_outage_is_not(remote, data):
    url = remote.put(data)
    remote.remove("data/pictures/a/0.png")
    with fio.open(f"{url}/t.csv", storage_options=remote.options) as source:
        with pytest.raises(fio.DataError, match=r"sample 6 \(pictures/a/0.png\).*no such object"):
            source[6]
        batches = list(fio.Loader(source, 8, on_error="replace"))
        labels = np.concatenate([batch["label"] for batch in batches])
        assert (labels != np.arange(40)).nonzero()[0].tolist() == [6]
        remote.proxy.fault = lambda number: "busy"
        with pytest.raises(fio.DataError, match="^cannot read .*503"):
            list(fio.Loader(source, 2, on_error="replace", threads=0))


def test_a_refusal_of_one_file_is_its_own_fault_and_a_refusal_of_all_is_not(data, monkeypatch):
    refused = ["/0.png"]
    with web_server(data) as server:
        handler = server.RequestHandlerClass.func
        serve = handler.do_GET
        monkeypatch.setattr(
            handler,
            "do_GET",
            lambda self: self.send_error(403) if refused[0] in self.path else serve(self),
        )
        with fio.open("http://{}:{}/t.csv".format(*server.server_address)) as source:
            assert len(list(fio.Loader(source, 8, on_error="replace", cache="memory"))) == 5
            refused[0] = "/"
            with pytest.raises(fio.DataError, match="^cannot read .*403"):
                list(fio.Loader(source, 8, on_error="replace"))


def test_the_disk_cache_keeps_files_and_notices_one_that_changed(remote, data, tmp_path):
    if is_web := not remote.options:
        remote.server.versions = True
    url, cache = f"{remote.put(data)}/t.csv", {"disk_cache": tmp_path, "disk_cache_size": 1 << 20}

    def images():
        with fio.open(url, storage_options=remote.options, **cache) as source:
            loader = fio.Loader(source, 40)
            first = next(iter(loader))["image"]
            assert remote.cost(lambda: list(loader))[0] == 0
            return first

    def downloads():
        heads = (head.lower() for head in remote.proxy.requests)
        return sum(h.startswith("get") and ".png " in h and "range:" not in h for h in heads)

    before = images()
    remote.upload("data/pictures/a/0.png", picture(99))
    remote.proxy.requests.clear()
    before[6] = photo(12, 16, seed=99)
    np.testing.assert_array_equal(images(), before)
    assert downloads() == 1
    assert len(remote.proxy.requests) < (50 if is_web else 10)


def test_files_without_versions_are_never_taken_from_a_cache(web, tmp_path, monkeypatch):
    monkeypatch.setattr(web.server.RequestHandlerClass.func, "date_time_string", lambda *_: "")
    web.upload("t.csv", b"data\na.npy\n")
    loaders = []
    for value in (1, 2):
        np.save(saved := io.BytesIO(), np.full(3, value))
        web.upload("a.npy", saved.getvalue())
        source = fio.open(web.url_of("t.csv"), disk_cache=tmp_path, disk_cache_size=1 << 20)
        loaders.append(fio.Loader(source, 1, cache="memory"))
        assert loaders[-1].peek()["data"].tolist() == [[value] * 3]


def test_small_and_large_files_fill_the_disk_cache_to_its_limit(web, tmp_path):
    web.server.versions = True
    sizes = [1000] * 300 + [300_000] * 3  # A page for each would take 40 MB.
    contents = [np.random.default_rng(n).bytes(size) for n, size in enumerate(sizes)]
    for n, content in enumerate(contents):
        web.upload(f"{n}.bin", content)
    web.upload("t.csv", table((f"{n}.bin" for n in range(len(sizes))), "blob"))

    def second_epoch(limit):
        cache = {"disk_cache": tmp_path, "disk_cache_size": limit}
        source = fio.open(web.url_of("t.csv"), fields={"blob": fio.fields.Bytes}, **cache)
        with fio.Loader(source, len(sizes), threads=0) as loader:

            def check():
                assert next(iter(loader))["blob"] == contents

            check()
            requests = web.cost(check)[0]
            assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= limit
            for path in tmp_path.iterdir():  # Damage is only a miss.
                damaged = bytearray(path.read_bytes())
                damaged[::50_001] = bytes(len(damaged[::50_001]))
                path.write_bytes(damaged)
            check()
        return requests

    assert second_epoch(3 << 20) == 0
    assert 0 < second_epoch(1 << 20) <= 3


def test_the_memory_cache_takes_sizes_from_a_listing_and_ends_the_downloads(s3, data):
    with fio.open(f"{s3.put(data)}/t.csv", storage_options=s3.options) as source:
        s3.proxy.requests.clear()
        with fio.Loader(source, 40, cache="memory") as loader:
            assert len(s3.proxy.requests) < 7  # One asks for a sidecar of checkpoints.
            list(loader)
            assert s3.cost(lambda: list(loader)) == (0, 0)
            s3.upload("data/pictures/a/0.png", picture(99))
            with fio.Loader(source, 40, cache="memory") as later:
                np.testing.assert_array_equal(later.peek()["image"][6], photo(12, 16, seed=99))


def test_urls_in_cells_are_text_until_they_are_declared(remote, tmp_path):
    for n, name in enumerate(ODD_NAMES):
        remote.upload(f"{name}.png", picture(n))
    put(tmp_path, {"local.png": picture(6)})
    cells = [*(remote.url_of(f"{name}.png") for name in ODD_NAMES), "local.png"]
    (path := tmp_path / "t.csv").write_bytes(table(f"{cell},{n}" for n, cell in enumerate(cells)))
    with pytest.warns(UserWarning, match="URLs in column 'image' are text.*fio.fields.Image"):
        assert fio.open(path)[0]["image"] == cells[0]
    assert not remote.proxy.requests
    with fio.Manifest(path, fields=IMAGE_AND_LABEL, storage_options=remote.options) as source:
        for each in (source, pickle.loads(pickle.dumps(source))):
            images = fio.Loader(each, 7).peek()["image"]
            np.testing.assert_array_equal(images, [photo(12, 16, seed=n) for n in range(7)])
        assert list(source.column("__name__")) == cells
    with (
        pytest.raises(fio.UsageError, match="only if `fields` declares"),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        fio.Manifest(path, storage_options={"anon": True})


def test_urls_whose_files_lie_under_a_local_root_are_read_from_there(web, tmp_path):
    put(tmp_path, {"train/a.png": picture(0), "t.csv": table([web.url_of("train/a.png") + ",0"])})
    source = fio.Manifest(tmp_path / "t.csv", fields=IMAGE_AND_LABEL, root=tmp_path)
    np.testing.assert_array_equal(source[0]["image"], photo(12, 16, seed=0))
    assert not web.proxy.requests


def test_options_reach_only_the_hosts_that_the_user_named(web, tmp_path):
    web.upload("a.png", picture(0))
    options = {"fields": IMAGE_AND_LABEL, "storage_options": {"headers": {"X-Key": "s3cret"}}}
    with object_storage.Proxy(web.server.server_address[1]) as other:
        elsewhere = f"http://{object_storage.HOST}:{other.port}/a.png"
        web.upload("t.csv", rows := table([f"{web.url}/a.png,0", f"{elsewhere},1"]))
        (local := tmp_path / "t.csv").write_bytes(rows)
        with pytest.raises(fio.UsageError, match="several hosts.*root="):
            fio.Manifest(local, **options)
        for path, root in ((f"{web.url}/t.csv?sig=s3cret", None), (local, web.url)):
            with fio.Manifest(path, root=root, **options) as source:
                assert fio.Loader(source, 2).peek()["image"].shape == (2, 12, 16, 3)
        assert other.requests
        assert not any("s3cret" in head for head in other.requests)
        assert all("s3cret" in head for head in web.proxy.requests)


def test_a_table_on_the_web_with_its_files_in_a_bucket(web, s3, data):
    url, root = web.put(data / "t.csv"), s3.put(data)
    with pytest.raises(fio.UsageError, match="storage_options={'http'"):
        fio.Manifest(url, root=root, storage_options=s3.options)
    with fio.Manifest(url, root=root, storage_options={"s3": s3.options}) as source:
        assert_like(source, fio.open(data / "t.csv"))


def test_a_table_at_a_url_cannot_read_this_machine(web, tmp_path):
    put(tmp_path, {"own.png": picture(0)})
    for cell, cause in [
        ((tmp_path / "own.png").as_uri(), "may not"),
        (tmp_path / "own.png", "are"),
    ]:
        web.upload("t.csv", table([f"{cell},0"]))
        with pytest.raises(fio.DataError, match=cause):
            fio.Manifest(web.url_of("t.csv"), fields=IMAGE_AND_LABEL)


def test_ids_are_found_by_a_listing(remote):
    remote.upload("t.csv", table(["7,0", "8,1"]))
    for n in (7, 8):
        remote.upload(f"train/00{n}.png", picture(n))
    options = {"fields": IMAGE_AND_LABEL, "storage_options": remote.options}
    if not remote.options:
        with pytest.raises(fio.DataError, match="cannot be listed.*whole names"):
            fio.Manifest(remote.url_of("t.csv"), **options)
        return
    for root in (None, remote.url_of("train")):
        with fio.Manifest(remote.url_of("t.csv"), root=root, **options) as source:
            np.testing.assert_array_equal(source[1]["image"], photo(12, 16, seed=8))


@pytest.mark.parametrize(("format", "requests"), [("WAV", 6), ("FLAC", 36), ("OGG", 36)])
def test_stretches_fetch_little_of_a_long_recording(web, tmp_path, format, requests):
    sound = np.random.default_rng(0).uniform(-0.5, 0.5, RATE * (20 if format == "OGG" else 200))
    soundfile.write(tmp_path / (name := f"long.{format.lower()}"), sound, RATE)
    offsets = [3, 11, 17] if format == "OGG" else [30, 110, 170]
    put(tmp_path, {"t.csv": table((f"{name},{at},1" for at in offsets), "audio,offset,duration")})
    with fio.open(web.put(tmp_path) + "/t.csv") as source:
        batch = fio.Loader(source, 3, threads=0).peek()
        assert len(web.proxy.requests) <= 2 + requests
        if format != "OGG":  # It is read through once, as it is on a disk.
            assert web.proxy.bytes_sent < (tmp_path / name).stat().st_size / 3
        local = fio.open(tmp_path / "t.csv")
        assert snapshot(batch) == snapshot(fio.Loader(local, 3).peek())
        assert_like(source, local, cache="memory")


def test_class_folders_in_a_bucket(s3, data, tmp_path):
    folder = shutil.copytree(data / "pictures", tmp_path / "pictures")
    put(folder, {"README.md": b"", "a/._0.png": b"", ".git/x.png": b"", "b/c/d.png": picture(1)})
    url = s3.put(folder)
    s3.upload("pictures/a/", b"")  # Consoles make such markers.
    with fio.open(url, storage_options=s3.options) as source:
        assert sum("list-type" in head for head in s3.proxy.requests) <= 2
        assert isinstance(source, fio.ImageFolder)
        assert source.classes == ["a", "b"]
        assert_like(source, fio.open(folder), pipeline=[T.RandomResizedCrop(8)])
        fio.pack(source, tmp_path / "remote.fio")
    fio.pack(folder, tmp_path / "local.fio")
    assert (tmp_path / "remote.fio").read_bytes() == (tmp_path / "local.fio").read_bytes()
    grey = {"image": fio.fields.Image(channels=1)}
    with fio.open(f"{url}/", fields=grey, storage_options=s3.options) as source:
        expected = Image.open(folder / source.column("__name__")[0]).convert("L")
        np.testing.assert_array_equal(source[0]["image"][..., 0], expected)


@pytest.mark.parametrize("protocol", ["file", "zip"])
def test_other_file_systems(data, tmp_path, protocol):
    pytest.importorskip("fsspec")
    url = f"file://{data.as_posix()}/{{}}"
    if protocol == "zip":
        url = "zip://{}::" + shutil.make_archive(tmp_path / "data", "zip", data)
    cache = {"disk_cache": tmp_path / "cache", "disk_cache_size": 1 << 20}
    for name in ("t.csv", "pictures"):
        with fio.open(url.format(name), **cache) as source:
            assert_like(source, fio.open(data / name), cache="memory")


def test_sounds_and_transcripts_in_a_bucket(s3, tmp_path):
    sounds = {f"19/198/19-198-{n}.flac": encoded(voice(400, n), "FLAC") for n in range(3)}
    put(tmp_path, {**sounds, "19/198/19-198.trans.txt": b"19-198-0 A\n19-198-1 B\n19-198-2 C\n"})
    url = s3.put(tmp_path)
    with pytest.warns(UserWarning, match="transcripts=True"):
        fio.open(url, storage_options=s3.options).close()
    with fio.AudioFolder(url, transcripts=True, storage_options=s3.options) as source:
        assert_like(source, fio.AudioFolder(tmp_path, transcripts=True))


def test_what_cannot_be_opened_names_the_cure(web, s3, data):
    s3.upload("tables/t.csv", b"a,b\n1,2\n")
    for remote, source, cause in [
        (web, web.put(data) + "/pictures", "cannot be listed.*fio.Manifest"),
        (web, web.url + "/data/*.npy", "cannot be listed.*braces"),
        (web, f"{web.url}/data/pictures/a/0.png", "give their folder"),
        (s3, f"{s3.url}/tables/*", "cannot tell what"),
        (s3, f"{s3.url}/absent", "absent: there is no such object"),
        (web, f"{web.url}/absent.csv", "absent.csv: there is no such object"),
        (s3, s3.url_of("tables"), "holds .csv files. Give the path of one"),
    ]:
        with pytest.raises(fio.DataError, match=cause):
            fio.open(source, storage_options=remote.options)


def test_the_commands_take_a_table_at_a_url(web, data, tmp_path, capsys):
    url = f"{web.put(data)}/t.csv"
    assert main(["info", url]) == main(["verify", url]) == 0
    assert "40 samples, all good" in capsys.readouterr().out
    assert main(["pack", str(data / "t.csv"), str(tmp_path / "a.fio"), "--root", url[:-6]]) == 0
    assert epoch(fio.open(tmp_path / "a.fio"))[0] == epoch(fio.open(data / "t.csv"))[0]
