import polars as pl
import pytest

from fish_assets import read
from fish_assets.catch.months import stray_months, unfinished_months
from fish_assets.periods import span
from tests.helpers import plain_catch


def months(first="2018-01", last="2020-12", **changed):
    """Thirty sets in each month, except for those given as m2021_01=(sets, last day)."""
    usual = dict.fromkeys(span(first, last), (30, 30))
    usual |= {key[1:].replace("_", "-"): own for key, own in changed.items()}
    rows = [(month, 2000.0 * sets, sets, day, False) for month, (sets, day) in sorted(usual.items())]
    return pl.DataFrame(rows, ["month", "effort", "records", "last_day", "published"], orient="row")


def test_a_few_sets_far_from_the_rest_are_strays():
    assert stray_months(months(m2002_03=(1, 4), m2026_05=(2, 9))) == ["2002-03", "2026-05"]


def test_a_fishery_that_resumes_is_no_stray():
    assert not stray_months(months(m2023_05=(25, 30)))


@pytest.mark.parametrize(
    ("changed", "unfinished"),
    [
        ({}, []),
        ({"m2021_01": (5, 3)}, ["2021-01"]),
        ({"m2021_01": (12, 12)}, ["2021-01"]),
        ({"m2021_01": (12, 29)}, []),
        ({"m2021_06": (1, 20)}, ["2021-06"]),
        ({"m2020_01": (3, 5), "m2021_01": (3, 6)}, []),
    ],
)
def test_unfinished_months(changed, unfinished):
    assert unfinished_months(months(**changed), None) == unfinished


def test_the_present_month_is_unfinished_however_much_it_holds():
    assert unfinished_months(months(), "2020-12") == ["2020-12"]


def test_a_stray_date_is_named_with_its_row(tmp_path):
    table = plain_catch()
    table.loc[5, "month"] = "2008-01"
    table.to_csv(tmp_path / "log.csv", index=False)
    found = read("catch", tmp_path / "log.csv")
    assert found.rows["month"].min() == "2018-01"
    assert found.rejects.rows() == [("log.csv", 7, "a stray date: 2008-01 is a year or more from all other catch")]
