"""The lists that speech corpora publish, which have no header, no quoting and no paths."""

import os
import re
from collections.abc import Iterable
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
from .table import BLOCK_ROWS, RawColumn, Table, loose_name

_LJSPEECH_ID = re.compile(r"LJ\d{3}-\d{4}")
_TEXTS: dict[str, Field] = dict.fromkeys(("id", "text", "normalized_text", "speaker"), Text())


def _table(rows: Iterable[Row], names: list[str], delimiter: str) -> Table:
    rest = iter(rows)
    blocks = iter(lambda: list(islice(rest, BLOCK_ROWS)), [])
    columns, lines = filled_columns(blocks, len(names), delimiter, "the first row has")
    return Table(names, columns, lines, delimiter, kinds=_TEXTS | {"audio": Audio()})


def _wanted(options: Options) -> set[str]:
    """The loose names of the columns that `fields` asks for."""
    return {loose_name(options.rename.get(name, name)) for name in options.fields or ()}


def _goes_by_names(names: Iterable[str], options: Options) -> bool:
    """Whether the columns get these names. If not, `fields` names the file's own, in order."""
    return options.header is None and _wanted(options) <= set(map(loose_name, names))


def _transcripts(
    rows: Iterable[Row], texts: list[str], pattern: str, delimiter: str, options: Options
) -> Table:
    """Rows of an id and texts, with the sound that `pattern` makes of the id."""
    table, names = _table(rows, ["id", *texts], delimiter), ["id", "audio", *texts]
    if not _goes_by_names(names, options):
        return table._replace(names=None, kinds={})
    (ids, *others), sounds = table.columns, RawColumn()
    for block in ids.blocks():
        sounds.extend(list(map(pattern.format, block)))
    return table._replace(names=names, columns=[ids, sounds, *others])


def _ljspeech(file: TextFile, first: str, options: Options, is_file: IsFile) -> Table | None:
    """Many corpora for speech synthesis copy its layout."""
    key, *texts = first.split("|")
    if len(texts) not in (1, 2) or options.delimiter not in (None, "|"):
        return None
    is_original = bool(_LJSPEECH_ID.fullmatch(key))
    key, has_speaker = key.strip('"'), " " not in texts[0] and texts[0] != texts[-1]
    if not (is_original or (is_file(f"wavs/{key}.wav") and not has_speaker)):
        return None
    # The original's quotes are only text, but a part that was saved again as CSV doubles them.
    if is_original and not any('""' in block for block in file.whole_lines()):
        rows = unquoted_rows(file.whole_lines, "|")
    else:
        rows = rows_of(file.whole_lines, "|", is_file, is_file)
    names = ["text", "normalized_text"][: len(texts)]
    return _transcripts(rows, names, "wavs/{}.wav", "|", options)


def read_speech_list(file: TextFile, options: Options, is_file: IsFile, warn: Warn) -> Table | None:
    """The table of a list of LJSpeech, LibriSpeech or Kaldi, or None for any other file."""
    _, first = next(trimmed_lines(file.whole_lines()), (0, ""))
    if options.header or not first:
        return None
    name, is_kaldi = os.path.basename(file.path), is_kaldi_list(file.path)
    if options.delimiter not in (None, SPACE):
        return _ljspeech(file, first, options, is_file)
    if name.endswith(".trans.txt"):
        return _transcripts(id_and_rest(file), ["text"], "{}", SPACE, options)
    if is_kaldi and _goes_by_names(KALDI_COLUMNS, options):
        with_sounds = not options.fields or "audio" in _wanted(options)
        names, rows = utterances(file, options.encoding, with_sounds, warn)
        return _table(rows, names, SPACE)
    if name == "text" and (is_kaldi or is_code(first.split()[0])):
        table = _table(id_and_rest(file), ["id", "text"], SPACE)
        return table if _goes_by_names(["id", "text"], options) else table._replace(names=None)
    return None if name in KALDI_LISTS else _ljspeech(file, first, options, is_file)
