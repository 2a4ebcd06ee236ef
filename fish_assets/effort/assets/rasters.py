"""Daily effort by gear and cell, from tracks or from gridded files, and its exports for sharing."""

import json
from functools import partial
from itertools import groupby, takewhile
from typing import Annotated, Any

import polars as pl

from fish_assets.effort import rasters, schemas
from fish_assets.effort.netcdf import Earlier, variables_of, write_effort_netcdf
from fish_assets.effort.reader import merge_effort
from fish_assets.engine.asset import CUBE_KINDS, Output, asset, every, parts, same
from fish_assets.engine.settings import AssetSettings, In, has
from fish_assets.engine.step import Step
from fish_assets.errors import NotEnoughData
from fish_assets.frames import read_table
from fish_assets.gear.assets.models import vessel_gear
from fish_assets.geo.box import Box
from fish_assets.geo.grid import Grid, extent_of
from fish_assets.report.exports import Labels
from fish_assets.sharing import Masking
from fish_assets.store.hashing import file_sha256
from fish_assets.store.store import SUMMARY
from fish_assets.tables.settings import Overlap
from fish_assets.tracks.assets import DaySettings, daily_asset, effort_files
from fish_assets.tracks.gears import UNKNOWN, with_guesses
from fish_assets.voyages.assets.activity import COVERAGE, CSQUARES, CellsPerDegree, feed_days, vessel_cell_hours
from fish_assets.voyages.assets.results import MinVessels

GEARS, BOATS, TOTALS, FEW_BOATS = (f"{name}.parquet" for name in ("gears", "boats", "totals", "few_boats"))
NETCDF = "effort.nc"
has_effort, has_rasters = has("daily_effort"), has("effort.box")


