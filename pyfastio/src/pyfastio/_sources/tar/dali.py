"""The `.idx` files that DALI's `wds2idx` writes, which spare a tar at a URL its download.

After a line of its version and the number of samples, one has a line for each sample. That gives
each member's extension, offset and size, and since version 1.2 its name. Nothing ties the file to
its tar, so no member is believed until its lead agrees: the headers between it and the one before.
"""

import posixpath
import re
from collections.abc import Iterator

import numpy as np

from ..._base.urls import split_url
from ..._storage.sidecar import Learnt
from ..._storage.sidecar.data_files import contents_at
from ..._storage.volume import Entry, Request, Volume
from .members import (
    Index,
    Knows,
    in_folder,
    index_of,
    is_wanted,
    split_key,
    split_names,
    visible_folders,
)
from .scanning import BLOCK, MAX_MEMBER_SIZE, Contents, Header, Place, headers_in, plain_name

_WORDS = {"v1.1": 3, "v1.2": 4}  # For each member.
_LARGEST_FILE = 1 << 30
_LONGEST_LEAD = 1 << 20
_MOST_LOOKS = 4096  # A tar that needs more is more quickly read through.


def _urls(tar: str) -> Iterator[str]:
    address, query = split_url(tar)
    folder, _, name = address.rpartition("/")
    stems = name.removesuffix(".tar"), name, name[0] + name[1:].partition(".")[0]
    return (f"{folder}/{stem}.idx{query}" for stem in dict.fromkeys(stems))


def _words(text: str) -> tuple[int, list[str], list[int]]:
    """How many words a member has, all the words, and how many members each sample has.

    A list for each member would keep the garbage collector busy. It raises ValueError.
    """
    head, _, body = text.rstrip().partition("\n")
    version, count = head.split()
    step, lengths = _WORDS.get(version), [len(line.split()) for line in body.split("\n")]
    # A name with a space in it cannot be told from two words, and tar escapes others.
    if not step or int(count) != len(lengths) or "\\" in text or "\0" in text:
        raise ValueError("it is no index that can be read")
    if any(length == 0 or length % step for length in set(lengths)):
        raise ValueError("a line is cut short")
    return step, body.split(), [length // step for length in lengths]


def _group_alike_without_names(extensions: set[str], counts: set[int]) -> bool:
    """Whether the members' names could not have told us to group them otherwise."""
    numbered = any(re.search(r"\d.*\.", extension) for extension in extensions)
    return len(counts) == 1 and (counts != {1} or len(extensions) == 1) and not numbered


def _parsed(text: str, tar_size: int) -> Index:
    step, words, counts = _words(text)
    extensions, offsets, sizes = words[::step], map(int, words[1::step]), map(int, words[2::step])
    if step == _WORDS["v1.2"]:
        knows, names = Knows.NAMES, list(map(plain_name, words[3::step]))
    elif _group_alike_without_names(set(extensions), set(counts)):
        knows = Knows.PLACES
        names = [f"{n // counts[0]:09}.{extension}" for n, extension in enumerate(extensions)]
    else:
        raise ValueError("it says too little")

    def place(offset: int, size: int) -> Place:
        if not (0 <= size <= MAX_MEMBER_SIZE and 0 < offset <= tar_size - size):
            raise ValueError("a member lies outside the tar")
        return Place(offset, size, 0)

    contents = Contents(names, list(map(place, offsets, sizes)), [])
    return index_of(tar_size, contents)._replace(knows=knows)


def lead_starts(members: np.ndarray) -> np.ndarray:
    """Where each member's lead starts, and last where the tar's ending does."""
    ends = members["offset"] + members["size"]
    return np.append(0, ends + -ends % BLOCK)


def _is_passed_over(header: Header) -> bool:
    return header.is_folder or not is_wanted(plain_name(header.name))


def read_lead(lead: bytes, size: int) -> tuple[str, list[str]]:
    """The name of the member of `size` bytes that follows a lead, and the folders listed in it.

    It raises ValueError if no such member follows, or if the lead holds one that was not listed.
    """
    folders: list[str] = []
    for header in headers_in(lead, size):
        if (header.offset, header.size) == (len(lead), size) and header.is_file:
            return plain_name(header.name), folders
        if not _is_passed_over(header):
            break
        if header.is_folder:
            folders.append(plain_name(header.name))
    raise ValueError("the tar has another member there")


def agrees(found: str, listed: str, knows: int) -> bool:
    return found == listed if knows >= Knows.NAMES else split_key(found)[1] == split_key(listed)[1]


def _worth_a_look(lengths: np.ndarray, names: list[str]) -> list[int]:
    """The first and last member, one with each length of lead, and any that folders may precede."""
    chosen = {0, len(names) - 1, *np.unique(lengths, return_index=True)[1].tolist()}
    for member in np.flatnonzero(lengths[1:] > lengths.min()).tolist():
        if posixpath.dirname(names[member]) != posixpath.dirname(names[member + 1]):
            chosen.add(member + 1)
    return sorted(chosen)


def _checked(index: Index, volume: Volume, tar: Entry) -> Index:
    """The index with the tar's folders, if a few leads and the ending are as it says."""
    members, names = index.members, split_names(index.names)
    starts, ends = lead_starts(members), np.append(members["offset"], tar.size)
    lengths = ends - starts
    if not (names and lengths.min() >= BLOCK and lengths.max() <= _LONGEST_LEAD):
        raise ValueError("it leaves out a part of the tar")
    if len(chosen := _worth_a_look(lengths[:-1], names)) > _MOST_LOOKS:
        raise ValueError("it would take too many requests")
    *leads, ending = volume.read(
        [Request(tar, int(starts[n]), int(ends[n])) for n in [*chosen, -1]]
    )
    found, folders = [], []
    for member, lead in zip(chosen, leads, strict=True):
        name, before = read_lead(bytes(lead), int(members["size"][member]))
        if not agrees(name, names[member], index.knows):
            raise ValueError("the tar has another name there")
        found.append(name)
        folders += before
    if not all(map(_is_passed_over, last := list(headers_in(bytes(ending))))):
        raise ValueError("the tar has more members")
    folders += [plain_name(header.name) for header in last if header.is_folder]
    # Whether there are folders helps to decide the layout.
    if index.knows == Knows.PLACES and (folder := posixpath.dirname(found[0])):
        index = in_folder(index, folder)
    return index._replace(folders=visible_folders(folders))


def index_beside(volume: Volume, tar: Entry) -> Learnt | None:
    """What the `.idx` file beside a tar says, unless there is none or it does not fit."""
    for url in _urls(tar.path):
        if (data := contents_at(volume, url, min(tar.size, _LARGEST_FILE))) is not None:
            try:
                text = bytes(data).decode("utf-8-sig", "surrogateescape")
                return _checked(_parsed(text, tar.size), volume, tar).as_learnt()
            except ValueError:
                continue
    return None
