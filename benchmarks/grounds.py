"""Grounds at its limit of cells, and its backtest against another program's.

python -m benchmarks.grounds cells FOLDER [SIDE]      two years of SIDE x SIDE simulated cells; default 223
python -m benchmarks.grounds peer STORE COMMAND...    COMMAND gets a CSV of the samples of a store that has run
"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.timing import timed
from fish_assets.periods import span
from fish_assets.store import Store
from fish_assets.store.records import UNPARTITIONED

DEGREES = 0.25


def cells(name: str, side: str = "223") -> None:
    (folder := Path(name)).mkdir(parents=True)
    random, (rows, columns), months = np.random.default_rng(0), np.indices((int(side),) * 2), []
    for number, month in enumerate(span("2022-01", "2023-12")):
        usual = np.sin(rows / 20 + np.sin(number * np.pi / 6)) * np.cos(columns / 30)
        fish = random.poisson(20 * np.exp(usual + random.normal(0, 0.5, usual.shape))).ravel()
        place = {"lat": (rows.ravel() + 0.5) * DEGREES - 60, "lon": (columns.ravel() + 0.5) * DEGREES + 100}
        months.append(pl.DataFrame(place | {"month": month, "hooks": 2000, "catch_n": fish}))
    pl.concat(months).write_csv(folder / "catch.csv")
    box = f"{{ west = 100, east = {100 + int(side) * DEGREES}, south = -60, north = {int(side) * DEGREES - 60} }}"
    tables = f'[catch]\nfiles = "catch.csv"\ncell_degrees = {DEGREES}\n[grounds]\nbox = {box}\nmodels = []\n'
    (folder / "fish.toml").write_text(f"simulated = true\n{tables}")
    run = timed("-m", "fish_assets", "run", folder, "--issue", "2024-01")
    minutes = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) / 60
    print(f"{rows.size:,} cells: {run.seconds:.0f} s, {minutes:.1f} CPU-minutes, {run.gigabytes:.1f} GB")


def peer(place: str, *command: str) -> None:
    store = Store(place)
    backtest = store.records("ground_backtest")[UNPARTITIONED]
    ours = backtest.measures["seconds"] / backtest.recipe.settings["leads"]
    with TemporaryDirectory() as scratch:
        store.table("ground_samples").sink_csv(samples := Path(scratch) / "samples.csv")
        started = time.perf_counter()
        subprocess.run([*command, samples], check=True)
        theirs = time.perf_counter() - started
    print(f"ours {ours:.1f} s for each lead; the peer {theirs:.1f} s for one, {theirs / ours:.1f} times as long")


if __name__ == "__main__":
    {"cells": cells, "peer": peer}[sys.argv[1]](*sys.argv[2:])
