"""A project's own expectations."""

import dagster as dg
import pytest

from fish_assets.definitions import build_definitions
from fish_assets.defs.instance import open_instance
from fish_assets.errors import UserError
from fish_assets.project import load_project
from tests.helpers import plain_catch

CHECK = """
[[checks]]
asset = "raw_catch"
expectation = "expect_column_values_to_be_between"
column = "catch_n"
max_value = 50000
"""


def with_a_giant(small, more=""):
    catch = plain_catch()
    catch.loc[(catch["month"] == "2019-05") & (catch["lat"] == -12.5) & (catch["lon"] == 172.5), "catch_n"] = 60_000
    small.save_catch(catch)
    small.file.write_text(small.TEXT + CHECK + more)


def newest_evaluation(small):
    key = dg.AssetCheckKey(dg.AssetKey("raw_catch"), "catch_n_column_values_to_be_between")
    with open_instance(small.store) as instance:
        history = instance.event_log_storage.get_asset_check_execution_history(key, limit=100)
    return next(one.evaluation for one in history if one.evaluation and one.evaluation.partition == "2019-05")


def test_a_blocking_check_holds_back_its_partition_and_shows_the_rows(small):
    before = small.store.records("raw_catch")["2019-05"]
    with_a_giant(small)
    with pytest.raises(UserError, match=r"raw_catch 2019-05 failed.*max_value = 50000\) found 1 of 12 rows"):
        small.run()
    assert small.store.records("raw_catch")["2019-05"] == before
    found = newest_evaluation(small)
    assert not found.passed and found.severity == dg.AssetCheckSeverity.ERROR
    assert found.metadata["failing rows"].value.count("\n") == 2 and "| 60000 |" in found.metadata["failing rows"].value

    small.save_catch(plain_catch())
    assert small.run()["raw_catch"] == ["2019-05"] and newest_evaluation(small).passed


@pytest.mark.parametrize("setting", ["blocking = false", 'severity = "warning"'])
def test_a_warning_lets_it_through(small, setting):
    with_a_giant(small, setting)
    assert small.run()["cpue"] == ["2019-05"]
    assert newest_evaluation(small).severity == dg.AssetCheckSeverity.WARN and not newest_evaluation(small).passed


@pytest.mark.parametrize(
    ("old", "new", "hint"),
    [
        ('"raw_catch"', '"raw_cach"', "Did you mean 'raw_catch'"),
        ('"catch_n"', '"catch"', "has no column 'catch'"),
        ("be_between", "be_betwen", "Did you mean 'expect_column_values_to_be_between'"),
        ("max_value", "maximum", "maximum"),
    ],
)
def test_a_mistyped_check_is_refused_before_any_work(small, old, new, hint):
    before = small.store.records("raw_catch")
    small.file.write_text(small.TEXT + CHECK.replace(old, new))
    with pytest.raises(UserError, match=hint):
        small.run()
    assert small.store.records("raw_catch") == before


def test_a_cron_line_that_is_not_valid_gets_a_plain_message(small):
    small.file.write_text(small.TEXT + '[automation]\nmonthly = "0 25 3 * *"\n')
    with pytest.raises(UserError, match=r"automation\.monthly: '0 25 3"):
        build_definitions(load_project(small.file), small.store)
