"""The grounds models, their scores, and the forecast."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fish_assets.defs.monthly import cpue, ocean_months, ocean_on_cells, study_grid
from fish_assets.engine.asset import Asset, Output, asset, every
from fish_assets.engine.scope import Scope, Step
from fish_assets.errors import NotEnoughData, UserError
from fish_assets.grounds import schemas
from fish_assets.grounds.assets.samples import (
    classed_months,
    ground_samples,
    holdout,
    holdout_settings,
    onehot_cubes,
    onehot_ranges,
    settings_of,
    training_and_holdout_months,
)
from fish_assets.grounds.backtest import LEADS, backtest
from fish_assets.grounds.classes import class_index
from fish_assets.grounds.cubes import Codes, scaled_inputs
from fish_assets.grounds.forecast import ServedModel, fit_served_model, held_out_scores, issue_forecast
from fish_assets.grounds.forecasters import as_prediction
from fish_assets.grounds.history import History
from fish_assets.grounds.nowcasts import NOWCASTS, Task
from fish_assets.learning.cards import CARD, card_settings, is_asked_for, model_card
from fish_assets.learning.promotion import Losses, later_half, promoted
from fish_assets.periods import shift, steps_between, today
from fish_assets.project import Project
from fish_assets.quality.schema import Rule
from fish_assets.store.store import TABLE


def _ocean_delays(project: Project) -> dict[str, int]:
    return {kind: source.delay_months for kind, source in project.ocean.given().items()}


def forecast_settings(scope: Scope) -> dict[str, Any]:
    project = scope.project
    return (
        settings_of(project).pick("box", "catch_delay_months")
        | project.catch.pick("cell_degrees")
        | card_settings(scope)
        | {"ocean_delays": _ocean_delays(project)}
    )


def _history(step: Step, last_month: str, more_cells: np.ndarray | None = None) -> History:
    samples, ocean = step.table(ground_samples), step.table(ocean_on_cells)
    return History(samples, ocean, _ocean_delays(step.project), study_grid(step.project), last_month, more_cells)


def _as_json(table: pd.DataFrame) -> list[dict]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


@asset(
    "grounds",
    schemas.TEST_PREDICTIONS,
    trains=True,
    evaluates=True,
    needs=[every(ground_samples), every(ocean_on_cells, lambda scope, _: scope.records(ground_samples))],
    settings=lambda scope: forecast_settings(scope) | holdout_settings(scope),
    code_version=2,
)
def ground_backtest(step: Step) -> Output:
    """Forecasts of the holdout and of every later month by `auto` and the baselines, from what was known then."""
    history = _history(step, classed_months(step.scope)[-1])
    delay = settings_of(step.project).catch_delay_months
    predictions, validation = backtest(history, delay, *holdout(step.scope), step.project.seed)
    return Output(predictions, {CARD: model_card(step, "auto", "cpu", _as_json(validation))})


def _nowcast_asset(model: str) -> Asset:
    def settings(scope: Scope) -> dict[str, Any]:
        own = settings_of(scope.project).pick("box", "optimizer", "max_epochs")
        return own | holdout_settings(scope) | card_settings(scope) | scope.project.compute.pick("precision")

    @asset(
        "grounds",
        schemas.TEST_PREDICTIONS,
        trains=True,
        evaluates=True,
        settings=settings,
        name=f"ground_nowcast_{model}",
        description=f"The paper's model `{model}`, trained before the holdout, and its nowcasts of the holdout.",
        when=lambda project: is_asked_for(model, project.grounds),
        needs=[
            every(ground_samples, training_and_holdout_months),
            every(onehot_cubes, training_and_holdout_months),
            every(onehot_ranges),
        ],
    )
    def nowcast(step: Step) -> Output:
        if step.picked(onehot_cubes) != step.picked(ground_samples):
            raise NotEnoughData("onehot_cubes is not materialized for every month that ground_samples is.")
        settings, samples, ranges = (
            settings_of(step.project),
            step.table(ground_samples),
            step.table(onehot_ranges),
        )
        is_test = samples["month"] >= holdout(step.scope)[0]
        codes = Codes.from_cubes(step.cubes(onehot_cubes))
        if len(codes.months) != len(samples):
            raise UserError("onehot_cubes is older than ground_samples. Materialize it first.")
        scaled, labels = scaled_inputs(samples, ranges, settings.box), class_index(samples["class"][~is_test])
        device = "cpu" if model == "naive_bayes" else step.use_device()
        made = NOWCASTS[model](Task(codes, scaled, labels, settings.optimizer, settings.max_epochs, step.project.seed))
        tested = (
            samples[is_test].rename(columns={"class": "observed"}).reset_index().join(as_prediction(made.probabilities))
        )
        scores = {"holdout_accuracy": float((tested["predicted"] == tested["observed"]).mean())}
        card = model_card(step, model, device, scores, input_ranges=_as_json(ranges), **made.details)
        return Output(
            tested.assign(model=model, kind="nowcast", protocol="holdout", lead=np.nan, expected_cpue=np.nan),
            {CARD: card, **made.files},
            measures=scores | {"training_rows": len(labels)},
            notes=[f"trained on {device}"],
        )

    return nowcast


nowcasts = [_nowcast_asset(model) for model in NOWCASTS]


def issue_month(scope: Scope) -> str:
    """The month asked for, or else the first in which all the data is known."""
    now = today(scope.project.timezone)[:7]
    if scope.request.issue:
        if scope.request.issue[:7] > now:
            raise UserError(f"--issue {scope.request.issue} is in the future.")
        return scope.request.issue[:7]
    delay = settings_of(scope.project).catch_delay_months
    ocean = [month for month in ocean_months(scope) if scope.request.covers(month)]
    return min(max([shift(classed_months(scope)[-1], delay), *(shift(month, 1) for month in ocean[-1:])]), now)


def _known_catch(scope: Scope, issue: str) -> list[str]:
    months = classed_months(scope)
    newest = shift(issue, -settings_of(scope.project).catch_delay_months)
    if newest < months[0]:
        raise NotEnoughData(f"A forecast issued in {issue} sees catch up to {newest}, but it starts in {months[0]}.")
    return [month for month in months if month <= newest]


def _known_ocean(scope: Scope, issue: str) -> list[str]:
    return [month for month in scope.records(ocean_on_cells) if month < issue]


def refit_month(scope: Scope, issue: str) -> str:
    """The month of the fit that serves `issue`. Refits fall on fixed months: with 12, on each January."""
    settings = settings_of(scope.project)
    _known_catch(scope, issue)
    refit = shift(issue, -(steps_between("2000-01", issue) % settings.retrain_every))
    return max(refit, shift(classed_months(scope)[0], settings.catch_delay_months))


@asset(
    "grounds",
    schemas.SKILL,
    grain="month",
    per_issue=True,
    trains=True,
    settings=forecast_settings,
    keys=lambda scope: [refit_month(scope, issue_month(scope))],
    needs=[every(ground_samples, _known_catch), every(ocean_on_cells, _known_ocean)],
    rules=[
        Rule(
            "validation_rows",
            "the history is too short to validate on, so climatology is served",
            low=1,
            blocking=False,
        )
    ],
    code_version=2,
)
def ground_model(step: Step) -> Output:
    """The served model: chosen by rolling validation, then fitted on all that was known in this month."""
    history, months, seed = _history(step, step.key), step.picked(ground_samples), step.project.seed

    def contest(folder: Path, trained_to: str) -> Losses | None:
        if not (held := later_half([month for month in months if month > trained_to])):
            return None
        incumbent = ServedModel.load(folder, pd.read_parquet(folder / TABLE))
        return held_out_scores(incumbent, history, step.key, held[0], seed)

    def train() -> Output:
        model = fit_served_model(history, step.key, seed)
        card = model_card(step, "auto", "cpu", _as_json(model.validation))
        return Output(model.validation, {CARD: card, **model.files()}, {"validation_rows": model.validation["n"].min()})

    return promoted(step, ground_model, months[-1], contest, train)


@asset(
    "grounds",
    schemas.FORECAST,
    grain="month",
    per_issue=True,
    issued=True,
    settings=forecast_settings,
    keys=lambda scope: [issue_month(scope)],
    needs=[
        every(ground_model, lambda scope, issue: [refit_month(scope, issue)]),
        every(ground_samples, _known_catch),
        every(cpue, _known_catch),
        every(ocean_on_cells, _known_ocean),
    ],
)
def ground_forecast(step: Step) -> Output:
    """Classes, probabilities and expected CPUE for the month of issue and the two after it."""
    fished = step.table(cpue)
    cells = study_grid(step.project).locate(fished["lat"], fished["lon"])
    history = _history(step, shift(step.key, max(LEADS) - 1), cells)
    model = ServedModel.load(step.folder(ground_model), step.table(ground_model))
    forecast = issue_forecast(model, history, step.key, step.project.seed)
    note = f"for {step.key} to {history.months[-1]}, from catch up to {step.picked(ground_samples)[-1]}"
    return Output(forecast, measures={"unverified_rows": forecast["unverified"].sum()}, notes=[note])
