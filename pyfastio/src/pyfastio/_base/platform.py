"""What differs by operating system before libfastio is loaded. `_system/platform` has the rest."""

import sys

LIBRARY_NAME = {"win32": "fastio.dll", "darwin": "libfastio.dylib"}.get(
    sys.platform, "libfastio.so"
)
