"""Writer: every kind reads back as it was written, and what cannot is refused."""

import collections
import enum
import gc
import threading

import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import pyfastio as fio
from packs import comparable, ramp, read_all, wav, write
from photos import encode, photo, pillow_rgb
from pyfastio import fields as F
from spec_reader import SpecFile

DTYPES = ["bool", "int8", "uint16", "int64", "uint64", "float16", "float32", "float64", "complex64"]
TEXT = st.text(st.characters(exclude_categories=()), max_size=8)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3)
    ),
    max_leaves=5,
)


def arrays(dtype, shape, smallest=0):
    axes = (st.integers(smallest, 4) if n is None else st.just(n) for n in shape)
    return npst.arrays(dtype, st.tuples(*axes))


@st.composite
def array_kinds(draw):
    dtype = draw(st.sampled_from(DTYPES))
    shape = tuple(draw(st.lists(st.none() | st.integers(0, 3), min_size=1, max_size=3)))
    return F.Array(dtype, shape), arrays(dtype, shape)


KINDS = {
    "Image": st.builds(
        lambda c, t: (F.Image(channels=c, dtype=t), arrays(t, (None, None, c), smallest=1)),
        st.sampled_from([1, 3, 4]),
        st.sampled_from(["uint8", "uint16", "float32"]),
    ),
    "Mask": st.sampled_from(DTYPES[:4]).map(lambda t: (F.Mask(dtype=t), arrays(t, (None, None)))),
    "Boxes": st.just((F.Boxes(), arrays("float32", (None, 4)))),
    "Keypoints": st.sampled_from([(None, 2), (None, 2, 3)]).map(
        lambda shape: (F.Keypoints(shape=shape), arrays("float32", shape))
    ),
    "Audio": st.sampled_from([(1, (None,)), (2, (None, 2))]).map(
        lambda pair: (F.Audio(channels=pair[0]), arrays("float32", pair[1]))
    ),
    "Array": array_kinds(),
    "Int": st.just((F.Int(), st.integers(-(2**63), 2**63 - 1))),
    "Float": st.just((F.Float(), st.floats())),
    "Text": st.just((F.Text(), TEXT)),
    "Bytes": st.just((F.Bytes(), st.binary(max_size=40))),
    "Json": st.just((F.Json(), JSON)),
}


def test_every_kind_has_a_strategy():
    assert sorted(KINDS) == sorted(set(F.__all__) - {"Field"})


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=15)
@given(data=st.data())
def test_values_round_trip(tmp_path_factory, kind, data):
    field, values = data.draw(KINDS[kind])
    name = data.draw(TEXT.map(lambda text: f"x/{text}".encode(errors="replace").decode()))
    samples = [{name: value} for value in data.draw(st.lists(values, min_size=1, max_size=4))]
    path = write(tmp_path_factory.mktemp("trip") / "a.fio", {name: field}, samples)
    expected = [comparable(sample) for sample in samples]
    assert read_all(path) == expected
    assert [comparable(sample) for sample in SpecFile(path).samples] == expected
    ragged = [name] if kind in ("Image", "Mask", "Array") else []
    with fio.Loader(path, 4, ragged=ragged, threads=data.draw(st.sampled_from([0, 2]))) as loader:
        column = loader.peek()[name]
    rows = column.tolist() if kind in ("Int", "Float") else [column[i] for i in range(len(column))]
    assert [comparable({name: row}) for row in rows] == expected


class Colour(str, enum.Enum):  # noqa: UP042
    RED = "red"


@pytest.mark.parametrize(
    ("field", "given_value", "stored"),
    [
        (F.Array(), np.asfortranarray(ramp((2, 3), "int8")), ramp((2, 3), "int8")),
        (F.Array(), ramp((6,), ">i4")[::2], ramp((6,), "int32")[::2]),
        (F.Array("float32"), [1, 0.1], np.array([1, 0.1], "float32")),
        (F.Array("int8", ()), 3, 3),
        (F.Boxes(), [], np.zeros((0, 4), "float32")),
        (F.Int(), np.uint8(7), 7),
        (F.Int(), 2.0, 2),
        (F.Text(), Colour.RED, "red"),
        (F.Bytes(), bytearray(b"ab"), b"ab"),
        (F.Json(), {"a": np.arange(2)}, {"a": [0, 1]}),
        (F.Image(), ramp((2, 2), "uint8"), ramp((2, 2, 1), "uint8").repeat(3, axis=2)),
        (F.Image(channels=np.int64(1)), ramp((2, 2), "uint8"), ramp((2, 2, 1), "uint8")),
        (F.Image(), PIL.Image.fromarray(photo(3, 4)), photo(3, 4)),
        (F.Audio(), wav(np.array([0, 16384])), np.array([0, 0.5], "float32")),
    ],
    ids=lambda value: type(value).__name__,
)
def test_other_spellings_of_a_value(tmp_path, field, given_value, stored):
    path = write(tmp_path / "a.fio", {"x": field}, [{"x": given_value}])
    assert read_all(path) == [comparable({"x": stored})]


def test_a_path_stands_for_its_file(tmp_path):
    (tmp_path / "a.jpg").write_bytes(encode(photo(9, 9)))
    write(tmp_path / "a.fio", {"x": F.Image}, [(tmp_path / "a.jpg",), (str(tmp_path / "a.jpg"),)])
    assert read_all(tmp_path / "a.fio") == [comparable({"x": pillow_rgb(tmp_path / "a.jpg")})] * 2


