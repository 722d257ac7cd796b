"""`fio.Manifest`: files as people save them give a clean file's samples, or a line and a cause."""

import json
import os
import random
import unicodedata
import warnings

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from loading import snapshot
from packs import fastio, put, ramp, tree, wav
from photos import encode, pillow_rgb
from pyfastio import fields as F
from tars import jpeg

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
FILES = {"img/a.jpg": jpeg(0), "img/b c.jpg": jpeg(1), "img/sub/é.JPG": jpeg(2)}
HEADER = ["file_path", "label", "name", "weight"]
ROWS = [
    ["img/a.jpg", 0, "007", 0.5],
    ["img/b c.jpg", 12, 'dög, "big"', 1234.25],
    ["img/sub/é.JPG", 3, "NA", -2.0],
]
CLEAN = '''file_path,label,name,weight
img/a.jpg,0,007,0.5
img/b c.jpg,12,"dög, ""big""",1234.25
img/sub/é.JPG,3,NA,-2.0
'''
SEMICOLONS = '''file_path;label;name;weight
img/a.jpg;0;007;0,5
img/b c.jpg;12;"dög, ""big""";1.234,25
img/sub/é.JPG;3;NA;-2,0
'''
TABS = "".join("\t".join(map(str, row)) + "\n" for row in [HEADER, *ROWS])
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
EXPECTED = snapshot([r | {"file_path": pillow_rgb(FILES[r["file_path"]])} for r in RECORDS])


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return put(tmp_path_factory.mktemp("data"), FILES)


@pytest.fixture
def manifest(root, tmp_path):
    def opened(text, **options):
        (tmp_path / "m.txt").write_bytes(text.encode() if isinstance(text, str) else text)
        return fio.Manifest(tmp_path / "m.txt", **{"root": root} | options)

    return opened


def column(source, name):
    return [sample[name] for sample in source]


def each_line(text, change):
    return "".join(change(number, line) + "\n" for number, line in enumerate(text.splitlines()))


def table(name, values, delimiter=","):
    rows = [("path", name), *(("img/a.jpg", value) for value in values)]
    return "".join(delimiter.join(row) + "\n" for row in rows)


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "tabs": TABS,
    "bars": TABS.replace("\t", "|"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": TABS.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a BOM": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "CR": CLEAN.replace("\n", "\r"),
    "CR CR LF": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n \n,,,\n"),
    "header spelling": CLEAN.replace("file_path,label", " File Path , LABEL"),
    "quoted": each_line(
        TABS, lambda _, line: '"' + line.replace('"', '""').replace("\t", '" , "') + '"'
    ),
    "quoted decimal commas": CLEAN.replace("0.5", '"0,5"')
    .replace("1234.25", '"1 234,25"')
    .replace("-2.0", "\u22122"),
    "thousands": CLEAN.replace("1234.25", '"1,234.25"'),
    "labels from pandas": CLEAN.replace(",12,", ",12.0,").replace(",3,", ",3.000e+00,"),
    "full-width digits": CLEAN.replace(",12,", ",\uff11\uff12,"),
    "row numbers": each_line(CLEAN, lambda number, line: f"{number or ''},{line}"),
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "backslashes": CLEAN.replace("img/", ".\\img\\").replace("sub/", "sub\\"),
    "decomposed path": CLEAN.replace("é", unicodedata.normalize("NFD", "é")),
    "fenced": f"```csv\n{CLEAN}```\n",
    "JSON Lines": JSON_LINES,
    "JSON with gaps": ("// notes\n" + JSON_LINES.replace("\n", "\r\n\r\n")).encode("utf-16"),
    "JSON array": json.dumps(RECORDS, indent=2),
    "JSON key spelling": JSON_LINES.replace('"label"', '"Label"', 1),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_samples(manifest, form):
    source = manifest(SAVED[form])
    assert list(source.fields.values()) == [F.Image(), F.Int(), F.Text(), F.Float()]
    assert snapshot(list(source)) == EXPECTED


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (CLEAN.encode("cp1252"), "Windows-1252, since on line 3"),
        (CLEAN + "Total,15,,1232.75\n", "line 5: passed over a total"),
        (CLEAN + "Exported on Monday\n", "line 5: passed over a total or a note"),
        (CLEAN.replace("weight\n", "weight\n,-,,kg\n"), "line 2: passed over a row of units"),
        (JSON_LINES.replace("-2.0", '-2.0, "remark": 1'), "line 3: passed over 'remark'"),
        ("Photos, taken in May\n\n" + CLEAN, "line 1: passed over 1 row.* as a title"),
        ("Photos;;;\nExported;2024-05-01;;\n;;;\n" + SEMICOLONS, "2 row.* as a title"),
        ("# by hand\n# " + CLEAN + "# img/old.jpg,1,x,2\n", "2 row.* as comments"),
        (CLEAN.replace("img/sub", "\ufefffile_path,label,name,weight\nimg/sub"), "its repeats"),
    ],
    ids=range(9),
)
def test_what_is_guessed_or_left_out_is_said(manifest, text, warning):
    with pytest.warns(UserWarning, match=warning):
        assert snapshot(list(manifest(text))) == EXPECTED


