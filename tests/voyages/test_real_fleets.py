"""Fishing without labels, on real fleets whose labels are withheld."""

import polars as pl
import pytest

import fish_assets
from fish_assets.tracks import cleaning
from fish_assets.tracks.fixes import HOUR, thinned, track_of
from fish_assets.voyages import bands, hours, ports, reporting

LABELLED = {
    "atlantic_pacific_longliners.parquet": ("is_fishing", 0.93),
    "france_netter.parquet": ("FishingOperation", 0.70),
    "iceland_trawl.parquet": ("behaviour", 0.883),
    "portugal_pots_dredges.csv": ("STATUS", 0.942),
}


def cleaned(file, **settings):
    return cleaning.with_gear(
        cleaning.clean(cleaning.merge_duplicates(fish_assets.read("tracks", file, **settings).rows))[0]
    )


def with_activity(fixes):
    fixes = reporting.with_longest_legs(fixes).with_columns(in_port=ports.find_in_port(fixes, ports.Harbours()))
    fitted = bands.fit_bands(bands.speed_profile(fixes).with_columns(date=pl.lit("2020-01-01")))
    fishing = (
        bands.fishing_probability(fixes, dict(bands.bands_by_day(fitted, ["2020-01-01"])["gear", "table"].rows())) > 0.5
    )
    legs = sum(hours.half_legs(track_of(fixes), hours.longest_of(fixes))) / HOUR
    return fixes.with_columns(fishing=pl.Series(fishing) & ~pl.col("in_port"), hours=legs)


@pytest.mark.parametrize("name", LABELLED)
def test_the_rule_reaches_its_floor(shared, name):
    column, floor = LABELLED[name]
    fixes = with_activity(cleaned(shared / "data/tracks/labelled" / name, columns={"fishing": column}))
    assert 2 * (fixes["fishing"] & fixes["label"]).sum() / (fixes["fishing"].sum() + fixes["label"].sum()) >= floor
    if "longliners" in name:
        assert fixes.filter("fishing")["hours"].sum() == pytest.approx(30_735, rel=0.1)


def test_each_gears_hours_hold_on_a_sparser_feed_and_frozen_ids_have_none(shared):
    fixes = cleaned(shared / "data/tracks/beidou_fujian.parquet", year=2019)
    fishing = with_activity(fixes).filter("fishing")
    assert not {"26711", "23290"} & set(fishing["vessel_id"].unique())
    dense = dict(fishing.group_by("gear").agg(pl.col("hours").sum()).rows())
    for interval in (1, 2, 4, 6):
        sparse = with_activity(thinned(fixes, interval)).filter("fishing").group_by("gear").agg(pl.col("hours").sum())
        assert dict(sparse.rows()) == pytest.approx(dense, rel=0.1)
