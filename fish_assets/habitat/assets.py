"""Habitat: bands, the concept lattice, its rules, and their results.

The assets import the lattice's kernels when they run, which keeps Numba out of loading the definitions.
"""

from typing import TYPE_CHECKING, Annotated, Any

import polars as pl

from fish_assets.catch.assets import (
    UNITS_NEEDED,
    CellDegrees,
    MinVessels,
    catch_months,
    habitat_start,
    raw_catch,
    refuse_a_box_without_catch,
    units_of,
)
from fish_assets.catch.masking import CatchMask
from fish_assets.catch.rates import catch_rates
from fish_assets.catch.schemas import CELL_MONTH
from fish_assets.engine.asset import Output, asset, every, same
from fish_assets.engine.scope import Scope
from fish_assets.engine.settings import AssetSettings, In, has
from fish_assets.engine.step import Step
from fish_assets.errors import NotEnoughData
from fish_assets.geo.box import Box
from fish_assets.geo.grid import grid_over
from fish_assets.habitat import schemas
from fish_assets.habitat.bands import CATCH, fit_bands, worded
from fish_assets.habitat.records import finding_and_checking, with_target
from fish_assets.ocean.assets import ocean_months, raw_ocean
from fish_assets.ocean.cells import on_cells
from fish_assets.quality.schema import Rule
from fish_assets.report.exports import FILES, PageSettings, only_files
from fish_assets.report.names import name_of
from fish_assets.words import speaking

if TYPE_CHECKING:
    from fish_assets.habitat.lattice import Lattice

EDGES = "edges.parquet"
HabitatBox = Annotated[Box, In("habitat")]


class AreaSettings(AssetSettings):
    box: HabitatBox
    cell_degrees: CellDegrees
    species: Annotated[str, In("", "habitat_species")]


class RecordSettings(AssetSettings):
    box: HabitatBox
    target: Annotated[str, In("habitat")]
    zero_catch: Annotated[str, In("habitat")]

    def with_target(self, samples: pl.DataFrame) -> pl.DataFrame:
        return with_target(samples, self.target, self.zero_catch == "keep", self.box)


class BandSettings(RecordSettings):
    bands: Annotated[int, In("habitat")]
    habitat_factors: list[str]


class ConceptSettings(RecordSettings):
    min_support: Annotated[float, In("habitat")]


class RuleSettings(RecordSettings):
    seed: int


class ResultSettings(AreaSettings, RecordSettings, PageSettings):
    min_vessels: MinVessels

    def mask(self, samples: pl.DataFrame) -> CatchMask:
        boats = "vessels_weighed" if self.target == "tonnes" else "vessels"
        return CatchMask.of(samples.with_columns(vessels=boats), self.min_vessels)


class _Periods(AssetSettings):
    end: Annotated[str | None, In("habitat")]
    check_from: Annotated[str | None, In("habitat")]
    check_to: Annotated[str | None, In("habitat")]


@asset(
    "habitat",
    schemas.SAMPLES,
    grain="month",
    keys=lambda scope: [month for month in ocean_months(scope) if month >= habitat_start(scope)],
    when=has("habitat"),
    needs=[every(raw_catch, lambda _, month: [month]), same(raw_ocean), UNITS_NEEDED],
)
def habitat_samples(step: Step[AreaSettings]) -> Output:
    """Every cell of the habitat's box with its ocean, and its catch where that is known."""
    settings = step.settings
    rates = catch_rates(step.table(raw_catch), [settings.species], settings.box, units_of(step))
    cells = on_cells(step.key, step.table(raw_ocean), grid_over(settings.box, settings.cell_degrees))
    catch = rates.select(*CELL_MONTH, "cpue", "effort", "vessels", "vessels_weighed", "published", tonnes="catch_t")
    return Output(
        cells.join(catch, CELL_MONTH, "left", maintain_order="left"), measures={"effort": catch["effort"].sum()}
    )


def _periods(scope: Scope) -> tuple[list[str], list[str]]:
    if scope.has_all(habitat_samples) and not any(scope.measures(habitat_samples, "effort").values()):
        refuse_a_box_without_catch(scope, scope.settings(AreaSettings).box)
    return finding_and_checking(catch_months(scope), habitat_start(scope), **scope.settings(_Periods).model_dump())


_FINDING = every(habitat_samples, lambda scope, _: _periods(scope)[0])


def _records(step: Step, last_month: str) -> pl.DataFrame:
    """The fished cells of the months in which rules are found."""
    return (
        step.settings.with_target(step.table(habitat_samples)).filter(pl.col("month") <= last_month).drop_nulls(CATCH)
    )


@asset(
    "habitat",
    schemas.BANDS,
    needs=[_FINDING, UNITS_NEEDED],
    rules=[Rule("unused_factors", "a factor has no values that differ, and is left out", high=0, blocking=False)],
)
def habitat_bands(step: Step[BandSettings]) -> Output:
    """Each factor and the catch, cut into ordered bands by k-means on the period in which rules are found."""
    settings, months = step.settings, step.picked(habitat_samples)
    if not months or (records := _records(step, months[-1])).is_empty():
        raise NotEnoughData(
            f"No cell of the box has {settings.target} in the habitat's period. Try another habitat.target."
        )
    unit = "t" if settings.target == "tonnes" else str(units_of(step))
    bands = fit_bands(records, settings.habitat_factors, settings.bands, unit)
    measures = {"records": records.height, "unused_factors": len(set(settings.habitat_factors) - set(bands["factor"]))}
    return Output(bands, measures=measures, summary={"found": [months[0], months[-1]]})


