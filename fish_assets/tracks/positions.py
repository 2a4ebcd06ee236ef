"""Positions in degrees, from a table that may hold them projected, swapped or as whole numbers."""

import polars as pl

from fish_assets.tables.table import Table
from fish_assets.tracks.speeds import agrees_with_positions

_UNITS_PER_DEGREE = (600_000, 1_000_000, 10_000_000, 100_000, 60_000, 3_600_000)
"""AIS's own, and those of common databases."""


def positions(table: Table, cells: pl.DataFrame, fixes: pl.DataFrame, crs: str | None) -> pl.DataFrame:
    """`fixes`, which have their times and speeds, with `lat` and `lon`."""
    is_xy = table.key_of("lon") in ("x", "easting")
    if crs and (is_xy or "lon" in table.source.columns):
        return fixes.with_columns(_unprojected(table, cells, crs))
    fixes = fixes.with_columns(lat := table.degrees(cells["lat"]), lon := table.degrees(cells["lon"]))
    if (lon.abs() > 360).sum() > len(lon) / 2 and "lon" not in table.stated_units:
        if is_xy or not (lon.drop_nans() % 1 == 0).all():
            problem = f"{table.name}: {cells['lon'][0]} in column '{table.header('lon')}' is not in degrees"
            raise table.reading.ask_for("crs, or else scale.lat and scale.lon,", problem)
        return _in_degrees(table, fixes)
    if (lat.abs() > 90).sum() > len(lat) / 2 and (lon.abs() <= 90).all():
        setting = f'columns.lat = "{table.header("lon")}" and columns.lon = "{table.header("lat")}"'
        raise table.reading.ask_for(setting, f"{table.name}: with a latitude of {lat[0]}, the columns look swapped")
    return fixes


def _unprojected(table: Table, cells: pl.DataFrame, crs: str) -> list[pl.Series]:
    import pyproj

    try:
        transformer = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
    except pyproj.exceptions.ProjError:
        raise table.reading.ask_for("another crs", f"'{crs}' is not a known projection") from None
    table.reading.note(f"x and y are projected: {crs}")
    lon, lat = transformer.transform(table.numbers(cells, "lon").to_numpy(), table.numbers(cells, "lat").to_numpy())
    return [pl.Series("lat", lat).round(9), pl.Series("lon", lon).round(9)]


def _in_degrees(table: Table, fixes: pl.DataFrame) -> pl.DataFrame:
    """The one unit under which the vessels sail as fast as they report."""
    scaled = {units: fixes.with_columns(pl.col("lat", "lon") / units) for units in _UNITS_PER_DEGREE}
    is_on_globe = ((pl.col("lat").abs() <= 90) & (pl.col("lon").abs() <= 360)).mean() > 0.5
    possible = {units: some for units, some in scaled.items() if some.select(is_on_globe).item()}
    fitting = [units for units, some in possible.items() if agrees_with_positions(some)]
    if len(fitting) != 1:
        places = (f'"1/{units}" for ({some["lat"][0]:.5g}, {some["lon"][0]:.5g})' for units, some in possible.items())
        problem = f"{table.name}: the position ({fixes['lat'][0]:.0f}, {fixes['lon'][0]:.0f}) is not in degrees"
        raise table.reading.ask_for(f"scale.lat and scale.lon, to {' or '.join(places) or 'their unit'},", problem)
    table.factors |= dict.fromkeys(("lat", "lon"), 1 / fitting[0])
    table.reading.note(f"by the reported speeds, positions are degrees times {fitting[0]:,}")
    return possible[fitting[0]]
