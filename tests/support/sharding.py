"""The rules of `last_batch`, stated apart from the loader's arithmetic."""

import pyfastio as fio

MODES = ["partial", "drop", "pad", "uneven"]


def numbers(count, batch_size, threads=0, **options):
    """A loader whose sample i is {"x": i}."""
    return fio.Loader([{"x": i} for i in range(count)], batch_size, threads=threads, **options)


def served(batches):
    return [x for b in batches for x in b["x"][b.get("__valid__", slice(None))].tolist()]


def splittable(count, world, batch_size):
    """Whether some number of steps lets every rank have from 1 to batch_size samples in each."""
    return any(steps * world <= count <= steps * world * batch_size for steps in range(count + 1))


def check_rules(by_rank, expected, batch_size, mode):
    expected = list(expected)
    seen = sorted(x for batches in by_rank for x in served(batches))
    sizes = {len(batch["x"]) for batches in by_rank for batch in batches}
    if mode == "drop":
        del expected[len(expected) - len(expected) % (batch_size * len(by_rank)) :]
    assert seen == sorted(expected)
    assert sizes <= ({batch_size} if mode in ("drop", "pad") else set(range(1, batch_size + 1)))
    if mode != "uneven":
        assert len({len(batches) for batches in by_rank}) == 1
    if mode == "pad":
        for batch in (batch for batches in by_rank for batch in batches):
            assert list(batch)[-1] == "__valid__"
            last_valid = max(batch["__valid__"].sum() - 1, 0)
            assert (batch["x"][last_valid:] == batch["x"][last_valid]).all()
