"""Dagster shows what the store holds, and materializing through it writes the same records."""

import dataclasses
import importlib
from pathlib import Path

import dagster as dg
import pytest
import yaml

from fish_assets.definitions import build_definitions
from fish_assets.defs.catalog import dagster_asset, resources
from fish_assets.defs.instance import dagster_home, open_instance
from fish_assets.defs.runner import _owner
from fish_assets.engine.asset import Output
from fish_assets.engine.scope import Scope
from fish_assets.grounds.assets.samples import cpue_terciles
from fish_assets.project import load_project
from fish_assets.store import Store
from fish_assets.systems import SYSTEMS
from tests.helpers import plain_catch


def check_statuses(instance, asset, check):
    infos = instance.event_log_storage.get_asset_check_partition_info([dg.AssetCheckKey(dg.AssetKey(asset), check)])
    return {info.partition_key: info.latest_execution_status.value for info in infos}


def data_version(instance, asset, month):
    event = instance.get_latest_data_version_record(dg.AssetKey(asset), partition_key=month)
    return event.asset_materialization.tags["dagster/data_version"]


def in_range(first, last):
    return {"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last}


def test_the_graph_loads_without_inputs_or_a_store(small, tmp_path):
    (small.folder / "sst.nc").unlink()
    definitions = build_definitions(load_project(small.file), Store(tmp_path / "unborn"))
    dg.Definitions.validate_loadable(definitions)
    for asset in definitions.assets:
        [spec] = asset.specs
        assert spec.description and asset.check_specs
        assert (asset.op.pool == "training") == spec.key.path[0].startswith(
            ("ground_model", "ground_backtest", "ground_nowcast")
        )
    assert not (tmp_path / "unborn").exists()


def test_each_partition_of_a_range_run_has_its_own_version_checks_and_preview(small):
    records = small.store.records("cpue")
    with open_instance(small.store) as instance:
        assert not instance.telemetry_enabled
        assert check_statuses(instance, "cpue", "valid") == dict.fromkeys(records, "SUCCEEDED")
        assert {month: data_version(instance, "cpue", month) for month in records} == {
            month: record.version for month, record in records.items()
        }
        newest = instance.get_latest_materialization_event(dg.AssetKey("cpue")).asset_materialization
        assert newest.metadata["dagster/row_count"].value == 12
        assert "| 2020-12 | -22.5 |" in newest.metadata["preview"].value


def test_uneven_and_tiny_months_are_warnings_on_their_own_partitions(small):
    catch = plain_catch()
    catch.loc[(catch["month"] == "2019-01") & (catch["lat"] > -20), "catch_n"] = 0
    small.save_catch(catch.drop(catch.index[catch["month"] == "2019-02"][2:]))
    small.run()
    with open_instance(small.store) as instance:
        statuses = check_statuses(instance, "cpue_terciles", "plausible")
    assert {month for month, status in statuses.items() if status != "SUCCEEDED"} == {"2019-01", "2019-02"}
    assert "2 cells" in small.store.records("cpue_terciles")["2019-02"].notes[0]


@pytest.mark.parametrize("months", [{"partition_key": "2019-04"}, {"tags": in_range("2019-04", "2019-05")}])
def test_materializing_from_the_ui_writes_the_records_that_run_would(small, months):
    definitions = build_definitions(load_project(small.file), small.store)
    before = small.store.records("cpue_terciles")["2019-04"]
    with open_instance(small.store) as instance:
        selection = ["cpue_terciles", "ground_samples"]
        result = dg.materialize(
            definitions.assets, selection=selection, resources=definitions.resources, instance=instance, **months
        )
        assert data_version(instance, "cpue_terciles", "2019-04") == before.version
    assert small.store.records("cpue_terciles")["2019-04"].run_id == result.run_id
    assert small.run() == {}


def test_a_partition_that_fails_a_blocking_check_is_not_published_and_stops_what_follows(small):
    def spoilt(step):
        rates = cpue_terciles.compute(step).data
        return Output(rates.with_columns(cpue=-1.0) if step.key == "2019-05" else rates)

    project, before = load_project(small.file), small.store.records("cpue_terciles")
    others = [one for one in build_definitions(project, small.store).assets if one.key != dg.AssetKey("cpue_terciles")]
    faulty = dagster_asset(dataclasses.replace(cpue_terciles, compute=spoilt), Scope(project, small.store))
    with open_instance(small.store) as instance:
        result = dg.materialize(
            [faulty, *others],
            selection=["cpue_terciles", "ground_samples"],
            resources=resources(project),
            instance=instance,
            tags=in_range("2019-04", "2019-05"),
            raise_on_error=False,
        )
        statuses = check_statuses(instance, "cpue_terciles", "valid")
    assert not result.success and not result.asset_materializations_for_node("ground_samples")
    assert (statuses["2019-04"], statuses["2019-05"]) == ("SUCCEEDED", "FAILED")
    after = small.store.records("cpue_terciles")
    assert after["2019-05"] == before["2019-05"] and after["2019-04"].run_id == result.run_id


def test_the_training_slot_of_a_killed_run_is_freed(small):
    with open_instance(small.store) as instance:
        dead = instance.add_run(dg.DagsterRun("job", status=dg.DagsterRunStatus.STARTED, tags=_owner(small.store)))
        assert instance.event_log_storage.get_concurrency_info("training").slot_count == 1
        instance.event_log_storage.claim_concurrency_slot("training", dead.run_id, "ground_model")
    assert "ground_model" in small.run(issue="2020-10")
    with open_instance(small.store) as instance:
        assert instance.get_run_by_id(dead.run_id).status == dg.DagsterRunStatus.FAILURE


def test_the_workspace_file_loads_the_named_project(small, monkeypatch):
    [location] = yaml.safe_load((Path(__file__).parents[2] / "workspace.yaml").read_text())["load_from"]
    module = importlib.import_module(location["python_module"]["module_name"])
    monkeypatch.setenv("FISH_ASSETS_PROJECT", str(small.file))
    definitions = getattr(module, location["python_module"]["attribute"])()
    assert dg.AssetKey("ground_nowcast_naive_bayes") in {one.key for one in definitions.assets}


def test_the_graph_of_every_system_loads(demo):
    definitions = build_definitions(*demo)
    dg.Definitions.validate_loadable(definitions)
    assert set(SYSTEMS) < {spec.group_name for spec in definitions.resolve_all_asset_specs()} and len(SYSTEMS) == 6


def test_a_users_own_instance_that_is_in_use_keeps_its_configuration(tmp_path, monkeypatch):
    for name, in_use in (("new", False), ("used", True)):
        (home := tmp_path / name).mkdir()
        if in_use:
            (home / "history").mkdir()
        monkeypatch.setenv("DAGSTER_HOME", str(home))
        assert dagster_home(Store(tmp_path / "store")) == home
        assert (home / "dagster.yaml").exists() != in_use
