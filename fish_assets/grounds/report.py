"""The grounds section: the forecast, past forecasts beside what was observed, and the scores."""

from pathlib import Path
from typing import Any

import polars as pl
from markupsafe import Markup

from fish_assets.frames import read_table
from fish_assets.geo.box import Box
from fish_assets.geo.grid import Grid
from fish_assets.grounds.classes import class_index
from fish_assets.grounds.outlook import best_cells, monthly_outlook
from fish_assets.grounds.schemas import CLASSES
from fish_assets.periods import shift
from fish_assets.report import maps
from fish_assets.report.figures import Trace, embed

# Light to dark, so the order survives colour blindness and a grey printer.
CLASS_STYLE = maps.classes(CLASSES, ("#fde9a9", "#5fb8c4", "#1f3f8f"), "Catch rate")
MONTHS_SHOWN = 12
_UNVERIFIED: Trace = {
    "type": "scatter",
    "mode": "markers",
    "marker": {"symbol": "circle", "size": 6, "color": "white", "line": {"color": "#333", "width": 1}},
    "name": "unverified: seldom fished",
    "showlegend": True,
    "hoverinfo": "skip",
}


def _class_cells(grid: Grid, rows: pl.DataFrame, column: str, texts: list[str], **style: Any) -> Trace:
    lat, lon = rows["lat"].to_numpy(), rows["lon"].to_numpy()
    plane = grid.paint(lat, lon, class_index(rows[column]))
    return maps.cells(grid, plane, xgap=1, ygap=1, **CLASS_STYLE, **maps.hover_text(grid, lat, lon, texts), **style)


def _forecast_cells(grid: Grid, rows: pl.DataFrame, unit: str) -> Trace:
    texts = []
    for row in rows.iter_rows(named=True):
        text = "<b>{predicted}</b>: low {p_low:.0%}, medium {p_medium:.0%}, high {p_high:.0%}"
        if row["expected_cpue"] is not None:
            text += "<br>expected {expected_cpue:.3g} {unit} ({cpue_low:.3g} to {cpue_high:.3g})"
        texts.append(text.format(**row, unit=unit))
    return _class_cells(grid, rows, "predicted", texts)


def _by_month(rows: pl.DataFrame) -> list[tuple[str, pl.DataFrame]]:
    return [(month, rows.filter(month=month)) for month in rows["month"].unique().sort()]


def _forecast_map(grid: Grid, forecast: pl.DataFrame, unit: str) -> Markup:
    frames = {}
    for month, rows in _by_month(forecast):
        doubtful = rows.filter("unverified")
        places = {"x": grid.box.unwrap(doubtful["lon"].to_numpy()).tolist(), "y": doubtful["lat"].to_list()}
        frames[month] = [[_forecast_cells(grid, rows, unit), _UNVERIFIED | places]]
    return maps.map_figure(grid, frames, ["Forecast"])


def _verification_map(grid: Grid, tested: pl.DataFrame, unit: str) -> Markup:
    frames = {}
    for month, rows in _by_month(tested)[-MONTHS_SHOWN:]:
        texts = [f"<b>{name}</b>: {rate:.3g} {unit}" for name, rate in rows["observed", "cpue"].rows()]
        frames[month] = [
            [_forecast_cells(grid, rows, unit)],
            [_class_cells(grid, rows, "observed", texts, showscale=False)],
        ]
    return maps.map_figure(grid, frames, ["Forecast one month ahead", "Observed"], start=-1)


def _index_chart(index: pl.DataFrame) -> Markup:
    years = index["year"].to_list()
    line: Trace = {"type": "scatter", "mode": "lines"}
    band = line | {"x": years, "line": {"width": 0}, "hoverinfo": "skip", "showlegend": False}
    traces: list[Trace] = [
        band | {"y": index["low"].to_list()},
        band | {"y": index["high"].to_list(), "fill": "tonexty", "fillcolor": "rgba(31, 63, 143, 0.15)"},
        line
        | {
            "x": years,
            "y": index["nominal"].to_list(),
            "name": "catch over effort",
            "line": {"color": "#999", "dash": "dash"},
        },
        line
        | {
            "x": years,
            "y": index["index"].to_list(),
            "name": "standardised, with its 95% interval",
            "line": {"color": "#1f3f8f"},
        },
    ]
    axes = {
        "xaxis": {"tickformat": "d", "dtick": 1 + len(years) // 12},
        "yaxis": {"rangemode": "tozero", "title": {"text": "times the mean"}},
    }
    return embed(traces, axes | {"height": 320, "legend": {"orientation": "h"}})


def section(folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    tables = {
        name: read_table(folder / f"{name}.parquet") for name in ("forecast", "tested", "data", "confusion", "index")
    }
    stocks = [
        _of_species(species, summary, *(table.filter(species=species) for table in tables.values()))
        for species in summary["species"]
    ]
    return summary | {"stocks": stocks}


def _of_species(
    species: str,
    summary: dict[str, Any],
    forecast: pl.DataFrame,
    tested: pl.DataFrame,
    scores: pl.DataFrame,
    confusion: pl.DataFrame,
    index: pl.DataFrame,
) -> dict[str, Any]:
    grid, unit = Grid(Box(**summary["box"]), summary["cell_degrees"]), summary["unit"]
    tests = []
    for period in summary["periods"]:
        overall = scores.filter(protocol=period["protocol"], group="all").sort(
            "lead", nulls_last=True, maintain_order=True
        )
        tests.append(
            period | {"rows": overall.pivot("metric", index=["lead", "model", "n"], values="value").to_dicts()}
        )

    longest = "backtest" if "backtest" in scores["protocol"] else "holdout"
    headline = scores.filter(protocol=longest, lead=1)
    zones = headline.filter(pl.col("group") != "all", metric="accuracy").pivot(
        "model", index=["group", "n"], values="value"
    )
    counts = confusion.filter(model="auto", protocol=longest, lead=1, group="all")
    classes = headline.filter(pl.col("group").is_in(CLASSES), model="auto").pivot(
        "metric", index="group", values="value"
    )
    leads = [lead for lead in summary["months"] if lead["species"] == species]
    best = best_cells(forecast).to_dicts()
    return {
        "species": species,
        "leads": leads,
        "outlook": dict(monthly_outlook(forecast)["lead", "outlook"].rows()),
        "best": [row | {"place": maps.place_name(row["lat"], row["lon"])} for row in best],
        "unverified": forecast.filter(lead=1)["unverified"].sum(),
        "newest_catch": shift(leads[0]["month"], -leads[0]["catch_age_months"]),
        "forecast_map": _forecast_map(grid, forecast, unit) if forecast.height else "",
        "verification_map": _verification_map(grid, tested, unit) if tested.height else "",
        "index_chart": _index_chart(index) if index.height > 1 else "",
        "tests": tests,
        "longest": longest,
        "zones": zones.reverse().to_dicts(),
        "classes": [
            row | {"counts": counts.filter(observed=row["group"])["n"].to_list()} for row in classes.to_dicts()
        ],
    }
