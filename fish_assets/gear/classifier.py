"""Boosted trees that tell gears apart, with calibrated probabilities."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import polars as pl
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from fish_assets.errors import NotEnoughData
from fish_assets.frames import text_hashes
from fish_assets.gear import places
from fish_assets.gear.samples import MIN_SEA_HOURS, Samples
from fish_assets.learning.served import Saved
from fish_assets.learning.trees import boost
from fish_assets.threads import in_parallel
from fish_assets.tracks.gears import UNKNOWN

View = Literal["speeds", "movement", "no_position", "with_position"]
"""What a model sees: working speeds alone; all movement at sea; also its context; also its position."""

MIN_VESSELS_PER_GEAR = 3
SURE_PROBABILITY = 0.6
PLACE_FOLDS = 6
_TREES = {"max_depth": 5, "eta": 0.12, "subsample": 0.8, "colsample_bytree": 0.15, "max_bin": 48, "min_child_weight": 1}
_ROUNDS = 225
_VOYAGE_WEIGHT = 0.5
_SPEED_TREES, _SPEED_ROUNDS = {"max_depth": 4, "eta": 0.3, "colsample_bytree": 1}, 60
_SLOWEST, _FASTEST = 0.75, 1.35
"""The speeds model also trains on each track as a boat this much slower or faster would sail it."""


def learnable_gears(heads: pl.DataFrame) -> list[str]:
    """The gears that enough vessels declared, in alphabetical order."""
    vessels = heads.group_by(pl.col("gear").cast(pl.String)).agg(pl.col("vessel_id").n_unique())
    gears = sorted(set(vessels.filter(pl.col("vessel_id") >= MIN_VESSELS_PER_GEAR)["gear"]) - {UNKNOWN})
    if len(gears) < 2:
        found = ", ".join(f"{gear} ({count})" for gear, count in vessels.sort("gear").iter_rows()) or "none"
        raise NotEnoughData(
            f"Telling gears apart needs two with {MIN_VESSELS_PER_GEAR} training vessels each. Found: {found}."
        )
    return gears


def labels_of(heads: pl.DataFrame, gears: list[str]) -> np.ndarray:
    """Each sample's place in `gears`, or -1."""
    return (
        heads["gear"]
        .cast(pl.String)
        .replace_strict(gears, range(len(gears)), default=-1, return_dtype=pl.Int64)
        .to_numpy()
    )


def vessel_ranks(heads: pl.DataFrame) -> np.ndarray:
    """The place of each sample's vessel, by the day it is first seen and then by a hash of its id."""
    table = heads.select("vessel_id", day=pl.col("start").min().over("vessel_id").dt.date())
    table = table.with_columns(shuffled=text_hashes(heads["vessel_id"]))
    return table.select(pl.struct("day", "shuffled").rank("dense")).to_series().to_numpy().astype(int) - 1


def vessel_blocks(heads: pl.DataFrame, count: int) -> np.ndarray:
    """Each vessel wholly in one of `count` blocks, in the order of `vessel_ranks`."""
    rank = vessel_ranks(heads)
    return rank * count // (rank.max(initial=0) + 1)


def _inputs(view: View, samples: Samples, neighbours: np.ndarray | None) -> np.ndarray:
    if view == "speeds":
        return samples.working_speeds()
    blocks = [samples.movement.to_numpy()]
    if view != "movement":
        blocks.append(samples.context.to_numpy())
    if neighbours is not None:
        blocks += [neighbours, places.position_features(samples)]
    return np.hstack(blocks, dtype=np.float32)


@dataclass(frozen=True)
class GearModel(Saved):
    view: View
    gears: list[str]
    trees: Any
    known_places: pl.DataFrame | None = None
    temperature: float = 1.0

    def inputs(self, samples: Samples) -> np.ndarray:
        if self.known_places is None:
            return _inputs(self.view, samples, None)
        return _inputs(self.view, samples, places.neighbour_features(samples, self.known_places))

    def margins(self, samples: Samples) -> np.ndarray:
        if samples.heads.is_empty():
            return np.zeros((0, len(self.gears)))
        return self.trees.inplace_predict(self.inputs(samples), predict_type="margin").astype(float)

    def probabilities(self, samples: Samples) -> np.ndarray:
        return softmax(self.margins(samples) / self.temperature, axis=1)


