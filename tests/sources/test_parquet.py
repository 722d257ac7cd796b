"""fio.Parquet gives the values that pyarrow reads, in any layout and any order."""

import datetime
import decimal
import io
import pickle
import sys
import warnings

import numpy as np
import PIL.Image
import pytest

import fastio_transforms as T
import hugging
import pyfastio as fio
from pyfastio import fields as F
from tables import LAYOUTS, blobs, epoch, file_table, pa, photos, pq, write

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_files_are_exact_in_every_layout(tmp_path, layout):
    files = blobs(160)
    write(tmp_path / "0.parquet", file_table(files[:120]), layout)
    write(tmp_path / "1.parquet", file_table(files[120:], 120), layout)
    with fio.open(tmp_path) as source:
        assert source.fields == {"file": F.Bytes(), "label": F.Int()}
        assert epoch(source, "file") == files  # It finds the cells.
        assert epoch(source, "file", shuffle=False) == files
        assert epoch(source, "label") == list(range(160))
        assert epoch(source, "__name__") == [f"{n}.bin" for n in range(160)]
        assert pickle.loads(pickle.dumps(source))[77] == {"file": files[77], "label": 77}


@pytest.mark.parametrize("layout", ["hub", "old hub", "dictionary, then plain", "snappy v2"])
def test_the_usual_layouts_are_read_without_pyarrow(tmp_path, layout, monkeypatch):
    files = blobs(120)
    source = fio.Parquet(write(tmp_path / "a.parquet", file_table(files), layout))
    monkeypatch.setattr(pq, "ParquetFile", None)
    assert epoch(source, "file") == files


def test_files_of_one_source_may_differ_in_layout(tmp_path):
    files = blobs(30 * len(LAYOUTS), longest=5000)
    for n, layout in enumerate(LAYOUTS):
        write(tmp_path / f"{n}.parquet", file_table(files[30 * n :][:30]), layout)
    write(tmp_path / "0-empty.parquet", file_table(files).slice(0, 0))
    assert epoch(fio.Parquet(tmp_path), "file") == files


@pytest.mark.parametrize("options", [{"processes": 1}, {"cache": "memory"}, {"read_ahead": 2**20}])
def test_loaders_options_change_nothing(tmp_path, options):
    files = blobs(120)
    source = fio.Parquet(write(tmp_path / "a.parquet", file_table(files), "dictionary, then plain"))
    assert epoch(source, "file", **options) == files
    assert epoch(source, "file", shuffle="blocks", **options) == files


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """The same photos in class folders, and in a file that `datasets` wrote."""
    datasets, root = hugging.offline("datasets"), tmp_path_factory.mktemp("hub")
    files, names = photos(12), [f"{'cat' if n < 5 else 'dog'}/{n:02}.jpg" for n in range(12)]
    for name, data in zip(names, files, strict=True):
        (root / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "photos" / name).write_bytes(data)
    features = {"image": datasets.Image(), "label": datasets.ClassLabel(names=["cat", "dog"])}
    cells = [{"bytes": data, "path": name} for name, data in zip(names, files, strict=True)]
    columns = {"image": cells, "label": [0] * 5 + [1] * 7}
    dataset = datasets.Dataset.from_dict(columns, datasets.Features(features))
    dataset.to_parquet(root / "train.parquet")
    return root


def test_a_file_of_datasets_gives_the_batches_of_its_folder(hub, tmp_path):
    source = fio.open(hub / "train.parquet")
    assert source.classes == ["cat", "dog"]
    fio.pack(source, tmp_path / "a.fio")
    options = {"shuffle": True, "seed": 3, "fields": ["image", "label", "__name__"]}
    batches = [
        fio.Loader(each, 12, pipeline=[T.RandomResizedCrop(24)], **options).peek()
        for each in (hub / "photos", source, tmp_path / "a.fio")
    ]
    for batch in batches[1:]:
        np.testing.assert_equal(dict(batch), dict(batches[0]))
    assert (hub / "photos/dog/07.jpg").read_bytes() in (tmp_path / "a.fio").read_bytes()


def test_options(hub):
    source = fio.Parquet(hub / "train.parquet", rename={"x": "image"}, classes=["dog", "cat"])
    assert list(source.fields) == ["x", "label"]
    assert epoch(source, "label") == [1] * 5 + [0] * 7
    labels = fio.Parquet(hub / "train.parquet", fields={"label": F.Int})
    assert labels[11] == {"label": 1}
    assert labels.column("__name__")[11] == "dog/11.jpg"


def test_images_are_found_by_their_bytes(tmp_path):
    files = photos(3)
    table = pa.table({"jpg": files, "several": [[{"bytes": file, "path": None}] for file in files]})
    source = fio.Parquet(write(tmp_path / "a.parquet", table), rename={"first": "several.0"})
    assert source.fields == {"jpg": F.Image(), "first": F.Image()}
    expected = np.asarray(PIL.Image.open(io.BytesIO(files[2])))
    np.testing.assert_equal(source[2], {"jpg": expected, "first": expected})


