"""Records what DALI makes of generated sound. Run it with a Python that has DALI:

python tests/references/dali_speech.py tests/golden/dali-speech.npz
"""

import math
import sys

import numpy as np

from sounds import RATE, voice

SMALL = {"window_length": 32, "window_step": 50}
RNNT = [
    ("preemphasis_filter", {"border": "zero"}),
    (
        "spectrogram",
        {"window_length": 320, "window_step": 160, "nfft": 512, "window_fn": np.hanning(320)},
    ),
    ("mel_filter_bank", {"nfilter": 64}),
    ("to_decibels", {"multiplier": math.log(10), "reference": 1.0, "cutoff_db": -80.0}),
    ("normalize", {"axes": [0], "ddof": 1, "epsilon": 4e-5}),
]
CASES = {
    "clamp": [("preemphasis_filter", {})],
    "zero": [("preemphasis_filter", {"border": "zero", "preemph_coeff": 0.5})],
    "reflect": [("preemphasis_filter", {"border": "reflect"})],
    "slower": [("audio_resample", {"scale": 1.1})],
    "faster": [("audio_resample", {"scale": 0.87, "quality": 90.0})],
    "spectrogram": [("spectrogram", {})],
    "magnitude": [("spectrogram", {**SMALL, "nfft": 45, "power": 1})],
    "zeros": [("spectrogram", {**SMALL, "window_length": 31, "reflect_padding": False})],
    "uncentred": [("spectrogram", {**SMALL, "window_length": 20, "center_windows": False})],
    "mel": [("spectrogram", {}), ("mel_filter_bank", {})],
    "htk": [
        ("spectrogram", {}),
        (
            "mel_filter_bank",
            {"nfilter": 23, "mel_formula": "htk", "freq_low": 20.0, "freq_high": 7600.0},
        ),
    ],
    "unit peaks": [
        ("spectrogram", {}),
        ("mel_filter_bank", {"nfilter": 20, "normalize": False, "freq_low": 1200.0}),
    ],
    "decibels": [("spectrogram", SMALL), ("to_decibels", {"cutoff_db": -40.0})],
    "over all": [("spectrogram", SMALL), ("normalize", {})],
    "rnnt": RNNT,
}
TRIMS = [
    {},
    {"cutoff_db": -20.0, "window_length": 64},
    {"cutoff_db": -30.0, "window_length": 512, "reference_power": 1.0},
]


def sounds(case):
    """The second is shorter than most windows."""
    return [voice(4000 if case == "rnnt" else 700), voice(100, 1)]


def clips_with_silence():
    quiet = voice(3000, 2) / 8192
    loud = np.concatenate([quiet, voice(2500), quiet[:2200], voice(900, 1), quiet, quiet])
    return [loud, quiet, voice(30), np.zeros(100, np.float32)]


def record(path):
    from nvidia import dali
    from nvidia.dali import fn

    def run(inputs, build):
        pipeline = dali.Pipeline(batch_size=len(inputs), num_threads=1, device_id=None)
        with pipeline:
            pipeline.set_outputs(build(fn.external_source(lambda: inputs)))
        return [np.array(sample) for sample in pipeline.run()[0]]

    def chain(data, steps):
        fixed = {"spectrogram": {"layout": "tf"}, "mel_filter_bank": {"sample_rate": RATE}}
        for name, options in steps:
            options = {key: np.array(value).tolist() for key, value in options.items()}
            data = getattr(fn, name)(data, **options, **fixed.get(name, {}))
        return data

    results = {}
    for case, steps in CASES.items():
        for row, result in enumerate(run(sounds(case), lambda x, steps=steps: chain(x, steps))):
            results[f"{case} {row}"] = result
    results["regions"] = [
        run(clips_with_silence(), lambda x, trim=trim: fn.stack(*fn.nonsilent_region(x, **trim)))
        for trim in TRIMS
    ]
    np.savez_compressed(path, **results)


if __name__ == "__main__":
    record(sys.argv[1])
