"""The effort forecast's results: those that can be shared, and the unmasked ones, which are kept apart."""

import shutil
from collections.abc import Sequence
from functools import partial
from typing import Any

import polars as pl
import xarray as xr

from fish_assets.effort.assets.forecast import (
    FORECAST_TOTALS,
    days_before,
    effort_forecast,
    effort_verification,
    issue_days,
)
from fish_assets.effort.assets.inputs import complete_days
from fish_assets.effort.assets.rasters import (
    FEW_BOATS,
    TOTALS,
    ExportSettings,
    SharingSettings,
    effort_cells,
    effort_maps,
    fleet_gears,
    gears_and_grid,
    has_rasters,
)
from fish_assets.effort.assets.trials import PREDICTIONS, TRIALS
from fish_assets.effort.netcdf import write_forecast_netcdf
from fish_assets.effort.rasters import CELL, for_sharing
from fish_assets.effort.scoring import score_errors
from fish_assets.engine.asset import Output, asset, every
from fish_assets.engine.scope import Scope
from fish_assets.engine.step import Step
from fish_assets.quality.schema import SCORES
from fish_assets.report.exports import FILES, only_files
from fish_assets.sharing import Masking
from fish_assets.voyages.schemas import MIN_COVERAGE

DAYS_COMPARED = 14
_RESULTS: dict[str, Any] = {"when": has_rasters, "may_be_empty": True}
_NEEDS = [*map(every, (*TRIALS.values(), fleet_gears)), every(effort_forecast, issue_days, optional=True)]


def _days_shown(scope: Scope, _: str) -> list[str]:
    """The newest complete days, and the newest that the forecast saw."""
    seen = [days_before(scope, issue)[-1] for issue in issue_days(scope)]
    return sorted({*complete_days(scope)[-DAYS_COMPARED:], *seen})


def _errors(step: Step) -> pl.DataFrame:
    return pl.concat(step.table(trial) for trial in TRIALS.values() if step.picked(trial))


def _forecast_files(
    step: Step, forecast: pl.DataFrame, masking: str, hidden_gears: Sequence[str] = ()
) -> dict[str, Any]:
    if not step.picked(effort_forecast):
        return {}
    [issue], settings = step.picked(effort_forecast), step.settings
    attributes = {
        "title": settings.title(f"effort forecast issued on {issue}"),
        "masking": masking,
        "timezone": settings.timezone,
    }
    files = settings.csv_files(forecast=forecast.drop("persistence_hours").with_columns(masking=pl.lit(masking)))
    totals = step.table(effort_forecast, FORECAST_TOTALS).remove(pl.col("gear").is_in(hidden_gears))
    files |= settings.csv_files(totals=totals) | {"totals.parquet": totals}
    return files | {"forecast.nc": partial(write_forecast_netcdf, forecast, issue, *gears_and_grid(step), attributes)}


def _clear_of(hidden_days: pl.DataFrame, errors: pl.DataFrame, complete: pl.Series) -> pl.DataFrame:
    """Without the forecasts of a gear's hidden day, and those from it, since persistence repeats that day."""
    if errors.is_empty():
        return errors
    eve = errors.select(pl.col("date").str.to_date("%Y-%m-%d") - pl.duration(days="lead")).to_series().cast(pl.String)
    anchor = pl.lit(complete.gather(complete.search_sorted(eve, "right").clip(1) - 1))
    is_hidden = (pl.struct(date=day, gear="gear").is_in(hidden_days.to_struct().implode()) for day in ("date", anchor))
    return errors.remove(pl.any_horizontal(is_hidden))


def _past_forecasts(step: Step, days: Sequence[str]) -> pl.DataFrame:
    """`auto`'s next-day forecasts of these days in the holdout, beside what was observed."""
    from fish_assets.effort.forecast import as_cells

    (gears, grid), tables = gears_and_grid(step), []
    with xr.open_dataset(step.folder(TRIALS["auto"]) / PREDICTIONS) as tested:
        for day in days:
            maps = tested.sel(time=day, lead=1)
            planes = {"observed": maps["observed"].values, "forecast": maps["holdout"].values}
            tables.append(as_cells(planes, gears, grid).with_columns(date=pl.lit(day)))
    return pl.concat(tables)


@asset(
    "effort",
    SCORES,
    exports="effort",
    needs=[*_NEEDS, every(effort_cells, _days_shown), every(effort_verification), every(effort_maps)],
    masked_by="min_vessels",
    **_RESULTS,
)
def effort_results(step: Step[SharingSettings]) -> Output:
    """Scores, and the forecast as it can be shared: only where enough boats fished on the newest day that it saw."""
    errors, forecast, totals = _errors(step), step.table(effort_forecast), step.table(effort_maps, TOTALS)
    masking = Masking(step.settings.min_vessels, "unmasked" not in totals["masking"])
    shown = for_sharing(step.table(effort_cells), masking).drop_nulls("fishing_hours")
    # A day's error for a gear is close to that gear's hours.
    few_boats = totals.filter(pl.col("hours").is_null())["gear"].to_list()
    scores = score_errors(errors).remove(pl.col("group").is_in(few_boats))
    hidden_days, daily = step.table(effort_maps, FEW_BOATS), {}
    complete = step.table(effort_maps).filter(pl.col("coverage") >= MIN_COVERAGE)["date"]
    for name, rows in (("test_errors", errors), ("verification", step.table(effort_verification))):
        daily[name] = _clear_of(hidden_days, rows.remove(pl.col("gear").is_in(few_boats)), complete)
    files = step.settings.csv_files(scores=scores, **daily)
    issue = max(step.picked(effort_forecast), default="")
    newest_seen = max((day for day in step.picked(effort_cells) if day < issue), default="")
    few_boats += hidden_days.filter(date=newest_seen)["gear"].to_list()
    if masking.applies:
        forecast = forecast.join(shown.filter(date=newest_seen), CELL, "semi", maintain_order="left")
    files |= _forecast_files(step, forecast, masking.label, few_boats) | {"forecast.parquet": forecast}
    holdout = errors.filter(model="auto", protocol="holdout", lead=1)
    if days := sorted(set(holdout["date"]) & set(step.picked(effort_cells))):
        past = _past_forecasts(step, days)
        files["past.parquet"] = (
            past.join(shown, ["date", *CELL], "semi", maintain_order="left") if masking.applies else past
        )
    measures = {
        f"{model}_training_seconds": seconds
        for model, trial in TRIALS.items()
        for seconds in step.measures(trial, "training_seconds").values()
    }
    summary = {"newest_day": newest_seen, "hidden_gears": sorted(set(few_boats))}
    return Output(scores, files, measures | {"masked": masking.applies}, summary=summary)


@asset("effort", FILES, exports="effort_unmasked", needs=_NEEDS, **_RESULTS)
def effort_unmasked(step: Step[ExportSettings]) -> Output:
    """The forecast in full, and every model's test forecasts. A cell may show a single vessel's grounds."""
    files = _forecast_files(step, step.table(effort_forecast), "unmasked")
    files |= step.settings.csv_files(scores=score_errors(_errors(step)))
    for model, trial in TRIALS.items():
        if step.picked(trial) and (file := step.folder(trial) / PREDICTIONS).exists():
            files[f"test_predictions_{model}.nc"] = partial(shutil.copyfile, file)
    return only_files(files)
