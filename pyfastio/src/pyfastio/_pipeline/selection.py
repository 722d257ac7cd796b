"""Which fields a loader reads, and which it delivers under which names."""

from collections.abc import Iterable, Mapping, Sequence

from .._base import arguments
from .._base.doubts import warn
from .._base.errors import UsageError
from .._data.fields import INDEX, NAME, SOURCE, VALID, Field, Numeric, describe_fields
from .._data.move_points import lineage
from .._sources.source import Source
from .chunk_op import ChunkOp
from .pipeline import Pipeline


def _describes(stated: object, own: Field | None) -> bool:
    """Whether `stated` is no kind, or says nothing that is untrue of `own`."""
    if isinstance(stated, type) and issubclass(stated, Field):
        return isinstance(own, stated)
    if not isinstance(stated, Field):
        return True
    return isinstance(own, type(stated)) and all(
        value is None or value == getattr(own, name) for name, value in stated._settings.items()
    )


class Selection:
    def __init__(
        self,
        fields: str | Iterable[str] | None,
        ragged: str | Iterable[str],
        with_valid: bool,
        rename: Mapping[str, str] | None = None,
    ) -> None:
        self.rename = arguments.renaming(rename, "{'pixel_values': 'image'}")
        self._wanted = None if fields is None else arguments.field_names("fields", fields)
        self._kinds = dict(fields) if isinstance(fields, Mapping) else {}
        self.ragged = arguments.field_names("ragged", ragged)
        self._with_valid = with_valid
        self.everything = fields is None
        if self._wanted == ():
            raise UsageError("fields is empty; leave it out to get every field")

    def warn_of_ignored_kinds(self, own: Mapping[str, Field]) -> None:
        """`own` has the source's kinds. A dict as `fields` counts only for its keys."""
        if ignored := [n for n, kind in self._kinds.items() if not _describes(kind, own.get(n))]:
            warn(
                "a Loader's `fields` only chooses names, so the kind given for "
                f"{', '.join(map(repr, ignored))} is ignored. Declare it in the source's own "
                "fields=, as in fio.Loader(fio.open(path, fields=...), ...)"
            )

    def asks_for(self, name: str) -> bool:
        return name in (self._wanted or ())

    def pipeline(self, operations: Sequence[ChunkOp], source: Source) -> Pipeline:
        """Reads the fields that are asked for, and those that an operation names."""
        available = source.fields
        usual = available.keys() - source._on_request
        needed = set(usual if self._wanted is None else self._wanted)
        needed.update(name for op in operations for name in op._reads(available))
        # A crop drops a box's label only if it can see the box.
        if operations:
            needed = {followed for name in needed for followed in lineage(available, name)}
        return Pipeline(operations, {n: kind for n, kind in available.items() if n in needed})

    def names(self, outputs: Mapping[str, Field], source: Source) -> list[str]:
        names = list(outputs if self._wanted is None else self._wanted)
        own = [INDEX, NAME, *([SOURCE] if source._member_count else [])]
        for name in names:
            if name not in outputs and name not in (*own, VALID):
                known = describe_fields({**source.fields, **outputs})
                raise UsageError(
                    f"fields names {name!r}, but there are only {known} and "
                    + " or ".join(map(repr, own))
                )
        for name in self.ragged:
            field = outputs.get(name)
            if not isinstance(field, Numeric) or field._shape == ():
                raise UsageError(
                    f"ragged names {name!r}, which is no image or array among "
                    f"{describe_fields(outputs)}"
                )
        if self._with_valid:
            names = [*(name for name in names if name != VALID), VALID]
        return names

    def new_names(self, delivered: Sequence[str]) -> dict[str, list[str]]:
        """For each of the `delivered` fields that is renamed, what it is called."""
        result: dict[str, list[str]] = {}
        for new, old in self.rename.items():
            if old not in delivered:
                swap = f"; the new name comes first, as in { ({old: new}) }" * (new in delivered)
                raise UsageError(
                    f"rename takes {new!r} from {old!r}, but the loader delivers only "
                    f"{', '.join(map(repr, delivered))}{swap}"
                )
            if new in delivered and new not in self.rename.values():
                raise UsageError(
                    f"rename gives the name {new!r} to {old!r}, but a field has it already; "
                    "rename that too, or leave it out with fields="
                )
            result.setdefault(old, []).append(new)
        return result
