"""Sources of photos whose bytes no process has seen.

fastio remembers a JPEG by its checksum, for every process of the machine. So a first epoch needs
new bytes, and neither a new process nor a copy of the file will do.
"""

from pathlib import Path

from .data import Data, Input, Samples, labelled, repeated, write_manifest
from .shards import write_shards
from .stamps import stamped


def source(data: Data, name: str, layout: str, photos: Input, count: int) -> Path:
    """`count` stamped copies of the photos, as a folder, a manifest or shards.

    The contenders of a run that give the same `name` get the same source.
    """
    root = data.unseen / name
    if not root.exists():
        samples = repeated(labelled(photos()), count)
        if layout in ("folder", "manifest"):
            write_manifest(root.with_suffix(".csv"), _write_folder(root, samples))
        else:
            write_shards(root, layout, samples, _read_stamped)
    return root.with_suffix(".csv") if layout == "manifest" else root


def _read_stamped(photo: Path) -> bytes:
    return stamped(photo.read_bytes())


def _write_folder(root: Path, samples: Samples) -> Samples:
    copies = []
    for number, (photo, label) in enumerate(samples):
        path = root / photo.parent.name / f"{number:05}{photo.suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_read_stamped(photo))
        copies.append((path, label))
    return copies
