from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

from fish_assets.errors import NotEnoughData
from fish_assets.gear import classifier, habits, mismatches, scoring
from fish_assets.gear.samples import make_samples
from fish_assets.gear.served import ServedGear, choose
from fish_assets.store.formats import write_payload
from fish_assets.tracks import cleaning
from fish_assets.voyages import ports
from fish_assets.voyages.schemas import VOYAGES
from tests.helpers import fixes

GEARS = ["gillnet", "pots", "trawl"]
WORKING_KN = {"gillnet": 1.6, "pots": 0.6, "trawl": 3.5}


def vessel(number, moves_like, declared=None, lat=-50.0, hours=12):
    random = np.random.default_rng(number)
    speed = np.abs(WORKING_KN[moves_like] + random.normal(0, 0.25, hours * 6))
    rows = zip(
        np.arange(len(speed)) / 6, lat + 0 * speed, np.cumsum(speed) / 360 / np.cos(np.radians(lat)), speed, strict=True
    )
    return fixes(list(rows), f"V{number:02}", gear=declared or moves_like)


def samples_of(vessels):
    clean = cleaning.clean(cleaning.merge_duplicates(pl.concat(vessels)))[0].with_columns(in_port=False)
    return make_samples(*habits.describe_stretches(clean, np.ones(clean.height, bool)), VOYAGES.dtypes.to_frame())


@pytest.fixture(scope="module")
def fleet():
    return [vessel(number, GEARS[number % 3]) for number in range(60)]


def test_hours_fall_in_hand_worked_classes():
    samples = samples_of([fixes([(0, 0, 0, 3), (0.5, 0, 0.025, 3), (1, 0, 0.05, 3), (1.5, 0, 0.1, 9)])])
    row = samples.movement.row(0, named=True)
    assert samples.heads["sea_hours"].item() == 1.5
    assert row["share of sea time: exact speed 2.8 to 3.1 kn"] == pytest.approx(1.25 / 1.5)
    assert row["share of sea time: speed 2.4 to 4.4 kn, next speed over 6.8 kn"] == pytest.approx(0.5 / 1.5)
    assert row["extent in km"] == pytest.approx(11.2, abs=0.05)


def test_a_poll_every_four_hours_is_among_the_longest_intervals():
    samples = samples_of([fixes([(4 * step, 0, 0.2 * step, 3) for step in range(12)])])
    assert samples.context["share of sea time: fixes over 45 minutes apart"].item() > 0.9


def test_movement_knows_neither_the_label_nor_where_the_vessel_is():
    south, north = samples_of([vessel(1, "trawl")]), samples_of([vessel(1, "trawl", "pots", lat=50.0)])
    np.testing.assert_allclose(south.movement.to_numpy(), north.movement.to_numpy(), atol=1e-3)


def test_no_vessel_is_on_both_sides_and_the_date_is_honoured():
    days = {"early": [1, 2], "late": [5, 6], **{f"V{number}": [1, 6] for number in range(40)}}
    rows = [(name, datetime(2021, 3, day, tzinfo=UTC)) for name, own in days.items() for day in own]
    stretches = pl.DataFrame(rows, ["vessel_id", "start"], orient="row")
    training, test = (stretches.filter(side) for side in scoring.split(stretches, datetime(2021, 3, 4, tzinfo=UTC)))
    assert training["start"].max().day == 2 and test["start"].min().day == 5
    assert set(training["vessel_id"]).isdisjoint(test["vessel_id"])
    assert {*training["vessel_id"], *test["vessel_id"]} == set(days) and 5 < test["vessel_id"].n_unique() < 20


def test_temperature_undoes_overconfidence():
    random = np.random.default_rng(0)
    margins = random.normal(0, 2, (4000, 3))
    labels = (softmax(margins, axis=1).cumsum(axis=1) < random.random((4000, 1))).sum(axis=1)
    assert classifier.fit_temperature(2.5 * margins, labels) == pytest.approx(2.5, rel=0.07)


