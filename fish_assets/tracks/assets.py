"""The daily sources, the days that they span, and clean tracks.

The assets import their kernels when they run, which keeps Numba out of loading the definitions.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

import polars as pl

from fish_assets.effort.reader import read_effort
from fish_assets.engine.asset import Asset, Output, asset, every, parts, same
from fish_assets.engine.ingest import NOT_READ, ingest_asset, read_part, source_files_of
from fish_assets.engine.manifest import Feed, one_by_one
from fish_assets.engine.scope import Scope, Step
from fish_assets.errors import UserError
from fish_assets.frames import as_text, read_table
from fish_assets.periods import day_bounds, span, steps_between, today
from fish_assets.project import Project
from fish_assets.quality.schema import Rule
from fish_assets.store.hashing import fingerprint
from fish_assets.store.records import WHOLE
from fish_assets.store.store import TABLE
from fish_assets.tables.formats.opening import TABLE_SUFFIXES
from fish_assets.tables.settings import TableSource
from fish_assets.threads import THREADS
from fish_assets.tracks import reader as tracks
from fish_assets.tracks import schemas
from fish_assets.tracks.registers import read_ports, read_vessels
from fish_assets.tracks.settings import TrackSource

# Where the partitions start until a first ingest shows where the data does.
FALLBACK_START = "2012-01-01"
# A longer silence gets no partitions, so that one stray date does not ask for thousands of empty days.
MAX_EMPTY_DAYS = 92
COMPANIONS = "companions.parquet"


def has_tracks(project: Project) -> bool:
    return project.tracks is not None


def track_settings(project: Project) -> TrackSource:
    assert project.tracks
    return project.tracks


def _track_feeds(project: Project) -> list[Feed]:
    if not (source := project.tracks):
        return []
    read = partial(tracks.read_tracks, source=source, timezone=project.timezone)
    day = as_text(pl.col("time").dt.convert_time_zone(project.timezone).dt.date(), str)
    settings = source.but(*NOT_READ, "start", "max_speed_kn", "max_gap_hours") | {"days_in": project.timezone}
    return [Feed("tracks", source, tracks.SUFFIXES, read, day, settings, ordered=False)]


def _table_feed(table: str, source: TableSource | None, read: Callable, part: pl.Expr, **options: Any) -> list[Feed]:
    if not (source and source.files):
        return []
    settings = source.pick(*set(TableSource.model_fields) - set(NOT_READ)) | options
    return [Feed(table, source, TABLE_SUFFIXES, one_by_one(read, source=source, **options), part, settings)]


def _effort_feeds(project: Project) -> list[Feed]:
    size = project.effort.source_cell_degrees if project.effort else None
    return _table_feed("effort", project.effort, read_effort, pl.col("date").cast(pl.String), cell_degrees=size)


track_files = ingest_asset("track_files", "The track files, each split by day once.", _track_feeds)
effort_files = ingest_asset(
    "effort_files", "The files of gridded effort, each split by day once.", _effort_feeds, code_version=4
)
port_files = ingest_asset(
    "port_files", "The list of ports.", lambda project: _table_feed("ports", project.ports, read_ports, pl.lit(WHOLE))
)
vessel_files = ingest_asset(
    "vessel_files",
    "The register of licensed gear.",
    lambda project: _table_feed("vessels", project.vessels, read_vessels, pl.lit(WHOLE)),
)
PORT_LIST, REGISTER = (parts(files, lambda *_: [WHOLE]) for files in (port_files, vessel_files))


def whole_list(step: Step, files: Asset) -> pl.DataFrame | None:
    """The port list or the register, if the project has one."""
    return step.scope.once((files, "rows"), lambda: read_part(step, files, WHOLE) if step.picked(files) else None)


def _start(project: Project) -> str:
    return (project.tracks and project.tracks.start) or ""


def _fed_days(scope: Scope) -> list[str]:
    start, now = _start(scope.project), today(scope.project.timezone)
    return sorted(day for day in {*scope.parts(track_files), *scope.parts(effort_files)} if start <= day <= now)


def first_day(scope: Scope) -> str:
    return _start(scope.project) or next(iter(_fed_days(scope)), FALLBACK_START)


def days(scope: Scope) -> list[str]:
    """From the first day with data to the last, days without a feed included."""

    def find() -> list[str]:
        if not (fed := _fed_days(scope)):
            raise UserError("The files hold no data from tracks.start on.")
        gaps = [span(one, later) for one, later in pairwise(fed) if 1 < steps_between(one, later) <= MAX_EMPTY_DAYS]
        return sorted(set(fed).union(*gaps))

    return scope.once("days", find)


def daily_asset(group: str, schema: Any, **options: Any) -> Callable[[Callable[[Step], Output]], Asset]:
    """`asset`, by day. A day without a feed is empty, which only the first asset after the files reports."""
    return asset(
        group,
        schema,
        **{"grain": "day", "keys": days, "when": has_tracks, "threaded": True, "may_be_empty": True} | options,
    )


def tracks_and(*keys: str, ports: bool = False) -> Callable[[Scope], dict[str, Any]]:
    """The settings of an asset that reads the time zone, these keys of [tracks], and perhaps [ports]."""
    return lambda scope: (
        scope.project.pick("timezone")
        | track_settings(scope.project).pick(*keys)
        | (scope.project.ports.pick("replace", "reach_km") if ports else {})
    )


def bounds_of(step: Step) -> tuple[int, int]:
    return day_bounds(step.key, step.project.timezone)


def around(step: Step, upstream: Asset, hours: float, rows: int | None = None, day: str | None = None) -> pl.DataFrame:
    """A day's fixes with their margins. Consecutive days share their neighbours, so the last few are kept."""
    from fish_assets.tracks.fixes import with_margins

    day = day or step.key
    read = step.scope.once((upstream, "reader"), lambda: lru_cache(THREADS + 2)(read_table))
    near = [read(file) for key, file in step.files(upstream).items() if abs(steps_between(day, key)) <= 1]
    return with_margins(near, day_bounds(day, step.project.timezone), hours, rows)


