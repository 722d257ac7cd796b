"""Classes are matched by name, and what cannot be matched is never passed over in silence."""

import json
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyfastio as fio

F = fio.fields
PER_BOX = {"boxes": F.Boxes(), "labels": F.Int(per="boxes")}

pytestmark = pytest.mark.filterwarnings("error")


def member(classes, samples=None, fields=None):
    samples = samples or [{"label": label} for label in range(len(classes))]
    source = fio.open(samples, fields=fields)
    source.classes = classes
    return source


def names_of(source):
    return [source.classes[label] for label in source.column("label")]


@given(
    st.lists(st.lists(st.sampled_from("abcdef"), min_size=1, unique=True), min_size=2, max_size=5)
)
def test_every_sample_keeps_its_class_however_members_nest(lists):
    members, expected = list(map(member, lists)), sum(lists, [])
    backward = fio.Subset(fio.Concat(members[:0:-1]), range(len(expected) - len(lists[0])))
    for whole, names in [
        (fio.Concat(members), expected),
        (fio.Concat([members[0], fio.Concat(members[1:])]), expected),
        (fio.Concat([backward, *members]), sum(lists[:0:-1], []) + expected),
    ]:
        assert whole.classes == list(dict.fromkeys(names))
        assert names_of(whole) == names
        assert [whole.classes[whole[index]["label"]] for index in range(len(whole))] == names


def test_accents_match_however_they_are_written():
    both = fio.Concat([member(["x", "caf\u00e9"]), member(["cafe\u0301"])])
    assert both.column("label").tolist() == [0, 1, 1]


def test_the_labels_of_boxes_are_renumbered(tmp_path):
    def scene(*labels):
        return {"boxes": np.ones((len(labels), 4)), "labels": list(labels), "image_id": 1}

    kinds = {**PER_BOX, "image_id": F.Int()}
    first = member(["background", "cat", "dog"], [scene(2, 1)], kinds)
    second = member(["background", "", "owl", "cat"], [scene(3, 2, 3), scene(), scene(2)], kinds)
    both = fio.Concat([first, second])
    fio.pack(both, tmp_path / "a.fio")
    for source in (both, fio.open(tmp_path / "a.fio")):
        assert source.classes == ["background", "cat", "dog", "owl"]
        assert [each.tolist() for each in source.column("labels")] == [[2, 1], [1, 3, 1], [], [3]]
        assert [source[n]["labels"].tolist() for n in (1, 2)] == [[1, 3, 1], []]
        assert source.column("image_id").tolist() == [1] * 4


def test_a_negative_label_stays_and_one_without_a_class_is_a_bad_sample():
    odd = member(["b", "", "a"], [{"label": label} for label in (-1, 0, 1, 3)])
    both = fio.Concat([member(["a"]), odd])
    assert [both[index]["label"] for index in range(3)] == [0, -1, 1]
    for index, label in ((3, 1), (4, 3)):
        with pytest.raises(fio.DataError, match=f"sample {index} of.*'label'.*{label} has no name"):
            fio.Loader(both, 3, indices=[0, index, 2]).peek()


def test_a_name_twice_matters_only_if_lists_differ():
    cranes = ["crane", "duck", "crane"]
    same = fio.Concat([member(cranes), member([*cranes, "emu"])])
    assert same.column("label").tolist() == [0, 1, 2, 0, 1, 2, 3]
    assert fio.Concat([member(cranes), member(["duck"])]).column("label")[-1] == 1
    for lists in ([cranes, ["duck", "crane"]], [["duck"], cranes]):
        with pytest.raises(fio.UsageError, match="'crane' twice"):
            fio.Concat(map(member, lists))


def test_a_member_without_classes_is_never_matched_on_a_guess():
    bare = member(None, [{"label": 5}])
    with pytest.warns(UserWarning, match="has classes and .* has none.*`classes` attribute"):
        both = fio.Concat([member(["a", "b"]), bare])
    assert (both.classes, both.column("label").tolist()) == (None, [0, 1, 5])
    with pytest.raises(fio.UsageError, match="has none, so their labels cannot be matched"):
        fio.Concat([member(["a", "b"]), member(["b"]), bare])
    bare.classes = list("uvwxyb")
    assert names_of(fio.Concat([member(["a", "b"]), bare])) == ["a", "b", "b"]


