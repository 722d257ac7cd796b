"""`fio.TarShards` on sound files: WebDataset shards, and tars of class folders."""

import io
import json
import os
import pickle
import shutil
import subprocess
import tarfile

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from loading import snapshot
from packs import fastio, put, ramp, tree, wav
from photos import encode, photo, pillow_rgb
from pyfastio import fields as F
from sounds import encoded, voice
from tars import jpeg, member, tar_bytes, web_members, write_shards, write_tar

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
ONE, TWO = jpeg(1), jpeg(2)


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards [1]")
    write_shards(folder)
    put(folder, {"train-000_stats.json": b"{}", "._train-000.tar": b"a resource fork"})
    return folder


def column(source, name):
    return [sample[name] for sample in source]


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize(
    "pattern", ["train-{000..002}.tar", "train-00{0,1,2}.tar", "*.tar", "train-*", "**/*.tar", ""]
)
def test_shards_are_found_by_pattern(shards, pattern):
    source = fio.open(os.path.join(shards, pattern))
    assert isinstance(source, fio.TarShards)
    assert source.fields == {"jpg": F.Image(), "cls": F.Int(), "json": F.Json()}
    assert column(source, "cls") == [7 * number for number in range(12)]
    assert source[5]["json"] == {"number": 5}
    assert np.array_equal(source[-1]["jpg"], pillow_rgb(jpeg(11)))


def test_a_list_keeps_its_order_and_any_name_will_do(shards, tmp_path):
    shutil.copy(shards / "train-001.tar", tmp_path / "data")
    assert len(fio.open(tmp_path / "data")) == 4
    source = fio.TarShards([tmp_path / "data", shards / "train-{002..000}.tar"])
    assert column(source, "cls")[::4] == [28, 56, 28, 0]


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("train-{000..004}.tar", "train-003.tar is missing, and so are 1 more"), ("x*.tar", "no tar")],
)
def test_absent_shards_are_named(shards, pattern, cause):
    with pytest.raises(fio.DataError, match=cause):
        fio.open(shards / pattern)


def test_a_pipe_is_refused_with_the_cure():
    with pytest.raises(fio.UsageError, match="give their paths or their URLs"):
        fio.TarShards("pipe:cat train-{0..9}.tar")


def test_each_extension_has_its_kind(tmp_path):
    labels, sound = ramp((4, 5), "uint8"), ramp((50,), "int16")
    members = {
        "v1.0/a.left.JPG": ONE,
        "v1.0/a.seg.png": encode(labels, "PNG"),
        "v1.0/a.wav": wav(sound),
        "v1.0/a.npy": npy(ramp((2, 3), ">f4")),
        "v1.0/a.txt": "\ufeff007 é".encode(),
        "v1.0/a.pyd": pickle.dumps(print),
    }
    source = fio.open(write_tar(tmp_path / "a.tar", members))
    expected = {
        "left.jpg": pillow_rgb(ONE),
        "seg.png": labels,
        "wav": sound.astype("float32") / 32768,
        "npy": ramp((2, 3), "float32"),
        "txt": "007 é",
        "pyd": pickle.dumps(print),
    }
    assert snapshot(source[0]) == snapshot(expected)
    assert isinstance(source.fields["wav"], F.Audio) and source.fields["seg.png"] == F.Mask()
    batch = fio.Loader(source, 1).peek()
    assert snapshot({name: values[0] for name, values in batch.items()}) == snapshot(expected)


@pytest.mark.parametrize(
    "texts", [["0", "12\n", "987654321012345678", "007"], ["-3", " 4 ", "5\r\n", "6"]]
)
def test_labels_are_read_as_python_reads_them(tmp_path, texts):
    path = write_tar(tmp_path / "a.tar", {f"{n}.cls": t.encode() for n, t in enumerate(texts)})
    assert fio.Loader(path, 4, threads=0).peek()["cls"].tolist() == list(map(int, texts))


