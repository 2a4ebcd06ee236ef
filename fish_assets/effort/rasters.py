"""A day's effort by gear and cell, as a table and as a raster, and the masking of what is shared."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import xarray as xr

from fish_assets.errors import UserError
from fish_assets.frames import summed_hours
from fish_assets.geo.box import Box, cell_index, wrap_longitude
from fish_assets.geo.csquares import csquare
from fish_assets.geo.grid import Grid
from fish_assets.sharing import Masking
from fish_assets.tracks.gears import with_guesses

MAX_RASTER_VALUES, DAYS_MAPPED = 50_000_000, 62
_ROUNDING_SHARE = 5e-4
"""A smaller overlap comes from the rounded coordinates in a file."""
CELL = ["gear", "lat", "lon"]
_FISHING_IDS = pl.col("vessel_id").filter(pl.col("fishing_hours") > 0)
RASTER_AMOUNTS = ["fishing_hours", "presence_hours", "vessels", "predicted_gear_hours"]


def raster_grid(box: Box, cells_per_degree: int, gears: int = 1) -> Grid:
    grid = Grid(box, 1 / cells_per_degree)
    if not 0 < gears * grid.shape[0] * grid.shape[1] <= MAX_RASTER_VALUES:
        raise UserError(
            f"A raster of {gears} gears by {grid.shape[0]} by {grid.shape[1]} cells is not within 1 to "
            f"{MAX_RASTER_VALUES:,} values. Change effort.box or effort.cells_per_degree."
        )
    return grid


def _boats_at_once(hours: pl.DataFrame) -> pl.DataFrame:
    """The most ids of a cell that were reporting at one moment. Ids that follow each other may be one boat."""
    reporting = hours.drop_nulls("first_fix")
    events = pl.concat(
        reporting.select("cell", time=end, present=pl.lit(step), fishing=(pl.col("fishing_hours") > 0) * step)
        for end, step in (("first_fix", 1), ("last_fix", -1))
    )
    # A cell's events sum to nothing, so one running sum serves all cells.
    counts = events.sort("cell", "time", "present").with_columns(pl.col("present", "fishing").cum_sum())
    return counts.group_by("cell").agg(boats_present=pl.col("present").max(), boats_fishing=pl.col("fishing").max())


def effort_from_vessels(hours: pl.DataFrame, guesses: pl.DataFrame | None = None) -> pl.DataFrame:
    """A day of `cell_hours`, summed over vessels. `guesses` has a `predicted` gear for some that declared none."""
    hours = with_guesses(hours.cast({"gear": pl.String}), guesses)
    hours = hours.with_columns(predicted_gear_hours=pl.col("fishing_hours") * pl.col("guessed"))
    sums = pl.col("fishing_hours", "presence_hours", "predicted_gear_hours").sum().round(5)
    cells = hours.group_by(CELL).agg(sums, vessels=pl.len()).with_row_index("cell")
    boats = _boats_at_once(hours.join(cells.select(*CELL, "cell"), CELL))
    counted = cells.join(boats, "cell", "left").drop("cell")
    return counted.with_columns(pl.col("boats_present", "boats_fishing").fill_null(0)).sort(CELL)


def monthly_csquares(days: pl.DataFrame, masking: Masking) -> pl.DataFrame:
    """Fishing hours by month, gear and c-square, from each vessel's. Squares of too few boats are left out."""
    square = ["month", *CELL]
    days = days.with_columns(month=pl.col("date").str.head(7)).cast({"gear": pl.String})
    by_vessel = days.group_by(*square, "vessel_id").agg(
        pl.col("fishing_hours").sum(), pl.col("first_fix").min(), pl.col("last_fix").max()
    )
    squares = by_vessel.group_by(square).agg(summed_hours("fishing_hours"), vessels=pl.len()).with_row_index("cell")
    boats = _boats_at_once(by_vessel.join(squares.select(*square, "cell"), square))
    shown = squares.join(boats, "cell", "left").filter(masking.allows("boats_fishing")).sort(square)
    name = csquare(pl.col("lat"), pl.col("lon")).alias("csquare")
    return shown.select("month", "gear", name, "lat", "lon", "fishing_hours", "vessels")


def _fewest_vessels(ids: pl.Expr, counts: str) -> pl.Expr:
    """One vessel may be counted in several source cells, so without ids the most in any of them is all that is sure."""
    named = pl.when(pl.col("vessel_id").count() > 0).then(ids.drop_nulls().n_unique())
    return pl.max_horizontal(named, pl.col(counts).max())


def boats_by_gear(rows: pl.DataFrame, guesses: pl.DataFrame | None = None) -> pl.DataFrame:
    """How many boats of each gear surely fished, from a day of `cell_hours` or of gridded effort."""
    if "first_fix" not in rows.columns:
        return rows.group_by("gear").agg(boats=_fewest_vessels(_FISHING_IDS, "fishing_vessels").cast(pl.Float64))
    hours = with_guesses(rows.cast({"gear": pl.String}), guesses).filter(pl.col("fishing_hours") > 0)
    boats = _boats_at_once(hours.unique(["gear", "vessel_id"]).with_columns(cell="gear"))
    return boats.select(gear="cell", boats=pl.col("boats_fishing").cast(pl.Float64))


