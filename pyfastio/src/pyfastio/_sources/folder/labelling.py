"""A folder's files with their classes, and a warning where those are not what they seem."""

from collections.abc import Collection, Iterable

from ..._base.doubts import warn
from ..._base.errors import DataError
from ..._system.listing import Listing, NoFilesError, checked_classes, with_classes
from ..roots import Root
from .advice import better_call, other_format, table_advice
from .parts import classes_under_letters, false_classes, inner_folder
from .validation import labelled_by_table


def labelled_files(
    folder: Root, extensions: Collection[str], what: str, classes: Iterable[str] | None
) -> Listing:
    """`classes` are the user's. `what` is a word for the files, such as "images"."""
    root = folder.title
    stated = None if classes is None else checked_classes(classes)
    try:
        listing = folder.listing(extensions, what)
    except NoFilesError as error:
        raise DataError(other_format(root) or str(error)) from None
    if stated != ["images"] and (labelled := labelled_by_table(root, listing)):
        return labelled if stated is None else with_classes(root, what, labelled, stated)
    if stated is not None:
        return with_classes(root, what, listing, stated)
    if lettered := classes_under_letters(listing):
        return with_classes(root, what, listing, lettered)
    cure = None
    if inner := inner_folder(listing):
        cure = better_call(root, inner, listing)
    elif listing.classes and len(set(listing.labels)) == 1:
        cure = table_advice(root, listing.classes[listing.labels[0]], listing)
    if cure:
        opener = "fio.AudioFolder" if ".wav" in extensions else "fio.ImageFolder"
        warn(false_classes(root, listing, cure, opener))
    return listing
