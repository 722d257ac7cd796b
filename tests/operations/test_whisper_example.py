"""docs/examples/finetune_whisper.py, on openai/whisper-tiny and spoken digits."""

import importlib.util
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

from hugging import with_public_model
from places import ROOT

MODEL = "openai/whisper-tiny"
WORDS = "ZERO ONE TWO THREE FOUR FIVE SIX SEVEN EIGHT NINE".split()


@pytest.fixture
def with_model():
    """The variables of a process that finds the model, and so needs no network."""
    for library in ("torch", "transformers"):
        if not importlib.util.find_spec(library):
            pytest.skip(f"needs {library}")
    return with_public_model(MODEL)


def write_digits(real_data, root):
    """A recording of each digit, laid out as LibriSpeech is."""
    (chapter := root / "1" / "2").mkdir(parents=True)
    lines = []
    for digit, word in enumerate(WORDS):
        recordings = sorted((real_data / "digits" / str(digit)).glob("*.wav"))
        shutil.copy(recordings[2 * digit], chapter / f"1-2-{digit:04}.wav")
        lines.append(f"1-2-{digit:04} {word}\n")
    (chapter / "1-2.trans.txt").write_text("".join(lines), encoding="utf-8")


def test_the_second_epoch_has_a_lower_loss_than_the_first(real_data, with_model, tmp_path):
    write_digits(real_data, tmp_path)
    example = ROOT / "docs" / "examples" / "finetune_whisper.py"
    result = subprocess.run(
        [sys.executable, example, tmp_path, *"--seconds 2 --steps 9 --rate 3e-5".split()],
        env={**with_model, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    steps = re.findall(r"(\d+) clips, loss (\S+)", result.stdout)
    assert len(steps) == 9 and len({count for count, _ in steps}) > 1
    losses = [float(loss) for count, loss in steps for _ in range(int(count))]
    first, second = np.mean(losses[:10]), np.mean(losses[10:20])
    assert len(losses) >= 20 and second < first / 2, result.stdout
