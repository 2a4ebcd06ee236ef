import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fish_assets.effort import scoring
from fish_assets.effort.calendar import Calendar
from fish_assets.effort.classical import Arima, Var
from fish_assets.effort.evening import evening_cells
from fish_assets.effort.forecast import sea_cells
from fish_assets.effort.history import History
from fish_assets.effort.ocean import FLAGS, Timeline, as_cube
from fish_assets.effort.served import ServedEffort
from fish_assets.geo.box import Box
from fish_assets.geo.grid import Corners, Grid
from fish_assets.periods import day_bounds, shift, span
from fish_assets.store.formats import write_payload
from tests.helpers import effort_history, effort_maps, fixes, sail


def test_auto_learns_weekends_and_holidays_keeps_off_land_and_survives_saving(tmp_path):
    holidays = ["2021-01-20", "2021-02-10", "2021-03-03", "2021-04-07"]
    maps = effort_maps(100)
    for day in maps:
        maps[day] *= 0.2 if day in holidays or not np.is_busday(day) else 1
    sea = np.ones((10, 12), bool)
    sea[5, 6] = False
    history = effort_history(maps, sea=sea, calendar=Calendar(holidays=holidays))
    model = ServedEffort.fit(history.before("2021-04-01"))
    friday, saturday, wednesday, holiday = (
        model.forecast(history, shift(day, -1), day) for day in ("2021-04-02", "2021-04-03", "2021-03-31", "2021-04-07")
    )
    assert saturday.sum() < 0.4 * friday.sum() and holiday.sum() < 0.9 * wednesday.sum()
    low, high = model.interval(history, friday, "2021-04-01", "2021-04-02")
    assert (low >= 0).all() and (low <= friday).all() and (friday <= high).all()
    assert maps["2021-04-01"][0, 5, 6] > 0 and not high[:, 5, 6].any()
    assert 0.8 < ((low <= maps["2021-04-02"]) & (maps["2021-04-02"] <= high)).mean() < 0.99
    for name, payload in model.files().items():
        write_payload(payload, tmp_path / name)
    np.testing.assert_array_equal(ServedEffort.load(tmp_path).forecast(history, "2021-04-01", "2021-04-02"), friday)


def test_a_closed_season_stops_the_forecast_and_its_end_brings_the_fleet_back():
    calendar = Calendar(closed=[("2021-02-15", "2021-03-10")])
    maps = {day: hours * (not calendar.is_closed(day)) for day, hours in effort_maps(80).items()}
    history = effort_history(maps, calendar=calendar)
    model = ServedEffort.fit(history.before("2021-02-14"))
    assert model.forecast(history, "2021-02-14", "2021-02-15").sum() == 0
    assert model.forecast(history, "2021-03-10", "2021-03-11").sum() == pytest.approx(maps["2021-02-14"].sum(), rel=0.3)


def test_a_steady_fleet_is_forecast_empty_all_season_and_with_sound_intervals_after_it():
    calendar, random = Calendar(closed=[("2021-03-01", "2021-04-30")]), np.random.default_rng(0)
    usual = random.gamma(2, 6, (2, 10, 12))
    days = span("2021-01-01", "2021-05-09")
    maps = {
        day: (usual * random.gamma(2, 0.5, usual.shape) * (not calendar.is_closed(day))).astype("f4") for day in days
    }
    history = effort_history(maps, calendar=calendar)
    assert ServedEffort.fit(history.before("2021-02-27")).forecast(history, "2021-03-02", "2021-03-03").sum() == 0
    model = ServedEffort.fit(history.before("2021-04-30"))
    hours = model.forecast(history, "2021-05-02", "2021-05-03")
    low, high = model.interval(history, hours, "2021-05-02", "2021-05-03")
    assert hours.sum() == pytest.approx(usual.sum(), rel=0.1)
    assert ((low <= maps["2021-05-03"]) & (maps["2021-05-03"] <= high)).mean() == pytest.approx(0.9, abs=0.06)


def test_auto_serves_persistence_where_nothing_beats_it_or_the_history_is_short():
    still = effort_history(dict.fromkeys(span("2021-01-01", "2021-01-20"), effort_maps(1)["2021-01-01"]))
    for history in (still, effort_history(effort_maps(4))):
        last = history.days[-1]
        np.testing.assert_array_equal(
            ServedEffort.fit(history).forecast(history, last, shift(last, 2)), history.hours(last)
        )


@pytest.mark.parametrize("fit", [ServedEffort.fit, Var.fit, Arima.fit])
def test_no_forecast_reads_a_missing_day_or_one_after_its_anchor(fit):
    maps, read = effort_maps(30), []
    whole = [day for place, day in enumerate(maps) if place % 6 != 5]
    history = History(whole, lambda day: read.append(day) or maps[day], np.ones((10, 12), bool))
    trials = []
    for trial in scoring.trials(history, fit, "2021-01-25", rolling=False, leads=[1, 3]):
        assert set(read) <= set(whole) and max(read, default="") <= shift(trial.target, -trial.lead)
        assert trial.target in whole and (trial.hours >= 0).all()
        trials.append((trial.target[-2:], trial.lead))
    assert trials == [("26", 1), ("28", 3), ("27", 1), ("29", 3), ("28", 1), ("29", 1)]


