"""The names by which a manifest is known."""

import os

from ..._system.platform import unlimited

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
LIST_SUFFIXES = (".txt", ".lst", ".list")
SUFFIXES = (".csv", ".tsv", ".tab", *LIST_SUFFIXES, *JSON_SUFFIXES)
KALDI_LISTS = ("wav.scp", "segments", "text", "utt2spk")


def is_kaldi_list(path: str) -> bool:
    """Whether it is one of the lists in a data folder of Kaldi's."""
    folder, name = os.path.split(path)
    return name in KALDI_LISTS and os.path.isfile(unlimited(os.path.join(folder, "wav.scp")))