def test_a_named_tuple_goes_by_its_names(tmp_path):
    pair = collections.namedtuple("Pair", "b a")(b=1, a=2)
    assert read_all(write(tmp_path / "a.fio", {"a": F.Int, "b": F.Int}, [pair])) == [
        {"a": 2, "b": 1}
    ]


PIXELS = photo(16, 16)


@pytest.mark.parametrize(
    ("field", "good", "bad", "cause"),
    [
        (F.Int(), 1, 1.5, "does not fit"),
        (F.Int(), 1, 2**63, "does not fit"),
        (F.Int(), 1, 2**70, "64 bits"),
        (F.Int(), 1, "1", "expected numbers"),
        (F.Int(), 1, [1], "shape"),
        (F.Float(), 1.0, None, "expected numbers"),
        (F.Float(), 1.0, 1j, "do not fit"),
        (F.Array("uint8"), [1], [256], "does not fit"),
        (F.Array("float16"), [1], [1e9], "does not fit"),
        (F.Array("int8", (2,)), [1, 2], [1], "shape"),
        (F.Array(), [1], [[1], [1, 2]], "not an array"),
        (F.Boxes(), [], [[1, 2, 3]], "shape"),
        (F.Text(), "", b"a", "expected Text"),
        (F.Bytes(), b"", "a", "expected Bytes"),
        (F.Json(), 1, {1, 2}, "JSON"),
        (F.Image(), PIXELS, PIXELS / 255, "float64"),
        (F.Image(), PIXELS, PIXELS[:0], "empty"),
        (F.Image(), PIXELS, PIXELS.transpose(2, 0, 1), "shape"),
        (F.Image(), PIXELS, encode(PIXELS)[:-40], "short|trunc|end"),
        (F.Image(), PIXELS, b"<html>", "a web page"),
        (F.Image(), PIXELS, "missing.jpg", "cannot read missing.jpg"),
        (F.Image(), PIXELS, "a\0b", "not a path"),
        (F.Mask(), PIXELS[..., 0], encode(PIXELS, "PNG"), "one band"),
        (F.Audio(sample_rate=8000), [0.0], wav(np.zeros(4), 44100), "44100"),
        (F.Audio(), [0.0], np.array([30000], "int16"), "scale it"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_refused_sample_is_named_and_leaves_no_trace(tmp_path, field, good, bad, cause):
    fields = {"first": F.Text(), "x": field}
    with fio.Writer(tmp_path / "a.fio", fields) as writer:
        writer.add(("a", good))
        with pytest.raises(fio.DataError, match=rf"sample 1 for .*a\.fio, field 'x': .*({cause})"):
            writer.add(("refused", bad))
        writer.add(("b", good))
    clean = write(tmp_path / "b.fio", fields, [("a", good), ("b", good)])
    assert (tmp_path / "a.fio").read_bytes() == clean.read_bytes()


@pytest.mark.parametrize(
    ("sample", "cause"),
    [
        ({"boxes": []}, "'labels' is missing"),
        ({"boxes": [], "labels": [], "more": 1}, "'more' is not among"),
        (([],), "1 values for the 2 fields"),
        (([[0, 0, 1, 1]], [1, 2]), "for the 1 boxes"),
    ],
)
def test_a_sample_must_match_the_fields(tmp_path, sample, cause):
    with pytest.raises(fio.DataError, match=cause):
        write(tmp_path / "a.fio", {"boxes": F.Boxes(), "labels": F.Int(per="boxes")}, [sample])
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "fields",
    [{}, ["x"], {"": F.Int}, {1: F.Int}, {"__index__": F.Int}, {"x": int}, {"x": F.Int(per="y")}],
)
def test_bad_declarations_are_refused(tmp_path, fields):
    with pytest.raises(fio.FastioError, match="field"):
        fio.Writer(tmp_path / "a.fio", fields)
    assert list(tmp_path.iterdir()) == []


def test_the_file_appears_on_closing_and_not_before(tmp_path):
    writer = fio.Writer(tmp_path / "new" / "a.fio", {"x": F.Array()})
    reused = np.zeros(2, "int8")
    for value in (1, 2):
        reused[:] = value
        writer.add({"x": reused})
    assert not (tmp_path / "new" / "a.fio").exists()
    writer.close()
    writer.close()
    assert [sample["x"][2] for sample in read_all(tmp_path / "new" / "a.fio")] == [b"\1\1", b"\2\2"]
    with pytest.raises(fio.FastioError, match="closed"):
        writer.add({"x": reused})


def test_an_empty_or_abandoned_writer_leaves_nothing(tmp_path):
    with pytest.raises(fio.DataError, match="no sample"):
        write(tmp_path / "a.fio", {"x": F.Int}, [])
    fio.Writer(tmp_path / "a.fio", {"x": F.Int}).add((1,))
    gc.collect()
    assert list(tmp_path.iterdir()) == []


def test_a_file_that_appears_meanwhile_is_kept(tmp_path):
    with pytest.raises(FileExistsError), fio.Writer(tmp_path / "a.fio", {"x": F.Int}) as writer:
        writer.add((1,))
        (tmp_path / "a.fio").write_bytes(b"theirs")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"theirs"]


def test_threads_can_share_a_writer(tmp_path):
    def add(start):
        for number in range(start, start + 50):
            writer.add((number, str(number)))

    with fio.Writer(tmp_path / "a.fio", {"n": F.Int, "text": F.Text}) as writer:
        threads = [threading.Thread(target=add, args=(start,)) for start in range(0, 200, 50)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    pairs = sorted((sample["n"], sample["text"]) for sample in read_all(tmp_path / "a.fio"))
    assert pairs == [(number, str(number)) for number in range(200)]
