"""The card that is saved with every model."""

from importlib.metadata import version
from typing import Any

from fish_assets.defs.scope import Step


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
