"""Daily effort by gear and cell, from tracks or from gridded files, and its exports for sharing."""

from functools import partial
from typing import Any

import polars as pl

from fish_assets.effort import rasters, schemas
from fish_assets.effort.netcdf import write_effort_netcdf
from fish_assets.effort.reader import merge_effort
from fish_assets.effort.settings import Effort
from fish_assets.engine.asset import Output, asset, every, parts, same
from fish_assets.engine.ingest import read_bundles, source_files_of
from fish_assets.engine.scope import Scope, Step
from fish_assets.errors import NotEnoughData, UserError
from fish_assets.gear.assets.models import guessed_gears, vessel_gear
from fish_assets.geo.grid import Grid
from fish_assets.project import Project
from fish_assets.report.exports import title_of
from fish_assets.sharing import Masking
from fish_assets.tracks.assets import daily_asset, effort_files, has_tracks
from fish_assets.tracks.gears import UNKNOWN
from fish_assets.voyages.assets.activity import COVERAGE, coverage_of, feed_days, vessel_cell_hours
from fish_assets.voyages.schemas import CELL_HOURS

MAX_RASTER_VALUES = 50_000_000
GEARS, BOATS, TOTALS = "gears.parquet", "boats.parquet", "totals.parquet"


def has_effort(project: Project) -> bool:
    return has_tracks(project) or project.effort is not None


def has_rasters(project: Project) -> bool:
    return project.effort is not None and project.effort.box is not None


def effort_settings(project: Project) -> Effort:
    return project.effort or Effort()


def effort_grid(project: Project, gears: int = 1) -> Grid:
    settings = effort_settings(project)
    assert settings.box
    grid = Grid(settings.box, 1 / settings.cells_per_degree)
    if not 0 < gears * grid.shape[0] * grid.shape[1] <= MAX_RASTER_VALUES:
        raise UserError(
            f"A raster of {gears} gears by {grid.shape[0]} by {grid.shape[1]} cells is not within 1 to "
            f"{MAX_RASTER_VALUES:,} values. Change effort.box or effort.cells_per_degree."
        )
    return grid


def grid_settings(scope: Scope) -> dict[str, Any]:
    return effort_settings(scope.project).pick("box", "cells_per_degree")


@daily_asset(
    "effort",
    schemas.EFFORT_CELLS,
    when=has_effort,
    needs=[same(vessel_cell_hours), parts(feed_days), parts(effort_files), parts(vessel_gear, optional=True)],
    settings=lambda scope: effort_settings(scope.project).pick("box", "cells_per_degree", "overlap"),
    code_version=2,
)
def effort_cells(step: Step) -> Output:
    """The day's hours and vessels by gear and cell, anywhere on Earth. A cell without a row had none."""
    settings, replaced = effort_settings(step.project), 0.0
    if has_tracks(step.project):
        rows, guesses, coverage = step.polars(vessel_cell_hours), guessed_gears(step), coverage_of(step)
        cells = rasters.effort_from_vessels(rows, guesses)
    elif step.picked(effort_files):
        tables = read_bundles(step, effort_files, step.key)
        rows, guesses, coverage = merge_effort(tables, settings.overlap), None, 1.0
        replaced = sum(map(_hours, tables)) - _hours(rows)
        cells = rasters.effort_from_grid(rows, 1 / settings.cells_per_degree)
    else:
        rows, guesses, coverage = CELL_HOURS.dtypes.to_frame(), None, 0.0
        cells = schemas.EFFORT_CELLS.dtypes.to_frame()
    files = {
        COVERAGE: pl.DataFrame({"date": step.key, "coverage": coverage}),
        GEARS: cells.select("gear").unique().sort("gear"),
        BOATS: rasters.boats_by_gear(_in_box(rows, settings), guesses),
    }
    return Output(
        cells.with_columns(date=pl.lit(step.key)),
        dict(files),
        {"coverage": coverage, "replaced_hours": replaced},
        sources=source_files_of(step, effort_files),
    )


