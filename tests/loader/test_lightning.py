"""Under the real Lightning, an epoch is the same however the run came to it."""

import json
import logging
import os
import subprocess
import sys
import warnings

import pytest

import pyfastio as fio
from launching import GLOO_ON_LOOPBACK, needs_gloo

lightning = pytest.importorskip("lightning")
torch = pytest.importorskip("torch")

pytestmark = pytest.mark.filterwarnings("ignore:::lightning", "ignore:::torch")
STEPS, EPOCHS = 3, 3


def numbers(count=2 * STEPS, **options):
    return fio.Loader(list(range(count)), 2, shuffle=True, as_tuple=True, threads=1, **options)


def plain(count=2 * STEPS, epochs=EPOCHS):
    """The batches of each epoch, from a loop without Lightning."""
    loader = numbers(count)
    return [[x.tolist() for (x,) in loader] for _ in range(epochs)]


def expected(limit=STEPS):
    return [(n, batch) for n, epoch in enumerate(plain()) for batch in epoch[:limit]]


class Model(lightning.LightningModule):
    def __init__(self, make=numbers):
        super().__init__()
        self.layer, self.seen, self.make = torch.nn.Linear(1, 1, bias=False), [], make

    def training_step(self, batch):
        values = [x.tolist() for (x,) in batch.values()] if type(batch) is dict else None
        self.seen.append((self.current_epoch, values or batch[0].tolist()))
        return self.layer.weight.sum()

    def validation_step(self, batch):
        pass

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

    def train_dataloader(self):
        return self.make()


class Data(lightning.LightningDataModule):
    def train_dataloader(self):
        return numbers()


class SaveEverywhere(lightning.Callback):
    """Saves at each place where ModelCheckpoint can, for the first two epochs."""

    def __init__(self, folder):
        self.folder, self.saved = folder, []

    def save(self, trainer, model, *details):
        if trainer.current_epoch < 2:
            trainer.save_checkpoint(path := self.folder / f"{len(self.saved)}.ckpt")
            self.saved.append((path, trainer.global_step))

    on_train_batch_end = on_validation_end = on_train_epoch_end = save


@pytest.fixture(autouse=True)
def quiet(caplog):
    caplog.set_level(logging.ERROR, "lightning.pytorch")


def fit(*data, checkpoint=None, kind=Model, make=numbers, validate=False, **options):
    off = ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary")
    settings = {"accelerator": "cpu", "num_sanity_val_steps": 0, **dict.fromkeys(off, False)}
    trainer = lightning.Trainer(**settings | options)
    validation = {"val_dataloaders": numbers()} if validate else {}
    data = data or ([make()] if validate else [])
    trainer.fit(model := kind(make), *data, ckpt_path=checkpoint, **validation)
    return model.seen, trainer


@pytest.mark.parametrize("reload", [0, 1, 2])
@pytest.mark.parametrize("data", [list, lambda: [numbers()], lambda: [Data()]])
def test_an_epoch_is_that_of_a_plain_loop(data, reload):
    seen, _ = fit(*data(), max_epochs=EPOCHS, reload_dataloaders_every_n_epochs=reload)
    assert seen == expected()


@pytest.mark.parametrize(
    ("limit", "by_steps", "options"),
    [
        (STEPS, False, {"validate": True}),
        (STEPS, True, {}),
        (STEPS, True, {"validate": True, "val_check_interval": 2}),
        (2, False, {"reload_dataloaders_every_n_epochs": 1}),
        (2, True, {"validate": True}),
    ],
    ids=str,
)
def test_every_checkpoint_goes_on_as_the_straight_run(tmp_path, limit, by_steps, options):
    end = {"max_steps": limit * EPOCHS} if by_steps else {"max_epochs": EPOCHS}
    options = {"limit_train_batches": limit, **end, **options}
    straight, _ = fit(callbacks=[saver := SaveEverywhere(tmp_path)], **options)
    assert straight == expected(limit)
    for path, step in saver.saved:
        assert fit(checkpoint=path, **options)[0] == straight[step:], path.name


