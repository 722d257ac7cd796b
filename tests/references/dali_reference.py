"""Records what DALI computes. Run it with a Python that has DALI:

python tests/references/dali_reference.py golden ANCHORS.npy tests/golden/dali-ssd.npz
python tests/references/dali_reference.py coco ANCHORS.npy OUT.npz IMAGES ANNOTATIONS
"""

import sys

import numpy as np

SSD_CROP = {
    "thresholds": [0, 0.1, 0.3, 0.5, 0.7, 0.9],
    "scaling": [0.3, 1.0],
    "aspect_ratio": [0.5, 2.0],
    "num_attempts": 50,
}
CROPS = [
    SSD_CROP,
    {**SSD_CROP, "all_boxes_above_threshold": False, "num_attempts": 3},
    {**SSD_CROP, "threshold_type": "overlap", "allow_no_crop": False},
    {**SSD_CROP, "bbox_prune_threshold": 0.8, "aspect_ratio": [1.0, 1.0]},
]
CROP_BOXES = np.float32([[0.1, 0.2, 0.7, 0.9], [0.45, 0.1, 0.9, 0.6], [0.3, 0.4, 0.6, 0.8]])
QUANTILES = np.linspace(0, 1, 101)
COLOURS = [
    ("hsv", "uint8", {"hue": 40.0, "saturation": 1.3, "value": 0.9, "dtype": "uint8"}),
    ("hsv", "uint8", {"hue": -170.0, "saturation": 0.5, "dtype": "float32"}),
    ("color_twist", "uint8", {"hue": 10.0, "saturation": 0.7, "contrast": 1.4, "brightness": 1.1}),
    ("color_twist", "float32", {"contrast": 0.6, "brightness": 1.2, "hue": 90.0}),
    ("brightness_contrast", "uint8", {"brightness": 0.9, "brightness_shift": 0.1, "contrast": 1.5}),
    ("brightness_contrast", "float32", {"brightness_shift": -0.2, "contrast": 0.8}),
    (
        "brightness_contrast",
        "float32",
        {"contrast": 300.0, "contrast_center": 0.2, "dtype": "uint8"},
    ),
]
ENCODERS = [
    {},
    {"criteria": 0.2},
    {"offset": True, "means": [0.1, 0.0, -0.1, 0.0], "stds": [0.1, 0.1, 0.2, 0.2]},
]


def in_dtype(pixels, dtype):
    return pixels if dtype == "uint8" else pixels / np.float32(255)


def run(batch_size, graph):
    pipeline = dali.Pipeline(batch_size=batch_size, num_threads=1, device_id=None, seed=0)
    with pipeline:
        pipeline.set_outputs(*graph())
    return [[np.array(sample) for sample in output] for output in pipeline.run()]


def applied(name, inputs, options, times=1, layout=""):
    def graph():
        sources = [fn.external_source([[each] * times], layout=layout) for each in inputs]
        outputs = getattr(fn, name)(*sources, **options)
        return outputs if isinstance(outputs, list | tuple) else [outputs]

    return run(times, graph)


def golden(anchors):
    rng = np.random.default_rng(0)
    results = {"pixels": rng.integers(0, 256, (5, 7, 3), np.uint8)}
    types = {"uint8": dali.types.UINT8, "float32": dali.types.FLOAT}
    for number, (name, dtype, options) in enumerate(COLOURS):
        options = {key: types.get(value, value) for key, value in options.items()}
        pixels = in_dtype(results["pixels"], dtype)
        results[f"colour{number}"] = applied(name, [pixels], options, layout="HWC")[0][0]

    # Tiny boxes tie on many anchors, and the repeated ones on all of theirs.
    corners = np.sort(rng.uniform(0, 1, (8, 2, 2)), axis=1).reshape(-1, 4)
    tiny = rng.uniform(0, 0.9, (5, 1, 2)) + [[0, 0], [0.01, 0.02]]
    boxes = np.float32([*corners, *tiny.reshape(-1, 4), corners[0], [0, 0, 1, 1.000001]])
    results["boxes"], labels = boxes, np.arange(1, len(boxes) + 1, dtype=np.int32)
    for number, options in enumerate(ENCODERS):
        settings = {"anchors": anchors, **options}
        (encoded,), (matched,) = applied("box_encoder", [boxes, labels], settings)
        results[f"labels{number}"], results[f"encoded{number}"] = matched, encoded[matched > 0]

    for number, options in enumerate(CROPS):
        start, shape, kept = applied("random_bbox_crop", [CROP_BOXES], options, times=20_000)
        measures = np.column_stack([start, shape, [len(each) for each in kept]])
        results[f"crop{number}"] = np.quantile(measures, QUANTILES, axis=0).astype(np.float32)
    return results


def coco(anchors, images, annotations, count=50):
    """The whole pipeline on the first images, with what it drew for each."""

    def graph():
        encoded, boxes, labels = fn.readers.coco(
            file_root=images, annotations_file=annotations, ratio=True, ltrb=True
        )
        start, shape, kept, kept_labels = fn.random_bbox_crop(boxes, labels, **SSD_CROP)
        ranges = [-0.5, 0.5], [0.5, 1.5], [0.875, 1.125], [0.5, 1.5]
        hue, saturation, brightness, contrast = (fn.random.uniform(range=each) for each in ranges)
        flip = fn.random.coin_flip()
        image = fn.decoders.image_slice(encoded, start, shape, device="cpu")
        image = fn.resize(image, size=[300, 300], interp_type=dali.types.INTERP_LINEAR)
        image = fn.hsv(image, hue=hue, saturation=saturation, dtype=dali.types.FLOAT)
        image = fn.brightness_contrast(
            image,
            brightness=brightness,
            contrast=contrast,
            contrast_center=128,
            dtype=dali.types.UINT8,
        )
        image = fn.crop_mirror_normalize(image, mean=[127.5], std=[255.0], mirror=flip)
        kept = fn.bb_flip(kept, ltrb=True, horizontal=flip)
        drawn = fn.stack(hue, saturation, brightness, contrast)
        matches = fn.box_encoder(kept, kept_labels, anchors=anchors)
        return boxes, labels, start, shape, drawn, flip, image, kept, kept_labels, *matches

    names = "boxes labels start shape drawn flip image kept kept_labels encoded matched".split()
    outputs = zip(names, run(count, graph), strict=True)
    return {f"{name}{row}": each for name, rows in outputs for row, each in enumerate(rows)}


if __name__ == "__main__":
    from nvidia import dali
    from nvidia.dali import fn

    job, anchors, out, *arguments = sys.argv[1:]
    save = np.savez_compressed if job == "golden" else np.savez
    record = {"golden": golden, "coco": coco}[job]
    save(out, **record(np.load(anchors).reshape(-1).tolist(), *arguments))
