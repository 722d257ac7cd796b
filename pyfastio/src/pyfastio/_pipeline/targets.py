"""Whether a pipeline should get boxes, masks and the like with their kinds, or as plain arrays.

The question comes up for sources that earlier releases read as Python datasets.
"""

from collections.abc import Iterator, Mapping, Sequence

from .._data.fields import Field
from .chunk_op import ChunkOp


def _meetings(
    operations: Sequence[ChunkOp], arrays: Mapping[str, Field]
) -> Iterator[tuple[ChunkOp, Field]]:
    """Each operation, at any depth, with each of the fields that its `on` does not rule out."""
    for op in operations:
        seen = {name: kind for name, kind in arrays.items() if op.on is None or name in op.on}
        if branches := getattr(op, "_branches", None):
            for branch in branches():
                yield from _meetings(branch, seen)
        else:
            yield from ((op, kind) for kind in seen.values())


def leaves_behind(operations: Sequence[ChunkOp], arrays: Mapping[str, Field]) -> bool:
    """Whether a step would move pixels without these arrays, and no other step takes them.

    One that takes them, such as a user's function, may already be making up for the move.
    """
    meetings = list(_meetings(operations, arrays))
    return any(op._moves_targets for op, _ in meetings) and not any(
        op._acts_on(kind) if op.on is None else isinstance(kind, op._kinds) for op, kind in meetings
    )
