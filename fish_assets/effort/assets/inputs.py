"""What the effort models learn from, besides the rasters: the daily ocean, and the boats' last hours."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl

from fish_assets.effort import evening, ocean, schemas
from fish_assets.effort.assets.rasters import GridSettings, effort_rasters, fleet_gears, gears_and_grid
from fish_assets.effort.calendar import Calendar
from fish_assets.effort.history import WIND_FORECAST_DAYS, History
from fish_assets.effort.streaming import streamed_history
from fish_assets.effort.wind import read_wind_forecasts
from fish_assets.engine.asset import CUBE_KINDS, Asset, Need, Output, Picker, every, parts, same
from fish_assets.engine.ingest import ingest_asset
from fish_assets.engine.manifest import Feed
from fish_assets.engine.scope import Scope
from fish_assets.engine.settings import In, has
from fish_assets.engine.step import Step
from fish_assets.errors import MissesArea, UserError
from fish_assets.gear.assets.models import vessel_gear
from fish_assets.geo.grid import Corners, Grid
from fish_assets.geo.regrid import sample_centres
from fish_assets.learning.cards import ModelSettings
from fish_assets.monitoring.assets.closures import closed_seasons
from fish_assets.ocean.cells import point_means
from fish_assets.ocean.reader import SUFFIXES, is_typical, read_ocean
from fish_assets.ocean.settings import DAILY_FIELDS, MONTHLY_FIELDS, OceanSources
from fish_assets.periods import shift
from fish_assets.quality.schema import Rule
from fish_assets.tables.formats.opening import TABLE_SUFFIXES
from fish_assets.tables.reading import Reading
from fish_assets.tables.settings import TableSource
from fish_assets.tracks.assets import DaySettings, bounds_of, daily_asset, days
from fish_assets.voyages.assets.activity import CalendarSettings, CellsPerDegree, fix_activity
from fish_assets.voyages.schemas import MIN_COVERAGE


class _Sources(GridSettings):
    ocean: OceanSources
    has_monthly_ocean: bool


class OceanSettings(GridSettings):
    daily_fields: Annotated[list[str], In("ocean")]


class EveningSettings(DaySettings):
    cells_per_degree: CellsPerDegree


class HistorySettings(OceanSettings, CalendarSettings, ModelSettings):
    def calendar(self, seasons: pl.DataFrame, gears: Sequence[str]) -> Calendar:
        """With the `closed_seasons`."""
        for_all = seasons.filter(pl.col("gear").is_null())["start", "end"].rows()
        own = {place: seasons.filter(gear=gear)["start", "end"].rows() for place, gear in enumerate(gears)}
        closed = [*((period.start, period.end) for period in self.closed), *for_all]
        return Calendar(closed, self.holidays, {place: rows for place, rows in own.items() if rows})


def _read_in_box(path: Path, reading: Reading, is_shared: bool, **options: Any) -> Iterator[pl.DataFrame]:
    """A file that the monthly systems share may be meant for their sea alone."""
    try:
        yield from read_ocean(path, reading, **options)
    except MissesArea as miss:
        if not is_shared:
            raise
        reading.note(str(miss))
        reading.skipped["a file of another sea"] += 1


def _ocean_feeds(scope: Scope) -> list[Feed]:
    settings, feeds = scope.settings(_Sources), []
    area = settings.grid().box.padded(1 / settings.cells_per_degree)
    for kind, source in settings.ocean.given(DAILY_FIELDS).items():
        options = {"kind": kind, "area": area, "is_shared": settings.has_monthly_ocean and kind in MONTHLY_FIELDS}
        part = ocean.part_of(kind, is_typical(source))
        feeds.append(Feed(f"ocean.{kind}", source, SUFFIXES, _read_in_box, part, options, ["delay_months"]))
    return feeds


daily_ocean_files = ingest_asset(
    "daily_ocean_files",
    "The ocean files, each cut to the effort box and split by day once.",
    _ocean_feeds,
    has("effort.box", "ocean.daily_fields"),
)


class _WindSource(DaySettings):
    wind_forecast: TableSource


def _wind_feeds(scope: Scope) -> list[Feed]:
    settings = scope.settings(_WindSource)
    options = {"timezone": settings.timezone}
    return [
        Feed("wind_forecast", settings.wind_forecast, TABLE_SUFFIXES, read_wind_forecasts, pl.col("issued"), options)
    ]


wind_forecast_files = ingest_asset(
    "wind_forecast_files",
    "The wind forecasts, split by day of issue.",
    _wind_feeds,
    has("effort.box", "wind_forecast.files"),
)


def _stand_ins(scope: Scope, day: str) -> list[str]:
    def timelines() -> list[ocean.Timeline]:
        sources, found = scope.settings(_Sources).ocean.given(DAILY_FIELDS), scope.parts(daily_ocean_files)
        return [ocean.Timeline.of(kind, found, source.delay_months) for kind, source in sources.items()]

    return [part for timeline in scope.once("ocean timelines", timelines) if (part := timeline.part_for(day))]


@daily_asset(
    "effort",
    schemas.OCEAN,
    kinds=CUBE_KINDS,
    when=daily_ocean_files.when,
    keys=lambda scope: days(scope) if scope.parts(daily_ocean_files) else [],
    needs=[parts(daily_ocean_files, _stand_ins)],
    rules=[
        Rule("unknown_fields", "an ocean field has no value from this day or before", high=0, blocking=False),
        Rule(
            "oldest_days", f"an ocean field is over {ocean.STALE_DAYS} days old", high=ocean.STALE_DAYS, blocking=False
        ),
    ],
    threaded=False,
    code_version=2,
)
def ocean_daily(step: Step[OceanSettings]) -> Output:
    """Each field on the cells' corners, as it was known by the day's end, with a flag for what stands in."""
    grid, fields = step.settings.grid(), step.settings.daily_fields
    corners = Corners(grid.box, grid.cell_degrees)
    # A monthly field stands in for many days in a row.
    regridded: dict[str, np.ndarray] = step.once("regridded", dict)
    for part in regridded.keys() - step.picked(daily_ocean_files):
        del regridded[part]
    for part in step.picked(daily_ocean_files) - regridded.keys():
        lat, lon, values = point_means(step.source_table(daily_ocean_files, part))["lat", "lon", "value"].to_numpy().T
        regridded[part] = sample_centres(lat, lon, values, corners)[0]
    cube = ocean.as_cube(step.key, fields, corners, regridded)
    measures = {"unknown_fields": len(fields) - len(regridded), "oldest_days": np.nan_to_num(cube["age_days"]).max()}
    return Output(cube, measures=measures)


@daily_asset(
    "effort",
    schemas.EVENING,
    when=has("tracks", "effort.box"),
    needs=[same(fix_activity), parts(vessel_gear, optional=True)],
)
def evening_boats(step: Step[EveningSettings]) -> Output:
    """Boats by gear and cell in the day's last hours: fishing, at sea, on their way, and in port."""
    size, (_, day_end) = 1 / step.settings.cells_per_degree, bounds_of(step)
    return Output(evening.evening_cells(step.table(fix_activity), day_end, size, step.parts(vessel_gear)))


