"""Habitat: bands, the concept lattice, its rules, and their results."""

from typing import TYPE_CHECKING, Any

import polars as pl

from fish_assets.catch.masking import CatchMask
from fish_assets.catch.rates import catch_rates
from fish_assets.catch.schemas import CELL_MONTH
from fish_assets.defs.monthly import (
    catch_months,
    explain_missing_catch,
    grid_over,
    habitat_start,
    ocean_months,
    raw_catch,
    raw_ocean,
)
from fish_assets.engine.asset import Output, asset, every, same
from fish_assets.engine.scope import Scope, Step
from fish_assets.errors import NotEnoughData
from fish_assets.habitat import schemas
from fish_assets.habitat.bands import CATCH, fit_bands
from fish_assets.habitat.settings import Habitat
from fish_assets.ocean.cells import on_cells
from fish_assets.periods import shift, span
from fish_assets.project import Project
from fish_assets.quality.schema import Rule
from fish_assets.report.exports import FILES, csv_files, title_of, title_settings

if TYPE_CHECKING:
    from fish_assets.habitat.lattice import Lattice

EDGES = "edges.parquet"


def settings_of(project: Project) -> Habitat:
    assert project.habitat
    return project.habitat


def factors_of(project: Project) -> list[str]:
    return list(dict.fromkeys(settings_of(project).factors or project.ocean.given() or ("lat", "lon")))


