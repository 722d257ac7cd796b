"""Reading ahead in a worker process, for the batches that it will be dealt."""

from ..._order.schedule import BatchSpec
from ..read_ahead import ReadAhead
from ..read_policy import ReadPolicy
from ..recipe import Recipe


class _Reader:
    """The read-ahead of one iterator."""

    def __init__(self, recipe: Recipe) -> None:
        assert recipe.read_wish
        self._recipe = recipe
        self.policy = ReadPolicy(recipe.source, recipe.read_wish)
        self._ahead: ReadAhead | None = None

    def recipe_for(self, spec: BatchSpec) -> Recipe:
        assert spec.place and spec.asker
        # The next epoch may never come, so its first batches must not start a long download.
        if spec.epoch == spec.asker.epoch or (self._ahead and self._ahead.crosses_epochs):
            self._ahead = self.policy.renewed(self._ahead, self._recipe, spec.rows)
            if self._ahead:
                schedule, step = spec.place
                steps = self._recipe.plan if schedule is None else schedule
                assert steps is not None
                self._ahead.follow(steps, spec.epoch, step)
                return self._ahead.recipe_for(spec)
        return self._recipe


class Readers:
    def __init__(self) -> None:
        self._readers: dict[int, _Reader] = {}

    def recipe_for(self, recipe: Recipe, spec: BatchSpec) -> Recipe:
        """The recipe, made to use whatever has been read ahead for this batch."""
        if (asker := spec.asker) is None:
            return recipe
        for number in self._readers.keys() - asker.alive:
            self._readers.pop(number).policy.stop()
        if asker.number not in self._readers:
            self._readers[asker.number] = _Reader(recipe)
        return self._readers[asker.number].recipe_for(spec)
