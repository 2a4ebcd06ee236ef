"""Effort belongs to the set, however a table lists its catch."""

import pytest

from fish_assets import read
from fish_assets.errors import UserError
from tests.helpers import catch_of, write

PLACE = "-12.3,161.2"


def totals(tmp_path, header, rows, species="ALB", **settings):
    text = "\n".join([header, *(row.replace("@", PLACE) for row in rows)])
    catch, _ = catch_of(write(tmp_path / "log.csv", text), **settings)
    return catch.filter(species=species).select("catch_n", "hooks_counted").sum().row(0)


@pytest.mark.parametrize(
    ("name", "fish", "hooks"),
    [
        ("no_zero_rows.csv", 40, 8000),
        ("row_per_fish.csv", 25, 2000),
        ("retained_and_discarded.csv", 40, 4000),
        ("equal_sets.csv", 20, 8000),
        ("sheet_per_boat.xlsx", 100, 8000),
        ("catch_two_rows.csv", 200, 18_000),
    ],
)
def test_the_shared_cases(shared, name, fish, hooks):
    albacore = read("catch", shared / "cases/catch" / name).rows.filter(species="ALB")
    assert albacore.select("catch_n", "hooks", "hooks_counted").sum().row(0) == (fish, hooks, hooks)


LONG = "date,vessel,lat,lon,hooks,species,catch_n"
WITH_ID = "date,vessel,set_no,lat,lon,hooks,species,catch_n"
LAYOUTS = {
    "only what was caught": (LONG, ["2020-01-14,A,@,2000,ALB,40", "2020-01-15,A,@,1000,YFT,3"], (40, 3000)),
    "an empty set has no species": (LONG, ["2020-01-14,A,@,2000,ALB,40", "2020-01-15,A,@,1000,,"], (40, 3000)),
    "hooks on a set's first row": (LONG, ["2020-01-14,A,@,2000,YFT,4", "2020-01-14,A,@,,ALB,7"], (7, 2000)),
    "0 hooks on its later rows": (LONG, ["2020-01-14,A,@,2000,YFT,4", "2020-01-14,A,@,0,ALB,7"], (7, 2000)),
    "a vessel in two spellings": (LONG, ["2020-01-14,Fu 8,@,2000,YFT,4", "2020-01-14,FU  8,@,2000,ALB,7"], (7, 2000)),
    "one species on two rows": (LONG, ["2020-01-14,A,@,2000,ALB,18", "2020-01-14,A,@,2000,ALB,2"], (20, 2000)),
    "two sets on one spot": (LONG, ["2020-01-14,A,@,2000,ALB,18", "2020-01-14,A,@,1500,ALB,2"], (20, 3500)),
    "two equal sets": (LONG, ["2020-01-14,A,@,2000,ALB,5"] * 2, (10, 4000)),
    "two sets by their hour": (LONG, ["2020-01-14 05:00,A,@,900,ALB,5", "2020-01-14 15:00,A,@,900,ALB,6"], (11, 1800)),
    "two sets by their id": (WITH_ID, ["2020-01-14,A,1,@,2000,ALB,5", "2020-01-14,A,2,@,2000,YFT,6"], (5, 4000)),
    "a row typed twice": (WITH_ID, ["2020-01-14,A,1,@,2000,ALB,5"] * 2, (5, 2000)),
    "ids that start again each day": (
        WITH_ID,
        ["2020-01-14,A,1,@,2000,ALB,5", "2020-01-15,A,1,@,2000,ALB,6"],
        (11, 4000),
    ),
    "fish landed along the line and past midnight": (
        WITH_ID,
        ["2020-01-14,A,7,@,2000,ALB,1", "2020-01-14,A,7,-12.4,161.3,2000,ALB,1", "2020-01-15,A,7,@,2000,ALB,1"],
        (3, 2000),
    ),
    "a row for each fish, with no id": (LONG, ["2020-01-14,A,@,2000,ALB,1"] * 30, (30, 2000)),
    "a length for each fish, and no count": (
        "date,vessel,lat,lon,hooks,species,length_cm",
        ["2020-01-14,A,@,2000,ALB,80", "2020-01-14,A,@,2000,ALB,80", "2020-01-14,A,@,2000,YFT,120"],
        (2, 2000),
    ),
    "an empty cell for no catch": (
        "date,lat,lon,hooks,ALB_N,YFT_N",
        ["2020-01-14,@,2000,5,", "2020-01-15,@,2000,,3"],
        (5, 4000),
    ),
    "an empty row beside written zeros is not counted": (
        "date,lat,lon,hooks,ALB_N,YFT_N",
        ["2020-01-14,@,2000,5,0", "2020-01-15,@,1000,,3", "2020-01-16,@,500,,"],
        (5, 3000),
    ),
    "a species in two spellings": (LONG, ["2020-01-14,A,@,2000,ALB,4", "2020-01-14,B,@,900,Albacore,7"], (11, 2900)),
    "two boats' first sets": (
        "date,set,lat,lon,hooks,ALB_N",
        ["2020-01-14,1,@,900,4", "2020-01-14,1,@,900,7"],
        (11, 1800),
    ),
    "single fish beside a group of bycatch": (
        WITH_ID + ",length",
        ["2020-01-14,A,1,@,900,ALB,1,80"] * 3 + ["2020-01-14,A,1,@,900,LAX,4,"],
        (3, 900),
    ),
    "weighed and not counted": (
        LONG + ",catch_kg",
        ["2020-01-14,A,@,2000,ALB,5,80", "2020-01-15,A,@,1000,ALB,,70", "2020-01-16,A,@,500,YFT,1,30"],
        (5, 2500),
    ),
    "a stretch pasted twice": (LONG, ["2020-01-14,A,@,2000,ALB,5", "2020-01-15,A,@,900,ALB,6"] * 2, (11, 2900)),
    "a month's total typed twice": ("month,lat,lon,hooks,catch_n", ["2020-01,@,200000,900"] * 2, (900, 200_000)),
}


