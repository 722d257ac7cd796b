"""Folders as they really are."""

import itertools
import os
import sys
import unicodedata

import numpy as np
import pytest

import pyfastio as fio
from packs import link, put, tree
from photos import encode
from tars import write_tar

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def numbered(root, names):
    """One-pixel images, each of which holds its place in `names`."""
    images = (encode(np.full((1, 1, 3), place, np.uint8), "PNG") for place in range(len(names)))
    return put(root, dict(zip(names, images, strict=True)))


def contents(source):
    samples = (source[index] for index in range(len(source)))
    return [(int(sample["image"][0, 0, 0]), sample.get("label")) for sample in samples]


def test_order_and_labels_are_torchvisions(tmp_path):
    torchvision = pytest.importorskip("torchvision")
    names = [
        "b/10.png",
        "b/9.PNG",
        "b/Z.JPEG",
        "b/a.Jpg",
        "b/x/y/1.png",
        "b/x/2.png",
        "b/x-1/1.png",
    ]
    names += [
        "b/x 1/1.png",
        "b/x1/1.png",
        "Z/1.png",
        "a b/1.webp",
        "a/1.tiff",
        "é/猫.png",
        "10/1.bmp",
    ]
    theirs = torchvision.datasets.ImageFolder(numbered(tmp_path, names))
    ours = fio.ImageFolder(tmp_path)
    assert ours.classes == theirs.classes
    expected = [(image.getpixel((0, 0))[0], label) for image, label in theirs]
    if os.sep == "/":
        assert contents(ours) == expected
    # With backslashes torchvision sorts nested folders differently. We keep the order of Linux.
    assert sorted(contents(ours)) == sorted(expected)
    assert [number for number, label in contents(ours) if label == 4] == [0, 1, 2, 3, 5, 7, 6, 4, 8]


def test_a_tar_and_a_pack_of_a_real_folder_have_its_order_and_labels(tmp_path):
    names = ["猫/1.PNG", "a/x/1.png", "a/x-1/1.png", "a/2.JPG", "Я/ب.png", "__MACOSX/a/1.png"]
    root = numbered(tmp_path / "in", [*names, "a/._2.JPG", "a/.ipynb_checkpoints/1.png"])
    put(root, {"a/Thumbs.db": b"", ".DS_Store": b"", "empty": None})
    fio.pack(root, tmp_path / "a.fio")
    for path in (root, tmp_path / "a.fio", write_tar(tmp_path / "a.tar", tree(root))):
        with fio.open(path) as source:
            assert source.classes == ["a", "empty", "Я", "猫"]
            assert contents(source) == [(3, 0), (1, 0), (2, 0), (4, 2), (0, 3)]


def test_clutter_is_ignored_in_silence(tmp_path):
    numbered(tmp_path, ["cat/a.png", "dog/a.png", ".ipynb_checkpoints/a.png", "__MACOSX/cat/a.png"])
    clutter = [".DS_Store", "cat/._a.png", "cat/Thumbs.db", "dog/desktop.ini", "README", "x.csv"]
    put(tmp_path, {**dict.fromkeys(clutter, b"junk"), "lost+found": None})
    source = fio.ImageFolder(tmp_path)
    assert (source.classes, contents(source)) == (["cat", "dog"], [(0, 0), (1, 1)])


def test_files_that_look_like_data_are_counted(tmp_path):
    numbered(tmp_path, ["cat/a.png", "cat/b.heic", "cat/c", "cat/.d.png", "loose.png"])
    with pytest.warns(UserWarning, match="passed over 4 file"):
        assert len(fio.ImageFolder(tmp_path)) == 1


def test_an_empty_class_keeps_its_label(tmp_path):
    source = fio.ImageFolder(put(numbered(tmp_path, ["a/1.png", "c/1.png"]), {"b": None}))
    assert (source.classes, contents(source)) == (["a", "b", "c"], [(0, 0), (1, 2)])


def test_a_flat_folder_has_no_labels(tmp_path):
    source = fio.open(numbered(tmp_path, ["b.png", "a.png"]))
    assert (list(source.fields), source.classes) == (["image"], None)
    assert contents(source) == [(1, None), (0, None)]


def test_validation_can_take_the_training_classes(tmp_path):
    numbered(tmp_path, ["train/a/1.png", "train/b/1.png", "train/c/1.png", "val/c/1.png"])
    classes = fio.ImageFolder(tmp_path / "train").classes
    validation = fio.ImageFolder(tmp_path / "val", classes=classes)
    assert (validation.classes, contents(validation)) == (classes, [(3, 2)])
    with pytest.raises(fio.DataError, match=r"not in `classes`: \['a', 'b'\]"):
        fio.ImageFolder(tmp_path / "train", classes=["c"])


