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
from sounds import RATE, voice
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
move = st.one_of(
    st.builds(T.RandomResizedCrop, size, interpolation=filters),
    st.builds(T.Resize, st.tuples(side, side), filters),
    st.builds(T.Resize, st.integers(1, 30), filters, st.just(64)),
    st.builds(T.CenterCrop, size),
    st.builds(T.Crop, offset, offset, st.integers(1, 20), st.integers(1, 20)),
    st.builds(T.RandomHorizontalFlip),
    st.builds(T.RandomVerticalFlip),
)
conversion = st.one_of(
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
warps = st.sampled_from(["nearest", "bilinear"])
# These take images of any dtype and layout.
redrawing = st.one_of(
    st.builds(T.GaussianBlur, st.sampled_from([3, 9])),
    st.builds(T.RandomErasing, value=st.integers(0, 9)),
    st.builds(T.Cutout, side),
    st.builds(T.RandomRotation, st.just(40), warps, st.booleans()),
    st.builds(T.RandomTranslate, st.integers(0, 5)),
    st.builds(T.Pad, st.integers(0, 5), padding_mode=st.sampled_from(["constant", "reflect"])),
)
recolouring = st.one_of(
    st.builds(T.ColorJitter, st.just(0.5), st.just(0.5), hue=st.sampled_from([None, 0.2])),
    st.builds(T.RandomGrayscale, st.just(0.5)),
    st.builds(T.RandAugment, st.integers(0, 3), interpolation=warps),
    st.builds(T.Hsv, hue=st.just((-30, 30))),
)


def sometimes(steps):
    """These steps, and choices among them."""

    def choices(inner):
        lists = st.lists(inner, min_size=1, max_size=3)
        return st.builds(T.RandomApply, lists, st.floats(0, 1)) | st.builds(T.RandomChoice, lists)

    return st.recursive(steps, choices, max_leaves=4)


pipelines = st.builds(
    list.__add__,
    st.lists(move | sometimes(recolouring | redrawing) | sometimes(move | recolouring), max_size=5),
    st.lists(move | conversion | sometimes(redrawing), max_size=5),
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


def rows(source, batch_size, **options):
    with fio.Loader(source, batch_size, as_tuple=True, **options) as loader:
        return snapshot([row for batch in loader for row in zip(*batch, strict=True)])


@settings(max_examples=200 // SPARSENESS)
@given(pipelines, st.integers(0, 99), st.integers(1, 5), st.booleans())
def test_fusion_never_changes_the_result(mixed, pipeline, seed, batch_size, with_targets):
    fields = list(mixed.fields) if with_targets else ["image"]
    options = {"seed": seed, "fields": fields, "ragged": fields[:2], "pipeline": pipeline}
    assert rows(mixed, batch_size, threads=1, **options) == rows(mixed, 5, threads=0, **options)


wave_step = st.one_of(
    st.builds(T.Preemphasis, border=st.sampled_from(["zero", "clamp", "reflect"])),
    st.builds(T.SpeedPerturb, quality=st.just(10)),
    st.builds(T.ReflectPad, st.integers(0, 99)),
    st.builds(T.TrimSilence, st.just(-9), window_length=st.just(16)),
)
feature_step = st.one_of(
    st.builds(T.ToDecibels, reference=st.sampled_from([None, 2]), cutoff_db=st.just(-30)),
    st.builds(T.NormalizeFeatures, per_feature=st.booleans()),
    st.builds(T.SpecAugment, freq_width=st.just(3), time_width=st.just(3)),
)


@settings(max_examples=60 // SPARSENESS)
@given(
    st.lists(sometimes(wave_step), max_size=3),
    st.sampled_from([[], [T.MelFilterBank(6)], [T.SpliceFrames(2, 3)]]),
    st.lists(sometimes(feature_step), max_size=3),
    st.integers(1, 5),
)
def test_fusion_never_changes_speech_features(before, middle, after, batch_size):
    sounds = [voice(length, length) for length in (700, 1, 0, 64, 1500)]
    source = fio.open(sounds, fields={"audio": fio.fields.Audio(sample_rate=RATE)})
    steps = [*before, T.Spectrogram(64, 32), *middle, *after]
    expected = rows(source, 5, pipeline=steps, threads=0)
    assert rows(source, batch_size, pipeline=steps, threads=1) == expected
