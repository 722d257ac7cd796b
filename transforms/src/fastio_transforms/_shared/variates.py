"""Draws from other distributions than the uniform, for each row."""

import itertools

import numpy as np

from pyfastio._ops import Draws


def normal(uniforms: np.ndarray) -> np.ndarray:
    """Standard normal values, each from two uniforms along the first axis."""
    return np.asarray(np.sqrt(-2 * np.log1p(-uniforms[0])) * np.cos(2 * np.pi * uniforms[1]))


def _log_gammas(shape: float, count: int, draws: Draws, first: int) -> np.ndarray:
    """By Marsaglia and Tsang's method. They are logarithms, as a small shape gives tiny values."""
    d = shape + 2 / 3
    logs = np.array(np.nan)
    for start in itertools.count(first, 4 * count):
        uniforms = draws.uniforms(start, 4 * count).reshape(4, count, -1)
        value, (test, boost) = normal(uniforms), np.log1p(-uniforms[2:])
        cube = np.maximum((1 + value / np.sqrt(9 * d)) ** 3, np.finfo(float).tiny)
        accepted = test < value**2 / 2 + d * (1 - cube + np.log(cube))
        logs = np.where(np.isnan(logs) & accepted, np.log(d * cube) + boost / shape, logs)
        if not np.isnan(logs).any():
            break
    return logs


def dirichlet(alpha: float, count: int, draws: Draws, first: int) -> np.ndarray:
    """`(count, rows)` weights that sum to 1 in each row. It may use any draws from `first` on."""
    logs = _log_gammas(alpha, count, draws, first)
    weights = np.exp(logs - logs.max(axis=0))
    # `sum` would add in another order for a chunk of one row.
    return np.asarray(weights / weights.cumsum(axis=0)[-1])
