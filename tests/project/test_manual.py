"""Every example of the README and the manual runs as it is written, and every link leads somewhere.

A page's Python blocks and `fastio` commands run in order, in a folder of generated data.
test_api.py runs those of the pages that are written from the docstrings.
"""

import contextlib
import importlib.util
import re
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

import fastio_transforms as T
import pyfastio as fio
from hub_files import write_photo_table
from labelled import write_voc, write_yolo
from packs import fastio, put
from photos import write_class_folder, write_streets
from places import ROOT
from scenes import save, write_scenes
from sounds import encoded, voice
from stored import start_python, web_server
from tars import write_shards

PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
}
GUIDES = [page for page in PAGES if page not in ("docs/api.md", "docs/api-ffcv.md")]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
BUCKET = "s3://bucket"  # a web server on loopback stands in for it
# An example that holds the text cannot run without the packages.
NEEDS = {
    "import torch": ["torch"],
    "T.ToDevice": ["torch"],
    "torchvision": ["torchvision"],
    "fastio_ffcv": ["torch"],
    "import albumentations": ["albumentations"],
    "import datasets": ["datasets"],
    "import Accelerator": ["accelerate"],
    "import Trainer": ["transformers"],
    "import jax": ["jax"],
    "import timm": ["timm"],
    "masks=True": ["pycocotools"],
    ".yaml": ["yaml"],
    "--masks": ["pycocotools"],
    BUCKET: ["fsspec", "aiohttp"],
}


class Example(NamedTuple):
    language: str
    line: int
    code: str


def examples(page):
    found = []
    for block in FENCE.finditer(PAGES[page]):
        line = PAGES[page].count("\n", 0, block.start(2)) + 1
        assert block[1] in ("python", "sh", "text", "json", ""), f"{page}, line {line}"
        if block[1] == "python":
            found.append(Example("python", line, block[2]))
        elif block[1] == "sh":
            commands = enumerate(block[2].splitlines(), line)
            found += [Example("sh", n, code) for n, code in commands if code.startswith("fastio ")]
    return found


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """What the pages say that they expect."""
    root = tmp_path_factory.mktemp("manual")
    for split in ("train", "val"):
        write_class_folder(root / "photos" / split)
    shutil.make_archive(root / "photos", "gztar", root, "photos")
    save(write_scenes(root / "coco"), root / "coco" / "annotations.json")
    write_yolo(root / "yolo")
    write_voc(root)
    write_shards(root / "shards")
    write_streets(root / "streets")
    put(root / "speech", {f"{n % 2}/{n}.wav": encoded(voice(3000, n)) for n in range(4)})
    table = re.search(r"`train.csv`:\s*```text\n([^`]*)", PAGES["docs/sources.md"])[1]
    (root / "train.csv").write_bytes(table.encode())
    return root


def run(page, example, names, cleanup):
    if example.language == "sh":
        outcome = fastio(*shlex.split(example.code, comments=True)[1:])
        assert outcome.status == 0, f"{page}, line {example.line}: {outcome.err}"
        return
    assert "://" not in example.code.replace(BUCKET, ""), "no test may leave this machine"
    # Blank lines in front make a traceback point into the page.
    code = "\n" * (example.line - 1) + example.code
    if BUCKET in code:
        host, port = cleanup.enter_context(web_server(Path.cwd())).server_address
        code = code.replace(BUCKET, f"http://{host}:{port}")
    if '"__main__"' in code:  # its child processes import it by its path
        Path("example.py").write_text(code, encoding="utf-8")
        with start_python(
            "import runpy; runpy.run_path('example.py', run_name='__main__')"
        ) as child:
            assert child.wait() == 0, f"{page}, line {example.line}"
    else:
        exec(compile(code, ROOT / page, "exec"), names)


@pytest.mark.filterwarnings("ignore:.*leaves out 1 bad sample")
@pytest.mark.parametrize("page", [page for page in GUIDES if examples(page)])
def test_the_examples_run(page, data, transforms, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(data, tmp_path / "data"))
    if page == "docs/parquet.md":
        write_photo_table(Path("photos/train"), Path("tables/train-0.parquet"))
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    names, left_out = {"__name__": "example"}, []
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(names.clear)
        for example in examples(page):
            needs = [name for sign in NEEDS if sign in example.code for name in NEEDS[sign]]
            if absent := [name for name in needs if not importlib.util.find_spec(name)]:
                left_out.append(f"line {example.line} needs {absent[0]}")
            else:
                run(page, example, names, cleanup)
    if left_out:
        pytest.skip(f"the other examples of {page} ran, but {', '.join(left_out)}")


def test_the_names_in_the_text_exist():
    modules = {"T": T, "fio": fio, "fio.fields": fio.fields, "fio.numa": fio.numa}
    names = set(re.findall(r"`(T|fio\.fields|fio\.numa|fio)\.(\w+)", "".join(PAGES.values())))
    assert names
    assert [name for module, name in names if name not in modules[module].__all__] == []


def anchors(path):
    """As GitHub makes them."""
    text = FENCE.sub("", path.read_text(encoding="utf-8"))
    titles = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    broken = []
    for page, text in PAGES.items():
        for name, anchor in re.findall(r"\]\(([^:)#]*)(?:#([^)]*))?\)", FENCE.sub("", text)):
            target = (ROOT / page).parent / name if name else ROOT / page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page}: {name}#{anchor}")
    assert broken == []
    assert [page for page in PAGES if f"]({page}) |" not in PAGES["README.md"]] == ["README.md"]
