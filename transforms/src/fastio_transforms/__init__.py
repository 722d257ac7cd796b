"""Operations for the pipeline of a `pyfastio.Loader`.

An operation that torchvision v2 also has takes its name, arguments and defaults. Each acts on every
field of the kinds that it knows, with one random draw per sample, so an image and its targets stay
aligned. `on=`, a name or a list of names, chooses the fields instead.

A setting is an attribute named as its argument is. Assigning to one, at any depth of the pipeline,
takes effect when the next epoch starts, and assigning to another name gives a warning. These
classes are not for subclassing: to write an operation, use `Map`, `MapBatch` or `fio.Op`.
"""

import typing as _typing

from . import _released  # noqa: F401
from ._arrays.convert import Convert, Normalize
from ._arrays.sequences import Copy, ElementExtract, Transpose
from ._arrays.slices import RandomFlip, RandomSlice, Slice
from ._arrays.to_device import ToDevice
from ._audio.features import NormalizeFeatures, SpecAugment, SpliceFrames, ToDecibels
from ._audio.kaldi import KaldiFbank
from ._audio.spectra import MelFilterBank, Spectrogram
from ._audio.waveforms import Preemphasis, ReflectPad, Resample, SpeedPerturb, TrimSilence
from ._audio.whisper import WhisperFeatures
from ._colour.blur import GaussianBlur
from ._colour.erasing import Cutout, RandomErasing
from ._colour.jitter import ColorJitter, RandomGrayscale, RandomSolarize
from ._colour.mixing import CutMix, MixUp
from ._colour.photometric import RandomPhotometricDistort
from ._colour.twists import BrightnessContrast, ColorTwist, Hsv
from ._detection.anchors import BoxEncoder, ssd300_anchors
from ._detection.box_crops import RandomBoxCrop, RandomIoUCrop
from ._geometry.affine import RandomAffine, RandomRotation
from ._geometry.aspect_buckets import AspectBuckets
from ._geometry.crops import CenterCrop, Crop, RandomResizedCrop
from ._geometry.flips import RandomHorizontalFlip, RandomVerticalFlip
from ._geometry.letterbox import Letterbox
from ._geometry.padding import Pad, RandomCrop, RandomTranslate
from ._geometry.random_sizes import RandomResize, RandomShortestSize, ScaleJitter
from ._geometry.resize import Resize
from ._geometry.zoom_out import RandomZoomOut
from ._nested.choices import RandomApply, RandomChoice
from ._nested.views import Views
from ._policies.augmix import AugMix
from ._policies.autoaugment import AutoAugment
from ._policies.randaugment import RandAugment, TrivialAugmentWide
from ._shared.absent import no_such_name as _no_such_name
from ._timm import timm_pipeline
from ._user.map import Map, MapBatch
from ._user.torchvision import Torchvision

__all__ = [
    "AspectBuckets",
    "AugMix",
    "AutoAugment",
    "BoxEncoder",
    "BrightnessContrast",
    "CenterCrop",
    "ColorJitter",
    "ColorTwist",
    "Convert",
    "Copy",
    "Crop",
    "CutMix",
    "Cutout",
    "ElementExtract",
    "GaussianBlur",
    "Hsv",
    "KaldiFbank",
    "Letterbox",
    "Map",
    "MapBatch",
    "MelFilterBank",
    "MixUp",
    "Normalize",
    "NormalizeFeatures",
    "Pad",
    "Preemphasis",
    "RandAugment",
    "RandomAffine",
    "RandomApply",
    "RandomBoxCrop",
    "RandomChoice",
    "RandomCrop",
    "RandomErasing",
    "RandomFlip",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomIoUCrop",
    "RandomPhotometricDistort",
    "RandomResize",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomShortestSize",
    "RandomSlice",
    "RandomSolarize",
    "RandomTranslate",
    "RandomVerticalFlip",
    "RandomZoomOut",
    "ReflectPad",
    "Resample",
    "Resize",
    "ScaleJitter",
    "Slice",
    "SpecAugment",
    "Spectrogram",
    "SpeedPerturb",
    "SpliceFrames",
    "ToDecibels",
    "ToDevice",
    "Torchvision",
    "Transpose",
    "TrimSilence",
    "TrivialAugmentWide",
    "Views",
    "WhisperFeatures",
    "ssd300_anchors",
    "timm_pipeline",
]


if not _typing.TYPE_CHECKING:  # A type checker would otherwise accept any name.

    def __getattr__(name: str) -> object:
        raise _no_such_name(__name__, name)
