"""The served effort model, the daily forecast, and its verification."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from fish_assets.effort import schemas
from fish_assets.effort.assets.inputs import calendar_of, history_needs, history_of, history_settings, whole_days
from fish_assets.effort.assets.rasters import effort_rasters, effort_settings, fleet_gears, grid_settings, has_rasters
from fish_assets.effort.assets.trials import AUTO_INPUTS
from fish_assets.effort.history import LEADS, WINDOW_DAYS, History
from fish_assets.effort.served import CANDIDATES, Served
from fish_assets.engine.asset import Output, every
from fish_assets.engine.scope import Scope, Step
from fish_assets.errors import UserError
from fish_assets.learning.cards import CARD, model_card
from fish_assets.learning.promotion import Losses, later_half, promoted
from fish_assets.periods import shift, span, steps_between, today
from fish_assets.quality.schema import Rule
from fish_assets.tracks.assets import daily_asset

TRAINING_DAYS = 730
JUDGED_DAYS = 7


def _known(scope: Scope, issue: str) -> list[str]:
    return [day for day in whole_days(scope) if day < issue]


def issue_days(scope: Scope) -> list[str]:
    """The day asked for, or else the one after the newest whole day. None if no whole day lies before it."""
    now, whole = today(scope.project.timezone), [day for day in whole_days(scope) if scope.request.covers(day)]
    if asked := scope.request.issue:
        if (issue := f"{asked}-01"[:10]) > now:
            raise UserError(f"--issue {asked} is in the future.")
    else:
        issue = min(shift(whole[-1], 1), now) if whole else ""
    return [issue] if _known(scope, issue) else []


def refit_day(scope: Scope, issue: str) -> str:
    """The day of the fit that serves `issue`. Refits fall on fixed days, but a short history is used whole."""
    refit = shift(issue, -(date.fromisoformat(issue).toordinal() % effort_settings(scope.project).retrain_every))
    return refit if len(_known(scope, refit)) >= WINDOW_DAYS else issue


@daily_asset(
    "effort",
    schemas.VALIDATION,
    when=has_rasters,
    per_issue=True,
    trains=True,
    keys=lambda scope: [refit_day(scope, issue) for issue in issue_days(scope)],
    needs=history_needs(lambda scope, day: _known(scope, day)[-TRAINING_DAYS:], *AUTO_INPUTS),
    settings=history_settings,
    rules=[Rule("rows", "the history is too short to validate on, so persistence is served", low=1, blocking=False)],
    code_version=2,
    threaded=False,
)
def effort_model(step: Step) -> Output:
    """The served model: chosen on the newest days, then refitted on all that was known on this day."""
    if not step.picked(effort_rasters):
        raise UserError(f"No whole day of effort_rasters before {step.key} is materialized.")
    history, gears, _ = history_of(step)

    def contest(folder: Path, trained_to: str) -> Losses | None:
        if not (held := later_half([day for day in history.whole if day > trained_to])):
            return None
        models = Served.load(folder), Served.fit(history.before(held[0]), step.project.seed)
        pairs = [(anchor, target) for anchor, _, target in history.pairs(held[0]) if shift(anchor, 1) >= held[0]]
        return [
            [np.mean((own.forecast(history, *pair) - history.hours(pair[1])) ** 2) for pair in pairs] for own in models
        ]

    return promoted(
        step, effort_model, history.whole[-1], contest, lambda: _trained(step, history, gears), [fleet_gears]
    )


def _trained(step: Step, history: History, gears: Sequence[str]) -> Output:
    model = Served.fit(history, step.project.seed)
    scores = np.ndenumerate(np.empty(0) if model.rmse is None else model.rmse.round(5))
    rows = [(CANDIDATES[candidate], lead + 1, gears[gear], rmse) for (candidate, lead, gear), rmse in scores]
    table = pl.DataFrame(rows, schemas.VALIDATION.dtypes, orient="row")
    return Output(table, {CARD: model_card(step, "auto", "cpu", table.to_dicts(), gears=gears), **model.files()})


def _looked_back_on(scope: Scope, issue: str) -> list[str]:
    calendar, known = calendar_of(scope.project), _known(scope, issue)
    days = [*known[-1:], *span(issue, shift(issue, max(LEADS) - 1))]
    return sorted({day for target in days for day in calendar.window(known, issue, target)})


@daily_asset(
    "effort",
    schemas.FORECAST,
    when=has_rasters,
    per_issue=True,
    issued=True,
    keys=issue_days,
    needs=[
        every(effort_model, lambda scope, issue: [refit_day(scope, issue)]),
        *history_needs(_looked_back_on, *AUTO_INPUTS),
    ],
    settings=history_settings,
    rules=[Rule("days_since_data", "the newest whole day is over a week old", high=max(LEADS), blocking=False)],
    threaded=False,
)
def effort_forecast(step: Step) -> Output:
    """Each gear's fishing hours by cell, with intervals, for the day of issue and the six after it."""
    from fish_assets.effort.forecast import issue_forecast

    history, gears, grid = history_of(step)
    forecast = issue_forecast(Served.load(step.folder(effort_model)), history, step.key, gears, grid)
    return Output(
        forecast,
        measures={"days_since_data": steps_between(history.whole[-1], step.key)},
        notes=[f"for {step.key} to {shift(step.key, max(LEADS) - 1)}, from effort up to {history.whole[-1]}"],
    )


