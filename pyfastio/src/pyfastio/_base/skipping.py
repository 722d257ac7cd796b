"""What `on_error="skip"` says of the files that it leaves out."""

from collections.abc import Sequence

from .doubts import warn

_MOST_LISTED = 20


def warn_of_skipped(
    title: str, present: int, absent: Sequence[str], damage: Sequence[str]
) -> list[str]:
    """Of the files that are `present`, some have `damage`, as the errors would have worded it.

    Returns every file's cause, of which the warning has only the first few.
    """
    causes = [f"{path} is missing" for path in absent]
    causes += [cause.removeprefix("cannot open ") for cause in damage]
    if causes:
        listed = "; ".join(causes[:_MOST_LISTED])
        more = f"; and {len(causes) - _MOST_LISTED:,} more" if causes[_MOST_LISTED:] else ""
        counts = f"{len(causes):,} of {present + len(absent):,} files"
        warn(f"{title}: skipped {counts}: {listed}{more}")
    return causes
