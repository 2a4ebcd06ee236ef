"""Boosted trees: training on large tables, and XGBoost's JSON."""

from typing import Any

import numpy as np

from fish_assets.threads import own_cores

_VALUES_FOR_BINS = 1_200_000


def boost(settings: dict[str, Any], inputs: np.ndarray, labels: np.ndarray, weights: np.ndarray, rounds: int) -> Any:
    """The bins' edges come from some of the rows, since sorting them all costs as much as many trees."""
    import xgboost

    options = {"max_bin": settings["max_bin"], "nthread": own_cores()}
    bins = xgboost.QuantileDMatrix(inputs[:: inputs.size // _VALUES_FOR_BINS + 1], **options)
    data = xgboost.QuantileDMatrix(inputs, labels, weight=weights, ref=bins, **options)
    trees = xgboost.train(settings | options, data, rounds)
    trees.set_param({"nthread": 0})  # all, for predicting
    return trees


def to_json(trees: Any) -> str:
    return trees.save_raw("json").decode()


def from_json(text: str, **settings: Any) -> Any:
    import xgboost

    return xgboost.Booster(settings or None, model_file=bytearray(text.encode()))
