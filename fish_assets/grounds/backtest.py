"""Rolling tests of the forecasters, and the choice of `auto` among them."""

from itertools import product

import numpy as np
import polars as pl

from fish_assets.errors import NotEnoughData
from fish_assets.grounds.classes import class_index
from fish_assets.grounds.forecasters import BASELINES, FORECASTERS, State
from fish_assets.grounds.history import SCALING_MONTHS, History
from fish_assets.grounds.schemas import CLASSES, PROBABILITIES, TEST_PREDICTIONS
from fish_assets.learning.scores import ranked_probability_score
from fish_assets.learning.selection import best_candidate
from fish_assets.learning.splits import holdout_start
from fish_assets.periods import shift, span
from fish_assets.progress import track
from fish_assets.threads import in_parallel

LEADS = (1, 2, 3)
HOLDOUT_MONTHS, VALIDATION_MONTHS, REFIT_MONTHS = 12, 60, 12
# The filter knows little in its first months, so they are left out of training where others remain.
WARM_UP_MONTHS = 24


def holdout_months(months: list[str], first: str | None, last: str | None, catch_delay: int) -> tuple[str, str]:
    """The first and last month of the holdout. Where one is not given, it is a year long and as late as can be.

    >>> holdout_months(span("2018-01", "2020-12"), None, None, catch_delay=1)
    ('2020-01', '2020-12')
    """
    first = first or shift(last or months[-1], 1 - HOLDOUT_MONTHS)
    last = last or shift(first, HOLDOUT_MONTHS - 1)
    known = [month for month in months if month <= last] or months
    return holdout_start(known, first, catch_delay + 2, "grounds.test_from", "months of catch"), last


def fit(model: str, cases: pl.DataFrame, up_to: str, seed: int) -> State:
    """A forecaster's state, from the cases up to a month."""
    known = cases.filter(pl.col("month") <= up_to)
    if known.is_empty():
        raise NotEnoughData(f"There is no catch to train on up to {up_to}; it starts in {cases['month'][0]}.")
    settled = known.filter(pl.col("month") >= shift(known["month"][0], WARM_UP_MONTHS))
    return FORECASTERS[model].fit(settled if 2 * settled.height >= known.height else known, seed)


def roll(
    model: str, cases: pl.DataFrame, age: int, first: str, last: str, seed: int, refit_months: int = REFIT_MONTHS
) -> list[pl.DataFrame]:
    """Predictions from `first` to `last`, fit by fit. Each sees the catch known at its first issue."""

    def predict_block(start: str) -> pl.DataFrame | None:
        end = min(shift(start, refit_months - 1), last)
        block = cases.filter(pl.col("month") >= start, pl.col("month") <= end)
        if block.is_empty():
            return None
        prediction = FORECASTERS[model].predict(fit(model, cases, shift(start, -age), seed), block)
        observed = pl.Series(CLASSES).gather(block["level"].cast(int))
        return block.select("month", "lat", "lon", "cpue", observed=observed).hstack(prediction)

    # Each fit takes one thread, which keeps its result the same on any machine.
    return [block for block in in_parallel(predict_block, span(first, last)[::refit_months]) if block is not None]


def validate(cases: pl.DataFrame, age: int, up_to: str, seed: int) -> pl.DataFrame:
    """Each candidate's scores on the five years to `up_to`, with `served` marking the best.

    That is the one with the best probabilities among those that no baseline beats on accuracy. A history too
    short to validate on gets climatology.
    """
    first = max(shift(up_to, 1 - VALIDATION_MONTHS), shift(cases["month"][0], SCALING_MONTHS - 1 + age))
    accuracy, rps, count = dict.fromkeys(FORECASTERS, np.nan), dict.fromkeys(FORECASTERS, np.nan), 0
    for model in FORECASTERS:
        if blocks := roll(model, cases, age, first, up_to, seed):
            tested = pl.concat(blocks)
            observed, count = class_index(tested["observed"]), tested.height
            accuracy[model] = np.mean(class_index(tested["predicted"]) == observed)
            rps[model] = ranked_probability_score(tested[PROBABILITIES].to_numpy(), observed).mean()
    best = best_candidate(rps, BASELINES, {model: 1 - share for model, share in accuracy.items()})
    table = pl.DataFrame({"model": list(FORECASTERS), "accuracy": list(accuracy.values()), "rps": list(rps.values())})
    return table.fill_nan(None).with_columns(catch_age_months=age, n=count, served=pl.col("model") == best)


def served_model(validation: pl.DataFrame) -> str:
    return validation.filter("served")["model"].item()


def backtest(
    history: History, catch_delay: int, test_from: str, test_to: str, seed: int = 0
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Test predictions of `auto` and the baselines at each lead, and the validation that chose `auto`.

    The holdout is predicted by one fit. The backtest covers all later months, and is refitted every year.
    """
    periods = {
        "holdout": (test_from, test_to, len(span(test_from, test_to))),
        "backtest": (shift(test_to, 1), history.months[-1], REFIT_MONTHS),
    }
    predictions, validations = [], []
    for lead in track(LEADS, "backtest, leads"):
        age = catch_delay + lead - 1
        cases = history.cases(age, lead)
        validations.append(validate(cases, age, shift(test_from, -age), seed).with_columns(lead=lead))
        models = {"auto": served_model(validations[-1])} | {name: name for name in BASELINES}
        for (name, model), (protocol, (first, last, refit_months)) in product(models.items(), periods.items()):
            test = {
                "model": pl.lit(name),
                "kind": pl.lit("forecast"),
                "protocol": pl.lit(protocol),
                "lead": pl.lit(lead),
            }
            predictions += [
                block.with_columns(**test) for block in roll(model, cases, age, first, last, seed, refit_months)
            ]
    return TEST_PREDICTIONS.conform(pl.concat(predictions)), pl.concat(validations)
