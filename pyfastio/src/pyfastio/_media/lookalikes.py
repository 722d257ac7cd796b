"""Signs that a value which nobody declared is a mask, boxes or keypoints of its picture."""

import re


def _words(choices: str) -> re.Pattern[str]:
    return re.compile(f"(?<![a-z])({choices})(?![a-z])")


NAME_OF_EACH_BOX = _words(
    "labels|class(es)?|cls|category|categories|masks|areas?|iscrowd|scores|difficult|truncated"
)
