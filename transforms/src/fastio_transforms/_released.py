"""The modules that pickles from release f51f40a name. Each held only public operations."""

from pyfastio._ops import keep_old_modules

# These are packages now, and must be imported as such first.
from . import _colour, _policies  # noqa: F401

_MODULES = """
    affine anchors blur box_crops choices colour crops erasing features flips map mixing numbers
    padding policies resize sequences slices spectra torchvision twists views waveforms
"""

keep_old_modules("fastio_transforms", {f"._{name}": "" for name in _MODULES.split()})
