"""From the catch files to each set once, and on to cells and months."""

from typing import Annotated

import polars as pl

from fish_assets.catch import months
from fish_assets.catch.merging import (
    catch_unit_of,
    each_set_once,
    effort_of,
    effort_read,
    refuse_absent_species,
    refuse_unlike_units,
    to_cells,
)
from fish_assets.catch.reader import read_catch
from fish_assets.catch.schemas import CATCH, SETS, UNITS
from fish_assets.catch.settings import CatchSource
from fish_assets.catch.units import Units
from fish_assets.engine.asset import Output, all_parts, asset, every, parts
from fish_assets.engine.ingest import NAMED_FILES, ingest_asset
from fish_assets.engine.manifest import Feed
from fish_assets.engine.scope import Scope
from fish_assets.engine.settings import AssetSettings, In, has
from fish_assets.engine.step import Step
from fish_assets.errors import UserError
from fish_assets.geo.box import Box
from fish_assets.geo.grid import extent_of
from fish_assets.periods import span
from fish_assets.quality.schema import Rule
from fish_assets.tables.formats.opening import TABLE_SUFFIXES
from fish_assets.tables.reading import Reading
from fish_assets.tables.settings import Overlap

# Until a first ingest shows where the data starts.
FALLBACK_START = "1950-01"
Species = Annotated[tuple[str, ...], In("catch")]
CellDegrees = Annotated[float, In("catch")]
MinVessels = Annotated[int, In("catch")]


class _Source(AssetSettings):
    catch: CatchSource


def _feeds(scope: Scope) -> list[Feed]:
    source = scope.settings(_Source).catch
    return [
        Feed(
            "catch",
            source,
            TABLE_SUFFIXES,
            read_catch,
            pl.col("month"),
            unread=("overlap", "min_vessels", "catch_unit"),
        )
    ]


catch_files = ingest_asset("catch_files", "The catch files, each split by month once.", _feeds, has("catch"))


class CellSettings(AssetSettings):
    species: Species
    cell_degrees: CellDegrees


class SetSettings(CellSettings):
    overlap: Annotated[Overlap | None, In("catch")]
    this_month: str


class UnitSettings(AssetSettings):
    species: Species
    catch_unit: Annotated[str | None, In("catch")]


@asset(
    "catch",
    SETS,
    exports="rejects",
    needs=[all_parts(catch_files)],
    rules=[
        Rule("conflicting_records", "files disagree, and the one listed last was taken", high=0, blocking=False),
        Rule("stray_rows", "some dates lie far from all others, and were set aside", high=0, blocking=False),
    ],
)
def catch_sets(step: Step[SetSettings]) -> Output:
    """Each set of all the files once, without stray dates and without a month that is not finished."""
    settings, reading = step.settings, Reading("catch")
    if not (files := step.source_rows(catch_files)):
        raise UserError("The catch files hold no published catch.")
    refuse_unlike_units(files)
    once, conflicts = each_set_once(files, settings.cell_degrees, settings.overlap, reading)
    refuse_absent_species(once, settings.species)
    dated = months.without_strays(once, reading)
    sets = SETS.conform(months.without_unfinished(dated, settings.this_month, reading))

    measures: dict[str, float] = {"conflicting_records": conflicts, "stray_rows": reading.rejected.total()}
    measures["effort_read"] = effort_read(files, settings.species[0])
    for name, left in (("effort_once", once), ("effort_dated", dated), ("effort", sets)):
        measures[name] = effort_of(left, settings.species[0])
    strays = [f"{file}, row {row}: {reason}." for file, row, reason in reading.rejects.head(NAMED_FILES).iter_rows()]
    notes = strays + reading.notes[::-1]
    return Output(sets, {"catch_sets.csv": reading.rejects}, measures, notes, sets.with_columns(part="month"))


@asset("catch", UNITS, needs=[every(catch_sets)])
def catch_units(step: Step[UnitSettings]) -> Output:
    """What effort and catch are measured in, and so what a catch rate is."""
    sets, settings = step.table(catch_sets), step.settings
    units = Units(sets["effort_unit"][0], catch_unit_of(sets, settings.species, settings.catch_unit))
    return Output(pl.DataFrame([units]), notes=[f"catch rates are {units}"])


UNITS_NEEDED = every(catch_units)


def units_of(step: Step) -> Units:
    return step.once(catch_units, lambda: Units(*step.table(catch_units).row(0)))


class _Starts(AssetSettings):
    grounds: Annotated[str | None, In("grounds", "start")]
    habitat: Annotated[str | None, In("habitat", "start")]


def grounds_start(scope: Scope) -> str:
    return scope.settings(_Starts).grounds or min(scope.parts(catch_sets), default=FALLBACK_START)


def habitat_start(scope: Scope) -> str:
    return scope.settings(_Starts).habitat or grounds_start(scope)


def first_month(scope: Scope) -> str:
    has_grounds = has("grounds")(scope.project)
    return min(grounds_start(scope), habitat_start(scope)) if has_grounds else habitat_start(scope)


def catch_months(scope: Scope) -> list[str]:
    if not (found := scope.parts(catch_sets)):
        raise UserError("raw_catch needs catch_sets, which is not materialized. Run that first.")
    if (start := max(grounds_start(scope), habitat_start(scope))) > max(found):
        raise UserError(f"start is {start}, but the catch runs from {min(found)} to {max(found)}.")
    return scope.once("catch months", lambda: span(first_month(scope), max(found)))


@asset("catch", CATCH, grain="month", keys=catch_months, needs=[parts(catch_sets)])
def raw_catch(step: Step[CellSettings]) -> Output:
    """Effort and catch by cell and species."""
    if (sets := step.parts(catch_sets)) is None:
        return Output(CATCH.dtypes.to_frame())
    cells = to_cells(sets, step.settings.cell_degrees, step.settings.species)
    return Output(cells, measures={"effort": cells.filter(species=step.settings.species[0])["effort"].sum()})


def refuse_a_box_without_catch(scope: Scope, box: Box) -> None:
    catch = (
        scope.store.table(raw_catch.name)
        .filter(pl.col("species").is_in(scope.settings(CellSettings).species))
        .collect()
    )
    if catch.filter(box.holds(pl.col("lat"), pl.col("lon"))).is_empty():
        raise UserError(f"The catch covers {extent_of(catch)}, which misses the box: {box}.")
