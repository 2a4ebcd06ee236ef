"""Vessels whose declared gear is improbable, judged by how they move at sea and by nothing else."""

import numpy as np
import polars as pl
from scipy.special import softmax

from fish_assets.gear.classifier import fit, fit_temperature, labels_of, verdicts, vessel_ranks
from fish_assets.gear.samples import Samples
from fish_assets.gear.traits import TRAITS, reasons, traits_of
from fish_assets.progress import track
from fish_assets.threads import in_parallel

FOLDS = 4
JUDGED_SEA_HOURS, MIN_TEACHERS = 8, 2
LISTED_BELOW = 0.2
"""A vessel is listed when its declared gear is less probable than this."""


def _folds(heads: pl.DataFrame, is_judged: np.ndarray) -> np.ndarray:
    """Each gear's vessels are dealt out in turn, in the order first seen, so each fold has all gears and periods."""
    rows = heads.select("vessel_id", "gear", is_judged=is_judged, turn=vessel_ranks(heads))
    vessels = rows.sort("is_judged", maintain_order=True).unique("vessel_id", keep="last")
    order = vessels.sort("is_judged", pl.col("gear").cast(pl.String), "turn").select("vessel_id").with_row_index()
    return rows.join(order, "vessel_id", maintain_order="left")["index"].to_numpy() % FOLDS


def judge(samples: Samples, gears: list[str], seed: int = 0) -> pl.DataFrame:
    """Every moving vessel with a learnable gear, most suspect first. No model saw the label of a vessel it judges."""
    labels = labels_of(samples.heads, gears)
    is_moving = samples.heads["voyage_id"].is_null() & (samples.heads["sea_hours"] >= JUDGED_SEA_HOURS)
    judged = is_moving.to_numpy() & (labels >= 0)
    fold = _folds(samples.heads, judged)
    # Without other boats of its gear to learn from, a model would find any such boat improbable.
    teachers = np.zeros((FOLDS, len(gears)), int)
    np.add.at(teachers, (fold[judged], labels[judged]), 1)
    judged &= (teachers.sum(axis=0) - teachers)[fold, labels] >= MIN_TEACHERS
    margins = np.zeros((len(labels), len(gears)))

    def judge_fold(held: int) -> None:
        model = fit("movement", samples[fold != held], gears, seed)
        margins[judged & (fold == held)] = model.margins(samples[judged & (fold == held)])

    list(in_parallel(judge_fold, track(np.unique(fold[judged]), "judging vessels, folds")))
    probabilities = softmax(margins / fit_temperature(margins[judged], labels[judged]), axis=1)
    declared = probabilities[np.arange(len(labels)), labels]

    table = verdicts(samples.heads, probabilities, gears).with_columns(declared_probability=declared.round(5))
    table = table.hstack(traits_of(samples)).filter(judged)
    usual = {row["declared"]: row for row in typical_boats(table).iter_rows(named=True)}
    texts = [
        reasons(row, usual[row["declared"]], usual.get(row["predicted"], row))
        if row["declared_probability"] < LISTED_BELOW
        else None
        for row in table.iter_rows(named=True)
    ]
    table = table.with_columns(reasons=pl.Series(texts, dtype=pl.String))
    return table.sort("declared_probability", "vessel_id").with_row_index("rank", 1)


def typical_boats(judged: pl.DataFrame) -> pl.DataFrame:
    """The median traits of each declared gear."""
    return judged.group_by("declared").agg(pl.col(list(TRAITS)).median()).sort("declared")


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
