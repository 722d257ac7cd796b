"""A folder's metadata.csv or metadata.jsonl, as Hugging Face's image folders have."""

import json
import pickle

import numpy as np
import pytest

import pyfastio as fio
from hugging import offline
from loading import snapshot
from packs import put
from photos import encode, pillow_rgb, write_streets
from sounds import encoded, voice

F = fio.fields
pytestmark = pytest.mark.filterwarnings("error")


def picture(shade, channels=3):
    return encode(np.full((6, 8, channels), shade, np.uint8), "PNG")


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def column(source, name):
    return list(source.column(name))


def test_rows_are_samples_and_are_read_only_on_request(tmp_path):
    table = 'file_name,text,score,source\nb.png,"two, or so",2,x.jpg\n./a.png,one,1.5,y.jpg\n'
    table += "b.png,again,3,z.jpg\n"
    put(
        tmp_path, {"a.png": picture(1), "b.png": picture(2), "metadata.csv": table.encode("utf-16")}
    )
    assert list(fio.ImageFolder(tmp_path).fields) == ["image"]
    source = pickle.loads(pickle.dumps(fio.ImageFolder(tmp_path, False, metadata=True)))
    kinds = {"text": F.Text(), "score": F.Float(), "source": F.Text()}
    assert source.fields == {"image": F.Image(exif=False), **kinds}
    batch = fio.Loader(source, 3).peek()
    assert batch["image"][:, 0, 0, 0].tolist() == [2, 1, 2]
    assert (batch["text"], batch["score"].tolist()) == (["two, or so", "one", "again"], [2, 1.5, 3])
    assert column(source, "__name__") == ["b.png", "a.png", "b.png"]


def write_splits(root):
    for split, first in [("test", 0), ("train", 2)]:
        rows = []
        for n in range(2):
            shade = first + n
            put(root / split, {f"{n}.png": picture(shade), f"masks/{n}.png": picture(shade, 1)})
            row = {"file_name": f"{n}.png", "mask_file_name": f"masks/{n}.png", "text": f"n{shade}"}
            rows.append(row | {"objects": {"bbox": [[shade, 1, 2, 3]], "categories": [shade]}})
        put(root / split, {"metadata.jsonl": jsonl(*rows)})


def test_each_split_has_its_table_and_further_files(tmp_path):
    write_splits(tmp_path)
    source = fio.ImageFolder(tmp_path, metadata=True)
    kinds = {"image": F.Image(), "mask": F.Mask(), "text": F.Text(), "objects": F.Json()}
    assert (source.fields, source.classes, len(source)) == (kinds, None, 4)
    for n, sample in enumerate(source):
        assert (sample["image"].max(), sample["mask"].max(), sample["text"]) == (n, n, f"n{n}")
        assert sample["objects"] == {"bbox": [[n, 1, 2, 3]], "categories": [n]}
    kind = F.Mask(colors={3: 9})
    train = fio.ImageFolder(tmp_path / "train", metadata=True, fields={"mask": kind})
    assert train[1]["mask"].max() == 9
    told = r"line 1 of metadata.jsonl, field 'mask': .*masks.0\.png: the grey level 2"
    with pytest.raises(fio.DataError, match=told):
        train[0]


def test_samples_are_those_of_the_datasets_library(tmp_path):
    folders = offline("datasets.packaged_modules.imagefolder.imagefolder")
    write_splits(root := tmp_path / "data")
    files = {"train": (root / "train/**").as_posix()}
    builder = folders.ImageFolder(data_files=files, cache_dir=str(tmp_path / "cache"))
    builder.download_and_prepare()
    ours = fio.ImageFolder(root / "train", metadata=True)
    for sample, theirs in zip(ours, builder.as_dataset("train"), strict=True):
        assert sample.keys() == theirs.keys()
        for name, value in sample.items():
            np.testing.assert_equal(
                value, np.array(theirs[name]) if name in ("image", "mask") else theirs[name]
            )


def test_kinds_are_inferred_across_tables_and_class_folders_give_labels(tmp_path):
    tables = {
        "cat": b"file_name,size,code\n1.png,1,7\n",
        "dog": b"code;file_name;size\nb;1.png;2.5",
    }
    for name, table in tables.items():
        put(tmp_path / name, {"1.png": picture(1), "metadata.csv": table})
    source = fio.ImageFolder(tmp_path, metadata=True)
    assert (column(source, "size"), column(source, "code")) == ([1, 2.5], ["7", "b"])
    assert (column(source, "label"), source.classes) == ([0, 1], ["cat", "dog"])
    stated = fio.ImageFolder(tmp_path, metadata=True, classes=["dog", "ant", "cat"])
    assert column(stated, "label") == [2, 0]


def test_a_column_of_labels_takes_classes(tmp_path):
    table = "file_name,label\na\\é.png,dog\nb/2.png,cat\n".encode()
    put(tmp_path, {"a/e\u0301.png": picture(1), "b/2.png": picture(2), "metadata.csv": table})
    assert column(fio.ImageFolder(tmp_path, metadata=True), "label") == ["dog", "cat"]
    source = fio.ImageFolder(tmp_path, metadata=True, classes="sorted")
    assert (column(source, "label"), source.classes) == ([1, 0], ["cat", "dog"])
    with pytest.raises(fio.DataError, match=r"line 3 of metadata\.csv: the label 'cat' is not in"):
        fio.ImageFolder(tmp_path, metadata=True, classes=["dog"])
    with pytest.raises(fio.UsageError, match="a name twice"):
        fio.ImageFolder(tmp_path, metadata=True, classes=["dog", "cat", "dog"])
    with pytest.raises(fio.UsageError, match="needs an Int field"):
        fio.ImageFolder(tmp_path, metadata=True, classes="sorted", fields={"label": F.Text})


