"""fio.Files: globs, folders and lists, alone or paired."""

import glob
import json
import os
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import fastio_transforms as T
import pyfastio as fio
from loading import snapshot
from packs import link, put
from photos import encode, photo, pillow_rgb
from sounds import encoded, voice

F = fio.fields
pytestmark = pytest.mark.filterwarnings("error")
JPEG = encode(photo(8, 12))


def mask(number):
    return encode(np.full((8, 12), number, np.uint8), "PNG")


def names(source):
    return [source._name(index) for index in range(len(source))]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    """A dict of contents, or the names of photos."""
    put(Path.cwd(), files if isinstance(files, dict) else dict.fromkeys(files, JPEG))


TREE = [
    "a.jpg",
    "b.1.jpg",
    "c.png",
    "x/a.jpg",
    "x/y/a.jpg",
    "x/y/b2.jpg",
    "x-z/a1.jpg",
    "z/y/c.jpg",
]


@pytest.mark.parametrize(
    "pattern",
    [
        *("*.jpg", "**/*.jpg", "*/*.jpg", "*/y/*", "x/**", "**/y/*.jpg", "*/**/a*.jpg", "?.*"),
        *("[ab]*", "[!a].*", "**/?[0-9].jpg", "x*/a*g", "*.*.jpg"),
    ],
)
def test_a_glob_matches_what_pythons_does(pattern):
    write(TREE)
    write(["._a.jpg", ".hidden.jpg", ".git/a.jpg", "x/.b.jpg"])
    expected = sorted(filter(Path.is_file, map(Path, glob.glob(pattern, recursive=True))))
    root = "x" if pattern == "x/**" else "."
    assert names(fio.Files(pattern)) == [path.relative_to(root).as_posix() for path in expected]


def test_braces_cases_and_clutter():
    write(["a/1.JPG", "a/2.jpeg", "a/3.png", "a/Thumbs.db", "b/0.jpg", "c/0.jpg", "__MACOSX/0.jpg"])
    write([f"n/{n:02}.jpg" for n in range(25)])
    assert names(fio.Files("{a,b}/*.{jpg,jpeg}")) == ["a/1.JPG", "a/2.jpeg", "b/0.jpg"]
    assert names(fio.Files("a/*{.jpg,.png}")) == ["1.JPG", "3.png"]
    assert names(fio.Files("a/*")) == names(fio.Files("a")) == ["1.JPG", "2.jpeg", "3.png"]
    assert names(fio.Files("*/0.jpg")) == ["b/0.jpg", "c/0.jpg"]
    assert names(fio.Files("n/{08..21}.*")) == [f"{n:02}.jpg" for n in range(8, 22)]
    assert names(fio.Files("n/{02..00}.jpg")) == ["02.jpg", "01.jpg", "00.jpg"]


def test_brackets_in_real_names_are_no_pattern():
    write(["set [v1]/a[1].jpg", "set [v1]/a1.jpg"])
    assert names(fio.Files("set [v1]/*.jpg")) == ["a1.jpg", "a[1].jpg"]
    assert names(fio.Files(["set [v1]/a[1].jpg"])) == ["a[1].jpg"]


def test_a_loop_of_links_ends():
    write(["d/a/1.jpg"])
    link(Path("d/a/up").absolute(), Path("d").absolute())
    assert names(fio.Files("d/**/*.jpg")) == ["a/1.jpg"]


@pytest.mark.parametrize("count", [3, 300])
def test_a_list_keeps_its_order_and_names_what_is_missing(count):
    listed = [f"d/{n % 2}{'/x' * (n == 2)}{n}.jpg" for n in reversed(range(count))]
    write(listed)
    assert names(fio.Files(map(Path, listed + listed[:1]))) == [n[2:] for n in listed + listed[:1]]
    with pytest.raises(fio.DataError, match=r"no file or folder .*gone\.jpg"):
        fio.Files([*listed, "d/gone.jpg"])


