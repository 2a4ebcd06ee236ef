"""Fish measurements by month, and the weighed ones that the models learn from."""

from typing import Any

import polars as pl

from fish_assets.engine.asset import Output, asset, every, parts
from fish_assets.engine.ingest import NOT_READ, ingest_asset, read_bundles, source_files_of
from fish_assets.engine.manifest import Feed, one_by_one
from fish_assets.engine.scope import Scope, Step
from fish_assets.errors import NotEnoughData, UserError
from fish_assets.project import Project
from fish_assets.quality.schema import Rule
from fish_assets.store.records import WHOLE
from fish_assets.tables.formats.opening import TABLE_SUFFIXES
from fish_assets.weight import schemas
from fish_assets.weight.copies import merge_fish
from fish_assets.weight.reader import MEASURES, read_fish
from fish_assets.weight.settings import DIMENSIONS, Weight

UNDATED = "undated"
MIN_WEIGHED, MAX_WEIGHED = 15, 50_000
USUAL_SHARE = 0.9


def has_weight(project: Project) -> bool:
    return project.weight is not None


def weight_settings(project: Project) -> Weight:
    assert project.weight
    return project.weight


def _feeds(project: Project) -> list[Feed]:
    if not project.weight:
        return []
    source, pens = project.fish, project.weight.pens
    read, month = one_by_one(read_fish, source=source, known_pens=pens), pl.col("date").str.head(7).fill_null(UNDATED)
    return [
        Feed("fish", source, TABLE_SUFFIXES, read, month, source.but(*NOT_READ) | {"pens": pens}, reads_folder=True)
    ]


fish_files = ingest_asset(
    "fish_files", "The files of fish measurements, each split by month once.", _feeds, code_version=4
)


def fish_months(scope: Scope) -> list[str]:
    return [part for part in scope.parts(fish_files) if part != UNDATED]


def _merged(step: Step) -> Output:
    files = [rows for part in step.picked(fish_files) for rows in read_bundles(step, fish_files, part)]
    fish = merge_fish(files, step.recipe.settings["pens"])
    counts = {
        f"with_{name}": fish[MEASURES.get(name, name)].count()
        for name in (*MEASURES, "date", "pen", "species", "head_count")
    }
    copies = sum(rows.height for rows in files) - fish.height
    return Output(fish, measures={**counts, "copied_fish": copies}, sources=source_files_of(step, fish_files))


_MERGING: dict[str, Any] = {
    "settings": lambda scope: {"pens": weight_settings(scope.project).pens},
    "rules": [Rule("copied_fish", "a sample is in two files, and the later one was taken", high=0, blocking=False)],
    "may_be_empty": True,
    "code_version": 2,
}
raw_fish = asset(
    "fish",
    schemas.FISH,
    name="raw_fish",
    description="The month's fish from all files, in centimetres and grams.",
    grain="month",
    keys=fish_months,
    needs=[parts(fish_files)],
    **_MERGING,
)(_merged)
undated_fish = asset(
    "fish",
    schemas.FISH,
    name="undated_fish",
    description="Likewise, those without a date.",
    needs=[parts(fish_files, lambda *_: [UNDATED])],
    **_MERGING,
)(_merged)


def _fish_with(scope: Scope, measure: str) -> float:
    return sum(record.measures[measure] for own in (raw_fish, undated_fish) for record in scope.records(own).values())


def input_names(scope: Scope) -> list[str]:
    """The project's, or else the dimensions that nearly all fish have."""
    if given := weight_settings(scope.project).inputs:
        return list(given)
    counts = {name: _fish_with(scope, f"with_{name}") for name in DIMENSIONS}
    usual = [name for name, count in counts.items() if count >= USUAL_SHARE * _fish_with(scope, "rows")]
    return usual or [max(counts, key=counts.__getitem__)]


def _weighed_months(scope: Scope, _: str) -> list[str]:
    return [month for month, record in scope.records(raw_fish).items() if record.measures["with_weight"]]


@asset(
    "fish",
    schemas.CLEAN_FISH,
    needs=[every(raw_fish, _weighed_months), every(undated_fish)],
    settings=lambda scope: {"inputs": input_names(scope)} | scope.project.fish.pick("columns"),
    rules=[Rule("outlier_share", "over a twentieth of the weighed fish are outliers", high=0.05, blocking=False)],
)
def clean_fish(step: Step) -> Output:
    """The weighed fish that have every input, with the reason for each that is an outlier."""
    from fish_assets.weight.outliers import with_reasons
    from fish_assets.weight.shapes import Inputs

    names, columns = step.recipe.settings["inputs"], step.project.fish.columns
    if step.scope.records(raw_fish).keys() >= set(fish_months(step.scope)):
        for name in (*columns, *names, "weight"):
            if not _fish_with(step.scope, f"with_{name}"):
                named = f" in a column named '{columns[name]}'" if name in columns else ""
                raise UserError(f"No fish has a {name}{named}. Set columns.{name} under [fish].")
    fish = pl.concat([step.polars(undated_fish), step.polars(raw_fish)])
    fish = fish.drop_nulls([MEASURES[name] for name in (*names, "weight") if name in MEASURES])
    if fish.height < MIN_WEIGHED:
        raise NotEnoughData(f"{fish.height} fish have a weight and {', '.join(names)}. A model needs {MIN_WEIGHED}.")
    fish = fish.gather_every(fish.height // (MAX_WEIGHED + 1) + 1)
    fish = with_reasons(fish, Inputs.of(fish, names))
    outliers = fish["outlier_reason"].count()
    note = f"{fish.height:,} weighed fish with {', '.join(names)}; outliers: {outliers}"
    return Output(fish, measures={"outlier_share": outliers / fish.height}, notes=[note])


def fitted_inputs(scope: Scope) -> list[str]:
    """Those that `clean_fish` was made for."""
    records = scope.records(clean_fish)
    return records[WHOLE].recipe.settings["inputs"] if records else []
