"""Real PostgreSQL, Redis, SeaweedFS and Celery workers, on loopback."""

import subprocess
import sys
import time

import dagster as dg
import pytest

from cluster.local import BUCKET, missing_programs, services
from fish_assets.defs.runner import run
from fish_assets.project import load_project
from fish_assets.store import Store
from fish_assets.store.backends import Bucket
from fish_assets.store.lineage import trace, verify
from fish_assets.store.staging import Draft, stage
from fish_assets.tracks.simulate import write_fleet
from tests.helpers import write

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(bool(missing_programs()), reason="the services' programs are not installed"),
]

PROJECT = '[tracks]\nfiles = "{}"\nyear = 2023\n[compute]\npartitions_per_run = 6\n'
LAUNCH_TRAINING = ["job", "launch", "-m", "fish_assets.definitions", "-a", "defs", "-j", "__ASSET_JOB"]


@pytest.fixture(scope="module")
def cluster():
    with services() as cluster, pytest.MonkeyPatch.context() as patch:
        for name, value in cluster.environment.items():
            patch.setenv(name, value)
        yield cluster


def versions(store):
    """Of all but the assets that hold the input files' addresses."""
    named = set(store.assets()) - {"track_files", "voyages_results", "effort_maps", "report"}
    return {(asset, key): record.version for asset in named for key, record in store.records(asset).items()}


def test_two_workers_give_one_machines_hashes_even_if_one_is_killed(cluster, tmp_path, monkeypatch):
    write_fleet(tmp_path, 0)
    cluster.bucket().put(str(tmp_path / "beidou"), f"{BUCKET}/inputs", recursive=True)
    (tmp_path / "far").mkdir()
    file, store = write(tmp_path / "far/fish.toml", PROJECT.format(f"{BUCKET}/inputs")), Store(f"{BUCKET}/store")
    monkeypatch.setenv("FISH_ASSETS_PROJECT", str(file))
    monkeypatch.setenv("FISH_ASSETS_STORE", str(store))
    doomed = cluster.start_worker("doomed", "dagster")  # alone at first, so that it is sure to get the work
    command = cluster.start("command", "fish-assets", "run", file, "--store", store)

    with dg.DagsterInstance.get() as instance:
        started = dg.RunsFilter(job_name="make_clean_tracks", statuses=[dg.DagsterRunStatus.STARTED])
        while not instance.get_runs(started):
            assert command.poll() is None, (cluster.folder / "command.log").read_text()
            time.sleep(0.05)
        cluster.stop(doomed)
        cluster.start_worker("steady")
        cluster.start_worker("relief", "dagster")
        assert command.wait(600) == 0, (cluster.folder / "command.log").read_text()
        runs = instance.get_runs()
        assert [one.job_name for one in runs if not one.is_success] == ["make_clean_tracks"]
        assert {one.job_name for one in runs if one.tags["dagster-celery/queue"] == "gpu"} == {"make_fishing_model"}

        launch = [*LAUNCH_TRAINING, "--op-selection", "fishing_model"]
        assert subprocess.run(["dagster", *launch], capture_output=True).returncode == 0
        instance.launch_run((by_hand := instance.get_runs(limit=1)[0]).run_id, None)
        assert instance.get_run_by_id(by_hand.run_id).tags["dagster-celery/queue"] == "gpu"
        logged = [str(entry) for one in runs for entry in (one, *instance.all_logs(one.run_id))]

    logs = [path.read_text() for path in cluster.folder.glob("*.log")]
    assert all("succeeded" in (cluster.folder / f"{name}.log").read_text() for name in ("steady", "relief"))
    stored = [text.decode() for text in cluster.bucket().cat(f"{BUCKET}/store/**/*.json").values()]
    assert not any(cluster.password in text for text in logged + logs + stored)
    lineage = trace(store, store.records("voyages")["all"])
    assert not list(verify(store, lineage)) and any(
        f"{BUCKET}/inputs/SIM001.csv" in own for own in lineage.sources.values()
    )

    monkeypatch.delenv("DAGSTER_HOME")
    run(load_project(write(tmp_path / "fish.toml", PROJECT.format("beidou"))), alone := Store(tmp_path / "store"))
    assert versions(store) == versions(alone) and len(versions(alone)) > 150
    assert store.backend.sha256("results/voyages/voyages.csv") == alone.backend.sha256("results/voyages/voyages.csv")


def test_a_bucket_clears_superseded_objects_only_after_a_day_and_its_cache_stays_small(cluster, small, monkeypatch):
    monkeypatch.delenv("DAGSTER_HOME")
    monkeypatch.setenv("FISH_ASSETS_CACHE_GB", "0")
    store, counts = Store(f"{BUCKET}/sweep"), []
    for grace, text in ((86_400, "first"), (86_400, "second"), (-60, "third")):
        monkeypatch.setattr(Bucket, "GRACE_SECONDS", grace)
        record = small.store.records("report")["all"]
        [(version, files, _)] = stage(store, "report", [Draft("all", {"report.html": text}, record.recipe)])
        store.publish(
            record := record.model_copy(update={"version": version, "files": files, "exports": ["report.html"]})
        )
        store.sweep("report")
        counts.append(len(cluster.bucket().glob(f"{store}/assets/report/objects/*/report.html")))
    assert counts == [1, 2, 1] and len(store.versions("report")) == 3 and not list(store.root.rglob("report.html"))
    assert store.file(record, "report.html").read_text() == "third"


def test_a_worker_that_was_not_told_its_project_does_not_run_the_demo(cluster, tmp_path):
    script = "import fish_assets.worker; from fish_assets.definitions import defs; defs()"
    ended = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "Set FISH_ASSETS_PROJECT" in ended.stderr and not list(tmp_path.iterdir())
