"""The weight system, through `run`."""

import re
import shutil

import numpy as np
import openpyxl
import pandas as pd
import pytest

import fish_assets
from fish_assets.cli.main import weigh
from fish_assets.defs.runner import run
from fish_assets.errors import UserError
from fish_assets.project import load_project
from fish_assets.store import store_for
from tests.helpers import write

pytestmark = pytest.mark.slow

PROJECT = '[fish]\nfiles = "*.csv"\n[weight]\ninputs = ["length", "species"]\nmodels = []\ntest_from = "2021-02"\n'


def test_species_count_when_listed_a_camera_file_retrains_nothing_and_a_wrong_unit_is_refused(tmp_path):
    random = np.random.default_rng(0)
    fish = pd.DataFrame({"length": random.uniform(15, 25, 60), "species": ["Bream", "pike"] * 30})
    fish["weight"] = fish["length"] ** 3 * np.tile([0.015, 0.007], 30) * random.lognormal(0, 0.03, 60)
    fish.assign(date=np.repeat(["2021-01-09", "2021-02-09"], [45, 15])).round(1).to_csv(
        tmp_path / "weighed.csv", index=False
    )
    project, store = load_project(write(tmp_path / "fish.toml", PROJECT)), store_for(tmp_path)
    run(project, store)
    mape = (
        pd.read_csv(store.results / "weight/scores.csv")
        .query("metric == 'mape' and protocol == 'holdout' and group == 'all'")
        .set_index("model")
    )
    assert mape["value"]["auto"] < 0.05 < 0.3 < mape["value"]["allometric"] and set(mape["n"]) == {15}

    write(
        tmp_path / "camera.csv", "date,species,length,head_count\n2021-04-01,bream,20,1000\n2021-04-01,BREAM,20,1000\n"
    )
    assert set(run(project, store)) == {
        "fish_files",
        "pen_names",
        "raw_fish",
        "clean_fish",
        "stock_weights",
        "harvest_plan",
        "weight_results",
        "report",
    }
    assert pd.read_csv(store.results / "weight/stock.csv")["biomass_kg"].iloc[-1] == pytest.approx(120, rel=0.03)
    write(tmp_path / "camera.csv", "date,species,length\n2021-04-01,bream,200\n")
    with pytest.raises(UserError, match=r"camera\.csv: the lengths differ 10-fold"):
        run(project, store)


def test_the_farm_as_typed(shared, tmp_path):
    farm = shutil.copytree(shared / "cases/farm", tmp_path / "farm", copy_function=shutil.copyfile)
    fish_assets.run(farm, models="auto")
    results = store_for(farm).results
    stock = pd.read_csv(results / "weight/stock.csv").set_index(["pen", "month"]).sort_index()
    truth = pd.read_csv(farm / "truth.csv")
    right = truth.groupby(["pen", truth["date"].str[:7]])["mean_weight_g"].mean()
    np.testing.assert_allclose(stock["mean_weight_g"], right, rtol=0.03)
    assert stock["weighed"].sum() == 120 and stock["biomass_kg"].notna().all()
    assert pd.read_csv(results / "weight/outliers.csv")[["file", "row"]].values.tolist() == [
        ["PenA_2026-10-26.csv", 122]
    ]


def test_biomass_counts_each_pens_newest_sample_and_an_unknown_pen_is_an_error(tmp_path):
    lengths = np.linspace(40, 60, 30).round(1)
    pd.DataFrame({"length": lengths, "weight": 0.01 * lengths**3}).to_csv(tmp_path / "weighed.csv", index=False)
    write(tmp_path / "pen A 2021-03-30.csv", "length\n" + "50\n" * 9 + "650\n")
    write(tmp_path / "pen B 2021-04-02.csv", "length,weight\n" + "50,\n" * 7 + "50,1250\n" * 2 + "500,1250\n")
    project = '[fish]\nfiles = "*.csv"\n[weight]\nmodels = []\nhead_count = { A = 1000, B = 3000 }\n'
    fish_assets.run(file := write(tmp_path / "fish.toml", project))
    report = (store_for(file).results / "report.html").read_text(encoding="utf-8")
    assert float(re.search(r"Together that is ([\d,]+) kg", report)[1].replace(",", "")) == pytest.approx(
        5000, rel=0.01
    )
    stock = fish_assets.weigh(file, tmp_path / "pen A 2021-03-30.csv").stock
    assert stock["mean_weight_g"] == pytest.approx(1250, rel=0.01) and stock["set_aside"][0].startswith("row 11")
    with pytest.raises(UserError, match="names the pen 'C', which no fish has"):
        fish_assets.run(write(file, project.replace("B =", "C =")))