def test_files_without_a_row_and_rows_without_a_file_are_named(tmp_path):
    table = b"file_name,n\ngone.png,0\n1.png,1\n,2\n"
    put(tmp_path, {"d/1.png": picture(1), "d/2.png": picture(2), "d/metadata.csv": table})
    told = (
        r"2 row\(s\).*'gone\.png' \(line 2 of d/metadata\.csv\).*1 file\(s\) have no row.*d/2\.png"
    )
    with pytest.raises(fio.DataError, match=told + ".*unpaired='skip'"):
        fio.ImageFolder(tmp_path, metadata=True)
    with pytest.warns(UserWarning, match=told) as caught:
        source = fio.ImageFolder(tmp_path, metadata=True, unpaired="skip")
    assert caught[0].filename == __file__
    assert [(sample["image"].max(), sample["n"]) for sample in source] == [(1, 1)]


def test_only_named_columns_of_files(tmp_path):
    row = {"before_file_name": "1.png", "after_file_name": "2.png"}
    put(tmp_path, {"1.png": picture(1), "2.png": picture(2), "metadata.jsonl": jsonl(row)})
    sample = fio.ImageFolder(tmp_path, metadata=True)[0]
    assert {name: value.max() for name, value in sample.items()} == {"before": 1, "after": 2}


def test_sounds(tmp_path):
    rows = [{"file_name": f"{n}.wav", "clean_file_name": f"c{n}.wav", "text": "hi"} for n in (0, 1)]
    sizes = {"0.wav": 900, "1.wav": 300, "c0.wav": 200, "c1.wav": 800}
    put(tmp_path, {name: encoded(voice(size)) for name, size in sizes.items()})
    put(tmp_path, {"metadata.jsonl": jsonl(*rows)})
    source = fio.AudioFolder(tmp_path, metadata=True)
    assert [(len(s["audio"]), len(s["clean"])) for s in source] == [(900, 200), (300, 800)]
    assert source._stated_lengths(np.arange(2), "clean").tolist() == [200, 800]
    resampled = fio.AudioFolder(tmp_path, metadata=True, sample_rate=4000)
    assert resampled.fields["clean"].sample_rate == resampled.fields["audio"].sample_rate == 4000


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({}, "has no metadata.csv or metadata.jsonl"),
        ({"metadata.csv": b"path,n\n1.png,1"}, "no column 'file_name', only .*'path'"),
        ({"metadata.csv": b"file_name,image\n1.png,1"}, "both give the field 'image'"),
        ({"metadata.csv": b"file_name\nx/1.png"}, "relative to its table"),
        ({"metadata.csv": b"file_name,n\n"}, "lists no samples"),
        ({"metadata.jsonl": b'{"file_name": "1.png"}\n{"file'}, r"metadata\.jsonl: line 2"),
        ({"metadata.csv": b"file_name\n1.png", "metadata.jsonl": jsonl({"a": 1})}, "one format"),
        (
            {"metadata.csv": b"file_name\n1.png", "a/metadata.csv": b"file_name,n\nx,1"},
            "one by one",
        ),
    ],
)
def test_bad_tables(tmp_path, tables, message):
    put(tmp_path, {"1.png": picture(1), **tables})
    with pytest.raises(fio.DataError, match=message):
        fio.ImageFolder(tmp_path, metadata=True)


def test_a_state_fits_only_the_same_rows(tmp_path):
    write_streets(tmp_path)
    folder = tmp_path / "images"
    state = fio.Loader(fio.ImageFolder(folder, metadata=True), 2).state_dict()
    fio.pack(fio.ImageFolder(folder, metadata=True), tmp_path / "a.fio")
    with fio.open(tmp_path / "a.fio") as packed, fio.Loader(packed, 2) as loader:
        loader.load_state_dict(state)
        np.testing.assert_array_equal(packed[1]["image"], pillow_rgb(folder / "1.jpg"))
    table = folder / "metadata.csv"
    table.write_bytes(table.read_bytes().replace(b"street 1", b"road 1"))
    with pytest.raises(fio.FastioError):
        fio.Loader(fio.ImageFolder(folder, metadata=True), 2).load_state_dict(state)


def test_the_advice_points_to_the_option(tmp_path):
    write_splits(tmp_path)
    with pytest.warns(UserWarning, match=r"fio\.ImageFolder\(.*train', metadata=True\)"):
        fio.ImageFolder(tmp_path)


def test_in_a_bucket(s3, tmp_path):
    write_splits(tmp_path / "d")
    url, here = s3.put(tmp_path / "d"), fio.ImageFolder(tmp_path / "d", metadata=True)
    with fio.ImageFolder(url, metadata=True, storage_options=s3.options) as there:
        assert snapshot(fio.Loader(there, 4).peek()) == snapshot(fio.Loader(here, 4).peek())


@pytest.mark.parametrize("opener", [fio.open, fio.ImageFolder])
def test_warnings_point_at_the_caller(tmp_path, opener):
    files = {"train/a.png": picture(1), "test/a.png": picture(1), "train/a.xyz": b""}
    with pytest.warns(UserWarning, match="passed over|parts of a dataset") as caught:
        opener(put(tmp_path, files))
    assert [each.filename for each in caught] == [__file__] * 2
