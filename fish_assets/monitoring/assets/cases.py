"""The case list, with the pages of its first boats."""

from typing import Any

import polars as pl

from fish_assets.engine.asset import Output, asset, every
from fish_assets.engine.settings import has
from fish_assets.engine.step import Step
from fish_assets.gear.assets.models import PROBABILITIES, TYPICAL, gear_mismatches
from fish_assets.monitoring import schemas
from fish_assets.monitoring.assets.closures import ZONES, closed_areas
from fish_assets.monitoring.assets.events import (
    REGISTERED,
    EventSettings,
    register_by_any_id,
    vessel_events,
    vessel_months,
)
from fish_assets.report.exports import PageSettings
from fish_assets.tracks.assets import REGISTER, vessel_aliases
from fish_assets.voyages.assets.activity import RUNS, fix_activity, vessel_cell_hours
from fish_assets.voyages.assets.trips import voyages
from fish_assets.words import speaking

PAGES = 25
_IDS: dict[Any, Any] = {"vessel_id": pl.String}


class CaseSettings(EventSettings, PageSettings):
    pass


def _gear_tables(step: Step, runs: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The mismatches as leads, and their habits with those of the typical boats."""
    from fish_assets.monitoring.cases import gear_leads

    if not step.picked(gear_mismatches):
        return schemas.EVENTS.dtypes.to_frame(), pl.DataFrame(schema=_IDS)
    judged, typical = (step.table(gear_mismatches, name) for name in (PROBABILITIES, TYPICAL))
    listed = judged.drop_nulls("reasons").cast(_IDS).select("vessel_id", *typical.columns)
    return gear_leads(judged, typical, runs), pl.concat([listed, typical], how="diagonal_relaxed")


@asset(
    "monitoring",
    schemas.CASES,
    exports="voyages",
    when=has("tracks"),
    may_be_empty=True,
    needs=[
        *map(every, (vessel_events, vessel_months, vessel_cell_hours, fix_activity, voyages, vessel_aliases)),
        every(gear_mismatches, optional=True),
        ZONES,
        REGISTER,
    ],
)
def vessel_cases(step: Step[CaseSettings]) -> Output:
    """Every boat with an event or a gear mismatch, strongest first, and all that any boat's page needs."""
    with speaking(step.settings.language):
        return _cases(step)


def _cases(step: Step[CaseSettings]) -> Output:
    from fish_assets.monitoring.cases import case_list, page_name, rank_cases
    from fish_assets.monitoring.sheet import Dossier, fixes_of
    from fish_assets.report.page import render_page
    from fish_assets.voyages.runs import with_fishing_hours

    settings, runs, register = step.settings, step.table(vessel_cell_hours, RUNS), register_by_any_id(step)
    mismatches, habits = _gear_tables(step, runs)
    areas = [(terms.model_dump_json(), area and area.wkb_hex) for terms, area in closed_areas(step)]
    dossier = Dossier(
        runs.group_by("vessel_id", "gear")
        .agg(first=pl.col("date").min(), last=pl.col("date").max())
        .sort("first", "gear"),
        pl.concat([step.table(vessel_events), mismatches]),
        with_fishing_hours(step.table(voyages).drop("path"), runs).cast(_IDS),
        step.table(vessel_months, REGISTERED),
        pl.DataFrame(schema=_IDS)
        if register is None
        else register.cast(_IDS).select("vessel_id", "gear", "^valid_.*$"),
        step.table(vessel_aliases),
        pl.DataFrame(areas, {"terms": pl.String, "area": pl.String}, orient="row"),
        habits,
    )
    cases = schemas.CASES.conform(rank_cases(dossier.leads, dossier.boats))
    pages = {"cases.html": {"cases": case_list(cases, dossier.leads, PAGES, settings.timezone)}}
    periods = {boat: dossier.period(boat, settings.timezone) for boat in cases["vessel_id"].head(PAGES)}
    fixes = fixes_of(periods, step.files(fix_activity))
    for boat, days in periods.items():
        pages[page_name(boat)] = {"vessel": dossier.sheet(boat, days, fixes.filter(vessel_id=boat), settings.timezone)}
    files = {name: render_page(settings.name, settings.simulated, page) for name, page in pages.items()}
    return Output(cases, {**files, **dossier.files(), **settings.csv_files(cases=cases)})
