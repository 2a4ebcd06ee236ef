"""Where the boats were in a day's last hours, which says more of tomorrow than the day's sum does."""

import polars as pl

from fish_assets.geo.box import cell_centre, wrap_longitude
from fish_assets.tracks.gears import with_guesses

LAYERS = ("fishing_late", "fishing_last", "at_sea", "heading_for", "in_port")
_HOUR = 3_600_000
LATE_HOURS, LAST_HOURS, AHEAD_HOURS = 8, 2, 2


def evening_cells(fixes: pl.DataFrame, day_end: int, size: float, guesses: pl.DataFrame | None = None) -> pl.DataFrame:
    """Boats by gear and cell in each of `LAYERS`. `fixes` are one day's, in order, with `fishing` and `in_port`."""
    gear, ago = pl.col("gear").cast(pl.String), pl.col("ago")
    fixes = fixes.with_columns(gear, ago=(day_end - pl.col("time").to_physical()) / _HOUR).filter(ago < LATE_HOURS)
    fixes = with_guesses(fixes, guesses)

    def onward(axis: str) -> pl.Expr:
        moved = wrap_longitude(pl.col(axis).last() - pl.col(axis).first())
        return pl.col(axis).last() + AHEAD_HOURS * moved / (ago.first() - ago.last() + 0.01)

    by_boat = fixes.filter(ago < 1).group_by("vessel_id", maintain_order=True)
    last = by_boat.agg(
        pl.col("gear", "lat", "lon", "in_port").last(), to_lat=onward("lat"), to_lon=onward("lon"), boats=1.0
    )
    share = {"boats": 1 / pl.len().over("vessel_id")}
    layers = [
        fixes.with_columns(**share).filter("fishing"),
        fixes.filter(ago < LAST_HOURS).with_columns(**share).filter("fishing"),
        last.remove("in_port"),
        last.remove("in_port").with_columns(lat=pl.col("to_lat").clip(-89, 89), lon="to_lon"),
        last.filter("in_port"),
    ]
    lat, lon = (cell_centre(pl.col(axis), size) for axis in ("lat", "lon"))
    boats = pl.concat(
        rows.select("gear", "boats", lat=lat.round(6), lon=wrap_longitude(lon).round(6), layer=pl.lit(name))
        for name, rows in zip(LAYERS, layers, strict=True)
    )
    sums = {name: pl.col("boats").filter(layer=name).sum().round(4) for name in LAYERS}
    return boats.group_by("gear", "lat", "lon").agg(**sums).sort("gear", "lat", "lon")
