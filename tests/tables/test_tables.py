"""Any table, as people save it, reads the same as the clean one or is refused with the cause."""

import zipfile
from datetime import datetime

import openpyxl
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fish_assets.errors import UserError
from fish_assets.tables import numbers, times
from fish_assets.tables.files import find_files
from fish_assets.tables.formats import text as text_format
from tests.helpers import catch_of, write

CLEAN = "date,lat,lon,hooks,catch_n,catch_t\n2021-03-14,-2.5,162.5,1500,30,0.5\n2021-04-02,-7.5,-177.5,2000,10,1.25\n"
EXPECTED = [
    ("2021-03", -2.5, 162.5, "ALB", 1500, 30, 0.5, 1500, None, False, 1500, "hooks", 1500, 1500, None, None),
    ("2021-04", -7.5, -177.5, "ALB", 2000, 10, 1.25, 2000, None, False, 2000, "hooks", 2000, 2000, None, None),
]
CHINESE = CLEAN.replace("date,lat,lon,hooks,catch_n,catch_t", "日期,纬度,经度,钩数,尾数,产量（吨）")

TEXT_VARIANTS = {
    "bom": (CLEAN, "utf-8-sig"),
    "utf-16": (CLEAN.replace(",", "\t"), "utf-16"),
    "gb18030": (CHINESE, "gb18030"),
    "chinese": (CHINESE, "utf-8"),
    "crlf": (CLEAN.replace("\n", "\r\n"), "utf-8"),
    "cr": (CLEAN.replace("\n", "\r"), "utf-8"),
    "decimal commas": (CLEAN.replace(",", ";").replace(".", ","), "utf-8"),
    "title": ("Pêche à la palangre, 2021\n\n" + CLEAN, "cp1252"),
    "empty rows": (CLEAN.replace("0.5\n", "0.5\n\n,,,,,\n  \n") + "\n\n", "utf-8"),
    "headers": (CLEAN.replace("date,lat,lon,hooks,catch_n", " DATE ,Latitude (°N),LON,Hooks,Catch N"), "utf-8"),
    "padding": (CLEAN.replace(",", " , "), "utf-8"),
    "trailing delimiter": (CLEAN.replace("5\n", "5,\n"), "utf-8"),
    "thousands": (CLEAN.replace("1500", '"1,500"').replace("2000", "2 000"), "utf-8"),
    "hemispheres": (CLEAN.replace("-2.5,162.5", "2°30'S,162.5E").replace("-177.5", "W 177.5"), "utf-8"),
    "0..360": (CLEAN.replace("-177.5", "182.5"), "utf-8"),
    "day first": (CLEAN.replace("2021-03-14", "14/03/2021").replace("2021-04-02", "2/4/2021"), "utf-8"),
    "month first": (CLEAN.replace("2021-03-14", "3/14/21").replace("2021-04-02", "4/2/21"), "utf-8"),
    "month names": (CLEAN.replace("2021-03-14", "14-Mar-21").replace("2021-04-02", '"April 2, 2021"'), "utf-8"),
    "serial dates": (CLEAN.replace("2021-03-14", "44269").replace("2021-04-02", "44288"), "utf-8"),
    "kilograms": (CLEAN.replace("catch_t", "Catch (kg)").replace("0.5\n", "500\n").replace("1.25", "1250"), "utf-8"),
    "pasted twice": (CLEAN + CLEAN.partition("\n")[2], "utf-8"),
}


@pytest.mark.parametrize("name", TEXT_VARIANTS)
def test_text_variants_read_as_the_clean_file(tmp_path, name):
    catch, reading = catch_of(write(tmp_path / "catch.csv", *TEXT_VARIANTS[name]))
    assert catch.rows() == EXPECTED
    assert not reading.rejected


def packed(text, path):
    return pa.compress(text.encode(), {".gz": "gzip", ".zst": "zstd"}[path.suffix], asbytes=True)


