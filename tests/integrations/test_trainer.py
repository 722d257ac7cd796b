"""The adapter under the real Hugging Face Trainer. Every test runs on one rank and on two."""

import numpy as np
import pytest

import pyfastio as fio
from hugging import offline
from launching import needs_gloo
from ranked_tests import COUNT, RANK, RANKS, WatchedSource, pass_on_two_ranks, shared_folder

torch = pytest.importorskip("torch")
pytest.importorskip("accelerate")
transformers = offline("transformers")

NAMES = {"pixel_values": "image", "labels": "label"}


class Numbers(WatchedSource):
    def sample(self, index):
        return {"image": np.float32([index]), "label": index}


def numbers(way=4, source=None, **options):
    options = {"threads": 1, "rename": NAMES, **options}
    return fio.Loader(Numbers() if source is None else source, way, **options)


class Model(torch.nn.Module):
    """It takes no other argument, so `"__valid__"` would be an error."""

    def __init__(self):
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.zeros(1)), []

    def forward(self, pixel_values, labels):
        if self.training:
            self.seen.append(labels.tolist())
        return {"loss": (pixel_values - self.weight).abs().mean(), "logits": pixel_values * 2}


@pytest.fixture
def make(tmp_path, request):
    from pyfastio.integrations import Trainer

    def trainer(model=None, kind=Trainer, arguments=transformers.TrainingArguments, **options):
        own = ("train_dataset", "eval_dataset", "compute_metrics", "data_collator")
        given = {name: options.pop(name) for name in own if name in options}
        settings = {"use_cpu": True, "report_to": "none", "disable_tqdm": True, **options}
        folder = shared_folder(tmp_path, request.node.name)
        return kind(model or Model(), arguments(folder, **settings), **given)

    return trainer


@needs_gloo
def test_all_these_pass_on_two_ranks(tmp_path):
    pass_on_two_ranks(__file__, tmp_path)


@pytest.mark.parametrize(("last_batch", "accumulation"), [("partial", 1), ("pad", 3)])
def test_a_resumed_run_loads_only_the_remaining_samples(make, last_batch, accumulation):
    def run(checkpoint=None):
        loader = numbers(8, source := Numbers(), shuffle=True, last_batch=last_batch)
        trainer = make(train_dataset=loader, **settings)
        source.read.clear()
        trainer.train(checkpoint and f"{trainer.args.output_dir}/checkpoint-{checkpoint}")
        return trainer, source.read

    settings = {"num_train_epochs": 2, "save_steps": 1, "gradient_accumulation_steps": accumulation}
    straight, _ = run()
    plain = numbers(8, shuffle=True, last_batch=last_batch, rank=RANK, world_size=RANKS)
    assert straight.model.seen == [batch["labels"].tolist() for _ in range(2) for batch in plain]

    settings["save_strategy"] = "no"
    updates = -(-len(plain) // accumulation)
    for step in (1, updates, updates + 1, 2 * updates - 1):
        resumed, read = run(step)
        done = step // updates * len(plain) + step % updates * accumulation
        assert resumed.model.seen == straight.model.seen[done:]
        assert sorted(read) == sorted(sum(resumed.model.seen, []))
        assert resumed.model.weight == straight.model.weight


@pytest.mark.parametrize("way", [4, 16, fio.Budget(12, by=1 + np.arange(COUNT) % 5)], ids=str)
def test_evaluation_counts_each_sample_once(make, way):
    def metrics(results):
        assert (results.predictions[:, 0] == 2 * results.label_ids).all()
        return {"labels": sorted(results.label_ids.tolist())}

    trainer = make(eval_dataset={"a": numbers(way)}, compute_metrics=metrics)
    for _ in range(2):
        results = trainer.evaluate()
        assert results["eval_a_labels"] == [*range(COUNT)]
        assert results["eval_a_loss"] == pytest.approx(24)


def test_evaluation_in_batches_knows_its_last_step(make):
    steps = []

    def metrics(results, compute_result):
        steps.append((len(results.label_ids), compute_result))
        return {}

    make(compute_metrics=metrics, batch_eval_metrics=True).evaluate(numbers(last_batch="pad"))
    assert steps == [(4 * RANKS, False)] * (48 // (4 * RANKS)) + [(1, True)]


@pytest.mark.parametrize("last_batch", ["partial", "pad"])
def test_predictions_come_in_the_sources_order(make, last_batch):
    results = make().predict(numbers(last_batch=last_batch))
    assert results.label_ids.tolist() == [*range(COUNT)]
    assert results.predictions.tolist() == [[2 * x] for x in range(COUNT)]


def test_bad_samples_are_left_out_with_a_warning(make):
    loader = numbers(source=Numbers(bad=[9]), on_error="replace", fields=[*NAMES.values()])
    with pytest.warns(UserWarning, match="prediction i need not be that of sample i"):
        assert make().predict(loader).label_ids.tolist() == [x for x in range(COUNT) if x != 9]


def test_valid_is_removed_from_what_collate_returns(make):
    loader = numbers(last_batch="pad", collate=lambda batch: batch | {"labels": -batch["labels"]})
    assert make().predict(loader).label_ids.tolist() == [-x for x in range(COUNT)]


def test_other_datasets_go_the_trainers_own_way(make):
    samples = [{"pixel_values": np.float32([x]), "labels": x} for x in range(COUNT)]
    trainer = make(train_dataset=samples, eval_dataset=numbers(), max_steps=2, save_strategy="no")
    trainer.train()
    trainer.evaluate()
    assert trainer.predict(samples).label_ids.tolist() == [*range(COUNT)]


def test_generation_gives_one_text_for_each_sample(make):
    from pyfastio.integrations import Seq2SeqTrainer

    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(vocab_size=20, decoder_start_token_id=0, **sizes)
    trainer = make(
        transformers.T5ForConditionalGeneration(config),
        Seq2SeqTrainer,
        transformers.Seq2SeqTrainingArguments,
        predict_with_generate=True,
    )
    samples = [{"tokens": np.array([n + 2, 1])} for n in range(9)]
    loader = fio.Loader(samples, 4, rename={"input_ids": "tokens", "labels": "tokens"})
    results = trainer.predict(loader, max_length=4)
    assert len(results.predictions) == 9 and results.label_ids[:, 0].tolist() == [*range(2, 11)]


def test_missing_names_are_an_error_that_gives_them(make):
    with pytest.raises(fio.UsageError, match="rename={'pixel_values': 'image', 'labels': 'label'}"):
        make().evaluate(numbers(rename={"pixel_values": "image"}))
    with pytest.raises(fio.UsageError, match="leave as_tuple out"):
        make().evaluate(numbers(rename=None, as_tuple=True))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"per_device_train_batch_size": 5}, "per_device_train_batch_size does nothing"),
        ({"dataloader_drop_last": True}, "use the Loader's last_batch"),
        ({"data_collator": list}, "use the Loader's collate"),
        ({"train_dataset": numbers}, "give the Loader shuffle=True"),
    ],
)
def test_what_the_trainer_cannot_do_to_a_loader_gets_a_warning(make, options, message):
    loader = options.get("train_dataset", lambda: numbers(shuffle=True))()
    with pytest.warns(UserWarning, match=message) as caught:
        make(**options | {"train_dataset": loader}).get_train_dataloader()
    assert len(caught) == 1


