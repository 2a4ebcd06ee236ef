"""Daily fishing hours that are already gridded, as Global Fishing Watch exports them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from fish_assets.errors import UserError
from fish_assets.geo.box import wrap_longitude
from fish_assets.periods import EARLIEST_ZONE, today
from fish_assets.tables.fields import LAT, LON, Field, Layout, header_keys
from fish_assets.tables.overlap import ordered_origins, settle, with_origins, without_old_editions
from fish_assets.tables.reading import POSITION_FAULTS, ROW, Reading, unusable
from fish_assets.tables.settings import Overlap, TableSource
from fish_assets.tables.table import Table, open_tables
from fish_assets.tracks.gears import GEAR, UNKNOWN, canonical_gears, gear_in_name
from fish_assets.tracks.reader import vessel_ids

FIELDS = (
    Field("date", "time_range day time 日期"),
    Field("lat", f"cell_ll_lat {LAT.aliases}", LAT.units),
    Field("lon", f"cell_ll_lon {LON.aliases}", LON.units),
    GEAR,
    Field("fishing_hours", "apparent_fishing_hours 捕捞时长 作业时长"),
    Field("presence_hours", "hours"),
    Field("vessels", "mmsi_present vessel_ids n_vessels"),
    Field("fleet", "flag"),
    Field("vessel_id", "mmsi ssvid"),
)
_BINNED = {"lat": "lat_bin", "lon": "lon_bin", "presence_hours": "vessel_hours"}
_LAYOUTS = (
    Layout(
        "Global Fishing Watch's first release, by fleet",
        "lat_bin lon_bin mmsi_present",
        _BINNED,
        settings={"scale": {"lat": 0.01, "lon": 0.01}},
    ),
    Layout(
        "Global Fishing Watch's first release, by vessel",
        "lat_bin lon_bin mmsi",
        _BINNED,
        settings={"scale": {"lat": 0.1, "lon": 0.1}},
    ),
)
MOST_HOURS_A_DAY = 36
"""Global Fishing Watch gives each position the time since the one before, so a day can have over 24."""
_CELL = ["date", "lat", "lon", "gear"]
_NAMING = ("gear", "fleet", "vessel_id")
_NOT_A_DAY = r"^\s*(\d{4}([-/]\d{1,2})?|\d{4}-\d\d-\d\d\S*\s*[,/]\s*\d{4}-\d\d-\d\d\S*)\s*$"
_USUAL_CELL_DEGREES = (1, 0.5, 0.25, 0.2, 0.1, 1 / 12, 0.05, 0.01)


def read_effort(
    path: Path, reading: Reading, source: TableSource, cell_degrees: float | None = None
) -> Iterator[pl.DataFrame]:
    """Hours by day, cell centre, gear, flag and vessel, with the size of their cell and the name of their table."""
    for table in open_tables(path, FIELDS, ("date", "lat", "lon", "fishing_hours"), source, reading, _LAYOUTS):
        table.describe()
        batches = [_read_batch(table, cells) for cells in table.batches(all_columns=True)]
        if not any(batch.height for batch in batches):
            continue
        rows = _without_repeats(table, pl.concat(batches))
        _refuse_longer_periods(table, rows)
        is_corner = table.key_of("lat") in header_keys("cell_ll_lat lat_bin")
        size = cell_degrees or _cell_size(rows, is_corner)
        reading.note(f"positions are {'south-west corners' if is_corner else 'centres'} of {size:.4g} degree cells")
        to_centre = size / 2 if is_corner else 0
        rows = rows.with_columns(
            lat=(pl.col("lat") + to_centre).round(6), lon=wrap_longitude(pl.col("lon") + to_centre).round(6)
        )
        naming = " ".join(name for name in _NAMING if name in table)
        yield _summed(rows, [*_CELL, "gear_as_typed", "fleet", "vessel_id"]).with_columns(
            cell_degrees=pl.lit(size, pl.Float64), table=pl.lit(table.name), naming=pl.lit(naming)
        )


def _without_repeats(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """Equal rows are different fishing only in a list of unnamed polls or hauls, where a cell has many rows a day."""
    is_repeat = ~pl.col("row_hash").is_first_distinct()
    if not rows.select(is_repeat.any()).item():
        return rows
    distinct, copies = rows.remove(is_repeat), rows["row_hash"].unique_counts()
    is_itemised = distinct["occasion"].n_unique() < distinct.height or (copies > 2).any()
    if is_itemised and copies.n_unique() > 1 and "vessel_id" not in table and "vessels" not in table:
        table.reading.note("a cell has several rows a day, so equal rows are added")
        return rows
    return table.reading.skip(rows, is_repeat, "exact repeats of an earlier row")


def _refuse_longer_periods(table: Table, rows: pl.DataFrame) -> None:
    """An export by month or year is dated on its first day, and looks like one busy day."""
    vessels = pl.coalesce("vessels", pl.when(pl.col("vessel_id").is_not_null()).then(1))
    hours = pl.max_horizontal("fishing_hours", "presence_hours")
    impossible = rows.filter(hours > MOST_HOURS_A_DAY * vessels, vessels > 0).select(ROW, hours=hours, vessels=vessels)
    if impossible.height > rows.height / 200:
        row, spent, count = impossible.row(0)
        problem = (
            f"{table.name}, row {row}: {count:g} vessels cannot spend {spent:g} hours in a day. "
            "If it is a sum over a month or more, export it by day"
        )
        raise table.reading.ask_for("scale.fishing_hours and scale.presence_hours if they are not hours,", problem)
    days = rows["date"].unique()
    is_monthly = len(days) > 2 or {"year", "month", "celllllat"} <= set(table.keys)
    if is_monthly and (days.dt.day() == 1).all():
        raise UserError(f"{table.name}: every date is the first of a month, as {days[0]} is. Export it by day.")


def _summed(rows: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    amounts = pl.col("fishing_hours", "presence_hours", "^(fishing_)?vessels$")
    return rows.group_by(keys).agg(pl.when(amounts.is_not_null().all()).then(amounts.sum().round(6)))


def _named_gear(table: Table) -> pl.Expr:
    if gear := gear_in_name(table.name):
        table.reading.note(f"{table.name} is taken to hold {gear}, by its name")
    return pl.lit(gear or UNKNOWN)


def _read_batch(table: Table, cells: pl.DataFrame) -> pl.DataFrame:
    written = cells["date"].cast(pl.String)
    if len(periods := written.filter(written.str.contains(_NOT_A_DAY))):
        raise UserError(
            f"{table.name}: column '{table.header('date')}' holds periods such as {periods[0]}. Export it by day."
        )
    amounts = [name for name in ("fishing_hours", "presence_hours") if name in table]
    rows = cells.select(ROW).with_columns(
        table.degrees(cells["lat"]),
        table.degrees(cells["lon"]),
        *(
            table.numbers(cells, name) if name in table else pl.lit(None, pl.Float64).alias(name)
            for name in ("fishing_hours", "presence_hours", "vessels")
        ),
        date=table.times(cells["date"])["clock"].dt.date(),
        gear=canonical_gears(cells["gear"]).cast(pl.String).fill_null(UNKNOWN)
        if "gear" in table
        else _named_gear(table),
        gear_as_typed=table.text(cells["gear"]).str.to_lowercase() if "gear" in table else pl.lit(""),
        fleet=table.text(cells["fleet"]).fill_null("") if "fleet" in table else pl.lit(""),
        vessel_id=vessel_ids(table, cells["vessel_id"]).cast(pl.String)
        if "vessel_id" in table
        else pl.lit(None, pl.String),
        row_hash=cells.drop(ROW).hash_rows(),
        occasion=cells.drop(ROW, *amounts, *(str(table.places[name]) for name in amounts)).hash_rows(),
    )
    if (negative := rows.filter(pl.col("fishing_hours") < 0)).height:
        hours = f"{negative['fishing_hours'][0]:g}"
        problem = f"{table.name}, row {negative[ROW][0]}: column '{table.header('fishing_hours')}' has negative hours"
        raise table.reading.ask_for(f'missing = ["{hours}"] if that stands for no value,', problem)
    faults = {
        "unreadable date": pl.col("date").is_null(),
        "date in the future": pl.col("date") > pl.lit(today(EARLIEST_ZONE)).str.to_date(),
        **POSITION_FAULTS,
        "unreadable hours": unusable("fishing_hours"),
    }
    return table.screen(cells, rows, faults).fill_nan(None)


def _cell_size(rows: pl.DataFrame, is_corner: bool) -> float:
    """The largest usual size that the coordinates fit. Where they are too few to tell, a small one."""
    axes = [rows[axis].unique().sort().to_numpy() for axis in ("lat", "lon")]
    steps = np.concatenate(axes if is_corner else [axis - axis[0] for axis in axes])
    closest = min(np.diff(axis).min(initial=360) for axis in axes)
    for size in _USUAL_CELL_DEGREES:
        fits = np.abs(steps / size - np.round(steps / size)).max() < 0.02
        if fits and ((is_corner and size == 0.1) or (len(steps) >= 6 and closest < 1.5 * size)):
            return size
    return _USUAL_CELL_DEGREES[-1]


def merge_effort(files: Sequence[pl.DataFrame], overlap: Overlap | None = None) -> pl.DataFrame:
    """One row per day, cell and gear, and per vessel if they are named. Only the same fishing replaces."""
    origins = ordered_origins(files, gear_in_name)
    rows = without_old_editions(with_origins(files, origins), origins, [pl.col("date")])
    if len(origins) > 1:
        common = [name for name in _NAMING if all(name in naming.split() for naming in rows["naming"].unique())]
        place = (pl.col("lat", "lon") / pl.col("cell_degrees").max() + 1e-6).floor()
        named = ["gear_as_typed" if name == "gear" else name for name in common]
        rows = rows.with_columns(slot=pl.struct("date", place, *named).hash())
        slots = rows.group_by("origin", "slot").agg(effort=pl.col("fishing_hours").sum())
        slots = slots.filter(pl.len().over("slot") > 1).with_columns(
            **dict.fromkeys(("kinds", "totals", "fish"), pl.lit([], pl.List(pl.UInt64))),
            unit="slot",
            telling=pl.col("effort") > 0,
            identified="vessel_id" in common or {"gear", "fleet"} <= set(common),
            published=False,
        )
        replaced = settle(slots, None, origins, overlap, Reading("effort")).drop_nulls("verdict")
        rows = rows.join(replaced, ["origin", "slot"], "anti")
    key = [*_CELL, "cell_degrees", "vessel_id"]
    # Two tables of one flag may count the same vessel, so the larger count is all that is sure.
    is_counted = pl.col("origin") == pl.col("origin").sort_by("vessels", "origin").last().over(
        *key, "fleet", "gear_as_typed"
    )
    counted = rows.with_columns(vessels=pl.col("vessels") * is_counted) if len(origins) > 1 else rows
    counted = counted.with_columns(fishing_vessels=pl.col("vessels") * (pl.col("fishing_hours") > 0))
    return _summed(counted, key).sort(key)


def by_cell(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows of `merge_effort`, with named vessels counted."""
    counted = rows.with_columns(vessels=pl.when(pl.col("vessel_id").is_not_null()).then(1).otherwise("vessels"))
    cells = _summed(counted, [*_CELL, "cell_degrees"])
    return cells.select(*_CELL, "fishing_hours", "presence_hours", "vessels", "cell_degrees").sort(_CELL)
