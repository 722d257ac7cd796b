"""The adapter under the real Accelerate. Every test runs on one rank, and again on two."""

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from launching import needs_gloo
from ranked_tests import COUNT, RANK, RANKS, WatchedSource, pass_on_two_ranks, shared_folder

torch = pytest.importorskip("torch")
accelerate = pytest.importorskip("accelerate")


class Numbers(WatchedSource):
    def sample(self, index):
        return {"x": index, "name": f"number {index}"}


def numbers(way=4, source=None, **options):
    return fio.Loader(Numbers() if source is None else source, way, threads=1, **options)


def ids(batches):
    return [batch["x"].tolist() for batch in batches]


@pytest.fixture
def make():
    from pyfastio.integrations import Accelerator

    return lambda **options: Accelerator(cpu=True, **options)


@pytest.fixture
def accelerator(make):
    return make()


@needs_gloo
def test_all_these_pass_on_two_ranks(tmp_path):
    pass_on_two_ranks(__file__, tmp_path)


def test_the_data_is_sharded_once(accelerator):
    assert accelerator.num_processes == RANKS
    prepared = accelerator.prepare(numbers(shuffle=True))
    plain = numbers(shuffle=True, rank=RANK, world_size=RANKS)
    assert isinstance(prepared, torch.utils.data.DataLoader)
    assert (len(prepared), len(prepared.dataset), prepared.batch_size) == (len(plain), COUNT, 4)
    assert prepared.total_batch_size == 4 * RANKS
    assert accelerator.prepare(prepared) is prepared
    for _ in range(2):
        assert ids(prepared) == ids(plain)
    prepared.set_epoch(7), plain.set_epoch(7)
    assert ids(prepared) == ids(plain)


def test_batches_are_tensors_on_the_device(accelerator, monkeypatch):
    monkeypatch.setattr(type(accelerator), "device", torch.device("meta"))
    samples = [{"x": np.arange(n + 1), "y": n, "text": "a"} for n in range(8)]
    loaders = (fio.Loader(samples, 2, ragged="x") for _ in range(2))
    moved, kept = accelerator.prepare(*loaders, device_placement=[None, False])
    for prepared, device in [(moved, "meta"), (kept, "cpu")]:
        batch = next(iter(prepared))
        assert batch["x"].values.device.type == batch["y"].device.type == device
        assert batch["text"] == ["a", "a"]


WAYS = {
    "partial": lambda: numbers(4),
    "pad": lambda: numbers(4, last_batch="pad"),
    "one row": lambda: numbers(1, last_batch="pad"),
    "one step": lambda: numbers(64),
    "unsharded": lambda: numbers(4, world_size=1),
    "budget": lambda: numbers(fio.Budget(12, by=1 + np.arange(COUNT) % 5)),
    "groups": lambda: numbers(fio.Grouped(4, by=np.arange(COUNT) % 3), last_batch="pad"),
}


@pytest.mark.parametrize("way", WAYS)
def test_metrics_count_each_sample_once(accelerator, way):
    gathered, doubled, names = [], [], []
    for batch in accelerator.prepare_data_loader(WAYS[way]()):
        assert list(batch) == ["x", "name"]
        x, more = accelerator.gather_for_metrics((batch["x"], {"twice": batch["x"][:, None] * 2}))
        gathered += x.tolist()
        doubled += more["twice"][:, 0].tolist()
        names += accelerator.gather_for_metrics(batch["name"])
    assert (sorted(gathered) if way in ("budget", "groups") else gathered) == [*range(COUNT)]
    assert doubled == [2 * x for x in gathered]
    assert names == [f"number {x}" for x in gathered]


def test_substitutes_are_left_out_of_metrics(accelerator):
    loader = numbers(source=Numbers(bad=(9, 48)), on_error="replace", fields=["x", "__valid__"])
    gathered = []
    for batch in accelerator.prepare(loader):
        assert "__valid__" in batch  # since `fields` names it
        gathered += accelerator.gather_for_metrics(batch["x"]).tolist()
    assert gathered == [x for x in range(COUNT) if x not in (9, 48)]


