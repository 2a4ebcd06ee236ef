"""The import rules of docs/architecture.md."""

import ast
import re
import subprocess
import sys
import tomllib
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import fish_assets

ROOT = Path(fish_assets.__file__).parent
SOURCES, SYSTEMS = {"catch", "ocean", "tracks"}, {"grounds", "habitat", "voyages", "gear", "effort", "weight"}
SYSTEMS |= {"monitoring"}
LAYERS = [
    {"errors", "kernels", "memory", "periods", "progress", "settings", "sharing", "threads", "words"},
    {"cubes", "frames"},
    {"geo", "quality"},
    {"tables"},
    {"store"},
    {"engine"},
    {"learning", "report"},
    {"catch", "tracks"},
    {"ocean"},
    {"grounds", "voyages", "weight"},
    {"habitat", "gear", "effort"},
    {"monitoring"},
    {"project"},
    {"assets"},
    {"overview", "downloads", "demo"},
    {"systems"},
    {"defs"},
    {"api", "definitions", "worker"},
    {"__init__"},
    {"cli"},
    {"__main__"},
]
"""The asset modules of all sources and systems count as the one part `assets`, since their graph ties them together."""
HEAVY = {"tensorflow", "keras", "great_expectations", "xgboost", "sklearn", "statsmodels"}


def part_of(name):
    package, *inner = name.split(".")[1:]
    return "assets" if package in SOURCES | SYSTEMS and inner[:1] == ["assets"] else package


@cache
def imports_by_part():
    """Every dotted name that each part imports, inside functions too."""
    found = {}
    for file in ROOT.rglob("*.py"):
        names = found.setdefault(part_of(".".join(file.relative_to(ROOT.parent).with_suffix("").parts)), set())
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{file} has a relative import"
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return found


def importers_of(*libraries):
    return {part for part, names in imports_by_part().items() if any(name.startswith(libraries) for name in names)}


def test_a_part_imports_only_from_the_layers_below_it():
    layer = {part: number for number, parts in enumerate(LAYERS) for part in parts}
    found = imports_by_part()
    assert found.keys() == layer.keys()
    used = {(part, part_of(name)) for part in found for name in found[part] if name.startswith("fish_assets.")}
    assert not {(part, other) for part, other in used if part != other and layer[other] >= layer[part]}


def test_libraries_and_the_engine_stay_in_their_parts_and_nothing_is_pickled():
    assert importers_of("dagster") == {"defs", "definitions", "worker"}
    assert importers_of("great_expectations") == {"quality"}
    assert not importers_of("pickle", "joblib", "cloudpickle", "dill")
    assert not importers_of("fish_assets.store", "fish_assets.engine") & (SOURCES | SYSTEMS)
    assert "assets" not in importers_of("fish_assets.project")


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((ROOT.parent / "pyproject.toml").read_text())["project"]
    optional = [line for extra, lines in project["optional-dependencies"].items() if extra != "dev" for line in lines]
    declared = {canonicalize_name(Requirement(line).name) for line in [*project["dependencies"], *optional]}
    providers = packages_distributions()
    imported = {name.split(".")[0] for names in imports_by_part().values() for name in names}
    not_ours = {"jax"}  # imported only where the user has chosen it as the backend of Keras
    for library in imported - sys.stdlib_module_names - {"fish_assets", "compression", "backports"} - not_ours:
        assert declared & set(map(canonicalize_name, providers.get(library, [library]))), library


def test_no_init_file_has_logic():
    for file in ROOT.rglob("__init__.py"):
        assert not re.search(r"^\s*(def|class|if|for) ", file.read_text(encoding="utf-8"), re.M), file


@pytest.mark.parametrize(
    ("code", "barred"),
    [
        ("from fish_assets.cli.main import app; app(['--help'], standalone_mode=False)", {*HEAVY, "dagster", "numpy"}),
        ("from fish_assets.definitions import defs; defs().get_repository_def().load_all_definitions()", HEAVY),
    ],
)
@pytest.mark.slow
def test_starting_loads_no_heavy_library(code, barred, tmp_path):
    script = f"{code}\nimport sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=tmp_path).splitlines()[-1].split()
    assert "fish_assets" in loaded and not barred & set(loaded)
