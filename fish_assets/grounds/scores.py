"""Scores of test predictions, overall and by latitude zone."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fish_assets.grounds.classes import class_index
from fish_assets.grounds.schemas import CLASSES, PROBABILITIES
from fish_assets.learning import metrics
from fish_assets.quality.schema import SCORES

ZONE_DEGREES = 10
TEST = ["model", "protocol", "lead"]


def zone_name(south: float) -> str:
    return "-".join(
        f"{abs(edge):.0f}{'S' if edge < 0 else 'N' if edge else ''}" for edge in (south, south + ZONE_DEGREES)
    )


def _groups(predictions: pd.DataFrame) -> Iterator[tuple[tuple, str, pd.DataFrame]]:
    for test, rows in predictions.groupby(TEST, dropna=False, sort=False):
        yield test, "all", rows
        for south, zone in rows.groupby(rows["lat"] // ZONE_DEGREES * ZONE_DEGREES):
            yield test, zone_name(south), zone


def score_predictions(predictions: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table of scores, and the confusion matrices as a table of counts."""
    scores, confusions = [], []
    for test, group, rows in _groups(predictions):
        observed, predicted = class_index(rows["observed"]), class_index(rows["predicted"])
        counts = metrics.confusion(observed, predicted, len(CLASSES))
        by_class = metrics.per_class_scores(counts)
        hits, months = (observed == predicted).astype(float), pd.factorize(rows["month"], sort=True)[0]
        rps = metrics.ranked_probability_score(rows[PROBABILITIES].to_numpy(), observed)
        equal_odds = metrics.ranked_probability_score(np.full((len(rows), 3), 1 / 3), observed)
        values = {"accuracy": hits.mean(), "macro_f1": np.nanmean(by_class["f1"]), "rps": rps.mean()}
        values["rpss"] = 1 - rps.sum() / equal_odds.sum()
        values["accuracy_low"], values["accuracy_high"] = metrics.ratio_interval(hits, np.ones(len(rows)), months)
        values["rpss_low"], values["rpss_high"] = metrics.ratio_interval(equal_odds - rps, equal_odds, months)
        if rows["expected_cpue"].notna().all():
            values |= metrics.error_scores(rows["cpue"].to_numpy(), rows["expected_cpue"].to_numpy())
        scores += [(*test, group, metric, value, len(rows)) for metric, value in values.items()]
        for place, name in enumerate(CLASSES):
            class_group = name if group == "all" else f"{group} {name}"
            scores += [
                (*test, class_group, metric, each[place], counts[place].sum()) for metric, each in by_class.items()
            ]
            confusions += [
                (*test, group, name, other, count) for other, count in zip(CLASSES, counts[place], strict=True)
            ]
    return (
        pd.DataFrame(scores, columns=list(SCORES.dtypes)).astype({"lead": "Int64"}),
        pd.DataFrame(confusions, columns=[*TEST, "group", "observed", "predicted", "n"]).astype({"lead": "Int64"}),
    )
