"""Ways to disturb a call at each of its steps, and to damage data at random."""

import contextlib
import copy
import itertools
import sys


@contextlib.contextmanager
def watching(callback):
    """Calls `callback(event, frame, function)` as this thread calls and returns.

    It may raise, once. `function` is the one in C, if the event concerns one.
    """
    before = sys.getprofile()
    sys.setprofile(lambda frame, event, function: callback(event, frame, function))
    try:
        yield
    finally:
        sys.setprofile(before)


class Nth:
    """A callback that raises `error` at the event of this number, among those that `counts`."""

    def __init__(self, number, error, counts):
        self._left, self._error, self._counts = number, error, counts
        self.raised = False

    def __call__(self, *event):
        if self._counts(*event):
            self._left -= 1
            if self._left < 0:
                self.raised = True
                raise self._error()


def each_step(error, counts, stride=1):
    """One `Nth` after another, until one is not reached."""
    for number in itertools.count(1 % stride, stride):
        yield (fault := Nth(number, error, counts))
        if not fault.raised:
            assert number > 1
            return


def scramble(data, rng):
    """Flip a few bits, fill a run, or cut the data short or in the middle."""
    at, kind = rng.randrange(len(data)), rng.randrange(8)
    changed = bytearray(data)
    if kind == 0:
        del changed[at:]
    elif kind == 1:
        del changed[at : at + rng.choice([1, 16, 100])]
    elif kind == 2:
        size = len(changed[at : at + rng.choice([2, 8, 64])])
        changed[at : at + size] = rng.choice([bytes(size), b"\xff" * size, rng.randbytes(size)])
    else:
        for place in [at, *(rng.randrange(len(data)) for _ in range(kind // 6))]:
            changed[place] ^= 1 << rng.randrange(8)
    return bytes(changed)


_ODD_VALUES = [
    *(None, True, 0, 1, 2, 3, -1, 1.5, 1e400, 2**31, 2**47, 2**63, 2**70),
    *("", "x", "\ud800", "..", "x" * 300, "bool", "uint8", "float16", "bfloat16", "complex64"),
    *("Image", "Mask", "Audio", "Array", "Text", "Json", "Int", "boxes", "<i4", "<u8", "<f8"),
    *([], [0], [None], [None, None], [0, 2**40], [[]], {}, {"a": 1}),
]


def _places(node):
    for key in range(len(node)) if isinstance(node, list) else node:
        yield node, key
        if isinstance(node[key], list | dict):
            yield from _places(node[key])


def mutate(document, rng):
    """A copy of a JSON document with one value removed, changed, or copied from elsewhere."""
    changed = copy.deepcopy(document)
    places = list(_places(changed))
    (node, key), (other, other_key), kind = rng.choice(places), rng.choice(places), rng.randrange(6)
    if kind == 0:
        del node[key]
    elif kind == 1:
        node[key] = copy.deepcopy(other[other_key])
    elif kind == 2 and type(node[key]) is int:
        node[key] += rng.choice([-16, -1, 1, 16])
    else:
        node[key] = rng.choice(_ODD_VALUES)
    return changed
