"""Fish measurements by month, and the weighed ones that the models learn from."""

from typing import Annotated, Any

import polars as pl

from fish_assets.engine.asset import Output, all_parts, asset, every, parts
from fish_assets.engine.ingest import ingest_asset
from fish_assets.engine.manifest import Feed
from fish_assets.engine.scope import Scope
from fish_assets.engine.settings import AssetSettings, In, has
from fish_assets.engine.step import Step
from fish_assets.errors import UserError
from fish_assets.frames import read_table
from fish_assets.quality.schema import Rule
from fish_assets.store.records import UNPARTITIONED
from fish_assets.tables.formats.opening import TABLE_SUFFIXES
from fish_assets.tables.settings import TableSource
from fish_assets.weight import schemas
from fish_assets.weight.copies import SOLE_SPECIES, merge_fish
from fish_assets.weight.counts import read_counts
from fish_assets.weight.pens import one_spelling
from fish_assets.weight.reader import read_fish
from fish_assets.weight.settings import DIMENSIONS, MEASURES, FishSource
from fish_assets.weight.shapes import MIN_WEIGHED, SPECIES, USUAL_SHARE, Inputs, fit_to_learn_from, usual_dimensions

UNDATED = "undated"


class PenSettings(AssetSettings):
    pens: Annotated[list[str], In("weight")]


class _Source(PenSettings):
    fish: FishSource


class InputSettings(AssetSettings):
    inputs: Annotated[tuple[str, ...], In("weight")]
    columns: Annotated[dict[str, Any], In("fish")]


def _feeds(scope: Scope) -> list[Feed]:
    settings, month = scope.settings(_Source), pl.col("date").str.head(7).fill_null(UNDATED)
    return [
        Feed("fish", settings.fish, TABLE_SUFFIXES, read_fish, month, {"known_pens": settings.pens}, reads_folder=True)
    ]


fish_files = ingest_asset(
    "fish_files", "The files of fish measurements, each split by month once.", _feeds, has("weight")
)


class _CountSource(AssetSettings):
    counts: TableSource


count_files = ingest_asset(
    "count_files",
    "The head counts, deaths and harvests.",
    lambda scope: [
        Feed("counts", scope.settings(_CountSource).counts, TABLE_SUFFIXES, read_counts, pl.lit(UNPARTITIONED))
    ],
    has("weight", "counts.files"),
)


def fish_months(scope: Scope) -> list[str]:
    return [part for part in scope.parts(fish_files) if part != UNDATED]


@asset("fish", schemas.PEN_NAMES, when=has("weight"), needs=[all_parts(fish_files)], may_be_empty=True)
def pen_names(step: Step[PenSettings]) -> Output:
    """One name for each pen in all months, however the files spell it, and its species if they name only one."""
    if not step.picked(fish_files):
        return Output(schemas.PEN_NAMES.dtypes.to_frame())
    found = pl.concat(
        step.source_table(fish_files, month).select("species", as_typed="pen", part=pl.lit(month)).unique()
        for month in step.picked(fish_files)
    ).drop_nulls("as_typed")
    found = found.with_columns(
        pen=one_spelling(found["as_typed"], step.settings.pens), unnamed=pl.col("species").is_null()
    )
    found = found.with_columns(species=SOLE_SPECIES).sort("part", "as_typed")
    is_news = (pl.col("as_typed") != pl.col("pen")) | (pl.col("unnamed") & pl.col("species").is_not_null())
    by_month = found.filter(is_news).drop("unnamed").unique(maintain_order=True)
    return Output(found.unique("as_typed", maintain_order=True), parts=by_month)


def _merged(step: Step[PenSettings]) -> Output:
    files = step.source_rows(fish_files)
    if (names := step.parts(pen_names)) is not None:
        typed = pl.col("pen")
        species = pl.col("species").fill_null(typed.replace_strict(names["as_typed"], names["species"], default=None))
        files = [rows.with_columns(typed.replace(names["as_typed"], names["pen"]), species) for rows in files]
    fish = merge_fish(files, step.settings.pens)
    counts = {
        f"with_{name}": fish[MEASURES.get(name, name)].count()
        for name in (*MEASURES, "date", "pen", "species", "head_count")
    }
    counts["with_a_size"] = fish.filter(pl.any_horizontal(pl.selectors.ends_with("_cm").is_not_null())).height
    return Output(fish, measures={**counts, "copied_fish": sum(map(len, files)) - fish.height})


_MERGING: dict[str, Any] = {
    "rules": [Rule("copied_fish", "a sample is in two files, and the later one was taken", high=0, blocking=False)],
    "may_be_empty": True,
}


@asset("fish", schemas.FISH, grain="month", keys=fish_months, needs=[parts(fish_files), parts(pen_names)], **_MERGING)
def raw_fish(step: Step[PenSettings]) -> Output:
    """The month's fish from all files, in centimetres and grams."""
    return _merged(step)


@asset("fish", schemas.FISH, needs=[parts(one, lambda *_: [UNDATED]) for one in (fish_files, pen_names)], **_MERGING)
def undated_fish(step: Step[PenSettings]) -> Output:
    """The fish without a date from all files, in centimetres and grams."""
    return _merged(step)


@asset(
    "fish",
    schemas.CLEAN_FISH,
    needs=[every(raw_fish), every(undated_fish)],
    may_be_empty=True,
    rules=[Rule("outlier_share", "over a twentieth of the weighed fish are outliers", high=0.05, blocking=False)],
)
def clean_fish(step: Step[InputSettings]) -> Output:
    """The weighed fish that have every input, with the reason for each that is an outlier."""
    from fish_assets.weight.outliers import with_reasons

    def count(measure: str) -> float:
        return sum(sum(step.measures(fish, measure).values()) for fish in (raw_fish, undated_fish))

    columns = step.settings.columns
    names = list(step.settings.inputs) or usual_dimensions(
        {name: count(f"with_{name}") for name in DIMENSIONS}, count("with_a_size")
    )
    if count("with_weight") == count("rows") > 0 and count("with_a_size") < MIN_WEIGHED and not step.settings.inputs:
        note = "all fish are weighed, and too few are measured for a model"
        return Output(schemas.CLEAN_FISH.dtypes.to_frame(), notes=[note], summary={"inputs": []})
    for name in (*columns, *names, "weight"):
        if step.has_all(raw_fish) and not count(f"with_{name}"):
            named = f" in a column named '{columns[name]}'" if name in columns else ""
            raise UserError(f"No fish has a {name}{named}. Set columns.{name} under [fish].")
    months = step.files(raw_fish)
    weighed = [read_table(months[month]) for month, fish in step.measures(raw_fish, "with_weight").items() if fish]
    fish = fit_to_learn_from(pl.concat([step.table(undated_fish), *weighed]), names)
    names_species = count("with_species") >= USUAL_SHARE * count("rows") and fish[SPECIES].drop_nulls().n_unique() > 1
    if names_species and count("with_weight") < count("rows") and not step.settings.inputs:
        names.append(SPECIES)  # or an unweighed fish would get the build of all species together
    fish = with_reasons(fish, Inputs.of(fish, names))
    outliers = fish["outlier_reason"].count()
    note = f"{fish.height:,} weighed fish with {', '.join(names)}; outliers: {outliers}"
    return Output(fish, {}, {"outlier_share": outliers / fish.height}, [note], summary={"inputs": names})
