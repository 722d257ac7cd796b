"""The CPU and memory that Linux and its control groups leave to this process."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

PROC = Path("/proc")


def cpu_quota() -> float | None:
    """The tightest limit on CPU time, in CPUs, or None if there is none."""
    quotas = []
    for group in _groups("cpu"):
        quota = _numbers(group / "cpu.max")
        quota = quota or _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us")
        if len(quota) == 2 and min(quota) > 0:
            quotas.append(quota[0] / quota[1])
    return min(quotas, default=None)


def available_memory() -> int | None:
    """The bytes that can be taken before the kernel kills a process, or None if unknown."""
    machine = _table(PROC / "meminfo")
    rooms = [room for group in _groups("memory") if (room := _memory_room(group)) is not None]
    if "MemAvailable" in machine:
        rooms.append((machine["MemAvailable"] + machine.get("SwapFree", 0)) * 1024)
    return min(rooms, default=None)


def memory_limit() -> int | None:
    """The tightest limit on memory, in bytes, or None if there is none."""
    names = ("memory.max", "memory.limit_in_bytes")
    paths = (group / name for group in _groups("memory") for name in names)
    return min((limit for path in paths for limit in _numbers(path)), default=None)


def _memory_room(group: Path) -> int | None:
    if limit := _numbers(group / "memory.max", group / "memory.current"):
        caches = ["active_file", "inactive_file", "slab_reclaimable"]
    else:
        limit = _numbers(group / "memory.limit_in_bytes", group / "memory.usage_in_bytes")
        caches = ["total_active_file", "total_inactive_file"]
    if len(limit) != 2:
        return None
    # Reading a dataset fills the group with cache, which the kernel gives back on demand.
    usage = _table(group / "memory.stat")
    return max(0, limit[0] - limit[1] + sum(usage.get(name, 0) for name in caches))


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and its visible ancestors, in version 1 or 2."""
    paths = {}
    for line in _read(PROC / "self" / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            paths["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in _read(PROC / "self" / "mountinfo").splitlines():
        mount, _, system = line.partition(" - ")
        kind, options = system.split(" ")[0], system.split(" ")[-1].split(",")
        if kind not in paths or (kind == "cgroup" and controller not in options):
            continue
        # A container may have only its own part of the hierarchy mounted.
        root, mount_point = map(_unescape, mount.split(" ")[3:5])
        if paths[kind].is_relative_to(root):
            inside = paths[kind].relative_to(root)
            yield from (Path(mount_point, folder) for folder in (inside, *inside.parents))


def _unescape(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), field)


def _numbers(*paths: Path) -> list[int]:
    """The numbers in these files, or none if one of them is not a number, such as "max"."""
    try:
        return [int(word) for path in paths for word in _read(path).split()]
    except ValueError:
        return []


def _table(path: Path) -> dict[str, int]:
    rows = re.findall(r"^(\w+):? +(\d+)", _read(path), flags=re.MULTILINE)
    return {name: int(value) for name, value in rows}


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
