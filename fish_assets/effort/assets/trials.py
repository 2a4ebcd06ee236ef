"""Each effort model's trial: fitted before the holdout, and scored on it and on rolling origins."""

import shutil
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
import xarray as xr

from fish_assets.effort import schemas
from fish_assets.effort.assets.inputs import (
    PAPER_FIELDS,
    evening_boats,
    history_needs,
    history_of,
    history_settings,
    ocean_daily,
    whole_days,
)
from fish_assets.effort.assets.rasters import effort_settings, has_rasters
from fish_assets.effort.baselines import HistoricalAverage, Persistence
from fish_assets.effort.classical import Arima, Var
from fish_assets.effort.history import LEADS, Forecaster, History
from fish_assets.effort.scoring import default_test_from, error_sums, trials
from fish_assets.effort.served import MIN_DAYS, Served
from fish_assets.engine.asset import Asset, Need, Output, asset, every
from fish_assets.engine.scope import Scope, Step
from fish_assets.errors import NotEnoughData
from fish_assets.geo.netcdf import axes_of, in_hours, writing_maps
from fish_assets.learning.cards import CARD, checkpoint_of, is_asked_for, model_card, read_card
from fish_assets.periods import shift
from fish_assets.project import Project
from fish_assets.quality.schema import Rule
from fish_assets.report.exports import title_of
from fish_assets.store.records import WHOLE

PREDICTIONS = "test_predictions.nc"
ALWAYS = ("auto", "persistence", "historical_average")
MIN_TRAINING_PAIRS = 5
_TOO_SHORT = Rule("rows", "there are too few whole days in a row to train and test on", low=1, blocking=False)
_FORECASTS = in_hours(holdout="Forecast by the fit before the holdout", backtest="Forecast from rolling origins")

Fitter = Callable[[Step], Callable[[History], Forecaster]]


def first_test_day(scope: Scope) -> str | None:
    """None while the history is too short to test on."""
    whole, first = whole_days(scope), effort_settings(scope.project).test_from
    if len(whole) <= MIN_DAYS:
        return None
    if first and not whole[MIN_DAYS - 1] < first <= whole[-1]:
        raise NotEnoughData(
            f"effort.test_from is {first}. It needs {MIN_DAYS} whole days before it and one from it on, "
            f"and they run from {whole[0]} to {whole[-1]}."
        )
    return first or max(default_test_from(whole), whole[MIN_DAYS])


def _trial_settings(scope: Scope) -> dict[str, Any]:
    return history_settings(scope) | {"test_from": first_test_day(scope)}


def _is_wanted(model: str, project: Project) -> bool:
    if not has_rasters(project) or (model == "multitask_no_ocean" and not project.ocean.given(PAPER_FIELDS)):
        return False
    return model in ALWAYS or is_asked_for(model, project.effort)


def _trial_asset(model: str, fitter: Fitter, inputs: Sequence[Asset] = (), network: Asset | None = None) -> Asset:
    trained: list[Need] = [every(network)] if network else []

    @asset(
        "effort",
        schemas.ERRORS,
        name=f"effort_trial_{model}",
        description=f"The errors of `{model}` by day, lead and gear, and the forecasts that made them.",
        when=partial(_is_wanted, model),
        needs=[*history_needs(lambda scope, _: whole_days(scope), *inputs), *trained],
        settings=_trial_settings,
        rules=[_TOO_SHORT],
        trains=model == "auto",
        code_version=2,
        evaluates=True,
    )
    def trial(step: Step) -> Output:
        test_from = step.recipe.settings["test_from"]
        if not test_from or (network and step.polars(network).is_empty()):
            return Output(schemas.ERRORS.dtypes.to_frame())
        (history, gears, grid), fit, rows, seconds = history_of(step), fitter(step), [], {}

        def timed(known: History) -> Forecaster:
            started, fitted = time.perf_counter(), fit(known)
            seconds[known.whole[-1]] = round(time.perf_counter() - started, 1)
            return fitted

        scratch = step.scope.once("scratch", TemporaryDirectory)
        file, leads = Path(scratch.name) / f"{model}.nc", [1] if network else LEADS
        title = {"title": title_of(step.project, f"test forecasts of {model}"), "masking": "unmasked"}
        frame = xr.Dataset({}, axes_of(history.whole, gears, grid, leads), title)
        with writing_maps(file, frame, in_hours(observed="Fishing hours") | _FORECASTS, _FORECASTS) as put:
            for made in trials(history, timed, test_from, not network, leads):
                put(made.protocol, made.target, hours := made.hours.round(2), made.lead)
                case = {"model": model, "protocol": made.protocol, "lead": made.lead, "date": made.target}
                rows += [case | sums for sums in error_sums(history.hours(made.target), hours, gears, made.interval)]
            for day in sorted({str(row["date"]) for row in rows}):
                put("observed", day, history.hours(day))
        fitting = (
            step.scope.records(network)[WHOLE].measures["seconds"] if network else max(seconds.values(), default=0)
        )
        files = {PREDICTIONS: partial(shutil.move, file)}
        return Output(pl.DataFrame(rows, schemas.ERRORS.dtypes), dict(files), {"training_seconds": fitting})

    return trial


