"""The weight models and their trials, each pen's monthly weight, and the results."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from fish_assets.engine.asset import Asset, Output, asset, every
from fish_assets.engine.scope import Scope, Step
from fish_assets.errors import NotEnoughData, UserError
from fish_assets.frames import read_table
from fish_assets.learning.cards import CARD, card_settings, is_asked_for, model_card, read_card
from fish_assets.learning.promotion import Losses, promoted
from fish_assets.periods import shift, span
from fish_assets.project import Project
from fish_assets.quality.schema import SCORES, Rule
from fish_assets.report.exports import csv_files
from fish_assets.settings import suggest
from fish_assets.weight import schemas
from fish_assets.weight.assets.fish import (
    MIN_WEIGHED,
    clean_fish,
    fish_months,
    fitted_inputs,
    has_weight,
    raw_fish,
    undated_fish,
    weight_settings,
)
from fish_assets.weight.comparison import BASELINES, MODELS, Fitted, Task
from fish_assets.weight.scoring import predict_unseen, score_predictions
from fish_assets.weight.shapes import Inputs

if TYPE_CHECKING:
    from fish_assets.weight.served import Served

SET_ASIDE = "set_aside.parquet"
CURVE_POINTS, MIN_HELD_OUT = 60, 10


def _model_settings(scope: Scope) -> dict[str, Any]:
    return {"inputs": fitted_inputs(scope)} | card_settings(scope)


@asset("weight", schemas.VALIDATION, needs=[every(clean_fish)], settings=_model_settings, trains=True)
def weight_model(step: Step) -> Output:
    """The served model: chosen by cross-validation, then fitted on all weighed fish but the outliers."""
    from fish_assets.weight.saved import TRAINING, load_model, model_files
    from fish_assets.weight.served import choose

    fish, names, seed = step.polars(clean_fish), fitted_inputs(step.scope), step.project.seed
    training = fish.filter(pl.col("outlier_reason").is_null()).drop("outlier_reason")

    def contest(folder: Path, _: str) -> Losses | None:
        """On every other one of the fish that the served model has not seen."""
        values, numbered = [name for name in training.columns if name not in ("file", "row")], training.with_row_index()
        new = numbered.join(read_table(folder / TRAINING), values, "anti", nulls_equal=True)
        held = new.sort("index").gather_every(2)
        if (
            held.height < MIN_HELD_OUT
            or (rest := numbered.join(held, "index", "anti", maintain_order="left")).height < MIN_WEIGHED
        ):
            return None
        models = load_model(folder), choose(rest, Inputs.of(rest, names), seed)[0]
        return [np.log(model.predict(held) / held["weight_g"].to_numpy()) ** 2 for model in models]

    def train() -> Output:
        model, validation = choose(fish, Inputs.of(fish, names), seed)
        card = model_card(
            step, "auto", "cpu", validation.to_dicts(), exponent_beyond=model.law.exponent, **model.chosen()
        )
        return Output(validation, {CARD: card, **model_files(model, training, names)}, notes=[f"serves {model.mix}"])

    return promoted(step, weight_model, str(fish["date"].max() or "undated"), contest, train)


def _trial_asset(model: str) -> Asset:
    def is_wanted(project: Project) -> bool:
        return has_weight(project) and (model in ("auto", *BASELINES) or is_asked_for(model, project.weight))

    searched = ("birds", "rounds") if model.endswith("ssa_xgboost") else ()

    @asset(
        "weight",
        schemas.TESTED,
        name=f"weight_trial_{model}",
        description=f"Each weighed fish, outliers too, as predicted by a fit of `{model}` that never saw it.",
        when=is_wanted,
        needs=[every(clean_fish)],
        settings=lambda scope: _model_settings(scope) | weight_settings(scope.project).pick("test_from", *searched),
        trains=True,
    )
    def trial(step: Step) -> Output:
        from fish_assets.weight.outliers import find_outliers
        from fish_assets.weight.served import choose

        own, seed, names = weight_settings(step.project), step.project.seed, fitted_inputs(step.scope)
        fish = step.polars(clean_fish).drop("outlier_reason")
        if own.test_from and not 0 < fish.filter(pl.col("date") >= own.test_from).height <= fish.height - MIN_WEIGHED:
            raise NotEnoughData(
                f"weight.test_from needs {MIN_WEIGHED} weighed fish before {own.test_from}, and one from then."
            )

        def fit(training: pl.DataFrame) -> Fitted:
            is_outlier, _ = find_outliers(training, inputs := Inputs.of(training, names))
            return MODELS[model](Task(training.filter(~is_outlier), inputs, seed, own.birds, own.rounds))

        def predict(training: pl.DataFrame, test: pl.DataFrame) -> pl.DataFrame:
            if model == "auto":
                return choose(training, Inputs.of(training, names), seed)[0].weigh(test)
            return pl.DataFrame(
                {"predicted_weight_g": fit(training).predict(test), "weight_low_g": None, "weight_high_g": None}
            )

        tested = predict_unseen(fish, predict, own.test_from, seed).with_columns(model=pl.lit(model))
        if model == "auto":
            return Output(tested)
        whole, scores = fit(fish), score_predictions(tested).to_dicts()
        card = model_card(step, model, "cpu", scores, parameters=whole.parameters, convergence=whole.curve)
        return Output(tested, {CARD: card, **whole.files})

    return trial


TRIALS = {model: _trial_asset(model) for model in ("auto", *MODELS)}


def _served(step: Step) -> "Served":
    from fish_assets.weight.saved import load_model

    return step.scope.once("weight model", lambda: load_model(step.folder(weight_model)))


def _head_count(scope: Scope) -> dict[str, Any]:
    return weight_settings(scope.project).pick("head_count")


def _stock(step: Step, fish: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each pen's row, and the unweighed fish that were set aside."""
    from fish_assets.weight.stock import pen_weights, screened

    for (file,), own in fish.filter(pl.col("weight_g").is_null()).group_by("file"):
        for name, factor in _served(step).unit_doubts(own).items():
            raise UserError(
                f"{file}: the {name}s differ {factor:.0f}-fold from those of the weighed fish. "
                "State their unit in the header, or, if they have really grown so, add some weighed fish of their size."
            )
    doubtful = step.polars(clean_fish).drop_nulls("outlier_reason").select(*fish.columns, "outlier_reason").unique()
    marked = fish.join(doubtful, fish.columns, "left", nulls_equal=True, maintain_order="left")
    believed, set_aside = screened(_served(step), fish, marked["outlier_reason"].is_not_null())
    return pen_weights(_served(step), believed, weight_settings(step.project).head_count), set_aside


