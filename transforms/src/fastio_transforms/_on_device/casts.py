"""Changing a tensor's dtype with numpy's results, and which fields are better left on the host."""

from collections.abc import Mapping, Sequence
from typing import Any

from pyfastio import UsageError
from pyfastio._ops import Device, DeviceChunk, Tensors, carrier_dtype, is_long_double
from pyfastio.fields import Array, Audio, Field, Image, Mask

_LOST_IN_FLOAT32 = (1 << 29) - 1  # the last bits of a float64
# A float that overflows one of these wraps round on the host, but CUDA's own cast may saturate.
_BY_WAY_OF = {**dict.fromkeys(("int8", "uint8", "int16", "uint16"), "int32"), "uint32": "int64"}


def refuse_long_doubles(fields: Mapping[str, Field], names: Sequence[str]) -> None:
    for name in names:
        if is_long_double(getattr(fields[name], "dtype", None)):
            raise UsageError(
                f"{name!r} holds long doubles, which torch lacks; narrow them with T.Convert first"
            )


def is_bulky(field: Field) -> bool:
    """Whether a field is worth sending. Labels and boxes are not, and steps plan with them."""
    if isinstance(field, Array):
        return field.per is None and field.shape != ()
    return isinstance(field, Image | Mask | Audio)


def stays_on_host(chunk: DeviceChunk, name: str) -> bool:
    """Whether to work on a column that is not sent yet: it is small, or its dtype would be lost."""
    field: Any = chunk.fields[name]
    if chunk.is_sent(name):
        return False
    if not is_bulky(field):
        return True
    return is_long_double(field.dtype) or _is_narrowed(chunk.device, field.dtype)


def _is_narrowed(device: Device, dtype: str) -> bool:
    return dtype == "float64" and device.device.type == "mps"


def _rounded_to_odd(torch: Any, doubles: Any) -> Any:
    """Prepare doubles so that torch's cast to float16, by way of float32, rounds only once."""
    bits = doubles.view(torch.int64)
    sticky = (bits & _LOST_IN_FLOAT32).add_(_LOST_IN_FLOAT32)
    return sticky.bitwise_or_(bits).bitwise_and_(~_LOST_IN_FLOAT32).view(doubles.dtype)


def cast(device: Device, tensors: Tensors, dtype: str) -> Tensors:
    """Cast as numpy does. As on the host, bfloat16 is held as float32 until it is delivered."""
    torch, values = device.torch, tensors.flat()
    if values.is_complex() and dtype == "bool":
        values = values != 0  # The cast of an older torch looks only at the real part.
    elif values.is_complex() and carrier_dtype(dtype).kind != "c":
        values = values.real
    if dtype == "bfloat16":
        values = values.float().bfloat16()
    elif dtype == "float16" and values.dtype == torch.float64:
        values = _rounded_to_odd(torch, values)
    elif dtype in _BY_WAY_OF and values.is_floating_point():
        values = values.to(getattr(torch, _BY_WAY_OF[dtype]))
    held = "float32" if _is_narrowed(device, dtype) else carrier_dtype(dtype).name
    return Tensors(values.to(getattr(torch, held)), tensors.shapes)
