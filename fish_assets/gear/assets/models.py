"""The gear models, their predictions, and the mismatch list."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fish_assets.engine.asset import Asset, Output, asset, every, parts
from fish_assets.engine.scope import Scope, Step
from fish_assets.errors import NotEnoughData
from fish_assets.frames import read_table
from fish_assets.gear import schemas
from fish_assets.gear.assets.samples import (
    ALL_HABITS,
    INDEX,
    days_sailed,
    days_to_refit,
    gear_settings,
    has_gear,
    holdout_settings,
    samples_around,
    samples_of,
    track_habits,
    track_images,
    training_and_test,
)
from fish_assets.gear.image_models import IMAGE_MODELS
from fish_assets.learning.cards import CARD, card_settings, checkpoint_of, is_asked_for, model_card
from fish_assets.learning.promotion import Losses, later_half, promoted
from fish_assets.store.hashing import content_hash
from fish_assets.tracks.assets import daily_asset
from fish_assets.tracks.gears import UNKNOWN
from fish_assets.voyages.assets.trips import voyages

PROBABILITIES, BY_DAY = "probabilities.parquet", "by_day.parquet"
MODEL_NAMES = (*IMAGE_MODELS, "no_position", "majority")


def _verdicts(table: pl.DataFrame, **files: Any) -> Output:
    return Output(table, {PROBABILITIES: table, **files}, {"unsure": int(table["unsure"].sum())})


@asset(
    "gear",
    schemas.TEST_VERDICTS,
    when=has_gear,
    trains=True,
    evaluates=True,
    needs=ALL_HABITS,
    settings=holdout_settings,
    code_version=2,
)
def gear_holdout(step: Step) -> Output:
    """The test vessels and their voyages, as judged by `auto`, by the model without position, and by the baseline."""
    from fish_assets.gear.served import choose

    training, test, gears = training_and_test(step)
    served, validation = choose(training, gears, step.project.seed)
    names = {"auto": served.auto, "no_position": "no_position", "majority": "majority"}
    tested = pl.concat(served.classify(test, model).with_columns(model=pl.lit(name)) for name, model in names.items())
    return _verdicts(tested, **{CARD: model_card(step, "auto", "cpu", validation.to_dicts(), gears=gears)})


def drawn_voyages(step: Step) -> tuple[np.ndarray, list[str]]:
    images = np.concatenate([cube["image"].values for cube in step.cubes(track_images)])
    return images, step.polars(track_images, INDEX).filter(pl.col("weeded_out").is_null())["voyage_id"].to_list()


def _image_asset(model: str) -> Asset:
    def settings(scope: Scope) -> dict[str, Any]:
        return (
            holdout_settings(scope)
            | gear_settings(scope.project).pick("max_epochs")
            | scope.project.compute.pick("precision")
        )

    @asset(
        "gear",
        schemas.TEST_VERDICTS,
        trains=True,
        evaluates=True,
        needs=[*ALL_HABITS, every(track_images)],
        settings=settings,
        name=f"gear_{model}",
        description=f"The paper's `{model}` on track images, trained before the holdout, and its verdicts on it.",
        when=lambda project: is_asked_for(model, project.gear),
    )
    def image_model(step: Step) -> Output:
        device = step.use_device()
        from fish_assets.gear import networks, scoring

        own, (training, test, gears) = gear_settings(step.project), training_and_test(step)
        images, ids = drawn_voyages(step)
        labels, roles = scoring.image_roles(ids, training.heads, test.heads, gears)
        if missing := {"train", "validate", "test"} - set(roles):
            raise NotEnoughData(f"No track image is left to {missing.pop()} {model} on. Run with --models auto.")
        network, found, curves = networks.train_on_images(
            model, images, labels, roles, len(gears), own, step.project.seed, checkpoint_of(step, model)
        )
        tested = scoring.from_voyages(test.heads, np.array(ids)[roles == "test"].tolist(), found, training.heads, gears)
        scores = {"test_image_accuracy": float((found.argmax(axis=1) == labels[roles == "test"]).mean())}
        files = {
            CARD: model_card(step, model, device, scores, gears=gears, curves=curves),
            "model.keras": network.save,
        }
        return _verdicts(tested.with_columns(model=pl.lit(model)), **files)

    return image_model


image_models: Sequence[Asset] = [_image_asset(model) for model in IMAGE_MODELS]


@asset(
    "gear",
    schemas.VALIDATION,
    when=has_gear,
    trains=True,
    settings=card_settings,
    needs=[every(track_habits, days_to_refit), parts(voyages, days_to_refit)],
    code_version=2,
)
def gear_model(step: Step) -> Output:
    """The served model: chosen on the newest vessels, then refitted on all up to the last day of refitting."""
    from fish_assets.gear.classifier import learnable_gears
    from fish_assets.gear.served import Served, choose

    days, seed = step.picked(track_habits), step.project.seed

    def contest(folder: Path, trained_to: str) -> Losses | None:
        if not (held := later_half([day for day in days if day > trained_to])):
            return None
        earlier, later = samples_around(step, held[0])
        incumbent = Served.load(folder)
        if incumbent.gears != learnable_gears(earlier.heads):
            return None
        return [model.surprises(later) for model in (incumbent, choose(earlier, incumbent.gears, seed)[0])]

    def train() -> Output:
        samples = samples_of(step)
        served, validation = choose(samples, learnable_gears(samples.heads), seed)
        return Output(validation, {CARD: model_card(step, "auto", "cpu", validation.to_dicts()), **served.files()})

    return promoted(step, gear_model, days[-1], contest, train)


def _classified(step: Step, vessels: bool) -> pl.DataFrame:
    from fish_assets.gear.served import Served

    served = step.scope.once("served", lambda: Served.load(step.folder(gear_model)))
    if not step.picked(track_habits):
        return served.no_verdicts()
    samples = samples_of(step, vessels)
    return served.classify(samples[samples.heads["voyage_id"].is_null() == vessels])


@daily_asset(
    "gear",
    schemas.VERDICTS,
    when=has_gear,
    threaded=False,
    needs=[parts(voyages), every(track_habits, days_sailed), every(gear_model)],
)
def gear_predictions(step: Step) -> Output:
    """The gear of each voyage that ends on this day."""
    return _verdicts(_classified(step, vessels=False))


@asset(
    "gear",
    schemas.VERDICTS,
    when=has_gear,
    needs=[*ALL_HABITS, every(gear_model)],
    settings=lambda scope: scope.project.pick("timezone"),
)
def vessel_gear(step: Step) -> Output:
    """The gear of each vessel. One that declared none enters the effort rasters under it, if it is sure."""
    table = _classified(step, vessels=True)
    day = pl.col("start").dt.convert_time_zone(step.project.timezone).dt.to_string("%Y-%m-%d")
    active = step.polars(track_habits).filter(gear=UNKNOWN).select("vessel_id", date=day).unique()
    guesses = table.filter(~pl.col("unsure"), declared=UNKNOWN).select("vessel_id", "predicted")
    by_day = active.join(guesses, "vessel_id").sort("date", "vessel_id")
    versions = {str(date): content_hash(rows) for (date,), rows in by_day.group_by("date", maintain_order=True)}
    return Output(
        table, {PROBABILITIES: table, BY_DAY: by_day}, {"undeclared_vessels_placed": guesses.height}, parts=versions
    )


@asset(
    "gear",
    schemas.JUDGED,
    when=has_gear,
    trains=True,
    evaluates=True,
    may_be_empty=True,
    needs=ALL_HABITS,
    settings=card_settings,
    code_version=2,
)
def gear_mismatches(step: Step) -> Output:
    """Every moving vessel, ranked by how improbable its declared gear is to models that never saw its label."""
    from fish_assets.gear.classifier import learnable_gears
    from fish_assets.gear.mismatches import judge

    samples = samples_of(step)
    judged = judge(samples, learnable_gears(samples.heads), step.project.seed)
    return Output(judged, measures={"listed": judged["reasons"].count()})


def guessed_gears(step: Step) -> pl.DataFrame | None:
    """The predicted gear of the undeclared vessels of a step's day, if there are any."""
    if not step.picked(vessel_gear):
        return None
    return read_table(step.scope.folder(vessel_gear) / BY_DAY).filter(date=step.key).drop("date")
