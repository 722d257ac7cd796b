"""The answers on macOS and Windows to what only Linux offers. linux.py describes the functions."""

import numpy as np

NAMES_IGNORE_CASE = True


def cpu_quota() -> float | None:
    return None


def memory_limit() -> int | None:
    return None


def available_memory() -> int | None:
    return None  # These systems refuse memory that they lack, so nobody needs to ask first.


def launchers_cpus(mark: str) -> int | None:
    return None


def gpu_node(device_index: int) -> int | None:
    return None


def use_huge_pages(memory: np.ndarray) -> None:
    pass  # On Windows they take a privilege that users lack.


def mapped_files() -> list[tuple[int, int, str]]:
    return []
