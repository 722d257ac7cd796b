"""T.KaldiFbank, against kaldi-native-fbank and the Kaldi mode of transformers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastio_transforms as T
import pyfastio as fio
from front_ends import check_any_way_of_running, digest, features, hiss, source_of, spoken_digits
from hugging import offline
from sounds import RATE, voice

NATIVE_NAMES = {
    "frame_length": "frame_length_ms",
    "frame_shift": "frame_shift_ms",
    "preemphasis_coefficient": "preemph_coeff",
    "num_mel_bins": "num_bins",
}


def native(waveform, rate=RATE, scale=32768, **options):
    library = pytest.importorskip("kaldi_native_fbank", exc_type=ImportError)
    settings = library.FbankOptions()
    groups = settings, settings.frame_opts, settings.mel_opts
    defaults = {"samp_freq": rate, "dither": 0, "energy_floor": 1, "num_mel_bins": 23}
    for name, value in (defaults | options).items():
        name = NATIVE_NAMES.get(name, name)
        setattr(next(group for group in groups if hasattr(group, name)), name, value)
    fbank = library.OnlineFbank(settings)
    fbank.accept_waveform(rate, waveform * scale)
    fbank.input_finished()
    frames = [fbank.get_frame(number) for number in range(fbank.num_frames_ready)]
    return np.array(frames, np.float32).reshape(
        -1, settings.mel_opts.num_bins + settings.use_energy
    )


def in_doubles(waveform, rate, bands):
    """As SeamlessM4T's extractor calls it."""
    utils = offline("transformers.audio_utils")
    size, nfft = rate // 40, 512 * rate // RATE
    filters = utils.mel_filter_bank(
        nfft // 2 + 1, bands, 20, rate / 2, rate, None, "kaldi", triangularize_in_mel_space=True
    )
    return utils.spectrogram(
        waveform * 32768,
        utils.window_function(size, "povey", periodic=False),
        *(size, rate // 100, nfft),
        power=2.0,
        center=False,
        preemphasis=0.97,
        mel_filters=filters,
        mel_floor=np.finfo(np.float32).eps,
        log_mel="log",
        remove_dc_offset=True,
    ).T


@pytest.mark.parametrize("options", [{}, {"num_mel_bins": 40, "snip_edges": False}], ids=str)
def test_real_speech_against_kaldi_native_fbank(real_data, options):
    words = spoken_digits(real_data, 8000)
    for word, ours in zip(words, features(words, [T.KaldiFbank(**options)], 8000), strict=True):
        assert_allclose(ours, native(word, 8000, **options), 0, 1e-3, strict=True)


@pytest.mark.parametrize("rate", [8000, RATE])
def test_real_speech_in_narrow_and_empty_bands(real_data, rate):
    """There kaldi-native-fbank's floats round by more than the tolerance."""
    words = spoken_digits(real_data, rate)[::2]
    for word, ours in zip(words, features(words, [T.KaldiFbank(80)], rate), strict=True):
        assert_allclose(ours, in_doubles(word, rate, 80), 0, 1e-4, strict=True)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num_mel_bins": 80},
        {"num_mel_bins": 80, "scale": 1, "snip_edges": False, "high_freq": -400},
        {"low_freq": 300, "high_freq": 3400},
        {"frame_length": 32, "frame_shift": 12.5625},
        {"frame_length": 12.5625, "frame_shift": 30, "snip_edges": False},
        {"round_to_power_of_two": False},
        {"round_to_power_of_two": False, "frame_length": 21},
        {"remove_dc_offset": False},
        {"preemphasis_coefficient": 0},
        {"preemphasis_coefficient": 0.5, "window_type": "rectangular"},
        {"window_type": "hanning"},
        {"window_type": "hamming"},
        {"window_type": "blackman"},
        {"window_type": "blackman", "blackman_coeff": 0.45},
        {"use_power": False},
        {"use_energy": True},
        {"use_energy": True, "raw_energy": False, "energy_floor": 0},
        {"use_energy": True, "htk_compat": True, "energy_floor": 1e9},
        {"htk_compat": True},
    ],
    ids=str,
)
def test_each_option(options):
    waveforms = [voice(9000) + np.float32(0.05), voice(2345, 1), np.zeros(700, np.float32)]
    for waveform, ours in zip(
        waveforms, features(waveforms, [T.KaldiFbank(**options)]), strict=True
    ):
        assert_allclose(ours, native(waveform, **options), 0, 1e-3, strict=True)


