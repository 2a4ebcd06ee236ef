"""Each kind of event on tiny tracks, and the officer's files."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyogrio.raw
import pyproj
import pytest
import shapely
from playwright.sync_api import expect
from scipy.spatial import cKDTree

import fish_assets
from fish_assets.effort.calendar import Calendar
from fish_assets.errors import UserError
from fish_assets.geo.csquares import csquare
from fish_assets.geo.distance import in_space
from fish_assets.monitoring import encounters
from fish_assets.monitoring.cases import case_list, rank_cases
from fish_assets.monitoring.closures import ClosedArea, fishing_in
from fish_assets.monitoring.drawing import speed_chart
from fish_assets.monitoring.encounters import meetings
from fish_assets.monitoring.events import find_events
from fish_assets.monitoring.frozen import frozen_spells
from fish_assets.monitoring.licences import boats_in
from fish_assets.monitoring.silences import find_silences
from fish_assets.periods import day_bounds, span
from fish_assets.report.page import render_page
from fish_assets.tables.reading import Reading
from fish_assets.tracks import simulate
from fish_assets.tracks.closures import Closure, Terms, ZoneSource
from fish_assets.tracks.fixes import in_order
from fish_assets.tracks.zones import read_zones
from fish_assets.voyages.reporting import with_longest_legs
from fish_assets.voyages.runs import reporting_runs, timed
from tests.helpers import XIAMEN, fixes, sail, write

SEA = (22.0, 119.0)
DAYS = span("2021-03-01", "2021-03-06")


def events_of(*tracks, closures=(), in_port=False):
    """Through the daily steps. A boat is fishing where it makes under five knots."""
    rows = with_longest_legs(in_order(pl.concat(tracks)))
    rows = rows.with_columns(in_port=in_port, fishing=pl.col("speed_kn").fill_null(0) < 5, guessed=False)
    spells, runs = [], []
    for day in DAYS:
        today = timed(rows, bounds := day_bounds(day, "UTC"))
        spells += [frozen_spells(today), meetings(rows, bounds)]
        spells += [fishing_in(closure, today) for closure in closures if closure.terms.holds_on(day)]
        runs.append(reporting_runs(rows, bounds).with_columns(date=pl.lit(day)))
    return find_events(pl.concat(spells), find_silences(pl.concat(runs)), closures, "UTC")


def boat(name, *waypoints, knots=3.0, step_hours=1 / 6, **columns):
    return fixes([(*row, knots) for row in sail(*waypoints, step_hours=step_hours)], name, **columns)


def ban(area, **terms):
    return [ClosedArea(Terms(name="ban", **terms), area)]


@pytest.mark.parametrize("west", [119.0, 179.5])
def test_closure_hours_are_those_inside_the_area_and_run_on_past_midnight(west):
    tow = boat("A", (19, (22, west)), (29, (22, west + 1)), step_hours=1).with_columns(
        (pl.col("lon") + 180) % 360 - 180
    )
    area = shapely.box(west + 0.23, 21, west + 0.78, 23)
    area = shapely.union(
        shapely.clip_by_rect(area, 0, -90, 180, 90),
        shapely.transform(shapely.clip_by_rect(area, 180, -90, 360, 90), lambda p: p - [360, 0]),
    )
    [event] = events_of(tow, closures=ban(area)).to_dicts()
    assert (event["kind"], event["hours"], event["evidence"]) == ("closure", 5.5, "strong")
    assert (
        area.intersects(shapely.Point(event["lon"], event["lat"]))
        and "5.5 hours in the closure 'ban'" in event["detail"]
    )


def test_a_closure_holds_for_its_gears_on_both_of_its_days_and_not_for_steaming():
    week = (0, SEA), (143.9, (23, 119))
    fleet = boat("A", *week), boat("net", (0, (22, 120)), (143.9, (23, 120)), gear="gillnet")
    steamer = boat("B", (30, (22, 119.5)), (36, (23, 119.5)), knots=10)
    found = events_of(*fleet, steamer, closures=ban(None, gears="拖网", start="03-02", end="03-03"))
    assert found.filter(kind="closure")["vessel_id", "hours"].rows() == [("A", 48)]


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"start": "05-01"}, "both start and end"),
        ({"start": "13-05", "end": "14-05"}, "month and day"),
        ({"start": "2021-05-02", "end": "2021-05-01"}, "before start"),
    ],
)
def test_a_season_that_makes_no_sense_is_refused(terms, message):
    with pytest.raises(ValueError, match=message):
        Closure(name="ban", **terms)


def area_in(path, **settings):
    [rows] = read_zones(path, Reading("closures.1"), ZoneSource(**settings))
    return shapely.union_all(shapely.from_wkb(rows["area"].to_numpy()))


@pytest.mark.parametrize(
    ("ring", "inside", "outside", "size"),
    [
        ([(170, 0), (-170, 0), (-170, 10), (170, 10)], [(175, 5), (-175, 5)], (0, 5), 200),
        ([(170, 0), (190, 0), (190, 10), (170, 10)], [(175, 5), (-175, 5)], (0, 5), 200),
        ([(-180, -60), (180, -60), (180, -50), (-180, -50)], [(0, -55)], (0, 5), 3600),
        ([(0, 0), (2, 2), (2, 0), (0, 2)], [(0.2, 1), (1.8, 1)], (1, 0.2), 2),
    ],
    ids=["across 180", "on 0 to 360", "round the world", "crossing itself"],
)
def test_areas_as_they_are_drawn(tmp_path, ring, inside, outside, size):
    area = area_in(write(tmp_path / "zone.geojson", json.dumps({"type": "Polygon", "coordinates": [[*ring, ring[0]]]})))
    assert area.area == pytest.approx(size) and shapely.contains_xy(area, inside).all()
    assert not shapely.contains_xy(area, *outside)


@pytest.mark.parametrize(
    ("name", "crs"), [("z.gpkg", "EPSG:32650"), ("z.shp", "EPSG:3857"), ("z.kml", "EPSG:4326"), ("z.shp", None)]
)
@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_each_format_in_any_projection(tmp_path, name, crs):
    true = shapely.box(117, 23, 118, 24).difference(shapely.box(117.4, 23.4, 117.6, 23.6)).segmentize(0.05)
    project = pyproj.Transformer.from_crs("EPSG:4326", crs or "EPSG:32650", always_xy=True).transform
    drawn = shapely.transform(true, project, interleaved=False)
    driver = "KML" if name.endswith("kml") else None
    pyogrio.raw.write(
        tmp_path / name, np.array([drawn.wkb], object), [], [], driver=driver, geometry_type="Polygon", crs=crs
    )
    if not crs:
        with pytest.raises(UserError, match=r"no longitude and latitude.*crs"):
            area_in(tmp_path / name)
    assert area_in(tmp_path / name, crs=None if crs else "EPSG:32650").symmetric_difference(true).area < 1e-4


def test_the_real_zones(shared):
    peru, tunisia = (
        area_in(shared / "data/zones" / name) for name in ("eez_peru.geojson", "eez_tunisia_shapefile.zip")
    )
    assert shapely.contains_xy(peru, -79, -12) and shapely.contains_xy(tunisia, 11.3, 34.2)


def others(count=4, without=(0, 0)):
    tracks = (boat(f"other {n}", (0, (20, 120 + n / 5)), (143, (21, 120 + n / 5))) for n in range(count))
    return [quiet(track, *without) for track in tracks]


def quiet(track, first, last):
    hours = (pl.col("time") - pl.col("time").min()).dt.total_minutes() / 60
    return track.remove(hours.is_between(first, last, closed="none"))


def test_a_silence_gives_its_distance_and_the_closure_within_reach():
    track = quiet(boat("A", (0, SEA), (40, SEA), (54, (22.5, 119)), (143, (23, 119)), knots=0), 40, 54)
    near, far = (
        ClosedArea(Terms(name=name), shapely.box(lon, 22, lon + 1, 23)) for name, lon in (("near", 119.5), ("far", 116))
    )
    [event] = events_of(track, *others(), closures=[far, near]).filter(kind="silence").to_dicts()
    assert (event["vessel_id"], event["hours"], event["subject"]) == ("A", 14, "near") and "30 miles" in event["detail"]
    assert events_of(track, *others(), closures=[far])["subject"].to_list() == [None]


def test_an_outage_a_sparse_feed_and_a_night_in_port_are_no_silences():
    track = boat("A", (0, SEA), (143, (23, 119)))
    assert events_of(quiet(track, 40, 70), *others(without=(40, 70))).is_empty()
    assert events_of(quiet(track, 40, 70), *others(8, without=(40, 70))[:4], *others(8)[4:]).is_empty()
    assert events_of(quiet(boat("A", (0, SEA), (143, (23, 119)), step_hours=6), 42, 54), *others()).is_empty()
    assert events_of(quiet(track, 40, 54), *others(), in_port=True).is_empty()
    assert "was not heard in the 103 hours" in events_of(quiet(track, 40, 200), *others())["detail"].item()


def test_a_frozen_position_is_neither_a_moored_boat_nor_a_repeated_fix():
    assert events_of(boat("A", (20, SEA), (28, SEA), knots=6))["kind", "hours"].rows() == [("frozen", 8)]
    stuttering = boat("B", (0, SEA), (8, (23, 119)), knots=6).with_columns(
        pl.col("lat").gather(pl.int_range(pl.len()) // 2 * 2)
    )
    assert events_of(stuttering, boat("C", (0, XIAMEN), (9, XIAMEN), knots=0.2)).is_empty()


def lying(name, metres, hours=(22, 26), place=SEA, miles=0.0):
    lat = place[0] + metres / 111_195
    return boat(name, (hours[0], (lat, place[1])), (hours[1], (lat, place[1] + miles / 55.6)), knots=0.5)


def test_an_encounter_is_told_of_both_boats():
    found = events_of(lying("A", 0), lying("B", 100))
    assert found["vessel_id", "subject", "hours", "evidence"].rows() == [("A", "B", 4, "fair"), ("B", "A", 4, "fair")]


@pytest.mark.parametrize(
    "boats",
    [
        [lying("A", 0), lying("B", 600)],
        [lying("A", 0), lying("B", 100, (22, 23.5))],
        [lying("A", 0, miles=7), lying("B", 300, miles=7)],
        [lying("A", 0, place=(24.3, 118.2)), lying("B", 100, place=(24.3, 118.2))],
        [lying(str(number), 200 * number) for number in range(7)],
        [
            boat(name, (10, (lat, 118.3)), (22, (lat, 119)), (26, (lat, 119)), knots=0.5)
            for name, lat in (("A", 22), ("B", 22.003))
        ],
    ],
    ids=["too far", "too short", "a slow pair trawl", "inshore", "an anchorage", "a pair that rests after towing"],
)
def test_what_is_no_encounter(boats):
    assert events_of(*boats).is_empty()


def test_csquares_in_each_quadrant():
    points = pl.DataFrame({"lat": [51.875, 22.575, -42.825, -0.025], "lon": [-14.375, 116.775, 147.325, -0.025]})
    names = points.select(csquare(pl.col("lat"), pl.col("lon"))).to_series().to_list()
    assert names == ["7501:114:383:4", "1211:226:457:4", "3414:227:383:1", "5000:100:100:1"]


def test_a_gear_can_have_a_closed_season_of_its_own():
    calendar = Calendar(closed_to={1: [("05-01", "09-16")]})
    assert calendar.by_gear()[1].is_closed("2030-09-16") and not calendar.is_closed("2030-09-16")
    assert calendar.is_alike("2030-05-01", "2030-09-16") and not calendar.is_alike("2030-04-30", "2030-05-01")


def test_the_demo_shows_every_kind_and_its_tables_agree(demo):
    folder = demo[1].results / "voyages"
    events, months = (pd.read_csv(folder / name) for name in ("events.csv", "vessel_months.csv"))
    boats = events.groupby("kind")["vessel_id"].agg(set)
    assert boats["silence"] == {simulate.SILENT, simulate.VISITOR}  # which is not heard again
    assert (boats["frozen"], boats["unlicensed"]) == ({simulate.FROZEN}, {simulate.EXPIRED})
    assert boats["encounter"] >= {simulate.VISITED, simulate.VISITOR} and boats["closure"]
    assert events.query("kind == 'unlicensed'")["start"].min() >= "2023-10-18T16"
    total = demo[1].table("vessel_cell_hours").collect()["fishing_hours"].sum()
    assert months["fishing_hours"].sum() == pytest.approx(total) and months["days_at_sea"].max() <= simulate.DAYS
    assert pd.read_csv(folder / "voyages.csv")["fishing_hours"].sum() == pytest.approx(total, rel=1e-3)
    np.testing.assert_allclose(months["kw_fishing_hours"], months["kw"] * months["fishing_hours"], atol=0.1)
    assert set(months["register_home_port"]) == set(simulate.PORTS)
    squares = pd.read_csv(demo[1].results / "effort/csquares.csv")
    assert squares["vessels"].min() >= 3 and 0.8 * total < squares["fishing_hours"].sum() < total


def test_any_boats_page_by_id_or_name(demo):
    folder = demo[1].root.parent
    page = fish_assets.vessel_page(folder, "demo boat 31")
    assert page == fish_assets.vessel_page(folder, simulate.EXPIRED)
    assert "after its licence ended on 2023-10-18" in page and "2023-10-19 00:00" in page and "home_port" in page
    assert "licence ended" not in fish_assets.vessel_page(folder, simulate.EXPIRED, last="2023-10-10")
    with pytest.raises(UserError, match="Did you mean 'SIM031'"):
        fish_assets.vessel_page(folder, "SIM0031")
    with pytest.raises(UserError, match="no fix on those days"):
        fish_assets.vessel_page(folder, "SIM031", first="2024-01")


def test_a_list_of_ten_thousand_boats_is_searched_and_filtered(browser, tmp_path):
    day, number = pl.col("number") % 20, pl.col("number")
    leads = pl.DataFrame({"number": range(10_000)}).select(
        vessel_id=pl.format("</script>{}", number),
        kind=pl.when(number % 100 == 0).then(pl.lit("silence")).otherwise(pl.lit("closure")),
        evidence=pl.when(number == 77).then(pl.lit("strong")).otherwise(pl.lit("weak")),
        start=pl.datetime(2021, 3, 1 + day, time_zone="UTC"),
        end=pl.datetime(2021, 3, 1 + day, 5, time_zone="UTC"),
        hours=5.0,
        detail=pl.lit("<b>text</b>"),
    )
    values = case_list(rank_cases(leads, boats_in(None)), leads, 1, "UTC")
    page = browser.new_page(offline=True)
    page.goto(write(tmp_path / "cases.html", render_page("x", False, {"cases": values})).as_uri())
    expect(page.locator("#boats a")).to_have_text(["</script>77"])
    expect(page.locator("#boats tr").first).to_contain_text("<b>text</b>")
    page.get_by_label("From").fill("2021-03-20")
    expect(page.locator("#count")).to_contain_text("100 of 500")
    page.get_by_label("From").fill("")
    page.get_by_label("Kind").select_option("silence")
    page.get_by_label("Id or name").fill(">99")
    expect(page.locator("#count")).to_contain_text("1 of 1")


def test_a_closures_projection_is_not_for_a_file_in_degrees(tmp_path):
    path = write(tmp_path / "ban.geojson", shapely.to_geojson(shapely.box(122, 27, 123, 28)))
    assert area_in(path, crs="EPSG:32651").bounds == (122, 27, 123, 28)


@pytest.mark.slow
def test_a_dark_port_call_a_register_of_second_ids_and_a_mistyped_gear(tmp_path):
    port, grounds = (28.255, 121.615), (28.255, 122.3)
    trips = [sail((start, port), (start + 6, grounds), (start + 12, port)) for start in (0, 72)]
    rows = [(*row, 6.0 * (0 < place < len(trip) - 1)) for trip in trips for place, row in enumerate(trip)]
    pl.concat([*others(), fixes(rows, "AIS"), fixes(rows[::2], "VMS")]).write_parquet(tmp_path / "fixes.parquet")
    write(tmp_path / "ports.csv", "name,lat,lon\nShitang,28.255,121.615\n")
    write(tmp_path / "register.csv", "vessel_id,gear,name,kw\nVMS,trawl,Fu Yuan,200\n")
    tables = {"tracks": "fixes.parquet", "ports": "ports.csv", "vessels": "register.csv"}
    text = "".join(f'[{table}]\nfiles = "{file}"\n' for table, file in tables.items())
    fish_assets.run(write(tmp_path / "fish.toml", text + '[[closures]]\nname = "ban"\ngears = ["gilnet"]\n'))
    store = fish_assets.store_for(tmp_path)
    assert store.table("voyages").filter(vessel_id="AIS", to_port="Shitang").collect().height == 2
    assert store.table("vessel_events").filter(vessel_id="AIS").collect().is_empty()
    boats = store.table("vessel_months", "register.parquet").collect()
    assert boats.filter(vessel_id="AIS")["name", "kw"].rows() == [("Fu Yuan", 200)]
    record = store.record("vessel_events")
    assert record.warnings == ["a closure names a gear that no boat has"] and "gillnet" in record.notes[0]
    assert Terms(name="ban", gears=["All"]).gears == ()


def test_an_encounter_shows_on_two_hourly_polls_that_come_late():
    boats = [
        fixes([(2.002 * poll, 22 + north, 119, 0.3) for poll in range(7)], name)
        for name, north in (("A", 0), ("B", 5e-4))
    ]
    assert events_of(*boats).filter(kind="encounter")["hours"].to_list() == pytest.approx([12, 12], abs=0.2)


def test_a_page_starts_on_a_day_without_a_midnight():
    track = boat("A", (6, SEA), (100, SEA), start="2024-09-08", step_hours=1)
    track = track.with_columns(pl.col("time").dt.convert_time_zone("America/Santiago"), in_port=False, fishing=True)
    chart = speed_chart(with_longest_legs(track), track.head(1).select(start="time", end="time", number=1))
    assert len(chart["x_ticks"]) == 4


def test_a_crowd_is_counted_as_a_tree_counts_it():
    random = np.random.default_rng(0)
    lat, lon = random.uniform(0, 0.1, (2, 600))
    slots = random.integers(0, 3, 600) * encounters._KM_BETWEEN_SLOTS
    points, wanted = np.column_stack([in_space(lat, lon), slots]), np.arange(0, 600, 2)
    expected = cKDTree(points).query_ball_point(points[wanted], 2, return_length=True)
    assert encounters._count_within(points, wanted, 2.0).tolist() == expected.tolist() and expected.mean() > 5
