"""Counter-based random numbers. Golden tests pin every value: changing one breaks users' runs."""

import hashlib
from functools import lru_cache

import numpy as np

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_SHIFTS = np.uint64(30), np.uint64(27), np.uint64(31)


@lru_cache(maxsize=64, typed=True)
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
