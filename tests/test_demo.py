"""The demo, end to end. Its scores show that the planted structure is found, not real accuracy."""

import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from fish_assets.cli import main as cli
from fish_assets.errors import UserError
from fish_assets.grounds.simulate import CLEAR_WATER_CHL, PREFERRED_SST
from fish_assets.habitat.context import read_cxt
from fish_assets.habitat.lattice import build_lattice
from fish_assets.report.page import render_page
from fish_assets.store.records import UNPARTITIONED
from fish_assets.tracks.simulate import GEARS, MISDECLARED, NO_FEED_DAY, PORTS, UNDECLARED, simulate_fleet
from fish_assets.weight.simulate import MISTYPED_ROWS, simulate_farm, simulate_fish


def test_the_planted_structure_is_recovered(demo):
    _, store = demo
    samples = store.table("ground_samples").collect().to_pandas()
    assert samples.groupby(samples["sst"].round())["cpue"].mean().idxmax() == PREFERRED_SST
    scores = pd.read_csv(store.results / "grounds/scores.csv").query("group == 'all' and not lead > 1")
    score = scores.set_index(["metric", "protocol", "model"])["value"].sort_index()
    assert score["rpss", "backtest"].drop("auto_without_ocean").idxmax() == "auto"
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
    card = json.loads((store.path(store.records("ground_nowcast_facn")[UNPARTITIONED]) / "card.json").read_text())
    assert card["device"].endswith("float32") and max(card["inputs"]["onehot_cubes"]) == demo[0].grounds.test_to
    cubes = store.cube("onehot_cubes")["onehot"]
    assert cubes.chunks and int(cubes.sum()) == 5 * store.table("ground_samples").collect().height


def test_the_report_is_labelled_and_keeps_text_as_text(demo):
    page = (demo[1].results / "report.html").read_text(encoding="utf-8")
    assert "Simulated data" in page and page.count('class="figure"') >= 2
    assert "<h1>&lt;b&gt;x&lt;/b&gt;</h1>" in render_page("<b>x</b>", False, {})


def remote_addresses(page):
    """Those in any tag of a page. A script's text is no tag, and `test_browser.py` watches what scripts fetch."""
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda _, attributes: found.extend(value or "" for _, value in attributes)
    parser.feed(page)
    return [value for value in found if re.match(r"(https?:)?//", value)]


def test_no_page_loads_anything_remote(demo):
    assert remote_addresses('<script>"<img src=http://a>"</script><p><img src="//b"></p>') == ["//b"]
    pages = list(demo[1].results.rglob("*.html"))
    assert len(pages) >= 3 and not [address for page in pages for address in remote_addresses(page.read_text("utf-8"))]


def test_the_fleets_fishing_port_calls_and_faults_are_recovered(demo):
    _, store = demo
    truth = simulate_fleet()
    truth["time"] = truth["time"].dt.tz_localize("Asia/Shanghai").dt.tz_convert("UTC").dt.as_unit("ms")
    found = store.table("fix_activity").collect().to_pandas().astype({"vessel_id": str})
    both = truth.merge(found, on=["vessel_id", "time"], suffixes=("", "_found"))
    both = both[both["gear"] == both["gear_found"]]
    agreement = (both["fishing"] == both["fishing_found"]).groupby(both["gear"]).mean()
    assert set(agreement.index) == set(GEARS) and agreement.min() > 0.92
    assert (both["in_port"] == both["in_port_found"]).mean() > 0.99
    ledger = pd.read_csv(store.results / "voyages/ledger.csv").set_index("date")
    assert ledger.index[ledger["coverage"] == 0].tolist() == [NO_FEED_DAY]
    assert ledger["jump"].sum() == len(
        truth[
            (truth.index % 4001 == 7) & (truth["time"].dt.tz_convert("Asia/Shanghai").dt.strftime("%F") != NO_FEED_DAY)
        ]
    )
    assert set(pd.read_csv(store.results / "voyages/voyages.csv")["from_port"].dropna()) == set(PORTS)


