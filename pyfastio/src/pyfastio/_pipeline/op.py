"""`fio.Op`: all that a user's operation sees. ChunkOp, which extends it, stays free to change."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._base import arguments
from .._base.errors import UsageError
from .._data.fields import Field


class Op:
    """A step of a pipeline. Subclass it, and define `transform` or `transform_batch`.

    `on` names the fields that it receives; by default, all that the loader reads. One instance
    runs on many threads at once. docs/custom-operations.md is the guide.
    """

    on: tuple[str, ...] | None = None

    def __init__(self, *, on: str | Iterable[str] | None = None) -> None:
        self.on = None if on is None else arguments.field_names("on", on)
        if self.on == ():
            raise UsageError("on is empty; leave it out to act on every field that fits")

    def transform(self, sample: dict[str, Any], rng: "np.random.Generator") -> Mapping[str, Any]:
        """The values to replace or add, by field, for one sample."""
        raise NotImplementedError

    def transform_batch(
        self, batch: dict[str, Any], rng: "np.random.Generator"
    ) -> Mapping[str, Any]:
        """The same for a whole batch, with one entry per sample in each value."""
        raise NotImplementedError

    def output_fields(self, fields: Mapping[str, Field]) -> Mapping[str, Field] | None:
        """The kinds of the fields that it changes or adds, or None to have them found by a trial.

        It is called as the loader is built, and may raise for `fields` that cannot work.
        """
        return None
