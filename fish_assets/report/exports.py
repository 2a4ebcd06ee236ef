"""What the result files of all systems share: a title, and the label that marks simulated data."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import polars as pl

from fish_assets.engine.scope import Scope
from fish_assets.frames import as_polars
from fish_assets.project import Project
from fish_assets.quality.schema import Column, Schema

FILES = Schema(
    (Column("file", pl.String, "A file of the user's own, which is not masked for sharing."),), key=("file",)
)


def title_settings(scope: Scope) -> dict[str, Any]:
    return scope.project.pick("name", "simulated")


def title_of(project: Project, subject: str) -> str:
    return f"{project.name}: {subject}" + (" (SIMULATED DATA)" if project.simulated else "")


def csv_files(tables: Mapping[str, pd.DataFrame | pl.DataFrame], project: Project) -> dict[str, Any]:
    return {f"{name}.csv": project.labelled(as_polars(table)) for name, table in tables.items()}