def test_what_is_meant_for_sharing_names_no_vessel(demo):
    results = demo[1].results
    assert "SIM0" in (results / "voyages/voyages.html").read_text(encoding="utf-8")
    for path in [results / "report.html", *(results / "effort").glob("*.csv")]:
        assert "SIM0" not in path.read_text(encoding="utf-8")


def test_the_planted_mismatches_lead_the_list_with_reasons(demo):
    folder = demo[1].results / "gear"
    listed = pd.read_csv(folder / "mismatches.csv")
    assert listed.head(3).set_index("vessel_id")["declared"].to_dict() == MISDECLARED
    assert listed["voyages"].notna().all() and listed["reasons"].str.contains("usually").all()
    vessels = pd.read_csv(folder / "vessels.csv").merge(
        listed, on=["vessel_id", "declared", "predicted", "probability"]
    )
    assert len(vessels) == len(listed) and vessels["listed"].all()
    page = (folder.parent / "voyages/vessel_SIM002.html").read_text(encoding="utf-8")
    assert "leads, not proof" in page and "gillnet (declared)" in page and "as in towing" in page
    f1 = pd.read_csv(folder / "scores.csv").query("group == 'all' and metric == 'macro_f1'").set_index("model")["value"]
    assert set(f1.index) == {"auto", "no_position", "majority", "cnn"} and f1["no_position"] > 0.7 > f1["majority"]


def test_undeclared_vessels_enter_the_rasters_under_their_predicted_gear(demo):
    _, store = demo
    rasters = store.cube("effort_rasters").sum(["time", "lat", "lon"]).load()
    assert rasters["gear"].values.tolist() == sorted(GEARS)
    own = store.table("vessel_cell_hours").collect().to_pandas().groupby("vessel_id")["fishing_hours"].sum()
    predicted = rasters["predicted_gear_hours"].sel(gear=["trawl", "stow_net"])
    assert predicted.min() > 100
    np.testing.assert_allclose(predicted, own[list(UNDECLARED)], rtol=1e-3)
    assert pd.read_csv(store.results / "effort/effort.csv")["includes_predicted_gear"].any()


def test_classify_tells_the_true_gear_of_new_files_whatever_they_declare(demo, tmp_path):
    folder = demo[1].root.parent
    fresh = simulate_fleet(seed=1).query("vessel_id in ['SIM002', 'SIM020', 'SIM030', 'SIM040']")
    fresh[["vessel_id", "time", "lat", "lon", "speed", "course"]].round({"lat": 3, "lon": 3}).assign(
        gear="pots"
    ).to_csv(tmp_path / "new.csv")
    cli.classify(folder, [tmp_path / "new.csv"], tmp_path / "out.csv")
    found = pd.read_csv(tmp_path / "out.csv")
    assert found.columns[:3].tolist() == ["vessel_id", "predicted", "probability"]
    assert found["predicted"].tolist() == list(GEARS)


def test_the_shared_effort_forecast_is_masked_and_the_scores_follow_from_the_test_forecasts(demo):
    shared, unmasked = (demo[1].results / name for name in ("effort", "effort_unmasked"))
    forecast, effort = (pd.read_csv(shared / f"{name}.csv") for name in ("forecast", "effort"))
    shown = effort[effort["date"] == effort["date"].max()].dropna(subset="fishing_hours")
    cells = [set(table[["gear", "lat", "lon"]].itertuples(index=False)) for table in (forecast, shown)]
    assert cells[0] == cells[1] and len(pd.read_csv(unmasked / "forecast.csv")) > 2 * len(forecast)
    assert int(xr.load_dataset(shared / "forecast.nc")["fishing_hours"].count()) == len(forecast)
    scores = pd.read_csv(shared / "scores.csv").query("protocol == 'holdout' and lead == 1 and group == 'all'")
    rmse = scores.query("metric == 'rmse'").set_index("model")["value"]
    assert set(rmse.index) == {"auto", "persistence", "historical_average", "multitask_convlstm"}
    for model, score in rmse.items():
        tested = xr.load_dataset(unmasked / f"test_predictions_{model}.nc").sel(lead=1)
        np.testing.assert_allclose(((tested["holdout"] - tested["observed"]) ** 2).mean() ** 0.5, score, rtol=1e-4)
    assert rmse["auto"] < rmse["persistence"]


