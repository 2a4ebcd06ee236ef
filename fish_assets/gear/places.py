"""What a vessel's berths and grounds say of its gear: the gears of other vessels that were there."""

import numpy as np
import polars as pl
from scipy import sparse

from fish_assets.gear.habits import PLACES_PER_DEGREE
from fish_assets.gear.samples import Samples, place_number, summed_by_place

# Whether in port, and the cell size in thousandths of a degree. At the finest, a berth nearly names the boat.
_SCALES = [(True, 1), (True, 2), (True, 5), (True, 20), (False, 3), (False, 15), (False, 60), (False, 250)]
_CELL = ["scale", "lat", "lon"]
_CELL_NUMBER = place_number(pl.col("scale"))


def visits(samples: Samples) -> pl.DataFrame:
    """Each sample's share of its hours in each cell of each scale."""
    scales = []
    for scale, (in_port, size) in enumerate(_SCALES):
        cells = summed_by_place(samples.places.filter(in_port=in_port).with_columns(pl.col("lat", "lon") // size))
        sample, hours = cells["sample"].to_numpy(), cells["hours"].to_numpy()
        share = hours / np.bincount(sample, hours)[sample]
        scales.append(cells.select("sample", "lat", "lon", scale=pl.lit(scale, pl.Int8), share=share))
    return pl.concat(scales)


def gear_map(seen: pl.DataFrame, labels: np.ndarray, gears: int) -> pl.DataFrame:
    """The weight of each gear in each cell, from the samples whose label is not -1."""
    labelled = seen.with_columns(label=labels[seen["sample"].to_numpy()]).filter(pl.col("label") >= 0)
    weights = [(pl.col("share").sqrt() * (pl.col("label") == gear)).alias(f"gear{gear}") for gear in range(gears)]
    return (
        labelled.select(*_CELL, *weights)
        .group_by(_CELL, maintain_order=True)
        .sum()
        .with_columns(pl.selectors.float().round(5))
    )


def _in_known_cells(seen: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """The visits to cells that are `known`, each with the `cell`'s row there."""
    cells = known.select(number=_CELL_NUMBER).with_row_index("cell")
    return seen.select("sample", "scale", "share", number=_CELL_NUMBER).join(cells, "number", maintain_order="left")


def neighbour_features(seen: pl.DataFrame, known: pl.DataFrame, count: int) -> np.ndarray:
    """For each sample and scale: each gear's share where it went, and how well known those cells are."""
    met = _in_known_cells(seen, known)
    weights = known.select(pl.selectors.starts_with("gear")).to_numpy()
    total = weights.sum(axis=1, keepdims=True)
    trust = total / (total + 0.3)
    slot = met["sample"].to_numpy() * len(_SCALES) + met["scale"].to_numpy()
    adder = sparse.coo_array((met["share"], (slot, met["cell"])), (count * len(_SCALES), known.height))
    sums = adder @ np.hstack([weights / np.maximum(total, 1e-9) * trust, trust, np.log1p(total)])
    sums[:, :-2] /= np.where(sums[:, -2:-1] > 0, sums[:, -2:-1], np.nan)
    return sums.reshape(count, -1)


def position_features(samples: Samples) -> np.ndarray:
    """Where it lay longest, and the middle and edges of where it went."""
    hours, axes = pl.col("hours"), pl.col("lat", "lon")
    summary = samples.places.group_by("sample").agg(
        axes.get(hours.arg_max()).name.suffix("_longest"),
        axes.filter("in_port").median().name.suffix("_port"),
        *(axes.quantile(share).name.suffix(f"_{share}") for share in (0, 0.25, 0.5, 0.75, 1)),
        across=(pl.col("lon") - pl.col("lat")).median(),
        along=(pl.col("lon") + pl.col("lat")).median(),
    )
    return summary.sort("sample").drop("sample").to_numpy() / PLACES_PER_DEGREE


def is_familiar(samples: Samples, known: pl.DataFrame) -> np.ndarray:
    """Whether each sample was ever where a known vessel was."""
    return np.isin(np.arange(samples.heads.height), _in_known_cells(visits(samples), known)["sample"].unique())
