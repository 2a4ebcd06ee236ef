"""The rows of a catch table that can be compared: one unit of effort, one gear, a month, and a cell that fits."""

import polars as pl

from fish_assets.catch.commissions import commission_of
from fish_assets.errors import UserError
from fish_assets.tables.fields import header_key, typed
from fish_assets.tables.table import Table

HOOKS = "hooks"
_SPELLINGS = {
    HOOKS: "hook NO.HOOKS",
    "days": "day FDAYS D.FISH fishing_days",
    "days at sea": "D.AT.SEA",
    "hours": "hour FHOURS FISH.HOUR",
    "sets": "set NO.SETS",
    "trips": "trip NO.TRIPS",
    "": "none",
}
_UNITS = {header_key(word): unit for unit, words in _SPELLINGS.items() for word in (unit, *words.split())}


def _units_of(table: Table, cells: pl.DataFrame) -> pl.Series:
    known = _UNITS | ({"days": "days at sea"} if commission_of(table).name == "IOTC" else {})
    written = table.text(cells["effort_unit"]).fill_null("")
    return written.replace_strict({text: known.get(header_key(text), text.lower()) for text in written.unique()})


def _without(table: Table, cells: pl.DataFrame, condition: pl.Expr | pl.Series, why: str) -> pl.DataFrame:
    kept = cells.remove(condition)
    if kept.height < cells.height:
        table.reading.skipped[why] += cells.height - kept.height
    return kept


def comparable_rows(table: Table, cells: pl.DataFrame) -> tuple[pl.DataFrame, str]:
    """And the unit of their effort. Effort in unlike units is never added."""
    if table.source.gear and "gear" in table:
        gears = ", ".join(sorted(table.text(cells["gear"]).drop_nulls().unique()))
        cells = _without(table, cells, typed("gear").str.to_uppercase().ne_missing(table.source.gear), "another gear")
        if cells.is_empty():
            raise table.reading.ask_for("another gear", f"{table.name} has no {table.source.gear}, only {gears}")
    if "is_longer" in cells.columns:
        cells = _without(table, cells, pl.col("is_longer"), "not monthly")
        if cells.is_empty():
            raise UserError(f"{table.name} is by quarter or year, not monthly. Use the provider's file by month.")
    cells, unit = _in_one_unit(table, cells) if "effort_unit" in table else (cells, HOOKS)
    if table.source.effort_unit not in (None, unit):
        raise table.reading.ask_for(f'effort_unit = "{unit}"', f"{table.name} has {unit}")
    return _in_cells_that_fit(table, cells), unit


def _in_one_unit(table: Table, cells: pl.DataFrame) -> tuple[pl.DataFrame, str]:
    units = _units_of(table, cells)
    counts = dict(sorted(units.filter(units != "").value_counts().iter_rows(), key=lambda pair: (-pair[1], pair[0])))
    unit = table.source.effort_unit or (next(iter(counts)) if len(counts) == 1 else None)
    if unit is None or unit not in counts:
        found = ", ".join(f"{name} ({rows:,} rows)" for name, rows in counts.items()) or "no unit"
        likely = HOOKS if HOOKS in counts else next(iter(counts), HOOKS)
        raise table.reading.ask_for(f'effort_unit = "{likely}", or another,', f"{table.name} gives effort in {found}")
    table.reading.note(f"effort is in {unit}")
    return _without(table, cells, units != unit, f"effort that is not in {unit}"), unit


def _in_cells_that_fit(table: Table, cells: pl.DataFrame) -> pl.DataFrame:
    commission, wanted = commission_of(table), table.source.cell_degrees
    if commission.cell_degrees:
        cells = cells.with_columns(cell_height=commission.cell_degrees, cell_width=commission.cell_degrees)
    if "cell_height" not in cells.columns:
        return cells
    sides = pl.col("cell_height", "cell_width")
    fits = pl.all_horizontal((sides == 0) | (wanted % sides == 0)).fill_null(False)
    if not cells.select(fits.any()).item():
        least = cells.select(pl.max_horizontal(sides).min()).item() or wanted
        problem = f"{table.name} has {commission.name}'s {least:g} degree cells"
        raise table.reading.ask_for(f"cell_degrees = {least:g}", problem)
    return _without(table, cells, ~fits, f"areas that do not fit into {wanted:g} degree cells")