@daily_asset(
    "tracks",
    schemas.RAW_FIXES,
    needs=[parts(track_files)],
    rules=[Rule("rows", "there was no feed", low=1, blocking=False)],
    code_version=2,
)
def raw_tracks(step: Step) -> Output:
    """The day's fixes from all files, in order of vessel and time, with duplicates merged."""
    from fish_assets.tracks.aliases import TOGETHER, companions
    from fish_assets.tracks.cleaning import merge_duplicates

    if not step.picked(track_files):
        return Output(schemas.RAW_FIXES.dtypes.to_frame())
    fixes = merge_duplicates(read_part(step, track_files, step.key))
    near = companions(fixes).with_columns(date=pl.lit(step.key))
    together = near.filter(pl.col("share") >= TOGETHER).height
    return Output(fixes, {COMPANIONS: near}, {"ids_together": together}, sources=source_files_of(step, track_files))


def _days_if_any_ids_met(scope: Scope, _: str) -> list[str]:
    fed = {day: record.measures for day, record in scope.records(raw_tracks).items() if record.measures["rows"]}
    return list(fed) if any(measures.get("ids_together") for measures in fed.values()) else []


@asset("tracks", schemas.ALIASES, when=has_tracks, may_be_empty=True, needs=[every(raw_tracks, _days_if_any_ids_met)])
def vessel_aliases(step: Step) -> Output:
    """Ids that travel as one, such as a boat's AIS and VMS ids."""
    from fish_assets.tracks.aliases import find_aliases, names_on

    if not step.picked(raw_tracks):
        return Output(schemas.ALIASES.dtypes.to_frame())
    found = find_aliases(step.polars(raw_tracks, COMPANIONS))
    return Output(
        found,
        notes=[f"{found.height:,} ids travel as one with another, and count as the same boat"] if found.height else [],
        parts={day: fingerprint(names) for day in step.picked(raw_tracks) if (names := names_on(found, day))},
    )


def _second_ids(step: Step) -> dict[str, str]:
    from fish_assets.tracks.aliases import names_on

    if not step.picked(vessel_aliases):
        return {}
    return names_on(step.scope.once("aliases", lambda: read_table(step.scope.folder(vessel_aliases) / TABLE)), step.key)


@daily_asset(
    "tracks",
    schemas.CLEAN_FIXES,
    needs=[same(raw_tracks, 1, 1), parts(vessel_aliases), REGISTER],
    code_version=2,
    settings=tracks_and("max_speed_kn"),
    rules=[
        Rule(
            "unsound_share",
            "over a tenth of the fixes are jumps or conflicts; ids may be shared",
            high=0.1,
            blocking=False,
        ),
        Rule("registered_vessels", "the register lists none of the day's vessel ids", low=1, blocking=False),
    ],
)
def clean_tracks(step: Step) -> Output:
    """Fixes without conflicts and jumps, each with a speed, a course and a gear, and the ledger of what went."""
    from fish_assets.tracks import aliases, cleaning
    from fish_assets.tracks.fixes import during

    merged = around(step, raw_tracks, cleaning.MARGIN_HOURS, cleaning.MARGIN_ROWS)
    names = _second_ids(step)
    joined, doubles = aliases.as_one(merged, names)
    fixes, removed = cleaning.clean(joined, track_settings(step.project).max_speed_kn)
    removed = pl.concat([doubles.with_columns(rule=pl.lit("second_id")), removed])
    merged, fixes, removed = (
        table.filter(during(bounds_of(step))) for table in (merged.select("time", "copies"), fixes, removed)
    )
    ledger, register, matches = cleaning.ledger(merged, removed), whole_list(step, vessel_files), {}
    if register is not None and fixes.height:
        register = aliases.renamed(register, names) if names else register
        matches["registered_vessels"] = fixes.join(register, "vessel_id", "semi")["vessel_id"].n_unique()
    return Output(
        cleaning.with_gear(fixes, register, step.key),
        {"removed.parquet": removed, "ledger.parquet": pl.DataFrame({"date": step.key} | ledger)},
        measures={
            **ledger,
            **matches,
            "unsound_share": (ledger["conflict"] + ledger["jump"]) / max(merged.height, 1),
            "labelled": fixes["label"].count(),
        },
        sources=source_files_of(step, vessel_files),
    )