def test_arima_equals_statsmodels_on_a_cell_with_a_gap():
    from statsmodels.tsa.arima.model import ARIMA

    maps = effort_maps(40)
    history = effort_history({day: hours for day, hours in maps.items() if day != "2021-01-25"})
    model = Arima.fit(history)
    series = [np.nan if day == "2021-01-25" else hours[1, 5, 6] - model.mean[1, 5, 6] for day, hours in maps.items()]
    theirs = ARIMA(series, order=(1, 0, 1), trend="n").filter([model.ar[1].item(), model.ma[1].item(), 1]).forecast(2)
    ours = model.forecast(history, "2021-02-09", "2021-02-11")[1, 5, 6] - model.mean[1, 5, 6]
    assert ours == pytest.approx(theirs[1], abs=1e-3) and abs(ours) > 0.05


def test_var_continues_a_rotating_pattern():
    angles = dict(zip(span("2021-01-01", "2021-02-17"), np.arange(48) * np.pi / 6, strict=True))
    noise = np.random.default_rng(0)
    maps = {day: 5 + np.sin(at + np.arange(12) / 2) + noise.normal(0, 0.01, (1, 10, 12)) for day, at in angles.items()}
    history = effort_history(maps)
    forecast = Var.fit(history.before("2021-02-06")).forecast(history, "2021-02-10", "2021-02-13")
    np.testing.assert_allclose(forecast, maps["2021-02-13"], atol=0.1)


def test_scores_by_hand():
    observed = np.zeros((1, 4, 10))
    observed[0, 0, :3] = 9, 6, 3
    forecasts = {"auto": np.roll(observed, 1) / 3, "persistence": 0 * observed}
    rows = [
        {"model": model, "protocol": "holdout", "lead": 1, "date": "2021-01-01"} | sums
        for model, forecast in forecasts.items()
        for sums in scoring.error_sums(observed, forecast, ["trawl"], np.array([0 * forecast, 2 * forecast]))
    ]
    scores = dict(
        scoring.score_errors(pl.DataFrame(rows)).filter(model="auto", group="trawl")["metric", "value"].rows()
    )
    # The errors are 9, 3, 1 and 1. Of the two busiest cells, the forecast's two have one.
    by_hand = {"rmse": (92 / 40) ** 0.5, "mae": 14 / 40, "top_overlap": 0.5, "rmse_over_persistence": (92 / 126) ** 0.5}
    assert {name: scores[name] for name in by_hand} == pytest.approx(by_hand)
    assert scores["interval_coverage"] == 1 and scores["rmse_low"] is None


@given(st.integers(1, 31), st.sampled_from([1, 8, 30]), st.integers(0, 200), st.integers(0, 2))
def test_an_ocean_value_is_never_used_before_its_period_ends(first, step, offset, delay):
    monthly = [f"2021-{month:02}-{min(first, 28):02}" for month in range(1, 8)]
    stamps = monthly if step == 30 else span(f"2021-01-{first:02}", "2021-06-30")[::step]
    day = shift("2021-01-01", offset)
    if found := Timeline.of("sst", [f"sst/{stamp}" for stamp in stamps], delay).part_for(day):
        stamp = found[4:]
        assert shift(stamp[:7], delay) < shift(day, 1)[:7] if step == 30 or delay else shift(stamp, step - 1) <= day
    else:
        assert offset < 31 * (delay + 1) + 8


def test_a_stale_ocean_value_gives_way_to_the_climatology():
    timeline = Timeline.of(
        "chl", ["chl/2021-01-01", "chl/2021-01-02", "chl/typical-01", "chl/typical-06", "sst/2021-06-01"]
    )
    corners, found = Corners(Box(west=0, east=1, south=0, north=1), 1), []
    for day in ("2021-01-02", "2021-01-09", "2021-06-01"):
        cube = as_cube(day, ["chl"], corners, {(part := timeline.part_for(day)): np.ones(4)})
        found.append((part, FLAGS[int(cube["flag"].item())]))
    assert found == [
        ("chl/2021-01-02", "measured"),
        ("chl/2021-01-02", "carried_forward"),
        ("chl/typical-06", "climatology"),
    ]


def test_the_evening_follows_a_boat_across_the_antimeridian():
    track = fixes(sail((16, (0.25, 178.65)), (24, (0.25, 179.85)))[:-1])
    track = track.with_columns(in_port=False, fishing=pl.col("time").dt.hour() < 20)
    cells = evening_cells(track, day_bounds("2021-03-01", "UTC")[1], 0.1)
    assert cells["fishing_late"].sum() == pytest.approx(0.5, abs=0.02) and cells["fishing_last"].sum() == 0
    assert [cells.filter(pl.col(layer) == 1)["lon"].item() for layer in ("at_sea", "heading_for")] == [179.85, -179.85]


def test_only_cells_wholly_on_land_are_land():
    sea = sea_cells(Grid(Box(west=119, east=122.5, south=23.5, north=24), 0.5))  # across Taiwan, from 120.15 to 121.6
    assert sea.tolist() == [[True, True, True, False, False, True, True]]
