"""Small partitions are read together, and each step still gets exactly its own."""

import polars as pl
import pytest

from fish_assets.engine import build, neighbours
from fish_assets.engine.asset import Output, asset, same
from fish_assets.engine.scope import Scope
from fish_assets.engine.step import Step
from fish_assets.errors import UserError
from fish_assets.periods import span
from fish_assets.project import Project
from fish_assets.quality.schema import Column, Schema
from fish_assets.store import Store

DAYS = span("2021-01-01", "2021-01-20")
HOURS = {day: [float(place)] * (place * 7 % 5) for place, day in enumerate(DAYS)}
SCHEMA = Schema((Column("hours", pl.Float64, ""),))


@asset("test", SCHEMA, grain="day", keys=lambda _: DAYS)
def hours(step):
    return Output(pl.DataFrame({"hours": HOURS[step.key]}))


@asset("test", SCHEMA, grain="day", keys=lambda _: DAYS, needs=[same(hours)])
def copied(step):
    return Output(step.table(hours))


@pytest.fixture
def store(tmp_path):
    list(build.build(hours, Scope(Project.model_construct(), store := Store(tmp_path)), DAYS, "run", str))
    return store


def read_by_steps(store):
    scope = Scope(Project.model_construct(), store)
    return {day: Step(copied, day, scope, str).table(hours)["hours"].to_list() for day in reversed(DAYS)}


@pytest.mark.parametrize("most_rows", [1, 6, 1000])
def test_each_day_gets_its_own_rows_however_the_days_are_grouped(store, monkeypatch, most_rows):
    monkeypatch.setattr(neighbours, "MOST_ROWS", most_rows)
    assert read_by_steps(store) == HOURS


def test_a_file_that_was_changed_does_not_shift_the_rows_of_later_days(store):
    pl.DataFrame({"hours": [9.0]}).write_parquet(store.file(store.records("hours")[DAYS[2]]))
    assert read_by_steps(store) == HOURS | {DAYS[2]: [9.0]}


def test_a_step_cannot_read_a_day_that_it_did_not_pick(store):
    step = Step(copied, DAYS[0], Scope(Project.model_construct(), store), str)
    with pytest.raises(LookupError, match="did not pick"):
        step.partition(hours, DAYS[1])


def test_a_damaged_file_fails_only_its_own_day(store):
    store.file(store.records("hours")[DAYS[2]]).write_bytes(b"damaged beyond all repair")
    scope = Scope(Project.model_construct(), store)
    assert Step(copied, DAYS[1], scope, str).table(hours)["hours"].to_list() == HOURS[DAYS[1]]
    with pytest.raises(UserError, match=f"{DAYS[2]}.* is damaged"):
        Step(copied, DAYS[2], scope, str).table(hours)
