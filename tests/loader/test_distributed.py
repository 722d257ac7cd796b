"""Real gloo process groups, and the training examples in a short form."""

import json

import pytest

from fastio_ffcv import DatasetWriter
from fastio_ffcv.fields import IntField
from launching import EXAMPLES, needs_gloo, torchrun
from sharding import MODES

torch = pytest.importorskip("torch")

RANK_PROGRAM = """
import json, pathlib, torch, torch.distributed as dist, pyfastio as fio
from fastio_ffcv.loader import Loader, OrderOption

data = [{"x": i} for i in range(25)]
modes = ["partial", "drop", "pad", "uneven"]
loaders = {mode: fio.Loader(data, 4, shuffle=True, last_batch=mode) for mode in modes}
dist.init_process_group("gloo")
served = {}
for mode, loader in loaders.items():
    served[mode] = []
    for batch in loader:
        served[mode].append(batch["x"][batch.get("__valid__", slice(None))].tolist())
        if mode != "uneven":
            dist.all_reduce(torch.ones(1))  # would hang if step counts differed
served["unsharded"] = len(fio.Loader(data, 1, world_size=1))
ffcv = Loader("x.beton", 4, order=OrderOption.RANDOM, distributed=True, seed=3, drop_last=False)
served["ffcv"] = [[x for (batch,) in ffcv for x in batch[:, 0].tolist()] for _ in range(2)]
pathlib.Path(f"rank{dist.get_rank()}.json").write_text(json.dumps(served))
dist.destroy_process_group()
"""


@needs_gloo
def test_ranks_come_from_the_process_group(tmp_path):
    (tmp_path / "rank.py").write_text(RANK_PROGRAM)
    writer = DatasetWriter(tmp_path / "x.beton", {"x": IntField()})
    writer.from_indexed_dataset([(i,) for i in range(25)])
    torchrun(tmp_path, 2, "rank.py")
    ranks = [json.loads((tmp_path / f"rank{rank}.json").read_text()) for rank in range(2)]
    sizes = {mode: [[len(batch) for batch in rank[mode]] for rank in ranks] for mode in MODES}
    assert sizes == {
        "partial": [[4, 4, 4, 1], [4, 4, 3, 1]],
        "drop": [[4, 4, 4], [4, 4, 4]],
        "pad": [[4, 4, 4, 1], [4, 4, 4, 0]],
        "uneven": [[4, 4, 4, 1], [4, 4, 4]],
    }
    for mode in MODES:
        distinct = {x for rank in ranks for batch in rank[mode] for x in batch}
        assert len(distinct) == (24 if mode == "drop" else 25)
    assert [rank["unsharded"] for rank in ranks] == [25, 25]
    for rank, epoch in [(0, 0), (0, 1), (1, 0), (1, 1)]:
        sampler = torch.utils.data.DistributedSampler(range(25), 2, rank, seed=3)
        sampler.set_epoch(epoch)
        assert ranks[rank]["ffcv"][epoch] == list(sampler)


def assert_same_weights(first, second):
    assert first.keys() == second.keys()
    assert all(torch.equal(first[name], second[name]) for name in first)


@needs_gloo
def test_the_example_resumes_to_the_same_weights_under_torchrun(tiny_cifar, tmp_path):
    command = [EXAMPLES / "cifar10.py", tiny_cifar, "--epochs", 2, "--save-every", 2]
    assert "epoch 1: accuracy" in torchrun(tmp_path, 2, *command, "--checkpoint", "whole.pt")
    torchrun(tmp_path, 2, *command, "--checkpoint", "cut.pt", "--stop-after", 5)
    state = torch.load(tmp_path / "cut.pt")["loader"]
    assert (state["epoch"], state["position"]) == (1, 128)
    torchrun(tmp_path, 2, *command, "--checkpoint", "cut.pt")
    assert_same_weights(*(torch.load(tmp_path / name)["model"] for name in ("whole.pt", "cut.pt")))
