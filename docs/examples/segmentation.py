"""Train a tiny FCN with torchvision's recipe for semantic segmentation.

python segmentation.py IMAGES MASKS --classes 21   # A mask is a PNG with its photo's stem.
torchrun --nproc-per-node 2 segmentation.py IMAGES MASKS --classes 21
"""

import argparse
import os

import torch
import torch.distributed as dist
from torch import nn
from torchvision.models.segmentation import FCN

import fastio_transforms as T
import pyfastio as fio

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
IGNORED = 255
WIDTH = 16


class Backbone(nn.Sequential):
    def forward(self, images):
        return {"out": super().forward(images)}


def network(classes):
    """Any of torchvision's models for segmentation can take its place, such as fcn_resnet50."""
    backbone = Backbone(
        nn.Conv2d(3, WIDTH, 3, 2, 1), nn.ReLU(), nn.Conv2d(WIDTH, WIDTH, 3, 2, 1), nn.ReLU()
    )
    return FCN(backbone, nn.Conv2d(WIDTH, classes, 1))


def pipeline(side):
    base = side * 520 // 480
    return [
        T.RandomResize(base // 2, base * 2),
        T.RandomHorizontalFlip(),
        T.RandomCrop(side, pad_if_needed=True, fill={"mask": IGNORED}),
        T.Normalize(MEAN, STD),
        T.Convert("int64", on="mask"),
    ]


def train_step(model, optimiser, batch):
    scores = model(batch["image"])["out"]
    loss = nn.functional.cross_entropy(scores, batch["mask"], ignore_index=IGNORED)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.item()


def train(options, device):
    torch.manual_seed(0)
    pairs = fio.Files({"image": options.images, "mask": options.masks})
    model = network(options.classes).to(device)
    if dist.is_initialized():
        model = nn.parallel.DistributedDataParallel(model)
    optimiser = torch.optim.AdamW(model.parameters(), 0.01)
    steps = pipeline(options.side)
    # Under torchrun, each rank takes its own part of one order.
    with fio.Loader(pairs, 4, pipeline=steps, shuffle=True, device=device) as loader:
        for epoch in range(options.epochs):
            losses = [train_step(model, optimiser, batch) for batch in loader]
            if not dist.is_initialized() or dist.get_rank() == 0:
                print(f"epoch {epoch}: loss {sum(losses) / len(losses):.3f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images")
    parser.add_argument("masks")
    parser.add_argument("--classes", type=int, required=True)
    parser.add_argument("--side", type=int, default=480)
    parser.add_argument("--epochs", type=int, default=10)
    options = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cuda":
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    if "RANK" in os.environ:
        dist.init_process_group("nccl" if device == "cuda" else "gloo")
    try:
        train(options, device)
    finally:
        if dist.is_initialized():
            dist.destroy_process_group()


if __name__ == "__main__":
    main()
