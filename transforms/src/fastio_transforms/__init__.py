"""Operations for the pipeline of a `pyfastio.Loader`."""

from ._affine import RandomAffine, RandomRotation
from ._anchors import BoxEncoder, ssd300_anchors
from ._blur import GaussianBlur
from ._box_crops import RandomBoxCrop, RandomIoUCrop
from ._choices import RandomApply, RandomChoice
from ._colour import ColorJitter, RandomGrayscale, RandomSolarize
from ._crops import CenterCrop, Crop, RandomResizedCrop
from ._erasing import Cutout, RandomErasing
from ._features import NormalizeFeatures, SpecAugment, SpliceFrames, ToDecibels
from ._flips import RandomHorizontalFlip, RandomVerticalFlip
from ._map import Map, MapBatch
from ._mixing import CutMix, MixUp
from ._numbers import Convert, Normalize
from ._padding import Pad, RandomCrop, RandomTranslate
from ._policies import RandAugment, TrivialAugmentWide
from ._resize import Resize
from ._sequences import Copy, ElementExtract, Transpose
from ._slices import RandomFlip, RandomSlice, Slice
from ._spectra import MelFilterBank, Spectrogram
from ._to_device import ToDevice
from ._torchvision import Torchvision
from ._twists import BrightnessContrast, ColorTwist, Hsv
from ._views import Views
from ._waveforms import Preemphasis, ReflectPad, Resample, SpeedPerturb, TrimSilence

__all__ = [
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
    "RandomResizedCrop",
    "RandomRotation",
    "RandomSlice",
    "RandomSolarize",
    "RandomTranslate",
    "RandomVerticalFlip",
    "ReflectPad",
    "Resample",
    "Resize",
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
    "ssd300_anchors",
]
