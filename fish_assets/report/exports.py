"""What the result files of all systems share: a title, and the label that marks simulated data."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from fish_assets.engine.asset import Output
from fish_assets.engine.settings import AssetSettings
from fish_assets.quality.schema import Column, Schema

FILES = Schema((Column("file", pl.String, "A file that is not masked for sharing."),), key=("file",))


class Labels(AssetSettings):
    name: str
    simulated: bool

    def title(self, subject: str) -> str:
        return f"{self.name}: {subject}" + (" (SIMULATED DATA)" if self.simulated else "")

    def labelled(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.with_columns(simulated=True) if self.simulated else table

    def csv_files(self, **tables: pl.DataFrame) -> dict[str, Any]:
        return {f"{name}.csv": self.labelled(table) for name, table in tables.items()}


class PageSettings(Labels):
    language: str


def only_files(files: Mapping[str, Any]) -> Output:
    return Output(pl.DataFrame({"file": list(files)}, FILES.dtypes), files)
