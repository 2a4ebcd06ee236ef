"""Boosted trees as XGBoost's JSON."""

from typing import Any


def to_json(trees: Any) -> str:
    return trees.save_raw("json").decode()


def from_json(text: str, **settings: Any) -> Any:
    import xgboost

    return xgboost.Booster(settings or None, model_file=bytearray(text.encode()))
