"""From the ocean files to each field's monthly means."""

from functools import reduce
from typing import Annotated

import polars as pl

from fish_assets.catch.assets import CellDegrees, catch_months, catch_sets
from fish_assets.engine.asset import Output, asset, parts
from fish_assets.engine.ingest import ingest_asset
from fish_assets.engine.manifest import Feed
from fish_assets.engine.scope import Scope
from fish_assets.engine.settings import AssetSettings, In, has
from fish_assets.engine.step import Step
from fish_assets.errors import UserError
from fish_assets.geo.box import Box
from fish_assets.ocean import reader
from fish_assets.ocean.cells import choose_parts, monthly_mean, part_of, point_means
from fish_assets.ocean.climate import read_climate
from fish_assets.ocean.schemas import OCEAN_POINTS
from fish_assets.ocean.settings import ClimateSource, OceanSources
from fish_assets.periods import span
from fish_assets.tables.formats.opening import TABLE_SUFFIXES

_MOST_POINTS_KEPT = 10_000_000


class _Sources(AssetSettings):
    ocean: OceanSources
    grounds: Annotated[Box | None, In("grounds", "box")]
    habitat: Annotated[Box | None, In("habitat", "box")]
    cell_degrees: CellDegrees
    this_month: str


def _feeds(scope: Scope) -> list[Feed]:
    settings = scope.settings(_Sources)
    area = reduce(Box.joined, filter(None, (settings.grounds, settings.habitat))).padded(settings.cell_degrees / 2)
    feeds = []
    for kind, source in settings.ocean.given().items():
        part, options = part_of(kind, reader.is_typical(source)), {"kind": kind, "area": area}
        feeds.append(Feed(f"ocean.{kind}", source, reader.SUFFIXES, reader.read_ocean, part, options, ["delay_months"]))
    return feeds


ocean_files = ingest_asset(
    "ocean_files",
    "The ocean files, each cut to the area and split by month once.",
    _feeds,
    has("has_monthly_ocean"),
    after=[catch_sets],
)


class _Climate(AssetSettings):
    climate: ClimateSource


def _climate_feeds(scope: Scope) -> list[Feed]:
    source = scope.settings(_Climate).climate
    return [Feed("climate", source, TABLE_SUFFIXES, read_climate, pl.col("month"), unread=["delay_months"])]


climate_files = ingest_asset(
    "climate_files", "A climate index, split by month once.", _climate_feeds, has("climate.files", "grounds")
)


def ocean_months(scope: Scope) -> list[str]:
    """From the first month to the newest of any source. Refuses a field that misses the catch's period."""
    settings, months = scope.settings(_Sources), catch_months(scope)
    newest = months[-1]
    for kind in settings.ocean.given():
        held = [part.split("/")[1] for part in scope.parts(ocean_files) if part.startswith(f"{kind}/")]
        dated = [month for month in held if not month.startswith("typical")]
        if dated and len(dated) == len(held) and (max(dated) < months[0] or min(dated) > months[-1]):
            raise UserError(
                f"[ocean.{kind}] covers {min(dated)} to {max(dated)}, which misses the period needed: "
                f"{months[0]} to {months[-1]}. If it is meant as a typical year, set climatology = true."
            )
        newest = max([newest, *dated])
    return span(months[0], min(newest, settings.this_month))


def _parts_for(scope: Scope, month: str) -> list[str]:
    return choose_parts(scope.settings(_Sources).ocean.given(), month, scope.parts(ocean_files))


@asset(
    "ocean",
    OCEAN_POINTS,
    grain="month",
    keys=ocean_months,
    when=ocean_files.when,
    needs=[parts(ocean_files, _parts_for), parts(catch_sets, lambda *_: [])],  # the catch only sets the months
)
def raw_ocean(step: Step) -> Output:
    """Each field's mean for the month on its own grid. A climatology stands in where the files have no month."""
    # A typical month, or the last years of a record that has ended, stands in for many months.
    kept: dict[str, pl.DataFrame] = step.once("stand-ins", dict)

    def means(part: str) -> pl.DataFrame:
        found = kept[part] if part in kept else point_means(step.source_table(ocean_files, part))
        if not part.endswith(step.key) and sum(map(len, list(kept.values()))) < _MOST_POINTS_KEPT:
            kept[part] = found
        return found

    return Output(monthly_mean(step.key, {part: means(part) for part in step.picked(ocean_files)}))
