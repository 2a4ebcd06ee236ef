"""A long daily history keeps its small objects in one file, and behaves as if they were folders."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import polars as pl
import pytest
import xarray as xr

from fish_assets.engine import build
from fish_assets.engine.asset import Output, asset, every
from fish_assets.engine.planner import plan
from fish_assets.engine.scope import Scope
from fish_assets.errors import UserError
from fish_assets.periods import span
from fish_assets.project import Project
from fish_assets.quality.schema import Column, Schema
from fish_assets.store import Store
from fish_assets.store.hashing import file_sha256
from fish_assets.store.lineage import trace, verify
from fish_assets.store.staging import Draft, archive, stage

DAYS = span("2021-01-01", "2021-01-06")
HOURS = Schema((Column("hours", pl.Float64, "", low=0),))


class Fleet:
    """Its hours by day stand in for a source."""

    def __init__(self, folder):
        self.store, self.hours = Store(folder), {day: [float(place)] for place, day in enumerate(DAYS)}
        daily = {"grain": "day", "keys": lambda _: DAYS}

        @asset("test", HOURS, **daily)
        def tables(step):
            return Output(pl.DataFrame({"hours": self.hours[step.key]}), {"more.parquet": pl.DataFrame({"a": [1]})})

        @asset("test", HOURS, **daily)
        def cubes(step):
            return Output(
                xr.Dataset({"hours": ("time", self.hours[step.key])}, {"time": [np.datetime64(step.key, "s")]})
            )

        @asset("test", HOURS, issued=True, needs=[every(tables, lambda *_: DAYS[:2])])
        def forecast(step):
            return Output(step.table(tables))

        self.tables, self.cubes, self.forecast = tables, cubes, forecast
        self.make(tables)

    def scope(self):
        return Scope(Project.model_construct(), self.store)

    def make(self, made, keys=DAYS):
        list(build.build(made, self.scope(), keys, "run", str))

    def read(self):
        return self.store.table("tables").collect()["hours"].to_list()

    @property
    def archive(self):
        return self.store.root / "assets/tables/objects.sqlar"

    def faults(self, day):
        return [fault for fault, _ in verify(self.store, trace(self.store, self.store.records("tables")[day]))]


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    monkeypatch.setattr(build, "MANY_DAYS", 5)
    return Fleet(tmp_path)


def test_a_day_adds_one_file_and_reads_as_before(fleet):
    fleet.make(fleet.cubes)
    files = [path for path in (fleet.store.root / "assets").rglob("*") if path.is_file()]
    assert len(files) == 2 * (len(DAYS) + 1)
    assert fleet.read() == fleet.store.cube("cubes")["hours"].values.tolist() == [0, 1, 2, 3, 4, 5]
    assert plan(fleet.tables, fleet.scope()).stale == []


def test_a_large_day_gets_a_folder_and_keeps_its_place(fleet):
    fleet.hours[DAYS[2]] = [7.0] * 200_000
    fleet.make(fleet.tables, DAYS[2:3])
    assert [path.name[:10] for path in (fleet.store.root / "assets/tables/objects").iterdir()] == [DAYS[2]]
    assert fleet.read() == [0, 1, *[7] * 200_000, 3, 4, 5]


def test_superseded_days_are_cleared_unless_a_forecast_used_them(fleet):
    fleet.make(fleet.forecast, ["all"])
    before = fleet.store.records("tables")
    fleet.hours = {day: [9.0] for day in DAYS}
    fleet.make(fleet.tables)
    assert fleet.read() == [9] * 6
    assert [day for day, record in before.items() if fleet.store.holds(record)] == DAYS[:2]
    assert fleet.store.issued("tables") == [before[day] for day in DAYS[:2]]
    assert len(fleet.store.versions("tables")) == 12
    lineage = trace(fleet.store, fleet.store.record("forecast"))
    assert len(lineage.records) == 3 and not list(verify(fleet.store, lineage))


def test_a_day_that_fails_its_checks_leaves_the_last_good_one(fleet):
    fleet.hours[DAYS[0]] = [-1.0]
    fleet.make(fleet.tables, DAYS[:1])
    assert fleet.read() == [0, 1, 2, 3, 4, 5]


def test_an_object_unpacks_to_the_files_that_its_record_lists(fleet):
    fleet.make(fleet.cubes)
    for name in ("tables", "cubes"):
        record = fleet.store.records(name)[DAYS[1]]
        assert not list(verify(fleet.store, trace(fleet.store, record)))
        assert {file: file_sha256(fleet.store.path(record) / file) for file in record.files} == record.files
    assert fleet.read() == [0, 1, 2, 3, 4, 5]


def test_a_changed_file_is_found_and_a_deleted_archive_is_made_again(fleet):
    with closing(sqlite3.connect(fleet.archive)) as database, database:
        database.execute("UPDATE sqlar SET data = x'00' WHERE name LIKE '2021-01-02%/data.parquet'")
    assert (fleet.faults(DAYS[0]), fleet.faults(DAYS[1])) == ([], ["changed"])
    with pytest.raises(UserError, match=r"2021-01-02.*is damaged"):
        fleet.make(fleet.forecast, ["all"])
    fleet.archive.unlink()
    assert plan(fleet.tables, fleet.scope()).stale == DAYS


def test_a_damaged_archive_names_the_way_out(fleet):
    fleet.archive.write_bytes(b"not a database" * 100)
    with pytest.raises(UserError, match=r"objects\.sqlar is damaged\. Delete the folder"):
        fleet.read()
    shutil.rmtree(fleet.archive.parent)
    fleet.make(fleet.tables)
    assert fleet.read() == [0, 1, 2, 3, 4, 5]


def test_of_two_runs_that_make_the_same_day_the_first_ones_files_stand(fleet):
    store, record = fleet.store, fleet.store.records("tables")[DAYS[0]]
    orders = [{"data.parquet": pl.DataFrame({"hours": hours})} for hours in ([1.0, 2.0], [2.0, 1.0])]
    both = list(stage(store, "tables", [Draft(DAYS[0], files, record.recipe) for files in orders], of_many=True))
    for version, sums, unwritten in both:
        store.publish(*archive(store, [(record.model_copy(update={"version": version, "files": sums}), unwritten)]))
    assert fleet.read()[:2] == [1, 2] and fleet.faults(DAYS[0]) == []
