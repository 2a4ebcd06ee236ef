"""Killed runs, a full disk, overlapping backfills and a corrupt input. KILLS=30 gives the long version."""

import os
import random
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import dagster as dg
import polars as pl
import pytest

from fish_assets.catch.assets import catch_files, catch_sets
from fish_assets.defs import runner
from fish_assets.defs.instance import open_instance
from fish_assets.engine.build import build
from fish_assets.engine.scope import Scope
from fish_assets.errors import UserError
from fish_assets.project import load_project
from fish_assets.store import Store, attempts
from fish_assets.store.failures import failures
from fish_assets.store.hashing import file_sha256
from fish_assets.store.records import UNPARTITIONED
from tests.helpers import SmallProject, plain_catch

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses signals and resource limits")

RUN = """
import os, resource, signal, sys, threading
from fish_assets.cli.main import main
first, delay, last, most_bytes = map(float, sys.argv[2:])
renames = 0
def count(event, _):
    global renames
    renames += event == "os.rename"
    if event == "os.rename" and renames == last:
        os.kill(os.getpid(), signal.SIGKILL)
    if event == "os.rename" and renames == first:
        (timer := threading.Timer(delay, os.kill, [os.getpid(), signal.SIGKILL])).daemon = True
        timer.start()
        resource.setrlimit(resource.RLIMIT_FSIZE, [int(most_bytes)] * 2)
sys.addaudithook(count)
sys.argv[1:] = ["run", sys.argv[1]]
main()
"""
BACKFILL = """
import sys, dagster as dg
from fish_assets.definitions import build_definitions, load_project, store_for
from fish_assets.defs.instance import open_instance
from pathlib import Path
store = store_for(Path(sys.argv[1]))
definitions = build_definitions(load_project(sys.argv[1]), store)
tags = {"dagster/asset_partition_range_start": sys.argv[2], "dagster/asset_partition_range_end": sys.argv[3]}
with open_instance(store) as instance:
    for name in ("raw_catch", "cpue", "cpue_terciles", "ground_samples"):
        dg.materialize(definitions.assets, None, instance, definitions.resources, selection=name, tags=tags)
"""


def published(store):
    """What a reader sees, which must be complete."""
    seen = {}
    with store.in_use():
        for asset in store.assets():
            for key, record in store.records(asset).items():
                assert all(file_sha256(store.path(record) / name) == sha256 for name, sha256 in record.files.items())
                seen[asset, key] = record.version
    exports = [path for path in store.results.rglob("[!.]*.*") if path.suffix != ".nc"]
    return seen | {path.relative_to(store.results): file_sha256(path) for path in exports}


@dataclass
class Revised:
    """A project whose catch has just been revised, and its state before that and after an undisturbed run."""

    small: SmallProject
    old: dict
    answered: dict
    """Before the models for comparison."""
    new: dict
    renames: int

    def reset(self):
        shutil.rmtree(self.small.store.root)
        shutil.copytree(self.small.folder / "before", self.small.store.root)

    def start(self, script, *arguments):
        return subprocess.Popen(
            [sys.executable, "-c", script, self.small.file, *map(str, arguments)], stderr=subprocess.DEVNULL
        )

    def assert_old_or_new(self):
        seen = published(self.small.store)
        assert seen.keys() == self.old.keys()
        neither = {name for name in seen if seen[name] not in (self.old[name], self.answered[name], self.new[name])}
        # After a fault that it can name, a run still renews the report, to say what failed.
        assert neither <= (
            {("report", UNPARTITIONED), Path("report.html"), Path("account.csv"), Path("headlines.csv")}
            if failures(self.small.store)
            else set()
        )

    def assert_recovers(self):
        store = self.small.store
        self.assert_old_or_new()
        self.small.run()
        assert published(store) == self.new and self.small.run() == {} and not attempts.interrupted(store)
        assert not [path for folder in ("assets", "results") for path in (store.root / folder).rglob(".*")]
        assert len(store.issued("ground_forecast")) == 2
        with open_instance(store) as instance:
            assert not instance.event_log_storage.get_concurrency_info("training").active_slot_count
            assert all(one.is_finished for one in instance.get_runs())
            for month, record in store.records("cpue").items():
                event = instance.get_latest_data_version_record(dg.AssetKey("cpue"), partition_key=month)
                assert event.asset_materialization.tags["dagster/data_version"] == record.version


@pytest.fixture(scope="module")
def template(small_template, tmp_path_factory):
    small = SmallProject(shutil.copytree(small_template, tmp_path_factory.mktemp("faults") / "project"))
    small.run()
    old = published(Store(shutil.copytree(small.store.root, small.folder / "before")))
    small.save_catch(plain_catch(seed=1))
    answered, the_rest = {}, runner._Update.the_rest

    def watched(*arguments):
        answered.update(published(small.store))
        the_rest(*arguments)

    with (
        mock.patch("os.rename", wraps=os.rename) as rename,
        mock.patch("os.replace", wraps=os.replace) as replace,
        mock.patch.object(runner._Update, "the_rest", watched),
    ):
        small.run()
    return Revised(small, old, answered, published(small.store), rename.call_count + replace.call_count)


@pytest.fixture
def revised(template):
    template.reset()
    return template


@pytest.mark.parametrize("seed", range(int(os.environ.get("KILLS", "2"))))
def test_a_killed_run_leaves_old_or_new_data_and_the_next_one_recovers(revised, seed):
    draw = random.Random(seed)
    # Every other kill falls among the last files of the run, where models train and results are copied.
    renames = draw.randrange(1 if seed % 2 else revised.renames - 40, revised.renames - 3)
    assert revised.start(RUN, renames, draw.uniform(0, 0.1), revised.renames - 2, -1).wait() == -9
    revised.assert_recovers()


def test_so_does_a_run_that_can_write_no_more(revised):
    assert revised.start(RUN, 100, 60, -1, 500).wait() != 0
    revised.assert_recovers()


def test_overlapping_backfills_show_a_reader_nothing_half_done(revised):
    store = revised.small.store
    project = load_project(revised.small.file)
    for asset in (catch_files, catch_sets):
        list(build(asset, Scope(project, store), [UNPARTITIONED], "ingest", str))
    backfills = [revised.start(BACKFILL, *months) for months in (("2018-01", "2020-06"), ("2018-06", "2020-12"))]
    while any(one.poll() is None for one in backfills):
        with store.in_use():
            assert store.table("cpue").select(pl.len()).collect().item() == 36 * 12
    assert [one.returncode for one in backfills] == [0, 0]
    revised.small.run()
    assert published(store) == revised.new


def test_a_corrupt_input_is_named_and_loses_nothing(revised):
    sst = revised.small.folder / "sst.nc"
    sound = sst.read_bytes()
    sst.write_bytes(sound[: len(sound) // 2])
    try:
        with pytest.raises(UserError, match=r"sst\.nc .* half copied"):
            revised.small.run()
    finally:
        sst.write_bytes(sound)
    revised.assert_recovers()
