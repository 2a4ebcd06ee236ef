"""The closures' areas, and the seasons in which they close the whole effort box."""

from typing import TYPE_CHECKING, Annotated

import polars as pl
from pydantic import BeforeValidator

from fish_assets.engine.asset import Output, all_parts, asset
from fish_assets.engine.ingest import ingest_asset
from fish_assets.engine.manifest import Feed
from fish_assets.engine.scope import Scope
from fish_assets.engine.settings import AssetSettings, In, has
from fish_assets.engine.step import Step
from fish_assets.geo.box import Box
from fish_assets.monitoring import schemas
from fish_assets.tracks import zones
from fish_assets.tracks.closures import Closure, Terms, ZoneSource

if TYPE_CHECKING:
    from fish_assets.monitoring.closures import ClosedArea

COVERS_THE_BOX = 0.9


class _Sources(AssetSettings):
    closures: tuple[Closure, ...]


def _terms_alone(closures: tuple[Closure, ...]) -> list[Terms]:
    return [Terms(**closure.pick(*Terms.model_fields)) for closure in closures]


class ClosureSettings(AssetSettings):
    closures: Annotated[tuple[Terms, ...], BeforeValidator(_terms_alone)]


class SeasonSettings(ClosureSettings):
    box: Annotated[Box | None, In("daily_effort")]


def _feeds(scope: Scope) -> list[Feed]:
    return [
        Feed(
            f"closures.{number}",
            ZoneSource.model_construct(**{name: getattr(closure, name) for name in ZoneSource.model_fields}),
            zones.SUFFIXES,
            zones.read_zones,
            pl.lit(str(number)),
        )
        for number, closure in enumerate(scope.settings(_Sources).closures, 1)
        if closure.files
    ]


closure_files = ingest_asset("closure_files", "The areas of the closures.", _feeds, has("has_closed_areas"))
ZONES = all_parts(closure_files)


def closed_areas(step: Step) -> list["ClosedArea"]:
    import shapely

    from fish_assets.monitoring.closures import ClosedArea

    def area(part: str) -> shapely.Geometry | None:
        if part not in step.picked(closure_files):
            return None
        return shapely.union_all(shapely.from_wkb(step.source_table(closure_files, part)["area"].to_numpy()))

    numbered = enumerate(step.settings.closures, 1)
    return step.once("closures", lambda: [ClosedArea(terms, area(str(number))) for number, terms in numbered])


@asset("effort", schemas.SEASONS, when=has("closures"), may_be_empty=True, needs=[ZONES])
def closed_seasons(step: Step[SeasonSettings]) -> Output:
    """The closures that hold everywhere, or in nearly all the sea of the effort box."""
    from fish_assets.geo.zones import share_of_sea

    box, rows = step.settings.box, []
    for terms, area in closed_areas(step):
        if (terms.start or terms.end) and (area is None or (box and share_of_sea(area, box) >= COVERS_THE_BOX)):
            rows += [(gear, terms.start, terms.end) for gear in terms.gears or [None]]
    return Output(pl.DataFrame(rows, schemas.SEASONS.dtypes, orient="row"))
