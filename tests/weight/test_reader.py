import numpy as np
import pandas as pd
import polars as pl
import pytest

import fish_assets
from fish_assets.errors import UserError
from fish_assets.tables.reading import Reading
from fish_assets.weight.copies import merge_fish
from fish_assets.weight.reader import read_fish
from fish_assets.weight.settings import FishSource
from tests.helpers import write


def fish_of(path, **settings):
    reading = Reading("fish")
    return pl.concat(read_fish(path, reading, FishSource(**settings))), reading


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("length,width,weight\n21.9,6.2,199\n", {}),
        ("length,width,weight\n219 mm,6.2,0.199KG\n", {}),
        ("体长（mm）,体宽（mm）,体重（kg）\n219,62,0.199\n", {"units": {"length": "cm"}}),
        (
            "LT;Width [mm];PT (g)\n219;62;199,0\n",
            {"columns": {"length": "LT", "weight": "PT"}, "units": {"length": "MM"}},
        ),
    ],
)
def test_units_come_from_the_header_and_then_from_the_project(tmp_path, text, settings):
    fish, _ = fish_of(write(tmp_path / "fish.csv", text), **settings)
    assert fish["length_cm", "width_cm", "weight_g"].rows() == [(21.9, 6.2, 199)]


def test_a_weight_of_zero_is_rejected_and_a_blank_one_is_kept(tmp_path):
    rows = {"Length": [20, 21, 22, None], "Weight": [0, None, 110, 90], "Cage": 7, "Date": pd.Timestamp("2021-03-04")}
    pd.DataFrame(rows).to_excel(tmp_path / "fish.xlsx", index=False)
    fish, reading = fish_of(tmp_path / "fish.xlsx")
    assert fish["length_cm", "weight_g", "row"].rows() == [(21, None, 3), (22, 110, 4), (None, 90, 5)]
    assert set(fish["pen", "date"].rows()) == {("7", "2021-03-04")}
    assert reading.rejects["row"].to_list() == [2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("length,weight\n219,199\n", "condition factor is 0.0019.*units.length"),
        ("length_cm,weight_g\n219,199\n", "scale.length = 0.1"),
        ("length,width,weight\n21.9,62,199\n", "2.8 times the length. Set units.width"),
        ("size,colour\n21.9,red\n", "no length column.*columns.length"),
    ],
)
def test_wrong_units_and_missing_columns_are_named(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        fish_of(write(tmp_path / "fish.csv", text))


def test_a_repeated_sample_counts_once_and_equal_fish_count_twice(tmp_path):
    def export(name, *rows):
        return fish_of(write(tmp_path / name, "pen,length,weight\n" + "\n".join(rows)))[0]

    first = export("a.csv", "A,20,80", "A,20,80", "B,20,80", "B,22,100")
    later = export("b.csv", "A,20,80", "A,20,80", "A,21,90", "B,20,80", "B,23,120")
    assert merge_fish([first, later, later])["pen"].value_counts().sort("pen")["count"].to_list() == [3, 4]


def test_a_sheets_totals_and_means_are_no_fish(tmp_path):
    rows = "no,length,weight\n1,20,100\n2,22,140\n3,24,180\nTotal:,66,420\n平均,22,140\n"
    fish, reading = fish_of(write(tmp_path / "fish.csv", rows))
    assert fish["weight_g"].to_list() == [100, 140, 180] and reading.skipped == {"totals or means": 2}
    fish, reading = fish_of(write(tmp_path / "fish.csv", "measured as,length,weight\ntotal,20,100\ntotal,22,140\n"))
    assert fish.height == 2 and not reading.skipped


def test_padding_and_full_width_letters_make_no_new_pen_or_species(tmp_path):
    fish, _ = fish_of(write(tmp_path / "fish.csv", "pen,species,length\nA\0,Ｂｒｅａｍ,20\nA,bream,22\n"))
    assert fish.select("pen", "species").unique().rows() == [("A", "bream")]


def test_a_forms_numbered_but_unused_rows_are_no_fault(tmp_path):
    fish, reading = fish_of(write(tmp_path / "fish.csv", "no,length,weight\n1,20,100\n2,,\n3, ,\n"))
    assert fish.height == 1 and not reading.rejected
    fish, reading = fish_of(write(tmp_path / "fish.csv", "no,length,weight\n1,,\n"))
    assert fish.is_empty() and not reading.rejected


@pytest.mark.parametrize(
    ("name", "pen"),
    [
        ("PenA_2026-09-14.csv", "A"),
        ("2026-09-14 cage 12.csv", "12"),
        ("3号网箱.csv", "3"),
        ("Tank-B2/export.csv", "B2"),
        ("north_2026-09-14.csv", "North"),
        ("Pen 7/2026-09-14/camera 14.csv", "7"),
        ("Pen 1-2 14-09-2026.csv", "1-2"),
        ("pens.csv", None),
        ("pen_2026-09-14.csv", None),
        ("open_a.csv", None),
    ],
)
def test_the_pen_in_a_files_name(tmp_path, name, pen):
    (tmp_path / "farm" / name).parent.mkdir(parents=True)
    [fish] = read_fish(write(tmp_path / "farm" / name, "length\n20\n"), Reading("fish"), FishSource(), ["North", "14"])
    assert fish["pen", "date"].row(0) == (pen, "2026-09-14" if "2026" in name else None)


def test_a_workbook_as_typed(tmp_path):
    rows = [
        ("2026-09-01", 1, 20, 100),
        (None, 2, 22, 140),
        (None, "Average", 21, 120),
        ("2026-10-01", None, None, None),
        (None, 1, 24, 180),
        (None, 2, 26, 220),
        ("Mean of October", None, 25, 200),
    ]
    with pd.ExcelWriter(tmp_path / "weighed.xlsx") as workbook:
        for title in ("Pen 01", "B"):
            pd.DataFrame(rows, columns=["Date", "No", "Length", "Weight"]).to_excel(
                workbook, sheet_name=title, index=False
            )
    fish, reading = fish_of(tmp_path / "weighed.xlsx")
    merged = merge_fish([fish], ["1", "Pen B"])
    assert sorted(merged.group_by("pen", "date").agg(pl.sum("weight_g")).rows()) == [
        (pen, day, grams) for pen in ("1", "Pen B") for day, grams in (("2026-09-01", 240), ("2026-10-01", 400))
    ]
    assert reading.skipped == {"totals or means": 4} and not reading.rejected


def test_who_measured_is_no_summary(tmp_path):
    fish, _ = fish_of(write(tmp_path / "fish.csv", "length,by\n20,Max\n21,Ana\n22,Ana\n"))
    assert fish.height == 3


@pytest.mark.parametrize("decimals", [0, 2])
def test_a_corrected_copy_replaces_and_another_sample_of_the_pen_does_not(tmp_path, decimals):
    def export(name, lengths):
        pd.DataFrame({"pen": "A", "length": lengths.round(decimals)}).to_csv(tmp_path / name, index=False)
        return fish_of(tmp_path / name)[0]

    lengths, others = np.random.default_rng(0).normal(50, 4, (2, 40))
    mistyped = np.where(np.arange(40) == 7, 500, lengths)
    merged = merge_fish([export("a corrected.csv", lengths), export("a.csv", mistyped), export("b.csv", others)])
    assert merged["file"].value_counts().sort("file").rows() == [("a corrected.csv", 40), ("b.csv", 40)]


def test_datras_has_a_unit_on_each_row_and_several_tables_in_a_file(tmp_path):
    text = """RecordType,Year,HaulNo,Depth
HH,2009,1,52
RecordType,Year,SpecCode,LngtCode,LngtClass,HLNoAtLngt
HL,2009,126436,1,35,80
RecordType,Year,SpecCode,LngtCode,LngtClass,NoAtALK,IndWgt
CA,2009,126417,0,150,1,24
CA,2009,126417,.,163,1,-9
CA,2009,126436,1,30,1,270
CA,2009,126436,1,0,1,270
"""
    found = fish_assets.read("fish", write(tmp_path / "exchange.csv", text), max_rejected_share=0.5)
    assert found.rows.rows() == [(15, 24, "126417"), (16.3, None, "126417"), (30, 270, "126436")]
    assert found.rejects["row"].to_list() == [9]


def test_a_date_in_three_columns(tmp_path):
    file = write(tmp_path / "fish.csv", "month,day,year,length_mm,weight\n4,23,1992,300,270\nMay,2,1992,300,270\n")
    assert fish_assets.read("fish", file).rows["date"].to_list() == ["1992-04-23", "1992-05-02"]


@pytest.mark.parametrize(("count", "spread", "step"), [(10, 75, 10), (20, 15, 1)])
@pytest.mark.parametrize("pens", [range(12), [1] * 12])
def test_coarse_weights_that_agree_by_chance_are_no_copy(tmp_path, count, spread, step, pens):
    random, files = np.random.default_rng(0), []
    for number, pen in enumerate(pens):
        weights = (random.normal(7 * spread, spread, count) / step).round() * step
        pd.DataFrame({"pen": pen, "weight": weights}).to_csv(tmp_path / f"{number}.csv", index=False)
        files.append(fish_of(tmp_path / f"{number}.csv")[0])
    assert merge_fish(files).height == 12 * count


def test_a_pens_sheet_of_weights_counts_beside_a_measured_one_and_a_sheet_of_feed_does_not(tmp_path):
    with pd.ExcelWriter(tmp_path / "farm.xlsx") as book:
        pd.DataFrame({"weight": [500]}).to_excel(book, sheet_name="Pen B", index=False)
        pd.DataFrame({"length": [30], "weight": [400]}).to_excel(book, sheet_name="Pen A", index=False)
        pd.DataFrame({"weight": [9000]}).to_excel(book, sheet_name="Pen A feed", index=False)
        pd.DataFrame({"weight": [9000]}).to_excel(book, sheet_name="Pen summary", index=False)
    fish, reading = fish_of(tmp_path / "farm.xlsx")
    assert dict(fish["pen", "weight_g"].rows()) == {"A": 400, "B": 500}
    assert any("Pen A feed is passed over" in note for note in reading.notes)


def test_a_corrected_copy_of_a_few_weights_in_another_order_counts_once(tmp_path):
    weights = [412, 455, 398, 530, 476, 441, 502, 467]
    for name, typed in (("a.csv", [*weights[:-1], 4670]), ("b.csv", sorted(weights))):
        pd.DataFrame({"pen": "A", "weight": typed}).to_csv(tmp_path / name, index=False)
    assert merge_fish([fish_of(tmp_path / name)[0] for name in ("a.csv", "b.csv")]).height == 8
