"""How far a loader has come, and that as data that a checkpoint can hold."""

import copy
import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from .._base.doubts import warn
from .._base.errors import UsageError
from .._order.order import Order
from .._sources.identity import cannot_tell, cheaply_read_identity, comparable_with, known_identity
from .._sources.source import Source
from .._system.checksum import checksum
from .batching.base import Batching, Layout

_STATE_VERSION = 1
_MEANINGS = {
    "layout": " (the sources' order, or a subset's ids)",
    "mix": " (the Mix's length, and a digest of its sources' sizes)",
}


class Progress:
    def __init__(self, source: Source, order: Order, batching: Batching) -> None:
        self._source = source
        self.order = self._own_order = order  # A state of a Mix changes the first.
        self._batching = batching
        self._end = batching.end(order)
        self._read_at_opening = cheaply_read_identity(source)  # as a state may never read
        self.next_epoch = 0
        self._resumed: tuple[int, int] | None = None  # a loaded epoch, and where it goes on
        self._reached: tuple[int, int] | None = None  # by the latest pass
        self._passes = 0
        self._finished: int | None = None  # The ticket of the latest pass that has ended.
        self._latest: int | None = None  # the ticket of the latest pass
        self.postponed: int | None = None  # that ticket, if the pass is to begin anew when used
        # A state's place, and the epoch that the user set, until a batch is delivered.
        self.loaded: tuple[int, int] | None = None
        self.chosen: int | None = None
        self.layout = Layout()  # Of the epoch in the state.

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
        self._resumed = epoch, self._end if position is None else position
        self.postponed, self.loaded, self.chosen = self._latest, None, None

    def _position_after(self, steps: int) -> tuple[int, Layout]:
        route = self._batching.lay_out(self.order, self.next_epoch, 0, Layout(), False)
        part = route.steps
        while steps > len(part) and route.more and (following := route.more(part)) is not None:
            steps, part = steps - len(part), following
        return part.consumed(min(steps, len(part))), route.layout

    def skip(self, steps: int) -> None:
        """Have the next `iter()` begin after so many of its epoch's steps, which are never made.

        A loaded state overrules the count, which does not hold at another batch size.
        """
        position, layout = self._position_after(steps)
        if not self.loaded or self.loaded[0] != self.next_epoch:
            self._resumed, self.layout = (self.next_epoch, position), layout
        elif position >= self._end and self._resumed == (self.next_epoch - 1, self._end):
            self.next_epoch -= 1  # The caller is still in the epoch whose last step was saved.
        elif position != self.next_start:
            warn(
                f"skipping {steps} batches would not lead to where the loaded state was saved, so "
                "the loader goes on from that state instead, and misses no sample"
            )

    def rewind(self) -> None:
        """Have the next `iter()` give the whole of a loaded state's epoch."""
        self._resumed = self.loaded = None

    def give_up(self, ticket: int) -> None:
        """A pass will not be finished, even after resuming."""
        if ticket == self._passes:
            self.set_epoch(self.next_epoch)

    def begin(self, layout: Layout) -> int:
        """Start the next epoch. Returns the ticket that `advance` takes."""
        reached = self.next_epoch, self.next_start
        self.set_epoch(self.next_epoch + 1)
        self._reached, self._resumed, self.layout = reached, None, layout
        self._latest, self.postponed = self._passes, None
        return self._passes

    def finish(self, ticket: int, position: int) -> None:
        """A pass has told its consumer that it is over."""
        self.advance(ticket, position)
        self._finished = ticket

    @property
    def current_epoch(self) -> int:
        """That of the latest pass, up to and including its last step; or else the next."""
        if self._reached and self._finished != self._passes:
            return self._reached[0]
        return self.place()[0]

    def advance(self, ticket: int, position: int) -> None:
        if ticket == self._passes and self._reached:
            self._reached, self.loaded, self.chosen = (self._reached[0], position), None, None

    @cached_property
    def fingerprint(self) -> int:
        """It is the same for loaders of the same data in the same order."""
        return checksum(np.frombuffer(repr(self._identity).encode(), np.uint8))

    @cached_property
    def _identity(self) -> dict[str, dict[str, Any]]:
        dataset = known_identity(self._source) | self._read_at_opening
        return {"dataset": dataset, "order": self._own_order.identity()}

    def place(self) -> tuple[int, int, bool]:
        """The epoch and the position to go on from, and whether an epoch has just ended."""
        epoch, position = self._reached or (self.next_epoch, self.next_start)
        if position >= self._end:
            return epoch + 1, 0, True
        return epoch, position, self._reached is None and self._resumed == (epoch - 1, self._end)

    def state(self) -> dict[str, Any]:
        epoch, position, finished = self.place()
        notes = self.layout.notes if position else self._batching.blank_notes()
        return {
            "version": _STATE_VERSION,
            "epoch": epoch,
            "position": position,
            "between_epochs": finished,
            **self.order.state(epoch, self.layout.runs),
            **({"batching": copy.deepcopy(notes)} if notes else {}),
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
        if not (whole_numbers and epoch >= 0 and 0 <= position < self._end):
            raise UsageError(f"the state is damaged: epoch {epoch!r}, position {position!r}")
        notes = copy.deepcopy(state.get("batching", {}))
        self._batching.check_saved(notes, epoch, position)
        order = self._own_order.as_saved(state)
        layout = Layout(order.saved_runs(state), notes)
        if order.reweighted:
            # Samples that have been sorted into batches with those that were served still come.
            order = order.in_runs_of(layout.runs)
            order = order.with_own_weights(self._batching.settled(order, epoch, position, layout))
        self.set_epoch(epoch)
        self.order, self.layout, self.loaded, self.chosen = order, layout, (epoch, position), None
        # A checkpoint from an epoch's last step may be followed by set_epoch() of that epoch.
        finished = epoch - 1, self._end
        self._resumed = finished if state["between_epochs"] else (epoch, position)

    def follow_mixture(self, state: Any) -> None:
        """Take from a state only where the sources of a Mix stand."""
        kept = self.next_epoch, self._resumed, self.loaded, self.chosen, self.layout
        self.load(state)
        self.next_epoch, self._resumed, self.loaded, self.chosen, self.layout = kept

    def _check_identity(self, state: Mapping[str, Any]) -> None:
        ours = comparable_with(state["dataset"], self._source, self._identity["dataset"])
        # Only what both sides know: a folder has no digest of all its contents, as a pack does.
        differences = [
            f"{key}: {state[part][key]!r} in the state, {value!r} here{_MEANINGS.get(key, '')}"
            for part, identity in (self._identity | {"dataset": ours}).items()
            for key, value in identity.items()
            if key in state[part] and state[part][key] != value
        ]
        for key, option in (("buckets", "bucket_by"), ("mix", "a fio.Mix")):
            if (key in state["order"]) != (key in self._identity["order"]):
                differences.append(f"{option}: given to only one of them")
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
