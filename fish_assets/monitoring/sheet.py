"""One boat's page, which prints as an inspector's sheet."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import polars as pl
import shapely

from fish_assets.errors import UserError
from fish_assets.frames import TableFile, read_table, scan_table
from fish_assets.monitoring import drawing
from fish_assets.monitoring.cases import GEAR, strongest_first
from fish_assets.periods import shift, span
from fish_assets.report.maps import place_name
from fish_assets.settings import suggest
from fish_assets.tracks.closures import Terms
from fish_assets.voyages.schemas import ACTIVITY

DAYS_SHOWN, MOST_ROWS = 31, 30


def fixes_of(periods: Mapping[str, Collection[str]], files: Mapping[str, TableFile]) -> pl.DataFrame:
    """Each boat's fixes on its days, from the files of `fix_activity`."""
    scans = [ACTIVITY.dtypes.to_frame().lazy()]
    for day, file in files.items():
        if boats := [boat for boat, days in periods.items() if day in days]:
            scans.append(scan_table([file]).filter(pl.col("vessel_id").is_in(boats)))
    return pl.concat(scans).collect()


@dataclass(frozen=True)
class Dossier:
    """All that is known of every boat, but for its fixes."""

    days: pl.DataFrame
    """The first and last day of each vessel and gear."""
    leads: pl.DataFrame
    voyages: pl.DataFrame
    boats: pl.DataFrame
    licences: pl.DataFrame
    aliases: pl.DataFrame
    closures: pl.DataFrame
    """Their `terms` as JSON, and their `area` as WKB in hexadecimal."""
    habits: pl.DataFrame
    """The traits of the listed vessels, and without a vessel_id those of each gear's typical boat."""

    def files(self) -> dict[str, pl.DataFrame]:
        return {f"{table.name}.parquet": getattr(self, table.name) for table in fields(self)}

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(*(read_table(folder / f"{table.name}.parquet") for table in fields(cls)))

    def find(self, wanted: str) -> str:
        """The id of a boat that is given by its id, a second id, or its name in the register."""
        wanted, tracked = wanted.strip(), self.days["vessel_id"].unique().sort()
        for found in (
            tracked.filter(tracked == wanted),
            self.aliases.filter(alias=wanted)["vessel_id"],
            tracked.filter(tracked.str.to_lowercase() == wanted.lower()),
            self.boats.filter(pl.col("name").str.to_lowercase() == wanted.lower())["vessel_id"],
        ):
            if len(found := found.filter(found.is_in(tracked.implode()))) > 1:
                raise UserError(f"'{wanted}' may be any of {', '.join(found.head(10))}. Give one of those ids.")
            if len(found):
                return found.item()
        hint = suggest(wanted, tracked.to_list())
        raise UserError(
            f"No track has the vessel '{wanted}'. {hint if len(hint) < 200 else 'vessel_months.csv lists all.'}"
        )

    def period(self, vessel_id: str, timezone: str, first: str | None = None, last: str | None = None) -> list[str]:
        """By default, the month of track around the boat's strongest lead, or else its last."""
        since, until = self.days.filter(vessel_id=vessel_id).select(pl.col("first").min(), pl.col("last").max()).row(0)
        if first or last:
            return [
                day for day in span(since, until) if (first or "") <= day and day[: len(last or "")] <= (last or "")
            ]
        if (leads := strongest_first(self.leads.filter(vessel_id=vessel_id))).height:
            ended = leads["start"].dt.convert_time_zone(timezone).dt.date().cast(pl.String)[0]
            until = min(max(shift(ended, DAYS_SHOWN // 3), shift(since, DAYS_SHOWN - 1)), until)
        return span(max(since, shift(until, 1 - DAYS_SHOWN)), until)

    def sheet(self, vessel_id: str, days: list[str], fixes: pl.DataFrame, timezone: str) -> dict[str, Any]:
        """The values of the page's template, from the boat's fixes on those days."""
        if fixes.is_empty():
            raise UserError(f"{vessel_id} has no fix on those days. Choose others with --from and --to.")

        def own(table: pl.DataFrame) -> pl.DataFrame:
            return table.filter(vessel_id=vessel_id).with_columns(
                pl.selectors.datetime().dt.convert_time_zone(timezone)
            )

        def within(start: str, end: str) -> pl.Expr:
            return (pl.col(start).dt.date().cast(pl.String) <= days[-1]) & (
                pl.col(end).dt.date().cast(pl.String) >= days[0]
            )

        fixes, all_leads, gears = own(fixes).sort("time"), own(self.leads), own(self.days)["gear"].to_list()
        leads = strongest_first(all_leads.filter(within("start", "end"))).head(MOST_ROWS).sort("start")
        leads = leads.with_row_index("number", 1)
        voyages = own(self.voyages).filter(within("departure", "arrival"))
        areas = {}
        for text, area in self.closures.drop_nulls("area").iter_rows():
            terms = Terms.model_validate_json(text)
            if any(map(terms.holds_on, days)) and (
                not terms.gears or {*gears} & {*terms.gears} or terms.name in leads["subject"]
            ):
                areas[terms.name] = shapely.from_wkb(area)
        boat = next(own(self.boats).drop("vessel_id").iter_rows(named=True), {})
        habits = pl.concat([own(self.habits).head(1), self.habits.filter(pl.col("vessel_id").is_null())])
        return {
            "vessel_id": vessel_id,
            "boat": {name.removeprefix("register_"): value for name, value in boat.items() if value is not None},
            "has_register": self.licences.height > 0,
            "licences": own(self.licences).to_dicts(),
            "aliases": own(self.aliases)["alias"].to_list(),
            "gears": gears,
            "first": days[0],
            "last": days[-1],
            "timezone": timezone,
            "leads": [
                lead | {"place": place_name(round(lead["lat"], 3), round(lead["lon"], 3))} for lead in leads.to_dicts()
            ],
            "other_leads": all_leads.height - leads.height,
            "voyages": voyages.tail(MOST_ROWS).to_dicts(),
            "other_voyages": own(self.voyages).height - min(voyages.height, MOST_ROWS),
            "map": drawing.track_map(fixes, leads, areas),
            "speeds": drawing.speed_chart(fixes, leads.remove(kind=GEAR)),
            "habits": habits.to_dict(as_series=False) if own(self.habits).height else None,
        }