def test_the_served_model_survives_saving_carries_to_another_sea_and_admits_doubt(fleet, tmp_path):
    served, validation = choose(samples_of(fleet), GEARS)
    assert validation.filter("served")["accuracy"].item() == 1
    for name, payload in served.files().items():
        write_payload(payload, tmp_path / name)
    new = pl.concat([vessel(70, "trawl", "pots", lat=40.0), vessel(71, "pots", lat=40.0), vessel(72, "trawl", hours=1)])
    found = replace(ServedGear.load(tmp_path), auto="with_position").classify_fixes(new, ports.Harbours(replace=True))
    assert found.select("predicted", "unsure").rows()[:2] == [("trawl", False), ("pots", False)]
    assert found["unsure"][2]
    assert found.head(2).equals(
        replace(served, auto="no_position").classify_fixes(new, ports.Harbours(replace=True)).head(2)
    )


def test_a_track_unlike_the_training_tracks_is_unsure_and_says_why(fleet):
    served = choose(samples_of(fleet), GEARS)[0]
    faster = vessel(71, "trawl").with_columns(pl.col("speed_kn", "lon") * 1.35)
    tracks = [vessel(70, "trawl"), faster, vessel(72, "trawl").gather_every(6), vessel(73, "trawl", hours=48)]
    found = served.classify(samples_of([*tracks, vessel(74, "trawl", "dredge")]))
    assert found["unsure"].to_list() == [False, True, True, True, True]
    for why, words in zip(found["why_unsure"][1:], ["speeds", "interval", "farther", "not learnt"], strict=True):
        assert words in why
    assert found["predicted"].to_list() == [GEARS[place] for place in found.select("^p_.*$").to_numpy().argmax(axis=1)]


def test_working_speeds_move_with_the_scale_of_the_boat():
    samples = samples_of([vessel(1, "trawl")])
    middles = np.convolve([0, *habits.speed_cuts()], [0.5, 0.5], "valid")[: samples.working_speeds().shape[1]]
    assert [samples.working_speeds(scale)[0] @ middles for scale in (1, 0.5)] == pytest.approx([3.5, 1.75], abs=0.1)


def test_a_misdeclared_vessel_leads_the_list_and_its_own_label_has_no_say(fleet):
    def judged(declared):
        return mismatches.judge(samples_of([*fleet, vessel(60, "trawl", declared)]), GEARS)

    first = judged("pots").row(0, named=True)
    assert (first["vessel_id"], first["predicted"]) == ("V60", "trawl") and "usually" in first["reasons"]
    assert judged("pots")["reasons"].count() == 1
    # Only the temperature sees its label, and that leaves the ratio of log odds alone.
    odds = [
        np.log(judged(gear).filter(vessel_id="V60").select("p_gillnet", "p_pots", "p_trawl").row(0))
        for gear in ("pots", "gillnet")
    ]
    assert np.corrcoef(*odds)[0, 1] > 0.9999


def test_too_few_gears_are_refused(fleet):
    with pytest.raises(NotEnoughData, match=r"gillnet \(2\), pots \(1\), trawl \(1\)"):
        classifier.learnable_gears(samples_of(fleet[:4]).heads)


@pytest.mark.parametrize("trawlers", [7, 17, 47])
def test_honest_boats_of_a_rare_gear_are_not_listed_in_a_fleet_of_any_size(trawlers):
    boats = [vessel(number, "gillnet" if number < 3 else "trawl") for number in range(3 + trawlers)]
    judged = mismatches.judge(samples_of(boats), ["gillnet", "trawl"])
    assert judged.height == len(boats) and judged["reasons"].count() == 0


def test_newcomers_without_a_gear_leave_a_validation_and_the_baseline_is_never_sure(fleet):
    later = pl.col("time") + pl.duration(days=3)
    newcomers = [vessel(number, "trawl", "unknown").with_columns(later) for number in range(60, 66)]
    served, validation = choose(samples_of([*fleet[:18], *newcomers]), GEARS)
    assert validation["accuracy"].is_finite().all()
    baseline = replace(served, auto="majority", shares=[0.1, 0.1, 0.8])
    assert baseline.classify(samples_of(newcomers))["unsure"].all()


def test_hours_at_sea_are_the_same_on_a_sparse_feed():
    track = vessel(1, "trawl", hours=49)
    assert [samples_of([track[: 48 * 6 + 1 : step]]).heads["sea_hours"].item() for step in (1, 12, 24)] == [48] * 3
