"""Scores of test predictions, overall and by latitude zone."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from fish_assets.catch.schemas import CPUE
from fish_assets.frames import factorize
from fish_assets.grounds.classes import class_index
from fish_assets.grounds.schemas import CLASSES, PROBABILITIES, VERIFICATION
from fish_assets.learning.scores import (
    Group,
    Terms,
    accuracy_and_macro_f1,
    as_scores,
    class_terms,
    error_terms,
    one_class_rows,
    point_scores,
    ranked_probability_score,
    rmse_and_mae,
    score_rows,
)

ZONE_DEGREES = 10
TEST = ("model", "protocol", "lead")


def zone_name(south: float) -> str:
    """
    >>> zone_name(-10)
    '10S-0'
    """
    edges = south, south + ZONE_DEGREES
    return "-".join(f"{abs(edge):.0f}{'S' if edge < 0 else 'N' if edge else ''}" for edge in edges)


def _groups(predictions: pl.DataFrame) -> Iterator[tuple[Group, pl.DataFrame]]:
    for test, rows in predictions.group_by(TEST, maintain_order=True):
        yield Group(*test), rows
        zones = rows.with_columns(south=pl.col("lat") // ZONE_DEGREES * ZONE_DEGREES).partition_by(
            "south", as_dict=True
        )
        for (south,), zone in sorted(zones.items()):
            yield Group(*test)._replace(name=zone_name(south)), zone


def _formulas(sums: Terms) -> Terms:
    scores = accuracy_and_macro_f1(sums) | {
        "rps": sums["rps"] / sums["cases"],
        "rpss": 1 - sums["rps"] / sums["equal_odds"],
    }
    if "squared" not in sums:
        return scores
    of_rates = {"interval_coverage": sums["covered"] / sums["cases"], "top_lift": sums["lift"] / sums["months"]}
    return scores | rmse_and_mae(sums) | of_rates


def _terms(rows: pl.DataFrame) -> dict[str, np.ndarray]:
    observed, predicted = class_index(rows["observed"]), class_index(rows["predicted"])
    terms = class_terms(observed, predicted, len(CLASSES))
    terms["rps"] = ranked_probability_score(rows[PROBABILITIES].to_numpy(), observed)
    terms["equal_odds"] = ranked_probability_score(np.full(terms["hits"].shape, 1 / len(CLASSES)), observed)
    if rows["expected_cpue"].has_nulls():
        return terms
    # Summed over a month, `lift` is the mean rate of the fifth that was forecast best over that of all its cells.
    cpue, is_best = (
        pl.col("cpue"),
        pl.col("expected_cpue").rank("ordinal", descending=True) <= (pl.len() / 5).round().clip(1),
    )
    shares = rows.select(
        covered=cpue.is_between("cpue_low", "cpue_high"),
        lift=(cpue * is_best / is_best.sum() / cpue.mean()).fill_nan(0).over("month"),
        months=((cpue.mean() > 0) / pl.len()).over("month"),
    )
    errors = error_terms(rows["cpue"].to_numpy(), rows["expected_cpue"].to_numpy())
    return terms | errors | {column.name: column.to_numpy() for column in shares}


def verify(issued: pl.DataFrame, samples: pl.DataFrame) -> pl.DataFrame:
    """The scores of each model's forecast of each month whose catch has arrived."""
    truth = samples.select(*CPUE.key, "cpue", observed="class")
    both, rows = issued.join(truth, CPUE.key, maintain_order="left"), []
    for _, month in both.group_by(VERIFICATION.key, maintain_order=True):
        rows.append(month.row(0, named=True) | point_scores(_terms(month), _formulas) | {"n": month.height})
    return pl.DataFrame(rows, VERIFICATION.dtypes).fill_nan(None).sort(VERIFICATION.key)


def score_predictions(predictions: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The table of scores, whose intervals resample months, and the confusion matrices as a table of counts."""
    scores, confusions = [], []
    for group, rows in _groups(predictions):
        observed, months, terms = class_index(rows["observed"]), factorize(rows["month"])[1], _terms(rows)
        scores += score_rows(group, terms, _formulas, months)
        for place, name in enumerate(CLASSES):
            class_group = group._replace(name=name if group.name == "all" else f"{group.name} {name}")
            scores += one_class_rows(class_group, terms, place, months)
            counts = terms["predicted"][observed == place].sum(axis=0)
            confusions += [(*group, name, other, count) for other, count in zip(CLASSES, counts.tolist(), strict=True)]
    columns = [*TEST, "group", "observed", "predicted", "n"]
    return as_scores(scores), pl.DataFrame(confusions, columns, orient="row", schema_overrides={"lead": pl.Int64})
