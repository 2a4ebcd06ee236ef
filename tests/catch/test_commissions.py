"""ICCAT's and IOTC's files, WCPFC's older headers, and the spellings of a species."""

import io
import zipfile

import pandas as pd
import pytest

import fish_assets
from fish_assets.errors import UserError
from tests.helpers import write

ICCAT = (
    "StrataID,FleetID,GearGrpCode,YearC,TimePeriodID,SquareTypeCode,QuadID,Lat,Lon,Eff1,Eff1Type,CatchUnit,ALB,BET\n"
)
IOTC = "Fleet,Gear,Year,MonthStart,MonthEnd,Grid,Effort,EffortUnits,ALB-NO,ALB-MT,BET-NO,BET-MT\n"


def albacore(tmp_path, text, *columns, **settings):
    rows = fish_assets.read("catch", write(tmp_path / "c.csv", text), **settings).rows
    return rows.filter(species="ALB").select(columns).rows()


def test_iccat_gives_the_corner_nearest_the_origin_and_effort_twice(tmp_path):
    rows = """1,A,LL,2015,3,5x5,1,5,0,1000,NO.HOOKS,nr,10,0
        2,A,LL,2015,3,5x5,1,5,0,1000,NO.HOOKS,kg,200,0
        3,A,LL,2015,3,5x5,3,30,20,2000,NO.HOOKS,nr,0,0
        4,A,LL,2015,3,5x5,3,30,20,2000,NO.HOOKS,kg,0,0
        5,A,LL,2015,3,1x1,4,31,20,3000,NO.HOOKS,nr,90,1
        6,A,LL,2015,3,5x5,2,0,0,4000,NO.HOOKS,kg,500,0
        7,A,LL,2015,17,5x5,1,5,0,9000,NO.HOOKS,nr,99,0
        8,A,LL,2015,3,10x10,1,0,0,9000,NO.HOOKS,nr,99,0"""
    assert albacore(tmp_path, ICCAT + rows, "lat", "lon", "hooks", "catch_n", "catch_t") == [
        (-32.5, -22.5, 2000, 0, 0),
        (-2.5, 2.5, 4000, None, 0.5),
        (7.5, 2.5, 1000, 10, 0.2),
        (32.5, -22.5, 3000, 90, None),
    ]


def test_iotc_grid_codes_and_unlike_units(tmp_path):
    text = IOTC + "LKA,GILL,2017,9,9,5100051,3,TRIPS,,0.4,,\nLKA,LL,2017,9,9,6205060,900,HOOKS,,,4,\n"
    text += "TWN,LL,2017,9,9,6205060,100,HOOKS,,,,0.1\n"
    with pytest.raises(UserError, match=r'hooks \(2 rows\), trips \(1 rows\). Set effort_unit = "hooks"'):
        albacore(tmp_path, text)
    columns = ("lat", "lon", "effort", "effort_unit")
    assert albacore(tmp_path, text, *columns, effort_unit="trips", cell_degrees=1) == [(0.5, 51.5, 3, "trips")]
    # The fleet that reports only tonnes has not counted its fish.
    assert albacore(tmp_path, text, *columns, "hooks_counted", effort_unit="hooks") == [
        (-7.5, 62.5, 1000, "hooks", 900)
    ]


def test_the_real_iotc_file_sums_as_pandas_does(shared):
    file = shared / "data/catch/formats/IOTC-2019-DATASETS-CECoastal.zip"
    with zipfile.ZipFile(file) as archive:
        table = pd.read_csv(io.BytesIO(archive.read(archive.namelist()[0]))).drop_duplicates()
    table = table[(table["EffortUnits"].str.strip() == "TRIPS") & (table["Grid"] >= 5e6) & (table["Effort"] > 0)]
    table = table[table["MonthStart"] == table["MonthEnd"]]
    rows = fish_assets.read("catch", file, effort_unit="trips").rows.filter(species="YFT")
    assert rows["effort", "catch_t"].sum().row(0) == pytest.approx((table["Effort"].sum(), table["YFT-MT"].sum()))


def test_wcpfc_with_its_older_headers(tmp_path):
    text = "yy,mm,lat_short,lon_short,cwp_grid,hhooks,alb_c,alb_n\n2015,3,05S,160E,6200160,6663.55,12,743\n"
    assert albacore(tmp_path, text, "lat", "lon", "hooks", "catch_n", species="Albacore") == [
        (-2.5, 162.5, 666355, 743)
    ]


def test_a_species_is_one_however_it_is_spelt(tmp_path):
    names = ("ALB", "ALB.", "Albacore", "Thunnus alalunga", "长鳍金枪鱼")
    rows = "".join(f"2020-01-{day:02},-12,171,1000,{name},2\n" for day, name in enumerate(names, 1))
    assert albacore(tmp_path, "date,lat,lon,hooks,species,catch_n\n" + rows, "hooks", "catch_n") == [(5000, 10)]


def test_purse_seine_school_types_are_summed(tmp_path):
    text = "yy,mm,lat_short,lon_short,cwp_grid,days,sets_una,sets_log,skj_c_una,yft_c_una,skj_c_log,yft_c_log\n"
    file = write(
        tmp_path / "c.csv", text + "2015,3,05S,160E,5205160,10,4,3,100,7,50,1\n2015,3,04S,160E,5204160,0,0,0,0,0,0,0\n"
    )
    for unit, effort in (("days", 10), ("sets", 7)):
        rows = fish_assets.read("catch", file, effort_unit=unit, cell_degrees=1).rows.filter(species="SKJ")
        assert rows["lat", "lon", "effort", "effort_unit", "catch_t"].rows() == [(-4.5, 160.5, effort, unit, 150)]
