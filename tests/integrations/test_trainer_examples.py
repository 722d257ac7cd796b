"""The examples for trainers, each on one rank and on two."""

import importlib.util
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from launching import EXAMPLES, ONE_AND_TWO_RANKS, free_port, python, start_ranks

pytestmark = pytest.mark.parametrize("ranks", ONE_AND_TWO_RANKS)


def needs(name):
    return pytest.mark.skipif(not importlib.util.find_spec(name), reason=f"needs {name}")


def launch(folder, ranks, example, *commands):
    """Run each list of arguments in turn, in one process a rank, since the imports are slow."""
    lines = [f"import sys; sys.path.insert(0, {str(EXAMPLES)!r}); import {example}"]
    lines += [f"sys.argv[1:] = {[*map(str, each)]!r}; {example}.main()" for each in commands]
    arguments = "-X", "utf8", "-c", "\n".join(lines)
    return python(folder, *arguments) if ranks == 1 else start_ranks(folder, ranks, *arguments)


def same_weights(*files):
    from safetensors.numpy import load_file

    first, second = (load_file(file / "model.safetensors") for file in files)
    return first.keys() == second.keys() and all((first[n] == second[n]).all() for n in first)


@needs("accelerate")
def test_accelerate_resumes_to_the_same_weights(tiny_cifar, tmp_path, ranks):
    def run(folder, *more):
        command = tiny_cifar, "--epochs", 2, "--folder", folder, *more
        return launch(tmp_path, ranks, "cifar10_accelerate", command)

    assert re.search(r"epoch 1: \d of 9 right", run("whole"))
    run("cut", "--stop-after", 1)
    assert not same_weights(tmp_path / "whole", tmp_path / "cut")
    run("cut")
    assert same_weights(tmp_path / "whole", tmp_path / "cut")


@needs("transformers")
def test_the_trainer_resumes_to_the_same_weights(tiny_cifar, tmp_path, ranks):
    def run(folder):
        command = tiny_cifar, "--epochs", 2, "--save-every", 4, "--folder", folder
        return launch(tmp_path, ranks, "cifar10_transformers", command)

    assert "9 predictions" in run("whole")
    shutil.copytree(tmp_path / "whole" / "checkpoint-4", tmp_path / "cut" / "checkpoint-4")
    run("cut")
    last = {1: "checkpoint-10", 2: "checkpoint-6"}[ranks]
    assert same_weights(tmp_path / "whole" / last, tmp_path / "cut" / last)


@needs("lightning")
def test_lightning_resumes_validates_and_predicts(tiny_cifar, tmp_path, ranks):
    import torch

    options = tiny_cifar, "--save-every", 1, "--devices", ranks
    runs = [("whole", 12), ("cut", 7), ("cut", 10), ("cut", 12)]
    commands = [(*options, "--folder", folder, "--steps", steps) for folder, steps in runs]
    output = launch(tmp_path, ranks, "cifar10_lightning", *commands)
    whole, cut = (torch.load(tmp_path / name / "last.ckpt") for name in ("whole", "cut"))
    assert whole["global_step"] == cut["global_step"] == 12
    torch.testing.assert_close(whole["state_dict"], cut["state_dict"], rtol=0, atol=0)
    firsts = re.findall(r"accuracy ([\d.]+)%; (\d+) predictions", output)[:: len(runs)]
    assert sum(int(count) for _, count in firsts) == 9
    assert {accuracy for accuracy, _ in firsts} < {f"{100 * n / 9:.1f}" for n in range(10)}


@needs("jax")
def test_jax_learns_from_bfloat16(tiny_cifar, tmp_path, ranks):
    group = ["--coordinator", f"127.0.0.1:{free_port()}", "--processes", ranks] * (ranks > 1)

    def run(rank):
        command = EXAMPLES / "cifar10_jax.py", tiny_cifar, *group, "--process", rank
        output = python(tmp_path, *command, JAX_PLATFORMS="cpu")
        return re.findall(r"loss ([\d.]+) on 256 images of bfloat16", output)

    with ThreadPoolExecutor(ranks) as threads:
        losses, *others = threads.map(run, range(ranks))
    assert len(losses) == 5 and float(losses[-1]) < 0.7 * float(losses[0])
    assert others == [losses] * (ranks - 1)
