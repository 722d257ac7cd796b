"""The options of a manifest, and how they are written in a call."""

import dataclasses
from collections.abc import Mapping
from typing import Literal, NamedTuple

from ..._data.fields import Field


class Options(NamedTuple):
    """Those of `Manifest`, checked. All of them are part of the sidecar's key."""

    fields: dict[str, Field] | None = None
    rename: Mapping[str, str] = {}
    classes: list[str] | Literal["sorted"] | None = None
    exif: bool = True
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    comments: bool | None = None
    cut: bool | list[str] = True

    def call(self, path: str, root: str | None) -> str:
        """The Python that opens a manifest with them."""
        given = {k: repr(v) for k, v in self._asdict().items() if v != self._field_defaults[k]}
        if self.fields:
            kinds = (f"{name!r}: {_declaration(kind)}" for name, kind in self.fields.items())
            given["fields"] = "{" + ", ".join(kinds) + "}"
        if len(given.get("classes", "")) > 200:
            given["classes"] = "classes"
        given = {"root": repr(root), **given} if root else given
        return f"fio.Manifest({', '.join([repr(path), *map('='.join, given.items())])})"


def _declaration(kind: Field) -> str:
    settings = ", ".join(
        f"{setting.name}={getattr(kind, setting.name)!r}"
        for setting in dataclasses.fields(kind)
        if getattr(kind, setting.name) != setting.default
    )
    return f"fio.fields.{type(kind).__name__}" + f"({settings})" * bool(settings)