@pytest.mark.parametrize("label", [b"cat", b"", b"\n", b"1.5", b"9" * 19])
def test_a_label_that_is_no_integer_is_an_error(tmp_path, label):
    path = write_tar(tmp_path / "a.tar", {"0.cls": b"1", "1.cls": label})
    with pytest.raises(fio.DataError, match=r"sample 1 \(1.cls\).*not a number.*Text"):
        fio.Loader(path, 2).peek()
    assert fio.open(path, fields={"cls": F.Text})[1]["cls"] == label.decode()


def test_npy_members(tmp_path):
    pixels = [photo(4, 5), np.asfortranarray(photo(4, 5, seed=1))]
    members = [*map(npy, pixels), npy(pixels[0])[:-1], npy(np.array([print]))]
    path = write_tar(tmp_path / "a.tar", {f"{n}.npy": data for n, data in enumerate(members)})
    for kind in (F.Array, F.Image):
        source = fio.open(path, fields={"npy": kind})
        assert np.array_equal(fio.Loader(source, 2, threads=0).peek()["npy"], pixels)
        for index, cause in ((2, "cut short"), (3, "never unpickled")):
            with pytest.raises(fio.DataError, match=cause):
                source[index]


def test_a_hidden_image_is_counted_as_in_a_folder(tmp_path):
    files = {"a/1.jpg": ONE, "a/.2.jpg": TWO, "a/.gitkeep": b""}
    for path in (put(tmp_path / "folder", files), write_tar(tmp_path / "a.tar", files)):
        with pytest.warns(UserWarning, match=r"passed over 1 file.*'a/\.2\.jpg'"):
            assert len(fio.open(path)) == 1


def test_fields_are_chosen_and_renamed(tmp_path):
    png = encode(photo(16, 24), "PNG")
    members = {"a.jpg": ONE, "a.cls": b"3", "a.box": b"[[1,2,3,4]]", "a.txt": b"unused"}
    members |= {"b.png": png, "b.cls": b"4", "b.box": b"[]", "b.txt": b"unused"}
    path, rename = write_tar(tmp_path / "a.tar", members), {"image": "jpg;png", "label": "cls"}
    assert list(fio.TarShards(path, rename=rename).fields) == ["image", "label", "box", "txt"]
    fields = {"label": F.Float, "image": F.Image, "box": F.Boxes}
    batch = fio.Loader(fio.TarShards(path, fields=fields, rename=rename), 2).peek()
    assert snapshot(batch["label"]) == snapshot(np.array([3.0, 4.0]))
    assert np.array_equal(batch["image"], [pillow_rgb(ONE), pillow_rgb(png)])
    assert [boxes.tolist() for boxes in batch["box"]] == [[[1, 2, 3, 4]], []]
    with pytest.raises(ValueError, match="no member for field 'depth'.*jpg"):
        fio.TarShards(path, fields={"depth": F.Array})