@pytest.mark.parametrize("rate", [8000, 11_025, 22_050, 44_100, 48_000])
def test_the_rate_is_the_fields(rate):
    (ours,) = features([voice(9000)], [T.KaldiFbank(sample_frequency=float(rate))], rate)
    assert_allclose(ours, native(voice(9000), rate), 0, 1e-3, strict=True)
    assert_array_equal(features([voice(9000)], [T.KaldiFbank()], rate), [ours])


@pytest.mark.parametrize("snip_edges", [True, False])
def test_short_sounds(snip_edges):
    waveforms = [voice(n) for n in (0, 1, 79, 80, 81, 239, 240, 399, 400, 401, 559, 560)]
    ours = features(waveforms, [T.KaldiFbank(snip_edges=snip_edges)])
    for waveform, result in zip(waveforms, ours, strict=True):
        assert_allclose(result, native(waveform, snip_edges=snip_edges), 0, 1e-3, strict=True)


def test_without_logarithms_or_means():
    (sums,) = features([voice(5000)], [T.KaldiFbank(use_log_fbank=False)])
    assert_allclose(sums, native(voice(5000), use_log_fbank=False), 1e-3)
    (centred,) = features([voice(5000)], [T.KaldiFbank(use_energy=True, subtract_mean=True)])
    expected = native(voice(5000), use_energy=True)
    assert_allclose(centred, expected - expected.mean(axis=0), 0, 1e-3)


def test_a_filter_between_two_bins_gives_the_least_value():
    (ours,) = features([voice(5000)], [T.KaldiFbank(128)])
    with pytest.warns(UserWarning, match="mel filter"):
        assert_allclose(ours, in_doubles(voice(5000), RATE, 128), 0, 1e-4)
    assert_allclose(ours[:, 3], np.log(np.finfo(np.float32).eps), 1e-6)


def test_dither_has_kaldis_spectrum():
    silence, options = np.zeros(40 * RATE, np.float32), {"dither": 3.0, "use_energy": True}
    (ours,), theirs = features([silence], [T.KaldiFbank(**options)]), native(silence, **options)
    # The reference draws anew in each run. These bounds are ten times the standard errors.
    assert_allclose(ours.mean(axis=0), theirs.mean(axis=0), 0, 0.15)
    assert_allclose(ours.std(axis=0), theirs.std(axis=0), 0.2)
    assert np.exp(ours[:, 0]).mean() == pytest.approx(399 * 3**2, 0.01)


def test_dither_follows_the_seed_the_epoch_and_the_position():
    def epochs(seed):
        source = source_of([np.zeros(560, np.float32)] * 2)
        with fio.Loader(source, 2, pipeline=[T.KaldiFbank(dither=1)], seed=seed) as loader:
            rows = [row for _ in range(2) for batch in loader for row in batch["audio"]]
        return [frame.tobytes() for row in rows for frame in row]

    assert epochs(1) == epochs(1)
    assert len({*epochs(1), *epochs(2)}) == 16


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_what_is_no_number_stays_so(bad):
    waveform = voice(2000)
    waveform[1000] = bad
    (ours,) = features([waveform], [T.KaldiFbank(use_energy=True)])
    assert np.isnan(ours[4:7]).all() and np.isfinite(np.delete(ours, [4, 5, 6], 0)).all()


