"""The network of cifar10.py under Hugging Face Accelerate.

    python cifar10_accelerate.py DATA --folder run
    torchrun --nproc-per-node 2 cifar10_accelerate.py DATA --folder run

Beside the loaders, only the import of Accelerator is fastio's. Run the same command again after an
interruption, and training goes on from the last checkpoint.
"""

import argparse
from pathlib import Path

import torch
from accelerate import DataLoaderConfiguration
from cifar10 import loaders, network

from pyfastio.integrations import Accelerator


def main() -> None:
    parser = argparse.ArgumentParser(description="Train on CIFAR-10 under Accelerate.")
    parser.add_argument("data", type=Path)
    parser.add_argument("--folder", type=Path, default=Path("cifar10-run"))
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--stop-after", type=int, metavar="STEPS", help="as if pre-empted")
    options = parser.parse_args()

    accelerator = Accelerator(
        cpu=not torch.cuda.is_available(),
        gradient_accumulation_steps=2,
        dataloader_config=DataLoaderConfiguration(use_stateful_dataloader=True),
    )
    torch.manual_seed(0)
    model = network()
    optimizer = torch.optim.AdamW(model.parameters(), 0.002)
    train, test = loaders(options.data, last_test_batch="partial")
    model, optimizer, train, test = accelerator.prepare(model, optimizer, train, test)
    if options.folder.exists():
        accelerator.load_state(options.folder)  # This restores the loaders' places too.

    steps = 0
    for epoch in range(train.state_dict()["epoch"], options.epochs):
        model.train()
        for images, labels in train:
            with accelerator.accumulate(model):
                accelerator.backward(torch.nn.functional.cross_entropy(model(images), labels))
                optimizer.step()
                optimizer.zero_grad()
            steps += accelerator.sync_gradients
            if steps == options.stop_after:
                break
        accelerator.save_state(options.folder)
        if steps == options.stop_after:
            break
        model.eval()
        with torch.no_grad():
            hits = [accelerator.gather_for_metrics(model(x).argmax(1) == y) for x, y in test]
        right = torch.cat(hits)
        accelerator.print(f"epoch {epoch}: {right.sum()} of {len(right)} right")
    accelerator.end_training()


if __name__ == "__main__":
    main()
