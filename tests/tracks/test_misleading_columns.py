"""Headers and cells that seem to say one thing and mean another."""

from datetime import date

import pytest

import fish_assets
from fish_assets.errors import UserError
from fish_assets.tables.reading import Reading
from fish_assets.tables.settings import TableSource
from fish_assets.tracks.gears import gears_named
from fish_assets.tracks.reader import read_tracks
from fish_assets.tracks.registers import read_vessels
from fish_assets.tracks.settings import TrackSource
from tests.helpers import write


def test_an_id_that_numbers_the_rows_is_asked_about(tmp_path):
    rows = [f"{row},A7,2023-10-01 08:{row:02},28,123" for row in range(20)]
    path = write(tmp_path / "log.csv", "\n".join(["id,callsign,time,lat,lon", *rows]))
    with pytest.raises(UserError, match=r"may number the rows. Set columns\.vessel_id"):
        fish_assets.read("tracks", path)
    assert set(fish_assets.read("tracks", path, columns={"vessel_id": "callsign"}).rows["vessel_id"]) == {"A7"}


@pytest.mark.parametrize(
    ("header", "when", "columns", "hour"),
    [
        ("Date (UTC),Time", "2023-10-01,08:00", {}, 8),
        ("Time (GMT)", "2023-10-01 08:00", {}, 8),
        ("UTC Time", "2023-10-01 08:00", {"time": "UTC Time"}, 8),
        ("time_utc8", "2023-10-01 08:00", {"time": "time_utc8"}, 0),
        ("date_utc,local_time", "2023-10-01,2023-10-01 08:00", {"time": "local_time"}, 0),
        ("Time (UTC+8)", "2023-10-01 08:00", {"time": "Time (UTC+8)"}, 0),
        ("Time UTC(+8)", "2023-10-01 08:00", {"time": "Time UTC(+8)"}, 0),
    ],
)
def test_utc_anywhere_in_the_header_of_the_time_or_the_day(tmp_path, header, when, columns, hour):
    path = write(tmp_path / "log.csv", f"vessel_id,lat,lon,{header}\nA,28,123,{when}\n")
    [fixes] = read_tracks([path], Reading("tracks"), TrackSource(columns=columns), "Asia/Shanghai")
    assert fixes["time"].dt.hour().item() == hour


def test_whole_numbers_that_pandas_wrote_as_floats_keep_their_meaning(tmp_path):
    rows = "A,2023-10-01 08:00,28,123,3.0,1.0\nA,2023-10-01 09:00,28,123,3.0,2.0\n"
    path = write(tmp_path / "log.csv", "vessel_id,time,lat,lon,gear,fishing\n" + rows)
    [fixes] = read_tracks([path], Reading("tracks"), TrackSource(fishing_values=["1"]))
    assert fixes["gear", "label"].rows() == [("3", True), ("3", False)]


def test_a_non_trawler_is_no_trawler():
    assert [gears_named(name) for name in ("Non-trawl", "非拖网")] == [("Non-trawl",), ("非拖网",)]
    assert [gears_named(name) for name in ("Non-pelagic trawl", "非机动刺网")] == [("trawl",), ("gillnet",)]


@pytest.mark.parametrize(("typed", "day"), [("2025-12", 31), ("Dec 2025", 31), ("2025年12月", 31), ("2025-12-01", 1)])
def test_a_licence_that_ends_in_a_month_holds_for_all_of_it(tmp_path, typed, day):
    path = write(tmp_path / "register.csv", f"vessel_id,gear,kw,valid_to\nA,trawl,-9,{typed}\n")
    [licence] = read_vessels(path, Reading("vessels"), TableSource())
    assert licence["valid_to", "kw"].row(0) == (date(2025, 12, day), None)
