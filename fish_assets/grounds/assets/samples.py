"""From catch and ocean to the samples and cubes that the grounds models learn from."""

from operator import itemgetter
from typing import Annotated

import polars as pl

from fish_assets.catch.assets import (
    UNITS_NEEDED,
    CellDegrees,
    Species,
    catch_months,
    grounds_start,
    raw_catch,
    refuse_a_box_without_catch,
    units_of,
)
from fish_assets.catch.rates import catch_rates
from fish_assets.catch.schemas import CELL_MONTH, CPUE
from fish_assets.engine.asset import CUBE_KINDS, Output, asset, every, same
from fish_assets.engine.scope import Scope
from fish_assets.engine.settings import AssetSettings, In, has
from fish_assets.engine.step import Step
from fish_assets.errors import NotEnoughData, UserError
from fish_assets.geo.box import Box
from fish_assets.geo.grid import Grid, grid_over
from fish_assets.grounds import schemas
from fish_assets.grounds.backtest import holdout_months
from fish_assets.grounds.classes import MIN_CELLS, class_balance, classify_month
from fish_assets.grounds.cubes import Codes, input_ranges
from fish_assets.ocean.assets import ocean_months, raw_ocean
from fish_assets.ocean.cells import on_cells
from fish_assets.ocean.schemas import OCEAN_CELLS
from fish_assets.quality.schema import Rule


class BoxSettings(AssetSettings):
    box: Annotated[Box, In("grounds")]


class GridSettings(BoxSettings):
    cell_degrees: CellDegrees

    @property
    def grid(self) -> Grid:
        return grid_over(self.box, self.cell_degrees)


class RateSettings(BoxSettings):
    species: Species


class ClassSettings(AssetSettings):
    zero_catch: Annotated[str, In("grounds")]
    species: Species


class CubeSettings(RateSettings):
    def of_first_species(self, samples: pl.DataFrame) -> pl.DataFrame:
        """The paper's models learn one species."""
        return samples.filter(species=self.species[0])


class HoldoutSettings(AssetSettings):
    test_from: Annotated[str | None, In("grounds")]
    test_to: Annotated[str | None, In("grounds")]
    catch_delay_months: Annotated[int, In("grounds")]

    def holdout(self, months: list[str]) -> tuple[str, str]:
        return holdout_months(months, self.test_from, self.test_to, self.catch_delay_months)


def grounds_months(scope: Scope) -> list[str]:
    """Without the earlier months that only `habitat` wants."""
    return [month for month in catch_months(scope) if month >= grounds_start(scope)]


@asset("catch", CPUE, grain="month", keys=grounds_months, when=has("grounds"), needs=[same(raw_catch), UNITS_NEEDED])
def cpue(step: Step[RateSettings]) -> Output:
    """The catch rate of each chosen species, for each fished cell of the study area."""
    rates = catch_rates(step.table(raw_catch), step.settings.species, step.settings.box, units_of(step))
    first = rates.filter(species=step.settings.species[0])
    effort = {"effort": first["effort"].sum(), "effort_with_a_rate": first.drop_nulls("cpue")["effort"].sum()}
    return Output(rates, measures=effort)


@asset(
    "ocean",
    OCEAN_CELLS,
    grain="month",
    keys=lambda scope: [month for month in ocean_months(scope) if month >= grounds_start(scope)],
    when=has("grounds", "has_monthly_ocean"),
    needs=[same(raw_ocean)],
)
def ocean_on_cells(step: Step[GridSettings]) -> Output:
    """Each field at the centre of each cell, with a flag where a sea mean or a climatology stands in."""
    cells = on_cells(step.key, step.table(raw_ocean), step.settings.grid)
    filled = cells.select(pl.selectors.ends_with("_filled").is_not_null().sum()).sum_horizontal().item()
    return Output(cells, measures={"filled_values": filled})


@asset(
    "grounds",
    schemas.TERCILES,
    grain="month",
    keys=grounds_months,
    needs=[same(cpue)],
    rules=[
        Rule("rows", f"no classes, for want of {MIN_CELLS} cells with a catch rate", low=1, blocking=False),
        Rule("class_imbalance", "equal catch rates make the classes uneven", high=0.1, blocking=False),
    ],
)
def cpue_terciles(step: Step[ClassSettings]) -> Output:
    """Each cell as low, medium or high, cut at the month's own 33.3 and 66.7 percentiles of CPUE."""
    rates, keep_zeros = step.table(cpue), step.settings.zero_catch == "keep"
    by_species = [classify_month(rates.filter(species=name), keep_zeros) for name in step.settings.species]
    if (classed := pl.concat(by_species, how="vertical_relaxed")).is_empty():
        cells = rates.n_unique(["lat", "lon"]) if rates.height else 0
        return Output(classed, notes=[f"{cells} cells were fished, too few with a rate to cut in three."])
    worst = max((class_balance(one) for one in by_species if one.height), key=itemgetter("class_imbalance"))
    return Output(classed, measures=worst | {"effort": by_species[0]["effort"].sum()})


@asset(
    "grounds", schemas.SAMPLES, grain="month", keys=grounds_months, needs=[same(cpue_terciles), same(ocean_on_cells)]
)
def ground_samples(step: Step) -> Output:
    """Each classed cell with the ocean at its centre."""
    samples = step.table(cpue_terciles).join(step.table(ocean_on_cells), CELL_MONTH, "left")
    return Output(samples.sort("species", "lat", "lon"))


def classed_months(scope: Scope, _: str = "") -> list[str]:
    """The months that have samples."""
    if months := [month for month, rows in scope.measures(ground_samples, "rows").items() if rows]:
        return months
    if not scope.has_all(ground_samples):
        raise NotEnoughData("No month of ground_samples with any samples is materialized.")
    settings = scope.settings(RateSettings)
    refuse_a_box_without_catch(scope, settings.box)
    raise UserError(f"No month has a catch rate of {', '.join(settings.species)} in three cells of the box.")


def training_months(scope: Scope, _: str) -> list[str]:
    months = classed_months(scope)
    first, _ = scope.settings(HoldoutSettings).holdout(months)
    return [month for month in months if month < first]


def training_and_holdout_months(scope: Scope, _: str) -> list[str]:
    months = classed_months(scope)
    _, last = scope.settings(HoldoutSettings).holdout(months)
    return [month for month in months if month <= last]


@asset("grounds", schemas.INPUT_RANGES, needs=[every(ground_samples, training_months)])
def onehot_ranges(step: Step[CubeSettings]) -> Output:
    """The range of each F-ACN input before the holdout, which is what its 320 levels divide."""
    return Output(input_ranges(step.settings.of_first_species(step.table(ground_samples)), step.settings.box))


@asset(
    "grounds",
    schemas.CUBES,
    kinds=CUBE_KINDS,
    grain="month",
    keys=grounds_months,
    needs=[same(ground_samples), every(onehot_ranges)],
)
def onehot_cubes(step: Step[CubeSettings]) -> Output:
    """Each sample as F-ACN's 5 x 320 x 12 one-hot cube, in the order of ground_samples."""
    samples = step.settings.of_first_species(step.table(ground_samples))
    return Output(Codes.of(samples, step.table(onehot_ranges), step.settings.box).as_dataset())
