"""The results of `grounds`: those that can be shared, and the unmasked ones, which are kept apart."""

from typing import Any

import polars as pl

from fish_assets.catch.assets import MinVessels, Species
from fish_assets.catch.masking import CatchMask
from fish_assets.engine.asset import Output, asset, every
from fish_assets.engine.settings import has
from fish_assets.engine.step import Step
from fish_assets.grounds.assets.models import ForecastSettings, ground_backtest, ground_forecast, issue_month, nowcasts
from fish_assets.grounds.assets.samples import cpue
from fish_assets.grounds.forecast import forecast_as_cf
from fish_assets.grounds.scores import score_predictions
from fish_assets.quality.schema import SCORES
from fish_assets.report.exports import FILES, Labels, only_files

_OF_A_LEAD = ("issue", "lead", "month", "model", "catch_age_months", "skill_accuracy", "climatology_accuracy")
_RESULTS: dict[str, Any] = {
    "when": has("grounds"),
    "needs": [
        *map(every, [ground_backtest, *nowcasts, cpue]),
        every(ground_forecast, lambda scope, _: [issue_month(scope)]),
    ],
    "masked_by": "min_vessels",
}


class ResultSettings(ForecastSettings, Labels):
    species: Species
    min_vessels: MinVessels


def _predictions(step: Step) -> pl.DataFrame:
    return pl.concat(step.table(tested) for tested in (ground_backtest, *nowcasts) if step.picked(tested))


def _files(settings: ResultSettings, predictions: pl.DataFrame, forecast: pl.DataFrame, masking: str) -> dict[str, Any]:
    files = settings.csv_files(test_predictions=predictions, forecast=forecast.with_columns(masking=pl.lit(masking)))
    if forecast.height:
        title = settings.title(f"fishing-ground forecast of {settings.species}")
        files["forecast.nc"] = forecast_as_cf(forecast, settings.grid, title)
    return files


@asset("grounds", SCORES, exports="grounds", **_RESULTS)
def grounds_results(step: Step[ResultSettings]) -> Output:
    """Scores, test predictions and the forecast, as they can be shared: without the catch of too few boats."""
    predictions, forecast = _predictions(step), step.table(ground_forecast)
    mask = CatchMask.of(step.table(cpue), step.settings.min_vessels)
    scores, confusion = score_predictions(predictions)
    tested, shown = mask.tests(predictions), mask.forecast(forecast)
    files = step.settings.csv_files(scores=scores, confusion=confusion) | _files(
        step.settings, tested, shown, mask.label
    )
    files["tested.parquet"] = tested.filter(model="auto", lead=1)
    files |= {"forecast.parquet": shown, "confusion.parquet": confusion}
    periods = predictions.group_by("protocol").agg(first=pl.col("month").min(), last=pl.col("month").max())
    leads = forecast.select(_OF_A_LEAD).unique("lead", keep="first").sort("lead")
    summary = {"periods": periods.sort("protocol").to_dicts(), "leads": leads.to_dicts(), "masking": mask.label}
    return Output(scores, files, summary=summary)


@asset("grounds", FILES, exports="grounds_unmasked", may_be_empty=True, **_RESULTS)
def grounds_unmasked(step: Step[ResultSettings]) -> Output:
    """The files that masking cuts, in full. A cell may show a single vessel's catch."""
    if CatchMask.of(step.table(cpue), step.settings.min_vessels).hidden.is_empty():
        return only_files({})
    return only_files(_files(step.settings, _predictions(step), step.table(ground_forecast), "unmasked"))
