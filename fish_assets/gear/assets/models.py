"""The gear models, their predictions, and the mismatch list."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl

from fish_assets.cubes import open_cube
from fish_assets.engine.asset import NETWORK_KINDS, TREE_KINDS, Asset, Output, asset, every, parts
from fish_assets.engine.settings import In, has
from fish_assets.engine.step import Step
from fish_assets.errors import NotEnoughData
from fish_assets.gear import schemas
from fish_assets.gear.assets.samples import (
    ALL_HABITS,
    INDEX,
    HoldoutSettings,
    days_sailed,
    days_to_refit,
    samples_around,
    samples_of,
    track_habits,
    track_images,
    training_and_test,
    with_thinned_copies,
)
from fish_assets.gear.image_models import IMAGE_MODELS
from fish_assets.gear.settings import Gear
from fish_assets.learning.cards import CARD, ModelSettings, Precision, asked_for, model_card
from fish_assets.learning.promotion import Losses, ServedSettings, served_output
from fish_assets.learning.splits import held_out_from
from fish_assets.tracks.assets import DaySettings, daily_asset
from fish_assets.tracks.gears import UNKNOWN
from fish_assets.voyages.assets.trips import voyages

PROBABILITIES, TYPICAL = "probabilities.parquet", "typical.parquet"
MODEL_NAMES = (*IMAGE_MODELS, "no_position", "majority")
_TRIAL: dict[str, Any] = {"trains": True, "evaluates": True, "kinds": TREE_KINDS}


class NetworkSettings(HoldoutSettings):
    max_epochs: Annotated[int, In("gear")]
    vgg_weights: Annotated[tuple[Path | str, ...], In("gear")]
    precision: Precision


class ServingSettings(DaySettings, ServedSettings):
    pass


def _verdicts(table: pl.DataFrame, files: dict[str, Any] | None = None) -> Output:
    return Output(table, {PROBABILITIES: table, **(files or {})}, {"unsure": table["unsure"].sum()})


@asset("gear", schemas.TEST_VERDICTS, when=has("gear"), needs=ALL_HABITS, **_TRIAL)
def gear_holdout(step: Step[HoldoutSettings]) -> Output:
    """The test vessels and their voyages, as judged by `auto`, by the model without position, and by the baseline."""
    from fish_assets.gear.served import choose

    training, test, gears = training_and_test(step)
    served, validation = choose(training, gears, step.settings.seed)
    names = {"auto": served.auto, "no_position": "no_position", "majority": "majority"}
    tested = pl.concat(served.classify(test, model).with_columns(model=pl.lit(name)) for name, model in names.items())
    return _verdicts(tested, {CARD: model_card(step, "auto", validation.to_dicts(), gears=gears)})


def _image_asset(model: str) -> Asset:
    @asset(
        "gear",
        schemas.TEST_VERDICTS,
        needs=[*ALL_HABITS, every(track_images)],
        compares=True,
        name=f"gear_{model}",
        description=f"The paper's `{model}` on track images, trained before the holdout, and its verdicts on it.",
        when=asked_for(model, "gear"),
        **_TRIAL | {"kinds": NETWORK_KINDS},
    )
    def image_model(step: Step[NetworkSettings]) -> Output:
        device = step.use_device()
        from fish_assets.gear import networks, scoring

        settings, (training, test, gears) = step.settings, training_and_test(step)
        images = np.concatenate([open_cube(cube)["image"].values for cube in step.cubes(track_images).values()])
        ids = step.table(track_images, INDEX).filter(pl.col("weeded_out").is_null())["voyage_id"]
        labels, roles = scoring.image_roles(ids.to_list(), training.heads, test.heads, gears)
        if missing := {"train", "validate", "test"} - set(roles):
            raise NotEnoughData(f"No track image is left to {missing.pop()} {model} on. Run with --models auto.")
        options = Gear(max_epochs=settings.max_epochs, vgg_weights=settings.vgg_weights)
        network, found, curves = networks.train_on_images(
            model, images, labels, roles, len(gears), options, settings.seed, step.checkpoint()
        )
        tested = scoring.from_voyages(test.heads, ids.filter(roles == "test").to_list(), found, training.heads, gears)
        scores = {"test_image_accuracy": float((found.argmax(axis=1) == labels[roles == "test"]).mean())}
        card = model_card(step, model, scores, device, gears=gears, curves=curves)
        return _verdicts(tested.with_columns(model=pl.lit(model)), {CARD: card, "model.keras": network.save})

    return image_model


image_models = [_image_asset(model) for model in IMAGE_MODELS]


@asset(
    "gear",
    schemas.VALIDATION,
    when=has("gear"),
    trains=True,
    kinds=TREE_KINDS,
    needs=[every(track_habits, days_to_refit), parts(voyages, days_to_refit)],
)
def gear_model(step: Step[ServingSettings]) -> Output:
    """The served model: chosen on the newest vessels, then refitted on all up to the last day of refitting."""
    from fish_assets.gear.classifier import learnable_gears
    from fish_assets.gear.served import ServedGear, choose

    days, seed = step.picked(track_habits), step.settings.seed

    def train() -> tuple[Output, dict]:
        samples = with_thinned_copies(step, samples_of(step))
        served, validation = choose(samples, learnable_gears(samples.heads), seed)
        return Output(validation, served.files()), model_card(step, "auto", validation.to_dicts())

    def losses(champion: Path, trained_to: str) -> Losses | None:
        if not (first := held_out_from(days, trained_to)):
            return None
        earlier, later = samples_around(step, first)
        return ServedGear.load(champion).against_a_new_fit(earlier, later, seed)

    return served_output(step, days[-1], train, losses)


def _classified(step: Step, vessels: bool) -> pl.DataFrame:
    from fish_assets.gear.served import ServedGear

    served = step.once("served", lambda: ServedGear.load(step.folder(gear_model)))
    if not step.picked(track_habits):
        return served.no_verdicts()
    return served.classify(samples_of(step, vessels, trips=not vessels))


@daily_asset(
    "gear",
    schemas.VERDICTS,
    when=has("gear"),
    needs=[parts(voyages), every(track_habits, days_sailed), every(gear_model)],
)
def gear_predictions(step: Step) -> Output:
    """The gear of each voyage that ends on this day."""
    return _verdicts(_classified(step, vessels=False))


@asset("gear", schemas.VERDICTS, when=has("gear"), needs=[every(track_habits), every(gear_model)])
def vessel_gear(step: Step[DaySettings]) -> Output:
    """The gear of each vessel. One that declared none enters the effort rasters under it, if it is sure."""
    table = _classified(step, vessels=True)
    day = pl.col("start").dt.convert_time_zone(step.settings.timezone).dt.to_string("%Y-%m-%d")
    active = step.table(track_habits).filter(gear=UNKNOWN).select("vessel_id", part=day).unique()
    guesses = table.filter(~pl.col("unsure"), declared=UNKNOWN).select("vessel_id", "predicted")
    by_day = active.join(guesses, "vessel_id").sort("part", "vessel_id")
    return Output(table, {PROBABILITIES: table}, {"undeclared_vessels_placed": guesses.height}, parts=by_day)


@asset("gear", schemas.JUDGED, when=has("gear"), may_be_empty=True, needs=ALL_HABITS, **_TRIAL)
def gear_mismatches(step: Step[ModelSettings]) -> Output:
    """Every moving vessel, ranked by how improbable its declared gear is to models that never saw its label."""
    from fish_assets.gear.classifier import learnable_gears
    from fish_assets.gear.mismatches import judge, typical_boats

    samples = samples_of(step)
    judged = judge(samples, learnable_gears(samples.heads), step.settings.seed)
    return Output(
        judged, {PROBABILITIES: judged, TYPICAL: typical_boats(judged)}, {"listed": judged["reasons"].count()}
    )