def complete_days(scope: Scope, _: str = "") -> list[str]:
    def find() -> list[str]:
        return [day for day, coverage in scope.measures(effort_rasters, "coverage").items() if coverage >= MIN_COVERAGE]

    return scope.once("complete days", find)


def history_needs(pick: Picker, inputs: Sequence[Asset] = ()) -> list[Need]:
    """The rasters of the complete days that `pick` names, and these further daily inputs."""

    def issues_known(scope: Scope, key: str) -> list[str]:
        return sorted({shift(day, -age) for day in pick(scope, key) for age in range(WIND_FORECAST_DAYS)})

    needs = [every(fleet_gears), every(closed_seasons), *(every(daily, pick) for daily in (effort_rasters, *inputs))]
    return needs + [parts(wind_forecast_files, issues_known)] * (ocean_daily in inputs)


def history_of(step: Step, inputs: Sequence[Asset] = ()) -> tuple[History, Sequence[str], Grid]:
    """The days that a step picked through `history_needs`, with their gears and grid."""
    (gears, grid), rasters = gears_and_grid(step), step.cubes(effort_rasters)
    for daily in inputs:
        if step.picked(daily) and (lacking := rasters.keys() - step.picked(daily)):
            raise UserError(f"{daily.name} is not materialized for {min(lacking)}. Run that first.")
    evenings = step.files(evening_boats) if evening_boats in inputs else {}
    oceans = step.cubes(ocean_daily) if ocean_daily in inputs else {}
    history = streamed_history(
        rasters,
        evenings,
        oceans,
        step.settings.daily_fields,
        gears,
        grid,
        step.settings.calendar(step.table(closed_seasons), gears),
    )
    if ocean_daily in inputs and (winds := step.source_rows(wind_forecast_files)):
        means = pl.concat(winds).group_by("issued", "date").agg(pl.col("wind").mean().round(3))
        history = replace(history, expected_wind={(issued, day): wind for issued, day, wind in means.iter_rows()})
    return history, gears, grid
