"""The test of rules on a later period, against catch that is shuffled between whole cells.

A cell that is good by chance stays good, so a later period alone would confirm chance rules.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import rel_entr

from fish_assets.habitat.rules import MIN_RECORDS, SIGNIFICANCE, Premise, meets

SHUFFLES = 1999
_PREMISES_AT_ONCE = 500


def _evidence(hits: np.ndarray, records: np.ndarray, usual: float) -> np.ndarray:
    """The signed root of the likelihood ratio against the band's usual share."""
    deviance = rel_entr(hits, records * usual) + rel_entr(records - hits, records * (1 - usual))
    return np.sign(hits - records * usual) * np.sqrt(2 * deviance.clip(0))


def check_rules(
    rules: Sequence[tuple[Premise, int]],
    candidates: Sequence[Premise],
    ocean: np.ndarray,
    catch: np.ndarray,
    seed: int = 0,
) -> list[dict]:
    """Each rule's figures and verdict. A rule is its premise and its catch band's attribute.

    `ocean` is cell x month x attribute, and `catch` is cell x month: a band's attribute, or -1 without a record.
    The p-value allows for having searched all `candidates`, in every band (Westfall and Young's maximum statistic).
    """
    cell, month = np.nonzero(catch >= 0)
    premises = list(dict.fromkeys([*(premise for premise, _ in rules), *candidates]))
    if not rules or not len(cell):
        return [{"check_records": 0, "verdict": "unchecked"} for _ in rules]
    patterns, pattern = np.unique(ocean.reshape(-1, ocean.shape[2]), axis=0, return_inverse=True)
    pattern, (bands, band) = pattern.reshape(catch.shape), np.unique(catch[cell, month], return_inverse=True)
    fished, of_record = np.unique(cell, return_inverse=True)
    random, usual = np.random.default_rng(seed), np.bincount(band) / len(band)
    tallies = np.empty((len(bands), SHUFFLES + 1, len(patterns)), np.float32)
    for turn in range(SHUFFLES + 1):  # the first is the catch where it was
        moved = (random.permutation(fished) if turn else fished)[of_record]
        counts = np.bincount(band * len(patterns) + pattern[moved, month], minlength=tallies[:, 0].size)
        tallies[:, turn] = counts.reshape(len(bands), -1)

    strongest, observed = np.full(SHUFFLES + 1, -np.inf), {}
    for start in range(0, len(premises), _PREMISES_AT_ONCE):
        some = premises[start : start + _PREMISES_AT_ONCE]
        hits = (tallies @ np.array([meets(patterns, premise) for premise in some], np.float32).T).astype(float)
        records = hits.sum(axis=0)
        for place, attribute in enumerate(bands):
            evidence = _evidence(hits[place], records, usual[place])
            standard = (evidence - evidence.mean(axis=0)) / np.maximum(evidence.std(axis=0), 1)
            strongest = np.maximum(strongest, standard.max(axis=1))
            for column, premise in enumerate(some):
                observed[premise, attribute] = hits[place, 0, column], usual[place], standard[0, column]

    checks = []
    for premise, attribute in rules:
        count = int(meets(ocean[cell, month], premise).sum())
        check: dict = {"check_records": count, "verdict": "unchecked"}
        if count >= MIN_RECORDS and (premise, attribute) in observed:
            right, share, strength = observed[premise, attribute]
            lift, p_value = right / count / share, float((strongest >= strength - 1e-9).mean())
            verdict = "failed" if lift <= 1 else "confirmed" if p_value <= SIGNIFICANCE else "unconfirmed"
            check |= {"check_confidence": right / count, "check_lift": lift, "p_value": p_value, "verdict": verdict}
        checks.append(check)
    return checks
