"""Running programs as one process, or as several ranks that talk over loopback."""

import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from places import ROOT
from systems import UNDER_WINE

EXAMPLES = ROOT / "docs" / "examples"
needs_gloo = pytest.mark.skipif(UNDER_WINE, reason="under Wine, gloo's messages never arrive")
ONE_AND_TWO_RANKS = [1, pytest.param(2, marks=needs_gloo)]
GLOO_ON_LOOPBACK = {
    "linux": {"GLOO_SOCKET_IFNAME": "lo"},
    "darwin": {"GLOO_SOCKET_IFNAME": "lo0"},
}.get(sys.platform, {})


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def python(folder, *arguments, **variables):
    settings = {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": "", "USE_LIBUV": "0"}
    settings |= {"DISABLE_MPS": "1", **variables}  # Lightning would choose a Mac's GPU.
    # Several ranks would each have "cpu:0", to which the Trainer cannot load its optimiser.
    settings["ACCELERATE_TORCH_DEVICE"] = "cpu"
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=folder,
        env={**os.environ, **settings, **GLOO_ON_LOOPBACK},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def start_ranks(folder, ranks, *arguments):
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    shared |= {"WORLD_SIZE": str(ranks), "LOCAL_WORLD_SIZE": str(ranks)}

    def run(rank):
        return python(folder, *arguments, RANK=str(rank), LOCAL_RANK=str(rank), **shared)

    with ThreadPoolExecutor(ranks) as threads:
        return "".join(threads.map(run, range(ranks)))


def torchrun(folder, ranks, *arguments):
    if sys.platform == "win32":  # torchrun's store needs libuv, which torch is built without.
        return start_ranks(folder, ranks, *arguments)
    address = ["--master-addr", "127.0.0.1", "--master-port", free_port()]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node", ranks, *address]
    return python(folder, *launcher, *arguments)
