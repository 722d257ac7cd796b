"""Making torch believe in the pretend GPU."""

import functools
from contextlib import contextmanager, nullcontext

import torch

from .streams import Event, Stream
from .tensors import DeviceTensor, download, empty_on_device, empty_pinned, is_pinned, upload

_FACTORIES = """
    arange as_tensor empty empty_like empty_strided eye full hann_window linspace ones rand randint
    randn randperm tensor zeros
""".split()


def patch(gpu):
    for name, value in _cuda_functions(gpu).items():
        setattr(torch.cuda, name, value)
    for name, value in _tensor_methods(gpu).items():
        setattr(torch.Tensor, name, value)
    for name in _FACTORIES:
        setattr(torch, name, _factory(gpu, getattr(torch, name)))
    torch.Generator = _Generator
    # Otherwise `Module.to` would put a DeviceTensor's storage into a plain parameter.
    torch.__future__.set_overwrite_module_params_on_conversion(True)


class _Generator(torch.Generator):
    """The pretend GPU computes on the host, and so draws there."""

    def __new__(cls, device="cpu"):
        return super().__new__(cls)


def _is_cuda(device):
    return device is not None and torch.device(device).type == "cuda"


def _cuda_functions(gpu):
    allocator = gpu.allocator

    @contextmanager
    def stream(chosen):
        previous = gpu.current_stream
        gpu.current_stream = chosen or previous
        try:
            yield
        finally:
            gpu.current_stream = previous

    def reset_peak_memory_stats(device=None):
        allocator.peak = memory_allocated()

    def memory_allocated(device=None):
        with gpu.lock():
            return allocator.allocated

    def set_sync_debug_mode(mode):
        gpu.may_wait = {"default": True, "error": False}[mode]

    return {
        "_sleep": lambda cycles: None,  # Work is already as late as it can be.
        "set_sync_debug_mode": set_sync_debug_mode,
        "is_available": lambda: True,
        "is_bf16_supported": lambda including_emulation=True: True,
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "device": lambda device: nullcontext(),
        "get_device_capability": lambda device=None: gpu.CAPABILITY,
        "get_device_name": lambda device=None: "stand-in",
        "Stream": lambda device=None, priority=0: Stream(gpu),
        "Event": lambda blocking=False: Event(gpu),
        "stream": stream,
        "current_stream": lambda device=None: gpu.current_stream,
        "default_stream": lambda device=None: gpu.default_stream,
        "synchronize": lambda device=None: gpu.synchronize(),
        "memory_allocated": memory_allocated,
        "max_memory_allocated": lambda device=None: allocator.peak,
        "reset_peak_memory_stats": reset_peak_memory_stats,
    }


def _tensor_methods(gpu):
    real_to = torch.Tensor.to

    def to(tensor, *args, copy=False, **options):
        device, dtype, non_blocking, memory_format = torch._C._nn._parse_to(*args, **options)
        if args and isinstance(args[0], DeviceTensor):
            device = args[0].device
        here = isinstance(tensor, DeviceTensor)
        there = here if device is None else _is_cuda(device)
        if not here and not there:
            return real_to(tensor, *args, copy=copy, **options)
        form = {"dtype": dtype, "memory_format": memory_format or torch.preserve_format}
        converted = real_to(tensor, **form, copy=copy and here == there)
        if here == there:
            return converted
        return (upload if there else download)(gpu, converted, non_blocking)

    def pin_memory(tensor):
        if is_pinned(gpu, tensor):
            return tensor
        return empty_pinned(gpu, torch.empty_like(tensor, device="meta")).copy_(tensor)

    return {
        "to": to,
        "cuda": lambda tensor, non_blocking=False: to(tensor, "cuda", non_blocking=non_blocking),
        "pin_memory": pin_memory,
        "is_pinned": lambda tensor: is_pinned(gpu, tensor),
    }


def _factory(gpu, real):
    @functools.wraps(real)
    def make(*args, **options):
        # A mode must see this function, which it takes for torch's own, with its device.
        if torch.overrides.has_torch_function([None]):
            return torch.overrides.handle_torch_function(make, [], *args, **options)
        pin_memory = options.pop("pin_memory", False)
        on_device = _is_cuda(options.get("device"))
        if not (on_device or pin_memory):
            return real(*args, **options)
        if real.__name__.startswith("empty"):
            model = real(*args, **{**options, "device": "meta"})
            return (empty_on_device if on_device else empty_pinned)(gpu, model)
        made = real(*args, **{**options, "device": "cpu"})
        is_copy = real.__name__.endswith("tensor")  # The others are computed on the device.
        return made.to("cuda", non_blocking=not is_copy) if on_device else made.pin_memory()

    return make
