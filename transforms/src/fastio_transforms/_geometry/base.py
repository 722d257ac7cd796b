"""The base of operations that move pixels, and with them masks, boxes and keypoints."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from pyfastio import UsageError
from pyfastio._ops import (
    Chunk,
    ChunkOp,
    Crop,
    DeviceChunk,
    Draws,
    EncodedBoxes,
    Motion,
    Move,
    Reach,
    Resize,
    Sizes,
    Survey,
    check_float32_suffices,
    check_still_on_host,
    runs_in_c,
    sizes_after,
)
from pyfastio.fields import Boxes, Field, Image, Keypoints, Mask

from .._shared.settings import filter_name
from .conditioning import check_offsets_stay_true
from .pairs import Grid, Partner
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
    # Whether a picture that is a whole multiple or fraction of the first follows it, at its scale.
    _follows_scales: ClassVar[bool] = False
    _mirrors: ClassVar[bool] = False  # Whether all its moves are flips.
    _survey: Survey | None = None  # It tells the scales that the source's pictures should have.

    @property
    def _keeps_sizes(self) -> bool:
        """Whether every picture leaves it with the height and width that it came with."""
        return self._mirrors

    def _moves(self, sizes: Sizes, draws: Draws) -> Sequence[Move]:
        raise NotImplementedError

    def _moves_on_grid(self, sizes: Sizes, draws: Draws, grid: Grid) -> Sequence[Move]:
        """`_moves`, in which the offsets that the operation chooses are multiples of `grid`."""
        return self._moves(sizes, draws)

    def _rescaled(self, move: Any, partner: Partner) -> Any:
        """A move of the first picture, as `partner` must make it."""
        if isinstance(move, Crop):
            return Crop(*partner.lengths(*move))
        height, width = partner.lengths(move.height, move.width)
        return move._replace(height=height, width=width)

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
        pictures = {name: fields[name] for name in _pictures(fields, fields)}
        self._survey = Survey.of(pictures) if self._follows_scales and len(pictures) > 1 else None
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
        sizes = chunk.sizes(canvas)
        unlike = {
            name: own for name in others if not np.array_equal(own := chunk.sizes(name), sizes)
        }
        moves, own_moves = self._aligned_moves(chunk.fields, canvas, sizes, unlike, draws)
        members = {name: [m for m in names if views.get(m, m) == name] for name in unlike}
        together = [name for name in names if views.get(name, name) not in unlike]
        groups = [(members[name], own, own_moves[name]) for name, own in unlike.items()]
        return [(together, sizes, moves), *groups]

    def _aligned_moves(
        self,
        fields: Mapping[str, Field],
        canvas: str,
        sizes: Sizes,
        unlike: Mapping[str, Sizes],
        draws: Draws,
    ) -> tuple[Sequence[Move], dict[str, Sequence[Move]]]:
        """The moves of the picture `canvas`, and those of each picture that has other sizes."""
        if self._size_independent or not unlike:
            own_moves = {name: self._moves(own, draws) for name, own in unlike.items()}
            return self._moves(sizes, draws), own_moves
        title = type(self).__name__
        partners = {name: Partner(title, name, own, canvas, sizes) for name, own in unlike.items()}
        for name, partner in partners.items():
            # An object's mask of another size may well cover only its box.
            of_objects = _of_objects(fields[name]) or _of_objects(fields[canvas])
            partner.check(self._follows_scales and not of_objects)
            if self._survey:
                partner.check_scale(self._survey)
        moves = self._moves_on_grid(sizes, draws, Partner.common_grid(partners.values()))
        return moves, {
            name: [self._rescaled(move, partner) for move in moves]
            for name, partner in partners.items()
        }

    def _apply(self, chunk: Chunk, names: Sequence[str], parameters: list[_Group]) -> None:
        for members, sizes, moves in parameters:
            for move in moves:
                _move(chunk, members, move, sizes)
                sizes = sizes_after(move, sizes)
