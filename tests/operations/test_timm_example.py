"""docs/examples/timm_recipe.py, and timm's trained ResNet-18 on real photos."""

import importlib.util
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from hugging import with_public_model
from launching import needs_gloo, python, start_ranks
from places import ROOT

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("timm"), reason="needs timm")


def write_shades(root, per_class):
    """A dark class and a bright one."""
    rng = np.random.default_rng(per_class)
    for name, low in (("dark", 0), ("bright", 175)):
        (root / name).mkdir(parents=True)
        for number in range(per_class):
            pixels = rng.integers(low, low + 80, (40, 48, 3), np.uint8)
            Image.fromarray(pixels).save(root / name / f"{number}.jpg")


@pytest.mark.parametrize("ranks", [1, pytest.param(2, marks=needs_gloo)])
def test_the_example_learns(tmp_path, ranks):
    write_shades(tmp_path / "train", 100)
    write_shades(tmp_path / "val", 13)
    options = f". --model test_resnet --img-size 32 --batch-size {24 // ranks} --epochs 6 --lr 5e-3"
    example = ROOT / "docs" / "examples" / "timm_recipe.py"
    run = python if ranks == 1 else lambda folder, *more: start_ranks(folder, ranks, *more)
    output = run(tmp_path, example, *options.split())
    epochs = re.findall(r"epoch \d: 8 steps, loss \S+, (\d+) of 26 right", output)
    assert len(epochs) == 6 and int(epochs[-1]) >= 24, output


def test_resnet18_gives_the_same_classes_through_timms_transform_and_ours(real_data):
    variables = with_public_model("timm/resnet18.a1_in1k") | {"OMP_NUM_THREADS": "1"}
    command = [sys.executable, ROOT / "ci" / "accuracy.py", "resnet18", real_data / "imagenet"]
    result = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    same, photos = map(int, re.search(r"on (\d+) of (\d+) photos", result.stdout).groups())
    assert same >= 0.99 * photos > 0
