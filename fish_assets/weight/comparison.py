"""The paper's models: LSSA-XGBoost and all that it is compared with. Each is fitted to fish without outliers."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from fish_assets.learning.served import Saved
from fish_assets.learning.trees import to_json
from fish_assets.weight.shapes import Inputs
from fish_assets.weight.swarms import particle_swarm, sparrow_search

HIDDEN_UNITS = 8


@dataclass(frozen=True)
class Task:
    fish: pl.DataFrame
    inputs: Inputs
    seed: int = 0
    birds: int = 60
    rounds: int = 10

    @property
    def weights(self) -> np.ndarray:
        return self.fish["weight_g"].to_numpy()


@dataclass(frozen=True)
class Fitted:
    predict: Callable[[pl.DataFrame], np.ndarray]
    parameters: dict[str, float] = field(default_factory=dict)
    curve: list[float] = field(default_factory=list)
    files: dict[str, Any] = field(default_factory=dict)


def _boosted(task: Task, chaotic: bool | None = None) -> Fitted:
    """With XGBoost's own defaults, or tuned by a sparrow search on cross-validation within the task's fish."""
    import xgboost

    from fish_assets.weight import tuning

    measured, (rounds, depth, rate) = task.inputs.plain(task.fish), (100, 6, 0.3)
    curve: list[float] = []
    if chaotic is not None:
        objective = tuning.CrossValidated(measured, task.weights, task.seed)
        point, curve = sparrow_search(objective, tuning.LOW, tuning.HIGH, task.birds, task.rounds, chaotic, task.seed)
        rounds, depth, rate = tuning.setting_at(point)
    trees = xgboost.train(tuning.parameters(depth, rate), xgboost.DMatrix(measured, task.weights), rounds)
    return Fitted(
        lambda fish: trees.inplace_predict(task.inputs.plain(fish)),
        {"rounds": rounds, "depth": depth, "learning_rate": rate},
        curve,
        {"model.xgboost.json": to_json(trees)},
    )


def _network(task: Task, swarm: bool = False) -> Fitted:
    """One hidden layer, trained by back-propagation from random weights or from a particle swarm's best."""
    from sklearn.neural_network import MLPRegressor
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler().fit(task.inputs.plain(task.fish))
    mean, spread = task.weights.mean(), task.weights.std() + 1e-9
    inputs, targets = scaler.transform(task.inputs.plain(task.fish)), (task.weights - mean) / spread
    network = MLPRegressor(
        hidden_layer_sizes=HIDDEN_UNITS,
        activation="tanh",
        solver="lbfgs",
        alpha=0.01,
        warm_start=True,
        random_state=task.seed,
    )
    with warnings.catch_warnings(action="ignore"):  # that it stopped at max_iter
        if swarm:
            network.set_params(max_iter=1).fit(inputs, targets)
            arrays = [*network.coefs_, *network.intercepts_]

            def cost(point: np.ndarray) -> float:
                for array, values in zip(
                    arrays, np.split(point, np.cumsum([part.size for part in arrays])), strict=False
                ):
                    array.flat = values
                return float(np.mean((network.predict(inputs) - targets) ** 2))

            bound = np.full(sum(array.size for array in arrays), 2.0)
            cost(particle_swarm(lambda points: np.array([*map(cost, points)]), -bound, bound, 30, 50, task.seed).point)
        network.set_params(max_iter=200).fit(inputs, targets)
    return Fitted(lambda fish: mean + spread * network.predict(scaler.transform(task.inputs.plain(fish))))


def _curve(
    task: Task, formula: Callable[..., np.ndarray], start: Callable[[float, float, float], dict[str, float]]
) -> Fitted:
    """Least squares on the first dimension. `start` is given its mean and spread, and the mean weight."""
    from scipy.optimize import least_squares

    size = task.inputs.measured(task.fish)[:, 0]
    guess = start(size.mean(), size.std() + 1e-3, task.weights.mean())
    with np.errstate(over="ignore"):
        found = least_squares(
            lambda values: formula(size, *values) - task.weights, list(guess.values()), x_scale="jac"
        ).x
    return Fitted(lambda fish: formula(task.inputs.measured(fish)[:, 0], *found), dict(zip(guess, found, strict=True)))


@dataclass(frozen=True)
class PowerLaw(Saved):
    """W = a L^b, or its like in every input, fitted to the logs and corrected for their bias. W is in g and L in cm."""

    inputs: Inputs
    factor: float
    exponents: np.ndarray

    @classmethod
    def fit(cls, fish: pl.DataFrame, inputs: Inputs, every_input: bool = False) -> Self:
        """The exponents by least squares, and the factor that makes the mean ratio of weight to prediction 1.

        >>> fish = pl.DataFrame({"length_cm": [10, 20, 40], "weight_g": [10, 80, 640]})
        >>> law = PowerLaw.fit(fish, Inputs.of(fish, ["length"]))
        >>> f"{law.factor:.3f} L^{law.exponents[0]:.1f}"
        '0.010 L^3.0'
        """
        inputs = inputs if every_input else Inputs(inputs.dimensions[:1], [])
        logs, weights = inputs.logs(fish), fish["weight_g"].to_numpy()
        exponents = np.linalg.lstsq(logs - logs.mean(axis=0), np.log(weights))[0]
        return cls(inputs, np.mean(weights / np.exp(logs @ exponents)), exponents)

    def predict(self, fish: pl.DataFrame) -> np.ndarray:
        return self.factor * np.exp(self.inputs.logs(fish) @ self.exponents)


def power_law(task: Task, every_input: bool = False) -> Fitted:
    """`PowerLaw` with its parameters by name."""
    law = PowerLaw.fit(task.fish, task.inputs, every_input)
    names = [f"b_{name}" for name in (*law.inputs.dimensions, *law.inputs.species)] if every_input else ["b"]
    return Fitted(law.predict, {"a": law.factor, **dict(zip(names, law.exponents, strict=True))})


MODELS: dict[str, Callable[[Task], Fitted]] = {
    "allometric": power_law,
    "log_linear": partial(power_law, every_input=True),
    "lssa_xgboost": partial(_boosted, chaotic=True),
    "ssa_xgboost": partial(_boosted, chaotic=False),
    "xgboost": _boosted,
    "bp": _network,
    "pso_bp": partial(_network, swarm=True),
    "gauss": partial(
        _curve,
        formula=lambda size, peak, centre, width: peak * np.exp(-0.5 * ((size - centre) / width) ** 2),
        start=lambda mean, spread, weight: {"peak": 3 * weight, "centre": mean + 3 * spread, "width": 2 * spread},
    ),
    "logistic": partial(
        _curve,
        formula=lambda size, limit, rate, middle: limit / (1 + np.exp(-rate * (size - middle))),
        start=lambda mean, spread, weight: {"limit": 4 * weight, "rate": 4 / mean, "middle": 1.3 * mean},
    ),
    "exponential": partial(
        _curve,
        formula=lambda size, factor, rate: factor * np.exp(rate * size),
        start=lambda mean, spread, weight: {"a": weight * np.exp(-2), "rate": 2 / mean},
    ),
}
BASELINES = ("allometric", "log_linear")
