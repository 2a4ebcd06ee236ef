"""The one table of scores. Every score has a 95% interval, from resampling blocks of cases that err together.

A score is a formula of sums over cases, so a resample costs one matrix product. Scores are fractions, or in the unit
that is scored, and never per cent.
"""

import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from fish_assets.quality.schema import SCORES

RESAMPLES, MAX_BLOCKS = 2000, 500
Terms = Mapping[str, np.ndarray]
"""Amounts by name. Their first axis is the case or, once they are summed, the resample."""


class Group(NamedTuple):
    model: str
    protocol: str
    lead: int | None = None
    name: str = "all"


@lru_cache(64)
def _times_drawn(blocks: int) -> np.ndarray:
    """Resample x block. The first row takes each block once, and so gives the score itself."""
    draws = np.random.default_rng(0).integers(blocks, size=(RESAMPLES, blocks))
    counts = np.bincount((draws + blocks * np.arange(RESAMPLES)[:, None]).ravel(), minlength=RESAMPLES * blocks)
    return np.vstack([np.ones(blocks), counts.reshape(RESAMPLES, blocks)])


def score_rows(
    group: Group, terms: Terms, formulas: Callable[[Terms], Terms], blocks: np.ndarray, n: int | None = None
) -> list[tuple]:
    """Rows for `as_scores`: each score, its `_low` and its `_high`. The formulas also get the sum `cases`.

    >>> hits = {"hits": np.array([1, 1, 0, 1])}
    >>> score_rows(Group("auto", "cv"), hits, lambda sums: {"accuracy": sums["hits"] / sums["cases"]}, np.arange(4))[0]
    ('auto', 'cv', None, 'all', 'accuracy', 0.75, 4)
    """
    block = np.unique(blocks, return_inverse=True)[1] % MAX_BLOCKS
    drawn = _times_drawn(int(block.max()) + 1)
    sums = {}
    for name, values in {**terms, "cases": np.ones(len(block))}.items():
        by_block = np.column_stack([np.bincount(block, column) for column in values.reshape(len(block), -1).T])
        sums[name] = (drawn @ by_block).reshape(len(drawn), *values.shape[1:])
    rows = []
    with warnings.catch_warnings(action="ignore"):  # a resample may hold no case of a class
        for metric, values in formulas(sums).items():
            low, high = np.nanquantile(values[1:], [0.025, 0.975]) if block.any() else (np.nan, np.nan)
            for end, value in (("", values[0]), ("_low", low), ("_high", high)):
                rows.append((*group, metric + end, float(value), len(block) if n is None else int(n)))
    return rows


def point_scores(terms: Terms, formulas: Callable[[Terms], Terms]) -> dict[str, float]:
    """The scores without their intervals, as for choosing a model."""
    sums = {name: values.sum(axis=0) for name, values in terms.items()}
    with warnings.catch_warnings(action="ignore"):
        scores = formulas(sums | {"cases": np.array(len(next(iter(terms.values()))))})
    return {metric: float(value) for metric, value in scores.items()}


def as_scores(rows: Iterable[tuple]) -> pl.DataFrame:
    """A value that is not finite becomes blank."""
    table = pl.DataFrame(list(rows), SCORES.dtypes, orient="row")
    return table.with_columns(pl.when(pl.col("value").is_finite()).then("value"))


def class_terms(observed: np.ndarray, predicted: np.ndarray, classes: int) -> dict[str, np.ndarray]:
    """Case x class flags, from each case's class number."""
    is_observed, is_predicted = (labels[:, None] == np.arange(classes) for labels in (observed, predicted))
    return {"hits": is_observed & is_predicted, "observed": is_observed, "predicted": is_predicted}


def precision_recall_f1(sums: Terms) -> dict[str, np.ndarray]:
    hits, observed, predicted = sums["hits"], sums["observed"], sums["predicted"]
    return {"precision": hits / predicted, "recall": hits / observed, "f1": 2 * hits / (observed + predicted)}


def accuracy_and_macro_f1(sums: Terms) -> dict[str, np.ndarray]:
    macro_f1 = np.nanmean(precision_recall_f1(sums)["f1"], axis=-1)
    return {"accuracy": sums["hits"].sum(axis=-1) / sums["cases"], "macro_f1": macro_f1}


def one_class_rows(group: Group, terms: Terms, place: int, blocks: np.ndarray) -> list[tuple]:
    """Precision, recall and F1 of one class of `class_terms`."""
    flags = {name: terms[name][:, place] for name in ("hits", "observed", "predicted")}
    return score_rows(group, flags, precision_recall_f1, blocks, flags["observed"].sum())


def error_terms(observed: np.ndarray, predicted: np.ndarray) -> dict[str, np.ndarray]:
    return {"squared": (predicted - observed) ** 2, "absolute": abs(predicted - observed)}


def rmse_and_mae(sums: Terms) -> dict[str, np.ndarray]:
    return {"rmse": np.sqrt(sums["squared"] / sums["cases"]), "mae": sums["absolute"] / sums["cases"]}


def ranked_probability_score(probabilities: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """For each row, from 0 (sure and right) to 1 (sure of the opposite end). Classes are ordered.

    >>> ranked_probability_score(np.array([[1, 0, 0], [1, 0, 0]]), np.array([0, 2])).tolist()
    [0.0, 1.0]
    """
    classes = probabilities.shape[1]
    reached = np.arange(classes) >= observed[:, None]
    return ((probabilities.cumsum(axis=1) - reached) ** 2).sum(axis=1) / (classes - 1)
