"""Class folders as a Parquet file in the Hub's layout. Importing this does not need pyarrow."""

import json

import pytest


def write_photo_table(folder, path):
    """It skips the test where pyarrow does not load."""
    pa = pytest.importorskip("pyarrow", exc_type=ImportError)
    pq = pytest.importorskip("pyarrow.parquet", exc_type=ImportError)
    files = sorted(folder.glob("*/*"))
    classes = sorted({file.parent.name for file in files})
    columns = {
        "image": [{"bytes": file.read_bytes(), "path": file.name} for file in files],
        "label": [classes.index(file.parent.name) for file in files],
    }
    features = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": classes}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns, metadata=metadata), path, row_group_size=5)
    return path
