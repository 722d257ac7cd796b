"""Telling the user how to install an optional dependency.

A command names the packages, and never the extra: fastio is not on PyPI, and conda has no extras.
"""

import os
import re
import shutil
import sys
from collections.abc import Sequence

from .errors import UsageError

# As in pyproject.toml, which an installed conda package cannot consult.
EXTRAS = {
    "torch": ["torch>=2.3"],
    "torchvision": ["torchvision>=0.18"],
    "cuda": ["torch>=2.3", "cuda-bindings>=12.9.4"],
    "bfloat16": ["ml_dtypes>=0.5"],
    "remote": ["fsspec>=2024.2", "aiohttp>=3.9.5"],
    "s3": ["fsspec>=2024.2", "aiohttp>=3.9.5", "s3fs>=2024.2"],
    "gcs": ["fsspec>=2024.2", "aiohttp>=3.9.5", "gcsfs>=2024.2"],
    "parquet": ["pyarrow>=19"],
    "hf": ["fsspec>=2024.2", "aiohttp>=3.9.5", "huggingface_hub>=0.25", "pyarrow>=19"],
    "coco": ["pycocotools>=2.0.8"],
    "yolo": ["pyyaml>=6.0.1"],
    "tiff": ["tifffile>=2024.5.22"],
    "webdataset": ["webdataset>=0.2.86"],
}


def install_commands(requirements: Sequence[str]) -> str:
    """The command for pip, after the one for conda if this is one of its environments."""
    # sh, zsh, cmd and PowerShell all keep a > or a < that is within double quotes.
    words = " ".join(f'"{requirement}"' for requirement in requirements)
    pip = f"`pip install {words}`"
    if not os.path.isdir(os.path.join(sys.prefix, "conda-meta")):
        return pip
    words = re.sub(r'"torch\b', '"pytorch', words)
    installer = next(filter(shutil.which, ["conda", "mamba", "micromamba"]), "conda")
    return f"`{installer} install -c conda-forge {words}` or {pip}"


def needs_extra(subject: str, extra: str, requirements: Sequence[str] = ()) -> str:
    """A message that says what to run. `requirements` are narrower ones than the extra's own."""
    commands = install_commands(requirements or EXTRAS[extra])
    return f"{subject} needs the extra {extra!r}: run {commands}"


def missing_extra(subject: str, extra: str, error: ImportError) -> UsageError:
    return UsageError(f"{needs_extra(subject, extra)} ({error})")
