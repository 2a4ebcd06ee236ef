"""Forecasts of the wind over the fleet's grounds."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from fish_assets.tables.fields import Field
from fish_assets.tables.reading import PLACE, Reading
from fish_assets.tables.settings import TableSource
from fish_assets.tables.table import open_tables

_METRES_A_SECOND = {
    **dict.fromkeys(("m/s", "ms", "mps", "米秒"), 1.0),
    **dict.fromkeys(("kn", "kt", "kts", "knots", "节"), 0.514444),
    **dict.fromkeys(("km/h", "kmh", "kph"), 1 / 3.6),
    "mph": 0.44704,
}
_FIELDS = (
    Field("issued", "issue issue_time issue_date reference_time forecast_reference_time init_time 起报时间 发布时间"),
    Field("date", "time valid_time valid_date 预报时间 日期"),
    Field("wind", "wind_speed wind_speed_10m speed 风速", _METRES_A_SECOND),
)


def read_wind_forecasts(
    path: Path, reading: Reading, source: TableSource, timezone: str = "UTC"
) -> Iterator[pl.DataFrame]:
    """In metres a second, with the two times as the project's days. A time that states no zone is local."""
    faults = {
        "unreadable time": pl.any_horizontal(pl.col("issued", "date").is_null()),
        "unreadable or impossible wind": ~pl.col("wind").is_between(0, 120).fill_null(False),
    }
    utc = (pl.col("clock") - pl.duration(minutes="offset_minutes")).dt.replace_time_zone("UTC")
    day = pl.coalesce(utc.dt.convert_time_zone(timezone).dt.date(), pl.col("clock").dt.date()).cast(pl.String)
    for table in open_tables(path, _FIELDS, ("issued", "date", "wind"), source, reading):
        table.describe()
        for cells in table.batches():
            days = {
                name: table.times(cells[name], years_ahead=1).select(day).to_series() for name in ("issued", "date")
            }
            rows = cells.select(PLACE).with_columns(**days, wind=table.numbers(cells, "wind"))
            yield table.screen(cells, rows, faults).select("issued", "date", "wind")
