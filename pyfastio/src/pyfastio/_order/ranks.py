"""Which of a job's processes this is."""

import os

from .._base import arguments
from .._base.doubts import warn
from .._base.errors import UsageError
from .._system.launchers import process_group as _process_group
from .._system.launchers import variable


class Ranks:
    """Looked up at first use, since frameworks often build loaders before the process group."""

    def __init__(self, rank: int | None, world_size: int | None) -> None:
        self._rank = None if rank is None else arguments.integer("rank", rank, 0)
        self._size = None if world_size is None else arguments.integer("world_size", world_size, 1)
        self._guessed = False

    @property
    def outdated(self) -> bool:
        """Whether a process group has started since `resolve` answered without one."""
        return self._guessed and self.known

    @property
    def size_is_given(self) -> bool:
        return self._size is not None

    @property
    def known(self) -> bool:
        """Whether nothing that happens later can change the answer."""
        given = self._size is not None and self._rank is not None
        return given or self._size == 1 or _process_group() is not None

    def resolve(self) -> tuple[int, int]:
        """The rank and the world size."""
        self._guessed = not self.known
        if self._size == 1 and not self._rank:
            return 0, 1
        launched = os.environ.get("WORLD_SIZE", "").strip()
        group_rank, group_size = _process_group() or (None, int(launched or 1))
        size = self._size or group_size
        rank = self._rank
        if rank is None and size == group_size:
            rank = 0 if size == 1 else group_rank
        if rank is None:
            raise UsageError(
                f"the world size is {size}, but no process group of that size gives a rank, so "
                "every process would load the same samples. Call "
                "torch.distributed.init_process_group() before using the Loader, or pass rank= "
                "and world_size=; world_size=1 turns sharding off"
            )
        if rank >= size:
            raise UsageError(f"rank is {rank}, but world_size is {size}")
        own = variable("RANK") if group_rank is None else group_rank
        if self._size is None and size > 1 and own not in (None, rank):
            warn(
                f"rank={rank} was given to the process whose rank is {own} of {size}, so two "
                "processes may load the same samples while others are never loaded. Leave rank= "
                "out, which is not the local rank, or pass world_size= too if you mean it"
            )
        return rank, size
