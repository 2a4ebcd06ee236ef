"""What each vessel was doing at each fix, and the hours that this makes in each cell."""

from typing import Annotated

import numpy as np
import polars as pl

from fish_assets.effort.calendar import Calendar
from fish_assets.effort.settings import Period
from fish_assets.engine.asset import TREE_KINDS, Output, asset, every, parts, same
from fish_assets.engine.scope import Scope
from fish_assets.engine.settings import AssetSettings, In, has
from fish_assets.engine.step import Step
from fish_assets.errors import NotEnoughData, UserError
from fish_assets.frames import read_table
from fish_assets.gear.assets.models import vessel_gear
from fish_assets.geo.csquares import SQUARES_PER_DEGREE
from fish_assets.learning.cards import CARD, ModelSettings, model_card
from fish_assets.monitoring.assets.closures import closed_seasons
from fish_assets.periods import in_season, shift, span
from fish_assets.quality.schema import Rule
from fish_assets.store.store import TABLE
from fish_assets.tracks.assets import (
    PORT_LIST,
    CleaningSettings,
    DaySettings,
    around,
    bounds_of,
    clean_tracks,
    daily_asset,
)
from fish_assets.tracks.gears import with_guesses
from fish_assets.voyages import schemas
from fish_assets.voyages.assets.harbours import PortSettings, with_port_state
from fish_assets.voyages.assets.trips import port_events
from fish_assets.voyages.coverage import with_fleet_losses

COVERAGE, RUNS, VESSEL_DAYS, CSQUARES = (f"{name}.parquet" for name in ("coverage", "runs", "vessels", "csquares"))
CellsPerDegree = Annotated[int, In("daily_effort")]


class ActivitySettings(DaySettings):
    max_gap_hours: Annotated[float | None, In("tracks")]


class FishingSettings(ActivitySettings, ModelSettings):
    pass


class HourSettings(CleaningSettings):
    cells_per_degree: CellsPerDegree


class CalendarSettings(AssetSettings):
    closed: Annotated[tuple[Period, ...], In("daily_effort")]
    holidays: Annotated[tuple[str, ...], In("daily_effort")]


@daily_asset("activity", schemas.PROFILE, needs=[same(clean_tracks), PORT_LIST])
def speed_profiles(step: Step[PortSettings]) -> Output:
    """The day's hours at sea, by gear, speed and turning."""
    from fish_assets.voyages.bands import speed_profile

    return Output(speed_profile(with_port_state(step)).with_columns(date=pl.lit(step.key)))


@asset("activity", schemas.BANDS, needs=[every(speed_profiles)], when=has("tracks"), may_be_empty=True)
def speed_bands(step: Step) -> Output:
    """How each gear moves when it fishes, learnt without labels. A day's bands never depend on a later day."""
    from fish_assets.voyages.bands import bands_by_day, fit_bands

    settled = None
    if previous := step.previous():
        record, folder = previous
        changed = record.recipe.inputs[speed_profiles.name].items() ^ step.recipe.inputs[speed_profiles.name].items()
        settled = read_table(folder / TABLE).filter(pl.col("date") < min((day for day, _ in changed), default=""))
    bands = schemas.BANDS.conform(fit_bands(step.table(speed_profiles), settled))
    return Output(
        bands, parts=bands_by_day(bands, step.picked(speed_profiles)).select(pl.col("date").alias("part"), pl.all())
    )


def _by_rule(step: Step, fixes: pl.DataFrame, day: str) -> np.ndarray:
    from fish_assets.voyages.bands import fishing_probability

    bands = step.parts(speed_bands, day)
    return fishing_probability(fixes, {} if bands is None else dict(bands["gear", "table"].rows()))


def _with_margins(step: Step, day: str) -> pl.DataFrame:
    """A day's clean fixes with those around it. Only the day's own are marked `in_port`."""
    from fish_assets.tracks.fixes import during
    from fish_assets.voyages.reporting import REACH_HOURS, with_longest_legs

    fixes, stretches = around(step, clean_tracks, REACH_HOURS, day=day), step.partition(port_events, day)
    is_of_day = fixes.select(during(bounds_of(step, day))).to_series().to_numpy()
    if is_of_day.sum() != stretches["fixes"].sum():
        raise UserError("port_events is older than clean_tracks. Materialize it first.")
    in_port = np.zeros(fixes.height, bool)
    in_port[is_of_day] = stretches["in_port"].to_numpy().repeat(stretches["fixes"])
    return with_longest_legs(fixes.with_columns(in_port=in_port), step.settings.max_gap_hours)


def _labelled_days(scope: Scope, _: str) -> list[str]:
    return [day for day, labelled in scope.measures(clean_tracks, "labelled").items() if labelled]


def _around_labelled_days(scope: Scope, key: str) -> list[str]:
    return sorted({shift(day, offset) for day in _labelled_days(scope, key) for offset in (-1, 0, 1)})


