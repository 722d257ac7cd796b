"""The network and loaders of cifar10.py under Lightning.

    python cifar10_lightning.py DATA --folder run [--devices 2]

Lightning takes a Loader as it is, and keeps its state in each checkpoint.
"""

import argparse
from pathlib import Path
from typing import Any

import lightning
import torch
from cifar10 import loaders, network
from lightning.pytorch.callbacks import ModelCheckpoint
from torchmetrics.classification import MulticlassAccuracy


class Classifier(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.network = network()
        self.accuracy = MulticlassAccuracy(10, average="micro")

    def training_step(self, batch: Any) -> torch.Tensor:
        images, labels = batch
        return torch.nn.functional.cross_entropy(self.network(images), labels)

    def validation_step(self, batch: Any) -> None:
        images, labels = batch
        self.accuracy.update(self.network(images), labels)
        self.log("accuracy", self.accuracy, prog_bar=True)

    def predict_step(self, batch: Any) -> torch.Tensor:
        return self.network(batch[0]).argmax(1)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters(), 0.002)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train on CIFAR-10 under Lightning.")
    parser.add_argument("data", type=Path)
    parser.add_argument("--folder", type=Path, default=Path("cifar10-run"))
    parser.add_argument("--steps", type=int, default=800)
    parser.add_argument("--save-every", type=int, default=100, metavar="STEPS")
    parser.add_argument("--devices", type=int, default=1)
    options = parser.parse_args()

    torch.manual_seed(0)
    # Built before the process group exists: the loader looks up its rank at first use.
    train, test = loaders(options.data, last_test_batch="partial")
    checkpoints = ModelCheckpoint(
        options.folder, "last", every_n_train_steps=options.save_every, enable_version_counter=False
    )
    trainer = lightning.Trainer(
        max_steps=options.steps, devices=options.devices, callbacks=[checkpoints], logger=False
    )
    last = options.folder / "last.ckpt"
    model = Classifier()
    trainer.fit(model, train, test, ckpt_path=last if last.exists() else None)
    (scores,) = trainer.validate(model, test, verbose=False)
    classes = torch.cat(trainer.predict(model, test))  # Each rank has its own samples'.
    print(f"accuracy {scores['accuracy']:.1%}; {len(classes)} predictions on this rank")


if __name__ == "__main__":
    main()
