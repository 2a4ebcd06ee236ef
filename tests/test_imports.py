"""The import rules of docs/architecture.md."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import fish_assets

ROOT = Path(fish_assets.__file__).parent
SYSTEMS = {"grounds", "habitat", "voyages", "gear", "effort", "weight"}
LAYERS = [
    {"errors", "frames", "kernels", "periods", "progress", "sharing", "threads"},
    {"geo", "quality"},
    {"project", "learning"},
    {"sources", "simulate"},
    {"catch"},
    {"grounds", "voyages", "weight"},
    {"habitat", "gear", "effort"},
    {"store"},
    {"downloads", "report"},
    {"defs"},
    {"api", "definitions", "worker"},
    {"__init__"},
    {"cli"},
    {"__main__"},
]
HEAVY = {"tensorflow", "keras", "great_expectations", "xgboost", "sklearn", "statsmodels"}


def imports_by_part():
    """Every dotted name that each top-level part imports, inside functions too."""
    found = {}
    for file in ROOT.rglob("*.py"):
        names = found.setdefault(file.relative_to(ROOT).parts[0].removesuffix(".py"), set())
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
    used = {(part, name.split(".")[1]) for part in found for name in found[part] if name.startswith("fish_assets.")}
    assert not {(part, other) for part, other in used if part != other and layer[other] >= layer[part]}


def test_dagster_and_great_expectations_stay_in_their_parts_and_nothing_is_pickled():
    assert importers_of("dagster") == {"defs", "definitions", "worker"}
    assert importers_of("great_expectations") == {"quality"}
    assert not importers_of("pickle", "joblib", "cloudpickle", "dill")
    assert not importers_of("fish_assets.store", "fish_assets.defs") & SYSTEMS


@pytest.mark.parametrize(
    ("code", "barred"),
    [
        ("from fish_assets.cli import app; app(['--help'], standalone_mode=False)", {*HEAVY, "dagster", "numpy"}),
        ("from fish_assets.definitions import defs; defs().get_repository_def().load_all_definitions()", HEAVY),
    ],
)
def test_starting_loads_no_heavy_library(code, barred, tmp_path):
    script = f"{code}\nimport sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=tmp_path).splitlines()[-1].split()
    assert "fish_assets" in loaded and not barred & set(loaded)
