import zipfile
from datetime import UTC, datetime
from functools import reduce
from operator import xor

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fish_assets
from fish_assets.effort.reader import by_cell, merge_effort, read_effort
from fish_assets.errors import UserError
from fish_assets.tables.reading import NO_FIX, Reading
from fish_assets.tables.settings import TableSource
from fish_assets.tracks import nmea
from fish_assets.tracks.ais import passes_checksum, position_reports
from fish_assets.tracks.cleaning import merge_duplicates, with_gear
from fish_assets.tracks.reader import read_tracks
from fish_assets.tracks.registers import read_vessels
from fish_assets.tracks.settings import TrackSource
from tests.helpers import fixes, write

BEIDOU = "渔船ID,lat,lon,速度,方向,time,type\n20001,25.172,119.131,0.05,360,1012 23:55:19,围网\n"
PROJECTION = "+proj=ortho +lat_0=35 +lon_0=120 +R=6370997 +x_0=6370997 +y_0=6370997"


def tracks_of(*paths, zone="UTC", **settings):
    reading = Reading("tracks")
    return pl.concat(read_tracks(paths, reading, TrackSource(**settings), zone)), reading


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def test_beidou_needs_a_year_and_is_in_the_projects_zone(tmp_path):
    path = write(tmp_path / "20001.csv", BEIDOU, "gb18030")
    with pytest.raises(UserError, match=r"1012 23:55:19 have no year. Set year"):
        tracks_of(path)
    found, _ = tracks_of(path, year=2019, zone="Asia/Shanghai")
    assert found.drop("speed_kn").rows() == [
        ("20001", utc(2019, 10, 12, 15, 55, 19), 25.172, 119.131, 0, "purse_seine", None)
    ]
    with pytest.raises(UserError, match="New Year"):
        tracks_of(write(path, BEIDOU.replace("1012", "1231") + "20001,25,119,0,0,0101 00:05:00,围网\n"), year=2019)


@pytest.mark.parametrize(
    "text",
    [
        "MMSI,BaseDateTime,LAT,LON,SOG,COG,Heading\n002241139,2023-04-03T10:00:00,43,-70,102.3,360.0,511\n",
        "mmsi,base_date_time,longitude,latitude,sog,cog,heading\n002241139,2023-04-03 10:00:00,-70,43,102.3,360,511\n",
        "# Timestamp,Type of mobile,MMSI,Latitude,Longitude,SOG,COG\n03/04/2023 10:00:00,Class A,002241139,43,-70,,\n",
        "ssvid,timestamp,lat,lon,heading\n002241139,1680516000,43,290,511\n",
        "vessel;date;time;lat;lon\n002241139;2023-04-03;18:00;43°00'N;70°00'W\n",
        "id,time (UTC),lat,lon\n002241139,3 Apr 2023 10:00 AM,43,-70\n",
    ],
)
def test_layouts_give_the_same_fix_with_unknown_motion_left_missing(tmp_path, text):
    found, _ = tracks_of(write(tmp_path / "ais.csv", text), zone="Asia/Shanghai")
    assert found.rows() == [("002241139", utc(2023, 4, 3, 10), 43, -70, None, None, None, None)]


def test_offsets_are_honoured_across_a_clock_change(tmp_path):
    text = "id,time,lat,lon\nA,2024-03-31 01:50+01:00,55,3\nA,2024-03-31 03:10+02:00,55,3\nA,2024-03-31 02:30,55,3\n"
    found, reading = tracks_of(write(tmp_path / "t.csv", text), zone="Europe/Amsterdam")
    assert found["time"].to_list() == [utc(2024, 3, 31, 0, 50), utc(2024, 3, 31, 1, 10)]
    assert "clock change" in reading.rejects["reason"].item()


def test_bad_fixes_are_rejected_before_longitude_is_wrapped_and_ids_stay_text(tmp_path):
    rows = ["=1+1,91,181", "A,0,0", " ,1,1", "412000001.0,0,181", "../x,1,1"]
    text = "time,vessel_id,lat,lon\n" + "".join(f"2024-01-01 00:00:00,{row}\n" for row in rows)
    found, reading = tracks_of(write(tmp_path / "t.csv", text))
    assert found.select("vessel_id", "lon").rows() == [("412000001", -179), ("../x", 1)]
    assert reading.rejects["reason"].to_list() == [NO_FIX, NO_FIX, "no vessel id"]
    assert reading.rejected_share == 1 / 5
    with pytest.raises(UserError, match="rounded vessel ids"):
        tracks_of(write(tmp_path / "t.csv", text.replace("412000001.0", "4.12E+08")))