def periods(scope: Scope) -> tuple[list[str], list[str]]:
    """The months in which rules are found, and the later ones on which they are checked."""
    own, published = settings_of(scope.project), catch_months(scope)
    months = span(max(habitat_start(scope), published[0]), min(own.check_to or published[-1], published[-1]))
    end = own.end or (shift(own.check_from, -1) if own.check_from else (months or published)[-(len(months) // 4) - 1])
    if not (found := [month for month in months if month <= end]):
        raise NotEnoughData(
            f"The catch runs from {published[0]} to {published[-1]}, which misses the habitat's period."
        )
    return found, [month for month in months if month >= (own.check_from or shift(end, 1))]


def _area(scope: Scope) -> dict[str, Any]:
    return settings_of(scope.project).pick("box") | scope.project.catch.pick("cell_degrees", "species")


def _sampling(scope: Scope) -> dict[str, Any]:
    return settings_of(scope.project).pick("box", "target", "zero_catch")


@asset(
    "habitat",
    schemas.SAMPLES,
    grain="month",
    keys=lambda scope: [month for month in ocean_months(scope) if month >= habitat_start(scope)],
    needs=[every(raw_catch, lambda _, month: [month]), same(raw_ocean)],
    settings=_area,
    code_version=2,
)
def habitat_samples(step: Step) -> Output:
    """Every cell of the habitat's box with its ocean, and its catch where that was published."""
    box = settings_of(step.project).box
    rates = catch_rates(step.polars(raw_catch), step.project.catch.species, box)
    cells = on_cells(step.key, step.polars(raw_ocean), grid_over(box, step.project))
    catch = rates.select(*CELL_MONTH, "cpue", "hooks", "vessels", "published", tonnes="catch_t")
    return Output(
        cells.join(catch, CELL_MONTH, "left", maintain_order="left"), measures={"hooks": float(catch["hooks"].sum())}
    )


def _samples(step: Step, months: list[str] | None = None) -> pl.DataFrame:
    """With the target as `CATCH`, and longitudes that run on through 180, so that they can be cut into bands."""
    own, samples = settings_of(step.project), step.polars(habitat_samples)
    catch = pl.when(pl.col(own.target) > 0 if own.zero_catch == "drop" else pl.col(own.target) >= 0).then(own.target)
    samples = samples.with_columns(own.box.unwrap(pl.col("lon")), catch.alias(CATCH))
    return samples if months is None else samples.filter(pl.col("month").is_in(months))


def _records(step: Step) -> pl.DataFrame:
    return _samples(step, periods(step.scope)[0]).drop_nulls(CATCH)


_FOUND_IN = every(habitat_samples, lambda scope, _: periods(scope)[0])


@asset(
    "habitat",
    schemas.BANDS,
    needs=[_FOUND_IN],
    settings=lambda scope: (
        _sampling(scope) | settings_of(scope.project).pick("bands") | {"factors": factors_of(scope.project)}
    ),
    rules=[Rule("unused_factors", "a factor has no values that differ, and is left out", high=0, blocking=False)],
)
def habitat_bands(step: Step) -> Output:
    """Each factor and the catch, cut into ordered bands by k-means on the period in which rules are found."""
    own, records, factors = settings_of(step.project), _records(step), factors_of(step.project)
    if records.is_empty() and step.picked(habitat_samples) == (months := periods(step.scope)[0]):
        lack = f"No cell of the box has {own.target} from {months[0]} to {months[-1]}. Try another habitat.target."
        raise explain_missing_catch(step.scope, own.box, lack)
    bands = fit_bands(records, factors, own.bands, own.target)
    return Output(
        bands, measures={"records": records.height, "unused_factors": len(set(factors) - set(bands["factor"]))}
    )


@asset(
    "habitat",
    schemas.CONCEPTS,
    needs=[_FOUND_IN, every(habitat_bands)],
    settings=lambda scope: _sampling(scope) | settings_of(scope.project).pick("min_support"),
)
def concept_lattice(step: Step) -> Output:
    """Every set of bands that some records share, with their number, and which concept lies directly below which."""
    from fish_assets.habitat.analysis import context_of
    from fish_assets.habitat.lattice import build_lattice

    context = context_of(_records(step), step.polars(habitat_bands))
    lattice = build_lattice(context.incidence, settings_of(step.project).min_support)
    edges = pl.DataFrame(lattice.edges, ["upper", "lower"], orient="row")
    return Output(lattice.table(context), {EDGES: edges}, {"edges": edges.height})


def _lattice(step: Step) -> "Lattice":
    from fish_assets.habitat.lattice import Lattice

    concepts, edges = step.polars(concept_lattice), step.polars(concept_lattice, EDGES)
    return Lattice.from_tables(concepts, edges, step.polars(habitat_bands)["attribute"].to_list())


def _with_periods(scope: Scope) -> dict[str, Any]:
    found, later = periods(scope)
    return _sampling(scope) | {"found": [found[0], found[-1]], "checked": later[:1] + later[-1:]}


@asset(
    "habitat",
    schemas.RULES,
    needs=[
        _FOUND_IN,
        every(habitat_samples, lambda scope, _: periods(scope)[1]),
        *map(every, (habitat_bands, concept_lattice)),
    ],
    settings=lambda scope: _with_periods(scope) | scope.project.pick("seed"),
    rules=[
        Rule("rows", "no condition makes a catch band more likely", low=1, blocking=False),
        Rule("later_records", "there is no later catch to check the rules on", low=1, blocking=False),
    ],
)
def habitat_rules(step: Step) -> Output:
    """The rules without a redundant condition, each checked on the later period with the bands frozen."""
    from fish_assets.habitat.analysis import checked_rules

    bands, later = step.polars(habitat_bands), _samples(step, periods(step.scope)[1])
    rules = checked_rules(_lattice(step), _records(step), later, bands, step.project.seed)
    confirmed = rules.filter(verdict="confirmed").height
    return Output(
        rules,
        measures={"later_records": later[CATCH].count(), "confirmed": confirmed},
        notes=[f"{rules.height} rules, of which the later period confirms {confirmed}"],
    )


_RESULTS: dict[str, Any] = {
    "when": lambda project: project.habitat is not None,
    "needs": [*map(every, (habitat_samples, habitat_bands, concept_lattice, habitat_rules))],
    "settings": lambda scope: _area(scope) | _with_periods(scope) | title_settings(scope),
    "min_vessels": lambda project: project.catch.min_vessels,
}


def _mask(step: Step) -> CatchMask:
    return CatchMask.of(step.polars(habitat_samples), step.project.catch.min_vessels)


@asset("habitat", schemas.WHERE, exports="habitat", code_version=2, **_RESULTS)
def habitat_results(step: Step) -> Output:
    """Where the best rules hold in each month, with the rules, the diagrams and the context as files."""
    from fish_assets.habitat import analysis, hasse, rules

    bands, checked, records = step.polars(habitat_bands), step.polars(habitat_rules), _records(step)
    lattice, context = _lattice(step), analysis.context_of(records, bands)
    mask, best = _mask(step), analysis.best_rules(checked)
    where = analysis.where_rules_hold(analysis.without_catch(_samples(step), mask.hidden), best, bands)
    shown_bands = analysis.without_extremes(bands) if mask.hidden.height else bands
    tables = {"rules": checked, "bands": shown_bands, "factors": rules.rank_by_support(context.incidence, bands)}
    files: dict[str, Any] = {f"{name}.parquet": table for name, table in (tables | {"best": best}).items()}
    tables |= {
        "where": where.with_columns(masking=pl.lit(mask.label)),
        "concepts": step.polars(concept_lattice),
        "edges": step.polars(concept_lattice, EDGES),
    }
    files |= csv_files(tables, step.project)
    for band in rules.catch_bands(bands):
        first = checked.filter(catch_band=(name := bands["band"][band]))["conditions"].head(analysis.RULES_MAPPED)
        favoured, title = (
            [rules.premise_named(one, bands) for one in first],
            title_of(step.project, step.project.catch.species),
        )
        files[f"hasse_{name}.svg"] = hasse.draw_hasse(lattice, context.incidence, bands, band, favoured, title)
    typical = {
        kind: (records[f"{kind}_filled"] == "climatology").sum() / records.height for kind in step.project.ocean.given()
    }
    files["records.parquet"] = records.select(
        records=pl.len(), cells=pl.struct("lat", "lon").n_unique(), masking=pl.lit(mask.label), **typical
    )
    shown = analysis.without_catch(records, mask.hidden).drop_nulls(CATCH)
    return Output(where, files | {"context.cxt": analysis.context_of(shown, bands).as_cxt()})


@asset("habitat", FILES, exports="habitat_unmasked", may_be_empty=True, **_RESULTS)
def habitat_unmasked(step: Step) -> Output:
    """The files that masking cuts, whole. A cell may show a single vessel's catch."""
    from fish_assets.habitat import analysis

    files: dict[str, Any] = {}
    if _mask(step).hidden.height:
        bands, best = step.polars(habitat_bands), analysis.best_rules(step.polars(habitat_rules))
        files = csv_files(
            {"where": analysis.where_rules_hold(_samples(step), best, bands), "bands": bands}, step.project
        )
        files["context.cxt"] = analysis.context_of(_records(step), bands).as_cxt()
    return Output(pl.DataFrame({"file": list(files)}, FILES.dtypes), files)
