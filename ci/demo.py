"""Pack a folder of photos, time the loader on it and draw a contact sheet."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

from environment import Environment
from shell import BUILD, step

OUTPUT = BUILD / "demo"
COPIES = 128
# As JSON, because under conda on Windows the two Pythons write text in different encodings.
FIND_SKLEARN = "import json, importlib.util as u; print(json.dumps(u.find_spec('sklearn').origin))"


def sample_photos(environment: Environment) -> Path:
    """A folder with a class for each photo that scikit-learn ships, copied to fill batches."""
    package = Path(json.loads(environment.run("python", "-c", FIND_SKLEARN, quiet=True))).parent
    folder = OUTPUT / "photos"
    for photo in (package / "datasets" / "images").glob("*.jpg"):
        (folder / photo.stem).mkdir(parents=True, exist_ok=True)
        for copy in range(COPIES):
            shutil.copyfile(photo, folder / photo.stem / f"{copy:03}.jpg")
    return folder


def demo(environment: Environment, folder: Path | None) -> None:
    if folder is None:
        folder = sample_photos(environment)
        print(f"No folder was given: using {COPIES} copies of each of scikit-learn's photos.")
    OUTPUT.mkdir(parents=True, exist_ok=True)
    packed, sheet = OUTPUT / "photos.fio", OUTPUT / "sheet.png"
    with step("Packing and loading"):
        environment.run("fastio", "pack", folder, packed, "--overwrite")
        environment.run("fastio", "bench", packed)
        environment.run("fastio", "preview", packed, "-o", sheet, "--augment")
    print(f"The contact sheet is {sheet}")
    print(f"To go on, use {environment.find('python')} and {environment.find('fastio')}")
