"""What differs by operating system, each name from the file that serves this one."""

import sys

if sys.platform == "win32":
    from . import not_linux as _linux_or_not
    from . import win as _family
    from . import win as _system
elif sys.platform == "darwin":
    from . import macos as _system
    from . import not_linux as _linux_or_not
    from . import unix as _family
else:
    from . import linux as _linux_or_not
    from . import linux as _system
    from . import unix as _family

ALARM_SIGNAL = _family.ALARM_SIGNAL
BINARY_FLAG = _family.BINARY_FLAG
OUTAGE_CODES = _family.OUTAGE_CODES
blocks_read = _family.blocks_read
call_in_forked_children = _family.call_in_forked_children
error_code = _family.error_code
is_link = _family.is_link
is_ordinary_name = _family.is_ordinary_name
open_file_limit = _family.open_file_limit
private_folder = _family.private_folder
rename_new = _family.rename_new
shared_memory_creator = _family.shared_memory_creator
try_lock = _family.try_lock
unlimited = _family.unlimited
unlock = _family.unlock

cache_folder = _system.cache_folder
sync_file = _system.sync_file
usable_cpus = _system.usable_cpus

NAMES_IGNORE_CASE = _linux_or_not.NAMES_IGNORE_CASE
available_memory = _linux_or_not.available_memory
cpu_quota = _linux_or_not.cpu_quota
gpu_node = _linux_or_not.gpu_node
launchers_cpus = _linux_or_not.launchers_cpus
mapped_files = _linux_or_not.mapped_files
memory_limit = _linux_or_not.memory_limit
use_huge_pages = _linux_or_not.use_huge_pages
