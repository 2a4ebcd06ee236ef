"""What each vessel was doing at each fix, and the hours that this makes in each cell."""

import numpy as np
import polars as pl

from fish_assets.effort.settings import Effort
from fish_assets.engine.asset import Output, asset, every, parts, same
from fish_assets.engine.scope import Scope, Step
from fish_assets.errors import NotEnoughData
from fish_assets.frames import read_table
from fish_assets.gear.assets.models import guessed_gears, vessel_gear
from fish_assets.learning.cards import CARD, card_settings, model_card, read_card
from fish_assets.periods import day_bounds, shift, span
from fish_assets.quality.schema import Rule
from fish_assets.store.hashing import fingerprint
from fish_assets.store.records import WHOLE
from fish_assets.store.store import TABLE
from fish_assets.tracks.assets import (
    PORT_LIST,
    around,
    bounds_of,
    clean_tracks,
    daily_asset,
    has_tracks,
    track_settings,
    tracks_and,
)
from fish_assets.tracks.gears import with_guesses
from fish_assets.voyages import schemas
from fish_assets.voyages.assets.harbours import with_port_state
from fish_assets.voyages.coverage import with_fleet_losses

TREES, COVERAGE = "fishing.xgboost.json", "coverage.parquet"


@daily_asset("activity", schemas.PROFILE, needs=[same(clean_tracks), PORT_LIST], settings=tracks_and(ports=True))
def speed_profiles(step: Step) -> Output:
    """The day's hours at sea, by gear, speed and turning."""
    from fish_assets.voyages.bands import speed_profile

    return Output(speed_profile(with_port_state(step)).with_columns(date=pl.lit(step.key)))


@asset("activity", schemas.BANDS, needs=[every(speed_profiles)], when=has_tracks, may_be_empty=True)
def speed_bands(step: Step) -> Output:
    """How each gear moves when it fishes, learnt without labels. A day's bands never depend on a later day."""
    from fish_assets.voyages.bands import bands_on, fit_bands

    settled, last = None, step.scope.records(speed_bands).get(WHOLE)
    if last and last.recipe.code_version == speed_bands.code_version:
        before, now = (set(recipe.inputs[speed_profiles.name].items()) for recipe in (last.recipe, step.recipe))
        changed = min((day for day, _ in before ^ now), default="")
        settled = read_table(step.scope.folder(speed_bands) / TABLE).filter(pl.col("date") < changed)
    bands = schemas.BANDS.conform(fit_bands(step.polars(speed_profiles), settled))
    return Output(bands, parts={day: fingerprint(bands_on(bands, day)) for day in step.picked(speed_profiles)})


def _by_rule(step: Step, fixes: pl.DataFrame, day: str) -> np.ndarray:
    from fish_assets.voyages.bands import bands_on, fishing_probability

    bands = step.scope.once("bands", lambda: read_table(step.scope.folder(speed_bands) / TABLE))
    return fishing_probability(fixes, bands_on(bands, day))


def _labelled_days(scope: Scope, _: str) -> list[str]:
    return [day for day, record in scope.records(clean_tracks).items() if record.measures["labelled"]]


def _around_labelled_days(scope: Scope, key: str) -> list[str]:
    return sorted({shift(day, offset) for day in _labelled_days(scope, key) for offset in (-1, 0, 1)})


