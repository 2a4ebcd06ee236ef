import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score

from fish_assets.geo.distance import in_space
from fish_assets.periods import day_bounds, span
from fish_assets.tracks import cleaning
from fish_assets.tracks.fixes import during, with_margins
from fish_assets.voyages import bands, classifier, ports, trips
from fish_assets.voyages.reporting import with_longest_legs
from tests.helpers import OPEN_SEA, XIAMEN, fixes, sail

BERTH, HEADLAND, FAR_BERTH = XIAMEN, (24.26, 118.14), (23.75, 117.52)
ROUND_TRIP = [(0, BERTH), (6, BERTH), (14, OPEN_SEA), (40, (23.5, 119.5)), (52, BERTH), (58, BERTH)]


def prepared(rows, harbours=None, **options):
    table = cleaning.clean(cleaning.merge_duplicates(fixes(rows, **options)))[0]
    return table.with_columns(in_port=ports.find_in_port(table, harbours or ports.Harbours()))


def voyages_of(rows, harbours=None, **options):
    harbours = harbours or ports.Harbours()
    return trips.assemble_voyages(trips.stretches(prepared(rows, harbours, **options), harbours))


def test_a_voyage_over_new_year_is_one_voyage_however_it_is_partitioned():
    table, harbours = prepared(sail(*ROUND_TRIP), start="2020-12-31").drop("in_port"), ports.Harbours()
    bounds = [day_bounds(day, "UTC") for day in ("2020-12-31", "2021-01-01", "2021-01-02")]
    days = []
    for day in bounds:
        near = with_margins([table.filter(during(other)) for other in bounds], day, ports.MARGIN_HOURS)
        near = near.with_columns(in_port=ports.find_in_port(near, harbours))
        days.append(trips.stretches(near.filter(during(day)), harbours))
    joined = trips.assemble_voyages(pl.concat(days[::-1]))
    assert joined.drop("path").equals(voyages_of(sail(*ROUND_TRIP), start="2020-12-31").drop("path"))

    [voyage] = joined.to_dicts()
    assert (voyage["from_port"], voyage["to_port"]) == ("24.45N 118.05E",) * 2
    assert voyage["start_seen"] and voyage["end_seen"] and voyage["hours"] == pytest.approx(46, abs=0.4)
    assert voyage["distance_nm"] == pytest.approx(61.7 + 55.1 + 97.0, abs=2.5)
    under_way = trips.assemble_voyages(days[0]).row(0, named=True)
    assert (under_way["voyage_id"], under_way["end_seen"], under_way["to_port"]) == (voyage["voyage_id"], False, None)


def test_passing_a_headland_and_dredging_off_a_beach_are_no_port_calls():
    passing = sail((0, OPEN_SEA), (6, HEADLAND), (12, OPEN_SEA))
    assert voyages_of(passing).select("start_seen", "end_seen").rows() == [(False, False)]
    turns = np.arange(0, 3, 1 / 60)
    circling = [(hour, 24.262 + 0.001 * np.sin(30 * hour), 118.15 + 0.001 * np.cos(30 * hour), 1.8) for hour in turns]
    assert ports.Harbours().holds(np.array([24.262]), np.array([118.15])).item()
    assert not prepared(circling)["in_port"].any()
    listed = ports.Harbours(pl.DataFrame({"name": "Cove", "lat": 24.26, "lon": 118.15}))
    assert prepared(circling, listed)["in_port"].all()


def test_drifting_in_harbour_is_in_port_and_lying_still_at_sea_is_not():
    assert prepared(sail((0, BERTH), (6, (24.465, 118.07))))["in_port"].all()
    assert not prepared(sail((0, OPEN_SEA), (6, OPEN_SEA)))["in_port"].any()


