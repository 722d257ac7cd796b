"""A stand-in for CUDA, on which the product's kernels and launch code run without a GPU.

driver.py         libcuda.so.1, which NVIDIA's own bindings load
ptx.py            parses the PTX that NVRTC made
translation.py    turns a kernel into C, with instructions.py, liveness.py and layout.py
kernel.py         compiles that with ASan and runs it, with scheduler.h and access.h
torch_cuda.py     torch.cuda, with the tensors of tensors.py
gpu.py            what both sides share: memory.py, allocator.py and streams.py
plugin.py         puts it all in place for pytest
"""

import functools

from . import torch_cuda
from .driver import Driver
from .errors import Fault
from .gpu import Gpu
from .memory import HAS_ASAN, JUNK

__all__ = ["HAS_ASAN", "JUNK", "Fault", "install"]


@functools.cache
def install():
    """Give this process a pretend GPU for the rest of its life, and return that `Gpu`."""
    gpu = Gpu()
    gpu.driver = Driver(gpu)
    torch_cuda.patch(gpu)
    return gpu
