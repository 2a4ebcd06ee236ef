"""Rolling tests of the forecasters, and the choice of `auto` among them."""

import numpy as np
import pandas as pd

from fish_assets.errors import NotEnoughData
from fish_assets.grounds.classes import class_index
from fish_assets.grounds.forecasters import BASELINES, FORECASTERS, State
from fish_assets.grounds.history import SCALING_MONTHS, History
from fish_assets.grounds.schemas import CLASSES, PROBABILITIES
from fish_assets.learning.metrics import ranked_probability_score
from fish_assets.periods import shift, span
from fish_assets.progress import track
from fish_assets.threads import in_parallel

LEADS = (1, 2, 3)
VALIDATION_MONTHS = 60
# The filter knows little in its first months, so they are left out of training where others remain.
WARM_UP_MONTHS = 24


def fit(model: str, cases: pd.DataFrame, up_to: str, seed: int) -> State:
    known = cases[cases["month"] <= up_to]
    if known.empty:
        raise NotEnoughData(f"There is no catch to train on up to {up_to}; it starts in {cases['month'].min()}.")
    settled = known[known["month"] >= shift(known["month"].min(), WARM_UP_MONTHS)]
    return FORECASTERS[model].fit(settled if len(settled) >= len(known) / 2 else known, seed)


def roll(
    model: str, cases: pd.DataFrame, age: int, first: str, last: str, seed: int, refit_months: int = 12
) -> pd.DataFrame:
    """Predictions from `first` to `last`. Each fit sees the catch known when its first forecast was issued."""

    def predict_block(start: str) -> pd.DataFrame:
        block = cases[cases["month"].between(start, min(shift(start, refit_months - 1), last))].reset_index()
        if block.empty:
            return pd.DataFrame()
        prediction = FORECASTERS[model].predict(fit(model, cases, shift(start, -age), seed), block)
        observed = np.take(CLASSES, block["level"].astype(int))
        return block[["month", "lat", "lon", "cpue"]].assign(observed=observed).join(prediction)

    # Each fit takes one thread, which keeps its result the same on any machine.
    blocks = in_parallel(predict_block, span(first, last)[::refit_months])
    return pd.concat([pd.DataFrame(), *blocks], ignore_index=True)


def validate(cases: pd.DataFrame, age: int, up_to: str, seed: int) -> pd.DataFrame:
    """Each candidate's scores on the five years to `up_to`, with `served` marking the best.

    That is the one with the best probabilities among those that no baseline beats on accuracy. A history too
    short to validate on gets climatology.
    """
    first = max(shift(up_to, 1 - VALIDATION_MONTHS), shift(cases["month"].min(), SCALING_MONTHS - 1 + age))
    rows = []
    for model in FORECASTERS:
        tested = roll(model, cases, age, first, up_to, seed)
        scores = {"accuracy": np.nan, "rps": np.nan}
        if len(tested):
            rps = ranked_probability_score(tested[PROBABILITIES].to_numpy(), class_index(tested["observed"]))
            scores = {"accuracy": (tested["predicted"] == tested["observed"]).mean(), "rps": rps.mean()}
        rows.append({"model": model, "catch_age_months": age, "n": len(tested), **scores})
    table = pd.DataFrame(rows)
    eligible = table[table["accuracy"] >= table.loc[table["model"].isin(BASELINES), "accuracy"].max()]
    best = eligible.sort_values("rps", kind="stable")["model"].iloc[0] if len(eligible) else "climatology"
    return table.assign(served=table["model"] == best)


def served_model(validation: pd.DataFrame) -> str:
    return validation.loc[validation["served"], "model"].item()


def backtest(
    history: History, catch_delay: int, test_from: str, test_to: str, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Test predictions of `auto` and the baselines at each lead, and the validation that chose `auto`.

    The holdout is predicted by one fit. The backtest covers all later months, and is refitted every year.
    """
    periods = {
        "holdout": (test_from, test_to, len(span(test_from, test_to))),
        "backtest": (shift(test_to, 1), history.months[-1], 12),
    }
    predictions, validations = [], []
    for lead in track(LEADS, "backtest, leads"):
        age = catch_delay + lead - 1
        cases = history.cases(age, lead)
        validations.append(validate(cases, age, shift(test_from, -age), seed).assign(lead=lead))
        for name, model in {
            "auto": served_model(validations[-1]),
            **{name: name for name in BASELINES},
        }.items():
            for protocol, (first, last, refit_months) in periods.items():
                tested = roll(model, cases, age, first, last, seed, refit_months)
                predictions.append(tested.assign(model=name, kind="forecast", protocol=protocol, lead=lead))
    return pd.concat([table for table in predictions if len(table)], ignore_index=True), pd.concat(validations)
