import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from nvidia import dali
from nvidia.dali import fn

from . import MEAN, RESIZED_SIDE, SIDE, SSD_BATCHES, SSD_SIDE, STD, Epoch
from .speech_settings import HOP, MELS, NFFT, SPEECH_RATE, WINDOW

VERSION = dali.__version__


def _resize(image: Any, **options: Any) -> Any:
    linear = dali.types.INTERP_LINEAR
    return fn.resize(image, size=[SIDE, SIDE], interp_type=linear, antialias=True, **options)


def _train(encoded: Any) -> Any:
    image = fn.decoders.image_random_crop(encoded, device="cpu")
    # A region that runs from right to left makes the resize flip, at no cost.
    flip = fn.cast(fn.random.coin_flip(), dtype=dali.types.FLOAT)
    start, end = fn.stack(0.0, flip), fn.stack(1.0, 1.0 - flip)
    return _resize(image, roi_start=start, roi_end=end, roi_relative=True)


def _evaluate(encoded: Any) -> Any:
    shape = fn.peek_image_shape(encoded, dtype=dali.types.FLOAT)
    side = dali.math.min(shape[0], shape[1]) * (SIDE / RESIZED_SIDE)
    return _resize(fn.decoders.image_crop(encoded, crop_h=side, crop_w=side, device="cpu"))


def images(source: str, job: str, batch_size: int = 64) -> Epoch:
    pipeline = dali.Pipeline(batch_size=batch_size, num_threads=1, device_id=None, seed=0)
    with pipeline:
        encoded, label = fn.readers.file(file_root=source, shuffle_after_epoch=True, name="files")
        pipeline.set_outputs({"train": _train, "evaluate": _evaluate}[job](encoded), label)
    pipeline.build()
    steps = math.ceil(pipeline.epoch_size("files") / batch_size)

    def epoch() -> Iterator[Any]:
        for _ in range(steps):
            yield np.asarray(pipeline.run()[0].as_tensor())

    return epoch


def arrays(source: str, batch_size: int, mmap: bool, side: int = 0, extent: int = 0) -> Epoch:
    """With `side`, it reads a random cube of that side from volumes of side `extent`."""
    pipeline = dali.Pipeline(batch_size=batch_size, num_threads=1, device_id=None, seed=0)
    with pipeline:
        options = {"cache_header_information": True, "dont_use_mmap": not mmap}
        region = {}
        if side:
            start = fn.random.uniform(range=[0, extent - side], shape=3, dtype=dali.types.INT32)
            region = {"roi_start": start, "roi_shape": [side] * 3}
        pipeline.set_outputs(
            fn.readers.numpy(
                file_root=source, shuffle_after_epoch=True, name="files", **options, **region
            )
        )
    pipeline.build()
    steps = math.ceil(pipeline.epoch_size("files") / batch_size)
    return lambda: (np.asarray(pipeline.run()[0].as_tensor()) for _ in range(steps))


def ssd(images: str, annotations: str, anchors: str, batch_size: int = 32) -> Epoch:
    def uniform(low: float, high: float) -> Any:
        return fn.random.uniform(range=[low, high])

    pipeline = dali.Pipeline(batch_size=batch_size, num_threads=1, device_id=None, seed=0)
    with pipeline:
        encoded, boxes, labels = fn.readers.coco(
            file_root=images,
            annotations_file=annotations,
            skip_empty=True,
            ratio=True,
            ltrb=True,
            shuffle_after_epoch=True,
        )
        start, shape, boxes, labels = fn.random_bbox_crop(
            boxes,
            labels,
            aspect_ratio=[0.5, 2.0],
            thresholds=[0, 0.1, 0.3, 0.5, 0.7, 0.9],
            scaling=[0.3, 1.0],
            bbox_layout="xyXY",
            allow_no_crop=True,
            num_attempts=50,
        )
        image = fn.decoders.image_slice(encoded, start, shape, device="cpu")
        image = fn.resize(image, size=[SSD_SIDE] * 2, interp_type=dali.types.INTERP_LINEAR)
        image = fn.hsv(
            image, hue=uniform(-0.5, 0.5), saturation=uniform(0.5, 1.5), dtype=dali.types.FLOAT
        )
        image = fn.brightness_contrast(
            image,
            brightness=uniform(0.875, 1.125),
            contrast=uniform(0.5, 1.5),
            contrast_center=128,
            dtype=dali.types.UINT8,
        )
        flip = fn.random.coin_flip()
        mean, std = ([255 * value for value in values] for values in (MEAN, STD))
        image = fn.crop_mirror_normalize(image, mean=mean, std=std, mirror=flip)
        boxes = fn.bb_flip(boxes, ltrb=True, horizontal=flip)
        flat_anchors = np.load(anchors).reshape(-1).tolist()
        pipeline.set_outputs(image, *fn.box_encoder(boxes, labels, anchors=flat_anchors))
    pipeline.build()

    def epoch() -> Iterator[Any]:
        for _ in range(SSD_BATCHES):
            yield [np.asarray(output.as_tensor()) for output in pipeline.run()][0]

    return epoch


def rnnt(source: str, layout: str, perturb: bool = False, batch_size: int = 32) -> Epoch:
    pipeline = dali.Pipeline(batch_size=batch_size, num_threads=1, device_id=None, seed=0)
    with pipeline:
        encoded, label = fn.readers.file(file_root=source, shuffle_after_epoch=True, name="files")
        audio, _ = fn.decoders.audio(encoded, dtype=dali.types.FLOAT, downmix=True)
        if perturb:
            audio = fn.audio_resample(audio, scale=1 / fn.random.uniform(range=[0.85, 1.15]))
            begin, length = fn.nonsilent_region(audio, cutoff_db=-80)
            audio = audio[begin : begin + length]
        spectra = fn.spectrogram(
            fn.preemphasis_filter(audio, border="zero"),
            window_length=WINDOW,
            window_step=HOP,
            nfft=NFFT,
            window_fn=np.hanning(WINDOW).tolist(),
            layout=layout,
        )
        mel = fn.mel_filter_bank(spectra, nfilter=MELS, sample_rate=SPEECH_RATE)
        logs = fn.to_decibels(mel + 1e-20, multiplier=math.log(10), reference=1, cutoff_db=-80)
        pipeline.set_outputs(fn.normalize(logs, axis_names="t", ddof=1, epsilon=4e-5), label)
    pipeline.build()
    steps = math.ceil(pipeline.epoch_size("files") / batch_size)
    return lambda: (pipeline.run()[0] for _ in range(steps))
