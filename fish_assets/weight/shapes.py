"""The measurements that a model is given, as size and shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

SPECIES = "species"


@dataclass(frozen=True)
class Inputs:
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

    def size_and_shape(self, fish: pl.DataFrame) -> np.ndarray:
        """The mean of the dimensions' logs, and then the log of each further dimension over the first."""
        logs = np.log(self.measured(fish))
        return np.column_stack([logs.mean(axis=1), logs[:, 1:] - logs[:, :1]])
