"""A vessel's way of moving as a few shares of its time, which an inspector can set beside those of each gear."""

from collections.abc import Mapping
from math import inf

import polars as pl

from fish_assets.gear.habits import columns_within
from fish_assets.gear.samples import SHARES, Samples
from fish_assets.words import _, later

_ANY, _STILL, _TOWING = (0, inf), (0, 1.2), (2.4, 4.4)
TRAITS: dict[str, list[dict[str, tuple[float, float]]]] = {
    later("lies still or drifts, under 1.2 knots"): [{"speed": _STILL, "solar": _ANY}],
    later("lies still between 20:00 and 04:00"): [{"speed": _STILL, "solar": hours} for hours in ((0, 4), (20, inf))],
    later("creeps at 1.2 to 2.4 knots, as in hauling"): [{"speed": (1.2, 2.4), "solar": _ANY}],
    later("makes 2.4 to 4.4 knots, as in towing"): [{"speed": _TOWING, "solar": _ANY}],
    later("holds that towing speed for over 1.5 hours"): [{"speed": _TOWING, "run": (1.5, inf)}],
    later("steams at over 6.8 knots"): [{"speed": (6.8, inf), "solar": _ANY}],
    later("turns sharply while under way"): [{"speed": (2.4, inf), "turn": (35, inf)}],
    later("stays within 8 km for 12 hours"): [{"km": (0, 8)}],
}
REASONS, LEAST_DIFFERENCE = 3, 0.05


def traits_of(samples: Samples) -> pl.DataFrame:
    """Each as a share of the time at sea."""
    return samples.movement.select(
        pl.sum_horizontal(SHARES + name for one in ranges for name in columns_within(**one)).round(3).alias(trait)
        for trait, ranges in TRAITS.items()
    )


def reasons(own: Mapping[str, float], declared: Mapping[str, float], predicted: Mapping[str, float]) -> str:
    """The traits in which a vessel is most like the predicted gear's usual boat, and unlike the declared one's."""
    nearer = {trait: abs(own[trait] - declared[trait]) - abs(own[trait] - predicted[trait]) for trait in TRAITS}
    telling = [trait for trait in sorted(TRAITS, key=lambda trait: -nearer[trait]) if nearer[trait] >= LEAST_DIFFERENCE]
    words = _("{trait}: {own:.0%} of its time at sea (usually {usual:.0%})")
    texts = [words.format(trait=_(trait), own=own[trait], usual=declared[trait]) for trait in telling[:REASONS]]
    return "; ".join(texts) or _("no one habit stands out: the verdict rests on many small differences")