def test_two_fields_keep_their_own_rates():
    kinds = {"low": fio.fields.Audio(sample_rate=8000), "high": fio.fields.Audio(sample_rate=RATE)}
    source = fio.open([dict.fromkeys(kinds, voice(3000))], fields=kinds)
    with fio.Loader(source, 1, pipeline=[T.KaldiFbank()]) as loader:
        batch = loader.peek()
    for name, kind in kinds.items():
        alone = features([voice(3000)], [T.KaldiFbank()], kind.sample_rate)
        assert_array_equal(batch[name][0], alone[0])


def test_later_steps_take_it_as_any_features():
    waveforms, later = [voice(9000), voice(5000, 1)], [T.NormalizeFeatures(), T.SpliceFrames(2, 2)]
    ours = features(waveforms, [T.KaldiFbank(80), *later, T.SpecAugment(fill=99)])
    for plain, result in zip(features(waveforms, [T.KaldiFbank(80)]), ours, strict=True):
        expected = ((plain - plain.mean(axis=0)) / plain.std(axis=0))[::2]
        kept = result[:, :80] != 99
        assert not (result != 99).all()
        assert_allclose(result[:, :80][kept], expected[kept], 0, 1e-4)


def test_the_bytes_do_not_depend_on_how_the_work_is_run():
    source = source_of([voice(3000 * n, n) for n in range(7)])
    check_any_way_of_running(
        source, [T.KaldiFbank(40, dither=1), T.KaldiFbank(40, snip_edges=False)]
    )


def test_the_bytes_are_pinned():
    waveforms = [hiss(length) for length in (0, 150, 9000)]
    varied = T.KaldiFbank(dither=1, snip_edges=False, use_energy=True, subtract_mean=True)
    assert digest(features(waveforms, [T.KaldiFbank(80)])) == "c89c0f8c2cbf9e8d"
    assert digest(features(waveforms, [varied], seed=0)) == "1e34e369e47bf95f"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_frequency": 8000}, r"16000 Hz, not 8000.*T.Resample\(8000\)"),
        ({"sample_frequency": 0.5}, "sample_frequency"),
        ({"num_mel_bins": 0}, "num_mel_bins"),
        ({"scale": 0}, "scale must be positive"),
        ({"dither": -1}, "dither cannot be negative"),
        ({"frame_length": 0.025}, "frame_length=0.025 ms"),
        ({"frame_length": 1e300}, "frame_length"),
        ({"frame_shift": 0.01}, "frame_shift=0.01 ms"),
        ({"frame_length": 12.5625, "round_to_power_of_two": False}, "201 samples"),
        ({"preemphasis_coefficient": 2}, "from 0 to 1"),
        ({"window_type": "hann"}, "hanning"),
        ({"high_freq": 9000}, "within 0 to 8000 Hz"),
        ({"high_freq": -7990}, "not from 20 to 10"),
    ],
    ids=str,
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(fio.UsageError, match=message):
        fio.Loader(source_of([voice(99)]), 1, pipeline=[T.KaldiFbank(**options)])


@pytest.mark.parametrize(
    ("waveform", "kind", "message"),
    [
        (voice(99), {"rate": None}, "sample rate of 'audio' is unknown"),
        (np.zeros((9, 2), "f"), {"channels": 2}, "2 channels; mix them"),
        (np.zeros(9, "int16"), {"dtype": "int16"}, "declare it as float32"),
    ],
)
def test_unsuitable_sounds_are_refused(waveform, kind, message):
    with pytest.raises(fio.UsageError, match=message):
        fio.Loader(source_of([waveform], **kind), 1, pipeline=[T.KaldiFbank()])


def test_it_comes_before_the_device():
    pytest.importorskip("torch")
    waveforms, fbank, mask = [voice(9000)], T.KaldiFbank(), T.SpecAugment()
    with pytest.raises(fio.UsageError, match="cannot run on a device; move T.ToDevice"):
        fio.Loader(source_of(waveforms), 1, pipeline=[T.ToDevice(), fbank], device="cpu")
    pipeline = [fbank, T.ToDevice(), mask]
    with fio.Loader(source_of(waveforms), 1, pipeline=pipeline, device="cpu") as loader:
        assert_array_equal(loader.peek()["audio"][0], features(waveforms, [fbank, mask])[0])
