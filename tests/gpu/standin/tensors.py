"""Tensors on the pretend GPU, whose operations wait their turn on a stream."""

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
CUDA = torch.device("cuda", 0)
# These take indices from the host too.
_INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class _Owner:
    """Shared by a tensor and its views. Their memory is freed when the last of them goes."""

    def __init__(self, gpu, allocation):
        self.gpu = gpu
        self.allocation = allocation
        gpu.allocator.free_with(self, allocation)


class DeviceTensor(torch.Tensor):
    """torch's C++ takes it for a CPU tensor, so that it works in a build without CUDA.

    `contents` is a plain tensor over the same memory, and does not keep that memory from reuse.
    """

    device = CUDA
    is_cuda = True
    is_cpu = False
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, contents, owner):
        self = torch.Tensor._make_wrapper_subclass(
            cls, contents.shape, contents.stride(), contents.storage_offset(), dtype=contents.dtype
        )
        self.contents, self.owner = contents, owner
        return self

    def __repr__(self):
        return f"DeviceTensor({tuple(self.shape)}, {self.dtype})"

    def data_ptr(self):
        return self.contents.data_ptr()

    def record_stream(self, stream):
        self.owner.allocation.recorded.add(stream)

    def cpu(self):
        return self.to("cpu")

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self):
        raise TypeError("can't convert cuda:0 device type tensor to numpy; use Tensor.cpu() first")

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _dispatch(operation, args, kwargs or {})


def empty_on_device(gpu, model):
    """With the shape, strides and dtype of `model`, a tensor on the meta device."""
    size = model.untyped_storage().nbytes()
    allocation = gpu.allocator.allocate(size, gpu.current_stream)
    contents = _over(gpu.memory.view(allocation.block.address, size), model)
    return DeviceTensor(contents, _Owner(gpu, allocation))


def empty_pinned(gpu, model):
    size = model.untyped_storage().nbytes()
    allocation = gpu.allocator.allocate(size, None)
    memory = gpu.memory.view(allocation.block.address, size)
    gpu.allocator.free_with(memory, allocation)
    tensor = _over(memory, model)
    tensor.untyped_storage().is_from_allocator = True
    return tensor


def is_pinned(gpu, tensor):
    return not isinstance(tensor, DeviceTensor) and gpu.memory.holds(tensor.data_ptr())


def _over(memory, model):
    storage = torch.from_numpy(memory).untyped_storage()
    return torch.empty(0, dtype=model.dtype).set_(storage, 0, model.shape, model.stride())


def _dispatch(operation, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    on_device = [tensor for tensor in tensors if isinstance(tensor, DeviceTensor)]
    gpu = on_device[0].owner.gpu
    if operation is aten.copy_.default and len(on_device) == 1:
        return _copy_across(gpu, *args, **kwargs)
    # In inference mode, operations such as reshape arrive whole, and may or may not be views.
    if (result := operation.decompose(*args, **kwargs)) is not NotImplemented:
        return result
    if torch.Tag.inplace_view in operation.tags:
        args[0].contents = operation(args[0].contents.detach(), *args[1:], **kwargs)
        with torch._C._DisableTorchDispatch():
            return operation(*args, **kwargs)
    if operation.is_view:
        views = operation(args[0].contents, *args[1:], **kwargs)
        return tree_map_only(torch.Tensor, lambda view: DeviceTensor(view, args[0].owner), views)
    on_host = [tensor for tensor in tensors if tensor.ndim and not isinstance(tensor, DeviceTensor)]
    if on_host and operation.overloadpacket not in _INDEXING:
        raise RuntimeError(f"Expected all tensors to be on the same device, in {operation}")
    if operation.overloadpacket in _INDEXING and _indexing_waits(tensors, args[1]):
        gpu.current_stream.synchronize()
    return _compute(gpu, operation, args, kwargs, on_device)


def _indexing_waits(tensors, indices):
    """CUDA waits while it copies an operand from the host, or counts the places in a mask."""
    has_mask = any(index is not None and index.dtype == torch.bool for index in indices)
    return has_mask or not all(isinstance(tensor, DeviceTensor) for tensor in tensors)


def _compute(gpu, operation, args, kwargs, inputs):
    plain_args, plain_kwargs = tree_map_only(torch.Tensor, _contents, (args, kwargs))

    def compute():
        return operation(*plain_args, **plain_kwargs)

    if operation._schema.is_mutable:
        _submit(gpu, compute, inputs)
        return kwargs.get("out", args[0])
    try:
        meta_args, meta_kwargs = tree_map_only(torch.Tensor, _meta, (args, kwargs))
        if "device" in kwargs:
            meta_kwargs["device"] = "meta"
        models = operation(*meta_args, **meta_kwargs)
    except RuntimeError:
        models = None
    if models is None:
        # The result's shape, its value or an error depends on the data, so CUDA waits too.
        gpu.current_stream.synchronize()
        return tree_map_only(torch.Tensor, lambda result: upload(gpu, result, True), compute())
    results = tree_map_only(torch.Tensor, lambda model: empty_on_device(gpu, model), models)
    outputs = tree_leaves(results)
    targets = [output.contents for output in outputs]

    def store():
        for target, value in zip(targets, tree_leaves(compute()), strict=True):
            target.copy_(value)

    _submit(gpu, store, inputs + outputs)
    return results


def _contents(tensor):
    return tensor.contents if isinstance(tensor, DeviceTensor) else tensor.clone()


def _meta(tensor):
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def _submit(gpu, work, tensors):
    """The work runs inside whichever call waits for it, and must not take on that call's modes."""

    def run():
        with torch.inference_mode(), torch.autocast("cpu", enabled=False):
            work()

    gpu.submit(run, [tensor.owner.allocation for tensor in tensors])


def upload(gpu, tensor, non_blocking):
    target = empty_on_device(gpu, torch.empty_like(tensor, device="meta"))
    return _copy_across(gpu, target, tensor, non_blocking)


def download(gpu, tensor, non_blocking):
    target = torch.empty_like(_meta(tensor), device="meta" if non_blocking else "cpu")
    if non_blocking:
        target = empty_pinned(gpu, target)
    return _copy_across(gpu, target, tensor, non_blocking)


def _copy_across(gpu, target, source, non_blocking=False):
    if isinstance(target, DeviceTensor):
        gpu.bytes_uploaded += source.nbytes
        # CUDA takes its own copy of pageable memory before it returns.
        origin = _held_by_copy(gpu, source) if is_pinned(gpu, source) else source.clone()
        destination = target.contents
        _submit(gpu, lambda: destination.copy_(origin), [target])
        waits = not non_blocking
    else:
        waits = not (non_blocking and is_pinned(gpu, target))
        origin, destination = source.contents, target if waits else _held_by_copy(gpu, target)
        _submit(gpu, lambda: destination.copy_(origin), [source])
        if gpu.idle:
            target.zero_()
    if waits:
        gpu.current_stream.synchronize()
    return target


def _held_by_copy(gpu, pinned):
    """torch keeps pinned memory from reuse during a copy, but not if it came by way of numpy."""
    if hasattr(pinned.untyped_storage(), "is_from_allocator"):
        return pinned
    size = _meta(pinned).untyped_storage().nbytes()
    return _over(gpu.memory.view(pinned.data_ptr(), size), pinned)
