"""What the effort models learn from, besides the rasters: the daily ocean, and the boats' last hours."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import xarray as xr

from fish_assets.effort import evening, ocean, schemas
from fish_assets.effort.assets.rasters import (
    effort_grid,
    effort_rasters,
    effort_settings,
    fleet_gears,
    grid_settings,
    has_rasters,
)
from fish_assets.effort.history import Calendar, History
from fish_assets.effort.rasters import planes_of
from fish_assets.engine.asset import Asset, Need, Output, every, parts, same
from fish_assets.engine.ingest import NOT_READ, ingest_asset, read_part, source_files_of
from fish_assets.engine.manifest import Feed, one_by_one
from fish_assets.engine.scope import Scope, Step
from fish_assets.errors import MissesArea, UserError
from fish_assets.frames import read_table
from fish_assets.gear.assets.models import guessed_gears, vessel_gear
from fish_assets.geo.grid import Corners, Grid
from fish_assets.geo.regrid import sample_centres
from fish_assets.learning.cards import card_settings
from fish_assets.ocean.cells import point_means
from fish_assets.ocean.reader import SUFFIXES, is_typical, read_ocean
from fish_assets.ocean.settings import OceanSource
from fish_assets.project import Project
from fish_assets.quality.schema import Rule
from fish_assets.store.store import CUBE, TABLE
from fish_assets.tables.reading import Reading
from fish_assets.tracks.assets import bounds_of, daily_asset, days, has_tracks
from fish_assets.voyages.assets.activity import cells_per_degree, fix_activity
from fish_assets.voyages.schemas import WHOLE_DAY

PAPER_FIELDS = ("sst", "sss", "chl")
MAX_FORECAST_VALUES = 1_000_000
CACHED_BYTES = 2**28


def daily_fields(project: Project) -> dict[str, OceanSource]:
    return project.ocean.given((*PAPER_FIELDS, "wind")) if has_rasters(project) else {}


def _read_in_box(path: Path, reading: Reading, is_shared: bool, **options: Any) -> Iterator[pl.DataFrame]:
    """A file that the monthly systems share may be meant for their sea alone."""
    try:
        yield from read_ocean(path, reading, **options)
    except MissesArea as miss:
        if not is_shared:
            raise
        reading.note(str(miss))
        reading.skipped["a file of another sea"] += 1


def _ocean_feeds(project: Project) -> list[Feed]:
    feeds = []
    for kind, source in daily_fields(project).items():
        area = (grid := effort_grid(project)).box.padded(grid.cell_degrees)
        is_shared = bool(project.grounds or project.habitat) and kind in PAPER_FIELDS
        read = one_by_one(_read_in_box, is_shared=is_shared, source=source, kind=kind, area=area)
        settings = source.but(*NOT_READ, "delay_months") | {"area": area.model_dump(), "shared": is_shared}
        feeds.append(Feed(f"ocean.{kind}", source, SUFFIXES, read, ocean.part_of(kind, is_typical(source)), settings))
    return feeds


daily_ocean_files = ingest_asset(
    "daily_ocean_files", "The ocean files, each cut to the effort box and split by day once.", _ocean_feeds
)


def _stand_ins(scope: Scope, day: str) -> list[ocean.StandIn | None]:
    def timelines() -> list[ocean.Timeline]:
        found = scope.parts(daily_ocean_files)
        return [ocean.Timeline.of(kind, found, own.delay_months) for kind, own in daily_fields(scope.project).items()]

    return [timeline.stand_in(day) for timeline in scope.once("ocean timelines", timelines)]


@daily_asset(
    "effort",
    schemas.OCEAN,
    when=daily_ocean_files.when,
    keys=lambda scope: days(scope) if scope.parts(daily_ocean_files) else [],
    needs=[parts(daily_ocean_files, lambda scope, day: [found.part for found in _stand_ins(scope, day) if found])],
    settings=lambda scope: grid_settings(scope) | {"fields": list(daily_fields(scope.project))},
    rules=[
        Rule("unknown_fields", "an ocean field has no value from this day or before", high=0, blocking=False),
        Rule(
            "oldest_days", f"an ocean field is over {ocean.STALE_DAYS} days old", high=ocean.STALE_DAYS, blocking=False
        ),
    ],
    threaded=False,
)
def ocean_daily(step: Step) -> Output:
    """Each field on the cells' corners, as it was known by the day's end, with a flag for what stands in."""
    grid = effort_grid(step.project)
    corners, chosen = Corners(grid.box, grid.cell_degrees), _stand_ins(step.scope, step.key)
    recent: dict[str, np.ndarray] = step.scope.once("regridded", dict)
    for part in set(recent).difference(step.picked(daily_ocean_files)):
        del recent[part]
    value, flag, age = np.full((len(chosen), *corners.shape), np.nan, "f4"), *np.full((2, len(chosen)), np.nan, "f4")
    for place, found in enumerate(chosen):
        if found:
            if found.part not in recent:
                points = point_means(read_part(step, daily_ocean_files, found.part))
                lat, lon, values = points.select("lat", "lon", "value").to_numpy().T
                recent[found.part] = sample_centres(lat, lon, values, corners)[0]
            value[place].flat, flag[place], age[place] = (
                recent[found.part],
                ocean.FLAGS.index(found.flag),
                found.age_days,
            )
    axes = {"time": np.array([step.key], "datetime64[s]"), "field": np.array([*daily_fields(step.project)], object)}
    flags = {"flag_values": [0, 1, 2], "flag_meanings": " ".join(ocean.FLAGS)}
    variables = {
        "value": ((*axes, "lat", "lon"), value[None]),
        "flag": (tuple(axes), flag[None], flags),
        "age_days": (tuple(axes), age[None]),
    }
    return Output(
        xr.Dataset(variables, axes | corners.cf_coordinates()),
        measures={"unknown_fields": chosen.count(None), "oldest_days": np.nan_to_num(age).max()},
        sources=source_files_of(step, daily_ocean_files),
    )


@daily_asset(
    "effort",
    schemas.EVENING,
    when=lambda project: has_tracks(project) and has_rasters(project),
    needs=[same(fix_activity), parts(vessel_gear, optional=True)],
    settings=lambda scope: cells_per_degree(scope) | scope.project.pick("timezone"),
)
def evening_boats(step: Step) -> Output:
    """Boats by gear and cell in the day's last hours: fishing, at sea, on their way, and in port."""
    size = 1 / effort_settings(step.project).cells_per_degree
    return Output(evening.evening_cells(step.polars(fix_activity), bounds_of(step)[1], size, guessed_gears(step)))


