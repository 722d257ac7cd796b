"""Choosing a few samples to look at."""


def spread_over(length: int) -> list[int]:
    """Where to look for one valid sample: at the start, then past any run of bad ones."""
    return sorted({*range(min(length, 8)), *(length * eighth // 8 for eighth in range(8))})
