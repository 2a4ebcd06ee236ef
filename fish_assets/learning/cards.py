"""What the assets of all models share: whether one is wanted, its card, and its checkpoint."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fish_assets.engine.scope import Scope, Step
from fish_assets.store.hashing import fingerprint

CARD = "card.json"


def is_asked_for(model: str, system: Any) -> bool:
    """By the `models` of a system's table, if the project has that."""
    return system is not None and bool({model, "all"} & set(system.models))


def card_settings(scope: Scope) -> dict[str, Any]:
    """What any model and its card read of the project."""
    return scope.project.pick("seed", "simulated")


def read_card(folder: Path) -> dict[str, Any]:
    return json.loads((folder / CARD).read_bytes())


def model_card(step: Step, model: str, device: str, scores: object, **details: Any) -> dict[str, Any]:
    return {
        "model": model,
        "simulated": step.project.simulated,
        "fish_assets": version("fish-assets"),
        "seed": step.project.seed,
        "device": device,
        "scores": scores,
        **details,
        **step.recipe.model_dump(),
    }


def checkpoint_of(step: Step, model: str) -> Path:
    """Where an unfinished training waits. Only the same model with the same recipe finds it."""
    return step.scope.store.root / "cache" / f"{model}.{fingerprint(step.recipe.model_dump())}.npz"
