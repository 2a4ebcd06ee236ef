"""Rules from conditions to a catch band, read off the lattice, and the paper's ranking by support."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import polars as pl
from scipy import stats

from fish_assets.habitat.bands import CATCH
from fish_assets.habitat.lattice import AND, Lattice

MIN_RECORDS = 5
SIGNIFICANCE = 0.05

Premise = tuple[int, ...]
"""Conditions, as rows of the table of bands."""


def catch_bands(bands: pl.DataFrame) -> list[int]:
    """Their rows, from high to low."""
    return (bands["factor"] == CATCH).arg_true().reverse().to_list()


def meets(incidence: np.ndarray, premise: Premise) -> np.ndarray:
    return np.asarray(incidence[:, list(premise)].all(axis=1))


def premises_of(lattice: Lattice, bands: pl.DataFrame, band: int | None = None) -> list[Premise]:
    """The conditions of the concepts with enough records, or of those among them that have one catch band."""
    wanted = (lattice.sizes >= MIN_RECORDS) & (True if band is None else lattice.intents[:, band])
    conditions = np.unique(lattice.intents[wanted] & (bands["factor"] != CATCH).to_numpy(), axis=0)
    return [tuple(np.flatnonzero(row).tolist()) for row in conditions if row.any()]


def _without_redundancy(premises: list[Premise], incidence: np.ndarray, band: int) -> Iterator[Premise]:
    """Each premise, less the conditions that do not raise its confidence by more than chance would (Fisher's test)."""
    patterns, counts = np.unique(incidence, axis=0, return_counts=True)

    @cache
    def tally(premise: Premise) -> tuple[int, int]:
        inside = counts * meets(patterns, premise)
        return inside.sum(), inside[patterns[:, band]].sum()

    @cache
    def reduced(premise: Premise) -> Premise:
        if not premise:
            return premise
        shorter = [premise[:place] + premise[place + 1 :] for place in range(len(premise))]
        (records, hits), (all_records, all_hits) = tally(premise), np.array(list(map(tally, shorter))).T
        chance = stats.hypergeom.sf(hits - 1, all_records, all_hits, records)
        return premise if chance.max() < SIGNIFICANCE else reduced(shorter[chance.argmax()])

    return filter(None, sorted(set(map(reduced, premises))))


def confidence_interval(hit: np.ndarray, cell: np.ndarray) -> tuple[float, float]:
    """Wilson's 95% interval of a share, with the records counted for as little as their cells' likeness implies."""
    _, cell, records = np.unique(cell, return_inverse=True, return_counts=True)
    if (cells := len(records)) < 2:
        return 0, 1
    share = hit.mean()
    variance = (np.bincount(cell, hit - share) ** 2).sum() / len(hit) ** 2 * cells / (cells - 1)
    effective = min(share * (1 - share) / variance, len(hit)) if variance > 1e-15 else cells
    spread = stats.t.ppf(0.975, cells - 1) ** 2 / effective
    half = np.sqrt(spread * (share * (1 - share) + spread / 4))
    return max((share + spread / 2 - half) / (1 + spread), 0), min((share + spread / 2 + half) / (1 + spread), 1)


def find_rules(lattice: Lattice, incidence: np.ndarray, cell: np.ndarray, bands: pl.DataFrame) -> list[dict]:
    """By catch band from high to low, and then by the low end of their confidence."""
    rules = []
    for band in catch_bands(bands):
        of_band, usual = [], incidence[:, band].mean()
        for premise in _without_redundancy(premises_of(lattice, bands, band), incidence, band):
            inside = meets(incidence, premise)
            hit = incidence[inside, band]
            if hit.mean() <= usual:  # better than each of its parts, and still no better than no condition
                continue
            low, high = confidence_interval(hit, cell[inside])
            conditions = " and ".join(bands["text"].gather(list(premise)))
            of_band.append(
                {
                    "catch_band": bands["band"][band],
                    "rule": f"{conditions[0].upper()}{conditions[1:]}: {bands['band'][band]} catch",
                    "conditions": AND.join(bands["attribute"].gather(list(premise))),
                    "records": len(hit),
                    "cells": len(np.unique(cell[inside])),
                    "hits": int(hit.sum()),
                    "support": hit.sum() / len(incidence),
                    "confidence": hit.mean(),
                    "confidence_low": low,
                    "confidence_high": high,
                    "lift": hit.mean() / usual,
                    "lift_low": low / usual,
                    "lift_high": high / usual,
                }
            )
        of_band.sort(key=lambda rule: (-rule["confidence_low"], -rule["hits"]))
        for rank, rule in enumerate(of_band, 1):
            rules.append(
                rule | {"rank": rank, "support_rank": 1 + sum(other["hits"] > rule["hits"] for other in of_band)}
            )
    return rules


def premise_named(conditions: str, bands: pl.DataFrame) -> Premise:
    return tuple(map(bands["attribute"].to_list().index, conditions.split(AND)))


def rank_by_support(incidence: np.ndarray, bands: pl.DataFrame) -> pl.DataFrame:
    """The paper's ranking: for each catch band, the single conditions that most of its records have."""
    rankings = []
    for band in catch_bands(bands):
        hits = incidence[incidence[:, band]].sum(axis=0)
        lift = hits / incidence.sum(axis=0) / incidence[:, band].mean()
        counted = bands.select("factor", "band", "text", hits=hits, support=hits / len(incidence), lift=lift)
        ranked = counted.filter(pl.col("factor") != CATCH, pl.col("hits") > 0).sort(
            "hits", descending=True, maintain_order=True
        )
        place = pl.col("hits").rank("min", descending=True)
        rankings.append(ranked.select(pl.lit(bands["band"][band]).alias("catch_band"), place.alias("rank"), pl.all()))
    return pl.concat(rankings)
