import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fish_assets.errors import UserError
from fish_assets.quality.expectations import broken_rules
from fish_assets.quality.schema import LAT, MONTH, Column, Schema
from fish_assets.store import Store
from fish_assets.store.formats import write_csv
from fish_assets.store.hashing import content_hash, row_digest

ROWS = st.lists(st.tuples(st.none() | st.text(max_size=2), st.none() | st.integers(0, 3), st.floats(-2, 2)), max_size=8)


def table(rows):
    return pl.DataFrame(rows, {"name": pl.String, "count": pl.Int64, "value": pl.Float64}, orient="row")


@given(ROWS, ROWS, st.randoms())
def test_hashes_ignore_order_and_splitting_but_not_content(first, second, random):
    rows = first + second
    assert content_hash(table(random.sample(rows, len(rows)))) == content_hash(table(rows))
    assert (row_digest(table(first)) + row_digest(table(second))) % 2**64 == row_digest(table(rows))
    assert (content_hash(table(first)) == content_hash(table(rows))) == (not second)


def test_hashes_see_values_swapped_between_rows_and_a_blank_for_a_zero():
    tables = [[("a", 1, 0), ("b", 0, 0)], [("a", 0, 0), ("b", 1, 0)], [("a", 1, 0), ("b", None, 0)]]
    assert len({content_hash(table(rows)) for rows in tables}) == 3


def test_text_cannot_become_a_formula(tmp_path):
    write_csv(pl.DataFrame({"id": ["=1+1", "@x", "-cmd|x", "-5", "拖网"], "lat": -1.5}), tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv")["id"].to_list() == ["'=1+1", "'@x", "'-cmd|x", "-5", "拖网"]


def test_a_newer_store_and_a_foreign_folder_are_refused(tmp_path):
    (tmp_path / "results").mkdir()
    with pytest.raises(UserError, match="is not a store"):
        Store(tmp_path).create()
    (tmp_path / "store.json").write_text('{"format": 99}')
    with pytest.raises(UserError, match="format 99"):
        Store(tmp_path)


def test_each_broken_rule_is_laid_at_its_own_partition():
    schema = Schema((MONTH, LAT, Column("class", pl.String, "", choices=("low",))), key=("month", "lat"))
    partitions = [
        {"month": ["a", "a"], "lat": [0.0, 1.0], "class": "low"},
        {"month": ["b", "b"], "lat": [0.0, 0.0], "class": "low"},
        {"month": ["c", None], "lat": [91.0, float("nan")], "class": "huge"},
    ]
    broken = broken_rules(schema.rules, [schema.measure(pl.DataFrame(rows)) for rows in partitions])
    assert [sorted(rule.measure for rule in rules) for rules in broken] == [
        [],
        ["repeated_keys"],
        ["class_unknown", "lat_max", "lat_missing", "month_missing"],
    ]
