"""Log weight as the cube law, with whatever departures from it the fish bear out.

It is a Bayesian regression on size, shape, species and smooth bumps over them. Away from the weighed fish the bumps
vanish, and the exponent is what its prior around 3 and the data together say.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy.spatial.distance import cdist

from fish_assets.learning.served import Saved
from fish_assets.weight.shapes import Inputs

EXPONENT, EXPONENT_SD = 3, 0.09
"""Species' exponents spread by about this much (Froese, Thorson and Reyes 2014)."""
DRIFT_SD = 0.2
"""How far the exponent beyond the weighed fish may differ from the one among them."""
_LEVEL_SD, _SHAPE_SD, _SPECIES_SD = 10, 1, 0.3
_CENTRES = 48
_REACHES, _BUMP_SDS, _NOISE_SDS = (0.7, 1.4, 2.8), (0.03, 0.06, 0.12, 0.25), np.geomspace(0.01, 1, 24)


class Belief(NamedTuple):
    """Of log weight."""

    mean: np.ndarray
    model_sd: np.ndarray
    beyond: np.ndarray
    """How far outside the weighed fish's range, in log measurements."""


def _spread_out(points: np.ndarray) -> np.ndarray:
    """Some of the points, each as far from those before it as can be."""
    chosen: list[np.ndarray] = []
    distance = np.full(len(points), np.inf)
    while len(chosen) < _CENTRES and distance.max() > 0.05:
        chosen.append(points[distance.argmax()])
        distance = np.minimum(distance, np.linalg.norm(points - chosen[-1], axis=1))
    return np.array(chosen)


@dataclass(frozen=True)
class CubeLaw(Saved):
    inputs: Inputs
    middle: np.ndarray
    scale: np.ndarray
    limits: np.ndarray
    """The least and greatest log of each dimension, and of each shape."""
    centres: np.ndarray
    mixing: np.ndarray
    """From closeness to the centres to independent bumps."""
    bump_sd: float
    noise_sd: float = 0
    coefficients: np.ndarray | float = 0
    covariance: np.ndarray | float = 0

    @classmethod
    def fit(cls, fish: pl.DataFrame, inputs: Inputs) -> Self:
        """The bumps' reach and height, and the noise, are those that make the weights most likely."""
        place, extent = inputs.size_and_shape(fish), _extent(inputs, fish)
        middle, spread = place.mean(axis=0), np.maximum(place.std(axis=0), 0.02)
        limits, centres = np.array([extent.min(axis=0), extent.max(axis=0)]), _spread_out((place - middle) / spread)
        departure = np.log(fish["weight_g"].to_numpy()) - EXPONENT * place[:, 0]
        trials = []
        for reach, bump_sd in product(_REACHES, _BUMP_SDS):
            values, vectors = np.linalg.eigh(np.exp(-0.5 * cdist(centres / reach, centres / reach, "sqeuclidean")))
            mixing = vectors[:, values > 1e-6] / np.sqrt(values[values > 1e-6])
            law = cls(inputs, middle, spread * reach, limits, centres / reach, mixing, bump_sd)
            features = law._features(fish)
            values, vectors = np.linalg.eigh(features.T @ features)
            along, noise = vectors.T @ (features.T @ departure), _NOISE_SDS[:, None] ** 2
            misfit = (departure @ departure - (along**2 / (values + noise)).sum(axis=1)) / noise[:, 0]
            deviance = misfit + np.log1p(values / noise).sum(axis=1) + len(departure) * np.log(noise[:, 0])
            noise_sd = float(_NOISE_SDS[deviance.argmin()])
            covariance = vectors * noise_sd**2 / (values + noise_sd**2) @ vectors.T
            coefficients = vectors @ (along / (values + noise_sd**2))
            trials.append(
                (deviance.min(), replace(law, noise_sd=noise_sd, coefficients=coefficients, covariance=covariance))
            )
        return min(trials, key=lambda trial: trial[0])[1]

    def _bumps(self, fish: pl.DataFrame) -> np.ndarray:
        place = (self.inputs.size_and_shape(fish) - self.middle) / self.scale
        return np.exp(-0.5 * cdist(place, self.centres, "sqeuclidean")) @ self.mixing

    def _features(self, fish: pl.DataFrame) -> np.ndarray:
        """Each is scaled by its prior's spread, and the first is size."""
        place = self.inputs.size_and_shape(fish) - self.middle
        straight = [EXPONENT_SD * place[:, :1], _SHAPE_SD * place[:, 1:], np.full((fish.height, 1), _LEVEL_SD)]
        return np.hstack([*straight, _SPECIES_SD * self.inputs.flags(fish), self.bump_sd * self._bumps(fish)])

    @property
    def exponent(self) -> float:
        """The one that holds beyond the weighed fish."""
        return float(EXPONENT + EXPONENT_SD * np.asarray(self.coefficients)[0])

    def belief(self, fish: pl.DataFrame) -> Belief:
        features, extent = self._features(fish), _extent(self.inputs, fish)
        beyond = abs(extent - extent.clip(*self.limits)).max(axis=1)
        unseen = bool(self.inputs.species) & ~self.inputs.flags(fish).any(axis=1)
        between_bumps = self.bump_sd**2 - (features[:, -self.mixing.shape[1] :] ** 2).sum(axis=1)
        variance = (features @ self.covariance * features).sum(axis=1) + between_bumps.clip(0)
        variance += (DRIFT_SD * beyond) ** 2 + _SPECIES_SD**2 * unseen
        mean = EXPONENT * self.inputs.size_and_shape(fish)[:, 0] + features @ self.coefficients
        return Belief(mean, np.sqrt(variance), beyond + unseen)

    def predict(self, fish: pl.DataFrame) -> np.ndarray:
        """The mean weight, which lies above the median that the logs give."""
        return np.exp(self.belief(fish).mean + self.noise_sd**2 / 2)

    def studentized_residuals(self, fish: pl.DataFrame, was_fitted: np.ndarray) -> np.ndarray:
        """Each fish's error in standard deviations, by the fit without it."""
        mean, model_sd, _ = self.belief(fish)
        error, leverage = np.log(fish["weight_g"].to_numpy()) - mean, (model_sd / self.noise_sd) ** 2
        return error / self.noise_sd / np.sqrt(np.where(was_fitted, (1 - leverage).clip(0.05), 1 + leverage))


def _extent(inputs: Inputs, fish: pl.DataFrame) -> np.ndarray:
    return np.column_stack([np.log(inputs.measured(fish)), inputs.size_and_shape(fish)[:, 1:]])
