"""Generated sound, and files of it. `dali_speech.py` uses this where only numpy is installed."""

import io

import numpy as np

RATE = 16_000


def voice(length, seed=0):
    """A gliding buzz over noise, in whole 16-bit levels."""
    time = np.arange(length) / RATE
    phase = 2 * np.pi * (110 + 20 * seed + 300 * time) * time
    buzz = sum(np.sin(n * phase) / n for n in range(1, 12)) * np.sin(25 * time + 0.3) ** 2
    noise = np.random.RandomState(seed).uniform(-1, 1, length)
    return (np.round(8000 * buzz + 600 * noise) / 32768).astype(np.float32)


def encoded(samples, format="WAV", subtype=None, rate=RATE, **options):
    import soundfile

    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=format, **options)
    return file.getvalue()
