"""With [automation], a served model gives way to a new fit only if that does no worse on data that neither saw."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fish_assets.engine.asset import Asset, Output
from fish_assets.engine.scope import Step
from fish_assets.frames import read_table
from fish_assets.learning.cards import CARD, read_card
from fish_assets.store.records import Record
from fish_assets.store.store import TABLE

Losses = Sequence[Any]
"""Case by case, those of the served model and those of the new fit."""


def later_half(periods: list[str]) -> list[str]:
    """Of the periods that the served model has not seen. The new fit learns from the others."""
    return periods[len(periods) // 2 :]


def _incumbent(step: Step, model: Asset, alike: Sequence[Asset]) -> Record | None:
    """The model that was served last, if it was made with the same code, settings and `alike` inputs."""
    earlier = [record for key, record in step.scope.records(model).items() if key < step.key or not model.grain]
    if not (step.project.automation and earlier):
        return None
    then, now = (
        [recipe.code_version, recipe.settings, [recipe.inputs.get(own.name) for own in alike]]
        for recipe in (earlier[-1].recipe, step.recipe)
    )
    return earlier[-1] if then == now and earlier[-1].files else None


def promoted(
    step: Step,
    model: Asset,
    newest: str,
    contest: Callable[[Path, str], Losses | None],
    train: Callable[[], Output],
    alike: Sequence[Asset] = (),
) -> Output:
    """`train()`, which learns from data up to `newest`, or else the incumbent again.

    `contest` gets the incumbent's folder and its last period. Where nothing can be held out, the new fit is served.
    """
    outcome = None
    if incumbent := _incumbent(step, model, alike):
        folder = step.scope.store.path(incumbent)
        card = read_card(folder)
        if (losses := contest(folder, card["trained_to"])) and len(losses[0]):
            served, new = (round(float(np.mean(own)), 6) for own in losses)
            outcome = {
                "against": incumbent.object_name,
                "cases": len(losses[0]),
                "served_loss": served,
                "new_loss": new,
            }
            if not new <= served:
                files: dict[str, Any] = {
                    name: partial(shutil.copyfile, folder / name) for name in incumbent.files if name != TABLE
                }
                return Output(
                    read_table(folder / TABLE),
                    files | {CARD: card | {"contest": outcome}},
                    {"new_model_served": 0},
                    [f"a new fit did worse on held-out data ({new:g} against {served:g}), so the model stays"],
                    carried_from=incumbent.object_name,
                )
    output = train()
    card = {**output.files[CARD], "trained_to": newest, "contest": outcome}  # type: ignore[dict-item]
    return replace(output, files=output.files | {CARD: card}, measures=output.measures | {"new_model_served": 1})
