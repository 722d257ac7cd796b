"""A manifest's bytes as text: which encoding is taken, and text that spans many blocks."""

import csv
import io
import json
import threading
import warnings

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import pyfastio as fio
from pyfastio import fields as F

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
MIB = 1 << 20
MARKED = ["utf-8-sig", "utf-16", "utf-32"]
UNMARKED = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
# Quotes, tabs, comments, JSON and line ends mean something to a table, and are tested elsewhere.
CELLS = st.text(
    st.characters(codec="utf-8", exclude_characters='\0\t\n\r\x1a\ufeff"#`'), min_size=1
)
CELLS = CELLS.map(str.strip).filter(lambda text: text and not text.lower().startswith("sep="))
WESTERN = ["é", "Größe", "l’été", "5€", "½", "µm", "ÉTÉ", "“ação”", "œ", "ÿþ"]


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "m.txt"

    def manifest(data, **options):
        path.write_bytes(data)
        return fio.Manifest(path, **options)

    return manifest


def texts(source, name="text"):
    return [text for batch in fio.Loader(source, 4096, threads=0) for text in batch[name]]


def one_column(opened, cells, written, **options):
    options |= {"header": False, "delimiter": "\t", "fields": {"text": F.Text}}
    return texts(opened("\n".join(cells).encode(written), **options))


@settings(max_examples=settings().max_examples * 10)
@given(st.lists(CELLS, min_size=1, max_size=4))
@example(["a.jpg,😀"])
@example(["Ã©"])
@example(["é"])
@example(["猫猫"])
@example(["+/v8"])
@example(["\x1b$B\x7f\x01"])
@example(["coding: cp1252 é"])
def test_valid_utf8_is_never_read_as_anything_else(opened, cells):
    assert one_column(opened, cells, "utf-8") == cells


@given(st.lists(CELLS, min_size=1, max_size=4), st.sampled_from(MARKED))
def test_a_byte_order_mark_settles_the_encoding(opened, cells, encoding):
    assert one_column(opened, cells, encoding) == cells


@pytest.mark.parametrize("encoding", UNMARKED)
def test_short_lists_without_a_byte_order_mark(opened, encoding):
    for word in [*WESTERN, "cat", "😀", "ねこ", "上", "собака"]:
        for cells in ([f"a.jpg,{word}"], [f"x/1.jpg {word}"] * 2):
            assert one_column(opened, cells, encoding) == cells


@pytest.mark.parametrize("word", WESTERN)
def test_windows_1252_is_read_and_its_line_is_shown(opened, word):
    with pytest.warns(UserWarning, match=f"Windows-1252, since on line 2 .*'{word}'.*encoding="):
        assert one_column(opened, ["a", word], "cp1252") == ["a", word]


def test_a_stated_encoding_is_used_as_it_is(opened):
    assert one_column(opened, ["é"], "utf-8", encoding="cp1252") == ["Ã©"]
    assert one_column(opened, ["é"], "cp1252", encoding="cp1252") == ["é"]
    assert one_column(opened, ["кот"], "cp1251", encoding="cp1251") == ["кот"]
    for written in ("utf-16", "utf-16-le"):
        assert one_column(opened, ["猫"], written, encoding="UTF16") == ["猫"]
    with pytest.raises(fio.DataError, match="line 2: the text is not utf-8"):
        one_column(opened, ["a", "é"], "cp1252", encoding="utf-8")
    for unknown in ("klingon", "hex"):
        with pytest.raises(fio.UsageError, match="is not one that Python knows"):
            opened(b"a", encoding=unknown)


@pytest.mark.parametrize("damage", [b"\0", b"\0\n", b"\0" * 4096])
def test_zero_bytes_in_utf8_are_damage_and_not_utf16(opened, damage):
    for text in (b"text,n\na,1\n", b"text,n\nab,1\n"):
        with pytest.raises(fio.DataError, match="line 3: it holds a NUL"):
            opened(text + damage)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le", "utf-16-be"])
