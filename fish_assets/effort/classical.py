"""The paper's statistical comparison, VAR and ARIMA, made tractable on thousands of cells."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fish_assets.effort.baselines import HistoricalAverage
from fish_assets.effort.calendar import WINDOW_DAYS
from fish_assets.effort.history import History
from fish_assets.errors import NotEnoughData
from fish_assets.periods import shift, span, steps_between

MAX_DAYS = 365
VAR_COMPONENTS, VAR_LAGS, DAYS_PER_COMPONENT = 20, 5, 5
ARIMA_CELLS = 24


@dataclass(frozen=True)
class Var:
    """A vector autoregression of the leading principal components of all gears' maps. Gaps are closed up."""

    components: Any
    fitted: Any

    @classmethod
    def fit(cls, history: History) -> Self:
        from sklearn.decomposition import PCA
        from statsmodels.tsa.api import VAR

        maps = np.array([history.hours(day).ravel() for day in history.days[-MAX_DAYS:]])
        count = int(np.clip(len(maps) // DAYS_PER_COMPONENT, 2, VAR_COMPONENTS))
        if (count := min(count, int((maps.std(axis=0) > 0).sum()))) < 2:
            raise NotEnoughData("VAR needs at least two cells whose hours vary. Leave it out of the models.")
        components = PCA(count, random_state=0).fit(maps)
        model = VAR(components.transform(maps).astype(float))
        most = int(np.clip(len(maps) // (3 * count), 1, VAR_LAGS))
        return cls(components, model.fit(max(model.select_order(most, "n").bic, 1), trend="n"))

    def forecast(self, history: History, anchor: str, target: str) -> np.ndarray:
        maps = np.array([history.hours(day) for day in history.recent(anchor, self.fitted.k_ar)])
        ahead = self.fitted.forecast(
            self.components.transform(maps.reshape(len(maps), -1)), steps_between(anchor, target)
        )
        return self.components.inverse_transform(ahead[-1:]).reshape(maps.shape[1:]).clip(0) * history.sea


@dataclass(frozen=True)
class Arima:
    """ARIMA(1, 0, 1) of each cell around its own mean. A gear's cells share the two coefficients."""

    mean: np.ndarray
    ar: np.ndarray
    ma: np.ndarray

    @classmethod
    def fit(cls, history: History) -> Self:
        from statsmodels.tsa.arima.model import ARIMA

        mean, complete = HistoricalAverage.fit(history).mean, set(history.days)
        days, coefficients = span(history.days[0], history.days[-1])[-MAX_DAYS:], np.zeros((2, len(mean), 1, 1))
        for gear in np.flatnonzero(mean.any(axis=(1, 2))):
            weights = mean[gear].ravel().astype(float)
            cells = np.random.default_rng(0).choice(weights.size, ARIMA_CELLS, p=weights / weights.sum())
            # The cells go end to end as one series, kept apart by missing days, which the filter skips.
            series = np.full((len(days) + WINDOW_DAYS, ARIMA_CELLS), np.nan)
            for place, day in enumerate(days):
                if day in complete:
                    series[place] = history.hours(day)[gear].flat[cells] - weights[cells]
            with warnings.catch_warnings(action="ignore"):  # about starting values
                coefficients[:, gear, 0, 0] = ARIMA(series.T.ravel(), order=(1, 0, 1), trend="n").fit().params[:2]
        return cls(mean, *coefficients)

    def forecast(self, history: History, anchor: str, target: str) -> np.ndarray:
        seen, expected = set(history.recent(anchor, WINDOW_DAYS)), np.zeros(self.mean.shape)
        for day in span(shift(anchor, 1 - WINDOW_DAYS), shift(target, -1)):
            innovation = history.hours(day) - self.mean - expected if day in seen else 0
            expected = self.ar * (expected + innovation) + self.ma * innovation
        return (self.mean + expected).clip(0) * history.sea
