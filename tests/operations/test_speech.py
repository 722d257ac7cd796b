"""The speech operations, against torch, DALI and numpy."""

import itertools
import math
import runpy
import sys
import wave

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dali_speech
import fastio_transforms as T
import pyfastio as fio
from loading import snapshot, transformed
from places import GOLDEN, ROOT
from sounds import RATE, voice
from systems import SPARSENESS

F = fio.fields
RECORDED = GOLDEN / "dali-speech.npz"


def run(waveforms, pipeline, kind=None, **options):
    kinds = {"audio": kind or F.Audio(sample_rate=RATE)}
    samples = [{"audio": waveform} for waveform in waveforms]
    return list(transformed(samples, pipeline, kinds, **options)["audio"])


def rnnt(padding=0, window=320, splicing=(1, 1), per_feature=True, rate=RATE):
    window, scale = window * rate // RATE, rate / RATE
    return [
        T.ReflectPad(padding),
        T.Preemphasis(border="zero"),
        T.Spectrogram(window, int(160 * scale), nfft=512, window_fn=np.hanning(window)),
        T.MelFilterBank(64),
        T.ToDecibels(multiplier=math.log(10), reference=1, cutoff_db=-80, epsilon=1e-20),
        T.SpliceFrames(*splicing),
        T.NormalizeFeatures(per_feature=per_feature, ddof=1, epsilon=4e-5),
    ]


def torch_stages(torch, padding, window, splicing, per_feature, rate):
    """A function for each step of `rnnt`, in float64."""
    functional, window = torch.nn.functional, window * rate // RATE

    def spectrogram(x):
        weights = torch.hann_window(window, periodic=False, dtype=x.dtype)
        hop = rate // 100
        return torch.stft(x, 512, hop, window, weights, return_complex=True).abs().square().T

    def mel(x):
        top = 15 + 27 * math.log(rate / 2000, 6.4)
        corners = [m * 200 / 3 if m < 15 else 1000 * 6.4 ** ((m - 15) / 27) for m in top * STEPS]
        bins = np.fft.rfftfreq(512, 1 / rate)
        triples = zip(corners, corners[1:], corners[2:], strict=False)
        bank = [np.interp(bins, triple, [0, 2 / (triple[2] - triple[0]), 0]) for triple in triples]
        return x @ torch.tensor(np.array(bank)).T

    def splice(x):
        shifted = [functional.pad(x, (0, 0, 0, k))[k:] for k in range(splicing[0])]
        return torch.cat(shifted, dim=1)[:: splicing[1]]

    def normalise(x):
        variance, mean = torch.var_mean(x, dim=0 if per_feature else None)
        return (x - mean) / (variance + 4e-5).sqrt()

    return [
        lambda x: functional.pad(x[None], (padding, padding), "reflect")[0],
        lambda x: x - 0.97 * functional.pad(x, (1, -1)),
        spectrogram,
        mel,
        lambda x: (x + 1e-20).log(),
        splice,
        normalise,
    ]


STEPS = np.linspace(0, 1, 66)
SETTINGS = list(itertools.product([0, 16], [320, 400], [(1, 1), (3, 2)], [True, False]))


def compare_with_torch(source, waveforms, rate, indices, settings):
    """The largest errors: of a stage given the same input, and of the whole chain."""
    torch = pytest.importorskip("torch")
    pipeline, stages = rnnt(*settings, rate), torch_stages(torch, *settings, rate)
    inputs = chained = [torch.tensor(waveform).double() for waveform in waveforms]
    stage_error = 0
    for count, stage in enumerate(stages, 1):
        with fio.Loader(
            source, len(waveforms), pipeline=pipeline[:count], indices=indices
        ) as loader:
            ours = [torch.tensor(waveform).double() for waveform in loader.peek()["audio"]]
        for got, wanted in zip(ours, map(stage, inputs), strict=True):
            assert got.shape == wanted.shape
            # Beyond 100, float32 itself is hardly finer than the tolerance.
            error = (got - wanted).abs() / (wanted.abs() / 100).clamp(min=1)
            stage_error = max(error.max().item(), stage_error)
        inputs, chained = ours, list(map(stage, chained))
    return stage_error, (torch.cat(inputs) - torch.cat(chained)).abs().max().item()


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_the_rnnt_chain_matches_torch_on_real_speech(real_data, settings):
    paths = sorted((real_data / "digits").glob("*/*.wav"))
    indices, waveforms = range(SETTINGS.index(settings), len(paths), len(SETTINGS)), []
    for index in indices:
        with wave.open(str(paths[index])) as file:
            waveforms.append(np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768)
    folder = fio.AudioFolder(real_data / "digits")
    stage_error, whole_error = compare_with_torch(folder, waveforms, 8000, indices, settings)
    assert stage_error < 1e-4 and whole_error < 1e-3


