"""The kinds and values of Arrow's types and the Hub's features, as read from Parquet files."""

import datetime
import decimal
import io
import json

import numpy as np
import pytest

import pyfastio as fio
from loading import snapshot
from photos import encode, photo, pillow_rgb
from sounds import encoded, voice

pa = pytest.importorskip("pyarrow", exc_type=ImportError)
pq = pytest.importorskip("pyarrow.parquet", exc_type=ImportError)
F = fio.fields
JPEG, PNG = encode(photo(8, 8)), encode(photo(8, 8, channels=1) // 100, "PNG")
WAV = encoded(np.stack([voice(400)] * 2, axis=1), rate=8000)
NOON = datetime.datetime(2020, 2, 29, 12)


@pytest.fixture
def table(tmp_path):
    """Opens a file of these columns, with the Hub's metadata if there are `features`."""
    sources = []

    def opened(columns, features=None, **options):
        notes = features and {"huggingface": json.dumps({"info": {"features": features}})}
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.parquet"
        pq.write_table(pa.table(columns, metadata=notes), path)
        sources.append(fio.Parquet(path, **options))
        return sources[-1]

    yield opened
    for source in sources:
        source.close()


def plain(value):
    return value.tolist() if hasattr(value, "tolist") else value


def column(source, name="x"):
    """The values of one batch of all the samples, which must be those of each sample by itself."""
    ragged = [name] if getattr(source.fields[name], "shape", None) else []
    with fio.Loader(source, len(source), fields=[name], ragged=ragged, threads=0) as loader:
        values = [plain(value) for value in loader.peek()[name]]
    assert values == [plain(sample[name]) for sample in source]
    return values


def cell(data):
    return {"bytes": data, "path": "name"}


def labels(*names):
    return {"_type": "ClassLabel", "names": list(names)}


@pytest.mark.parametrize(
    ("type", "values", "kind", "expected"),
    [
        (pa.int8(), [-3, 4], F.Int(), None),
        (pa.bool_(), [True, False], F.Int(), None),
        (pa.uint64(), [2**64 - 1, 0], F.Array("uint64", ()), None),
        (pa.float32(), [0.5, float("inf")], F.Float(), None),
        (pa.large_string(), ["é", ""], F.Text(), None),
        (pa.dictionary(pa.int8(), pa.string()), ["b", "a", "b"], F.Text(), None),
        (pa.binary(2), [b"ab", b"cd"], F.Bytes(), None),
        (pa.timestamp("ms", "+01:00"), [NOON], F.Text(), ["2020-02-29T12:00:00.000Z"]),
        (pa.date32(), [NOON.date()], F.Text(), ["2020-02-29"]),
        (pa.duration("ms"), [1500], F.Int(), None),
        (pa.decimal128(5, 2), [decimal.Decimal("1.10")], F.Text(), ["1.10"]),
        (pa.null(), [None], F.Json(), None),
        (pa.list_(pa.int32()), [[1, 2], [], [3]], F.Array("int32", (None,)), None),
        (pa.large_list(pa.bool_()), [[True], [False]], F.Array("bool", (None,)), None),
        (pa.list_(pa.float32(), 2), [[1, 2], [3, 4]], F.Array("float32", (2,)), None),
        (pa.list_(pa.list_(pa.int8(), 2)), [[], [[1, 2]]], F.Array("int8", (None, 2)), None),
        (pa.list_(pa.list_(pa.int8())), [[[1], [2]], []], F.Array("int8", (None, None)), None),
        (pa.list_(pa.list_(pa.int8())), [[[1], [2, 3]], []], F.Json(), None),
        (pa.list_(pa.string()), [["a"], None], F.Json(), None),
        (pa.map_(pa.string(), pa.int8()), [[("a", 1)]], F.Json(), [[["a", 1]]]),
        (pa.struct({"t": pa.timestamp("us")}), [{"t": NOON}], F.Json(), [{"t": NOON.isoformat()}]),
    ],
    ids=str,
)
def test_a_type_has_a_kind_and_keeps_its_values(table, type, values, kind, expected):
    source = table({"x": pa.array(values, type)})
    assert source.fields == {"x": kind}
    assert column(source) == (expected or values)


def test_tensors_and_the_hubs_arrays_have_their_shapes(table):
    values = np.arange(12, dtype=np.int16).reshape(2, 2, 3)
    columns = {"x": pa.FixedShapeTensorArray.from_numpy_ndarray(values), "y": values.tolist()}
    source = table(columns, {"y": {"_type": "Array2D", "shape": [None, 3], "dtype": "int64"}})
    assert source.fields == {"x": F.Array("int16", (2, 3)), "y": F.Array("int64", (None, 3))}
    assert column(source) == column(source, "y") == values.tolist()


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        (pa.array([NOON], pa.timestamp("ms")), F.Int, [1582977600000]),
        ([decimal.Decimal("1.5")], F.Float, [1.5]),
        (["7"], F.Int, [7]),
        ([7], F.Text, ["7"]),
        ([1.5, None], F.Json, [1.5, None]),
        (["a", None], F.Json, ["a", None]),
        ([[1.0, 2.0]], F.Array("uint8"), [[1, 2]]),
    ],
    ids=str,
)
def test_a_declared_kind_converts(table, values, kind, expected):
    assert column(table({"x": values}, fields={"x": kind})) == expected