def test_the_only_accent_may_come_late(opened, encoding):
    cells = ["x" * 999] * 1500 + ["é"]
    with warnings.catch_warnings(record=True, action="always") as given_warnings:
        assert one_column(opened, cells, encoding) == cells
    assert ["line 1501" in str(w.message) for w in given_warnings] == [True] * ("1252" in encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
def test_a_block_may_end_anywhere(opened, encoding):
    """Within a character, or within a line end."""
    per_block = MIB if encoding == "utf-8" else MIB // 2
    for shift in range(1, 10):
        first = "x" * (per_block - shift) + "😀"
        source = opened(f"{first}\r\r\nb\r\n".encode(encoding), header=False, delimiter="\t")
        assert texts(source, "label") == [first, "b"]
        assert source._describe(1).endswith("line 2")


def test_a_bad_byte_far_into_utf8_names_its_line(opened):
    data = "text\né\n".encode() + (b"x" * 99 + b"\r\n") * 20_000 + b"caf\xe9\n"
    with pytest.raises(fio.DataError, match="line 20003: the text is not UTF-8.*encoding="):
        opened(data)


def test_quoted_cells_span_lines_and_blocks(opened):
    cells = [f'{n} "said" ,\n{"é" * 600}' for n in range(2000)]
    csv.writer(file := io.StringIO(), lineterminator=" \n").writerows(enumerate(cells))
    source = opened(f"n,text\n{file.getvalue()}".encode())
    assert texts(source) == cells
    assert source._describe(1999).endswith("line 4000")
    with pytest.raises(fio.DataError, match="line 4002: a quote is not closed"):
        opened(f'n,text\n{file.getvalue()}1,"a\n'.encode())


@pytest.mark.parametrize("indent", ["lines", None, 1])
def test_json_spans_blocks(opened, indent):
    records = [{"text": f"{n} {'é' * 150}", "n": n} for n in range(3000)]
    records[1000]["text"] *= 5000
    lines = "".join(f"// a comment\n{json.dumps(record)}\n" for record in records)
    text = lines if indent == "lines" else json.dumps(records, indent=indent)
    assert texts(opened(text.encode())) == [record["text"] for record in records]
    start, end = text.rsplit('"n":', 1)
    line, column = start.count("\n") + 1, len(start.rpartition("\n")[2]) + 1
    with pytest.raises(fio.DataError, match=f"it is not JSON.*column {column} of line {line}$"):
        opened(f"{start}?{end}".encode())


def test_a_json_key_may_first_come_late(opened):
    rows = [{"a": n} | ({"Late Key": "x"} if n >= 700 else {}) for n in range(2000)]
    rows[-1] = {"A": 1999, "late_key": "y"}
    with pytest.warns(UserWarning, match="line 1: 700 row.* no value for 'late_key'"):
        source = opened("\n".join(map(json.dumps, rows)).encode())
    assert [source[700], source[-1]] == [{"a": 700, "late_key": "x"}, {"a": 1999, "late_key": "y"}]


def test_the_limit_of_the_csv_module_is_left_alone(opened, tmp_path):
    before, seen = csv.field_size_limit(), set()
    data = f'n,text\n1,"{"x" * 2 * before}"\n'.encode() + b"2,y\n" * 2000
    assert len(opened(data)[0]["text"]) == 2 * before
    # The traceback keeps the reader alive, part of the way through the file.
    with pytest.raises(fio.DataError, match="line 2003") as caught:
        opened(data + b"3,y,z\n" + b"4,y\n" * 5000)
    assert csv.field_size_limit() == before, caught

    (tmp_path / "m.csv").write_bytes(data)

    def load():
        seen.update(len(fio.Manifest(tmp_path / "m.csv")) for _ in range(3))

    threads = [threading.Thread(target=load) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (seen, csv.field_size_limit()) == ({2001}, before)


@pytest.mark.parametrize(
    "last",
    [
        "café".encode("cp1252"),
        "thé".encode()[:-1],
        "собака".encode("cp1251"),
        "猫の".encode("sjis"),
    ],
)
@pytest.mark.parametrize("first", ["café", "\ufeffcafe"])
def test_text_that_is_only_partly_utf_8_is_refused_at_its_line(opened, first, last):
    with pytest.raises(fio.DataError, match="line 3: the text is not UTF-8.*encoding="):
        opened(f"{first}\nb\n".encode() + last, header=False)


def test_a_sample_that_looks_like_a_header_never_hides_the_rows_above_it(opened):
    table = b"word,tag\nthe,DET\nbig,ADJ\nimage,NOUN\nruns,VERB\n"
    for header in (True, None):
        assert texts(opened(table, header=header), "word") == ["the", "big", "image", "runs"]
    with pytest.warns(UserWarning, match="line 1: 1 row.* no value"):
        assert len(opened(b"hello,\nyou,2\nthere,3\n", header=False)) == 3
