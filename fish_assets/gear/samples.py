"""What a classifier sees of a voyage or of a vessel: its stretches, summed and turned into shares."""

from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import numpy as np
import polars as pl
from scipy import sparse

from fish_assets.gear import habits
from fish_assets.geo.box import wrap_longitude
from fish_assets.geo.distance import KM_PER_DEGREE

MIN_SEA_HOURS = 3
"""With less time at sea than this, a track says too little."""
WORKING_KN = 5
_SHAPE_GRIDS = (4, 8, 16, 32, 64)
SHARES = "share of sea time: "
Numbers = TypeVar("Numbers", np.ndarray, pl.Expr)


@dataclass(frozen=True)
class Samples:
    heads: pl.DataFrame
    """A row for each sample: vessel_id, gear, voyage_id (null for a vessel), start and sea_hours."""
    movement: pl.DataFrame
    """How it moved at sea. Nothing here knows where."""
    context: pl.DataFrame
    """How it lay in port, how far out it went, and how its transponder reports."""
    places: pl.DataFrame
    """Its hours by place: sample, in_port, lat, lon and hours."""

    def __getitem__(self, wanted: pl.Series | np.ndarray) -> "Samples":
        if (wanted := pl.Series(wanted)).all():
            return self
        renumbered = pl.lit(wanted.cum_sum().cast(pl.Int64) - 1).gather("sample")
        places = self.places.filter(wanted.gather(self.places["sample"])).with_columns(sample=renumbered)
        return Samples(self.heads.filter(wanted), self.movement.filter(wanted), self.context.filter(wanted), places)

    def with_copies(self, copies: "Samples") -> "Samples":
        """With other views of the same vessels, to train on. Like voyages, those are not counted as vessels."""
        heads = pl.concat([self.heads, copies.heads.with_columns(voyage_id=pl.lit("copy"))])
        places = pl.concat(
            [self.places, copies.places.with_columns(pl.col("sample") + self.heads.height)], how="vertical_relaxed"
        )
        return Samples(
            heads, pl.concat([self.movement, copies.movement]), pl.concat([self.context, copies.context]), places
        )

    def working_speeds(self, scale: np.ndarray | float = 1) -> np.ndarray:
        """Sample x speed class: the shares of its time at sea below steaming, were it `scale` times as fast."""
        shares = np.nan_to_num(
            self.movement.select(SHARES + name for name in habits.columns_of(habits.SPEEDS)).to_numpy()
        )
        edges = np.array([0, *habits.speed_cuts()])
        below = np.column_stack([np.zeros(len(shares)), shares.cumsum(axis=1)[:, :-1]])
        wanted = edges[edges <= WORKING_KN] / np.broadcast_to(scale, len(shares))[:, None]
        slower = np.array([np.interp(row, edges, known) for row, known in zip(wanted, below, strict=True)]).reshape(
            wanted.shape
        )
        return np.diff(slower) / (slower[:, -1:] + 1e-3)

    def usual_interval(self) -> np.ndarray:
        """The class of time between fixes in which each spent most of its time at sea."""
        return np.nan_to_num(
            self.context.select(SHARES + name for name in habits.columns_of(habits.INTERVALS)).to_numpy()
        ).argmax(axis=1)


def make_samples(stretches: pl.DataFrame, places: pl.DataFrame, voyages: pl.DataFrame, vessels: bool = True) -> Samples:
    """A sample for each voyage, and for each vessel under each gear that it declared."""
    rows = stretches.select("vessel_id", "gear", "in_port", "start", "hours").with_row_index("row")
    trips = voyages.select("vessel_id", "voyage_id", "departure", "arrival").sort("departure")
    sailed = (
        rows.remove("in_port")
        .sort("start")
        .join_asof(trips, left_on="start", right_on="departure", by="vessel_id", check_sortedness=False)
        .filter(pl.col("start") <= pl.col("arrival"))
        .with_columns(pl.col("gear").last().over("voyage_id"))
    )
    as_vessels = rows.with_columns(voyage_id=pl.lit(None, pl.String)) if vessels else rows.clear()
    keys = ["vessel_id", "gear", "voyage_id"]
    members = pl.concat([as_vessels, sailed.drop("departure", "arrival")], how="diagonal")
    sea_hours = pl.col("hours").filter(~pl.col("in_port")).sum().round(2)
    heads = (
        members.group_by(keys).agg(pl.col("start").min(), sea_hours=sea_hours).sort("vessel_id", "start", "voyage_id")
    )
    members = members.join(heads.select(keys).with_row_index("sample"), keys, nulls_equal=True).sort("sample", "row")

    @cache
    def all_shares(in_port: bool) -> np.ndarray:
        some = members.filter(in_port=in_port)
        adder = sparse.csr_array(
            (np.ones(some.height, np.float32), (some["sample"], some["row"])), (heads.height, rows.height)
        )
        hours = adder @ rows["hours"].to_numpy()
        return (adder @ stretches["by_class"].to_numpy() / np.where(hours > 0, hours, np.nan)[:, None]).astype(
            np.float32
        )

    def shares(in_port: bool, tables: list[tuple[str, ...]], prefix: str) -> pl.DataFrame:
        names = habits.columns_of(tables)
        # By way of one column, since Polars takes in an array's hundreds of columns slowly.
        together = pl.Series(all_shares(in_port).take(habits.places_of(names), axis=1))
        return together.arr.to_struct([prefix + name for name in names]).struct.unnest()

    spots = _places_of(members, places)
    index = pl.DataFrame({"sample": np.arange(heads.height)})
    shape = index.join(_shapes(spots.remove("in_port")), "sample", "left", maintain_order="left").drop("sample")
    calls = members.group_by("sample", maintain_order=True).agg(
        (pl.col("hours").filter("in_port").sum() / pl.col("hours").sum()).alias("share of time in port"),
        (24 * (pl.col("in_port").cast(int).diff() > 0).sum() / pl.col("hours").sum()).alias("port calls a day"),
    )
    return Samples(
        heads,
        pl.concat(
            [
                shares(False, habits.MOVEMENT, SHARES),
                shape,
                _alignment(shares(False, habits.AXES, "")),
                heads.select(pl.col("sea_hours").clip(upper_bound=96).alias("hours at sea")),
            ],
            how="horizontal",
        ),
        pl.concat(
            [
                shares(False, habits.TRANSPONDER + habits.COASTWISE, SHARES),
                shares(True, habits.IN_PORT, "share of port time: "),
                calls.drop("sample"),
            ],
            how="horizontal",
        ),
        spots,
    )


