"""The cross-validated error of XGBoost's rounds, depth and learning rate, quick enough to search."""

from typing import Any

import numpy as np
import xgboost
from sklearn.model_selection import KFold

from fish_assets.threads import in_parallel

LOW, HIGH = np.array([1, 1, 0.01]), np.array([100, 20, 1.0])
FOLDS, MAX_FISH = 5, 1000

Setting = tuple[int, int, float]


def setting_at(point: np.ndarray) -> Setting:
    return round(point[0]), round(point[1]), round(float(point[2]), 2)


def parameters(depth: int, rate: float) -> dict[str, Any]:
    # On a few hundred rows, threads and histograms cost more than they save.
    return {"max_depth": depth, "eta": rate, "tree_method": "exact", "nthread": 1}


class CrossValidated:
    """An objective: the mean over folds of the mean squared error.

    Folds run side by side on matrices that are built once. A booster is kept for its depth and rate, so a
    candidate that differs only in rounds reads its answer off it, or adds the rounds that are missing.
    """

    def __init__(self, measured: np.ndarray, weights: np.ndarray, seed: int = 0) -> None:
        rows = np.sort(np.random.default_rng(seed).permutation(len(weights))[:MAX_FISH])
        self.folds: list[tuple[xgboost.DMatrix, xgboost.DMatrix, np.ndarray, dict]] = []
        for fitted, held in KFold(FOLDS, shuffle=True, random_state=seed).split(rows):
            training = xgboost.DMatrix(measured[rows[fitted]], weights[rows[fitted]], nthread=1)
            self.folds.append((training, xgboost.DMatrix(measured[rows[held]], nthread=1), weights[rows[held]], {}))
        self.costs: dict[Setting, float] = {}

    def __call__(self, points: np.ndarray) -> np.ndarray:
        settings = list(map(setting_at, points))
        new = sorted(set(settings) - set(self.costs))

        def errors(fold: tuple[xgboost.DMatrix, xgboost.DMatrix, np.ndarray, dict]) -> list[float]:
            training, held, weights, boosters = fold
            found = []
            for rounds, depth, rate in new:
                if (depth, rate) not in boosters:
                    boosters[depth, rate] = xgboost.Booster(parameters(depth, rate), [training])
                booster = boosters[depth, rate]
                for number in range(booster.num_boosted_rounds(), rounds):
                    booster.update(training, number)
                predicted = booster.predict(held, validate_features=False, iteration_range=(0, rounds))
                found.append(np.mean((predicted - weights) ** 2))
            return found

        self.costs |= zip(new, np.mean(list(in_parallel(errors, self.folds)), axis=0), strict=True)
        return np.array([self.costs[setting] for setting in settings])
