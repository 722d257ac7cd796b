"""docs/examples/clip_mixture.py learns from both its sources, and resumes exactly."""

import re
import runpy
import sys

import numpy as np
import pytest

from photos import encode
from places import ROOT
from tables import pa, write
from tars import write_tar

torch = pytest.importorskip("torch")

# Each source has colours of its own, so a model that knows them all has learnt from both.
IN_TARS = {"red": (220, 30, 30), "green": (30, 200, 30), "blue": (30, 30, 220)}
IN_TABLES = {"yellow": (230, 220, 30), "white": (240, 240, 240), "purple": (150, 30, 170)}


def pairs(colours, count):
    rng = np.random.default_rng(count)
    for name in list(colours) * (count // len(colours)):
        pixels = rng.normal(colours[name], 20, (*rng.integers(36, 48, 2), 3)).clip(0, 255)
        yield encode(pixels.astype(np.uint8)), f"A {name} wall."


def test_it_learns_and_a_second_run_goes_on_where_the_first_stopped(tmp_path, monkeypatch, capsys):
    members = {}
    for number, (image, caption) in enumerate(pairs(IN_TARS, 150)):
        members |= {f"{number}.jpg": image, f"{number}.txt": caption.encode()}
    write_tar(tmp_path / "a.tar", members)
    images, captions = zip(*pairs(IN_TABLES, 90), strict=True)
    write(tmp_path / "a.parquet", pa.table({"image": images, "caption": captions}))
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(str(ROOT / "docs" / "examples" / "clip_mixture.py"))

    def train(steps, checkpoint):
        arguments = f"*.tar *.parquet --steps {steps} --checkpoint {checkpoint}"
        monkeypatch.setattr(sys, "argv", ["clip_mixture.py", *arguments.split()])
        return example["main"](), capsys.readouterr().out

    model, log = train(30, "whole.pt")
    (_, first), (resumed, second) = train(11, "parts.pt"), train(30, "parts.pt")
    assert first + second == log
    torch.testing.assert_close(resumed.state_dict(), model.state_dict())

    from_tables = list(map(int, re.findall(r"(\d+) pairs from Parquet", log)))
    assert len(from_tables) == 30 and np.mean(from_tables) == pytest.approx(32 / 4, abs=0.5)

    colours = IN_TARS | IN_TABLES
    walls = (torch.tensor(list(colours.values())) / 255 - 0.45) / 0.27
    tokens = torch.tensor([example["tokenise"](f"a {name} wall") for name in colours])
    scores = model(walls[:, :, None, None].expand(-1, -1, 32, 32), tokens)
    assert scores.argmax(dim=1).tolist() == list(range(6))
