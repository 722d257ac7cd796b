"""Where the tests are running."""

import os
import sys

# Files are many times slower there, so the longest loops take fewer turns.
UNDER_WINE = sys.platform == "win32" and "WINEPREFIX" in os.environ
SPARSENESS = 4 if UNDER_WINE else 1