class GridSettings(AssetSettings):
    box: Annotated[Box | None, In("daily_effort")]
    cells_per_degree: CellsPerDegree

    def grid(self, gears: int = 1) -> Grid:
        assert self.box
        return rasters.raster_grid(self.box, self.cells_per_degree, gears)

    def in_box(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.filter(self.box.holds(pl.col("lat"), pl.col("lon"))) if self.box else rows


class CellSettings(GridSettings):
    overlap: Annotated[Overlap | None, In("daily_effort")]


class ExportSettings(GridSettings, DaySettings, Labels):
    pass


class SharingSettings(ExportSettings):
    min_vessels: MinVessels


def _hours(rows: pl.DataFrame) -> float:
    return float(rows["fishing_hours"].sum())


@daily_asset(
    "effort",
    schemas.EFFORT_CELLS,
    when=has_effort,
    needs=[same(vessel_cell_hours), parts(feed_days), parts(effort_files), parts(vessel_gear, optional=True)],
)
def effort_cells(step: Step[CellSettings]) -> Output:
    """The day's hours and vessels by gear and cell, anywhere on Earth. A cell without a row had none."""
    rows, guesses = step.table(vessel_cell_hours), step.parts(vessel_gear)
    cells, coverage, replaced = schemas.EFFORT_CELLS.dtypes.to_frame(), 0.0, 0.0
    if step.picked(vessel_cell_hours):
        if (feed := step.parts(feed_days)) is None:
            raise NotEnoughData(f"feed_days does not hold {step.key}. Materialize it first.")
        cells, coverage = rasters.effort_from_vessels(rows, guesses), feed.item()
    elif tables := step.source_rows(effort_files):
        rows, coverage = merge_effort(tables, step.settings.overlap), 1.0
        replaced = sum(map(_hours, tables)) - _hours(rows)
        cells = rasters.effort_from_grid(rows, 1 / step.settings.cells_per_degree)
    files = {
        COVERAGE: pl.DataFrame({"date": step.key, "coverage": coverage}),
        GEARS: cells.select("gear").unique().sort("gear"),
        BOATS: rasters.boats_by_gear(step.settings.in_box(rows), guesses).with_columns(date=pl.lit(step.key)),
    }
    return Output(cells.with_columns(date=pl.lit(step.key)), files, {"coverage": coverage, "replaced_hours": replaced})


@asset("effort", schemas.GEARS, when=has_rasters, needs=[every(effort_cells)])
def fleet_gears(step: Step) -> Output:
    """The gears of all days, so that every raster has the same axis."""
    if not step.picked(effort_cells):
        raise NotEnoughData("No day of effort_cells is materialized.")
    return Output(pl.DataFrame({"gear": sorted(set(step.table(effort_cells, GEARS)["gear"])) or [UNKNOWN]}))


def gears_and_grid(step: Step) -> tuple[list[str], Grid]:
    gears = step.table(fleet_gears)["gear"].to_list()
    return gears, step.settings.grid(len(gears))


@daily_asset(
    "effort",
    schemas.RASTERS,
    kinds=CUBE_KINDS,
    when=has_rasters,
    needs=[same(effort_cells), every(fleet_gears)],
    threaded=False,
    code_version=2,
)
def effort_rasters(step: Step[GridSettings]) -> Output:
    """Fishing hours, presence hours and vessels as day x gear x lat x lon. A day without a feed is NaN."""
    coverage = step.table(effort_cells, COVERAGE)["coverage"].item()
    cells, (gears, grid) = step.table(effort_cells), gears_and_grid(step)
    picture = partial(rasters.hours_picture, cells, step.key, grid, "Fishing hours") if coverage else None
    raster = rasters.as_raster(cells, step.key, coverage, gears, grid)
    return Output(raster, measures={"coverage": coverage}, picture=picture)


class SquareSettings(Labels):
    min_vessels: MinVessels


@asset(
    "effort",
    schemas.CSQUARES,
    exports="effort",
    when=has("tracks"),
    may_be_empty=True,
    needs=[every(vessel_cell_hours), parts(vessel_gear, lambda scope, _: scope.parts(vessel_gear), optional=True)],
    masked_by="min_vessels",
)
def effort_csquares(step: Step[SquareSettings]) -> Output:
    """Fishing hours by month, gear and 0.05 degree c-square, anywhere on Earth, as they can be shared."""
    if not (files := step.files(vessel_cell_hours, CSQUARES)):
        raise NotEnoughData("No day of vessel_cell_hours is materialized.")
    masking, guesses, months = Masking(step.settings.min_vessels), step.parts(vessel_gear), []
    for _, days in groupby(files, lambda day: day[:7]):
        hours = read_table([files[day] for day in days])
        hours = with_guesses(hours, None if guesses is None else guesses.unique("vessel_id"))
        months.append(rasters.monthly_csquares(hours, masking))
    table = pl.concat(months)
    return Output(table, step.settings.csv_files(csquares=masking.labelled(table)))


def _earlier_netcdf(step: Step, layout: dict[str, Any]) -> Earlier | None:
    """The last file, if it is intact and laid out alike, so that a new day does not compress years of maps again."""
    if not (previous := step.previous()):
        return None
    record, folder = previous
    before, now = record.recipe.inputs, step.recipe.inputs
    is_intact = all(
        (folder / name).exists() and file_sha256(folder / name) == record.files[name] for name in (NETCDF, SUMMARY)
    )
    if not is_intact or before[fleet_gears.name] != now[fleet_gears.name]:
        return None
    if json.loads((folder / SUMMARY).read_bytes()).get("layout") != layout:
        return None
    days = zip(before[effort_cells.name].items(), now[effort_cells.name].items(), strict=False)
    return Earlier(folder / NETCDF, len(list(takewhile(lambda pair: pair[0] == pair[1], days))))


@asset(
    "effort",
    schemas.FEED_DAYS,
    exports="effort",
    when=has_effort,
    needs=[every(effort_cells), every(fleet_gears)],
    masked_by="min_vessels",
)
def effort_maps(step: Step[SharingSettings]) -> Output:
    """Effort as the files and maps that can be shared: cells with too few boats on a day are hidden."""
    if not step.picked(effort_cells):
        raise NotEnoughData("No day of effort_cells is materialized.")
    settings, everywhere, days = step.settings, step.table(effort_cells), step.table(effort_cells, COVERAGE)
    cells = settings.in_box(everywhere)
    if everywhere.height and cells.is_empty():
        raise NotEnoughData(f"The effort covers {extent_of(everywhere)}, which misses effort.box: {settings.box}.")
    masking = Masking.of(everywhere, settings.min_vessels)
    shared = rasters.for_sharing(cells, masking)
    boats = step.table(effort_cells, BOATS)
    totals = rasters.totals_by_gear(cells, shared, boats, masking)
    rule = f"cells with fewer than {settings.min_vessels} boats on a day are missing" if masking.applies else "unmasked"
    files = settings.csv_files(effort=masking.labelled(shared), coverage=days)
    whole, recent = rasters.for_the_map(shared, days["date"])
    files |= {"whole.parquet": whole, "recent.parquet": recent, TOTALS: masking.labelled(totals)}
    files[FEW_BOATS] = rasters.days_of_few_boats(cells, boats, masking)
    layout = {"masking": rule, "variables": variables_of(shared)}
    if settings.box:
        attributes = {"title": settings.title("daily effort"), "masking": rule, "timezone": settings.timezone}
        arguments = shared, days, *gears_and_grid(step), masking.applies, attributes
        files[NETCDF] = partial(write_effort_netcdf, *arguments, earlier=_earlier_netcdf(step, layout))
    hidden = totals.filter(pl.col("hours").is_null())
    stages = {"hours": everywhere, "hours_in_box": cells, "hours_shown": shared}
    measures = {name: _hours(rows.join(hidden, "gear", "anti")) for name, rows in stages.items()}
    return Output(
        days,
        files,
        measures | {"hidden_gears": hidden.height},
        [rule],
        summary={"hours": {name: round(hours, 3) for name, hours in measures.items()}, "layout": layout},
    )