def _found_records(step: Step) -> pl.DataFrame:
    return _records(step, step.summary(habitat_bands)["found"][-1])


@asset("habitat", schemas.CONCEPTS, needs=[_FINDING, every(habitat_bands)])
def concept_lattice(step: Step[ConceptSettings]) -> Output:
    """Every set of bands that some records share, with their number, and which concept lies directly below which."""
    from fish_assets.habitat.analysis import context_of
    from fish_assets.habitat.lattice import build_lattice

    context = context_of(_found_records(step), step.table(habitat_bands))
    lattice = build_lattice(context.incidence, step.settings.min_support)
    edges = pl.DataFrame(lattice.edges, ["upper", "lower"], orient="row")
    return Output(lattice.table(context), {EDGES: edges}, {"edges": edges.height})


def _lattice(step: Step) -> "Lattice":
    from fish_assets.habitat.lattice import Lattice

    concepts, edges = step.table(concept_lattice), step.table(concept_lattice, EDGES)
    return Lattice.from_tables(concepts, edges, step.table(habitat_bands)["attribute"].to_list())


@asset(
    "habitat",
    schemas.RULES,
    needs=[
        _FINDING,
        every(habitat_samples, lambda scope, _: _periods(scope)[1]),
        every(habitat_bands),
        every(concept_lattice),
    ],
    rules=[
        Rule("rows", "no condition makes a catch band more likely", low=1, blocking=False),
        Rule("later_records", "there is no later catch to check the rules on", low=1, blocking=False),
    ],
)
def habitat_rules(step: Step[RuleSettings]) -> Output:
    """The rules without a redundant condition, each checked on the later period with the bands frozen."""
    from fish_assets.habitat.analysis import checked_rules

    found = step.summary(habitat_bands)["found"]
    later = step.settings.with_target(step.table(habitat_samples)).filter(pl.col("month") > found[-1])
    rules = checked_rules(_lattice(step), _found_records(step), later, step.table(habitat_bands), step.settings.seed)
    confirmed = rules.filter(verdict="confirmed").height
    return Output(
        rules,
        measures={"later_records": later[CATCH].count(), "confirmed": confirmed},
        notes=[f"{rules.height} rules, of which the later period confirms {confirmed}"],
        summary={"found": found, "checked": [later["month"][0], later["month"][-1]] if later.height else []},
    )


_RESULTS: dict[str, Any] = {
    "when": has("habitat"),
    "needs": [*map(every, (habitat_samples, habitat_bands, concept_lattice, habitat_rules))],
    "masked_by": "min_vessels",
}


@asset("habitat", schemas.WHERE, exports="habitat", **_RESULTS)
def habitat_results(step: Step[ResultSettings]) -> Output:
    """Where the best rules hold in each month, with the rules, the diagrams and the context as files."""
    from fish_assets.habitat import analysis, hasse, rules

    settings, records = step.settings, _found_records(step)
    bands, checked, samples = map(step.table, (habitat_bands, habitat_rules, habitat_samples))
    mask, best = settings.mask(samples), analysis.best_rules(checked)
    months = settings.with_target(analysis.while_the_ocean_lasts(samples, bands))
    where = analysis.where_rules_hold(analysis.without_catch(months, mask.hidden), best, bands)
    incidence = analysis.context_of(records, bands).incidence

    tables = {"rules": checked, "factors": rules.rank_by_support(incidence, bands)}
    tables["bands"] = analysis.without_extremes(bands) if mask.hidden.height else bands
    files: dict[str, Any] = {f"{name}.parquet": table for name, table in (tables | {"best": best}).items()}
    files |= settings.csv_files(**tables, where=where.with_columns(masking=pl.lit(mask.label)))
    files |= settings.csv_files(concepts=step.table(concept_lattice), edges=step.table(concept_lattice, EDGES))
    with speaking(settings.language):
        files |= hasse.diagrams(
            _lattice(step), incidence, worded(bands), checked, settings.title(name_of(settings.species))
        )
    files["context.cxt"] = analysis.context_of(
        analysis.without_catch(records, mask.hidden).drop_nulls(CATCH), bands
    ).as_cxt()

    periods = {name: step.summary(habitat_rules)[name] for name in ("found", "checked")}
    counts = {"records": records.height, "cells": records.n_unique(["lat", "lon"])}
    summary = periods | counts | {"masking": mask.label, "typical": analysis.typical_factors(records, bands)}
    return Output(where, files, summary=summary)


@asset("habitat", FILES, exports="habitat_unmasked", may_be_empty=True, **_RESULTS)
def habitat_unmasked(step: Step[ResultSettings]) -> Output:
    """The files that masking cuts, in full. A cell may show a single vessel's catch."""
    from fish_assets.habitat import analysis

    samples, bands = step.table(habitat_samples), step.table(habitat_bands)
    if step.settings.mask(samples).hidden.is_empty():
        return only_files({})
    best = analysis.best_rules(step.table(habitat_rules))
    where = analysis.where_rules_hold(
        step.settings.with_target(analysis.while_the_ocean_lasts(samples, bands)), best, bands
    )
    context = analysis.context_of(_found_records(step), bands)
    return only_files(step.settings.csv_files(where=where, bands=bands) | {"context.cxt": context.as_cxt()})
