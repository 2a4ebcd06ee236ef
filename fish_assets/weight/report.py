"""The weight section: the pens' growth, the fit, its residuals, the outliers and the scores."""

from pathlib import Path
from typing import Any

import polars as pl
from markupsafe import Markup

from fish_assets.frames import read_table
from fish_assets.report.figures import COLOURS, Trace, embed, plain
from fish_assets.report.scores import by_model

MAX_DOTS, MAX_PENS, MAX_ROWS = 3000, 7, 20


def _chart(traces: list[Trace], x: str, y: str, **x_axis: Any) -> Markup:
    axes = {"xaxis": {"title": {"text": x}, **x_axis}, "yaxis": {"title": {"text": y}}}
    return embed(traces, {"height": 340, "showlegend": True, **axes})


def _trace(table: pl.DataFrame, x: str, y: str, name: str, mode: str = "markers", **style: Any) -> Trace:
    some = table.gather_every(table.height // MAX_DOTS + 1)
    return {"type": "scatter", "mode": mode, "name": name, "x": some[x].to_list(), "y": some[y].to_list(), **style}


def _fit_chart(fish: pl.DataFrame, curve: pl.DataFrame) -> Markup:
    size, edge = curve.columns[0], {"line": {"width": 0}, "hoverinfo": "skip"}
    crosses = {"symbol": "x", "size": 9, "color": COLOURS[5]}
    return _chart(
        [
            _trace(curve, size, "weight_low_g", "", "lines", showlegend=False, **edge),
            _trace(curve, size, "weight_high_g", "90% interval", "lines", fill="tonexty", fillcolor="#fbe7bf", **edge),
            _trace(
                fish.filter(pl.col("outlier_reason").is_null()),
                size,
                "weight_g",
                "weighed",
                marker={"color": COLOURS[0], "size": 5},
            ),
            _trace(fish.drop_nulls("outlier_reason"), size, "weight_g", "outliers", marker=crosses),
            _trace(curve, size, "predicted_weight_g", "auto, usual shape", "lines", line={"color": "#000"}),
        ],
        size.replace("_", ", "),
        "weight, g",
    )


def _residual_chart(tested: pl.DataFrame) -> Markup:
    errors = tested.filter(protocol="cv").with_columns(
        error=(100 * (pl.col("predicted_weight_g") / pl.col("weight_g") - 1)).round(1)
    )
    dots = [
        _trace(errors.filter(model=name), "weight_g", "error", name, marker={"size": 5})
        for name in ("allometric", "auto")
    ]
    return _chart(dots, "true weight, g", "error, %", type="log", dtick="D2", minorloglabels="complete")


def _growth_chart(stock: pl.DataFrame) -> Markup:
    lines = []
    for names, samples in list(stock.sort("pen", "species", "date").group_by("pen", "species", maintain_order=True))[
        :MAX_PENS
    ]:
        up, down = ((samples[f"mean_{end}_g"] - samples["mean_weight_g"]).abs().to_list() for end in ("high", "low"))
        name = plain(", ".join(filter(None, names)) or "all fish")
        lines.append(
            _trace(
                samples,
                "date",
                "mean_weight_g",
                name,
                "lines+markers",
                error_y={"array": up, "arrayminus": down, "thickness": 1},
            )
        )
    return _chart(lines, "", "mean weight, g")


def section(folder: Path, settings: dict[str, Any]) -> dict[str, Any]:
    scores, tested, fish, curve, stock, parameters, convergence, outliers = (
        read_table(folder / f"{name}.parquet")
        for name in ("scores", "test_predictions", "fish", "curve", "stock", "parameters", "convergence", "outliers")
    )
    from fish_assets.weight.stock import standing_stock

    newest = stock.sort("month").unique(["pen", "species"], keep="last").sort("pen", "species")
    dated, outliers = stock.drop_nulls(["date", "mean_weight_g"]), outliers.sort("file", "row")
    in_stock = standing_stock(stock)
    means = in_stock["mean_weight_g"].drop_nulls()
    fitted: dict[str, list[str]] = {}
    for model, name, value in parameters.iter_rows():
        fitted.setdefault(model, []).append(f"{name.replace('_', ' ')} {value:.4g}")
    searches = [
        _trace(search, "round", "cv_mse", name, "lines+markers")
        for (name,), search in convergence.group_by("model", maintain_order=True)
    ]
    return {
        "inputs": settings["inputs"],
        "weighed": fish.height,
        "means": means.to_list(),
        "biomass": in_stock["biomass_kg"].sum(),
        "uncounted": in_stock["biomass_kg"].null_count(),
        "oldest_sample": in_stock["date"].min(),
        "unweighed_outliers": outliers["weight_g"].null_count(),
        "extrapolated": in_stock["extrapolated"].to_numpy().sum() / max(in_stock["fish"].to_numpy().sum(), 1),
        "newest_sample": stock["date"].max(),
        "mape": by_model(scores, "mape", protocol="cv"),
        "pens": newest.head(10 * MAX_ROWS).to_dicts(),
        "growth_chart": _growth_chart(dated) if dated["month"].n_unique() > 1 else None,
        "fit_chart": _fit_chart(fish, curve),
        "residual_chart": _residual_chart(tested),
        "outlier_count": outliers.height,
        "outliers": outliers.head(MAX_ROWS).to_dicts(),
        "scores": scores.pivot("metric", index=["protocol", "model"], values="value")
        .sort("protocol", "rmse")
        .to_dicts(),
        "fitted": fitted,
        "search_chart": _chart(searches, "round", "cross-validated MSE") if searches else None,
    }
