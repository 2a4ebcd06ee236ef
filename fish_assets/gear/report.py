"""The gear section of the report, which names no vessel."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup
from PIL import Image

from fish_assets.frames import read_table
from fish_assets.report.figures import COLOURS, embed
from fish_assets.report.names import name_of
from fish_assets.report.scores import Contest, contest, wide
from fish_assets.words import _

EXAMPLES_PER_GEAR = 6


def examples_to_show(voyages: pl.DataFrame, index: pl.DataFrame, gears: list[str]) -> pl.DataFrame:
    """Some of each gear's voyages that were drawn."""
    drawn = voyages.join(index.filter(pl.col("weeded_out").is_null()), "voyage_id", "semi")
    examples = drawn.filter(pl.col("declared").is_in(gears)).sort("voyage_id")
    return examples.group_by("declared", maintain_order=True).head(EXAMPLES_PER_GEAR)


def as_png(image: np.ndarray) -> str:
    stream = io.BytesIO()
    Image.fromarray(255 - image).save(stream, "PNG")
    return "data:image/png;base64," + base64.b64encode(stream.getvalue()).decode()


def _curves(by_model: dict[str, dict[str, list[float]]]) -> Markup:
    lines = [
        {
            "type": "scatter",
            "x0": 1,
            "y": curves[key],
            "name": f"{name_of(model)}, {side}",
            "line": {"color": colour, "dash": dash},
        }
        for colour, (model, curves) in zip(COLOURS, by_model.items(), strict=False)
        for key, side, dash in (("accuracy", _("training"), "dot"), ("val_accuracy", _("validation"), "solid"))
    ]
    return embed(lines, _("passes over the images"), _("right"), 280, yaxis={"tickformat": ".0%"})


def _contest(scores: pl.DataFrame, gears: int) -> Contest | None:
    """A small test may hold none of the commonest gear. Then guessing is the stronger baseline."""
    guessing = scores.filter(model="majority", metric="accuracy").with_columns(
        model=pl.lit("guessing"), value=1 / gears
    )
    return contest(pl.concat([scores, guessing]), "accuracy", ("majority", "guessing"), model="no_position")


def section(folder: Path, facts: dict[str, Any]) -> dict[str, Any]:
    scores, confusion = read_table(folder / "data.parquet"), read_table(folder / "confusion.parquet")
    counts = {tuple(key): count for *key, count in confusion.iter_rows()}
    return facts | {
        "contest": _contest(scores, len(facts["gears"])),
        "headline": {name: facts[name] for name in ("listed", "judged")} | {"gears": len(facts["gears"])},
        "scores": wide(
            scores.filter(pl.col("group").is_in(["all", "voyages"])).sort("group", maintain_order=True), "group"
        ),
        "confusions": {
            model: {
                declared: [counts.get((model, declared, other), 0) for other in facts["gears"]]
                for declared in facts["gears"]
            }
            for model in ("no_position", "auto")
        },
        "curves": _curves(facts["curves"]) if facts["curves"] else None,
    }
