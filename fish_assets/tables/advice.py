"""For rows that were set aside: an offending value as it was typed, and the setting that would let them through."""

from collections.abc import Mapping
from typing import Literal

import polars as pl

from fish_assets.tables.columns import Columns
from fish_assets.tables.reading import ROW

Kind = Literal["number", "degrees", "time"]
OVERFLOWING = "Give each column a header, and put quotation marks around a cell that holds the separator."
_TIME_WORDS = ("time", "date", "month", "valid")


def _fields_in(fault: pl.Expr, table: Columns, kinds: Mapping[str, Kind]) -> list[str]:
    """A reader's columns are named after the fields that they come from, as weight_g is after weight."""
    columns = fault.meta.root_names()
    named = [name for name in table.places if any(name == column or f"{name}_" in column for column in columns)]
    if not named and any(word in column for word in _TIME_WORDS for column in columns):
        return [name for name, kind in kinds.items() if kind == "time"]
    return named


def _way_out(table: Columns, name: str, kind: Kind | None, value: str) -> str:
    if kind == "time":
        return 'time_format, such as "%d.%m.%Y %H.%M",'
    if kind == "degrees":
        return "scale.lat and scale.lon if they have another unit, or columns.lat and columns.lon,"
    mark = f'missing = ["{value}"] if that stands for no value'
    return f'{mark}, scale.{name} if it has another unit, or ignore = ["{table.header(name)}"],'


def advice_on(table: Columns, kinds: Mapping[str, Kind], fault: pl.Expr, cells: pl.DataFrame) -> str:
    """`cells` are those of the rows that have the `fault`."""
    names = [name for name in _fields_in(fault, table, kinds) if name in cells.columns]
    if not names or cells.is_empty():
        return ""
    if not (filled := [name for name in names if cells[name].count()]):
        problem = f"In row {cells[ROW][0]}, '{table.header(names[0])}' is blank"
        return str(table.reading.ask_for(f"columns.{names[0]}, if another column has it,", problem))
    # The commonest value is the likeliest mark for a missing one.
    name = max(filled, key=lambda name: max(cells[name].drop_nulls().unique_counts()))
    row = cells.filter(pl.col(name) == cells[name].drop_nulls().mode().sort()[0]).row(0, named=True)
    values = " and ".join(f"'{table.header(one)}' is '{str(row[one])[:60]}'" for one in filled[:3])
    setting = _way_out(table, name, kinds.get(name), str(row[name]).strip()[:60])
    return str(table.reading.ask_for(setting, f"In row {row[ROW]}, {values}"))
