"""Counter-based random numbers. Golden tests pin every value: changing one breaks users' runs."""

import hashlib

import numpy as np

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_SHIFTS = np.uint64(30), np.uint64(27), np.uint64(31)


def stream_key(*parts: int | str) -> np.uint64:
    """A key that differs for every tuple, so that seed 1, epoch 0 is not seed 0, epoch 1."""
    digest = hashlib.blake2b("/".join(map(str, parts)).encode(), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


def hashed(key: np.uint64 | np.ndarray, counters: np.ndarray) -> np.ndarray:
    """Element `counter` of the SplitMix64 sequence that starts at `key`."""
    bits: np.ndarray = counters.astype(np.uint64, copy=False) * _GOLDEN + key
    bits ^= bits >> _SHIFTS[0]
    bits *= _MULTIPLIERS[0]
    bits ^= bits >> _SHIFTS[1]
    bits *= _MULTIPLIERS[1]
    bits ^= bits >> _SHIFTS[2]
    return bits


def unit_interval(bits: np.ndarray) -> np.ndarray:
    """Floats in [0, 1)."""
    return (bits >> np.uint64(11)) * 2.0**-53


class Draws:
    """One operation's random numbers for the rows of a chunk.

    A draw is asked for by number rather than in sequence, so that what one sample needs never
    shifts what another gets.
    """

    def __init__(self, stream: tuple[int | str, ...], positions: np.ndarray) -> None:
        self._stream = stream
        self._positions = positions
        self._keys: np.ndarray | None = None

    @property
    def keys(self) -> np.ndarray:
        """One uint64 per row, from which all its draws follow."""
        if self._keys is None:
            self._keys = hashed(stream_key(*self._stream), self._positions)
        return self._keys

    def of_rows(self, rows: np.ndarray) -> "Draws":
        return Draws(self._stream, self._positions[rows])

    def nested(self, branch: int | str) -> str:
        """A seed for the operations that this one holds, which gives them streams of their own."""
        return "/".join(map(str, (*self._stream, branch)))

    def uniforms(self, first: int, count: int) -> np.ndarray:
        """Draws `first` to `first + count - 1`, as `(count, rows)` floats in [0, 1)."""
        numbers = np.arange(first + 1, first + count + 1, dtype=np.uint64)
        return unit_interval(hashed(self.keys, numbers[:, None]))

    def uniform(self, draw: int) -> np.ndarray:
        values: np.ndarray = self.uniforms(draw, 1)[0]
        return values
