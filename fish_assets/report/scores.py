"""A model beside the strongest of its baselines, for the overview."""

from collections.abc import Collection
from typing import Any, NamedTuple

import polars as pl


class Contest(NamedTuple):
    ours: float
    theirs: float
    baseline: str
    cases: int
    outcome: str
    """Won, tied or lost. It is tied where the baseline's score lies in the 95% interval of ours."""


def outcome_of(theirs: float, low: float | None, high: float | None, less_is_better: bool) -> str:
    """
    >>> outcome_of(0.12, 0.08, 0.11, True), outcome_of(0.12, 0.08, 0.11, False), outcome_of(0.1, 0.08, 0.11, True)
    ('won', 'lost', 'tied')
    """
    if low is None or high is None or low <= theirs <= high:
        return "tied"
    return "won" if (theirs > high) == less_is_better else "lost"


def contest(
    scores: pl.DataFrame, metric: str, baselines: Collection[str], less_is_better: bool = False, **case: Any
) -> Contest | None:
    """`case` picks rows of the scores. Its `model` is `auto` and its `group` is `all`, unless it names others."""
    rows = scores.filter(**{"group": "all"} | {key: case[key] for key in case if key != "model"}).drop_nulls("value")
    own = rows.filter(model=case.get("model", "auto"))
    ours = dict(own["metric", "value"].rows())
    rivals = rows.filter(pl.col("model").is_in(list(baselines)), metric=metric).sort("value", "model")
    if metric not in ours or rivals.is_empty():
        return None
    baseline, theirs = rivals["model", "value"].row(0 if less_is_better else -1)
    outcome = outcome_of(theirs, ours.get(f"{metric}_low"), ours.get(f"{metric}_high"), less_is_better)
    return Contest(ours[metric], theirs, baseline, own.filter(metric=metric)["n"].item(), outcome)


def wide(scores: pl.DataFrame, *index: str) -> list[dict[str, Any]]:
    """A row for each model, with a column for each metric."""
    return scores.pivot("metric", index=[*index, "model", "n"], values="value").to_dicts()
