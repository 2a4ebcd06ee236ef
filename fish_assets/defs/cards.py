"""The card that is saved with every model, and the checkpoint of one in training."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from fish_assets.defs.scope import Step
from fish_assets.store.hashing import fingerprint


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