def effort_from_grid(source: pl.DataFrame, size: float) -> pl.DataFrame:
    """A day of gridded effort on cells of `size`. A source cell's hours are shared by area among those it overlaps."""
    shared = source.with_columns(share=pl.lit(1.0)).with_row_index("source")
    for axis in ("lat", "lon"):
        low, high = (pl.col(axis) + side * pl.col("cell_degrees") / 2 for side in (-1, 1))
        cells = pl.int_ranges(cell_index(low, size).cast(pl.Int64), cell_index(high, size).cast(pl.Int64) + 1)
        edge = pl.col("index") * size
        overlap = (pl.min_horizontal(high, edge + size) - pl.max_horizontal(low, edge)) / pl.col("cell_degrees")
        shared = (
            shared.with_columns(index=cells)
            .explode("index")
            .with_columns(overlap=overlap)
            .filter(pl.col("overlap") > _ROUNDING_SHARE)
            .with_columns((edge + size / 2).alias(axis), share=pl.col("share") * pl.col("overlap"))
        )
    shared = shared.with_columns(pl.col("share") / pl.col("share").sum().over("source"))
    hours = pl.col("fishing_hours", "presence_hours")
    return (
        shared.with_columns(pl.col("lat").round(6), wrap_longitude(pl.col("lon")).round(6))
        .group_by(CELL)
        .agg(
            pl.when(hours.is_not_null().all()).then((hours * pl.col("share")).sum().round(5)),
            vessels=_fewest_vessels(pl.col("vessel_id"), "vessels"),
            boats_fishing=_fewest_vessels(_FISHING_IDS, "fishing_vessels"),
        )
        .with_columns(boats_present="vessels", predicted_gear_hours=0.0)
        .sort(CELL)
    )


def planes_of(cells: pl.DataFrame, amount: str, gears: Sequence[str], grid: Grid, elsewhere: float) -> np.ndarray:
    """One amount as a (gear, lat, lon) array."""
    place = grid.locate(cells["lat"].to_numpy(), cells["lon"].to_numpy())
    gear = cells["gear"].cast(pl.Enum(gears)).to_physical().to_numpy()
    planes = np.full((len(gears), np.prod(grid.shape)), elsewhere, np.float32)
    planes[gear[place >= 0], place[place >= 0]] = cells[amount].to_numpy()[place >= 0]
    return planes.reshape(len(gears), *grid.shape)


def as_raster(cells: pl.DataFrame, day: str, coverage: float, gears: Sequence[str], grid: Grid) -> xr.Dataset:
    """A cell without a row is zero. A day without a feed, and an amount that the source lacks, are NaN."""
    coordinates = {"time": np.array([day], "datetime64[s]"), "gear": np.array(gears, object), **grid.cf_coordinates()}
    variables: dict[str, tuple] = {"coverage": ("time", [coverage])}
    for name in RASTER_AMOUNTS:
        elsewhere = 0 if coverage and not cells[name].has_nulls() else np.nan
        variables[name] = (("time", "gear", "lat", "lon"), planes_of(cells, name, gears, grid, elsewhere)[None])
    return xr.Dataset(variables, coordinates)


def for_sharing(cells: pl.DataFrame, masking: Masking) -> pl.DataFrame:
    """Only what enough boats made up."""
    many_fished = masking.allows("boats_fishing")
    flagged = cells.filter(masking.allows("boats_present")).with_columns(
        pl.when(many_fished).then("fishing_hours"),
        # A flag, since the predicted hours themselves may be one boat's.
        includes_predicted_gear=(pl.col("predicted_gear_hours") > 0) & many_fished,
    )
    return flagged.drop("boats_present", "boats_fishing", "predicted_gear_hours")


def for_the_map(shared: pl.DataFrame, days: pl.Series) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The fishing hours of the whole period, and those of each of its last days."""
    fished = shared.filter(pl.col("fishing_hours") > 0).select("date", *CELL, "fishing_hours")
    whole = fished.group_by(CELL).agg(summed_hours("fishing_hours")).sort(CELL)
    return whole, fished.filter(pl.col("date") >= days.tail(DAYS_MAPPED)[0])


def totals_by_gear(cells: pl.DataFrame, shared: pl.DataFrame, boats: pl.DataFrame, masking: Masking) -> pl.DataFrame:
    """Each gear's fishing hours and the share of them that masking leaves. Blank for a gear with too few `boats`."""
    hours = summed_hours("fishing_hours")
    totals = cells.group_by("gear").agg(hours=hours, predicted=summed_hours("predicted_gear_hours"))
    totals = totals.join(shared.group_by("gear").agg(shown=hours), "gear", "left")
    totals = totals.join(boats.group_by("gear").agg(pl.col("boats").max()), "gear", "left")
    totals = totals.with_columns(pl.col("shown").fill_null(0) / pl.col("hours"))
    return totals.select("gear", pl.when(masking.allows("boats")).then(pl.col("hours", "predicted", "shown"))).sort(
        "gear"
    )


def days_of_few_boats(cells: pl.DataFrame, boats: pl.DataFrame, masking: Masking) -> pl.DataFrame:
    """The dates on which a gear fished with too few `boats` for its total to be shown."""
    fished = cells.filter(pl.col("fishing_hours") > 0).select("date", "gear").unique()
    few = fished.join(boats.filter(masking.allows("boats")), ["date", "gear"], "anti")
    return few.sort("date", "gear") if masking.applies else few.clear()


def hours_picture(rows: pl.DataFrame, day: str, grid: Grid, caption: str) -> bytes:
    """A day's fishing hours of all gears."""
    from fish_assets.report.pictures import map_picture

    cells = rows.filter(date=day).group_by("lat", "lon").agg(pl.col("fishing_hours").sum())
    plane = grid.paint(*(column.to_numpy() for column in cells.filter(pl.col("fishing_hours") >= 0.05)))
    return map_picture(plane, grid, f"{caption} on {day}")
