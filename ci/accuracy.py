"""Check that accuracy does not move when fastio replaces torchvision or timm's transform.

python ci/accuracy.py cifar10 FOLDER    # holds train/ and test/, in class folders
python ci/accuracy.py resnet18 FOLDER   # photos in class folders; downloads timm's weights
"""

import argparse
import runpy
import statistics
import sys
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

import fastio_transforms as T
import pyfastio as fio

EXAMPLE = Path(__file__).resolve().parents[1] / "docs" / "examples" / "cifar10.py"
SEEDS = (0, 1, 2)
EPOCHS = 5


def _torchvision_loader(
    folder: Path, steps: list[Any], mean: Any, std: Any, **options: Any
) -> DataLoader[Any]:
    pipeline = transforms.Compose([*steps, transforms.ToTensor(), transforms.Normalize(mean, std)])
    return DataLoader(datasets.ImageFolder(folder, pipeline), **options)


def cifar10(data: Path) -> bool:
    example = runpy.run_path(str(EXAMPLE))
    shared = {"mean": example["MEAN"], "std": example["STD"], "batch_size": example["BATCH_SIZE"]}
    augment = [
        transforms.RandomResizedCrop(32, example["SCALE"]),
        transforms.RandomHorizontalFlip(),
    ]
    peer = (
        _torchvision_loader(data / "train", augment, shuffle=True, **shared),
        _torchvision_loader(data / "test", [], **shared),
    )
    means = []
    for name in ("fastio", "torchvision"):
        scores = []
        for seed in SEEDS:
            torch.manual_seed(seed)
            train, test = example["loaders"](data, seed) if name == "fastio" else peer
            model = example["network"]()
            optimizer = torch.optim.AdamW(model.parameters())
            for epoch in range(EPOCHS):
                for batch in train:
                    example["train_step"](model, optimizer, batch, epoch / EPOCHS)
            scores.append(100 * example["accuracy"](model, test))
        means.append(statistics.mean(scores))
        print(f"{name}: {means[-1]:.2f}% ({', '.join(f'{s:.2f}' for s in scores)})", flush=True)
    return bool(abs(means[0] - means[1]) <= 1.5 and min(means) > 50)


@torch.no_grad()
def resnet18(photos: Path) -> bool:
    import timm

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    data: Any = timm.data  # It has no annotations.
    config = data.resolve_data_config({}, model=model)
    peer = DataLoader(datasets.ImageFolder(photos, data.create_transform(**config)), 20)
    pipeline = T.timm_pipeline(**config)
    with fio.Loader(photos, 20, pipeline=pipeline, output="torch", as_tuple=True) as loader:
        ours, theirs = (
            torch.cat([model(images).argmax(1) for images, _ in batches])
            for batches in (loader, peer)
        )
    same = int((ours == theirs).sum())
    print(f"the same top-1 class on {same} of {len(ours)} photos")
    return same >= 0.99 * len(ours)


if __name__ == "__main__":
    checks = {"cifar10": cifar10, "resnet18": resnet18}
    parser = argparse.ArgumentParser(description="Compare accuracy with another loader's.")
    parser.add_argument("check", choices=checks)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    sys.exit(0 if checks[arguments.check](arguments.folder) else "outside the tolerance")