def _hours(rows: pl.DataFrame) -> float:
    return float(rows["fishing_hours"].sum())


def _in_box(rows: pl.DataFrame, settings: Effort) -> pl.DataFrame:
    return rows.filter(settings.box.holds(pl.col("lat"), pl.col("lon"))) if settings.box else rows


@asset("effort", schemas.GEARS, when=has_rasters, needs=[every(effort_cells)])
def fleet_gears(step: Step) -> Output:
    """The gears of all days, so that every raster has the same axis."""
    if not step.picked(effort_cells):
        raise NotEnoughData("No day of effort_cells is materialized.")
    return Output(pl.DataFrame({"gear": sorted(set(step.polars(effort_cells, GEARS)["gear"])) or [UNKNOWN]}))


@daily_asset(
    "effort",
    schemas.RASTERS,
    when=has_rasters,
    needs=[same(effort_cells), every(fleet_gears)],
    settings=grid_settings,
    threaded=False,
)
def effort_rasters(step: Step) -> Output:
    """Fishing hours, presence hours and vessels as day x gear x lat x lon. A day without a feed is NaN."""
    gears, coverage = step.polars(fleet_gears)["gear"].to_list(), step.polars(effort_cells, COVERAGE)["coverage"].item()
    grid = effort_grid(step.project, len(gears))
    return Output(
        rasters.as_raster(step.polars(effort_cells), step.key, coverage, gears, grid), measures={"coverage": coverage}
    )


@asset(
    "effort",
    schemas.FEED_DAYS,
    exports="effort",
    when=has_effort,
    needs=[every(effort_cells), every(fleet_gears)],
    settings=lambda scope: grid_settings(scope) | scope.project.pick("name", "simulated", "timezone"),
    min_vessels=lambda project: effort_settings(project).min_vessels,
    code_version=3,
)
def effort_maps(step: Step) -> Output:
    """Effort as the files and maps that can be shared: cells with too few boats on a day are hidden."""
    if not step.picked(effort_cells):
        raise NotEnoughData("No day of effort_cells is materialized.")
    project, settings = step.project, effort_settings(step.project)
    everywhere, days = step.polars(effort_cells), step.polars(effort_cells, COVERAGE)
    cells = _in_box(everywhere, settings)
    if everywhere.height and cells.is_empty():
        lon, lat = (f"{everywhere[axis].min()!s} to {everywhere[axis].max()!s}" for axis in ("lon", "lat"))
        raise NotEnoughData(
            f"The effort covers longitude {lon}, latitude {lat}, which misses effort.box: {settings.box}."
        )
    masking = Masking.of(everywhere, settings.min_vessels)
    shared = rasters.for_sharing(cells, masking)
    rule = f"cells with fewer than {settings.min_vessels} boats on a day are missing" if masking.applies else "unmasked"
    files: dict[str, Any] = {
        "effort.csv": project.labelled(masking.labelled(shared)),
        "coverage.csv": project.labelled(days),
        "period.parquet": rasters.by_period(shared),
        TOTALS: masking.labelled(rasters.totals_by_gear(cells, shared, step.polars(effort_cells, BOATS), masking)),
    }
    if has_rasters(project):
        gears = step.polars(fleet_gears)["gear"].to_list()
        attributes = {"title": title_of(project, "daily effort"), "masking": rule, "timezone": project.timezone}
        files["effort.nc"] = partial(
            write_effort_netcdf, shared, days, gears, effort_grid(project, len(gears)), masking.applies, attributes
        )
    hidden = files[TOTALS].filter(pl.col("hours").is_null())
    stages = {"hours": everywhere, "hours_in_box": cells, "hours_shown": shared}
    measures = {name: _hours(rows.join(hidden, "gear", "anti")) for name, rows in stages.items()}
    return Output(days, files, measures | {"hidden_gears": hidden.height}, notes=[rule])