def test_classes_need_no_matching_without_labels():
    text = [{"caption": "x"}]
    both = fio.Concat([member(["a"], text), member(None, text), member(["b", "a"], text)])
    assert both.column("caption").tolist() == ["x"] * 3


@pytest.mark.parametrize("sample", [{"species": 0}, {"labels": [0, 1]}, {"label": 0, "labels": 0}])
def test_labels_that_cannot_be_found_are_refused_unless_the_classes_agree(sample):
    with pytest.raises(fio.UsageError, match="not known which of .* to renumber.*`classes`"):
        fio.Concat([member(["a", "b"], [sample]), member(["b", "a"], [sample])])
    assert len(fio.Concat([member(["a", "b"], [sample]), member(["a"], [sample])])) == 2


@pytest.mark.parametrize(("name", "kind"), [("mask", F.Mask()), ("category_id", F.Int())])
def test_other_fields_that_may_hold_classes_get_a_warning(name, kind):
    sample = {"label": 0, name: np.zeros((2, 2), np.uint8) if name == "mask" else 0}
    members = [member([each], [sample], {"label": F.Int, name: kind}) for each in "ab"]
    with pytest.warns(UserWarning, match=f"'label' is renumbered, but not \\['{name}'\\]"):
        assert fio.Concat(members).column("label").tolist() == [0, 1]


def test_parquet_says_which_column_its_classes_are_for(tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pq = pytest.importorskip("pyarrow.parquet", exc_type=ImportError)
    import pyarrow as pa

    for name in ("ab", "bc"):
        features = {"species": {"_type": "ClassLabel", "names": list(name)}}
        metadata = {"huggingface": json.dumps({"info": {"features": features}})}
        table = pa.table({"year": [0, 1], "species": [0, 1]}, metadata=metadata)
        pq.write_table(table, tmp_path / f"{name}.parquet")
    both = fio.Concat([tmp_path / "ab.parquet", tmp_path / "bc.parquet"])
    assert both.column("species").tolist() == [0, 1, 1, 2]
    assert both.column("year").tolist() == [0, 1, 0, 1]


def table(path, **columns):
    """A Parquet file of the numbers 0 and 1, with these `ClassLabel` names or with none."""
    pa, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    features = {n: {"_type": "ClassLabel", "names": list(c)} for n, c in columns.items() if c}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    parquet.write_table(pa.table({name: [0, 1] for name in columns}, metadata=metadata), path)
    return path


def packed(source, path, **options):
    fio.pack(source, path, **options)
    return path


@pytest.mark.parametrize("options", [{}, {"shard_size": 1}], ids=str)
def test_a_pack_knows_which_field_its_classes_are_of(options, tmp_path):
    tables = [table(tmp_path / f"{c}.parquet", species=c, label=None) for c in ("ab", "ba")]
    packs = [packed(each, each.with_suffix(".fio"), **options) for each in tables]
    with pytest.warns(UserWarning, match="'species' is renumbered"):
        both = fio.Concat(packs)
    assert both.column("species").tolist() == [0, 1, 1, 0]
    assert both.column("label").tolist() == [0, 1, 0, 1]
    unsaid = member(["b", "a"], [{"species": 0, "label": 1}])
    with pytest.raises(fio.UsageError, match="not known which"):
        fio.Concat([packs[0], unsaid])


def test_a_pack_says_nothing_of_a_label_with_the_usual_name(tmp_path):
    pack = packed(table(tmp_path / "a.parquet", label="ab"), tmp_path / "a.fio")
    assert b'"label":' not in pack.read_bytes() and b"other_classes" not in pack.read_bytes()


def test_the_names_of_a_second_label_must_agree(tmp_path):
    one, other, longer = (
        table(tmp_path / f"{names}.parquet", label="xy", genre=names)
        for names in ("ab", "ba", "abc")
    )
    assert fio.Concat([one, longer]).column("genre").tolist() == [0, 1, 0, 1]
    folder = packed(one, tmp_path / "set", shard_size=1)
    for first in (one, folder, fio.Subset(fio.Concat([one, longer]), [0])):
        with pytest.raises(fio.UsageError, match="classes of 'genre' are"):
            fio.Concat([first, other])
    with pytest.raises(fio.UsageError, match="classes of 'genre' differ"):
        fio.pack(other, folder, shard_size=1, append=True)
    members = [fio.open(one), fio.open(other)]
    for each in members:
        each.classes = None
    assert fio.Concat(members).column("genre").tolist() == [0, 1, 0, 1]
