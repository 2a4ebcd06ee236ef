"""The rows of a catch table that can be compared: one unit of effort, one gear, a month, and a cell that fits."""

from typing import Any

import polars as pl

from fish_assets.catch.commissions import commission_of
from fish_assets.catch.settings import CatchSource
from fish_assets.catch.units import HOOKS
from fish_assets.errors import UserError
from fish_assets.tables.fields import Field, header_key, header_keys, typed
from fish_assets.tables.table import Table

_HEADERS = {
    HOOKS: "hooks hhooks n_hooks num_hooks number_of_hooks hooks_set 钩数 下钩数 钓钩数",
    "days": "days days_fished fishing_days n_days num_days 作业天数 天数",
    "sets": "sets n_sets num_sets number_of_sets hauls tows 网次数",
    "hours": "hours hours_fished fishing_hours tow_hours trawl_hours duration_h duration_hours 作业时长 拖网时间",
}
_MULTIPLES = {"n": 1, "number": 1, "hundreds": 100, "100s": 100, "x100": 100}
_MULTIPLES |= {"thousands": 1000, "1000s": 1000, "000s": 1000, "x1000": 1000, "1000": 1000, "千钩": 1000}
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


def with_effort_settled(source: CatchSource) -> tuple[CatchSource, Field]:
    """A project maps effort by the name of its unit. Where it says to count sets or days, each row brings one."""
    changes: dict[str, Any] = {}
    for setting in ("columns", "constants", "scale"):
        given = getattr(source, setting)
        changes[setting] = {"effort" if name in _HEADERS else name: value for name, value in given.items()}
        changes["effort_unit"] = changes.get("effort_unit") or next((name for name in given if name in _HEADERS), None)
    unit = changes["effort_unit"] = source.effort_unit or changes["effort_unit"]
    if unit in ("sets", "days"):
        changes["constants"].setdefault("effort", "1")
    headers = _HEADERS.get(unit or "", "") if unit else " ".join(_HEADERS.values())
    return source.model_copy(update=changes), Field("effort", f"{headers} effort 努力量", _MULTIPLES)


def _unit_in_header(table: Table) -> str:
    unit, key = table.source.effort_unit, table.key_of("effort")
    fitting = [name for name, headers in _HEADERS.items() if key.startswith(tuple(header_keys(headers)))]
    if not (unit or fitting):
        problem = f"{table.name}: column '{table.header('effort')}' does not say its unit"
        raise table.reading.ask_for('effort_unit = "hooks", "days", "sets" or "hours"', problem)
    return unit or fitting[0]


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
    cells, unit = _in_one_unit(table, cells) if "effort_unit" in table else (cells, _unit_in_header(table))
    table.reading.note(f"effort is in {unit}")
    return _in_cells_that_fit(table, cells), unit


def _in_one_unit(table: Table, cells: pl.DataFrame) -> tuple[pl.DataFrame, str]:
    units = _units_of(table, cells)
    counts = dict(sorted(units.filter(units != "").value_counts().iter_rows(), key=lambda pair: (-pair[1], pair[0])))
    unit = table.source.effort_unit or (next(iter(counts)) if len(counts) == 1 else None)
    if unit is None or unit not in counts:
        found = ", ".join(f"{name} ({rows:,} rows)" for name, rows in counts.items()) or "no unit"
        likely = HOOKS if HOOKS in counts else next(iter(counts), HOOKS)
        raise table.reading.ask_for(f'effort_unit = "{likely}", or another,', f"{table.name} gives effort in {found}")
    return _without(table, cells, units != unit, f"effort that is not in {unit}"), unit


def _in_cells_that_fit(table: Table, cells: pl.DataFrame) -> pl.DataFrame:
    commission, wanted = commission_of(table), table.source.cell_degrees
    if size := commission.cell_degrees:
        cells = cells.with_columns(cell_height=size, cell_width=size)
    if "cell_height" not in cells.columns:
        return cells
    sides = pl.col("cell_height", "cell_width")
    fits = pl.all_horizontal((sides == 0) | (wanted % sides == 0)).fill_null(False)
    if not cells.select(fits.any()).item():
        least = cells.select(pl.max_horizontal(sides).min()).item() or wanted
        problem = f"{table.name} has {commission.name}'s {least:g} degree cells"
        raise table.reading.ask_for(f"cell_degrees = {least:g}", problem)
    return _without(table, cells, ~fits, f"areas that do not fit into {wanted:g} degree cells")
