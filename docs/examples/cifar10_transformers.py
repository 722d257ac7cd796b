"""A small ResNet on CIFAR-10, under the Hugging Face Trainer.

    python cifar10_transformers.py DATA --folder run
    torchrun --nproc-per-node 2 cifar10_transformers.py DATA --folder run

DATA holds train/ and test/, each with one folder per class. Beside the loaders, only the import of
Trainer is fastio's. Run the same command again after an interruption, and training goes on from the
last checkpoint. To resume several ranks on CPUs, the Trainer needs ACCELERATE_TORCH_DEVICE=cpu.
"""

import argparse
from pathlib import Path
from typing import Any

import torch
from transformers import ResNetConfig, ResNetForImageClassification, TrainingArguments

import fastio_transforms as T
import pyfastio as fio
from pyfastio.integrations import Trainer

NAMES = {"pixel_values": "image", "labels": "label"}


def accuracy(results: Any) -> dict[str, float]:
    return {"accuracy": (results.predictions.argmax(1) == results.label_ids).mean()}


def main() -> None:
    parser = argparse.ArgumentParser(description="Train on CIFAR-10 under the Trainer.")
    parser.add_argument("data", type=Path)
    parser.add_argument("--folder", type=Path, default=Path("cifar10-run"))
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--save-every", type=int, default=100, metavar="STEPS")
    options = parser.parse_args()

    normalize = T.Normalize(0.5, 0.5)
    augment = [T.RandomCrop(32, padding=4), T.RandomHorizontalFlip(), normalize]
    train = fio.Loader(options.data / "train", 64, pipeline=augment, shuffle=True, rename=NAMES)
    test = fio.Loader(options.data / "test", 256, pipeline=[normalize], rename=NAMES)

    torch.manual_seed(0)
    config = ResNetConfig(embedding_size=16, hidden_sizes=[32, 64], depths=[1, 1], num_labels=10)
    arguments = TrainingArguments(
        options.folder,
        num_train_epochs=options.epochs,
        learning_rate=0.002,
        eval_strategy="epoch",
        save_steps=options.save_every,
        use_cpu=not torch.cuda.is_available(),
    )
    model = ResNetForImageClassification(config)
    trainer = Trainer(
        model, arguments, train_dataset=train, eval_dataset=test, compute_metrics=accuracy
    )
    trainer.train(resume_from_checkpoint=any(options.folder.glob("checkpoint-*")))
    results = trainer.predict(test)
    if trainer.is_world_process_zero():
        print(f"{len(results.predictions)} predictions, {results.metrics['test_accuracy']:.1%}")


if __name__ == "__main__":
    main()
