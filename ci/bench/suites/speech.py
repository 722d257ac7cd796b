"""Speech features from folders of 16 kHz files, and the padding that bucketing saves."""

import json
from pathlib import Path

import numpy as np

import pyfastio as fio

from ..data import Data
from ..rows import Contender, Metric, Row
from ..trials.speech_settings import SPEECH_RATE

UTTERANCES = 512
SECONDS = (1, 15)
LONG_SECONDS = 1200
WHISPER_CLIPS = 128
WHISPER_SECONDS = (9, 15)


def _end_to_end(recordings: Path) -> np.ndarray:
    sounds = fio.AudioFolder(recordings, sample_rate=SPEECH_RATE, channels=1)
    return np.concatenate([sounds[index]["audio"] for index in range(min(len(sounds), 500))])


def write_utterances(
    recordings: Path,
    folder: Path,
    count: int = UTTERANCES,
    seconds: tuple[int, int] = SECONDS,
    extension: str = ".wav",
) -> None:
    """Writes files that are cut at random from the recordings, laid end to end."""
    import soundfile

    speech = _end_to_end(recordings)
    folder.mkdir(parents=True)
    rng = np.random.default_rng(0)
    for number in range(count):
        times = rng.integers(len(speech)) + np.arange(int(rng.uniform(*seconds) * SPEECH_RATE))
        path = folder / f"{number:03}{extension}"
        soundfile.write(path, speech.take(times, mode="wrap"), SPEECH_RATE)


def write_stretches(recordings: Path, manifest: Path, extension: str) -> None:
    """Writes one long recording, and a manifest of stretches that lie anywhere in it."""
    import soundfile

    path, rng = manifest.with_suffix(extension), np.random.default_rng(0)
    speech = np.resize(_end_to_end(recordings), LONG_SECONDS * SPEECH_RATE)
    soundfile.write(path, speech, SPEECH_RATE)
    with manifest.open("w", encoding="utf-8") as lines:
        for duration in rng.uniform(*SECONDS, UTTERANCES).round(2).tolist():
            offset = round(rng.uniform(0, LONG_SECONDS - SECONDS[1]), 2)
            row = {"audio_filepath": str(path), "offset": offset, "duration": duration}
            print(json.dumps(row), file=lines)


def _stretches(data: Data, format: str) -> Row:
    def manifest() -> Path:
        if not (path := data.scratch / f"stretches-{format.lower()}.jsonl").exists():
            data.scratch.mkdir(parents=True, exist_ok=True)
            write_stretches(data.recordings(), path, f".{format.lower()}")
        return path

    def packed() -> Path:
        if not (path := manifest().with_suffix(".fio")).exists():
            fio.pack(manifest(), path)
        return path

    return Row(
        name=f"stretches-{format.lower()}",
        title=f"Stretches of 20 minutes of {format}; later epochs",
        metric=Metric.CPU_TIME,
        subject=Contender("fastio", "fastio.stretches", source=manifest),
        against=[Contender("soundfile", "soundfile.stretches", source=manifest)],
        beside=[Contender("fastio, packed", "fastio.stretches", source=packed)],
        percent_dearer=50,
        compared_with_release=False,
    )


def _whisper(data: Data) -> Row:
    def clips() -> Path:
        if not (root := data.scratch / "whisper-clips").exists():
            folder = root / "speech"
            write_utterances(data.recordings(), folder, WHISPER_CLIPS, WHISPER_SECONDS, ".flac")
        return root

    return Row(
        name="whisper",
        title="Whisper's features from 16 kHz FLAC clips of about 12 s; later epochs",
        metric=Metric.CPU_TIME,
        subject=Contender("fastio", "fastio.whisper", source=clips),
        against=[
            Contender(label, "transformers.whisper", source=clips, clips_in_a_call=count)
            for label, count in [("the extractor", 1), ("the extractor, in batches", 16)]
        ],
        times_faster=2.5,
        compared_with_release=False,
    )


def rows(data: Data) -> list[Row]:
    def utterances() -> Path:
        if not (root := data.scratch / "utterances").exists():
            write_utterances(data.recordings(), root / "speech")
        return root

    def against_dali(name: str, title: str, perturb: bool, times_faster: float | None) -> Row:
        layouts = {"DALI": "ft", "DALI, time first": "tf"}
        return Row(
            name=name,
            title=f"{title}; later epochs",
            metric=Metric.CPU_TIME,
            subject=Contender("fastio", "fastio.rnnt", source=utterances, perturb=perturb),
            against=[
                Contender(label, "dali.rnnt", source=utterances, perturb=perturb, layout=layout)
                for label, layout in layouts.items()
            ],
            times_faster=times_faster,
        )

    return [
        against_dali("rnnt", "RNN-T features from 16 kHz WAV files", False, 1.5),
        against_dali("perturbed", "The same after speed perturbation and trimming", True, None),
        Row(
            name="padding",
            title="Padding in batches of 32 of those features",
            metric=Metric.PADDING,
            subject=Contender("bucketed", "fastio.padding", source=utterances, bucket_by="audio"),
            against=[Contender("shuffled", "fastio.padding", source=utterances)],
            most_rounds=1,
        ),
        *(_stretches(data, format) for format in ("WAV", "FLAC", "MP3")),
        _whisper(data),
    ]
