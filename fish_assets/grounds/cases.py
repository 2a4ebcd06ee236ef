"""What was known of each cell and month some months before: the cases that forecasters learn from and predict."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from fish_assets.grounds.history import CLIMATE, RANK, ROOT, SERIES, History
from fish_assets.grounds.kalman import DRIFT, LASTING, SEASONS
from fish_assets.grounds.running import in_full_years, lagged, running_mean, seasonal_mean

SURROUNDINGS = "around_"
"""Starts the name of each input that comes from the ocean or the climate."""
STAGES = {"rate_lasting": LASTING, "rate_in_season": LASTING + SEASONS, "rate_with_trend": LASTING + SEASONS + DRIFT}
_KNOTS, _BLUR = np.linspace(-4, 8, 97), 0.5
_SHIFT_DEGREES, _SHIFT_DAMPING = 4, 0.05


def _standings(foreseen: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """Where each cell stands among the cells likely to be fished, since classes are cut among those."""
    from scipy.special import ndtr

    months, count = np.arange(len(foreseen))[:, None], len(_KNOTS)
    place = np.interp(foreseen, _KNOTS, np.arange(count))
    lower = np.minimum(place.astype(int), count - 2)
    knot, share = (months * count + lower).ravel(), place - lower
    mass = sum(
        np.bincount(knot + up, (odds * part).ravel(), months.size * count) for up, part in enumerate((1 - share, share))
    )
    below = np.reshape(mass, (-1, count)) @ ndtr((_KNOTS - _KNOTS[:, None]) / _BLUR)
    total = odds.sum(axis=1, keepdims=True)
    between = (1 - share) * below[months, lower] + share * below[months, lower + 1]
    return np.divide(between, total, out=np.full(odds.shape, 0.5), where=total > 0)


def _summed_so_far(values: np.ndarray) -> np.ndarray:
    return np.cumsum(np.nan_to_num(values), axis=0)


class Cases:
    def __init__(self, history: History) -> None:
        self.history = history

    @cached_property
    def _recent(self) -> dict[str, np.ndarray]:
        """As known at the end of each month."""
        history, seen = self.history, self.history.observed.astype(float)
        misses = (history.standardised[0][..., RANK] - history.filtered.ahead(1, series=RANK)) ** 2
        trust = np.nan_to_num(history.relative_effort / (1 + history.relative_effort))
        near = {f"near_{cells}": cells * history.grid.cell_degrees for cells in (1, 3)}
        effort = np.nan_to_num(history.relative_effort)
        return {
            "filter_misses": running_mean(misses, 24),
            "lately_fished": running_mean(seen, 0.7),
            "last_level": history.level,
            "last_cpue": history.cpue,
            "last_rank": history.rank,
            "rank_before_last": lagged(history.rank, 1),
            "recent_rank": running_mean(history.rank, 1),
            "half_year_rank": running_mean(history.rank, 6),
            "mean_rank": running_mean(history.rank),
            "mean_cpue": running_mean(history.cpue),
            "often_middling": running_mean(np.where(history.observed, history.level == 1, np.nan), 36),
            "last_effort": history.effort,
            "effort_trend": history.effort / lagged(history.effort, 1),
            "usual_effort": running_mean(np.log(history.relative_effort), 24),
            **{f"effort_{name}": history.blurred(effort, degrees) for name, degrees in near.items()},
            **{
                f"rank_{name}": history.blurred(trust * (history.rank - 0.5), degrees)
                / (history.blurred(trust, degrees) + 0.05)
                for name, degrees in near.items()
            },
        }

    @cached_property
    def _seasonal(self) -> dict[str, np.ndarray]:
        """Of each calendar month, as known at the end of that month."""
        history = self.history
        return {
            "rank_last_year": history.rank,
            "seasonal_rank": seasonal_mean(history.rank, 0, 3),
            "usual_rank": seasonal_mean(history.rank, 0),
            "seasonal_cpue": seasonal_mean(history.cpue, 0),
            "seasonal_effort": seasonal_mean(history.effort, 0, 3),
            "often_fished": seasonal_mean(history.observed.astype(float), 0, 2),
        }

    def _surroundings(self, age: int, lead: int, misses: np.ndarray) -> dict[str, np.ndarray]:
        """Each field's own value, and how far the filter has been wrong there when an index stood as it does now."""
        history, known = self.history, {}
        weights = np.nan_to_num(history.relative_effort / (1 + history.relative_effort))
        for kind, delay in sorted(history.delays.items()):
            if kind == CLIMATE:
                index = history.climate
            else:
                known[f"usual_{kind}"] = seasonal_mean(history.ocean[kind], lead + delay, 10)
                known[f"{kind}_anomaly"] = lagged(history.anomalies[kind], lead + delay)
                index = history.anomalies[kind][:, history.first_fished].mean(axis=1)
            index = np.nan_to_num(lagged(index[:, None], lead + delay))
            if index.any():
                together, spread = (
                    history.blurred(_summed_so_far(weights * index * other), _SHIFT_DEGREES)
                    for other in (misses, index)
                )
                slope = together / (spread + _SHIFT_DAMPING * _summed_so_far(index**2) + 1e-12)
                known[f"{kind}_shift"] = np.nan_to_num(lagged(slope, age)) * index
            else:
                known[f"{kind}_shift"] = np.zeros(misses.shape)
        return {SURROUNDINGS + name: values for name, values in known.items()}

    def at(self, age: int, lead: int, months: Sequence[str] | None = None) -> pl.DataFrame:
        """Each observed cell-month, or every cell in `months`, with its truth and what was known of it.

        Catch is known up to `age` months before it. The ocean is known up to `lead` months before, less its delay.
        """
        history = self.history
        known = {name: lagged(values, age) for name, values in self._recent.items()}
        known |= {name: lagged(values, in_full_years(age)) for name, values in self._seasonal.items()}
        for usual, in_any_month in (("usual_rank", "mean_rank"), ("seasonal_cpue", "mean_cpue")):
            known[usual] = np.where(np.isnan(known[usual]), known[in_any_month], known[usual])
        fresh = 0.4 * np.exp((1 - age) / 3)
        odds = np.nan_to_num((1 - fresh) * known.pop("often_fished")) + fresh * np.nan_to_num(known["lately_fished"])

        foreseen, (standardised, mean, spread) = history.filtered.ahead(age), history.standardised
        known |= {f"filtered_{name}": foreseen[..., place] for place, name in enumerate(SERIES)}
        known |= {f"standing_{name}": _standings(foreseen[..., place], odds) for place, name in enumerate(SERIES[:4])}
        known |= self._surroundings(age, lead, standardised[..., RANK] - foreseen[..., RANK])

        # The mean of a square is the square of the mean, and the variance.
        squares = np.nansum((standardised[..., ROOT] - foreseen[..., ROOT]) ** 2, axis=1, keepdims=True)
        counts = history.observed.sum(axis=1, keepdims=True)
        variance = np.nan_to_num(lagged(running_mean(np.where(counts, squares / counts.clip(1), np.nan), 36), age))
        for name, waves in (STAGES | {"filtered_cpue": slice(None)}).items():
            root = history.filtered.ahead(age, waves, ROOT) * spread[ROOT] + mean[ROOT]
            known[name] = root.clip(0) ** 2 + variance * spread[ROOT] ** 2 * (root / mean[ROOT].clip(1e-9)).clip(0, 1)
        level = (odds * known["filtered_cpue"]).sum(axis=1) / odds.sum(axis=1).clip(1e-9)
        known |= {"odds_fished": odds, "month_cpue": np.broadcast_to(level[:, None], odds.shape)}

        wanted = history.observed if months is None else np.outer(np.isin(history.months, months), history.cells >= 0)
        month, cell = np.nonzero(wanted)
        table = {
            "month": pl.Series(history.months).gather(month),
            "lat": history.lat[cell],
            "lon": history.lon[cell],
            "level": history.level[month, cell],
            "cpue": history.cpue[month, cell],
            "east": history.grid.box.unwrap(history.lon[cell]),
            "calendar_month": (month + int(history.months[0][5:]) - 1) % 12,
            "turn": month + history.cells[cell],
        }
        inputs = {name: values[month, cell].astype(np.float32) for name, values in known.items()}
        return pl.DataFrame(table | inputs).with_columns(lead=lead, catch_age_months=age)

    def for_leads(self, first_age: int, leads: Sequence[int]) -> pl.DataFrame:
        """`first_age` is that of the catch at lead 1."""
        return pl.concat(self.at(first_age + lead - 1, lead) for lead in leads).sort("month", maintain_order=True)