def _training_days(scope: Scope, _: str) -> list[str]:
    return [day for day in whole_days(scope) if day < (first_test_day(scope) or "")]


def _network_trial(model: str, inputs: Sequence[Asset] = ()) -> Asset:
    def settings(scope: Scope) -> dict[str, Any]:
        own = effort_settings(scope.project).pick("input_days", "filters", "max_epochs")
        return history_settings(scope) | own | scope.project.compute.pick("precision")

    @asset(
        "effort",
        schemas.CURVES,
        name=f"effort_{model}",
        description=f"The network `{model}`, trained before the holdout, and its learning curves.",
        when=partial(_is_wanted, model),
        needs=history_needs(_training_days, *inputs),
        settings=settings,
        rules=[_TOO_SHORT],
        trains=True,
        evaluates=True,
    )
    def network(step: Step) -> Output:
        days = _training_days(step.scope, step.key)
        if len(set(days) & {shift(day, 1) for day in days}) < MIN_TRAINING_PAIRS:
            return Output(schemas.CURVES.dtypes.to_frame())
        (history, gears, _), own, device = history_of(step), effort_settings(step.project), step.use_device()
        from fish_assets.effort.networks import train_network

        trained, curves = train_network(
            model, history, own.input_days, own.filters, own.max_epochs, step.project.seed, checkpoint_of(step, model)
        )
        card = model_card(step, model, device, {"val_loss": min(curves["val_loss"])}, gears=gears, days=trained.days)
        table = pl.DataFrame(curves).with_row_index("epoch", 1).fill_nan(None)
        return Output(table, {CARD: card, "model.keras": trained.model.save}, notes=[f"trained on {device}"])

    def load(step: Step) -> Callable[[History], Forecaster]:
        step.use_device()
        from fish_assets.effort.networks import Network

        folder = step.folder(network)
        trained = Network.load(folder / "model.keras", read_card(folder)["days"])
        return lambda _: trained

    return _trial_asset(model, load, inputs, network)


AUTO_INPUTS = (evening_boats, ocean_daily)
TRIALS = {
    "auto": _trial_asset("auto", lambda step: partial(Served.fit, seed=step.project.seed), AUTO_INPUTS),
    "persistence": _trial_asset("persistence", lambda _: Persistence.fit),
    "historical_average": _trial_asset("historical_average", lambda _: HistoricalAverage.fit),
    "var": _trial_asset("var", lambda _: Var.fit),
    "arima": _trial_asset("arima", lambda _: Arima.fit),
    "multitask_convlstm": _network_trial("multitask_convlstm", [ocean_daily]),
    "multitask_no_ocean": _network_trial("multitask_no_ocean"),
    "single_task_convlstm": _network_trial("single_task_convlstm", [ocean_daily]),
    "st_resnet": _network_trial("st_resnet"),
}
