"""The call to suggest for a folder that holds a whole dataset, or files that no source reads."""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from ..._data.fields import Mask
from ..._media.audio.codec import SOUND_EXTENSIONS
from ..._media.image.signatures import IMAGE_EXTENSIONS
from ..._media.kinds import extension_of, media_kind
from ..._system.listing import Listing
from ..._system.platform import unlimited
from ..roots import Root
from .guess import commonest_extension
from .metadata_request import METADATA_FILES
from .pairing import stem_of
from .parts import folders_of, names_a_split, names_targets
from .transcripts import has_transcript

_TABLES = (".csv", ".tsv", ".txt", ".jsonl", ".json")
_HEAD_BYTES = 1 << 14
_MOST_TRIED = 32  # Tables in a folder, or folders of masks.
_CELL = re.compile(r"""[^\s,;|"']+""")
_IN_PYTHON = "Read this format in a Python dataset, with __len__ and __getitem__"
# For the files that people try, and that no source reads.
FORMAT_ADVICE = {
    **dict.fromkeys((".zip", ".7z", ".rar"), "Extract the archive, and give the folder"),
    ".npz": "Extract the archive with numpy.load, and save each array as a .npy file",
    **dict.fromkeys((".xls", ".xlsx", ".ods"), "Save a table as CSV"),
    **dict.fromkeys(
        (".m4a", ".aac", ".wma", ".amr", ".ac3"), "Convert the sound to FLAC or WAV, as ffmpeg can"
    ),
    **dict.fromkeys((".heic", ".heif", ".jxl"), "Convert the image to JPEG or PNG"),
    **dict.fromkeys((".mp4", ".webm", ".mkv", ".avi", ".mov", ".dcm", ".nii", ".exr"), _IN_PYTHON),
    **dict.fromkeys((".arrow", ".h5", ".hdf5", ".mat", ".tfrecord"), _IN_PYTHON),
    **dict.fromkeys((".rec", ".mdb", ".pt", ".pth", ".pkl", ".safetensors"), _IN_PYTHON),
}
_OTHER_SOURCES = {
    **dict.fromkeys(IMAGE_EXTENSIONS, "Open it with fio.ImageFolder"),
    **dict.fromkeys(SOUND_EXTENSIONS, "Open it with fio.AudioFolder"),
    **dict.fromkeys((".csv", ".tsv", ".jsonl", ".fio", ".beton"), "Give the path of one of them"),
    ".parquet": "Open it with fio.Parquet",
    ".npy": "Open it with fio.NumpyFiles",
    ".tar": "Give fio.TarShards the folder that they lie in, or a pattern such as 'train/*.tar'",
}


def other_format(root: str) -> str | None:
    """What a folder holds in place of the files that were looked for, and what to do about it."""
    if os.path.isfile(unlimited(sounds := os.path.join(root, "wav.scp"))):
        return f"{root} is a data folder of Kaldi's. To read it, call fio.Manifest({sounds!r})"
    if (extension := commonest_extension(root, FORMAT_ADVICE | _OTHER_SOURCES)) is None:
        return None
    return _advice_for(root, extension)


def advice_for_files(root: str, names: Iterable[str]) -> str | None:
    """As `other_format`, for a folder that has been listed."""
    known = FORMAT_ADVICE | _OTHER_SOURCES
    counts = Counter(extension for extension in map(extension_of, names) if extension in known)
    return _advice_for(root, counts.most_common(1)[0][0]) if counts else None


def _advice_for(root: str, extension: str) -> str:
    if extension in _OTHER_SOURCES:
        return f"{root} holds {extension} files. {_OTHER_SOURCES[extension]}"
    return f"{root} holds {extension} files, which fastio does not read. {FORMAT_ADVICE[extension]}"


def _notes(folder: str) -> list[str]:
    """The paths of a few files that may hold labels, those for training first."""
    with contextlib.suppress(OSError):
        names = [n for n in os.listdir(unlimited(folder)) if n.lower().endswith(_TABLES)]
        names = [name for name in names if "submission" not in name.lower()]
        names.sort(key=lambda name: ("train" not in name.lower(), name))
        return [os.path.join(folder, name) for name in names[:_MOST_TRIED]]
    return []


def _lists(table: str, names: set[str]) -> bool:
    """Whether most of a table's first rows give one of `names`, and something more."""
    with contextlib.suppress(OSError), open(unlimited(table), "rb") as file:
        rows = [_CELL.findall(os.fsdecode(line)) for line in file.read(_HEAD_BYTES).splitlines()]
        hits = sum(len(row) > 1 and any(c.lstrip("./") in names for c in row) for row in rows)
        return 2 * hits >= max(len(rows), 1)
    return False


