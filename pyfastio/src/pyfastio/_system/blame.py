"""Whether a failure is its sample's fault, so that going on without the sample makes sense."""

import errno

from .._base.errors import DataError, RowError, UserCodeError
from .._native import NativeError, lib
from .platform import OUTAGE_CODES

# As the C runtime reports them on every system.
_EXHAUSTED = errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOSPC


def _is_outage(error: BaseException) -> bool:
    if isinstance(error, NativeError):
        return error.status == lib.FASTIO_ERROR_MEMORY or error.system_code in OUTAGE_CODES
    if isinstance(error, MemoryError | ImportError | SystemExit | ConnectionError | TimeoutError):
        return True
    return isinstance(error, OSError) and (
        error.errno in _EXHAUSTED or getattr(error, "winerror", error.errno) in OUTAGE_CODES
    )


def _began_outside(cause: BaseException, error: RowError) -> bool:
    """Whether a caller further up is handling `cause`, which makes it that caller's own affair."""
    if cause.__traceback__ is None or error.__traceback__ is None:
        return False
    caller = error.__traceback__.tb_frame.f_back
    while caller is not None and caller is not cause.__traceback__.tb_frame:
        caller = caller.f_back
    return caller is not None


def is_samples_fault(error: RowError) -> bool:
    """False if the machine or the user's transform failed, as it would for a good sample too."""
    if isinstance(error, UserCodeError):
        return isinstance(error.__cause__, DataError)
    # `raise ... from None` hides its context from tracebacks only, so no source has to pass it on.
    seen = {id(error)}
    cause = error.__cause__ or error.__context__
    while cause is not None and id(cause) not in seen and not _began_outside(cause, error):
        if _is_outage(cause):
            return False
        seen.add(id(cause))
        cause = cause.__cause__ or cause.__context__
    return True
