"""A data folder of Kaldi's, whose lists are joined by the id that starts each line."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal

from ..._base.errors import DataError
from ..._storage.sidecar import Warn
from ..._system.platform import unlimited
from ..._system.text_file import LineError, TextFile
from .rows import Row, trimmed_lines
from .suffixes import KALDI_LISTS

COLUMNS = ("id", "audio", "offset", "duration", "text", "speaker")
_FILE = r"""(?:"([^"$`]+)"|'([^']+)'|([^-\s"'|;&$`<>][^\s"'|;&$`<>]*))"""
# These commands only decode one file, which gives the samples that reading it does.
_DECODERS = [
    re.compile(rf"(?:\S*/)?{command.format(_FILE)}\s*\|".replace(" ", r"\s+"))
    for command in (
        "cat {}",
        "flac(?: -[cds]+| --(?:decode|stdout|silent|totally-silent))+ {}",
        "sph2pipe(?: -f (?:wav|rif)| -p)+ {}",
        "sox(?: -t \\w+)? {} -t wav -",
    )
]
_ARCHIVE = re.compile(r".*\.ark:\d+")


def id_and_rest(file: TextFile) -> Iterator[Row]:
    for number, line in trimmed_lines(file.whole_lines()):
        yield number, [*line.split(None, 1), ""][:2]


class _List:
    def __init__(self, file: TextFile) -> None:
        self.path = file.path
        self.entries: dict[str, tuple[int, str]] = {}  # The line, and the rest of it, by id.
        try:
            for line, (key, rest) in id_and_rest(file):
                if (first := self.entries.setdefault(key, (line, rest))[0]) != line:
                    raise LineError(line, f"the id {key!r:.60} is on line {first} too")
        except LineError as error:
            raise DataError(f"cannot open {self.path}: {error}") from None

    def error(self, key: str, cause: str) -> DataError:
        line, rest = self.entries[key]
        return DataError(f"cannot open {self.path}: line {line}: {rest!r:.200} {cause}")


def _sound_file(sounds: _List, key: str) -> str:
    entry = sounds.entries[key][1]
    if not entry.endswith("|") and not _ARCHIVE.fullmatch(entry):
        return entry
    for decoder in _DECODERS:
        if match := decoder.fullmatch(entry):
            return "".join(match.groups(""))
    what = "a piped command, and fastio runs none" if entry[-1] == "|" else "in a Kaldi archive"
    raise sounds.error(
        key,
        f"is {what}; save each sound as a file, and list those. If the command only converts a "
        "file, list that one, and declare it as in "
        "fields={'audio': fio.fields.Audio(sample_rate=16000, resample=True, remix=True), ...}",
    )


def _segment(segments: _List, key: str) -> list[str]:
    """The recording, the offset and the duration, which is 0 for all that is left."""
    with suppress(ValueError, ArithmeticError):
        recording, *times = segments.entries[key][1].split()
        start, end = map(Decimal, times)
        if start >= 0 and (end > start or end == -1):
            return [recording, str(float(start)), str(float(end - start) if end > 0 else 0.0)]
    raise segments.error(key, "is not a recording's id, a start, and a later end in seconds")


def utterances(
    opened: TextFile, encoding: str | None, with_sounds: bool, warn: Warn
) -> tuple[list[str], list[Row]]:
    """The columns that the folder has, and a row for each utterance that the opened list has."""
    folder, own = os.path.split(opened.path)
    lists = {own: _List(opened)}
    for name in KALDI_LISTS:
        if name != own and os.path.isfile(unlimited(path := os.path.join(folder, name))):
            lists[name] = _List(file := TextFile(path, encoding))
            if doubt := file.doubt():
                warn(f"{path}: {doubt}")
    sounds, segments = lists["wav.scp"], lists.get("segments")
    leading = segments if segments and own == "wav.scp" else lists[own]
    notes = {
        new: lists[old] for new, old in [("text", "text"), ("speaker", "utt2spk")] if old in lists
    }
    rows = []
    for key, (line, _) in leading.entries.items():
        recording, times = key, []
        if segments:
            recording, *times = _segment(segments, key) if key in segments.entries else [""] * 3
        if recording in sounds.entries and own == "wav.scp":
            line = sounds.entries[recording][0]
        path = _sound_file(sounds, recording) if with_sounds and recording in sounds.entries else ""
        said = [each.entries.get(key, (0, ""))[1] for each in notes.values()]
        rows.append((line, [key, path, *times, *said]))
    for each in (segments or sounds, *notes.values()):
        if extra := [key for key in each.entries if key not in leading.entries]:
            warn(
                f"{each.path}: passed over {len(extra)} id(s) that {leading.path} lacks, such as "
                f"{extra[0]!r:.60}"
            )
    for name, each in notes.items():
        if lacking := [key for key in leading.entries if key not in each.entries]:
            warn(
                f"{each.path}: it lacks {len(lacking)} id(s), such as {lacking[0]!r:.60}, whose "
                f"{name!r} is empty"
            )
    return ["id", "audio", *["offset", "duration"] * bool(segments), *notes], rows