@pytest.mark.parametrize(
    ("values", "kind", "cause"),
    [
        ([1, None], F.Int, "null.*Json"),
        ([1.0, None], F.Float, "null.*Json"),
        (["a", None], F.Text, "null.*Json"),
        ([[1], None], F.Array, "null.*Json"),
        ([[1, 2], [3, None]], F.Array, "null.*Json"),
        ([[[1]], [[1], [2, 3]]], F.Array, "differ in length"),
        ([[1], [300]], F.Array("uint8"), "300 does not fit"),
        ([[1], [2, 3]], F.Array("int8", (1,)), "shape"),
        ([1.0, 1.5], F.Int, "1.5 does not fit"),
        ([cell(JPEG), None], F.Image, "no bytes"),
        ([cell(JPEG), cell(None)], F.Image, "no bytes.*path"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_value_that_the_field_cannot_hold_is_its_samples_error(table, values, kind, cause):
    source = table({"x": values}, fields={"x": kind})
    assert source[0]
    for read in (lambda: source[1], fio.Loader(source, 2, threads=0).peek):
        with pytest.raises(fio.DataError, match=f"sample 1 .*'x'.*{cause}"):
            read()


def test_files_are_known_by_their_bytes(table):
    np.save(array := io.BytesIO(), np.arange(3, dtype=np.int8))
    files = {"a": JPEG, "mask": PNG, "c": WAV, "d": array.getvalue(), "e": b"other"}
    sound = F.Audio(sample_rate=8000, channels=2)
    kinds = [F.Image(exif=False), F.Mask(), sound, F.Array("int8", (None,)), F.Bytes()]
    for wrap in (cell, bytes):
        source = table({name: [wrap(data)] for name, data in files.items()}, exif=False)
        assert source.fields == dict(zip(files, kinds, strict=True))
        assert np.array_equal(source[0]["a"], pillow_rgb(JPEG))
        assert source[0]["d"].tolist() == [0, 1, 2]


def test_features_say_how_files_are_decoded(table):
    features = {
        "grey": {"_type": "Image", "mode": "L"},
        "old": {"_type": "Audio", "sampling_rate": 16000, "mono": True},
        "new": {"_type": "Audio", "sampling_rate": None},
        "film": {"_type": "Video"},
    }
    files = dict(zip(features, (JPEG, WAV, WAV, JPEG), strict=True))
    sample = table({name: [cell(data)] for name, data in files.items()}, features)[0]
    assert [sample[name].shape for name in ("grey", "old", "new")] == [(8, 8, 1), (800,), (400, 2)]
    assert sample["film"] == JPEG


def test_a_mask_that_is_stored_as_an_image_is_doubted(table):
    features = dict.fromkeys(("image", "annotation"), {"_type": "Image"})
    with pytest.warns(UserWarning, match="'annotation' seems to hold class numbers"):
        table({"image": [cell(JPEG)], "annotation": [cell(PNG)]}, features)


OBJECT = {"bbox": {"_type": "Sequence", "feature": {"_type": "Value"}}, "kind": labels("a", "b")}
OBJECTS = [[{"bbox": [1.0, 2.0, 3.0, 4.0], "kind": 1}] * count for count in (2, 0, 1)]
BY_KEY = [{key: [each[key] for each in row] for key in OBJECT} for row in OBJECTS]


@pytest.mark.parametrize(
    ("values", "feature"),
    [
        (OBJECTS, [OBJECT]),
        (OBJECTS, {"_type": "List", "feature": OBJECT}),
        (OBJECTS, {"_type": "LargeList", "feature": OBJECT}),
        (BY_KEY, {"_type": "Sequence", "feature": OBJECT}),
        (BY_KEY, {key: {"_type": "List", "feature": each} for key, each in OBJECT.items()}),
    ],
)
def test_objects_are_json_or_give_boxes_and_labels(table, values, feature):
    assert column(table({"x": values}, {"x": feature})) == values
    source = table(
        {"before": [cell(b"")] * 3, "x": values},
        {"x": feature},
        fields={"boxes": F.Boxes, "labels": F.Int(per="boxes")},
        rename={"boxes": "x.bbox", "labels": "x.kind"},
    )
    assert source.classes == ["a", "b"]
    assert column(source, "boxes") == [row["bbox"] for row in BY_KEY]
    assert column(source, "labels") == [[1, 1], [], [1]]
    assert snapshot(fio.Loader(source, 3).peek()["boxes"][1]) == ("float32", (0, 4), b"")


def test_files_inside_other_types_are_reached_or_reported(table):
    columns = {"pair": [{"left": cell(JPEG), "n": 5}] * 2, "images": [[cell(PNG), cell(JPEG)], []]}
    with pytest.warns(UserWarning, match="'images' is left out.*'images.0'"):
        assert table(columns).fields == {"pair.left": F.Image(), "pair.n": F.Int()}
    source = table(columns, rename={"second": "images.1"})
    assert list(source.fields) == ["pair.left", "pair.n", "second"]
    assert np.array_equal(source[0]["second"], source[0]["pair.left"])
    with pytest.raises(fio.DataError, match="sample 1 .*'second'"):
        source[1]


def test_classes_follow_the_label(table):
    columns = {"fine": [2, 0, -1], "coarse": [1, 0, -1]}
    features = {"fine": labels("a", "b", "c"), "coarse": labels("x", "y")}
    assert table(columns, features).classes == ["a", "b", "c"]
    assert table(columns, features, rename={"label": "coarse"}).classes == ["x", "y"]
    reordered = table(columns, features, classes=["c", "a"])
    assert (reordered.classes, column(reordered, "fine")) == (["c", "a"], [0, 1, -1])
    assert column(table({"label": ["y", "x"]}, classes=["x", "y"]), "label") == [1, 0]
    with pytest.raises(fio.DataError, match="sample 0 .*'c' is not among `classes`"):
        table(columns, features, classes=["a", "b"])[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"fields": {"z": F.Int}}, r"no column 'z'; it has \['x', 's', 's.k'\]"),
        ({"fields": {"s": F.Int}}, "declared as Int, but its column holds struct"),
        ({"rename": {"x": "s"}}, "has a column of that name"),
        ({"rename": {"y": "x"}, "fields": {"x": F.Int}}, "`fields` does not have"),
        ({"classes": ["a"]}, "rename={'label'"),
    ],
)
def test_an_option_that_does_not_suit_the_columns_is_refused(table, options, cause):
    with pytest.raises(fio.UsageError, match=cause):
        table({"x": [1], "s": [{"k": 1}]}, **options)


