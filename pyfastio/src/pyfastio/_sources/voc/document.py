"""Parsing Pascal VOC's XML files. No document type is allowed, so there are no entities."""

import array
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from xml.parsers import expat

import numpy as np

from ..._base import limits
from ..._storage.sidecar import Learnt
from ..._system.listing import composed
from ..._system.text_file import LineError

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_LARGEST = 1 << 31
_TRUTHS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


@dataclass(slots=True)
class _Element:
    tag: str
    line: int
    pieces: list[str] = field(default_factory=list)
    children: list["_Element"] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()

    def all(self, tag: str) -> list["_Element"]:
        """Only among its children, as a person's `<part>` has a name and a box too."""
        return [child for child in self.children if child.tag == tag]

    def find(self, tag: str) -> "_Element | None":
        return next(iter(self.all(tag)), None)

    def need(self, tag: str) -> "_Element":
        if (child := self.find(tag)) is None:
            raise LineError(self.line, f"<{self.tag}> has no <{tag}>")
        return child

    def number(self) -> float:
        try:
            if math.fabs(value := float(self.text)) < _LARGEST:
                return value
        except ValueError:
            pass
        raise LineError(self.line, f"<{self.tag}> must be a number, not {self.text!r:.60}")


def _tree(data: bytes) -> _Element:
    parser, path, most = expat.ParserCreate(), [_Element("", 0)], limits.limit("nesting")

    def start(tag: str, attributes: object) -> None:
        if len(path) > most:
            limits.check("nesting", len(path), "the XML")
        path[-1].children.append(element := _Element(tag.lower(), parser.CurrentLineNumber))
        path.append(element)

    def refuse(*declaration: object) -> None:
        raise ValueError("it has a DOCTYPE, which is not read, as its entities could expand")

    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = refuse
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: path.pop()
    parser.CharacterDataHandler = lambda text: path[-1].pieces.append(text)
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        cause = "it is not valid XML, in UTF-8 or the encoding that it states"
        raise LineError(error.lineno, f"{cause}: {expat.ErrorString(error.code)}") from None
    except (ValueError, LookupError) as error:  # Also from an encoding that expat lacks.
        cure = "; save it as UTF-8" if "encoding" in str(error) else ""
        raise LineError(parser.CurrentLineNumber, f"{error}{cure}") from None
    finally:
        parser.StartElementHandler = None  # The circle would keep the tree until a collection.
    return path[0].children[0]


class _Object(NamedTuple):
    name: str
    box: list[float]
    difficult: bool


def _object(element: _Element) -> _Object:
    if not (name := element.need("name").text):
        raise LineError(element.line, "the object's <name> is empty")
    box = element.need("bndbox")
    if len(boxes := element.all("bndbox")) > 1:
        raise LineError(boxes[1].line, "an object must have only one <bndbox>")
    left, top, right, bottom = (box.need(corner).number() for corner in _CORNERS)
    if right < left or bottom < top:
        raise LineError(box.line, "<xmax> and <ymax> must not be less than <xmin> and <ymin>")
    flag = element.find("difficult")
    if (difficult := _TRUTHS.get(flag.text.lower() if flag else "")) is None:
        raise LineError((flag or element).line, "<difficult> must be 0 or 1")
    # The corners are the first and last pixels, from 1. Tools that write 0 mean the edge too.
    left, top = (edge - 1 if edge >= 1 else min(edge, 0) for edge in (left, top))
    return _Object(composed(name), [left, top, right, bottom], difficult)


def _size(top: _Element) -> list[int]:
    """The height and width, or zeros if the file does not give both."""
    size = top.find("size")
    sides = [size.find(tag) if size else None for tag in ("height", "width")]
    numbers = [round(side.number()) if side and side.text else 0 for side in sides]
    return numbers if min(numbers) > 0 else [0, 0]


class XmlParser:
    """Classes are numbered in the order in which their names are met."""

    name, version = "voc", 1

    def __init__(self) -> None:
        self.options: dict[str, Any] = {}
        self._names: dict[str, int] = {}
        self._sizes: dict[int, list[int]] = {}
        self._numbers, self._difficult = array.array("q"), array.array("q")
        self._boxes = array.array("d")

    def add(self, place: int, data: bytes) -> int:
        if (top := _tree(data)).tag != "annotation":
            raise LineError(top.line, f"it starts with <{top.tag:.60}>, but VOC's is <annotation>")
        groups = [top, *top.all("objects")]
        objects = [_object(element) for group in groups for element in group.all("object")]
        self._sizes[place] = _size(top)
        for name, box, difficult in objects:
            self._numbers.append(self._names.setdefault(name, len(self._names)))
            self._boxes.fromlist(box)
            self._difficult.append(difficult)
        return len(objects)

    def finish(self, files: int) -> Learnt:
        sizes = [self._sizes.get(place, [0, 0]) for place in range(files)]
        arrays = {
            "numbers": np.asarray(self._numbers, np.int64),
            "boxes": np.asarray(self._boxes, np.float32).reshape(-1, 4),
            "difficult": np.asarray(self._difficult, np.int64),
            "sizes": np.array(sizes, np.int64).reshape(-1, 2),
        }
        return Learnt(arrays, {"names": list(self._names)})
