"""A loader whose kernels cannot be trusted warns once, and gives the host's batches."""

import sys
import time
import warnings

import pytest
from decoding import FALLBACK, contents, epoch, on_gpu, on_host, planted

import fastio_transforms as T
import pyfastio as fio
from jpegs import write_folder
from loading import MEAN, STD
from photos import encode, photo
from pyfastio._engine.device.jpeg import driver

pytestmark = pytest.mark.usefixtures("cuda")

STEPS = [T.RandomResizedCrop(32), T.RandomHorizontalFlip(), T.Normalize(MEAN, STD)]


def assert_falls_back(source, reason, **options):
    with pytest.warns(UserWarning) as warned, on_gpu(source, STEPS, **options) as loader:
        epochs = [[contents(batch) for batch in loader] for _ in range(2)]
    [message] = [str(warning.message) for warning in warned]
    assert FALLBACK in message and reason in message
    with on_host(source, STEPS) as reference:
        assert epochs == [[contents(batch) for batch in reference] for _ in range(2)]
    counts = loader.stats()["gpu_decoding"]
    assert (counts["decoded_on_gpu"], counts["decoded_on_host"]) == (0, 2 * len(fio.open(source)))


@pytest.mark.parametrize("options", [{"threads": 0}, {"threads": 2}, {"processes": 1}], ids=str)
def test_when_pixels_differ(class_folder, options):
    with planted("make_rgb.cu", "RED_FROM_CR = 13173", "RED_FROM_CR = 13273"):
        assert_falls_back(class_folder, "other pixels than the host", **options)


def test_the_check_goes_on_until_the_kernels_have_decoded_a_jpeg(tmp_path):
    files = [encode(photo(80, 80, n), quality=95, progressive=n < 9) for n in range(16)]
    with planted("make_rgb.cu", "RED_FROM_CR = 13173", "RED_FROM_CR = 13273"):
        assert_falls_back(write_folder(tmp_path, files), "other pixels than the host", threads=0)


def small_jpeg(channels=3, **options):
    return encode(photo(80, 80, channels=channels), quality=98, **options)


LATER_WAYS = {
    "colour": (small_jpeg(1), small_jpeg(), ("make_rgb.cu", "CR = 13173", "CR = 13973")),
    "subsampled": (
        small_jpeg(subsampling=0),
        small_jpeg(subsampling=2),
        ("make_rgb.cu", "8 - x % 2", "8 - x % 2 * 8"),
    ),
    "restarts": (
        small_jpeg(),
        small_jpeg(restart_marker_blocks=1),
        ("decode_blocks.cu", "dc = {0, 0, 0}", "dc = {1, 0, 0}"),
    ),
    "resized": (encode(photo(80, 80), "PNG"), photo(80, 80), ("make_taps.cu", "1 - x", "1")),
}


@pytest.mark.parametrize("way", LATER_WAYS)
def test_a_way_through_the_kernels_is_checked_when_it_is_first_taken(way):
    first, later, fault = LATER_WAYS[way]
    samples = [(first,)] * 4 + [(later,)] * 8
    source = fio.open(samples, fields={"image": fio.fields.Image()})
    with planted(*fault), on_gpu(source, STEPS, threads=0) as loader:
        batches = map(contents, loader)
        with warnings.catch_warnings():
            warnings.filterwarnings("error", FALLBACK)
            ours = [next(batches)]
        with pytest.warns(UserWarning, match="other pixels"):
            ours += batches
    assert ours == epoch(on_host(source, STEPS))


def test_a_changed_pipeline_is_checked_again(class_folder):
    crop = T.RandomResizedCrop(32)
    with planted("make_taps.cu", "1.5 * x - 2.5", "1.5 * x - 2.0"):
        with on_gpu(class_folder, [crop]) as loader:
            list(loader)
            assert loader.stats()["gpu_decoding"]["decoded_on_host"] == 0
            crop.interpolation = "bicubic"
            with pytest.warns(UserWarning, match="other pixels"):
                list(loader)


def test_a_launch_that_fails_a_batch_ahead_is_not_silent(class_folder, monkeypatch):
    def refuse(*_):
        raise driver.KernelError("refused")

    with warnings.catch_warnings(), on_gpu(class_folder, STEPS, threads=1) as loader:
        warnings.filterwarnings("error", FALLBACK)
        with pytest.raises(UserWarning, match="refused"):
            for _ in loader:
                time.sleep(0.2)  # The next batches are then ready to be sent ahead.
                monkeypatch.setattr(driver.Kernels, "launch", refuse)


def test_when_only_the_floats_differ(class_folder):
    with planted("resize.cu", "+ options.bias[c]", "+ options.bias[c] * 1.000001f"):
        assert_falls_back(class_folder, "other pixels than the host")


def test_when_the_kernels_decline_every_image(class_folder):
    with planted("decode_blocks.cu", "bits.tell() == goal.bit", "bits.tell() == goal.bit + 1"):
        assert_falls_back(class_folder, "other pixels than the host")


def test_when_the_kernels_do_not_compile(class_folder):
    with planted("resize.cu", "struct Footprint", "strcut Footprint"):
        assert_falls_back(class_folder, "NVRTC_ERROR_COMPILATION")


@pytest.mark.parametrize(
    ("version", "cure"),
    [("12.6", 'pip install "cuda-bindings>=12.9.4,<13"'), ("11.8", "CUDA 12 or later, not 11.8")],
)
def test_when_the_bindings_are_missing(class_folder, monkeypatch, version, cure):
    driver.load_kernels.cache_clear()
    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    monkeypatch.setattr("torch.version.cuda", version)
    assert_falls_back(class_folder, cure)


@pytest.mark.parametrize("progressive", [False, True])
def test_only_the_first_batches_are_decoded_twice(tmp_path, monkeypatch, progressive):
    from pyfastio._media.image.column import Images

    files = [encode(photo(80, 80), quality=95, progressive=progressive)] * 16
    write, rows = Images.write, []
    monkeypatch.setattr(Images, "write", lambda self, out: rows.append(out) or write(self, out))
    epoch(on_gpu(write_folder(tmp_path, files), STEPS[:2], threads=0))
    assert [out.size for out in rows] == [4 * 32 * 32 * 3]


def test_a_later_marker_needs_no_kernels(class_folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    loader = fio.Loader(
        class_folder, 4, pipeline=[STEPS[0], T.ToDevice(), *STEPS[1:]], device="cuda"
    )
    assert epoch(loader) == epoch(on_host(class_folder, STEPS))
    assert "gpu_decoding" not in loader.stats()
