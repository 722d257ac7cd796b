"""Where a kernel's variables lie: each state space is a window, with gaps for ASan to guard."""

from collections import defaultdict

# Every thread has a local window, so its gaps are small.
_GAPS = {"param": 64, "const": 4096, "shared": 4096, "local": 256}
WINDOWS = tuple(_GAPS)


class Layout:
    def __init__(self, variables):
        self.sizes = dict(_GAPS)
        self.places = defaultdict(list)  # For each window, its variables and their offsets.
        self.addresses = {}  # For each variable, its address in its own space, as C.
        for variable in variables:
            self._place(variable)

    def _place(self, variable):
        window = "const" if variable.space == "global" else variable.space
        # ASan can start a guarded range only at a multiple of 8.
        offset = self.sizes[window] + max(variable.alignment, 8)
        gap = _GAPS[window]
        self.sizes[window] = (offset + variable.size + 2 * gap - 1) // gap * gap
        self.places[window].append((variable, offset))
        base = "const_space.base + " if variable.space == "global" else ""
        self.addresses[variable.name] = f"({base}{offset})"
