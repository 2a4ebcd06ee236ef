"""The candidates for `auto`. Each is fitted to `History.cases`, and its fitted state is plain JSON."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fish_assets.grounds.history import SERIES
from fish_assets.grounds.schemas import CLASSES, PROBABILITIES
from fish_assets.learning.trees import from_json, to_json

State = dict[str, Any]
BASELINES = ("climatology", "persistence")

_NOT_INPUTS = ["month", "lon", "level", "cpue"]
_LINEAR_INPUTS = [f"{kind}_{name}" for kind in ("standing", "filtered") for name in SERIES[:3]]
_LINEAR_INPUTS += ["filtered_low", "filtered_high"]
_HALF_LIFE_YEARS = 5
MAX_TREE_CASES, MAX_LINEAR_CASES = 20_000, 50_000
_TREES = {
    "max_depth": 3,
    "eta": 0.06,
    "subsample": 0.7,
    "colsample_bytree": 0.5,
    "min_child_weight": 10,
    "max_bin": 64,
}
_ROUNDS = 100


@dataclass(frozen=True)
class Forecaster:
    fit: Callable[[pd.DataFrame, int], State]
    """From cases with their truth, and a seed."""
    predict: Callable[[State, pd.DataFrame], pd.DataFrame]


def as_prediction(probabilities: np.ndarray, level: np.ndarray | None = None) -> pd.DataFrame:
    """The class is the most probable one, unless a rule gives its own."""
    prediction = pd.DataFrame(probabilities.astype(float), columns=PROBABILITIES)
    return prediction.assign(predicted=np.take(CLASSES, probabilities.argmax(axis=1) if level is None else level))


def _climatology(cases: pd.DataFrame) -> tuple[np.ndarray, pd.Series]:
    """The class of the cell's mean rank in that calendar month, and its mean CPUE."""
    return np.searchsorted([1 / 3, 2 / 3], cases["usual_rank"].fillna(0.5)), cases["usual_cpue"]


def _persistence(cases: pd.DataFrame) -> tuple[np.ndarray, pd.Series]:
    """The class and CPUE in the newest month known, and climatology where the cell was not published then."""
    level, cpue = _climatology(cases)
    return np.where(cases["last_level"].isna(), level, cases["last_level"]).astype(int), cases["last_cpue"].fillna(cpue)


Rule = Callable[[pd.DataFrame], tuple[np.ndarray, pd.Series]]


def _fit_rule(rule: Rule, cases: pd.DataFrame, seed: int) -> State:
    """A rule's probabilities are how often each class followed its verdict."""
    counts = 1 + np.eye(3)
    np.add.at(counts, (rule(cases)[0], cases["level"].to_numpy(int)), 1)
    return {
        "odds": (counts / counts.sum(axis=1, keepdims=True)).tolist(),
        "mean_cpue": float(cases["cpue"].mean()),
    }


def _predict_rule(rule: Rule, state: State, cases: pd.DataFrame) -> pd.DataFrame:
    level, cpue = rule(cases)
    expected = cpue.fillna(state["mean_cpue"]).to_numpy(float)
    return as_prediction(np.array(state["odds"])[level], level).assign(expected_cpue=expected)


def _cpue_terms(cases: pd.DataFrame) -> np.ndarray:
    filtered = cases["filtered_cpue"].to_numpy(float)
    return np.column_stack([filtered, np.sqrt(filtered), np.ones(len(cases))])


def drawn_by_recency(years: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The cases that the trees learn from, and their weights, which make up for those left out."""
    recency, chance = 0.5 ** ((years.max() - years) / _HALF_LIFE_YEARS), np.ones(len(years))
    if len(years) > MAX_TREE_CASES:
        chance = np.minimum(recency * MAX_TREE_CASES / recency.sum(), 1)
    drawn = np.random.default_rng(seed).random(len(years)) < chance
    return drawn, (recency / chance)[drawn]


def _fit_blend(cases: pd.DataFrame, seed: int) -> State:
    import xgboost
    from scipy.optimize import nnls
    from sklearn.linear_model import LogisticRegression

    some = cases.sample(MAX_LINEAR_CASES, random_state=seed) if len(cases) > MAX_LINEAR_CASES else cases
    # One average case of each class, so that a class which never occurred still gets a probability.
    linear_inputs, level = some[_LINEAR_INPUTS].to_numpy(float), some["level"].to_numpy(int)
    padded = np.vstack([linear_inputs, np.tile(linear_inputs.mean(axis=0), (3, 1))])
    linear = LogisticRegression(C=10, solver="newton-cholesky").fit(padded, np.append(level, range(3)))
    settings = _TREES | {"objective": "multi:softprob", "num_class": 3, "seed": seed, "nthread": 1}
    drawn, weights = drawn_by_recency(cases["month"].str[:4].astype(int).to_numpy(), seed)
    inputs = cases[drawn].drop(columns=_NOT_INPUTS)
    data = xgboost.DMatrix(inputs.to_numpy(np.float32), cases["level"][drawn], weight=weights, nthread=1)
    trees = xgboost.train(settings, data, _ROUNDS)
    return {
        "inputs": list(inputs),
        "weights": linear.coef_.tolist(),
        "intercepts": linear.intercept_.tolist(),
        "cpue_weights": nnls(_cpue_terms(cases), cases["cpue"].to_numpy())[0].tolist(),
        "trees": to_json(trees),
    }


def _predict_blend(state: State, cases: pd.DataFrame) -> pd.DataFrame:
    from scipy.special import softmax

    linear = softmax(
        cases[_LINEAR_INPUTS].to_numpy(float) @ np.transpose(state["weights"]) + state["intercepts"], axis=1
    )
    trees = from_json(state["trees"], nthread=1)
    blended = linear + trees.inplace_predict(cases[state["inputs"]].to_numpy(np.float32))
    prediction = as_prediction(blended / blended.sum(axis=1, keepdims=True))
    return prediction.assign(expected_cpue=_cpue_terms(cases) @ state["cpue_weights"])


FORECASTERS = {
    "climatology": Forecaster(partial(_fit_rule, _climatology), partial(_predict_rule, _climatology)),
    "persistence": Forecaster(partial(_fit_rule, _persistence), partial(_predict_rule, _persistence)),
    "kalman_blend": Forecaster(_fit_blend, _predict_blend),
}