def _mixed_table(rows):
    writes_views = int(pa.__version__.partition(".")[0]) >= 21
    view = pa.string_view() if writes_views else pa.string()
    random = np.random.default_rng(0)
    tokens = [
        random.integers(50_000, size=n, dtype=np.int32) for n in random.integers(9, size=rows)
    ]
    vectors = pa.FixedSizeListArray.from_arrays(random.random(rows * 6, np.float32), 6)
    objects = [{"bbox": [[n, 1.0, 2.0, 3.0]] * (n % 3), "id": [n] * (n % 3)} for n in range(rows)]
    columns = {
        "number": random.integers(2**40, size=rows),
        "flag": random.random(rows) < 0.5,
        "text": [f"row {n} é" * (n % 4) for n in range(rows)],
        "view": pa.array([f"view {n}" for n in range(rows)], view),
        "category": pa.array([f"c{n % 5}" for n in range(rows)]).dictionary_encode(),
        "day": [datetime.date(2020, 1, 1 + n % 28) for n in range(rows)],
        "price": [decimal.Decimal(n) / 4 for n in range(rows)],
    }
    return pa.table({**columns, "tokens": tokens, "vector": vectors, "objects": objects})


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "snappy"},
        {"compression": "zstd", "data_page_version": "2.0"},
        {"compression": "brotli", "write_page_index": True},
        {"compression": "lz4", "use_dictionary": False, "use_compliant_nested_type": False},
    ],
)
def test_other_columns_are_decoded_a_page_at_a_time(tmp_path, monkeypatch, options):
    monkeypatch.setattr("pyfastio._sources.parquet.footer.LARGE_CHUNK", 0)
    monkeypatch.setattr("pyfastio._sources.parquet.leaf.LARGE_CHUNK", 0)
    monkeypatch.setattr("pyfastio._sources.parquet.columns._LOCAL_CACHE", 5000)
    pages = {"data_page_size": 300, "write_batch_size": 16, "dictionary_pagesize_limit": 500}
    path = write(tmp_path / "a.parquet", _mixed_table(300), row_group_size=200, **pages, **options)
    source = fio.Parquet(path, rename={"boxes": "objects.bbox", "whole": "objects"})
    expected = pq.read_table(path).to_pydict()
    expected["whole"] = expected.pop("objects")
    expected["boxes"] = [row["bbox"] for row in expected["whole"]]
    expected["day"] = list(map(str, expected["day"]))
    expected["price"] = list(map(str, expected["price"]))
    assert source.fields.keys() == expected.keys()
    assert source.fields["vector"] == F.Array("float32", (6,))
    for name, values in expected.items():
        ragged = [name] if name in ("tokens", "boxes") else []
        found = epoch(source, name, 64, ragged=ragged)
        assert [v.tolist() if hasattr(v, "tolist") else v for v in found] == values, name


def test_long_text_is_read_by_range(tmp_path, monkeypatch):
    monkeypatch.setattr("pyfastio._sources.parquet.columns._CACHED_TEXT", 0)
    monkeypatch.setattr("pyfastio._sources.parquet.cell_index._MOST_CELLS", 70)
    texts = [None if n == 9 else f"é {n} " * n for n in range(500)]
    path = write(tmp_path / "a.parquet", pa.table({"text": texts}), "dictionary, then plain")
    source = fio.Parquet(path, fields={"text": F.Json})
    monkeypatch.setattr(pq, "ParquetFile", None)
    assert epoch(source, "text") == epoch(source, "text", shuffle=False) == texts


@pytest.mark.parametrize("layout", ["hub", "old hub", "zstd"])
def test_a_cell_without_bytes_is_an_error_for_its_row(tmp_path, layout):
    cells = [{"bytes": b"a", "path": None}, None, {"bytes": None, "path": "x.jpg"}]
    table = pa.table({"file": [*cells, {"bytes": b"d", "path": None}]})
    source = fio.Parquet(write(tmp_path / "a.parquet", table, layout))
    assert [source[0], source[3]] == [{"file": b"a"}, {"file": b"d"}]
    with pytest.raises(fio.DataError, match=r"sample 1 of .*a\.parquet.*null"):
        source[1]
    with pytest.raises(fio.DataError, match="only the path 'x.jpg'"):
        source[2]


def _numbers(root, *names):
    for place, name in enumerate(names):
        write(root / name, pa.table({"n": [place]}))


