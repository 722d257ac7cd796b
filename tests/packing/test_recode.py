"""`recode` with the other options of packing, and with whatever reads a pack."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import fastio_transforms as T
import pyfastio as fio
from jpegs import exif, write_folder
from loading import Computed, snapshot
from packs import fastio, read_all, tree
from photos import encode, photo
from pyfastio import fields as F
from recoding import RECODED, assorted, encodings, payloads, sampled
from spec_reader import SpecFile

STEPS = [T.RandomResizedCrop(24), T.RandomHorizontalFlip()]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("recode"), assorted(24, 90))


@pytest.fixture
def packs(folder, tmp_path):
    """The same photos as they are, and recoded."""
    fio.pack(folder, tmp_path / "plain.fio")
    assert fastio("pack", folder, tmp_path / "recoded.fio", "--recode").status == 0
    assert set(encodings(tmp_path / "recoded.fio")) == {RECODED}
    return tmp_path / "plain.fio", tmp_path / "recoded.fio"


def batches(source, steps=STEPS, **options):
    with fio.Loader(source, 8, pipeline=steps, shuffle=True, seed=3, **options) as loader:
        return snapshot(loader)


def set_version(folder):
    return json.loads((folder / "fastio-set.json").read_bytes())["version"]


def test_only_a_file_with_recoded_images_has_the_feature_bit(packs):
    assert [path.read_bytes()[12:16] for path in packs] == [bytes(4), b"\4\0\0\0"]


def test_the_commands_take_it(packs, tmp_path):
    plain, recoded = packs
    assert "JPEG, recoded: 24 (100.0%)" in fastio("info", recoded).out
    assert "JPEG, recoded" not in fastio("info", plain).out
    assert "24 samples, all good" in fastio("verify", recoded).out
    for pack in packs:
        assert fastio("preview", pack, "-o", tmp_path / f"{pack.stem}.png").status == 0
    assert (tmp_path / "plain.png").read_bytes() == (tmp_path / "recoded.png").read_bytes()


@pytest.mark.parametrize("recode", [False, True])
def test_it_packs_again(packs, tmp_path, recode):
    fio.pack(packs[1], again := tmp_path / "again.fio", recode=recode)
    assert set(encodings(again)) == {RECODED if recode else 1}
    assert read_all(again) == read_all(packs[0])
    assert (again.read_bytes() == packs[1].read_bytes()) is recode


def test_a_state_passes_from_the_folder(folder, packs):
    with fio.Loader(folder, 8, pipeline=STEPS, shuffle=True, seed=3) as loader:
        next(iter(loader))
        state = loader.state_dict()
    with fio.Loader(packs[1], 8, pipeline=STEPS, shuffle=True, seed=3) as loader:
        loader.load_state_dict(state)
        assert snapshot(loader) == batches(folder)[1:]


@pytest.mark.parametrize("kind", [F.Image(channels=1), F.Image(channels=4), F.Image(exif=False)])
def test_fields_keep_their_values(tmp_path, kind):
    files = [*assorted(5, 60), sampled(20, 30, "4:2:0", exif=exif(6))]
    samples, kinds = (
        [{"image": f, "mask": files[4]} for f in files],
        {"image": kind, "mask": F.Mask},
    )
    fio.pack(samples, plain := tmp_path / "plain.fio", fields=kinds)
    fio.pack(samples, recoded := tmp_path / "recoded.fio", fields=kinds, recode=True)
    assert set(encodings(recoded)) == {RECODED}
    assert SpecFile(recoded).samples[0]["mask"] == files[4]
    assert read_all(recoded) == read_all(plain)
    assert batches(recoded, fields=["image"]) == batches(plain, fields=["image"])


def test_max_side_shrinks_first(folder, tmp_path):
    fio.pack(folder, tmp_path / "plain.fio", max_side=40)
    fio.pack(folder, tmp_path / "recoded.fio", max_side=40, recode=True)
    assert RECODED in encodings(tmp_path / "recoded.fio")
    assert read_all(tmp_path / "recoded.fio") == read_all(tmp_path / "plain.fio")


def test_a_stream_is_recoded(tmp_path):
    files = assorted(5, 60)
    fio.pack(write_folder(tmp_path, files), tmp_path / "folder.fio", recode=True)
    stream = ({"image": file} for file in files)
    fio.pack(stream, tmp_path / "stream.fio", fields={"image": F.Image}, recode=True)
    assert payloads(tmp_path / "stream.fio") == payloads(tmp_path / "folder.fio")


def test_a_set_says_so_from_its_first_recoded_shard_on(folder, packs, tmp_path):
    dest, versions = tmp_path / "set", []
    with ThreadPoolExecutor(2) as pool:
        for recode in (False, True, False):
            fio.pack(folder, dest, shard_size=10, append=True, recode=recode, executor=pool)
            versions.append(set_version(dest))
    assert versions == [1, 3, 3]
    assert read_all(dest) == read_all(packs[0]) * 3
    assert fastio("verify", dest).status == 0


def test_a_set_with_nothing_recoded_keeps_its_version(tmp_path):
    fio.pack(
        write_folder(tmp_path, [encode(photo(9, 9), "PNG")]),
        tmp_path / "set",
        shard_size=1,
        recode=True,
    )
    assert set_version(tmp_path / "set") == 1


@pytest.mark.parametrize("began_recoding", [False, True])
def test_a_stopped_set_is_resumed(tmp_path, began_recoding):
    """Only the first shard has JPEGs, so the second run must learn of them from the first."""
    files, broken = [*assorted(4, 60), *[encode(photo(9, 9), "PNG")] * 4], {6}
    source = Computed(8, lambda index: {"image": b"junk" if index in broken else files[index]})
    options = {"fields": {"image": F.Image}, "shard_size": 4}
    with pytest.raises(fio.DataError, match="sample 6"):
        fio.pack(source, tmp_path / "resumed", recode=began_recoding, **options)
    broken.clear()
    for name in ("resumed", "fresh"):
        fio.pack(source, tmp_path / name, recode=True, **options)
    assert tree(tmp_path / "resumed") == tree(tmp_path / "fresh")
    assert set_version(tmp_path / "resumed") == 3


@pytest.mark.parametrize("shard_size", [None, 10])
def test_it_is_packed_to_a_url_and_read_there(folder, packs, tmp_path, shard_size):
    pytest.importorskip("fsspec")
    url = f"memory://{tmp_path.name}/recoded.fio"
    fio.pack(folder, url, shard_size=shard_size, recode=True)
    assert "JPEG, recoded: 24" in fastio("info", url).out
    assert batches(url) == batches(packs[0])


def test_the_ffcv_layer_reads_it(packs):
    pytest.importorskip("torch")
    from fastio_ffcv.fields.decoders import CenterCropRGBImageDecoder
    from ffcv_loading import first, only

    plain, recoded = (
        first(only(pack, image=[CenterCropRGBImageDecoder((24, 24), 0.8)])) for pack in packs
    )
    assert snapshot(recoded) == snapshot(plain)
