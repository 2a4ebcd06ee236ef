"""An updated store equals a fresh one, whichever setting or file changes.

The settings come from the project's models, so a new one is covered as soon as it exists.
"""

import copy
import os
import random
import shutil
import tomllib
from contextlib import nullcontext
from typing import get_args

import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr

from fish_assets.defs import runner
from fish_assets.effort import trees
from fish_assets.engine import build
from fish_assets.engine.scope import Request
from fish_assets.errors import UserError
from fish_assets.gear import classifier
from fish_assets.geo.box import Box
from fish_assets.project import Project, parse_settings
from fish_assets.report import page
from fish_assets.settings import Settings
from fish_assets.store import Store
from fish_assets.store.hashing import content_hash, file_sha256
from fish_assets.systems import assets_for
from fish_assets.tracks.simulate import simulate_fleet
from tests.helpers import effort_maps, plain_catch, sst_field

pytestmark = pytest.mark.slow

PROJECTS = {
    "monthly": """
        catch = { files = "data/*.csv" }
        ocean = { sst = { files = "sst.nc" } }
        climate = { files = "nino_months.csv" }
        habitat = { box = { west = 170, east = -170, south = -25, north = -10 } }
        [grounds]
        box = { west = 170, east = -170, south = -25, north = -10 }
        models = []
        test_from = "2020-09"
        leads = 1
    """,
    "tracks": """
        tracks = { files = "data/*.csv" }
        vessels = { files = "vessels.csv" }
        ports = { files = "ports.csv" }
        gear = { models = [], image_size = 32 }
        closures = [{ name = "ban", files = "zones.geojson", start = "10-02", end = "10-09" }]
    """,
    "gridded": """
        wind_forecast = { files = "winds.csv" }
        [effort]
        files = "data/*.csv"
        box = { west = 120, east = 121.2, south = 27, north = 28 }
        cells_per_degree = 10
        models = []
    """,
    "farm": """
        fish = { files = "data/*.csv" }
        counts = { files = "deaths.csv" }
        weight = { models = [] }
        automation = {}
        compute = {}
    """,
}
OTHER_VALUES = [
    *(
        "2020-06",
        "2020-08",
        "2020-11",
        "2023-10-03",
        "Asia/Tokyo",
        "YFT",
        "km/h",
        "0 1 * * *",
        "EPSG:4326",
        "latin-1",
        "zh",
    ),
    *(["naive_bayes"], ["var"], ["xgboost"], ["no_position"], ["lat"], ["length"], ["2023-10-02"], 2023, 0.1, 2, [200]),
    *({"weight": "kg"}, {"lat": "lat"}, {"fish_files": 9}, [{"start": "2023-10-02", "end": "2023-10-03"}]),
    [{"name": "everywhere", "gears": "trawl"}],
    *({"cod": {"weight": "kg"}}, [{"asset": "report", "expectation": "expect_column_to_exist", "column": "section"}]),
]
"""For the settings that are neither a choice nor a number with a value. The first that is valid is taken."""


def write_files(name, folder):
    """Each project's own files are data/0.csv to data/2.csv, the newest last."""
    if name == "monthly":
        catch = plain_catch("2020-01", "2020-12")
        table = pd.concat([catch.assign(species="ALB"), plain_catch("2020-01", "2020-12", 1).assign(species="YFT")])
        part = table["month"].gt("2020-08").astype(int) + table["month"].gt("2020-11")
        sst_field("2020-01", "2020-12").to_netcdf(folder / "sst.nc")
        (folder / "nino_months.csv").write_text(
            "month,nino\n" + "".join(f"2020-{m:02},{m % 5}\n" for m in range(1, 13))
        )
    elif name == "tracks":
        fleet = simulate_fleet().query("time < '2023-10-04' and gear in ['trawl', 'stow_net']")
        table = fleet[["vessel_id", "time", "lat", "lon", "speed", "gear"]].iloc[::2].round({"lat": 4, "lon": 4})
        part = table["time"].dt.day - 1
        (folder / "vessels.csv").write_text("vessel_id,gear\nSIM001,stow_net\n")
        (folder / "zones.geojson").write_text(shapely.to_geojson(shapely.box(122, 27, 124, 29)))
        (folder / "ports.csv").write_text("name,lat,lon\nShitang,28.255,121.615\n")
    elif name == "gridded":
        hours = np.array(list(effort_maps(4).values()))
        day, gear, row, column = np.indices(hours.shape).reshape(4, -1)
        table = pd.DataFrame({"date": np.datetime64("2023-10-01") + day, "gear": np.array(["pots", "trawl"])[gear]})
        table = table.assign(lat=27.05 + row / 10, lon=120.05 + column / 10, fishing_hours=hours.ravel())
        (folder / "winds.csv").write_text("issued,date,wind\n2023-10-02,2023-10-03,12\n")
        table, part = table.assign(vessels=1 + row).round({"lat": 2, "lon": 2}), (day - 1).clip(0)
    else:
        length, width = np.random.default_rng(0).uniform([[20], [5]], [[30], [7]], (2, 45)).round(1)
        part = np.arange(45) // 15
        table = pd.DataFrame({"date": [f"2020-0{4 + month}-09" for month in part], "pen": "A", "length": length})
        (folder / "deaths.csv").write_text("date,pen,head_count\n2020-04-01,A,900\n")
        table = table.assign(width=width, weight=(0.04 * length**2 * width).round())
    (folder / "data").mkdir()
    for number, rows in table.groupby(np.asarray(part)):
        rows.to_csv(folder / f"data/{number}.csv", index=False)


