"""The gear system's results, as the files that a user takes away."""

import numpy as np
import polars as pl

from fish_assets.cubes import open_cube
from fish_assets.engine.asset import Output, asset, every
from fish_assets.engine.settings import has
from fish_assets.engine.step import Step
from fish_assets.gear.assets.models import (
    PROBABILITIES,
    gear_holdout,
    gear_mismatches,
    gear_predictions,
    image_models,
    vessel_gear,
)
from fish_assets.gear.assets.samples import INDEX, track_images
from fish_assets.learning.cards import read_card
from fish_assets.quality.schema import SCORES
from fish_assets.report.exports import Labels


def _pictures(step: Step, voyage_ids: set[str]) -> dict[str, np.ndarray]:
    """The days' images follow each other in the order of their index, so only the days that hold one are opened."""
    drawn = step.table(track_images, INDEX).filter(pl.col("weeded_out").is_null())["voyage_id"]
    cubes, counts = step.cubes(track_images), step.measures(track_images, "rows")
    places = [(cube, place) for day, cube in cubes.items() for place in range(int(counts[day]))]
    return {
        voyage: open_cube(cube)["image"][place].values
        for voyage, (cube, place) in zip(drawn, places, strict=True)
        if voyage in voyage_ids
    }


@asset(
    "gear",
    SCORES,
    exports="gear",
    when=has("gear"),
    needs=[*map(every, (gear_holdout, *image_models, gear_predictions, vessel_gear, gear_mismatches, track_images))],
)
def gear_results(step: Step[Labels]) -> Output:
    """Scores, each vessel's and voyage's gear, and the mismatch list."""
    from fish_assets.gear import report
    from fish_assets.gear.mismatches import in_line_with
    from fish_assets.gear.scoring import confusion_table, score_predictions

    trials = [trial for trial in (gear_holdout, *image_models) if step.picked(trial)]
    cards = [read_card(step.folder(trial)) for trial in trials]
    tested, gears = pl.concat(step.table(trial, PROBABILITIES) for trial in trials), cards[0]["gears"]
    trips, index = step.table(gear_predictions, PROBABILITIES), step.table(track_images, INDEX)
    judged = step.table(gear_mismatches)
    ids = trips.group_by("vessel_id", "declared").agg(voyages=pl.col("voyage_id").sort().str.join(" "))
    listed = judged.drop_nulls("reasons").join(ids, ["vessel_id", "declared"], "left", maintain_order="left")
    examples = report.examples_to_show(trips, index, gears)
    images = _pictures(step, set(examples["voyage_id"]))
    pictures = {voyage: report.as_png(image) for voyage, image in images.items()}

    is_vessel = pl.col("voyage_id").is_null()
    scores, confusion = score_predictions(tested, gears), confusion_table(tested.filter(is_vessel))
    files = step.settings.csv_files(
        scores=scores,
        confusion=confusion,
        test_predictions=tested.filter(is_vessel).select("model", pl.exclude("model", "voyage_id")),
        test_predictions_by_voyage=tested.remove(is_vessel).select("model", pl.exclude("model")),
        vessels=in_line_with(step.table(vessel_gear, PROBABILITIES), step.table(gear_mismatches, PROBABILITIES)).drop(
            "voyage_id"
        ),
        voyages=trips,
        mismatches=listed.with_columns(note=pl.lit("a lead, not proof")),
    )
    files["confusion.parquet"] = confusion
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
    return Output(scores, files, summary=summary)
