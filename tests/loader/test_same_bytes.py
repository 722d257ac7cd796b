"""The same seed gives the same bytes, however the work is split, fused or stored."""

import hashlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastio_transforms as T
import pyfastio as fio
from loading import MEAN, STD, run_python, snapshot
from photos import encode, photo
from pyfastio._native import simd_level, simd_levels
from systems import SPARSENESS

PIPELINES = {
    "train": [T.RandomResizedCrop(40), T.RandomHorizontalFlip(), T.Normalize(MEAN, STD)],
    "validate": [T.Resize(37, "bicubic"), T.CenterCrop(32), T.Normalize(0, 1, dtype="float16")],
    "pad": [T.CenterCrop(70), T.RandomVerticalFlip(), T.Resize(20)],
}


def two_epochs(source, pipeline, **options):
    with fio.Loader(source, 10, pipeline=pipeline, shuffle=True, seed=5, **options) as loader:
        return snapshot(loader), snapshot(loader)


def digest(folder):
    results = [two_epochs(folder, pipeline) for pipeline in PIPELINES.values()]
    return hashlib.sha256(repr(results).encode()).hexdigest()


@pytest.fixture(scope="module")
def packed(class_folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("packed") / "photos.fio"
    fio.pack(class_folder, path)
    return path


@pytest.mark.parametrize("name", PIPELINES)
@pytest.mark.parametrize("threads", [0, 1, 8])
def test_threads_and_storage_change_nothing(class_folder, packed, name, threads):
    expected = two_epochs(class_folder, PIPELINES[name], threads=0)
    assert expected[0] != expected[1]
    for source in (class_folder, packed, list(fio.open(class_folder))):
        assert two_epochs(source, PIPELINES[name], threads=threads) == expected


@pytest.mark.parametrize("name", [n for n, level in simd_levels().items() if level != simd_level()])
def test_every_simd_level_gives_the_same_bytes(class_folder, name):
    code = """
        import sys, test_same_bytes
        from pyfastio._native import SIMD_NAMES, simd_level
        print(SIMD_NAMES[simd_level()], test_same_bytes.digest(sys.argv[1]))
    """
    assert run_python(code, class_folder, FASTIO_SIMD=name) == f"{name} {digest(class_folder)}"


def test_approximate_pixels_do_not_depend_on_a_samples_neighbours():
    # The crop pads the small photo only.
    files = [(encode(photo(side, side)),) for side in (160, 100, 170, 180)]
    source = fio.open(files, fields={"image": fio.fields.Image()})

    def images(batch_size, **options):
        loader = fio.Loader(
            source, batch_size, pipeline=[T.CenterCrop(128), T.Resize(16)], **options
        )
        return snapshot(np.concatenate([batch["image"] for batch in loader]))

    expected = images(1, approximate=True, threads=1)
    assert expected != images(1)
    for threads in (0, 1, 8):
        assert images(4, approximate=True, threads=threads) == expected


side = st.integers(1, 60)
size = side | st.tuples(side, side)
filters = st.sampled_from(["bilinear", "bicubic", "nearest"])
offset = st.integers(-3, 12)
operation = st.one_of(
    st.builds(T.RandomResizedCrop, size, interpolation=filters),
    st.builds(T.Resize, st.tuples(side, side), filters),
    st.builds(T.Resize, st.integers(1, 30), filters, st.just(64)),
    st.builds(T.CenterCrop, size),
    st.builds(T.Crop, offset, offset, st.integers(1, 20), st.integers(1, 20)),
    st.builds(T.RandomHorizontalFlip),
    st.builds(T.RandomVerticalFlip),
    st.builds(
        T.Normalize,
        st.just(MEAN),
        st.just(STD),
        st.just(255),
        st.sampled_from(["float32", "float16"]),
        st.sampled_from(["CHW", "HWC", "channels_last"]),
    ),
    st.builds(T.Convert, st.sampled_from(["float32", "int16"])),
)


@pytest.fixture(scope="module")
def mixed():
    """JPEG, turned JPEG, grey JPEG, PNG and raw pixels, each with a mask and boxes."""
    turned = b"Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0"
    images = [
        (encode(photo(50, 70), subsampling=2), 50, 70),
        (encode(photo(45, 33), exif=turned), 33, 45),
        (encode(photo(41, 41, channels=1)), 41, 41),
        (encode(photo(36, 52), "PNG"), 36, 52),
        (photo(64, 35), 64, 35),
    ]
    samples = [
        (image, photo(height, width)[..., 0], [[1, 2, 9, 9], [9, 9, width, height]], [1, 2])
        for image, height, width in images
    ]
    kinds = fio.fields
    fields = {"image": kinds.Image, "mask": kinds.Mask, "boxes": kinds.Boxes}
    return fio.open(samples, fields={**fields, "labels": kinds.Int(per="boxes")})


@settings(max_examples=200 // SPARSENESS)
@given(st.lists(operation, min_size=1, max_size=6), st.integers(0, 99), st.integers(1, 5))
def test_fusion_never_changes_the_result(mixed, pipeline, seed, batch_size):
    def rows(batch_size, threads):
        options = {"seed": seed, "ragged": ["image", "mask"], "as_tuple": True, "threads": threads}
        with fio.Loader(mixed, batch_size, pipeline=pipeline, **options) as loader:
            return snapshot([row for batch in loader for row in zip(*batch, strict=True)])

    assert rows(batch_size, threads=1) == rows(5, threads=0)
