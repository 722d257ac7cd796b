"""Which of an epoch's batches may be made in pinned memory.

A copy from pinned memory goes on after the call that started it. `ToDevice` holds the memory until
its copy has ended, but nothing tells when a user's own has. So user code never sees that memory.
"""

from typing import NamedTuple

from pyfastio._ffcv import CudaDevice

from ._steps import CustomStep, NativeStep, Plan, Step


class Pinning(NamedTuple):
    gpu: CudaDevice
    exposed: set[int]  # The numbers of the joined steps whose batches must be copied out first.


def _gpu_of(step: Step) -> CudaDevice | None:
    route = getattr(step.op, "_route", None) if isinstance(step, NativeStep) else None
    return route if isinstance(route, CudaDevice) else None


def _is_exposed(plan: Plan, step: Step) -> bool:
    """Whether a step's result can reach the caller or Python code before it is sent to a GPU."""
    takers = [s for s in plan.steps if s.parent == step.number and not _gpu_of(s)]
    return step.number in plan.output_steps or any(
        (isinstance(taker, CustomStep) and not taker.function.compiled) or _is_exposed(plan, taker)
        for taker in takers
    )


def pinning_for(plan: Plan) -> Pinning | None:
    gpu = next(filter(None, map(_gpu_of, plan.steps)), None)
    exposed = {step.number for step in plan.joined if _is_exposed(plan, step)}
    return Pinning(gpu, exposed) if gpu and len(exposed) < len(plan.joined) else None
