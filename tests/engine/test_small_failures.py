"""One fault costs no more than it must."""

import dataclasses
import os
import re
import sqlite3
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import xarray as xr

import fish_assets
from fish_assets import progress, systems
from fish_assets.engine.asset import Output, asset, every
from fish_assets.engine.build import build
from fish_assets.engine.scope import Scope
from fish_assets.engine.step import Step
from fish_assets.errors import UserError
from fish_assets.grounds.nowcasts import NOWCASTS
from fish_assets.periods import span
from fish_assets.project import Project
from fish_assets.quality.schema import MONTH, Schema
from fish_assets.store import Store, store_for
from fish_assets.store.records import UNPARTITIONED
from tests.helpers import OPEN_SEA, XIAMEN, fixes, plain_catch, sail, write

MONTHS = span("2018-01", "2020-12")


@asset("test", Schema((MONTH,)), grain="month", keys=lambda _: MONTHS)
def months(step: Step) -> Output:
    if step.key == MONTHS[-1]:
        raise KeyboardInterrupt
    return Output(pl.DataFrame({"month": [step.key]}))


def make(one, store, keys=(UNPARTITIONED,)):
    return [
        built.record
        for batch in build(one, Scope(Project.model_construct(), store), keys, "run", str)
        for built in batch
    ]


@pytest.mark.slow
@pytest.mark.parametrize("threaded", [False, True])
def test_an_interrupt_at_the_last_month_keeps_the_others(tmp_path, threaded):
    with pytest.raises(KeyboardInterrupt):
        make(dataclasses.replace(months, threaded=threaded), Store(tmp_path), MONTHS)
    assert list(Store(tmp_path).records("months")) == MONTHS[:-1]


def test_a_step_cannot_read_what_it_did_not_declare(tmp_path):
    reader = dataclasses.replace(months, name="reader", compute=lambda step: Output(step.table(months)), grain=None)
    with pytest.raises(LookupError, match="not among its needs"):
        make(reader, Store(tmp_path))
    step = Step(
        dataclasses.replace(reader, needs=[every(months)]),
        UNPARTITIONED,
        Scope(Project.model_construct(), Store(tmp_path)),
        str,
    )
    assert step.table(months).is_empty() and not {"project", "scope", "store"} & set(dir(step))


@pytest.mark.slow
def test_a_raised_code_version_replaces_a_file_whose_rows_or_attributes_alone_changed(tmp_path):
    def exporting(rows, title, code_version):
        table = pl.DataFrame({"month": rows})
        output = Output(table, {"rows.csv": table, "cube.nc": xr.Dataset({"x": 1}, attrs={"title": title})})
        changes = {"compute": lambda _: output, "grain": None, "exports": "out", "code_version": code_version}
        make(dataclasses.replace(months, **changes), store := Store(tmp_path))
        folder = store.results / "out"
        return pd.read_csv(folder / "rows.csv")["month"].tolist(), xr.load_dataset(folder / "cube.nc").attrs["title"]

    for code_version, rows, title in [(1, ["a", "b"], "old"), (2, ["b", "a"], "old"), (3, ["b", "a"], "new")]:
        assert exporting(rows, title, code_version) == (rows, title)


@pytest.mark.slow
def test_when_gear_fails_voyages_are_delivered_and_the_report_says_what_failed(tmp_path):
    trip = sail((0, XIAMEN), (4, XIAMEN), (12, OPEN_SEA), (40, OPEN_SEA), (48, XIAMEN), (60, XIAMEN))
    fixes(trip).drop("label").write_csv(tmp_path / "tracks.csv")
    file = write(tmp_path / "fish.toml", '[tracks]\nfiles = "tracks.csv"\n[gear]\nmodels = []\n')
    with pytest.raises(UserError, match="Telling gears apart needs two"):
        fish_assets.run(file)
    results = store_for(file).results
    assert len(pd.read_csv(results / "voyages/voyages.csv")) == 1 and (results / "effort/effort.csv").exists()
    report = (results / "report.html").read_text(encoding="utf-8")
    assert "<code>gear_model</code> failed" in report and "Telling gears apart" in report and 'id="voyages"' in report
    fish_assets.run(write(file, file.read_text().split("[gear]")[0]))
    assert "</code> failed" not in (results / "report.html").read_text(encoding="utf-8")


def test_a_truncated_record_or_cache_is_rebuilt_and_a_truncated_marker_is_named(small):
    before = small.result("forecast.csv")
    for name in ("assets/cpue/records/2019-03.json", "assets/catch_files/records/all.json", "cache/catch.json"):
        os.truncate(small.store.root / name, 20)
    made = small.run()
    assert made["cpue"] == ["2019-03"] and "ground_model" not in made and small.result("forecast.csv").equals(before)
    os.truncate(small.store.root / "store.json", 5)
    with pytest.raises(UserError, match=r"store\.json is damaged"):
        small.run()


@pytest.mark.parametrize("refusal", [PermissionError(), sqlite3.OperationalError("unable to open database file")])
def test_a_read_only_store_can_be_used(small, monkeypatch, refusal):
    """Permissions would not stop a test that runs as root, so the lock's file is refused here."""

    def refuse(*_, **__):
        raise refusal

    store = small.store
    monkeypatch.setattr(sqlite3, "connect", refuse)
    with store.in_use():
        assert store.table("cpue").collect().height == 36 * 12


def test_a_result_that_is_open_in_excel_stops_nothing_else_and_is_replaced_later(small, monkeypatch):
    before, replace = small.result("forecast.csv"), Path.replace

    def as_on_windows(draft, target):
        if target == small.store.results / "grounds/forecast.csv":
            raise PermissionError(13, "Access is denied")
        return replace(draft, target)

    small.save_catch(plain_catch(last="2021-01"))
    with monkeypatch.context() as windows:
        windows.setattr(Path, "replace", as_on_windows)
        with pytest.raises(UserError, match=r"grounds/forecast\.csv .* open in Excel"):
            small.run()
    assert small.result("forecast.csv").equals(before)
    assert small.run() == {} and not small.result("forecast.csv").equals(before)


def test_the_answers_come_before_the_comparisons_and_never_hold_their_old_scores(small, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    before = small.result("forecast.csv")
    small.save_catch(plain_catch(seed=1))
    with monkeypatch.context() as patched:
        patched.setitem(NOWCASTS, "naive_bayes", interrupt)
        with pytest.raises(KeyboardInterrupt):
            small.run()
    assert not small.result("forecast.csv").equals(before) and "naive_bayes" not in set(
        small.result("scores.csv")["model"]
    )
    assert small.run().keys() == {"ground_nowcast_naive_bayes", "grounds_results", "grounds_unmasked", "report"}
    assert "naive_bayes" in set(small.result("scores.csv")["model"]) and small.run() == {}


def test_the_terminal_gets_a_systems_answer_and_asset_names_only_if_asked(small, monkeypatch):
    monkeypatch.setattr(progress.console, "quiet", False)
    for is_verbose in (False, True):
        monkeypatch.setattr(progress.details, "is_shown", is_verbose)
        (small.store.results / "grounds/forecast.csv").unlink()
        with progress.console.capture() as said:
            small.run()
        assert re.search(r"grounds \(\d+ s\): Albacore in .* The best cell", said.get())
        assert ("grounds_results" in said.get()) == is_verbose


def test_a_comparison_that_lacks_its_library_is_refused_before_any_work(small, monkeypatch):
    monkeypatch.setattr(systems, "find_spec", lambda _: None)
    with pytest.raises(UserError, match=r"naive_bayes needs skops.*comparisons"):
        small.run()