@pytest.mark.parametrize("format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_long_names_in_any_script(tmp_path, format):
    folder, stem = "猫" * 40, "é" * (40 if format == tarfile.USTAR_FORMAT else 120)
    members = {f"{folder}/{stem}{n}.jpg": data for n, data in enumerate([ONE, b"bad"])}
    source = fio.open(write_tar(tmp_path / "a.tar", members, format=format))
    assert source.classes == [folder]
    assert np.array_equal(source[0]["image"], pillow_rgb(ONE))
    with pytest.raises(fio.DataError, match=f"{folder}/{stem}1.jpg"):
        source[1]


def test_members_of_a_sample_may_lie_apart_and_tars_may_be_joined(tmp_path):
    apart = sorted(web_members([0, 1]).items(), key=lambda item: item[0][4:])
    again = {name.replace("0002", "0000"): data for name, data in web_members([2]).items()}
    (tmp_path / "a.tar").write_bytes(tar_bytes(apart) + tar_bytes(again))
    source = fio.open(tmp_path / "a.tar")
    assert column(source, "cls") == [0, 7, 14]
    assert np.array_equal(column(source, "jpg"), [pillow_rgb(jpeg(n)) for n in range(3)])


def test_a_sample_that_lacks_a_member_is_reported(tmp_path):
    write_shards(tmp_path)
    members = web_members(range(4, 8))
    del members["0006.cls"]
    write_tar(tmp_path / "train-001.tar", members)
    with pytest.warns(UserWarning, match="1 sample.* no member for field 'cls', such as '0006'"):
        source = fio.open(tmp_path)
    with pytest.raises(fio.DataError, match=r"0006.jpg.*train-001.tar.*\.cls member is missing"):
        list(fio.Loader(source, 4))
    assert len(fio.Loader(source, 12, fields="jpg").peek()["jpg"]) == 12
    batch = next(iter(fio.Loader(source, 12, on_error="replace")))
    assert np.flatnonzero(~batch["__valid__"]).tolist() == [6]
    with pytest.warns(UserWarning, match="leaves out 1 bad sample"):
        assert list(fio.pack(source, tmp_path / "a.fio", on_error="skip").skipped) == [6]


def test_junk_is_passed_over_in_silence_and_strays_with_a_warning(tmp_path):
    junk = [
        "._0000.jpg",
        "__MACOSX/0000.jpg",
        ".DS_Store",
        "Thumbs.db",
        "README.md",
        "LICENSE",
        ".gitkeep",
    ]
    members = dict.fromkeys([*junk, "__meta__/0.json"], b"junk") | web_members(range(5))
    assert column(fio.open(write_tar(tmp_path / "a.tar", members)), "cls") == [0, 7, 14, 21, 28]
    with pytest.warns(UserWarning, match=r"passed over 2 member.*'other.png'"):
        fio.open(write_tar(tmp_path / "b.tar", members | {"other.png": ONE, "0001.npy": b""}))


FOLDER = {
    "cat/cat.10.jpg": jpeg(0),
    "cat/cat.9.JPG": jpeg(1),
    "cat/a-b/1.jpg": jpeg(2),
    "cat/a/c/1.png": encode(photo(9, 9), "PNG"),
    "cat/a/1.jpg": jpeg(4),
    "cat-dog/z.jpg": jpeg(5),
    "cat-dog/notes.txt": b"notes",
    "Bee/e\u0301.jpg": jpeg(6),
    "Bee/f.jpg": jpeg(7),
    "Bee/._f.jpg": b"junk",
    "Bee/.ipynb_checkpoints/f.jpg": b"junk",
    "__MACOSX/Bee/f.jpg": b"junk",
    ".DS_Store": b"junk",
    "empty": None,
}


@pytest.mark.parametrize("wrapper", ["", "./", "data/train/", "/home/train/"])
def test_a_tar_of_class_folders_is_that_folder(tmp_path, wrapper):
    folder = put(tmp_path / "folder", FOLDER)
    path = write_tar(tmp_path / "a.tar", {wrapper + name: data for name, data in FOLDER.items()})
    assert fio.open(path).classes == fio.open(folder).classes == ["Bee", "cat", "cat-dog", "empty"]
    options = {"pipeline": [T.RandomResizedCrop(8), T.RandomHorizontalFlip()], "shuffle": True}
    assert snapshot(fio.Loader(path, 3, **options)) == snapshot(fio.Loader(folder, 3, **options))
    for name, source in {"a.fio": path, "b.fio": folder}.items():
        fio.pack(source, tmp_path / name)
    assert (tmp_path / "a.fio").read_bytes() == (tmp_path / "b.fio").read_bytes()


@pytest.mark.skipif(not shutil.which("tar"), reason="needs the tar program")
def test_the_systems_own_tar_with_hard_links(tmp_path):
    folder = put(tmp_path / "folder", FOLDER)
    os.link(folder / "Bee/f.jpg", folder / "cat/twin.jpg")
    subprocess.run(["tar", "-cf", "a.tar", "folder"], cwd=tmp_path, check=True)
    assert snapshot(list(fio.open(tmp_path / "a.tar"))) == snapshot(list(fio.open(folder)))


@pytest.mark.parametrize(
    ("names", "fields", "count"),
    [
        (["1.jpg", "2.jpg"], ["jpg"], 2),
        (["1.jpg", "2.jpeg", "3.png"], ["image"], 3),
        (["cat/1.jpg"], ["image", "label"], 1),
        ([f"{c}/{c}.{n}.jpg" for c in "ab" for n in range(3)], ["image", "label"], 6),
        ([f"{c}/1.{e}" for c in "ab" for e in ("jpg", "txt")], ["jpg", "txt"], 2),
        (["a/1.left.jpg", "a/1.right.jpg"], ["left.jpg", "right.jpg"], 1),
        (["a/1.txt", "b/1.txt"], ["txt"], 2),
    ],
)
def test_the_names_decide_the_layout(tmp_path, names, fields, count):
    source = fio.open(write_tar(tmp_path / "a.tar", dict.fromkeys(names, ONE)))
    assert (list(source.fields), len(source)) == (fields, count)


def test_layout_root_and_classes_can_be_stated(tmp_path):
    names = ["d/train/a/1.jpg", "d/train/a/1.txt", "d/train/b/1.jpg", "d/train/b/1.txt"]
    path = write_tar(tmp_path / "a.tar", dict.fromkeys([*names, "d/val/b/1.jpg"], ONE))
    assert column(fio.TarShards(path, root="d/train", layout="folders"), "label") == [0, 1]
    assert column(fio.TarShards(path, root="./d/val/", classes=["a", "b"]), "label") == [1]
    assert list(fio.TarShards(path, root="d/val", layout="keys").fields) == ["jpg"]
    with pytest.warns(UserWarning, match=r"classes are \['train', 'val'\].*root='d/val'"):
        fio.TarShards(path, layout="folders")
    with pytest.raises(fio.DataError, match="no files in the folder 'test'"):
        fio.TarShards(path, root="test")


def test_class_folders_of_sound_over_several_tars(tmp_path):
    for number, names in enumerate([["yes/0.wav", "no/0.wav"], ["yes/0.wav"]]):
        write_tar(tmp_path / f"{number}.tar", dict.fromkeys(names, wav(ramp((5 + number,), "i2"))))
    source = fio.open(tmp_path)
    assert [(len(s["audio"]), s["label"]) for s in source] == [(5, 0), (5, 1), (6, 1)]


def test_sounds_take_their_rate_and_channels_as_in_a_folder(tmp_path):
    stereo = encoded(np.stack([voice(400, 0), voice(400, 1)], axis=1))
    folder = put(tmp_path / "folder", files := {"a/1.wav": stereo, "b/1.wav": stereo})
    (folder / "m.txt").write_bytes(b"a/1.wav 0\nb/1.wav 1\n")
    for path in (write_tar(tmp_path / "a.tar", files), folder / "m.txt"):
        assert fio.open(path).fields == fio.open(folder).fields
        assert snapshot(fio.Loader(path, 2, bucket_by="audio")) == snapshot(fio.Loader(folder, 2))
    mono = {"audio": F.Audio(sample_rate=4000, resample=True, remix=True)}
    expected = fio.AudioFolder(folder, sample_rate=4000, channels=1)[0]["audio"]
    assert np.array_equal(fio.open(tmp_path / "a.tar", fields=mono)[0]["audio"], expected)


def test_links_and_members_that_were_added_again(tmp_path):
    members = [
        ("a/1.jpg", b"replaced below"),
        (member("a/2.jpg", tarfile.SYMTYPE, linkname="../b/1.jpg"), None),
        ("b/1.jpg", TWO),
        (member("b/2.jpg", tarfile.LNKTYPE, linkname="./b/1.jpg"), None),
        (member("b/3.jpg", tarfile.SYMTYPE, linkname="../../outside.jpg"), None),
        (member("b/4.jpg", tarfile.FIFOTYPE), None),
        ("a/1.jpg", ONE),
    ]
    (tmp_path / "outside.jpg").write_bytes(ONE)
    source = fio.open(write_tar(tmp_path / "in" / "a.tar", members))
    assert len(source) == 5
    images = [source[index]["image"] for index in range(4)]
    assert np.array_equal(images, [pillow_rgb(data) for data in (ONE, TWO, TWO, TWO)])
    with pytest.raises(fio.DataError, match="b/3.jpg.*link.*--dereference"):
        source[4]


def test_the_same_batches_however_they_are_made(shards, tmp_path):
    options = {"pipeline": [T.RandomResizedCrop(8)], "shuffle": True}
    expected = snapshot(fio.Loader(shards, 5, threads=0, **options))
    fio.pack(shards, tmp_path / "a.fio")
    assert snapshot(fio.Loader(tmp_path / "a.fio", 5, **options)) == expected
    for more in ({"threads": 2}, {"processes": 1, "cache": "memory"}):
        with fio.Loader(shards, 5, **options, **more) as loader:
            assert snapshot(loader) == expected


def test_the_memory_cache_serves_without_the_tars(tmp_path):
    paths = write_shards(tmp_path)
    with fio.Loader(tmp_path, 5, cache="memory", threads=0) as loader:
        first = snapshot(loader)
        for path in paths:
            path.unlink()
        assert snapshot(loader) == first


def test_resuming_follows_the_data_and_not_its_place(shards, tmp_path):
    loader = fio.Loader(shards, 4, shuffle=True)
    next(batches := iter(loader))
    state = json.loads(json.dumps(loader.state_dict()))
    write_shards(tmp_path, shards=2, each=6)
    moved = fio.Loader(tmp_path, 4, shuffle=True)
    moved.load_state_dict(state)
    assert snapshot(moved) == snapshot(list(batches))
    moved.close()
    write_tar(tmp_path / "train-000.tar", web_members(range(6)) | {"0002.cls": b"99"})
    with pytest.raises(ValueError, match="another dataset"):
        fio.Loader(tmp_path, 4, shuffle=True).load_state_dict(state)


@pytest.mark.parametrize("compression", ["gz", "bz2", "xz"])
def test_a_compressed_tar_can_be_packed_but_not_loaded(tmp_path, compression):
    path = write_tar(tmp_path / "a.tar", web_members(range(3)), compression=compression)
    with pytest.raises(fio.DataError, match="a.tar is compressed with .*fastio pack"):
        fio.Loader(path, 2)
    assert fastio("pack", path, tmp_path / "a.fio").status == 0
    assert column(fio.open(tmp_path / "a.fio"), "cls") == [0, 7, 14]
    with fio.TarShards(path, decompress_to=tmp_path) as source:
        pickle.loads(pickle.dumps(source)).close()
        assert source[2]["cls"] == 14
    path.write_bytes(path.read_bytes()[:-20])
    assert "a.tar: it is cut short" in fastio("pack", path, tmp_path / "b.fio").err
    assert sorted(os.listdir(tmp_path)) == ["a.fio", "a.tar"]


def test_the_command(shards, tmp_path):
    pattern = shards / "train-{000..002}.tar"
    assert "jpg: Image()" in fastio("info", pattern).out
    assert "12 samples, all good" in fastio("verify", pattern).out
    assert fastio("preview", pattern, "-o", tmp_path / "sheet.png", "--count", 2).status == 0
    assert fastio("pack", pattern, tmp_path / "set", "--shard-size", 5).status == 0
    for name, source in {"a": pattern, "b": tmp_path / "set"}.items():
        assert fastio("unpack", source, tmp_path / name).status == 0
    assert tree(tmp_path / "a") == tree(tmp_path / "b")
    assert tree(tmp_path / "a" / "jpg") == {f"{n:02}.jpg": jpeg(n) for n in range(12)}


@pytest.mark.parametrize(
    "names",
    [
        ["../x.jpg", "a/1.jpg"],
        ["a/../../x.jpg", "b/1.jpg"],
        ["../../a/x.jpg"],
        ["a\\..\\..\\x.jpg"],
    ],
)
def test_unpack_stays_inside_its_destination(tmp_path, names):
    path = write_tar(tmp_path / "in" / "a.tar", dict.fromkeys(names, ONE))
    assert fastio("unpack", path, tmp_path / "deep" / "er" / "out").status == 0
    written = {name: data for name, data in tree(tmp_path).items() if data == ONE}
    assert len(written) == len(names)
    assert all(name.startswith("deep/er/out/") for name in written)
