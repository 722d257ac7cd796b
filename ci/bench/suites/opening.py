"""Opening a large manifest and large COCO annotations, with and without their sidecar."""

import shutil
from pathlib import Path
from typing import Any

from .. import tables
from ..data import Data, Input
from ..rows import Contender, Metric, Row


def _row(function: str, source: Input, *, first: bool, **details: Any) -> Row:
    def sidecar() -> dict[str, str]:
        folder = source().with_name(".fastio")
        if first and folder.exists():
            shutil.rmtree(folder)
        return {"FASTIO_SIDECAR_DIR": str(folder)}

    # For a later opening, the warm-up builds the sidecar. The release parses the file every time.
    return Row(
        subject=Contender(
            "fastio", f"fastio.{function}", variables=sidecar, once=first, source=source
        ),
        beside=[Contender("the release", f"fastio_release.{function}", once=True, source=source)],
        most_rounds=1 if first else None,
        compared_with_release=False,
        **details,
    )


def rows(data: Data) -> list[Row]:
    def manifest() -> Path:
        if not (path := data.scratch / "large-manifest" / "train.csv").exists():
            tables.write_manifest(path, tables.MANIFEST_ROWS)
        return path

    def coco() -> Path:
        if not (path := data.scratch / "large-coco" / "instances.json").exists():
            tables.write_coco(path, tables.COCO_IMAGES, tables.COCO_OBJECTS)
        return path

    megabytes = round(tables.manifest_bytes(tables.MANIFEST_ROWS) / 1e6)
    return [
        _row(
            "open_manifest",
            manifest,
            first=True,
            name="manifest-memory",
            title=f"Peak memory of first opening a manifest of 5 million rows, {megabytes} MB",
            metric=Metric.PEAK_MEMORY,
            at_most=4 * megabytes,
        ),
        _row(
            "open_manifest",
            manifest,
            first=True,
            name="manifest-first",
            title="Process start to that manifest's first sample, at its first opening",
            metric=Metric.FIRST_BATCH,
        ),
        _row(
            "open_manifest",
            manifest,
            first=False,
            name="manifest-later",
            title="The same at later openings",
            metric=Metric.FIRST_BATCH,
            at_most=1,
        ),
        _row(
            "open_coco",
            coco,
            first=False,
            name="coco-later",
            title="The same for COCO annotations of train2017's size",
            metric=Metric.FIRST_BATCH,
            at_most=1,
        ),
    ]
