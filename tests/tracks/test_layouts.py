"""Providers' tracks and registers, without a column map."""

from datetime import UTC, date, datetime

import polars as pl
import pytest

import fish_assets
from fish_assets.tracks.cleaning import with_gear
from fish_assets.tracks.gears import gears_named
from tests.helpers import fixes, write

SPIRE = "id,staticData.shipType,staticData.shipSubType,staticData.mmsi,lastPositionUpdate.latitude,"
SPIRE += "lastPositionUpdate.longitude,lastPositionUpdate.speed,lastPositionUpdate.timestamp"
LAYOUTS = {
    "VE_COU,VE_REF,SI_LATI,SI_LONG,SI_DATE,SI_TIME,SI_SP,SI_HE": "NLD,219000001,{lat},3,04/03/2023,06:{m},11,0",
    "Melding ID;Tidspunkt (UTC);Breddegrad;Lengdegrad;Fart;Radiokallesignal": (
        "{m};04.03.2023 06.{m}.00,000000000;{comma};3;11,0;219000001"
    ),
    "MMSI,Message_ID,Time,SOG,Longitude,Latitude": "219000001,1,20230304_06{m}00,11,3,{lat}",
    "MMSI,STATUS,SPEED,LON,LAT,TIMESTAMP,SHIP_ID": "219000001,7,110,3,{lat},2023-03-04T06:{m}:00,1",
    SPIRE: "a1,FISHING,FISHING,219000001,{lat},3,11,2023-03-04T06:{m}:00.000Z",
    "lon,lat,timestamp,speed,course,seg_id": "3,{lat},2023-03-04T06:{m}:00Z,11,0,219000001-2023-03-01T00:00:00Z-1",
    "mmsi,posTime,lon,lat,speed": "219000001,2023-03-04 06:{m},1800000,{raw},110",
    '"vessel_id","time_stamp","lon","lat","speed"': '"{m}","219000001","2023-03-04 06:{m}:00",3,{lat},11',
    '"vessel_id" "time_stamp" "lon" "lat" "speed"': '"{m}" "219000001" "2023-03-04 06:{m}:00" 3 {lat} 11',
    "lon,lat,date,id,ID,speed": "3,{lat},2023-03-04 06:{m},219000001,219000001,11",
    "id,year,month,day,hour,minute,lat,lon,speed": "219000001,2023,3,4,6,{m},{lat},3,11",
    "id,date,time,lat,lon,speed": "219000001,2023-03-04,6{m},{lat},3,11",
}


@pytest.mark.parametrize("header", LAYOUTS)
def test_a_boat_sails_north_at_eleven_knots(tmp_path, header):
    lats = [round(56 + 0.030556 * step, 5) for step in range(6)]
    rows = [
        LAYOUTS[header].format(m=f"{10 * step:02}", lat=lat, comma=str(lat).replace(".", ","), raw=round(lat * 6e5))
        for step, lat in enumerate(lats)
    ]
    found = fish_assets.read("tracks", write(tmp_path / "t.csv", "\n".join([header, *rows]))).rows
    assert found.select("vessel_id", "lon", "speed_kn").unique().rows() == [("219000001", 3, 11)]
    assert found["time"].to_list() == [datetime(2023, 3, 4, 6, 10 * step, tzinfo=UTC) for step in range(6)]
    assert found["lat"].to_list() == pytest.approx(lats)


def test_an_id_with_other_spaces_is_the_same_boat_and_latitude_91_is_no_fault(tmp_path):
    rows = ["Fu Yuan 8,06:00,56,3", "Fu\xa0Yuan  8\u200b,06:10,56.01,3", "Fu Yuan 8,06:20,91,0"]
    text = "id,time,lat,lon\n" + "\n".join(rows).replace(",06", ",2023-03-04 06")
    assert fish_assets.read("tracks", write(tmp_path / "t.csv", text)).rows["vessel_id"].to_list() == ["Fu Yuan 8"] * 2


@pytest.mark.parametrize(
    ("gear", "names"),
    [
        ("trawl", "OTP TB TM TSP TBN TBS TMS OT PT 03.12 03.1.2 3.21 单船底拖网 桁杆拖虾 Bottom_otter_trawls"),
        ("purse_seine", "PS1 PS2 01.1 01.1.0 灯光围网"),
        ("gillnet", "GNC GNF GEN 07.5 定置刺网 trammel"),
        ("dredge", "DRM DRX 04.1"),
        ("longline", "09.32 09.4.0 延绳钓"),
        (None, "NK 99.9 99.0.0"),
    ],
)
def test_gear_names(gear, names):
    assert {gears_named(name) for name in names.split()} == {(gear,) if gear else ()}


def test_a_chinese_licence_may_be_for_several_gears_and_then_the_tracks_say_which(tmp_path):
    text = "渔船ID,船名,作业方式,主机功率(马力),发证日期,有效期至\n"
    text += "A,样例,拖网/刺网,100,2019/5/20,长期\nB,样例,灯光围网,200,2019/5/20,2029/5/19\n"
    register = fish_assets.read("vessels", write(tmp_path / "r.csv", text)).rows
    assert register.select("vessel_id", "gear", "valid_to", pl.col("kw").round(2)).rows() == [
        ("A", "trawl", None, 73.55),
        ("A", "gillnet", None, 73.55),
        ("B", "purse_seine", date(2029, 5, 19), 147.1),
    ]
    tracks = pl.concat([fixes([(0, 1, 1)], vessel, gear="gillnet") for vessel in "AB"])
    assert with_gear(tracks, register, "2021-03-01")["gear"].to_list() == ["gillnet", "purse_seine"]


def test_the_eu_register_and_two_digit_years(tmp_path):
    text = """CFR;Event;Event Start Date;Event End Date;MMSI;Main fishing gear;Power of main engine
        S1;MOD;2010-01-01;2017-03-01;265000001;GNS;80
        S1;DES;2017-03-02;2100-12-31;265000001;GNS;80
        S2;MOD;2015-01-01;2100-12-31;;FPO;20"""
    found = fish_assets.read("vessels", write(tmp_path / "eu.csv", text))
    assert found.rows.drop_nulls("gear").rows() == [("265000001", "gillnet", date(2010, 1, 1), date(2017, 3, 1), 80)]
    assert found.rejects.is_empty()
    file = write(tmp_path / "r.csv", "vessel_id,gear,Expiry date\n1,OTB,31/12/29\n2,GNS,30/06/24\n")
    assert fish_assets.read("vessels", file).rows["valid_to"].to_list() == [date(2029, 12, 31), date(2024, 6, 30)]