def test_epochs_of_differing_lengths_get_a_warning(make):
    loader = numbers(fio.Budget(6, by=1 + np.arange(COUNT) % 5), weights=[1] * COUNT)
    with pytest.warns(UserWarning, match="but the Trainer takes"):
        make(train_dataset=loader, num_train_epochs=4, save_strategy="no").train()


def test_the_log_has_the_loaders_batch_size(make):
    trainer = make(train_dataset=numbers(5, shuffle=True), gradient_accumulation_steps=3)
    assert trainer.get_total_train_batch_size(trainer.args) == 15 * RANKS


class Detector(Model):
    def forward(self, pixel_values, labels):
        layers = [{"boxes": pixel_values}] * 2  # as DETR's auxiliary outputs
        return {"loss": pixel_values.mean(), "logits": pixel_values, "layers": layers}


@pytest.mark.parametrize("size", [2, 4])
def test_labels_that_are_a_dict_for_each_image(make, size):
    def collate(batch):
        sizes = np.array([480, 640])
        labels = [{"boxes": np.full((x % 11, 4), x), "size": sizes} for x in batch["labels"]]
        return batch | {"labels": labels}

    loader = numbers(size, collate=collate)
    results = make(Detector(), eval_do_concat_batches=False).predict(loader)
    labels = sum(results.label_ids, [])
    assert [label["boxes"].tolist() for label in labels] == [
        [[x] * 4] * (x % 11) for x in range(49)
    ]
    assert all(label["size"].tolist() == [480, 640] for label in labels)
    for logits, layers in results.predictions:
        assert [layer["boxes"].tolist() for layer in layers] == [logits.tolist()] * 2
    with pytest.raises(fio.UsageError, match="eval_do_concat_batches=False"):
        make(Detector()).predict(loader)


def test_a_bare_source_of_images_gets_a_warning(make, class_folder):
    with pytest.warns(UserWarning, match="put it in a fio.Loader"):
        make().get_test_dataloader(fio.ImageFolder(class_folder))


class Segmenter(Model):
    def forward(self, pixel_values, mask_labels, class_labels):
        return {"loss": pixel_values.mean(), "logits": pixel_values}


def test_two_lists_of_labels_that_look_like_a_batch_of_two(make):
    def collate(batch):
        classes = [np.array([x, x]) for x in batch.pop("labels")]
        return batch | {"mask_labels": [-each for each in classes], "class_labels": classes}

    results = make(Segmenter(), eval_do_concat_batches=False).predict(numbers(2, collate=collate))
    masks, classes = (np.concatenate(each) for each in zip(*results.label_ids, strict=True))
    assert classes.tolist() == (-masks).tolist() == [[x, x] for x in range(COUNT)]
