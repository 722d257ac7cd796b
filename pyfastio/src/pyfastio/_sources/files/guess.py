"""Whether `fio.open` should take a path or a URL for a glob of images or sounds."""

import os

from ..._base.urls import is_url, title_of
from ..._media.audio.codec import SOUND_EXTENSIONS
from ..._media.image.signatures import IMAGE_EXTENSIONS
from ..._media.kinds import extension_of
from ..._system.platform import unlimited
from ..finding import expanded
from ..folder.guess import commonest_extension
from .patterns import existing_folder, is_pattern

_MEDIA = IMAGE_EXTENSIONS | SOUND_EXTENSIONS


def means_media(path: str) -> bool:
    """A local pattern that leaves the extension open goes by what lies in its folder."""
    if not is_pattern(shown := title_of(path)) or os.path.lexists(unlimited(path)):
        return False
    name = os.path.basename(next(expanded(shown)))
    if not is_pattern(extension := extension_of(name)):
        return extension in _MEDIA
    return not is_url(path) and commonest_extension(existing_folder(path), _MEDIA) is not None
