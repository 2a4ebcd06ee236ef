"""The gear system's results, as the files that a user takes away."""

import json

import numpy as np
import polars as pl

from fish_assets.engine.asset import Output, asset, every
from fish_assets.engine.scope import Step
from fish_assets.frames import read_table
from fish_assets.gear.assets.models import (
    PROBABILITIES,
    gear_holdout,
    gear_mismatches,
    gear_predictions,
    image_models,
    vessel_gear,
)
from fish_assets.gear.assets.samples import INDEX, has_gear, track_images
from fish_assets.learning.cards import read_card
from fish_assets.quality.schema import SCORES
from fish_assets.report.exports import csv_files, title_settings

PICTURED_VESSELS, PICTURES_PER_VESSEL, SAMPLES_PER_GEAR = 50, 4, 6


def _pictures(step: Step, voyage_ids: set[str]) -> dict[str, np.ndarray]:
    pictures: dict[str, np.ndarray] = {}
    for index, cube in zip(step.files(track_images, INDEX).values(), step.cubes(track_images), strict=True):
        drawn = read_table(index).filter(pl.col("weeded_out").is_null())["voyage_id"]
        pictures |= {voyage: cube["image"][place].values for place, voyage in enumerate(drawn) if voyage in voyage_ids}
    return pictures


@asset(
    "gear",
    SCORES,
    exports="gear",
    when=has_gear,
    settings=title_settings,
    needs=[*map(every, (gear_holdout, *image_models, gear_predictions, vessel_gear, gear_mismatches, track_images))],
    code_version=2,
)
def gear_results(step: Step) -> Output:
    """Scores, each vessel's and voyage's gear, and the mismatch list with its page."""
    from fish_assets.gear.report import as_png, mismatch_page
    from fish_assets.gear.scoring import confusion_table, score_predictions
    from fish_assets.report.page import render_page

    project, tests = step.project, [one for one in (gear_holdout, *image_models) if step.picked(one)]
    cards = [read_card(step.folder(one)) for one in tests]
    tested, gears = pl.concat(step.polars(one, PROBABILITIES) for one in tests), cards[0]["gears"]
    trips, index, judged = (
        step.polars(gear_predictions, PROBABILITIES),
        step.polars(track_images, INDEX),
        step.polars(gear_mismatches),
    )
    drawn = trips.join(index.filter(pl.col("weeded_out").is_null()), "voyage_id", "semi").sort(
        "sea_hours", "voyage_id", descending=True
    )

    own_trips = trips.group_by("vessel_id", "declared").agg(voyages=pl.col("voyage_id").sort().str.join(" "))
    listed = judged.drop_nulls("reasons").join(own_trips, ["vessel_id", "declared"], "left", maintain_order="left")
    suspects = drawn.join(listed.head(PICTURED_VESSELS), ["vessel_id", "declared"], "semi")
    suspects = suspects.group_by("vessel_id", maintain_order=True).head(PICTURES_PER_VESSEL)
    examples = (
        drawn.filter(pl.col("declared").is_in(gears))
        .sort("voyage_id")
        .group_by("declared", maintain_order=True)
        .head(SAMPLES_PER_GEAR)
    )
    pictures = {
        voyage: as_png(image)
        for voyage, image in _pictures(step, {*suspects["voyage_id"], *examples["voyage_id"]}).items()
    }

    scores, is_vessel = score_predictions(tested, gears), pl.col("voyage_id").is_null()
    tables = {
        "scores": scores,
        "confusion": confusion_table(tested.filter(is_vessel)),
        "test_predictions": tested.filter(is_vessel).select("model", pl.exclude("model", "voyage_id")),
        "test_predictions_by_voyage": tested.remove(is_vessel).select("model", pl.exclude("model")),
        "vessels": step.polars(vessel_gear, PROBABILITIES).drop("voyage_id"),
        "voyages": trips,
        "mismatches": listed.with_columns(note=pl.lit("a lead, not proof")),
    }
    page = mismatch_page(listed, judged.height, suspects, pictures, PICTURED_VESSELS)
    summary = {
        "gears": gears,
        "curves": {card["model"]: card["curves"] for card in cards if "curves" in card},
        "weeding": dict(index["weeded_out"].fill_null("drawn").value_counts().sort("weeded_out").rows()),
        "examples": {
            gear: [pictures[voyage] for voyage in examples.filter(declared=gear)["voyage_id"]] for gear in gears
        },
        "last": step.picked(track_images)[-1],
        "listed": listed.height,
        "judged": judged.height,
    }
    return Output(
        scores,
        csv_files(tables, project)
        | {
            "mismatches.html": render_page(project.name, project.simulated, {"mismatches": page}),
            "summary.parquet": pl.DataFrame({"json": [json.dumps(summary)]}),
            "confusion.parquet": tables["confusion"],
        },
    )