def test_values_that_are_not_one_for_each_row(accelerator):
    losses, tokens, own = [], [], []
    for batch in accelerator.prepare(numbers()):
        loss = batch["x"].double().mean()
        assert accelerator.gather_for_metrics(loss).numel() == RANKS
        losses += accelerator.gather_for_metrics(loss.repeat(4)).tolist()
        tokens += accelerator.gather_for_metrics(batch["x"].repeat(3)).tolist()
        own += batch["x"]
    assert len(losses) == COUNT and np.mean(losses) == pytest.approx(24)
    assert sorted(tokens) == sorted([*range(COUNT)] * 3)
    assert sorted(accelerator.gather_for_metrics(torch.stack(own)).tolist()) == [*range(COUNT)]
    with pytest.warns(UserWarning, match="padding and substitutes stay"):
        for batch in accelerator.prepare(numbers(last_batch="pad")):
            accelerator.gather_for_metrics(batch["x"].repeat(3))


def test_torchs_own_loader_works_beside_ours(accelerator):
    theirs, _ = accelerator.prepare(torch.utils.data.DataLoader(range(COUNT), 4), numbers())
    gathered = [accelerator.gather_for_metrics(batch) for batch in theirs]
    assert torch.cat(gathered).tolist() == [*range(COUNT)]


def test_accumulation_ends_with_each_epoch(make):
    accelerator = make(gradient_accumulation_steps=3)
    model, train, test = accelerator.prepare(torch.nn.Linear(1, 1), numbers(), numbers())
    for _ in range(2):
        synced = []
        for step, _ in enumerate(train, 1):
            for _ in test:  # A pass that is left in the middle must not be taken for this one.
                break
            with accelerator.accumulate(model):
                synced += [step] * accelerator.sync_gradients
        assert synced == [*range(3, len(train), 3), len(train)]
    assert not accelerator.gradient_state.in_dataloader


def sampled():
    sampler = torch.utils.data.DistributedSampler(range(COUNT), RANKS, RANK)
    return torch.utils.data.BatchSampler(sampler, 4, drop_last=False)


@pytest.mark.parametrize("way", [lambda: 4, lambda: fio.Budget(9, by=[2, 3] * 24 + [1]), sampled])
def test_skipped_batches_are_never_loaded(accelerator, way):
    def shuffled(source=None):
        return numbers(way(), source, **({} if way is sampled else {"shuffle": True}))

    plain = shuffled()
    epochs = [ids(plain) for _ in range(3)]
    steps = len(epochs[1])
    for skipped in (0, 1, steps - 1, steps, steps + 2):
        prepared = accelerator.prepare(shuffled(source := Numbers()))
        prepared.set_epoch(1)
        source.read.clear()
        rest = accelerator.skip_first_batches(prepared, skipped)
        ends = []
        for batch, expected in zip(rest, epochs[1][skipped:], strict=True):
            assert batch["x"].tolist() == expected
            ends.append(accelerator.gradient_state.end_of_dataloader)
        assert ends == [step == steps - 1 for step in range(skipped, steps)]
        assert sorted(source.read) == sorted(sum(epochs[1][skipped:], []))
        assert ids(prepared) == epochs[2]


@pytest.fixture
def resumed(make, tmp_path, request):
    """Saves after some steps of epoch 1. Gives a loader that has loaded that, and the epochs."""

    def after(steps, way=4, stateful=False):
        folder, first = shared_folder(tmp_path, request.node.name), make()
        prepared = first.prepare(numbers(shuffle=True))
        epochs = [ids(prepared) for _ in range(3)]
        prepared.set_epoch(1)
        batches = iter(prepared)
        for _ in range(len(prepared) if steps is None else steps):
            next(batches)
        first.save_state(folder)
        first.wait_for_everyone()
        config = accelerate.DataLoaderConfiguration(use_stateful_dataloader=stateful)
        second = make(dataloader_config=config)
        prepared = second.prepare(numbers(way, shuffle=True))
        second.load_state(folder)
        return prepared, epochs

    return after


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("stateful", "skips"), [(True, False), (True, True), (False, True)])
def test_a_saved_state_holds_the_epoch_and_the_place(resumed, stateful, skips):
    prepared, epochs = resumed(2, stateful=stateful)
    rest = accelerate.skip_first_batches(prepared, 2) if skips else prepared
    assert [ids(rest), ids(prepared)] == [epochs[1][2:], epochs[2]]


def test_a_script_that_skips_by_hand_gets_the_whole_epoch(resumed):
    prepared, epochs = resumed(2)
    with pytest.warns(UserWarning, match="starts the loaded state's epoch again"):
        assert [ids(prepared), ids(prepared)] == epochs[1:]


