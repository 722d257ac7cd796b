"""T.WhisperFeatures, against the extractor of transformers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastio_transforms as T
import pyfastio as fio
from front_ends import check_any_way_of_running, digest, features, hiss, source_of, spoken_digits
from hugging import offline
from packs import put
from sounds import RATE, encoded, voice

FULL = 30 * RATE


def assert_as_the_extractor(waveforms, bands, **options):
    extractor = offline("transformers").WhisperFeatureExtractor(bands)
    ours = features(waveforms, [T.WhisperFeatures(bands, **options)])
    for waveform, result in zip(waveforms, ours, strict=True):
        (expected,) = extractor(waveform, sampling_rate=RATE)["input_features"]
        assert_allclose(result, expected, 0, 1e-4, err_msg=f"{len(waveform)} samples", strict=True)


@pytest.mark.parametrize("bands", [80, 128])
def test_real_speech(real_data, bands):
    words = spoken_digits(real_data)
    speech = np.concatenate(words)
    long = [speech[: 12 * RATE], speech[-FULL:], speech[: FULL + RATE]]
    assert_as_the_extractor([*words[::12], *long], bands, truncation=True)


@pytest.mark.parametrize("bands", [80, 128])
def test_lengths_around_every_edge(bands):
    short = [1, 2, 119, 120, 121, 159, 160, 161, 200, 201, 400, 1080, 1081, RATE]
    long = [FULL - n for n in (361, 360, 201, 200, 42, 41, 40, 1, 0)]
    assert_as_the_extractor([hiss(n) + np.float32(0.01) for n in short + long], bands)


def test_silence_and_sounds_near_it():
    silent = [np.zeros(length, np.float32) for length in (0, 1, 5000, FULL)]
    click = np.zeros(9000, np.float32)
    click[4321] = 1 / 32768
    assert_as_the_extractor([*silent, click, voice(9000) / 3e4, voice(9000) * 3e4], 80)


def test_a_batch_from_files_is_dense(tmp_path):
    waveforms = [voice(3000), voice(7000, 1), voice(500, 2)]
    files = {f"a/{n}.flac": encoded(waveform, "FLAC") for n, waveform in enumerate(waveforms)}
    with fio.Loader(put(tmp_path, files), 3, pipeline=[T.WhisperFeatures(128)]) as loader:
        batch = loader.peek()["audio"]
    assert isinstance(batch, np.ndarray) and batch.shape == (3, 128, 3000)
    assert_array_equal(batch, features(waveforms, [T.WhisperFeatures(128)]))


def test_a_sound_of_over_30_seconds_is_cut_only_on_request():
    waveforms = [hiss(500), hiss(FULL + 1), hiss(FULL)]
    with pytest.raises(fio.DataError, match=r"sample 1\b.*lasts 30.00006 s.*truncation=True"):
        features(waveforms, [T.WhisperFeatures()])
    cut = features(waveforms, [T.WhisperFeatures(truncation=True)])
    assert_array_equal(cut, features([each[:FULL] for each in waveforms], [T.WhisperFeatures()]))


def test_a_sound_that_is_too_long_can_be_replaced():
    source, options = source_of([hiss(500), hiss(FULL + 1)]), {"on_error": "replace"}
    with fio.Loader(source, 2, pipeline=[T.WhisperFeatures()], **options) as loader:
        (batch,) = loader
    assert_array_equal(batch["audio"], features([hiss(500)] * 2, [T.WhisperFeatures()]))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_what_is_no_number_stays_so(bad):
    waveform = voice(2000)
    waveform[1000] = bad
    assert np.isnan(features([waveform], [T.WhisperFeatures()])[0][:, 6]).all()


@pytest.mark.parametrize(
    ("source", "after", "message"),
    [
        (lambda: source_of([voice(99)], 8000), [], r"8000 Hz, not 16000.*T.Resample\(16000\)"),
        (lambda: source_of([voice(99)], None), [], "sample rate of 'audio' is unknown"),
        (lambda: source_of([np.zeros((9, 2), "f")], channels=2), [], "2 channels; mix them"),
        (lambda: source_of([np.zeros(9, "int16")], dtype="int16"), [], "declare it as float32"),
        (lambda: source_of([voice(99)]), [T.SpliceFrames(2)], "Whisper's features.*time last"),
        (lambda: source_of([voice(99)]), [T.ToDecibels()], "Whisper's features.*logarithms"),
        (lambda: source_of([voice(99)]), [T.MelFilterBank()], "does not hold the bins"),
    ],
)
def test_what_cannot_work_is_refused(source, after, message):
    with pytest.raises(fio.UsageError, match=message):
        fio.Loader(source(), 1, pipeline=[T.WhisperFeatures(), *after])


def test_other_sizes_are_refused():
    with pytest.raises(fio.UsageError, match="feature_size.*80.*128.*64"):
        T.WhisperFeatures(64)


def test_another_rate_works_after_resampling():
    (resampled,) = features([voice(4000)], [T.Resample(RATE)], 8000)
    ours = features([voice(4000)], [T.Resample(RATE), T.WhisperFeatures()], 8000)
    assert_array_equal(ours, features([resampled], [T.WhisperFeatures()]))


@pytest.mark.parametrize("per_feature", [True, False])
def test_normalising_goes_along_time(per_feature):
    waveforms = [voice(20_000), hiss(FULL)]
    plain = np.array(features(waveforms, [T.WhisperFeatures()]), np.float64)
    step, axis = T.NormalizeFeatures(per_feature=per_feature, ddof=1), 2 if per_feature else (1, 2)
    mean, spread = plain.mean(axis, keepdims=True), plain.std(axis, ddof=1, keepdims=True)
    ours = features(waveforms, [T.WhisperFeatures(), step])
    assert_allclose(ours, (plain - mean) / spread, 0, 1e-5)


@pytest.mark.parametrize("limits", [{"time_width": 30}, {"time_fraction": 0.1, "freq_masks": 3}])
def test_masks_are_those_of_the_sound_without_its_padding(limits):
    lengths = [0, 300, 8000, 50_000, FULL] * 2
    waveforms, step = list(map(hiss, lengths)), T.SpecAugment(fill=9, on="audio", **limits)
    plain = features(waveforms, [T.WhisperFeatures()])
    frames = [length and min(-(-(length + 200) // 160), 3000) for length in lengths]
    sounds = [{"audio": each[:, :count].T} for each, count in zip(plain, frames, strict=True)]
    kinds = {"audio": fio.fields.Array("float32", (None, 80))}
    with fio.Loader(fio.open(sounds, fields=kinds), 10, pipeline=[step], ragged="audio") as loader:
        for whole, count, masked in zip(plain, frames, loader.peek()["audio"], strict=True):
            whole[:, :count] = masked.T
    assert (np.array(plain) == 9).any(axis=(1, 2)).sum() == 8
    assert_array_equal(features(waveforms, [T.WhisperFeatures(), step]), plain)


def test_the_bytes_do_not_depend_on_how_the_work_is_run():
    source = source_of([voice(1000 + 3000 * n, n) for n in range(7)])
    check_any_way_of_running(source, [T.WhisperFeatures(), T.WhisperFeatures(truncation=True)])


def test_the_bytes_are_pinned():
    waveforms = [hiss(length) for length in (0, 150, 9000, FULL)]
    assert digest(features(waveforms, [T.WhisperFeatures()])) == "675b06c1c2f02ca7"
    assert (
        digest(features(waveforms, [T.WhisperFeatures(128), T.SpecAugment()], seed=0))
        == "fb62ae4dd6a44779"
    )


def test_it_comes_before_the_device():
    pytest.importorskip("torch")
    waveforms, whisper, marker = [voice(900)], T.WhisperFeatures(), T.ToDevice()
    for pipeline in ([marker, whisper], [whisper, marker, T.SpecAugment()]):
        with pytest.raises(fio.UsageError, match="cannot run on a device.*move T.ToDevice"):
            fio.Loader(source_of(waveforms), 1, pipeline=pipeline, device="cpu")
    pipeline = [whisper, marker, T.Convert("float16")]
    with fio.Loader(source_of(waveforms), 1, pipeline=pipeline, device="cpu") as loader:
        assert_array_equal(loader.peek()["audio"], np.float16(features(waveforms, [whisper])))
