"""PTX's arithmetic, against Python's and numpy's. On a GPU, this checks the expectations too."""

import itertools

import numpy as np
import pytest
from small_kernels import evaluate, launch

torch = pytest.importorskip("torch")

pytestmark = pytest.mark.usefixtures("cuda")

EDGES = [0, 1, 2, 7, 8, 31, 32, 33, 64, 255, 0x8000, 0x12345678, 2**31 - 1, 2**31, 2**32 - 1]
REALS = [0, -0.5, 0.5, 1.5, 2.5, -2.5, 1 / 3, 1.00390625, 255.5, 2049, 65520, 6e-8, 3e9, -3e9]


def signed(value):
    return value - (value >> 31 << 32)


def field(value, start, length):
    return value >> (start & 255) & (1 << (length & 255)) - 1


def signed_field(value, start, length):
    bits, length = field(signed(value), start, length), length & 255
    return bits - (bits >> length - 1 << length) if length else 0


def inserted(new, old, start):
    mask = 0x1FF << (start & 255)
    return old & ~mask | new << (start & 255) & mask


def permuted(a, b, selectors):
    source, digits = (b << 32 | a).to_bytes(8, "little"), [selectors >> 4 * i for i in range(4)]
    picked = [255 * (source[d & 7] >> 7) if d & 8 else source[d & 7] for d in digits]
    return int.from_bytes(picked, "little")


# %0 is the result, and %1 to %3 are a to c.
INTEGER_CASES = {
    "mad.lo.s32 %0, %1, %2, %3;": lambda a, b, c: a * b + c,
    "mul.hi.s32 %0, %1, %2;": lambda a, b, c: signed(a) * signed(b) >> 32,
    "mul.hi.u32 %0, %1, %2;": lambda a, b, c: a * b >> 32,
    "min.s32 %0, %1, %2;": lambda a, b, c: min(signed(a), signed(b)),
    "max.u32 %0, %1, %2;": lambda a, b, c: max(a, b),
    "abs.s32 %0, %1;": lambda a, b, c: abs(signed(a)),
    "div.s32 %0, %1, -7;": lambda a, b, c: int(signed(a) / -7),
    "rem.s32 %0, %1, 7;": lambda a, b, c: signed(a) - 7 * int(signed(a) / 7),
    "shl.b32 %0, %1, %2;": lambda a, b, c: a << min(b, 32),
    "shr.u32 %0, %1, %2;": lambda a, b, c: a >> b,
    "shr.s32 %0, %1, %2;": lambda a, b, c: signed(a) >> b,
    "shf.l.wrap.b32 %0, %1, %2, %3;": lambda a, b, c: (b << 32 | a) << c % 32 >> 32,
    "shf.r.clamp.b32 %0, %1, %2, %3;": lambda a, b, c: (b << 32 | a) >> min(c, 32),
    "bfe.u32 %0, %1, %2, %3;": field,
    "bfe.s32 %0, %1, %2, %3;": signed_field,
    "bfi.b32 %0, %1, %2, %3, 9;": inserted,
    "prmt.b32 %0, %1, %2, %3;": permuted,
    "clz.b32 %0, %1;": lambda a, b, c: 32 - a.bit_length(),
    "popc.b32 %0, %1;": lambda a, b, c: a.bit_count(),
    "cvt.s32.s8 %0, %1;": lambda a, b, c: (a + 128) % 256 - 128,
    "cvt.sat.u8.s32 %0, %1;": lambda a, b, c: min(max(signed(a), 0), 255),
    "{ .reg .pred p; setp.lt.s32 p, %1, %2; selp.b32 %0, %3, 5, p; }": (
        lambda a, b, c: c if signed(a) < signed(b) else 5
    ),
    "{ .reg .b16 x, y; mov.b32 {x, y}, %1; mov.b32 %0, {y, x}; }": lambda a, b, c: (
        a << 16 | a >> 16
    ),
    "{ .reg .b64 w; mul.wide.s32 w, %1, %2; shr.s64 w, w, 20; cvt.u32.u64 %0, w; }": (
        lambda a, b, c: signed(a) * signed(b) >> 20
    ),
}


