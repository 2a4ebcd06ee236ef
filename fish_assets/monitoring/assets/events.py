"""Events, and each vessel's months."""

import polars as pl

from fish_assets.engine.asset import Output, asset, every, parts, same
from fish_assets.engine.settings import has
from fish_assets.engine.step import Step
from fish_assets.errors import NotEnoughData
from fish_assets.frames import summed_hours
from fish_assets.gear.assets.models import vessel_gear
from fish_assets.monitoring import schemas
from fish_assets.monitoring.assets.closures import ZONES, ClosureSettings, closed_areas
from fish_assets.quality.schema import Rule
from fish_assets.settings import suggest
from fish_assets.tracks.assets import (
    REGISTER,
    DaySettings,
    around,
    bounds_of,
    daily_asset,
    listed_in,
    vessel_aliases,
    vessel_files,
)
from fish_assets.tracks.gears import CANONICAL, with_guesses
from fish_assets.voyages.assets.activity import RUNS, VESSEL_DAYS, fix_activity, vessel_cell_hours
from fish_assets.voyages.assets.trips import voyages
from fish_assets.words import speaking

REGISTERED = "register.parquet"


class EventSettings(ClosureSettings, DaySettings):
    pass


class WordingSettings(EventSettings):
    language: str


@daily_asset(
    "monitoring",
    schemas.SPELLS,
    needs=[same(fix_activity, 1, 1), ZONES, REGISTER, parts(vessel_aliases), parts(vessel_gear, optional=True)],
)
def daily_events(step: Step[EventSettings]) -> Output:
    """The day's fishing in closures and without a licence, its frozen positions, and its boats lying together."""
    from fish_assets.monitoring.closures import fishing_in
    from fish_assets.monitoring.encounters import meetings
    from fish_assets.monitoring.frozen import frozen_spells
    from fish_assets.monitoring.licences import unlicensed_fishing
    from fish_assets.tracks.aliases import also_renamed
    from fish_assets.voyages import hours, runs

    bounds = bounds_of(step)
    fixes = runs.timed(around(step, fix_activity, hours.MARGIN_HOURS, hours.MARGIN_ROWS), bounds)
    fixes = with_guesses(fixes, step.parts(vessel_gear))
    found = [frozen_spells(fixes), meetings(fixes, bounds)]
    found += [fishing_in(closure, fixes) for closure in closed_areas(step) if closure.terms.holds_on(step.key)]
    if (register := listed_in(step, vessel_files)) is not None:
        if (second_ids := step.parts(vessel_aliases)) is not None:
            register = also_renamed(register, dict(second_ids.rows()))
        found.append(unlicensed_fishing(fixes, register, step.key))
    return Output(pl.concat(found))


def register_by_any_id(step: Step) -> pl.DataFrame | None:
    """A boat that is registered under a second id is also under the one that it goes by."""
    from fish_assets.tracks.aliases import also_renamed, names_on

    register = listed_in(step, vessel_files)
    return None if register is None else also_renamed(register, names_on(step.table(vessel_aliases)))


def _all_days(step: Step, name: str) -> pl.DataFrame:
    if not step.picked(vessel_cell_hours):
        raise NotEnoughData("No day of vessel_cell_hours is materialized.")
    return step.table(vessel_cell_hours, name)


@asset(
    "monitoring",
    schemas.EVENTS,
    when=has("tracks"),
    may_be_empty=True,
    needs=[every(daily_events), every(vessel_cell_hours), every(voyages), ZONES],
    rules=[Rule("unknown_gears", "a closure names a gear that no boat has", high=0, blocking=False)],
)
def vessel_events(step: Step[WordingSettings]) -> Output:
    """The days' spells joined into events, and the silences, each with a sentence and the strength of its evidence."""
    from fish_assets.monitoring.events import find_events
    from fish_assets.monitoring.silences import find_silences, without_port_calls

    runs, closures = _all_days(step, RUNS), closed_areas(step)
    silences = without_port_calls(find_silences(runs), step.table(voyages))
    with speaking(step.settings.language):
        events = find_events(step.table(daily_events), silences, closures, step.settings.timezone)
    known = sorted({*CANONICAL.values(), *runs["gear"].unique()})
    unknown = sorted({gear for terms, _ in closures for gear in terms.gears}.difference(known))
    measures = {kind: (events["kind"] == kind).sum() for kind in schemas.KINDS} | {"unknown_gears": len(unknown)}
    notes = [f"A closure names the gear '{gear}'. {suggest(gear, known)}" for gear in unknown]
    return Output(events, measures=measures, notes=notes)


@asset(
    "monitoring",
    schemas.VESSEL_MONTHS,
    when=has("tracks"),
    may_be_empty=True,
    needs=[every(vessel_cell_hours), every(vessel_aliases), REGISTER],
)
def vessel_months(step: Step) -> Output:
    """Each vessel's days at sea, fishing hours and kW-hours by month and gear."""
    from fish_assets.monitoring.licences import boats_in

    boats = boats_in(register_by_any_id(step))
    months = (
        _all_days(step, VESSEL_DAYS)
        .group_by("vessel_id", pl.col("date").str.head(7).alias("month"), "gear")
        .agg(days_at_sea=pl.col("at_sea").sum(), fishing_hours=summed_hours("fishing_hours"))
        .join(boats, "vessel_id", "left")
        .with_columns(kw_fishing_hours=(pl.col("kw") * pl.col("fishing_hours")).round(1))
    )
    return Output(months.sort(schemas.VESSEL_MONTHS.key), {REGISTERED: boats})
