"""Small general minimisers in a box: sparrow search (Xue and Shen 2020), and a particle swarm."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Objective = Callable[[np.ndarray], np.ndarray]
"""From points, one a row, to their costs."""

PRODUCER_SHARE, SCOUT_SHARE, SAFETY = 0.2, 0.1, 0.8
CHAOS_START, CHAOS_RATE = 0.5, 3.8


class Found(NamedTuple):
    point: np.ndarray
    curve: list[float]
    """The least cost so far, for the first flock and after each round."""


def logistic_points(count: int, dimensions: int) -> np.ndarray:
    """The paper's chaotic first flock in 0..1. The map itself stays within 0.18 to 0.95, so it is stretched."""
    values = [CHAOS_START]
    for _ in range(count * dimensions):
        values.append(CHAOS_RATE * values[-1] * (1 - values[-1]))
    highest = CHAOS_RATE / 4
    lowest = CHAOS_RATE * highest * (1 - highest)
    return ((np.array(values[1:]) - lowest) / (highest - lowest)).clip(0, 1).reshape(count, dimensions)


def sparrow_search(
    objective: Objective,
    low: np.ndarray,
    high: np.ndarray,
    birds: int = 60,
    rounds: int = 10,
    chaotic: bool = True,
    seed: int = 0,
) -> Found:
    """Each bird keeps the best place that it has found."""
    random, dimensions = np.random.default_rng(seed), len(low)
    places = low + (high - low) * (
        logistic_points(birds, dimensions) if chaotic else random.random((birds, dimensions))
    )
    costs = np.array(objective(places), float)

    def try_out(which: np.ndarray, moved: np.ndarray) -> None:
        moved = np.nan_to_num(moved).clip(low, high)
        better = (new := objective(moved)) < costs[which]
        places[which[better]], costs[which[better]] = moved[better], new[better]

    curve = [float(costs.min())]
    for _ in range(rounds):
        producers, followers = np.split(np.argsort(costs, kind="stable"), [max(round(PRODUCER_SHARE * birds), 1)])
        rank = np.arange(1.0, birds + 1)[:, None]
        lead, follow, worst = rank[: len(producers)], rank[len(producers) :], places[followers[-1]].copy()
        if random.random() < SAFETY:
            try_out(producers, places[producers] * np.exp(-lead / ((1 - random.random(lead.shape)) * rounds)))
        else:
            try_out(producers, places[producers] + random.normal(size=lead.shape))

        best, moved = places[costs.argmin()], places[followers]
        hungry = random.normal(size=follow.shape) * np.exp(((worst - moved) / follow**2).clip(max=50))
        beside = best + (abs(moved - best) * random.choice([-1, 1], moved.shape)).mean(axis=1, keepdims=True)
        try_out(followers, np.where(follow > birds / 2, hungry, beside))

        scouts = random.choice(birds, max(round(SCOUT_SHARE * birds), 1), replace=False)
        best, moved, cost = places[costs.argmin()], places[scouts], costs[scouts, None]
        inward = best + random.normal(size=moved.shape) * abs(moved - best)
        aside = moved + random.uniform(-1, 1, cost.shape) * abs(moved - places[costs.argmax()]) / (
            cost - costs.max() - 1e-12
        )
        try_out(scouts, np.where(cost > costs.min(), inward, aside))
        curve.append(float(costs.min()))
    return Found(places[costs.argmin()], curve)


def particle_swarm(
    objective: Objective, low: np.ndarray, high: np.ndarray, particles: int, rounds: int, seed: int = 0
) -> Found:
    """With Clerc and Kennedy's constriction."""
    random = np.random.default_rng(seed)
    places = random.uniform(low, high, (particles, len(low)))
    bests, costs, speeds = places.copy(), objective(places), np.zeros_like(places)
    curve = [float(costs.min())]
    for _ in range(rounds):
        personal, shared = 1.496 * random.random((2, *places.shape))
        speeds = 0.73 * speeds + personal * (bests - places) + shared * (bests[costs.argmin()] - places)
        places = (places + speeds).clip(low, high)
        better = (new := objective(places)) < costs
        bests[better], costs[better] = places[better], new[better]
        curve.append(float(costs.min()))
    return Found(bests[costs.argmin()], curve)
