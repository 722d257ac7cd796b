"""How the three packages relate: who may import whom, and that they are released as one."""

import ast
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from PIL import Image

import pyfastio
from places import ROOT

PYFASTIO = ROOT / "pyfastio" / "src"
TRANSFORMS = ROOT / "transforms" / "src"
RECIPES = ["libfastio", "pyfastio", "fastio-transforms"]


def read(path):
    return (ROOT / path).read_text(encoding="utf-8")


def project(folder):
    return tomllib.loads(read(Path(folder, "pyproject.toml")))["project"]


def imports(folder):
    """Each package imported under `folder`, even inside a function, and the files that do so."""
    found = {}
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(read(path))):
            if isinstance(node, ast.Import):
                names = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.level == 0:
                names = [node.module]
            else:
                continue
            for name in names:
                found.setdefault(name.split(".")[0], []).append(path.name)
    return found


def test_libfastio_knows_nothing_of_python():
    sources = list((ROOT / "libfastio").rglob("*.[ch]"))
    assert sources
    assert [path for path in sources if re.search(r"include\s*.Python\.h", read(path))] == []


def test_pyfastio_imports_no_transform():
    found = imports(PYFASTIO)
    assert "numpy" in found
    assert found.get("fastio_transforms", []) + found.get("fastio_ffcv", []) == []


def test_only_pyfastio_binds_to_c():
    assert "cffi" not in imports(TRANSFORMS)
    loaders = [path.name for path in PYFASTIO.rglob("*.py") if "ffi.dlopen(" in read(path)]
    assert loaders == ["_native.py"]


STANDARD_JOB = """
import sys
import pyfastio as fio
assert "fastio_transforms" not in sys.modules
import fastio_transforms as T
import fastio_ffcv.fields.decoders, fastio_ffcv.transforms, fastio_ffcv.memory_managers

folder, packed = sys.argv[1:]
fio.pack(folder, packed)
normalize = T.Normalize([0.5] * 3, [0.25] * 3)
for source in (folder, packed):
    for steps in ([T.RandomResizedCrop(16), T.RandomHorizontalFlip()],
                  [T.Resize(20), T.CenterCrop(16), normalize]):
        with fio.Loader(source, 2, pipeline=steps, shuffle=True) as loader:
            assert [len(batch["image"]) for batch in loader] == [2]
print(sorted({"torch", "numba"} & set(sys.modules)))
"""


def test_the_standard_job_imports_neither_torch_nor_numba(tmp_path):
    (tmp_path / "photos" / "class").mkdir(parents=True)
    for name in ("a.jpg", "b.png"):
        Image.new("RGB", (48, 40), "teal").save(tmp_path / "photos" / "class" / name)
    command = [sys.executable, "-c", STANDARD_JOB, tmp_path / "photos", tmp_path / "photos.fio"]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (result.returncode, result.stdout.strip()) == (0, "[]"), result.stderr


def test_every_package_of_transforms_is_shipped():
    packages = {path.parent.name for path in TRANSFORMS.glob("*/__init__.py")}
    assert packages == {"fastio_transforms", "fastio_ffcv"}
    for package in packages:
        assert f'"transforms/src/{package}"' in read("pyproject.toml")
        assert f'"src/{package}"' in read("transforms/pyproject.toml")
        assert f"    - {package}\n" in read("recipes/fastio-transforms/meta.yaml")


def test_versions_agree():
    patterns = {
        "libfastio/CMakeLists.txt": r"project\(libfastio VERSION (\S+)",
        "pyproject.toml": r'\nversion = "(.+)"',
        "pyfastio/pyproject.toml": r'\nversion = "(.+)"',
        "transforms/pyproject.toml": r'\nversion = "(.+)"',
        **{f"recipes/{name}/meta.yaml": r'set version = "(.+)"' for name in RECIPES},
    }
    versions = {path: re.search(pattern, read(path))[1] for path, pattern in patterns.items()}
    assert versions == dict.fromkeys(patterns, pyfastio.__version__)
    assert f"pyfastio=={pyfastio.__version__}" in project("transforms")["dependencies"]


@pytest.mark.parametrize(
    ("folder", "recipe"), [("pyfastio", "pyfastio"), ("transforms", "fastio-transforms")]
)
def test_a_recipe_needs_what_its_package_needs(folder, recipe):
    text = read(f"recipes/{recipe}/meta.yaml").replace("{{ version }}", pyfastio.__version__)
    lines = text.split("  run:\n")[1].split("\n\n")[0].splitlines()
    needs = {line.replace(" ", "")[1:].replace("pysoundfile", "soundfile") for line in lines}
    needs = {need.replace("soxr-python", "soxr") for need in needs}
    package = project(folder)
    expected = {"python" + package["requires-python"], *package["dependencies"]}
    assert needs - {f"libfastio=={pyfastio.__version__}"} == expected


def test_the_single_wheel_needs_what_the_packages_need():
    wheel, core, transforms = project("."), project("pyfastio"), project("transforms")
    expected = {*core["dependencies"], *transforms["dependencies"]}
    assert set(wheel["dependencies"]) == expected - {f"pyfastio=={pyfastio.__version__}"}
    for key in ("optional-dependencies", "scripts", "requires-python"):
        assert wheel[key] == core[key]


# Some packages' modules have other names, and some packages bring others with them.
OTHER_MODULES = {
    "aiohttp": ["yarl"],
    "cffi": ["_cffi_backend"],
    "cuda_bindings": ["cuda"],
    "numba": ["llvmlite"],
    "pillow": ["PIL"],
    "pyyaml": ["yaml"],
    "s3fs": ["aiobotocore", "botocore"],
}


@pytest.mark.parametrize(("folder", "source"), [("pyfastio", PYFASTIO), ("transforms", TRANSFORMS)])
def test_every_import_is_declared(folder, source):
    core = project("pyfastio")
    optional = [name for extra in core["optional-dependencies"].values() for name in extra]
    requirements = [*project(folder)["dependencies"], *core["dependencies"], *optional]
    declared = {re.match(r"[\w-]+", name)[0].replace("-", "_") for name in requirements}
    declared |= {module for name in declared for module in OTHER_MODULES.get(name, ())}
    declared.add("datasets")  # It is imported only once the program has passed one of its objects.
    declared |= {"accelerate", "transformers"}  # Only their own adapters import them.
    known = declared | sys.stdlib_module_names | {path.name for path in source.iterdir()}
    assert {name: files for name, files in imports(source).items() if name not in known} == {}
