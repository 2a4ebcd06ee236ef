"""Track images as Tang et al. drew them, stamped straight into an array, and the weeding of useless ones."""

import numpy as np
import polars as pl

from fish_assets.geo.distance import KM_PER_DEGREE, degrees_east
from fish_assets.kernels import kernel
from fish_assets.tracks.fixes import HOUR

# The paper's figures are Matplotlib's default scatter plots of 432 x 288 pixels, resized to a square.
_WIDTH, _HEIGHT, _DOT_RADIUS = 432, 288, 3.5
_LEFT, _RIGHT, _BOTTOM, _TOP, _MARGIN = 0.125, 0.9, 0.11, 0.88, 0.05

MIN_FIXES, MAX_SILENT_SHARE, MIN_EXTENT_KM, MIN_SLOW_SHARE, SLOW_KN = 30, 0.5, 2, 0.1, 5.5
RULES = ("sparse", "broken", "featureless")


@kernel
def _on_axis(values: np.ndarray, low: float, high: float) -> np.ndarray:
    extent = values.max() - values.min()
    share = (values - values.min()) / extent if extent > 0 else np.full(len(values), 0.5)
    return low + (high - low) * (share + _MARGIN) / (1 + 2 * _MARGIN)


@kernel
def draw(lat: np.ndarray, lon: np.ndarray, size: int) -> np.ndarray:
    """A dot for each fix, north up, each axis stretched to fill the frame. Paper is 0 and ink is 255."""
    image = np.zeros((size, size), np.uint8)
    across = _on_axis(np.array([degrees_east(lon[0], one) for one in lon]), _LEFT, _RIGHT) * size - 0.5
    down = (1 - _on_axis(lat, _BOTTOM, _TOP)) * size - 0.5
    wide, tall = _DOT_RADIUS * size / _WIDTH, _DOT_RADIUS * size / _HEIGHT
    for fix in range(len(lat)):
        x, y = across[fix], down[fix]
        for row in range(int(y - tall), min(int(y + tall) + 2, size)):
            for column in range(int(x - wide), min(int(x + wide) + 2, size)):
                inside = (1 - np.sqrt(((column - x) / wide) ** 2 + ((row - y) / tall) ** 2)) * wide + 0.5
                if inside > 0:
                    image[row, column] += np.uint8((255 - image[row, column]) * min(inside, 1))
    return image


def weeded_out(fixes: pl.DataFrame) -> str | None:
    """The rule, if any, by which a voyage gets no image. None of them looks at the gear."""
    if fixes.height < MIN_FIXES:
        return "sparse"
    gaps = np.diff(fixes["time"].to_numpy().view(np.int64))
    if gaps[gaps > max(HOUR, 4 * np.median(gaps))].sum() > MAX_SILENT_SHARE * gaps.sum():
        return "broken"
    extent = KM_PER_DEGREE * max(np.ptp(fixes[axis].to_numpy()) for axis in ("lat", "lon"))
    only_steams = np.mean(fixes["speed_kn"].to_numpy() < SLOW_KN) < MIN_SLOW_SHARE
    return "featureless" if extent < MIN_EXTENT_KM or only_steams else None


def fixes_by_voyage(fixes: pl.DataFrame, voyages: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Each vessel's `fixes` are in order of time."""
    trips = voyages.select("vessel_id", "voyage_id", "departure", "arrival").sort("departure")
    first_departures = trips.group_by("vessel_id").agg(first=pl.col("departure").min())
    sailed = (
        fixes.lazy()
        .join(first_departures.lazy(), "vessel_id", maintain_order="left")
        .filter(pl.col("time") >= pl.col("first"))
        .join_asof(trips.lazy(), left_on="time", right_on="departure", by="vessel_id", check_sortedness=False)
        .filter(pl.col("time") <= pl.col("arrival"))
        .select("voyage_id", "time", "lat", "lon", "speed_kn")
        .collect()
    )
    return {str(voyage): rows for (voyage,), rows in sailed.partition_by("voyage_id", as_dict=True).items()}


def draw_voyages(fixes: pl.DataFrame, voyages: pl.DataFrame, size: int) -> tuple[np.ndarray, pl.DataFrame]:
    """The images, and each voyage's `weeded_out` rule. Those without one have an image, in that order."""
    by_voyage = fixes_by_voyage(fixes, voyages)
    tracks = [by_voyage.get(voyage, fixes.clear()) for voyage in voyages["voyage_id"]]
    rules = [weeded_out(rows) for rows in tracks]
    kept = [rows for rows, rule in zip(tracks, rules, strict=True) if rule is None]
    images = np.zeros((len(kept), size, size), np.uint8)
    for place, rows in enumerate(kept):
        images[place] = draw(rows["lat"].to_numpy(writable=True), rows["lon"].to_numpy(writable=True), size)
    return images, voyages.select("voyage_id").with_columns(weeded_out=pl.Series(rules, dtype=pl.String))
