"""Each effort model's trial: fitted before the holdout, and scored on it and on rolling origins."""

import shutil
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any

import polars as pl

from fish_assets.effort import schemas
from fish_assets.effort.assets.inputs import (
    HistorySettings,
    complete_days,
    evening_boats,
    history_needs,
    history_of,
    ocean_daily,
)
from fish_assets.effort.assets.rasters import effort_rasters, has_rasters
from fish_assets.effort.baselines import HistoricalAverage, Persistence
from fish_assets.effort.classical import Arima, Var
from fish_assets.effort.history import LEADS, Forecaster, History
from fish_assets.effort.ocean import PAPER_FIELDS
from fish_assets.effort.scoring import first_test_day, record_trials, trials
from fish_assets.effort.served import BASELINES, ServedEffort
from fish_assets.engine.asset import NETWORK_KINDS, Asset, Output, asset, every
from fish_assets.engine.scope import Scope
from fish_assets.engine.settings import In
from fish_assets.engine.step import Step
from fish_assets.geo.netcdf import axes_of
from fish_assets.learning.cards import CARD, Precision, asked_for, model_card, read_card
from fish_assets.periods import shift
from fish_assets.quality.schema import Rule
from fish_assets.report.exports import Labels

PREDICTIONS = "test_predictions.nc"
MIN_TRAINING_PAIRS = 5
AUTO_INPUTS = (evening_boats, ocean_daily)
_TOO_SHORT = Rule("rows", "there are too few complete days in a row to train and test on", low=1, blocking=False)

Fitter = Callable[[Step], Callable[[History], Forecaster]]


class TrialSettings(HistorySettings, Labels):
    timezone: str
    test_from: Annotated[str | None, In("effort")]


class NetworkSettings(HistorySettings):
    input_days: Annotated[int, In("effort")]
    filters: Annotated[int, In("effort")]
    max_epochs: Annotated[int, In("effort")]
    precision: Precision


def _is_wanted(model: str, project: Any) -> bool:
    if not has_rasters(project) or (model == "multitask_no_ocean" and not project.ocean.given(PAPER_FIELDS)):
        return False
    return model in ("auto", *BASELINES) or asked_for(model, "effort")(project)


def _trial_asset(model: str, fitter: Fitter, inputs: Sequence[Asset] = (), network: Asset | None = None) -> Asset:
    @asset(
        "effort",
        schemas.ERRORS,
        name=f"effort_trial_{model}",
        description=f"The errors of `{model}` by day, lead and gear, and the forecasts that made them.",
        when=partial(_is_wanted, model),
        needs=history_needs(complete_days, inputs) + ([every(network)] if network else []),
        rules=[_TOO_SHORT],
        trains=model == "auto",
        compares=model not in ("auto", *BASELINES),
        evaluates=True,
    )
    def trial(step: Step[TrialSettings]) -> Output:
        test_from = first_test_day(step.picked(effort_rasters), step.settings.test_from)
        if not test_from or (network and step.table(network).is_empty()):
            return Output(schemas.ERRORS.dtypes.to_frame())
        (history, gears, grid), fit = history_of(step, inputs), fitter(step)
        seconds = list(step.measures(network, "seconds").values()) if network else [0.0]

        def timed(known: History) -> Forecaster:
            started = time.perf_counter()
            fitted = fit(known)
            seconds.append(round(time.perf_counter() - started, 1))
            return fitted

        file, leads = step.scratch() / PREDICTIONS, [1] if network else LEADS
        attributes = {"title": step.settings.title(f"test forecasts of {model}"), "masking": "unmasked"}
        frame = axes_of(history.days, gears, grid, step.settings.timezone, leads).assign_attrs(attributes)
        errors = record_trials(trials(history, timed, test_from, not network, leads), history, frame, file)
        files = {PREDICTIONS: partial(shutil.move, file)}
        return Output(errors.with_columns(model=pl.lit(model)), files, {"training_seconds": max(seconds)})

    return trial


def _training_days(scope: Scope, _: str) -> list[str]:
    days = complete_days(scope)
    test_from = first_test_day(days, scope.settings(TrialSettings).test_from)
    return [day for day in days if test_from and day < test_from]


def _network_trial(model: str, inputs: Sequence[Asset] = ()) -> Asset:
    @asset(
        "effort",
        schemas.CURVES,
        name=f"effort_{model}",
        description=f"The network `{model}`, trained before the holdout, and its learning curves.",
        when=partial(_is_wanted, model),
        needs=history_needs(_training_days, inputs),
        rules=[_TOO_SHORT],
        trains=True,
        kinds=NETWORK_KINDS,
        compares=True,
        evaluates=True,
    )
    def network(step: Step[NetworkSettings]) -> Output:
        settings, days = step.settings, step.picked(effort_rasters)
        if len(set(days) & {shift(day, 1) for day in days}) < MIN_TRAINING_PAIRS:
            return Output(schemas.CURVES.dtypes.to_frame())
        (history, gears, _), device = history_of(step, inputs), step.use_device()
        from fish_assets.effort.networks import train_network

        trained, curves = train_network(
            model, history, settings.input_days, settings.filters, settings.max_epochs, settings.seed, step.checkpoint()
        )
        card = model_card(step, model, {"val_loss": min(curves["val_loss"])}, device, gears=gears, days=trained.days)
        table = pl.DataFrame(curves).with_row_index("epoch", 1).fill_nan(None)
        return Output(table, {CARD: card, "model.keras": trained.model.save}, notes=[f"trained on {device}"])

    def load(step: Step) -> Callable[[History], Forecaster]:
        step.use_device()
        from fish_assets.effort.networks import Network

        folder = step.folder(network)
        trained = Network.load(folder / "model.keras", read_card(folder)["days"])
        return lambda _: trained

    return _trial_asset(model, load, inputs, network)


TRIALS = {
    "auto": _trial_asset("auto", lambda step: partial(ServedEffort.fit, seed=step.settings.seed), AUTO_INPUTS),
    "persistence": _trial_asset("persistence", lambda _: Persistence.fit),
    "historical_average": _trial_asset("historical_average", lambda _: HistoricalAverage.fit),
    "var": _trial_asset("var", lambda _: Var.fit),
    "arima": _trial_asset("arima", lambda _: Arima.fit),
    "multitask_convlstm": _network_trial("multitask_convlstm", [ocean_daily]),
    "multitask_no_ocean": _network_trial("multitask_no_ocean"),
    "single_task_convlstm": _network_trial("single_task_convlstm", [ocean_daily]),
    "st_resnet": _network_trial("st_resnet"),
}