def whole_days(scope: Scope) -> list[str]:
    records = scope.records(effort_rasters)
    return scope.once("whole days", lambda: [day for day in records if records[day].measures["coverage"] >= WHOLE_DAY])


def calendar_of(project: Project) -> Calendar:
    settings = effort_settings(project)
    return Calendar([(period.start, period.end) for period in settings.closed], settings.holidays)


def history_needs(pick: Callable[[Scope, str], Iterable[str]], *inputs: Asset) -> list[Need]:
    """The rasters of the whole days that `pick` names, and these further daily inputs."""
    return [every(fleet_gears), *(every(daily, pick) for daily in (effort_rasters, *inputs))]


def history_settings(scope: Scope) -> dict[str, Any]:
    own = effort_settings(scope.project).pick("closed", "holidays")
    return grid_settings(scope) | own | card_settings(scope)


def history_of(step: Step) -> tuple[History, Sequence[str], Grid]:
    """The days that a step picked, with their gears and grid. They stream from Zarr, and the last read are kept."""
    import zarr

    from fish_assets.effort.forecast import sea_cells

    gears = step.polars(fleet_gears)["gear"].to_list()
    grid, fields = effort_grid(step.project, len(gears)), list(daily_fields(step.project))
    if (values := len(gears) * grid.shape[0] * grid.shape[1]) > MAX_FORECAST_VALUES:
        raise UserError(
            f"Forecasts are limited to {MAX_FORECAST_VALUES:,} gears times cells, and this one has {values:,}. "
            "Change effort.box or effort.cells_per_degree, or run `voyages` for the rasters alone."
        )
    kept = lru_cache(max(CACHED_BYTES // (4 * values), 40))
    files = {}
    for daily in (effort_rasters, evening_boats, ocean_daily):
        files[daily] = step.files(daily, TABLE if daily is evening_boats else CUBE)
        if files[daily] and (lacking := set(files[effort_rasters]) - set(files[daily])):
            raise UserError(f"{daily.name} is not materialized for {min(lacking)}. Run that first.")

    def array(daily: Asset, day: str, name: str) -> np.ndarray:
        return np.asarray(zarr.open_array(files[daily][day] / name, mode="r")[0])

    def boats(day: str) -> np.ndarray:
        cells = read_table(files[evening_boats][day]).filter(pl.col("gear").is_in(gears))
        return np.array([planes_of(cells, layer, gears, grid, 0) for layer in evening.LAYERS])

    def sea_fields(day: str) -> np.ndarray:
        planes = dict(zip(fields, array(ocean_daily, day, "value"), strict=True))
        return np.stack([np.log(planes[kind] + 0.01) if kind == "chl" else planes[kind] for kind in paper], axis=-1)

    def wind(day: str) -> float:
        return float(np.ma.filled(np.ma.masked_invalid(array(ocean_daily, day, "value")[-1]).mean(), np.nan))

    paper = [kind for kind in fields if kind in PAPER_FIELDS]
    history = History(
        step.picked(effort_rasters),
        kept(lambda day: np.nan_to_num(array(effort_rasters, day, "fishing_hours"))),
        sea_cells(grid),
        calendar_of(step.project),
        lru_cache(max(CACHED_BYTES // (20 * values), 2))(boats) if files[evening_boats] else None,
        kept(sea_fields) if files[ocean_daily] and paper else None,
        kept(wind) if files[ocean_daily] and "wind" in fields else None,
    )
    return history, gears, grid
