"""How far a loader has come, and that as data that a checkpoint can hold."""

import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from .._base.errors import UsageError
from .._order.order import Order
from .._sources.identity import cannot_tell, cheaply_read_identity, comparable_with, known_identity
from .._sources.source import Source

_STATE_VERSION = 1


class Progress:
    def __init__(self, source: Source, order: Order) -> None:
        self._source = source
        self._order = order
        self._read_at_opening = cheaply_read_identity(source)  # as a state may never read
        self.next_epoch = 0
        self._resumed: tuple[int, int] | None = None  # a loaded epoch, and where it goes on
        self._reached: tuple[int, int] | None = None  # by the latest pass
        self._passes = 0
        self._latest: int | None = None  # the ticket of the latest pass
        self.postponed: int | None = None  # that ticket, if the pass is to begin anew when used
        # A state's place, and the epoch that the user set, until a batch is delivered.
        self.loaded: tuple[int, int] | None = None
        self.chosen: int | None = None
        self.run = 0  # the samples in a step when the epoch in the state began; see _buckets

    @property
    def next_start(self) -> int:
        return self._resumed[1] if self._resumed and self._resumed[0] == self.next_epoch else 0

    def set_epoch(self, epoch: int) -> None:
        self.next_epoch, self._reached = epoch, None
        self._passes += 1

    def choose(self, epoch: int) -> None:
        """Set the epoch as the user asks, so that a trainer goes on from it."""
        self.set_epoch(epoch)
        self.chosen = epoch
        if self.loaded and self.loaded[0] != epoch:
            self.loaded = None

    def go_to(self, epoch: int, position: int | None) -> None:
        """Move the next `iter()`, and the latest one if it is still unused.

        A `position` of None is the epoch's end.
        """
        self.set_epoch(epoch)
        self._resumed = epoch, self._order.length if position is None else position
        self.postponed, self.loaded, self.chosen = self._latest, None, None

    def begin(self, run: int) -> int:
        """Start the next epoch. Returns the ticket that `advance` takes."""
        reached = self.next_epoch, self.next_start
        self.set_epoch(self.next_epoch + 1)
        self._reached, self._resumed, self.run = reached, None, run
        self._latest, self.postponed = self._passes, None
        return self._passes

    def advance(self, ticket: int, position: int) -> None:
        if ticket == self._passes and self._reached:
            self._reached, self.loaded, self.chosen = (self._reached[0], position), None, None

    @cached_property
    def _identity(self) -> dict[str, dict[str, Any]]:
        dataset = known_identity(self._source) | self._read_at_opening
        return {"dataset": dataset, "order": self._order.identity()}

    def state(self) -> dict[str, Any]:
        epoch, position = self._reached or (self.next_epoch, self.next_start)
        finished = position >= self._order.length
        if self._reached is None and self._resumed == (epoch - 1, self._order.length):
            epoch, finished = epoch - 1, True
        return {
            "version": _STATE_VERSION,
            "epoch": epoch + finished,
            "position": 0 if finished else position,
            "between_epochs": finished,
            **({"run": self.run} if self._order.buckets else {}),
            **{part: dict(identity) for part, identity in self._identity.items()},
        }

    def load(self, state: Any) -> None:
        keys = ("version", "epoch", "position", "between_epochs", "dataset", "order")
        if isinstance(state, Mapping) and state.get("version", _STATE_VERSION) != _STATE_VERSION:
            raise UsageError(f"the state has version {state['version']!r}; upgrade fastio")
        complete = isinstance(state, Mapping) and all(key in state for key in keys)
        if not (complete and all(isinstance(state[part], Mapping) for part in self._identity)):
            raise UsageError(f"this is not what Loader.state_dict() returns: {state!r:.200}")
        self._check_identity(state)
        epoch, position = state["epoch"], state["position"]
        whole_numbers = type(epoch) is int and type(position) is int
        if not (whole_numbers and epoch >= 0 and 0 <= position < self._order.length):
            raise UsageError(f"the state is damaged: epoch {epoch!r}, position {position!r}")
        run = state.get("run", 0)
        if self._order.buckets and (type(run) is not int or run < (position > 0)):
            raise UsageError(f"the state is damaged: run {run!r}")
        self.set_epoch(epoch)
        self.run, self.loaded, self.chosen = run, (epoch, position), None
        # A checkpoint from an epoch's last step may be followed by set_epoch() of that epoch.
        finished = epoch - 1, self._order.length
        self._resumed = finished if state["between_epochs"] else (epoch, position)

    def _check_identity(self, state: Mapping[str, Any]) -> None:
        ours = comparable_with(state["dataset"], self._source, self._identity["dataset"])
        # Only what both sides know: a folder has no digest of all its contents, as a pack does.
        differences = [
            f"{key}: {state[part][key]!r} in the state, {value!r} here"
            for part, identity in (self._identity | {"dataset": ours}).items()
            for key, value in identity.items()
            if key in state[part] and state[part][key] != value
        ]
        if ("buckets" in state["order"]) != (self._order.buckets is not None):
            differences.append("bucket_by: given to only one of them")
        if differences:
            raise UsageError(
                f"the state is from another dataset or order than this loader of "
                f"{self._source._title}:\n  " + "\n  ".join(differences)
            )
        if cannot_tell(state["dataset"], ours):
            warnings.warn(
                f"the state is from a pack that does not record its source, so only its length "
                f"and fields are known to be those of {self._source._title}",
                stacklevel=4,
            )