def fit(view: View, samples: Samples, gears: list[str], seed: int = 0) -> GearModel:
    """One model for voyages and vessels alike, so that it also knows tracks whose ends are cut off."""
    informative = (samples.heads["sea_hours"] >= MIN_SEA_HOURS).to_numpy()
    if view not in ("speeds", "movement"):
        informative = informative | samples.heads["voyage_id"].is_null().to_numpy()
    samples = samples[informative & (labels_of(samples.heads, gears) >= 0)]
    if samples.heads.is_empty():
        raise NotEnoughData(f"No vessel with a known gear spent {MIN_SEA_HOURS} hours at sea.")
    labels, is_vessel = labels_of(samples.heads, gears), samples.heads["voyage_id"].is_null().to_numpy()
    known = neighbours = None
    if view == "with_position":
        blocks = vessel_blocks(samples.heads, PLACE_FOLDS)  # by day first seen, so the others are mostly of other days
        known, neighbours = places.learn_places(samples, np.where(is_vessel, labels, -1), blocks, len(gears))
    # A rare gear weighs more, or it would seldom be named.
    rarity = np.sqrt(len(labels) / len(gears) / np.bincount(labels)[labels])
    weight = np.where(is_vessel, 1, _VOYAGE_WEIGHT) * rarity
    settings = _TREES | {"objective": "multi:softprob", "num_class": len(gears), "seed": seed}
    if view == "speeds":
        scales = np.exp(np.random.default_rng(seed).uniform(np.log(_SLOWEST), np.log(_FASTEST), len(labels)))
        inputs = np.vstack([samples.working_speeds(), samples.working_speeds(scales)])
        trees = boost(settings | _SPEED_TREES, inputs, np.tile(labels, 2), np.tile(weight, 2), _SPEED_ROUNDS)
        return GearModel(view, gears, trees)
    return GearModel(view, gears, boost(settings, _inputs(view, samples, neighbours), labels, weight, _ROUNDS), known)


def fit_temperature(margins: np.ndarray, labels: np.ndarray) -> float:
    """The divisor of the margins that makes held-out labels most likely. A few cases leave it near 1."""

    def loss(log_temperature: float) -> float:
        likelihood = log_softmax(margins / np.exp(log_temperature), axis=1)[np.arange(len(labels)), labels]
        return 2 * log_temperature**2 - likelihood.sum()

    return round(float(np.exp(minimize_scalar(loss, bounds=(-1, 2), method="bounded").x)), 3)


def fit_calibrated(
    views: Sequence[View], samples: Samples, gears: list[str], seed: int = 0
) -> Iterator[tuple[GearModel, pl.DataFrame]]:
    """Each view's model refitted on all samples, and its predictions of the newest fifth of vessels before that."""
    samples = samples[labels_of(samples.heads, gears) >= 0]
    held_out = vessel_blocks(samples.heads, 5) == 4
    earlier, checked = samples[~held_out], samples[held_out]

    def tried(view: View) -> tuple[float, pl.DataFrame]:
        margins = fit(view, earlier, gears, seed).margins(checked)
        temperature = fit_temperature(margins, labels_of(checked.heads, gears))
        return temperature, verdicts(checked.heads, softmax(margins / temperature, axis=1), gears)

    # Views come quickest first. So the thread with the quickest refit takes the slowest trial, and all end together.
    jobs: list[Callable[[], Any]] = [partial(fit, view, samples, gears, seed) for view in views]
    jobs += [partial(tried, view) for view in reversed(views)]
    done = list(in_parallel(lambda job: job(), jobs))
    for refitted, (temperature, validation) in zip(done[: len(views)], reversed(done[len(views) :]), strict=True):
        yield replace(refitted, temperature=temperature), validation


def verdicts(
    heads: pl.DataFrame, probabilities: np.ndarray, gears: list[str], doubts: Mapping[str, np.ndarray] | None = None
) -> pl.DataFrame:
    """Each sample's most probable gear, every gear's probability, and whether and why it is `unsure`."""
    probabilities = probabilities.round(4)
    top = probabilities.max(axis=1, initial=0)
    declared = pl.col("gear").cast(pl.String)
    reasons: dict[str, pl.Expr | pl.Series] = {
        f"it spent under {MIN_SEA_HOURS} hours at sea": pl.col("sea_hours") < MIN_SEA_HOURS,
        "it declares a gear that the model has not learnt": ~declared.is_in([*gears, UNKNOWN]),
        **{reason: pl.Series(holds) for reason, holds in (doubts or {}).items()},
        "no gear is probable enough": pl.Series(top < SURE_PROBABILITY),
    }
    why = pl.concat_str(
        (pl.when(holds).then(pl.lit(reason)) for reason, holds in reasons.items()), separator="; ", ignore_nulls=True
    )
    return heads.select(
        "vessel_id",
        "voyage_id",
        "sea_hours",
        declared=declared,
        predicted=pl.Series(gears).gather(probabilities.argmax(axis=1)),
        probability=top,
        unsure=why != "",
        **{f"p_{gear}": probabilities[:, place] for place, gear in enumerate(gears)},
        why_unsure=why.replace("", None),
    )
