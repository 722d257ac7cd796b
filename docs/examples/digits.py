"""Train a small network to recognise spoken digits, and test it on other recordings.

python digits.py FOLDER   # with class folders of sound files, such as 0/ to 9/
"""

import argparse

import torch
from torch import nn

import fastio_transforms as T
import pyfastio as fio

BANDS, WIDTH = 32, 64


class Classifier(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Conv1d(inputs, WIDTH, 3, padding="same", dilation=dilation)
            for inputs, dilation in [(2 * BANDS, 1), (WIDTH, 2), (WIDTH, 4)]
        )
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, classes))

    def forward(self, sounds):
        features, lengths = sounds.padded()  # (batch, frames, features), and each sound's frames
        real = torch.arange(features.shape[1]) < lengths[:, None, None]
        x = features.transpose(1, 2)
        for layer in self.layers:
            x = layer(x).relu() * real  # so that padding changes nothing
        return self.head(x.amax(dim=2))


def pipeline(training):
    return [
        *([T.SpeedPerturb((0.9, 1.1))] if training else []),
        T.TrimSilence(-35, window_length=200),
        T.Preemphasis(),
        T.Spectrogram(200, 80, nfft=256),
        T.MelFilterBank(BANDS),
        T.ToDecibels(cutoff_db=-60),
        T.NormalizeFeatures(per_feature=False),
        *([T.SpecAugment(freq_masks=1, freq_width=4, time_fraction=0.1)] if training else []),
        T.SpliceFrames(2, 2),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--epochs", type=int, default=40)
    options = parser.parse_args()
    torch.manual_seed(0)

    sounds = fio.AudioFolder(options.folder, sample_rate=8000, channels=1)
    held_out = range(0, len(sounds), 4)
    common = {"batch_size": 16, "output": "torch", "bucket_by": "audio", "bucket_steps": 4}
    rest = [index for index in range(len(sounds)) if index not in held_out]
    train = fio.Loader(sounds, pipeline=pipeline(True), indices=rest, shuffle=True, **common)
    test = fio.Loader(sounds, pipeline=pipeline(False), indices=held_out, **common)

    model = Classifier(len(sounds.classes))
    optimiser = torch.optim.AdamW(model.parameters())
    steps = options.epochs * len(train)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps)
    with train:
        for epoch in range(options.epochs):
            total = 0
            for batch in train:
                loss = nn.functional.cross_entropy(model(batch["audio"]), batch["label"])
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                schedule.step()
                total += loss.item()
            print(f"epoch {epoch}: loss {total / len(train):.3f}")

    with test, torch.no_grad():
        right = sum(int((model(b["audio"]).argmax(dim=1) == b["label"]).sum()) for b in test)
    print(f"{right} of {len(held_out)} held-out sounds are right: {right / len(held_out):.1%}")
    return right / len(held_out)


if __name__ == "__main__":
    main()
