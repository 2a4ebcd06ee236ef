"""The demo, end to end. Its scores show that the planted structure is found, not real accuracy."""

import json
import re

import numpy as np
import pandas as pd
import xarray as xr

from fish_assets.report import render_report
from fish_assets.simulate.longline import PREFERRED_SST
from fish_assets.store.records import WHOLE


def test_the_planted_structure_is_recovered(demo):
    _, store = demo
    samples = store.table("ground_samples").collect().to_pandas()
    assert samples.groupby(samples["sst"].round())["cpue"].mean().idxmax() == PREFERRED_SST
    scores = pd.read_csv(store.results / "grounds/scores.csv").query("group == 'all' and not lead > 1")
    score = scores.set_index(["metric", "protocol", "model"])["value"].sort_index()
    assert score["rpss", "backtest"].idxmax() == "auto"
    assert score["accuracy", "holdout", "facn"] > 0.45


def test_probabilities_are_calibrated(demo):
    tested = pd.read_csv(demo[1].results / "grounds/test_predictions.csv").query("model == 'auto'")
    bins = tested.assign(high=tested["observed"] == "high").groupby(tested["p_high"] // 0.25)[["p_high", "high"]].mean()
    np.testing.assert_allclose(bins["p_high"], bins["high"], atol=0.1)


def test_the_netcdf_forecast_equals_the_table(demo):
    folder = demo[1].results / "grounds"
    table, cube = pd.read_csv(folder / "forecast.csv"), xr.load_dataset(folder / "forecast.nc")
    assert table["lon"].between(-180, 180).all() and cube.indexes["lon"].is_monotonic_increasing
    where = {"time": pd.to_datetime(table["month"]), "lat": table["lat"], "lon": table["lon"] % 360}
    picked = cube.sel({axis: xr.DataArray(values.to_numpy()) for axis, values in where.items()})
    np.testing.assert_allclose(picked["p_high"], table["p_high"], atol=1e-6)
    meanings = np.array(cube["predicted"].attrs["flag_meanings"].split())
    assert meanings[picked["predicted"].astype(int)].tolist() == table["predicted"].tolist()
    assert "SIMULATED" in cube.attrs["title"] and table["simulated"].all()


def test_a_model_has_a_card_and_cubes_open_as_one(demo):
    _, store = demo
    card = json.loads((store.path(store.records("ground_nowcast_facn")[WHOLE]) / "card.json").read_text())
    assert card["device"].endswith("float32") and max(card["inputs"]["onehot_cubes"]) == "2022-12"
    cubes = store.cube("onehot_cubes")["onehot"]
    assert cubes.chunks and int(cubes.sum()) == 5 * store.table("ground_samples").collect().height


def test_the_report_is_labelled_self_contained_and_keeps_text_as_text(demo):
    page = (demo[1].results / "report.html").read_text(encoding="utf-8")
    assert "Simulated data" in page and page.count('class="figure"') >= 2
    assert not re.search(r"<(script|link|img)[^>]*(src|href)=\"http", page.split("<script>")[0])
    assert "<h1>&lt;b&gt;x&lt;/b&gt;</h1>" in render_report("<b>x</b>", False, {})