def test_a_run_that_max_steps_stopped_goes_on_in_mid_epoch(tmp_path):
    saver = lightning.pytorch.callbacks.ModelCheckpoint(tmp_path, save_last=True)
    _, trainer = fit(max_steps=4, callbacks=[saver], enable_checkpointing=True)
    assert fit(checkpoint=saver.last_model_path, max_steps=9)[0] == expected()[4:]
    # Once fit has returned, Lightning gives the rest of epoch 1 the number 2.
    trainer.save_checkpoint(tmp_path / "after.ckpt")
    rest = [(2, batch) for batch in plain()[1][1:]] + [(3, batch) for batch in plain(epochs=4)[3]]
    assert fit(checkpoint=tmp_path / "after.ckpt", max_steps=9)[0] == rest


def test_a_checkpoint_from_after_fit(tmp_path):
    fit(max_epochs=2)[1].save_checkpoint(tmp_path / "after.ckpt")
    assert fit(checkpoint=tmp_path / "after.ckpt", max_epochs=3)[0] == expected()[6:]


def test_a_short_loader_beside_a_long_one_never_repeats_an_epoch(tmp_path):
    options = {"make": lambda: {"long": numbers(12), "short": numbers(6)}, "max_epochs": 2}
    straight, _ = fit(callbacks=[saver := SaveEverywhere(tmp_path)], **options)
    assert [long for _, (long, _) in straight] == sum(plain(12, 2), [])
    assert [short for _, (_, short) in straight] == sum(plain(6, 4), [])
    assert fit(reload_dataloaders_every_n_epochs=1, **options)[0] == straight
    for path, step in saver.saved[1:11]:
        assert fit(checkpoint=path, **options)[0] == straight[step:], path.name


def test_hooks_that_look_at_a_batch_move_nothing(tmp_path):
    class Look(lightning.Callback):
        def on_train_start(self, trainer, *details):
            next(iter(trainer.train_dataloader["only"]))

        on_train_epoch_start = on_train_batch_start = on_train_start

    options = {"make": lambda: {"only": numbers()}, "max_epochs": EPOCHS}
    straight, _ = fit(callbacks=[Look(), saver := SaveEverywhere(tmp_path)], **options)
    assert [(n, batch) for n, (batch,) in straight] == expected()
    for path, step in saver.saved[3:5]:
        assert fit(checkpoint=path, callbacks=[Look()], **options)[0] == straight[step:]


def test_a_subclass_that_wraps_each_batch(tmp_path):
    class Wrapping(fio.Loader):
        def __iter__(self):
            yield from ((batch["label"],) for batch in super().__iter__())

    options = {"make": lambda: Wrapping(range(6), 2, shuffle=True), "max_epochs": EPOCHS}
    assert fit(callbacks=[saver := SaveEverywhere(tmp_path)], **options)[0] == expected()
    for path, step in saver.saved[3:5]:
        assert fit(checkpoint=path, **options)[0] == expected()[step:]


def test_a_state_that_was_loaded_by_hand_is_not_replayed():
    first, second = numbers(), numbers()
    first.set_epoch(1)
    next(iter(first))
    second.load_state_dict(first.state_dict())
    assert [batch for _, batch in fit(second, max_epochs=2)[0]] == sum(plain(), [])[4:]


def test_set_epoch_moves_a_run_ahead_but_never_back(tmp_path):
    def starting_at(epoch):
        (loader := numbers()).set_epoch(epoch)
        return loader

    seen, trainer = fit(starting_at(1), max_epochs=2)
    assert [batch for _, batch in seen] == sum(plain()[1:], [])
    trainer.save_checkpoint(path := tmp_path / "two.ckpt")
    assert fit(starting_at(0), checkpoint=path, max_epochs=3)[0] == expected()[6:]


def test_a_step_that_fetches_for_itself_cycles_through_new_epochs():
    class Fetching(Model):
        def training_step(self, dataloader_iter):
            return super().training_step(next(dataloader_iter)[0]["short"])

    seen, _ = fit(
        kind=Fetching, make=lambda: {"long": numbers(18), "short": numbers()}, max_epochs=1
    )
    assert [batch for _, batch in seen] == sum(plain(), [])