def test_weigh_takes_folders_and_writes_a_workbook(tmp_path):
    lengths = np.linspace(40, 60, 30).round(1)
    pd.DataFrame({"length": lengths, "weight": 0.01 * lengths**3}).to_csv(tmp_path / "weighed.csv", index=False)
    fish_assets.run(file := write(tmp_path / "fish.toml", '[fish]\nfiles = "*.csv"\n[weight]\nmodels = []\n'))
    (camera := tmp_path / "camera").mkdir()
    write(camera / "a.csv", "tag,length\n=1+1,50\n")
    write(camera / "b.csv", "tag,length\n007,40\n")
    weigh(file, [camera, camera / "a.csv"], tmp_path / "out.xlsx")
    header, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows()
    found = [dict(zip((cell.value for cell in header), row, strict=True)) for row in rows]
    assert [(row["tag"].value, row["tag"].data_type, row["source_file"].value) for row in found] == [
        ("=1+1", "s", "camera/a.csv"),
        ("007", "s", "camera/b.csv"),
    ]
    assert [row["predicted_weight_g"].value for row in found] == pytest.approx([1250, 640], rel=0.02)


def test_a_pen_is_one_in_all_months_and_in_the_log_however_they_spell_it(tmp_path):
    samples = {"2024-01-10,Pen 03": 400, "2024-02-10,3": 500, "2024-02-10,Cage 1": 200, "2024-02-10,Tank 1": 50}
    rows = [f"{sample},{grams + step}" for sample, grams in samples.items() for step in (-9, 9)]
    write(tmp_path / "fish.csv", "\n".join(["date,pen,weight", *rows]))
    deaths = "2024-01-01,Pen 3,100\n2024-01-02,pen 3,4000\n2024-01-02,tank 1,1000\n"
    write(tmp_path / "log.txt", "date,pen,deaths\n" + deaths)
    project = '[fish]\nfiles = "fish.csv"\n[counts]\nfiles = "log.txt"\n[weight]\nhead_count = 10000\n'
    write(tmp_path / "fish.toml", project)
    fish_assets.run(tmp_path, models="auto")
    standing = store_for(tmp_path).table("harvest_plan", "standing.parquet").collect()
    assert dict(standing["pen", "biomass_kg"].rows()) == {"Pen 03": 2950, "Cage 1": 2000, "Tank 1": 450}
    write(tmp_path / "log.txt", "date,pen,deaths\n2024-01-01,1,100\n2024-01-01,3,100\n")
    with pytest.raises(UserError, match="'1', which may be Cage 1 or Tank 1"):
        fish_assets.run(tmp_path, models="auto")


def test_a_farm_of_two_species_with_a_thin_pen_an_emptied_one_and_a_camera_that_names_no_species(tmp_path):
    random = np.random.default_rng(0)

    def sample(pen, date, species, condition, length, count=100):
        lengths = length * random.lognormal(0, 0.04, count)
        weights = condition * lengths**3 / 100 * random.lognormal(0, 0.04, count)
        return pd.DataFrame({"pen": pen, "date": date, "species": species, "length": lengths, "weight": weights})

    weighed = [("A", "2024-05-10", "bream", 1.6, 28), ("B", "2024-05-10", "bass", 1.1, 28)]
    weighed += [("thin", "2024-06-10", "bream", 1.1, 30, 12), ("gone", "2024-01-10", "bass", 1.1, 30)]
    pd.concat(sample(*one) for one in weighed).round(1).to_csv(tmp_path / "weighed.csv", index=False)
    sample("B", "2024-06-10", "bass", 3, 30, 6).round(1).to_csv(tmp_path / "with the bucket.csv", index=False)
    camera = pd.concat(sample(pen, "2024-06-10", None, 1, 30) for pen in "AB")
    camera[["pen", "date", "length"]].round(1).to_csv(tmp_path / "camera.csv", index=False)
    write(tmp_path / "log.txt", "date,pen,harvested\n2024-02-01,gone,1000\n")
    write(tmp_path / "fish.toml", '[fish]\nfiles = "*.csv"\n[counts]\nfiles = "log.txt"\n[weight]\nhead_count = 1000\n')
    fish_assets.run(tmp_path, models="auto")
    standing = store_for(tmp_path).table("harvest_plan", "standing.parquet").collect()
    assert dict(standing["pen", "mean_weight_g"].rows()) == pytest.approx({"A": 432, "B": 297, "thin": 297}, rel=0.07)
    assert standing.filter(pen="A")["growth_g_per_day"].item() == pytest.approx(81 / 31, rel=0.35)
