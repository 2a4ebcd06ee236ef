"""What AIS says of a ship's kind. Most of an AIS file is ships, buoys and stations that do not fish."""

import re

import polars as pl

from fish_assets.tables.fields import Field

OTHER_SHIP = "other_ship"
"""In place of a gear. A declared gear or a licence overrules it, since crews mistype their ship's type."""
FIELDS = (
    Field("ship_type", "shiptype vessel_type ais_ship_type type_name ship_and_cargo_type 船舶类型"),
    Field("station", "type_of_mobile"),
)
# ITU-R M.1371: 30 is fishing, and 0, 38, 39 and 90 to 99 say nothing.
_OTHER_CODES = {*range(20, 30), *range(31, 38), *range(40, 90)}
_OTHER_WORDS = re.compile(
    r"cargo|tanker|passenger|ferry|container|bulk|\btug|towing|dredging|diving|military|sailing|pleasure|yacht|pilot"
    r"|\bsar\b|search and rescue|high.speed|\bhsc\b|\bwig\b|port tender|pollution|law enforcement|medical"
    r"|base station|\baton\b|navigation aid|buoy|man overboard|货船|油轮|油船|客船|拖轮"
)
# ITU-R M.585: coast stations; and aircraft, beacons and aids to navigation.
_COAST_STATION, _OTHER_MMSI = r"^00\d{7}$", r"^(111\d{6}|97[024]\d{6}|99[2-7]\d{6})$"


def is_other_type(kind: object) -> bool:
    """From a ship type's code or words.

    >>> [is_other_type(kind) for kind in (30, "52.0", "Fishing", "Passenger", "Undefined", 0)]
    [False, True, False, True, False, False]
    """
    text = str(kind).strip().lower().removesuffix(".0")
    return int(text) in _OTHER_CODES if text.isdecimal() else "fish" not in text and bool(_OTHER_WORDS.search(text))


def are_other_types(kinds: pl.Series) -> pl.Series:
    return kinds.is_in([kind for kind in kinds.unique().drop_nulls() if is_other_type(kind)]).fill_null(False)


def are_other_stations(fixes: pl.DataFrame, ashore: bool = True) -> pl.Series:
    """By their MMSI. A short id that was padded with zeros looks like a coast station's, which is seen to stay put.

    Coast stations are looked for only where `ashore`, since they send no ship's position report.
    """
    ids, mmsi = fixes["vessel_id"].unique().drop_nulls().cast(pl.String), pl.col("vessel_id")
    others = ids.filter(ids.str.contains(_OTHER_MMSI)).to_list()
    padded = fixes.filter(mmsi.is_in(ids.filter(ids.str.contains(_COAST_STATION)).to_list())).group_by(mmsi)
    moved = pl.max_horizontal(pl.col("lat", "lon").max() - pl.col("lat", "lon").min())
    others += padded.agg(stays=(moved < 0.01) & (pl.len() > 1) & ashore).filter("stays")["vessel_id"].to_list()
    return fixes["vessel_id"].is_in(others).fill_null(False)


def without_mistyped(fixes: pl.DataFrame, licensed: pl.Series | None = None) -> pl.DataFrame:
    """With no gear in place of `OTHER_SHIP`, for the boats that have a gear on another fix or are `licensed`."""
    if not (is_other := fixes["gear"].eq_missing(OTHER_SHIP)).any():
        return fixes
    boats = fixes["vessel_id"].filter(~is_other & fixes["gear"].is_not_null()).unique().to_list()
    fishes = pl.col("vessel_id").is_in([*boats, *(() if licensed is None else licensed.unique())])
    return fixes.with_columns(pl.when(~(fishes & is_other)).then("gear"))
