"""What the assets of all models share: whether one is wanted, its settings, and its card."""

import json
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from fish_assets.engine.settings import AssetSettings, In, look_up
from fish_assets.engine.step import Step

CARD = "card.json"
Precision = Annotated[str, In("compute")]


class ModelSettings(AssetSettings):
    seed: int
    simulated: bool


def asked_for(model: str, table: str) -> Callable[[Any], bool]:
    """For an asset's `when`: the `models` of this table of the project name it."""
    return lambda project: bool({model, "all"} & set(look_up(project, f"{table}.models") or ()))


def read_card(folder: Path) -> dict[str, Any]:
    return json.loads((folder / CARD).read_bytes())


def model_card(step: Step, model: str, scores: object, device: str = "cpu", **details: Any) -> dict[str, Any]:
    return {
        "model": model,
        "simulated": step.settings.simulated,
        "fish_assets": version("fish-assets"),
        "seed": step.settings.seed,
        "device": device,
        "scores": scores,
        **details,
        **step.recipe.model_dump(),
    }
