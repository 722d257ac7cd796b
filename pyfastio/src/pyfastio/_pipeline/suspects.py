"""Which fields each step must be watched for. Most pipelines have none, and then pay nothing."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from .._base.errors import UsageError
from .._data.fields import Array, Boxes, Field, Image, Json, Keypoints, Mask, Text, is_scalar
from .._media.lookalikes import NAME_OF_CLASSES, NAME_OF_PHOTOS, corner_keys
from .._sources.source import Source
from .chunk_op import Motion
from .pipeline import Pipeline
from .steps import Step, Watch
from .user_step import UserStep
from .watches import Blended, ConvertedBack, CornerColumns, Inverted, LeftBehind

_IN_THE_SOURCE = " among the source's `fields` (before any packing)"


class _Suspects:
    """Follows the fields whose kinds were guessed, from the source through the steps."""

    def __init__(self, fields: Mapping[str, Field], source: Source) -> None:
        self._fields, self._images = fields, source._images_as_arrays
        declared = source._declared_fields
        # By field, where the user would declare it, and the place of the first step that it meets.
        self._guessed = {name: (_IN_THE_SOURCE, 0) for name in fields if name not in declared}
        self._boxes_from: dict[str, str] = {}  # By field, the last user code that acted on it.

    def _refuse_lone_targets(self, image: str, array: Array, motion: Motion) -> None:
        if isinstance(self._fields[motion.canvas], Mask):
            kind = f"fio.fields.Image(channels={self._images[image]}, dtype={array.dtype!r})"
            raise UsageError(
                f"{motion.title} would move {list(motion.moved)} but not their image {image!r}, "
                "since a tv_tensors.Image is an Array until it is declared as an Image: use "
                f"fio.open(dataset, fields=fio.open(dataset).fields | {{{image!r}: {kind}}})"
            )

    def left_behind(self, motion: Motion, used: Collection[str]) -> Iterator[Watch]:
        guessed = {name: self._fields[name] for name in self._guessed if name in used}
        for name, field in guessed.items():
            if name in self._images and isinstance(field, Array) and name not in motion.moved:
                self._refuse_lone_targets(name, field, motion)
            if type(field) in (Array, Json, Text) and name != motion.canvas:
                yield LeftBehind(name, motion, self._guessed[name][0])
        if corners := corner_keys(name for name, field in guessed.items() if is_scalar(field)):
            yield CornerColumns(corners, motion)
        for name in self._boxes_from.keys() & motion.moved:
            if isinstance(self._fields.get(name), Boxes):
                yield Inverted(name, motion, self._boxes_from[name])

    def blended(self, motion: Motion) -> Iterator[tuple[int, Watch]]:
        """Each with the place at which to look: as early as can be, before a device has it."""
        images = [name for name in motion.moved if isinstance(self._fields.get(name), Image)]
        for name in images if motion.blends else ():
            other = next((each for each in images if each != name), None)
            by_name = NAME_OF_CLASSES.search(name.lower())
            if name in self._guessed and (
                by_name or (other and not NAME_OF_PHOTOS.search(name.lower()))
            ):
                where, place = self._guessed.pop(name)  # One look at its values is enough.
                yield place, Blended(name, motion, where, other)

    def pass_through(self, step: Step, place: int) -> None:
        """Note the fields that a step adds, changes, declares or removes."""
        before, self._fields = self._fields, step.outputs
        if isinstance(op := step.op, UserStep):
            changed = [n for n, new in step.outputs.items() if type(before.get(n)) is not type(new)]
            if any(isinstance(step.outputs[name], Mask | Boxes | Keypoints) for name in changed):
                # It has made targets of its own, presumably from the fields that it was given.
                self._guessed = {
                    name: origin
                    for name, origin in self._guessed.items()
                    if name not in step.names or isinstance(before[name], Image)
                }
            where = f" as what {op._title} returns, with returns= or output_fields"
            self._guessed.update(dict.fromkeys(changed, (where, place + 1)))
            self._guessed = {n: each for n, each in self._guessed.items() if n not in op._stated}
            self._boxes_from.update(dict.fromkeys([*step.names, *changed], op._title))
        self._guessed = {n: each for n, each in self._guessed.items() if n in step.outputs}


def _merged(motions: Sequence[Motion]) -> Motion:
    """One for all the operations inside a step, named after that which reaches furthest."""
    return max(motions, key=lambda motion: motion.reach)


def set_watches(pipeline: Pipeline, source: Source, delivered: Collection[str]) -> None:
    steps, suspects, fields = pipeline.steps, _Suspects(pipeline.inputs, source), pipeline.inputs
    for place, step in enumerate(steps):
        later = [each for each in steps[place + 1 :] if not each.op._marks_device]
        motions = [each for each in step.op._motions(fields, step.names) if each.canvas in fields]
        if motions:
            used = {*delivered, *(name for each in later for name in each.names)}
            step.watches.extend(suspects.left_behind(_merged(motions), used))
        for motion in motions:
            for first, watch in suspects.blended(motion):
                # Where the marker stands there may be no step to run.
                steps[first + steps[first].op._marks_device].watches.append(watch)
        if isinstance(step.op, UserStep):
            boxes = [name for name, kind in step.outputs.items() if isinstance(kind, Boxes)]
            if last := [name for name in boxes if not any(name in each.names for each in later)]:
                step.watches.append(ConvertedBack(step.op._title, last, step.op._formats))
        suspects.pass_through(step, place)
        fields = step.outputs
