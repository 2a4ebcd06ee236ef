"""The catch files, and each set in them once."""

import json

import polars as pl

from fish_assets.catch import months
from fish_assets.catch.merging import each_set_once, hooks_of, hooks_read
from fish_assets.catch.reader import read_catch
from fish_assets.catch.schemas import ANY_SPECIES, SETS
from fish_assets.engine.asset import Output, asset, parts
from fish_assets.engine.ingest import NOT_READ, ingest_asset, read_files
from fish_assets.engine.manifest import Feed, one_by_one
from fish_assets.engine.scope import Scope, Step
from fish_assets.errors import UserError
from fish_assets.frames import read_table
from fish_assets.periods import today
from fish_assets.project import Project
from fish_assets.quality.schema import Rule
from fish_assets.settings import suggest
from fish_assets.store.hashing import content_hash
from fish_assets.store.store import TABLE
from fish_assets.tables.formats.opening import TABLE_SUFFIXES
from fish_assets.tables.reading import Reading

SOURCES = "sources.parquet"


def _feeds(project: Project) -> list[Feed]:
    source = project.catch
    settings = source.but(*NOT_READ, "overlap", "min_vessels")
    return [Feed("catch", source, TABLE_SUFFIXES, one_by_one(read_catch, source=source), pl.col("month"), settings)]


catch_files = ingest_asset("catch_files", "The catch files, each split by month once.", _feeds, code_version=4)


def _running_month(scope: Scope) -> str | None:
    """The present month, if the files reach it."""
    now = today(scope.project.timezone)[:7]
    return now if max(scope.parts(catch_files), default="") >= now else None


@asset(
    "catch",
    SETS,
    exports="rejects",
    needs=[parts(catch_files, lambda scope, _: scope.parts(catch_files))],
    settings=lambda scope: (
        scope.project.catch.pick("cell_degrees", "overlap", "species") | {"running_month": _running_month(scope)}
    ),
    rules=[
        Rule("conflicting_records", "files disagree, and the one listed last was taken", high=0, blocking=False),
        Rule("stray_rows", "some dates lie far from all others, and were set aside", high=0, blocking=False),
    ],
)
def catch_sets(step: Step) -> Output:
    """Each set of all the files once, without stray dates and without a month that is not finished."""
    source, reading = step.project.catch, Reading("catch")
    files = read_files(step, catch_files)
    if not files:
        raise UserError("The catch files hold no published catch.")
    once, conflicts = each_set_once([lines for _, lines in files], source, reading)
    if source.species not in (species := sorted(set(once["species"].unique()) - {ANY_SPECIES})):
        raise UserError(f"The catch has no species '{source.species}'. {suggest(source.species, species)}")
    dated = months.without_strays(once, reading)
    unfinished = months.unfinished_months(months.by_month(dated), step.recipe.settings["running_month"])
    if (sets := dated.remove(pl.col("month").is_in(unfinished))).is_empty():
        raise UserError(f"The catch holds only {unfinished[0]}, which is not over yet.")

    paths = pl.DataFrame({"file": range(len(files)), "sources": [json.dumps(own) for own, _ in files]})
    by_month = SETS.conform(sets).partition_by("month", as_dict=True)
    notes = [f"{file}, row {row}: {reason}." for file, row, reason in reading.rejects.head(5).iter_rows()]
    notes += [f"{month} is unfinished, and is left out until more of it arrives." for month in unfinished]
    hooks = {"hooks_read": hooks_read([lines for _, lines in files], source.species)}
    for name, left in (("hooks_once", once), ("hooks_dated", dated), ("hooks", sets)):
        hooks[name] = hooks_of(left, source.species)
    return Output(
        sets,
        {"catch_sets.csv": reading.rejects, SOURCES: sets.select("month", "file").unique().join(paths, "file")},
        {"conflicting_records": conflicts, "stray_rows": reading.rejected.total(), **hooks},
        notes + reading.notes,
        parts={str(month): content_hash(own) for (month,), own in by_month.items()},
    )


def sets_of_month(step: Step) -> tuple[pl.DataFrame, dict[str, str]]:
    """The sets of a step's month, and the SHA-256 of the files that hold them."""

    def split(name: str) -> dict[tuple, pl.DataFrame]:
        return read_table(step.scope.folder(catch_sets) / name).partition_by("month", as_dict=True)

    if not step.picked(catch_sets):
        return SETS.dtypes.to_frame(), {}
    sets, sources = step.scope.once((catch_sets, "by month"), lambda: (split(TABLE), split(SOURCES)))
    files = [json.loads(own) for own in sources[step.key,].sort("file")["sources"]]
    return sets[step.key,], {path: sha256 for own in files for path, sha256 in own.items()}
