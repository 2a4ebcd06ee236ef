"""The effort forecast's results: those that can be shared, and the unmasked ones, which are kept apart."""

import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import xarray as xr

from fish_assets.effort.assets.forecast import effort_forecast, effort_verification, issue_days
from fish_assets.effort.assets.inputs import whole_days
from fish_assets.effort.assets.rasters import (
    TOTALS,
    effort_cells,
    effort_grid,
    effort_maps,
    effort_settings,
    fleet_gears,
    grid_settings,
    has_rasters,
)
from fish_assets.effort.assets.trials import PREDICTIONS, TRIALS
from fish_assets.effort.history import LEADS
from fish_assets.effort.rasters import CELL, for_sharing, planes_of
from fish_assets.effort.scoring import score_errors
from fish_assets.engine.asset import Output, asset, every
from fish_assets.engine.scope import Scope, Step
from fish_assets.geo.netcdf import axes_of, in_hours, writing_maps
from fish_assets.periods import shift, span
from fish_assets.quality.schema import SCORES
from fish_assets.report.exports import FILES, csv_files, title_of
from fish_assets.sharing import Masking
from fish_assets.store.records import WHOLE

DAYS_MAPPED = 14
_HOURS = in_hours(fishing_hours="Forecast time fishing", low_hours="Its 5% quantile", high_hours="Its 95% quantile")
_NEEDS = [
    *map(every, (*TRIALS.values(), fleet_gears)),
    every(effort_forecast, lambda scope, _: issue_days(scope), True),
]


def _settings(scope: Scope) -> dict[str, Any]:
    return grid_settings(scope) | scope.project.pick("name", "simulated", "timezone")


def _newest_seen(scope: Scope) -> str:
    """The newest day that the forecast saw, or "" if there is none."""
    return max((day for issue in issue_days(scope) for day in whole_days(scope) if day < issue), default="")


def _days_shown(scope: Scope, _: str) -> list[str]:
    return sorted({*whole_days(scope)[-DAYS_MAPPED:], _newest_seen(scope)})


def _forecast_files(step: Step, forecast: pl.DataFrame, masking: str) -> dict[str, Any]:
    if not step.picked(effort_forecast):
        return {}
    [issue], gears = step.picked(effort_forecast), step.polars(fleet_gears)["gear"].to_list()
    grid, days = effort_grid(step.project), span(issue, shift(issue, max(LEADS) - 1))
    attributes = {"title": title_of(step.project, f"effort forecast issued on {issue}"), "masking": masking}

    def write(path: Path) -> None:
        frame = xr.Dataset({}, axes_of(days, gears, grid), attributes | step.project.pick("timezone"))
        with writing_maps(path, frame, _HOURS) as put:
            for day in days:
                for name in _HOURS:
                    known = masking == "unmasked" and not forecast[name].has_nulls()
                    put(
                        name, day, planes_of(forecast.filter(date=day), name, gears, grid, 0 if known else float("nan"))
                    )

    table = forecast.drop("persistence_hours").with_columns(masking=pl.lit(masking))
    return {"forecast.csv": step.project.labelled(table), "forecast.nc": write}


def _past_forecasts(step: Step, days: Sequence[str]) -> pl.DataFrame:
    """`auto`'s next-day forecasts of these days in the holdout, beside what was observed."""
    from fish_assets.effort.forecast import as_cells

    grid, gears = effort_grid(step.project), step.polars(fleet_gears)["gear"].to_list()
    with xr.open_dataset(step.folder(TRIALS["auto"]) / PREDICTIONS) as tested:
        maps = {day: tested.sel(time=day, lead=1) for day in days}
        planes = {
            day: {"observed": own["observed"].values, "forecast": own["holdout"].values} for day, own in maps.items()
        }
    return pl.concat(as_cells(own, gears, grid).with_columns(date=pl.lit(day)) for day, own in planes.items())


@asset(
    "effort",
    SCORES,
    exports="effort",
    when=has_rasters,
    may_be_empty=True,
    needs=[*_NEEDS, every(effort_cells, _days_shown), every(effort_verification), every(effort_maps)],
    settings=lambda scope: _settings(scope) | {"newest_day": _newest_seen(scope)},
    min_vessels=lambda project: effort_settings(project).min_vessels,
    code_version=3,
)
def effort_results(step: Step) -> Output:
    """Scores, and the forecast as it can be shared: only where enough boats fished on the newest day that it saw."""
    tried = {model: trial for model, trial in TRIALS.items() if step.picked(trial)}
    errors, forecast = pl.concat(map(step.polars, tried.values())), step.polars(effort_forecast)
    scores, cells = score_errors(errors), step.polars(effort_cells)
    totals = step.polars(effort_maps, TOTALS)
    masked = "unmasked" not in totals["masking"]
    shown = for_sharing(cells, Masking(step.recipe.settings["min_vessels"], masked)).drop_nulls("fishing_hours")
    # A day's error for a gear is close to that gear's hours.
    few_boats = totals.filter(pl.col("hours").is_null())["gear"].to_list()
    scores = scores.remove(pl.col("group").is_in(few_boats))
    by_day = {"test_errors": errors, "verification": step.polars(effort_verification)}
    tables = {"scores": scores} | {name: own.remove(pl.col("gear").is_in(few_boats)) for name, own in by_day.items()}
    seconds = {
        model: step.scope.records(trial)[WHOLE].measures.get("training_seconds") for model, trial in tried.items()
    }
    files = csv_files(tables, step.project)
    if masked:
        forecast = forecast.join(shown.filter(date=_newest_seen(step.scope)), CELL, "semi", maintain_order="left")
    holdout = errors.filter(model="auto", protocol="holdout", lead=1)
    if days := sorted(set(holdout["date"]) & set(step.picked(effort_cells))):
        past = _past_forecasts(step, days)
        files["past.parquet"] = past.join(shown, ["date", *CELL], "semi", maintain_order="left") if masked else past
    return Output(
        scores,
        files | _forecast_files(step, forecast, "masked" if masked else "unmasked") | {"forecast.parquet": forecast},
        {f"{model}_training_seconds": value for model, value in seconds.items() if value is not None}
        | {"masked": masked},
    )


@asset(
    "effort",
    FILES,
    exports="effort_unmasked",
    when=has_rasters,
    may_be_empty=True,
    needs=_NEEDS,
    settings=_settings,
    code_version=2,
)
def effort_unmasked(step: Step) -> Output:
    """The whole forecast and every model's test forecasts. A cell may show a single vessel's grounds."""
    files = _forecast_files(step, step.polars(effort_forecast), "unmasked")
    errors = pl.concat(step.polars(trial) for trial in TRIALS.values() if step.picked(trial))
    files |= csv_files({"scores": score_errors(errors)}, step.project)
    for model, trial in TRIALS.items():
        if step.picked(trial) and (file := step.folder(trial) / PREDICTIONS).exists():
            files[f"test_predictions_{model}.nc"] = partial(shutil.copyfile, file)
    return Output(pl.DataFrame({"file": list(files)}, FILES.dtypes), files)
