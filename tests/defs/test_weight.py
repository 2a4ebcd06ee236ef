"""The weight system, through `run`."""

import numpy as np
import pandas as pd
import pytest

from fish_assets.defs.runner import run
from fish_assets.errors import UserError
from fish_assets.project import load_project
from fish_assets.store import store_for
from tests.helpers import write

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
        .query("metric == 'mape' and protocol == 'holdout'")
        .set_index("model")
    )
    assert mape["value"]["auto"] < 0.05 < 0.3 < mape["value"]["allometric"] and set(mape["n"]) == {15}

    write(
        tmp_path / "camera.csv", "date,species,length,head_count\n2021-04-01,bream,20,1000\n2021-04-01,BREAM,20,1000\n"
    )
    assert set(run(project, store)) == {"fish_files", "raw_fish", "stock_weights", "weight_results", "report"}
    assert pd.read_csv(store.results / "weight/stock.csv")["biomass_kg"].iloc[-1] == pytest.approx(120, rel=0.03)
    write(tmp_path / "camera.csv", "date,species,length\n2021-04-01,bream,200\n")
    with pytest.raises(UserError, match=r"camera\.csv: the lengths differ 10-fold"):
        run(project, store)
