"""The served models of a store. One of format 1 is read as that format laid it out, until the next run replaces it."""

import json

import polars as pl

from fish_assets.errors import UserError
from fish_assets.frames import read_table
from fish_assets.gear.classifier import GearModel
from fish_assets.gear.served import CANDIDATES, ServedGear
from fish_assets.learning.cards import read_card
from fish_assets.learning.served import MODEL
from fish_assets.learning.trees import from_json
from fish_assets.store import Store
from fish_assets.store.records import UNPARTITIONED, Record
from fish_assets.weight.served import TRAINING, ServedWeight
from fish_assets.weight.shapes import Inputs


def model_record(store: Store, system: str) -> Record:
    if record := store.records(f"{system}_model").get(UNPARTITIONED):
        return record
    raise UserError(f"{store} holds no {system} model. Run the project's {system} system first.")


def load_weight_model(store: Store, record: Record) -> tuple[ServedWeight, pl.DataFrame, list[str]]:
    """With its training fish and the names of its inputs."""
    folder = store.path(record)
    if not record.measures["rows"]:
        raise UserError(f"{store} holds no weight model: the project's fish have weights, but too few have sizes.")
    fish = read_table(folder / TRAINING)
    if record.recipe.engine > 1:
        return ServedWeight.load(folder), fish, read_card(folder)["input_names"]
    saved = json.loads((folder / MODEL).read_bytes())
    return ServedWeight.of(fish, Inputs.of(fish, saved["inputs"]), **saved["chosen"]), fish, saved["inputs"]


def load_gear_model(store: Store, record: Record) -> ServedGear:
    folder = store.path(record)
    if record.recipe.engine > 1:
        return ServedGear.load(folder)
    models = {}
    for view in CANDIDATES:
        trees = from_json((folder / f"{view}.xgboost.json").read_text())
        places = read_table(folder / "places.parquet") if view == "with_position" else None
        models[str(view)] = GearModel(
            view, trees=trees, known_places=places, **json.loads((folder / f"{view}.json").read_bytes())
        )
    return ServedGear(models=models, **json.loads((folder / "auto.json").read_bytes()))
