"""The monthly sources, which `grounds` and `habitat` share: catch, catch rates and the ocean on their cells."""

from collections.abc import Callable

import polars as pl

from fish_assets.catch.assets import catch_sets, sets_of_month
from fish_assets.catch.merging import to_cells
from fish_assets.catch.rates import catch_rates
from fish_assets.catch.schemas import CATCH, CPUE
from fish_assets.engine.asset import Output, asset, parts, same
from fish_assets.engine.ingest import NOT_READ, ingest_asset, read_part, source_files_of
from fish_assets.engine.manifest import Feed, one_by_one
from fish_assets.engine.scope import Scope, Step
from fish_assets.errors import UserError
from fish_assets.geo.box import Box
from fish_assets.geo.grid import Grid
from fish_assets.ocean import reader as ocean
from fish_assets.ocean.cells import choose_parts, monthly_mean, on_cells, part_of
from fish_assets.ocean.schemas import OCEAN_CELLS, OCEAN_POINTS
from fish_assets.periods import span, today
from fish_assets.project import Project

# Where the partitions start until a first ingest shows where the data does.
FALLBACK_START = "1950-01"
MAX_CELLS = 50_000


def study_area(project: Project) -> Box:
    """That of `grounds`."""
    assert project.grounds
    return project.grounds.box


def study_grid(project: Project) -> Grid:
    return grid_over(study_area(project), project)


def grid_over(box: Box, project: Project) -> Grid:
    grid = Grid(box, project.catch.cell_degrees)
    if not 0 < (cells := grid.shape[0] * grid.shape[1]) <= MAX_CELLS:
        raise UserError(
            f"The box ({grid.box}) holds {cells:,} cells of {grid.cell_degrees:g} degrees. "
            f"It must hold from 1 to {MAX_CELLS:,}."
        )
    return grid


def _ocean_feeds(project: Project) -> list[Feed]:
    if not (boxes := [system.box for system in (project.grounds, project.habitat) if system]):
        return []
    area = boxes[0].joined(boxes[-1]).padded(project.catch.cell_degrees / 2)
    return [
        Feed(
            f"ocean.{kind}",
            source,
            ocean.SUFFIXES,
            one_by_one(ocean.read_ocean, source=source, kind=kind, area=area),
            part_of(kind, ocean.is_typical(source)),
            source.but(*NOT_READ, "delay_months") | {"area": area.model_dump()},
        )
        for kind, source in project.ocean.given().items()
    ]


ocean_files = ingest_asset(
    "ocean_files", "The ocean files, each cut to the area and split by month once.", _ocean_feeds
)


def grounds_start(scope: Scope) -> str:
    start = scope.project.grounds.start if scope.project.grounds else None
    return start or min(scope.parts(catch_sets), default=FALLBACK_START)


def habitat_start(scope: Scope) -> str:
    return (scope.project.habitat.start if scope.project.habitat else None) or grounds_start(scope)


def first_month(scope: Scope) -> str:
    return min(grounds_start(scope), habitat_start(scope)) if scope.project.grounds else habitat_start(scope)


def for_grounds(months: Callable[[Scope], list[str]]) -> Callable[[Scope], list[str]]:
    """Without the earlier months that only `habitat` wants."""
    return lambda scope: [month for month in months(scope) if month >= grounds_start(scope)]


def catch_months(scope: Scope) -> list[str]:
    found = scope.parts(catch_sets)
    if not found:
        raise UserError("The catch files hold no published catch.")
    if (start := max(grounds_start(scope), habitat_start(scope))) > max(found):
        raise UserError(f"start is {start}, but the catch runs from {min(found)} to {max(found)}.")
    return scope.once("catch months", lambda: span(first_month(scope), max(found)))


