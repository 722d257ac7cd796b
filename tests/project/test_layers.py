"""Who may import whom. Imports inside functions and under TYPE_CHECKING count too."""

import ast
import graphlib

import pytest

from places import ROOT

# A module imports only from its own folder and from the rows above it. Each name is a folder or a
# module, and a module belongs to the longest name that it starts with.
LAYERS = {
    "pyfastio": """
        _base _version _ffi
        _native
        _system
        _order _data
        _device _media
        _storage
        _storage.remote
        _sources.cells _sources.finding
        _sources.checkpoints _sources.lengths
        _sources.source
        _sources.splits _sources.stored _sources.roots _sources.options _sources.arrow
        _sources.live_indices
        _sources.python _sources.manifest _sources.packed
        _sources.folder _sources.hf_dataset
        _sources.beton _sources.coco _sources.files _sources.npy _sources.parquet _sources.tar
        _sources.boxes
        _sources.voc _sources.yolo
        _sources
        _packing _pipeline
        _engine
        _engine.device _engine.processes
        _loader
        _keyboard integrations
        _cli _ops _ffcv _released fields numa
        __init__ __main__
    """,
    "fastio_transforms": """
        _kernels _on_device _shared
        _arrays _audio _geometry
        _colour _detection _user _standard
        _policies
        _nested _released
        _timm
        __init__
    """,
}
FACES = {"fastio_transforms": {"_ops"}, "fastio_ffcv": {"_ops", "_ffcv"}}


def find_modules():
    for source in ROOT.glob("*/src"):
        for path in source.rglob("*.py"):
            yield ".".join(path.relative_to(source).with_suffix("").parts), path


MODULES = dict(find_modules())


def module_of(name):
    """The module that an import of this dotted name gets it from."""
    while name and name not in MODULES and f"{name}.__init__" not in MODULES:
        name = name.rpartition(".")[0]
    return name and (name if name in MODULES else f"{name}.__init__")


def imports_of(module):
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_bytes())):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            base = module.split(".")[: -node.level] if node.level else []
            base += [node.module] if node.module else []
            found |= {".".join([*base, alias.name]) for alias in node.names}
    # A fresh clone has no binding yet.
    return {module_of(name) for name in found if not name.startswith("pyfastio._ffi.")} - {""}


IMPORTS = {module: imports_of(module) for module in MODULES}


def place_of(module):
    """The row of a module, and its name in that row."""
    package, _, rest = module.partition(".")
    rows = enumerate(LAYERS[package].split("\n"))
    places = [(row, name) for row, names in rows for name in names.split()]
    matches = [place for place in places if f"{rest}.".startswith(f"{place[1]}.")]
    assert matches, f"{module} needs a place in LAYERS"
    return max(matches, key=lambda place: len(place[1]))


def test_there_is_no_import_circle():
    assert "pyfastio._media.audio.decode" in IMPORTS["pyfastio._media.audio.codec"]  # A late one.
    assert len(list(graphlib.TopologicalSorter(IMPORTS).static_order())) == len(MODULES)


@pytest.mark.parametrize("package", LAYERS)
def test_imports_point_to_earlier_layers(package):
    def allowed(module, other):
        (row, name), (other_row, other_name) = place_of(module), place_of(other)
        return name == other_name or other_row < row

    own = {module for module in MODULES if module.startswith(f"{package}.")}
    pairs = [(module, other) for module in own for other in IMPORTS[module] & own]
    assert pairs
    assert sorted(pair for pair in pairs if not allowed(*pair)) == []


@pytest.mark.parametrize("package", FACES)
def test_transforms_use_only_public_names_and_their_faces(package):
    used = {
        other
        for module in MODULES
        if module.startswith(f"{package}.")
        for other in IMPORTS[module]
        if other.startswith("pyfastio.")
    }
    private = {name.split(".")[1] for name in used if name.startswith("pyfastio._")}
    assert private - {"__init__"} == FACES[package]
