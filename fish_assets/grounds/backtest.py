"""Rolling tests of the forecasters, and the choice of `auto` among them."""

import numpy as np
import polars as pl

from fish_assets.errors import NotEnoughData
from fish_assets.grounds.cases import SURROUNDINGS, Cases
from fish_assets.grounds.classes import class_index
from fish_assets.grounds.forecasters import BASELINES, FORECASTERS, State
from fish_assets.grounds.history import SCALING_MONTHS
from fish_assets.grounds.schemas import CLASSES, PROBABILITIES
from fish_assets.learning.scores import ranked_probability_score
from fish_assets.learning.selection import best_candidate
from fish_assets.learning.splits import holdout_start
from fish_assets.periods import shift, span
from fish_assets.progress import track
from fish_assets.threads import in_parallel

WITHOUT_SURROUNDINGS = "auto_without_ocean"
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


def lead_groups(leads: int) -> list[list[int]]:
    """Lead 1 has a fit of its own, and the others share one.

    >>> lead_groups(1), lead_groups(4)
    ([[1]], [[1], [2, 3, 4]])
    """
    return [[1], list(range(2, leads + 1))][: min(leads, 2)]


def oldest_age(cases: pl.DataFrame) -> int:
    return int(cases["catch_age_months"].to_numpy().max())


def fit(model: str, cases: pl.DataFrame, up_to: str, seed: int) -> State:
    """A forecaster's state, from the cases up to a month."""
    known = cases.filter(pl.col("month") <= up_to)
    if known.is_empty():
        raise NotEnoughData(f"There is no catch to train on up to {up_to}; it starts in {cases['month'][0]}.")
    settled = known.filter(pl.col("month") >= shift(known["month"][0], WARM_UP_MONTHS))
    return FORECASTERS[model].fit(settled if 2 * settled.height >= known.height else known, seed)


def roll(
    model: str, cases: pl.DataFrame, first: str, last: str, seed: int, refit_months: int = REFIT_MONTHS
) -> list[pl.DataFrame]:
    """Predictions from `first` to `last`, fit by fit. Each sees the catch known at its first issue."""

    def predict_block(start: str) -> pl.DataFrame | None:
        end = min(shift(start, refit_months - 1), last)
        block = cases.filter(pl.col("month") >= start, pl.col("month") <= end)
        if block.is_empty():
            return None
        prediction = FORECASTERS[model].predict(fit(model, cases, shift(start, -oldest_age(cases)), seed), block)
        observed = pl.Series(CLASSES).gather(block["level"].cast(int))
        return block.select("lead", "month", "lat", "lon", "cpue", observed=observed).hstack(prediction)

    # Each fit takes one thread, which keeps its result the same on any machine.
    return [block for block in in_parallel(predict_block, span(first, last)[::refit_months]) if block is not None]


def validate(cases: pl.DataFrame, up_to: str, seed: int) -> pl.DataFrame:
    """Each candidate's scores at each lead on the five years to `up_to`, with `served` marking the best.

    That is the one with the best probabilities among those that no baseline beats on accuracy. A history too
    short to validate on gets climatology.
    """
    first = max(shift(up_to, 1 - VALIDATION_MONTHS), shift(cases["month"][0], SCALING_MONTHS - 1 + oldest_age(cases)))
    blocks, rows = {model: roll(model, cases, first, up_to, seed) for model in FORECASTERS}, []
    for lead, age in sorted(cases["lead", "catch_age_months"].unique().rows()):
        accuracy, rps, count = dict.fromkeys(FORECASTERS, np.nan), dict.fromkeys(FORECASTERS, np.nan), 0
        for model in (model for model in FORECASTERS if blocks[model]):
            tested = pl.concat(blocks[model]).filter(lead=lead)
            observed, count = class_index(tested["observed"]), tested.height
            accuracy[model] = np.mean(class_index(tested["predicted"]) == observed)
            rps[model] = ranked_probability_score(tested[PROBABILITIES].to_numpy(), observed).mean()
        best = best_candidate(rps, BASELINES, {model: 1 - share for model, share in accuracy.items()})
        rows += [(lead, age, model, model == best, accuracy[model], rps[model], count) for model in FORECASTERS]
    columns = ["lead", "catch_age_months", "model", "served", "accuracy", "rps", "n"]
    return pl.DataFrame(rows, columns, orient="row").fill_nan(None)


def served_models(validation: pl.DataFrame) -> dict[int, str]:
    """By lead."""
    return dict(validation.filter("served")["lead", "model"].rows())


def backtest(
    known: Cases, leads: int, catch_delay: int, test_from: str, test_to: str, seed: int = 0
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Test predictions of `auto` and the baselines at each lead, and the validation that chose `auto`.

    The holdout is predicted by one fit. The backtest covers all later months, and is refitted every year.
    """
    periods = {
        "holdout": (test_from, test_to, len(span(test_from, test_to))),
        "backtest": (shift(test_to, 1), known.history.months[-1], REFIT_MONTHS),
    }

    def tested(model: str, cases: pl.DataFrame) -> pl.DataFrame:
        return pl.concat(
            block.with_columns(protocol=pl.lit(protocol), model=pl.lit(model))
            for protocol, (first, last, refit_months) in periods.items()
            for block in roll(model, cases, first, last, seed, refit_months)
        )

    predictions, validations = [], []
    for group in track(lead_groups(leads), "backtest, leads"):
        cases = known.for_leads(catch_delay, group)
        if shift(test_from, -oldest_age(cases)) < cases["month"][0] and group != [1]:
            break  # too short a history for these leads
        validations.append(validate(cases, shift(test_from, -oldest_age(cases)), seed))
        served = served_models(validations[-1])
        by_model = {model: tested(model, cases) for model in dict.fromkeys([*BASELINES, *served.values()])}
        for lead, model in served.items():
            predictions.append(by_model[model].filter(lead=lead).with_columns(model=pl.lit("auto")))
            predictions += [by_model[baseline].filter(lead=lead) for baseline in BASELINES]
        if group == [1] and served[1] not in BASELINES and known.history.delays:
            without = tested(served[1], cases.drop(pl.selectors.starts_with(SURROUNDINGS)))
            predictions.append(without.with_columns(model=pl.lit(WITHOUT_SURROUNDINGS)))
    return pl.concat(predictions).with_columns(kind=pl.lit("forecast")), pl.concat(validations)
