"""The candidates for `auto`. Each is fitted to `Cases`, and its fitted state is numbers and trees."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fish_assets.grounds.cases import STAGES, SURROUNDINGS
from fish_assets.grounds.history import SERIES
from fish_assets.grounds.intervals import fit_spread, with_interval
from fish_assets.grounds.schemas import CLASSES, PROBABILITIES

State = dict[str, Any]
BASELINES = ("climatology", "persistence")

_NOT_INPUTS = ["month", "lon", "level", "cpue", "turn", "lead", "month_cpue", *STAGES]
_LINEAR_INPUTS = [f"{kind}_{name}" for kind in ("standing", "filtered") for name in SERIES[:3]]
_LINEAR_INPUTS += ["filtered_low", "filtered_high", "rank_near_1", "rank_near_3"]
_HALF_LIFE_YEARS = 5
MAX_TREE_CASES, MAX_LINEAR_CASES = 20_000, 50_000
_TREES = {
    "max_depth": 5,
    "eta": 0.06,
    "subsample": 0.7,
    "colsample_bytree": 0.5,
    "min_child_weight": 40,
    "max_bin": 64,
}
_ROUNDS = 100


@dataclass(frozen=True)
class Forecaster:
    fit: Callable[[pl.DataFrame, int], State]
    """From cases with their truth, and a seed."""
    predict: Callable[[State, pl.DataFrame], pl.DataFrame]


def levels_of(cases: pl.DataFrame) -> np.ndarray:
    return cases["level"].to_numpy().astype(int)


def _matrix(cases: pl.DataFrame, names: list[str], dtype: type[pl.DataType] = pl.Float64) -> np.ndarray:
    return cases.select(pl.col(names).cast(dtype)).to_numpy()


def as_prediction(probabilities: np.ndarray, level: np.ndarray | None = None) -> pl.DataFrame:
    """The class is the most probable one, unless a rule gives its own."""
    prediction = pl.DataFrame(probabilities.astype(float), PROBABILITIES, orient="row")
    return prediction.with_columns(
        predicted=pl.Series(CLASSES).gather(probabilities.argmax(axis=1) if level is None else level)
    )


def _climatology(cases: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The class of the cell's mean rank in that calendar month, and its mean CPUE."""
    return np.searchsorted([1 / 3, 2 / 3], cases["usual_rank"].fill_nan(0.5).to_numpy()), cases[
        "seasonal_cpue"
    ].to_numpy()