def test_a_column_map_units_labels_and_gears(tmp_path):
    text = "Boat no,When,Y,X,Fart (km/h),Redskap,State\n7,2024-01-01 00:00,60,4,18.52,Snurrevad,tow\n"
    text += "7,2024-01-01 01:00,60,4,0,OTB,idle\n"
    columns = {"vessel_id": "boat no", "time": "When", "speed_kn": "Fart (km/h)", "gear": "Redskap", "fishing": "State"}
    with pytest.raises(UserError, match="fishing_values"):
        tracks_of(write(tmp_path / "t.csv", text), columns=columns)
    found, _ = tracks_of(tmp_path / "t.csv", columns=columns, fishing_values="tow")
    assert found.select("speed_kn", "gear", "label").rows() == [(10, "Snurrevad", True), (0, "trawl", False)]


def test_projected_coordinates_need_a_crs(tmp_path):
    path = write(tmp_path / "t.csv", "id,time,x,y\nA,2024-01-01 00:00,6370997,6370997\n")
    with pytest.raises(UserError, match="Set crs"):
        tracks_of(path)
    assert tracks_of(path, crs=PROJECTION)[0].select("lat", "lon").row(0) == pytest.approx((35, 120))


def test_nmea_takes_its_time_from_a_tag_block_or_beside_the_sentence(tmp_path):
    import pyais

    [sentence] = pyais.encode_dict({"type": 1, "mmsi": 2241139, "lat": 60.5, "lon": 4.25, "speed": 102.3, "course": 90})
    damaged = sentence.replace(",,A,", ",,B,")
    lines = [
        f"\\s:x,c:1565218798*53\\{sentence}",
        f"{sentence},1565218799",
        f"2019-08-07T23:00:00Z {sentence}",
        damaged,
    ]
    found, reading = tracks_of(write(tmp_path / "log.txt", "\n".join(lines)))
    assert found["time"].dt.epoch("s").to_list() == [1565218798, 1565218799, 1565218800]
    assert found.drop("time").row(0) == ("002241139", 60.5, 4.25, None, 90, None, None)
    assert reading.rejects.rows() == [("log.txt", 4, "damaged sentence")]
    with pytest.raises(UserError, match="no times"):
        tracks_of(write(tmp_path / "log.nmea", sentence))


def test_noise_in_an_nmea_log_moves_no_fix_and_changes_no_ships_type(tmp_path):
    import pyais

    boat = {"mmsi": 257000001, "lat": 60.5, "lon": 4.25}
    [sentence], [no_lon] = (pyais.encode_dict({"type": 1} | boat | other) for other in ({}, {"lon": 181}))
    fishing, cargo = (pyais.encode_dict({"type": 5, "mmsi": 257000001, "ship_type": kind})[0] for kind in (30, 70))
    tag = "\\c:1565218798*53\\"
    lines = [fishing, cargo[:-2] + fishing[-2:], *[tag + sentence] * 3, tag.replace("218", "298") + sentence]
    found, reading = tracks_of(write(tmp_path / "log.nmea", "\n".join([*lines, tag + no_lon])))
    assert found.select(pl.col("time").dt.epoch("s"), "lon", "gear").rows() == [(1565218798, 4.25, None)] * 3
    assert reading.rejects["row", "reason"].row(0) == (6, "damaged sentence")


def test_a_date_may_follow_a_sentence_and_type_19_may_come_in_two_parts(tmp_path):
    import pyais

    [whole] = pyais.encode_dict({"type": 19, "mmsi": 257000001, "lat": 60.5, "lon": 4.25, "ship_type": 37})
    body = f"AIVDM,2,1,3,A,{whole.split(',')[5][:48]},0"
    first = f"!{body}*{reduce(xor, body.encode()):02X}"
    found, _ = tracks_of(write(tmp_path / "log.nmea", f"{first},2020-01-02 03:04:05\n{whole} 1577934246"))
    assert found["time", "lat", "gear"].rows() == [(utc(2020, 1, 2, 3, 4, s), 60.5, "other_ship") for s in (5, 6)]


