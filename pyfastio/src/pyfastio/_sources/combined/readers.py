"""Which source reads each leaf's samples.

Python for each member would cost a chunk more than decoding does, so packs that are alike are read
as the shards of one set: one read of their tables, and one of their samples.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..packed.file import PackedFile
from ..packed.set import ShardedSet
from ..packed.set_index import SetIndex, Shard
from ..source import Source
from .routes import Leaf


class Readers(NamedTuple):
    sources: list[Source]
    numbers: np.ndarray  # Each leaf's reader.
    first_ids: np.ndarray  # The id that each leaf's first sample has in that reader.


def title_of_several(titles: Sequence[str]) -> str:
    return " and ".join(titles) if len(titles) < 3 else f"{titles[0]} and {len(titles) - 1} more"


def _are_alike(one: Source, other: Source) -> bool:
    if not (isinstance(one, PackedFile) and isinstance(other, PackedFile)):
        return False
    ours, theirs = ((s.fields, s.row, s.cut, s.key_endings) for s in (one._schema, other._schema))
    return ours == theirs and one._store.joins(other._store)


def _shards_of(pack: PackedFile) -> list[Shard]:
    if isinstance(pack, ShardedSet):
        return pack._index.shards
    return [Shard(pack._title, pack._store.size, len(pack), pack._table_offset, pack._digest)]


def _as_one(sources: Sequence[Source]) -> Source:
    if len(sources) == 1:
        return sources[0]
    packs = [source for source in sources if isinstance(source, PackedFile)]
    title = title_of_several([pack._title for pack in packs])
    store = packs[0]._store.joined(title, [pack._store for pack in packs[1:]])
    schema = packs[0]._schema._replace(recoded=any(pack._schema.recoded for pack in packs))
    return ShardedSet(store, SetIndex(schema, [s for pack in packs for s in _shards_of(pack)]))


def readers_of(leaves: Sequence[Leaf]) -> Readers:
    groups: list[list[Source]] = []
    lengths: list[int] = []
    of_packs: list[int] = []
    places: dict[Source, tuple[int, int]] = {}
    for source in dict.fromkeys(leaf.source for leaf in leaves):
        number = next((n for n in of_packs if _are_alike(groups[n][0], source)), len(groups))
        if number == len(groups):
            groups.append([])
            lengths.append(0)
            if isinstance(source, PackedFile):
                of_packs.append(number)
        places[source] = number, lengths[number]
        groups[number].append(source)
        lengths[number] += len(source)
    numbers, first_ids = np.array([places[leaf.source] for leaf in leaves], np.int64).T.copy()
    return Readers(list(map(_as_one, groups)), numbers, first_ids)
