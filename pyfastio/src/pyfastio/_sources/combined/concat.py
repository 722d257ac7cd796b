"""Several sources as one."""

from collections.abc import Iterable
from typing import Any

from .joined import Joined


class Concat(Joined):
    """The samples of several sources, one source after another.

    The sources may differ in format and in where they are stored, but must have the same fields.
    Classes are matched by name: `classes` has the first source's and then the others' new names,
    and labels are renumbered to fit (docs/combining.md#classes). The field `"__source__"` gives
    each sample's place in `sources`. Closing it closes the sources that it opened.

    Args:
        sources: A list of what `fio.open` takes: sources, paths, URLs or Python datasets. One may
            appear many times.

    Example:
        both = fio.Concat(["train.fio", "photos/val"])
        batch = fio.Loader(both, 4, shuffle=True, pipeline=[T.RandomResizedCrop(224)]).peek()
        from_the_folder = both.column("__source__") == 1
    """

    def __init__(self, sources: Iterable[Any]) -> None:
        super().__init__(sources)