@asset(
    "activity",
    schemas.FISHING_TESTS,
    when=has("tracks"),
    may_be_empty=True,
    trains=True,
    kinds=TREE_KINDS,
    needs=[
        every(clean_tracks, _around_labelled_days),
        every(port_events, _labelled_days),
        parts(speed_bands, _labelled_days),
    ],
)
def fishing_model(step: Step[FishingSettings]) -> Output:
    """A classifier of fishing, if fixes are labelled, and its test. It serves the gears for which it wins."""
    from fish_assets.voyages import classifier

    labelled_days = [day for day, labelled in step.measures(clean_tracks, "labelled").items() if labelled]
    if not labelled_days:
        return Output(schemas.FISHING_TESTS.dtypes.to_frame())
    examples = []
    for day in labelled_days:
        fixes = _with_margins(step, day)
        examples.append(
            classifier.examples_of(fixes, _by_rule(step, fixes, day), bounds_of(step, day), len(labelled_days))
        )
    tested, served = classifier.learn(pl.concat(examples), step.settings.seed)
    card = model_card(
        step, "fishing", classifier.score_table(tested).filter(group="all").to_dicts(), served=served.by_gear
    )
    return Output(tested, {CARD: card, **served.files()})


@daily_asset(
    "activity",
    schemas.ACTIVITY,
    needs=[
        same(clean_tracks, 1, 1),
        same(port_events),
        parts(speed_bands),
        every(fishing_model),
        parts(vessel_gear, optional=True),
    ],
)
def fix_activity(step: Step[ActivitySettings]) -> Output:
    """Each fix as in port or at sea, and as fishing or not."""
    from fish_assets.tracks.fixes import during
    from fish_assets.voyages.classifier import ServedFishing

    def load() -> ServedFishing:
        is_trained = any(step.measures(fishing_model, "rows").values())
        return ServedFishing.load(step.folder(fishing_model)) if is_trained else ServedFishing({})

    fixes = _with_margins(step, step.key)
    # A vessel that declared no gear fishes as its predicted gear does.
    as_worked = with_guesses(fixes, step.parts(vessel_gear))
    fishing = step.once("model", load).is_fishing(as_worked, _by_rule(step, as_worked, step.key))
    fixes = fixes.with_columns(fishing=fishing).filter(during(bounds_of(step)))
    return Output(fixes, measures={"fishing_fixes": fixes["fishing"].sum()})


@daily_asset(
    "activity",
    schemas.CELL_HOURS,
    needs=[same(fix_activity, 1, 1)],
    rules=[
        Rule("most_hours_of_a_vessel", "a vessel has more hours than a day", high=25.001),
        Rule("coverage", "the feed was missing or partial", low=schemas.MIN_COVERAGE, blocking=False),
    ],
)
def vessel_cell_hours(step: Step[HourSettings]) -> Output:
    """Each vessel's hours present and fishing in each cell, and how complete the day's feed was."""
    from fish_assets.tracks.fixes import during
    from fish_assets.voyages import hours, runs

    settings, bounds = step.settings, bounds_of(step)
    fixes = around(step, fix_activity, hours.MARGIN_HOURS, hours.MARGIN_ROWS)
    table = hours.cell_hours(fixes, bounds, settings.cells_per_degree, settings.max_speed_kn)
    coverage = hours.feed_coverage(fixes, bounds)
    vessels = fixes.filter(during(bounds))["vessel_id"].n_unique()
    most = table.group_by("vessel_id").agg(pl.col("presence_hours").sum())["presence_hours"].to_numpy().max(initial=0)
    reported = runs.reporting_runs(fixes, bounds)
    squares = hours.cell_hours(fixes, bounds, SQUARES_PER_DEGREE, settings.max_speed_kn)
    files = {
        COVERAGE: pl.DataFrame({"date": step.key, "coverage": coverage, "vessels": vessels}),
        RUNS: reported,
        VESSEL_DAYS: runs.vessel_days(table, reported),
        CSQUARES: squares.filter(pl.col("fishing_hours") > 0).drop("presence_hours"),
    }
    return Output(
        table.with_columns(date=pl.lit(step.key)),
        {name: rows.with_columns(date=pl.lit(step.key)) for name, rows in files.items()},
        {"coverage": coverage, "most_hours_of_a_vessel": most, "fishing_hours": table["fishing_hours"].sum()},
    )


@asset(
    "activity",
    schemas.FLEET_DAYS,
    when=has("tracks"),
    needs=[every(vessel_cell_hours), every(closed_seasons)],
    rules=[Rule("days_without_the_fleet", "the feed lost most of its vessels", high=0, blocking=False)],
)
def feed_days(step: Step[CalendarSettings]) -> Output:
    """How complete each day's feed was: the hours in which it ran, and whether it still had its vessels."""
    if not step.picked(vessel_cell_hours):
        raise NotEnoughData("No day of vessel_cell_hours is materialized.")
    ran = step.table(vessel_cell_hours, COVERAGE)
    closed = (day for period in step.settings.closed for day in span(period.start, period.end))
    seasons = step.table(closed_seasons)["start", "end"].rows()
    banned = (day for day in ran["date"] if any(in_season(day, *season) for season in seasons))
    days = with_fleet_losses(ran, {*Calendar(holidays=step.settings.holidays).days_off, *closed, *banned})
    lost, notes = days.filter(pl.col("coverage") < ran["coverage"]), []
    if lost.height:
        date, vessels, usual = lost["date", "vessels", "usual_vessels"].row(-1)
        notes.append(
            f"{date} had {vessels:,} of the usual {usual:,.0f} vessels. Such days ({lost.height:,}) count as partial. "
            "If the fleet was resting, list them in effort.closed or effort.holidays."
        )
    return Output(days, {}, {"days_without_the_fleet": lost.height}, notes, days.select("coverage", part="date"))
