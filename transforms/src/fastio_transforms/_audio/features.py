"""Operations on `(frames, features)`. Arguments and defaults are DALI's, where it has them."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import (
    Chain,
    Chunk,
    Device,
    Draws,
    Features,
    Tensors,
    integer,
    warn_unless_held,
)
from pyfastio.fields import Array, Audio, Field

from .._on_device import features
from .._shared.linking import linked
from .._shared.pending import Pending
from .._shared.settings import On, number
from .base import PortableSoundOp, WhisperBands, extent, not_negative, positive


class FeatureOp(PortableSoundOp):
    """Takes the features of sounds, and any array of two axes that `on` names."""

    _kinds = (Array,)
    _takes_whisper: ClassVar[bool] = False

    def _acts_on(self, field: Field) -> bool:
        return isinstance(field, Features | WhisperBands)

    def _select(self, fields: Mapping[str, Field]) -> Sequence[str]:
        if not self.on and not any(map(self._acts_on, fields.values())):
            has_audio = any(isinstance(field, Audio) for field in fields.values())
            cure = "put T.Spectrogram before it" if has_audio else "name an array with on="
            raise UsageError(f"there are no features to act on; {cure}")
        return super()._select(fields)

    def _output_kind(self, name: str, field: Array) -> Field:
        if len(field.shape or ()) != 2:
            raise UsageError(f"{name!r} has shape {field.shape}, not (frames, features)")
        if isinstance(field, WhisperBands) and not self._takes_whisper:
            raise UsageError(
                f"{name!r} holds Whisper's features, which are logarithms with time last; choose "
                "other fields with on=, or use T.Spectrogram"
            )
        return field

    def _check_device(self, fields: Mapping[str, Field], names: Sequence[str]) -> None:
        if self._takes_whisper and any(isinstance(fields[name], WhisperBands) for name in names):
            raise UsageError(
                "it cannot run on a device for Whisper's features; move T.ToDevice() after it"
            )
        super()._check_device(fields, names)


class ToDecibels(FeatureOp):
    """Compute `multiplier * log10((x + epsilon) / reference)`, and at least `cutoff_db`.

    Args:
        multiplier: The factor for the logarithm: 10 for powers, or 20 for magnitudes.
        reference: The value that is 0 dB. `None` is the largest in each sample.
        cutoff_db: The lowest result, which is also what 0 becomes.
        epsilon: What to add to every value first.
        on: The field or fields to change, which may be any float arrays of `(frames, features)`. By
            default every field that `Spectrogram` or `KaldiFbank` made.

    Example:
        pipeline = [T.Spectrogram(400, 160), T.MelFilterBank(80), T.ToDecibels(cutoff_db=-80)]
    """

    _looks = True

    def __init__(
        self,
        *,
        multiplier: float = 10,
        reference: float | None = None,
        cutoff_db: float = -200,
        epsilon: float = 0,
        on: On = None,
    ) -> None:
        super().__init__(on=on)
        self.multiplier = positive("multiplier", multiplier)
        self.reference = None if reference is None else positive("reference", reference)
        self.cutoff_db = number("cutoff_db", cutoff_db)
        self.epsilon = not_negative("epsilon", epsilon)

    def _on_host(self, sounds: Chain, field: Array, parameters: None) -> Chain:
        from .._kernels.speech import lift, to_decibels

        lifted = linked(sounds, lift, constants=np.array([self.epsilon], np.float32))

        def write(out: np.ndarray) -> None:
            lifted.write(out)
            # No other logarithm would give numpy's bits.
            with np.errstate(divide="ignore"):
                np.log(out, out=out)

        logs = Chain.over(Pending(sounds.shapes, sounds.dtype, write))
        reference = math.nan if self.reference is None else math.log(self.reference)
        constants = reference, self.multiplier / math.log(10), self.cutoff_db
        return linked(logs, to_decibels, constants=np.array(constants, np.float32))

    def _on_device(
        self, device: Device, sounds: Tensors, field: Array, parameters: None
    ) -> Tensors:
        settings = self.multiplier, self.reference, self.cutoff_db, self.epsilon
        return features.decibels(device, sounds, *settings)


class SpliceFrames(FeatureOp):
    """Join each frame with those after it, and keep every `subsample`-th of the results.

    Args:
        stack: The number of frames to join, counting the frame itself. Those past the end are
            zeros.
        subsample: The step from one kept frame to the next.
        on: The field or fields to change, which may be any float arrays of `(frames, features)`. By
            default every field that `Spectrogram` or `KaldiFbank` made.

    Example:
        pipeline = [T.Spectrogram(320, 160), T.MelFilterBank(64), T.SpliceFrames(3, 2)]
    """

    def __init__(self, stack: int, subsample: int = 1, *, on: On = None) -> None:
        super().__init__(on=on)
        self.stack = extent("stack", stack, 1)
        self.subsample = extent("subsample", subsample, 1)

    def _output_kind(self, name: str, field: Array) -> Field:
        super()._output_kind(name, field)
        assert field.shape is not None
        frames, width = field.shape
        shape = frames and -(-frames // self.subsample), width and width * self.stack
        spliced = dataclasses.replace(field, shape=shape)
        return dataclasses.replace(spliced, nfft=None) if isinstance(spliced, Features) else spliced

    def _on_host(self, sounds: Chain, field: Array, parameters: None) -> Chain:
        from .._kernels.speech import splice

        if self.stack == self.subsample == 1:
            return sounds
        shapes = sounds.shapes
        shapes[:, 0], shapes[:, 1] = -(-shapes[:, 0] // self.subsample), shapes[:, 1] * self.stack
        return linked(sounds, splice, constants=np.array([self.subsample], np.int64), shapes=shapes)

    def _on_device(
        self, device: Device, sounds: Tensors, field: Array, parameters: None
    ) -> Tensors:
        if self.stack == self.subsample == 1:
            return sounds
        return features.splice(device, sounds, self.stack, self.subsample)


class NormalizeFeatures(FeatureOp):
    """Compute `(x - mean) / sqrt(variance + epsilon)` within each sample.

    What does not vary becomes 0. Of `WhisperFeatures`, all 3,000 frames count.

    Args:
        per_feature: Whether each feature has its own mean and variance over time. Otherwise all the
            sample's values share them.
        ddof: What to subtract from the count that the variance is divided by.
        epsilon: What to add to the variance.
        on: The field or fields to change, which may be any float arrays of `(frames, features)`. By
            default every field that `Spectrogram`, `KaldiFbank` or `WhisperFeatures` made.

    Example:
        pipeline = [T.Spectrogram(320, 160), T.ToDecibels(), T.NormalizeFeatures(ddof=1)]
    """

    _takes_whisper = True

    def __init__(
        self, *, per_feature: bool = True, ddof: int = 0, epsilon: float = 0, on: On = None
    ) -> None:
        super().__init__(on=on)
        self.per_feature = bool(per_feature)
        self.ddof = integer("ddof", ddof, 0)
        self.epsilon = not_negative("epsilon", epsilon)

    def _on_host(self, sounds: Chain, field: Array, parameters: None) -> Chain:
        from .._kernels.speech import standardise

        constants = np.array([self.per_feature, self.ddof, self.epsilon], np.float64)
        # With time last, each feature is a sheet of its own, which is one value wide.
        planar = self.per_feature and isinstance(field, WhisperBands)
        return linked(sounds, standardise, constants=constants, planar=planar)

    def _on_device(
        self, device: Device, sounds: Tensors, field: Array, parameters: None
    ) -> Tensors:
        return features.standardise(device, sounds, self.per_feature, self.ddof, self.epsilon)


class SpecAugment(FeatureOp):
    """Mask random bands of features and random stretches of frames.

    Each mask's size is drawn evenly from 0 to its limit. There is no time warping. In
    `WhisperFeatures`, masks keep to the sound: the equal frames at the end are its padding.

    Args:
        freq_masks: The number of bands to mask.
        freq_width: The most features in a band.
        time_masks: The number of stretches to mask.
        time_width: The most frames in a stretch.
        time_fraction: The longest stretch as a share of the sample's frames, from 0 to 1.
        fill: The value that masked places get.
        on: The field or fields to change, which may be any float arrays of `(frames, features)`. By
            default every field that `Spectrogram`, `KaldiFbank` or `WhisperFeatures` made.

    Example:
        pipeline = [T.Spectrogram(400, 160), T.MelFilterBank(80), T.SpecAugment(time_fraction=0.05)]
    """

    _takes_whisper = True

    def __init__(
        self,
        *,
        freq_masks: int = 2,
        freq_width: int = 27,
        time_masks: int = 2,
        time_width: int = 100,
        time_fraction: float = 1.0,
        fill: float = 0,
        on: On = None,
    ) -> None:
        super().__init__(on=on)
        self.freq_masks = integer("freq_masks", freq_masks, 0)
        self.freq_width = integer("freq_width", freq_width, 0)
        self.time_masks = integer("time_masks", time_masks, 0)
        self.time_width = integer("time_width", time_width, 0)
        self.time_fraction = not_negative("time_fraction", time_fraction)
        if self.time_fraction > 1:
            raise UsageError(f"time_fraction must be from 0 to 1, not {time_fraction!r}")
        self.fill = number("fill", fill)
        warn_unless_held("fill", self.fill, "float32", "the features")

    def _plan(self, chunk: Chunk, names: Sequence[str], draws: Draws) -> np.ndarray:
        """Draw numbers as `(mask, axis, size or place, row)`.

        In that order, adding masks on one axis leaves those of the other unchanged.
        """
        count = max(self.time_masks, self.freq_masks)
        return draws.uniforms(0, 4 * count).reshape(count, 2, 2, len(chunk))

    def _masks(self, shapes: np.ndarray, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The start and the size of each mask, as `(mask, axis, row)`."""
        extents = shapes.T
        widest = np.minimum(extents, [[self.time_width], [self.freq_width]])
        widest[0] = np.minimum(widest[0], extents[0] * self.time_fraction)
        sizes = (parameters[:, :, 0] * (widest + 1)).astype(np.int64)
        sizes[self.time_masks :, 0] = sizes[self.freq_masks :, 1] = 0
        firsts = (parameters[:, :, 1] * (extents - sizes + 1)).astype(np.int64)
        return np.ascontiguousarray(firsts), np.ascontiguousarray(sizes)

    def _on_host(self, sounds: Chain, field: Array, parameters: np.ndarray) -> Chain:
        from .._kernels.speech import mask, mask_padded

        if isinstance(field, WhisperBands):
            counts, widths = (self.time_masks, self.freq_masks), (self.time_width, self.freq_width)
            constants = np.array([*counts, *widths, self.time_fraction, self.fill], np.float64)
            return linked(sounds, mask_padded, parameters.transpose(3, 0, 1, 2), constants)
        masks = np.concatenate(self._masks(sounds.shapes, parameters), axis=1).transpose(2, 0, 1)
        return linked(sounds, mask, masks, np.array([self.fill], np.float32))

    def _on_device(
        self, device: Device, sounds: Tensors, field: Array, parameters: np.ndarray
    ) -> Tensors:
        return features.mask(device, sounds, *self._masks(sounds.shapes, parameters), self.fill)
