"""Long ranges, made by helper processes."""

import os
import time

import dagster as dg
import polars as pl
import pytest

from fish_assets.defs.instance import open_instance
from fish_assets.defs.runner import run
from fish_assets.engine import build, helpers
from fish_assets.engine.asset import Output, asset
from fish_assets.engine.scope import Scope
from fish_assets.errors import UserError
from fish_assets.periods import span
from fish_assets.project import Project, load_project
from fish_assets.quality.schema import MONTH, Schema
from fish_assets.store import Store

pytestmark = pytest.mark.slow
MONTHS = span("2018-01", "2020-12")


@pytest.fixture(autouse=True)
def helpers_for_short_ranges(monkeypatch):
    monkeypatch.setattr(helpers, "LEAST_KEYS", 10)
    for module in (build, helpers):
        monkeypatch.setattr(module, "THREADS", 2)


def test_helpers_make_what_one_process_makes_and_dagster_hears_of_each_month(small, tmp_path):
    run(load_project(small.file), store := Store(tmp_path / "helped"))
    for name in ("raw_catch", "ocean_on_cells", "ground_samples", "onehot_cubes"):
        ours, alone = ({key: one.version for key, one in own.records(name).items()} for own in (store, small.store))
        assert ours == alone and list(ours) == MONTHS
    with open_instance(store) as instance:
        key = dg.AssetKey("cpue")
        assert instance.get_materialized_partitions(key) == set(MONTHS)
        assert instance.get_latest_materialization_event(key).asset_materialization.partition == MONTHS[-1]
        checks = instance.event_log_storage.get_asset_check_execution_history(dg.AssetCheckKey(key, "valid"), 99)
        assert sorted((one.partition, one.status.value) for one in checks) == [(one, "SUCCEEDED") for one in MONTHS]


@pytest.mark.parametrize("spoilt", ["2018-06", "2020-12"], ids=["in a helper", "in the run"])
def test_a_fault_is_raised_as_it_was_and_keeps_the_months_before_it(tmp_path, spoilt):
    def catalogue(_):
        @asset("test", Schema((MONTH,)), grain="month")
        def months(step):
            if step.key == spoilt:
                raise UserError("It is spoilt.")
            return Output(pl.DataFrame({"month": [step.key]}), measures={"process": os.getpid()})

        return [months]

    scope = Scope(Project.model_construct(), Store(tmp_path))
    with pytest.raises(UserError, match="It is spoilt"):
        list(build.build(*catalogue(None), scope, MONTHS, "run", str, catalogue))
    records = scope.store.records("months")
    assert list(records) == MONTHS[: MONTHS.index(spoilt)]
    assert records["2018-01"].measures["process"] != os.getpid()


def test_an_interrupt_keeps_the_rows_that_are_ready_behind_a_slow_helper():
    def slow(keys):
        time.sleep(60)
        yield from keys

    def own(keys):
        own_keys.append(keys)
        if len(own_keys) == 3:
            raise KeyboardInterrupt
        yield from keys

    own_keys, handed_on = [], []
    with pytest.raises(KeyboardInterrupt):
        handed_on.extend(helpers.with_helpers(own, lambda: slow, span("2000-01", "2020-12")))
    assert handed_on == own_keys[0] + own_keys[1]
