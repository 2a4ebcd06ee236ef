"""Boosted trees: training on large tables, and XGBoost's JSON."""

from typing import Any

import numpy as np

_VALUES_FOR_BINS = 1_200_000


def boost(settings: dict[str, Any], inputs: np.ndarray, labels: np.ndarray, weights: np.ndarray, rounds: int) -> Any:
    """The bins' edges come from some of the rows, since sorting them all costs as much as many trees."""
    import xgboost

    bins = xgboost.QuantileDMatrix(inputs[:: inputs.size // _VALUES_FOR_BINS + 1], max_bin=settings["max_bin"])
    data = xgboost.QuantileDMatrix(inputs, labels, weight=weights, max_bin=settings["max_bin"], ref=bins)
    return xgboost.train(settings, data, rounds)


def to_json(trees: Any) -> str:
    return trees.save_raw("json").decode()


def from_json(text: str, **settings: Any) -> Any:
    import xgboost

    return xgboost.Booster(settings or None, model_file=bytearray(text.encode()))
