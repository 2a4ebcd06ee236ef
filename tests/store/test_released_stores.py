"""A store that a released main wrote opens and updates. The release is taken from this repository's history."""

import io
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pandas as pd
import pytest

import fish_assets
from fish_assets.frames import read_table
from fish_assets.store.lineage import trace, verify
from fish_assets.store.store import FORMAT_VERSION, store_for
from fish_assets.tracks.simulate import simulate_fleet
from fish_assets.weight.simulate import write_farm
from tests.helpers import SmallProject

pytestmark = pytest.mark.slow
RELEASES = {"format 1": "7c14c74"}
FARM = '[fish]\nfiles = "simulated/amberjack_*.csv"\n[weight]\nhead_count = 1000\n'
DAILY = """
[tracks]
files = "tracks/*.csv"
[gear]
models = []
image_size = 32
[effort]
box = { west = 121, east = 123.5, south = 27.25, north = 28.75 }
models = []
"""


def run_release(commit, *arguments, folder):
    code = folder / "release"
    if not code.exists():
        command = ["git", "archive", commit, "fish_assets", "dagster_home"]
        archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
        if archive.returncode:
            pytest.skip(f"this checkout has no commit {commit}")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(code, filter="data")
    subprocess.run([sys.executable, "-m", "fish_assets", *map(str, arguments)], cwd=code, check=True)


@pytest.mark.parametrize("commit", RELEASES.values(), ids=RELEASES)
def test_it_serves_its_models_and_updates_with_its_issued_forecasts_intact(commit, tmp_path):
    small = SmallProject(tmp_path)
    small.write()
    for name in ("tracks", "simulated"):
        (tmp_path / name).mkdir()
    fleet = simulate_fleet()[["vessel_id", "time", "lat", "lon", "speed", "gear"]].iloc[::2]
    fleet.query("time < '2023-10-05'").to_csv(tmp_path / "tracks/first.csv", index=False)
    small.file.write_text(small.TEXT + DAILY + FARM, encoding="utf-8")
    write_farm(tmp_path / "simulated", 0)
    (tmp_path / "fish.csv").write_text("length (mm),width (mm)\n200,60\n250,70\n")
    run_release(commit, "run", small.file, "--models", "auto", folder=tmp_path)
    run_release(commit, "weigh", small.file, tmp_path / "fish.csv", "--out", tmp_path / "weighed.csv", folder=tmp_path)

    store = store_for(small.file)
    issued = [record for asset in ("ground_forecast", "effort_forecast") for record in store.issued(asset)]
    forecasts = [read_table(store.file(record)) for record in issued]
    assert len(issued) == 2 and all(len(forecast) for forecast in forecasts)
    weights = fish_assets.weigh(small.file, tmp_path / "fish.csv").rows["predicted_weight_g"]
    assert weights.to_list() == pd.read_csv(tmp_path / "weighed.csv")["predicted_weight_g"].tolist()
    gears = fish_assets.classify(small.file, tmp_path / "tracks").to_pandas().astype({"vessel_id": str})
    assert len(gears) == 48 and len(gears.merge(fleet.drop_duplicates("vessel_id")).query("gear == predicted")) > 40

    fleet.query("'2023-10-05' <= time < '2023-10-06'").to_csv(tmp_path / "tracks/second.csv", index=False)
    fish_assets.run(small.file, models="auto")
    assert store.read_json("store.json") == {"format": FORMAT_VERSION} and not fish_assets.run(
        small.file, models="auto"
    )
    for record, forecast in zip(issued, forecasts, strict=True):
        assert record in store.issued(record.asset) and read_table(store.file(record)).equals(forecast)
        assert not list(verify(store, trace(store, record)))
    assert set(pd.read_csv(store.results / "effort/verification.csv")["issue"]) == {"2023-10-05"}

    updated = {file.relative_to(store.results): file.read_bytes() for file in store.results.rglob("*.csv")}
    shutil.rmtree(store.root)
    fish_assets.run(small.file, models="auto")
    differing = [str(name) for name, content in updated.items() if (store.results / name).read_bytes() != content]
    assert differing == [str(Path("effort/verification.csv"))]