@pytest.mark.parametrize("line", ["{} {}", "{}   {} ", '"{}" {}', "{}\t{}", "{},{}", "{1} {0!r}"])
@pytest.mark.parametrize("title", ["", "My list\n"])
def test_a_list_with_no_header(manifest, line, title):
    text = "".join(line.format(*row[:2]).replace("'", '"') + "\n" for row in ROWS)
    source = manifest("# " * bool(title) + title + text, comments=bool(title) or None)
    assert source.fields == {"image": F.Image(), "label": F.Int()}
    assert column(source, "label") == [0, 12, 3]
    assert np.array_equal(column(source, "image"), list(map(pillow_rgb, FILES.values())))


def test_other_plain_lists(manifest):
    assert manifest("\n".join(FILES)).fields == {"image": F.Image()}
    assert column(manifest("path label\nimg/b c.jpg 4\n"), "label") == [4]
    assert column(manifest("img/a.jpg;1,5\nimg/a.jpg;2\n"), "label") == [1.5, 2]
    source = manifest("img/a.jpg tabby cat\nimg/b c.jpg dog\nimg/a.jpg sea  lion\n")
    assert column(source, "label") == ["tabby cat", "dog", "sea  lion"]
    assert column(manifest("img/a.jpg 1 2\nimg/a.jpg 3 4\n"), "field2") == [2, 4]
    assert manifest("path label name\nimg/a.jpg cat tom\n")[0]["name"] == "tom"
    named = manifest("img/a.jpg 007\n", fields={"photo": F.Image, "digit": F.Int})
    assert (list(named.fields), named[0]["digit"]) == (["photo", "digit"], 7)
    assert len(manifest("gone.xyz,5\nimg/a.jpg,6\nimg/a.jpg,7\n")) == 3
    assert len(manifest("Bild,Tier\nkeins,Hund\nimg/a.jpg,Kuh\n")) == 2
    assert len(manifest("a,cat\nb,dog\n", header=False)) == 2


@pytest.mark.parametrize(
    "labels",
    [
        ["007", "012"],
        ["NA", "null"],
        ["True", "False"],
        ["2E5", "1E3"],
        ["9" * 20],
        ["nan", "1"],
        ["12 345"],
    ],
)
def test_labels_are_not_changed(manifest, labels):
    assert column(manifest(table("label", labels)), "label") == labels


def test_a_stray_value_among_numbers_is_pointed_out(manifest):
    with pytest.warns(UserWarning, match="line 4: column 'label' is kept as Text, since 'NA'"):
        assert column(manifest(table("label", ["1", "2", "NA"])), "label") == ["1", "2", "NA"]
    with pytest.warns(UserWarning, match="line 3: the labels 'cat' and 'Cat' look alike"):
        assert manifest(table("label", ["cat", "Cat"]), classes="sorted").classes == ["Cat", "cat"]
    with pytest.warns(UserWarning, match="line 3: 'a' is '3', so it mixes"):
        assert column(manifest('{"a": 1}\n{"a": 2}\n{"a": "3"}'), "a") == [1, 2, "3"]
    assert np.isnan(manifest(table("depth", ["1.5", "NaN"]))[1]["depth"])
    assert column(manifest(table("labels", ['"1,2"', "3"])), "labels") == ["1,2", "3"]