@asset(
    "activity",
    schemas.FISHING_TESTS,
    when=has_tracks,
    may_be_empty=True,
    trains=True,
    needs=[every(clean_tracks, _around_labelled_days), parts(speed_bands, _labelled_days), PORT_LIST],
    settings=lambda scope: tracks_and(ports=True)(scope) | card_settings(scope),
)
def fishing_model(step: Step) -> Output:
    """A classifier of fishing, if fixes are labelled, and its test. It serves the gears for which it wins."""
    from fish_assets.tracks.fixes import during
    from fish_assets.voyages import classifier

    examples, labelled_days = [], step.picked(speed_bands)
    for day in labelled_days:
        fixes = with_port_state(step, classifier.MARGIN_HOURS, day)
        fixes = fixes.with_columns(features=classifier.features(fixes, _by_rule(step, fixes, day)).to_struct())
        labelled = fixes.filter(during(day_bounds(day, step.project.timezone)), pl.col("label").is_not_null())
        share = classifier.MAX_TRAINING_FIXES // len(labelled_days)
        examples.append(labelled.gather_every(-(-labelled.height // share) or 1))
    if not examples:
        return Output(schemas.FISHING_TESTS.dtypes.to_frame())
    tested, trees, served = classifier.learn(pl.concat(examples), step.project.seed)
    card = model_card(
        step, "fishing", "cpu", classifier.score_table(tested).filter(group="all").to_dicts(), served=served
    )
    return Output(tested, {CARD: card, **({TREES: trees} if trees else {})})


@daily_asset(
    "activity",
    schemas.ACTIVITY,
    settings=tracks_and(ports=True),
    needs=[
        same(clean_tracks, 1, 1),
        parts(speed_bands),
        every(fishing_model),
        PORT_LIST,
        parts(vessel_gear, optional=True),
    ],
)
def fix_activity(step: Step) -> Output:
    """Each fix as in port or at sea, and as fishing or not."""
    from fish_assets.tracks.fixes import during
    from fish_assets.voyages import classifier

    fixes, model = with_port_state(step, classifier.MARGIN_HOURS), step.folder(fishing_model)
    # A vessel that declared no gear fishes as its predicted gear does.
    as_worked = with_guesses(fixes, guessed_gears(step))
    probability = _by_rule(step, as_worked, step.key)
    if (model / CARD).exists():
        served = read_card(model)["served"]
        trees = (model / TREES).read_text() if (model / TREES).exists() else ""
        probability = classifier.apply_served(as_worked, probability, served, trees)
    fixes = fixes.with_columns(fishing=pl.Series(probability > 0.5) & ~pl.col("in_port")).filter(
        during(bounds_of(step))
    )
    return Output(fixes, measures={"fishing_fixes": int(fixes["fishing"].sum())})


def cells_per_degree(scope: Scope) -> dict[str, int]:
    return (scope.project.effort or Effort()).pick("cells_per_degree")


@daily_asset(
    "activity",
    schemas.CELL_HOURS,
    needs=[same(fix_activity, 1, 1)],
    settings=lambda scope: tracks_and("max_gap_hours", "max_speed_kn")(scope) | cells_per_degree(scope),
    rules=[
        Rule("most_hours_of_a_vessel", "a vessel has more hours than a day", high=25.001),
        Rule("coverage", "the feed was missing or partial", low=schemas.WHOLE_DAY, blocking=False),
    ],
    code_version=2,
)
def vessel_cell_hours(step: Step) -> Output:
    """Each vessel's hours present and fishing in each cell, and how complete the day's feed was."""
    from fish_assets.tracks.fixes import during
    from fish_assets.voyages import hours

    tracks, bounds = track_settings(step.project), bounds_of(step)
    fixes = around(step, fix_activity, hours.MARGIN_HOURS, hours.MARGIN_ROWS)
    per_degree = cells_per_degree(step.scope)["cells_per_degree"]
    table = hours.cell_hours(fixes, bounds, per_degree, tracks.max_gap_hours, tracks.max_speed_kn)
    coverage = hours.feed_coverage(fixes, bounds, tracks.max_gap_hours)
    vessels = fixes.filter(during(bounds))["vessel_id"].n_unique()
    most = table.group_by("vessel_id").agg(pl.col("presence_hours").sum())["presence_hours"].to_numpy().max(initial=0)
    return Output(
        table.with_columns(date=pl.lit(step.key)),
        {COVERAGE: pl.DataFrame({"date": step.key, "coverage": coverage, "vessels": vessels})},
        measures={
            "coverage": coverage,
            "most_hours_of_a_vessel": most,
            "fishing_hours": float(table["fishing_hours"].sum()),
        },
    )


@asset(
    "activity",
    schemas.FLEET_DAYS,
    when=has_tracks,
    needs=[every(vessel_cell_hours)],
    settings=lambda scope: (scope.project.effort or Effort()).pick("closed", "holidays"),
    rules=[Rule("days_without_the_fleet", "the feed lost most of its vessels", high=0, blocking=False)],
)
def feed_days(step: Step) -> Output:
    """How complete each day's feed was: the hours in which it ran, and whether it still had its vessels."""
    if not step.picked(vessel_cell_hours):
        raise NotEnoughData("No day of vessel_cell_hours is materialized.")
    settings, ran = step.project.effort or Effort(), step.polars(vessel_cell_hours, COVERAGE)
    resting = {*settings.holidays, *(day for period in settings.closed for day in span(period.start, period.end))}
    days = with_fleet_losses(ran, resting)
    lost = days.filter(pl.col("coverage") < ran["coverage"])
    notes = [
        f"{day['date']} had {day['vessels']:,} of the usual {day['usual_vessels']:,.0f} vessels. Such days "
        f"({lost.height:,}) count as partial. If the fleet was resting, list them in effort.closed or effort.holidays."
        for day in lost.tail(1).to_dicts()
    ]
    parts = {day: str(coverage) for day, coverage in days.select("date", "coverage").iter_rows()}
    return Output(days, measures={"days_without_the_fleet": lost.height}, notes=notes, parts=parts)


def coverage_of(step: Step) -> float:
    """A day's part of `feed_days` is its coverage."""
    if not step.picked(feed_days):
        raise NotEnoughData(f"feed_days does not hold {step.key}. Materialize it first.")
    return float(step.recipe.inputs[feed_days.name][step.key])