@pytest.mark.parametrize("settings", [SETTINGS[0], SETTINGS[-1]], ids=str)
def test_the_rnnt_chain_matches_torch_at_16_khz(settings):
    waveforms = [voice(16_000), voice(2345, 1)]
    source = fio.open(waveforms, fields={"audio": F.Audio(sample_rate=RATE)})
    stage_error, whole_error = compare_with_torch(source, waveforms, RATE, None, settings)
    assert stage_error < 1e-4 and whole_error < 1e-3


FROM_DALI = {
    "preemphasis_filter": T.Preemphasis,
    "audio_resample": lambda scale, **more: T.SpeedPerturb(1 / scale, **more),
    "spectrogram": T.Spectrogram,
    "mel_filter_bank": T.MelFilterBank,
    "to_decibels": T.ToDecibels,
    "normalize": lambda axes=(), **more: T.NormalizeFeatures(per_feature=bool(axes), **more),
}


@pytest.mark.parametrize("case", dali_speech.CASES)
def test_against_dali(case):
    pipeline = [FROM_DALI[name](**options) for name, options in dali_speech.CASES[case]]
    # DALI's positions drift as it resamples.
    tolerance = 1e-3 if case in ("slower", "faster", "rnnt") else 1e-4
    with np.load(RECORDED) as golden:
        for row, result in enumerate(run(dali_speech.sounds(case), pipeline)):
            assert_allclose(result, golden[f"{case} {row}"], 1e-5, tolerance)


def test_trimming_finds_dalis_regions():
    waveforms = dali_speech.clips_with_silence()
    with np.load(RECORDED) as golden:
        regions = golden["regions"]
    assert 0 < regions[0, 0, 0] and regions[2, 1, 1] == 0
    for options, found in zip(dali_speech.TRIMS, regions, strict=True):
        expected = [
            waveform[first:][:n] for waveform, (first, n) in zip(waveforms, found, strict=True)
        ]
        assert snapshot(run(waveforms, [T.TrimSilence(**options)])) == snapshot(expected)


@pytest.mark.parametrize("nfft", [*range(1, 21), 45, 96, 101, 400, 1024, 2310])
def test_a_transform_of_any_size_equals_numpys(nfft):
    waveform, window = voice(nfft + 30), np.linspace(1, 2, max(nfft - 1, 1))
    op = T.Spectrogram(len(window), 3, nfft=nfft, window_fn=window, power=1, center_windows=False)
    frames = np.lib.stride_tricks.sliding_window_view(waveform, len(window))[::3] * window
    expected = abs(np.fft.rfft(frames, nfft))
    assert_allclose(run([waveform], [op])[0], expected, atol=1e-6 * expected.max())


def test_short_sounds_are_mirrored_as_often_as_it_takes():
    waveforms = [voice(length) for length in (1, 2, 3, 9, 40)]
    padded = [np.pad(waveform, 16, "reflect") for waveform in waveforms]
    assert snapshot(run(waveforms, [T.ReflectPad(16)])) == snapshot(padded)
    uncentred = run(padded, [T.Spectrogram(32, 4, center_windows=False)])
    assert snapshot(run(waveforms, [T.Spectrogram(32, 4)])) == snapshot(uncentred)


AWKWARD = [np.zeros(0), np.zeros(2000), voice(1), voice(2), voice(100), np.ones(700), voice(3000)]


def everything():
    first = [T.Resample(8000), T.SpeedPerturb(), T.TrimSilence(-30, window_length=64)]
    return [*first, *rnnt(16, 320, (3, 2), rate=8000), T.SpecAugment(time_width=3)]


@pytest.mark.parametrize(
    "pipeline",
    [
        everything(),
        rnnt(per_feature=False),
        [T.Preemphasis(border="reflect"), T.Spectrogram(), T.ToDecibels(), T.NormalizeFeatures()],
        [T.Spectrogram(center_windows=False), T.NormalizeFeatures(per_feature=False, ddof=1)],
    ],
)
def test_silent_empty_and_short_sounds_never_give_nan(pipeline):
    results = run(AWKWARD, pipeline)
    assert all(np.isfinite(result).all() for result in results)
    assert results[0].shape == (0, results[-1].shape[1])
    assert len(results[1]) and results[-1].any()
    assert run(AWKWARD[:1], pipeline)[0].shape == results[0].shape


