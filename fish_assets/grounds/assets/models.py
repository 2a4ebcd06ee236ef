"""The grounds models, their tests, and the forecast."""

from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np

from fish_assets.engine.asset import NETWORK_KINDS, Asset, Output, asset, every
from fish_assets.engine.scope import Scope
from fish_assets.engine.settings import AssetSettings, In
from fish_assets.engine.step import Step
from fish_assets.errors import NotEnoughData, UserError
from fish_assets.grounds import schemas
from fish_assets.grounds.assets.samples import (
    BoxSettings,
    GridSettings,
    HoldoutSettings,
    classed_months,
    cpue,
    ground_samples,
    ocean_on_cells,
    onehot_cubes,
    onehot_ranges,
    training_and_holdout_months,
)
from fish_assets.grounds.backtest import LEADS, backtest
from fish_assets.grounds.classes import class_index
from fish_assets.grounds.cubes import Codes, scaled_inputs
from fish_assets.grounds.forecast import ServedGrounds, forecast_picture, issue_forecast
from fish_assets.grounds.history import History
from fish_assets.grounds.nowcasts import NOWCASTS, Task
from fish_assets.learning.cards import CARD, ModelSettings, Precision, asked_for, model_card
from fish_assets.learning.promotion import Losses, ServedSettings, served_output
from fish_assets.learning.splits import last_refit
from fish_assets.ocean.assets import ocean_months
from fish_assets.periods import shift
from fish_assets.quality.schema import Rule


class ForecastSettings(GridSettings, ModelSettings):
    catch_delay_months: Annotated[int, In("grounds")]
    monthly_delays: Annotated[dict[str, int], In("ocean")]


class BacktestSettings(ForecastSettings, HoldoutSettings):
    pass


class NowcastSettings(BoxSettings, HoldoutSettings, ModelSettings):
    optimizer: Annotated[str, In("grounds")]
    max_epochs: Annotated[int, In("grounds")]
    precision: Precision


class ServingSettings(ForecastSettings, ServedSettings):
    pass


class _Calendar(AssetSettings):
    this_month: str
    catch_delay_months: Annotated[int, In("grounds")]
    retrain_every: Annotated[int, In("grounds")]


def _history(step: Step, last_month: str, more_cells: np.ndarray | None = None) -> History:
    samples, ocean = step.table(ground_samples), step.table(ocean_on_cells)
    return History(samples, ocean, step.settings.monthly_delays, step.settings.grid, last_month, more_cells)


@asset(
    "grounds",
    schemas.TEST_PREDICTIONS,
    trains=True,
    evaluates=True,
    needs=[
        every(ground_samples, classed_months),
        every(ocean_on_cells, lambda scope, _: scope.records(ground_samples)),
    ],
)
def ground_backtest(step: Step[BacktestSettings]) -> Output:
    """Forecasts of the holdout and of every later month by `auto` and the baselines, from what was known then."""
    settings, months = step.settings, step.picked(ground_samples)
    history = _history(step, months[-1])
    predictions, validation = backtest(history, settings.catch_delay_months, *settings.holdout(months), settings.seed)
    return Output(predictions, {CARD: model_card(step, "auto", validation.to_dicts())})


def _nowcast_asset(model: str) -> Asset:
    @asset(
        "grounds",
        schemas.TEST_PREDICTIONS,
        trains=True,
        evaluates=True,
        name=f"ground_nowcast_{model}",
        kinds=("scikitlearn",) if model == "naive_bayes" else NETWORK_KINDS,
        description=f"The paper's model `{model}`, trained before the holdout, and its nowcasts of the holdout.",
        when=asked_for(model, "grounds"),
        needs=[
            every(ground_samples, training_and_holdout_months),
            every(onehot_cubes, training_and_holdout_months),
            every(onehot_ranges),
        ],
    )
    def nowcast(step: Step[NowcastSettings]) -> Output:
        if step.picked(onehot_cubes) != step.picked(ground_samples):
            raise NotEnoughData("onehot_cubes is not materialized for every month that ground_samples is.")
        settings, samples, ranges = step.settings, step.table(ground_samples), step.table(onehot_ranges)
        codes = Codes.from_cubes(step.cubes(onehot_cubes))
        if len(codes.months) != samples.height:
            raise UserError("onehot_cubes is older than ground_samples. Materialize it first.")
        is_test = samples["month"] >= settings.holdout(step.picked(ground_samples))[0]
        scaled, labels = scaled_inputs(samples, ranges, settings.box), class_index(samples["class"].filter(~is_test))
        device = "cpu" if model == "naive_bayes" else step.use_device()
        made = NOWCASTS[model](Task(codes, scaled, labels, settings.optimizer, settings.max_epochs, settings.seed))
        tested = made.as_test_of(samples.filter(is_test), model)
        scores = {"holdout_accuracy": (tested["predicted"] == tested["observed"]).mean()}
        card = model_card(step, model, scores, device, input_ranges=ranges.to_dicts(), **made.details)
        return Output(
            tested, {CARD: card, **made.files}, scores | {"training_rows": len(labels)}, [f"trained on {device}"]
        )

    return nowcast


