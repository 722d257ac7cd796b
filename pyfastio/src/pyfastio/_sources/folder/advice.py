"""The call to suggest for a folder that holds a whole dataset, or files that no source reads."""

import contextlib
import os
import re
from collections.abc import Iterator

from ..._base.paths import unlimited
from ..._media.audio.codec import SOUND_EXTENSIONS
from ..._media.image.signatures import IMAGE_EXTENSIONS
from ..._media.kinds import extension_of
from ..._system.listing import Listing
from .guess import commonest_extension
from .parts import folders_of, names_targets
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
    **dict.fromkeys((".parquet", ".arrow", ".h5", ".hdf5", ".mat", ".tfrecord"), _IN_PYTHON),
    **dict.fromkeys((".rec", ".mdb", ".pt", ".pth", ".pkl", ".safetensors"), _IN_PYTHON),
}
_OTHER_SOURCES = {
    **dict.fromkeys(IMAGE_EXTENSIONS, "Open it with fio.ImageFolder"),
    **dict.fromkeys(SOUND_EXTENSIONS, "Open it with fio.AudioFolder"),
    **dict.fromkeys((".csv", ".tsv", ".jsonl", ".fio", ".beton"), "Give the path of one of them"),
    ".npy": "Open it with fio.NumpyFiles",
    ".tar": "Give fio.TarShards the folder that they lie in, or a pattern such as 'train/*.tar'",
}


def other_format(root: str) -> str | None:
    """What a folder holds in place of the files that were looked for, and what to do about it."""
    if os.path.isfile(unlimited(sounds := os.path.join(root, "wav.scp"))):
        return f"{root} is a data folder of Kaldi's. To read it, call fio.Manifest({sounds!r})"
    if (extension := commonest_extension(root, FORMAT_ADVICE | _OTHER_SOURCES)) is None:
        return None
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
    """For each folder of targets whose PNG files are all named after images of `inner`."""
    suffixes = {os.path.splitext(name)[1] for name in names if name.startswith(f"{inner}/")}
    if len(suffixes) != 1:
        return
    suffix, known, images = suffixes.pop(), set(names), os.path.join(root, *inner.split("/"), "")
    for folder in sorted(filter(names_targets, folders_of(names) - {inner}))[:_MOST_TRIED]:
        masks = [name[len(folder) :] for name in names if name.startswith(f"{folder}/")]
        if all(m.endswith(".png") and inner + m[:-4] + suffix in known for m in masks):
            path = os.path.join(root, *folder.split("/"))
            yield (
                f"fio.open([({images!r} + m.stem + {suffix!r}, m) for m in "
                f"sorted(pathlib.Path({path!r}).glob('*.png'))], "
                "fields={'image': fio.fields.Image, 'mask': fio.fields.Mask})"
            )


def _has_box_files(root: str, first: str) -> bool:
    """Whether an image has a file where Pascal VOC or YOLO keeps its boxes."""
    stem = os.path.splitext(first)[0]
    places = [re.sub(r"JPEGImages(?=/)", "Annotations", stem) + ".xml"]
    places.append(re.sub(r"\bimages(?=/)", "labels", stem) + ".txt")
    return any(os.path.isfile(unlimited(os.path.join(root, place))) for place in places)


def table_advice(root: str, inner: str, listing: Listing) -> str | None:
    """How to read the table that labels the files of the folder `inner`, if there is one."""
    call = next(_table_calls(root, inner, listing.names), None)
    return call and f"For the labels in its table, call {call}"


def better_call(root: str, inner: str, listing: Listing) -> str:
    """How to load the dataset in `root`, whose files lie in its folder `inner`."""
    folder, names = os.path.join(root, *inner.split("/")), listing.names
    first = next(name for name in names if name.startswith(f"{inner}/"))
    if extension_of(first) in SOUND_EXTENSIONS and has_transcript(root, first):
        return f"For the sounds and transcripts, call fio.AudioFolder({folder!r}, transcripts=True)"
    if advice := table_advice(root, inner, listing):
        return advice
    cure = f"For what lies inside, call fio.open({folder!r})"
    if call := next(_mask_calls(root, inner, names), None):
        cure = f"For images with their masks, call {call}. {cure}"
    if _has_box_files(root, first):
        cure += ". That has no boxes: convert those to COCO's format, for fio.Coco"
    return cure
