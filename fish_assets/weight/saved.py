"""The served model as files: its training fish, and what was chosen."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from fish_assets.frames import read_table
from fish_assets.weight.outliers import find_outliers
from fish_assets.weight.served import Served
from fish_assets.weight.shapes import Inputs

MODEL, TRAINING = "model.json", "training.parquet"


def model_files(model: Served, training: pl.DataFrame, inputs: list[str]) -> dict[str, Any]:
    return {MODEL: {"inputs": inputs, "chosen": model.chosen()}, TRAINING: training}


def load_model(folder: Path, newly_weighed: pl.DataFrame | None = None) -> Served:
    """`newly_weighed` fish join the training fish, and then set the level of their own batch."""
    saved, fish = json.loads((folder / MODEL).read_bytes()), read_table(folder / TRAINING)
    if newly_weighed is None:
        return Served.of(fish, Inputs.of(fish, saved["inputs"]), **saved["chosen"])
    known, fish = fish.height, pl.concat([fish, newly_weighed], how="diagonal")
    is_outlier, _ = find_outliers(fish, inputs := Inputs.of(fish, saved["inputs"]))
    # If most of the new fish are off, it is the batch that differs.
    is_outlier[:known], is_outlier[known:] = False, is_outlier[known:] & (is_outlier[known:].mean() < 0.5)
    return Served.of(fish.filter(~is_outlier), inputs, **saved["chosen"]).recalibrated(newly_weighed)
