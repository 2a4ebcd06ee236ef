import pandas as pd
import polars as pl
import pytest

from fish_assets.errors import UserError
from fish_assets.project.fish import FishSource
from fish_assets.sources.fish import read_fish
from fish_assets.sources.fish_copies import merge_fish
from fish_assets.sources.reading import Reading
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
    assert fish["weight_g", "pen", "date", "row"].rows() == [(None, "7", "2021-03-04", 3), (110, "7", "2021-03-04", 4)]
    assert reading.rejects["row"].to_list() == [2, 5]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("length,weight\n219,199\n", "condition factor is 0.0019.*units.length"),
        ("length_cm,weight_g\n219,199\n", "Correct the header"),
        ("length,width,weight\n21.9,62,199\n", "2.8 times the length. Set units.width"),
        ("size,weight\n21.9,199\n", "no length column.*columns.length"),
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
