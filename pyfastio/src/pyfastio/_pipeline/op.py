"""`fio.Op`: all that a user's operation sees. ChunkOp, which extends it, stays free to change."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._base import arguments
from .._base.errors import UsageError
from .._data.fields import Field


class Op:
    """A step of a pipeline, and the base class for operations of your own.

    A subclass defines either `transform` or `transform_batch`, and `output_fields` if it needs it.
    One instance runs on many threads at once. An operation that adds or drops boxes must do the
    same in every field that follows them.

    The built-in operations are instances too, but they do not use those three methods, and are not
    for subclassing.

    Args:
        on: The field or fields that it receives, which may include `"__index__"`, `"__name__"` and
            `"__valid__"`. By default all that the loader reads.

    Example:
        class Brightness(fio.Op):
            def transform(self, sample, rng):
                return {"brightness": float(sample["image"].mean())}

        pipeline = [T.CenterCrop(32), Brightness(on="image")]
        batch = fio.Loader("train.fio", 4, pipeline=pipeline).peek()
    """

    on: tuple[str, ...] | None = None

    def __init__(self, *, on: str | Iterable[str] | None = None) -> None:
        self.on = None if on is None else arguments.field_names("on", on)
        if self.on == ():
            raise UsageError("on is empty; leave it out to act on every field that fits")

    def transform(self, sample: dict[str, Any], rng: "np.random.Generator") -> Mapping[str, Any]:
        """Return a dict of the values to replace or add in one sample, by field name.

        Args:
            sample: The sample's values by field name. They are copies, which it may change.
            rng: A generator that follows from the seed, the epoch, the sample's position and the
                step. Drawing only from it makes batches repeat.
        """
        raise NotImplementedError

    def transform_batch(
        self, batch: dict[str, Any], rng: "np.random.Generator"
    ) -> Mapping[str, Any]:
        """Return a dict of the values to replace or add in a batch, with an entry per sample.

        Args:
            batch: The batch's values by field name, as the loader would deliver them in numpy. They
                are copies, which it may change.
            rng: A generator that follows from the seed, the epoch, the batch's position and the
                step.
        """
        raise NotImplementedError

    def output_fields(self, fields: Mapping[str, Field]) -> Mapping[str, Field] | None:
        """Return the kinds of the fields that it changes or adds, by name.

        It is called as the loader is built, and may raise if the pipeline cannot work. If it
        returns `None`, the loader finds the kinds by trying the operation on one sample.

        Args:
            fields: The kinds of the fields that it receives, by name.
        """
        return None
