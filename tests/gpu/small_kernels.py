"""Compiling and launching a test's own kernel, with none of the product's code."""

import ctypes
import functools

import numpy as np


def _succeeded(result):
    status, *values = result
    assert status == 0, status
    return values[0] if values else None


@functools.cache
def to_ptx(source, architecture):
    from cuda.bindings import nvrtc

    program = _succeeded(nvrtc.nvrtcCreateProgram(source.encode(), b"test.cu", 0, [], []))
    options = [f"-arch={architecture}".encode(), b"--fmad=false"]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = bytes(_succeeded(nvrtc.nvrtcGetProgramLogSize(program)))
    _succeeded(nvrtc.nvrtcGetProgramLog(program, log))
    assert status == 0, log.decode()
    image = bytes(_succeeded(nvrtc.nvrtcGetPTXSize(program)))
    _succeeded(nvrtc.nvrtcGetPTX(program, image))
    return image


def launch(parameters, body, *tensors, grid=(1, 1, 1), threads=1):
    """Queue a kernel on the current stream, and return the driver's status. `i` is its thread."""
    import torch
    from cuda.bindings import driver

    source = f"""extern "C" __global__ void test({parameters}) {{
        [[maybe_unused]] int i = blockIdx.x * blockDim.x + threadIdx.x;
        {body}
    }}"""
    # A GPU takes PTX for its own architecture or an older one. The stand-in claims a future one.
    major, minor = min(torch.cuda.get_device_capability(), (12, 0))
    image = to_ptx(source, f"compute_{major}{minor}")
    status, library = driver.cuLibraryLoadData(image, [], [], 0, [], [], 0)
    if status:
        return status
    kernel = _succeeded(driver.cuLibraryGetKernel(library, b"test"))
    arguments = tuple(t.data_ptr() for t in tensors), (ctypes.c_void_p,) * len(tensors)
    stream = torch.cuda.current_stream().cuda_stream
    return driver.cuLaunchKernel(kernel, *grid, threads, 1, 1, 0, stream, arguments, 0)[0]


def evaluate(expression, result, *columns):
    """`expression` of a, b and c, for each row of `columns`, as an array of dtype `result`."""
    import torch

    count = len(columns[0])
    inputs = [torch.from_numpy(column.view(np.uint8)).to("cuda") for column in columns]
    out = torch.empty(count * np.dtype(result).itemsize, dtype=torch.uint8, device="cuda")
    named = list(zip("abc", columns, strict=False))
    parameters = "".join(f", const {_c_type(column.dtype)} *all_{name}" for name, column in named)
    reads = " ".join(f"auto {name} = all_{name}[i];" for name, _ in named)
    status = launch(
        f"{_c_type(result)} *out{parameters}",
        f"{reads} out[i] = {expression};",
        *[out, *inputs],
        grid=(count, 1, 1),
    )
    assert status == 0, status
    return out.cpu().numpy().view(result)


def _c_type(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return {4: "float", 8: "double"}[dtype.itemsize]
    name = {1: "char", 2: "short", 4: "int", 8: "long long"}[dtype.itemsize]
    return f"{'signed' if dtype.kind == 'i' else 'unsigned'} {name}"
