"""Every row of a table is a sample unless a warning counts it, and cells arrive as written."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyfastio as fio
from packs import put
from pyfastio import fields as F
from pyfastio._sources.manifest import parsing
from tars import jpeg

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
AWKWARD = st.text(' \t\r\n",;|#\ufeff\u2028\xa0xy', max_size=8)


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    files = {name: jpeg(0) for name in ("a.jpg", "b.jpg", "# 1.jpg", "#2.jpg")}
    root = put(tmp_path_factory.mktemp("rows"), files)

    def manifest(text, name="m.csv", **options):
        return fio.Manifest(put(root, {name: text.encode()}) / name, **options)

    return manifest


def column(source, name):
    return [sample[name] for sample in source]


def rows(source):
    return [tuple(sample.values()) for sample in source]


@pytest.mark.parametrize("filler", [0, 600])
def test_a_line_that_starts_with_a_hash_is_a_sample_where_it_fits(opened, filler):
    texts = ["a few words", "and so on again"] * filler + [
        "#blessed",
        "## A title",
        "# of items",
        "#",
        "the end",
        "bye",
    ]
    assert column(opened("\n".join(["text", *texts])), "text") == texts
    assert column(opened("\n".join(texts), "m.txt"), "label") == texts
    assert column(opened("text,n\n" + "".join(f"{text},1\n" for text in texts)), "text") == texts
    assert column(opened("".join(f"{text}\t1\n" for text in texts), "m.tsv"), "label") == texts


@pytest.mark.parametrize("line", ["{}", "{},1", "{} 1", "{}\t1"])
def test_a_file_whose_name_starts_with_a_hash_is_a_sample(opened, line):
    names = ["# 1.jpg", "a.jpg", "#2.jpg", "# 1.jpg"]
    source = opened("".join(line.format(name) + "\n" for name in names), "m.txt")
    assert [source._name(index) for index in range(len(source))] == names


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("path,n\na.jpg,1\n# gone.jpg,2\nb.jpg,3\n# a note\n", 3),
        ("# a note\na.jpg 1\n# a.jpg 2\nb.jpg 3\n", 1),
        ("n,text\n1,a\n# a note, short\n# 2,b\n3,c\n", 3),
        ("# made today\n# by me\npath,n\na.jpg,1\nb.jpg,3\n", 1),
    ],
)
def test_comments_are_counted_unless_they_are_declared(opened, text, line):
    with pytest.warns(UserWarning, match=rf"line {line}: passed over 2 row\(s\).*comments=True"):
        assert len(opened(text)) == 2
    assert len(opened(text, comments=True)) == 2


def test_the_option_decides_either_way(opened):
    assert column(opened("text\na b\n# c\n#d\ntext\n", comments=True), "text") == ["a b"]
    assert column(opened("path,n\n#b.jpg,2\na.jpg,1\n#to do, later\n", comments=True), "n") == [1]
    assert len(opened("path,n\na.jpg,1\n# gone.jpg,2\n", comments=False)) == 2
    assert rows(opened("q,a\nx,y\nq,a\n", comments=False)) == [("x", "y"), ("q", "a")]


def test_rows_that_equal_the_header(opened, monkeypatch):
    monkeypatch.setattr(parsing, "_SIDECAR_FROM_BYTES", 0)
    for _ in range(2):
        with pytest.warns(UserWarning, match=r"line 3: passed over 3 row\(s\) that equal the head"):
            assert len(opened("\ufeffpath,n\na.jpg,1\n" * 4)) == 4
    assert column(opened("word\nthe\nword\nis\n"), "word") == ["the", "word", "is"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.txt", "cat\ndog\nimage\nbird\n"),
        ("m.txt", "2008_000008\n2008_000015\n"),
        ("m.txt", 'It was late\n"Go, he said.\nAnd then we all went home"\n'),
        ("m.txt", "The cat sat.\nA dog ran.\n"),
        ("m.txt", "/a/abbey 0\n/b/barn 1\n"),
        ("m.csv", "a1f,pug\nb2e,collie\n"),
        ("m.csv", "great,good\nawful,bad\nfine,good\n"),
        ("m.csv", "It was a fine day.\nThen it rained.\n"),
        ("m.tsv", "Go.\tVa !\nRun fast!\tCours vite !\n"),
        ("m.csv", "x,NA\ny,NA\n"),
    ],
)
def test_the_first_row_of_a_list_is_a_sample(opened, name, text):
    assert len(opened(text, name)) == text.count("\n")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.csv", "cat,Katze\ndog,Hund\n"),
        ("m.csv", "IMG_001,cat\na.jpg,dog\n"),
        ("m.csv", "cat\ndog\n"),
        ("m.txt", "image\ndog\n"),
        ("m.tsv", "image\tNOUN\nruns\tVERB\n"),
        ("m.csv", "hello,greeting\nhow are you,asking\n"),
    ],
)
def test_a_header_that_may_be_a_sample_is_pointed_out(opened, name, text):
    with pytest.warns(UserWarning, match=r"line 1: passed over 1 row\(s\) as the header.*header="):
        assert len(opened(text, name)) == 1
    assert [len(opened(text, name, header=stated)) for stated in (True, False)] == [1, 2]


@pytest.mark.parametrize(
    "text",
    [
        "premise,hypothesis\nA man sleeps.,He is awake.\n",
        "sentence1,sentence2,gold\nA b c.,D e f.,neutral\n",
        "question,answer\nWhy?,Because\n",
        "Bild,Tier\na.jpg,Hund\n",
        "Alter,Ort\n31,Bonn\n",
        "id,breed\na1f,pug\n",
        "text,feeling\nwhat a day,joy\n",
        "review\nIt was good.\n",
        "en,de\ncat,Katze\n",
        "English,French\nHi.,Salut!\n",
        "river,land\nSeine,France\n",
        "x1,x2\nA1,B2\n",
        "Wort,Art\n" + "Hund,Tier\nRose,Blume\n" * 8,
    ],
)
def test_an_ordinary_header_raises_no_alarm(opened, text):
    assert list(opened(text).fields) == text.splitlines()[0].lower().split(",")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.txt", "utterance\n" + "It was a day.\nThen it rained a lot.\n" * 2),
        ("m.csv", "x,y\nx,o\no,x\n"),
        ("m.csv", "male,smoker\n" + "male,yes\nfemale,no\n" * 8),
        ("m.csv", "How old are you?,Smoker\n" + "under 20,yes\nover 20,no\n" * 8),
    ],
    ids=range(4),
)
def test_a_header_that_is_partly_like_its_rows_is_no_sample_in_silence(opened, name, text):
    with pytest.warns(UserWarning, match="as the header, on a guess"):
        assert len(opened(text, name)) == text.count("\n") - 1


def test_titles_are_counted(opened):
    table = "My photos\nof May\npath,n\na.jpg,1\n"
    with pytest.warns(UserWarning, match=r"line 1: passed over 2 row\(s\) as a title.*header=True"):
        assert len(opened(table)) == 1
    assert len(opened(table, header=True)) == 1
    with pytest.warns(UserWarning, match=r"line 1: passed over 1 row\(s\) above the header"):
        opened("text\nhello, world\nbye, all\n", header=True)
    for header in (None, False):
        with pytest.warns(UserWarning, match=r"line 1: passed over 1 row\(s\) above the first"):
            assert len(opened("My photos\na.jpg,1\nb.jpg,2\n", header=header)) == 2


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL])
@given(st.lists(st.tuples(AWKWARD, AWKWARD), min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_cells_are_those_that_the_csv_module_wrote(opened, quoting, pairs, delimiter):
    def as_read(cell):
        is_quoted = quoting != csv.QUOTE_MINIMAL or set(cell) & {delimiter, *'"\r\n'}
        return cell if is_quoted else cell.strip(" \t\ufeff\u2028\xa0")

    written = [(number, *pair) for number, pair in enumerate(pairs)]
    writer = csv.writer(file := io.StringIO(), delimiter=delimiter, quoting=quoting)
    writer.writerows([("n", "a", "b"), *written])
    read = rows(opened(file.getvalue(), header=True, delimiter=delimiter))
    assert read == [(number, as_read(a), as_read(b)) for number, a, b in written]


@pytest.mark.parametrize("fields", [None, {"path": F.Image, "label": F.Int}])
def test_a_blank_in_quotes_is_a_missing_number(opened, fields):
    with pytest.warns(UserWarning, match="line 3: 1 row.*no value for 'label'"):
        source = opened('path,label\na.jpg,"4"\nb.jpg," "\n', fields=fields)
    assert source[0]["label"] == 4


def test_only_quotes_keep_padding(opened):
    source = opened('text,n,path\n a 5" disk , " 2 " ," a.jpg"\n " b,\r\n" ,3,a.jpg\n')
    assert (column(source, "text"), column(source, "n")) == (['a 5" disk', " b,\r\n"], [2, 3])
    assert column(opened('text\na b\n""\n" "\n\nc\ufeffd\n'), "text") == [
        "a b",
        "",
        " ",
        "c\ufeffd",
    ]
    assert opened('label\n"x "\ny\n', classes="sorted").classes == ["x", "y"]


def test_a_table_of_nothing_but_empty_cells_lists_no_samples(opened):
    with pytest.raises(fio.DataError, match="lists no samples"):
        opened('""\n""\n', header=False)


@given(st.lists(AWKWARD, min_size=1, max_size=3))
def test_json_strings_arrive_as_written(opened, texts):
    lines = ("\ufeff" + json.dumps({"text": text}, ensure_ascii=False) + "\r\n" for text in texts)
    assert column(opened("".join(lines), "m.jsonl"), "text") == texts


def test_a_delimiter_that_breaks_the_quotes_loses_to_one_that_does_not(opened):
    text = 'a1|yes, sir\na2|no, sir\na3|"he said ""so,"" twice"\n'
    assert column(opened(text), "field1") == ["yes, sir", "no, sir", 'he said "so," twice']


def test_stray_quotes_between_tabs_join_no_rows(opened):
    texts = ['"Go', "on", 'now"']
    assert column(opened("n\ttext\n" + "".join(f"1\t{text}\n" for text in texts)), "text") == texts


def test_a_comma_between_digits_may_divide_two_numbers(opened):
    cells = ["1,5", "2,10", "7"]
    quoted = "".join(f'a.jpg,"{cell}"\n' for cell in cells)
    assert column(opened("path,label\n" + quoted), "label") == cells
    assert column(opened("path,genre_ids\n" + quoted), "genre_ids") == cells
    assert column(opened('label,w\n"100,200",0.5\n'), "label") == ["100,200"]
    assert column(opened('n,both\n1,"1,2,3"\n2,4\n3,5\n'), "both") == ["1,2,3", "4", "5"]
    for text in ("path,w\n" + quoted, "path\tw\n" + "".join(f"a.jpg\t{c}\n" for c in cells)):
        with pytest.warns(UserWarning, match="'w' is kept as Text.*decimal=','"):
            assert column(opened(text), "w") == cells
        assert column(opened(text, decimal=","), "w") == [1.5, 2.1, 7]
        assert column(opened(text, fields={"w": F.Float}), "w") == [1.5, 2.1, 7]
    assert column(opened("n;w\n1;2,10\n2;1,55\n"), "w") == [2.1, 1.55]
    assert column(opened("n;w\n1;2,0\n2;1,55\n"), "w") == [2.0, 1.55]  # as pandas writes them


@pytest.mark.parametrize(
    "end", ["our new logo.png", "hear it in a.wav", "see\nfoo, a.jpg", "a.jpg"]
)
@pytest.mark.parametrize("others", [1, 30])
def test_a_sentence_that_ends_like_a_file_is_text(opened, end, others):
    texts = ["hello there"] * others + [end]
    lines = "".join(json.dumps({"note": text}) + "\n" for text in texts)
    assert column(opened(lines, "m.jsonl"), "note") == texts
    assert (
        column(opened("note\n" + "".join(f'"{t}"\n' for t in texts), header=True), "note") == texts
    )
    assert column(opened("text,n\n" + "".join(f'"{t}",1\n' for t in texts)), "text") == texts
    if "\n" not in end:
        assert column(opened("\n".join(texts), "m.txt", header=False), "label") == texts


def test_a_lone_caption_that_ends_like_a_file_is_text(opened):
    assert opened("image,caption\na.jpg,our new logo.png\n")[0]["caption"] == "our new logo.png"
