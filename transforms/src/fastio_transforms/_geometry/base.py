"""The base of operations that move pixels, and with them masks, boxes and keypoints."""

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

from pyfastio import UsageError
from pyfastio._ops import (
    Chunk,
    ChunkOp,
    DeviceChunk,
    Draws,
    EncodedBoxes,
    Motion,
    Move,
    Reach,
    Resize,
    RowError,
    Sizes,
    check_float32_suffices,
    check_still_on_host,
    runs_in_c,
    sizes_after,
)
from pyfastio.fields import Boxes, Field, Image, Keypoints, Mask

from .._shared.settings import filter_name
from .conditioning import check_offsets_stay_true
from .resampling import resize

_Group = tuple[Sequence[str], Sizes, Sequence[Move]]


def _of_objects(field: Field) -> bool:
    return isinstance(field, Mask) and field.per is not None


def _pictures(fields: Mapping[str, Field], names: Iterable[str]) -> list[str]:
    """The names of the images and masks, with the masks of single objects last."""
    pictures = [name for name in names if isinstance(fields[name], Image | Mask)]
    return sorted(pictures, key=lambda name: _of_objects(fields[name]))


def view_of(fields: Mapping[str, Field], name: str) -> str | None:
    """The picture that boxes or keypoints are named after, as "a_boxes" is after the view "a"."""
    owners = [picture for picture in _pictures(fields, fields) if name.startswith(f"{picture}_")]
    return max(owners, key=len, default=None)


def _move(chunk: Chunk, names: Sequence[str], move: Move, sizes: Sizes) -> None:
    rest = list(names)
    if isinstance(move, Resize) and move.filter != "nearest" and not isinstance(chunk, DeviceChunk):
        for name in names:
            if isinstance(field := chunk.fields[name], Image) and not runs_in_c(field):
                resize(chunk, name, move)
                rest.remove(name)
    chunk.move(rest, move, sizes)


class GeometricOp(ChunkOp):
    _kinds = (Image, Mask, Boxes, Keypoints)
    _moves_targets = True
    # Whether pictures of different sizes stay aligned when each is planned by itself.
    _size_independent: ClassVar[bool] = False
    _mirrors: ClassVar[bool] = False  # Whether all its moves are flips.

    @property
    def _keeps_sizes(self) -> bool:
        """Whether every picture leaves it with the height and width that it came with."""
        return self._mirrors

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Move]:
        raise NotImplementedError

    @property
    def _reach(self) -> Reach:
        return Reach.DROPS

    @property
    def _blends(self) -> bool:
        return filter_name(getattr(self, "interpolation", "nearest"), random=True) != "nearest"

    def _motions(self, fields: Mapping[str, Field], names: Sequence[str]) -> Sequence[Motion]:
        return self._moving(fields, names, self._reach, self._blends)

    def _check_device(self, fields: Mapping[str, Field], names: Sequence[str]) -> None:
        """Refuse only what `chunk.move` cannot do on a device."""
        for name in names:
            if isinstance(fields[name], Boxes | Keypoints):
                check_still_on_host(name)
            elif self._blends and isinstance(fields[name], Image):
                check_float32_suffices(name, fields[name])

    def _declare(self, fields: Mapping[str, Field], names: Sequence[str]) -> Mapping[str, Field]:
        if not _pictures(fields, fields):
            raise UsageError(
                f"moving {names[0]!r} needs its image's size; add that to `fields`, or declare it "
                "as an Image if it has another kind"
            )
        for name, field in fields.items():
            if isinstance(field, EncodedBoxes) and self.on is None:
                raise UsageError(f"{name!r} cannot move once encoded; put BoxEncoder after this")
        check_offsets_stay_true(fields, names, self._mirrors)
        return fields

    def _plan(self, chunk: Chunk, names: Sequence[str], draws: Draws) -> list[_Group]:
        if len(names) == 1 and isinstance(chunk.fields[names[0]], Image):  # Nothing to align.
            return [(names, sizes := chunk.sizes(names[0]), self._moves(sizes, draws))]
        first = _pictures(chunk.fields, chunk.fields)[0]
        for name in names:
            if _of_objects(chunk.fields[name]):
                chunk.size_empty_masks(name, chunk.sizes(first))
        # Boxes and keypoints lie on their own view, or else on the first picture.
        views = {
            name: view
            for name in names
            if isinstance(chunk.fields[name], Boxes | Keypoints)
            and (view := view_of(chunk.fields, name))
        }
        pictures = dict.fromkeys([*_pictures(chunk.fields, names), *views.values()])
        canvas, *others = pictures or [first]
        sizes, together, groups = chunk.sizes(canvas), list(names), []
        for name in others:
            own = chunk.sizes(name)
            differs = (own.height != sizes.height) | (own.width != sizes.width)
            if not differs.any():
                continue
            if not self._size_independent:
                row, cure = int(differs.argmax()), "resize them to one size first"
                if (own.height[row], own.width[row]) == (sizes.width[row], sizes.height[row]):
                    cure = f"if EXIF turned the photo, give its source exif=False; else {cure}"
                raise RowError(
                    row,
                    f"{type(self).__name__} cannot keep {name!r} "
                    f"({own.height[row]}x{own.width[row]}) aligned with {canvas!r} "
                    f"({sizes.height[row]}x{sizes.width[row]}); {cure}, "
                    "or choose fields with on=",
                )
            members = [member for member in names if views.get(member, member) == name]
            together = [member for member in together if member not in members]
            groups.append((members, own, self._moves(own, draws)))
        return [(together, sizes, self._moves(sizes, draws)), *groups]

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: list[_Group]) -> None:
        for members, sizes, moves in parameters:
            for move in moves:
                _move(chunk, members, move, sizes)
                sizes = sizes_after(move, sizes)
