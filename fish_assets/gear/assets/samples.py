"""What the gear models learn from: each day's habits, and the images of the voyages that end on it."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import polars as pl
import xarray as xr

from fish_assets.engine.asset import Output, every, parts, same
from fish_assets.engine.scope import Scope, Step
from fish_assets.errors import NotEnoughData
from fish_assets.gear import schemas
from fish_assets.gear.settings import Gear
from fish_assets.periods import day_bounds, shift, span
from fish_assets.project import Project
from fish_assets.store.store import TABLE
from fish_assets.tracks.assets import PORT_LIST, bounds_of, clean_tracks, daily_asset, tracks_and
from fish_assets.voyages.assets.harbours import with_port_state
from fish_assets.voyages.assets.trips import voyages, with_days

if TYPE_CHECKING:
    from fish_assets.gear.samples import Samples

HOURS, PLACES, INDEX = "hours.parquet", "places.parquet", "voyages.parquet"
MAX_VOYAGE_DAYS = 30
"""A longer voyage is drawn and judged by its last this many days."""


def has_gear(project: Project) -> bool:
    return project.gear is not None


def gear_settings(project: Project) -> Gear:
    assert project.gear
    return project.gear


def all_voyages(scope: Scope) -> pl.DataFrame:
    """With their first and last days. A step must keep to the days whose parts it picked."""

    def read() -> pl.DataFrame:
        table = pl.scan_parquet(scope.folder(voyages) / TABLE, glob=False).drop("path").collect()
        return with_days(table, scope.project.timezone)

    return scope.once("voyages", read)


def voyages_ending(step: Step) -> pl.DataFrame:
    return all_voyages(step.scope).filter(pl.col("last_day").is_in(step.picked(voyages)))


def days_sailed(scope: Scope, day: str) -> list[str]:
    """The days of the voyages that end on a day."""
    if day not in scope.parts(voyages):
        return []
    firsts = scope.once(
        "first days", lambda: dict(all_voyages(scope).group_by("last_day").agg(pl.col("first_day").min()).rows())
    )
    return span(max(firsts[day], shift(day, 1 - MAX_VOYAGE_DAYS)), day)


@daily_asset(
    "gear", schemas.HABITS, when=has_gear, needs=[same(clean_tracks, 1, 1), PORT_LIST], settings=tracks_and(ports=True)
)
def track_habits(step: Step) -> Output:
    """How and where each stretch of the day was spent, as hours that add up to voyages and vessels."""
    from fish_assets.gear import habits
    from fish_assets.tracks.fixes import during

    fixes = with_port_state(step, habits.MARGIN_HOURS)
    hours, places = habits.describe_stretches(fixes, fixes.select(during(bounds_of(step))).to_series().to_numpy())
    return Output(hours, {HOURS: hours, PLACES: places})


@daily_asset(
    "gear",
    schemas.IMAGES,
    when=has_gear,
    needs=[parts(voyages), every(clean_tracks, days_sailed)],
    settings=lambda scope: gear_settings(scope.project).pick("image_size"),
    threaded=False,
)
def track_images(step: Step) -> Output:
    """The paper's picture of each voyage that ends on this day, unless it is sparse, broken or featureless."""
    from fish_assets.gear import images

    size = gear_settings(step.project).image_size
    pictures, index = images.draw_voyages(step.polars(clean_tracks), voyages_ending(step), size)
    variable = xr.Variable(("voyage", "y", "x"), pictures, encoding={"chunks": (16, size, size)})
    counts = {rule: int((index["weeded_out"] == rule).sum()) for rule in images.RULES}
    return Output(xr.Dataset({"image": variable}), {INDEX: index}, dict(counts))


def _published_days(scope: Scope) -> list[str]:
    if days := [day for day, record in scope.records(track_habits).items() if record.measures["rows"]]:
        return days
    raise NotEnoughData("No day of track_habits with any fixes is materialized.")


def first_test_day(scope: Scope) -> str:
    days = _published_days(scope)
    first = gear_settings(scope.project).test_from or days[len(days) * 7 // 10]
    if not days[0] < first <= days[-1]:
        raise NotEnoughData(f"gear.test_from is {first}, but the tracks run from {days[0]} to {days[-1]}.")
    return first


def holdout_settings(scope: Scope) -> dict[str, Any]:
    return {"test_from": first_test_day(scope)} | scope.project.pick("seed", "simulated", "timezone")


def days_to_refit(scope: Scope, _: str) -> list[str]:
    """The days up to the newest on which the served model is refitted. A short history is used whole."""
    days, every_days = _published_days(scope), gear_settings(scope.project).retrain_every
    last = shift(days[-1], -(datetime.fromisoformat(days[-1]).toordinal() % every_days))
    return span(days[0], last if last >= shift(days[0], every_days) else days[-1])


def samples_of(step: Step, vessels: bool = True) -> "Samples":
    from fish_assets.gear.samples import make_samples

    return make_samples(
        step.polars(track_habits, HOURS), step.polars(track_habits, PLACES), voyages_ending(step), vessels
    )


def samples_around(step: Step, day: str) -> list["Samples"]:
    """Those before a day and those from it on, without a vessel on both sides."""
    from fish_assets.gear.samples import make_samples
    from fish_assets.gear.scoring import split

    stretches, places = step.polars(track_habits, HOURS), step.polars(track_habits, PLACES)
    start = datetime.fromtimestamp(day_bounds(day, step.project.timezone)[0] / 1000, UTC)
    return [make_samples(stretches.filter(side), places, voyages_ending(step)) for side in split(stretches, start)]


def training_and_test(step: Step) -> tuple["Samples", "Samples", list[str]]:
    """The two sides of the holdout, and the gears that the first can teach."""
    from fish_assets.gear.classifier import labels_of, learnable_gears

    training, test = samples_around(step, first_test_day(step.scope))
    gears = learnable_gears(training.heads)
    test = test[labels_of(test.heads, gears) >= 0]
    if test.heads.is_empty():
        raise NotEnoughData("No vessel with a learnable gear is left to test on. Set an earlier gear.test_from.")
    return training, test, gears


ALL_HABITS = [every(track_habits), parts(voyages, lambda scope, _: scope.parts(voyages))]
