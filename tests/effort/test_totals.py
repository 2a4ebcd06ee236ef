"""Each gear's total, the holidays, the wind ahead, and the intervals."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fish_assets
from fish_assets.effort.calendar import Calendar
from fish_assets.effort.fleet import Swings
from fish_assets.effort.intervals import ends_of, fit_spread
from fish_assets.effort.scoring import error_sums
from fish_assets.effort.served import ServedEffort
from fish_assets.effort.settings import Effort
from fish_assets.periods import shift, span
from tests.helpers import effort_history, effort_maps, write


def steady(sizes):
    return effort_history({day: np.full((1, 10, 12), size, "f4") for day, size in sizes.items()})


def test_a_fleet_that_has_shrunk_is_not_forecast_to_return_to_its_old_size():
    maps = {day: hours * (1 if place < 45 else 0.4) for place, (day, hours) in enumerate(effort_maps(80).items())}
    history = effort_history(maps)
    model = ServedEffort.fit(history.before(history.days[70]))
    totals = [
        (model.trees.forecast(history, day, shift(day, 7)).sum(), maps[shift(day, 7)].sum())
        for day in history.days[69:73]
    ]
    assert 0.75 < np.divide(*np.sum(totals, axis=0)) < 1.1  # the old size would be 2.5


def test_the_spring_festival_is_known_and_learnt_apart_from_other_holidays():
    calendar = Calendar(holidays=Effort(holidays="cn").holidays)
    [festival] = [name for name in calendar.named if "Spring Festival" in name]
    assert calendar.festivity("2016-02-08") == 1 > 0.01 > calendar.festivity("2016-03-08")
    sizes = {day: 10 * (1 - 0.9 * calendar.festivity(day, festival)) for day in span("2014-01-01", "2016-01-20")}
    history = replace(steady(sizes), calendar=calendar)
    swings = Swings.fit(history)
    at_festival, on_labour_day = (
        swings.factors(history, ["2016-01-20"], day, 7)[0] for day in ("2016-02-08", "2016-05-01")
    )
    assert at_festival < 0.4 and on_labour_day > 0.8
    with pytest.raises(ValueError, match="neither a day nor the code of a country"):
        Effort(holidays=["China!"])


def test_a_gale_is_foreseen_only_from_a_forecast_that_was_issued_by_then():
    """Simulated wind: this shows the mechanism, and no gain on real data."""
    days, random = span("2021-01-01", "2021-06-30"), np.random.default_rng(0)
    wind = dict(zip(days, np.where(random.random(len(days)) < 0.15, 16.0, 5.0), strict=True))
    issued = {(shift(day, -ahead), day): speed for day, speed in wind.items() for ahead in range(8)}
    history = replace(steady({day: 2 if speed > 10 else 10 for day, speed in wind.items()}), expected_wind=issued)
    swings, calm = Swings.fit(history), [day for day in days[::-1] if wind[day] < 10]

    def factor(day_of_issue):
        known = replace(history, expected_wind={(day_of_issue, shift(calm[0], 3)): 16.0})
        return swings.factors(known, calm[:14], shift(calm[0], 3), 3)[0]

    assert factor(calm[0]) < 0.4 and factor(shift(calm[0], 1)) > 0.8


def test_wind_forecasts_are_read_as_local_days_and_metres_a_second(tmp_path):
    file = write(tmp_path / "wind.csv", "issue_time,valid_time,wind (kn)\n2021-03-01T18:00Z,2021-03-04T06:00Z,20\n")
    assert fish_assets.read("wind_forecast", file).rows.rows() == [
        ("2021-03-01", "2021-03-04", pytest.approx(10.29, abs=0.01))
    ]


def test_a_steadily_fished_cell_has_a_low_end_and_nine_tenths_are_covered_either_way():
    random, is_steady = np.random.default_rng(0), np.arange(20_000) % 2 * 2
    forecast = np.full(len(is_steady), 5.0)
    observed = random.gamma(4, 1.25, len(forecast)) * ((is_steady > 0) | (random.random(len(forecast)) < 0.7))
    low, high = ends_of(fit_spread(forecast, is_steady, observed), forecast, is_steady)
    assert low[0] == 0 and low[1] > 1
    for start in (0, 1):
        assert ((low <= observed) & (observed <= high))[start::2].mean() == pytest.approx(0.9, abs=0.005)


def test_bias_and_width_by_hand():
    observed, forecast, ends = np.array([[[4.0, 6]]]), np.array([[[5.0, 7]]]), np.array([[[[1.0, 7]]], [[[8.0, 9]]]])
    [sums] = error_sums(observed, forecast, ["trawl"], ends, np.array([[11.0], [15]]))
    assert [sums[name] for name in ("error", "observed", "width", "penalised", "total_covered")] == [2, 10, 9, 29, 0]


@pytest.mark.slow
def test_a_closure_of_the_whole_box_empties_its_gears_forecast_and_totals_add_up(tmp_path):
    maps = effort_maps(30)
    hours = np.array(list(maps.values()))
    day, gear, row, column = np.indices(hours.shape).reshape(4, -1)
    table = pd.DataFrame(
        {"date": np.array(list(maps))[day], "gear": np.array(["pots", "trawl"])[gear], "fishing_hours": hours.ravel()}
    )
    table.assign(lat=27.05 + row / 10, lon=123.05 + column / 10).round(2).to_csv(tmp_path / "effort.csv", index=False)
    for name, east in (("all", 125), ("half", 123.6)):
        write(
            tmp_path / f"{name}.geojson",
            f'{{"type": "Polygon", "coordinates": [[[122,26],[{east},26],[{east},29],[122,29],[122,26]]]}}',
        )
    write(tmp_path / "wind.csv", "issued,date,wind\n2021-01-30,2021-02-01,5\n")
    project = """
        wind_forecast = { files = "wind.csv" }
        closures = [
            { name = "ban", files = "all.geojson", gears = "trawl", start = "02-03", end = "03-01" },
            { name = "reserve", files = "half.geojson", start = "02-01", end = "03-01" },
        ]
        [effort]
        files = "effort.csv"
        box = { west = 123, east = 124.2, south = 27, north = 28 }
        cells_per_degree = 10
        holidays = "CN"
        models = []
    """
    fish_assets.run(write(tmp_path / "fish.toml", project))
    totals, cells = (pd.read_csv(tmp_path / f"store/results/effort/{name}.csv") for name in ("totals", "forecast"))
    is_banned = (totals["gear"] == "trawl") & (totals["date"] >= "2021-02-03")
    assert ((totals["fishing_hours"] == 0) == is_banned).all() and is_banned.sum() == 4
    np.testing.assert_allclose(
        cells.groupby(["date", "gear"])["fishing_hours"].sum(), totals["fishing_hours"], atol=0.5
    )
    assert totals["fishing_hours"].between(totals["low_hours"], totals["high_hours"]).all()
