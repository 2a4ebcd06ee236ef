"""Looking back: the stock's trend, and how the issued forecasts turned out."""

import polars as pl

from fish_assets.catch.assets import UNITS_NEEDED, CellDegrees, catch_sets, units_of
from fish_assets.catch.merging import BOATS, to_cells
from fish_assets.catch.sets import WHO
from fish_assets.engine.asset import Output, asset, every, parts
from fish_assets.engine.scope import Scope
from fish_assets.engine.settings import has
from fish_assets.engine.step import Step
from fish_assets.grounds import schemas
from fish_assets.grounds.assets.models import BASELINES_FILE, ground_forecast
from fish_assets.grounds.assets.samples import GridSettings, RateSettings, ground_samples, grounds_months
from fish_assets.grounds.index import yearly_index
from fish_assets.grounds.scores import verify


class IndexSettings(RateSettings):
    cell_degrees: CellDegrees
    seed: int


@asset(
    "grounds",
    schemas.INDEX,
    when=has("grounds"),
    may_be_empty=True,
    needs=[parts(catch_sets, lambda scope, _: grounds_months(scope)), UNITS_NEEDED],
)
def stock_index(step: Step[IndexSettings]) -> Output:
    """Each species' yearly catch rate in the box, as it was and allowing for place, season, fleet and vessel."""
    settings, sets, tables = step.settings, step.parts(catch_sets), []
    assert sets is not None
    rows = to_cells(sets, settings.cell_degrees, settings.species, WHO)
    rows = rows.filter(settings.box.holds(pl.col("lat"), pl.col("lon")))
    units = units_of(step)
    for species in settings.species:
        own = rows.filter(pl.col(units.columns[1]) > 0, species=species)
        by_year = own.group_by(year=pl.col("month").str.head(4).cast(int))
        index, boats = yearly_index(own, units, settings.seed), by_year.agg(pl.col("published").all(), vessels=BOATS)
        tables.append(schemas.INDEX.conform(index.join(boats, "year").with_columns(species=pl.lit(species))))
    return Output(pl.concat(tables).sort(schemas.INDEX.key))


def _issues_with_catch(scope: Scope, _: str) -> list[str]:
    """Those on today's cells and in today's units, whose first month has arrived."""
    newest, degrees = max(scope.records(ground_samples), default=""), scope.settings(GridSettings).cell_degrees
    units = {one.version for one in scope.records(UNITS_NEEDED.asset).values()}
    return [
        issue
        for issue, record in scope.records(ground_forecast).items()
        if issue <= newest
        and record.recipe.settings.get("cell_degrees") == degrees
        and set(record.recipe.inputs.get(UNITS_NEEDED.asset.name, {}).values()) == units
    ]


def _months_forecast(scope: Scope, key: str) -> list[str]:
    first = min(_issues_with_catch(scope, key), default=None)
    return [month for month in scope.records(ground_samples) if first and month >= first]


@asset(
    "grounds",
    schemas.VERIFICATION,
    when=has("grounds"),
    may_be_empty=True,
    needs=[every(ground_forecast, _issues_with_catch, optional=True), every(ground_samples, _months_forecast)],
)
def ground_verification(step: Step) -> Output:
    """Each issued forecast beside the baselines of its day, scored on the catch that has arrived since."""
    if not step.picked(ground_forecast):
        return Output(schemas.VERIFICATION.dtypes.to_frame())
    baselines = step.table(ground_forecast, BASELINES_FILE)
    issued = step.table(ground_forecast).with_columns(model=pl.lit("auto")).select(baselines.columns)
    return Output(verify(pl.concat([issued, baselines], how="vertical_relaxed"), step.table(ground_samples)))
