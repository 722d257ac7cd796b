"""The protocol that every step follows. A user's `fio.Op` is wrapped in such a step."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from .._base.errors import UsageError
from .._data.draws import Draws
from .._data.fields import Audio, Field, Image, Mask, describe_fields
from .._data.moves import Scale
from .._media.lookalikes import Reach
from . import op
from .assignments import warn_unless_setting
from .chunk import Chunk
from .device_chunk import DeviceChunk
from .levels import LevelsByField


class Motion(NamedTuple):
    """How an operation moves pixels, where the user has left it to choose the fields."""

    title: str
    canvas: str  # The picture, or the clip.
    moved: Sequence[str]
    reach: Reach
    blends: bool  # Whether it interpolates between the values of an image.


class ChunkOp(op.Op):
    """A step of a pipeline. One instance runs on many threads, so it keeps no state of its own.

    How a batch is cut into chunks varies, so a row's result must depend on that row alone,
    unless `_whole_batch` is set.

    The protocol's names begin with an underscore, since the public operations inherit them.
    """

    # This is for `fio.apply`. As a slot it is no part of a copy, a pickle or `_matches`.
    __slots__ = ("_kept_pipelines",)
    _kept_pipelines: dict[Any, Any]

    _kinds: ClassVar[tuple[type[Field], ...]] = ()
    _whole_batch: ClassVar[bool] = False
    _marks_device: ClassVar[bool] = False  # the steps after this one run on the loader's device
    _moves_targets: ClassVar[bool] = False  # whether boxes and masks move with the pixels

    if not TYPE_CHECKING:  # A type checker would otherwise accept any name.

        def __setattr__(self, name: str, value: Any) -> None:
            if not name.startswith("_"):
                warn_unless_setting(self, name, sys._getframe(1))
            super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    @property
    def _title(self) -> str:
        """The step as messages name it."""
        return type(self).__name__

    def __repr__(self) -> str:
        settings = (
            f"{name}={value!r}"
            for name, value in vars(self).items()
            if not name.startswith("_") and value is not None
        )
        return f"{type(self).__name__}({', '.join(settings)})"

    @property
    def _stream_name(self) -> str:
        """With its occurrence in the pipeline, this settles the step's random numbers."""
        return self._title

    def _matches(self, original: "ChunkOp") -> bool:
        """Whether no attribute of `original` has been assigned since this copy was made."""
        own = vars(self)
        return type(original) is type(self) and all(
            value is own.get(name) for name, value in vars(original).items()
        )

    def _reads(self, available: Mapping[str, Field]) -> Iterable[str]:
        """Which of the source's fields this needs even if the loader does not deliver them."""
        return self.on or ()

    def _needs_sounds(self) -> bool:
        """Whether it would refuse, as a pipeline's first step, sounds that come as plain arrays."""
        return self._kinds == (Audio,)

    def _acts_on(self, field: Field) -> bool:
        """Whether to take `field` when `on` is not given."""
        return isinstance(field, self._kinds)

    def _select(self, fields: Mapping[str, Field]) -> Sequence[str]:
        """The names of the fields to act on."""
        known = ", ".join(kind.__name__ for kind in self._kinds)
        names = self.on or [name for name, field in fields.items() if self._acts_on(field)]
        if not names:
            raise UsageError(
                f"found nothing to act on among {describe_fields(fields)}; it takes {known}. "
                "If a dataset's kinds were guessed wrongly, use fio.open(dataset, fields=...)"
            )
        for name in names:
            if name not in fields:
                raise UsageError(f"there is no field {name!r}, only {describe_fields(fields)}")
            if not isinstance(fields[name], self._kinds):
                raise UsageError(f"{name!r} is {type(fields[name]).__name__}, but it takes {known}")
        return names

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        """All the fields after this step. Raises UsageError for input that cannot work."""
        return fields

    def _motions(self, fields: Mapping[str, Field], names: Sequence[str]) -> Sequence[Motion]:
        """What it moves, so that the loader can warn of targets that stay. It needs `_declare`."""
        return ()

    def _moving(
        self, fields: Mapping[str, Field], names: Sequence[str], reach: Reach, blends: bool = False
    ) -> Sequence[Motion]:
        """The `_motions` of an operation that moves `names`."""
        pictures = [n for kind in (Image, Mask) for n in names if isinstance(fields[n], kind)]
        if self.on is not None or not pictures:
            return ()
        return [Motion(self._title, pictures[0], names, reach, blends)]

    def _scales(self) -> Mapping[str, Scale]:
        """The scale of each field, if scaling is all this step does. It needs `_declare` first."""
        return {}

    def _for_delivery(self) -> "ChunkOp":
        """What runs in its place if no step follows it, on the host or on a device."""
        return self

    def _levels(self, before: LevelsByField, names: Sequence[str]) -> LevelsByField:
        """How `fio.show` gets each field's pixels back after this step. It needs `_declare`."""
        scaled = {name: before[name].after(scale) for name, scale in self._scales().items()}
        return {**before, **scaled}

    @property
    def _decoder_move(self) -> str | None:
        """Which move a JPEG decoder can make in place of this step: "crop", "resize" or "flip".

        It is None if a decoder cannot do all of the step. A crop and then a resize count as
        "resize".
        """
        return None

    def _only_chains(self, fields: Mapping[str, Field], names: Sequence[str]) -> bool:
        """Whether it can blame no row, and does nothing but add links to the chains of `names`.

        Some rows can then skip it without being taken apart from the others. It needs `_declare`.
        """
        return False

    def _plan(self, chunk: Chunk, names: Sequence[str], draws: Draws) -> Any:
        """The parameters for each row, shared by all of `names`."""
        return None

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: Any) -> None:
        """Replace columns of `chunk`."""
        raise NotImplementedError

    def _check_device(self, fields: Mapping[str, Field], names: Sequence[str]) -> None:
        """Raise UsageError if this step cannot follow T.ToDevice(). It runs before `_declare`."""
        cure = "move T.ToDevice() after it, in which case the host decodes the images"
        raise UsageError(f"it cannot run on a device; {cure}, or do its work with T.MapBatch")

    def _replaces_on_device(self, names: Sequence[str]) -> Iterable[str]:
        """The fields that it moves to the device, where later steps cannot plan with them.

        It is valid after `_declare`.
        """
        return ()

    def _apply_on_device(self, chunk: DeviceChunk, names: Sequence[str], parameters: Any) -> None:
        """Do `_apply`'s work on a whole batch on a device, without making the host wait.

        The default suits a step whose `_apply` touches columns only through the chunk's methods.
        """
        self._apply(chunk, names, parameters)