def test_open_takes_files_folders_globs_and_lists(tmp_path):
    _numbers(tmp_path, "d/part-2.parquet", "d/more/part-1.parquet", "d/part-10.parquet", "000000_0")
    (tmp_path / "d/README.md").write_text("About")
    (tmp_path / "d/_SUCCESS").touch()
    write(tmp_path / "d/_temporary/0/part-3.parquet", pa.table({"n": [9]}))
    first, _, last = (tmp_path / f"d/part-{n}.parquet" for n in (2, 1, 10))
    given = {
        tmp_path / "d": [0, 1, 2],
        tmp_path / "d/part-*": [0, 2],
        tmp_path / "d/part-{2,10}.parquet": [0, 2],
        tmp_path / "000000_0": [3],
    }
    for pattern, expected in given.items():
        assert sorted(fio.open(pattern).column("n").tolist()) == expected
    assert fio.Parquet([last, first]).column("n").tolist() == [2, 0]


def test_what_opened_as_something_else_still_does(hub, tmp_path):
    (tmp_path / "cat").mkdir()
    (tmp_path / "cat/0.jpg").write_bytes(photos(1)[0])
    _numbers(tmp_path, "notes.parquet")
    with pytest.warns(UserWarning, match="passed over .*notes.parquet"):
        assert isinstance(fio.open(tmp_path), fio.ImageFolder)
    fio.pack(hub / "photos", tmp_path / "packed.fio")
    assert len(fio.open((tmp_path / "packed.fio").rename(tmp_path / "packed.parquet"))) == 12


@pytest.mark.parametrize(
    ("names", "mixed", "pattern"),
    [
        (["data/test-00000-of-00001", "data/train-00000-of-00001"], "splits", "data/train-*"),
        (["test/0000", "train/0000"], "splits", "train/*"),
        (["mnist-test", "mnist-train"], "splits", "mnist-train*"),
        (["de/train-00000-of-00001", "en/train-00000-of-00001"], "configurations", "de/train-*"),
    ],
)
def test_mixed_splits_get_a_pattern_that_works(tmp_path, names, mixed, pattern):
    _numbers(tmp_path, *(f"{name}.parquet" for name in names))
    with pytest.warns(UserWarning, match=f"seems to hold the {mixed}") as caught:
        fio.open(tmp_path)
    assert f"'{tmp_path.as_posix()}/{pattern}'" in str(caught[0].message)
    assert len(fio.open(tmp_path / pattern)) == 1
    assert len(fio.Parquet([tmp_path / f"{name}.parquet" for name in names])) == 2


def test_pieces_of_one_dataset_get_no_warning(tmp_path):
    _numbers(tmp_path, "train/000/a.parquet", "train/001/a.parquet", "train/001/latest.parquet")
    with warnings.catch_warnings(action="error"):
        assert len(fio.open(tmp_path)) == 3


def test_partition_folders_are_columns(tmp_path):
    table = pa.table({"n": [0, 1, 2], "year": [2023, 2024, 2024], "label": ["a/b", "c", "a/b"]})
    pq.write_to_dataset(table, root := tmp_path / "seed=1", partition_cols=["year", "label"])
    assert sorted(fio.open(root), key=lambda sample: sample["n"]) == table.to_pylist()
    source = fio.Parquet(root / "year=2024", classes=["c", "a/b"])
    assert list(source) == [{"n": 2, "label": 1}, {"n": 1, "label": 0}]


def test_files_that_differ_are_refused_with_both_schemas(hub, tmp_path):
    _numbers(tmp_path, "a.parquet")
    write(tmp_path / "b.parquet", pa.table({"n": ["x"]}))
    with pytest.raises(
        fio.DataError, match=r"a\.parquet has {n: int64}.*b\.parquet has {n: string}"
    ):
        fio.open(tmp_path)
    table = pq.read_table(hub / "train.parquet")
    notes = {key: value.replace(b"cat", b"cow") for key, value in table.schema.metadata.items()}
    other = write(tmp_path / "c.parquet", table.replace_schema_metadata(notes))
    with pytest.raises(fio.DataError, match="features for 'label' differ.*cat.*cow"):
        fio.Parquet([hub / "train.parquet", other])


def test_a_state_is_refused_by_other_files(tmp_path):
    paths = [write(tmp_path / f"{n}.parquet", pa.table({"n": [n, 5, 6, 7]})) for n in (0, 1)]
    loader = fio.Loader(paths[0], 2, shuffle=True, seed=0)
    batches = iter(loader)
    next(batches)
    state, resumed = loader.state_dict(), fio.Loader(paths[0], 2, shuffle=True, seed=0)
    resumed.load_state_dict(state)
    assert [batch["n"].tolist() for batch in resumed] == [next(batches)["n"].tolist()]
    with pytest.raises(ValueError, match="footers"):
        fio.Loader(paths[1], 2, shuffle=True, seed=0).load_state_dict(state)


def test_without_pyarrow_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(fio.UsageError, match="extra 'parquet'"):
        fio.open(tmp_path / "a.parquet")


def test_a_null_label_fails_only_its_own_sample(tmp_path):
    labels = [None if n == 25 else n for n in range(40)]
    path = write(tmp_path / "a.parquet", pa.table({"label": labels}), row_group_size=10)
    assert epoch(fio.Parquet(path), "label", 4, shuffle=False, on_error="replace") == labels