def ocean_months(scope: Scope) -> list[str]:
    """From the first month to the newest of any source. Refuses a field that misses the catch's period."""
    months = catch_months(scope)
    newest = months[-1]
    for kind in scope.project.ocean.given():
        own = [part.split("/")[1] for part in scope.parts(ocean_files) if part.startswith(f"{kind}/")]
        dated = [month for month in own if not month.startswith("typical")]
        if dated and len(dated) == len(own) and (max(dated) < months[0] or min(dated) > months[-1]):
            raise UserError(
                f"[ocean.{kind}] covers {min(dated)} to {max(dated)}, which misses the period needed: "
                f"{months[0]} to {months[-1]}. If it is meant as a typical year, set climatology = true."
            )
        newest = max([newest, *dated])
    return span(months[0], min(newest, today(scope.project.timezone)[:7]))


@asset(
    "catch",
    CATCH,
    grain="month",
    keys=catch_months,
    needs=[parts(catch_sets)],
    settings=lambda scope: scope.project.catch.pick("cell_degrees", "species"),
    code_version=2,
)
def raw_catch(step: Step) -> Output:
    """Hooks and catch by cell and species."""
    source, (sets, files) = step.project.catch, sets_of_month(step)
    cells = to_cells(sets, source.cell_degrees, [source.species])
    return Output(cells, measures={"hooks": float(cells.filter(species=source.species)["hooks"].sum())}, sources=files)


@asset(
    "catch",
    CPUE,
    grain="month",
    keys=for_grounds(catch_months),
    needs=[same(raw_catch)],
    settings=lambda scope: scope.project.catch.pick("species") | {"box": study_area(scope.project).model_dump()},
    code_version=2,
)
def cpue(step: Step) -> Output:
    """Fish of the chosen species per 1,000 hooks, for each fished cell of the study area."""
    rates = catch_rates(step.polars(raw_catch), step.project.catch.species, study_area(step.project))
    hooks = {"hooks": rates["hooks"].sum(), "hooks_with_a_rate": rates.drop_nulls("cpue")["hooks"].sum()}
    return Output(rates, measures={name: float(total) for name, total in hooks.items()})


def explain_missing_catch(scope: Scope, box: Box, otherwise: str) -> UserError:
    """Why no month has any catch: the box, or else the caller's own reason."""
    catch = scope.store.table(raw_catch.name).filter(species=scope.project.catch.species).collect()
    if catch.filter(box.holds(pl.col("lat"), pl.col("lon"))).is_empty():
        lon, lat = (f"{catch[axis].min()!s} to {catch[axis].max()!s}" for axis in ("lon", "lat"))
        return UserError(f"The catch covers longitude {lon}, latitude {lat}, which misses the box: {box}.")
    return UserError(otherwise)


@asset(
    "ocean",
    OCEAN_POINTS,
    grain="month",
    keys=ocean_months,
    when=ocean_files.when,
    needs=[
        parts(
            ocean_files,
            lambda scope, month: choose_parts(scope.project.ocean.given(), month, scope.parts(ocean_files)),
        )
    ],
)
def raw_ocean(step: Step) -> Output:
    """Each field's mean for the month on its own grid. A climatology stands in where the files have no month."""
    pieces = ((part, read_part(step, ocean_files, part)) for part in step.picked(ocean_files))
    return Output(monthly_mean(step.key, pieces), sources=source_files_of(step, ocean_files))


@asset(
    "ocean",
    OCEAN_CELLS,
    grain="month",
    keys=for_grounds(ocean_months),
    when=ocean_files.when,
    needs=[same(raw_ocean)],
    settings=lambda scope: scope.project.catch.pick("cell_degrees") | {"box": study_area(scope.project).model_dump()},
)
def ocean_on_cells(step: Step) -> Output:
    """Each field at the centre of each cell, with a flag where a sea mean or a climatology stands in."""
    cells = on_cells(step.key, step.polars(raw_ocean), study_grid(step.project))
    filled = cells.select(pl.selectors.ends_with("_filled").is_not_null().sum()).sum_horizontal().item()
    return Output(cells, measures={"filled_values": filled})
