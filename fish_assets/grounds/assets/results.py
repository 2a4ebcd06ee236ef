"""The results of `grounds`: those that can be shared, and the unmasked ones, which are kept apart."""

from typing import Any

import pandas as pd
import polars as pl

from fish_assets.catch.masking import CatchMask
from fish_assets.defs.monthly import cpue, study_grid
from fish_assets.engine.asset import Output, asset, every
from fish_assets.engine.scope import Step
from fish_assets.grounds.assets.models import forecast_settings, ground_backtest, ground_forecast, issue_month, nowcasts
from fish_assets.grounds.forecast import forecast_as_cf
from fish_assets.grounds.scores import score_predictions
from fish_assets.quality.schema import SCORES
from fish_assets.report.exports import FILES, csv_files, title_of

_OF_A_LEAD = ("issue", "lead", "month", "model", "catch_age_months", "skill_accuracy", "climatology_accuracy")
_RESULTS: dict[str, Any] = {
    "when": lambda project: project.grounds is not None,
    "needs": [
        *map(every, [ground_backtest, *nowcasts, cpue]),
        every(ground_forecast, lambda scope, _: [issue_month(scope)]),
    ],
    "settings": lambda scope: (
        forecast_settings(scope) | scope.project.pick("name") | scope.project.catch.pick("species")
    ),
    "min_vessels": lambda project: project.catch.min_vessels,
}


def _predictions(step: Step) -> pl.DataFrame:
    return pl.concat(step.polars(one) for one in (ground_backtest, *nowcasts) if step.picked(one))


def _mask(step: Step) -> CatchMask:
    return CatchMask.of(step.polars(cpue), step.project.catch.min_vessels)


def _files(step: Step, predictions: pl.DataFrame, forecast: pl.DataFrame, masking: str) -> dict[str, Any]:
    project = step.project
    tables = {"test_predictions": predictions, "forecast": forecast.with_columns(masking=pl.lit(masking))}
    title = title_of(project, f"fishing-ground forecast of {project.catch.species}")
    maps = {"forecast.nc": forecast_as_cf(forecast.to_pandas(), study_grid(project), title)} if forecast.height else {}
    return csv_files(tables, project) | maps


@asset("grounds", SCORES, exports="grounds", code_version=2, **_RESULTS)
def grounds_results(step: Step) -> Output:
    """Scores, test predictions and the forecast, as they can be shared: without the catch of too few boats."""
    predictions, forecast, mask = _predictions(step), step.polars(ground_forecast), _mask(step)
    scores, confusion = score_predictions(predictions.to_pandas().astype({"lead": pd.Int64Dtype()}))
    files = csv_files({"scores": scores, "confusion": confusion}, step.project)
    files |= _files(step, mask.tests(predictions), mask.forecast(forecast), mask.label)
    month = pl.col("month")
    files["periods.parquet"] = (
        predictions.group_by("protocol").agg(first=month.min(), last=month.max()).sort("protocol")
    )
    leads = forecast.select(*_OF_A_LEAD, masking=pl.lit(mask.label))
    files["leads.parquet"] = leads.unique("lead", keep="first").sort("lead")
    return Output(scores, files)


@asset("grounds", FILES, exports="grounds_unmasked", may_be_empty=True, **_RESULTS)
def grounds_unmasked(step: Step) -> Output:
    """The files that masking cuts, whole. A cell may show a single vessel's catch."""
    is_cut = _mask(step).hidden.height
    files = _files(step, _predictions(step), step.polars(ground_forecast), "unmasked") if is_cut else {}
    return Output(pl.DataFrame({"file": list(files)}, FILES.dtypes), files)
