"""The adapter for the Hugging Face Trainer."""

import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any, TypeGuard

import transformers

from .._base.doubts import warn
from .._base.errors import UsageError
from .._data.fields import Image
from .._loader.batching.fixed import Fixed
from .._loader.batching.sampled import BySampler
from .._loader.loader import Loader
from .._sources.source import Source
from ._data_loader import PreparedLoader
from ._gathering import Gathered, gathered, leaves, with_lists_gathered

# Arguments that only shape the Trainer's own DataLoader, and the Loader's option for each.
_OURS_INSTEAD = {
    "auto_find_batch_size": "batch_size",
    "dataloader_drop_last": "last_batch",
    "train_sampling_strategy": "shuffle or bucket_by",
}


def _is_loader(dataset: Any) -> TypeGuard[Loader]:
    if isinstance(dataset, Source) and any(isinstance(k, Image) for k in dataset.fields.values()):
        warn("the Trainer reads a bare source slowly and with no pipeline; put it in a fio.Loader")
    return isinstance(dataset, Loader)


def _warn_of_unused(trainer: Any, loader: Loader, size_argument: str) -> None:
    def is_set(name: str) -> bool:
        return bool(getattr(trainer.args, name, None) != getattr(type(trainer.args), name, None))

    unused = {name: option for name, option in _OURS_INSTEAD.items() if is_set(name)}
    if is_set(size_argument) and getattr(trainer.args, size_argument) != loader._batching.size:
        unused[size_argument] = "batch_size"
    collator = trainer.data_collator  # Given a tokenizer, the Trainer makes one that pads.
    if collator is not transformers.default_data_collator and not hasattr(collator, "tokenizer"):
        unused["data_collator"] = "collate"
    for name, option in unused.items():
        warn(f"the Trainer's {name} does nothing to a fio.Loader; use the Loader's {option}")


def _check_names(model: Any, loader: Loader) -> None:
    """A model may swallow unknown names, and then evaluation would give no loss, in silence."""
    if loader._collate is not None:
        return
    if loader._as_tuple:
        raise UsageError("the Trainer passes a batch's fields by name, so leave as_tuple out")
    rename, taken = loader._selection.rename, inspect.signature(model.forward).parameters
    names = {*loader._recipe.names} - {*rename.values()} | {*rename}
    usual = {"pixel_values": "image", "labels": "label"}
    unnamed = {new: old for new, old in usual.items() if old in names and old not in taken}
    if wanted := {new: old for new, old in unnamed.items() if new in taken and new not in names}:
        raise UsageError(f"the model takes other names; give the Loader rename={rename | wanted}")


def _serves_each_in_order(loader: Loader) -> bool:
    order = loader._progress.order
    rearranged = order.is_random or order.buckets or not isinstance(loader._batching, Fixed)
    return not (rearranged or loader._log.replacing)


class _Epochs(transformers.TrainerCallback):  # type: ignore[misc, unused-ignore]
    """Some releases of the Trainer do not name the epoch to a loader whose batches they skip."""

    def __init__(self, loader: Loader) -> None:
        self._loader, self._counted = loader, len(loader)

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **others: Any) -> None:
        self._loader.set_epoch(int(state.epoch or 0))
        if len(self._loader) != self._counted:
            warn(
                f"this epoch has {len(self._loader)} batches, but the Trainer takes "
                f"{self._counted} from every epoch; give the fio.Mix a length that lasts the run"
            )