def test_an_nmea_log_in_local_dates_is_read_like_a_table(tmp_path):
    import pyais

    [sentence] = pyais.encode_dict({"type": 1, "mmsi": 2241139, "lat": 60.5, "lon": 4.25})
    (log := tmp_path / "log.txt").write_text(f"08/07/2019 23:00:00 {sentence}\r\n" * 3, "utf-16")
    with pytest.raises(UserError, match="08/07/2019 23:00:00 can be read two ways"):
        tracks_of(log)
    found, _ = tracks_of(log, date_order="mdy", timezone="Europe/Oslo")
    assert str(found["time"][0]) == "2019-08-07 21:00:00+00:00"
    found, _ = tracks_of(write(log, f"08/07/2019 23:00:00 {sentence}\n08/13/2019 01:00:00 {sentence}"))
    assert found["time"].dt.day().to_list() == [7, 13]
    with zipfile.ZipFile(tmp_path / "logs.zip", "w") as archive:
        archive.writestr("a.log", f"13/08/2019 01:00:00 {sentence}")
        archive.writestr("b.log", log.read_text())
    assert tracks_of(tmp_path / "logs.zip")[0]["time"].dt.month().to_list() == [8, 8, 8]


def test_a_port_list_and_a_register_can_be_inspected(tmp_path):
    ports = fish_assets.read("ports", write(tmp_path / "ports.csv", "Port;Latitude;Longitude\nApia;13,5 S;188,25\n"))
    assert ports.rows.rows() == [("Apia", -13.5, -171.75)]
    register = fish_assets.read("vessels", write(tmp_path / "register.csv", "MMSI,Gear\n007,OTB\n"))
    assert register.rows.rows() == [("007", "trawl", None, None)]


def test_many_small_files_are_pooled_and_rejects_keep_their_own_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "fleet.zip", "w") as archive:
        for number in range(30):
            archive.writestr(f"{number}.csv", BEIDOU.replace("20001", str(number)).replace("25.172", str(number * 3.2)))
    found, reading = tracks_of(tmp_path / "fleet.zip", year=2019)
    assert found["vessel_id"].to_list() == [str(number) for number in range(29)]
    assert reading.rejects.rows() == [("fleet.zip/29.csv", 2, "position off the globe")]


def test_a_licence_holds_between_its_dates_and_overrules_the_tracks(tmp_path):
    text = "mmsi,gear,valid_from,valid_to\nA,刺网,2021-01-01,2021-03-01\nA,pots,2021-03-03,\n"
    [licences] = read_vessels(write(tmp_path / "register.csv", text), Reading("vessels"), TableSource())
    day = pl.concat([fixes([(0, 1, 1)]), fixes([(0, 1, 1)], vessel="B", gear=None)])
    gears = [with_gear(day, licences, f"2021-03-0{number}")["gear"].to_list() for number in (1, 2, 3)]
    assert gears == [["gillnet", "unknown"], ["trawl", "unknown"], ["pots", "unknown"]]


def effort_of(*paths, overlap=None):
    files = [pl.concat(read_effort(path, Reading("effort"), TableSource())) for path in paths]
    return by_cell(merge_effort(files, overlap))


def test_gridded_files_of_different_fishing_are_added_and_a_revision_replaces(tmp_path):
    def grid(name, *hours):
        rows = [f"2021-03-01,28.{place}5,122.05,{own}" for place, own in enumerate(hours)]
        return write(tmp_path / name, "\n".join(["date,lat,lon,fishing_hours", *rows]))

    def total(*paths, **options):
        return effort_of(*paths, **options)["fishing_hours"].sum()

    by_gear = effort_of(grid("trawlers.csv", 1, 2, 3), grid("2021_purse_seine.csv", 1, 2, 30))
    assert dict(by_gear.group_by("gear").agg(pl.sum("fishing_hours")).rows()) == {"trawl": 6, "purse_seine": 33}
    assert total(grid("a.csv", 1, 2, 3), grid("b.csv", 1, 2, 30)) == 33
    unclear = grid("a.csv", 1, 2, 3), grid("b.csv", 10, 20, 30)
    with pytest.raises(UserError, match=r"a\.csv and b\.csv give different figures.*under \[effort\]"):
        total(*unclear)
    assert (total(*unclear, overlap="add"), total(*unclear, overlap="replace")) == (66, 60)


def test_vessels_are_counted_from_a_row_for_each(tmp_path):
    rows = "".join(f"2021-03-01,28.05,122.05,{mmsi},2\n" for mmsi in (1, 2, 3))
    found = effort_of(write(tmp_path / "gfw.csv", "date,lat,lon,mmsi,fishing_hours\n" + rows))
    assert found.select("fishing_hours", "vessels").rows() == [(6, 3)]


