"""Small tables as their publishers write them: Oxford's pets, and GoEmotions."""

import pytest

import pyfastio as fio


def test_notes_above_a_list_are_named_and_can_be_skipped(tmp_path):
    notes = "#Image CLASS-ID SPECIES BREED ID\n#ID: 1:37 Class ids\n#SPECIES: 1:Cat 2:Dog\n"
    path = tmp_path / "list.txt"
    path.write_text(notes + "".join(f"pug_{n} {n % 3} 2 1\n" for n in range(40)))
    with pytest.raises(fio.DataError, match="line 2.*pass comments=True"):
        fio.open(path)
    source = fio.Manifest(path, comments=True)
    assert [list(row.values()) for row in source] == [[f"pug_{n}", n % 3, 2, 1] for n in range(40)]


def test_rising_pairs_between_tabs_may_be_classes(tmp_path):
    path = tmp_path / "train.tsv"
    path.write_text("text\temotions\nso glad\t2,11\nfine\t3\noh no\t4,5\n")
    with pytest.warns(UserWarning, match="'2,11'.*may be two"):
        fio.open(path)
    text = fio.fields.Text
    source = fio.open(path, fields={"text": text, "emotions": text})
    assert [row["emotions"] for row in source] == ["2,11", "3", "4,5"]
