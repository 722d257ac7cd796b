"""What storage needs of the operating system."""

import sys

if sys.platform == "win32":
    from . import win as _system
else:
    from . import unix as _system

OUTAGE_CODES = _system.OUTAGE_CODES
blocks_read = _system.blocks_read
cache_folder = _system.cache_folder
mapped_files = _system.mapped_files
open_file_limit = _system.open_file_limit
private_folder = _system.private_folder
rename_new = _system.rename_new
sync_file = _system.sync_file
try_lock = _system.try_lock
unlock = _system.unlock
use_huge_pages = _system.use_huge_pages
