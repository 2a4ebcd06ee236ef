"""Port events, voyages, and the results that name vessels."""

import json
from collections import Counter
from functools import partial

import polars as pl

from fish_assets.defs.activity import COVERAGE, fishing_model, harbours, vessel_cell_hours, with_port_state
from fish_assets.defs.daily import (
    PORT_LIST,
    clean_tracks,
    daily_asset,
    has_tracks,
    port_files,
    track_files,
    track_settings,
    tracks_and,
)
from fish_assets.defs.declare import Output, asset, every, same
from fish_assets.defs.ingest import source_files_of
from fish_assets.defs.report import labelled
from fish_assets.defs.scope import Step
from fish_assets.errors import NotEnoughData
from fish_assets.store.hashing import content_hash
from fish_assets.voyages import schemas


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


def _rules(step: Step, ledger: pl.DataFrame) -> pl.DataFrame:
    """The reader's rules and then the cleaning rules, each with what it removed and what was left."""
    removed: Counter[str] = Counter()
    for reasons in step.polars(track_files)["reasons"]:
        removed.update(json.loads(reasons))
    read = int(ledger["fixes_in"].sum()) + removed.total()
    counts = {"read from the files": 0, **removed} | {
        rule: int(ledger[rule].sum()) for rule in ("duplicate", "conflict", "jump")
    }
    return pl.DataFrame({"rule": list(counts), "removed": list(counts.values())}).with_columns(
        left=read - pl.col("removed").cum_sum()
    )


@asset(
    "voyages",
    schemas.LEDGER,
    exports="voyages",
    when=has_tracks,
    settings=lambda scope: scope.project.pick("name", "simulated"),
    needs=[*map(every, (voyages, track_files, clean_tracks, vessel_cell_hours, fishing_model))],
)
def voyages_results(step: Step) -> Output:
    """The voyages, the cleaning ledger and the test of fishing, as the files that a user takes away."""
    from fish_assets.report import render_page
    from fish_assets.report.voyages import voyage_sample
    from fish_assets.voyages.classifier import score_table
    from fish_assets.voyages.trips import summarise, write_geojson

    if not step.picked(vessel_cell_hours):
        raise NotEnoughData("No day of vessel_cell_hours is materialized.")
    project, table, tested = step.project, step.polars(voyages), step.polars(fishing_model)
    ledger = step.polars(vessel_cell_hours, COVERAGE).join(
        step.polars(clean_tracks, "ledger.parquet"), "date", maintain_order="left"
    )
    rules, scores = _rules(step, ledger), score_table(tested)
    tables = {"voyages": table.drop("path"), "ledger": ledger, "ledger_by_rule": rules}
    tables |= {"scores": scores, "test_predictions": tested} if tested.height else {}
    return Output(
        ledger,
        {f"{name}.csv": labelled(rows, project) for name, rows in tables.items()}
        | {
            "voyages.geojson": partial(write_geojson, labelled(table, project)),
            "voyages.html": render_page(project.name, project.simulated, {"voyage_sample": voyage_sample(table)}),
            "summary.parquet": summarise(table),
            "rules.parquet": rules,
            "scores.parquet": scores,
        },
    )