@pytest.mark.parametrize("classes", ["a", ["a", "a"], [0], {"a", "b"}, 1])
def test_bad_class_lists_are_refused(tmp_path, classes):
    with pytest.raises(fio.FastioError, match="classes"):
        fio.ImageFolder(numbered(tmp_path, ["a/1.png"]), classes=classes)


def test_decomposed_accents_change_neither_order_nor_labels(tmp_path):
    names = ["été/é.png", "été/f.png", "fin/1.png"]
    composed = fio.ImageFolder(numbered(tmp_path / "nfc", names))
    root = numbered(tmp_path / "nfd", [unicodedata.normalize("NFD", name) for name in names])
    assert contents(fio.ImageFolder(root)) == contents(composed)
    assert contents(fio.ImageFolder(root, classes=composed.classes)) == contents(composed)


def test_links_are_followed_but_not_round_a_loop(tmp_path):
    numbered(tmp_path, ["data/train/a/1.png", "store/b/1.png", "store/2.png", "data/val/a/1.png"])
    root = tmp_path / "data" / "train"
    link(root / "b", tmp_path / "store" / "b")
    link(root / "a" / "2.png", tmp_path / "store" / "2.png")
    link(root / "a" / "here", root / "a")
    link(root / "a" / "up", root)
    link(root / "a" / "further up", root.parent)
    link(root / "all", root)
    assert contents(fio.ImageFolder(root)) == [(0, 0), (2, 0), (1, 1)]


def test_folders_that_all_link_to_each_other_are_not_listed_in_every_order(tmp_path):
    folders = [tmp_path / "a" / str(number) for number in range(12)]
    numbered(tmp_path, [f"a/{folder.name}/1.png" for folder in folders])
    for one, other in itertools.permutations(folders, 2):
        link(one / other.name, other)
    assert len(fio.ImageFolder(tmp_path)) == 12 + 12 * 11


def test_a_dangling_link_is_an_error_that_names_it(tmp_path):
    link(numbered(tmp_path, ["a/1.png"]) / "a" / "2.png", "gone.png")
    with pytest.raises(fio.DataError, match=r"sample 1 \(a/2\.png\)"):
        fio.ImageFolder(tmp_path)[1]


@pytest.mark.parametrize("fault", ["empty", "deleted", "text", "unreadable"])
def test_a_bad_file_is_an_error_that_names_it(tmp_path, fault):
    source = fio.ImageFolder(numbered(tmp_path, ["a/1.png", "a/2.png"]))
    (tmp_path / "a" / "2.png").write_bytes(b"<html>" if fault == "text" else b"")
    if fault in ("deleted", "unreadable"):
        (tmp_path / "a" / "2.png").unlink()
    if fault == "unreadable":  # even to root, and on Windows
        (tmp_path / "a" / "2.png").mkdir()
    with pytest.raises(fio.DataError, match=r"sample 1 \(a/2\.png\)"):
        source[1]
    with fio.Loader(source, 2) as loader, pytest.raises(fio.DataError, match=r"a/2\.png"):
        list(loader)


def test_a_folder_without_images_is_refused(tmp_path):
    with pytest.raises(fio.DataError, match="has no images"):
        fio.ImageFolder(put(tmp_path, {"a/notes.txt": b""}))
    with pytest.raises(fio.DataError, match="cannot list .*absent"):
        fio.ImageFolder(tmp_path / "absent")


def test_other_spellings_of_the_root(tmp_path, monkeypatch):
    numbered(tmp_path, ["set/a/1.png"])
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.chdir(tmp_path)
    sources = [fio.ImageFolder(root) for root in ("~/set", "set/", os.fsencode("set"))]
    monkeypatch.chdir(tmp_path.parent)
    assert [contents(source) for source in sources] == [[(0, 0)]] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere names are always Unicode")
def test_names_that_are_not_utf8(tmp_path):
    root = numbered(tmp_path / "in", [os.fsdecode(b"caf\xe9/\xff.png")])
    fio.pack(root, tmp_path / "a.fio")
    with fio.open(tmp_path / "a.fio") as packed:
        assert (packed.classes, contents(packed)) == (os.listdir(root), [(0, 0)])


@pytest.mark.skipif(sys.platform != "win32", reason="the prefix is Windows' own")
def test_a_root_in_the_extended_length_spelling(tmp_path):
    numbered(tmp_path, ["a/1.png", "b/x/2.png"])
    assert contents(fio.ImageFolder(f"\\\\?\\{tmp_path}")) == [(0, 0), (1, 1)]
