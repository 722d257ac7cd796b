"""A list whose notes have no space after their sign, as Oxford's pets have."""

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
