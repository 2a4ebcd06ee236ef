"""What a vessel's berths and grounds say of its gear: the gears of other vessels that were there."""

import numpy as np
import polars as pl
from scipy import sparse

from fish_assets.gear.habits import PLACES_PER_DEGREE
from fish_assets.gear.samples import Samples, place_number, summed_by_place

# Whether in port, and the cell size in thousandths of a degree. At the finest, a berth nearly names the boat.
_SCALES = [(True, 1), (True, 2), (True, 5), (True, 20), (False, 3), (False, 15), (False, 60), (False, 250)]
_CELL = ["scale", "lat", "lon"]
_CELL_NUMBER = place_number(pl.col("scale").cast(pl.Int64), pl.col("lat"), pl.col("lon"))


def visits(samples: Samples) -> pl.DataFrame:
    """Each sample's share of its hours in each cell of each scale."""
    scales, by_state = [], {in_port: samples.places.filter(in_port=in_port) for in_port in (True, False)}
    for scale, (in_port, size) in enumerate(_SCALES):
        cells = summed_by_place(by_state[in_port].with_columns(pl.col("lat", "lon") // size))
        sample, hours = cells["sample"].to_numpy(), cells["hours"].to_numpy()
        share = hours / np.bincount(sample, hours)[sample]
        scales.append(cells.select("sample", "lat", "lon", scale=pl.lit(scale, pl.Int8), share=share))
    return pl.concat(scales)


def learn_places(
    samples: Samples, labels: np.ndarray, folds: np.ndarray, gears: int
) -> tuple[pl.DataFrame, np.ndarray]:
    """The weight of each gear in each cell, from the samples whose label is not -1, and `neighbour_features`.

    A sample's features come from the labels of the other folds, as a new vessel's will come from other vessels'.
    """
    seen = visits(samples)
    cells = seen.filter((labels >= 0)[seen["sample"].to_numpy()]).select(_CELL).unique(maintain_order=True)
    met = _in_known_cells(seen, cells)
    sample = met["sample"].to_numpy()
    taught = met.filter(labels[sample] >= 0)
    teacher = taught["sample"].to_numpy()
    slot, pull = taught["cell"].to_numpy().astype(int) * gears + labels[teacher], taught["share"].sqrt().to_numpy()

    def weights(without_fold: int | None = None) -> np.ndarray:
        counted = pull * (folds != without_fold)[teacher]
        return np.bincount(slot, counted, cells.height * gears).reshape(-1, gears).round(5)

    features = np.empty((len(labels), len(_SCALES) * (gears + 2)))
    for fold in np.unique(folds):
        own = folds == fold
        features[own] = _features(met.filter(own[sample]), weights(fold), len(labels))[own]
    return cells.hstack(pl.DataFrame(weights(), [f"gear{gear}" for gear in range(gears)], orient="row")), features


def _in_known_cells(seen: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """The visits to cells that are `known`, each with the `cell`'s row there."""
    cells = known.select(number=_CELL_NUMBER).with_row_index("cell")
    return seen.select("sample", "scale", "share", number=_CELL_NUMBER).join(cells, "number", maintain_order="left")


def neighbour_features(samples: Samples, known: pl.DataFrame) -> np.ndarray:
    """For each sample and scale: each gear's share where it went, and how well known those cells are."""
    weights = known.select(pl.selectors.starts_with("gear")).to_numpy()
    return _features(_in_known_cells(visits(samples), known), weights, samples.heads.height)


def _features(met: pl.DataFrame, weights: np.ndarray, count: int) -> np.ndarray:
    total = weights.sum(axis=1, keepdims=True)
    trust = total / (total + 0.3)
    slot = met["sample"].to_numpy() * len(_SCALES) + met["scale"].to_numpy()
    adder = sparse.coo_array((met["share"], (slot, met["cell"])), (count * len(_SCALES), len(weights)))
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
