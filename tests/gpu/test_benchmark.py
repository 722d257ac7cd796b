"""The benchmark's rows for a real GPU, with so few images that the stand-in can run them too."""

import importlib

import pytest
from decoding import torch

from places import ROOT


def test_every_contender_gives_normalised_crops(cuda, real_data, tmp_path, monkeypatch):
    pytest.importorskip("torchvision")
    monkeypatch.syspath_prepend(ROOT / "ci")
    command = importlib.import_module("bench.__main__")
    rows = command.choose(
        command.all_rows(command.Data(real_data / "imagenet", tmp_path)), ["cuda"]
    )
    contenders = {each.label: each for row in rows for each in row.contenders}
    assert len(contenders) == 4
    for contender in contenders.values():
        trials = importlib.import_module(f"bench.trials.with_{contender.library}")
        monkeypatch.setattr(trials, "pin", lambda cores: None)  # It would outlast the test.
        arguments = contender.arguments() | {"batch_size": 8, "batches": 2}
        if contender.library == "torchvision_cuda" and torch.cuda.get_device_name() == "stand-in":
            arguments["device"] = "cpu"  # The stand-in has no nvJPEG.
        batches = [batch.cpu() for batch in getattr(trials, contender.function)(**arguments)()]
        assert [(batch.shape, batch.dtype) for batch in batches] == [
            ((8, 3, 224, 224), torch.float32)
        ] * 2
        assert all(-2.2 < batch.min() < 0 < batch.max() < 2.7 for batch in batches)