def test_a_list_may_hold_folders_and_globs():
    write(["d/b/1.jpg", "d/a/1.jpg", "d/a/2.png", "d/3.jpg", "d/._3.jpg"])
    with pytest.warns(UserWarning, match=r"1 file\(s\) that are no data, such as '\._3\.jpg'"):
        source = fio.Files(["d/b", "d/3.jpg", "d/._3.jpg", "d/a/*.png"])
    assert names(source) == ["b/1.jpg", "3.jpg", "a/2.png"]


def test_batches_are_those_of_an_image_folder():
    write({f"d/{n % 2}/{n}.jpg": encode(photo(40, 50, seed=n)) for n in range(6)})
    options = {
        "shuffle": True,
        "seed": 1,
        "fields": ["image"],
        "pipeline": [T.RandomResizedCrop(16)],
    }
    sources = fio.Files("d/*/*.jpg"), fio.open("d/**/*.jpg"), fio.ImageFolder("d")
    ours, opened, theirs = ([snapshot(b) for b in fio.Loader(s, 3, **options)] for s in sources)
    assert ours == opened == theirs


LAYOUTS = {
    "folders": ("images", "masks", "images/{}.v1.JPG", "masks/{}.v1.png"),
    "repeated stems": ("images", "masks", "images/{}/0.jpg", "masks/{}/0.png"),
    "classes and flat masks": ("images", "masks", "images/c{0}/{0}.jpg", "masks/{}.png"),
    "flat images": ("images", "masks", "images/{}.jpg", "masks/c{0}/{0}.png"),
    "Cityscapes": (
        *("leftImg8bit/*/*_leftImg8bit.png", "gtFine/*/*_gtFine_labelIds.png"),
        *("leftImg8bit/c{0}/c_{0}_leftImg8bit.png", "gtFine/c{0}/c_{0}_gtFine_labelIds.png"),
    ),
    "Carvana": ("train", "masks/*_mask.*", "train/car_{}.jpg", "masks/car_{}_mask.gif"),
    "DIV2K": ("HR/*.png", "X2/*x2.png", "HR/000{}.png", "X2/000{}x2.png"),
    "BUSI": ("d/*/*.png", "d/*/*_mask.png", "d/b/b ({}).png", "d/b/b ({})_mask.png"),
    "masks inside": ("d", "d/masks", "d/{}.jpg", "d/masks/{}.png"),
    "HAM10000": ("p{1,2}/*.jpg", "m/*_seg.png", "p{1}/{0}.jpg", "m/{}_seg.png"),
    "a folder each": ("*/image.png", "*/gt.png", "case{}/image.png", "case{}/gt.png"),
    "splits": ("*/images/*", "*/masks/*", "s{}/images/0.jpg", "s{}/masks/0.png"),
    "prefixes": ("d/img_*", "d/seg_*", "d/img_{}.jpg", "d/seg_{}.png"),
    "a filter": ("d/cat*.jpg", "m", "d/cat{}.jpg", "m/cat{}.png"),
    "whole names": ("d/*.jpg", "d/*.jpg.png", "d/{}.jpg", "d/{}.jpg.png"),
    "names as stems": ("i", "m", "i/{}.jpg", "m/{}.jpg.png"),
    "accents": ("é/*_é.jpg", "m/*_é.png", "e\u0301/e\u0301{}_e\u0301.jpg", "m/é{}_é.png"),
    "lists": (
        *([f"s{n}/images" for n in (1, 2, 10)], [f"s{n}/masks/0.png" for n in (10, 1, 2)]),
        *("s{}/images/0.jpg", "s{}/masks/0.png"),
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_partners_are_found(layout):
    images, masks, image_name, mask_name = LAYOUTS[layout]
    for n in (1, 2, 10):
        picture = encode(np.full((8, 12, 3), n, np.uint8), "PNG")
        write({image_name.format(n, n % 2 + 1): picture, mask_name.format(n): mask(n)})
    source = fio.Files({"image": images, "mask": masks})
    assert source.fields == {"image": F.Image(), "mask": F.Mask()}
    pairs = [(sample["image"].max(), sample["mask"].max()) for sample in source]
    assert sorted(pairs) == [(1, 1), (2, 2), (10, 10)]


def test_files_without_a_partner_are_named():
    write({"i/a/1.jpg": JPEG, "i/a/2.jpg": JPEG, "m/a/1.png": mask(1), "m/b/2.png": mask(2)})
    told = r"of 'image' have no 'mask': .*a.2\.jpg; 1 file\(s\) of 'mask' have no .*b.2\.png"
    with pytest.raises(fio.DataError, match=told + ".*unpaired='skip'"):
        fio.Files({"image": "i", "mask": "m"})
    with pytest.warns(UserWarning, match=told) as caught:
        source = fio.Files({"image": "i", "mask": "m"}, unpaired="skip")
    assert caught[0].filename == __file__
    assert (names(source), source[0]["mask"].max()) == (["a/1.jpg"], 1)
    with pytest.raises(fio.DataError, match=r"no file has a partner.*'2\.png' of 'mask'"):
        fio.Files({"image": "i/a/1.*", "mask": "m/b"}, unpaired="skip")


@pytest.mark.parametrize("twin", ["i/1.png", "m/1.gif", "i/sub/1.jpg"])
def test_two_files_with_one_stem_are_refused(twin):
    write(["i/1.jpg", "m/1.png", twin] if "sub" not in twin else ["i/other/1.jpg", "m/1.png", twin])
    with pytest.raises(fio.DataError, match="have the same stem, '1'") as caught:
        fio.Files({"image": "i", "mask": "m"}, unpaired="skip")
    assert os.path.abspath(twin) in str(caught.value)


def test_kinds_go_by_extension_in_one_folder():
    write({"d/README.txt": b"About"})
    for n in range(2):
        files = {"jpg": JPEG, "txt": b"cat %d" % n, "json": b'{"n": %d}' % n, "cls": b"%d\r\n" % n}
        files |= {"wav": encoded(voice(500, n)), "xml": b"<a/>", "box": b"[[1, 2, 3, 4]]"}
        write({f"d/{n}.{extension}": data for extension, data in files.items()})
        np.save(f"d/{n}.npy", np.arange(3) + n)
    source = fio.Files({e: f"d/*.{e}" for e in [*files, "npy"]}, fields={"box": F.Boxes})
    kinds = [F.Image, F.Text, F.Json, F.Int, F.Audio, F.Bytes, F.Boxes, F.Array]
    assert list(map(type, source.fields.values())) == kinds
    sample, batch = source[1], fio.Loader(source, 2).peek()
    np.testing.assert_array_equal(sample["jpg"], pillow_rgb("d/1.jpg"))
    assert [sample[name] for name in ("txt", "json", "cls", "xml")] == [
        "cat 1",
        {"n": 1},
        1,
        b"<a/>",
    ]
    assert (batch["txt"], batch["cls"].tolist()) == (["cat 0", "cat 1"], [0, 1])
    assert (sample["box"].tolist(), batch["npy"].tolist()[1]) == ([[1, 2, 3, 4]], [1, 2, 3])
    assert (list(fio.Files("d/*.wav").fields), list(fio.open("d/*.wav").fields)) == (["audio"],) * 2
    with pytest.warns(UserWarning, match=r"passed over 8 file\(s\) of another kind"):
        assert names(fio.Files("d")) == ["0.jpg", "1.jpg"]


def test_one_folder_for_two_fields_needs_their_kinds():
    write({"d/1.jpg": JPEG, "d/1.txt": b"a cat"})
    with pytest.raises(fio.UsageError, match="would be the same files"):
        fio.Files({"image": "d", "caption": "d"})
    assert fio.Files({"image": "d", "caption": "d"}, fields={"caption": F.Text})[0]["caption"]
    assert len(fio.Files({"input": "d/*.jpg", "target": "d/*.jpg"})) == 1


def test_fields_rename_and_exif():
    labels = encode(np.arange(96, dtype=np.uint8).reshape(8, 12) // 32, "PNG")
    write({"i/1.jpg": JPEG, "l/1.png": labels})
    both = {"image": "i", "label": "l"}
    for fields in (None, {"image": F.Image}):
        with pytest.warns(UserWarning, match="'label' seems to hold class numbers") as caught:
            fio.Files(both, fields=fields)
        assert caught[0].filename == __file__
    kind = F.Mask(colors={0: 0, 1: 5, 2: 5})
    source = fio.Files(both, fields={"label": kind}, rename={"photo": "image"}, exif=False)
    assert source.fields == {"photo": F.Image(exif=False), "label": kind}
    assert set(source[0]["label"].flat) == {0, 5}
    assert fio.Files(both, rename={"mask": "label"}).fields["mask"] == F.Mask()
    assert fio.Files("l", fields={"parts": F.Mask}).fields == {"parts": F.Mask()}
    assert fio.Files("i", rename={"photo": "image"}).fields == {"photo": F.Image()}


CAPTION = "un café,\nau lait"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "utf-16-le"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_captions_read_alike_however_they_were_saved(encoding, end):
    saved = {"1.txt": (CAPTION + "\n").replace("\n", end), "2.txt": CAPTION, "3.txt": ""}
    write({name: text.encode(encoding) for name, text in saved.items()})
    assert fio.Loader(fio.Files("*.txt"), 3).peek()["text"] == [CAPTION, CAPTION, ""]


def test_a_guessed_encoding_is_reported_and_bad_text_is_named():
    write({"1.jpg": JPEG, "1.txt": CAPTION.encode("cp1252"), "2.jpg": JPEG, "2.txt": JPEG})
    patterns = {"image": "*.jpg", "caption": "*.txt"}
    with pytest.warns(UserWarning, match=r"1\.txt is read as Windows-1252"):
        (batch,) = fio.Loader(fio.Files(patterns), 1, indices=[0])
    assert batch["caption"] == [CAPTION] == [fio.Files(patterns, encoding="latin-1")[0]["caption"]]
    one = {"image": "1.jpg", "caption": "1.txt"}
    for read in (lambda files: files[0]["caption"], lambda files: files.column("caption")[0]):
        with pytest.warns(UserWarning, match=r"1\.txt is read as Windows-1252"):
            assert read(fio.Files(one)) == CAPTION
    with pytest.raises(fio.DataError, match=r"sample 1 \(2\.jpg\).*'caption': .*2\.txt: line 1"):
        fio.Files(patterns)[1]


def test_a_state_fits_only_the_same_files():
    write({f"{d}/{n}.{e}": JPEG for d in "ab" for n in range(4) for e in ("jpg", "jpeg")})
    state = fio.Loader(fio.Files({"x": "a/*.jpg", "y": "a/*.jpeg"}), 2).state_dict()
    fio.Loader(fio.Files({"x": "b/*.jpg", "y": "b/*.jpeg"}), 2).load_state_dict(state)
    with pytest.raises(fio.FastioError):
        fio.Loader(fio.Files({"x": "a/*.jpg", "y": "a/*.jpg"}), 2).load_state_dict(state)
    assert json.dumps(state)


@pytest.mark.parametrize(
    ("patterns", "options", "error", "message"),
    [
        ("d/*.png", {}, fio.DataError, r"no file matches .* such as '1\.jpg'"),
        ("*.jpg", {}, fio.DataError, r"put '\*\*/'"),
        ("{d,e}/*.jpg", {}, fio.DataError, "there is no folder .*e"),
        ("e", {}, fio.DataError, "no file or folder"),
        ("d/{1..2}.jpg", {}, fio.DataError, r"no file or folder .*2\.jpg"),
        ("d/{0..9999999}*", {}, fio.UsageError, "over 1,000,000"),
        ("", {}, fio.UsageError, "a path is empty"),
        ("{d/*.{jpg,png},d/*.gif}", {}, fio.UsageError, "braces inside braces"),
        ("d", {"encoding": "utf-9"}, fio.UsageError, "not one that Python knows"),
        ([], {}, fio.UsageError, "give a path"),
        ({}, {}, fio.UsageError, "names of fields"),
        ({"a": "d", "b": "s3://bucket/d"}, {}, fio.UsageError, "either paths or URLs"),
        ({"a": "d"}, {"fields": {"b": F.Image}}, fio.UsageError, "declares 'b'"),
        ("d", {"fields": {"a": F.Image, "b": F.Mask}}, fio.UsageError, "a pattern for each"),
        ("d", {"rename": {"a": "b"}}, fio.UsageError, "rename names 'b'"),
        ({"a": "d", "b": "d"}, {"rename": {"a": "b"}}, fio.UsageError, "two fields"),
        ("d", {"unpaired": "drop"}, fio.UsageError, "unpaired must be"),
        ("d", {"storage_options": {}}, fio.UsageError, "for URLs"),
    ],
)
def test_mistakes(patterns, options, error, message):
    write(["d/1.jpg"])
    with pytest.raises(error, match=message):
        fio.Files(patterns, **options)


def test_open_leaves_a_list_a_python_dataset():
    write(["1.jpg"])
    assert list(fio.open(["1.jpg"]).fields.values()) == [F.Text()]


def pairs(folder):
    stems = [f"{n % 2}/a b{n}" for n in range(4)]
    put(folder, {f"images/{s}.jpg": encode(photo(8, 12, seed=n)) for n, s in enumerate(stems)})
    put(folder, {f"masks/{stem}_m.png": mask(n) for n, stem in enumerate(stems)})
    return stems


def assert_alike(here, there):
    loaders = [fio.Loader(source, 2, shuffle=True, seed=0) for source in (here, there)]
    assert [snapshot(b) for b in loaders[0]] == [snapshot(b) for b in loaders[1]]
    assert names(here) == names(there)
    loaders[1].load_state_dict(loaders[0].state_dict())


def test_folders_and_globs_in_a_bucket(s3, tmp_path):
    pairs(tmp_path / "d")
    url, patterns = s3.put(tmp_path / "d"), {"image": "images", "mask": "masks/*/*_m.png"}
    urls = {name: f"{url}/{pattern}" for name, pattern in patterns.items()}
    with fio.Files(urls, storage_options=s3.options) as there:
        assert_alike(fio.Files({name: f"d/{pattern}" for name, pattern in patterns.items()}), there)
    with fio.Files(f"{url}/images/1/*.jpg", storage_options=s3.options) as there:
        assert_alike(fio.Files("d/images/1/*.jpg"), there)


def test_a_list_on_the_web(web, tmp_path):
    stems = pairs(tmp_path / "d")[::-1]
    url = web.put(tmp_path / "d")
    urls = [f"{url}/images/{stem.replace(' ', '%20')}.jpg" for stem in [*stems, "gone"]]
    with fio.Files(urls[:-1]) as there:
        assert_alike(fio.Files([f"d/images/{stem}.jpg" for stem in stems]), there)
    with fio.Files(urls) as there, pytest.raises(fio.DataError, match=r"gone\.jpg"):
        there[4]


def test_a_turned_photo_whose_mask_was_not_turned(tmp_path):
    exif = PIL.Image.Exif()
    exif[274] = 6
    put(tmp_path, {"a.jpg": encode(photo(8, 12), exif=exif), "a.png": mask(1)})
    patterns, crop = {"image": tmp_path / "*.jpg", "mask": tmp_path / "*.png"}, [T.CenterCrop(4)]
    with pytest.raises(fio.DataError, match="cannot keep 'mask' .* exif=False"):
        list(fio.Loader(fio.Files(patterns), 1, pipeline=crop))
    (batch,) = fio.Loader(fio.Files(patterns, exif=False), 1, pipeline=crop)
    assert batch["mask"].shape == (1, 4, 4)
