"""Champion and challenger: with [automation], a new fit is served only if it does no worse on data that neither saw."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fish_assets.engine.asset import Asset, Output
from fish_assets.engine.step import Step
from fish_assets.frames import read_table
from fish_assets.learning.cards import CARD, ModelSettings, read_card
from fish_assets.store.store import TABLE

Losses = tuple[Any, Any]
"""Case by case, those of the champion and those of the challenger."""


class ServedSettings(ModelSettings):
    is_automated: bool


def challenge(losses: Losses) -> dict[str, Any]:
    """The mean losses, and whether the challenger is promoted. A loss that is not a number never wins.

    >>> challenge(([0.2, 0.4], [0.3, 0.5]))
    {'cases': 2, 'champion_loss': 0.3, 'challenger_loss': 0.4, 'promoted': False}
    """
    champion, challenger = (round(float(np.mean(cases)), 6) for cases in losses)
    outcome = {"cases": len(losses[0]), "champion_loss": champion, "challenger_loss": challenger}
    return outcome | {"promoted": challenger <= champion or bool(np.isnan(champion) and not np.isnan(challenger))}


def _scores(validation: Any) -> dict[str, float]:
    """Each candidate's scores at the first lead, as measures, which the UI plots over time."""
    first = validation.filter(lead=1) if "lead" in validation.columns else validation
    means = first.group_by("model").agg(pl.selectors.float().mean()).unpivot(index="model").drop_nulls().drop_nans()
    return {f"score {metric} of {model}": round(value, 5) for model, metric, value in sorted(means.rows())}


def served_output(
    step: Step,
    newest: str,
    train: Callable[[], tuple[Output, dict[str, Any]]],
    held_out_losses: Callable[[Path, str], Losses | None],
    alike: Sequence[Asset] = (),
) -> Output:
    """What `train` makes of the data up to the period `newest`, with its card, or else the champion again.

    `held_out_losses` gets the champion's folder and its last period. There is no champion if the settings or the
    `alike` inputs have changed, and where nothing can be held out, the new fit is served.
    """
    outcome = None
    if step.settings.is_automated and (previous := step.previous()):
        champion, folder = previous
        card = read_card(folder)
        is_alike = all(champion.recipe.inputs.get(one.name) == step.recipe.inputs.get(one.name) for one in alike)
        if is_alike and (losses := held_out_losses(folder, card["trained_to"])) and len(losses[0]):
            outcome = {"champion": champion.object_name, **challenge(losses)}
        if outcome and not outcome["promoted"]:
            copies = {name: partial(shutil.copyfile, folder / name) for name in champion.files if name != TABLE}
            figures = f"{outcome['challenger_loss']:g} against {outcome['champion_loss']:g}"
            return Output(
                validation := read_table(folder / TABLE),
                {**copies, CARD: card | {"challenge": outcome}},
                {"new_model_served": 0, **_scores(validation)},
                [f"a new fit did worse on held-out data ({figures}), so the model stays"],
                carried_from=champion.object_name,
            )
    output, card = train()
    files = {**output.files, CARD: card | {"trained_to": newest, "challenge": outcome}}
    return replace(output, files=files, measures={**output.measures, "new_model_served": 1, **_scores(output.data)})