class Trainer(transformers.Trainer):  # type: ignore[misc, unused-ignore]
    """The `Trainer` of transformers, for which any dataset may be a `fio.Loader`.

    See docs/trainers.md#the-hugging-face-trainer.

    Args:
        args: Those of `transformers.Trainer`.
        kwargs: Those of `transformers.Trainer`.
    """

    _gathers = False  # Whether it is evaluating one of our loaders.

    def _prepared(self, loader: Loader, size_argument: str) -> PreparedLoader:
        _warn_of_unused(self, loader, size_argument)
        _check_names(self.model, loader)
        return PreparedLoader(loader, self.accelerator, moves=True, keeps_valid=False)

    def get_train_dataloader(self) -> Any:
        """Return the batches of `train_dataset`."""
        self.pop_callback(_Epochs)
        if not _is_loader(loader := self.train_dataset):
            return super().get_train_dataloader()
        if not (loader._progress.order.is_random or isinstance(loader._batching, BySampler)):
            warn("the Trainer cannot shuffle a fio.Loader; give the Loader shuffle=True")
        prepared = self._prepared(loader, "per_device_train_batch_size")
        self.add_callback(_Epochs(loader))
        return prepared

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Any:
        """Return the batches to evaluate.

        Args:
            eval_dataset: A loader, a dataset, or a key of the Trainer's own. By default its own.
        """
        loader = self.eval_dataset if eval_dataset is None else eval_dataset
        if isinstance(loader, str) and isinstance(self.eval_dataset, Mapping):
            loader = self.eval_dataset[loader]
        if not _is_loader(loader):
            return super().get_eval_dataloader(eval_dataset)
        return self._prepared(loader, "per_device_eval_batch_size")

    def get_test_dataloader(self, test_dataset: Any) -> Any:
        """Return the batches to predict.

        Args:
            test_dataset: A loader or a dataset.
        """
        if not _is_loader(test_dataset):
            return super().get_test_dataloader(test_dataset)
        if not _serves_each_in_order(test_dataset):
            warn(
                "this Loader reorders its samples or leaves bad ones out, so prediction i need "
                "not be that of sample i; use a plain batch size, without shuffle or on_error"
            )
        return self._prepared(test_dataset, "per_device_eval_batch_size")

    def get_total_train_batch_size(self, args: Any) -> int:
        """Return the samples of one optimiser step on all ranks, for the log and its speeds.

        Args:
            args: The `TrainingArguments`.
        """
        total: int = super().get_total_train_batch_size(args)
        if isinstance(loader := self.train_dataset, Loader) and loader._batching.size:
            return int(total // args.train_batch_size * loader._batching.size)
        return total

    def prediction_step(self, *args: Any, **kwargs: Any) -> Any:
        """Return a batch's loss, predictions and labels, with lists such as DETR's from all ranks.

        The Trainer would pad each of their tensors across ranks, whose lists may differ in length.

        Args:
            args: The Trainer's.
            kwargs: The Trainer's.
        """
        loss, predictions, labels = super().prediction_step(*args, **kwargs)
        if not self._gathers:
            return loss, predictions, labels
        predictions = with_lists_gathered(predictions, self.args.eval_use_gather_object)
        labels = with_lists_gathered(labels, as_objects=True)
        joins = self.args.eval_do_concat_batches and not self.args.batch_eval_metrics
        if joins and any(isinstance(leaf, Gathered) for leaf in leaves((predictions, labels))):
            raise UsageError(
                "the labels or predictions are lists with an entry for each sample, which the "
                "Trainer would join wrongly; set eval_do_concat_batches=False"
            )
        return loss, predictions, labels

    def evaluation_loop(self, dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        """Evaluate or predict as the Trainer does, counting each sample once.

        Args:
            dataloader: What `get_eval_dataloader` or `get_test_dataloader` returned.
            args: The Trainer's other arguments.
            kwargs: The Trainer's other arguments.
        """
        if not isinstance(dataloader, PreparedLoader):
            return super().evaluation_loop(dataloader, *args, **kwargs)
        # This is no public hook, so a test holds it.
        objects = self.args.eval_use_gather_object
        self.gather_function: Any = partial(
            gathered, as_objects=objects, repeats=self.args.eval_batch_size
        )
        self._gathers = True
        try:
            return super().evaluation_loop(dataloader, *args, **kwargs)
        finally:
            self.gather_function, self._gathers = self.accelerator.gather_for_metrics, False


class Seq2SeqTrainer(Trainer, transformers.Seq2SeqTrainer):  # type: ignore[misc, unused-ignore]
    """The `Seq2SeqTrainer` of transformers, for which any dataset may be a `fio.Loader`.

    Args:
        args: Those of `transformers.Seq2SeqTrainer`.
        kwargs: Those of `transformers.Seq2SeqTrainer`.
    """
