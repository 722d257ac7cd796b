"""Small datasets whose every image says which it is, and the calls that warnings suggest."""

import ast
import pathlib
import re
import warnings

import numpy as np

import pyfastio as fio
from photos import encode


def numbered(names):
    """Files for `names`. Each image is one pixel that holds its place among them."""
    images = (encode(np.full((1, 1, 3), place, np.uint8), "PNG") for place in range(len(names)))
    return dict(zip(names, images, strict=True))


def number(image):
    return int(image[0, 0, 0])


def labelled(source):
    """Each image's number, with the name of its class."""
    return [(number(sample["image"]), source.classes[sample["label"]]) for sample in source]


def warning_of(given, opener=fio.open):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        opener(given)
    (message,) = (str(each.message) for each in caught if each.category is UserWarning)
    return message


def follow(message, **names):
    """Make the first call that a message suggests."""
    text = message[re.search(r"call (?=fio\.)", message).end() :]
    for bracket in re.finditer(r"\)", text):
        try:
            ast.parse(call := text[: bracket.end()].replace("(..., ", "(tar, "))
        except SyntaxError:
            continue
        return eval(call, {"fio": fio, "pathlib": pathlib, **names})
    raise AssertionError(message)
