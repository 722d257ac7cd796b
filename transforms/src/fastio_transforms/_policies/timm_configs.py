"""Reading timm's strings for policies, such as "rand-m9-mstd0.5-inc1"."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyfastio import UsageError

from .._shared.settings import MOST_REPEATS
from .timm_changes import FULL_LEVEL, Noise, picks_of

_WARPS = "Rotate", "ShearX", "ShearY", "TranslateX", "TranslateY"
_GRADED = "Posterize", "Solarize", "Color", "Contrast", "Brightness", "Sharpness"
_INCREASING = tuple(f"{name}Increasing" for name in _GRADED)
_PLAIN = "AutoContrast", "Equalize"
_THREE = "SolarizeIncreasing", "Desaturate", "GaussianBlur"
_SHEARS = {"Rotate": 3, "ShearX": 2, "ShearY": 2}
# The sets that the part "t" names. A dict gives each change a weight.
_SETS: dict[str, Sequence[str] | dict[str, float]] = {
    "3a": _THREE,
    "3aw": {**dict.fromkeys((*_INCREASING, *_PLAIN, "Invert"), 1), **_SHEARS}
    | dict.fromkeys(_THREE, 6),
    "weights": dict.fromkeys((*_INCREASING, *_PLAIN, "Invert", "SolarizeAdd"), 0.05)
    | dict.fromkeys(("ColorIncreasing", "SharpnessIncreasing", "AutoContrast"), 0.25)
    | {**_SHEARS, "TranslateX": 1, "TranslateY": 1},
}


class _Part(NamedTuple):
    """What may follow a key."""

    pattern: str
    wanted: str
    read: Callable[[str], Any]
    fits: Callable[[Any], bool] = lambda value: True


_DECIMAL = r"\d{1,9}(\.\d*)?"
_WHOLE = _Part(r"\d{1,9}", "a whole number", int)
_COUNT = _WHOLE._replace(
    wanted=f"a whole number up to {MOST_REPEATS}", fits=lambda value: value <= MOST_REPEATS
)
_DEVIATION = _Part(f"{_DECIMAL}|inf", "a number or 'inf'", float)
# timm takes any digits for true, even "0".
_SWITCH = _Part(r"\d+", "1", bool)
_RAND_PARTS = {
    "m": _WHOLE,
    "n": _COUNT,
    "p": _Part(_DECIMAL, "a number from 0 to 1", float, lambda value: value <= 1),
    "mstd": _DEVIATION,
    "mmax": _WHOLE,
    "inc": _SWITCH,
    "t": _Part("|".join(_SETS), "'3a', '3aw' or 'weights'", str),
}
_AUGMIX_PARTS = {
    "m": _WHOLE,
    "w": _WHOLE._replace(
        wanted=f"a whole number from 1 to {MOST_REPEATS}",
        fits=lambda value: 1 <= value <= MOST_REPEATS,
    ),
    "d": _COUNT,
    "a": _Part(_DECIMAL, "a positive number", float, bool),
    "b": _SWITCH,
    "mstd": _DEVIATION,
}


def _read(config: Any, names: Sequence[str], parts: Mapping[str, _Part]) -> dict[str, Any]:
    """The value of each part by its key, and the policy's name as "name"."""
    if not isinstance(config, str):
        raise UsageError(f"config must be a string of timm's, such as {names[0]!r}, not {config!r}")
    name, *given = config.split("-")
    if name not in names:
        raise UsageError(
            f"config={config!r} starts with {name!r}, but must start with "
            f"{' or '.join(map(repr, names))}"
        )
    values = {"name": name}
    for text in given:
        key = max((key for key in parts if text.startswith(key)), key=len, default=None)
        problem = f"config={config!r} has the part {text!r}"
        if key is None:
            raise UsageError(f"{problem}, but its parts start with {', '.join(parts)}")
        if key in values:
            raise UsageError(f"{problem}, which sets {key!r} a second time; keep one")
        part, value = parts[key], text.removeprefix(key)
        if not (re.fullmatch(part.pattern, value) and part.fits(part.read(value))):
            raise UsageError(f"{problem}, but {key!r} must be followed by {part.wanted}")
        values[key] = part.read(value)
    return values


class RandConfig(NamedTuple):
    picks: np.ndarray
    weights: np.ndarray | None
    rounds: int
    chance: float
    level: int
    noise: Noise


def rand_config(config: str) -> RandConfig:
    parts = _read(config, ["rand"], _RAND_PARTS)
    graded = _INCREASING if "inc" in parts else _GRADED
    names = (
        _SETS[parts["t"]] if "t" in parts else (*_WARPS, *_PLAIN, "Invert", "SolarizeAdd", *graded)
    )
    weights = np.array([*names.values()]) if isinstance(names, dict) else None
    rounds, deviation = parts.get("n", 2), parts.get("mstd", 0)
    if weights is not None and rounds > len(names):
        raise UsageError(
            f"config={config!r} has the part 'n{rounds}', but its set has {len(names)} changes, "
            "and makes none twice"
        )
    noise = Noise(math.inf if deviation > 100 else deviation, parts.get("mmax") or FULL_LEVEL)
    chance, level = parts.get("p", 0.5), parts.get("m", FULL_LEVEL)
    return RandConfig(picks_of(names), weights, rounds, chance, level, noise)


def auto_config(config: str, names: Sequence[str]) -> tuple[str, Noise]:
    """Which of the policies in `names` it is, and its noise."""
    parts = _read(config, names, {"mstd": _DEVIATION})
    return parts["name"], Noise(parts.get("mstd", 0))


class MixConfig(NamedTuple):
    picks: np.ndarray
    level: int
    width: int
    depth: int  # Below 1, each chain draws its own.
    alpha: float
    stepwise: bool = False  # Whether the chains are blended in one by one.
    noise: Noise = Noise()


def augmix_config(config: str) -> MixConfig:
    parts = _read(config, ["augmix"], _AUGMIX_PARTS)
    shape = parts.get("m", 3), parts.get("w", 3), parts.get("d", -1), parts.get("a", 1.0)
    picks = picks_of((*_WARPS, *_PLAIN, *_INCREASING))
    return MixConfig(picks, *shape, "b" in parts, Noise(parts.get("mstd", math.inf)))
