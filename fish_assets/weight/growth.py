"""A pen's growth: a steady gain on the scale of some curve, from which it wanders, seen through noisy weighings."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

SAME_WEIGHING_DAYS, RESTOCKED_BELOW, RECENT_DAYS = 4, 0.7, 90
MOST_WEIGHINGS, MOST_TESTED = 60, 12
GROWN_G = 500
_CLEAR_WIN = 0.9
"""A farm has few weighings, so another curve must beat the first by more than chance would."""
_MONTHLY_WANDER, _BETWEEN_PENS, _CURVE_ERROR, _LEAST_ERROR = 0.3, 0.2, 0.15, 0.015
"""As shares of the gain, and the last of the weight."""


def _slowing(grams: np.ndarray) -> np.ndarray:
    """The cube root up to GROWN_G, and its tangent from there."""
    return np.cbrt(np.minimum(grams, GROWN_G)) * (1 + np.maximum(grams / GROWN_G - 1, 0) / 3)


def _from_slowing(scaled: np.ndarray) -> np.ndarray:
    return np.minimum(scaled**3, GROWN_G) * (1 + 3 * np.maximum(scaled / np.cbrt(GROWN_G) - 1, 0))


Scale = Callable[[np.ndarray], np.ndarray]
SCALES: dict[str, tuple[Scale, Scale]] = {
    "cube_root_then_line": (_slowing, _from_slowing),
    "cube_root": (np.cbrt, lambda scaled: scaled**3),
    "line": (np.asarray, np.asarray),
}


class Curve(NamedTuple):
    scale: str
    is_recent: bool

    def __str__(self) -> str:
        return self.scale + "_recent" * self.is_recent


CURVES = [Curve(scale, is_recent) for is_recent, scale in product((False, True), SCALES)]
"""In the order that settles a tie."""


@dataclass(frozen=True, eq=False)
class Weighings:
    """Those of one stocking of a pen, oldest first."""

    pen: str | None
    species: str | None
    days: np.ndarray
    grams: np.ndarray
    errors: np.ndarray
    """Of sampling, as shares."""


def weighings_of(samples: pl.DataFrame) -> list[Weighings]:
    """Each stocking of each pen, with samples that lie within a few days taken as one."""
    found = []
    for (pen, species), rows in (
        samples.drop_nulls(["date", "mean_weight_g"])
        .sort("pen", "species", "date")
        .group_by("pen", "species", maintain_order=True)
    ):
        days, fish = rows["date"].str.to_date().to_physical().to_numpy(), rows["fish"].to_numpy()
        firsts = [0]
        for place, day in enumerate(days):
            firsts += [place] * int(day - days[firsts[-1]] >= SAME_WEIGHING_DAYS)
        count = np.add.reduceat(fish, firsts)
        days, grams, spread = (
            np.add.reduceat(fish * values, firsts) / count
            for values in (days, rows["mean_weight_g"].to_numpy(), rows["cv"].fill_null(0.25).to_numpy())
        )
        errors = np.hypot(spread / np.sqrt(count), _LEAST_ERROR)
        is_restocked = grams[1:] * (1 + 2 * errors[1:]) < RESTOCKED_BELOW * grams[:-1] * (1 - 2 * errors[:-1])
        for one in np.split(np.arange(len(days)), np.flatnonzero(is_restocked) + 1):
            found.append(Weighings(pen, species, days[one], grams[one], errors[one]))
    return found


class Trend(NamedTuple):
    """The level on the last day and the daily gain, on a curve's scale."""

    curve: Curve
    day: float
    state: np.ndarray
    covariance: np.ndarray

    def weights(self, days: np.ndarray, deviations: float = 0) -> np.ndarray:
        ahead, (level, gain) = days - self.day, self.state
        rows = np.column_stack([np.ones(len(ahead)), ahead])
        variance = ((rows @ self.covariance) * rows).sum(axis=1)
        variance += gain**2 * (_MONTHLY_WANDER**2 * 30 * abs(ahead) + (_CURVE_ERROR * ahead) ** 2)
        return SCALES[self.curve.scale][1]((level + gain * ahead + deviations * np.sqrt(variance)).clip(0))


