"""One kernel of a loaded library: compiling it, and running a launch of it."""

import ctypes
import math
from functools import cached_property

from . import toolchain
from .errors import Fault
from .layout import WINDOWS, Layout
from .memory import HAS_ASAN
from .translation import to_c

_MOST_THREADS = 1024
_LARGEST_BLOCK = (1024, 1024, 64)
_LARGEST_GRID = (2**31 - 1, 65535, 65535)
# Integers wrap and nothing is fused, as in PTX. A kernel need not use all that it is given.
_FLAGS = ["-O1", "-fwrapv", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing"]
_FLAGS += ["-Wno-unused", "-Wno-unused-parameter"]
# The stack and the globals are the stand-in's own, and hold nothing that a kernel can address.
_ASAN_FLAGS = ["-fsanitize=address", "--param=asan-stack=0", "--param=asan-globals=0"]

_Dim3 = ctypes.c_uint32 * 3
_Space = ctypes.c_uint64 * 2


class _Launch(ctypes.Structure):
    _fields_ = [("grid", _Dim3), ("block", _Dim3), ("spaces", _Space * (1 + len(WINDOWS)))]


class _Report(ctypes.Structure):
    _fields_ = [
        ("problem", ctypes.c_char_p),
        ("address", ctypes.c_uint64),
        ("block", _Dim3),
        ("thread", _Dim3),
        ("line", ctypes.c_uint32),
    ]


class Kernel:
    def __init__(self, entry, memory):
        self.name = entry.name
        self._memory = memory
        self._most_threads = entry.most_threads
        self._layout = Layout(entry.variables)
        self._source = to_c(entry, self._layout)
        self.parameter_sizes = [variable.size for variable, _ in self._layout.places["param"]]

    def accepts(self, grid, block):
        limits = zip((*grid, *block), (*_LARGEST_GRID, *_LARGEST_BLOCK), strict=True)
        return all(0 < n <= most for n, most in limits) and math.prod(block) <= self._most_threads

    def run(self, grid, block, parameters):
        windows, layout = self._windows, self._layout
        for (_, offset), value in zip(layout.places["param"], parameters, strict=True):
            ctypes.memmove(windows["param"] + offset, value, len(value))
        spaces = [(windows[name], layout.sizes[name]) for name in WINDOWS]
        launch, report = _Launch(grid, block, (self._memory.extent, *spaces)), _Report()
        if self._library.run(ctypes.byref(launch), ctypes.byref(report)):
            place = f" ({self._describe(report.address)})" if report.address else ""
            raise Fault(
                f"{report.problem.decode()}{place}, in {self.name} at line {report.line} of the "
                f"PTX, by thread {tuple(report.thread)} of block {tuple(report.block)}"
            )

    @cached_property
    def _library(self):
        return toolchain.load(self.name, self._source, _FLAGS + (_ASAN_FLAGS if HAS_ASAN else []))

    @cached_property
    def _windows(self):
        """The address of each window, in which only the variables may be touched."""
        windows = {}
        for name, size in self._layout.sizes.items():
            copies = _MOST_THREADS if name == "local" else 1
            block = self._memory.reserve(copies * size)
            windows[name] = block.address
            for start in range(block.address, block.address + block.size, size):
                for variable, offset in self._layout.places[name]:
                    self._memory.unguard(start + offset, variable.size)
                    ctypes.memmove(start + offset, variable.contents, variable.size)
        return windows

    def _describe(self, address):
        for name, start in self._windows.items():
            size, places = self._layout.sizes[name], self._layout.places[name]
            if places and 0 <= address - start < size * (_MOST_THREADS if name == "local" else 1):
                at = (address - start) % size
                variable, offset = min(places, key=lambda p: max(p[1] - at, at - p[1] - p[0].size))
                return f"byte {at - offset} of the {variable.size} of {name} {variable.name}"
        return self._memory.describe(address)
