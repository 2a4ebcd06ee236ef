import json
import zipfile

import pandas as pd
import pytest

from fish_assets.catch.rates import catch_rates
from fish_assets.catch.units import Units
from fish_assets.errors import UserError
from fish_assets.geo.box import Box
from tests.helpers import catch_of, write

WCPFC = """"YY","MM","LAT5","LON5","HHOOKS","ALB_C","ALB_N"
"2015","3","05S","160E","6663.55","12.5","743"
"2015","3","10S","180W","1000","0","0"
"2015","3","15S","160E","0","0","0"
"""
PACIFIC = Box(west=110, east=-135, south=-40, north=0)


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return path


@pytest.mark.parametrize("text", [WCPFC, WCPFC.lower()])
def test_wcpfc_corners_hundreds_and_withheld_cells(tmp_path, text):
    members = {"a_Coverage.csv": '"yy","hks_reported"\n"2015","3"\n', "catch.csv": text}
    catch, reading = catch_of(zipped(tmp_path / "wcpfc.zip", members))
    rates = catch_rates(catch, ["ALB"], PACIFIC, Units())
    assert rates[["lat", "lon", "effort"]].to_numpy().tolist() == [[-7.5, -177.5, 100_000], [-2.5, 162.5, 666_355]]
    assert rates["cpue"].to_list() == pytest.approx([0, 1.115], abs=5e-4)
    assert (reading.skipped.total(), reading.rejected.total()) == (1, 0)


@pytest.mark.parametrize(("header", "grain"), [('"QQ"', "quarter"), ('"FLAG_ID"', "year")])
def test_wcpfc_that_is_not_monthly_is_refused(tmp_path, header, grain):
    with pytest.raises(UserError, match=f"by {grain}, not monthly"):
        catch_of(write(tmp_path / "catch.csv", WCPFC.replace('"MM"', header)))


def iattc(tmp_path):
    header = "Year,Month,Flag,LatC5,LonC5,Hooks,ALBn,ALBmt\n"
    row = "2015,3,{},-12.5,-142.5,{},{},{}\n".format
    return zipped(
        tmp_path / "iattc.zip",
        {
            "PublicLLTunaBillfishMt.csv": header + row("JPN", 1000, 20, 0.4) + row("KOR", 3000, 55, 1.0),
            "PublicLLTunaBillfishNum.csv": header + row("JPN", 1000, 20, 0) + row("KOR", 3000, 0, 1.0),
        },
    )


def test_iattc_sums_flags_counts_hooks_once_and_keeps_uncounted_hooks_out_of_cpue(tmp_path):
    catch, _ = catch_of(iattc(tmp_path))
    assert catch.rows() == [
        ("2015-03", -12.5, -142.5, "ALB", 4000, 20, 1.4, 1000, None, True, 4000, "hooks", 1000, 4000, None, None)
    ]
    assert catch_rates(catch, ["ALB"], PACIFIC, Units())["cpue"].item() == 20


def test_the_two_commissions_are_never_added(tmp_path):
    wcpfc = write(tmp_path / "w.csv", "YY,MM,LAT5,LON5,HHOOKS,ALB_C,ALB_N\n2015,3,15S,145W,50,1,70\n")
    assert catch_of(iattc(tmp_path), wcpfc)[0].select("hooks", "catch_n").rows() == [(5000, 70)]


def test_overlapping_logbooks_count_each_set_once(tmp_path):
    header = "date,vessel,lat,lon,hooks,catch_n\n"
    sets = ["2021-03-01,A,-11,161,1000,1\n", "2021-03-08,A,-11,161,1000,2\n", "2021-03-08,B,-11,161,1000,4\n"]
    first, second = (
        write(tmp_path / "1.csv", header + "".join(sets[:2])),
        write(tmp_path / "2.csv", header + "".join(sets[1:])),
    )
    assert catch_of(first, second, first)[0].select("lat", "lon", "hooks", "catch_n").rows() == [
        (-12.5, 162.5, 3000, 7)
    ]


def member(path, name):
    with zipfile.ZipFile(path) as archive, archive.open(name) as stream:
        return pd.read_csv(stream)