def test_what_silent_and_short_sounds_give():
    silent, loud = np.zeros(2000), voice(2000)
    assert (run([silent, loud], [T.Spectrogram(), T.ToDecibels()])[0] == -200).all()
    assert not run([silent], [T.Spectrogram(), T.ToDecibels(), T.NormalizeFeatures()])[0].any()
    assert run([voice(511)], [T.Spectrogram(center_windows=False)])[0].shape == (0, 257)
    assert run([voice(16_000)], rnnt(splicing=(3, 2)))[0].shape == (51, 192)


def test_a_nan_in_one_sample_leaves_the_cutoff_of_the_others():
    samples = [{"x": np.array([[value, 0, -1, 100]], np.float32)} for value in (np.nan, 1)]
    steps = [T.ToDecibels(reference=1, cutoff_db=-80, on="x")]
    result = transformed(samples, steps, threads=0)["x"][:, 0]
    assert_allclose(result, [[np.nan, -80, -80, 20], [0, -80, -80, 20]], atol=1e-5)


def test_threads_and_chunks_change_no_byte():
    waveforms = AWKWARD + [voice(500 + 97 * n, n) for n in range(30)]
    expected = snapshot(run(waveforms, everything(), threads=0))
    assert snapshot(run(waveforms, everything(), threads=3)) == expected
    assert snapshot(run(waveforms[:9], everything(), threads=1)) == expected[:9]
    assert snapshot(run(waveforms, everything(), seed=1)) != expected


def test_batches_come_with_lengths():
    source = fio.open([voice(1600), voice(480)], fields={"audio": F.Audio(sample_rate=RATE)})
    with fio.Loader(source, 2, pipeline=rnnt()) as loader:
        features, lengths = loader.peek()["audio"].padded()
    assert (features.shape, lengths.tolist()) == ((2, 11, 64), [11, 4])
    assert features[1, 3].any() and not features[1, 4:].any()


def tone(hertz, length, rate=RATE):
    return np.sin(2 * np.pi * hertz * np.arange(length) / rate)


