"""The results of `voyages`, which name vessels."""

from functools import partial
from typing import Annotated

import polars as pl

from fish_assets.engine.asset import Output, asset, every
from fish_assets.engine.manifest import rejected_by_reason
from fish_assets.engine.settings import In, has
from fish_assets.engine.step import Step
from fish_assets.monitoring.assets.events import REGISTERED, vessel_events, vessel_months
from fish_assets.report.exports import PageSettings
from fish_assets.sharing import Masking
from fish_assets.tracks.assets import LEDGER, clean_tracks, track_files, vessel_aliases
from fish_assets.voyages import schemas
from fish_assets.voyages.assets.activity import RUNS, feed_days, fishing_model, vessel_cell_hours
from fish_assets.voyages.assets.trips import voyages
from fish_assets.words import speaking

MinVessels = Annotated[int, In("daily_effort")]


class ResultSettings(PageSettings):
    timezone: str
    min_vessels: MinVessels


@asset(
    "voyages",
    schemas.LEDGER,
    exports="voyages",
    when=has("tracks"),
    masked_by="min_vessels",
    needs=[
        *map(every, (voyages, track_files, clean_tracks, feed_days, fishing_model, vessel_aliases)),
        *map(every, (vessel_cell_hours, vessel_events, vessel_months)),
    ],
)
def voyages_results(step: Step[ResultSettings]) -> Output:
    """The voyages, the events, the vessels' months, the cleaning ledger and the test of fishing."""
    from fish_assets.report.page import render_page
    from fish_assets.tracks.cleaning import ledger_by_rule
    from fish_assets.voyages.classifier import score_table
    from fish_assets.voyages.report import voyage_sample
    from fish_assets.voyages.runs import with_fishing_hours
    from fish_assets.voyages.trips import summarise, write_geojson

    settings, table, tested = step.settings, step.table(voyages), step.table(fishing_model)
    table, events = with_fishing_hours(table, step.table(vessel_cell_hours, RUNS)), step.table(vessel_events)
    boats = step.table(vessel_months, REGISTERED)
    boats = boats.select("vessel_id", *(column for column in boats.drop("vessel_id") if column.count()))
    months = step.table(vessel_months).join(boats, "vessel_id", "left", maintain_order="left")
    ledger = step.table(feed_days).join(step.table(clean_tracks, LEDGER), "date", maintain_order="left")
    rules, scores = ledger_by_rule(ledger, rejected_by_reason(step.table(track_files))), score_table(tested)
    files = settings.csv_files(
        voyages=table.drop("path"), ledger=ledger, ledger_by_rule=rules, events=events, vessel_months=months
    )
    if (aliases := step.table(vessel_aliases)).height:
        files |= settings.csv_files(aliases=aliases)
    if tested.height:
        files |= settings.csv_files(scores=scores, test_predictions=tested)
    files["voyages.geojson"] = partial(write_geojson, settings.labelled(table))
    with speaking(settings.language):
        sample = voyage_sample(table, settings.timezone)
        files["voyages.html"] = render_page(settings.name, settings.simulated, {"voyage_sample": sample})
    by_kind = events.group_by("kind").agg(
        events=pl.len(), vessels=pl.col("vessel_id").n_unique(), strong=(pl.col("evidence") == "strong").sum()
    )
    files |= {
        "by_gear.parquet": summarise(table, Masking(settings.min_vessels)),
        "events.parquet": by_kind.sort("kind"),
        "rules.parquet": rules,
        "scores.parquet": scores,
    }
    return Output(ledger, files, summary={})
