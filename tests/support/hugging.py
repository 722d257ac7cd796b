"""Hugging Face's libraries, kept away from the network and from the user's files."""

import atexit
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile

import pytest

from places import ROOT

ROUTE = ("HF_ENDPOINT", "HF_HUB_ETAG_TIMEOUT")  # How this machine reaches the Hub.
DOWNLOAD = """
import sys, huggingface_hub
huggingface_hub.snapshot_download(sys.argv[1], allow_patterns=["*.json", "*.txt", "*.safetensors"])
"""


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
        FASTIO_TEST_HF_ROUTE=json.dumps({n: os.environ[n] for n in ROUTE if n in os.environ}),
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


def for_public_models(cache):
    """The variables of a process that may download a public model into `cache`, with no token."""
    keep_offline()
    variables = {name: value for name, value in os.environ.items() if name not in ROUTE}
    route = json.loads(os.environ["FASTIO_TEST_HF_ROUTE"])
    return {**variables, **route, "HF_HUB_CACHE": str(cache), "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}


def with_public_model(model):
    """The variables of a process that finds the model, and so needs no network."""
    variables = for_public_models(ROOT / "build" / "models")
    command = [sys.executable, "-c", DOWNLOAD, model]
    try:
        subprocess.run(command, env=variables, capture_output=True, timeout=150, check=True)
    except subprocess.TimeoutExpired:
        pytest.skip(f"needs {model}, whose download took too long")
    except subprocess.CalledProcessError as error:
        pytest.skip(f"needs {model}, which cannot be downloaded: {error.stderr[-200:]!r}")
    return {**variables, "HF_HUB_OFFLINE": "1"}


def offline(name):
    """Import one of the libraries, or skip the test."""
    keep_offline()
    return pytest.importorskip(name, exc_type=ImportError)
