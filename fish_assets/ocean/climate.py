"""A monthly climate index, such as Nino 3.4."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from fish_assets.tables.fields import Field, dated_in_parts
from fish_assets.tables.reading import PLACE, Reading
from fish_assets.tables.settings import TableSource
from fish_assets.tables.table import open_tables

_DATE = Field("date", "month time 日期 月份")
_FIELDS = (_DATE, Field("value", "anomaly anom"))
_NO_VALUE = 99
"""NOAA fills the rest of a year with -99.9 or the like."""


def read_climate(path: Path, reading: Reading, source: TableSource) -> Iterator[pl.DataFrame]:
    """The value is the one column that is not the date."""
    for table in open_tables(path, _FIELDS, ("date",), source, reading, [dated_in_parts(_DATE)]):
        others = [key for place, key in enumerate(table.keys) if key and place not in table.used_places]
        if "value" not in table and len(others) == 1:
            table.bind("value", others[0])
        table.require("value")
        table.describe()
        for cells in table.batches():
            month = table.times(cells["date"])["clock"].dt.to_string("%Y-%m")
            rows = cells.select(PLACE).with_columns(table.numbers(cells, "value"), month=month)
            faults = {"unreadable date": pl.col("month").is_null(), "unreadable value": pl.col("value").is_nan()}
            is_blank = (pl.col("value").abs() >= _NO_VALUE).fill_null(True)
            yield reading.skip(table.screen(cells, rows, faults), is_blank, "no value").select("month", "value")
