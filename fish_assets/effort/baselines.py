"""The naive forecasts that every other has to beat."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fish_assets.effort.history import History
from fish_assets.learning.served import Saved


class Persistence:
    @classmethod
    def fit(cls, history: History) -> Self:
        return cls()

    def forecast(self, history: History, anchor: str, target: str) -> np.ndarray:
        return history.hours(anchor)


@dataclass(frozen=True)
class HistoricalAverage(Saved):
    mean: np.ndarray

    @classmethod
    def fit(cls, history: History) -> Self:
        total = sum((history.hours(day) for day in history.days), np.zeros(()))
        return cls((total / len(history.days)).astype(np.float32))

    def forecast(self, history: History, anchor: str, target: str) -> np.ndarray:
        return self.mean