def _refuse_unknown_pens(step: Step, stock: pl.DataFrame) -> None:
    pens = sorted(set(stock["pen"].drop_nulls()))
    if set(step.picked(stock_weights)) >= set(fish_months(step.scope)):
        for pen in sorted(set(weight_settings(step.project).pens) - set(pens)):
            hint = (
                suggest(pen, pens)
                if pens
                else "No fish has a pen: add a pen column, or name each sheet or file after its pen."
            )
            raise UserError(f"weight.head_count names the pen '{pen}', which no fish has. {hint}")


@asset(
    "weight",
    schemas.STOCK,
    grain="month",
    keys=fish_months,
    needs=[
        every(raw_fish, lambda _, month: span(shift(month, -schemas.MONTHS_BACK), month)),
        every(weight_model),
        every(clean_fish),
    ],
    settings=_head_count,
    may_be_empty=True,
    rules=[
        Rule(
            "extrapolated_share",
            "most fish lie outside the weighed range; weigh a few of them",
            high=0.5,
            blocking=False,
        ),
        Rule("unusable_fish", "some fish have no weight and lack an input, and are left out", high=0, blocking=False),
        Rule(
            "implausible_fish", "some unweighed fish have an impossible size; see outliers.csv", high=0, blocking=False
        ),
    ],
    code_version=2,
)
def stock_weights(step: Step) -> Output:
    """Each pen's mean weight with its interval, its condition, its growth and its biomass."""
    from fish_assets.weight.stock import with_growth

    def stock_in(month: str) -> tuple[pl.DataFrame, pl.DataFrame]:
        return step.scope.once(("stock", month), lambda: _stock(step, read_table(step.files(raw_fish)[month])))

    if step.key not in step.picked(raw_fish):
        return Output(schemas.STOCK.dtypes.to_frame(), {SET_ASIDE: schemas.CLEAN_FISH.dtypes.to_frame()})
    *earlier, (now, set_aside) = map(stock_in, step.picked(raw_fish))
    used, measured = now["fish"].to_numpy().sum(), step.scope.records(raw_fish)[step.key].measures["rows"]
    return Output(
        with_growth(now, pl.concat([now.clear(), *(stock for stock, _ in earlier)])),
        {SET_ASIDE: set_aside},
        measures={
            "extrapolated_share": now["extrapolated"].to_numpy().sum() / max(used, 1),
            "unusable_fish": measured - used - set_aside.height,
            "implausible_fish": set_aside.height,
        },
    )


@asset(
    "weight",
    SCORES,
    exports="weight",
    when=has_weight,
    needs=[*map(every, (*TRIALS.values(), clean_fish, weight_model, stock_weights, undated_fish))],
    settings=lambda scope: _model_settings(scope) | _head_count(scope),
    code_version=2,
)
def weight_results(step: Step) -> Output:
    """Scores, fitted parameters, outliers and each pen's weights, as the files that a user takes away."""
    tried = {model: trial for model, trial in TRIALS.items() if step.picked(trial)}
    tested = pl.concat(map(step.polars, tried.values()))
    cards = {model: read_card(step.folder(tried[model])) for model in MODELS if model in tried}
    fitted = [(model, *parameter) for model, card in cards.items() for parameter in card["parameters"].items()]
    rounds = [(model, *point) for model, card in cards.items() for point in enumerate(card["convergence"])]
    served, fish = _served(step), step.polars(clean_fish)
    undated, set_aside = _stock(step, step.polars(undated_fish))
    _refuse_unknown_pens(step, stock := pl.concat([undated, step.polars(stock_weights)]))
    by_month = [step.polars(stock_weights, SET_ASIDE)] if step.picked(stock_weights) else []
    tables = {
        "scores": score_predictions(tested),
        "test_predictions": tested,
        "parameters": pl.DataFrame(
            [("auto", "exponent_beyond", served.law.exponent), *fitted],
            {"model": pl.String, "parameter": pl.String, "value": pl.Float64},
            orient="row",
        ),
        "convergence": pl.DataFrame(
            rounds, {"model": pl.String, "round": pl.Int64, "cv_mse": pl.Float64}, orient="row"
        ),
        "outliers": pl.concat([fish.drop_nulls("outlier_reason"), set_aside, *by_month]).drop("head_count"),
        "stock": stock,
    }
    files = csv_files(tables, step.project)
    tables |= {"fish": fish, "curve": served.along_size(fish, CURVE_POINTS)}
    measures = {
        "fish_in_pens": int(stock["fish"].sum()),
        "implausible_fish": tables["outliers"]["weight_g"].null_count(),
    }
    return Output(
        tables["scores"], files | {f"{name}.parquet": table for name, table in tables.items()}, dict(measures)
    )
