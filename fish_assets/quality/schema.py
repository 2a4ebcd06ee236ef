"""One schema per table or cube. It types the data, measures it, and states the rules on those measures."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import xarray as xr


@dataclass(frozen=True)
class Rule:
    """Bounds on one measure of a partition. A measure that a partition lacks is not judged."""

    measure: str
    complaint: str
    low: float | None = None
    high: float | None = None
    blocking: bool = True


@dataclass(frozen=True)
class Column:
    name: str
    dtype: pl.DataType | type[pl.DataType]
    description: str
    low: float | None = None
    high: float | None = None
    nullable: bool = False
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Schema:
    """The columns of a table, or the variables of a cube. No two rows share a `key`."""

    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()

    @cached_property
    def dtypes(self) -> pl.Schema:
        return pl.Schema({column.name: column.dtype for column in self.columns})

    def conform(self, table: pl.DataFrame) -> pl.DataFrame:
        columns = ((table.get_column(name), dtype) for name, dtype in self.dtypes.items())
        return pl.DataFrame([column if column.dtype == dtype else column.cast(dtype) for column, dtype in columns])

    def measure(self, data: pl.DataFrame | xr.Dataset) -> dict[str, float]:
        measures: dict[str, Any] = {}
        for column in self.columns:
            cells = data[column.name]
            if isinstance(cells, xr.DataArray):
                measures["rows"] = cells.shape[0]
                cells = pl.Series(cells.values.ravel(), nan_to_null=True)
            if not column.nullable:
                missing = np.isnan(cells.to_numpy()).sum() if cells.dtype.is_float() else cells.null_count()
                measures[f"{column.name}_missing"] = missing
            if column.low is not None:
                measures[f"{column.name}_min"] = cells.min()
            if column.high is not None:
                measures[f"{column.name}_max"] = cells.max()
            if column.choices:
                measures[f"{column.name}_unknown"] = len(set(cells.unique()) - {*column.choices, None})
        if isinstance(data, pl.DataFrame):
            measures["rows"] = data.height
            if self.key:
                measures["repeated_keys"] = data.height - data.n_unique(self.key) if data.height > 1 else 0
        known = {name: value for name, value in measures.items() if value is not None}
        return dict(zip(known, np.nan_to_num(np.array([*known.values()], float)).tolist(), strict=True))

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        rules = [Rule("repeated_keys", f"rows repeat a {', '.join(self.key)}", high=0)] if self.key else []
        for column in self.columns:
            name = column.name
            if not column.nullable:
                rules.append(Rule(f"{name}_missing", f"{name} has missing values", high=0))
            if column.low is not None:
                rules.append(Rule(f"{name}_min", f"{name} is below {column.low:g}", low=column.low))
            if column.high is not None:
                rules.append(Rule(f"{name}_max", f"{name} is above {column.high:g}", high=column.high))
            if column.choices:
                rules.append(Rule(f"{name}_unknown", f"{name} is not one of {', '.join(column.choices)}", high=0))
        return tuple(rules)


MONTH = Column("month", pl.String, "The month, as YYYY-MM.")
LAT = Column("lat", pl.Float64, "Latitude of the point or cell centre.", -90, 90)
LON = Column("lon", pl.Float64, "Longitude of the point or cell centre.", -180, 180)
SCORES = Schema(
    (
        Column("model", pl.String, "The model's name."),
        Column("protocol", pl.String, "How it was tested.", choices=("holdout", "backtest", "cv")),
        Column("lead", pl.Int64, "Periods ahead; blank where nothing is forecast.", low=1, nullable=True),
        Column("group", pl.String, "All cases, or one class, gear or zone."),
        Column("metric", pl.String, "The score's name."),
        Column("value", pl.Float64, "The score; blank where it has nothing to count.", nullable=True),
        Column("n", pl.Int64, "Cases scored.", low=0),
    ),
    key=("model", "protocol", "lead", "group", "metric"),
)
