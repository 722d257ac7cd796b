"""Train a small network on CIFAR-10, alone or under torchrun, with checkpoints.

    python cifar10.py DATA --checkpoint run.pt
    torchrun --nproc-per-node 2 cifar10.py DATA --checkpoint run.pt

DATA holds train/ and test/, each with one folder per class. Run the same command again after an
interruption, with any number of processes, and training goes on from the last checkpoint.
"""

import argparse
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import nn

import fastio_transforms as T
import pyfastio as fio

MEAN, STD = (0.491, 0.482, 0.447), (0.247, 0.243, 0.262)
SCALE = (0.7, 1.0)
BATCH_SIZE = 64


def network() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in ((3, 16), (16, 32), (32, 64)):
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        layers += [convolution, nn.MaxPool2d(2), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * 4 * 4, 10))


def loaders(
    data: Path, seed: int = 0, device: str = "cpu", last_test_batch: str = "uneven"
) -> tuple[fio.Loader, fio.Loader]:
    train_set = fio.ImageFolder(data / "train")
    test_set = fio.ImageFolder(data / "test", classes=train_set.classes)
    normalize = T.Normalize(MEAN, STD)
    augment = [T.RandomResizedCrop(32, SCALE), T.RandomHorizontalFlip(), normalize]
    shared: dict[str, Any] = {"device": device, "as_tuple": True}
    # The seed is the same on every rank: each takes its own part of one order.
    train = fio.Loader(train_set, BATCH_SIZE, pipeline=augment, shuffle=True, seed=seed, **shared)
    test = fio.Loader(test_set, 256, pipeline=[normalize], last_batch=last_test_batch, **shared)
    return train, test


def train_step(
    model: nn.Module, optimizer: torch.optim.Optimizer, batch: Any, progress: float
) -> None:
    """`progress` runs from 0 to 1 over the whole training."""
    images, labels = batch
    for group in optimizer.param_groups:
        group["lr"] = 0.004 * (1 - progress)
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()


@torch.no_grad()
def accuracy(model: nn.Module, batches: Iterable[Any]) -> float:
    model.eval()
    counts = torch.zeros(2, device=next(model.parameters()).device)
    for images, labels in batches:
        counts[0] += (model(images).argmax(1) == labels).sum()
        counts[1] += len(labels)
    if dist.is_initialized():
        dist.all_reduce(counts)
    return float(counts[0] / counts[1])


def save(path: Path, parts: dict[str, Any]) -> None:
    # The loader's state is the same on every rank, so one copy is enough.
    if not dist.is_initialized() or dist.get_rank() == 0:
        unfinished = path.with_suffix(".partial")
        torch.save({name: part.state_dict() for name, part in parts.items()}, unfinished)
        unfinished.replace(path)


def run(options: argparse.Namespace, device: str) -> None:
    torch.manual_seed(options.seed)
    train, test = loaders(options.data, options.seed, device)
    model = network().to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    parts: dict[str, Any] = {"model": model, "optimizer": optimizer, "loader": train}
    if options.checkpoint.exists():
        for name, state in torch.load(options.checkpoint, map_location=device).items():
            parts[name].load_state_dict(state)
    parallel = nn.parallel.DistributedDataParallel(model) if dist.is_initialized() else model

    steps = 0
    for epoch in range(train.state_dict()["epoch"], options.epochs):
        model.train()
        for batch in train:
            train_step(parallel, optimizer, batch, epoch / options.epochs)
            steps += 1
            if steps % options.save_every == 0:
                save(options.checkpoint, parts)
            if steps == options.stop_after:
                return
        # The bare model, since ranks may differ by a step here.
        score = accuracy(model, test)
        if not dist.is_initialized() or dist.get_rank() == 0:
            print(f"epoch {epoch}: accuracy {score:.1%}", flush=True)
    save(options.checkpoint, parts)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a small network on CIFAR-10.")
    parser.add_argument("data", type=Path)
    parser.add_argument("--checkpoint", type=Path, default=Path("cifar10.pt"))
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--save-every", type=int, default=100, metavar="STEPS")
    parser.add_argument("--stop-after", type=int, metavar="STEPS", help="as if pre-empted")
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