nowcasts = [_nowcast_asset(model) for model in NOWCASTS]


def issue_month(scope: Scope) -> str:
    """The month asked for, or else the first in which all the data is known."""
    calendar = scope.settings(_Calendar)
    if asked := scope.request.issue:
        if asked[:7] > calendar.this_month:
            raise UserError(f"--issue {asked} is in the future.")
        return asked[:7]
    after_catch = shift(classed_months(scope)[-1], calendar.catch_delay_months)
    after_ocean = [shift(month, 1) for month in ocean_months(scope) if scope.request.covers(month)]
    return min(max([after_catch, *after_ocean]), calendar.this_month)


def _known_catch(scope: Scope, issue: str) -> list[str]:
    months = classed_months(scope)
    newest = shift(issue, -scope.settings(_Calendar).catch_delay_months)
    if newest < months[0]:
        raise NotEnoughData(f"A forecast issued in {issue} sees catch up to {newest}, but it starts in {months[0]}.")
    return [month for month in months if month <= newest]


def _known_ocean(scope: Scope, issue: str) -> list[str]:
    return [month for month in scope.records(ocean_on_cells) if month < issue]


def refit_month(scope: Scope, issue: str) -> str:
    """The month of the fit that serves `issue`. It is never before any catch is known."""
    calendar = scope.settings(_Calendar)
    earliest = shift(_known_catch(scope, issue)[0], calendar.catch_delay_months)
    return max(last_refit(issue, calendar.retrain_every), earliest)


_TOO_SHORT = "the history is too short to validate on, so climatology is served"


@asset(
    "grounds",
    schemas.SKILL,
    grain="month",
    per_issue=True,
    trains=True,
    keys=lambda scope: [refit_month(scope, issue_month(scope))],
    needs=[every(ground_samples, _known_catch), every(ocean_on_cells, _known_ocean)],
    rules=[Rule("validation_rows", _TOO_SHORT, low=1, blocking=False)],
)
def ground_model(step: Step[ServingSettings]) -> Output:
    """The served model: chosen by rolling validation, then fitted on all that was known in this month."""
    history, seed = _history(step, step.key), step.settings.seed

    def train() -> tuple[Output, dict]:
        model = ServedGrounds.fit(history, step.key, seed)
        output = Output(model.validation, model.files(), {"validation_rows": model.validation["n"].min()})
        return output, model_card(step, "auto", model.validation.to_dicts())

    def losses(champion: Path, trained_to: str) -> Losses | None:
        return ServedGrounds.load(champion).against_a_new_fit(history, step.key, trained_to, seed)

    return served_output(step, step.picked(ground_samples)[-1], train, losses)


@asset(
    "grounds",
    schemas.FORECAST,
    grain="month",
    per_issue=True,
    issued=True,
    keys=lambda scope: [issue_month(scope)],
    needs=[
        every(ground_model, lambda scope, issue: [refit_month(scope, issue)]),
        every(ground_samples, _known_catch),
        every(cpue, _known_catch),
        every(ocean_on_cells, _known_ocean),
    ],
)
def ground_forecast(step: Step[ForecastSettings]) -> Output:
    """Classes, probabilities and expected CPUE for the month of issue and the two after it."""
    fished = step.table(cpue)
    cells = step.settings.grid.locate(fished["lat"].to_numpy(), fished["lon"].to_numpy())
    history = _history(step, shift(step.key, max(LEADS) - 1), cells)
    forecast = issue_forecast(ServedGrounds.load(step.folder(ground_model)), history, step.key, step.settings.seed)
    note = f"for {step.key} to {history.months[-1]}, from catch up to {step.picked(ground_samples)[-1]}"
    picture = partial(forecast_picture, forecast, step.settings.grid)
    return Output(forecast, measures={"unverified_rows": forecast["unverified"].sum()}, notes=[note], picture=picture)