@pytest.mark.parametrize(("header", "rows", "right"), LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(tmp_path, header, rows, right):
    assert totals(tmp_path, header, rows) == right
    assert totals(tmp_path, header, rows[::-1]) == right


def test_what_is_typed_on_a_sets_first_row_holds_for_the_rest(tmp_path):
    rows = ["05:30,2020-01-14,A,@,2000,ALB,30", ",2020-01-14,,@,2000,BET,3"]
    assert totals(tmp_path, f"time,{LONG}", rows) == (30, 2000)


def test_hemispheres_in_columns_of_their_own(tmp_path):
    catch, _ = catch_of(
        write(tmp_path / "log.csv", "date,lat,N/S,lon,E/W,hooks,catch_n\n2020-01-14,15.2,S,170.1,W,9,1")
    )
    assert catch["lat", "lon"].rows() == [(-17.5, -172.5)]


def test_a_cell_where_only_other_species_were_caught_has_a_rate_of_zero(tmp_path):
    rows = ["2020-01-14,A,-12,161,2000,ALB,40", "2020-02-15,A,-22,161,1000,YFT,3"]
    catch, _ = catch_of(write(tmp_path / "log.csv", "\n".join([LONG, *rows])))
    assert catch.filter(species="ALB").select("lat", "hooks", "catch_n").rows() == [(-12.5, 2000, 40), (-22.5, 1000, 0)]


def test_a_set_with_two_hook_counts_is_rejected(tmp_path):
    rows = ["2020-01-14,A,1,0,161,2000,ALB,5", "2020-01-14,A,1,0,161,200,YFT,1", "2020-01-15,A,2,0,161,900,ALB,3"]
    catch, reading = catch_of(write(tmp_path / "log.csv", "\n".join([WITH_ID, *rows])))
    assert catch["hooks"].to_list() == [900]
    assert reading.rejects["row"].to_list() == [2, 3]


def test_too_many_equal_sets_for_a_day_ask_and_both_answers_work(tmp_path):
    rows = ["2020-01-14,A,@,100,ALB,2"] * 30
    with pytest.raises(UserError, match="repeated_rows"):
        totals(tmp_path, LONG, rows)
    assert totals(tmp_path, LONG, rows, repeated_rows="parts") == (60, 100)
    assert totals(tmp_path, LONG, rows, repeated_rows="sets") == (60, 3000)


def test_vessels_are_counted_in_each_cell(tmp_path):
    rows = [f"2020-01-{day},{vessel},{PLACE},900,ALB,5" for day, vessel in enumerate(["A", "a", "B", ""], 11)]
    assert catch_of(write(tmp_path / "log.csv", "\n".join([LONG, *rows])))[0]["vessels"].to_list() == [2]
