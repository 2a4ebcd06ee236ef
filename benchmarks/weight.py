"""The sparrow search: its speed against a plain loop, and its worth against random search.

python benchmarks/weight.py PROJECT STORE [speed] [random]      on a store in which `weight` has run
"""

import sys
import time

import numpy as np
import xgboost
from sklearn.model_selection import KFold, cross_val_score

from fish_assets.learning.splits import folds
from fish_assets.project import load_project
from fish_assets.store import Store
from fish_assets.weight import tuning
from fish_assets.weight.shapes import Inputs
from fish_assets.weight.swarms import sparrow_search

SEEDS = 10


def search(measured: np.ndarray, weights: np.ndarray, seed: int, chaotic: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Every candidate that was tried, and its cost."""
    objective, tried = tuning.CrossValidated(measured, weights, seed), []
    sparrow_search(
        lambda points: tried.extend(points.copy()) or objective(points),
        tuning.LOW,
        tuning.HIGH,
        chaotic=chaotic,
        seed=seed,
    )
    return np.array(tried), objective(np.array(tried))


def regressor(point: np.ndarray) -> xgboost.XGBRegressor:
    rounds, depth, rate = tuning.setting_at(point)
    return xgboost.XGBRegressor(n_estimators=rounds, max_depth=depth, learning_rate=rate, tree_method="exact")


def speed(measured: np.ndarray, weights: np.ndarray) -> None:
    started = time.perf_counter()
    tried, costs = search(measured, weights, 0)
    ours, split = time.perf_counter() - started, KFold(tuning.FOLDS, shuffle=True, random_state=0)
    plain = [
        -cross_val_score(regressor(point), measured, weights, cv=split, scoring="neg_mean_squared_error").mean()
        for point in tried
    ]
    theirs = time.perf_counter() - started - ours
    print(f"{len(tried)} candidates: {ours:.1f} s against {theirs:.1f} s, {theirs / ours:.1f} times faster")
    print(f"the costs differ by at most {abs(costs / plain - 1).max():.1e}")


def random(measured: np.ndarray, weights: np.ndarray) -> None:
    """For each seed, every search gets the same four fifths of the fish and as many candidates as LSSA tried."""
    errors: dict[str, list[tuple[float, float]]] = {"lssa": [], "ssa": [], "random": []}
    for seed in range(SEEDS):
        held = next(folds(len(weights), seed))
        training = measured[~held], weights[~held]
        searches = {"lssa": search(*training, seed), "ssa": search(*training, seed, chaotic=False)}
        points = np.random.default_rng(seed).uniform(tuning.LOW, tuning.HIGH, searches["lssa"][0].shape)
        searches["random"] = points, tuning.CrossValidated(*training, seed)(points)
        for name, (tried, costs) in searches.items():
            predicted = regressor(tried[costs.argmin()]).fit(*training).predict(measured[held])
            errors[name].append((costs.min() ** 0.5, np.mean((predicted - weights[held]) ** 2) ** 0.5))
    for name, own in errors.items():
        mean, gap = np.mean(own, axis=0), np.subtract(own, errors["random"])
        error = gap.std(axis=0, ddof=1) / SEEDS**0.5
        for place, what in enumerate(("in the search", "on unseen fish")):
            print(f"{name} {what}: {mean[place]:.2f}; {gap.mean(axis=0)[place]:+.2f} ± {error[place]:.2f} to random")


def main(project: str, store: str, *names: str) -> None:
    fish = Store(store).table("weight_model", "training.parquet").collect()
    measured = Inputs.of(fish, load_project(project).weight.inputs).plain(fish)
    for test in (speed, random):
        if test.__name__ in names or not names:
            test(measured, fish["weight_g"].to_numpy())


if __name__ == "__main__":
    main(*sys.argv[1:])
