"""Train a timm model with timm's recipe, alone or under torchrun.

    python timm_recipe.py DATA
    torchrun --nproc-per-node 2 timm_recipe.py DATA

DATA holds train/ and val/, each with one folder per class. Only `loaders` differs from a script
that uses timm's `create_loader` and `Mixup`.
"""

import argparse
import os
from pathlib import Path
from typing import Any

import timm
import torch
import torch.distributed as dist
from timm.loss import SoftTargetCrossEntropy
from timm.optim import create_optimizer_v2
from timm.scheduler import CosineLRScheduler
from torch import nn

import fastio_transforms as T
import pyfastio as fio

RECIPE: dict[str, Any] = {
    "auto_augment": "rand-m9-mstd0.5-inc1",
    "re_prob": 0.25,
    "re_mode": "pixel",
    "mixup_alpha": 0.8,
    "cutmix_alpha": 1.0,
    "label_smoothing": 0.1,
}


def loaders(
    train_set: fio.ImageFolder, config: dict[str, Any], options: argparse.Namespace, device: str
) -> tuple[fio.Loader, fio.Loader]:
    classes = train_set.classes
    val_set = fio.ImageFolder(options.data / "val", classes=classes)
    augment = T.timm_pipeline(**config, is_training=True, num_classes=len(classes), **RECIPE)
    batches, centre = fio.Repeated(options.batch_size, repeats=3), T.timm_pipeline(**config)
    both: dict[str, Any] = {"device": device, "as_tuple": True}
    return (
        fio.Loader(train_set, batches, pipeline=augment, shuffle=True, last_batch="drop", **both),
        fio.Loader(val_set, options.batch_size, pipeline=centre, last_batch="uneven", **both),
    )


def train_epoch(model: nn.Module, optimizer: torch.optim.Optimizer, loader: fio.Loader) -> float:
    """Returns this rank's mean loss."""
    model.train()
    criterion, losses = SoftTargetCrossEntropy(), []
    for images, targets in loader:
        optimizer.zero_grad()
        loss = criterion(model(images), targets)
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return float(torch.stack(losses).mean())


@torch.no_grad()
def evaluate(model: nn.Module, loader: fio.Loader, device: str) -> list[int]:
    """Returns how many images all ranks got right, and how many they saw."""
    model.eval()
    counts = torch.zeros(2, dtype=torch.int64, device=device)
    for images, labels in loader:
        counts[0] += (model(images).argmax(1) == labels).sum()
        counts[1] += len(labels)
    if dist.is_initialized():
        dist.all_reduce(counts)
    return counts.tolist()


def run(options: argparse.Namespace, device: str) -> None:
    torch.manual_seed(0)
    train_set = fio.ImageFolder(options.data / "train")
    model = timm.create_model(options.model, num_classes=len(train_set.classes)).to(device)
    config = timm.data.resolve_data_config({"img_size": options.img_size}, model=model)
    train, val = loaders(train_set, config, options, device)
    parallel = nn.parallel.DistributedDataParallel(model) if dist.is_initialized() else model
    optimizer = create_optimizer_v2(model, "adamw", lr=options.lr, weight_decay=0.05)
    schedule = CosineLRScheduler(optimizer, t_initial=options.epochs)
    for epoch in range(options.epochs):
        schedule.step(epoch)
        loss = train_epoch(parallel, optimizer, train)
        # The bare model, since ranks may differ by a step here.
        right, seen = evaluate(model, val, device)
        if not dist.is_initialized() or dist.get_rank() == 0:
            print(f"epoch {epoch}: {len(train)} steps, loss {loss:.3f}, {right} of {seen} right")


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a timm model with timm's recipe.")
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="resnet18")
    parser.add_argument("--img-size", type=int, help="by default the model's own")
    parser.add_argument("--batch-size", type=int, default=96)
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--lr", type=float, default=1e-3)
    options = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cuda":
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    if "RANK" in os.environ:
        dist.init_process_group("nccl" if device == "cuda" else "gloo")
    try:
        run(options, device)
    finally:
        if dist.is_initialized():
            dist.destroy_process_group()


if __name__ == "__main__":
    main()