@pytest.mark.parametrize(("way", "skipped"), [(4, 1), (4, 5), (3, 2)])
def test_the_state_overrules_a_count_that_is_off(resumed, way, skipped):
    prepared, epochs = resumed(2, way)
    with pytest.warns(UserWarning, match="goes on from that state instead"):
        rest = ids(accelerate.skip_first_batches(prepared, skipped))
    assert sum(rest, []) == sum(epochs[1][2:], [])


def test_skipping_all_of_the_epoch_whose_last_step_was_saved(resumed):
    prepared, epochs = resumed(None)
    assert ids(accelerate.skip_first_batches(prepared, len(prepared))) == []
    assert ids(prepared) == epochs[2]


def test_an_evaluation_that_was_cut_short_is_whole_after_resuming(accelerator):
    first, second = accelerator.prepare(numbers(), numbers())
    next(iter(first))
    second.load_state_dict(first.state_dict())
    assert ids(second) == ids(first) == ids(numbers(rank=RANK, world_size=RANKS))


@pytest.mark.parametrize("size", [2, 4])
@pytest.mark.parametrize("kind", [list, tuple])
def test_lists_with_an_entry_for_each_row(accelerator, kind, size):
    found = []
    for batch in accelerator.prepare(numbers(size)):
        boxes = kind(torch.full((2 * x + 5, 4), x) for x in batch["x"].tolist())
        targets = kind({"boxes": each, "size": torch.tensor([480, 640])} for each in boxes)
        x, boxes, targets = accelerator.gather_for_metrics((batch["x"], boxes, targets))
        assert all(target["size"].tolist() == [480, 640] for target in targets)
        for row, own, target in zip(x.tolist(), boxes, targets, strict=True):
            assert own.equal(target["boxes"]) and own.equal(torch.full((2 * row + 5, 4), row))
        found += x.tolist()
    assert found == [*range(COUNT)]


def test_only_a_constant_is_taken_for_a_repeated_loss(accelerator):
    for _ in accelerator.prepare(numbers(10)):
        assert len(accelerator.gather_for_metrics(torch.arange(10.0))) == 10 * RANKS


def test_ranks_that_shard_by_hand_lose_nothing(accelerator):
    own = range(RANK, COUNT - 1, RANKS)
    for loader in (numbers(indices=own, world_size=1), fio.Loader([*own], 4, world_size=1)):
        columns = (next(iter(batch.values())) for batch in accelerator.prepare(loader))
        gathered = torch.cat([accelerator.gather_for_metrics(column) for column in columns])
        assert sorted(gathered.tolist()) == [*range(COUNT - 1)]


def test_padded_loaders_side_by_side_get_a_warning(accelerator):
    pairs = zip(*accelerator.prepare(numbers(last_batch="pad"), numbers()), strict=True)
    with pytest.warns(UserWarning, match="side by side"):
        for first, _ in pairs:
            accelerator.gather_for_metrics(first["x"])


def test_bfloat16_arrays_become_tensors(accelerator):
    pytest.importorskip("ml_dtypes")
    loader = numbers(pipeline=[T.Convert("bfloat16", on="x")], world_size=1)
    x = next(iter(accelerator.prepare(loader)))["x"]
    assert (x.dtype, x.tolist()) == (torch.bfloat16, [0, 1, 2, 3])


@pytest.mark.parametrize("option", ["split_batches", "dispatch_batches"])
def test_other_ways_of_sharding_are_refused(make, option):
    accelerator = make(dataloader_config=accelerate.DataLoaderConfiguration(**{option: True}))
    with pytest.raises(fio.UsageError, match=f"turn {option} off"):
        accelerator.prepare(numbers())


def test_ranks_that_accelerate_does_not_share_are_refused(accelerator, monkeypatch):
    with pytest.raises(fio.UsageError, match="would wait for the others"):
        accelerator.prepare(numbers(last_batch="uneven", rank=0, world_size=2))
    monkeypatch.setattr(type(accelerator), "num_processes", 4)
    with pytest.raises(fio.UsageError, match="rank= and world_size=4"):
        accelerator.prepare(numbers())


def test_a_loader_that_was_not_prepared_warns_on_several_ranks(accelerator, recwarn):
    ids(accelerator.prepare(numbers())), ids(numbers(last_batch="drop"))
    assert not recwarn
    ids(numbers())
    assert ["has not prepared" in str(each.message) for each in recwarn] == [True] * (RANKS - 1)
