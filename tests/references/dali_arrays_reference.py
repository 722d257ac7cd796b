"""Records which regions DALI's numpy reader takes. Run it with a Python that has DALI:

python tests/references/dali_arrays_reference.py tests/golden/dali-arrays.json
"""

import json
import sys
import tempfile

import numpy as np

POLICIES = {"error": "error", "pad": "pad", "trim": "trim_to_shape"}
ELEMENTS = [3, 0, 3, 1]
PERM = [2, 0, 1]


def counting(shape, dtype="int32"):
    return np.arange(1, np.prod(shape, dtype=int) + 1).astype(dtype).reshape(shape)


def cases():
    """A shape, a dtype, and the arguments of T.Slice."""
    rng = np.random.default_rng(0)
    for start in (None, "start", "rel_start"):
        for end in (None, "end", "rel_end", "shape", "rel_shape"):
            for policy in (*POLICIES, "pad", "trim"):
                shape = rng.choice([5, 10, 30], rng.integers(1, 3)).tolist()
                shape[1:] = [5] * len(shape[1:])
                axes = rng.permutation(len(shape))[: rng.integers(len(shape) + 1)]
                axes -= len(shape) * rng.integers(2)
                lengths = np.take(shape, axes) if len(axes) else np.array(shape)
                options = {"out_of_bounds": policy, "fill_value": -1, "axes": axes.tolist()}
                # Twentieths put many products on a half, where the ways to round differ.
                for name, low, high in ((start, -3, 12), (end, 9, 23)):
                    shares = rng.integers(low, high, len(lengths)) / 20
                    if name:
                        values = shares if "rel" in name else (shares * lengths).astype(int)
                        options[name] = values.tolist()
                yield shape, "int32", options
    for first in range(1, 20, 2):
        yield [10], "int32", {"rel_start": [first / 20], "rel_end": [0.95]}
        yield [10], "int32", {"rel_start": [0.05], "rel_shape": [first / 20 - 0.05]}
        yield [10], "int32", {"start": [0], "rel_shape": [first / 20]}
    yield [4, 3], "int32", {"start": [2, 1], "end": [2, 3]}
    yield [4, 3], "int32", {"start": [], "end": [], "axes": []}
    yield [4], "int32", {"start": [6], "end": [8], "out_of_bounds": "trim"}
    yield [4], "int32", {"start": [6], "out_of_bounds": "pad"}
    yield [4], "int32", {"start": [3], "end": [2], "out_of_bounds": "trim"}
    for dtype, fill in [("uint8", 300), ("uint8", -4), ("int8", 2.5), ("int16", -2.5)]:
        yield [2], dtype, {"start": [-1], "out_of_bounds": "pad", "fill_value": fill}


def region(folder, shape, dtype, options):
    np.save(f"{folder}/a.npy", counting(shape, dtype))
    arguments = {"out_of_bounds_policy": POLICIES[options.get("out_of_bounds", "error")]}
    for name, value in options.items():
        if name == "fill_value":
            arguments[name] = float(value)
        elif name != "out_of_bounds":
            arguments[f"rel_roi_{name[4:]}" if "rel" in name else f"roi_{name}"] = value
    try:
        result = reference.run(1, lambda: [fn.readers.numpy(file_root=folder, **arguments)])[0][0]
    except (RuntimeError, ValueError):
        return None
    return [result.shape, result.reshape(-1).tolist()]


if __name__ == "__main__":
    from nvidia import dali
    from nvidia.dali import fn

    import dali_reference as reference

    reference.dali, reference.fn = dali, fn
    clip = counting((4, 2, 3))
    extracted = reference.applied("element_extract", [clip], {"element_map": ELEMENTS})
    with tempfile.TemporaryDirectory() as scratch:
        results = {
            "regions": [[*case, region(scratch, *case)] for case in cases()],
            "elements": [output[0].tolist() for output in extracted],
            "transposed": reference.applied("transpose", [clip], {"perm": PERM})[0][0].tolist(),
        }
    with open(sys.argv[1], "w", encoding="utf-8") as file:
        json.dump(results, file, separators=(",", ":"))