def inner_model(field):
    kinds = (field.annotation, *get_args(field.annotation))
    is_table = (isinstance(kind, type) and issubclass(kind, Settings) and kind is not Box for kind in kinds)
    return next((kind for kind, found in zip(kinds, is_table, strict=True) if found), None)


def settings_of(model, table=None, path=()):
    """The path, model and name of each setting in `table`, or of all. Only `fetch` reads those under `download`."""
    for name, field in model.model_fields.items():
        inner = inner_model(field)
        if inner is None or name in ("closed", "closures"):
            yield (*path, name), model, name
        elif name != "download" and (table is None or name in table):
            yield from settings_of(inner, table and table[name], (*path, name))


def choices(annotation):
    if isinstance(annotation, str):
        return [annotation]
    return [choice for inner in get_args(annotation) for choice in choices(inner)]


def with_another_value(table, path, field, folder):
    current = project = parse_settings(Project, table, "", folder)
    for name in path:
        current = getattr(current, name)
    if isinstance(current, Box):
        values = [current.model_dump() | {"south": current.south + (current.north - current.south) / 3}]
    elif isinstance(current, bool):
        values = [not current]
    elif isinstance(current, int | float):
        values = [current * 2, current + 1, current / 2]
    elif path[-1] == "files":
        values = [str(current[0]).replace("*", "[12]").replace("sst", "ss?").replace("s.csv", "?.csv")]
    else:
        values = [*choices(field.annotation), *OTHER_VALUES]
    for value in values:
        changed = inner = copy.deepcopy(table)
        for name in path[:-1]:
            inner = inner[name]
        inner[path[-1]] = value
        try:
            if assets_for(other := parse_settings(Project, changed, "", folder)) and other != project:
                return changed
        except UserError:
            continue
    pytest.fail(f"Add a value for {'.'.join(path)} to OTHER_VALUES.")


def test_the_projects_have_every_setting_between_them():
    walked = {found[1:] for text in PROJECTS.values() for found in settings_of(Project, tomllib.loads(text))}
    assert walked == {found[1:] for found in settings_of(Project)} and len(walked) > 100


@pytest.fixture
def quickly(monkeypatch):
    """Leaves out what takes time and has no say in staleness: Dagster, the checks, most trees, and Plotly's script."""

    def materialize(asset, keys, scope, _):
        list(build.build(asset, scope, keys, "run", str))

    monkeypatch.setattr(runner, "open_instance", nullcontext)
    monkeypatch.setattr(runner, "_recovered", lambda *_: None)
    monkeypatch.setattr(runner, "materialize", materialize)
    monkeypatch.setattr(build, "broken_rules", lambda _, partitions: [[]] * len(partitions))
    monkeypatch.setattr(classifier, "_ROUNDS", 3)
    monkeypatch.setattr(trees, "_RATE_AND_ROUNDS", dict.fromkeys(trees._RATE_AND_ROUNDS, (0.2, 3)))
    monkeypatch.setattr(runner, "offer_partitions", lambda *_: None)
    monkeypatch.setattr(page, "get_plotlyjs", str)


def outcome(table, folder, store, **request):
    """The hash of each result file, or else the error. Forecasts on record, and so their verification, may differ."""
    try:
        runner.run(parse_settings(Project, table, "", folder), store, request=Request(accept_loss=True, **request))
    except UserError as error:
        return str(error)
    files = (file for file in store.results.rglob("*.*") if file.name != "verification.csv")
    return {
        file.relative_to(store.results): content_hash(xr.load_dataset(file))
        if file.suffix == ".nc"
        else file_sha256(file)
        for file in files
    }


@pytest.mark.parametrize("name", [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in PROJECTS])
@pytest.mark.usefixtures("quickly")
def test_an_updated_store_equals_a_fresh_one(name, tmp_path):
    write_files(name, tmp_path)
    table, store = tomllib.loads(PROJECTS[name]), Store(tmp_path / "store")
    draw = random.Random(int(os.environ.get("SEED", "0")))

    def compare(change, settings=table, **request):
        shutil.rmtree(tmp_path / "fresh", ignore_errors=True)
        updated = outcome(settings, tmp_path, store, **request)
        assert updated == outcome(settings, tmp_path, Store(tmp_path / "fresh")), change
        return updated

    first = compare("nothing")
    # Those at the top level reach every system alike, so the quickest project has them, but for the time zone.
    walk = [
        found
        for found in settings_of(Project, table)
        if len(found[0]) > 1 or found[2] == "timezone" or name == ("tracks" if found[2] == "closures" else "farm")
    ]
    draw.shuffle(walk)
    outcomes = []
    for path, model, key in walk:
        outcomes.append(compare(path, with_another_value(table, path, model.model_fields[key], tmp_path)))
    assert sum(isinstance(found, dict) and found != first for found in outcomes) >= 5
    assert outcome(table, tmp_path, store) == first

    if name == "monthly":
        other_species = table | {"catch": table["catch"] | {"species": "YFT"}}
        assert compare("a setting, with a window", other_species, first="2020-12") != first
    for system in {"habitat", "gear"} & table.keys():
        assert compare(f"no {system}", {key: table[key] for key in table if key != system}).keys() < first.keys()
    oldest, newest = tmp_path / "data/0.csv", tmp_path / "data/2.csv"
    newest.rename(tmp_path / "aside.csv")
    assert compare("the newest file is deleted") != first
    oldest.write_text("".join(oldest.read_text().splitlines(keepends=True)[:-2]))
    assert compare("an old file is revised") != first
    (tmp_path / "aside.csv").rename(newest)
    assert isinstance(compare("the newest file is back"), dict)