def test_a_transponder_switched_off_in_port_is_a_call_and_a_long_silence_at_sea_ends_unseen():
    back_and_out = sail((0, OPEN_SEA), (8, BERTH)) + sail((30, BERTH), (38, OPEN_SEA))
    assert voyages_of(back_and_out).select("start_seen", "end_seen").rows() == [(False, True), (True, False)]
    drifting = [OPEN_SEA, (23.4, 118.5)]
    for silence, count in ((20, 1), (80, 2)):
        rows = sail((0, drifting[0]), (2, drifting[1])) + sail((silence, drifting[1]), (silence + 2, drifting[0]))
        assert voyages_of(rows).height == count


def test_listed_ports_name_the_port_cells_and_add_to_them_or_replace_them():
    rows = sail((0, BERTH), (3, BERTH), (11, OPEN_SEA), (14, OPEN_SEA), (22, FAR_BERTH), (25, FAR_BERTH))
    listed = pl.DataFrame({"name": ["Xiamen", "Mothership"], "lat": [24.44, 23.5], "lon": [118.08, 118.5]})
    assert voyages_of(rows, ports.Harbours(listed)).select("from_port", "to_port").rows() == [
        ("Xiamen", "Mothership"),
        ("Mothership", "23.75N 117.55E"),
    ]
    only_listed = voyages_of(rows, ports.Harbours(listed, replace=True))
    assert only_listed.select("from_port", "to_port").rows() == [("Xiamen", "Mothership"), ("Mothership", None)]


def test_geojson_is_cut_at_the_antimeridian_and_keeps_text_as_text(tmp_path):
    rows = [(hour, -30 + hour / 10, (179.8 + hour / 10 + 180) % 360 - 180) for hour in (0, 1, 3, 4)]
    trips.write_geojson(voyages_of(rows, vessel='"x"</b>'), tmp_path / "voyages.geojson")
    [feature] = json.loads((tmp_path / "voyages.geojson").read_text())["features"]
    assert feature["properties"]["vessel_id"] == '"x"</b>'
    assert feature["geometry"]["coordinates"] == [[[179.8, -30], [180, -29.8]], [[-180, -29.8], [-179.8, -29.6]]]


def test_a_move_to_another_berth_is_no_voyage():
    assert voyages_of(sail((0, BERTH), (6, BERTH), (6.5, (24.475, 118.07)), (12, (24.475, 118.07)))).is_empty()
    assert voyages_of(sail((0, BERTH), (6, BERTH), (6.8, (24.50, 118.07)), (12, (24.50, 118.07)))).is_empty()


def fishing_share(rows, gear):
    table = prepared(rows, gear=gear)
    return ((bands.fishing_probability(table, {}) > 0.5) & ~table["in_port"].to_numpy()).mean()


def lying(place, start, end, knots=0.2):
    return [(*row, knots) for row in sail((start, place), (end, place))]


def test_a_netter_at_rest_off_the_shore_is_fishing_where_a_trawler_is_at_anchor():
    lat = np.arange(24.26, 24.1, -0.002)
    km = ports._shore().query(in_space(lat, np.full(len(lat), 118.14)))[0]
    offshore = lat[abs(km - 2.5).argmin()], 118.14
    assert fishing_share(lying(offshore, 0, 6), "gillnet") == 1 and fishing_share(lying(BERTH, 0, 6), "gillnet") == 0
    assert prepared(lying(offshore, 0, 6))["in_port"].all()


def test_a_seiner_fishes_in_a_stop_as_long_as_a_set_and_not_in_one_that_lasts_the_night():
    assert fishing_share(lying(OPEN_SEA, 0, 2.5), "purse_seine") == 1
    assert fishing_share(lying(OPEN_SEA, 0, 10), "purse_seine") == 0 < fishing_share(lying(OPEN_SEA, 0, 10), "stow_net")


def test_a_frozen_transponder_does_not_fish():
    assert fishing_share(lying(OPEN_SEA, 0, 20, 3.5), "trawl") == 0
    assert fishing_share(sail((0, (0, -30)), (20, (0, -28.83))), "trawl") == 1


def test_a_longliner_fishes_while_it_sails_fast_and_gets_nowhere():
    sets = [(12 * turn, (turn % 2, -30)) for turn in range(7)]  # 60 miles out, and back
    assert fishing_share(sail(*sets, step_hours=1.5), "longline") > 0.9
    assert fishing_share(sail((0, (0, -30)), (72, (6, -30)), step_hours=1.5), "longline") == 0
    assert fishing_share(lying((0, -30), 0, 72), "longline") == 0


