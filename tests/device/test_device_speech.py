"""The speech operations after T.ToDevice(), against the host's."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastio_transforms as T
import pyfastio as fio
from device_batches import calls, layout, on_device, on_host, values
from device_cases import rnnt, sounds, voices
from on_devices import on_each_device, torch
from sounds import encoded, voice

F = fio.fields
LENGTHS = [0, 4000, 1, 2, 0, 3, 159, 160, 161, 320, 511, 2345, 0]


def tables(waveforms, dtype="float32"):
    samples = [{"audio": np.asarray(waveform, dtype)} for waveform in waveforms]
    return fio.open(samples, fields={"audio": F.Array(dtype, (None, None))})


def both(device, source, pipeline, size=None, marker=0, **options):
    """The device's values and the host's."""
    wanted = on_host(source, pipeline, size, ragged="audio", **options)
    got = on_device(device, source, pipeline, size, marker=marker, ragged="audio", **options)
    assert layout(got) == layout(wanted)
    assert got[0]["audio"][0].device.type == device
    return values(got, "audio"), values(wanted, "audio")


def assert_close(device, source, pipeline, size=None, atol=1e-3, **options):
    assert_allclose(*both(device, source, pipeline, size, **options), rtol=0, atol=atol)


@on_each_device
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("padding", [0, 1, 700])
def test_reflect_pad(device, channels, padding):
    waveforms = [voice(n * channels).reshape((n, channels)[: min(channels, 2)]) for n in LENGTHS]
    assert_array_equal(*both(device, sounds(waveforms, channels=channels), [T.ReflectPad(padding)]))


@on_each_device
@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("border", ["zero", "clamp", "reflect"])
def test_preemphasis(device, channels, border):
    waveforms = [voice(n * channels, 1).reshape((n, channels)[:channels]) for n in LENGTHS]
    step = T.Preemphasis(0.9, border=border)
    assert_close(device, sounds(waveforms, channels=channels), [step], atol=0)


@on_each_device
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"window_length": 320, "window_step": 160, "nfft": 512, "power": 1},
        {"window_length": 75, "window_step": 200, "reflect_padding": False},
        {"window_length": 160, "window_step": 7, "nfft": 201, "center_windows": False},
        {"window_length": 1, "window_step": 3, "window_fn": [2]},
    ],
    ids=str,
)
def test_spectrogram(device, settings):
    got, wanted = both(device, voices(LENGTHS), [T.Spectrogram(**settings)])
    assert_allclose(got, wanted, rtol=2e-7 if settings.get("power") == 1 else 0)


@on_each_device
@pytest.mark.parametrize("nfft", [2, 3, 4, 6, 8, 10, 30, 49, 128, 400, 1024, 1102])
def test_a_transform_of_any_length_rounds_as_the_hosts(device, nfft):
    step = T.Spectrogram(nfft, 300, window_fn=np.linspace(1, 2, nfft))
    assert_array_equal(*both(device, voices([2000, 700]), [step]))


@on_each_device
def test_features_agree_in_bands_that_hold_only_rounding_error(device):
    tone = np.sin(np.arange(8000) / 20) * np.hanning(8000)
    steps = [T.Spectrogram(400, 160), T.MelFilterBank(80), T.ToDecibels(), T.NormalizeFeatures()]
    assert_close(device, sounds([tone.astype(np.float32)]), steps)


@on_each_device
@pytest.mark.filterwarnings("ignore:.*filters lie between two bins")
@pytest.mark.parametrize(
    "step",
    [
        T.MelFilterBank(1),
        T.MelFilterBank(200),
        T.MelFilterBank(40, freq_low=300, freq_high=3400, normalize=False, mel_formula="htk"),
    ],
    ids=str,
)
def test_mel_filter_bank(device, step):
    got, wanted = both(device, voices(LENGTHS), [T.Spectrogram(256, 100), step], marker=1)
    assert_allclose(got, wanted, rtol=1e-5)


def powers(widths, dtype="float32"):
    """Sounds of many lengths, one of them silent."""
    rng = np.random.default_rng(0)
    shapes = zip([0, 50, 1, 2, 0, 7, 31, 300, 8, 0], itertools.cycle(widths))
    waveforms = [10 ** rng.uniform(-3, 3, shape) * (shape[0] != 7) for shape in shapes]
    return tables(waveforms, dtype)


ON = {"on": "audio"}
EXACT = [
    T.SpliceFrames(1, **ON),
    T.SpliceFrames(4, **ON),
    T.SpliceFrames(1, 3, **ON),
    T.SpliceFrames(2, 5, **ON),
    T.SpecAugment(**ON),
    T.SpecAugment(freq_masks=3, freq_width=2, time_masks=1, time_fraction=0.3, fill=-7, **ON),
    T.SpecAugment(freq_masks=0, time_masks=0, **ON),
]
ROUNDED = [
    T.ToDecibels(**ON),
    T.ToDecibels(multiplier=20, reference=3, cutoff_db=-30, epsilon=0.01, **ON),
    T.NormalizeFeatures(**ON),
    T.NormalizeFeatures(ddof=2, epsilon=0.5, **ON),
    T.NormalizeFeatures(per_feature=False, ddof=9, **ON),
]


@on_each_device
@pytest.mark.parametrize("step", EXACT + ROUNDED, ids=str)
def test_operations_on_features(device, step):
    for source in (powers([9]), powers([5, 5, 5, 1, 0, 3, 3, 8]), powers([4], "float16")):
        assert_close(device, source, [step], atol=0 if step in EXACT else 1e-4)


@on_each_device
def test_doubles_become_float32(device):
    assert_close(device, powers([4], "float64"), [T.SpliceFrames(2, **ON)], atol=0)


@on_each_device
def test_what_is_not_positive_gets_the_cutoff(device):
    source = tables([[[-1, 0, 10]], [[-2, -3, 0]]])
    got, wanted = both(device, source, [T.ToDecibels(cutoff_db=-50, **ON)])
    assert got.tolist() == wanted.tolist() == [-50, -50, 0, -50, -50, -50]


@on_each_device
@pytest.mark.parametrize("per_feature", [True, False])
def test_normalising_needs_no_doubles(device, per_feature):
    noise = np.random.default_rng(1).normal(size=(3001, 5))
    waveforms = [np.full((777, 5), -46.0517), noise * 1e-30, noise * 1e30, 1e4 + noise / 100]
    step = T.NormalizeFeatures(per_feature=per_feature, **ON)
    got, wanted = both(device, tables(waveforms), [step])
    assert_allclose(got, wanted, rtol=0, atol=1e-5)
    assert not got[: waveforms[0].size].any()


@on_each_device
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_sound_that_is_not_finite_spoils_no_other(device, poison):
    waveforms = [voice(900), np.full(3000, poison, np.float32), voice(0), voice(1500, 2)]
    pipeline = [*rnnt()[:4], T.ToDecibels(), *rnnt()[5:7]]
    (batch,) = on_device(device, sounds(waveforms), pipeline)
    finite = [bool(waveform.cpu().isfinite().all()) for waveform in batch["audio"]]
    assert finite == [True, False, True, True]


@on_each_device
@pytest.mark.parametrize("marker", range(8))
def test_the_rnnt_chain_from_any_step_on(device, marker):
    assert_close(device, voices(LENGTHS), rnnt(), 7, marker=marker)


@on_each_device
def test_steps_that_only_some_sounds_take(device):
    pipeline = [T.RandomApply([T.ReflectPad(40)]), *rnnt()[:-1], T.RandomApply(rnnt()[-1:])]
    assert_close(device, voices(LENGTHS), pipeline)


@on_each_device
def test_batches_of_empty_or_silent_sounds(device):
    pipeline = [*rnnt(), T.ToDecibels()]
    assert both(device, voices([0, 0]), pipeline)[0].size == 0
    assert_close(device, sounds([np.zeros(n, np.float32) for n in (700, 9000)]), rnnt(), atol=1e-5)


@on_each_device
def test_the_rnnt_recipe_from_files(device, tmp_path):
    (tmp_path / "class").mkdir()
    for number in range(12):
        (tmp_path / "class" / f"{number}.wav").write_bytes(encoded(voice(3000 * number + 900)))
    pipeline = [T.SpeedPerturb((0.85, 1.15)), T.TrimSilence(-80), *rnnt()]
    options = {"marker": 2, "shuffle": True, "bucket_by": "audio"}
    assert_close(device, fio.AudioFolder(tmp_path), pipeline, 5, **options)


@on_each_device
@pytest.mark.parametrize("rate", [8000, 16_000], ids=["as recorded", "upsampled"])
def test_the_rnnt_chain_on_real_speech(device, real_data, rate):
    assert_close(device, fio.AudioFolder(real_data / "digits", sample_rate=rate), rnnt(rate), 64)


@on_each_device
def test_a_batch_of_several_blocks(device):
    speech = voice(16_000)
    waveforms = [np.resize(speech[row:], 230_000 - 999 * row) for row in range(24)]
    assert_close(device, sounds(waveforms), rnnt())
    wide = tables(np.random.default_rng(2).uniform(1, 9, (5, 1000, 1000)))
    steps = [T.ToDecibels(**ON), T.NormalizeFeatures(**ON), T.SpecAugment(**ON)]
    assert_close(device, wide, steps)


@on_each_device
def test_the_same_bytes_twice_whatever_the_precision_settings(device):
    source = voices([9000, 300, 20_000] * 6)
    first = values(on_device(device, source, rnnt()), "audio")
    precision = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(device, torch.float16):
            second = values(on_device(device, source, rnnt(), threads=0), "audio")
    finally:
        torch.set_float32_matmul_precision(precision)
    assert first.tobytes() == second.tobytes()


def every_branch():
    others = [T.ToDecibels(), T.NormalizeFeatures(per_feature=False)]
    return [
        T.Preemphasis(),
        *rnnt()[:2],
        T.Spectrogram(reflect_padding=False),
        *rnnt()[3:],
        *others,
    ]


def test_no_operation_reads_a_value_back():
    source, pipeline = voices(LENGTHS), every_branch()
    assert layout(on_device("meta", source, pipeline)) == layout(on_host(source, pipeline))


def test_more_sounds_take_no_more_launches_and_none_is_in_doubles():
    few, many = (calls(voices([500, 900] * pairs), every_branch()) for pairs in (2, 50))
    assert len(many) == len(few)
    assert torch.float64 not in {result.dtype for _, result in many}


def test_transforms_have_bounded_memory():
    source = sounds([np.zeros(int(1.7**power), np.float32) for power in range(8, 30)])
    made = calls(source, [T.Spectrogram(512, 400), T.MelFilterBank(64)], 1)
    assert max(result.nbytes for _, result in made) <= 64 << 20