def test_without_its_batch_sampler_a_loader_counts_its_own_passes():
    loader = numbers()
    loader.batch_sampler = None
    batches = [batch for _, batch in fit(loader, max_epochs=2)[0]]
    assert batches == sum(plain()[1:], [])  # Lightning's check of the loader takes one pass.


def test_a_plain_loop_can_call_the_sampler():
    loader = numbers()
    assert len(loader.batch_sampler) == STEPS
    unused = iter(loader)
    loader.batch_sampler.sampler.set_epoch(2)
    assert [[x.tolist() for (x,) in batches] for batches in (unused, loader)] == plain()[::2]


def test_evaluation_and_prediction_take_a_loader():
    class Evaluated(Model):
        test_step = Model.training_step

        def predict_step(self, batch):
            return batch[0].tolist()

    _, trainer = fit(max_epochs=1, overfit_batches=1, validate=True)
    trainer.test(model := Evaluated(), numbers(), verbose=False)
    assert sorted(x for _, batch in model.seen for x in batch) == [*range(6)]
    # Each call gets new draws. Lightning's check of the loader takes a pass too.
    loader = numbers()
    assert [trainer.predict(model, loader) for _ in range(2)] == plain(epochs=4)[1::2]


TWO_RANKS = """
import json, pathlib, sys, lightning, test_lightning as t
from pyfastio._system import cpus
cpus.usable_cpus = lambda: 6

def make():
    return t.fio.Loader(list(range(12)), 2, shuffle=True, as_tuple=True)

options = {"devices": 2, "strategy": "ddp", "max_epochs": 3, "make": make}
saver = t.SaveEverywhere(pathlib.Path())
straight, trainer = t.fit(callbacks=[saver], **options)
threads = trainer.train_dataloader._executor().workers
resumed = [(step, t.fit(checkpoint=path, **options)[0]) for path, step in saver.saved[3:5]]
pathlib.Path(f"{trainer.global_rank}.json").write_text(json.dumps([threads, straight, resumed]))
"""


@needs_gloo
def test_two_ranks_resume_and_share_the_cpus(tmp_path):
    (tmp_path / "ranks.py").write_text(TWO_RANKS)
    settings = {"PYTHONPATH": os.pathsep.join([os.path.dirname(__file__), *sys.path])}
    settings |= {"MASTER_ADDR": "127.0.0.1", "USE_LIBUV": "0", **GLOO_ON_LOOPBACK}
    subprocess.run(
        [sys.executable, "ranks.py"], cwd=tmp_path, env={**os.environ, **settings}, check=True
    )
    for rank in range(2):
        threads, straight, resumed = json.loads((tmp_path / f"{rank}.json").read_text())
        own = numbers(12, rank=rank, world_size=2)
        assert straight == [[n, x.tolist()] for n in range(3) for (x,) in own]
        assert [rest for _, rest in resumed] == [straight[step:] for step, _ in resumed]
        assert threads == 3


def budgeted(**options):
    lengths = [1 + number % 4 for number in range(12)]
    way = fio.Budget(8, by=lengths)
    return fio.Loader(list(range(12)), way, shuffle=True, as_tuple=True, threads=1, **options)


def sampled():
    sampler = torch.utils.data.DistributedSampler(range(12), num_replicas=2, rank=1)
    way = torch.utils.data.BatchSampler(sampler, 2, drop_last=False)
    return fio.Loader(list(range(12)), way, as_tuple=True, threads=1)


def numbered_batches(loader, epochs):
    return [(epoch, x.tolist()) for epoch in range(epochs) for (x,) in loader]


@pytest.mark.parametrize("make", [budgeted, sampled])
def test_other_ways_of_batching_go_on_from_every_checkpoint(tmp_path, make):
    saver = SaveEverywhere(tmp_path)
    straight, _ = fit(make=make, callbacks=[saver], max_epochs=EPOCHS)
    assert straight == numbered_batches(make(), EPOCHS)
    for path, step in saver.saved:
        assert fit(make=make, checkpoint=path, max_epochs=EPOCHS)[0] == straight[step:], path.name


