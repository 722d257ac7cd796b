"""Whether a failure is its sample's fault, so that going on without the sample makes sense."""

import errno
from collections.abc import Iterator

from .._base.errors import DataError, RowError, UserCodeError
from .._native import NativeError, lib
from .platform import OUTAGE_CODES, error_code
from .signals import from_signal_handler

# As the C runtime reports them on every system.
_EXHAUSTED = errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOSPC


def _is_outage(error: BaseException) -> bool:
    if isinstance(error, NativeError):
        return error.status == lib.FASTIO_ERROR_MEMORY or error.system_code in OUTAGE_CODES
    if isinstance(error, MemoryError | ImportError | SystemExit | ConnectionError | TimeoutError):
        return True
    return isinstance(error, OSError) and (
        error.errno in _EXHAUSTED or error_code(error) in OUTAGE_CODES
    )


def _began_outside(cause: BaseException, error: BaseException) -> bool:
    """Whether a caller further up is handling `cause`, which makes it that caller's own affair."""
    if cause.__traceback__ is None or error.__traceback__ is None:
        return False
    caller = error.__traceback__.tb_frame.f_back
    while caller is not None and caller is not cause.__traceback__.tb_frame:
        caller = caller.f_back
    return caller is not None


def _causes(error: BaseException) -> Iterator[BaseException]:
    # `raise ... from None` hides its context from tracebacks only, so no source has to pass it on.
    seen = {id(error)}
    cause = error.__cause__ or error.__context__
    while cause is not None and id(cause) not in seen and not _began_outside(cause, error):
        yield cause
        seen.add(id(cause))
        cause = cause.__cause__ or cause.__context__


def interruption_behind(error: BaseException) -> BaseException | None:
    """What a signal's handler raised, if that is this error or led to it.

    A DataError is a verdict on the sample, whatever it was raised for.
    """
    for link in (error, *_causes(error)):
        if isinstance(link, DataError):
            break
        if from_signal_handler(link):
            return link
    return None


def pass_on_interruption(error: BaseException) -> None:
    """For code that would wrap or swallow `error`: the program awaits its handler's own type."""
    if (interruption := interruption_behind(error)) is not None:
        try:
            raise interruption
        finally:
            del error, interruption  # or the traceback would keep the loader alive in a cycle


def lacked_memory(error: RowError) -> bool:
    return any(isinstance(cause, MemoryError) for cause in _causes(error))


def is_samples_fault(error: RowError) -> bool:
    """False if the machine or the user's transform failed, as it would for a good sample too."""
    if interruption_behind(error) is not None:
        return False
    if isinstance(error, UserCodeError):
        return isinstance(error.__cause__, DataError) and not _is_outage(error.__cause__)
    return not any(map(_is_outage, _causes(error)))