def _evidence(pen: Weighings, count: int, curve: Curve) -> tuple[np.ndarray, np.ndarray]:
    """The normal equations of level and gain from a pen's first `count` weighings, by generalised least squares."""
    is_old = pen.days[:count] < pen.days[count - 1] - RECENT_DAYS
    used = slice(max(min(is_old.sum() * curve.is_recent, count - 2), count - MOST_WEIGHINGS, 0), count)
    scale, back = SCALES[curve.scale][0], pen.days[count - 1] - pen.days[used]
    scaled = scale(pen.grams[used])
    errors = scale(pen.grams[used] * (1 + pen.errors[used])) - scaled
    rough_gain = (scaled[-1] - scaled[0]) / max(back[0], 30)
    covariance = np.diag(errors**2) + 30 * (_MONTHLY_WANDER * rough_gain) ** 2 * np.minimum.outer(back, back)
    design = np.column_stack([np.ones(len(back)), -back])
    weighted = np.linalg.solve(covariance, design).T
    return weighted @ design, weighted @ scaled


class Farm:
    def __init__(self, pens: list[Weighings]) -> None:
        self.pens, self._evidence, self._gains = pens, cache(_evidence), cache(self._gains_by)

    def _gains_by(self, day: float, species: str | None, curve: Curve) -> dict[Weighings, float]:
        """Each stocking's own gain, as known on a day, if it was weighed within the year before."""
        counts = {pen: int((pen.days <= day).sum()) for pen in self.pens if pen.species == species}
        known = {pen: count for pen, count in counts.items() if count > 1 and pen.days[count - 1] > day - 365}
        return {pen: np.linalg.solve(*self._evidence(pen, count, curve))[1] for pen, count in known.items()}

    def trend(self, pen: Weighings, count: int, curve: Curve) -> Trend | None:
        """From a pen's first `count` weighings, leaning on the gains that the other pens had shown by then."""
        day, (precision, pull) = pen.days[count - 1], self._evidence(pen, count, curve)
        known_by = day if count < len(pen.days) else max(other.days[-1] for other in self.pens)
        if others := [gain for other, gain in self._gains(known_by, pen.species, curve).items() if other is not pen]:
            usual = float(np.median(others))
            trust = 1 / (np.var(others) + (_BETWEEN_PENS * usual) ** 2 * (1 + 1 / len(others)) + 1e-12)
            precision, pull = precision + np.diag([0, trust]), pull + np.array([0, trust * usual])
        elif count < 2:
            return None
        return Trend(curve, day, np.linalg.solve(precision, pull), np.linalg.inv(precision))

    def _tests(self, deviations: float) -> Iterator[dict]:
        for pen in self.pens:
            for count in range(2, len(pen.days))[-MOST_TESTED:]:
                days, grams = pen.days[count - 2 : count + 1], pen.grams[count - 2 : count + 1]
                case = {"pen": pen.pen, "species": pen.species, "made": days[1], "day": days[2], "weight_g": grams[2]}
                line = grams[1] + (grams[1] - grams[0]) * (days[2] - days[1]) / (days[1] - days[0])
                yield case | {"model": BASELINE, "predicted_weight_g": line}
                for curve in CURVES:
                    if trend := self.trend(pen, count, curve):
                        ends = {"predicted_weight_g": 0, "weight_low_g": -deviations, "weight_high_g": deviations}
                        yield (
                            case
                            | {"model": str(curve)}
                            | {name: trend.weights(days[2:], end)[0] for name, end in ends.items()}
                        )

    def backtest(self, deviations: float) -> pl.DataFrame:
        """Each weighing as forecast from earlier ones by each curve, and by `auto`: the curve that led until then."""
        tests = pl.DataFrame(list(self._tests(deviations)), _TESTS)
        by_origin = tests.group_by("made", "species", maintain_order=True)
        auto = [
            rows.filter(model=str(best_curve(tests.filter(pl.col("day") <= made), species))).with_columns(
                model=pl.lit("auto")
            )
            for (made, species), rows in by_origin
        ]
        return pl.concat([*auto, tests])


BASELINE = "last_two_weighings"
_TESTS = pl.Schema(
    dict.fromkeys(("model", "pen", "species"), pl.String)
    | dict.fromkeys(("made", "day", "weight_g", "predicted_weight_g", "weight_low_g", "weight_high_g"), pl.Float64)
)


def best_curve(tests: pl.DataFrame, species: str | None) -> Curve:
    error = (pl.col("predicted_weight_g") / pl.col("weight_g") - 1).abs().mean().round(3)
    errors = dict(tests.filter(pl.col("species").eq_missing(species)).group_by("model").agg(error).rows())
    usual, best = CURVES[0], min(CURVES, key=lambda curve: errors.get(str(curve), 0))
    return best if errors.get(str(best), 0) < _CLEAR_WIN * errors.get(str(usual), 0) else usual