def test_the_planted_habitat_rule_ranks_first_and_is_confirmed(demo):
    folder = demo[1].results / "habitat"
    first, bands = pd.read_csv(folder / "rules.csv").iloc[0], pd.read_csv(folder / "bands.csv").set_index("attribute")
    assert first[["catch_band", "conditions", "verdict"]].tolist() == ["high", "sst:medium & chl:low", "confirmed"]
    assert bands.loc["sst:medium", "above"] < PREFERRED_SST < bands.loc["sst:medium", "up_to"]
    assert abs(bands.loc["chl:low", "up_to"] - CLEAR_WATER_CHL) < 0.03
    assert first["rule"] in (demo[1].results / "report.html").read_text(encoding="utf-8")
    labels = [text.text for text in ElementTree.parse(folder / "hasse_high.svg").findall(".//{*}text")]
    assert bands.loc["sst:medium", "text"] in labels
    assert any(label.startswith(f"Rule 1: {first['hits']} of ") for label in labels)
    context = read_cxt(folder / "context.cxt")
    assert len(build_lattice(context.incidence).sizes) == len(pd.read_csv(folder / "concepts.csv"))


def test_the_mistyped_fish_are_listed_and_the_pens_outgrow_the_weighed_ones_soundly(demo):
    folder = demo[1].results / "weight"
    assert set(pd.read_csv(folder / "outliers.csv")["row"]) == set(MISTYPED_ROWS)
    assert set(pd.read_csv(folder / "test_predictions.csv").groupby("model").size()) == {314}
    stock = pd.read_csv(folder / "stock.csv").query("weighed == 0").set_index(["date", "pen"])
    truth = simulate_farm()[1].astype({"日期": str}).groupby(["日期", "网箱"])["体重(g)"].mean()
    assert len(stock) == 12 and (stock["growth_g_per_day"] > 1).all() and stock["extrapolated"].iloc[-1] > 100
    np.testing.assert_allclose(stock["mean_weight_g"], truth, rtol=0.04)


def test_weigh_adds_to_the_rows_given_and_a_few_weighed_fish_recalibrate_it(demo, tmp_path):
    plump = simulate_fish(np.random.default_rng(1), 200, 6).drop(columns="日期").assign(note="=1+1")
    plump["体重(g)"] *= 1.2
    plump.loc[3, "体宽(mm)"] = 0
    plump.to_csv(tmp_path / "all.csv", index=False)
    plump.tail(8).to_csv(tmp_path / "few.csv", index=False)
    ratios = []
    for few in (None, tmp_path / "few.csv"):
        cli.weigh(demo[1].root.parent, tmp_path / "all.csv", tmp_path / "out.csv", None, few)
        found = pd.read_csv(tmp_path / "out.csv")
        ratios.append((found["predicted_weight_g"] / found["体重(g)"]).mean())
    assert ratios[0] < 0.88 and ratios[1] == pytest.approx(1, abs=0.05)
    assert found.columns[:6].tolist() == [*plump.columns, "predicted_weight_g"] and found["note"][0] == "'=1+1"
    assert found.index[found["predicted_weight_g"].isna()].tolist() == [3]
    plump.rename(columns={"体长(mm)": "length"}).to_csv(tmp_path / "all.csv", index=False)
    with pytest.raises(UserError, match="State the unit"):
        cli.weigh(demo[1].root.parent, tmp_path / "all.csv", tmp_path / "out.csv", None)


def test_a_cf_checker_passes_every_netcdf_file(demo, tmp_path):
    runner = pytest.importorskip("compliance_checker.runner")
    runner.CheckSuite().load_all_available_checkers()
    files = sorted(demo[1].results.rglob("*.nc"))
    assert {"effort.nc", "forecast.nc", "test_predictions_auto.nc"} <= {file.name for file in files}
    for file in files:
        report = tmp_path / "report.txt"
        passed, crashed = runner.ComplianceChecker.run_checker(
            str(file), ["cf:1.8"], 0, "normal", output_filename=report
        )
        assert passed and not crashed, f"{file}: {report.read_text()}"
