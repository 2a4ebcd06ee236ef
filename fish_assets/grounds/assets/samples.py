"""From catch rates to the samples and cubes that the grounds models learn from, and the periods they use."""

from typing import Any

from fish_assets.catch.schemas import CELL_MONTH
from fish_assets.defs.monthly import catch_months, cpue, explain_missing_catch, for_grounds, ocean_on_cells, study_area
from fish_assets.engine.asset import Output, asset, every, same
from fish_assets.engine.scope import Scope, Step
from fish_assets.errors import NotEnoughData
from fish_assets.grounds import schemas
from fish_assets.grounds.classes import MIN_CELLS, classify_month
from fish_assets.grounds.cubes import Codes, input_ranges
from fish_assets.grounds.settings import Grounds
from fish_assets.periods import shift
from fish_assets.project import Project
from fish_assets.quality.schema import Rule


def settings_of(project: Project) -> Grounds:
    assert project.grounds
    return project.grounds


@asset(
    "grounds",
    schemas.TERCILES,
    grain="month",
    keys=for_grounds(catch_months),
    needs=[same(cpue)],
    settings=lambda scope: settings_of(scope.project).pick("zero_catch"),
    rules=[
        Rule("rows", f"no classes, for want of {MIN_CELLS} cells with a catch rate", low=1, blocking=False),
        Rule("class_imbalance", "equal catch rates make the classes uneven", high=0.1, blocking=False),
    ],
)
def cpue_terciles(step: Step) -> Output:
    """Each cell as low, medium or high, cut at the month's own 33.3 and 66.7 percentiles of CPUE."""
    rates = step.polars(cpue)
    classed = classify_month(rates, keep_zeros=settings_of(step.project).zero_catch == "keep")
    if classed.is_empty():
        return Output(classed, notes=[f"{len(rates)} cells were published, too few with a rate to cut in three."])
    counts = [int((classed["class"] == name).sum()) for name in schemas.CLASSES]
    # Without ties, the classes differ by two cells at most.
    imbalance = max(max(counts) - min(counts) - 2, 0) / len(classed)
    measures = {"class_imbalance": imbalance, "hooks": float(classed["hooks"].sum())}
    return Output(classed, measures=measures | dict(zip(schemas.CLASSES, counts, strict=True)))


@asset(
    "grounds",
    schemas.SAMPLES,
    grain="month",
    keys=for_grounds(catch_months),
    needs=[same(cpue_terciles), same(ocean_on_cells)],
)
def ground_samples(step: Step) -> Output:
    """Each classed cell with the ocean at its centre."""
    samples = step.polars(cpue_terciles).join(step.polars(ocean_on_cells), CELL_MONTH, "left")
    return Output(samples.sort("lat", "lon"))


def classed_months(scope: Scope) -> list[str]:
    """The months that have samples."""
    if months := [month for month, record in scope.records(ground_samples).items() if record.measures["rows"]]:
        return months
    if scope.records(ground_samples).keys() >= set(for_grounds(catch_months)(scope)):
        species = scope.project.catch.species
        lack = f"No month has fish counts (catch_n) of {species} that differ between three cells of the box."
        raise explain_missing_catch(scope, study_area(scope.project), lack)
    raise NotEnoughData("No month of ground_samples with any samples is materialized.")


def holdout(scope: Scope) -> tuple[str, str]:
    """The first and last month of the test period."""
    settings, months = settings_of(scope.project), classed_months(scope)
    first = settings.test_from or shift(settings.test_to or months[-1], -11)
    last = settings.test_to or shift(first, 11)
    needed = settings.catch_delay_months + 2
    if shift(months[0], needed) > first or not any(first <= month <= last for month in months):
        raise NotEnoughData(
            f"The holdout is {first} to {last}, but the classed catch runs from {months[0]} to {months[-1]}. "
            f"Set grounds.test_from to a month with catch, at least {needed} months after the first."
        )
    return first, last


def holdout_settings(scope: Scope) -> dict[str, Any]:
    return dict(zip(("test_from", "test_to"), holdout(scope), strict=True))


def training_months(scope: Scope, _: str) -> list[str]:
    first, _ = holdout(scope)
    return [month for month in classed_months(scope) if month < first]


def training_and_holdout_months(scope: Scope, _: str) -> list[str]:
    _, last = holdout(scope)
    return [month for month in classed_months(scope) if month <= last]


def _box(scope: Scope) -> dict[str, Any]:
    return {"box": study_area(scope.project).model_dump()}


@asset("grounds", schemas.INPUT_RANGES, needs=[every(ground_samples, training_months)], settings=_box)
def onehot_ranges(step: Step) -> Output:
    """The range of each F-ACN input before the holdout, which is what its 320 levels divide."""
    return Output(input_ranges(step.table(ground_samples), study_area(step.project)))


@asset(
    "grounds",
    schemas.CUBES,
    grain="month",
    keys=for_grounds(catch_months),
    needs=[same(ground_samples), every(onehot_ranges)],
    settings=_box,
)
def onehot_cubes(step: Step) -> Output:
    """Each sample as F-ACN's 5 x 320 x 12 one-hot cube, in the order of ground_samples."""
    return Output(
        Codes.of(step.table(ground_samples), step.table(onehot_ranges), study_area(step.project)).as_dataset()
    )