def test_real_files_total_as_pandas_reads_them(shared):
    path = shared / "data/catch/WCPFC_L_PUBLIC_BY_YY_MM.zip"
    raw = member(path, "WCPFC_L_PUBLIC_BY_YY_MM.csv")
    catch, reading = catch_of(path)
    albacore = catch.filter(species="ALB")
    assert (albacore.height, reading.skipped.total()) == (160_265 - 85_091, 85_091)
    assert albacore["hooks"].sum() == pytest.approx(100 * raw["HHOOKS"].sum())
    assert albacore["catch_n"].sum() == pytest.approx(raw["ALB_N"].sum())

    path = shared / "data/catch/PublicLLTunaBillfish.zip"
    fish, tonnes = (member(path, f"PublicLLTunaBillfish{end}.csv").query("Hooks > 0") for end in ("Num", "Mt"))
    totals = catch_of(path)[0].filter(species="ALB").select("hooks", "catch_n", "catch_t").sum().row(0)
    assert totals == pytest.approx((fish["Hooks"].sum(), fish["ALBn"].sum(), tonnes["ALBmt"].sum()))


def test_a_logbook_with_a_commissions_headers_is_not_published(tmp_path):
    catch, _ = catch_of(
        write(tmp_path / "log.csv", "vessel,yy,mm,lat5,lon5,hooks,alb_n\nA,2020,1,15S,170E,25000,300\n")
    )
    assert catch["lat", "vessels", "published"].rows() == [(-12.5, 1, False)]


@pytest.mark.parametrize(
    ("header", "rows", "settings", "expected"),
    [
        (
            "date,hooks,ALB_N,BET_N,catch_kg",
            ["2020-01-05,2000,0,30,1500", "2020-01-06,2000,2,9,900"],
            {},
            (4000, 2, None),
        ),
        (
            "year,month,day,time,hooks,species,catch_n",
            ["2020,1,5,06:30,2000,ALB,5", "2020,1,6,06:30,2000,BET,3"],
            {},
            (4000, 5, None),
        ),
        ("date,set_speed,catch_t", ["2020-01-05,8.5,3", "2020-01-06,9,4"], {"effort_unit": "sets"}, (2, None, 7)),
        (
            "date,length,hours,species,catch_kg",
            ["2020-01-05,24,4,ALB,300", "2020-01-06,24,4,ALB,200"],
            {},
            (8, None, 0.5),
        ),
    ],
    ids=["a total of all species", "the hour beside the day", "a set's speed", "the boat's length"],
)
def test_a_column_that_is_not_what_it_seems(tmp_path, header, rows, settings, expected):
    text = "\n".join([f"vessel,lat,lon,{header}", *(f"A,-12,171,{row}" for row in rows)])
    catch, _ = catch_of(write(tmp_path / "log.csv", text), **settings)
    assert catch.filter(species="ALB")["effort", "catch_n", "catch_t"].rows() == [expected]


SETS = pd.DataFrame({"date": ["2020-01-01", "2020-02-01"], "lat": -12, "lon": 171, "hooks": 2000, "catch_n": [5, 7]})


def workbook(path, **sheets):
    with pd.ExcelWriter(path) as book:
        for title, rows in sheets.items():
            rows.to_excel(book, sheet_name=title, index=False)
    return path


def test_a_workbooks_name_counts_whatever_its_sheets(tmp_path):
    boats = [workbook(tmp_path / f"yellowfin {boat}.xlsx", Sheet1=SETS, Sheet2=pd.DataFrame()) for boat in "AB"]
    catch, _ = catch_of(*boats, species="YFT", constants={"vessel": "{file}"})
    assert catch["species", "vessels", "catch_n"].rows() == [("YFT", 2, 10), ("YFT", 2, 14)]
    catch, _ = catch_of(workbook(tmp_path / "fleet.xlsx", A=SETS, B=SETS), constants={"vessel": "{sheet}"})
    assert catch["vessels", "catch_n"].rows() == [(2, 10), (2, 14)]


def test_zoned_parquet_and_json_by_month_give_what_csv_does(tmp_path):
    SETS.assign(date=pd.to_datetime(SETS["date"]).dt.tz_localize("Asia/Shanghai")).to_parquet(tmp_path / "log.parquet")
    january, february = SETS.to_dict("records")
    write(tmp_path / "log.json", json.dumps({"jan": [january], "feb": [february], "links": [{"next": None}]}))
    for name in ("log.parquet", "log.json"):
        assert catch_of(tmp_path / name)[0]["month", "catch_n"].rows() == [("2020-01", 5), ("2020-02", 7)]


def test_ditto_marks_swallow_no_row_and_a_note_may_have_two_lines(tmp_path):
    def noted(first, second):
        rows = f"2020-01-02,{first},-12,171,2000,2\n2020-01-03,{second},-12,171,2000,3\n"
        return catch_of(write(tmp_path / "log.csv", "date,note,lat,lon,hooks,catch_n\n" + rows))[0]

    assert noted('"calm,\nthen rain"', "calm")["catch_n"].to_list() == [5]
    with pytest.raises(UserError, match="row 2: a quotation mark is never closed"):
        noted('"', '"')
