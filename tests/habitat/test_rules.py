from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint

from fish_assets.habitat.analysis import checked_rules
from fish_assets.habitat.bands import fit_bands, in_bands, kmeans_cuts
from fish_assets.habitat.lattice import build_lattice
from fish_assets.habitat.rules import confidence_interval, rank_by_support


@given(
    st.lists(st.integers(0, 40), min_size=4, max_size=12).filter(lambda values: len(set(values)) > 3), st.integers(2, 4)
)
def test_kmeans_finds_the_best_of_all_cuts(values, count):
    values = np.array(values, float)

    def spread(cuts):
        band = np.searchsorted(cuts, values)
        return sum(values[band == own].var() * (band == own).sum() for own in range(count))

    best = min(map(spread, combinations(np.unique(values)[:-1], count - 1)))
    assert spread(kmeans_cuts(values, count)) == pytest.approx(best)


def test_bands_are_ordered_worded_and_open_at_the_ends_and_a_gap_is_in_none():
    records = pl.DataFrame({"sst": [20, 21, 25, 26, 30, None], "ssh": 0.1, "catch": [1, 1, 5, 5, 9, 9]})
    bands = fit_bands(records, ["sst", "ssh"])
    assert bands["text"][:3].to_list() == ["SST under 23.0 °C", "SST 23.0 to 28.0 °C", "SST over 28.0 °C"]
    later = pl.DataFrame({"sst": [5, 23, 40, None], "catch": None})
    assert in_bands(later, bands).astype(int).tolist() == [[1, 0, 0, 0, 0, 0]] * 2 + [[0, 0, 1, 0, 0, 0], [0] * 6]
    ranked = rank_by_support(in_bands(records, bands), bands).filter(catch_band="high")
    assert ranked["band", "hits", "lift"].rows() == [("high", 1, 3)]


def test_the_interval_is_wilsons_for_separate_cells_and_widens_for_repeated_ones():
    hit = np.arange(400) < 120
    assert confidence_interval(hit, np.arange(400)) == pytest.approx(
        proportion_confint(120, 400, method="wilson"), abs=1e-3
    )
    low, high = confidence_interval(hit, np.arange(400) // 40)
    assert low < 0.12 and high > 0.6


def fishery(seed, shuffled):
    """Thirty cells over two years. Fields and catch belong mostly to the cell, and warm, salty cells are rich."""
    random = np.random.default_rng(seed)
    sst, sss, chl, luck = random.normal(size=(4, 30, 1)) + 0.3 * random.normal(size=(4, 30, 24))
    catch = np.where(random.random((30, 24)) < 0.8, 10 + 8 * ((sst > 0.4) & (sss > -0.5)) + luck, np.nan)
    cell, month = np.indices((30, 24))
    fields = {"sst": sst, "sss": sss, "chl": chl, "catch": random.permutation(catch) if shuffled else catch}
    samples = pl.DataFrame({name: own.ravel() for name, own in (fields | {"lat": cell, "month": month}).items()})
    samples = samples.fill_nan(None).with_columns(lon=0)
    records, later = samples.filter(pl.col("month") < 12).drop_nulls(), samples.filter(pl.col("month") >= 12)
    bands = fit_bands(records, ["sst", "sss", "chl"])
    return (
        checked_rules(build_lattice(in_bands(records, bands)), records, later, bands),
        in_bands(records, bands),
        bands,
    )


def test_a_real_rule_is_confirmed_and_no_rule_has_a_condition_to_spare():
    rules, incidence, bands = fishery(2, shuffled=False)
    assert rules["verdict"][0] == "confirmed" and "sst:high" in rules["conditions"][0]
    column = dict(zip(bands["attribute"], incidence.T, strict=True))
    for rule in rules.iter_rows(named=True):
        conditions, band = rule["conditions"].split(" & "), column[f"catch:{rule['catch_band']}"]
        inside = [
            np.all([band | True, *map(column.get, some)], axis=0)
            for some in combinations(conditions, len(conditions) - 1)
        ]
        own = band[np.all([column[name] for name in conditions], axis=0)]
        assert (rule["hits"], rule["lift"]) == (own.sum(), pytest.approx(own.mean() / band.mean(), abs=1e-4))
        assert all(band[wider].mean() < own.mean() for wider in inside)


def test_with_catch_shuffled_between_whole_cells_rules_recur_but_next_to_none_is_confirmed():
    rules = pl.concat(fishery(seed, shuffled=True)[0].with_columns(seed=seed) for seed in range(20))
    assert (rules["check_lift"] > 1).mean() > 0.7
    assert rules.filter(verdict="confirmed")["seed"].n_unique() <= 3 and (rules["verdict"] == "confirmed").mean() < 0.02
