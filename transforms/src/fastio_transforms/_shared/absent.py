"""What to use in place of torchvision's transforms that have no namesake here."""

_TENSORS = (
    "T.Normalize(0, 1) gives CHW floats from 0 to 1, and a loader's output='torch' gives tensors"
)
_ADVICE = {
    "Compose": "a pipeline is a plain list of operations",
    "ConvertBoundingBoxFormat": (
        "boxes are x1, y1, x2, y2 in pixels throughout; convert them in a last "
        "T.Map(function, on='boxes')"
    ),
    "FixedSizeCrop": (
        "use T.RandomCrop(size, pad_if_needed=True), which places a small image at random "
        "(docs/detection.md#torchvisions-recipes)"
    ),
    "SanitizeBoundingBoxes": "leave it out, as a crop drops the boxes that it leaves no area",
    "ToDtype": "T.Normalize scales and casts, as in T.Normalize(0, 1), and T.Convert only casts",
    "ToImage": f"leave it out; {_TENSORS}",
    "ToPureTensor": "leave it out, as a loader's output='torch' gives plain tensors",
    "ToTensor": _TENSORS,
}


def no_such_name(module: str, name: str) -> AttributeError:
    advice = f": {_ADVICE[name]}" if name in _ADVICE else ""
    return AttributeError(f"module {module!r} has no attribute {name!r}{advice}")