def test_quotes_in_a_tsv_may_be_only_text(manifest):
    sentences = ['"Go, he said.', "Plain.", 'And stop."']
    assert column(manifest(table("text", sentences, "\t")), "text") == sentences
    cells = ['"two\nlines"', '"a ""b"" , c"', "# 1", "x" * 200_000]
    texts = ["two\nlines", 'a "b" , c', "# 1", "x" * 200_000]
    assert column(manifest(table("text", cells)), "text") == texts


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (table("w", ["1", "0,5", "2"]), "line 3: it has 3 cell.*header has 2.*decimal comma"),
        (CLEAN.replace(",NA", ""), "line 4: it has 3 cell.*header has 4"),
        (table("t", ['"a', "b", "c"]), "line 2: a quote is not closed"),
        (table("t", ["a", '"b', "c", 'd"']), "line 3: a quote is not closed, and swallows"),
        (table("w", ["2", "1,234"], ";"), "line 3: '1,234' .* is 1234 .* 1.234 .*decimal="),
        (table("w", ["1.234"], ";"), "line 2: '1.234' .*decimal="),
        (table("w", ["1.5", "2,5"], ";"), "line 3: .*'2,5' here, but '1.5' on line 2"),
        (table("label", ["1.1", "1.10"]), "line 3: the labels '1.1' and '1.10'"),
        ("\npath,Label,label\n\nimg/a.jpg,1,2", "line 2: the header names 'label' twice"),
        (table("t", ["a", "猫の写真"]).encode("shift-jis"), "line 3: .*not UTF-8.*encoding="),
        (table("t", ["a", "\0"]), "line 3: it holds a NUL"),
        (CLEAN.replace("img/", ""), "line 2: column 'file_path' names 'a.jpg'.*root="),
        (JSON_LINES[:-9], "line 3: it is not JSON"),
        (JSON_LINES + "[1]", "line 4: expected an object"),
        (json.dumps(RECORDS)[:-1], "cut short"),
        ('{"a": 1}\n{"a": 1, "a": 2}', "line 2: the key 'a' appears twice"),
        ('{"a": ' + "[" * 100_000, "line 1: .*levels, over the limit"),
        ('{"images": [], "annotations": []}', "fio.Coco"),
        (b"PK\x03\x04", "workbook"),
        ("", "lists no samples"),
        ("path,label\n", "lists no samples"),
    ],
    ids=range(21),
)
def test_what_is_ambiguous_names_its_line_and_cause(manifest, text, cause):
    with pytest.raises(fio.DataError, match=f"m.txt.*{cause}"):
        manifest(text)


def test_options_settle_what_is_ambiguous(manifest):
    text = table("w", ["1,234"], ";")
    assert [manifest(text, decimal=mark)[0]["w"] for mark in ".,"] == [1234, 1.234]
    assert manifest("path;w;v\nimg/a.jpg;1,234;0,5")[0]["w"] == 1.234
    assert (
        manifest(table("t", ["猫の写真"]).encode("cp932"), encoding="cp932")[0]["t"] == "猫の写真"
    )
    assert manifest("path:2024\nimg/a.jpg:5", delimiter=":", header=True)[0]["2024"] == 5
    with pytest.raises(fio.DataError, match="line 3: 'cat' in column 'label' .*classes='sorted'"):
        manifest(table("label", ["1", "cat"]), fields={"label": F.Int})
    with pytest.raises(fio.DataError, match="no column 'size', only .*'weight'"):
        manifest(CLEAN, fields={"size": F.Int})


def test_classes_and_names(manifest):
    rename = {"image": "File-Path", "label": "name"}
    train = manifest(CLEAN, rename=rename, classes="sorted")
    assert list(train.fields) == ["image", "label", "weight"]
    assert (train.classes, column(train, "label")) == (["007", "NA", 'dög, "big"'], [0, 2, 1])
    assert column(manifest(table("label", ["NA"]), classes=train.classes), "label") == [1]
    with pytest.raises(fio.DataError, match="line 2: the label 'cow' is not in `classes`"):
        manifest(table("label", ["cow"]), classes=train.classes)


def test_every_kind_of_column(tmp_path):
    mask, sound, array = ramp((16, 24), "uint8"), ramp((40,), "int16"), ramp((2, 3), "float32")
    files = {"a.jpg": jpeg(0), "m.png": encode(mask, "PNG"), "s.wav": wav(sound), "raw": b"\xff"}
    np.save(put(tmp_path, files) / "x.npy", array)
    row = {"image": str(tmp_path / "a.jpg"), "mask": "m.png", "audio": "s.wav", "x": "x.npy"}
    row |= {"boxes": [[1, 2, 3, 4]], "labels": [7], "blob": "raw", "url": "https://a.test/a.jpg"}
    path = tmp_path / "m.jsonl"
    path.write_text(f"{json.dumps(row)}\n{json.dumps(row | {'labels': []})}", encoding="utf-8")
    expected = row | {"image": pillow_rgb(jpeg(0)), "mask": mask, "x": array}
    expected["audio"] = sound.astype("float32") / 32768
    assert snapshot(fio.open(path)[0]) == snapshot(expected)
    kinds = {"boxes": F.Boxes, "labels": F.Int(per="boxes"), "blob": F.Bytes, "audio": F.Audio}
    batches = iter(fio.Loader(fio.open(path, fields=kinds), 1))
    batch = next(batches)
    assert (batch["boxes"][0].tolist(), batch["blob"]) == ([[1, 2, 3, 4]], [b"\xff"])
    assert np.array_equal(batch["audio"][0], expected["audio"])
    with pytest.raises(fio.DataError, match="line 2, field 'labels'.*for the 1 boxes"):
        next(batches)


