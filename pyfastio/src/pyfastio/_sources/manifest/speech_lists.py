"""The lists that speech corpora publish, which have no header, no quoting and no paths."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from ..._data.fields import Audio, Field, Text
from ..._storage.sidecar import Warn
from ..._system.text_file import TextFile
from .delimited import filled_columns
from .kaldi import COLUMNS as KALDI_COLUMNS
from .kaldi import id_and_rest, utterances
from .looks import is_code
from .options import Options
from .rows import SPACE, IsFile, Row, rows_of, trimmed_lines, unquoted_rows
from .suffixes import KALDI_LISTS, is_kaldi_list
from .table import BLOCK_ROWS, Table, loose_name

_LJSPEECH_ID = re.compile(r"LJ\d{3}-\d{4}")
_TEXTS: dict[str, Field] = dict.fromkeys(("id", "text", "normalized_text", "speaker"), Text())


def _table(rows: Iterable[Row], names: list[str], delimiter: str) -> Table:
    rest = iter(rows)
    blocks = iter(lambda: list(islice(rest, BLOCK_ROWS)), [])
    columns, lines = filled_columns(blocks, len(names), delimiter, "the first row has")
    return Table(names, columns, lines, delimiter, kinds=_TEXTS | {"audio": Audio()})


def _goes_by_names(names: Iterable[str], options: Options) -> bool:
    """Otherwise the columns are taken as they are written, and `fields` names them in order."""
    wanted = (loose_name(options.rename.get(name, name)) for name in options.fields or ())
    return options.header is None and set(wanted) <= set(map(loose_name, names))


def _with_sounds(rows: Iterable[Row], pattern: str) -> Iterator[Row]:
    return ((line, [cells[0], pattern.format(cells[0]), *cells[1:]]) for line, cells in rows)


def _either_way(
    rows: Iterable[Row], texts: list[str], pattern: str, delimiter: str, options: Options
) -> Table:
    """Rows of an id and texts, with the sound that `pattern` makes of the id."""
    if _goes_by_names(names := ["id", "audio", *texts], options):
        return _table(_with_sounds(rows, pattern), names, delimiter)
    return _table(rows, ["id", *texts], delimiter)._replace(names=None, kinds={})


def _ljspeech(file: TextFile, first: str, options: Options, is_file: IsFile) -> Table | None:
    """Many corpora for speech synthesis copy its layout."""
    key, *texts = first.split("|")
    if len(texts) not in (1, 2) or options.delimiter not in (None, "|"):
        return None
    if _LJSPEECH_ID.fullmatch(key):
        rows = unquoted_rows(file.whole_lines, "|")
    elif is_file(f"wavs/{key}.wav") and (" " in texts[0] or texts[0] == texts[-1]):  # no speaker
        rows = rows_of(file.whole_lines, "|", is_file, is_file)
    else:
        return None
    names = ["text", "normalized_text"][: len(texts)]
    return _either_way(rows, names, "wavs/{}.wav", "|", options)


def read_speech_list(file: TextFile, options: Options, is_file: IsFile, warn: Warn) -> Table | None:
    """None if it is no such list."""
    _, first = next(trimmed_lines(file.whole_lines()), (0, ""))
    if options.header or not first:
        return None
    name, is_kaldi = os.path.basename(file.path), is_kaldi_list(file.path)
    if options.delimiter not in (None, SPACE):
        return _ljspeech(file, first, options, is_file)
    if name.endswith(".trans.txt"):
        return _either_way(id_and_rest(file), ["text"], "{}", SPACE, options)
    if is_kaldi and _goes_by_names(KALDI_COLUMNS, options):
        wanted = {options.rename.get(field, field) for field in options.fields or KALDI_COLUMNS}
        names, rows = utterances(file, options.encoding, "audio" in wanted, warn)
        return _table(rows, names, SPACE)
    if name == "text" and (is_kaldi or is_code(first.split()[0])):
        table = _table(id_and_rest(file), ["id", "text"], SPACE)
        return table if _goes_by_names(["id", "text"], options) else table._replace(names=None)
    return None if name in KALDI_LISTS else _ljspeech(file, first, options, is_file)
