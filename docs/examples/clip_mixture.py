"""Train a small CLIP on a mixture of tars and Parquet files. A second run resumes the first.

python clip_mixture.py "shards/*.tar" "tables/*.parquet"

The tars' samples have a .jpg and a .txt member, and the tables the columns `image` and `caption`.
"""

import argparse
import re
import zlib
from pathlib import Path

import torch
from torch import nn

import fastio_transforms as T
import pyfastio as fio

SIDE, WORDS, VOCABULARY, WIDTH = 32, 16, 4096, 64


def tokenise(caption):
    """Hash each word to a number, so that there is no vocabulary to download. 0 pads."""
    words = re.findall(r"\w+", caption.lower())[:WORDS]
    tokens = [1 + zlib.crc32(word.encode()) % (VOCABULARY - 1) for word in words]
    return tokens + [0] * (WORDS - len(tokens))


def collate(batch):
    """It runs on the loader's workers, so the training loop does not wait for the tokeniser."""
    tokens = torch.tensor([tokenise(caption) for caption in batch["caption"]])
    return batch["image"], tokens, batch["__source__"]


class Clip(nn.Module):
    def __init__(self):
        super().__init__()
        self.images = nn.Sequential(
            nn.Conv2d(3, WIDTH // 2, 4, stride=4),
            nn.GELU(),
            nn.Conv2d(WIDTH // 2, WIDTH, 3, stride=2),
            nn.GELU(),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(WIDTH, WIDTH),
        )
        self.texts = nn.Sequential(
            nn.EmbeddingBag(VOCABULARY, WIDTH, padding_idx=0), nn.Linear(WIDTH, WIDTH)
        )
        self.log_scale = nn.Parameter(torch.tensor(1 / 0.07).log())

    def forward(self, images, tokens):
        """How well each image, in the rows, matches each caption."""
        images = nn.functional.normalize(self.images(images))
        texts = nn.functional.normalize(self.texts(tokens))
        return self.log_scale.exp() * images @ texts.T


def contrastive_loss(scores):
    partners = torch.arange(len(scores))
    return sum(nn.functional.cross_entropy(each, partners) for each in (scores, scores.T)) / 2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tars")
    parser.add_argument("parquet")
    parser.add_argument("--weights", type=float, nargs=2, default=[3, 1])
    parser.add_argument("--steps", type=int, default=1000, help="the step to stop at")
    parser.add_argument("--checkpoint", type=Path, default=Path("clip.pt"))
    options = parser.parse_args()

    kinds = {"image": fio.fields.Image, "caption": fio.fields.Text}
    tars = fio.TarShards(options.tars, fields=kinds, rename={"image": "jpg", "caption": "txt"})
    tables = fio.Parquet(options.parquet, fields=kinds)
    loader = fio.Loader(
        fio.Mix([tars, tables], options.weights),
        32,
        shuffle=True,
        last_batch="drop",
        pipeline=[T.RandomResizedCrop(SIDE, scale=(0.9, 1)), T.Normalize(0.45, 0.27)],
        fields=["image", "caption", "__source__"],
        output="torch",
        collate=collate,
    )

    torch.manual_seed(0)
    model, step = Clip(), 0
    optimiser = torch.optim.AdamW(model.parameters(), 2e-3)
    parts = {"model": model, "optimiser": optimiser, "loader": loader}
    if options.checkpoint.exists():
        saved = torch.load(options.checkpoint)
        step = saved["step"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    with tars, tables, loader:
        while step < options.steps:
            for images, tokens, sources in loader:
                loss = contrastive_loss(model(images, tokens))
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                step += 1
                print(f"step {step}: loss {loss:.3f}, {int(sources.sum())} pairs from Parquet")
                if step % 100 == 0 or step == options.steps:
                    states = {name: part.state_dict() for name, part in parts.items()}
                    torch.save({"step": step, **states}, options.checkpoint)
                if step == options.steps:
                    break
    return model


if __name__ == "__main__":
    main()