def test_a_bad_row_fails_alone_and_names_its_line(manifest, tmp_path):
    rows = ["a,b,n", "img/a.jpg,img/a.jpg,1", "", "img/a.jpg,gone.jpg,2", "img/a.jpg,img/a.jpg,"]
    with pytest.warns(UserWarning, match="line 5: 1 row.* no value for 'n'"):
        source = manifest("\n".join(rows))
    batches = iter(fio.Loader(source, 1))
    assert next(batches)["n"] == [1]
    with pytest.raises(fio.DataError, match="line 4, field 'b': gone.jpg: cannot open"):
        next(batches)
    with pytest.raises(fio.DataError, match="line 5, field 'n': it has no value"):
        next(batches)
    with pytest.warns(UserWarning, match="leaves out 2"):
        assert fio.pack(source, tmp_path / "a.fio", on_error="skip").samples == 1


def test_it_loads_as_a_folder_does(class_folder, tmp_path):
    paths = sorted(class_folder.glob("*/*.jpg"))
    rows = [f"{os.path.relpath(path, tmp_path)},{path.parent.name}\n" for path in paths]
    (tmp_path / "m.csv").write_text("image,label\n" + "".join(rows), encoding="utf-8")
    source = fio.Manifest(tmp_path / "m.csv", classes="sorted")
    options = {"pipeline": [T.RandomResizedCrop(16)], "shuffle": True}
    expected = snapshot(fio.Loader(class_folder, 7, **options))
    for more in ({"threads": 0}, {"cache": "memory"}, {"processes": 1}):
        with fio.Loader(source, 7, **options, **more) as loader:
            assert snapshot(loader) == expected


def test_resuming_follows_the_rows_and_not_their_spelling(manifest):
    loader = fio.Loader(manifest(CLEAN), 1, shuffle=True)
    next(batches := iter(loader))
    state, resumed = loader.state_dict(), fio.Loader(manifest(SEMICOLONS), 1, shuffle=True)
    resumed.load_state_dict(state)
    assert snapshot(resumed) == snapshot(list(batches))
    first, second = (manifest(table("label", ["1", label, "3", "4"])) for label in "25")
    with pytest.raises(ValueError, match="another dataset"):
        fio.Loader(second, 1).load_state_dict(fio.Loader(first, 1).state_dict())


def test_the_command(tmp_path):
    path = put(tmp_path, FILES | {"M.CSV": CLEAN.encode()}) / "M.CSV"
    assert "weight: Float()" in fastio("info", path).out
    assert "3 samples, all good" in fastio("verify", path).out
    assert fastio("preview", path, "-o", tmp_path / "sheet.png").status == 0
    assert fastio("pack", path, tmp_path / "a.fio").status == 0
    assert fastio("unpack", tmp_path / "a.fio", tmp_path / "out").status == 0
    assert list(map(tree(tmp_path / "out/file_path").get, ["0.jpg", "1.jpg", "2.jpg"])) == list(
        FILES.values()
    )
    assert snapshot(list(fio.open(tmp_path / "out" / "samples.jsonl"))) == EXPECTED
    (tmp_path / "img" / "a.jpg").unlink()
    assert "(img/a.jpg)" in fastio("verify", path).out


def test_unpack_stays_inside_its_destination(tmp_path):
    put(tmp_path, {"in/a.jpg": jpeg(0), "in/lists/m.txt": b"../a.jpg\n"})
    assert fastio("unpack", tmp_path / "in/lists/m.txt", tmp_path / "deep" / "out").status == 0
    assert [name for name in tree(tmp_path / "deep") if ".jpg" in name] == ["out/image/0.jpg"]


