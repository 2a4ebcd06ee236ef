"""The weight section: the pens today, their growth and harvest, the grades, the outliers and the scores."""

from pathlib import Path
from typing import Any

import polars as pl
from markupsafe import Markup

from fish_assets.frames import read_table
from fish_assets.report.figures import COLOURS, DASHES, Trace, band, embed, plain
from fish_assets.report.names import name_of, natural_key
from fish_assets.report.scores import contest, wide
from fish_assets.weight.comparison import BASELINES
from fish_assets.weight.growth import BASELINE
from fish_assets.weight.scoring import PEN_GROWTH, WITHOUT_OUTLIERS
from fish_assets.words import _

MAX_DOTS, MAX_ROWS, MAX_SHADED = 3000, 20, 7


def _trace(table: pl.DataFrame, x: str, y: str, name: str, mode: str = "markers", **style: Any) -> Trace:
    some = table.gather_every(table.height // MAX_DOTS + 1)
    return {"type": "scatter", "mode": mode, "name": name, "x": some[x].to_list(), "y": some[y].to_list(), **style}


def _fit_chart(fish: pl.DataFrame, curve: pl.DataFrame) -> Markup:
    size, is_sound = curve.columns[0], pl.col("outlier_reason").is_null()
    traces = [
        *band(curve[size].to_list(), curve["weight_low_g"].to_list(), curve["weight_high_g"].to_list(), COLOURS[1]),
        _trace(fish.filter(is_sound), size, "weight_g", _("weighed"), marker={"color": COLOURS[0], "size": 5}),
        _trace(fish.remove(is_sound), size, "weight_g", _("outliers"), marker={"symbol": "x", "color": COLOURS[5]}),
        _trace(
            curve, size, "predicted_weight_g", _("the model, with its 90% interval"), "lines", line={"color": "#000"}
        ),
    ]
    return embed(traces, _("{}, cm").format(name_of(size.removesuffix("_cm"))), _("weight, g"))


def _residual_chart(tested: pl.DataFrame) -> Markup:
    errors = tested.filter(protocol="cv").with_columns(
        error=(100 * (pl.col("predicted_weight_g") / pl.col("weight_g") - 1)).round(1)
    )
    dots = [
        _trace(errors.filter(model=name), "weight_g", "error", name_of(name), marker={"size": 5})
        for name in ("allometric", "auto")
    ]
    return embed(
        dots, _("weight, g"), _("error, %"), xaxis={"type": "log", "dtick": "D2", "minorloglabels": "complete"}
    )


def _by_pen(rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    groups = rows.group_by("pen", "species", maintain_order=True)
    named = {", ".join(map(str, filter(None, key))) or _("the sample"): own for key, own in groups}
    return dict(sorted(named.items(), key=lambda pair: natural_key(pair[0])))


def _growth_chart(samples: pl.DataFrame, growth: pl.DataFrame) -> Markup:
    traces, pens, ahead = [], _by_pen(samples), _by_pen(growth)
    for place, (name, rows) in enumerate(pens.items()):
        colour = COLOURS[place % len(COLOURS)]
        line = {"color": colour, "dash": DASHES[place // len(COLOURS) % len(DASHES)]}
        traces.append(_trace(rows, "date", "mean_weight_g", plain(name), "lines+markers", line=line, legendgroup=place))
        if (path := ahead.get(name)) is not None:
            if len(pens) <= MAX_SHADED:
                days, low, high = (path[column].to_list() for column in ("date", "mean_low_g", "mean_high_g"))
                traces += band(days, low, high, colour, legendgroup=place)
            thin = line | {"width": 1}
            traces.append(
                _trace(
                    path, "date", "mean_weight_g", plain(name), "lines", line=thin, showlegend=False, legendgroup=place
                )
            )
    return embed(traces, y=_("mean weight, g"), height=360 + 3 * len(pens), xaxis={"tickformat": "%Y-%m-%d"})


def _first_rows(rows: pl.DataFrame) -> dict[str, dict[str, Any]]:
    return {name: own.row(0, named=True) for name, own in _by_pen(rows).items()}


def section(folder: Path, settings: dict[str, Any]) -> dict[str, Any]:
    scores, tested, fish, curve, samples, standing, harvest, growth, grades, outliers = (
        read_table(folder / f"{name}.parquet")
        for name in (
            "scores",
            "test_predictions",
            "fish",
            "curve",
            "samples",
            "standing",
            "harvest",
            "growth",
            "grades",
            "outliers",
        )
    )
    dated, ripe = samples.drop_nulls(["date", "mean_weight_g"]), _first_rows(harvest.drop_nulls("harvest_date"))
    headline = {
        "pens": standing.height,
        "least mean weight": standing["mean_weight_g"].min(),
        "greatest mean weight": standing["mean_weight_g"].max(),
        "biomass in kg": standing["biomass_kg"].sum(),
        "pens without a head count": standing["biomass_kg"].null_count(),
        "weighed fish": fish.height or samples["weighed"].sum(),
        "outliers": outliers.height,
        "share outside the weighed range": standing["extrapolated"].to_numpy().sum()
        / max(standing["fish"].to_numpy().sum(), 1),
    }
    of_growth = contest(scores, "mape", [BASELINE], less_is_better=True, group=PEN_GROWTH)
    of_weight = contest(scores, "mape", BASELINES, less_is_better=True, protocol="cv", group=WITHOUT_OUTLIERS)
    return {
        "inputs": settings["inputs"],
        "headline": headline,
        "contest": of_weight or of_growth,
        "of_growth": of_growth,
        "first_ripe": min(ripe.items(), key=lambda pair: pair[1]["harvest_date"], default=None),
        "oldest_sample": standing["date"].min(),
        "newest_sample": standing["date"].max(),
        "pens": _first_rows(standing),
        "harvest": _first_rows(harvest.drop_nulls("harvest_weight_g")),
        "grades": {name: rows.to_dicts() for name, rows in _by_pen(grades).items()},
        "growth_chart": _growth_chart(dated, growth) if dated["date"].n_unique() > 1 else None,
        "fit_chart": _fit_chart(fish, curve) if fish.height else None,
        "residual_chart": _residual_chart(tested) if fish.height else None,
        "outliers": outliers.sort("file", "row").head(MAX_ROWS).to_dicts(),
        "scores": wide(
            scores.remove(group=PEN_GROWTH).sort("group", descending=True, maintain_order=True), "protocol", "group"
        ),
    }