@pytest.mark.parametrize("suffix", ["csv.gz", "csv.zst", "zip", "xlsx", "parquet"])
def test_containers_read_as_the_clean_file(tmp_path, suffix):
    path, table = tmp_path / f"catch.{suffix}", pl.read_csv(CLEAN.encode(), try_parse_dates=True)
    if suffix == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("__MACOSX/._catch.csv", b"\0\5")
            archive.writestr("catch.csv", CLEAN)
    elif suffix == "xlsx":
        book = openpyxl.Workbook()
        book.active.append(["Read me"])
        sheet = book.create_sheet("Catch")
        for row in [["Longline catch"], [], table.columns, *table.rows()]:
            sheet.append(row)
        book.save(path)
    elif suffix == "parquet":
        table.write_parquet(path)
    else:
        path.write_bytes(packed(CLEAN[:30], path) + packed(CLEAN[30:], path))  # as parallel packers write them
    assert catch_of(path)[0].rows() == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("2021-03-14", "03/04/2021").replace("2021-04-02", "05/04/2021"), "03/04/2021.*date_order"),
        (CLEAN.replace("2021-03-14", "14/03/2021").replace("2021-04-02", "04/20/2021"), "both day first and month"),
        (CLEAN.replace("hooks", "Effort"), "column 'Effort' does not say its unit.*effort_unit"),
        (CLEAN.replace("hooks", "Haken"), r"catch.csv has no effort column.*Haken.*columns\.hooks"),
        ("month;lat;lon;hooks;catch_n\n2021-03;5;160;1.500;3\n", "1.500.*decimal"),
        (CLEAN.replace("catch_t", "lat"), "several columns named lat"),
        (CLEAN.replace("0.5\n", '"0.5\n'), "row 2: a quotation mark is never closed"),
    ],
)
def test_what_cannot_be_settled_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        catch_of(write(tmp_path / "catch.csv", text))


def test_settings_settle_what_the_file_leaves_open(tmp_path):
    path = write(tmp_path / "catch.csv", "date;lat;lon;Effort;catch_n\n03/04/2021;5;160;1.500;3\n")
    catch, _ = catch_of(path, columns={"hooks": "effort"}, date_order="mdy", decimal=",")
    assert catch.select("month", "hooks").rows() == [("2021-03", 1500)]


def test_bad_rows_are_set_aside_with_their_row_and_reason(tmp_path, monkeypatch):
    monkeypatch.setattr(text_format, "BLOCK_CHARACTERS", 64)
    bad = "\n2021-05-01,-2,5,162,5,100,3,0\n2021-05-02,95,160,100,3,0\n"
    bad += "2021-05-03,5,160,many,3,0\n2021-02-30,5,160,9,3,0\n"
    catch, reading = catch_of(write(tmp_path / "catch.csv", "Title\n" + CLEAN + bad))
    assert catch.rows() == EXPECTED
    assert reading.rejects.sort("row").rows() == [
        ("catch.csv", 6, "more cells than headers"),
        ("catch.csv", 7, "position off the globe"),
        ("catch.csv", 8, "unreadable hooks"),
        ("catch.csv", 9, "unreadable month"),
    ]


@pytest.mark.parametrize("name", ["catch.csv.gz", "catch.csv.zst"])
def test_a_cut_off_archive_is_refused(tmp_path, name):
    path = tmp_path / name
    path.write_bytes(packed(CLEAN, path) + packed(CLEAN.partition("\n")[2], path)[:-12])
    with pytest.raises(UserError, match="half copied"):
        catch_of(path)


def test_files_are_found_once_each_without_clutter(tmp_path):
    (folder := tmp_path / "data [2021]").mkdir()
    for name in ("b.csv", "a.CSV", "~$a.xlsx", ".DS_Store", "notes.pdf", "README.txt"):
        (folder / name).touch()
    found = find_files([folder / "b*.csv", folder], (".csv", ".txt", ".xlsx"))
    assert [path.name for path in found] == ["b.csv", "a.CSV"]
    with pytest.raises(UserError, match="No input file matches"):
        find_files([folder / "*.nc"], (".nc",))


@given(st.integers(-(10**9), 10**9), st.integers(0, 3), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers_read_back(digits, decimals, marks):
    value = digits / 10**decimals
    text = f"{value:,.{decimals}f}".translate(str.maketrans(",.", marks))
    assert numbers.parse_numbers(pl.Series([text]), marks[1]).item() == pytest.approx(value)


@given(
    st.datetimes(datetime(1950, 1, 1), datetime(2040, 1, 1)),
    st.sampled_from(
        ["%Y/%m/%d %H:%M:%S", "%d.%m.%Y %I:%M:%S %p", "%a, %d %b %Y %H:%M:%S", "%Y%m%d%H%M%S", "%Y年%m月%d日 %H:%M:%S"]
    ),
)
def test_times_read_back(moment, layout):
    parts = times.split_times(pl.Series([moment.strftime(layout)]))
    assert times.assemble_times(parts, "dmy")["clock"].item() == moment.replace(microsecond=0)
