"""Vessels whose declared gear is improbable, judged by how they move at sea and by nothing else."""

import numpy as np
import polars as pl
from scipy.special import softmax

from fish_assets.gear.classifier import GearModel, fit, fit_temperature, labels_of, verdicts, vessel_blocks
from fish_assets.gear.samples import Samples
from fish_assets.progress import track

FOLDS = 4
MIN_SEA_HOURS = 8
LISTED_BELOW = 0.2
"""A vessel is listed when its declared gear is less probable than this."""
REASONS = 3


def _reasons(model: GearModel, suspects: Samples, typical: np.ndarray, predicted: np.ndarray) -> list[str]:
    """The features that did most to favour the predicted gear over the declared one."""
    import xgboost

    inputs, declared = model.inputs(suspects), labels_of(suspects.heads, model.gears)
    pushes = model.trees.predict(xgboost.DMatrix(inputs), pred_contribs=True)[:, :, :-1]
    names, texts = suspects.movement.columns, []
    for row, push in enumerate(pushes):
        strongest = np.argsort(push[declared[row]] - push[predicted[row]])[:REASONS]
        usual = typical[declared[row]]
        spelt = {place: ".1%" if names[place].startswith("share") else ".3g" for place in strongest}
        texts.append(
            "; ".join(
                f"{names[at]}: {inputs[row, at]:{form}} (usually {usual[at]:{form}})" for at, form in spelt.items()
            )
        )
    return texts


def judge(samples: Samples, gears: list[str], seed: int = 0) -> pl.DataFrame:
    """Every moving vessel with a learnable gear, most suspect first. No model saw the label of a vessel it judges."""
    labels = labels_of(samples.heads, gears)
    # Blocks are dealt out in turn, so that each fold holds vessels of every period.
    fold = vessel_blocks(samples.heads, 50 * FOLDS) % FOLDS
    judged = (samples.heads["voyage_id"].is_null() & (samples.heads["sea_hours"] >= MIN_SEA_HOURS)).to_numpy() & (
        labels >= 0
    )
    margins, models = np.zeros((len(labels), len(gears))), {}
    for held in track(np.unique(fold[judged]), "judging vessels, folds"):
        models[held] = fit("movement", samples[fold != held], gears, seed)
        margins[judged & (fold == held)] = models[held].margins(samples[judged & (fold == held)])
    probabilities = softmax(margins / fit_temperature(margins[judged], labels[judged]), axis=1)
    declared = probabilities[np.arange(len(labels)), labels]

    inputs = samples.movement.to_numpy()
    typical = np.array(
        [
            np.ma.masked_invalid(inputs[judged & (labels == gear)]).mean(axis=0).filled(np.nan)
            for gear in range(len(gears))
        ]
    )
    reasons = np.full(len(labels), None)
    for held, model in models.items():
        if (listed := judged & (fold == held) & (declared < LISTED_BELOW)).any():
            reasons[listed] = _reasons(model, samples[listed], typical, probabilities[listed].argmax(axis=1))
    table = verdicts(samples.heads, probabilities, gears).with_columns(
        declared_probability=declared.round(5), reasons=pl.Series(reasons.tolist(), dtype=pl.String)
    )
    return table.filter(judged).sort("declared_probability", "vessel_id").with_row_index("rank", 1)


def in_line_with(vessels: pl.DataFrame, judged: pl.DataFrame) -> pl.DataFrame:
    """A suspect gets the verdict of `judge`, since the served model learnt its label and would only repeat it."""
    key = ["vessel_id", "declared"]
    listed = judged.drop_nulls("reasons").select(
        *key, pl.selectors.by_name(vessels.drop(key).columns, require_all=False)
    )
    both = [vessels.join(listed, key, "anti").with_columns(listed=False), listed.with_columns(listed=True)]
    return (
        vessels.select(key)
        .join(pl.concat(both, how="diagonal"), key, maintain_order="left")
        .select(*vessels.columns, "listed")
    )