def place_number(group: Numbers, lat: Numbers, lon: Numbers) -> Numbers:
    """One integer for a place and a 64-bit group, which sorts and joins far faster than they do."""
    return (group * 2**18 + lat) * 2**19 + lon


def summed_by_place(places: pl.DataFrame) -> pl.DataFrame:
    """A row for each sample, state and place, by sample."""
    sample, in_port, lat, lon = (places[name].to_numpy() for name in ("sample", "in_port", "lat", "lon"))
    keys = place_number(sample * 2 + in_port, lat, lon)
    order = np.argsort(keys, kind="stable")
    firsts = np.flatnonzero(np.diff(keys[order], prepend=np.iinfo(np.int64).min))
    return places[order[firsts]].with_columns(hours=np.add.reduceat(places["hours"].to_numpy()[order], firsts))


def _places_of(members: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """Each stretch's places lie together, so it is enough to join where they start and end."""
    stretch = pl.col("vessel_id", "start").to_physical()
    starts = places.with_row_index("first").filter(pl.any_horizontal(stretch.ne_missing(stretch.shift())))
    spans = starts.select("vessel_id", "start", "first", end=pl.col("first").shift(-1, fill_value=places.height))
    spanned = members.join(spans, ["vessel_id", "start"], maintain_order="left")
    rows = spanned.select(pl.col("sample").cast(pl.Int64), "in_port", row=pl.int_ranges("first", "end")).explode("row")
    return summed_by_place(rows.drop("row").hstack(places.select("lat", "lon", "hours")[rows["row"]]))


def _alignment(axes: pl.DataFrame) -> pl.DataFrame:
    """At each speed, from 0 for courses in all directions to 1 for courses along one line."""
    names = [f"courses lining up, {speed}" for speed in habits.speed_classes()]
    shares = axes.to_numpy().reshape(axes.height, len(names), axes.width // len(names))
    pull = np.abs(shares @ np.exp(2j * np.pi * np.arange(shares.shape[2]) / shares.shape[2]))
    return pl.DataFrame(pull / (shares.sum(axis=2) + 1e-3), names, orient="row")


def _shapes(spots: pl.DataFrame) -> pl.DataFrame:
    """The track's picture in numbers: its size and slenderness, and how much of it is inked at each scale."""
    lat, lon = (pl.col(axis) / habits.PLACES_PER_DEGREE for axis in ("lat", "lon"))
    x, y = pl.col("x"), pl.col("y")
    east = wrap_longitude(lon - lon.first().over("sample")) * lat.first().over("sample").radians().cos()
    flat = spots.with_columns(x=east * KM_PER_DEGREE, y=lat * KM_PER_DEGREE).with_columns(
        pl.col("x", "y") - pl.col("x", "y").min().over("sample")
    )
    flat = flat.with_columns(side=pl.max_horizontal(x, y).max().over("sample") + 0.1)
    spread = x.var() + y.var()
    slenderness = ((x.var() - y.var()) ** 2 + 4 * pl.cov(x, y) ** 2).sqrt() / spread

    def inked(cell: pl.Expr | float) -> pl.Expr:
        return (x // cell * 100_000 + y // cell).n_unique()

    return flat.group_by("sample").agg(
        pl.col("side").first().alias("extent in km"),
        spread.sqrt().alias("spread in km"),
        slenderness.round(4).alias("slenderness of the track"),
        (pl.col("hours").max() / pl.col("hours").sum()).alias("share of sea time in one spot"),
        *(inked(pl.col("side") / count).alias(f"inked cells of a {count} x {count} picture") for count in _SHAPE_GRIDS),
        *((inked(km) / pl.col("hours").sum()).alias(f"new {km:g} km cells an hour") for km in (0.3, 1.5, 6)),
    )
