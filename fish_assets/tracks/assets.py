"""The daily sources, the days that they span, and clean tracks.

The assets import their kernels when they run, which keeps Numba out of loading the definitions.
"""

from collections.abc import Callable
from typing import Annotated, Any

import polars as pl

from fish_assets.effort.reader import read_effort
from fish_assets.effort.settings import Effort
from fish_assets.engine.asset import Asset, Compute, Output, all_parts, asset, every, parts, same
from fish_assets.engine.ingest import ingest_asset
from fish_assets.engine.manifest import Feed
from fish_assets.engine.scope import Scope
from fish_assets.engine.settings import AssetSettings, In, has
from fish_assets.engine.step import Step
from fish_assets.errors import UserError
from fish_assets.frames import as_text
from fish_assets.periods import day_bounds, shift, span, today, with_short_gaps_filled
from fish_assets.quality.schema import Rule, Schema
from fish_assets.store.records import UNPARTITIONED
from fish_assets.tables.formats.opening import TABLE_SUFFIXES
from fish_assets.tables.settings import TableSource
from fish_assets.tracks import reader, schemas
from fish_assets.tracks.registers import read_ports, read_vessels
from fish_assets.tracks.settings import Ports, TrackSource
from fish_assets.tracks.ships import OTHER_SHIP

# A longer silence gets no partitions, so that one stray date does not ask for thousands of empty days.
MAX_EMPTY_DAYS = 92
COMPANIONS, LEDGER = "companions.parquet", "ledger.parquet"
MaxSpeed = Annotated[float, In("tracks")]


class DaySettings(AssetSettings):
    timezone: str


class CleaningSettings(DaySettings):
    max_speed_kn: MaxSpeed


class _Sources(DaySettings):
    tracks: TrackSource | None
    effort: Effort | None
    ports: Ports
    vessels: TableSource


def _track_feeds(scope: Scope) -> list[Feed]:
    source, timezone = scope.settings(_Sources).tracks, scope.settings(_Sources).timezone
    assert source
    day = as_text(pl.col("time").dt.convert_time_zone(timezone).dt.date(), str)
    unread = ("start", "max_speed_kn", "max_gap_hours")
    return [
        Feed("tracks", source, reader.SUFFIXES, reader.read_tracks, day, {"timezone": timezone}, unread, ordered=False)
    ]


def _table_feed(table: str, source: TableSource, read: Callable, part: pl.Expr, **options: Any) -> list[Feed]:
    unread = type(source).model_fields.keys() - TableSource.model_fields.keys()
    return [Feed(table, source, TABLE_SUFFIXES, read, part, options, unread)]


def _effort_feeds(scope: Scope) -> list[Feed]:
    source = scope.settings(_Sources).effort
    assert source
    return _table_feed(
        "effort", source, read_effort, pl.col("date").cast(pl.String), cell_degrees=source.source_cell_degrees
    )


def _port_feeds(scope: Scope) -> list[Feed]:
    return _table_feed("ports", scope.settings(_Sources).ports, read_ports, pl.lit(UNPARTITIONED))


def _vessel_feeds(scope: Scope) -> list[Feed]:
    return _table_feed("vessels", scope.settings(_Sources).vessels, read_vessels, pl.lit(UNPARTITIONED))


track_files = ingest_asset("track_files", "The track files, each split by day once.", _track_feeds, has("tracks"))
effort_files = ingest_asset(
    "effort_files", "The files of gridded effort, each split by day once.", _effort_feeds, has("effort.files")
)
port_files = ingest_asset("port_files", "The list of ports.", _port_feeds, has("ports.files"))
vessel_files = ingest_asset("vessel_files", "The register of licensed gear.", _vessel_feeds, has("vessels.files"))
PORT_LIST, REGISTER = all_parts(port_files), all_parts(vessel_files)


def listed_in(step: Step, files: Asset) -> pl.DataFrame | None:
    """The port list or the register, if the project has one."""
    return step.once(files, lambda: step.source_table(files, UNPARTITIONED) if step.picked(files) else None)


class _Span(DaySettings):
    start: Annotated[str | None, In("tracks")]


def _fed_days(scope: Scope) -> list[str]:
    settings = scope.settings(_Span)
    start, now = settings.start or "", today(settings.timezone)
    return sorted(day for day in {*scope.parts(track_files), *scope.parts(effort_files)} if start <= day <= now)


def days(scope: Scope) -> list[str]:
    """From the first day with data to the last, days without a feed included."""
    if found := scope.once("days", lambda: with_short_gaps_filled(_fed_days(scope), MAX_EMPTY_DAYS)):
        return found
    raise UserError("The files hold no data from tracks.start on.")


