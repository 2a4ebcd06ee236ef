"""The measurements that a model is given, as size and shape."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from fish_assets.errors import NotEnoughData
from fish_assets.learning.served import Saved

SPECIES = "species"
MIN_WEIGHED, MAX_WEIGHED = 15, 50_000
USUAL_SHARE = 0.9


def usual_dimensions(measured: Mapping[str, float], fish: float) -> list[str]:
    """The dimensions that nearly all fish have, or else the most common one.

    >>> usual_dimensions({"length": 100, "width": 95, "girth": 10}, 100)
    ['length', 'width']
    """
    usual = [name for name, count in measured.items() if count >= USUAL_SHARE * fish]
    return usual or [max(measured, key=measured.__getitem__)]


def fit_to_learn_from(fish: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Those with a weight and every named dimension, thinned to at most `MAX_WEIGHED`."""
    fish = fish.drop_nulls(["weight_g", *Inputs.of(fish, names).dimensions])
    if fish.height < MIN_WEIGHED:
        raise NotEnoughData(f"{fish.height} fish have a weight and {', '.join(names)}. A model needs {MIN_WEIGHED}.")
    return fish.gather_every(math.ceil(fish.height / MAX_WEIGHED))


@dataclass(frozen=True)
class Inputs(Saved):
    dimensions: list[str]
    """Columns in centimetres."""
    species: list[str]
    """Those seen in training, if species is an input."""

    @classmethod
    def of(cls, fish: pl.DataFrame, names: Sequence[str]) -> Self:
        species = sorted(set(fish[SPECIES].drop_nulls())) if SPECIES in names else []
        return cls([f"{name}_cm" for name in names if name != SPECIES], species)

    def measured(self, fish: pl.DataFrame) -> np.ndarray:
        return fish.select(self.dimensions).to_numpy().astype(float)

    def flags(self, fish: pl.DataFrame) -> np.ndarray:
        """Fish x species. One that was not seen in training has no flag."""
        return (
            np.array([fish[SPECIES].eq_missing(name) for name in self.species], float)
            .reshape(len(self.species), fish.height)
            .T
        )

    def plain(self, fish: pl.DataFrame) -> np.ndarray:
        return np.column_stack([self.measured(fish), self.flags(fish)])

    def logs(self, fish: pl.DataFrame) -> np.ndarray:
        return np.column_stack([np.log(self.measured(fish)), self.flags(fish)])

    def size_and_shape(self, fish: pl.DataFrame) -> np.ndarray:
        """The mean of the dimensions' logs, and then the log of each further dimension over the first."""
        logs = np.log(self.measured(fish))
        return np.column_stack([logs.mean(axis=1), logs[:, 1:] - logs[:, :1]])