def _persistence(cases: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The class and CPUE in the newest month known, and climatology where the cell has none then."""
    level, cpue = _climatology(cases)
    last_level, last_cpue = cases["last_level"].to_numpy(), cases["last_cpue"].to_numpy()
    return np.where(np.isnan(last_level), level, last_level).astype(int), np.where(np.isnan(last_cpue), cpue, last_cpue)


Rule = Callable[[pl.DataFrame], tuple[np.ndarray, np.ndarray]]


def _fit_rule(rule: Rule, cases: pl.DataFrame, seed: int) -> State:
    """A rule's probabilities are how often each class followed its verdict at that lead."""
    counts = np.tile(1 + np.eye(3), (cases["lead"].to_numpy().max(), 1, 1))
    np.add.at(counts, (cases["lead"].to_numpy() - 1, rule(cases)[0], levels_of(cases)), 1)
    mean_cpue = float(cases["cpue"].to_numpy().mean())
    spread = fit_spread(np.nan_to_num(rule(cases)[1], nan=mean_cpue), cases)
    return {"odds": counts / counts.sum(axis=2, keepdims=True), "mean_cpue": mean_cpue, "spread": spread}


def _predict_rule(rule: Rule, state: State, cases: pl.DataFrame) -> pl.DataFrame:
    level, cpue = rule(cases)
    odds = state["odds"][cases["lead"].to_numpy().clip(max=len(state["odds"])) - 1, level]
    return with_interval(as_prediction(odds, level), np.nan_to_num(cpue, nan=state["mean_cpue"]), state["spread"])


def _predict_usual(state: State, cases: pl.DataFrame) -> pl.DataFrame:
    """Where most catches are 0 they share a middling rank, and the class of that rank is not the one that follows."""
    prediction = _predict_rule(_climatology, state, cases)
    return prediction.with_columns(as_prediction(prediction[PROBABILITIES].to_numpy())["predicted"])


def _cpue_terms(cases: pl.DataFrame, probabilities: np.ndarray) -> np.ndarray:
    """The cell's own filtered rate and the month's, each by how likely the classes are."""
    own, of_month = (cases[name].to_numpy().astype(float)[:, None] for name in ("filtered_cpue", "month_cpue"))
    return np.hstack([own * probabilities, of_month * probabilities])


def drawn_by_recency(years: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The cases that the trees learn from, and their weights, which make up for those left out."""
    recency, chance = 0.5 ** ((years.max() - years) / _HALF_LIFE_YEARS), np.ones(len(years))
    if len(years) > MAX_TREE_CASES:
        chance = np.minimum(recency * MAX_TREE_CASES / recency.sum(), 1)
    drawn = np.random.default_rng(seed).random(len(years)) < chance
    return drawn, (recency / chance)[drawn]


def _fit_blend(cases: pl.DataFrame, seed: int) -> State:
    import xgboost
    from scipy.optimize import nnls
    from sklearn.linear_model import LogisticRegression

    # Each cell and month is learnt from once, at one of the leads.
    leads = cases["lead"].unique().sort()
    cases = cases.filter(pl.col("lead") == pl.lit(leads).gather(pl.col("turn") % len(leads)))
    some = cases
    if cases.height > MAX_LINEAR_CASES:
        some = cases[np.random.default_rng(seed).choice(cases.height, MAX_LINEAR_CASES, replace=False)]
    shifts = [name for name in cases.columns if name.startswith(SURROUNDINGS) and name.endswith("_shift")]
    # One average case of each class, so that a class which never occurred still gets a probability.
    linear_inputs, level = np.nan_to_num(_matrix(some, _LINEAR_INPUTS + shifts)), levels_of(some)
    padded = np.vstack([linear_inputs, np.tile(linear_inputs.mean(axis=0), (3, 1))])
    linear = LogisticRegression(C=10, solver="newton-cholesky").fit(padded, np.append(level, range(3)))

    settings = _TREES | {"objective": "multi:softprob", "num_class": 3, "seed": seed, "nthread": 1}
    drawn, weights = drawn_by_recency(cases["month"].str.head(4).cast(int).to_numpy(), seed)
    inputs, recent = [name for name in cases.columns if name not in _NOT_INPUTS], cases.filter(drawn)
    data = xgboost.DMatrix(_matrix(recent, inputs, pl.Float32), levels_of(recent), weight=weights, nthread=1)
    state = {
        "inputs": inputs,
        "linear_inputs": _LINEAR_INPUTS + shifts,
        "weights": linear.coef_,
        "intercepts": linear.intercept_,
        "trees": xgboost.train(settings, data, _ROUNDS),
    }
    terms, scale = _cpue_terms(recent, _probabilities(state, recent)), np.sqrt(weights)
    cpue_weights = nnls(terms * scale[:, None], recent["cpue"].to_numpy() * scale)[0]
    return state | {"cpue_weights": cpue_weights, "spread": fit_spread(terms @ cpue_weights, recent)}


def _probabilities(state: State, cases: pl.DataFrame) -> np.ndarray:
    from scipy.special import softmax

    linear = np.nan_to_num(_matrix(cases, state["linear_inputs"])) @ state["weights"].T + state["intercepts"]
    blended = softmax(linear, axis=1) + state["trees"].inplace_predict(_matrix(cases, state["inputs"], pl.Float32))
    return blended / blended.sum(axis=1, keepdims=True)


def _predict_blend(state: State, cases: pl.DataFrame) -> pl.DataFrame:
    probabilities = _probabilities(state, cases)
    expected = _cpue_terms(cases, probabilities) @ state["cpue_weights"]
    return with_interval(as_prediction(probabilities), expected, state["spread"])


FORECASTERS = {
    "climatology": Forecaster(partial(_fit_rule, _climatology), _predict_usual),
    "persistence": Forecaster(partial(_fit_rule, _persistence), partial(_predict_rule, _persistence)),
    "kalman_blend": Forecaster(_fit_blend, _predict_blend),
}
