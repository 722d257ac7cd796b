"""Sources and pipelines that the tests of T.ToDevice() share."""

import math

import numpy as np

import fastio_transforms as T
import pyfastio as fio
from loading import MEAN, STD
from sounds import RATE, voice

F = fio.fields
MIXED = (40, 56), (33, 21), (30, 30), (17, 64), (61, 47), (30, 30)
EQUAL = ((24, 32),) * 6
TOPS = {"uint8": 255, "uint16": 65535, "int32": 1 << 30, "float32": 1, "float64": 1}

ANCHORS = T.ssd300_anchors()
SSD = [
    T.RandomBoxCrop(),
    T.Resize((300, 300)),
    T.Hsv(hue=(-0.5, 0.5), saturation=(0.5, 1.5), dtype="float32"),
    T.BrightnessContrast(
        brightness=(0.875, 1.125), contrast=(0.5, 1.5), contrast_center=128, dtype="uint8"
    ),
    T.RandomHorizontalFlip(),
    T.Normalize(MEAN, STD),
    T.BoxEncoder(ANCHORS),
]
LEVEL = 1.001 / 255 / min(STD)  # one level of a pixel, after Normalize
# Saturation, contrast and brightness magnify the one level by which a resize may differ.
SSD_LIMIT = 4 * LEVEL


def pictures(sizes=MIXED, dtype="uint8", channels=3, masks=False):
    """Noise, in which any misplaced pixel or tap shows, with a label and a name."""
    rng = np.random.default_rng(0)
    kinds = {"image": F.Image(dtype=dtype, channels=channels), "label": F.Int(), "name": F.Text()}
    samples = [
        {
            "image": rng.uniform(0, TOPS[dtype], (*size, channels)).astype(dtype),
            "label": number % 4,
            "name": str(number),
            "mask": rng.integers(0, 1000, size, np.int16),
        }
        for number, size in enumerate(sizes)
    ]
    return fio.open(samples, fields=kinds | ({"mask": F.Mask(dtype="int16")} if masks else {}))


def sounds(waves, **settings):
    kind = F.Audio(sample_rate=RATE, **settings)
    return fio.open([{"audio": wave} for wave in waves], fields={"audio": kind})


def voices(lengths):
    return sounds([voice(length, seed % 7) for seed, length in enumerate(lengths)])


def rnnt(rate=RATE):
    window = rate // 50
    return [
        T.ReflectPad(16),
        T.Preemphasis(0.97, border="zero"),
        T.Spectrogram(window, window // 2, nfft=512, window_fn=np.hanning(window)),
        T.MelFilterBank(64),
        T.ToDecibels(multiplier=math.log(10), reference=1, cutoff_db=-80, epsilon=1e-20),
        T.SpliceFrames(3, 2),
        T.NormalizeFeatures(ddof=1, epsilon=4e-5),
        T.SpecAugment(time_fraction=0.05),
    ]
