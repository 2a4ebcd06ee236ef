"""The results of `grounds`: those that can be shared, and the unmasked ones, which are kept apart."""

import re
from typing import Any

import polars as pl

from fish_assets.catch.assets import UNITS_NEEDED, MinVessels, units_of
from fish_assets.catch.masking import CatchMask
from fish_assets.engine.asset import Output, asset, every
from fish_assets.engine.settings import has
from fish_assets.engine.step import Step
from fish_assets.grounds import schemas
from fish_assets.grounds.assets.models import ForecastSettings, ground_backtest, ground_forecast, issue_month, nowcasts
from fish_assets.grounds.assets.samples import cpue
from fish_assets.grounds.assets.stock import ground_verification, stock_index
from fish_assets.grounds.netcdf import forecast_as_cf
from fish_assets.grounds.outlook import best_cells, monthly_outlook
from fish_assets.grounds.scores import score_predictions
from fish_assets.report.exports import FILES, Labels, only_files

_OF_A_LEAD = (
    "species",
    "issue",
    "lead",
    "month",
    "catch_age_months",
    "skill_accuracy",
    "climatology_accuracy",
    "has_skill",
)
_RESULTS: dict[str, Any] = {
    "when": has("grounds"),
    "needs": [
        *map(every, [ground_backtest, *nowcasts, cpue, stock_index, ground_verification]),
        every(ground_forecast, lambda scope, _: [issue_month(scope)]),
        UNITS_NEEDED,
    ],
    "masked_by": "min_vessels",
}


class ResultSettings(ForecastSettings, Labels):
    min_vessels: MinVessels


def _predictions(step: Step) -> pl.DataFrame:
    return pl.concat(step.table(tested) for tested in (ground_backtest, *nowcasts) if step.picked(tested))


def _files(
    step: Step, predictions: pl.DataFrame, forecast: pl.DataFrame, index: pl.DataFrame, masking: str
) -> dict[str, Any]:
    settings, label = step.settings, pl.lit(masking).alias("masking")
    files = settings.csv_files(
        test_predictions=predictions,
        forecast=forecast.with_columns(label),
        best_cells=best_cells(forecast).with_columns(label),
        outlook=monthly_outlook(forecast),
        index=index.drop("vessels", "published"),
    )
    for place, species in enumerate(settings.species):
        if (own := forecast.filter(species=species)).height:
            name = f"forecast_{re.sub(r'[^A-Z0-9]', '', species) or place + 1}.nc" if place else "forecast.nc"
            title = settings.title(f"fishing-ground forecast of {species}")
            files[name] = forecast_as_cf(own, settings.grid, units_of(step), title)
    return files


@asset("grounds", schemas.SPECIES_SCORES, exports="grounds", **_RESULTS)
def grounds_results(step: Step[ResultSettings]) -> Output:
    """The forecast, its best cells, the index and the scores, as they can be shared: without too few boats' catch."""
    predictions, forecast = _predictions(step), step.table(ground_forecast)
    mask = CatchMask.of(step.table(cpue), step.settings.min_vessels)
    scored = [
        [table.with_columns(species=pl.lit(species)) for table in score_predictions(rows)]
        for (species,), rows in predictions.group_by("species", maintain_order=True)
    ]
    scores, confusion = map(pl.concat, zip(*scored, strict=True))
    tested, shown, index = mask.tests(predictions), mask.forecast(forecast), mask.totals(step.table(stock_index))
    files = step.settings.csv_files(scores=scores, confusion=confusion, verification=step.table(ground_verification))
    files |= _files(step, tested, shown, index, mask.label)
    kept = {"tested": tested.filter(model="auto", lead=1), "forecast": shown, "confusion": confusion, "index": index}
    files |= {f"{name}.parquet": table for name, table in kept.items()}
    periods = predictions.group_by("protocol").agg(first=pl.col("month").min(), last=pl.col("month").max())
    leads = forecast.select(_OF_A_LEAD).unique(["species", "lead"], keep="first", maintain_order=True)
    summary = {"periods": periods.sort("protocol").to_dicts(), "months": leads.to_dicts(), "masking": mask.label}
    return Output(scores, files, summary=summary | {"unit": str(units_of(step))})


@asset("grounds", FILES, exports="grounds_unmasked", may_be_empty=True, **_RESULTS)
def grounds_unmasked(step: Step[ResultSettings]) -> Output:
    """The files that masking cuts, in full. A cell may show a single vessel's catch."""
    if CatchMask.of(step.table(cpue), step.settings.min_vessels).hidden.is_empty():
        return only_files({})
    forecast, index = step.table(ground_forecast), step.table(stock_index)
    return only_files(_files(step, _predictions(step), forecast, index, "unmasked"))
