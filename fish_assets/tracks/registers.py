"""Reference lists: ports, and the gear that each vessel is licensed for."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from fish_assets.geo.box import wrap_longitude
from fish_assets.tables.numbers import tidy
from fish_assets.tables.reading import PLACE, POSITION_FAULTS, Reading
from fish_assets.tables.settings import TableSource
from fish_assets.tables.table import LAT, LON, Field, open_tables
from fish_assets.tracks.gears import GEAR, canonical_gears
from fish_assets.tracks.reader import VESSEL, vessel_ids

_PORT_FIELDS = (Field("name", "port port_name main_port_name label harbour harbor 港口 港名 名称"), LAT, LON)
_VESSEL_FIELDS = (
    VESSEL,
    Field("gear", f"{GEAR.aliases} licensed_gear type"),
    Field("valid_from", "from start start_date date_from 开始日期 生效日期"),
    Field("valid_to", "to end end_date date_to valid_until 结束日期 截止日期"),
)


def read_ports(path: Path, reading: Reading, source: TableSource) -> Iterator[pl.DataFrame]:
    for table in open_tables(path, _PORT_FIELDS, ("name", "lat", "lon"), source, reading):
        table.describe()
        for cells in table.batches():
            ports = cells.select(PLACE).with_columns(
                table.text(cells["name"]), table.degrees(cells["lat"]), table.degrees(cells["lon"])
            )
            faults = {"no name": pl.col("name").is_null(), **POSITION_FAULTS}
            yield reading.screen(table.name, ports, faults).select("name", "lat", wrap_longitude(pl.col("lon")))


def read_vessels(path: Path, reading: Reading, source: TableSource) -> Iterator[pl.DataFrame]:
    """A licence holds from its first day to its last, both included. A blank date leaves that end open."""
    for table in open_tables(path, _VESSEL_FIELDS, ("vessel_id", "gear"), source, reading):
        table.describe()
        for cells in table.batches():
            rows = cells.select(PLACE).with_columns(
                vessel_id=vessel_ids(table, cells["vessel_id"]), gear=canonical_gears(cells["gear"]), unreadable=False
            )
            for end in ("valid_from", "valid_to"):
                written = cells[end] if end in table else pl.Series(end, [None] * cells.height, pl.String)
                day = table.times(written)["clock"].dt.date()
                unreadable = day.is_null() & tidy(written.cast(pl.String)).is_not_null()
                rows = rows.with_columns(day.alias(end), unreadable=pl.col("unreadable") | unreadable)
            faults = {
                "no vessel id": pl.col("vessel_id").is_null(),
                "unreadable date": pl.col("unreadable"),
                "licence ends before it starts": pl.col("valid_to") < pl.col("valid_from"),
            }
            rows = reading.skip(reading.screen(table.name, rows, faults), pl.col("gear").is_null(), "no gear")
            yield rows.select("vessel_id", "gear", "valid_from", "valid_to")