def assembly(text, result, *sources):
    """A C++ expression. `result` and `sources` are each a constraint and a type or a name."""
    inputs = ", ".join(f'"{constraint}"({name})' for constraint, name in sources)
    return f'[&] {{ {result[1]} r; asm("{text}" : "={result[0]}"(r) : {inputs}); return r; }}()'


@pytest.mark.parametrize(("text", "model"), INTEGER_CASES.items(), ids=list(INTEGER_CASES))
def test_integers(text, model):
    rows = list(itertools.product(EDGES, repeat=3))
    # Hardware defines a field's start and length only up to 255.
    rows = [row for row in rows if "bf" not in text or max(row[1:]) < 256]
    expression = assembly(text, ("r", "unsigned"), *[("r", name) for name in "abc"])
    results = evaluate(expression, np.uint32, *np.array(rows, np.uint32).T.copy())
    assert results.tolist() == [model(*row) % 2**32 for row in rows]


def to_half(values):
    with np.errstate(over="ignore"):
        return values.astype(np.float16).view(np.uint16)


def to_bfloat16(values):
    return torch.from_numpy(values).bfloat16().view(torch.uint16).numpy()


def whole(values, dtype):
    return values.astype(np.float64).clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


HALF = ("h", "unsigned short"), ("f", "a")
REAL_CASES = {
    "a * b + c": lambda a, b, c: a * b + c,
    "(float)((double)a / (b + 7.0) - c)": lambda a, b, c: np.float32(a / (np.float64(b) + 7) - c),
    "fminf(fmaxf(a, b), fabsf(c))": lambda a, b, c: np.minimum(np.maximum(a, b), abs(c)),
    "(int)a": lambda a, b, c: whole(np.trunc(a), np.int32),
    "__float2int_rn(a)": lambda a, b, c: whole(np.rint(a), np.int32),
    "__double2uint_ru(a)": lambda a, b, c: whole(np.ceil(a), np.uint32),
    "floorf(a)": lambda a, b, c: np.floor(a),
    "(float)__float_as_int(a)": lambda a, b, c: np.float32(a.view(np.int32)),
    "!(a < b)": lambda a, b, c: np.uint8(a >= b),
    assembly("cvt.rn.f16.f32 %0, %1;", *HALF): lambda a, b, c: to_half(a),
    assembly("cvt.rn.bf16.f32 %0, %1;", *HALF): lambda a, b, c: to_bfloat16(a),
}


@pytest.mark.parametrize(("expression", "model"), REAL_CASES.items(), ids=list(REAL_CASES))
def test_reals(expression, model):
    if "bf16" in expression and torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("this GPU has no bfloat16")
    columns = np.array(list(itertools.product(REALS, repeat=3)), np.float32).T.copy()
    expected = model(*columns)
    np.testing.assert_array_equal(evaluate(expression, expected.dtype, *columns), expected)


def test_each_block_of_a_grid_runs_once():
    out = torch.zeros(2, 3, 5, 7, dtype=torch.int32, device="cuda")
    body = """int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
        atomicAdd(out + block * blockDim.x + threadIdx.x, block);"""
    assert launch("int *out", body, out, grid=(5, 3, 2), threads=7) == 0
    assert out.flatten().tolist() == [block for block in range(30) for _ in range(7)]


def test_registers_and_local_arrays_outlive_barriers_in_a_loop():
    values = np.random.default_rng(0).integers(0, 1000, (64, 8), np.int32)
    data = torch.from_numpy(values).to("cuda")
    body = """__shared__ int s[64];
        int own[8], total = 0;
        for (int k = 0; k < 8; k++) own[k] = data[8 * i + k];
        #pragma unroll 1
        for (int k = 0; k < 8; k++) {
            s[i] = own[k];
            __syncthreads();
            if (k % 2) total += s[63 - i];
            __syncthreads();
        }
        data[8 * i] = total;"""
    assert launch("int *data", body, data, threads=64) == 0
    assert data[:, 0].tolist() == values[::-1, 1::2].sum(axis=1).tolist()
