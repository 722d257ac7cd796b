"""What is measured: a module for each library, imported only by that library's interpreter.

A trial is a function that sets a loader up and returns an `Epoch`. If its module has a function
`counters()`, each round reports how far those counts have grown.
"""

from collections.abc import Callable, Iterable, Sized

Epoch = Callable[[], Iterable[Sized]]
"""Makes one pass over the data, giving each batch."""

RELEASE = "f51f40a"  # The commit of the latest release.
SIDE = 224
RESIZED_SIDE = 256
MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)
SSD_SIDE = 300
SSD_BATCHES = 8  # the fewest in an epoch, since a small set is gone through several times


def run_python() -> None:
    """A moment's work that holds the GIL throughout."""
    sum(number * number for number in range(1000))
