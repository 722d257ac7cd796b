"""The examples for detection and segmentation learn, on one rank and on two."""

import json
import re

import numpy as np
import pytest

from launching import EXAMPLES, ONE_AND_TWO_RANKS, python, torchrun
from packs import put
from photos import encode
from scenes import save, write_scenes

pytest.importorskip("torchvision")

COUNT, EPOCHS = 14, 4
# Runs an example, and notes which samples each of its steps trains on, and the last weights.
WATCHER = """
import json, os, pathlib, runpy, sys

del sys.argv[0]
main = runpy.run_path(sys.argv[0])["main"]
train_step, notes = main.__globals__["train_step"], {"seen": []}

def watched(model, optimiser, batch):
    if "image_id" in batch:
        notes["seen"] += batch["image_id"].tolist()
    else:
        notes["seen"] += batch["mask"].amin(dim=(1, 2)).tolist()
    loss = train_step(model, optimiser, batch)
    notes["weights"] = [each.sum().item() for each in model.parameters()]
    return loss

main.__globals__["train_step"] = watched
main()
pathlib.Path(f"rank{os.environ.get('RANK', 0)}.json").write_text(json.dumps(notes))
"""


def detection(folder):
    pytest.importorskip("pycocotools")
    save(document := write_scenes(folder, COUNT), folder / "scenes.json")
    ids = [image["id"] for image in document["images"]]
    return [EXAMPLES / "mask_rcnn.py", "images", "scenes.json"], ids


def segmentation(folder):
    """Each photo is a wall of one colour, and has a class of its own."""
    for n, colour in enumerate(np.random.default_rng(0).integers(0, 256, (COUNT, 3), np.uint8)):
        image, mask = np.full((40, 30 + n, 3), colour), np.full((40, 30 + n), n, np.uint8)
        put(folder, {f"images/{n}.jpg": encode(image), f"masks/{n}.png": encode(mask, "PNG")})
    return [EXAMPLES / "segmentation.py", "images", "masks", "--classes", 21], range(COUNT)


@pytest.mark.parametrize("ranks", ONE_AND_TWO_RANKS)
@pytest.mark.parametrize("task", [detection, segmentation])
def test_it_learns_from_every_sample_once_an_epoch(task, ranks, tmp_path):
    arguments, samples = task(tmp_path)
    (tmp_path / "watcher.py").write_text(WATCHER)
    command = ["watcher.py", *arguments, "--side", 64, "--epochs", EPOCHS]
    log = python(tmp_path, *command) if ranks == 1 else torchrun(tmp_path, ranks, *command)
    losses = list(map(float, re.findall(r"loss (\S+)", log)))
    assert len(losses) == EPOCHS and losses[-1] < losses[0]

    notes = [json.loads((tmp_path / f"rank{rank}.json").read_text()) for rank in range(ranks)]
    assert notes[0]["weights"] == notes[-1]["weights"]
    for seen in np.hstack([np.reshape(each["seen"], (EPOCHS, -1)) for each in notes]):
        assert sorted(seen) == sorted(samples)