def test_gridded_effort_has_centres_and_sums_flags(tmp_path):
    header = "date,cell_ll_lat,cell_ll_lon,flag,geartype,hours,fishing_hours,mmsi_present\n"
    rows = "2012-02-04,-55.15,-59.97,ARG,trawlers,3,2,1\n2012-02-04,-55.15,-59.97,ESP,trawlers,1,1,2\n"
    found = effort_of(write(tmp_path / "gfw.csv", header + rows))
    assert found.drop("date").rows() == [(-55.145, -59.965, "trawl", 3, 4, 3, 0.01)]
    with pytest.raises(UserError, match="row 2: column 'fishing_hours' has negative"):
        effort_of(write(tmp_path / "gfw.csv", header + rows.replace(",3,2,", ",3,-2,")))


@pytest.mark.parametrize(
    ("name", "settings", "distinct", "first"),
    [
        ("marinecadastre.csv", {}, 1000, utc(2023, 1, 11)),
        ("dma_aisdk.csv", {}, None, utc(2022, 10, 15, 11, 16, 1)),
        ("kystverket.nm4", {}, None, utc(2019, 8, 7, 22, 59, 58)),
        ("gfw_training.parquet", {}, 414, utc(2014, 6, 26, 0, 46, 54)),
        ("beidou_projected_xy.csv", {"crs": PROJECTION, "year": 2019}, None, utc(2019, 11, 6, 23, 52, 56)),
    ],
)
def test_real_formats(shared, name, settings, distinct, first):
    found, reading = tracks_of(shared / "data/tracks/formats" / name, **settings)
    assert found["time"][0] == first and reading.rejected_share < 0.02
    assert distinct in (None, merge_duplicates(found).height)
    assert not found["vessel_id"].cast(pl.String).str.contains(".", literal=True).any()


def test_real_effort(shared):
    folder = shared / "data/effort"
    trawling = effort_of(folder / "east_china_sea_trawl_daily.parquet")
    assert round(trawling["fishing_hours"].sum()) == 3_583_555 and set(trawling["cell_degrees"]) == {0.1}
    path = folder / "formats/gfw_4wings_daily.csv"
    assert effort_of(path)["fishing_hours"].sum() == pytest.approx(
        pl.read_csv(path, infer_schema_length=None)["apparent_fishing_hours"].sum()
    )
    with pytest.raises(UserError, match="column 'Time Range' holds periods"):
        effort_of(folder / "formats/gfw_4wings_not_daily.csv")


@given(
    st.sampled_from([1, 2, 3, 18, 19, 27]),
    st.integers(1, 999_999_999),
    st.tuples(st.floats(-90, 90), st.floats(-180, 180), st.floats(0, 62), st.floats(0, 359)),
)
def test_position_reports_are_decoded_as_pyais_decodes_them(kind, mmsi, motion):
    import pyais

    names = ("lat", "lon", "speed", "course")
    [sentence] = pyais.encode_dict({"type": kind, "mmsi": mmsi, **dict(zip(names, motion, strict=True))})
    theirs = pyais.decode(sentence).asdict()
    assert position_reports(pl.Series([sentence.split(",")[5]])).row(0) == (f"{mmsi:09}", *map(theirs.get, names))
    assert passes_checksum(pl.Series(["AB*03", "AB*04", sentence[1:]])).to_list() == [True, False, True]


def test_a_log_may_hold_no_position_report_in_a_batch_and_noise_in_a_payload(tmp_path, monkeypatch):
    import pyais

    monkeypatch.setattr(nmea, "LINES_PER_BATCH", 2)
    [sentence] = pyais.encode_dict({"type": 18, "mmsi": 2241139, "lat": -60.5, "lon": -4.25})
    lines = ["# start", "", *pyais.encode_dict({"type": 5, "mmsi": 2241139}), f"{sentence},1565218799"]
    lines += [f"{sentence[:20]}éé{sentence[20:]},1565218800", "!AIVDM,1,1"]
    found, reading = tracks_of(write(tmp_path / "log.nmea", "\n".join(lines)))
    assert found["lat", "lon"].rows() == [(-60.5, -4.25)]
    assert reading.rejects["row"].to_list() == [6, 7] and reading.skipped.total() == 2