@pytest.mark.parametrize("rate", [8000, 11_025, 44_100])
def test_resampling_keeps_what_the_new_rate_can_hold(rate):
    waveforms = [tone(440, 4001), tone(7000, 4001), *(voice(length) for length in range(8))]
    results = run(waveforms, [T.Resample(rate)])
    assert [len(r) for r in results] == [
        math.ceil(len(waveform) * rate / RATE) for waveform in waveforms
    ]
    middle, length = slice(rate // 20, -rate // 20), len(results[0])
    assert_allclose(results[0][middle], tone(440, length, rate)[middle], atol=1e-3)
    assert_allclose(results[1][middle], tone(7000, length, rate)[middle] * (rate > RATE), atol=1e-2)


def test_each_sound_gets_its_own_speed():
    results = run([tone(440, 2000)] * 100, [T.SpeedPerturb((0.8, 1.2))])
    speeds = 2000 / np.array([len(result) for result in results])
    assert 0.799 < speeds.min() < 0.83 and 1.17 < speeds.max() <= 1.2
    for result, speed in zip(results, speeds, strict=True):
        assert_allclose(result[20:200], tone(440 * speed, 200)[20:], atol=0.03)
    assert_array_equal(run([voice(100)], [T.SpeedPerturb(1)])[0], voice(100))
    assert len(run([voice(100)], [T.SpeedPerturb(1 / 1.1)])[0]) == 111  # as in DALI


def test_channels_are_treated_alike_and_apart():
    left, right, stereo = voice(900), voice(900, 1), F.Audio(sample_rate=RATE, channels=2)
    steps = [T.Resample(8000), T.SpeedPerturb(), T.ReflectPad(5), T.Preemphasis(border="reflect")]
    apart = np.stack([run([side], steps)[0] for side in (left, right)], axis=1)
    assert_allclose(run([np.stack([left, right], axis=1)], steps, stereo)[0], apart, atol=1e-6)
    waveform = np.zeros((500, 2))
    waveform[100, 0] = waveform[300, 1] = 1
    assert_array_equal(
        run([waveform], [T.TrimSilence(window_length=10)], stereo)[0], waveform[91:310]
    )


def test_specaugment_masks_whole_bands_within_its_limits():
    def masked(frames, **options):
        op = T.SpecAugment(on="audio", fill=-1, **options)
        return np.array(run([np.ones((frames, 8), np.float32)] * 300, [op], F.Array())) == -1

    for mask, axis, widest in [
        (masked(10, time_masks=0, freq_masks=1, freq_width=3), 2, 3),
        (masked(10, freq_masks=0, time_masks=1, time_width=4), 1, 4),
        (masked(10, freq_masks=0, time_masks=1, time_fraction=0.25), 1, 2),
        (masked(3, freq_masks=0, time_masks=1), 1, 3),
    ]:
        lines = mask.any(axis=3 - axis)
        assert_array_equal(lines, mask.all(axis=3 - axis))
        assert set(lines.sum(axis=1)) == set(range(widest + 1))
        assert np.diff(lines, prepend=False, append=False).sum(axis=1).max() == 2  # one stretch
        assert lines.any(axis=0).all()
    several = masked(100, freq_masks=0, time_masks=3, time_width=5).all(axis=2).sum(axis=1)
    assert 10 < several.max() <= 15


def test_features_pass_through_branches_views_and_user_code():
    waveforms, front = [voice(900), voice(1500, 1)], [T.Spectrogram(), T.MelFilterBank(20)]
    plain = run(waveforms, front)
    doubled = [front[0], T.Map(lambda x, rng: 2 * x, on="audio"), front[1]]
    assert snapshot(run(waveforms, doubled)) == snapshot([2 * features for features in plain])
    assert snapshot(run(waveforms, [*front, T.RandomApply([T.SpecAugment()], 0)])) == snapshot(
        plain
    )
    views = T.Views({"masked": [T.SpecAugment(fill=7)], "audio": []}, on="audio")
    assert snapshot(run(waveforms, [*front, views])) == snapshot(plain)
    cut = run(waveforms, [T.Slice(end=[800]), *front, T.Slice(end=[2], axes=[0])])
    assert snapshot(cut) == snapshot([features[:2] for features in plain])
    assert run(waveforms, [*front, T.Convert("float16")])[0].dtype == np.float16


@pytest.mark.parametrize(
    ("pipeline", "kind", "message"),
    [
        (lambda: [T.MelFilterBank()], None, "put T.Spectrogram before it"),
        (lambda: [T.Spectrogram(), T.SpliceFrames(2), T.MelFilterBank()], None, "hold the bins"),
        (
            lambda: [T.Spectrogram(), T.Slice(end=[9], axes=[1]), T.MelFilterBank(on="audio")],
            None,
            "hold the bins",
        ),
        (lambda: [T.Spectrogram(), T.MelFilterBank(freq_high=9000)], None, "8000 Hz"),
        (lambda: [T.Spectrogram(), T.MelFilterBank()], F.Audio(), "sample_rate="),
        (lambda: [T.Resample(8000)], F.Audio(), "sample_rate="),
        (lambda: [T.Spectrogram()], F.Audio(channels=2), "channels=1"),
        (lambda: [T.Preemphasis()], F.Audio(dtype="int16"), "float32"),
        (lambda: [T.SpecAugment(on="audio")], F.Array(), "not .frames, features"),
        (lambda: [T.Spectrogram(400, nfft=256)], None, "nfft must be at least 400"),
        (lambda: [T.Spectrogram(400, window_fn=np.hanning(320))], None, "320 weights"),
        (lambda: [T.SpeedPerturb((-0.1, 0.1))], None, "1 changes nothing"),
        (lambda: [T.Spectrogram(400, window_fn="hann")], None, r"np\.hanning\(400\)"),
        (lambda: [T.ReflectPad(2**61)], None, "padding must be below"),
        (lambda: [T.TrimSilence(60)], None, "did you mean -60"),
        (lambda: [T.ToDecibels(reference=0)], None, "positive"),
    ],
)
def test_what_cannot_work_is_refused(pipeline, kind, message):
    with pytest.raises(ValueError, match=message):
        run([voice(100)], pipeline(), kind)


def test_threads_that_meet_a_new_fft_size_together_give_the_same_spectra():
    source = fio.open([voice(8000, seed) for seed in range(8)], fields={"audio": F.Audio()})

    def first_batch(nfft, threads):
        pipeline = [T.Spectrogram(400, 160, nfft=nfft)]
        with fio.Loader(source, 8, pipeline=pipeline, threads=threads) as loader:
            return snapshot(list(loader.peek()["audio"]))

    for nfft in range(520, 1320, 8 * SPARSENESS):
        assert first_batch(nfft, 4) == first_batch(nfft, 1), nfft


def test_filters_that_catch_no_bin_are_pointed_out():
    with pytest.warns(UserWarning, match="raise nfft from 64"):
        run([voice(100)], [T.Spectrogram(64), T.MelFilterBank(80)])


def test_the_digit_example_learns(real_data, monkeypatch):
    pytest.importorskip("torch")
    example = ROOT / "docs" / "examples" / "digits.py"
    monkeypatch.setattr(sys, "argv", ["digits.py", str(real_data / "digits"), "--epochs", "6"])
    assert runpy.run_path(str(example))["main"]() > 0.3  # chance is 0.1
