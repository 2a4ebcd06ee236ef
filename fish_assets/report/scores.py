"""Scores for the overview."""

from typing import Any

import polars as pl


def by_model(scores: pl.DataFrame, metric: str, **case: Any) -> dict[str, float]:
    """Each model's score over all groups."""
    return dict(scores.filter(group="all", metric=metric, **case).select("model", "value").iter_rows())
