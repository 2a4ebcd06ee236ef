from itertools import permutations

import numpy as np
import polars as pl
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fish_assets.effort.rasters import effort_from_grid, effort_from_vessels, for_sharing
from fish_assets.geo.distance import km_between
from fish_assets.periods import day_bounds
from fish_assets.sharing import Masking
from fish_assets.tracks import cleaning
from fish_assets.tracks.fixes import HOUR, during, speeds_of, track_of, with_margins
from fish_assets.voyages import hours
from fish_assets.voyages.patterns import is_frozen
from fish_assets.voyages.reporting import REACH_HOURS, with_longest_legs
from tests.helpers import fixes, sail

DAYS = [day_bounds(f"2021-03-0{day}", "UTC") for day in (1, 2, 3)]


def cleaned(table):
    merged = cleaning.merge_duplicates(table)
    kept, removed = cleaning.clean(merged)
    return kept, cleaning.ledger(merged, removed)


def hours_of(table, bounds=DAYS[0], max_gap_hours=None, **options):
    return hours.cell_hours(
        with_longest_legs(cleaned(table)[0], max_gap_hours).with_columns(fishing=True), bounds, **options
    )


@given(st.floats(-80, 80), st.floats(-180, 180), st.floats(-0.6, 0.6), st.floats(-0.6, 0.6), st.sampled_from([1, 15]))
def test_distances_agree_with_pyproj(lat, lon, north, east, scale):
    far = lat + north * scale, (lon + east * scale + 180) % 360 - 180
    metres = pyproj.Geod(a=6371008.8, f=0).inv(lon, lat, far[1], far[0])[2]
    assert km_between(lat, lon, *far) == pytest.approx(metres / 1000, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("rows", sorted(set(permutations([(10, 20.0, 120), (10, 20.0, 120), (10, 19.55, 120)]))))
def test_one_duplicate_and_one_conflict_in_any_order(rows):
    kept, ledger = cleaned(fixes(rows))
    assert ledger == {
        "fixes_in": 3,
        "duplicate": 1,
        "second_id": 0,
        "conflict": 1,
        "jump": 0,
        "other_ship": 0,
        "fixes_out": 1,
    }
    assert kept["lat"].item() == 20


def test_a_conflict_is_settled_by_the_fixes_around_it():
    kept, _ = cleaned(fixes([(9, 19.5, 120), (10, 20.0, 120), (10, 20.0, 120), (10, 19.55, 120)]))
    assert kept["lat"].to_list() == [19.5, 19.55]


@pytest.mark.parametrize("step_hours", [1 / 6, 1, 2])
@pytest.mark.parametrize("wrong", [[0], [1], [5], [10], [4, 5], [3, 5]])
def test_fixes_200_km_off_are_dropped_and_no_others(step_hours, wrong):
    if step_hours == 2 and len(wrong) > 1:
        wrong = wrong[:1]  # at this interval, two of them are as likely a track as the rest
    rows = [(step_hours * n, 20 + 1.8 * (n in wrong), 120 + 0.05 * step_hours * n) for n in range(11)]
    kept, ledger = cleaned(fixes(rows))
    assert ledger["jump"] == len(wrong) and set(kept["lat"]) == {20}


def test_the_antimeridian_is_a_short_leg_with_derived_speed_and_course():
    crossing = fixes([(0, 0, 179.9), (2, 0, -179.9)])
    kept, _ = cleaned(crossing)
    assert kept["speed_kn"].to_list() == pytest.approx([6, 6], abs=0.01) and set(kept["course_deg"]) == {90}
    assert hours_of(crossing, cells_per_degree=10).select("lon", "fishing_hours").rows() == [(179.95, 1), (-179.95, 1)]


def test_a_leg_is_shared_among_the_cells_and_days_that_it_crosses():
    diagonal = hours_of(fixes([(0, 0.35, 10.05), (1, 0.45, 10.25)]), cells_per_degree=10)
    assert diagonal.select("lat", "lon", "presence_hours").rows() == [
        (0.35, 10.05, 0.25),
        (0.35, 10.15, 0.25),
        (0.45, 10.15, 0.25),
        (0.45, 10.25, 0.25),
    ]
    assert hours_of(fixes([(0, 0.3, 10.05), (1, 0.3, 10.06)]), cells_per_degree=10)["lat"].item() == 0.35
    midnight = fixes([(23.5, 5, 5), (24.5, 5, 5)])
    assert [hours_of(midnight, day)["fishing_hours"].sum() for day in DAYS] == [0.5, 0.5, 0]


def test_a_gap_counts_for_no_more_than_the_cap_and_a_long_silence_for_nothing():
    totals = [hours_of(fixes([(0, 5, 5), (gap, 5.1, 5)]))["presence_hours"].sum() for gap in (1.5, 5, 9)]
    assert totals == pytest.approx([1.5, 2, 0])


@st.composite
def wandering(draw):
    """Three days of two vessels near 180, with gaps, repeats, conflicts and jumps."""
    random = np.random.default_rng(draw(st.integers(0, 10**6)))
    vessels = []
    for vessel in "AB":
        time = np.cumsum(random.choice([0, 0.2, 0.5, 1, 3, 9], 120, p=[0.05, 0.5, 0.25, 0.12, 0.06, 0.02]))
        lat, lon = np.cumsum(random.normal(0, 0.02, (2, 120)), axis=1).round(2)
        rows = zip(time, lat + 3 * (random.random(120) < 0.05), (lon + 360) % 360 - 180, strict=True)
        vessels.append(fixes([row for row in rows if row[0] < 72], vessel))
    return pl.concat(vessels), random


@given(wandering())
def test_days_with_margins_equal_the_whole_in_any_row_order_and_hours_are_conserved(case):
    table, random = case
    whole = cleaned(table)[0]
    shuffled = table[random.permutation(table.height)]
    raw = [cleaning.merge_duplicates(shuffled.filter(during(day))) for day in DAYS]
    by_day = [
        cleaning.clean(with_margins(raw[max(n - 1, 0) : n + 2], day, cleaning.MARGIN_HOURS, cleaning.MARGIN_ROWS))[
            0
        ].filter(during(day))
        for n, day in enumerate(DAYS)
    ]
    assert pl.concat(by_day).sort("vessel_id", "time").equals(whole)

    def active(rows):
        return with_longest_legs(rows, 2).with_columns(fishing=pl.col("speed_kn").fill_null(0) < 3)

    total = 0
    for n, day in enumerate(DAYS):
        near = with_margins(by_day[max(n - 1, 0) : n + 2], day, hours.MARGIN_HOURS, hours.MARGIN_ROWS)
        found = hours.cell_hours(active(near), day)
        habits = with_longest_legs(with_margins(by_day[max(n - 1, 0) : n + 2], day, REACH_HOURS))
        assert habits.filter(during(day)).equals(with_longest_legs(whole).filter(during(day)))
        assert found.equals(hours.cell_hours(active(whole), day))
        assert (found["fishing_hours"] <= found["presence_hours"]).all()
        assert (found.group_by("vessel_id").agg(pl.col("presence_hours").sum())["presence_hours"] <= 24.001).all()
        total += found["presence_hours"].sum()
    gaps = whole.select(pl.col("time").diff().over("vessel_id").dt.total_milliseconds() / HOUR).to_series()
    assert total == pytest.approx(gaps.filter(gaps <= 8).clip(upper_bound=2).sum(), abs=1e-3)


@pytest.mark.parametrize("step_hours", [1, 4, 6, 12])
def test_a_regular_poll_counts_in_full_unless_a_cap_is_set(step_hours):
    polled = fixes(sail((0, (5, 5)), (72, (6, 6)), step_hours=step_hours))
    assert hours_of(polled, DAYS[1])["presence_hours"].sum() == pytest.approx(24)
    assert hours_of(polled, DAYS[1], 0.5)["presence_hours"].sum() == pytest.approx(12 / step_hours * (step_hours <= 8))


def test_a_nightly_silence_of_a_boat_that_reports_often_is_no_habit():
    by_day = [row for day in (0, 24, 48) for row in sail((day + 6, (5, 5)), (day + 18, (5, 5)))]
    assert hours_of(fixes(by_day), DAYS[1])["presence_hours"].sum() == pytest.approx(12)


def coverage_of(*vessels, in_port=False):
    table = with_longest_legs(pl.concat(vessels)).with_columns(in_port=in_port)
    return [hours.feed_coverage(table, day) for day in DAYS]


def test_coverage_tells_complete_half_and_missing_days_apart():
    fleet = pl.concat(fixes(sail((0, (5, 5)), (36, (5, 5))), f"V{number:02}") for number in range(20))
    straggler = fixes(sail((0, (6, 6)), (47, (6, 6))), "W")
    assert coverage_of(fleet, straggler) == [1, 0.5, 0]
    assert coverage_of(fleet.head(3 * 217)) == [1, 0.5, 0]


def test_a_small_fleet_that_switches_off_in_port_or_is_seen_by_satellite_has_a_complete_feed():
    by_day = [row for day in (0, 24, 48) for row in sail((day + 6, (5, 5)), (day + 15, (5, 5)))]
    assert coverage_of(*(fixes(by_day, name) for name in "ABCDE"), in_port=True) == [1, 1, 1]
    passes = [(day + hour, 5, 5) for day in (0, 24, 48) for hour in (1, 2.5, 4, 13, 14.5)]
    assert coverage_of(*(fixes(passes, name) for name in "ABCDE")) == [1, 1, 1]


def test_one_boat_under_three_ids_does_not_pass_for_three():
    def shared(*spells, fishing=True):
        table = pl.concat(
            fixes(sail((start, (5.01, 5.01)), (end, (5.01, 5.01))), str(n)) for n, (start, end) in enumerate(spells)
        )
        table = table.with_columns(fishing=(pl.col("vessel_id") == "0") | fishing)
        return (
            for_sharing(effort_from_vessels(hours.cell_hours(with_longest_legs(table), DAYS[0])), Masking(3))
            .select("vessels", "fishing_hours")
            .rows()
        )

    assert shared((0, 4), (1, 5), (2, 6)) == [(3, 12)]
    assert shared((0, 4), (4, 8), (9, 13)) == []
    assert shared((0, 4), (1, 5)) == []
    assert shared((0, 4), (1, 5), (2, 6), fishing=False) == [(3, None)]


def test_gridded_hours_are_shared_by_area_and_conserved():
    source = pl.DataFrame({"gear": "trawl", "lat": 0.05, "lon": 179.95, "fishing_hours": 36.0, "cell_degrees": 0.1})
    source = source.with_columns(
        **dict.fromkeys(("presence_hours", "vessels", "fishing_vessels"), pl.lit(None, pl.Float64)), vessel_id=None
    )
    assert effort_from_grid(source, 0.1).select("lat", "lon", "fishing_hours").rows() == [(0.05, 179.95, 36)]
    assert sorted(effort_from_grid(source, 1 / 12)["fishing_hours"]) == pytest.approx([1, 5, 5, 25], abs=0.03)
    assert effort_from_grid(source, 1 / 12)["fishing_hours"].sum() == pytest.approx(36)


def test_a_dredger_that_circles_back_to_its_start_is_not_frozen():
    circle = [
        (minute / 60, 37 + 5e-4 * np.sin(minute * np.pi / 5), -8 + 5e-4 * np.cos(minute * np.pi / 5), 2)
        for minute in range(90)
    ]
    stuck = [(hours, 37, -8, knots) for hours, _, _, knots in circle]
    for rows, frozen in ((circle, False), (stuck, True)):
        assert set(is_frozen(track_of(fixes(rows)), speeds_of(fixes(rows)))) == {frozen}


def test_six_hourly_polls_get_speeds_from_their_positions():
    polls = cleaning.merge_duplicates(fixes(sail((0, (0, -30)), (24, (1.2, -30)), step_hours=6)))
    assert cleaning.clean(polls)[0]["speed_kn"].to_numpy() == pytest.approx(3, abs=0.01)


@pytest.mark.parametrize(("lon", "coverage"), [(-8.805, 1), (-9.5, 1 / 3)])
def test_boats_that_go_quiet_at_the_beach_are_no_outage(lon, coverage):
    trip = sail((6, (40.45, lon)), (10, (40.45, lon - 0.2)), (14, (40.45, lon)))
    fleet = with_longest_legs(pl.concat(fixes(trip, boat) for boat in "ABCDE")).with_columns(in_port=False)
    assert hours.feed_coverage(fleet, day_bounds("2021-03-01", "UTC")) == pytest.approx(coverage, abs=0.01)