def _table_calls(root: str, inner: str, names: list[str]) -> Iterator[str]:
    """For the COCO files and the tables that lie on the way to the `inner` folder."""
    from ..manifest.suggestion import call_that_reads

    steps, folder = inner.split("/"), os.path.join(root, *inner.split("/"))
    inside = {name[len(inner) + 1 :] for name in names if name.startswith(f"{inner}/")}
    inside |= {os.path.splitext(name)[0] for name in inside}
    for path in _notes(os.path.join(root, "annotations")):
        if os.path.basename(path) == f"instances_{steps[-1]}.json":
            yield f"fio.Coco({folder!r}, {path!r})"
    for depth in range(len(steps) + 1):
        skipped = "".join(f"{step}/" for step in steps[:depth])
        whole = {name.removeprefix(skipped) for name in names}
        for path in _notes(os.path.join(root, *steps[:depth])):
            if path.endswith(".coco.json"):
                yield f"fio.Coco({folder!r}, {path!r})"
            elif _lists(path, whole):
                yield call_that_reads(path, None)
            elif _lists(path, inside):
                yield call_that_reads(path, folder)


def _mask_calls(root: str, inner: str, names: list[str]) -> Iterator[str]:
    """For each folder of targets whose files are all named after images of `inner`."""

    def inside(folder: str) -> list[str]:
        return [name[len(folder) + 1 :] for name in names if name.startswith(f"{folder}/")]

    images = set(map(stem_of, inside(inner)))
    for folder in sorted(filter(names_targets, folders_of(names) - {inner}))[:_MOST_TRIED]:
        masks = inside(folder)
        if all(isinstance(media_kind("mask", extension_of(m), True), Mask) for m in masks):
            if (stems := set(map(stem_of, masks))) <= images:
                paths = (os.path.join(root, *each.split("/")) for each in (inner, folder))
                patterns = dict(zip(("image", "mask"), paths, strict=True))
                yield f"fio.Files({patterns!r}" + ", unpaired='skip'" * (stems < images) + ")"


def _metadata_call(root: str, inner: str, names: list[str]) -> str | None:
    """For the first of Hugging Face's tables on the way to the `inner` folder."""
    steps = inner.split("/")
    opener = "AudioFolder" if extension_of(names[0]) in SOUND_EXTENSIONS else "ImageFolder"
    for folder in (os.path.join(root, *steps[:depth]) for depth in range(len(steps) + 1)):
        for path in (unlimited(os.path.join(folder, name)) for name in METADATA_FILES):
            with contextlib.suppress(OSError), open(path, "rb") as file:
                if b"file_name" in file.read(_HEAD_BYTES):
                    return f"fio.{opener}({folder!r}, metadata=True)"
    return None


def _box_format(root: str, image: str) -> str | None:
    """The source that would find a file of boxes for this image."""
    stem = os.path.splitext(image)[0]
    places = [
        ("Voc", re.sub(r"\bJPEGImages(?=/)", "Annotations", stem) + ".xml"),
        ("Voc", re.sub(r"\bimages(?=/)", "annotations", stem) + ".xml"),
        ("Yolo", re.sub(r"\bimages(?=/)", "labels", stem) + ".txt"),
    ]
    for source, place in places:
        # A text file beside an image is more often a caption.
        if place != f"{stem}.txt" and os.path.isfile(unlimited(os.path.join(root, place))):
            return source
    return None


def _box_advice(root: str, inner: str, names: list[str]) -> str:
    images = islice((name for name in names if name.startswith(f"{inner}/")), _MOST_TRIED)
    if not (source := next(filter(None, (_box_format(root, image) for image in images)), None)):
        return ""
    steps = inner.split("/")
    while steps and (names_a_split(steps[-1]) or steps[-1].lower().endswith("images")):
        steps.pop()
    call = f"fio.{source}({os.path.join(root, *steps)!r})"
    return f". That has no boxes: for those, call {call}, or give --format {source.lower()}"


def table_advice(root: str, inner: str, listing: Listing) -> str | None:
    """How to read the table that labels the files of the folder `inner`, if there is one."""
    if call := _metadata_call(root, inner, listing.names):
        return f"For the columns of its metadata, call {call}"
    call = next(_table_calls(root, inner, listing.names), None)
    return call and f"For the labels in its table, call {call}"


def better_call(root: str, inner: str, listing: Listing) -> str:
    """How to load the dataset in `root`, whose files lie in its folder `inner`."""
    folder, names = os.path.join(root, *inner.split("/")), listing.names
    first = next(name for name in names if name.startswith(f"{inner}/"))
    if extension_of(first) in SOUND_EXTENSIONS and has_transcript(Root(root), first):
        return f"For the sounds and transcripts, call fio.AudioFolder({folder!r}, transcripts=True)"
    if advice := table_advice(root, inner, listing):
        return advice
    cure = f"For what lies inside, call fio.open({folder!r})"
    if call := next(_mask_calls(root, inner, names), None):
        cure = f"For images with their masks, call {call}. {cure}"
    return cure + _box_advice(root, inner, names)
