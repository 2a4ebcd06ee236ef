"""The results of `voyages`, which name vessels."""

import json
from collections import Counter
from functools import partial

import polars as pl

from fish_assets.effort.assets.rasters import effort_settings
from fish_assets.engine.asset import Output, asset, every
from fish_assets.engine.scope import Step
from fish_assets.report.exports import csv_files, title_settings
from fish_assets.sharing import Masking
from fish_assets.tracks.assets import (
    clean_tracks,
    has_tracks,
    track_files,
    vessel_aliases,
)
from fish_assets.voyages import schemas
from fish_assets.voyages.assets.activity import feed_days, fishing_model
from fish_assets.voyages.assets.trips import voyages


def _rules(step: Step, ledger: pl.DataFrame) -> pl.DataFrame:
    """The reader's rules and then the cleaning rules, each with what it removed and what was left."""
    from fish_assets.tracks.cleaning import RULES

    removed: Counter[str] = Counter()
    for reasons in step.polars(track_files)["reasons"]:
        removed.update(json.loads(reasons))
    read = int(ledger["fixes_in"].sum()) + removed.total()
    counts = {"read from the files": 0, **removed} | {rule: int(ledger[rule].sum()) for rule in RULES}
    return pl.DataFrame({"rule": list(counts), "removed": list(counts.values())}).with_columns(
        left=read - pl.col("removed").cum_sum()
    )


@asset(
    "voyages",
    schemas.LEDGER,
    exports="voyages",
    when=has_tracks,
    settings=title_settings,
    min_vessels=lambda project: effort_settings(project).min_vessels,
    code_version=2,
    needs=[*map(every, (voyages, track_files, clean_tracks, feed_days, fishing_model, vessel_aliases))],
)
def voyages_results(step: Step) -> Output:
    """The voyages, the cleaning ledger and the test of fishing, as the files that a user takes away."""
    from fish_assets.report.page import render_page
    from fish_assets.voyages.classifier import score_table
    from fish_assets.voyages.report import voyage_sample
    from fish_assets.voyages.trips import summarise, write_geojson

    project, table, tested = step.project, step.polars(voyages), step.polars(fishing_model)
    ledger = step.polars(feed_days).join(step.polars(clean_tracks, "ledger.parquet"), "date", maintain_order="left")
    rules, scores = _rules(step, ledger), score_table(tested)
    tables = {"voyages": table.drop("path"), "ledger": ledger, "ledger_by_rule": rules}
    tables |= {"aliases": aliases} if (aliases := step.polars(vessel_aliases)).height else {}
    tables |= {"scores": scores, "test_predictions": tested} if tested.height else {}
    return Output(
        ledger,
        csv_files(tables, project)
        | {
            "voyages.geojson": partial(write_geojson, project.labelled(table)),
            "voyages.html": render_page(project.name, project.simulated, {"voyage_sample": voyage_sample(table)}),
            "summary.parquet": summarise(table, Masking(step.recipe.settings["min_vessels"])),
            "rules.parquet": rules,
            "scores.parquet": scores,
        },
    )
