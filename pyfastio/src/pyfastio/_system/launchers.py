"""What a job's launcher says about the ranks that it started."""

import os
import re
import sys
from dataclasses import dataclass

from .lightning import calling_trainer
from .platform import launchers_cpus

# The variables for the local rank and the number of local ranks. The innermost launcher is first.
_VARIABLES = (
    ("LOCAL_RANK", "LOCAL_WORLD_SIZE"),  # torchrun
    ("OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"),  # Open MPI
    ("MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"),  # MVAPICH's mpirun_rsh
    ("MPI_LOCALRANKID", "MPI_LOCALNRANKS"),  # Hydra, in MPICH, Intel MPI and MVAPICH
)
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_SPECIAL_SLURM_STEPS = 0xFFFFFFF0  # From here up, ids stand for a batch script or salloc's shell.


@dataclass(frozen=True)
class LocalRanks:
    """This process's place among the job's processes on this machine."""

    rank: int = 0
    count: int = 1
    # The CPUs of all the ranks together, where each one's affinity may be only its own share.
    cpus: int | None = None


def process_group() -> tuple[int, int] | None:
    """The rank and the world size that `torch.distributed` has, if it has started."""
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not (distributed.is_available() and distributed.is_initialized()):
        return None
    return distributed.get_rank(), distributed.get_world_size()


def variable(name: str) -> int | None:
    text = os.environ.get(name, "").strip()
    return int(text) if text.isdecimal() else None


def local_ranks() -> LocalRanks:
    for rank_name, count_name in _VARIABLES:
        count = variable(count_name)
        # A lone MPI process may start ranks of its own, as Lightning does.
        if count and (count > 1 or count_name == "LOCAL_WORLD_SIZE"):
            return LocalRanks((variable(rank_name) or 0) % count, count, launchers_cpus(count_name))
    if (count := _slurm_tasks_here()) > 1:
        rank = variable("SLURM_LOCALID") or 0
        return LocalRanks(rank % count, count, variable("SLURM_CPUS_ON_NODE"))
    return _inferred_ranks()


def _slurm_tasks_here() -> int:
    rank, step = variable("SLURM_LOCALID"), variable("SLURM_STEP_ID")
    if "SLURM_PTY_PORT" in os.environ and not rank:  # The other tasks of a shell have no terminal.
        return 1
    names = ["SLURM_STEP_TASKS_PER_NODE"]
    # The job's own variables are also set in a batch script that runs only one process.
    if rank or (step is not None and step < _SPECIAL_SLURM_STEPS):
        names += "SLURM_TASKS_PER_NODE", "SLURM_NTASKS_PER_NODE"
    listing = next(filter(None, map(os.environ.get, names)), "")
    machine, count = variable("SLURM_NODEID") or 0, 1
    for tasks, repeats in re.findall(r"(\d+)(?:\(x(\d+)\))?", listing):  # as in "4(x2),3"
        machine, count = machine - int(repeats or 1), int(tasks)
        if machine < 0:
            break
    return count


def _inferred_ranks() -> LocalRanks:
    """For Lightning and `torch.multiprocessing`, which state only the size of the whole job."""
    if (trainer := calling_trainer()) is not None and trainer.world_size > 1:
        return LocalRanks(trainer.local_rank % trainer.num_devices, trainer.num_devices)
    rank, size = process_group() or (variable("RANK"), variable("WORLD_SIZE") or 1)
    local_rank, machine = variable("LOCAL_RANK"), variable("NODE_RANK") or 0
    if os.environ.get("MASTER_ADDR") in _LOOPBACK and not machine:
        return LocalRanks((rank or local_rank or 0) % size, size)
    if local_rank is None or size == 1:
        return LocalRanks()
    if machine and rank is not None:
        count = (rank - local_rank) // machine
    else:
        # There may be more machines, but hardly more ranks on each than it has GPUs.
        torch = sys.modules.get("torch")
        count = min(size // (machine + 1), (torch and torch.cuda.device_count()) or size)
    return LocalRanks(local_rank, max(count, local_rank + 1))


def accelerate_ranks() -> int:
    """The processes of Hugging Face Accelerate, or 0 unless there is an Accelerator."""
    state = sys.modules.get("accelerate.state")
    return int(state.AcceleratorState().num_processes) if state and state.is_initialized() else 0
