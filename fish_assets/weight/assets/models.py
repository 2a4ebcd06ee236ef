"""The served weight model, and the trials of all models."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import polars as pl

from fish_assets.engine.asset import Asset, Output, asset, every
from fish_assets.engine.settings import In, has
from fish_assets.engine.step import Step
from fish_assets.frames import read_table
from fish_assets.learning.cards import CARD, ModelSettings, asked_for, model_card, read_card
from fish_assets.learning.promotion import Losses, ServedSettings, served_output
from fish_assets.weight import schemas
from fish_assets.weight.assets.fish import clean_fish
from fish_assets.weight.comparison import BASELINES, MODELS, Fitted, Task
from fish_assets.weight.scoring import predict_unseen, score_predictions
from fish_assets.weight.shapes import Inputs


class TrialSettings(ModelSettings):
    test_from: Annotated[str | None, In("weight")]


class SearchSettings(TrialSettings):
    birds: Annotated[int, In("weight")]
    rounds: Annotated[int, In("weight")]


def input_names(step: Step) -> list[str]:
    return step.summary(clean_fish)["inputs"]


@asset("weight", schemas.VALIDATION, needs=[every(clean_fish)], trains=True, may_be_empty=True)
def weight_model(step: Step[ServedSettings]) -> Output:
    """The served model: chosen by cross-validation, then fitted on all weighed fish but the outliers."""
    from fish_assets.weight.served import TRAINING, ServedWeight, choose

    fish, names, seed = step.table(clean_fish), input_names(step), step.settings.seed
    if not names:
        return Output(schemas.VALIDATION.dtypes.to_frame())
    training = fish.filter(pl.col("outlier_reason").is_null()).drop("outlier_reason")

    def train() -> tuple[Output, dict]:
        model, validation = choose(fish, Inputs.of(fish, names), seed)
        details = {"input_names": names, "exponent_beyond": model.law.exponent, **model.chosen()}
        output = Output(validation, {**model.files(), TRAINING: training}, notes=[f"serves {model.mix}"])
        return output, model_card(step, "auto", validation.to_dicts(), **details)

    def losses(champion: Path, _: str) -> Losses | None:
        if read_card(champion)["input_names"] != names:
            return None
        return ServedWeight.load(champion).against_a_new_fit(read_table(champion / TRAINING), training, names, seed)

    return served_output(step, str(fish["date"].max() or "undated"), train, losses)


def _tested(step: Step, model: str, predict: Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
    fish = step.table(clean_fish).drop("outlier_reason")
    return predict_unseen(fish, predict, step.settings.test_from, step.settings.seed).with_columns(model=pl.lit(model))


def _auto_trial(step: Step[TrialSettings]) -> Output:
    from fish_assets.weight.served import choose

    if not input_names(step):
        return Output(schemas.TESTED.dtypes.to_frame())

    def predict(training: pl.DataFrame, test: pl.DataFrame) -> pl.DataFrame:
        return choose(training, Inputs.of(training, input_names(step)), step.settings.seed)[0].weigh(test)

    return Output(_tested(step, "auto", predict))


def _paper_trial(step: Step, model: str, **search: int) -> Output:
    from fish_assets.weight.outliers import find_outliers

    if not input_names(step):
        return Output(schemas.TESTED.dtypes.to_frame())

    def fit(training: pl.DataFrame) -> Fitted:
        is_outlier, _ = find_outliers(training, inputs := Inputs.of(training, input_names(step)))
        return MODELS[model](Task(training.filter(~is_outlier), inputs, step.settings.seed, **search))

    def predict(training: pl.DataFrame, test: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame(
            {"predicted_weight_g": fit(training).predict(test), "weight_low_g": None, "weight_high_g": None}
        )

    tested, on_all = _tested(step, model, predict), fit(step.table(clean_fish))
    card = model_card(
        step, model, score_predictions(tested).to_dicts(), parameters=on_all.parameters, convergence=on_all.curve
    )
    return Output(tested, {CARD: card, **on_all.files})


def _trial_asset(model: str) -> Asset:
    def plain(step: Step[TrialSettings]) -> Output:
        return _auto_trial(step) if model == "auto" else _paper_trial(step, model)

    def searched(step: Step[SearchSettings]) -> Output:
        return _paper_trial(step, model, birds=step.settings.birds, rounds=step.settings.rounds)

    declare = asset(
        "weight",
        schemas.TESTED,
        name=f"weight_trial_{model}",
        description=f"Each weighed fish, outliers too, as predicted by a fit of `{model}` that never saw it.",
        when=has("weight") if model in ("auto", *BASELINES) else asked_for(model, "weight"),
        needs=[every(clean_fish)],
        trains=True,
        may_be_empty=True,
        compares=model not in ("auto", *BASELINES),
    )
    return declare(searched if model.endswith("ssa_xgboost") else plain)


TRIALS = {model: _trial_asset(model) for model in ("auto", *MODELS)}
