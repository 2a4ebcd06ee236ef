"""A position that stands still while the reported speed does not."""

import polars as pl

from fish_assets.monitoring.spells import spells_of
from fish_assets.tracks.fixes import track_of
from fish_assets.voyages.patterns import FROZEN_KN, stands_still


def frozen_spells(fixes: pl.DataFrame) -> pl.DataFrame:
    """From a day's `timed` fixes."""
    rows = fixes.filter(pl.Series(stands_still(track_of(fixes))), pl.col("speed_kn") >= FROZEN_KN)
    # The place is the subject, so that a feed which repeats a position now and then makes no long spell.
    place = pl.format("{} {}", pl.col("lat").round(3), pl.col("lon").round(3))
    return spells_of(rows.with_columns(knots="speed_kn", subject=place), "frozen")
