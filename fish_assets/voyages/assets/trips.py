"""Port events and voyages."""

import polars as pl

from fish_assets.engine.asset import Output, asset, every, same
from fish_assets.engine.ingest import source_files_of
from fish_assets.engine.scope import Step
from fish_assets.store.hashing import content_hash
from fish_assets.tracks.assets import (
    PORT_LIST,
    clean_tracks,
    daily_asset,
    has_tracks,
    port_files,
    track_settings,
    tracks_and,
)
from fish_assets.voyages import schemas
from fish_assets.voyages.assets.harbours import harbours, with_port_state


@daily_asset(
    "voyages",
    schemas.STRETCHES,
    needs=[same(clean_tracks, 1, 1), PORT_LIST],
    settings=tracks_and("max_speed_kn", ports=True),
)
def port_events(step: Step) -> Output:
    """Each vessel's day as stretches in port and at sea. A change between them is a departure or an arrival."""
    from fish_assets.voyages.trips import stretches

    return Output(
        stretches(with_port_state(step), harbours(step), track_settings(step.project).max_speed_kn),
        sources=source_files_of(step, port_files),
    )


@asset(
    "voyages",
    schemas.VOYAGES,
    needs=[every(port_events)],
    settings=lambda scope: tracks_and("max_speed_kn")(scope) | {"by_day": scope.project.gear is not None},
    when=has_tracks,
    may_be_empty=True,
)
def voyages(step: Step) -> Output:
    """Every voyage, from its last fix in port to its first one back, across days, months and years."""
    from fish_assets.voyages.trips import assemble_voyages

    table = assemble_voyages(step.polars(port_events), track_settings(step.project).max_speed_kn)
    versions = {}
    if step.project.gear:  # whose daily assets each depend on the voyages that end on their day
        by_day = with_days(table.drop("path"), step.project.timezone).partition_by("last_day", as_dict=True)
        versions = {str(day): content_hash(rows) for (day,), rows in by_day.items()}
    return Output(table, measures={"whole_voyages": table.filter("start_seen", "end_seen").height}, parts=versions)


def with_days(table: pl.DataFrame, timezone: str) -> pl.DataFrame:
    first, last = (
        pl.col(end).dt.convert_time_zone(timezone).dt.date().cast(pl.String) for end in ("departure", "arrival")
    )
    return table.with_columns(first_day=first, last_day=last)
