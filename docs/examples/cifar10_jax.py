"""A small network on CIFAR-10 in JAX, fed with bfloat16.

    python cifar10_jax.py DATA
    python cifar10_jax.py DATA --coordinator HOST:PORT --processes 2 --process 0    # and 1

DATA holds train/, with one folder per class. Batches are numpy arrays, so torch is not needed.
"""

import argparse
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import fastio_transforms as T
import pyfastio as fio


def loss_of(weights: Any, images: jax.Array, labels: jax.Array) -> jax.Array:
    first, second = (layer.astype(jnp.bfloat16) for layer in weights)
    scores = jax.nn.relu(images.reshape(len(images), -1) @ first) @ second
    chances = jax.nn.log_softmax(scores.astype(jnp.float32))
    return -(chances * jax.nn.one_hot(labels, 10)).sum(axis=1).mean()


@jax.jit
def train_step(weights: Any, images: jax.Array, labels: jax.Array) -> tuple[Any, jax.Array]:
    loss, slopes = jax.value_and_grad(loss_of)(weights, images, labels)
    return jax.tree.map(lambda layer, slope: layer - 0.02 * slope, weights, slopes), loss


def main() -> None:
    parser = argparse.ArgumentParser(description="Train on CIFAR-10 in JAX.")
    parser.add_argument("data", type=Path)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--coordinator", metavar="HOST:PORT", help="the address of process 0")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--process", type=int, default=0)
    options = parser.parse_args()
    if address := options.coordinator:
        jax.distributed.initialize(
            address,
            options.processes,
            options.process,
            cluster_detection_method="deactivate",
            coordinator_bind_address=address,
        )

    loader = fio.Loader(
        options.data / "train",
        64,
        pipeline=[
            T.RandomCrop(32, padding=4),
            T.Normalize(0.5, 0.25, layout="HWC"),
            T.Convert(jnp.bfloat16),
        ],
        shuffle=True,
        last_batch="drop",  # A batch of another size would be compiled for.
        as_tuple=True,
        rank=jax.process_index(),
        world_size=jax.process_count(),
    )
    by_rows = NamedSharding(Mesh(jax.devices(), ("rows",)), PartitionSpec("rows"))
    shapes = (32 * 32 * 3, 128), (128, 10)
    weights = [0.02 * jax.random.normal(jax.random.key(n), shape) for n, shape in enumerate(shapes)]
    for epoch in range(options.epochs):
        losses = []
        for batch in loader:
            images, labels = jax.make_array_from_process_local_data(by_rows, batch)
            weights, loss = train_step(weights, images, labels)
            losses.append(float(loss))
        mean, rows = sum(losses) / len(losses), len(losses) * len(images)
        print(f"epoch {epoch}: loss {mean:.4f} on {rows} images of {images.dtype}", flush=True)


if __name__ == "__main__":
    main()
