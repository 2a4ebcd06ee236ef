"""Whether a track is unlike all that a model trained on, and in what way. A verdict on such a track is unsure."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy.spatial import cKDTree

from fish_assets.gear.habits import PLACES_PER_DEGREE
from fish_assets.gear.samples import MIN_SEA_HOURS, Samples
from fish_assets.geo.distance import in_space
from fish_assets.learning.served import Saved

HOME_KM = 200
MIN_INTERVAL_SHARE, SIZE_FACTOR = 0.02, 2
EXEMPLARS, USUAL_QUANTILE, LEAST_SPEED_DISTANCE = 500, 0.99, 0.35
_EXTENT = "extent in km"
_HALF_DEGREE = PLACES_PER_DEGREE // 2
_CORNER = pl.col("lat", "lon") // _HALF_DEGREE * _HALF_DEGREE


def _points(places: pl.DataFrame) -> np.ndarray:
    return in_space(*(places["lat", "lon"].to_numpy() / PLACES_PER_DEGREE).T)


@dataclass(frozen=True)
class Familiar(Saved):
    """What the training tracks were like."""

    places: pl.DataFrame
    intervals: list[int]
    most_km: float
    speeds: np.ndarray
    """The square roots of some tracks' `working_speeds`."""
    most_speed_distance: float

    @classmethod
    def of(cls, samples: Samples) -> Self:
        places = samples.places.select(_CORNER).unique().sort("lat", "lon")
        moving = samples[samples.heads["sea_hours"] >= MIN_SEA_HOURS]
        intervals = np.flatnonzero(np.bincount(moving.usual_interval()) >= MIN_INTERVAL_SHARE * moving.heads.height)
        speeds = np.sqrt(moving.working_speeds())
        exemplars = speeds[:: len(speeds) // EXEMPLARS + 1].round(3)
        # The second nearest, since an exemplar's nearest is itself.
        usual = np.quantile(cKDTree(exemplars).query(speeds, [2])[0].clip(max=2), USUAL_QUANTILE)
        most_km = np.nan_to_num(moving.movement[_EXTENT].to_numpy()).max()
        return cls(places, intervals.tolist(), float(most_km), exemplars, max(float(usual), LEAST_SPEED_DISTANCE))

    def is_away(self, samples: Samples) -> np.ndarray:
        """Whether each sample spent most of its hours far from every training track."""
        # Most places lie in a cell of the training tracks, and need no search.
        cells = samples.places.select(_CORNER).with_row_index("row")
        others = cells.join(self.places, ["lat", "lon"], "anti")["row"].to_numpy()
        km, tree = np.zeros(cells.height), cKDTree(_points(self.places))
        km[others] = tree.query(_points(samples.places[others]), distance_upper_bound=HOME_KM)[0]
        votes = samples.places["hours"].to_numpy() * np.where(np.isinf(km), 1, -1)
        return np.bincount(samples.places["sample"], votes, samples.heads.height) > 0

    def doubts(self, samples: Samples) -> dict[str, np.ndarray]:
        """For each reason, the samples that it holds for."""
        is_moving = (samples.heads["sea_hours"] >= MIN_SEA_HOURS).to_numpy()
        distance = cKDTree(self.speeds).query(np.sqrt(samples.working_speeds()))[0]
        return {
            "it reports at another interval than the training tracks": is_moving
            & ~np.isin(samples.usual_interval(), self.intervals),
            "it ranges much farther than any training track": samples.movement[_EXTENT].to_numpy()
            > SIZE_FACTOR * self.most_km,
            "its speeds are unlike those of any gear that the model knows": is_moving
            & (distance > self.most_speed_distance),
        }
