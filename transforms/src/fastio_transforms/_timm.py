"""timm's recipes, from the arguments of its `create_transform`."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pyfastio import Op, UsageError
from pyfastio._ops import ChunkOp, choice, integer, warn
from pyfastio.fields import Field, Image

from ._arrays.convert import Normalize
from ._arrays.sequences import Transpose
from ._colour.blur import GaussianBlur
from ._colour.erasing import RandomErasing
from ._colour.jitter import ColorJitter, RandomGrayscale
from ._colour.mixing import CutMix, MixUp
from ._geometry.crops import CenterCrop, RandomResizedCrop
from ._geometry.flips import RandomHorizontalFlip, RandomVerticalFlip
from ._geometry.keeping_ratio import CenterCropOrPad, ResizeKeepRatio
from ._geometry.padding import Pad, RandomCrop
from ._geometry.resize import Resize
from ._nested.choices import RandomApply, RandomChoice
from ._policies.augmix import AugMix
from ._policies.autoaugment import AutoAugment
from ._policies.randaugment import RandAugment
from ._shared.settings import as_list, filter_name, interval, number, numbers, probability

_CROP_SHARE = 0.875
_BLUR_SIDE = 23
_ERASED_AREA, _ERASED_RATIO = (0.02, 1 / 3), (0.3, 1 / 0.3)

_NO_PATCHES = "NaFlex's sequences of patches are not supported"
_NO_SPLITS = "use T.Views for several versions of an image"
# The arguments that are taken only at these defaults, and why.
_UNSUPPORTED = {
    "tf_preprocessing": (False, "TensorFlow's preprocessing is not supported"),
    "separate": (False, _NO_SPLITS),
    "naflex": (False, _NO_PATCHES),
    "patch_size": (16, _NO_PATCHES),
    "max_seq_len": (576, _NO_PATCHES),
    "patchify": (False, _NO_PATCHES),
    "patchify_channels_last": (True, _NO_PATCHES),
    "re_split": (False, _NO_SPLITS),
    "num_aug_splits": (0, _NO_SPLITS),
    "num_aug_repeats": (0, "give the loader fio.Repeated as its batch_size"),
    "cutmix_minmax": (None, "a patch's size follows from cutmix_alpha alone"),
    "mode": ("batch", "all the rows of a batch are mixed by one draw"),
    "correct_lam": (True, "labels always follow the area of the patch that is really pasted"),
}


class _Input(NamedTuple):
    """What the model takes."""

    size: tuple[int, int]
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @property
    def fill(self) -> tuple[int, ...]:
        """The colour that normalising turns into zeros."""
        return tuple(min(round(255 * value), 255) for value in self.mean)


class ChannelsFirst(Transpose):
    """It leaves alone the other arrays that have three axes."""

    def _acts_on(self, field: Field) -> bool:
        return isinstance(field, Image)


def _for_channels(name: str, given: Any, channels: int | None) -> tuple[float, ...]:
    values = numbers(name, given)
    if channels is None or len(values) in (1, channels):
        return values
    average = statistics.fmean(values)
    warn(
        f"{name} has {len(values)} values but input_size has {channels} channel(s), so each gets "
        f"their average, {average:.4g}, as in timm's loader; pass one value for each channel"
    )
    return (average,)


def _checked_input(input_size: Any, mean: Any, std: Any) -> _Input:
    sides = [integer("input_size", side, 1) for side in as_list(input_size)]
    if len(sides) not in (1, 2, 3):
        raise UsageError(
            "input_size must be a number, (height, width) or (channels, height, width), not "
            f"{input_size!r}"
        )
    channels = sides.pop(0) if len(sides) == 3 else None
    mean, std = _for_channels("mean", mean, channels), _for_channels("std", std, channels)
    return _Input((sides[0], sides[-1]), mean, std)


def _refuse_unsupported(given: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if name == "prob":
            raise UsageError("timm_pipeline takes Mixup's prob as mixup_prob")
        if name not in _UNSUPPORTED:
            raise UsageError(
                f"timm_pipeline has no argument {name!r}; docs/timm.md says where the other "
                "arguments of timm's loader and Mixup go"
            )
        default, reason = _UNSUPPORTED[name]
        if value != default:
            raise UsageError(f"timm_pipeline cannot honour {name}={value!r}: {reason}")


def _evaluation_crop(
    wanted: _Input, interpolation: str, share: Any, mode: Any, border: Any
) -> list[ChunkOp]:
    if interpolation == "random":
        raise UsageError("interpolation='random' is for training; pass the model's own to evaluate")
    mode = choice("crop_mode", mode or "center", ("center", "squash", "border"))
    if (share := number("crop_pct", share or _CROP_SHARE)) < 0:
        raise UsageError(f"crop_pct must be positive, not {share}")
    height, width = larger = [math.floor(side / share) for side in wanted.size]
    steps: list[ChunkOp] = [Pad(-integer("crop_border_pixels", border, 0))] if border else []
    if mode == "border":
        fit = ResizeKeepRatio(larger, interpolation, longest=True)
        return [*steps, fit, CenterCropOrPad(wanted.size, wanted.fill)]
    if mode == "squash":
        steps.append(Resize(larger, interpolation))
    elif height == width:
        steps.append(Resize(height, interpolation))
    else:  # Here timm is bilinear whatever it is told, and its models were scored that way.
        steps.append(ResizeKeepRatio(larger))
    return [*steps, CenterCrop(wanted.size)]


def _plain_crop(wanted: _Input, interpolation: str, input_size: Any) -> list[ChunkOp]:
    """A single number keeps the aspect ratio, and a pair does not."""
    interpolation = "bilinear" if interpolation == "random" else interpolation
    return [Resize(as_list(input_size)[-2:], interpolation), CenterCrop(wanted.size)]


def _random_crop(
    wanted: _Input, interpolation: str, mode: Any, scale: Any, ratio: Any
) -> list[ChunkOp]:
    if (mode := choice("train_crop_mode", mode or "rrc", ("rrc", "rkrc", "rkrr"))) == "rrc":
        scale, ratio = scale or (0.08, 1.0), ratio or (3 / 4, 4 / 3)
        return [RandomResizedCrop(wanted.size, scale, ratio, interpolation)]
    scale, ratio = interval("scale", scale or (0.8, 1)), interval("ratio", ratio or (0.9, 1 / 0.9))
    if min(*scale, *ratio) <= 0:
        raise UsageError(f"scale and ratio must be positive, not {scale} and {ratio}")
    resize = ResizeKeepRatio(wanted.size, interpolation, scale=scale, ratio=ratio)
    if mode == "rkrc":
        return [resize, CenterCropOrPad(wanted.size, padding_mode="reflect")]
    return [resize, RandomCrop(wanted.size, pad_if_needed=True, padding_mode="reflect")]


def _flips(hflip: float, vflip: float) -> list[ChunkOp]:
    flips = (
        RandomHorizontalFlip(probability(hflip, "hflip")),
        RandomVerticalFlip(probability(vflip, "vflip")),
    )
    return [flip for flip in flips if flip.p]


def _policy(wanted: _Input, interpolation: str, config: Any) -> list[ChunkOp]:
    if not config:
        return []
    if not isinstance(config, str):
        raise UsageError(f"auto_augment must be a string such as 'rand-m9', not {config!r}")
    if interpolation == "lanczos":
        if not config.startswith("3a"):
            raise UsageError(
                f"auto_augment={config!r} cannot warp with interpolation='lanczos', and timm too "
                "fails at the first image that it rotates or shears; train with 'bicubic'"
            )
        interpolation = "bicubic"  # This policy never warps.
    kinds = {"rand": RandAugment, "augmix": AugMix}
    kind: Any = next((kinds[start] for start in kinds if config.startswith(start)), AutoAugment)
    return [kind(config=config, interpolation=interpolation, fill=wanted.fill)]


def _jitter(amounts: Any, chance: float | None) -> list[ChunkOp]:
    if amounts is None:
        return []
    each = as_list(amounts)
    if len(each) not in (1, 3, 4):
        raise UsageError(f"color_jitter must hold 1, 3 or 4 amounts, not {amounts!r}")
    jitter = ColorJitter(*(each * 3 if len(each) == 1 else each))
    if chance is None:
        return [jitter]
    return [RandomApply([jitter], probability(chance, "color_jitter_prob"))]


def _grey_and_blur(grey: float | None, blur: float | None) -> list[ChunkOp]:
    greying = RandomGrayscale(probability(grey or 0, "grayscale_prob"))
    chance = probability(blur or 0, "gaussian_blur_prob")
    blurring = RandomApply([GaussianBlur(_BLUR_SIDE)], chance)
    return [step for step in (greying, blurring) if step.p]


def _erasing(chance: float, mode: str, count: int, splits: int) -> list[ChunkOp]:
    if integer("re_num_splits", splits, 0) > 1:
        raise UsageError(
            f"timm_pipeline cannot honour re_num_splits={splits}: use T.Views for a clean and an "
            "erased version of an image"
        )
    if not (chance := probability(chance, "re_prob")):
        return []
    mode = choice("re_mode", str(mode).lower() or "const", ("const", "rand", "pixel"))
    count = integer("re_count", count, 0) or 1
    return [RandomErasing(chance, _ERASED_AREA, _ERASED_RATIO, mode=mode, max_count=count)]


def _mixing(
    mixup_alpha: float, cutmix_alpha: float, chance: float, switch: float, **labels: Any
) -> list[ChunkOp]:
    """It is one `RandomApply`, whose `p` can be set to 0 for the last epochs."""
    chance, switch = probability(chance, "mixup_prob"), probability(switch, "switch_prob")
    alphas = {
        MixUp: number("mixup_alpha", mixup_alpha),
        CutMix: number("cutmix_alpha", cutmix_alpha),
    }
    if min(alphas.values()) < 0:
        raise UsageError("mixup_alpha and cutmix_alpha cannot be negative; 0 turns one off")
    mixes: list[ChunkOp] = [kind(alpha=alpha, **labels) for kind, alpha in alphas.items() if alpha]
    if not mixes:
        return [RandomApply([MixUp(**labels)], 0)] if labels["label_smoothing"] else []
    if len(mixes) == 2:
        mixes = [RandomChoice(mixes, (1 - switch, switch))]
    return [RandomApply(mixes, chance)]


def timm_pipeline(
    input_size: int | Sequence[int] = 224,
    is_training: bool = False,
    no_aug: bool = False,
    train_crop_mode: str | None = None,
    scale: Sequence[float] | None = None,
    ratio: Sequence[float] | None = None,
    hflip: float = 0.5,
    vflip: float = 0.0,
    color_jitter: float | Sequence[float] | None = 0.4,
    color_jitter_prob: float | None = None,
    grayscale_prob: float | None = 0.0,
    gaussian_blur_prob: float | None = 0.0,
    auto_augment: str | None = None,
    interpolation: str = "bilinear",
    mean: Sequence[float] = (0.485, 0.456, 0.406),
    std: Sequence[float] = (0.229, 0.224, 0.225),
    re_prob: float = 0.0,
    re_mode: str = "const",
    re_count: int = 1,
    re_num_splits: int = 0,
    crop_pct: float | None = None,
    crop_mode: str | None = None,
    crop_border_pixels: int | None = None,
    *,
    use_prefetcher: bool = False,
    normalize: bool = True,
    mixup_alpha: float = 0.0,
    cutmix_alpha: float = 0.0,
    mixup_prob: float = 1.0,
    switch_prob: float = 0.5,
    label_smoothing: float = 0.0,
    num_classes: int | None = None,
    **unsupported: Any,
) -> list[Op]:
    """Return the operations that do what timm's `create_transform` and `Mixup` do.

    The arguments have timm's names, order and defaults, but mixing and smoothing are off unless
    they are asked for. As in timm, those for training have no effect in evaluation, nor the other
    way round. The result is a plain list, which you may change (docs/timm.md).

    Args:
        input_size: The result's side, `(height, width)` or `(channels, height, width)`. The source
            settles how many channels an image has.
        is_training: Whether to augment. Otherwise images are resized and cropped in the middle.
        no_aug: Whether to leave out of training all but a resize, a centre crop and the mixing.
        train_crop_mode: `"rrc"`, the default, is a random resized crop. `"rkrc"` and `"rkrr"`
            resize with a slight random zoom and stretch, and crop in the middle or at random.
        scale: The range `(low, high)` of that crop's area. `None` is timm's for the mode.
        ratio: The same for its aspect ratio.
        hflip: The probability of a horizontal flip.
        vflip: The probability of a vertical flip.
        color_jitter: `ColorJitter`'s first three or four arguments, one number for the first three,
            or `None`. It is left out beside an `auto_augment` other than `"3a"`.
        color_jitter_prob: Its probability, if it is not to be 1.
        grayscale_prob: The probability of turning an image grey. `None` is 0.
        gaussian_blur_prob: The probability of a blur. `None` is 0.
        auto_augment: The `config` of a `RandAugment`, an `AugMix` or an `AutoAugment`, such as
            `"rand-m9-mstd0.5-inc1"`.
        interpolation: `"bilinear"`, `"bicubic"`, `"lanczos"` or `"nearest"`; or in training
            `"random"`.
        mean: The mean of each channel, from 0 to 1. It is also the colour of any padding.
        std: The standard deviation of each channel.
        re_prob: The probability of random erasing, which follows normalising.
        re_mode: `RandomErasing`'s `mode`.
        re_count: Its `max_count`.
        re_num_splits: Only 0 and 1 are supported.
        crop_pct: In evaluation, the crop's side as a share of the resized image's. `None` is 0.875.
        crop_mode: `"center"`, the default, resizes by the shorter side. `"squash"` resizes both
            sides, and `"border"` resizes by the longer side and pads.
        crop_border_pixels: A margin to cut off first, in evaluation.
        use_prefetcher: Whether to give uint8 CHW images, which timm's `PrefetchLoader` would
            normalise and erase.
        normalize: `False` does the same as `use_prefetcher=True`.
        mixup_alpha: `MixUp`'s `alpha`, or 0 for none.
        cutmix_alpha: `CutMix`'s `alpha`, or 0 for none.
        mixup_prob: The probability that a batch is mixed, which timm's `Mixup` calls `prob`.
        switch_prob: The probability of `CutMix` rather than `MixUp`, if there are both.
        label_smoothing: The share of each label that is spread over all classes. With it, as with
            mixing, labels become probabilities.
        num_classes: The number of classes, which mixing and smoothing need.
        unsupported: timm's other arguments, such as `naflex` and `Mixup`'s `mode`, are an error
            unless they have their default values.

    Example:
        pipeline = T.timm_pipeline(
            224, is_training=True, auto_augment="rand-m9-mstd0.5-inc1", interpolation="bicubic"
        )
    """
    _refuse_unsupported(unsupported)
    wanted = _checked_input(input_size, mean, std)
    interpolation = filter_name(interpolation, random=True)
    erasing: list[ChunkOp] = []
    if not is_training:
        steps = _evaluation_crop(wanted, interpolation, crop_pct, crop_mode, crop_border_pixels)
    elif no_aug:
        steps = _plain_crop(wanted, interpolation, input_size)
    else:
        steps = _random_crop(wanted, interpolation, train_crop_mode, scale, ratio)
        steps += _flips(hflip, vflip) + _policy(wanted, interpolation, auto_augment)
        if not auto_augment or "3a" in auto_augment:
            steps += _jitter(color_jitter, color_jitter_prob)
        steps += _grey_and_blur(grayscale_prob, gaussian_blur_prob)
        erasing = _erasing(re_prob, re_mode, re_count, re_num_splits)
    labels = {"label_smoothing": label_smoothing, "num_classes": num_classes}
    mixing = (
        _mixing(mixup_alpha, cutmix_alpha, mixup_prob, switch_prob, **labels) if is_training else []
    )
    if normalize and not use_prefetcher:
        return [*steps, Normalize(wanted.mean, wanted.std), *erasing, *mixing]
    if erasing:
        warn(
            "images are erased after they are normalised, so re_prob has no effect with "
            "use_prefetcher=True or normalize=False; leave those out, or give it to what normalises"
        )
    return [*steps, *mixing, ChannelsFirst((2, 0, 1))]