def test_a_quiet_first_month_does_not_settle_the_band():
    def profiles(tow_kn, days, share):
        profile = bands.speed_profile(towing_fleet(tow_kn, "trawl")).with_columns(pl.col("hours") * share)
        return [profile.with_columns(date=pl.lit(day)) for day in days]

    fitted = bands.fit_bands(
        pl.concat(profiles(2.2, span("2021-01-01", "2021-02-10"), 0.01) + profiles(5, ["2021-02-11"], 9))
    )
    assert fitted["high_kn"][-2] < 5 < fitted["high_kn"][-1]


def towing_fleet(tow_kn, gear, seed=0):
    """Vessels that steam at 10 knots, tow and lie idle by turns, labelled."""
    random, vessels = np.random.default_rng(seed), []
    for vessel in "ABC":
        state = np.repeat(random.choice(3, 60, p=[0.2, 0.5, 0.3]), 12)
        speed = np.abs(np.array([0, tow_kn, 10])[state] + random.normal(0, 0.3, len(state)))
        rows = zip(np.arange(len(state)) / 6, -50 + 0 * speed, np.cumsum(speed) / 6 / 60 / 0.64, speed, strict=True)
        vessels.append(prepared(list(rows), vessel=vessel, gear=gear, label=state == 1))
    return pl.concat(vessels)


@pytest.mark.parametrize(("tow_kn", "gear"), [(2.2, "trawl"), (5.2, "trawl"), (4, "unknown")])
def test_the_band_adapts_to_the_fleets_own_towing_speed(tow_kn, gear):
    fleet = towing_fleet(tow_kn, gear)
    fitted = bands.fit_bands(bands.speed_profile(fleet).with_columns(date=pl.lit("2021-03-01")))
    assert tow_kn - 2 < fitted["low_kn"].item() < tow_kn < fitted["high_kn"].item() < tow_kn + 2
    fishing = pl.Series(
        bands.fishing_probability(fleet, dict(bands.bands_by_day(fitted, ["2021-03-09"])["gear", "table"].rows())) > 0.5
    )
    assert f1_score(fleet["label"], fishing) > 0.97


def test_a_trained_classifier_takes_over_where_it_beats_the_rule():
    fleet = towing_fleet(3, "trawl")
    fleet = fleet.with_columns(label=pl.col("speed_kn") > 8)  # a fishery that works at speed
    by_rule = bands.fishing_probability(fleet, {})
    tested, served = classifier.learn(classifier.examples_of(with_longest_legs(fleet), by_rule, (0, 2**50), 1))
    scores = dict(classifier.score_table(tested).filter(group="all", metric="f1").select("model", "value").rows())
    error = classifier.score_table(tested).filter(group="all", metric="hours_error", model="always")["value"].item()
    assert error == pytest.approx(1 / fleet["label"].mean() - 1, abs=0.01)
    assert served.by_gear == {"trawl": "trained"} and scores["auto"] > 0.99 and scores["unlabelled"] < 0.1
    assert (served.is_fishing(fleet, by_rule) == fleet["label"]).all()


def test_a_moored_boat_that_reports_twice_a_day_is_in_port_and_so_is_one_at_a_listed_port_off_the_map():
    pings = fixes([(hours, 41.18, -8.7, 0) for hours in (0, 12, 24)] + [(36, 41.18, -9.5, 0)], gear="gillnet")
    assert ports.find_in_port(pings, ports.Harbours()).tolist() == [True, True, True, False]
    atoll = fixes([(hours, 0.53, 72.997, 0) for hours in range(3)])
    listed = ports.Harbours(pl.DataFrame({"name": "Thinadhoo", "lat": 0.53, "lon": 72.997}))
    assert ports.find_in_port(atoll, listed).all() and not ports.find_in_port(atoll, ports.Harbours()).any()
