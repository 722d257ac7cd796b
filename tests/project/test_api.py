"""The docstrings describe every public name, their examples run, and the API pages repeat them."""

import importlib.util
import inspect
import runpy
import shutil

import numpy as np
import pytest

import fastio_transforms as T
import pyfastio as fio
from fastio_ffcv import DatasetWriter
from fastio_ffcv.fields import IntField, RGBImageField
from hub_files import write_photo_table
from labelled import write_voc, write_yolo
from packs import put
from photos import write_class_folder, write_streets
from places import ROOT
from scenes import save, write_scenes
from sounds import encoded, voice
from tars import write_shards

GENERATOR = runpy.run_path(str(ROOT / "ci" / "api_pages.py"))
parse, PAGES = GENERATOR["parse"], GENERATOR["pages"]()
PREFIXES = {"api.md": "", "api-ffcv.md": "ffcv."}
THINGS = {
    PREFIXES[file] + name: thing
    for file, page in PAGES.items()
    for name, thing in page.things.items()
}
MEMBERS = {
    f"{PREFIXES[file]}{name}.{member_name}": member
    for file, page in PAGES.items()
    for name, thing in page.things.items()
    for member_name, member in page.members(thing).items()
}


@pytest.mark.parametrize("file", PAGES)
def test_the_committed_page_is_the_generated_one(file):
    committed = (ROOT / "docs" / file).read_text(encoding="utf-8")
    generated = PAGES[file].markdown()
    assert committed.splitlines() == generated.splitlines(), "run `python ci/run.py docs`"


def test_the_pages_list_every_public_class_and_function():
    pinned = (ROOT / "tests" / "golden" / "surface.txt").read_text(encoding="utf-8").splitlines()
    expected = set()
    for line in pinned:
        path = line.partition("(")[0]
        module, _, name = path.rpartition(".")
        if module in ("fio", "fio.fields", "fio.numa", "T"):
            expected.add(path)
        elif module.startswith("fastio_ffcv") and module.islower() and " is " not in line:
            expected.add(f"ffcv.{name}")
    modules = {"fio.fields", "fio.numa"}
    constants = {"fio.__version__", "ffcv.__version__", "ffcv.ARG_TYPE", "ffcv.ORDER_TYPE"}
    assert set(THINGS) == expected - modules - constants


def test_every_docstring_explains_exactly_its_parameters():
    wrong = {}
    for name, thing in (THINGS | MEMBERS).items():
        docstring = parse(thing)
        parameters = [each.name for each in GENERATOR["parameters"](thing) or ()]
        if not docstring.text:
            wrong[name] = "no text"
        elif list(docstring.args) != parameters or not all(docstring.args.values()):
            wrong[name] = f"Args has {list(docstring.args)}, for {parameters}"
    assert wrong == {}


def test_the_source_of_every_public_class_can_be_found():
    for thing in filter(inspect.isclass, THINGS.values()):
        assert f"class {thing.__name__}" in inspect.getsource(thing)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The files that the examples name."""
    root = tmp_path_factory.mktemp("api")
    photos = write_class_folder(root / "photos" / "train", per_class=4)
    write_class_folder(root / "photos" / "val", per_class=1)
    fio.pack(root / "photos" / "train", root / "train.fio")
    rows = [f"{path.relative_to(root).as_posix()},{path.parent.name}" for path in photos]
    put(root, {"train.csv": "\n".join(["image,label", *rows]).encode()})
    put(
        root / "speech", {f"{w}/{n}.wav": encoded(voice(3000)) for w in ("no", "yes") for n in "01"}
    )
    save(write_scenes(root / "coco", count=4), root / "coco" / "instances.json")
    write_yolo(root / "yolo", count=4)
    write_voc(root, count=4)
    write_shards(root / "shards")
    write_streets(root / "streets")
    dataset = [(each["image"], each["label"]) for each in fio.ImageFolder(root / "photos/train")]
    fields = {"image": RGBImageField("jpg"), "label": IntField()}
    DatasetWriter(str(root / "train.beton"), fields, num_workers=1).from_indexed_dataset(dataset)
    return root


@pytest.mark.parametrize("name", THINGS)
def test_the_example_runs(name, data, tmp_path, monkeypatch):
    code = parse(THINGS[name]).example
    assert code, "the docstring has no Example"
    needs = [library for library in ("torch", "torchvision") if library in code]
    if name.startswith("ffcv."):
        needs.append("torch")
    if absent := [library for library in needs if not importlib.util.find_spec(library)]:
        pytest.skip(f"needs {absent[0]}")
    if ".parquet" in code:
        write_photo_table(data / "photos/train", data / "tables/train-0.parquet")
    # Only an example that names a file gets a copy of them, which it may change.
    names_files = any(f'"{path.name}' in code for path in data.iterdir())
    monkeypatch.chdir(shutil.copytree(data, tmp_path / "data") if names_files else tmp_path)
    names = {"__name__": "example", "fio": fio, "T": T, "np": np}
    try:
        exec(compile(code, f"<the example of {name}>", "exec"), names)
    finally:
        names.clear()  # This closes its loaders and sources.