def daily_asset(group: str, schema: Schema, **options: Any) -> Callable[[Compute], Asset]:
    """`asset`, by day. A day without a feed is empty, which only the first asset after the files reports."""
    usual = {"grain": "day", "keys": days, "when": has("tracks"), "may_be_empty": True}
    return asset(group, schema, **usual | options)


def bounds_of(step: Step, day: str | None = None) -> tuple[int, int]:
    return day_bounds(day or step.key, step.settings.timezone)


def around(step: Step, upstream: Asset, hours: float, rows: int | None = None, day: str | None = None) -> pl.DataFrame:
    """A day's fixes with their margins."""
    from fish_assets.tracks.fixes import with_margins

    day = day or step.key
    near = [step.partition(upstream, key) for key in span(shift(day, -1), shift(day, 1)) if step.reads(upstream, key)]
    return with_margins(near, bounds_of(step, day), hours, rows)


@daily_asset(
    "tracks",
    schemas.RAW_FIXES,
    needs=[parts(track_files)],
    rules=[Rule("rows", "there was no feed", low=1, blocking=False)],
)
def raw_tracks(step: Step) -> Output:
    """The day's fixes from all files, in order of vessel and time, with duplicates merged."""
    from fish_assets.tracks.aliases import TOGETHER, companions
    from fish_assets.tracks.cleaning import merge_duplicates

    if not step.picked(track_files):
        return Output(schemas.RAW_FIXES.dtypes.to_frame())
    fixes = merge_duplicates(step.source_table(track_files, step.key))
    near = companions(fixes).with_columns(date=pl.lit(step.key))
    return Output(fixes, {COMPANIONS: near}, {"ids_together": (near["share"] >= TOGETHER).sum()})


def _days_if_any_ids_met(scope: Scope, _: str) -> list[str]:
    if not any(scope.measures(raw_tracks, "ids_together").values()):
        return []
    return [day for day, rows in scope.measures(raw_tracks, "rows").items() if rows]


@asset(
    "tracks", schemas.ALIASES, when=has("tracks"), may_be_empty=True, needs=[every(raw_tracks, _days_if_any_ids_met)]
)
def vessel_aliases(step: Step) -> Output:
    """Ids that travel as one, such as a boat's AIS and VMS ids."""
    from fish_assets.tracks.aliases import find_aliases, names_on

    if not step.picked(raw_tracks) or (found := find_aliases(step.table(raw_tracks, COMPANIONS))).is_empty():
        return Output(schemas.ALIASES.dtypes.to_frame())
    by_day = [(day, *pair) for day in step.picked(raw_tracks) for pair in names_on(found, day).items()]
    note = f"{found.height:,} ids travel as one with another, and count as the same boat"
    return Output(found, notes=[note], parts=pl.DataFrame(by_day, ["part", "alias", "vessel_id"], orient="row"))


@daily_asset(
    "tracks",
    schemas.CLEAN_FIXES,
    needs=[same(raw_tracks, 1, 1), parts(vessel_aliases), REGISTER],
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
def clean_tracks(step: Step[CleaningSettings]) -> Output:
    """Fixes without conflicts and jumps, each with a speed, a course and a gear, and the ledger of what went."""
    from fish_assets.tracks import aliases, cleaning
    from fish_assets.tracks.fixes import during

    merged = around(step, raw_tracks, cleaning.MARGIN_HOURS, cleaning.MARGIN_ROWS)
    second_ids = step.parts(vessel_aliases)
    names = {} if second_ids is None else dict(second_ids.rows())
    joined, doubles = aliases.as_one(merged, names)
    fixes, removed = cleaning.clean(joined, step.settings.max_speed_kn)
    removed = pl.concat([doubles.with_columns(rule=pl.lit("second_id")), removed])

    that_day = during(bounds_of(step))
    merged = merged.select("time", "copies").filter(that_day)
    fixes, removed = fixes.filter(that_day), removed.filter(that_day)
    measures: dict[str, float] = {}
    if (register := listed_in(step, vessel_files)) is not None and fixes.height:
        register = aliases.renamed(register, names) if names else register
        measures["registered_vessels"] = fixes.join(register, "vessel_id", "semi")["vessel_id"].n_unique()
    fixes = cleaning.with_gear(fixes, register, step.key)
    others, fixes = fixes.filter(gear=OTHER_SHIP), fixes.remove(gear=OTHER_SHIP)
    removed = pl.concat([removed, others.with_columns(rule=pl.lit(OTHER_SHIP))], how="diagonal")
    ledger = cleaning.ledger(merged, removed)
    unsound = (ledger["conflict"] + ledger["jump"]) / max(merged.height, 1)
    measures |= {**ledger, "unsound_share": unsound, "labelled": fixes["label"].count()}
    files = {"removed.parquet": removed, LEDGER: pl.DataFrame({"date": step.key} | ledger)}
    return Output(fixes, files, measures)
