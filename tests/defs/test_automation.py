"""Unattended running: the sensor's decisions, the cadence of scoring, promotion, and a real daemon."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace

import dagster as dg
import numpy as np
import pandas as pd
import pytest

from fish_assets.definitions import PROJECT_VARIABLE, build_definitions
from fish_assets.defs.automation import scheduled
from fish_assets.defs.instance import dagster_home, open_instance
from fish_assets.defs.runner import materialize, run
from fish_assets.defs.updates import open_updates
from fish_assets.engine.asset import with_upstream
from fish_assets.engine.planner import plan
from fish_assets.engine.scope import Request, Scope
from fish_assets.errors import UserError
from fish_assets.gear.assets.models import gear_model
from fish_assets.project import load_project
from fish_assets.store import store_for
from fish_assets.store.lineage import trace
from fish_assets.store.records import UNPARTITIONED
from fish_assets.tracks.simulate import GEARS, simulate_fleet
from tests.helpers import eventually, plain_catch, write

pytestmark = pytest.mark.slow


def automate(small, **settings):
    table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    small.file.write_text(f"{small.file.read_text().split('[automation]')[0]}[automation]\n{table}")


def run_on_schedule(small, *systems, issue=None):
    project = load_project(small.file)
    return run(project, small.store, systems, replace(scheduled(project), issue=issue))


def test_the_sensor_waits_for_complete_files_ignores_identical_ones_leaves_terminated_work_and_reads_no_huge_file(
    small,
):
    automate(small, settle_seconds=0)
    small.run()
    sensor = build_definitions(load_project(small.file), small.store, small.file).resolve_sensor_def(
        "new_or_revised_files"
    )
    instance = dg.DagsterInstance.ephemeral()

    def tick():
        result = sensor(dg.build_sensor_context(instance))
        for request in result.run_requests or ():
            instance.add_run(dg.DagsterRun(request.job_name, tags=request.tags, status=dg.DagsterRunStatus.CANCELED))
        return [request.job_name for request in result.run_requests or ()] or result.skip_reason.skip_message

    small.save_catch(plain_catch())
    assert "up to date" in tick()
    small.save_catch(plain_catch(seed=1))
    automate(small, settle_seconds=60)
    assert "may still be being written" in tick()
    automate(small, settle_seconds=0)
    assert tick() == ["make_catch_files"] and "catch_files failed or was terminated" in tick()
    small.save_catch(plain_catch(seed=2))
    assert tick() == ["make_catch_files"]

    small.run()
    with (small.folder / "catch/huge.csv").open("wb") as sparse:
        sparse.truncate(50 * 2**30)
    assert tick() == ["make_catch_files"] and "huge" not in (small.store.root / "cache/catch.json").read_text()


def test_an_unattended_run_forecasts_at_once_scores_later_and_goes_on_past_another_systems_fault(small):
    automate(small)
    small.run(issue="2021-01")
    write(small.folder / "fish.csv", "length,weight\n200,80\n")
    small.edit("[grounds]", '[fish]\nfiles = "fish.csv"\n[weight]\n[grounds]')
    small.save_catch(plain_catch("2021-01", "2021-02", seed=1), "new.csv")
    scored = small.store.records("ground_backtest")
    with pytest.raises(UserError, match=r"fish\.csv: .*unit is wrong"):
        run_on_schedule(small, issue="2021-03")
    assert small.result("forecast.csv")["issue"][0] == "2021-03" and small.store.records("ground_backtest") == scored
    card = json.loads((small.store.path(small.store.records("ground_model")["2021-03"]) / "card.json").read_bytes())
    assert card["challenge"]["cases"] == 12
    automate(small, rescore_every_days=0)
    assert "ground_backtest" in run_on_schedule(small, "grounds")


@pytest.mark.parametrize("change", ["a person asks", "a setting", "test_from", "an old month"])
def test_only_new_months_may_wait_for_their_scores(small, change):
    automate(small)
    small.save_catch(plain_catch("2021-01", "2021-01", seed=1), "new.csv")
    assert "ground_backtest" not in run_on_schedule(small)
    if change == "a setting":
        small.edit("[grounds]", "[grounds]\ncatch_delay_months = 2")
    elif change == "test_from":
        small.edit('test_from = "2020-01"', 'test_from = "2020-02"')
    elif change == "an old month":
        small.save_catch(pd.concat([plain_catch(last="2018-01", seed=1), plain_catch().query("month > '2018-01'")]))
    assert "ground_backtest" in (small.run() if change == "a person asks" else run_on_schedule(small))


def test_a_new_model_that_does_worse_on_held_out_fish_is_not_served_and_a_better_one_is(tmp_path):
    def weigh(name, count, condition, seed):
        random = np.random.default_rng(seed)
        length = random.uniform(15, 25, count)
        fish = pd.DataFrame(
            {"length": length, "weight": condition / 100 * length**3 * random.lognormal(0, 0.03, count)}
        )
        return fish.round(2).assign(date=name)

    def served_after(*tables):
        pd.concat(tables).to_csv(tmp_path / "fish.csv", index=False)
        run(project, store, request=Request(accept_loss=True))
        return store.records("weight_model")[UNPARTITIONED]

    text = '[fish]\nfiles = "fish.csv"\n[weight]\nmodels = []\n[automation]\n'
    project, store = load_project(write(tmp_path / "fish.toml", text)), store_for(tmp_path)
    old = weigh("2021-01-05", 100, 1, 0)
    first = served_after(old)
    # The lighter half of the old fish go missing, which tilts a new fit, and sound new ones arrive.
    second = served_after(old[old["weight"] > old["length"] ** 3 / 100 * 1.01], weigh("2021-02-05", 40, 1, 1))
    assert second.carried_from == first.object_name and second.files["model.json"] == first.files["model.json"]
    assert ("weight_model", first.object_name) in trace(store, second).records
    third = served_after(old, weigh("2021-03-05", 200, 1.1, 2))
    assert third.carried_from is None and third.measures["new_model_served"] == 1


@contextmanager
def daemon(small):
    with open_instance(small.store) as instance:
        environment = os.environ | {PROJECT_VARIABLE: str(small.file), "DAGSTER_HOME": str(dagster_home(small.store))}
        command = [sys.executable, "-m", "dagster._daemon", "run", "-m", "fish_assets.definitions", "-a", "defs"]
        with (small.folder / "daemon.log").open("wb") as log:
            process = subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True)
        try:
            yield instance
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@pytest.mark.skipif(os.name != "posix", reason="stops a process group")
def test_a_real_daemon_picks_up_a_revision_from_three_years_back_and_a_schedule_fires(small):
    automate(small, watch_every_seconds=1, settle_seconds=2, monthly="* * * * *")
    small.file.write_text(small.file.read_text() + "stalled_days = { ocean_files = 0.0001 }\n")
    before = small.store.records("cpue")
    with daemon(small) as instance:

        def succeeded(**tags):
            tags = {f"dagster/{name}": value for name, value in tags.items()}
            return instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.SUCCESS], tags=tags))

        def freshness(asset):
            state = instance.get_freshness_state_records([dg.AssetKey(asset)]).get(dg.AssetKey(asset))
            return state and state.freshness_state.value

        catch = plain_catch()
        catch.loc[catch["month"] == "2018-01", "catch_n"] *= 2
        small.save_catch(catch)
        os.utime(small.folder / "sst.nc")
        eventually(lambda: small.store.records("cpue") != before and len(small.store.issued("ground_forecast")) == 2)
        assert [month for month, record in small.store.records("cpue").items() if record != before[month]] == [
            "2018-01"
        ]
        eventually(lambda: succeeded(sensor_name="new_or_revised_files") and succeeded(schedule_name="monthly"))
        eventually(lambda: not open_updates(small.store) and instance.get_runs(limit=1)[0].is_finished)
        eventually(lambda: (freshness("catch_files"), freshness("ocean_files")) == ("PASS", "FAIL"))
    assert run_on_schedule(small) == {}


@pytest.mark.parametrize("champion_is_wrong", [False, True])
def test_a_new_gear_model_is_served_only_if_it_wins_on_days_that_the_champion_has_not_seen(tmp_path, champion_is_wrong):
    """The champion is a sound model, or one that learnt from wrong labels. The challenger is the other."""
    fleet = simulate_fleet().query("time < '2023-10-09'")[["vessel_id", "time", "lat", "lon", "speed", "gear"]]
    wrong = fleet.assign(gear=fleet["gear"].map(dict(zip(GEARS, np.roll(list(GEARS), 1), strict=True))))
    is_early, is_held_out = fleet["time"] < "2023-10-05", fleet["time"] >= "2023-10-07"
    first, later = (wrong, fleet) if champion_is_wrong else (fleet, wrong)
    text = '[tracks]\nfiles = "tracks.csv"\n[gear]\nretrain_every = 1\n[automation]\n'
    project, store = load_project(write(tmp_path / "fish.toml", text)), store_for(tmp_path)
    with open_instance(store) as instance:
        for tracks in (first[is_early], pd.concat([later[~is_held_out], fleet[is_held_out]])):
            # New ids on the held-out days, so that their labels are the true ones.
            ids = tracks["vessel_id"].mask(is_held_out, tracks["vessel_id"] + "b")
            tracks.assign(vessel_id=ids).to_csv(tmp_path / "tracks.csv", index=False)
            for asset in with_upstream([gear_model], project):
                scope = Scope(project, store)
                if stale := plan(asset, scope).stale:
                    materialize(asset, stale, scope, instance)
    card = json.loads(store.file(store.records("gear_model")[UNPARTITIONED], "card.json").read_bytes())
    assert card["challenge"]["cases"] == 48 and card["challenge"]["promoted"] == champion_is_wrong
    assert card["trained_to"] == ("2023-10-08" if champion_is_wrong else "2023-10-04")
