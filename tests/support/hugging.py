"""Hugging Face's libraries, kept away from the network and from the user's files."""

import atexit
import os
import shutil
import socket
import tempfile

import pytest


def keep_offline():
    """The libraries read these variables as they are imported. Child processes inherit them."""
    if "FASTIO_TEST_HF_HOME" in os.environ:
        return
    home = tempfile.mkdtemp(prefix="fastio-hf-")
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    (closed := socket.socket()).bind(("127.0.0.1", 0))  # It refuses every connection.
    atexit.register(closed.close)
    os.environ.update(
        FASTIO_TEST_HF_HOME=home,
        HF_HOME=home,
        HF_ENDPOINT=f"http://127.0.0.1:{closed.getsockname()[1]}",
        HF_DATASETS_OFFLINE="1",
        HF_DATASETS_DISABLE_PROGRESS_BARS="1",
        HF_HUB_DISABLE_PROGRESS_BARS="1",
        HF_HUB_DISABLE_TELEMETRY="1",
        HF_HUB_DISABLE_XET="1",
    )
    for name in ("HF_TOKEN", "HF_TOKEN_PATH", "HUGGING_FACE_HUB_TOKEN", "HF_HUB_ETAG_TIMEOUT"):
        os.environ.pop(name, None)


def offline(name):
    """Import `datasets` or `huggingface_hub`, or skip the test."""
    keep_offline()
    return pytest.importorskip(name, exc_type=ImportError)
