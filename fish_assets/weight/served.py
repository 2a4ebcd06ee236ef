"""`auto`: the best mix of the cube law, trees and the baselines among the weighed fish, and a power law beyond them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.stats import norm
from sklearn.linear_model import Ridge

from fish_assets.learning.selection import best_candidate
from fish_assets.learning.served import Saved
from fish_assets.learning.splits import folds
from fish_assets.weight.comparison import BASELINES, PowerLaw
from fish_assets.weight.cube_law import CubeLaw
from fish_assets.weight.outliers import find_outliers
from fish_assets.weight.shapes import MIN_WEIGHED, Inputs

COVERAGE = 0.9
Z = float(norm.ppf(0.5 + COVERAGE / 2))
MIXES: dict[str, dict[str, float]] = {
    "cube_law": {"cube_law": 1},
    "cube_law with a quarter of trees": {"cube_law": 0.75, "trees": 0.25},
    "trees": {"trees": 1},
    **{name: {name: 1} for name in BASELINES},
}
FADE = 0.2
"""Over this much log size beyond the weighed fish, what was learnt at their edge gives way to the power law."""
BATCH_SD = 0.05
"""How much the condition of one pen in one month is taken to differ from that of the weighed fish."""
DOUBTFUL_FACTOR = 6
MIN_HELD_OUT = 10
TRAINING = "training.parquet"
"""The file beside a saved model that has the fish it was fitted on."""
_FLAGGED_BEYOND = 0.02
_TREES = {"max_depth": 4, "eta": 0.08, "nthread": 1}


@dataclass(frozen=True)
class WeightTrees(Saved):
    inputs: Inputs
    trees: Any = None

    @classmethod
    def fit(cls, fish: pl.DataFrame, inputs: Inputs) -> Self:
        import xgboost

        data = xgboost.DMatrix(cls(inputs)._features(fish), np.log(fish["weight_g"].to_numpy()))
        return cls(inputs, xgboost.train(_TREES, data, 100))

    def _features(self, fish: pl.DataFrame) -> np.ndarray:
        return np.column_stack([self.inputs.plain(fish), self.inputs.size_and_shape(fish)])

    def predict(self, fish: pl.DataFrame) -> np.ndarray:
        return np.exp(self.trees.inplace_predict(self._features(fish)))


def _traits(inputs: Inputs, fish: pl.DataFrame) -> np.ndarray:
    """Shape and species, after a constant that keeps the table from being empty."""
    return np.column_stack([np.ones(fish.height), inputs.size_and_shape(fish)[:, 1:], inputs.flags(fish)])


@dataclass(frozen=True)
class ServedWeight(Saved):
    law: CubeLaw
    members: dict[str, Any]
    sizes: tuple[float, float]
    """The least and greatest log size that was weighed."""
    level: float
    """The log of the power law's factor."""
    slopes: np.ndarray
    mix: str = "cube_law"
    quantiles: tuple[float, float] = (-Z, Z)
    """Of validation errors, in standard deviations."""
    offset: float = 0
    offset_sd: float | None = None
    """What is left unknown of the level, once some fish of the batch are weighed."""

    @classmethod
    def of(cls, fish: pl.DataFrame, inputs: Inputs, **chosen: Any) -> Self:
        """From fish without outliers."""
        law, size = CubeLaw.fit(fish, inputs), inputs.size_and_shape(fish)[:, 0]
        members = {
            "cube_law": law,
            "trees": WeightTrees.fit(fish, inputs),
            "allometric": PowerLaw.fit(fish, inputs),
            "log_linear": PowerLaw.fit(fish, inputs, every_input=True),
        }
        # What shape and species add is learnt too, since that lasts as a fish grows.
        traits, rest = _traits(inputs, fish), np.log(fish["weight_g"].to_numpy()) - law.exponent * size
        slopes = Ridge(law.noise_sd**2).fit(traits, rest).coef_
        level = np.log(np.mean(np.exp(rest - traits @ slopes)))
        return cls(law, members, (size.min(), size.max()), level, slopes, **chosen)

    def _power_law(self, fish: pl.DataFrame) -> np.ndarray:
        size = self.law.inputs.size_and_shape(fish)[:, 0]
        return self.level + self.law.exponent * size + _traits(self.law.inputs, fish) @ self.slopes

    def predict(self, fish: pl.DataFrame) -> np.ndarray:
        size = self.law.inputs.size_and_shape(fish)[:, 0]
        past = size - size.clip(*self.sizes)
        at_edge = fish.with_columns(pl.col(self.law.inputs.dimensions) * pl.Series(np.exp(-past)))
        learnt = sum(share * np.log(self.members[name].predict(at_edge)) for name, share in MIXES[self.mix].items())
        departure = learnt - self._power_law(at_edge)
        fade = np.maximum(FADE, abs(departure) / 2)  # never so fast that a larger fish gets lighter
        return np.exp(self._power_law(fish) + departure * np.exp(-((past / fade) ** 2)) + self.offset)

    def _model_sd(self, fish: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """And whether each fish is extrapolated. Such a fish is of another batch."""
        _, model_sd, beyond = self.law.belief(fish)
        return np.hypot(model_sd, BATCH_SD * (2 * beyond / FADE).clip(max=1)), beyond > _FLAGGED_BEYOND

    def weigh(self, fish: pl.DataFrame) -> pl.DataFrame:
        """A row for each fish. One that lacks an input has blanks."""
        complete = fish.select(pl.all_horizontal(pl.col(self.law.inputs.dimensions).is_not_null())).to_series()
        known = fish.filter(complete)
        weights, (model_sd, extrapolated) = self.predict(known), self._model_sd(known)
        low, high = (weights * np.exp(end * np.hypot(model_sd, self.law.noise_sd)) for end in self.quantiles)
        found = pl.DataFrame({"predicted_weight_g": weights, "weight_low_g": low, "weight_high_g": high})
        found = found.select(pl.all().round_sig_figs(5), extrapolated=extrapolated)
        return found.select(pl.all().gather(pl.when(complete).then(complete.cum_sum().cast(pl.Int64) - 1)))

    def unit_doubts(self, fish: pl.DataFrame) -> dict[str, float]:
        """The dimensions that are so unlike those of the weighed fish that their unit may differ, with the factor."""
        doubts = {}
        for column, (least, most) in zip(self.law.inputs.dimensions, self.law.limits.T, strict=False):
            usual = fish.select(pl.col(column).log().median()).item()
            if usual is not None and not least <= usual <= most:
                doubts[column.removesuffix("_cm")] = float(np.exp(abs(usual - (least + most) / 2)))
        return {name: factor for name, factor in doubts.items() if factor > DOUBTFUL_FACTOR}

    def mean_sd(self, fish: pl.DataFrame) -> float:
        """The model's relative error in the mean weight of a batch. It does not shrink as more fish are measured."""
        model_sd = float(np.average(self.law.belief(fish).model_sd, weights=self.predict(fish)))
        return float(np.hypot(model_sd, BATCH_SD if self.offset_sd is None else self.offset_sd))

    def recalibrated(self, weighed: pl.DataFrame) -> Self:
        """For the batch that these fish were taken from. One wrong weight among them cannot pull it far."""
        errors, reach = np.log(weighed["weight_g"].to_numpy() / self.predict(weighed)), 3 * self.law.noise_sd
        errors = np.median(errors) + (errors - np.median(errors)).clip(-reach, reach) + self.law.noise_sd**2 / 2
        noise = self.law.noise_sd**2 / len(errors)
        trust = BATCH_SD**2 / (BATCH_SD**2 + noise)
        return replace(self, offset=self.offset + trust * errors.mean(), offset_sd=float(np.sqrt(trust * noise)))

    def with_newly_weighed(self, training: pl.DataFrame, weighed: pl.DataFrame, names: Sequence[str]) -> Self:
        """Fitted again with these fish added to its `training` fish. They then set the level of their own batch."""
        fish = pl.concat([training, weighed], how="diagonal")
        is_outlier, _ = find_outliers(fish, inputs := Inputs.of(fish, names))
        is_outlier[: training.height] = False
        if is_outlier[training.height :].mean() >= 0.5:  # it is the batch that differs
            is_outlier[:] = False
        return self.of(fish.filter(~is_outlier), inputs, **self.chosen()).recalibrated(weighed)

    def against_a_new_fit(
        self, seen: pl.DataFrame, fish: pl.DataFrame, names: Sequence[str], seed: int
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """The squared log errors of this model and of a new fit, on every other fish that it has not `seen`."""
        numbered, values = fish.with_row_index(), fish.drop("file", "row").columns
        held = numbered.join(seen, values, "anti", nulls_equal=True).sort("index").gather_every(2)
        rest = numbered.join(held, "index", "anti", maintain_order="left")
        if held.height < MIN_HELD_OUT or rest.height < MIN_WEIGHED:
            return None
        challenger, weights = choose(rest, Inputs.of(rest, names), seed)[0], held["weight_g"].to_numpy()
        return np.log(self.predict(held) / weights) ** 2, np.log(challenger.predict(held) / weights) ** 2

    def along_size(self, fish: pl.DataFrame, points: int) -> pl.DataFrame:
        """The weights of the most usual of these fish, scaled from under their least size to past their greatest."""
        place = self.law.inputs.size_and_shape(fish)
        usual = int(abs(place - np.median(place, axis=0)).sum(axis=1).argmin())
        scale = np.exp(np.linspace(self.sizes[0] - FADE / 2, self.sizes[1] + FADE, points) - place[usual, 0])
        scaled = fish[[usual] * points].with_columns(pl.col(self.law.inputs.dimensions) * pl.Series(scale))
        return scaled.select(self.law.inputs.dimensions[0]).hstack(self.weigh(scaled))

    def chosen(self) -> dict[str, Any]:
        return {"mix": self.mix, "quantiles": self.quantiles}


def choose(fish: pl.DataFrame, inputs: Inputs, seed: int = 0) -> tuple[ServedWeight, pl.DataFrame]:
    """The model on all fish but the outliers, and each mix's cross-validated errors.

    It takes the mix with the least product of RMSE and MAPE, among those with no larger RMSE than `allometric`.
    """
    is_outlier, _ = find_outliers(fish, inputs)
    weights, spread = fish["weight_g"].to_numpy(), np.zeros(fish.height)
    predicted = {mix: np.zeros(fish.height) for mix in MIXES}
    for held in folds(fish.height, seed):
        trial = ServedWeight.of(fish.filter(~held & ~is_outlier), inputs)
        spread[held] = np.hypot(trial._model_sd(fish.filter(held))[0], trial.law.noise_sd)
        for mix in MIXES:
            predicted[mix][held] = replace(trial, mix=mix).predict(fish.filter(held))
    errors = {mix: (predicted[mix] - weights)[~is_outlier] for mix in MIXES}
    validation = pl.DataFrame(
        [
            (mix, np.sqrt(np.mean(grams**2)), np.mean(abs(grams) / weights[~is_outlier]))
            for mix, grams in errors.items()
        ],
        ["model", "rmse", "mape"],
        orient="row",
    )
    losses = {mix: rmse * mape for mix, rmse, mape in validation.rows()}
    mix = best_candidate(losses, ["allometric"], dict(validation["model", "rmse"].rows()))
    tail = (1 - COVERAGE) / 2
    low, high = np.quantile(np.log(weights / predicted[mix]) / spread, [tail, 1 - tail], method="weibull")
    quantiles = min(float(low), -0.5), max(float(high), 0.5)
    return ServedWeight.of(fish.filter(~is_outlier), inputs, mix=mix, quantiles=quantiles), validation
