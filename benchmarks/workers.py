"""A daily track backfill on one Celery worker and on two, each pinned to a core.

python -m benchmarks.workers BEIDOU.parquet COPIES

The services and this command share the same machine. Reading the files, which one worker does once, is timed apart.
"""

import os
import signal
import sys
import time
from contextlib import ExitStack

import polars as pl

from benchmarks.tracks import write_inputs
from cluster.local import BUCKET, services
from fish_assets.defs.instance import open_instance
from fish_assets.defs.runner import materialize
from fish_assets.engine.asset import with_upstream
from fish_assets.engine.planner import plan
from fish_assets.engine.scope import Scope
from fish_assets.project import load_project
from fish_assets.store import Store
from fish_assets.tracks.assets import track_files
from fish_assets.voyages.assets.activity import vessel_cell_hours
from fish_assets.voyages.assets.trips import port_events

PROJECT = '[tracks]\nfiles = "{}"\n[compute]\npartitions_per_run = {}\n'


def main(source: str, copies: str) -> None:
    with services() as cluster:
        os.environ.update(cluster.environment)
        write_inputs(source, str(cluster.folder), copies)
        pl.scan_csv(cluster.folder / "history.csv").filter(pl.col("time") < "2019-09-05").head(5000).sink_csv(
            cluster.folder / "days.csv"
        )
        for name in ("history.csv", "days.csv"):
            cluster.bucket().put_file(cluster.folder / name, f"{BUCKET}/{name}")

        def backfill(name: str, file: str, per_run: int) -> tuple[float, float]:
            """The seconds of the ingest, and of the daily assets."""
            (cluster.folder / "fish.toml").write_text(PROJECT.format(f"{BUCKET}/{file}", per_run))
            project, store, seconds = load_project(cluster.folder), Store(f"{BUCKET}/{name}"), {}
            with open_instance(store) as instance:
                for asset in with_upstream([port_events, vessel_cell_hours], project):
                    scope, started = Scope(project, store), time.perf_counter()
                    materialize(asset, plan(asset, scope).stale, scope, instance)
                    seconds[asset] = time.perf_counter() - started
            print(name, {asset.name: round(own, 1) for asset, own in seconds.items()})
            return seconds[track_files], sum(own for asset, own in seconds.items() if asset.grain)

        times = []
        for count in (1, 2):
            with ExitStack() as stack:
                for core in range(count):
                    worker = cluster.start_worker(f"worker-{count}-{core}", core=core)
                    stack.callback(cluster.stop, worker)
                backfill(f"warm-up-{count}", "days.csv", 1)  # standing workers have loaded their libraries
                ingest, daily = backfill(f"store-{count}", "history.csv", 28)
            fixes = sum(
                record.measures["rows"] for record in Store(f"{BUCKET}/store-{count}").records("raw_tracks").values()
            )
            print(f"{count}: ingest {ingest:.1f} s; daily assets {daily:.1f} s, {fixes / daily:,.0f} fixes a second")
            times.append(daily)
        print(f"two workers are {times[0] / times[1]:.2f} times as fast as one")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the services are stopped
    main(*sys.argv[1:])
