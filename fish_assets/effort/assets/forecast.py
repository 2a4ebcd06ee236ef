"""The served effort model, the daily forecast, and its verification."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import polars as pl

from fish_assets.effort import schemas
from fish_assets.effort.assets.inputs import HistorySettings, complete_days, history_needs, history_of
from fish_assets.effort.assets.rasters import GridSettings, effort_rasters, fleet_gears, has_rasters
from fish_assets.effort.assets.trials import AUTO_INPUTS
from fish_assets.effort.calendar import WINDOW_DAYS
from fish_assets.effort.history import LEADS
from fish_assets.effort.rasters import hours_picture
from fish_assets.effort.served import ServedEffort
from fish_assets.engine.asset import TREE_KINDS, Asset, Output, every
from fish_assets.engine.scope import Scope
from fish_assets.engine.settings import In
from fish_assets.engine.step import Step
from fish_assets.errors import UserError
from fish_assets.frames import read_table
from fish_assets.learning.cards import model_card
from fish_assets.learning.promotion import Losses, ServedSettings, served_output
from fish_assets.learning.splits import last_refit
from fish_assets.monitoring.assets.closures import closed_seasons
from fish_assets.periods import is_day, shift, span, steps_between, today
from fish_assets.quality.schema import Rule
from fish_assets.tracks.assets import DaySettings, daily_asset

TRAINING_DAYS = 730
JUDGED_DAYS = 7
FORECAST_TOTALS = "totals.parquet"
_DAILY: dict[str, Any] = {"when": has_rasters, "threaded": False}


class ServingSettings(HistorySettings, ServedSettings):
    pass


class _Refits(DaySettings):
    retrain_every: Annotated[int, In("effort")]


def days_before(scope: Scope, issue: str) -> list[str]:
    return [day for day in complete_days(scope) if day < issue]


def issue_days(scope: Scope, _: str = "") -> list[str]:
    """The day asked for, or else the one after the newest complete day. None if no complete day lies before it."""
    now = today(scope.settings(_Refits).timezone)
    if asked := scope.request.issue:
        if (issue := asked if is_day(asked) else f"{asked}-01") > now:
            raise UserError(f"--issue {asked} is in the future.")
    elif covered := [day for day in complete_days(scope) if scope.request.covers(day)]:
        issue = min(shift(covered[-1], 1), now)
    else:
        return []
    return [issue] if days_before(scope, issue) else []


def refit_day(scope: Scope, issue: str) -> str:
    """The day of the fit that serves `issue`. While the history is short, that is every day."""
    refit = last_refit(issue, scope.settings(_Refits).retrain_every)
    return refit if len(days_before(scope, refit)) >= WINDOW_DAYS else issue


@daily_asset(
    "effort",
    schemas.VALIDATION,
    per_issue=True,
    trains=True,
    kinds=TREE_KINDS,
    keys=lambda scope: [refit_day(scope, issue) for issue in issue_days(scope)],
    needs=history_needs(lambda scope, day: days_before(scope, day)[-TRAINING_DAYS:], AUTO_INPUTS),
    rules=[Rule("rows", "the history is too short to validate on, so persistence is served", low=1, blocking=False)],
    **_DAILY,
)
def effort_model(step: Step[ServingSettings]) -> Output:
    """The served model: chosen on the newest days, then refitted on all that was known on this day."""
    if not step.picked(effort_rasters):
        raise UserError(f"No complete day of effort_rasters before {step.key} is materialized.")
    (history, gears, _), seed = history_of(step, AUTO_INPUTS), step.settings.seed

    def train() -> tuple[Output, dict]:
        model = ServedEffort.fit(history, seed)
        validation = model.validation(gears)
        return Output(validation, model.files()), model_card(step, "auto", validation.to_dicts(), gears=gears)

    def losses(champion: Path, trained_to: str) -> Losses | None:
        return ServedEffort.load(champion).against_a_new_fit(history, trained_to, seed)

    return served_output(step, history.days[-1], train, losses, [fleet_gears])


def _looked_back_on(scope: Scope, issue: str) -> list[str]:
    def published(upstream: Asset) -> pl.DataFrame:
        files = scope.store.tables(scope.records(upstream).values())
        return read_table(files) if files else upstream.schema.dtypes.to_frame()

    calendar = scope.settings(HistorySettings).calendar(published(closed_seasons), list(published(fleet_gears)["gear"]))
    calendars, known = [calendar, *calendar.by_gear().values()], days_before(scope, issue)
    days = [*known[-1:], *span(issue, shift(issue, max(LEADS) - 1))]
    return sorted({day for one in calendars for target in days for day in one.window(known, issue, target)})


@daily_asset(
    "effort",
    schemas.FORECAST,
    per_issue=True,
    issued=True,
    keys=issue_days,
    needs=[
        every(effort_model, lambda scope, issue: [refit_day(scope, issue)]),
        *history_needs(_looked_back_on, AUTO_INPUTS),
    ],
    rules=[Rule("days_since_data", "the newest complete day is over a week old", high=max(LEADS), blocking=False)],
    **_DAILY,
)
def effort_forecast(step: Step[HistorySettings]) -> Output:
    """Each gear's fishing hours by cell, with intervals, for the day of issue and the six after it."""
    from fish_assets.effort.forecast import issue_forecast

    history, gears, grid = history_of(step, AUTO_INPUTS)
    forecast, totals = issue_forecast(ServedEffort.load(step.folder(effort_model)), history, step.key, gears, grid)
    note = f"for {step.key} to {shift(step.key, max(LEADS) - 1)}, from effort up to {history.days[-1]}"
    measures = {"days_since_data": steps_between(history.days[-1], step.key)}
    picture = partial(hours_picture, forecast, step.key, grid, "Forecast fishing hours")
    return Output(forecast, {FORECAST_TOTALS: totals}, measures, [note], picture=picture)


def _issues_for(scope: Scope, day: str) -> list[str]:
    """The forecasts of a day, on today's grid."""
    issued, grid = scope.records(effort_forecast), scope.settings(GridSettings).model_dump(mode="json")
    recent = (issue for issue in span(shift(day, 1 - max(LEADS)), day) if issue in issued)
    return [issue for issue in recent if grid.items() <= issued[issue].recipe.settings.items()]


def _judged_days(scope: Scope, day: str) -> list[str]:
    complete = scope.once("set of complete days", lambda: set(complete_days(scope)))
    return [past for past in span(shift(day, 1 - JUDGED_DAYS), day) if past in complete and _issues_for(scope, past)]


def _judged_issues(scope: Scope, day: str) -> list[str]:
    return sorted({issue for past in _judged_days(scope, day) for issue in _issues_for(scope, past)})


@daily_asset(
    "effort",
    schemas.VERIFICATION,
    keys=lambda scope: [day for day in complete_days(scope) if _issues_for(scope, day)],
    needs=[*history_needs(_judged_days), every(effort_forecast, _judged_issues, optional=True)],
    rules=[
        Rule(
            "rmse_over_persistence",
            "over the last 7 days, the forecast fell behind persistence",
            high=1,
            blocking=False,
        )
    ],
    **_DAILY,
)
def effort_verification(step: Step[HistorySettings]) -> Output:
    """The errors of every issued forecast of this day, once it is complete, beside those of persistence."""
    from fish_assets.effort.forecast import rmse_over_persistence, verify_days

    week = verify_days(step.table(effort_forecast), step.picked(effort_forecast), *history_of(step))
    return Output(week.filter(date=step.key), measures={"rmse_over_persistence": rmse_over_persistence(week)})
