"""What the gear models learn from: each day's habits, and the images of the voyages that end on it."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

import polars as pl
import xarray as xr

from fish_assets.engine.asset import CUBE_KINDS, Output, all_parts, every, parts, same
from fish_assets.engine.scope import Scope
from fish_assets.engine.settings import AssetSettings, In, has
from fish_assets.engine.step import Step
from fish_assets.errors import NotEnoughData
from fish_assets.frames import read_table
from fish_assets.gear import schemas
from fish_assets.learning.cards import ModelSettings
from fish_assets.learning.splits import last_refit
from fish_assets.periods import shift, span
from fish_assets.store.records import UNPARTITIONED
from fish_assets.store.store import PARTS
from fish_assets.tracks.assets import PORT_LIST, DaySettings, bounds_of, clean_tracks, daily_asset
from fish_assets.voyages.assets.harbours import PortSettings, with_port_state
from fish_assets.voyages.assets.trips import voyages, voyages_ending

if TYPE_CHECKING:
    from fish_assets.gear.samples import Samples

HOURS, PLACES, INDEX = "hours.parquet", "places.parquet", "voyages.parquet"
THINNED, THINNED_HOURS = "thinned_", 1
MAX_VOYAGE_DAYS = 30
"""A longer voyage is drawn and judged by its last this many days."""


class DrawingSettings(AssetSettings):
    image_size: Annotated[int, In("gear")]


class HoldoutSettings(DaySettings, ModelSettings):
    test_from: Annotated[str | None, In("gear")]


class _Refits(AssetSettings):
    retrain_every: Annotated[int, In("gear")]


def days_sailed(scope: Scope, day: str) -> list[str]:
    """The days of the voyages that end on a day."""

    def first_days() -> dict[str, str]:
        table = read_table(scope.store.file(scope.records(voyages)[UNPARTITIONED], PARTS))
        return dict(table.group_by("part").agg(pl.col("first_day").min()).rows())

    if day not in scope.parts(voyages):
        return []
    return span(max(scope.once("first days", first_days)[day], shift(day, 1 - MAX_VOYAGE_DAYS)), day)


@daily_asset("gear", schemas.HABITS, when=has("gear"), needs=[same(clean_tracks, 1, 1), PORT_LIST], code_version=2)
def track_habits(step: Step[PortSettings]) -> Output:
    """How and where each stretch of the day was spent, as hours that add up to voyages and vessels."""
    from fish_assets.gear import habits
    from fish_assets.tracks.fixes import during, thinned

    fixes = with_port_state(step, habits.MARGIN_HOURS, by_gear=False)
    files = {}
    for prefix, rows in (("", fixes), (THINNED, thinned(fixes, THINNED_HOURS))):
        that_day = rows.select(during(bounds_of(step))).to_series().to_numpy()
        files[prefix + HOURS], files[prefix + PLACES] = habits.describe_stretches(rows, that_day)
    return Output(files[HOURS], files)


@daily_asset(
    "gear",
    schemas.IMAGES,
    kinds=CUBE_KINDS,
    when=has("gear"),
    needs=[parts(voyages), every(clean_tracks, days_sailed)],
)
def track_images(step: Step[DrawingSettings]) -> Output:
    """The paper's picture of each voyage that ends on this day, unless it is sparse, broken or featureless."""
    from fish_assets.gear import images

    size = step.settings.image_size
    pictures, index = images.draw_voyages(step.table(clean_tracks), voyages_ending(step), size)
    variable = xr.Variable(("voyage", "y", "x"), pictures, encoding={"chunks": (16, size, size)})
    counts = {rule: (index["weeded_out"] == rule).sum() for rule in images.RULES}
    return Output(xr.Dataset({"image": variable}), {INDEX: index}, counts)


def _days_with_fixes(rows: dict[str, float]) -> list[str]:
    if days := [day for day, count in rows.items() if count]:
        return days
    raise NotEnoughData("No day of track_habits with any fixes is materialized.")


def days_to_refit(scope: Scope, _: str) -> list[str]:
    """The days up to the newest on which the served model is refitted, or all of a short history."""
    days, every_days = _days_with_fixes(scope.measures(track_habits, "rows")), scope.settings(_Refits).retrain_every
    last = last_refit(days[-1], every_days)
    return span(days[0], last if last >= shift(days[0], every_days) else days[-1])


def samples_of(step: Step, vessels: bool = True, trips: bool = True) -> "Samples":
    from fish_assets.gear.samples import make_samples

    ended = voyages_ending(step) if trips else voyages.schema.dtypes.to_frame()
    stretches = step.table(track_habits, HOURS).rechunk()
    return make_samples(stretches, step.table(track_habits, PLACES), ended, vessels)


def with_thinned_copies(step: Step, samples: "Samples", before: datetime | None = None) -> "Samples":
    """So that a model also knows how these vessels look on an hourly feed."""
    from fish_assets.gear.samples import make_samples

    stretches = step.table(track_habits, THINNED + HOURS).join(
        samples.heads, "vessel_id", "semi", maintain_order="left"
    )
    places = step.table(track_habits, THINNED + PLACES)
    if before:
        stretches = stretches.filter(pl.col("start") < before)
    return samples.with_copies(make_samples(stretches, places, voyages_ending(step).clear()))


def samples_around(step: Step, day: str) -> list["Samples"]:
    """Those before a day and those from it on, without a vessel on both sides."""
    from fish_assets.gear.samples import make_samples
    from fish_assets.gear.scoring import split

    stretches, places = step.table(track_habits, HOURS), step.table(track_habits, PLACES)
    start = datetime.fromisoformat(day).replace(tzinfo=ZoneInfo(step.settings.timezone)).astimezone(UTC)
    earlier, later = (
        make_samples(stretches.filter(side), places, voyages_ending(step)) for side in split(stretches, start)
    )
    return [with_thinned_copies(step, earlier, start), later]


def training_and_test(step: Step) -> tuple["Samples", "Samples", list[str]]:
    """The two sides of the holdout, and the gears that the first can teach."""
    from fish_assets.gear.scoring import first_test_day, learnable_test

    days = _days_with_fixes(step.measures(track_habits, "rows"))
    training, test = samples_around(step, first_test_day(days, step.settings.test_from))
    return training, *learnable_test(training, test)


ALL_HABITS = [every(track_habits), all_parts(voyages)]
