"""The fish in each pen by date, from counts, deaths, harvests and stockings."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from fish_assets.errors import UserError
from fish_assets.tables.fields import Field
from fish_assets.tables.reading import PLACE, Reading
from fish_assets.tables.settings import TableSource
from fish_assets.tables.table import open_tables
from fish_assets.weight.reader import FIELDS

_AMOUNTS = {
    "head_count": "count fish stock stock_count fish_in_pen 存栏量 存塘量",
    "deaths": "dead died morts mortality mortalities 死亡 死亡数",
    "harvested": "harvest harvested_fish sold removed 捕捞数 出塘数",
    "stocked": "added stocking 放养数 投苗数",
}
_FIELDS = (
    *(field for field in FIELDS if field.name in ("pen", "date")),
    *(Field(name, aliases, optional=True) for name, aliases in _AMOUNTS.items()),
)
CHANGES = pl.Schema({"date": pl.String, "pen": pl.String, "head_count": pl.Float64, "change": pl.Float64})


def read_counts(path: Path, reading: Reading, source: TableSource) -> Iterator[pl.DataFrame]:
    """A row may lie in the future, as a planned harvest does."""
    faults = {
        "unreadable date": pl.col("date").is_null(),
        "no pen": pl.col("pen").is_null(),
        "not a number of fish": pl.any_horizontal(~pl.col(*_AMOUNTS).is_between(0, 1e12)),
    }
    for table in open_tables(path, _FIELDS, ("date", "pen"), source, reading):
        if not any(name in table for name in _AMOUNTS):
            table.require("head_count")
        table.describe()
        for cells in table.batches():
            rows = cells.select(PLACE).with_columns(
                date=table.times(cells["date"], years_ahead=5)["clock"].dt.date().cast(pl.String),
                pen=table.text(cells["pen"]),
                **{
                    name: table.numbers(cells, name) if name in table else pl.lit(None, pl.Float64) for name in _AMOUNTS
                },
            )
            change = pl.sum_horizontal("stocked", -pl.col("deaths"), -pl.col("harvested"))
            yield table.screen(cells, rows, faults).with_columns(change=change).select(*CHANGES)


@dataclass(frozen=True)
class HeadCounts:
    at_first: int | Mapping[str, int] | None = None
    changes: pl.DataFrame | None = None

    @cached_property
    def _by_pen(self) -> dict[str | None, list[tuple[str, float | None, float]]]:
        if self.changes is None:
            return {}
        days = self.changes.group_by("pen", "date").agg(
            pl.col("head_count").drop_nulls().last(), pl.col("change").sum()
        )
        return days.sort("date").rows_by_key("pen")

    def on(self, pen: str | None, day: str | None, known: tuple[str, float] | None = None) -> float | None:
        """At a day's end, from the start or from a `known` day and count. A count holds its own day's changes."""
        since, count = known or (
            "",
            self.at_first.get(pen or "") if isinstance(self.at_first, Mapping) else self.at_first,
        )
        for date, counted, change in self._by_pen.get(pen, ()):
            if since < date <= (day or date):
                is_known = count is not None or change > 0
                count = counted if counted is not None else (count or 0) + change if is_known else None
                if count is not None and count < 0:
                    raise UserError(
                        f"By {date}, {-count:,.0f} more fish have left the pen '{pen}' than it had. Check [counts]."
                    )
        return count

    def runs_out(self, pen: str | None, day: str, known: tuple[str, float]) -> bool:
        """Whether the pen is empty at any time from a `known` day and count up to `day`."""
        dates = (date for date, _, _ in self._by_pen.get(pen, ()) if known[0] < date <= day)
        return any(self.on(pen, date, known) == 0 for date in dates)