@pytest.mark.parametrize(
    "feature", [{"_type": "Array2D", "shape": ["a"]}, {"_type": "Audio", "sampling_rate": -1}]
)
def test_metadata_that_makes_no_sense_is_a_data_error(table, feature):
    with pytest.raises(fio.DataError, match="0.parquet.*metadata is not valid"):
        table({"x": [cell(WAV) if "sampling_rate" in feature else [1]]}, {"x": feature})


def test_a_transposed_tensor_keeps_its_axes(table):
    tensors = np.arange(48).reshape(2, 2, 3, 4).transpose(0, 2, 3, 1)
    type = pa.fixed_shape_tensor(pa.int64(), [2, 3, 4], permutation=[1, 2, 0])
    stored = pa.FixedSizeListArray.from_arrays(np.arange(48), 24)
    source = table({"x": pa.ExtensionArray.from_storage(type, stored)})
    assert source.fields["x"] == F.Array("int64", (3, 4, 2))
    assert column(source) == tensors.tolist()


def test_views_of_bytes_are_read(table):
    pytest.importorskip("pyarrow", "21")  # An older one cannot write them.
    files = pa.array([None, JPEG], pa.binary_view())
    lists = pa.array([[b"a", b"b"], [b"c", b"d", b"e"]], pa.list_(pa.binary_view()))
    source = table({"photo": files, "lists": lists}, rename={"x": "lists.1"})
    assert source.fields == {"photo": F.Image(), "x": F.Bytes()}
    assert source[1]["x"] == b"d"
