"""What operations that hold other operations share."""

from collections.abc import Iterable, Mapping, Sequence

from pyfastio import UsageError
from pyfastio._ops import ChunkOp, LevelsByField, Motion, Pipeline
from pyfastio.fields import Field


class Container(ChunkOp):
    _pipelines: Sequence[Pipeline]  # from `_declare`: one for each of the branches

    def _branches(self) -> Sequence[Sequence[ChunkOp]]:
        raise NotImplementedError

    def _reads(self, available: Mapping[str, Field]) -> Iterable[str]:
        return [name for ops in self._branches() for op in ops for name in op._reads(available)]

    def _needs_sounds(self) -> bool:
        return any(ops[0]._needs_sounds() for ops in self._branches() if ops)

    def _motions(self, fields: Mapping[str, Field], names: Sequence[str]) -> Sequence[Motion]:
        inner = [motion for pipeline in self._pipelines for motion in pipeline.motions()]
        return inner if self.on is None else ()

    def _levels(self, before: LevelsByField, names: Sequence[str]) -> LevelsByField:
        """Those on which the branches agree, as nobody knows afterwards which one a row took."""
        first, *others = (pipeline.levels(before) for pipeline in self._pipelines)
        return {
            name: levels._replace(are_bytes=all(each[name].are_bytes for each in [first, *others]))
            for name, levels in first.items()
            if all(levels.scales_like(each[name]) for each in others)
        }

    def _matches(self, original: ChunkOp) -> bool:
        if not (isinstance(original, Container) and super()._matches(original)):
            return False
        pairs = zip(self._pipelines, original._branches(), strict=False)
        return all(own.matches(operations) for own, operations in pairs)


def nested_pipeline(
    title: str, operations: Sequence[ChunkOp], fields: Mapping[str, Field]
) -> Pipeline:
    try:
        return Pipeline(operations, fields)
    except UsageError as error:
        raise UsageError(f"in {title}, {error}") from None
