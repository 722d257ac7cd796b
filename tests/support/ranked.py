"""Running a job's ranks side by side, and stopping and resuming them."""

import json

import pyfastio as fio
from loading import Computed
from places import GOLDEN


def counted(count):
    """A dataset whose sample i is {"x": i}."""
    return Computed(count, lambda index: {"x": index})


class Draw(fio.Op):
    """Adds a random field, so that equal batches show equal draws."""

    def transform(self, sample, rng):
        return {"draw": rng.integers(1 << 40)}


def real_ids(batch):
    return batch["__index__"][batch.get("__valid__", slice(None))].tolist()


def job(make, world, state=None):
    """A loader for each rank, from `make(rank=, world_size=)`."""
    loaders = [make(rank=rank, world_size=world) for rank in range(world)]
    for loader in loaders if state else ():
        loader.load_state_dict(state)
    return loaders


def steps_of(loaders, most=None):
    """The next pass, as a list for each step of the ranks' batches; and the state after it."""
    passes, steps = [iter(loader) for loader in loaders], []
    assert len({len(each) for each in passes}) == 1
    for _ in range(len(passes[0]))[:most]:
        steps.append([next(each) for each in passes])
    states = [loader.state_dict() for loader in loaders]
    assert all(state == states[0] for state in states)
    return steps, json.loads(json.dumps(states[0]))


def ids_of(steps):
    return [index for step in steps for batch in step for index in real_ids(batch)]


def drawn(steps):
    """The id of each real row, with what `Draw` gave it."""
    batches = [batch for step in steps for batch in step]
    pairs = (zip(real_ids(batch), batch["draw"].tolist(), strict=False) for batch in batches)
    return sorted(pair for each in pairs for pair in each)


def stored_state(name):
    return json.loads((GOLDEN / "batching-states-v1.json").read_bytes())[name]
