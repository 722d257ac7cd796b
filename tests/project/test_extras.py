"""A missing extra is named, with commands that install what pyproject.toml says that it needs."""

import re
import shlex
import subprocess
import sys
import tomllib

import pytest

import fastio_transforms as T
import pyfastio as fio
from places import ROOT
from pyfastio._base.extras import EXTRAS

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
DECLARED = PROJECT["optional-dependencies"]

# Each use fails before it reads anything from a URL. tests/gpu tries the extra `cuda`.
USES = [
    ("torch", "fio.Loader([1], 1, output='torch')"),
    ("torch", "fastio_ffcv.fields.TorchTensorField(None, (1,))"),
    ("torchvision", "fio.Loader('photos', 1, pipeline=[T.Torchvision(abs)])"),
    ("bfloat16", "fio.Loader('photos', 1, pipeline=[T.Convert('bfloat16')])"),
    ("remote", "fio.open('http://127.0.0.1/a.fio')"),
    ("s3", "fio.open('s3://data/a.fio')"),
    ("gcs", "fio.open('gs://data/a.fio')"),
    ("hf", "fio.open('hf://datasets/a/b')"),
    ("parquet", "fio.Parquet('a.parquet')"),
    ("coco", "fio.Coco('photos/a', 'coco.json', masks=True)"),
    ("yolo", "fio.Yolo('data.yaml')"),
    ("tiff", "fio.open([(FOUR_BANDS,)], fields={'x': fio.fields.Image(channels=4)})[0]"),
    ("webdataset", "DatasetWriter('a.beton', {'x': IntField()}).from_webdataset([], list)"),
]
PROGRAM = """
import io, json, pathlib, sys
absent = "torch torchvision fsspec pyarrow pycocotools yaml tifffile webdataset ml_dtypes"
sys.modules.update(dict.fromkeys(absent.split()))
import fastio_ffcv.fields, fastio_transforms as T, pyfastio as fio
from fastio_ffcv.fields import IntField
from fastio_ffcv.writer import DatasetWriter
from PIL import Image

pathlib.Path("photos/a").mkdir(parents=True)
Image.new("RGB", (8, 8)).save("photos/a/a.png")
pathlib.Path("data.yaml").write_text("train: photos")
images = [{"id": 1, "file_name": "a.png", "width": 8, "height": 8}]
objects = [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [0, 0, 4, 4]}]
objects[0]["segmentation"] = [[0, 0, 4, 0, 4, 4]]
coco = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "a"}]}
pathlib.Path("coco.json").write_text(json.dumps(coco))
Image.new("RGBX", (8, 8)).save(tiff := io.BytesIO(), "TIFF")
FOUR_BANDS = tiff.getvalue()
for use in sys.argv[1:]:
    try:
        eval(use)
        print("no error")
    except fio.FastioError as error:
        print(error)
"""


def commands(message):
    return [shlex.split(command) for command in re.findall("`(.+?)`", message)]


def test_the_messages_know_the_declared_extras():
    assert EXTRAS == DECLARED
    assert {extra for extra, _ in USES} | {"cuda"} == set(DECLARED)


def test_every_dependency_has_a_lower_bound():
    groups = [PROJECT["dependencies"], *DECLARED.values()]
    requirements = {each for group in groups for each in group}
    assert [each for each in requirements if not re.fullmatch(r"[\w-]+>=[\d.]+", each)] == []
    assert len({each.partition(">=")[0] for each in requirements}) == len(requirements)


def test_each_use_names_its_extra_and_the_command(tmp_path):
    command = [sys.executable, "-c", PROGRAM, *(use for _, use in USES)]
    printed = subprocess.check_output(command, stdin=subprocess.DEVNULL, cwd=tmp_path, text=True)
    for (extra, _), message in zip(USES, printed.splitlines(), strict=True):
        assert f"needs the extra {extra!r}" in message
        assert commands(message)[-1] == ["pip", "install", *DECLARED[extra]]


def test_bfloat16_also_names_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    with pytest.raises(fio.UsageError, match="output='torch'"):
        fio.Loader([{"x": 1.5}], 1, pipeline=[T.Convert("bfloat16", on="x")])


def test_conda_is_offered_first_and_only_in_its_environments(tmp_path, monkeypatch):
    def offered():
        with pytest.raises(fio.UsageError) as caught:
            fio.Loader([1], 1, output="torch")
        return commands(str(caught.value))

    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    (torch,) = DECLARED["torch"]
    assert offered() == [pip := ["pip", "install", torch]]
    (tmp_path / "conda-meta").mkdir()
    assert offered() == [["conda", "install", "-c", "conda-forge", f"py{torch}"], pip]
    for name in ("micromamba", "micromamba.exe"):
        (tmp_path / name).touch(0o755)
    assert offered()[0][:2] == ["micromamba", "install"]