@pytest.mark.parametrize("reused", [False, True])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_epochs_of_differing_lengths_are_whole_with_reloading(seed, reused):
    def make():
        return budgeted(weights=[1] * 12, seed=seed)

    data = [make()] if reused else []
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "this epoch has")
        seen, _ = fit(*data, make=make, max_epochs=6, reload_dataloaders_every_n_epochs=1)
    assert seen == numbered_batches(make(), 6)


def test_without_reloading_they_get_a_warning():
    with pytest.warns(UserWarning) as caught:
        fit(budgeted(weights=[1] * 12, seed=2), max_epochs=4)  # They have 5, 5, 4 and 6 batches.
    ours = [text for each in caught if (text := str(each.message)).startswith("this epoch has")]
    assert len(ours) == 2 and "skips this epoch's validation" in ours[0] and "last out" in ours[1]


@pytest.mark.parametrize("reload", [0, 1])
def test_a_mixture_goes_on_with_other_weights_if_the_module_keeps_its_state(tmp_path, reload):
    def module(weights):
        class Keeping(Model):
            def __init__(self, make):
                super().__init__()
                mix = fio.Mix([list(range(100)), list(range(100, 200))], weights, length=10)
                self.loader = fio.Loader(mix, 2, shuffle=True, as_tuple=True, threads=1)

            def train_dataloader(self):
                return self.loader

            def on_save_checkpoint(self, checkpoint):
                checkpoint["loader"] = self.loader.state_dict()

            def on_load_checkpoint(self, checkpoint):
                self.loader.load_state_dict(checkpoint["loader"])

        return Keeping

    options = {"reload_dataloaders_every_n_epochs": reload}
    saver = SaveEverywhere(tmp_path)
    before, _ = fit(kind=module([9, 1]), callbacks=[saver], max_epochs=2, **options)
    for path, step in saver.saved:
        after, _ = fit(kind=module([1, 9]), checkpoint=path, max_epochs=4, **options)
        served = [x for _, batch in before[:step] + after for x in batch]
        assert len(set(served)) == len(served) == 40, path.name


@pytest.mark.parametrize("reload", [0, 1])
@pytest.mark.parametrize("way", [2, fio.Budget(8, by=[1, 2, 3, 4] * 50)], ids=["size", "budget"])
def test_a_mixture_goes_on_with_other_weights_from_an_epochs_end(tmp_path, way, reload):
    def mixture(weights):
        mix = fio.Mix([list(range(100)), list(range(100, 200))], weights, length=10)
        return lambda: fio.Loader(mix, way, shuffle=True, as_tuple=True, threads=1)

    class SaveAtEnds(SaveEverywhere):
        on_train_batch_end = lightning.Callback.on_train_batch_end

    # A budget's epochs differ in length, so it always needs reloading.
    options = {"reload_dataloaders_every_n_epochs": reload or int(way != 2)}
    saver = SaveAtEnds(tmp_path)
    before, _ = fit(make=mixture([9, 1]), callbacks=[saver], max_epochs=2, **options)
    assert len(saver.saved) == 2
    for path, step in saver.saved:
        after, _ = fit(make=mixture([1, 9]), checkpoint=path, max_epochs=4, **options)
        served = [x for _, batch in before[:step] + after for x in batch]
        assert len(set(served)) == len(served) == 40, path.name


def test_two_mixtures_of_the_same_sources_each_take_their_own_state(tmp_path):
    def mixture(*weights):
        mix = fio.Mix([list(range(100)), list(range(100, 200))], weights, length=10)
        return fio.Loader(mix, 2, shuffle=True, as_tuple=True, threads=1)

    options = {"make": lambda: {"a": mixture(9, 1), "b": mixture(1, 9)}, "max_epochs": 3}
    straight, _ = fit(callbacks=[saver := SaveEverywhere(tmp_path)], **options)
    path, step = saver.saved[-1]
    assert fit(checkpoint=path, **options)[0] == straight[step:]
