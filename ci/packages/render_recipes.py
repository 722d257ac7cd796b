"""Render every recipe for every platform of the matrix, and check what each would need."""

import json
import sys
from pathlib import Path

from conda_build import api

ROOT = Path(__file__).resolve().parents[2]
RECIPES = ROOT / "recipes"
COMPILERS = {"linux": "gcc_", "osx": "clang_", "win": "vs2022_"}
PINNED = {"pyfastio": "libfastio", "fastio-transforms": "pyfastio"}


def problems(recipe: Path, subdir: str) -> list[str]:
    system, architecture = subdir.split("-")
    [(metadata, _, _)] = api.render(
        str(recipe),
        platform=system,
        arch=architecture,
        variant_config_files=[str(RECIPES / "conda_build_config.yaml")],
        finalize=False,
        bypass_env_check=True,
        verbose=False,
    )
    build, host, run = (
        metadata.get_value(f"requirements/{part}", []) for part in ("build", "host", "run")
    )
    if recipe.name in PINNED:
        expected = {
            "is noarch": metadata.noarch == "python",
            "pins exactly": f"{PINNED[recipe.name]} =={metadata.version()}" in run,
        }
    else:
        script = " ".join(metadata.get_value("build/script"))
        expected = {
            "has its compiler": any(name.startswith(COMPILERS[system] + subdir) for name in build),
            "has libnuma on Linux alone": ("libnuma" in host) == (system == "linux"),
            "configures once": script.count("cmake -S") == 1,
            "suits its shell": ("%LIBRARY_PREFIX%" in script) == (system == "win"),
        }
    return [f"not true that it {claim}" for claim, holds in expected.items() if not holds]


def main() -> int:
    matrix = json.loads((ROOT / "ci" / "matrix.json").read_text(encoding="utf-8"))
    status = 0
    for platform in matrix["platform"]:
        for recipe in sorted(RECIPES.glob("*/meta.yaml")):
            found = problems(recipe.parent, platform["subdir"])
            print(f"{recipe.parent.name} on {platform['subdir']}: {'; '.join(found) or 'ok'}")
            status |= bool(found)
    return status


if __name__ == "__main__":
    sys.exit(main())