def _issues_for(scope: Scope, day: str) -> list[str]:
    """The forecasts of a day, on today's grid."""
    issued, grid = scope.records(effort_forecast), grid_settings(scope).items()
    recent = (issue for issue in span(shift(day, 1 - max(LEADS)), day) if issue in issued)
    return [issue for issue in recent if grid <= issued[issue].recipe.settings.items()]


def _judged_days(scope: Scope, day: str) -> list[str]:
    whole = scope.once("whole day set", lambda: set(whole_days(scope)))
    return [one for one in span(shift(day, 1 - JUDGED_DAYS), day) if one in whole and _issues_for(scope, one)]


@daily_asset(
    "effort",
    schemas.VERIFICATION,
    when=has_rasters,
    keys=lambda scope: [day for day in whole_days(scope) if _issues_for(scope, day)],
    needs=[
        *history_needs(_judged_days),
        every(
            effort_forecast,
            lambda scope, day: sorted({issue for one in _judged_days(scope, day) for issue in _issues_for(scope, one)}),
            optional=True,
        ),
    ],
    settings=grid_settings,
    rules=[
        Rule(
            "rmse_over_persistence",
            "over the last 7 days, the forecast fell behind persistence",
            high=1,
            blocking=False,
        )
    ],
    threaded=False,
)
def effort_verification(step: Step) -> Output:
    """The errors of every issued forecast of this day, once it is whole, beside those of persistence."""
    from fish_assets.effort.forecast import as_cells, verify

    (history, gears, grid), issued = history_of(step), step.polars(effort_forecast)
    scored = [schemas.VERIFICATION.dtypes.to_frame()]
    for day in history.whole:
        observed = as_cells({"observed_hours": history.hours(day)}, gears, grid)
        for issue in _issues_for(step.scope, day):
            errors = verify(issued.filter(issue=issue, date=day), observed, history.sea.size)
            case = {"issue": pl.lit(issue), "lead": pl.lit(steps_between(issue, day) + 1), "date": pl.lit(day)}
            scored.append(schemas.VERIFICATION.conform(errors.with_columns(**case)))
    week = pl.concat(scored)
    newest = week.filter(pl.col("lead") == pl.col("lead").min().over("date"))
    ours, naive = (float(np.linalg.norm(newest[name])) for name in ("rmse", "persistence_rmse"))
    return Output(
        week.filter(date=step.key), measures={"rmse_over_persistence": round((ours + 0.01) / (naive + 0.01), 3)}
    )