def test_mangled_files_load_or_are_refused(manifest):
    rng, outcomes = random.Random(0), set()
    for _ in range(200):
        text = list(rng.choice([CLEAN, SEMICOLONS, TABS, JSON_LINES, "img/a.jpg 1\n" * 3]))
        for _ in range(rng.randint(1, 6)):
            start = rng.randrange(len(text) + 1)
            text[start : start + rng.choice([0, 1, 20])] = rng.choice([*'",;\t\n #\\{[.e1é', ""])
        try:
            with warnings.catch_warnings(action="ignore"):
                outcomes.add(len(list(manifest("".join(text)))))
        except fio.DataError:
            outcomes.add("refused")
    assert {"refused", 3} <= outcomes


def test_a_list_that_starts_with_row_numbers_keeps_its_labels(manifest):
    mxnet = manifest("7\t1.000000\timg/a.jpg\n2\t0.000000\timg/a.jpg\n5\t1.000000\timg/a.jpg\n")
    assert (column(mxnet, "id"), column(mxnet, "label")) == ([7, 2, 5], [1, 0, 1])
    with pytest.warns(UserWarning, match="it counts the rows"):
        assert column(manifest("1 img/a.jpg\n2 img/a.jpg\n3 img/a.jpg\n"), "label") == [1, 2, 3]


def test_the_header_that_pandas_gives_unnamed_columns_is_no_sample(manifest):
    assert column(manifest("0,1\nimg/a.jpg,5\nimg/a.jpg,6\n"), "label") == [5, 6]
    indexed = ",0,1\n0,img/a.jpg,5\n1,img/a.jpg,6\n"
    assert column(manifest(indexed), "label") == [5, 6]
    with pytest.warns(UserWarning, match="line 4: passed over a total or a note"):
        assert column(manifest(indexed + "Exported on Monday\n"), "label") == [5, 6]
    with pytest.warns(UserWarning, match="line 4: 1 row.* no value"):
        assert len(manifest(indexed + "2,,\n")) == 3


def test_a_sample_is_not_lost_for_looking_like_a_comment(manifest):
    assert column(manifest("label,path\nx,img/a.jpg\n#,img/a.jpg\n"), "label") == ["x", "#"]
    assert column(manifest("text,label\nhello,1\n## Title,0\n"), "text") == ["hello", "## Title"]


def test_quotes_between_bars_may_be_only_text(manifest):
    source = manifest('img/a.jpg|"Well," he said\nimg/a.jpg|and went.\n')
    assert column(source, "label") == ['"Well," he said', "and went."]


def test_one_column_can_fill_two_fields(manifest):
    source = manifest("path,label\nimg/a.jpg,1\n", rename={"a": "path", "b": "path"})
    assert list(source.fields) == ["a", "b", "label"]


def test_an_object_from_files_to_labels_is_not_one_sample(manifest):
    with pytest.raises(fio.DataError, match="its keys are files"):
        manifest('{"img/a.jpg": 0, "img/b c.jpg": 1}')


@pytest.mark.parametrize(
    ("text", "options", "digest"),
    [
        (CLEAN, {}, "eaaac57d06e5dd66"),
        (JSON_LINES, {"rename": {"label": "name"}, "classes": "sorted"}, "28b4db64c01251b5"),
        ("path,n\n" + "./img/a.jpg,1\nimg\\sub\\e\u0301.JPG,2\n" * 40_000, {}, "1dcca7cfa07ac22d"),
    ],
    ids=range(3),
)
def test_a_state_knows_the_rows_by_the_digest_that_earlier_releases_saved(
    manifest, text, options, digest
):
    assert fio.Loader(manifest(text, **options), 1).state_dict()["dataset"]["rows"] == digest


def test_paths_may_be_absolute_in_some_rows_or_all(manifest, root):
    whole = [(root / name).as_posix() for name in FILES]
    for paths in (whole, [whole[0], "img/b c.jpg", whole[2]], ["./img/a.jpg", *whole[1:]]):
        source = manifest("\n".join(paths))
        assert np.array_equal(column(source, "image"), list(map(pillow_rgb, FILES.values())))


def test_a_long_list_with_spaces_is_read_as_its_first_rows_are(manifest):
    assert column(manifest("7 img/a.jpg\n" * 1100), "label") == [7] * 1100
    paths = manifest("img/a.jpg\n" * 1100 + "img/b c.jpg\n")
    assert np.array_equal(paths[1100]["image"], pillow_rgb(FILES["img/b c.jpg"]))


@pytest.mark.parametrize("rows", [511, 512, 1023, 1024])
def test_notes_at_the_end_are_found_after_any_number_of_rows(manifest, rows):
    with pytest.warns(UserWarning, match="passed over a total or a note") as given:
        source = manifest(table("n", ["1"] * rows) + "Total,9\nExported on Monday\n")
    assert (len(source), len(given)) == (rows, 2)
