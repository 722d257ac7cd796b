"""What can go wrong with a request, whether it may pass, and how it is told to the user."""

import email.utils
import re
import time
from collections.abc import Mapping
from zipfile import BadZipFile

from ..._base.errors import DataError, FastioError, describe_exception
from ..._base.urls import title_of

_LASTING = (
    *(FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError, BadZipFile),
    *(ValueError, TypeError, LookupError, ImportError, MemoryError, NotImplementedError),
    FastioError,
)


class UnavailableError(DataError):
    """The server does not answer, or keeps failing. That says nothing of the object."""


class RefusedError(DataError):
    """The server will not give the object, however often it is asked."""


class MissingError(RefusedError):
    """There is no such object, or no right to know."""

    refused = False


class ForbiddenError(MissingError):
    """There is no right to read it. A bucket that may not be listed says so of a missing one."""

    refused = True


class NoRangesError(RefusedError):
    """The server answers a request for a range with a whole page."""


class ChangedError(DataError):
    """The object is not the one that was opened."""

    @classmethod
    def of(cls, url: str) -> "ChangedError":
        return cls(f"{title_of(url)} has changed since it was opened")


class BadReplyError(Exception):
    """The reply is not what was asked for. It may have been damaged on its way."""


class StatusError(Exception):
    """The server has answered with an HTTP status other than success."""

    def __init__(self, status: int, headers: Mapping[str, str], detail: str = "") -> None:
        super().__init__(f"HTTP status {status}" + (f" ({detail})" if detail else ""))
        self.status = status
        self.headers = {name.lower(): value for name, value in headers.items()}

    @property
    def retry_after(self) -> float | None:
        """The seconds for which the server asks to be left alone."""
        text = self.headers.get("retry-after", "").strip()
        if text.isdecimal():
            return float(text)
        if not (until := email.utils.parsedate_tz(text)):
            return None
        now = email.utils.parsedate_tz(self.headers.get("date", ""))  # Its clock may not be ours.
        return email.utils.mktime_tz(until) - (email.utils.mktime_tz(now) if now else time.time())


def is_busy(status: int) -> bool:
    """Whether this HTTP status may pass if the request is made again."""
    return status in (408, 429) or status >= 500


def may_pass(error: Exception) -> bool:
    if isinstance(error, StatusError):
        return is_busy(error.status)
    return not isinstance(error, _LASTING) and "Credential" not in type(error).__name__


def explained(url: str, error: Exception, attempts: int, more: str = "") -> FastioError:
    """The error for the user. It names the object, and shows no secret."""
    title, status = title_of(url), error.status if isinstance(error, StatusError) else None
    kind: type[FastioError] = RefusedError if status and not is_busy(status) else UnavailableError
    if status in (404, 410) or isinstance(error, FileNotFoundError | NotADirectoryError):
        return MissingError(f"cannot read {title}: there is no such object")
    if isinstance(error, IsADirectoryError):
        return MissingError(f"cannot read {title}: there is no such object, as it is a folder")
    if status in (401, 403) or isinstance(error, PermissionError):
        kind = ForbiddenError
    if isinstance(error, FastioError):
        kind, cause = type(error), str(error)
    elif isinstance(error, TimeoutError):
        cause = "the server did not answer in time"
    elif isinstance(error, StatusError | BadReplyError):
        cause = str(error)
    else:
        cause = describe_exception(error).replace(url, title)
    cause = re.sub(r"\w+://\S+", lambda found: title_of(found[0]), cause)
    tries = f" in {attempts} attempts" if attempts > 1 else ""
    return kind(f"cannot read {title}{tries}: {cause}{more}")
